//! Converts between the protocol's messages (`v1`) and the types of `wattrig_types`. "Wire" means
//! the form in which a value travels over the network.

use std::time::Duration;

use bytes::Bytes;
use wattrig_types::{
    AgentClock, CoralClock, ElementType, ErrorWithHelp, Fault, GainCause, Link, ModelFormat,
    PowerRange, Setup, Sha256, Stamp, Tensor, TensorError, VERSION, Work,
};

use crate::v1;

/// Why a received message cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum WireError {
    #[error("a message does not decode")]
    Decode(#[from] prost::DecodeError),
    #[error("a message has no valid {0}")]
    Missing(&'static str),
    #[error("a message holds a hash of {0} bytes, not 32")]
    Hash(usize),
    #[error("a message has over {} fields", crate::limits::MAX_MESSAGE_FIELDS)]
    TooManyFields,
    #[error(transparent)]
    Tensor(#[from] TensorError),
}

impl ErrorWithHelp for WireError {
    fn remedy(&self) -> String {
        match self {
            Self::TooManyFields => "send less at a time: lower `batch`".into(),
            // A release can read the messages of all older ones, so the sender must be newer.
            _ => format!(
                "upgrade the wattrig {VERSION} on {} to the release that the other host runs",
                rustix::system::uname().nodename().to_string_lossy()
            ),
        }
    }
}

pub fn hash_to_wire(hash: Sha256) -> Bytes {
    Bytes::copy_from_slice(&hash.0)
}

pub fn hash_from_wire(bytes: &[u8]) -> Result<Sha256, WireError> {
    bytes.try_into().map(Sha256).map_err(|_| WireError::Hash(bytes.len()))
}

/// Implements `From` for two enums whose variants have the same names.
macro_rules! from_enum {
    ($from:ty => $to:ty, $($variant:ident)|*) => {
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                match value { $(<$from>::$variant => Self::$variant,)* }
            }
        }
    };
}

// The causes of a gain error. `Drift` is from temperature. `Reference` is the calibration's meter.
from_enum!(GainCause => v1::GainCause, Sensor | Shunt | Drift | Reference);
from_enum!(v1::GainCause => GainCause, Sensor | Shunt | Drift | Reference);

/// Converts an enum both ways. Its wire form has one more variant, which means that the message
/// lacks the value. That variant gives an error, in which `$what` names the value.
macro_rules! convert_enum {
    ($name:ident, $what:literal, $($variant:ident)|*) => {
        from_enum!($name => v1::$name, $($variant)|*);

        impl TryFrom<v1::$name> for $name {
            type Error = WireError;
            fn try_from(value: v1::$name) -> Result<Self, WireError> {
                match value {
                    $(v1::$name::$variant => Ok(Self::$variant),)*
                    v1::$name::Unspecified => Err(WireError::Missing($what)),
                }
            }
        }
    };
}

convert_enum!(ModelFormat, "model format", Onnx | Tflite | Ir | Manifest);
convert_enum!(CoralClock, "clock", Std | Max);
convert_enum!(
    ElementType,
    "element type",
    Float32 | Float16 | Uint8 | Int8 | Int16 | Int32 | Int64 | Bool
);

impl From<Fault> for v1::Fault {
    fn from(Fault { message, help, code }: Fault) -> Self {
        Self { message, help, code: code.unwrap_or_default() }
    }
}

impl From<v1::Fault> for Fault {
    fn from(v1::Fault { message, help, code }: v1::Fault) -> Self {
        Self { message, help, code: (!code.is_empty()).then_some(code) }
    }
}

/// Converts both ways between two structs that have the same fields.
macro_rules! convert_struct {
    ($name:ident, $($field:ident),*) => {
        impl From<$name> for v1::$name {
            fn from($name { $($field),* }: $name) -> Self {
                Self { $($field),* }
            }
        }

        impl From<v1::$name> for $name {
            fn from(v1::$name { $($field),* }: v1::$name) -> Self {
                Self { $($field),* }
            }
        }
    };
}

convert_struct!(Link, port, bus, hubs, speed_mbps, id);
convert_struct!(PowerRange, lowest_w, highest_w); // What the measured hardware can draw.
convert_struct!(Work, multiply_adds, weights); // `weights` is the number of weight values.

impl From<Vec<usize>> for v1::Shape {
    fn from(sizes: Vec<usize>) -> Self {
        Self { sizes: sizes.into_iter().map(|size| size as u64).collect() }
    }
}

impl From<&v1::Shape> for Vec<usize> {
    fn from(shape: &v1::Shape) -> Self {
        shape.sizes.iter().map(|&size| size as usize).collect()
    }
}

impl v1::OpenDevice {
    pub fn new(name: String, model: v1::Model, setup: Setup) -> Self {
        Self {
            name,
            model: Some(model),
            batch: setup.batch as u32,
            in_flight: setup.in_flight as u32,
            threads: setup.threads as u32,
            clock: setup.clock.map_or(v1::CoralClock::Unspecified, Into::into).into(),
        }
    }

    pub fn setup(&self) -> Result<Setup, WireError> {
        let clock = v1::CoralClock::try_from(self.clock).or(Err(WireError::Missing("clock")))?;
        Ok(Setup {
            batch: count_from_wire(self.batch, Setup::MAX_BATCH)?,
            in_flight: count_from_wire(self.in_flight, Setup::MAX_IN_FLIGHT)?,
            threads: count_from_wire(self.threads, Setup::MAX_THREADS)?,
            clock: clock.try_into().ok(),
        })
    }
}

/// Checks a count against its limit. A message that leaves the count out gives 0, which means 1.
fn count_from_wire(given: u32, max: usize) -> Result<usize, WireError> {
    let count = given.max(1) as usize;
    if count <= max { Ok(count) } else { Err(WireError::Missing("setting within its limit")) }
}

impl From<&Tensor> for v1::Tensor {
    fn from(tensor: &Tensor) -> Self {
        Self {
            element: v1::ElementType::from(tensor.element()).into(),
            shape: tensor.shape().iter().map(|&dim| dim as u64).collect(),
            data: tensor.data().clone(),
        }
    }
}

impl TryFrom<v1::Tensor> for Tensor {
    type Error = WireError;
    fn try_from(tensor: v1::Tensor) -> Result<Self, WireError> {
        let shape = tensor.shape.iter().map(|&dim| dim.try_into().unwrap_or(usize::MAX)).collect();
        Ok(Tensor::new(tensor.element().try_into()?, shape, tensor.data)?)
    }
}

impl v1::Sample {
    pub fn new(tensors: &[Tensor]) -> Self {
        Self { tensors: tensors.iter().map(Into::into).collect() }
    }

    pub fn into_tensors(self) -> Result<Vec<Tensor>, WireError> {
        self.tensors.into_iter().map(Tensor::try_from).collect()
    }
}

impl v1::Answer {
    /// How long the runtime's call that ran the model took.
    pub fn device_time(&self) -> Duration {
        let start = Stamp::<AgentClock>::from_nanos(self.invoke_start_ns);
        Stamp::from_nanos(self.invoke_end_ns).since(start)
    }
}
