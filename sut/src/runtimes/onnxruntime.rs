//! The device `onnxruntime`: Microsoft's ONNX Runtime on the processor, through the crate `ort`.

#![allow(unsafe_code, reason = "copying a tensor's raw bytes, whatever its type")]

use std::path::Path;

use ort::environment::EnvironmentBuilder;
use ort::memory::Allocator;
use ort::session::{Session, SessionInputValue};
use ort::value::{DynTensor, DynValue, TensorElementType};
use wattrig_types::{Build, ElementType, Package, Tensor, Wheel};

use crate::backend::{Backend, ElementTable, Facts, check_input_count, facts};
use crate::{BackendError, OpenRequest, Runtime, VendorLibrary, batch};

pub const RUNTIME: Runtime = Runtime::new(&[LIBRARY], open);

const RUNTIME_NAME: &str = "ONNX Runtime";

/// How to find or install the library. It is unpacked from a wheel (a Python package file).
const LIBRARY: VendorLibrary = VendorLibrary {
    title: RUNTIME_NAME,
    config_key: "onnxruntime_library",
    help: "run `wattrig install onnxruntime` on the agent's host, or point the agent's \
           `onnxruntime_library` at a libonnxruntime.so of version 1.21 or later",
    package: Package {
        name: "onnxruntime",
        folder: "onnxruntime-1.32.0",
        library: "libonnxruntime.so.1.32.0",
        builds: &[
            Build {
                architecture: "x86_64",
                processor_is_supported: || true,
                wheels: &[X86_WHEEL],
                installed_files_sha256: "55e631b0b8b9f4480d9c6f679210222cc40125f7d3442602e396f0e8758bad22",
            },
            Build {
                architecture: "aarch64",
                processor_is_supported: || true,
                wheels: &[Wheel {
                    platform: "manylinux_2_28_aarch64",
                    sha256: "2303372a85299b6757b0e11e1cbf13e410ddf7e10c37f4b37e99d1c90e7daf7c",
                    ..X86_WHEEL
                }],
                installed_files_sha256: "3b2059db2c7f030c48273fde62d84bf718969457d74a1ab44b797bb5c9f50d39",
            },
        ],
        manual_steps: Package::build_it_yourself, // Advice on installing the library by hand.
    },
};

const X86_WHEEL: Wheel = Wheel {
    requirement: "onnxruntime==1.32.0",
    python_version: "3.11", // Only tells pip which wheel to download.
    platform: "manylinux_2_28_x86_64",
    sha256: "5a34fc4dfeb5a7b4a74c95dcba1e773d722abda720b474edf1b0c419dc6d163d",
    path_prefixes: &["onnxruntime/capi/libonnxruntime.so"], // The files to unpack.
};

const ELEMENTS: ElementTable<TensorElementType> = ElementTable([
    (ElementType::Float32, TensorElementType::Float32),
    (ElementType::Float16, TensorElementType::Float16),
    (ElementType::Uint8, TensorElementType::Uint8),
    (ElementType::Int8, TensorElementType::Int8),
    (ElementType::Int16, TensorElementType::Int16),
    (ElementType::Int32, TensorElementType::Int32),
    (ElementType::Int64, TensorElementType::Int64),
    (ElementType::Bool, TensorElementType::Bool),
]);

struct OnnxRuntime {
    inputs: Vec<DynTensor>,
    outputs: Vec<DynValue>,
    session: Session,
    facts: Facts,
}

fn open(request: &OpenRequest) -> Result<Box<dyn Backend>, BackendError> {
    batch::check_model_allows_batch(request, RUNTIME_NAME)?;
    let path = &request.library_paths[0];
    let version = library_version(path)?;
    let environment = ort::init_from(path).map_err(|error| LIBRARY.unusable_error(path, error))?;
    let session = new_session(environment, request)
        .map_err(|error| BackendError::Load { runtime: RUNTIME_NAME, reason: error.to_string() })?;
    let threads = request.setup.threads.to_string();
    let facts = facts([("runtime", RUNTIME_NAME), ("version", &version), ("threads", &threads)]);
    Ok(Box::new(OnnxRuntime { inputs: Vec::new(), outputs: Vec::new(), session, facts }))
}

