mod api;
mod interpreter;

use std::collections::BTreeMap;
use std::path::Path;

use api::Api;
use bytes::Bytes;
use interpreter::Interpreter;
use wattrig_types::Tensor;

use crate::{Backend, BackendError, check_input_count, facts};

const RUNTIME: &str = "TFLite";

/// TFLite models on one thread of the host's processor, with XNNPACK.
pub struct Tflite {
    interpreter: Interpreter,
    facts: BTreeMap<String, String>,
}

impl Tflite {
    /// Looks for the library without loading it, so it is safe to call outside a worker.
    pub fn check_installed(library: &Path) -> Result<(), BackendError> {
        if library.is_file() {
            Ok(())
        } else {
            Err(BackendError::NotInstalled { path: library.into() })
        }
    }

    pub fn open(library: &Path, model: Bytes) -> Result<Self, BackendError> {
        Self::check_installed(library)?;
        let api = Api::load(library)
            .map_err(|source| BackendError::Library { path: library.into(), source })?;
        let facts = facts([
            ("runtime", RUNTIME),
            ("version", &api.version()),
            ("delegate", "XNNPACK"),
            ("threads", "1"),
        ]);
        let interpreter = Interpreter::new(api, model)
            .map_err(|reason| BackendError::Load { runtime: RUNTIME, reason: reason.into() })?;
        Ok(Self { interpreter, facts })
    }
}

impl Backend for Tflite {
    fn describe(&self) -> BTreeMap<String, String> {
        self.facts.clone()
    }

    fn set_inputs(&mut self, inputs: &[Tensor]) -> Result<(), BackendError> {
        check_input_count(inputs.len(), self.interpreter.input_count())?;
        self.interpreter.set_inputs(inputs).map_err(|reason| BackendError::Input(reason.into()))
    }

    fn invoke(&mut self) -> Result<(), BackendError> {
        self.interpreter.invoke().map_err(failed)
    }

    fn outputs(&mut self) -> Result<Vec<Tensor>, BackendError> {
        self.interpreter.outputs().map_err(failed)
    }
}

fn failed(reason: &str) -> BackendError {
    BackendError::Invoke { runtime: RUNTIME, reason: reason.into() }
}
