//! The devices that an agent offers: finds them by name, and grants each to one controller.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use tonic::{Code, Status};
use wattrig_proto::{hash_from_wire, status, v1};
use wattrig_sut::runtimes;
use wattrig_types::text::suggest;
use wattrig_types::{DeviceKind, DeviceName, Fault, Link, Sha256};

use super::device_settings::DeviceSettings;
use super::injected_fault::FaultSchedule;
use super::leases::{Claim, ClaimKind, Holder, Leases, in_use_error};
use super::libraries::{LibraryFinder, RuntimesFolder, worker_program};
use super::machine_leases::MachineLeases;
use super::settings::Settings;
use super::statuses::{failed_precondition, invalid_argument};
use super::sticks::{PluggedStick, StickFinder};
use crate::worker::protocol::{ProgramToStart, Simulation};

pub(super) struct DeviceRegistry {
    /// The devices in the agent's file, by name. Any other is named `KIND` or `KIND:SELECTOR`.
    configured: BTreeMap<String, Device>,
    libraries: LibraryFinder,
    pub sticks: StickFinder,
    leases: Leases, // Which controller holds each device of this agent.
    /// The leases on hardware, which all the agents of this machine share.
    machine_leases: MachineLeases,
}

#[derive(Clone)]
pub(super) struct Device {
    pub name: String,
    pub kind: DeviceKind,
    /// Chooses one device of the kind: a stick's port, or a name that a runtime knows, like `GPU`.
    pub selector: Option<String>,
    pub simulation: Simulation, // The settings of a simulated stick.
    pub fault_schedule: Option<Arc<FaultSchedule>>, // When the device's injected fault occurs.
    pub program: Option<ProgramToStart>, // Only a `command` device has one.
    /// The user's name for the hardware that the `program` computes on, such as `GPU 0`.
    pub hardware: Option<String>,
    /// The hashes of the only model files that the device accepts. `None` accepts any.
    pub allowed_sha256: Option<Vec<Sha256>>,
}

/// A device for which everything that its worker process needs has been found.
pub(super) struct StartableDevice {
    pub device: Device,
    pub stick: Option<PluggedStick>,
    pub worker_program: PathBuf,
    pub library_paths: Vec<PathBuf>,
}

/// A device that one session has to itself, until this value is dropped.
pub(super) struct ClaimedDevice {
    pub ready: StartableDevice,
    pub claim: Claim,
}

impl DeviceRegistry {
    pub fn new(settings: &Settings, runtimes_folder: RuntimesFolder) -> Result<Self, Fault> {
        let mut configured = BTreeMap::new();
        for (name, device_settings) in &settings.devices {
            let device = Device::configured(name, device_settings);
            // A simulated stick's wire (its power file) shows idle power from the agent's start.
            device.simulation.write_idle_power()?;
            configured.insert(name.clone(), device);
        }
        Ok(Self {
            configured,
            libraries: LibraryFinder { runtimes_folder, configured: settings.libraries.clone() },
            sticks: StickFinder { system_root: settings.system_root.clone() },
            leases: Leases::default(),
            machine_leases: MachineLeases::new(&settings.system_root),
        })
    }

    /// Lists the configured devices, then each built-in kind, or instead its plugged-in sticks.
    pub fn names(&self) -> Vec<String> {
        let mut built_in = Vec::new();
        for kind in DeviceKind::with_fixed_names() {
            let sticks = match kind {
                DeviceKind::Stick(stick) => self.sticks.list(stick),
                _ => Vec::new(),
            };
            if sticks.is_empty() {
                built_in.push(kind.to_string());
            }
            built_in.extend(sticks.iter().map(PluggedStick::name));
        }
        built_in.retain(|name| !self.configured.contains_key(name));
        self.configured.keys().cloned().chain(built_in).collect()
    }

