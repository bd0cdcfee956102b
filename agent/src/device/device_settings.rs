//! One `[devices.NAME]` table of a device agent's configuration. See `docs/configuration.md`.

use std::path::PathBuf;

use serde::Deserialize;
use wattrig_sut::sim::{InjectedFault, UsbVersion, idle_power};
use wattrig_types::{DeviceKind, DeviceName, Fault, Link, Sha256, SimStick, Watts};

use crate::worker::protocol::{ProgramToStart, Simulation, path_to_bytes};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DeviceSettings {
    #[serde(rename = "kind")]
    pub device: DeviceName, // A kind, with an optional selector, such as `coral:2-1`.
    /// The file to which a simulated stick writes its power, for a simulated sensor to read.
    pub wire: Option<PathBuf>,
    pub idle_power: Option<Watts>, // This and `busy_power` are for a simulated stick.
    pub busy_power: Option<Watts>,
    pub link: Option<UsbVersion>, // The USB speed that a simulated stick imitates.
    /// The USB port of a simulated stick. Sticks on one bus share its bandwidth.
    pub port: Option<String>,
    pub fault: Option<InjectedFault>, // A failure for a simulated stick to imitate.
    /// The program of a `command` device, and its arguments.
    pub command: Option<Vec<String>>,
    /// Names the hardware that the program computes on, if that is not the host's processor.
    pub hardware: Option<String>,
    /// The hashes of the only model files that the device accepts. `None` accepts any.
    pub allowed_sha256: Option<Vec<Sha256>>,
    /// The folder in which the program starts: the folder of the configuration file.
    #[serde(skip)]
    pub working_folder: PathBuf,
}

impl DeviceSettings {
    /// Returns the settings of the simulated stick `name`. For a real device, they are not used.
    pub fn simulation(&self, name: &str) -> Simulation {
        let DeviceKind::Sim(stick) = self.device.kind else { return Simulation::default() };
        Simulation {
            wire: self.wire.as_deref().map(path_to_bytes),
            idle_w: self.idle_power.unwrap_or(idle_power(stick)).0,
            busy_w: self.busy_power.map(|power| power.0),
            link: self.simulated_link(name).map(Into::into),
            injected_fault: None, // The session sets this for each worker that it starts.
            has_bursty_power: matches!(stick, SimStick::Imitating(_)), // Bursts within each call.
        }
    }

    fn simulated_link(&self, name: &str) -> Option<Link> {
        let is_usb2 = self.link == Some(UsbVersion::Usb2);
        let speed_mbps = Some(if is_usb2 { Link::USB2_MBPS } else { Link::USB3_MBPS });
        if let Some(link) = self.port.as_deref().and_then(Link::usb) {
            return Some(Link { speed_mbps, ..link });
        }
        // A stick with a `link` but no `port` gets a USB bus of its own, named after the stick.
        let bus = Some(name.into());
        self.link.map(|_| Link { port: name.into(), bus, hubs: Vec::new(), speed_mbps, id: None })
    }

    pub fn program(&self) -> Option<ProgramToStart> {
        let working_folder = path_to_bytes(&self.working_folder);
        Some(ProgramToStart { command_line: self.command.clone()?, working_folder })
    }

    /// Fails if a key does not suit the device's kind.
    pub fn check(&self) -> Result<(), Fault> {
        let kind = self.device.kind;
        if kind == DeviceKind::Command {
            if self.command.as_ref().is_none_or(Vec::is_empty) {
                let help = "add a line such as command = [\"python3\", \"worker.py\"]";
                return Err(Fault::new("a `command` device needs its program", help));
            }
        } else if self.command.is_some() {
            let help = "remove it, or write kind = \"command\"";
            return Err(Fault::new(format!("a `{kind}` device has no key `command`"), help));
        } else if self.hardware.is_some() {
            let help = "remove it: wattrig knows the hardware of every kind except `command`";
            let message = format!("a `{}` device has no key `hardware`", self.device);
            return Err(Fault::new(message, help));
        }
        self.check_simulation_keys()
    }

    fn check_simulation_keys(&self) -> Result<(), Fault> {
        let device = &self.device;
        if self.wire.is_some() && !device.kind.is_simulated() {
            let message = format!("`{device}` is a real device, and cannot write to a `wire` file");
            return Err(Fault::new(message, "remove `wire`, or choose a `sim:` kind"));
        }
        if self.fault.is_some() && !device.kind.is_simulated() {
            let message = format!("`{device}` is a real device, so no fault can be injected");
            return Err(Fault::new(message, "remove `fault`, or choose a `sim:` kind"));
        }
        if self.wire.is_none() && self.idle_power.or(self.busy_power).is_some() {
            let help = "add `wire`, or remove `idle_power` and `busy_power`";
            return Err(Fault::new("a power is given, but no `wire` file to write it to", help));
        }
        let simulates_usb = matches!(device.kind, DeviceKind::Sim(SimStick::Imitating(_)));
        if !simulates_usb && (self.link.is_some() || self.port.is_some()) {
            let message = "`link` and `port` are only for `sim:coral` and `sim:ncs2`";
            let help = "remove them; a real stick's port is part of `kind`, as in \"coral:2-1\"";
            return Err(Fault::new(message, help));
        }
        if let Some(port) = self.port.as_ref().filter(|port| Link::usb(port).is_none()) {
            let help = "write it like \"2-1\", or \"2-1.4\" behind a hub";
            return Err(Fault::new(format!("`{port}` is not a USB port"), help));
        }
        Ok(())
    }
}
