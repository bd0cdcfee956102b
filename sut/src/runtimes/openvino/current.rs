//! The backend for the current versions of OpenVINO: 2025.1 and later.

use std::io::Write;
use std::sync::{Arc, Mutex};

use openvino::{
    CompiledModel, Core, DeviceType, InferRequest, InferenceError, Model, PartialShape,
    PropertyKey, RwPropertyKey as Key, Shape,
};
use wattrig_types::{ElementType, ModelFormat, Setup, Tensor};

use super::common::{self, CPU, RUNTIME_NAME, invoke_error, load_error, short_message};
use super::library::LIBRARY;
use crate::backend::{Backend, ElementTable, Facts, check_input_count, facts};
use crate::{BackendError, ModelFiles, OpenRequest, batch};

/// A function that OpenVINO 2022 lacks. It shows that a library has the C API of this backend.
pub const UNIQUE_SYMBOL: &str = "ov_core_create";

const ELEMENTS: ElementTable<openvino::ElementType> = ElementTable([
    (ElementType::Float32, openvino::ElementType::F32),
    (ElementType::Float16, openvino::ElementType::F16),
    (ElementType::Uint8, openvino::ElementType::U8),
    (ElementType::Int8, openvino::ElementType::I8),
    (ElementType::Int16, openvino::ElementType::I16),
    (ElementType::Int32, openvino::ElementType::I32),
    (ElementType::Int64, openvino::ElementType::I64),
    (ElementType::Bool, openvino::ElementType::Boolean),
]);

/// One of OpenVINO's inference requests. Several can share a loaded model.
pub struct CurrentBackend {
    request: InferRequest,
    /// The request's input tensors, which are reused while their types and shapes stay the same.
    inputs: Vec<Option<openvino::Tensor>>,
    output_count: usize,
    loaded_model: Arc<Mutex<LoadedModel>>,
    facts: Facts,
}

struct LoadedModel {
    model: CompiledModel,
    /// OpenVINO reads a model's separate weights from this tensor, and does not copy them.
    _weights: Option<openvino::Tensor>,
    _core: Core,
}

impl CurrentBackend {
    pub fn open(to_open: &OpenRequest, device: &str) -> Result<Self, BackendError> {
        let OpenRequest { model: files, setup, .. } = *to_open;
        let path = &to_open.library_paths[0]; // This runtime has only one library.
        openvino_sys::library::load_from(path)
            .map_err(|error| LIBRARY.unusable_error(path, error))?;
        let mut core = Core::new().map_err(|error| LIBRARY.unusable_error(path, error))?;
        if device == CPU {
            configure_processor(&mut core, setup).map_err(load_error)?;
        } else {
            let listed = core.available_devices().map_err(load_error)?;
            common::require_listed(device, listed.iter().map(ToString::to_string).collect())?;
        }

        let weights = files.weights.as_deref().map(byte_tensor).transpose().map_err(load_error)?;
        let mut model = read_model(&mut core, files, weights.as_ref())?;
        reshape(&mut model, files, setup.batch)?;
        let model = core.compile_model(&model, DeviceType::from(device)).map_err(load_error)?;

        let facts = read_facts(&core, &model, device);
        // OpenVINO may silently use fewer threads than it was asked for.
        if let Some(used @ 1..) = facts.get("threads").and_then(|used| used.parse().ok())
            && used < setup.threads
        {
            return Err(BackendError::Threads { asked: setup.threads, max: used });
        }
        let loaded_model = LoadedModel { model, _weights: weights, _core: core };
        Self::new_request(&Arc::new(Mutex::new(loaded_model)), facts).map_err(load_error)
    }

    fn new_request(shared: &Arc<Mutex<LoadedModel>>, facts: Facts) -> Result<Self, InferenceError> {
        let model = &shared.lock().expect("no thread panics with this lock").model;
        Ok(Self {
            request: model.create_infer_request()?,
            inputs: (0..model.get_input_size()?).map(|_| None).collect(),
            output_count: model.get_output_size()?,
            loaded_model: Arc::clone(shared),
            facts,
        })
    }

    fn set_input(&mut self, index: usize, input: &Tensor) -> Result<(), InferenceError> {
        let dims = signed_dims(input.shape());
        let element = ELEMENTS.runtime_type(input.element());
        let tensor = match &mut self.inputs[index] {
            Some(previous) if has_layout(previous, element, &dims) => previous,
            stale => {
                let tensor = openvino::Tensor::new(element, &Shape::new(&dims)?)?;
                self.request.set_input_tensor_by_index(index, &tensor)?;
                stale.insert(tensor)
            }
        };
        if !input.data().is_empty() {
            tensor.get_raw_data_mut()?.copy_from_slice(input.data());
        }
        Ok(())
    }

    fn output(&self, index: usize) -> Result<Tensor, BackendError> {
        let tensor = self.request.get_output_tensor_by_index(index).map_err(invoke_error)?;
        let runtime_type = tensor.get_element_type().map_err(invoke_error)?;
        let Some(element) = ELEMENTS.wattrig_type(runtime_type) else {
            return Err(invoke_error(format!("an output has the type {runtime_type}")));
        };
        let shape = unsigned_dims(&tensor.get_shape().map_err(invoke_error)?);
        let data =
            if shape.contains(&0) { &[] } else { tensor.get_raw_data().map_err(invoke_error)? };
        Tensor::new(element, shape, data.to_vec()).map_err(invoke_error)
    }
}

impl Backend for CurrentBackend {
    fn describe(&self) -> Facts {
        self.facts.clone()
    }

