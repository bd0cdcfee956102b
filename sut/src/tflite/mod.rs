pub(crate) mod api;
mod interpreter;

use std::path::Path;

use api::{Api, Delegate, Xnnpack};
use interpreter::Interpreter;
use wattrig_types::Tensor;

use crate::{Backend, BackendError, Facts, Runtime, Source, batch, check_input_count, facts};

const RUNTIME: &str = "TFLite";

/// A TFLite interpreter on one thread, with a delegate.
pub struct Tflite {
    interpreter: Interpreter,
    facts: Facts,
}

impl Tflite {
    /// On the host's processor, with XNNPACK, which the C API does not add by itself.
    pub fn open(path: &Path, model: &Source, batch: usize) -> Result<Self, BackendError> {
        let library = Runtime::Tflite.load(path)?;
        let unloadable = |error| Runtime::Tflite.unloadable(path, &error);
        let api = Api::load(library).map_err(unloadable)?;
        let delegate = Xnnpack::load(library).map_err(unloadable)?.delegate();
        let delegate = delegate.ok_or_else(|| unloaded("XNNPACK is not available"))?;
        let mut this = Self::with(api, delegate, model, facts([("delegate", "XNNPACK")]))?;
        if batch > 1 {
            let shapes = batch::input_shapes(&model.sized_interface()?, batch)?;
            let outputs = this.interpreter.reshape(&shapes);
            let outputs =
                outputs.map_err(|why| batch::refusal(batch, format!("in {RUNTIME}, {why}")))?;
            outputs.iter().try_for_each(|shape| batch::check_output(shape, batch))?;
        }
        Ok(this)
    }

    pub(crate) fn with(
        api: Api,
        delegate: Delegate,
        model: &Source,
        mut known: Facts,
    ) -> Result<Self, BackendError> {
        known.extend(facts([("runtime", RUNTIME), ("version", &api.version()), ("threads", "1")]));
        let interpreter = Interpreter::new(api, delegate, model.graph.clone()).map_err(unloaded)?;
        Ok(Self { interpreter, facts: known })
    }
}

impl Backend for Tflite {
    fn describe(&self) -> Facts {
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

fn unloaded(reason: &str) -> BackendError {
    BackendError::Load { runtime: RUNTIME, reason: reason.into() }
}

fn failed(reason: &str) -> BackendError {
    BackendError::Invoke { runtime: RUNTIME, reason: reason.into() }
}
