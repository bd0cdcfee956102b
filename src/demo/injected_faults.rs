//! Simulates the faults of real labs, for `wattrig demo --fault`. Each fault comes from an agent's
//! configuration or from fake system files, so wattrig reports it exactly like a real fault.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;
use toml::{Table, toml};
use wattrig_controller::{Address, DeviceEntry, Lab};
use wattrig_types::Fault;

use crate::arguments::InjectedFault;
use crate::embedded::{Agents, simulated_sensor, start_fault};

const SENSOR_HOST: &str = "meter";
const USB_PORT: &str = "2-1";
const OVERLOAD_KEYS: [(&str, &str); 2] = [("scenario", "Server"), ("target_qps", "600")];
const RESET_INTERVAL: Duration = Duration::from_secs(1);

pub type KeyValues<'a> = Vec<(&'a str, &'a str)>;

/// The agents that simulate the faults. They stop when this value is dropped.
pub struct FaultyLab {
    agents: Agents,
    sensors: Table,
    /// Each fault, with the names of its sticks joined by commas.
    targets: Vec<(InjectedFault, String)>,
}

impl FaultyLab {
    /// Adds one host to `lab` for each fault, and one more host for all the sensors.
    pub fn start(faults: &[InjectedFault], lab: &mut Lab) -> Result<Self, Fault> {
        let mut faulty = Self { agents: Agents::new()?, sensors: Table::new(), targets: vec![] };
        for &fault in InjectedFault::value_variants() {
            let is_chosen = faults.contains(&fault) || faults.contains(&InjectedFault::All);
            if is_chosen && fault != InjectedFault::All {
                faulty.start_host(fault, lab)?;
            }
        }
        let config = toml! { sensors = (faulty.sensors.clone()) };
        faulty.agents.start(/* subcommand */ "power-agent", &config, SENSOR_HOST, lab)?;
        Ok(faulty)
    }

    /// Returns the study keys of one cell for each fault.
    pub fn cells(&self) -> impl Iterator<Item = KeyValues<'_>> {
        self.targets.iter().map(|(fault, target)| {
            // A slowdown takes 5 s to reach half speed.
            let duration = if *fault == InjectedFault::Slowdown { "5s" } else { "2s" };
            let mut keys = vec![("device", target.as_str())];
            keys.extend([("duration", duration), ("idle", "500ms"), ("warmup", "0s")]);
            match fault {
                InjectedFault::Hang => keys.push(("timeout", "2s")),
                InjectedFault::SharedHub => keys.push(("scenario", "Offline")), // Both stay busy.
                InjectedFault::Overload => keys.extend(OVERLOAD_KEYS), // Too fast for the stick.
                _ => {}
            }
            keys
        })
    }

    fn start_host(&mut self, fault: InjectedFault, lab: &mut Lab) -> Result<(), Fault> {
        let name = fault.to_possible_value().expect("clap names each fault").get_name().to_owned();
        let host = format!("{name}-host");
        let mut devices = Table::new();
        let mut stick_names = Vec::new();
        for (number, stick_keys) in fault.stick_keys().into_iter().enumerate() {
            let name = if number == 0 { name.clone() } else { format!("{name}#{}", number + 1) };
            let wire = format!("{name}.wire");
            let mut sensor = simulated_sensor(&wire);
            sensor.extend(fault.sensor_keys());
            self.sensors.insert(name.clone(), sensor.into());
            let mut device = toml! { kind = "sim:coral" wire = wire port = USB_PORT };
            device.extend(stick_keys);
            devices.insert(name.clone(), device.into());
            let device = Address { host: host.clone(), name: name.clone() };
            let sensor = Address { host: SENSOR_HOST.into(), name: name.clone() };
            let device_with_its_sensor = DeviceEntry::new(device, vec![sensor]);
            lab.devices.insert(name.clone(), device_with_its_sensor);
            stick_names.push(name);
        }
        fault.write_system_files(&self.agents.folder().join(&host)).map_err(start_fault)?;
        let clock_ahead_by = if fault == InjectedFault::ClockOffset { "7h" } else { "0s" };
        let cache = format!("{host}/cache");
        // The agent reads `sys` and `dev` under `system_root`, and so finds the fake files.
        let config = toml! { system_root = (host.as_str()) cache_dir = cache simulated_clock_offset = clock_ahead_by devices = devices };
        self.targets.push((fault, stick_names.join(",")));
        self.agents.start("agent", &config, &host, lab)
    }
}

impl InjectedFault {
    /// Returns the keys of each stick, for the agent's configuration.
    fn stick_keys(self) -> Vec<Table> {
        match self {
            Self::Usb2 => vec![toml! { link = "usb2" }],
            Self::SharedHub => {
                ["1-1.1", "1-1.2"].map(|port| toml! { link = "usb2" port = port }).into()
            }
            Self::Unplug => vec![toml! { fault = "unplug" }],
            Self::Crash => vec![toml! { fault = "crash" }],
            Self::Hang => vec![toml! { fault = "hang" }],
            // An NCS2's calls are long, so its slowdown is far larger than a busy host's jitter.
            Self::Slowdown => vec![toml! { kind = "sim:ncs2" fault = "slowdown" }],
            Self::NoPowerRise => vec![toml! { busy_power = "1 W" }], // The same as its idle power.
            _ => vec![Table::new()],
        }
    }

    fn sensor_keys(self) -> Table {
        match self {
            Self::SupplySag => toml! { fault = "sag" }, // The supply voltage falls under load.
            Self::SensorReset => toml! { fault = "reset" }, // The sensor's chip resets itself.
            Self::Clipping => toml! { shunt = "1.2 ohm" }, // Too large for the chip's range.
            _ => Table::new(),
        }
    }

    /// Writes the system files that a Raspberry Pi would have. `flags` are the firmware's bits for
    /// under-voltage (1), a capped frequency (2) and throttling (4), in hexadecimal. The same bits,
    /// shifted left by 16, say that this has happened since the boot.
    fn write_system_files(self, root: &Path) -> io::Result<()> {
        let (flags, millidegrees) = match self {
            Self::UnderVoltage => ("50005", "52000"),
            Self::Throttling => ("60006", "85000"),
            _ => ("0", "52000"),
        };
        let files = [
            ("sys/devices/platform/soc/soc:firmware/get_throttled", flags),
            ("sys/class/thermal/thermal_zone0/type", "cpu-thermal"),
            ("sys/class/thermal/thermal_zone0/temp", millidegrees),
            ("dev/kmsg", ""),
        ];
        for (file, text) in files {
            fs::create_dir_all(root.join(file).with_file_name(""))?;
            fs::write(root.join(file), text)?;
        }
        if self == Self::UsbReset {
            let log = root.join("dev/kmsg");
            std::thread::Builder::new().spawn(|| log_resets(log))?;
        }
        Ok(())
    }
}

/// Appends USB resets until `log` is deleted with the lab's folder. As in `/dev/kmsg`, a line is
/// `PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;TEXT`.
fn log_resets(log: PathBuf) -> io::Result<()> {
    let line =
        format!("6,1,1,-;usb {USB_PORT}: reset SuperSpeed USB device number 3 using xhci_hcd\n");
    loop {
        File::options().append(true).open(&log)?.write_all(line.as_bytes())?;
        std::thread::sleep(RESET_INTERVAL);
    }
}