    fn set_inputs(&mut self, inputs: &[Tensor]) -> Result<(), BackendError> {
        check_input_count(inputs.len(), self.inputs.len())?;
        for (index, input) in inputs.iter().enumerate() {
            self.set_input(index, input)
                .map_err(|error| BackendError::Input(short_message(error)))?;
        }
        Ok(())
    }

    fn invoke(&mut self) -> Result<(), BackendError> {
        self.request.infer().map_err(invoke_error)
    }

    fn outputs(&mut self) -> Result<Vec<Tensor>, BackendError> {
        (0..self.output_count).map(|index| self.output(index)).collect()
    }

    fn another_request(&mut self) -> Result<Box<dyn Backend + Send>, BackendError> {
        Ok(Box::new(Self::new_request(&self.loaded_model, self.facts.clone()).map_err(load_error)?))
    }
}

fn configure_processor(core: &mut Core, setup: Setup) -> Result<(), InferenceError> {
    let threads = setup.threads.to_string();
    let streams = common::stream_count(setup).to_string();
    let properties = [
        (Key::InferenceNumThreads, threads.as_str()),
        (Key::NumStreams, &streams), // How many inferences run at the same time.
        (Key::HintEnableHyperThreading, "YES"),
        // By default OpenVINO computes in 16 bits where it can, which changes the answers.
        (Key::HintInferencePrecision, "f32"),
        // Pinning binds threads to fixed cores. All workers would choose the same first core.
        (Key::HintEnableCpuPinning, "NO"),
    ];
    core.set_properties(&DeviceType::from(CPU), properties)
}

/// Returns the settings that OpenVINO really uses. A property that the device lacks is left out.
fn read_facts(core: &Core, model: &CompiledModel, device: &str) -> Facts {
    let version = openvino::version().build_number;
    let mut facts = facts([("runtime", RUNTIME_NAME), ("version", &version), ("device", device)]);
    if let Ok(name) = core.get_property(&DeviceType::from(device), &PropertyKey::DeviceFullName) {
        facts.insert("device_name".into(), name.trim().into());
    }
    let properties = [
        ("precision", Key::HintInferencePrecision),
        ("threads", Key::InferenceNumThreads),
        ("streams", Key::NumStreams),
    ];
    for (fact, key) in properties {
        if let Ok(value) = model.get_property(&key.into()) {
            facts.insert(fact.into(), value.into());
        }
    }
    facts
}

fn read_model(
    core: &mut Core,
    files: &ModelFiles,
    weights: Option<&openvino::Tensor>,
) -> Result<Model, BackendError> {
    if files.format != ModelFormat::Tflite {
        return core.read_model_from_buffer(&files.graph, weights).map_err(load_error);
    }
    // OpenVINO reads TFLite only from a file that has the right extension.
    let mut file = tempfile::NamedTempFile::with_suffix(".tflite").map_err(load_error)?;
    file.write_all(&files.graph).map_err(load_error)?;
    core.read_model_from_file(&file.path().to_string_lossy(), /* weights */ "").map_err(load_error)
}

/// Sets the input shapes for `batch` samples. Even for 1, a model runs faster with no open sizes.
fn reshape(model: &mut Model, files: &ModelFiles, batch: usize) -> Result<(), BackendError> {
    let interface = files.interface_with_sizes()?; // The sizes come from `files.input_shapes`.
    // If an input has only one dimension, that may be the sample's length and not the batch.
    let has_open_batch =
        interface.inputs.iter().any(|input| matches!(input.shape[..], [None, _, ..]));
    let has_open_dimension = has_open_batch || !files.input_shapes.is_empty();
    let shapes = match batch::input_shapes(&interface, batch) {
        Ok(shapes) if batch > 1 || has_open_dimension => shapes,
        Err(error) if batch > 1 => return Err(error),
        _ => return Ok(()),
    };
    set_input_shapes(model, &shapes).map_err(|error| match batch {
        1 => load_error(error),
        _ => batch::reshape_error(batch, short_message(error)),
    })?;
    for index in 0..model.get_outputs_len().map_err(load_error)? {
        // An output whose size depends on the data has no shape yet. It is checked at each call.
        if let Ok(shape) = model.get_output_by_index(index).and_then(|output| output.get_shape()) {
            batch::check_output(&unsigned_dims(&shape), batch)?; // It needs a row for each sample.
        }
    }
    Ok(())
}

fn set_input_shapes(model: &mut Model, shapes: &[Vec<usize>]) -> Result<(), InferenceError> {
    let mut converted = Vec::new();
    for shape in shapes {
        converted.push(PartialShape::new_static(shape.len() as i64, &signed_dims(shape))?);
    }
    model.reshape_by_port_indexes(&Vec::from_iter(converted.iter().enumerate()))
}

fn has_layout(tensor: &openvino::Tensor, element: openvino::ElementType, dims: &[i64]) -> bool {
    tensor.get_element_type() == Ok(element)
        && tensor.get_shape().is_ok_and(|shape| shape.get_dimensions() == dims)
}

fn signed_dims(shape: &[usize]) -> Vec<i64> {
    shape.iter().map(|&dim| dim as i64).collect()
}

fn unsigned_dims(shape: &Shape) -> Vec<usize> {
    shape.get_dimensions().iter().map(|&dim| dim as usize).collect()
}

fn byte_tensor(bytes: &[u8]) -> Result<openvino::Tensor, InferenceError> {
    // OpenVINO refuses an empty tensor.
    let shape = Shape::new(&[bytes.len().max(1) as i64])?;
    let mut tensor = openvino::Tensor::new(openvino::ElementType::U8, &shape)?;
    tensor.get_raw_data_mut()?[..bytes.len()].copy_from_slice(bytes);
    Ok(tensor)
}
