//! Wire messages become domain types here, once.

use std::time::Duration;

use bytes::Bytes;
use wattrig_types::{
    AgentClock, CoralClock, ElementType, Fault, Link, ModelFormat, Remedy, Setup, Sha256, Stamp,
    Tensor, TensorError, VERSION, Work,
};

use crate::v1;

/// A message that decodes, but makes no sense.
#[derive(Debug, thiserror::Error)]
pub enum WireError {
    #[error("a message does not decode")]
    Decode(#[from] prost::DecodeError),
    #[error("a message has no known {0}")]
    Missing(&'static str),
    #[error("a message holds a hash of {0} bytes, not 32")]
    Hash(usize),
    #[error("a message has over {} fields", crate::limits::MESSAGE_FIELDS)]
    Fields,
    #[error(transparent)]
    Tensor(#[from] TensorError),
}

impl Remedy for WireError {
    fn remedy(&self) -> String {
        match self {
            Self::Fields => "send less at a time: lower `batch`".into(),
            // Later releases only add to the protocol, so whoever does not understand is the older.
            _ => format!(
                "upgrade the wattrig {VERSION} on {} to the release of its peer",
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

/// Converts both ways between two enums whose variants have the same names.
macro_rules! mirror {
    ($name:ident, $what:literal, $($variant:ident),*) => {
        impl From<$name> for v1::$name {
            fn from(value: $name) -> Self {
                match value {
                    $($name::$variant => Self::$variant,)*
                }
            }
        }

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

mirror!(ModelFormat, "model format", Onnx, Tflite, Ir, Manifest);
mirror!(CoralClock, "clock", Std, Max);
mirror!(ElementType, "element type", Float32, Float16, Uint8, Int8, Int16, Int32, Int64, Bool);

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
macro_rules! same_fields {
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

same_fields!(Link, port, bus, hubs, speed_mbps, id);
same_fields!(Work, multiply_adds, weights);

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
        let [batch, in_flight, threads] =
            [setup.batch, setup.in_flight, setup.threads].map(|n| n as u32);
        let clock = setup.clock.map_or(v1::CoralClock::Unspecified, Into::into).into();
        Self { name, model: Some(model), batch, in_flight, threads, clock }
    }

    pub fn setup(&self) -> Result<Setup, WireError> {
        let count = |given: u32, most| {
            let count = Some(given.max(1) as usize).filter(|&count| count <= most);
            count.ok_or(WireError::Missing("setting within its limit"))
        };
        let clock =
            v1::CoralClock::try_from(self.clock).map_err(|_| WireError::Missing("clock"))?;
        Ok(Setup {
            batch: count(self.batch, Setup::MAX_BATCH)?,
            in_flight: count(self.in_flight, Setup::MAX_IN_FLIGHT)?,
            threads: count(self.threads, Setup::MAX_THREADS)?,
            clock: clock.try_into().ok(),
        })
    }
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
    /// The length of the runtime's invoke call.
    pub fn device_time(&self) -> Duration {
        let [start, end] =
            [self.invoke_start_ns, self.invoke_end_ns].map(Stamp::<AgentClock>::from_nanos);
        end.since(start)
    }
}
