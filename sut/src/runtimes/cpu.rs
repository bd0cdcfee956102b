//! The device `cpu`: ONNX models on the host's processor, with the crate `rten`, compiled in.

use std::sync::Arc;

use bytes::Bytes;
use rten::{Model, ModelOptions, RunOptions, ThreadPool, Value};
use rten_tensor::Tensor as RtenTensor;
use rten_tensor::prelude::*;
use wattrig_model::add_missing_kernel_shapes;
use wattrig_types::ElementType::{Bool, Float16, Float32, Int8, Int16, Int32, Int64, Uint8};
use wattrig_types::Tensor;

use crate::{Backend, BackendError, Facts, OpenRequest, Runtime, batch, check_input_count, facts};

pub(super) const RUNTIME: Runtime = Runtime::new(/* vendor libraries */ &[], open);

const RUNTIME_NAME: &str = "rten";
/// The version that `Cargo.toml` asks for. rten has no function that returns its version.
const RUNTIME_VERSION: &str = "0.28";

pub struct Cpu {
    model: Model,
    options: RunOptions,
    threads: usize,
    inputs: Vec<Value>,
    outputs: Vec<Value>,
}

fn open(request: &OpenRequest) -> Result<Box<dyn Backend>, BackendError> {
    batch::check_model_allows_batch(request, RUNTIME_NAME)?;
    let model = load(&request.model.graph, ModelOptions::with_all_ops().prepack_weights(true))?;
    let threads = request.setup.threads;
    let thread_pool = Arc::new(ThreadPool::with_num_threads(threads));
    let options = RunOptions::default().with_thread_pool(Some(thread_pool));
    Ok(Box::new(Cpu { model, options, threads, inputs: Vec::new(), outputs: Vec::new() }))
}

impl Cpu {
    /// Returns why rten cannot load an ONNX model, or `None` if it can. The model is not run.
    pub fn why_cannot_load(model: &wattrig_model::Model) -> Option<String> {
        for input in &model.interface.inputs {
            if matches!(input.element, Float16 | Int16) {
                return Some(format!("{RUNTIME_NAME} takes no {} inputs", input.element));
            }
        }
        let mut options = ModelOptions::with_all_ops();
        load(&model.bytes, options.enable_optimization(false)).err().map(|error| error.to_string())
    }
}

fn load(graph: &Bytes, options: &ModelOptions) -> Result<Model, BackendError> {
    // ONNX lets a convolution leave out its attribute `kernel_shape`, but rten needs it.
    let loaded = options.load(add_missing_kernel_shapes(graph)?);
    loaded.map_err(|error| BackendError::CpuLoad(error.to_string()))
}

impl Backend for Cpu {
    fn describe(&self) -> Facts {
        let threads = self.threads.to_string();
        facts([("runtime", RUNTIME_NAME), ("version", RUNTIME_VERSION), ("threads", &threads)])
    }

    fn set_inputs(&mut self, inputs: &[Tensor]) -> Result<(), BackendError> {
        check_input_count(inputs.len(), self.model.input_ids().len())?;
        self.inputs = inputs.iter().map(to_value).collect::<Result<_, _>>()?;
        Ok(())
    }

    fn invoke(&mut self) -> Result<(), BackendError> {
        let ids = self.model.input_ids().iter().copied();
        let inputs = ids.zip(self.inputs.iter().map(Into::into)).collect();
        let outputs = self.model.run(inputs, self.model.output_ids(), Some(self.options.clone()));
        self.outputs = outputs.map_err(invoke_error)?;
        Ok(())
    }

    fn outputs(&mut self) -> Result<Vec<Tensor>, BackendError> {
        self.outputs.iter().map(to_tensor).collect()
    }
}

/// rten computes only in f32, i32, i8 and u8. Booleans and 64-bit integers must become i32.
fn to_value(tensor: &Tensor) -> Result<Value, BackendError> {
    let shape = tensor.shape();
    Ok(match tensor.element() {
        Float32 => RtenTensor::from_data(shape, tensor.decode(f32::from_le_bytes)).into(),
        Uint8 => RtenTensor::from_data(shape, tensor.decode(u8::from_le_bytes)).into(),
        Int8 => RtenTensor::from_data(shape, tensor.decode(i8::from_le_bytes)).into(),
        Int32 => RtenTensor::from_data(shape, tensor.decode(i32::from_le_bytes)).into(),
        Bool => RtenTensor::from_data(shape, tensor.decode(|[byte]| i32::from(byte))).into(),
        Int64 => {
            let as_i32 = tensor.decode(|bytes| i32::try_from(i64::from_le_bytes(bytes)).ok());
            let Some(as_i32) = as_i32.into_iter().collect::<Option<Vec<i32>>>() else {
                return Err(invoke_error("an input has an integer that does not fit in 32 bits"));
            };
            RtenTensor::from_data(shape, as_i32).into()
        }
        element @ (Float16 | Int16) => {
            return Err(invoke_error(format!("it does not accept {element} inputs")));
        }
    })
}

fn to_tensor(value: &Value) -> Result<Tensor, BackendError> {
    let (element, data): (_, Vec<u8>) = match value {
        Value::FloatTensor(data) => (Float32, data.iter().flat_map(|x| x.to_le_bytes()).collect()),
        Value::Int32Tensor(data) => (Int32, data.iter().flat_map(|x| x.to_le_bytes()).collect()),
        Value::Int8Tensor(data) => (Int8, data.iter().map(|&x| x as u8).collect()),
        Value::UInt8Tensor(data) => (Uint8, data.to_vec()),
        _ => return Err(invoke_error("an output is not a tensor")),
    };
    Tensor::new(element, value.shape().to_vec(), data).map_err(invoke_error)
}

fn invoke_error(reason: impl ToString) -> BackendError {
    BackendError::CpuInvoke(reason.to_string())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_recorded_version_matches_cargo_lock() {
        let entry = format!("name = \"rten\"\nversion = \"{}.", super::RUNTIME_VERSION);
        assert!(include_str!("../../../Cargo.lock").contains(&entry));
    }
}
