//! Systems under test: one [`Backend`] trait, and a module for each runtime.
//!
//! Internal to wattrig: this API may change in any release.

mod batch;
pub mod command;
mod coral;
mod cpu;
mod error;
mod library;
mod onnxruntime;
mod openvino;
pub mod sim;
mod tflite;
pub mod wire;

use std::collections::BTreeMap;

use bytes::Bytes;
pub use command::{Command, Program};
pub use coral::{Coral, CoralLibraries};
pub use cpu::Cpu;
pub use error::BackendError;
pub use library::Runtime;
pub use onnxruntime::OnnxRuntime;
pub use openvino::{open_ncs2, open_openvino};
pub use tflite::Tflite;
use wattrig_model::{Interface, Model};
use wattrig_types::{ModelFormat, Setting, Tensor};

/// The runtime's name, version and settings, for the record.
pub type Facts = BTreeMap<String, String>;

/// A model loaded on a device. The three steps are apart so that `invoke` can be timed alone.
pub trait Backend {
    fn describe(&self) -> Facts;
    /// Copies one batch in: a tensor for each of the model's inputs.
    fn set_inputs(&mut self, inputs: &[Tensor]) -> Result<(), BackendError>;
    /// Runs the model on the inputs last set.
    fn invoke(&mut self) -> Result<(), BackendError>;
    /// Copies out what the last `invoke` gave.
    fn outputs(&mut self) -> Result<Vec<Tensor>, BackendError>;

    /// A further request on the same loaded model, which another thread may have in flight.
    fn another_request(&mut self) -> Result<Box<dyn Backend + Send>, BackendError> {
        Err(BackendError::Unsupported(Setting::InFlight))
    }

    /// Whether its inputs are texts, which are padded to one length in a batch.
    fn takes_text(&self) -> bool {
        false
    }

    /// After a failure: whether every further call would fail too.
    fn is_lost(&self) -> bool {
        false
    }
}

/// A model's files, as a controller sent them.
pub struct Source {
    pub format: ModelFormat,
    pub graph: Bytes,
    pub weights: Option<Bytes>,
    /// One sample's, if the model leaves more than the batch open.
    pub input_shapes: Vec<Vec<usize>>,
}

impl Source {
    /// Call it before a runtime sees the files. Runtimes go by content, and follow a model's
    /// references to other files, or to memory beyond its weights.
    pub fn vet(&self) -> Result<(), BackendError> {
        match self.format {
            ModelFormat::Manifest => Ok(()),
            format if format == self.read()?.format => Ok(()),
            format => Err(BackendError::NotAsDeclared(format)),
        }
    }

    /// With the sizes of the samples that it will get.
    fn sized_interface(&self) -> Result<Interface, BackendError> {
        Ok(self.read()?.interface.with_shapes(&self.input_shapes))
    }

    fn read(&self) -> Result<Model, BackendError> {
        Ok(Model::from_files(self.graph.clone(), self.weights.clone())?)
    }
}

pub fn facts<const N: usize>(pairs: [(&str, &str); N]) -> Facts {
    pairs.map(|(key, value)| (key.into(), value.into())).into()
}

pub fn check_input_count(given: usize, taken: usize) -> Result<(), BackendError> {
    if given == taken {
        return Ok(());
    }
    Err(BackendError::Input(format!("it has {given} tensors, and the model takes {taken}")))
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/extending.md")]
struct Extending;
