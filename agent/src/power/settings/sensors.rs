//! From a sensor's keys to the sensor.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use wattrig_types::number::Whole;
use wattrig_types::{Calibration, Fault, Ohms, PowerRange, Scope};

use super::keys::{DEFAULT_ZONE, Keys, Kind};
use crate::power::Sensor;
use crate::power::feed::Label;
use crate::power::hwmon::{Hwmon, Place, USB_METER_RAIL};
use crate::power::ina219::model::ChipErrors;
use crate::power::ina219::{
    BusPirate, Ina219Sensor, Link, Schedule, Setup, TOP_VOLTS, kernel_folder,
};
use crate::power::nvml::Nvml;
use crate::power::rapl::Rapl;
use crate::power::replay::Replay;
use crate::power::serial::Serial;

const DEFAULT_BAUD: u32 = 115_200;
/// A USB serial adapter holds bytes back for up to 16 ms, and a line takes 3 ms to send.
const DEFAULT_LATENCY: Duration = Duration::from_millis(20);
const DEFAULT_SHUNT_TOLERANCE: f64 = 0.01;
const NVML_LIBRARY: &str = "libnvidia-ml.so.1";

/// A sensor whose settings make sense.
pub struct Configured {
    pub(in crate::power) sensor: Box<dyn Sensor>,
    pub(in crate::power) label: Label,
}

/// What the sensors of one host share.
pub(super) struct Site {
    system_root: PathBuf,
    /// One for each sensor.
    links: Vec<PathBuf>,
    adapters: BTreeMap<Option<PathBuf>, BusPirate>,
}

impl Site {
    pub fn new<'a>(system_root: &Path, sensors: impl Iterator<Item = &'a Keys>) -> Self {
        let links = sensors.filter_map(Keys::link).collect();
        Self { system_root: system_root.into(), links, adapters: BTreeMap::new() }
    }

    pub fn configure(&mut self, name: &str, keys: &Keys) -> Result<Configured, Fault> {
        keys.refuse_strays()?;
        let accuracy = share("accuracy_percent", keys.accuracy_percent, 0.0)?;
        let sensor: Box<dyn Sensor> = match keys.kind {
            Kind::Ina219 | Kind::BusPirate | Kind::SimulatedIna219 => {
                Box::new(self.ina219(name, keys)?)
            }
            Kind::Hwmon => Box::new(self.hwmon(keys, accuracy)?),
            Kind::Serial => Box::new(Serial {
                port: keys.required("port", &keys.port)?,
                baud: keys.baud.map_or(DEFAULT_BAUD, |Whole(baud)| baud.get()),
                columns: keys.required("columns", &keys.columns)?,
                latency: keys.latency.map_or(DEFAULT_LATENCY, |span| span.0),
                window: keys.window.map(|span| above_zero("window", span.0)).transpose()?,
                accuracy,
            }),
            Kind::Rapl => {
                let zone = keys.zone.clone().unwrap_or(DEFAULT_ZONE.into());
                Box::new(Rapl { system_root: self.system_root.clone(), zone, accuracy })
            }
            Kind::Nvml => {
                // A bare file name would send the loader searching the system's folders.
                let given = keys.library.as_ref().and_then(|path| std::path::absolute(path).ok());
                let library = given.unwrap_or(NVML_LIBRARY.into());
                Box::new(Nvml { library, card: keys.card(), accuracy })
            }
            Kind::Replay => {
                Box::new(Replay::open(&keys.required("file", &keys.file)?, keys.rail.as_deref())?)
            }
        };
        Ok(Configured { sensor, label: label(keys)? })
    }

    fn ina219(&mut self, name: &str, keys: &Keys) -> Result<Ina219Sensor, Fault> {
        let address = match keys.address() {
            address @ 0x40..=0x4f => address,
            address => {
                let message = format!("no INA219 has the address {address:#04x}");
                return Err(Fault::new(message, "give one from 0x40 to 0x4f, with its 0x"));
            }
        };
        let link = match keys.kind {
            Kind::Ina219 => {
                let bus = keys.required("bus", &keys.bus)?;
                Link::Linux { bus, address, system_root: self.system_root.clone() }
            }
            Kind::BusPirate => {
                let fresh = BusPirate::new(&keys.required("port", &keys.port)?);
                let adapter = self.adapters.entry(keys.link()).or_insert(fresh).clone();
                Link::BusPirate { adapter, address: address as u8 }
            }
            _ => Link::Modelled {
                wire: keys.required("wire", &keys.wire)?,
                errors: modelled_errors(name, keys)?,
                flaw: keys.fault,
            },
        };
        let shunt = shunt(keys)?;
        let shunt_tolerance = shunt_tolerance(keys)?;
        if let Some(calibration) = &keys.calibration {
            check_calibration(calibration, shunt, shunt_tolerance)
                .map_err(|fault| fault.within("`calibration`"))?;
        }
        let chips = self.links.iter().filter(|link| Some(*link) == keys.link().as_ref()).count();
        Ok(Ina219Sensor {
            link,
            setup: Setup { shunt, schedule: Schedule::new(keys.averaging, Duration::ZERO)? },
            shunt_tolerance,
            calibration: keys.calibration.clone(),
            averaging: keys.averaging,
            chips_on_bus: chips.max(1) as u32,
        })
    }

    fn hwmon(&self, keys: &Keys, accuracy: Option<f64>) -> Result<Hwmon, Fault> {
        let system_root = self.system_root.clone();
        let place = match (&keys.path, &keys.bus, keys.address) {
            (Some(path), None, None) => Place::At(path.clone()),
            (None, Some(bus), _) => Place::At(kernel_folder(&system_root, bus, keys.address())),
            (None, None, None) if keys.rail.is_some() => Place::Anywhere { system_root },
            _ => {
                let help = "give `bus` and `address`, or `path`, or a `rail` that has a label";
                return Err(Fault::new("its keys do not name one chip", help));
            }
        };
        let shunt = keys.shunt.map(|shunt| above_zero("shunt", shunt.0).map(Ohms)).transpose()?;
        let shunt_tolerance = shunt_tolerance(keys)?;
        Ok(Hwmon { place, rail: keys.rail.clone(), shunt, shunt_tolerance, accuracy })
    }
}

