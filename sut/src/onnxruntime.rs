#![allow(unsafe_code, reason = "reaching a tensor's bytes, whatever its type")]

use std::path::Path;

use ort::memory::Allocator;
use ort::session::{Session, SessionInputValue};
use ort::value::{DynTensor, DynValue, TensorElementType};
use wattrig_types::{ElementType, Setup, Tensor};

use crate::{Backend, BackendError, Facts, Runtime, Source, batch, check_input_count, facts};

const RUNTIME: &str = "ONNX Runtime";

const ELEMENTS: [(ElementType, TensorElementType); 8] = [
    (ElementType::Float32, TensorElementType::Float32),
    (ElementType::Float16, TensorElementType::Float16),
    (ElementType::Uint8, TensorElementType::Uint8),
    (ElementType::Int8, TensorElementType::Int8),
    (ElementType::Int16, TensorElementType::Int16),
    (ElementType::Int32, TensorElementType::Int32),
    (ElementType::Int64, TensorElementType::Int64),
    (ElementType::Bool, TensorElementType::Bool),
];

/// ONNX models on the host's processor, through Microsoft's runtime.
pub struct OnnxRuntime {
    inputs: Vec<DynTensor>,
    outputs: Vec<DynValue>,
    session: Session,
    facts: Facts,
}

impl OnnxRuntime {
    pub fn open(path: &Path, model: &Source, setup: Setup) -> Result<Self, BackendError> {
        batch::require_open(model, setup.batch, RUNTIME)?;
        let version = version(path)?;
        let environment =
            ort::init_from(path).map_err(|error| Runtime::OnnxRuntime.unfit(path, error))?;
        // `with_telemetry` is not enough: the agent also gives the worker `ORT_DISABLE_TELEMETRY`.
        let session = || -> ort::Result<Session> {
            Session::builder(&environment.with_telemetry(false).build()?)?
                .with_intra_threads(setup.threads)?
                .commit_from_memory(&model.graph)
        };
        let session = session()
            .map_err(|error| BackendError::Load { runtime: RUNTIME, reason: error.to_string() })?;
        let threads = setup.threads.to_string();
        let facts = facts([("runtime", RUNTIME), ("version", &version), ("threads", &threads)]);
        Ok(Self { inputs: Vec::new(), outputs: Vec::new(), session, facts })
    }
}

impl Backend for OnnxRuntime {
    fn describe(&self) -> Facts {
        self.facts.clone()
    }

    fn set_inputs(&mut self, inputs: &[Tensor]) -> Result<(), BackendError> {
        check_input_count(inputs.len(), self.session.inputs().len())?;
        let values = inputs.iter().map(to_value).collect::<ort::Result<_>>();
        self.inputs = values.map_err(|error| BackendError::Input(error.to_string()))?;
        Ok(())
    }

    fn invoke(&mut self) -> Result<(), BackendError> {
        let inputs: Vec<SessionInputValue> = self.inputs.iter().map(Into::into).collect();
        let outputs = self.session.run(inputs.as_slice()).map_err(failed)?;
        self.outputs = outputs.into_iter().map(|(_, value)| value).collect();
        Ok(())
    }

    fn outputs(&mut self) -> Result<Vec<Tensor>, BackendError> {
        self.outputs.drain(..).map(to_tensor).collect()
    }
}

/// `ort` checks the version, but does not give it.
fn version(path: &Path) -> Result<String, BackendError> {
    crate::library::functions!(Entry {
        base = OrtGetApiBase() -> *const ort::sys::OrtApiBase;
    });
    let entry = Entry::load(Runtime::OnnxRuntime.load(path)?)
        .map_err(|error| Runtime::OnnxRuntime.unloadable(path, &error))?;
    // SAFETY: both calls take nothing, and return what is static.
    let version = unsafe { std::ffi::CStr::from_ptr(((*(entry.base)()).GetVersionString)()) };
    Ok(version.to_string_lossy().into())
}

fn to_value(tensor: &Tensor) -> ort::Result<DynTensor> {
    let found = ELEMENTS.iter().find(|(ours, _)| *ours == tensor.element());
    let (_, element) = found.expect("the table has every type");
    let mut value = DynTensor::new(&Allocator::default(), *element, tensor.shape().to_vec())?;
    let data = tensor.data();
    if !data.is_empty() {
        // SAFETY: the new value has this tensor's type and shape, and so its size.
        unsafe {
            value.data_ptr_mut().cast::<u8>().copy_from_nonoverlapping(data.as_ptr(), data.len())
        };
    }
    Ok(value)
}

fn to_tensor(value: DynValue) -> Result<Tensor, BackendError> {
    let value: DynTensor = value.downcast().map_err(failed)?;
    let element = ELEMENTS.iter().find(|(_, theirs)| theirs == value.data_type());
    let (element, _) =
        element.ok_or_else(|| failed("an output has a type that wattrig cannot handle"))?;
    let shape: Vec<usize> = value.shape().iter().map(|&dim| dim as usize).collect();
    let data = match element.bytes_for(&shape) {
        None | Some(0) => Vec::new(),
        Some(size) => {
            // SAFETY: the value is in the host's memory, and is as large as its type and shape say.
            unsafe { std::slice::from_raw_parts(value.data_ptr().cast::<u8>(), size) }.to_vec()
        }
    };
    Tensor::new(*element, shape, data).map_err(failed)
}

fn failed(reason: impl ToString) -> BackendError {
    BackendError::Invoke { runtime: RUNTIME, reason: reason.to_string() }
}
