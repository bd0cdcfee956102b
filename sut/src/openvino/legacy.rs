//! OpenVINO 2022: the one way in which models are read and run, on an NCS2 or anywhere else.

use std::ffi::CString;
use std::path::Path;
use std::sync::{Arc, Mutex};

use wattrig_model::Interface;
use wattrig_types::{ElementType, ModelFormat, Setup, Tensor, TensorSpec};

use super::ie::{self, Core, Executable, Network, Request};
use super::{CPU, RUNTIME, failed, streams, unloaded};
use crate::library::exports;
use crate::{Backend, BackendError, Facts, Runtime, Source, batch, check_input_count, facts};

/// One request.
pub struct Legacy {
    request: Request,
    ports: Ports,
    /// Other requests may be in flight.
    shared: bool,
    loaded: Arc<Mutex<(Executable, Core)>>,
    facts: Facts,
}

/// A model that is read and reshaped, and has yet to be loaded on a device.
pub struct Prepared {
    pub network: Network,
    ports: Ports,
}

/// The API sorts inputs and outputs by name. These are in the model's order.
#[derive(Clone)]
struct Ports {
    inputs: Vec<(CString, ElementType)>,
    outputs: Vec<(CString, ElementType)>,
}

/// The crate takes no path, and finds the library through `LD_LIBRARY_PATH`, which the agent sets.
pub fn start(runtime: Runtime, path: &Path) -> Result<Core, BackendError> {
    if !exports(runtime.load(path)?, ie::MARK) {
        return Err(runtime.unfit(path, "it is too new: the NCS2 was dropped after 2022.3"));
    }
    let found = openvino_2022_sys::library::find().and_then(|found| found.canonicalize().ok());
    if found != path.canonicalize().ok() {
        return Err(runtime.unfit(path, "it must be named libopenvino_c.so"));
    }
    openvino_2022_sys::library::load().map_err(|why| runtime.unfit(path, why))?;
    Core::new().map_err(|error| runtime.unfit(path, format!("{error}, on reading its plugins.xml")))
}

impl Prepared {
    pub fn new(core: &Core, source: &Source, batch: usize) -> Result<Self, BackendError> {
        if source.format == ModelFormat::Tflite {
            return Err(unloaded("its releases of 2022 do not read TFLite"));
        }
        let interface = source.sized_interface()?;
        let mut network =
            core.read(&source.graph, source.weights.as_deref().unwrap_or_default()).map_err(
                |error| unloaded(format!("{error}, as when a model is newer than 2022")),
            )?;
        let ports = Ports::of(&interface).map_err(unloaded)?;

        let shapes = batch::input_shapes(&interface, batch)?;
        // The API runs only fixed shapes.
        let has_open_batch = interface.inputs.iter().any(|input| input.shape.contains(&None));
        if batch > 1 || has_open_batch || !source.input_shapes.is_empty() {
            let reshaped = network.reshape(ports.inputs.iter().map(|(name, _)| name).zip(&shapes));
            reshaped.map_err(|error| match batch {
                1 => unloaded(error),
                _ => batch::refusal(batch, format!("{RUNTIME} cannot reshape it ({error})")),
            })?;
        }
        // Left alone, an FP16 IR takes FP16, whatever its inputs say.
        let refused = |name: &CString, error| unloaded(format!("{error}, for its tensor {name:?}"));
        for (name, element) in &ports.inputs {
            network.set_input_type(name, *element).map_err(|error| refused(name, error))?;
        }
        for (name, element) in &ports.outputs {
            network.set_output_type(name, *element).map_err(|error| refused(name, error))?;
            batch::check_output(
                &network.output_shape(name).map_err(|error| refused(name, error))?,
                batch,
            )?;
        }
        Ok(Self { network, ports })
    }

