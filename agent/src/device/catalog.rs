//! The devices that this agent has.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use tonic::{Code, Status};
use wattrig_proto::{status, v1};
use wattrig_types::text::one_of;
use wattrig_types::{DeviceKind, DeviceName, Fault, Link, Sha256};

use super::leases::{Claim, Holder, Leases, Purpose, Use, in_use};
use super::libraries::{Libraries, program};
use super::machine::Machine;
use super::mishap::Planned;
use super::refused;
use super::settings::DeviceSettings;
use super::sticks::{Plugged, Sticks};
use crate::worker::protocol::{Command, Simulation};

pub(super) struct Catalog {
    configured: BTreeMap<String, Device>,
    libraries: Libraries,
    pub sticks: Sticks,
    leases: Leases,
    machine: Machine,
}

#[derive(Clone)]
pub(super) struct Device {
    pub name: String,
    pub kind: DeviceKind,
    /// A stick's port, or one of OpenVINO's devices.
    pub which: Option<String>,
    pub simulation: Simulation,
    pub mishap: Option<Arc<Planned>>,
    pub command: Option<Command>,
    /// What its program computes on, if that is not the processor.
    pub hardware: Option<String>,
    /// The only files that it may be given as a model.
    pub allowed: Option<Vec<Sha256>>,
}

/// A device with all that its worker needs.
pub(super) struct Ready {
    pub device: Device,
    pub plugged: Option<Plugged>,
    pub program: PathBuf,
    pub libraries: Vec<PathBuf>,
}

/// A session's use of a device, until dropped.
pub(super) struct Taken {
    pub ready: Ready,
    pub claim: Claim,
}

impl Catalog {
    pub fn new(
        devices: &BTreeMap<String, DeviceSettings>,
        libraries: Libraries,
        sticks: Sticks,
        machine: Machine,
    ) -> Result<Self, Fault> {
        let mut configured = BTreeMap::new();
        for (name, settings) in devices {
            let (DeviceName { kind, which }, simulation) =
                (settings.kind.clone(), settings.simulation(name));
            // A stick draws power from the moment it is plugged in.
            simulation.plug_in(None)?;
            let (name, command, allowed) =
                (name.clone(), settings.command(), settings.allowed_sha256.clone());
            let hardware = settings.hardware.clone();
            let mishap = settings.fault.map(|mishap| Planned::new(mishap).into());
            configured.insert(
                name.clone(),
                Device { name, kind, which, simulation, mishap, command, hardware, allowed },
            );
        }
        Ok(Self { configured, libraries, sticks, leases: Leases::default(), machine })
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
        let used = self.leases.of(&self.identity(&device));
        let (kind, ready) = (device.kind, self.ready(device.clone(), used.in_session));
        Ok(v1::Device {
            in_use: used.in_session,
            uses: used.sessions,
            held_by: used.held_by(),
            name: ready.as_ref().map_or(device.name, |ready| ready.device.name.clone()),
            kind: kind.to_string(),
            simulated: kind.is_simulated(),
            formats: kind.formats().iter().map(|&f| v1::ModelFormat::from(f).into()).collect(),
            settings: kind.settings().iter().map(ToString::to_string).collect(),
            link: ready.as_ref().ok().and_then(Ready::link).map(Into::into),
            unavailable: ready.err().map(Into::into),
        })
    }

    pub fn lease(&self, name: &str, holder: &Holder) -> Result<Claim, Status> {
        let device = self.find(name).map_err(refused)?;
        self.claim(name, &device, holder, Purpose::Lease)
    }

    pub fn take(&self, name: &str, holder: &Holder) -> Result<Taken, Status> {
        let device = self.find(name).map_err(refused)?;
        let claim = self.claim(name, &device, holder, Purpose::Session)?;
        Ok(Taken { ready: self.ready(device, false).map_err(refused)?, claim })
    }

