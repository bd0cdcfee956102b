//! Wire messages become domain types here, once.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use bytes::Bytes;
use wattrig_types::{
    AgentClock, ElementType, Fault, ModelFormat, PowerRange, Remedy, SensorSpec, Sha256, Stamp,
    Tensor, TensorError,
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
    #[error(transparent)]
    Tensor(#[from] TensorError),
}

impl Remedy for WireError {
    fn remedy(&self) -> String {
        "run the same release of wattrig on the controller and on every agent".into()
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

mirror!(ModelFormat, "model format", Onnx, Tflite);
mirror!(ElementType, "element type", Float32, Float16, Uint8, Int8, Int16, Int32, Int64, Bool);

impl From<Fault> for v1::Fault {
    fn from(Fault { message, help }: Fault) -> Self {
        Self { message, help }
    }
}

impl From<v1::Fault> for Fault {
    fn from(v1::Fault { message, help }: v1::Fault) -> Self {
        Self { message, help }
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

impl v1::Sensor {
    pub fn new(name: String, spec: SensorSpec) -> Self {
        let range = |PowerRange { lowest_w, highest_w }| v1::PowerRange { lowest_w, highest_w };
        Self {
            name,
            description: spec.description,
            simulated: spec.simulated,
            period_ns: spec.period_ns,
            gain_error: spec.gain_error,
            offset_error_a: spec.offset_error_a,
            full_scale_a: spec.full_scale_a,
            power_range: spec.power_range.map(range),
        }
    }
}

impl From<v1::Sensor> for SensorSpec {
    fn from(sensor: v1::Sensor) -> Self {
        let range = |v1::PowerRange { lowest_w, highest_w }| PowerRange { lowest_w, highest_w };
        Self {
            description: sensor.description,
            simulated: sensor.simulated,
            period_ns: sensor.period_ns,
            gain_error: sensor.gain_error,
            offset_error_a: sensor.offset_error_a,
            full_scale_a: sensor.full_scale_a,
            power_range: sensor.power_range.map(range),
        }
    }
}

impl v1::HostInfo {
    /// Each call draws a new `instance`.
    pub fn of_this_host() -> Self {
        let uname = rustix::system::uname();
        let system = [uname.sysname(), uname.release(), uname.machine()];
        Self {
            version: wattrig_types::VERSION.into(),
            hostname: uname.nodename().to_string_lossy().into(),
            system: system.map(std::ffi::CStr::to_string_lossy).join(" "),
            instance: RandomState::new().hash_one(()),
            memory_available_bytes: Self::memory_available_here(),
        }
    }

    /// In a container, no more than its limit.
    pub fn memory_available_here() -> u64 {
        let mut system = sysinfo::System::new();
        system.refresh_memory();
        let limit = (system.total_memory() > 0).then(|| system.cgroup_limits()).flatten();
        system.available_memory().min(limit.map_or(u64::MAX, |limit| limit.total_memory))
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
