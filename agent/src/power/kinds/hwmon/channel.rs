//! Finds and reads the files in which a Linux driver shows one rail (supply line) of a chip. The
//! files of one rail are a channel, such as `curr1_input` with `in1_input`.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use wattrig_proto::v1;
use wattrig_types::text::suggest;
use wattrig_types::{Fault, Ohms};

use crate::power::config::follow_symlinks;
use crate::sysfs::{self, entries};

/// The label of the rail that a power meter in a USB cable measures.
pub(super) const USB_METER_RAIL: &str = "VBUS";
/// The N in `currN` or `powerN`. On the INA3221, `curr4` is a sum and `in4` a shunt's voltage.
const CHANNEL_NUMBERS: RangeInclusive<u8> = 0..=3;
const MAX_VOLTAGE_NUMBER: u8 = 15; // The highest N for which a file `inN_input` is looked for.
/// Chips whose names start like this measure `currN` and `inN` on one rail. Other chips may not.
const PAIRED_BY_NUMBER: [&str; 4] = ["ina2", "ina3221", "ina7", "sy24655"];

pub(super) enum SearchPath {
    /// The folder of one chip, or of the chip's driver.
    Chip(PathBuf),
    /// Every chip that the kernel shows under `system_root/sys`. `system_root` is usually `/`.
    AllChips { system_root: PathBuf },
}

pub(super) struct Channel {
    pub folder: PathBuf,
    pub chip_name: String,
    /// The rail's label, or its number if it has no label.
    pub name: String,
    pub is_labelled: bool,
    value_files: ValueFiles,
    /// The file with the resistance, in microohms, from which the driver computes the current.
    shunt_file: Option<PathBuf>,
}

enum ValueFiles {
    /// Used if possible. The driver `ina3221` has no power file, and `ina2xx` rounds it coarsely.
    VoltageAndCurrent { millivolts: PathBuf, milliamps: PathBuf },
    /// Used if no current can be paired with a voltage.
    Power { microwatts: PathBuf },
}

impl SearchPath {
    /// Returns the one channel that has the name `rail`. With no `rail`, returns the only channel.
    pub fn find(&self, rail: Option<&str>) -> Result<Channel, Fault> {
        let (searched, folders) = match self {
            Self::Chip(path) => (path.clone(), driver_folders(path)),
            Self::AllChips { system_root } => {
                let hwmon = system_root.join("sys/class/hwmon");
                let mut folders = entries(&hwmon, ""); // The name prefix "" matches every entry.
                // The driver of older Jetson boards is not listed under `hwmon`.
                for chip in entries(system_root.join("sys/bus/i2c/drivers/ina3221x"), "") {
                    folders.extend(driver_folders(&chip));
                }
                (hwmon, folders)
            }
        };
        let searched = searched.display();
        let mut channels = Vec::new();
        for folder in &folders {
            channels.extend(CHANNEL_NUMBERS.filter_map(|number| Channel::find(folder, number)));
        }
        let names: Vec<String> = channels.iter().map(|channel| channel.name.clone()).collect();
        channels.retain(|channel| rail.is_none_or(|rail| channel.name == rail));
        match (channels.len(), rail) {
            (1, _) => Ok(channels.remove(0)),
            _ if names.is_empty() => Err(Fault::new(
                format!("no driver shows a power, or both a current and a voltage, at {searched}"),
                "load the chip's driver and bind it to the chip (docs/sensors.md)",
            )),
            (0, Some(rail)) => Err(Fault::new(
                format!("there is no rail `{rail}` at {searched}"),
                suggest(rail, names.iter().map(String::as_str)),
            )),
            (count, Some(rail)) => {
                let folders = channels.iter().map(|channel| channel.folder.display().to_string());
                let help = format!("set `path` to one of {}", Vec::from_iter(folders).join(", "));
                Err(Fault::new(format!("{count} chips have a rail `{rail}`"), help))
            }
            (count, None) => Err(Fault::new(
                format!("the chip at {searched} has {count} rails"),
                format!("set `rail` to one of \"{}\"", names.join("\", \"")),
            )),
        }
    }
}

/// Returns the folders that may hold the chip's channels: `chip`, those in `chip/hwmon`, and
/// the subfolders of the `ina3221x` driver, which have a file `rail_name_0`.
fn driver_folders(chip: &Path) -> Vec<PathBuf> {
    let mut folders = vec![chip.to_owned()];
    folders.extend(entries(chip.join("hwmon"), ""));
    folders.extend(entries(chip, "").into_iter().filter(|path| path.join("rail_name_0").exists()));
    folders
}

