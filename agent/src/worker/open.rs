//! From a worker's first order to its backend.

use std::path::Path;

use wattrig_proto::{WireError, hash_from_wire, v1};
use wattrig_sut::sim::{Mishap, Sim, Socket, Usb};
use wattrig_sut::{
    Backend, BackendError, Command, Coral, CoralLibraries, Cpu, OnnxRuntime, Program, Source,
    Tflite, open_ncs2, open_openvino,
};
use wattrig_types::{DeviceKind, Fault, Link, ModelFormat, Setup, SimStick, Work};

use super::files;
use super::protocol::{SCRATCH, Start, path_from_bytes};

/// A model and the device to load it on.
pub struct Assignment<'a> {
    pub model: Source,
    pub(super) setup: Setup,
    kind: DeviceKind,
    work: Option<Work>,
    start: &'a Start,
}

impl<'a> Assignment<'a> {
    pub(super) fn new(start: &'a Start) -> Result<Self, Fault> {
        let kind: DeviceKind = start.kind.parse().map_err(|_| WireError::Missing("device kind"))?;
        let device = start.device.as_ref().ok_or(WireError::Missing("device"))?;
        let (setup, model) =
            (device.setup()?, device.model.as_ref().ok_or(WireError::Missing("model"))?);
        let format = ModelFormat::try_from(model.format())?;
        if !kind.formats().contains(&format) {
            return Err(WireError::Missing("model format that the device runs").into());
        }
        if let Some(setting) = setup.varied().find(|setting| !kind.settings().contains(setting)) {
            return Err(BackendError::Unsupported(setting).into());
        }
        let most = std::thread::available_parallelism().map_or(usize::MAX, Into::into);
        if setup.threads > most {
            return Err(BackendError::Threads { asked: setup.threads, most }.into());
        }
        let cache = path_from_bytes(&start.cache_dir);
        let mut files = model.sha256.iter().map(|hash| files::read(cache, hash_from_wire(hash)?));
        let graph = files.next().ok_or(WireError::Missing("model file"))?;
        let graph = graph.inspect_err(|_| files::weed(cache, model.sha256.iter()))?;
        let weights = files.next().transpose()?;
        let input_shapes = model.input_shapes.iter().map(Into::into).collect();
        let source = Source { format, graph, weights, input_shapes };
        if !kind.is_simulated() {
            source.vet()?;
        }
        Ok(Self { model: source, setup, kind, work: model.work.map(v1::Work::into), start })
    }

    /// With the runtimes that are built in, or loaded at run time.
    pub fn open(&self) -> Result<Box<dyn Backend>, Fault> {
        let Self { model, setup, start, .. } = self;
        let library = |index: usize| -> Result<&Path, WireError> {
            start
                .libraries
                .get(index)
                .map(|path| path_from_bytes(path))
                .ok_or(WireError::Missing("library"))
        };
        let which = start.which.as_deref();
        let stick = || which.ok_or(WireError::Missing("stick"));
        Ok(match self.kind {
            DeviceKind::Cpu => Box::new(Cpu::open(model, *setup)?),
            DeviceKind::Tflite => Box::new(Tflite::open(library(0)?, model, setup.batch)?),
            DeviceKind::Tflitec => {
                return Err(WireError::Missing("kind that this worker runs").into());
            }
            DeviceKind::OpenVino => open_openvino(library(0)?, which, model, *setup)?,
            DeviceKind::OnnxRuntime => Box::new(OnnxRuntime::open(library(0)?, model, *setup)?),
            DeviceKind::CORAL => {
                let libraries =
                    &CoralLibraries { edgetpu: library(0)?.into(), tflite: library(1)?.into() };
                Box::new(Coral { libraries, path: stick()?, clock: setup.clock }.open(model)?)
            }
            DeviceKind::NCS2 => open_ncs2(library(0)?, stick()?, model, *setup)?,
            DeviceKind::Sim(stick) => Box::new(self.simulate(stick)?),
            DeviceKind::Command => Box::new(self.start_program()?),
        })
    }

    fn start_program(&self) -> Result<Command, Fault> {
        let given = self.start.command.as_ref().zip(std::env::var_os(SCRATCH));
        let (command, scratch) = given.ok_or(WireError::Missing("command"))?;
        let program = Program {
            words: &command.words,
            working_folder: path_from_bytes(&command.working_folder),
            scratch: Path::new(&scratch),
        };
        Command::open(&program, &self.model, self.setup)
    }

    fn simulate(&self, stick: SimStick) -> Result<Sim, BackendError> {
        let simulation = self.start.simulation.clone().unwrap_or_default();
        let link = simulation.link.clone().map(Link::from);
        let cache = path_from_bytes(&self.start.cache_dir);
        let socket = Socket {
            usb: if link.as_ref().is_some_and(Link::is_below_usb3) { Usb::Two } else { Usb::Three },
            bus: link
                .and_then(|link| Link::usb(&link.port)?.bus)
                .map(|bus| cache.join(format!("{bus}.lock"))),
            power: simulation.plug_in(self.setup.clock)?,
            mishap: Mishap::ALL.into_iter().find(|&one| Some(one as u32) == simulation.mishap),
        };
        Sim::new(stick, self.work, self.setup, socket)
    }
}
