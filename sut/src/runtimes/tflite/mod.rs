//! The device `tflite`: TensorFlow Lite on the host's processor. TFLite hands a model's operators
//! to a plug-in that it calls a delegate: XNNPACK here, and libedgetpu for the device `coral`.

pub mod api;
mod interpreter;

use std::path::Path;

use api::{Api, Delegate, Xnnpack};
use bytes::Bytes;
use interpreter::{Failure, Interpreter};
use wattrig_types::{Build, Package, Tensor, Wheel};

use crate::backend::{Backend, Facts, check_input_count, facts};
use crate::batch::{self, reshape_error};
use crate::{BackendError, ModelFiles, OpenRequest, Runtime, VendorLibrary};

pub const RUNTIME: Runtime = Runtime::new(&[LIBRARY], open);

const RUNTIME_NAME: &str = "TFLite";

/// Where TFLite's library comes from. LiteRT is TFLite's new name, and 0.18.1 the wheel's version.
pub const LIBRARY: VendorLibrary = VendorLibrary {
    title: "the TFLite C library",
    config_key: "tflite_library",
    help: "run `wattrig install tflite` on the agent's host, or set the agent's \
           `tflite_library` to the path of a build of the TFLite C API",
    package: Package {
        name: "tflite",
        folder: "tflite-0.18.1",
        library: "liblitert-lm.so",
        builds: &[
            Build {
                architecture: "x86_64",
                processor_is_supported: || true,
                wheels: &[X86_WHEEL],
                installed_files_sha256: "492c9529fb39eb70aba4da763fb74dae73c30590677758fad46c4c21ac3a8836",
            },
            Build {
                architecture: "aarch64",
                processor_is_supported: has_armv8_2,
                wheels: &[Wheel {
                    platform: "manylinux_2_27_aarch64",
                    sha256: "9c0e02bf7596693d9adbf6bfbb1bf08ae60c61abf9fa22dff19e5afe6af276f2",
                    ..X86_WHEEL
                }],
                installed_files_sha256: "5d8313313567de62beade11e66ba66f73e9f663b24d7d789c10f424fb1834737",
            },
        ],
        manual_steps,
    },
};

/// Google's only wheel (Python package) with TFLite's C API. A later version may drop that API.
const X86_WHEEL: Wheel = Wheel {
    requirement: "litert-lm-api==0.18.1",
    python_version: "3.11", // pip needs it only to choose the file to download.
    platform: "manylinux_2_27_x86_64",
    sha256: "b2fe9b9a87afe991a7b0d29615b0bfc3d41c7a0ac28e9c54436676482bca2e5b",
    path_prefixes: &["litert_lm/liblitert-lm.so"],
};

/// The ARM build aborts without these instructions. A Raspberry Pi 5 has them, and a Pi 4 does not.
fn has_armv8_2() -> bool {
    #[cfg(target_arch = "aarch64")]
    {
        use std::arch::is_aarch64_feature_detected as has;
        let has_cryptography = has!("aes") && has!("sha2");
        has_cryptography && has!("lse") && has!("dotprod") && has!("fp16") && has!("rcpc")
    }
    #[cfg(not(target_arch = "aarch64"))]
    true
}

/// Says how to install the library by hand. Google's Node.js package has a build for ARMv8.0.
fn manual_steps(folder: &Path, architecture: &str) -> String {
    if architecture != "aarch64" {
        return Package::build_it_yourself(folder, architecture);
    }
    let folder = folder.display();
    format!(
        "Google's wheel needs ARMv8.2, which a Raspberry Pi 4 or older lacks. Use TFLite 2.9 instead:
    sudo apt install npm
    npm pack --no-update-notifier tfjs-tflite-node@0.0.2 && tar -xf tfjs-tflite-node-0.0.2.tgz
    install -D package/cc_deps/linux_arm64/libtensorflowlite_c.so '{folder}/liblitert-lm.so'
  TFLite 2.9 is too old for some recent models. For a newer build, set the agent's `tflite_library`."
    )
}

pub struct Tflite {
    interpreter: Interpreter,
    facts: Facts,
}

fn open(request: &OpenRequest) -> Result<Box<dyn Backend>, BackendError> {
    let path = &request.library_paths[0];
    let api = LIBRARY.load_functions(path, Api::look_up)?;
    // The C API does not add XNNPACK by itself.
    let xnnpack = LIBRARY.load_functions(path, Xnnpack::look_up)?;
    let delegate =
        xnnpack.create_delegate().ok_or_else(|| load_error("XNNPACK is not available"))?;
    let graph = request.model.graph.clone();
    let facts = facts([("delegate", "XNNPACK")]);
    let mut backend = Tflite::new(api, delegate, graph, facts).map_err(load_error)?;
    if request.setup.batch > 1 {
        backend.set_batch_size(request.model, request.setup.batch)?;
    }
    Ok(Box::new(backend))
}

impl Tflite {
    /// `graph` is the content of the model's file. `extra` adds facts about the delegate.
    pub fn new(api: Api, delegate: Delegate, graph: Bytes, extra: Facts) -> Result<Self, Failure> {
        let mut facts =
            facts([("runtime", RUNTIME_NAME), ("version", &api.version()), ("threads", "1")]);
        facts.extend(extra);
        Ok(Self { interpreter: Interpreter::new(api, delegate, graph)?, facts })
    }

    fn set_batch_size(&mut self, model: &ModelFiles, batch: usize) -> Result<(), BackendError> {
        let interface = model.interface_with_sizes()?; // Fills in a sample's open dimensions.
        let input_shapes = batch::input_shapes(&interface, batch)?;
        let reshaped = self.interpreter.reshape(&input_shapes);
        let output_shapes =
            reshaped.map_err(|why| reshape_error(batch, format!("in {RUNTIME_NAME}, {why}")))?;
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
    BackendError::Load { runtime: RUNTIME_NAME, reason: reason.into() }
}

fn invoke_error(reason: &str) -> BackendError {
    BackendError::Invoke { runtime: RUNTIME_NAME, reason: reason.into() }
}