/// Returns the N of the voltage file `inN_input` on the same rail as a current, if it can be known.
fn voltage_number(folder: &Path, chip_name: &str, current_number: u8) -> Option<u8> {
    let voltage_numbers: Vec<u8> = (0..=MAX_VOLTAGE_NUMBER)
        .filter(|number| folder.join(format!("in{number}_input")).exists())
        .collect();
    let current_label = sysfs::read_text(folder.join(format!("curr{current_number}_label")));
    for &number in &voltage_numbers {
        if let Some(current_label) = &current_label
            && let Some(voltage_label) = sysfs::read_text(folder.join(format!("in{number}_label")))
            && is_same_rail(&voltage_label, current_label)
        {
            return Some(number);
        }
    }
    if PAIRED_BY_NUMBER.iter().any(|prefix| chip_name.starts_with(prefix)) {
        return Some(current_number);
    }
    match voltage_numbers[..] {
        // On ChargerLAB's POWER-Z meters for USB, `in0` is the supply's voltage.
        _ if chip_name == "powerz" => Some(0),
        [only] if current_label.is_none() => Some(only),
        _ => None,
    }
}

/// Returns whether two labels are equal, or are a pair like `VBUS` and `IBUS`.
fn is_same_rail(voltage_label: &str, current_label: &str) -> bool {
    let rail = voltage_label.strip_prefix(['v', 'V']);
    voltage_label == current_label
        || (rail.is_some() && rail == current_label.strip_prefix(['i', 'I']))
}

fn existing_file(folder: &Path, name: &str) -> Option<PathBuf> {
    Some(folder.join(name)).filter(|path| path.exists())
}

impl Channel {
    fn find(folder: &Path, number: u8) -> Option<Self> {
        let chip_name = sysfs::read_text(folder.join("name")).unwrap_or_default();
        let (value_files, label_file) = if let Some(milliamps) =
            existing_file(folder, &format!("curr{number}_input"))
            && let Some(voltage) = voltage_number(folder, &chip_name, number)
            && let Some(millivolts) = existing_file(folder, &format!("in{voltage}_input"))
        {
            (ValueFiles::VoltageAndCurrent { millivolts, milliamps }, format!("in{voltage}_label"))
        } else if let Some(milliamps) = existing_file(folder, &format!("in_current{number}_input"))
            && let Some(millivolts) = existing_file(folder, &format!("in_voltage{number}_input"))
        {
            // These are the file names of `ina3221x`, the driver of older Jetson boards.
            (ValueFiles::VoltageAndCurrent { millivolts, milliamps }, format!("rail_name_{number}"))
        } else {
            let microwatts = existing_file(folder, &format!("power{number}_input"))
                .or_else(|| existing_file(folder, &format!("power{number}_average")))?;
            (ValueFiles::Power { microwatts }, format!("power{number}_label"))
        };
        let label = sysfs::read_text(folder.join(label_file));
        Some(Self {
            folder: folder.into(),
            chip_name,
            is_labelled: label.is_some(),
            name: label.unwrap_or_else(|| number.to_string()),
            value_files,
            shunt_file: existing_file(folder, &format!("shunt{number}_resistor"))
                .or_else(|| existing_file(folder, "shunt_resistor")),
        })
    }

    /// Returns an identifier that does not depend on the symbolic link that led to the channel.
    pub fn id(&self) -> String {
        let (ValueFiles::VoltageAndCurrent { milliamps: file, .. }
        | ValueFiles::Power { microwatts: file }) = &self.value_files;
        follow_symlinks(file)
    }

    /// Returns the resistance that the driver assumes for the shunt, if the driver shows one.
    pub fn driver_shunt(&self) -> Result<Option<Ohms>, Fault> {
        let Some(file) = &self.shunt_file else { return Ok(None) };
        Ok(Some(Ohms(sysfs::number(file)? / 1e6)))
    }

    /// Returns a reading whose start and end times are left at 0.
    pub fn read(&self) -> Result<v1::Reading, Fault> {
        let mut reading = v1::Reading::default();
        match &self.value_files {
            ValueFiles::VoltageAndCurrent { millivolts, milliamps } => {
                reading.volts = sysfs::number(millivolts)? / 1e3;
                let amps = sysfs::number(milliamps)? / 1e3;
                // A USB meter can be plugged in either way round. The sign only shows which way.
                reading.amps = if self.name == USB_METER_RAIL { amps.abs() } else { amps };
            }
            ValueFiles::Power { microwatts } => {
                reading.watts = Some(sysfs::number(microwatts)? / 1e6);
            }
        }
        Ok(reading)
    }
}
