//! The worker process for the device `tflitec`: TensorFlow Lite on the host's processor, through
//! the crate `tflitec`. That crate links to TFLite at build time, and `wattrig` must start without
//! TFLite, so this is an executable of its own. The crate supports no delegate (a TFLite
//! plug-in) except XNNPACK, so it cannot use a Coral.

use std::process::ExitCode;

use tflitec::interpreter::{Interpreter, Options};
use tflitec::model::Model;
use tflitec::tensor::DataType;
use wattrig_agent::worker::{self, DeviceToOpen};
use wattrig_sut::{Backend, BackendError, Facts, check_input_count, facts};
use wattrig_types::{ElementType, Fault, Tensor};

const BINDING: &str = "tflitec"; // The crate through which TFLite is called.

struct LinkedTflite {
    interpreter: Interpreter<'static>,
}

fn main() -> ExitCode {
    let Err(fault) = worker::run(open) else { return ExitCode::SUCCESS };
    eprintln!("error: {fault}\nhelp: {}", fault.help);
    ExitCode::FAILURE
}

fn open(to_open: &DeviceToOpen) -> Result<Box<dyn Backend>, Fault> {
    // The interpreter borrows the file and the model until the process ends, so both are leaked.
    let file = Box::leak(Box::new(to_open.model.graph.clone())); // The `.tflite` file's bytes.
    let model = Box::leak(Box::new(Model::from_bytes(file).map_err(load_error)?));
    let options = Options { thread_count: 1, is_xnnpack_enabled: true };
    let interpreter = Interpreter::new(model, Some(options)).map_err(load_error)?;
    interpreter.allocate_tensors().map_err(load_error)?;
    Ok(Box::new(LinkedTflite { interpreter }))
}

impl Backend for LinkedTflite {
    fn describe(&self) -> Facts {
        facts([
            ("runtime", "TFLite"),
            ("binding", BINDING),
            ("delegate", "XNNPACK"),
            ("threads", "1"),
        ])
    }

    fn set_inputs(&mut self, inputs: &[Tensor]) -> Result<(), BackendError> {
        check_input_count(inputs.len(), self.interpreter.input_tensor_count())?;
        for (index, input) in inputs.iter().enumerate() {
            let tensor = self.interpreter.input(index).map_err(input_error)?;
            let shape = tensor.shape().dimensions();
            if element_type(tensor.data_type()) != Some(input.element()) || shape != input.shape() {
                return Err(input_error(format!("it needs {:?} {shape:?}", tensor.data_type())));
            }
            tensor.set_data(input.data()).map_err(input_error)?;
        }
        Ok(())
    }

    fn invoke(&mut self) -> Result<(), BackendError> {
        self.interpreter.invoke().map_err(invoke_error)
    }

    fn outputs(&mut self) -> Result<Vec<Tensor>, BackendError> {
        let mut outputs = Vec::new();
        for index in 0..self.interpreter.output_tensor_count() {
            let tensor = self.interpreter.output(index).map_err(invoke_error)?;
            let element = element_type(tensor.data_type())
                .ok_or_else(|| invoke_error("an output has a type that wattrig cannot handle"))?;
            let shape = tensor.shape().dimensions().clone();
            let data = tensor.data::<u8>().to_vec();
            outputs.push(Tensor::new(element, shape, data).map_err(invoke_error)?);
        }
        Ok(outputs)
    }
}

fn element_type(data_type: DataType) -> Option<ElementType> {
    Some(match data_type {
        DataType::Float32 => ElementType::Float32,
        DataType::Float16 => ElementType::Float16,
        DataType::UInt8 => ElementType::Uint8,
        DataType::Int8 => ElementType::Int8,
        DataType::Int16 => ElementType::Int16,
        DataType::Int32 => ElementType::Int32,
        DataType::Int64 => ElementType::Int64,
        DataType::Bool => ElementType::Bool,
        _ => return None,
    })
}

fn load_error(reason: impl ToString) -> BackendError {
    BackendError::Load { runtime: BINDING, reason: reason.to_string() }
}

fn input_error(reason: impl ToString) -> BackendError {
    BackendError::Input(reason.to_string())
}

fn invoke_error(reason: impl ToString) -> BackendError {
    BackendError::Invoke { runtime: BINDING, reason: reason.to_string() }
}