fn new_session(environment: EnvironmentBuilder, request: &OpenRequest) -> ort::Result<Session> {
    // Telemetry starts before this call can turn it off, so the agent also sets the variable
    // `ORT_DISABLE_TELEMETRY` in the worker's environment.
    Session::builder(&environment.with_telemetry(false).build()?)?
        .with_intra_threads(request.setup.threads)?
        .commit_from_memory(&request.model.graph)
}

impl Backend for OnnxRuntime {
    fn describe(&self) -> Facts {
        self.facts.clone()
    }

    fn set_inputs(&mut self, inputs: &[Tensor]) -> Result<(), BackendError> {
        check_input_count(inputs.len(), self.session.inputs().len())?;
        let values = inputs.iter().map(to_ort_tensor).collect::<ort::Result<_>>();
        self.inputs = values.map_err(|error| BackendError::Input(error.to_string()))?;
        Ok(())
    }

    fn invoke(&mut self) -> Result<(), BackendError> {
        let inputs: Vec<SessionInputValue> = self.inputs.iter().map(Into::into).collect();
        let outputs = self.session.run(inputs.as_slice()).map_err(invoke_error)?;
        self.outputs = outputs.into_iter().map(|(_name, value)| value).collect();
        Ok(())
    }

    fn outputs(&mut self) -> Result<Vec<Tensor>, BackendError> {
        self.outputs.drain(..).map(to_wattrig_tensor).collect()
    }
}

/// Asks the library itself for its version. `ort` checks the version, but does not return it.
fn library_version(path: &Path) -> Result<String, BackendError> {
    crate::library::c_functions!(EntryPoint {
        api_base = OrtGetApiBase() -> *const ort::sys::OrtApiBase; // `api_base` calls this.
    });
    let entry = LIBRARY.load_functions(path, EntryPoint::look_up)?;
    // SAFETY: both calls take no arguments, and return pointers to static data.
    let version = unsafe { std::ffi::CStr::from_ptr(((*(entry.api_base)()).GetVersionString)()) };
    Ok(version.to_string_lossy().into())
}

fn to_ort_tensor(tensor: &Tensor) -> ort::Result<DynTensor> {
    let element = ELEMENTS.runtime_type(tensor.element());
    let mut value = DynTensor::new(&Allocator::default(), element, tensor.shape().to_vec())?;
    let data = tensor.data();
    if !data.is_empty() {
        let destination = value.data_ptr_mut().cast::<u8>();
        // SAFETY: the new value has the same type and shape as the tensor, and so the same size.
        unsafe { destination.copy_from_nonoverlapping(data.as_ptr(), data.len()) };
    }
    Ok(value)
}

fn to_wattrig_tensor(value: DynValue) -> Result<Tensor, BackendError> {
    let value: DynTensor = value.downcast().map_err(invoke_error)?;
    let Some(element) = ELEMENTS.wattrig_type(*value.data_type()) else {
        return Err(invoke_error("an output has a type that wattrig cannot handle"));
    };
    let shape: Vec<usize> = value.shape().iter().map(|&dim| dim as usize).collect();
    let data: &[u8] = match element.bytes_for(&shape) {
        None | Some(0) => &[],
        // SAFETY: the value is in the host's memory, and is as large as its type and shape say.
        Some(size) => unsafe { std::slice::from_raw_parts(value.data_ptr().cast(), size) },
    };
    Tensor::new(element, shape, data.to_vec()).map_err(invoke_error)
}

fn invoke_error(reason: impl ToString) -> BackendError {
    BackendError::Invoke { runtime: RUNTIME_NAME, reason: reason.to_string() }
}
