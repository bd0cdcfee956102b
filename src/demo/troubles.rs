//! The faults of real labs that can be simulated. Each is made with an agent's own keys, or with the
//! files of a made-up host, so what wattrig then says is what it would say of the real one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;
use toml::{Table, toml};
use wattrig_controller::{Address, Lab, Placement};
use wattrig_types::Fault;

use super::Keys;
use crate::embedded::{Agents, failed, sensor_on};

const PORT: &str = "2-1";
const RESET_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Trouble {
    /// The stick has a USB 2 link
    Usb2,
    /// Two sticks share a hub on USB 2
    SharedHub,
    /// The kernel keeps resetting the stick
    UsbReset,
    /// The stick leaves its port in mid-run, and comes back
    Unplug,
    /// The runtime aborts in mid-run
    Crash,
    /// The runtime stops answering in mid-run
    Hang,
    /// The stick slows down as it warms up
    Slowdown,
    /// The host's supply is too weak
    UnderVoltage,
    /// The host is hot, and slows down
    Throttling,
    /// The stick is fed through a thin cable
    SupplySag,
    /// The shunt is too large for the stick's peaks
    Clipping,
    /// The sensor keeps resetting itself
    SensorReset,
    /// The stick draws no more at work, as when the host does the work
    NoPowerRise,
    /// The hosts' clocks are hours apart, which does no harm
    ClockOffset,
    /// Server is asked for more than the stick can do
    Overload,
    /// Every one of these
    All,
}

/// Its agents stop when it is dropped.
pub(super) struct Staged {
    _agents: Agents,
    /// Each with the names of its target.
    troubles: Vec<(Trouble, String)>,
}

/// Each gets a host of its own. The sensors are on one more.
pub(super) fn stage(asked: &[Trouble], lab: &mut Lab) -> Result<Staged, Fault> {
    let is_asked = |one: &&Trouble| {
        **one != Trouble::All && (asked.contains(one) || asked.contains(&Trouble::All))
    };
    let (mut agents, mut sensors, mut troubles) = (Agents::new()?, Table::new(), Vec::new());
    for &trouble in Trouble::value_variants().iter().filter(is_asked) {
        let name = trouble.to_possible_value().expect("none is hidden").get_name().to_owned();
        let (host, mut devices, mut target) = (format!("{name}-host"), Table::new(), Vec::new());
        for (number, own_keys) in trouble.sticks().into_iter().enumerate() {
            let name = if number == 0 { name.clone() } else { format!("{name}#{}", number + 1) };
            let wire = format!("{name}.wire");
            let mut sensor = sensor_on(&wire);
            sensor.extend(trouble.sensor());
            sensors.insert(name.clone(), sensor.into());
            let mut device = toml! { kind = "sim:coral" wire = wire port = PORT };
            device.extend(own_keys);
            devices.insert(name.clone(), device.into());
            let on = |host: &str| Address { host: host.into(), name: name.clone() };
            lab.devices.insert(name.clone(), Placement::new(on(&host), vec![on("meter")]));
            target.push(name);
        }
        trouble.make_host(&agents.folder().join(&host)).map_err(failed)?;
        let offset = if trouble == Trouble::ClockOffset { "7h" } else { "0s" };
        let (root, cache) = (host.as_str(), format!("{host}/cache"));
        let config = toml! { system_root = root cache_dir = cache simulated_clock_offset = offset devices = devices };
        agents.start("agent", &config, &host, lab)?;
        troubles.push((trouble, target.join(",")));
    }
    agents.start("power-agent", &toml! { sensors = sensors }, "meter", lab)?;
    Ok(Staged { _agents: agents, troubles })
}

impl Staged {
    pub fn cells(&self) -> impl Iterator<Item = Keys<'_>> {
        self.troubles.iter().map(|(trouble, target)| {
            let own: &[_] = match trouble {
                Trouble::Hang => &[("timeout", "2s")],
                Trouble::SharedHub => &[("scenario", "Offline")],
                Trouble::Overload => &[("scenario", "Server"), ("target_qps", "600")],
                _ => &[],
            };
            [
                &[
                    ("device", target.as_str()),
                    ("duration", "2s"),
                    ("idle", "500ms"),
                    ("warmup", "0s"),
                ],
                own,
            ]
            .concat()
        })
    }
}

impl Trouble {
    /// Each one's keys in its agent's configuration.
    fn sticks(self) -> Vec<Table> {
        match self {
            Self::Usb2 => vec![toml! { link = "usb2" }],
            Self::SharedHub => {
                ["1-1.1", "1-1.2"].map(|port| toml! { link = "usb2" port = port }).into()
            }
            Self::Unplug => vec![toml! { fault = "unplug" }],
            Self::Crash => vec![toml! { fault = "crash" }],
            Self::Hang => vec![toml! { fault = "hang" }],
            Self::Slowdown => vec![toml! { fault = "slowdown" }],
            Self::NoPowerRise => vec![toml! { busy_power = "1 W" }],
            _ => vec![Table::new()],
        }
    }

    fn sensor(self) -> Table {
        match self {
            Self::SupplySag => toml! { fault = "sag" },
            Self::SensorReset => toml! { fault = "reset" },
            Self::Clipping => toml! { shunt = "1.2 ohm" },
            _ => Table::new(),
        }
    }

    /// What a Raspberry Pi would show.
    fn make_host(self, root: &Path) -> io::Result<()> {
        let (flags, temperature) = match self {
            Self::UnderVoltage => ("50005", "52000"),
            Self::Throttling => ("60006", "85000"),
            _ => ("0", "52000"),
        };
        let files = [
            ("sys/devices/platform/soc/soc:firmware/get_throttled", flags),
            ("sys/class/thermal/thermal_zone0/type", "cpu-thermal"),
            ("sys/class/thermal/thermal_zone0/temp", temperature),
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

/// Until the file goes with the lab's folder.
fn log_resets(log: PathBuf) -> io::Result<()> {
    let line = format!("6,1,1,-;usb {PORT}: reset SuperSpeed USB device number 3 using xhci_hcd\n");
    loop {
        File::options().append(true).open(&log)?.write_all(line.as_bytes())?;
        std::thread::sleep(RESET_EVERY);
    }
}
