//! Systems under test: one [`Backend`] trait, and a module for each runtime.
//!
//! Internal to wattrig: this API may change in any release.

mod cpu;
mod sim;
mod tflite;
pub mod wire;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use cpu::Cpu;
pub use sim::{Sim, sharpen_sleep};
pub use tflite::Tflite;
use wattrig_types::{Remedy, Tensor};

/// A model loaded on a device. The three steps are apart so that `invoke` can be timed alone.
pub trait Backend {
    /// The runtime's name, version and settings, for the record.
    fn describe(&self) -> BTreeMap<String, String>;
    /// Copies one sample in: a tensor for each of the model's inputs.
    fn set_inputs(&mut self, inputs: &[Tensor]) -> Result<(), BackendError>;
    /// Runs the model on the inputs last set.
    fn invoke(&mut self) -> Result<(), BackendError>;
    /// Copies out what the last `invoke` gave.
    fn outputs(&mut self) -> Result<Vec<Tensor>, BackendError>;
}

#[derive(Debug, thiserror::Error)]
pub enum BackendError {
    #[error("the TFLite runtime is not installed (there is no {})", path.display())]
    NotInstalled { path: PathBuf },
    #[error("cannot load {} as the TFLite C library", path.display())]
    Library { path: PathBuf, source: libloading::Error },
    #[error("{runtime} cannot load the model: {reason}")]
    Load { runtime: &'static str, reason: String },
    #[error("the sample does not fit the model: {0}")]
    Input(String),
    #[error("{runtime} failed to run the model: {reason}")]
    Invoke { runtime: &'static str, reason: String },
    #[error("cannot write the simulated wire {}", path.display())]
    Wire { path: PathBuf, source: std::io::Error },
}

impl Remedy for BackendError {
    fn remedy(&self) -> String {
        match self {
            Self::NotInstalled { .. } | Self::Library { .. } => {
                "run `wattrig install tflite` on the agent's host, or point the agent's \
                 `tflite_library` at a build of the TFLite C API"
            }
            Self::Load { .. } | Self::Invoke { .. } => {
                "check that the model is whole and uses only operators that this runtime has; \
                 if need be, export it again or choose another device with -d"
            }
            Self::Input(_) => "check the model's input types and shapes",
            Self::Wire { .. } => "give `wire` a path in a folder that this user can write to",
        }
        .into()
    }
}

fn facts<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.map(|(key, value)| (key.into(), value.into())).into()
}

fn check_input_count(given: usize, taken: usize) -> Result<(), BackendError> {
    if given == taken {
        return Ok(());
    }
    Err(BackendError::Input(format!("it has {given} tensors, and the model takes {taken}")))
}
