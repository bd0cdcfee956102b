//! The devices that this agent has, and which of them are in use.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use wattrig_proto::v1;
use wattrig_types::text::one_of;
use wattrig_types::{DeviceKind, DeviceName, Fault, Link};

use super::libraries::{Libraries, program};
use super::settings::DeviceSettings;
use super::sticks::{Plugged, Sticks};
use crate::worker::protocol::{Command, Simulation};

pub(super) struct Catalog {
    configured: BTreeMap<String, Device>,
    libraries: Libraries,
    pub sticks: Sticks,
    uses: Uses,
}

/// By [`Ready::identity`].
type Uses = Arc<Mutex<HashMap<String, Use>>>;

#[derive(Clone, Copy, Default)]
struct Use {
    now: bool,
    so_far: u64,
}

#[derive(Clone)]
pub(super) struct Device {
    pub name: String,
    pub kind: DeviceKind,
    /// A stick's port, or one of OpenVINO's devices.
    pub which: Option<String>,
    pub simulation: Simulation,
    pub command: Option<Command>,
}

/// A device with all that its worker needs.
pub(super) struct Ready {
    pub device: Device,
    pub plugged: Option<Plugged>,
    pub program: PathBuf,
    pub libraries: Vec<PathBuf>,
}

/// The sole use of a device, until dropped. Two users would each measure the other.
pub(super) struct Lease {
    pub ready: Ready,
    uses: Uses,
}

impl Catalog {
    pub fn new(
        devices: &BTreeMap<String, DeviceSettings>,
        libraries: Libraries,
        sticks: Sticks,
    ) -> Result<Self, Fault> {
        let mut configured = BTreeMap::new();
        for (name, settings) in devices {
            let (DeviceName { kind, which }, simulation) =
                (settings.kind.clone(), settings.simulation(name));
            // A stick draws power from the moment it is plugged in.
            simulation.plug_in(None)?;
            let (name, command) = (name.clone(), settings.command());
            configured.insert(name.clone(), Device { name, kind, which, simulation, command });
        }
        Ok(Self { configured, libraries, sticks, uses: Arc::default() })
    }

    pub fn names(&self) -> Vec<String> {
        let names = |kind| match kind {
            DeviceKind::Stick(stick) if !self.sticks.of(stick).is_empty() => {
                self.sticks.of(stick).iter().map(Plugged::name).collect()
            }
            kind => vec![kind.to_string()],
        };
        let built_in = DeviceKind::NAMED.into_iter().flat_map(names);
        let built_in = built_in.filter(|name| !self.configured.contains_key(name));
        self.configured.keys().cloned().chain(built_in).collect()
    }

    pub fn describe(&self, name: &str) -> Result<v1::Device, Fault> {
        let device = self.find(name)?;
        let (kind, ready) = (device.kind, self.ready(device.clone()));
        let uses = self.uses.lock().expect("no holder panics");
        let used = ready.as_ref().ok().and_then(|ready| uses.get(&ready.identity()).copied());
        Ok(v1::Device {
            in_use: used.unwrap_or_default().now,
            uses: used.unwrap_or_default().so_far,
            name: ready.as_ref().map_or(device.name, |ready| ready.device.name.clone()),
            kind: kind.to_string(),
            simulated: kind.is_simulated(),
            formats: kind.formats().iter().map(|&f| v1::ModelFormat::from(f).into()).collect(),
            settings: kind.settings().iter().map(ToString::to_string).collect(),
            link: ready.as_ref().ok().and_then(Ready::link).map(Into::into),
            unavailable: ready.err().map(Into::into),
        })
    }

    pub fn lease(&self, name: &str) -> Result<Lease, Fault> {
        let ready = self.ready(self.find(name)?)?;
        let mut uses = self.uses.lock().expect("no holder panics");
        let used = uses.entry(ready.identity()).or_default();
        if used.now {
            let help = "wait for the run that is using it, and name each device once in a pool";
            return Err(Fault::new(format!("the device `{name}` is in use"), help));
        }
        *used = Use { now: true, so_far: used.so_far + 1 };
        Ok(Lease { ready, uses: Arc::clone(&self.uses) })
    }

    fn find(&self, name: &str) -> Result<Device, Fault> {
        if let Some(device) = self.configured.get(name) {
            return Ok(device.clone());
        }
        let parsed: DeviceName = name.parse().map_err(|_| {
            let help = one_of(name, self.names().iter().map(String::as_str));
            Fault::new(format!("the agent has no device `{name}`"), help)
        })?;
        if parsed.kind == DeviceKind::Command {
            return Err(Fault::new("`command` names no program", DeviceKind::DECLARE_COMMAND));
        }
        Ok(Device {
            name: parsed.to_string(),
            kind: parsed.kind,
            which: parsed.which,
            simulation: Simulation::default(),
            command: None,
        })
    }

    fn ready(&self, mut device: Device) -> Result<Ready, Fault> {
        let mut plugged = None;
        if let DeviceKind::Stick(stick) = device.kind {
            let found = plugged.insert(self.sticks.find(stick, device.which.as_deref())?);
            self.sticks.check(found)?;
            // So that "the only one" stays this one for as long as a study lasts.
            if !self.configured.contains_key(&device.name) {
                device.name = found.name();
            }
        }
        Ok(Ready {
            plugged,
            program: program(device.kind)?,
            libraries: self.libraries.of(device.kind)?,
            device,
        })
    }
}

impl Ready {
    pub fn link(&self) -> Option<Link> {
        let simulated = || self.device.simulation.link.clone().map(Into::into);
        self.plugged.as_ref().map(|plugged| plugged.link.clone()).or_else(simulated)
    }

    /// One stick may have several names.
    fn identity(&self) -> String {
        self.plugged.as_ref().map_or_else(|| self.device.name.clone(), Plugged::name)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // A worker that was killed in mid-inference has left its wire at busy power.
        if let Err(error) = self.ready.device.simulation.plug_in(None) {
            tracing::warn!(%error, "cannot return a simulated stick to idle");
        }
        let mut uses = self.uses.lock().expect("no holder panics");
        uses.entry(self.ready.identity()).or_default().now = false;
    }
}