    pub fn describe(&self, name: &str) -> Result<v1::Device, Fault> {
        let device = self.find(name)?;
        let kind = device.kind;
        let usage = self.leases.usage_of(&self.canonical_name(&device));
        let ready = self.make_ready(device.clone(), usage.in_session);
        Ok(v1::Device {
            in_use: usage.in_session,
            uses: usage.session_count, // All sessions so far, including those that have ended.
            held_by: usage.describe_holder(),
            name: ready.as_ref().map_or(device.name, |ready| ready.device.name.clone()),
            kind: kind.to_string(),
            simulated: kind.is_simulated(),
            formats: kind.formats().iter().map(|&f| v1::ModelFormat::from(f).into()).collect(),
            settings: kind.settings().iter().map(ToString::to_string).collect(),
            link: ready.as_ref().ok().and_then(StartableDevice::link).map(Into::into),
            unavailable: ready.err().map(Into::into),
        })
    }

    pub fn claim_for_session(&self, name: &str, holder: &Holder) -> Result<ClaimedDevice, Status> {
        let claim = self.claim(name, holder, ClaimKind::Session)?;
        let ready =
            self.find(name).and_then(|device| self.make_ready(device, /* in_session */ false));
        Ok(ClaimedDevice { ready: ready.map_err(failed_precondition)?, claim })
    }

    /// Reserves the device for `holder`, and also its hardware on all of this machine's agents.
    pub fn claim(&self, name: &str, holder: &Holder, kind: ClaimKind) -> Result<Claim, Status> {
        let device = &self.find(name).map_err(failed_precondition)?;
        let mut claim = self.leases.claim(name, self.canonical_name(device), holder, kind)?;
        if let Some(hardware) = self.hardware_name(device) {
            let lease = self.machine_leases.lease(&hardware, &holder.identity);
            claim.hardware_lease = lease.map_err(|other| in_use_error(&hardware, &other))?;
        }
        Ok(claim)
    }

    /// Names the hardware that computes for the device. The name is the same on every agent of the
    /// machine. Returns `None` for a simulated stick, which needs no hardware.
    fn hardware_name(&self, device: &Device) -> Option<String> {
        if let Some(name) = &device.hardware {
            // `GPU 0` and `gpu0` are one card.
            let name: String = name.to_lowercase().split_whitespace().collect();
            return Some(format!("the hardware `{name}`"));
        }
        match device.kind {
            DeviceKind::Sim(_) => None,
            DeviceKind::Stick(_) => Some(format!("the stick {}", self.canonical_name(device))),
            // Unless its selector names other hardware, the device is assumed to use the processor.
            DeviceKind::Runtime(_) | DeviceKind::Command => {
                let hardware = runtimes::of_kind(device.kind)
                    .and_then(|runtime| (runtime.selected_hardware)(device.selector.as_deref()?));
                Some(hardware.unwrap_or("the processor".into()))
            }
        }
    }

    pub fn worker_pid(&self, name: &str) -> Result<Option<u32>, Fault> {
        Ok(self.leases.usage_of(&self.canonical_name(&self.find(name)?)).worker_pid)
    }

    /// Returns the device's USB ports (as configured, if no stick is found), and their hubs' ports.
    pub fn usb_ports(&self, name: &str) -> Result<Vec<String>, Fault> {
        let device = self.find(name)?;
        let ports = match self.find_stick(&device) {
            // Linux sees one USB 3 socket as two ports: one for USB 2, and one for USB 3.
            Ok(Some(stick)) => [Some(stick.link.port), stick.other_port_of_socket],
            _ => [device.selector, device.simulation.link.map(|link| link.port)],
        };
        let links = ports.iter().flatten().filter_map(|port| Link::usb(port));
        Ok(links.flat_map(|link| link.hubs.into_iter().chain([link.port])).collect())
    }

    fn find_stick(&self, device: &Device) -> Result<Option<PluggedStick>, Fault> {
        let DeviceKind::Stick(stick) = device.kind else { return Ok(None) };
        self.sticks.find(stick, device.selector.as_deref()).map(Some)
    }

