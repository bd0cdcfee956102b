//! The backend for OpenVINO 2022. It runs models on the NCS2 stick, and on the host's processor.

use std::ffi::CString;
use std::path::Path;
use std::sync::{Arc, Mutex};

use wattrig_types::{ElementType, ModelFormat, Setup, Tensor, TensorSpec};

use super::common::{CPU, RUNTIME_NAME, invoke_error, load_error, require_listed, stream_count};
use super::legacy_api::{self as api, Core, ExecutableNetwork, Network, Request};
use super::library::LIBRARY;
use crate::backend::{Backend, Facts, check_input_count, facts};
use crate::batch::{self, reshape_error};
use crate::library::{VendorLibrary, has_symbol};
use crate::{BackendError, ModelFiles, OpenRequest};

/// Owns one `Request`: OpenVINO's reusable object for inference calls. Several can share a model.
pub struct LegacyBackend {
    request: Request,
    inputs: Vec<NamedTensor>,
    outputs: Vec<NamedTensor>,
    /// Whether other requests may be in progress at the same time.
    is_concurrent: bool,
    loaded_model: Arc<Mutex<LoadedModel>>,
    facts: Facts,
}

struct LoadedModel {
    network: ExecutableNetwork,
    _core: Core, // OpenVINO's root object, which is kept for as long as `network`.
}

/// A model that has been read and reshaped, but is not yet loaded on a device.
pub struct PreparedModel {
    pub network: Network,
    inputs: Vec<NamedTensor>,
    outputs: Vec<NamedTensor>,
}

/// An input or an output. Lists of them keep the model's order, whereas the API sorts by name.
#[derive(Clone)]
struct NamedTensor {
    name: CString,
    element: ElementType,
}

/// Loads the library at `path`, and starts OpenVINO. The `openvino` crate takes no path, but
/// searches `LD_LIBRARY_PATH`, which the agent has set. So this checks that it finds `path`.
pub fn start_core(library: &VendorLibrary, path: &Path) -> Result<Core, BackendError> {
    // `UNIQUE_SYMBOL` is a function that the C API of later releases lacks.
    if !has_symbol(library.load(path)?, api::UNIQUE_SYMBOL) {
        let reason = "it is too new: releases after 2022.3 do not support the NCS2";
        return Err(library.unusable_error(path, reason));
    }
    let found = openvino_2022_sys::library::find().and_then(|found| found.canonicalize().ok());
    if found != path.canonicalize().ok() {
        return Err(library.unusable_error(path, "it must be named libopenvino_c.so"));
    }
    openvino_2022_sys::library::load().map_err(|error| library.unusable_error(path, error))?;
    Core::new().map_err(|error| {
        library.unusable_error(path, format!("{error}, while reading its plugins.xml"))
    })
}

impl PreparedModel {
    pub fn new(core: &Core, files: &ModelFiles, batch: usize) -> Result<Self, BackendError> {
        if files.format == ModelFormat::Tflite {
            return Err(load_error("OpenVINO 2022 cannot read TFLite files"));
        }
        let interface = files.interface_with_sizes()?;
        let weights = files.weights.as_deref().unwrap_or_default();
        let mut network = core.read_network(&files.graph, weights).map_err(|error| {
            load_error(format!("{error}; the model may need a newer OpenVINO than 2022"))
        })?;
        let inputs = interface.inputs.iter().map(NamedTensor::of).collect::<Result<Vec<_>, _>>()?;
        let outputs =
            interface.outputs.iter().map(NamedTensor::of).collect::<Result<Vec<_>, _>>()?;

        let shapes = batch::input_shapes(&interface, batch)?;
        // The API runs only fixed shapes. `files.input_shapes` fills a sample's open dimensions.
        let has_open_dimension = interface.inputs.iter().any(|input| input.shape.contains(&None));
        if batch > 1 || has_open_dimension || !files.input_shapes.is_empty() {
            let names = Vec::from_iter(inputs.iter().map(|input| input.name.as_c_str()));
            network.reshape(&names, &shapes).map_err(|error| match batch {
                1 => load_error(error),
                _ => reshape_error(batch, format!("{RUNTIME_NAME} cannot reshape it ({error})")),
            })?;
        }
        // Unless types are set, FP16 weights make the inputs FP16, whatever the model declares.
        for NamedTensor { name, element } in &inputs {
            network.set_input_type(name, *element).map_err(|error| tensor_error(name, error))?;
        }
        for NamedTensor { name, element } in &outputs {
            network.set_output_type(name, *element).map_err(|error| tensor_error(name, error))?;
            let shape = network.output_shape(name).map_err(|error| tensor_error(name, error))?;
            batch::check_output(&shape, batch)?; // It must have a row for each sample.
        }
        Ok(Self { network, inputs, outputs })
    }

