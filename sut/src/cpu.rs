use std::sync::Arc;

use bytes::Bytes;
use rten::{Model, ModelOptions, RunOptions, ThreadPool, Value};
use rten_tensor::prelude::*;
use wattrig_model::with_kernel_shapes;
use wattrig_types::{ElementType, Setup, Tensor};

use crate::{Backend, BackendError, Facts, Source, batch, check_input_count, facts};

const RUNTIME: &str = "rten";
/// The series that `Cargo.toml` asks for; rten has no call that gives it.
const RUNTIME_VERSION: &str = "0.28";

/// ONNX models on the host's processor, through the embedded rten.
pub struct Cpu {
    model: Model,
    options: RunOptions,
    threads: usize,
    inputs: Vec<Value>,
    outputs: Vec<Value>,
}

impl Cpu {
    pub fn open(model: &Source, Setup { batch, threads, .. }: Setup) -> Result<Self, BackendError> {
        batch::require_open(model, batch, RUNTIME)?;
        let model = load(&model.graph, ModelOptions::with_all_ops().prepack_weights(true))?;
        let pool = Arc::new(ThreadPool::with_num_threads(threads));
        let options = RunOptions::default().with_thread_pool(Some(pool));
        Ok(Self { model, options, threads, inputs: Vec::new(), outputs: Vec::new() })
    }

    /// Why it cannot run an ONNX model, as far as loading it tells. Nothing is computed.
    pub fn refusal(model: &wattrig_model::Model) -> Option<String> {
        if let Some(input) = model.interface.inputs.iter().find(|input| !takes(input.element)) {
            return Some(format!("{RUNTIME} takes no {} inputs", input.element));
        }
        let mut options = ModelOptions::with_all_ops();
        load(&model.bytes, options.enable_optimization(false)).err().map(|error| error.to_string())
    }
}

fn load(graph: &Bytes, options: &ModelOptions) -> Result<Model, BackendError> {
    let loaded = options.load(with_kernel_shapes(graph)?);
    loaded.map_err(|error| BackendError::CpuLoad(error.to_string()))
}

fn takes(element: ElementType) -> bool {
    !matches!(element, ElementType::Float16 | ElementType::Int16)
}

impl Backend for Cpu {
    fn describe(&self) -> Facts {
        facts([
            ("runtime", RUNTIME),
            ("version", RUNTIME_VERSION),
            ("threads", &self.threads.to_string()),
        ])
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
        self.outputs = outputs.map_err(failed)?;
        Ok(())
    }

    fn outputs(&mut self) -> Result<Vec<Tensor>, BackendError> {
        self.outputs.iter().map(to_tensor).collect()
    }
}

/// rten computes in four types, and takes a model's other types as the nearest of those.
fn to_value(tensor: &Tensor) -> Result<Value, BackendError> {
    fn value<T>(tensor: &Tensor, data: Vec<T>) -> Value
    where
        Value: From<rten_tensor::Tensor<T>>,
    {
        rten_tensor::Tensor::from_data(tensor.shape(), data).into()
    }
    Ok(match tensor.element() {
        ElementType::Float32 => value(tensor, tensor.decode(f32::from_le_bytes)),
        ElementType::Uint8 => value(tensor, tensor.decode(u8::from_le_bytes)),
        ElementType::Int8 => value(tensor, tensor.decode(i8::from_le_bytes)),
        ElementType::Int32 => value(tensor, tensor.decode(i32::from_le_bytes)),
        ElementType::Bool => value(tensor, tensor.decode(|[byte]| i32::from(byte))),
        ElementType::Int64 => {
            let narrow = tensor.decode(|bytes| i32::try_from(i64::from_le_bytes(bytes)).ok());
            let narrow: Option<Vec<i32>> = narrow.into_iter().collect();
            value(tensor, narrow.ok_or_else(|| failed("it takes no integers beyond 32 bits"))?)
        }
        element @ (ElementType::Float16 | ElementType::Int16) => {
            return Err(failed(format!("it takes no {element} inputs")));
        }
    })
}

fn to_tensor(value: &Value) -> Result<Tensor, BackendError> {
    let (element, data): (_, Vec<u8>) = match value {
        Value::FloatTensor(t) => {
            (ElementType::Float32, t.iter().flat_map(|x| x.to_le_bytes()).collect())
        }
        Value::Int32Tensor(t) => {
            (ElementType::Int32, t.iter().flat_map(|x| x.to_le_bytes()).collect())
        }
        Value::Int8Tensor(t) => (ElementType::Int8, t.iter().map(|&x| x as u8).collect()),
        Value::UInt8Tensor(t) => (ElementType::Uint8, t.to_vec()),
        _ => return Err(failed("an output is not a tensor")),
    };
    Tensor::new(element, value.shape().to_vec(), data).map_err(failed)
}

fn failed(reason: impl ToString) -> BackendError {
    BackendError::CpuInvoke(reason.to_string())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_recorded_version_is_the_one_that_is_locked() {
        let entry = format!("name = \"rten\"\nversion = \"{}.", super::RUNTIME_VERSION);
        assert!(include_str!("../../Cargo.lock").contains(&entry));
    }
}