    /// `loaded` is this network on `device`.
    pub fn into_backend(
        self,
        core: Core,
        loaded: Executable,
        device: &str,
        setup: Setup,
    ) -> Result<Legacy, BackendError> {
        let facts = facts([("runtime", RUNTIME), ("version", &core.version()), ("device", device)]);
        Legacy::on(Arc::new(Mutex::new((loaded, core))), self.ports, setup.in_flight > 1, facts)
    }
}

impl Ports {
    fn of(interface: &Interface) -> Result<Self, ie::Error> {
        let ports = |specs: &[TensorSpec]| {
            specs
                .iter()
                .map(|spec| Ok((ie::text(&spec.name)?, spec.element)))
                .collect::<Result<_, _>>()
        };
        Ok(Self { inputs: ports(&interface.inputs)?, outputs: ports(&interface.outputs)? })
    }
}

impl Legacy {
    /// On the host's processor. A stick is found by its port, in `myriad`.
    pub fn open(
        path: &Path,
        device: &str,
        source: &Source,
        setup: Setup,
    ) -> Result<Self, BackendError> {
        super::require_listed(device, vec![CPU.into()])?;
        let core = start(Runtime::OpenVino, path)?;
        let prepared = Prepared::new(&core, source, setup.batch)?;
        let (threads, streams) = (setup.threads.to_string(), streams(setup));
        // For the reasons in `current`.
        let settings = [
            ("CPU_THREADS_NUM", threads.as_str()),
            ("CPU_THROUGHPUT_STREAMS", &streams),
            ("ENFORCE_BF16", "NO"),
            ("CPU_BIND_THREAD", "NO"),
        ];
        let loaded = core.load(&prepared.network, CPU, &settings).map_err(unloaded)?;
        let mut this = prepared.into_backend(core, loaded, CPU, setup)?;
        this.facts.extend(facts([
            ("threads", &threads),
            ("streams", &streams),
            ("precision", "f32"),
        ]));
        Ok(this)
    }

    fn on(
        loaded: Arc<Mutex<(Executable, Core)>>,
        ports: Ports,
        shared: bool,
        facts: Facts,
    ) -> Result<Self, BackendError> {
        let request = loaded.lock().expect("no holder panics").0.request().map_err(unloaded)?;
        Ok(Self { request, ports, shared, loaded, facts })
    }
}

impl Backend for Legacy {
    fn describe(&self) -> Facts {
        self.facts.clone()
    }

    fn set_inputs(&mut self, inputs: &[Tensor]) -> Result<(), BackendError> {
        check_input_count(inputs.len(), self.ports.inputs.len())?;
        for (input, (name, element)) in inputs.iter().zip(&self.ports.inputs) {
            let mut blob = self.request.blob(name).map_err(failed)?;
            let shape = blob.shape().map_err(failed)?;
            let memory = blob.bytes().map_err(failed)?;
            if (input.element(), input.shape(), input.data().len())
                != (*element, &shape, memory.len())
            {
                return Err(BackendError::Input(format!("{name:?} takes {element} {shape:?}")));
            }
            memory.copy_from_slice(input.data());
        }
        Ok(())
    }

    fn invoke(&mut self) -> Result<(), BackendError> {
        // A stick has one queue of results, and only the plugin's own threads read it in order.
        if self.shared { self.request.run_in_turn() } else { self.request.run() }.map_err(failed)
    }

    fn outputs(&mut self) -> Result<Vec<Tensor>, BackendError> {
        let output = |(name, element): &(CString, ElementType)| {
            let mut blob = self.request.blob(name).map_err(failed)?;
            let shape = blob.shape().map_err(failed)?;
            Tensor::new(*element, shape, blob.bytes().map_err(failed)?.to_vec()).map_err(failed)
        };
        self.ports.outputs.iter().map(output).collect()
    }

    fn another_request(&mut self) -> Result<Box<dyn Backend + Send>, BackendError> {
        let (loaded, ports) = (Arc::clone(&self.loaded), self.ports.clone());
        Ok(Box::new(Self::on(loaded, ports, self.shared, self.facts.clone())?))
    }
}
