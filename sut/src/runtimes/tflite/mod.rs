//! The device `tflite`: TensorFlow Lite on the host's processor.
//!
//! TFLite hands a model's operators to a plug-in that it calls a delegate. This device uses the
//! delegate XNNPACK. The device `coral` uses the same backend with another delegate.

pub mod api;
mod interpreter;
mod library;

use api::{Api, Delegate, Xnnpack};
use interpreter::Interpreter;
pub use library::LIBRARY;
use wattrig_types::Tensor;

use crate::backend::{Backend, Facts, check_input_count, facts};
use crate::{BackendError, ModelFiles, OpenRequest, Runtime, batch};

pub const RUNTIME: Runtime = Runtime::new(&[LIBRARY], open);

const TITLE: &str = "TFLite";

/// A TFLite interpreter on one thread, with a delegate.
pub struct Tflite {
    interpreter: Interpreter,
    facts: Facts,
}

fn open(request: &OpenRequest) -> Result<Box<dyn Backend>, BackendError> {
    let path = &request.library_paths[0];
    let api = LIBRARY.load_functions(path, Api::look_up)?;
    // The C API does not add XNNPACK by itself.
    let xnnpack = LIBRARY.load_functions(path, Xnnpack::look_up)?;
    let delegate = xnnpack.delegate().ok_or_else(|| load_error("XNNPACK is not available"))?;
    let mut backend = Tflite::new(api, delegate, request.model, facts([("delegate", "XNNPACK")]))?;
    if request.setup.batch > 1 {
        backend.reshape(request.model, request.setup.batch)?;
    }
    Ok(Box::new(backend))
}

impl Tflite {
    pub fn new(
        api: Api,
        delegate: Delegate,
        model: &ModelFiles,
        delegate_facts: Facts,
    ) -> Result<Self, BackendError> {
        let mut facts = facts([("runtime", TITLE), ("version", &api.version()), ("threads", "1")]);
        facts.extend(delegate_facts);
        let interpreter = Interpreter::new(api, delegate, model.graph.clone());
        Ok(Self { interpreter: interpreter.map_err(load_error)?, facts })
    }

    fn reshape(&mut self, model: &ModelFiles, batch: usize) -> Result<(), BackendError> {
        let input_shapes = batch::input_shapes(&model.sized_interface()?, batch)?;
        let output_shapes = self
            .interpreter
            .reshape(&input_shapes)
            .map_err(|reason| batch::refusal(batch, format!("in {TITLE}, {reason}")))?;
        output_shapes.iter().try_for_each(|shape| batch::check_output(shape, batch))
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
        self.interpreter.invoke().map_err(invoke_error)
    }

    fn outputs(&mut self) -> Result<Vec<Tensor>, BackendError> {
        self.interpreter.outputs().map_err(invoke_error)
    }
}

fn load_error(reason: &str) -> BackendError {
    BackendError::Load { runtime: TITLE, reason: reason.into() }
}

fn invoke_error(reason: &str) -> BackendError {
    BackendError::Invoke { runtime: TITLE, reason: reason.into() }
}