fn label(keys: &Keys) -> Result<Label, Fault> {
    let power_range = match keys.power_range {
        None => None,
        Some([low, high]) if low < high => Some(PowerRange { lowest_w: low.0, highest_w: high.0 }),
        Some(_) => return Err(Fault::new("`power_range` is empty", "give the lowest power first")),
    };
    // Neither a processor's counter nor a rail of the board itself is wired to one stick.
    let is_rail = keys.rail.as_deref().is_some_and(|rail| rail != USB_METER_RAIL);
    let on_board = keys.kind == Kind::Hwmon && is_rail && keys.shunt.is_none();
    let usual = if keys.kind == Kind::Rapl || on_board { Scope::Host } else { Scope::Device };
    Ok(Label {
        kind: keys.kind.entry().0.into(),
        scope: keys.scope.unwrap_or(usual),
        supply: keys.supply.clone(),
        power_range,
    })
}

/// An INA219's. It must hold `max_current`, if the lab gives that.
fn shunt(keys: &Keys) -> Result<Ohms, Fault> {
    let shunt = keys.required("shunt", &keys.shunt)?;
    if shunt.0 == 0.0 {
        let help = "give its resistance, such as \"0.1 ohm\" for a resistor marked R100";
        return Err(Fault::new("`shunt` is 0", help));
    }
    match keys.max_current {
        Some(current) if current.0 * shunt.0 > TOP_VOLTS * (1.0 + 1e-9) => Err(Fault::new(
            format!("{current} through {shunt} is {:.0} mV", current.0 * shunt.0 * 1e3),
            "an INA219 reads up to 320 mV: fit a smaller shunt, or correct `max_current` or `shunt`",
        )),
        _ => Ok(shunt),
    }
}

fn check_calibration(calibration: &Calibration, shunt: Ohms, tolerance: f64) -> Result<(), Fault> {
    if calibration.date.parse::<jiff::civil::Date>().is_err() {
        let message = format!("`{}` is not a date", calibration.date);
        return Err(Fault::new(message, "write the year first, such as \"2026-12-31\""));
    }
    // One resistance may be written in two units.
    if (calibration.shunt.0 / shunt.0 - 1.0).abs() > 1e-9 {
        return Err(Fault::new(
            format!("it was made with a shunt of {}, and `shunt` is {shunt}", calibration.shunt),
            "remove it, and run `wattrig calibrate` again",
        ));
    }
    calibration.check(tolerance)
}

/// Without a `seed`, the sensor's name gives one, so that no two chips of a lab are alike.
fn modelled_errors(name: &str, keys: &Keys) -> Result<ChipErrors, Fault> {
    let of_name = name.bytes().fold(0_u64, |seed, byte| seed.rotate_left(8) ^ u64::from(byte));
    match (share("gain_error_percent", keys.gain_error_percent, -50.0)?, keys.seed) {
        (None, seed) => Ok(ChipErrors::drawn(seed.map_or(of_name, Whole::get))),
        (Some(shunt_gain), None) => Ok(ChipErrors { shunt_gain, ..ChipErrors::default() }),
        (Some(_), Some(_)) => Err(Fault::new(
            "`seed` draws the chip's errors, and `gain_error_percent` sets them",
            "give only one of the two",
        )),
    }
}

fn shunt_tolerance(keys: &Keys) -> Result<f64, Fault> {
    let given = share("shunt_tolerance_percent", keys.shunt_tolerance_percent, -50.0)?;
    Ok(given.map_or(DEFAULT_SHUNT_TOLERANCE, f64::abs))
}

fn share(key: &str, percent: Option<f64>, least: f64) -> Result<Option<f64>, Fault> {
    match percent {
        Some(percent) if !(least..=50.0).contains(&percent) => {
            let help = format!("give a percentage from {least} to 50");
            Err(Fault::new(format!("`{key}` is {percent}"), help))
        }
        _ => Ok(percent.map(|percent| percent / 100.0)),
    }
}

fn above_zero<T: Default + PartialOrd>(key: &str, value: T) -> Result<T, Fault> {
    let fault = || Fault::new(format!("`{key}` is 0"), "give its true size, or leave it out");
    Some(value).filter(|value| *value > T::default()).ok_or_else(fault)
}
