//! Checks the agent's first message to a worker, and loads the model on the device that it names.

use std::path::{Path, PathBuf};

use wattrig_proto::{WireError, hash_from_wire, v1};
use wattrig_sut::command::{CommandBackend, ProgramSpec};
use wattrig_sut::sim::{InjectedFault, SimBackend, SimEnvironment, UsbVersion};
use wattrig_sut::{Backend, BackendError, ModelFiles, OpenRequest, WorkerProgram, runtimes};
use wattrig_types::{DeviceKind, Fault, Link, ModelFormat, Setup, SimStick, Work};

use super::cached_files;
use super::protocol::{Start, TEMP_FOLDER_VARIABLE, path_from_bytes};

pub struct DeviceToOpen<'a> {
    pub model: ModelFiles,
    pub(super) setup: Setup,
    kind: DeviceKind,
    work: Option<Work>, // The model's counts of operations and weights. They set a simulated speed.
    start: &'a Start,   // The agent's first message.
}

impl<'a> DeviceToOpen<'a> {
    pub(super) fn new(start: &'a Start) -> Result<Self, Fault> {
        let kind: DeviceKind = start.kind.parse().map_err(|_| WireError::Missing("device kind"))?;
        let request = start.device.as_ref().ok_or(WireError::Missing("device"))?;
        let setup = request.setup()?;
        let model = request.model.as_ref().ok_or(WireError::Missing("model"))?;
        let format = ModelFormat::try_from(model.format())?;
        if !kind.formats().contains(&format) {
            return Err(WireError::Missing("model format that the device can run").into());
        }
        check_setup(setup, kind)?;
        let files = read_model(model, format, path_from_bytes(&start.cache_dir))?;
        if !kind.is_simulated() {
            files.validate()?; // Protects a real runtime from a malicious file.
        }
        Ok(Self { model: files, setup, kind, work: model.work.map(v1::Work::into), start })
    }

    /// Loads the model on the device. Fails for the kind `tflitec`, which has its own executable.
    pub fn open(&self) -> Result<Box<dyn Backend>, Fault> {
        Ok(match self.kind {
            DeviceKind::Runtime(_) | DeviceKind::Stick(_) => self.open_runtime()?,
            DeviceKind::Sim(stick) => Box::new(self.open_simulated(stick)?),
            DeviceKind::Command => Box::new(self.start_program()?),
        })
    }

    fn open_runtime(&self) -> Result<Box<dyn Backend>, Fault> {
        let runtime = runtimes::of_kind(self.kind).expect("the kind is a runtime or a stick");
        let WorkerProgram::Wattrig(open_backend) = runtime.worker else {
            return Err(WireError::Missing("device kind that this worker can run").into());
        };
        let Self { model, setup, start, .. } = self;
        let paths = start.library_paths.iter().map(|path| PathBuf::from(path_from_bytes(path)));
        let library_paths = &Vec::from_iter(paths);
        if library_paths.len() != runtime.libraries.len() {
            return Err(WireError::Missing("list of the runtime's libraries").into());
        }
        let selector = start.selector.as_deref();
        Ok(open_backend(&OpenRequest { library_paths, selector, model, setup: *setup })?)
    }

    fn start_program(&self) -> Result<CommandBackend, Fault> {
        let program = self.start.program.as_ref().ok_or(WireError::Missing("command"))?;
        let folder = std::env::var_os(TEMP_FOLDER_VARIABLE).ok_or(WireError::Missing("command"))?;
        let program = ProgramSpec {
            command_line: &program.command_line,
            working_folder: path_from_bytes(&program.working_folder),
            scratch_folder: Path::new(&folder),
        };
        CommandBackend::open(&program, &self.model, self.setup)
    }

    fn open_simulated(&self, stick: SimStick) -> Result<SimBackend, BackendError> {
        let simulation = self.start.simulation.clone().unwrap_or_default();
        let link = simulation.link.clone().map(Link::from);
        let is_usb2 = link.as_ref().is_some_and(Link::is_below_usb3);
        // The sticks on one USB bus take turns to transfer data, by locking one file.
        let bus = link.and_then(|link| Link::usb(&link.port)?.bus);
        let cache_dir = path_from_bytes(&self.start.cache_dir);
        let coral_clock_speed = self.setup.clock;
        let environment = SimEnvironment {
            usb: if is_usb2 { UsbVersion::Usb2 } else { UsbVersion::Usb3 },
            bus_lock_file: bus.map(|bus| cache_dir.join(format!("{bus}.lock"))),
            power: simulation.plug_in(coral_clock_speed)?, // Starts to log the stick's power.
            fault: simulation.injected_fault.and_then(InjectedFault::from_repr),
        };
        SimBackend::new(stick, self.work, self.setup, environment)
    }
}

fn check_setup(setup: Setup, kind: DeviceKind) -> Result<(), BackendError> {
    let mut non_default_settings = setup.non_defaults();
    if let Some(setting) = non_default_settings.find(|setting| !kind.settings().contains(setting)) {
        return Err(BackendError::Unsupported(setting));
    }
    let cores = std::thread::available_parallelism().map_or(usize::MAX, Into::into);
    if setup.threads > cores {
        return Err(BackendError::Threads { asked: setup.threads, max: cores });
    }
    Ok(())
}

fn read_model(model: &v1::Model, format: ModelFormat, cache: &Path) -> Result<ModelFiles, Fault> {
    // The first hash is of the graph. The second, if there is one, is of the weights.
    let mut files =
        model.sha256.iter().map(|hash| cached_files::read(cache, hash_from_wire(hash)?));
    let graph = files.next().ok_or(WireError::Missing("model file"))?;
    // `read` deletes a damaged file. If the graph fails, check the weights too, to save a retry.
    let graph = graph.inspect_err(|_| cached_files::remove_damaged(cache, model.sha256.iter()))?;
    let weights = files.next().transpose()?;
    let input_shapes = model.input_shapes.iter().map(Into::into).collect();
    Ok(ModelFiles { format, graph, weights, input_shapes })
}
