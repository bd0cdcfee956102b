//! Finds one rail's files among those of the kernel's drivers.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use wattrig_proto::v1;
use wattrig_types::text::one_of;
use wattrig_types::{Fault, Ohms};

use super::USB_METER_RAIL;
use crate::sysfs::{self, entries};

/// Where to look.
pub enum Place {
    /// A driver's folder, or that of its device.
    At(PathBuf),
    Anywhere {
        system_root: PathBuf,
    },
}

pub(super) struct Channel {
    pub folder: PathBuf,
    pub chip: String,
    /// Its label, or else its number.
    pub name: String,
    pub labelled: bool,
    values: Values,
    /// The file with the shunt that the driver computes with, in microohms.
    shunt: Option<PathBuf>,
}

enum Values {
    /// `ina3221` has no power file, and that of `ina2xx` has coarser steps.
    Milli {
        volts: PathBuf,
        amps: PathBuf,
    },
    Microwatts(PathBuf),
}

impl Place {
    pub(super) fn find(&self, rail: Option<&str>) -> Result<Channel, Fault> {
        let (place, folders) = match self {
            Self::At(path) => (path.clone(), drivers_of(path)),
            Self::Anywhere { system_root } => {
                let class = system_root.join("sys/class/hwmon");
                let older = entries(system_root.join("sys/bus/i2c/drivers/ina3221x"), "");
                let older = older.iter().flat_map(|device| drivers_of(device));
                (class.clone(), entries(&class, "").into_iter().chain(older).collect())
            }
        };
        let place = place.display();
        let all: Vec<Channel> = folders.iter().flat_map(|folder| channels(folder)).collect();
        let names: Vec<String> = all.iter().map(|channel| channel.name.clone()).collect();
        let mut found: Vec<_> = all
            .into_iter()
            .filter(|channel| rail.is_none_or(|rail| channel.name == rail))
            .collect();
        let (message, help) = match (found.len(), rail) {
            (1, _) => return Ok(found.remove(0)),
            _ if names.is_empty() => (
                format!("no driver shows a power, or a current with its voltage, at {place}"),
                "load the chip's driver and bind it to the chip (docs/sensors.md)".into(),
            ),
            (0, Some(rail)) => (
                format!("there is no rail `{rail}` at {place}"),
                one_of(rail, names.iter().map(String::as_str)),
            ),
            (count, Some(rail)) => {
                let folders: Vec<_> =
                    found.iter().map(|c| c.folder.display().to_string()).collect();
                let help = format!("set `path` to one of {}", folders.join(", "));
                (format!("{count} chips have a rail `{rail}`"), help)
            }
            (count, None) => (
                format!("the chip at {place} has {count} rails"),
                format!("set `rail` to one of \"{}\"", names.join("\", \"")),
            ),
        };
        Err(Fault::new(message, help))
    }
}

fn drivers_of(device: &Path) -> Vec<PathBuf> {
    let iio = entries(device, "").into_iter().filter(|path| path.join("rail_name_0").exists());
    [device.into()].into_iter().chain(entries(device.join("hwmon"), "")).chain(iio).collect()
}

/// An INA3221's `curr4` is a sum, and its `in4` a shunt's voltage.
const CHANNEL_NUMBERS: RangeInclusive<u8> = 0..=3;
const MAX_VOLTAGE_NUMBER: u8 = 15;
/// These drivers give a current and its voltage one number. Another driver's `in1` may be any pin.
const PAIRED_BY_NUMBER: [&str; 4] = ["ina2", "ina3221", "ina7", "sy24655"];

fn channels(folder: &Path) -> Vec<Channel> {
    let chip = sysfs::text(folder.join("name")).unwrap_or_default();
    CHANNEL_NUMBERS.filter_map(|number| channel(folder, &chip, number)).collect()
}

fn channel(folder: &Path, chip: &str, number: u8) -> Option<Channel> {
    let (values, label) = if let Some(amps) = file(folder, format!("curr{number}_input"))
        && let Some(voltage) = voltage_of(folder, chip, number)
        && let Some(volts) = file(folder, format!("in{voltage}_input"))
    {
        (Values::Milli { volts, amps }, format!("in{voltage}_label"))
    } else if let Some(amps) = file(folder, format!("in_current{number}_input"))
        && let Some(volts) = file(folder, format!("in_voltage{number}_input"))
    {
        (Values::Milli { volts, amps }, format!("rail_name_{number}"))
    } else {
        let power = file(folder, format!("power{number}_input"))
            .or_else(|| file(folder, format!("power{number}_average")))?;
        (Values::Microwatts(power), format!("power{number}_label"))
    };
    let label = sysfs::text(folder.join(label));
    let shunt = file(folder, format!("shunt{number}_resistor"));
    Some(Channel {
        folder: folder.into(),
        chip: chip.into(),
        labelled: label.is_some(),
        name: label.unwrap_or_else(|| number.to_string()),
        values,
        shunt: shunt.or_else(|| file(folder, "shunt_resistor".into())),
    })
}

/// The number of the voltage that drives a current. `None` if nothing shows which that is.
fn voltage_of(folder: &Path, chip: &str, current: u8) -> Option<u8> {
    let voltages: Vec<u8> = (0..=MAX_VOLTAGE_NUMBER)
        .filter(|number| folder.join(format!("in{number}_input")).exists())
        .collect();
    let current_label = sysfs::text(folder.join(format!("curr{current}_label")));
    let is_its_own = |number: &u8| {
        let voltage_label = sysfs::text(folder.join(format!("in{number}_label")));
        voltage_label.zip(current_label.as_ref()).is_some_and(|(v, i)| are_one_rail(&v, i))
    };
    if let Some(labelled) = voltages.iter().copied().find(is_its_own) {
        return Some(labelled);
    }
    match voltages[..] {
        _ if PAIRED_BY_NUMBER.iter().any(|family| chip.starts_with(family)) => Some(current),
        _ if chip == "powerz" => Some(0),
        [only] if current_label.is_none() => Some(only),
        _ => None,
    }
}

/// Such as `VBUS` and `IBUS`, `vout1` and `iout1`, or one label twice.
fn are_one_rail(voltage: &str, current: &str) -> bool {
    let of_voltage = voltage.strip_prefix(['v', 'V']);
    voltage == current || (of_voltage.is_some() && of_voltage == current.strip_prefix(['i', 'I']))
}

fn file(folder: &Path, name: String) -> Option<PathBuf> {
    Some(folder.join(name)).filter(|path| path.exists())
}

impl Channel {
    /// The same by whichever link it was found.
    pub fn identity(&self) -> String {
        let (Values::Milli { amps: file, .. } | Values::Microwatts(file)) = &self.values;
        file.canonicalize().as_ref().unwrap_or(file).display().to_string()
    }

    pub fn drivers_shunt(&self) -> Result<Option<Ohms>, Fault> {
        self.shunt.as_ref().map(|file| Ok(Ohms(sysfs::number(file)? / 1e6))).transpose()
    }

    /// A reading without its times.
    pub fn read(&self) -> Result<v1::Reading, Fault> {
        let blank = v1::Reading::default();
        Ok(match &self.values {
            Values::Milli { volts, amps } => {
                let (volts, amps) = (sysfs::number(volts)? / 1e3, sysfs::number(amps)? / 1e3);
                // A USB meter works either way round, and its sign only tells which way that is.
                let amps = if self.name == USB_METER_RAIL { amps.abs() } else { amps };
                v1::Reading { volts, amps, ..blank }
            }
            Values::Microwatts(file) => {
                v1::Reading { watts: Some(sysfs::number(file)? / 1e6), ..blank }
            }
        })
    }
}