    /// Returns the device's unique name. A stick has several, such as `coral` and `coral:2-1`.
    fn canonical_name(&self, device: &Device) -> String {
        let Device { name, kind, selector, .. } = device;
        match self.find_stick(device) {
            Ok(None) => name.clone(),
            Ok(Some(stick)) => stick.name(),
            Err(_) => DeviceName { kind: *kind, selector: selector.clone() }.to_string(),
        }
    }

    fn find(&self, name: &str) -> Result<Device, Fault> {
        if let Some(device) = self.configured.get(name) {
            return Ok(device.clone());
        }
        let parsed: DeviceName = name.parse().map_err(|_| {
            let help = suggest(name, self.names().iter().map(String::as_str));
            Fault::new(format!("the agent has no device `{name}`"), help)
        })?;
        if parsed.kind == DeviceKind::Command {
            return Err(Fault::new("`command` names no program", DeviceKind::COMMAND_HELP));
        }
        Ok(Device {
            name: parsed.to_string(),
            kind: parsed.kind,
            selector: parsed.selector,
            simulation: Simulation::default(),
            fault_schedule: None,
            program: None,
            hardware: None,
            allowed_sha256: None,
        })
    }

    /// Finds the device's stick, worker and libraries. It also checks that the stick can be opened,
    /// unless it is `in_session`: an NCS2 that we have open looks as if another program had it.
    fn make_ready(&self, mut device: Device, in_session: bool) -> Result<StartableDevice, Fault> {
        if let Some(schedule) = &device.fault_schedule {
            schedule.fail_if_unplugged()?;
        }
        let stick = self.find_stick(&device)?;
        if let Some(stick) = &stick {
            if !in_session {
                self.sticks.check_can_open(stick)?;
            }
            // This name has the port, so it means the same stick after another one is plugged in.
            if !self.configured.contains_key(&device.name) {
                device.name = stick.name();
            }
        }
        let worker_program = worker_program(device.kind)?;
        let library_paths = self.libraries.paths_for(device.kind)?;
        Ok(StartableDevice { device, stick, worker_program, library_paths })
    }
}

impl StartableDevice {
    pub fn link(&self) -> Option<Link> {
        match &self.stick {
            Some(stick) => Some(stick.link.clone()),
            None => self.device.simulation.link.clone().map(Into::into),
        }
    }
}

impl Device {
    fn configured(name: &str, settings: &DeviceSettings) -> Self {
        Self {
            name: name.into(),
            kind: settings.device.kind,
            selector: settings.device.selector.clone(),
            simulation: settings.simulation(name),
            fault_schedule: settings.fault.map(|fault| Arc::new(FaultSchedule::new(fault))),
            program: settings.program(),
            hardware: settings.hardware.clone(),
            allowed_sha256: settings.allowed_sha256.clone(),
        }
    }

    pub fn check_model_allowlist(&self, model: Option<&v1::Model>) -> Result<(), Status> {
        let Self { name, allowed_sha256: Some(allowed), .. } = self else { return Ok(()) };
        for hash in model.iter().flat_map(|model| &model.sha256) {
            let hash = hash_from_wire(hash).map_err(invalid_argument)?;
            if !allowed.contains(&hash) {
                let message = format!("the device `{name}` may not be given the file {hash}");
                let help = "if you trust that model, add this hash to the device's `allowed_sha256` \
                            in the agent's configuration";
                return Err(status(Code::PermissionDenied, Fault::new(message, help)));
            }
        }
        Ok(())
    }
}

impl Drop for ClaimedDevice {
    fn drop(&mut self) {
        // A simulated stick whose worker was killed during a call would stay at busy power.
        if let Err(error) = self.ready.device.simulation.write_idle_power() {
            tracing::warn!(%error, "cannot return a simulated stick to idle");
        }
    }
}
