//! The embedded lab: this executable's own agents, as child processes on loopback. The controller
//! treats them as it does any others.

use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;
use toml::{Table, toml};
use wattrig_controller::{Address, Lab, Placement};
use wattrig_sut::sim::{busy_power, idle_power};
use wattrig_types::text::one_of;
use wattrig_types::{DeviceKind, DeviceName, Fault, SimStick};

use crate::serve::LISTENING;

const FOLDER_PREFIX: &str = "wattrig-embedded-";

/// Its agents stop when it is dropped, or when this process dies.
pub struct EmbeddedLab {
    agents: Vec<Child>,
    /// Their configurations, cache and wires.
    folder: TempDir,
}

impl EmbeddedLab {
    /// Adds to `lab` every device of these targets that it lacks. A kind that a target names twice
    /// becomes two devices, the second renamed `KIND#2`.
    pub fn complete<'a>(
        lab: &mut Lab,
        targets: impl Iterator<Item = &'a mut [String]>,
    ) -> Result<Option<Self>, Fault> {
        let mut local = Vec::new();
        for target in targets {
            let asked = target.to_vec();
            for (position, name) in target.iter_mut().enumerate() {
                if lab.devices.contains_key(name) {
                    continue;
                }
                let kind = kind_of(name, lab)?;
                let earlier = asked[..position].iter().filter(|other| *other == name).count();
                if earlier > 0 {
                    *name = format!("{name}#{}", earlier + 1);
                }
                let device = (name.clone(), kind);
                if !local.contains(&device) {
                    local.push(device);
                }
            }
        }
        if local.is_empty() {
            return Ok(None);
        }
        let help = "see any message above; TMPDIR must be writable, and loopback must be up";
        let started = Self::start(lab, &local);
        started
            .map(Some)
            .map_err(|error| Fault::caused("cannot start the embedded lab", &error, help))
    }

    /// Fails for a device that is neither the lab's nor one that this can add.
    pub fn can_supply(name: &str, lab: &Lab) -> Result<(), Fault> {
        if lab.devices.contains_key(name) { Ok(()) } else { kind_of(name, lab).map(drop) }
    }

    /// For an agent whose controller died before it could remove the lab's folder.
    pub fn remove_abandoned(folder: &Path) {
        if folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(FOLDER_PREFIX))
        {
            let _ = std::fs::remove_dir_all(folder);
        }
    }

    fn start(lab: &mut Lab, local: &[(String, DeviceName)]) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix(FOLDER_PREFIX).tempdir()?;
        let mut this = Self { agents: Vec::new(), folder };
        let [device_host, power_host] = ["local", "local-power"].map(|name| unused_name(name, lab));
        let (mut devices, mut sensors) = (Table::new(), Table::new());
        for (number, (name, kind)) in local.iter().enumerate() {
            let mut device = toml! { kind = (kind.to_string()) };
            let at = Address { host: device_host.clone(), name: format!("device-{number}") };
            let mut placement = Placement { at, sensors: Vec::new() };
            // A fixed-time stick is for measuring the harness, which a sensor would only disturb.
            if let DeviceKind::Sim(stick @ SimStick::Like(_)) = kind.kind {
                let (wire, rail) = (format!("wire-{number}"), format!("rail-{number}"));
                device.insert("wire".into(), wire.as_str().into());
                sensors.insert(rail.clone(), sensor_on(&wire, stick).into());
                placement.sensors.push(Address { host: power_host.clone(), name: rail });
            }
            devices.insert(placement.at.name.clone(), device.into());
            lab.devices.insert(name.clone(), placement);
        }
        let agent = toml! { cache_dir = "cache" devices = devices };
        lab.hosts.insert(device_host, this.start_agent("agent", &agent)?);
        if !sensors.is_empty() {
            let agent = toml! { sensors = sensors };
            lab.hosts.insert(power_host, this.start_agent("power-agent", &agent)?);
        }
        Ok(this)
    }

    /// Returns the address that it listens on.
    fn start_agent(&mut self, command: &str, config: &Table) -> io::Result<String> {
        let path = self.folder.path().join(Path::new(command).with_extension("toml"));
        std::fs::write(&path, config.to_string())?;
        let mut child = Command::new(std::env::current_exe()?)
            .args([command, "--listen", "127.0.0.1:0", "--embedded"])
            .arg(self.folder.path())
            .arg("--config")
            .arg(path)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // Out of the terminal's reach: on Ctrl-C the controller stops first, and then they do.
            .process_group(0)
            .spawn()?;
        let mut lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        self.agents.push(child);
        let line = lines.next().transpose()?;
        let address = line.as_deref().and_then(|line| line.strip_prefix(LISTENING));
        address
            .map(Into::into)
            .ok_or_else(|| io::Error::other(format!("`wattrig {command}` stopped")))
    }
}

impl Drop for EmbeddedLab {
    fn drop(&mut self) {
        for agent in &mut self.agents {
            let _ = agent.kill().and_then(|()| agent.wait());
        }
    }
}

/// An INA219 on the usual breakout board.
fn sensor_on(wire: &str, stick: SimStick) -> Table {
    let range = vec![idle_power(stick).to_string(), busy_power(None).to_string()];
    toml! {
        kind = "sim:ina219"
        wire = wire
        shunt = "0.1 ohm"
        max_current = "0.8 A"
        power_range = range
    }
}

fn kind_of(name: &str, lab: &Lab) -> Result<DeviceName, Fault> {
    if name == DeviceKind::Command.to_string() {
        let message = "only an agent's own configuration can start a program as a device";
        return Err(Fault::new(message, DeviceKind::DECLARE_COMMAND));
    }
    name.parse().map_err(|_| {
        let local = DeviceKind::NAMED.map(|kind| kind.to_string());
        let known = lab.devices.keys().chain(&local).map(String::as_str).chain(["sim:2.4ms"]);
        Fault::new(format!("there is no device `{name}`"), one_of(name, known))
    })
}

fn unused_name(wanted: &str, lab: &Lab) -> String {
    let mut names = std::iter::successors(Some(wanted.to_owned()), |name| Some(format!("{name}+")));
    names.find(|name| !lab.hosts.contains_key(name)).expect("the names never end")
}