    pub fn into_backend(
        self,
        core: Core,
        network: ExecutableNetwork,
        device: &str,
        setup: Setup,
    ) -> Result<LegacyBackend, BackendError> {
        let facts =
            facts([("runtime", RUNTIME_NAME), ("version", &core.version()), ("device", device)]);
        let mut loaded_model = LoadedModel { network, _core: core };
        Ok(LegacyBackend {
            request: loaded_model.network.new_request().map_err(load_error)?,
            inputs: self.inputs,
            outputs: self.outputs,
            is_concurrent: setup.in_flight > 1,
            loaded_model: Arc::new(Mutex::new(loaded_model)),
            facts,
        })
    }
}

fn tensor_error(name: &CString, error: api::Error) -> BackendError {
    load_error(format!("{error}, for its tensor {name:?}"))
}

impl NamedTensor {
    fn of(spec: &TensorSpec) -> Result<Self, BackendError> {
        Ok(Self { name: api::c_string(&spec.name).map_err(load_error)?, element: spec.element })
    }
}

impl LegacyBackend {
    /// Fails unless `device` is the host's processor. The module `ncs2` opens a stick.
    pub fn open_on_processor(request: &OpenRequest, device: &str) -> Result<Self, BackendError> {
        require_listed(device, vec![CPU.into()])?;
        let core = start_core(&LIBRARY, &request.library_paths[0])?; // The only library.
        let model = PreparedModel::new(&core, request.model, request.setup.batch)?;
        let threads = request.setup.threads.to_string();
        let streams = stream_count(request.setup).to_string(); // The calls that run in parallel.
        let settings = [
            ("CPU_THREADS_NUM", threads.as_str()),
            ("CPU_THROUGHPUT_STREAMS", &streams),
            // Computing in 16 bits would change the answers.
            ("ENFORCE_BF16", "NO"),
            // Otherwise every worker process would bind its threads to the same core, the first.
            ("CPU_BIND_THREAD", "NO"),
        ];
        let network = core.load_network(&model.network, CPU, &settings).map_err(load_error)?;
        let mut backend = model.into_backend(core, network, CPU, request.setup)?;
        let used = facts([("threads", &threads), ("streams", &streams), ("precision", "f32")]);
        backend.facts.extend(used);
        Ok(backend)
    }
}

impl Backend for LegacyBackend {
    fn describe(&self) -> Facts {
        self.facts.clone()
    }

    fn set_inputs(&mut self, inputs: &[Tensor]) -> Result<(), BackendError> {
        check_input_count(inputs.len(), self.inputs.len())?;
        for (input, NamedTensor { name, element }) in inputs.iter().zip(&self.inputs) {
            let mut blob = self.request.blob(name).map_err(invoke_error)?; // A blob is a tensor.
            let shape = blob.shape().map_err(invoke_error)?;
            let memory = blob.bytes().map_err(invoke_error)?;
            let has_same_layout = input.element() == *element && input.shape() == shape;
            if !has_same_layout || input.data().len() != memory.len() {
                return Err(BackendError::Input(format!("{name:?} needs {element} {shape:?}")));
            }
            memory.copy_from_slice(input.data());
        }
        Ok(())
    }

    fn invoke(&mut self) -> Result<(), BackendError> {
        // Concurrent calls share an NCS2's result queue, so `run` could get another call's result.
        let run = if self.is_concurrent { Request::run_async_and_wait } else { Request::run };
        run(&mut self.request).map_err(invoke_error)
    }

    fn outputs(&mut self) -> Result<Vec<Tensor>, BackendError> {
        let mut tensors = Vec::with_capacity(self.outputs.len());
        for NamedTensor { name, element } in &self.outputs {
            let mut blob = self.request.blob(name).map_err(invoke_error)?;
            let shape = blob.shape().map_err(invoke_error)?;
            let data = blob.bytes().map_err(invoke_error)?.to_vec();
            tensors.push(Tensor::new(*element, shape, data).map_err(invoke_error)?);
        }
        Ok(tensors)
    }

    fn another_request(&mut self) -> Result<Box<dyn Backend + Send>, BackendError> {
        let request =
            self.loaded_model.lock().expect("the lock is not poisoned").network.new_request();
        Ok(Box::new(Self {
            request: request.map_err(load_error)?,
            inputs: self.inputs.clone(),
            outputs: self.outputs.clone(),
            is_concurrent: self.is_concurrent,
            loaded_model: Arc::clone(&self.loaded_model),
            facts: self.facts.clone(),
        }))
    }
}