    fn claim(
        &self,
        name: &str,
        device: &Device,
        holder: &Holder,
        purpose: Purpose,
    ) -> Result<Claim, Status> {
        let mut claim = self.leases.claim((name, self.identity(device)), holder, purpose)?;
        if let Some(hardware) = self.hardware(device) {
            let lease = self.machine.lease(&hardware, &holder.tenant);
            claim.hardware = lease.map_err(|other| in_use(&hardware, &other))?;
        }
        Ok(claim)
    }

    /// What computes for the device, under a name that is the same for every agent of the machine.
    fn hardware(&self, device: &Device) -> Option<String> {
        if let Some(name) = &device.hardware {
            // `GPU 0` and `gpu0` are one card.
            let name: String = name.to_lowercase().split_whitespace().collect();
            return Some(format!("the hardware `{name}`"));
        }
        match (device.kind, device.which.as_deref()) {
            (DeviceKind::Sim(_), _) => None,
            (DeviceKind::Stick(_), _) => Some(format!("the stick {}", self.identity(device))),
            (DeviceKind::OpenVino, Some(which))
                if !which.contains("CPU") && !which.starts_with("AUTO") =>
            {
                Some(format!("OpenVINO's {}", which.trim_end_matches(".0")))
            }
            // A `command` device's program may compute there, unless its `hardware` says otherwise.
            _ => Some("the processor".into()),
        }
    }

    /// With every port that it may be on, and the ports of their hubs.
    pub fn whereabouts(&self, name: &str) -> Result<(Use, Vec<String>), Fault> {
        let device = self.find(name)?;
        let ports = match self.plugged(&device) {
            Some(Ok(plugged)) => [Some(plugged.link.port), plugged.other_port],
            _ => [device.which.clone(), device.simulation.link.clone().map(|link| link.port)],
        };
        let links = ports.iter().flatten().filter_map(|port| Link::usb(port));
        let ports = links.flat_map(|link| link.hubs.into_iter().chain([link.port]));
        Ok((self.leases.of(&self.identity(&device)), ports.collect()))
    }

    /// `None` for a device that is no stick.
    fn plugged(&self, device: &Device) -> Option<Result<Plugged, Fault>> {
        let DeviceKind::Stick(stick) = device.kind else { return None };
        Some(self.sticks.find(stick, device.which.as_deref()))
    }

    /// One stick may have several names.
    fn identity(&self, device: &Device) -> String {
        match self.plugged(device) {
            None => device.name.clone(),
            Some(Ok(plugged)) => plugged.name(),
            Some(Err(_)) => {
                DeviceName { kind: device.kind, which: device.which.clone() }.to_string()
            }
        }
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
            mishap: None,
            command: None,
            hardware: None,
            allowed: None,
        })
    }

    /// An NCS2 that is `in_session` has booted, which is then no fault.
    fn ready(&self, mut device: Device, in_session: bool) -> Result<Ready, Fault> {
        device.mishap.iter().try_for_each(|mishap| mishap.check_plugged_in())?;
        let plugged = self.plugged(&device).transpose()?;
        if let Some(found) = &plugged {
            if !in_session {
                self.sticks.check(found)?;
            }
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
}

impl Device {
    pub fn check_allowed(&self, model: Option<&v1::Model>) -> Result<(), Status> {
        let Some(allowed) = &self.allowed else { return Ok(()) };
        for hash in model.iter().flat_map(|model| &model.sha256) {
            let hash = wattrig_proto::hash_from_wire(hash).map_err(super::malformed)?;
            if !allowed.contains(&hash) {
                let fault = Fault::new(
                    format!("the device `{}` may not be given the file {hash}", self.name),
                    "if you trust that model, add this hash to the device's `allowed_sha256` in the \
                     agent's configuration",
                );
                return Err(status(Code::PermissionDenied, fault));
            }
        }
        Ok(())
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        // A worker that was killed in mid-inference has left its wire at busy power.
        if let Err(error) = self.ready.device.simulation.plug_in(None) {
            tracing::warn!(%error, "cannot return a simulated stick to idle");
        }
    }
}
