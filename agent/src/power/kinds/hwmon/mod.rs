//! The sensor kind `hwmon`: a chip that a Linux hardware-monitoring driver reads, such as the
//! `ina2xx` driver, or the `ina3221` driver of an NVIDIA Jetson board.
//!
//! A chip measures one or more rails (supply lines). It finds each current from the voltage across
//! a shunt, which is a small resistor in the rail.

mod channel;

use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use channel::{Channel, SearchPath, USB_METER_RAIL};
use serde::Deserialize;
use wattrig_proto::{Clock, v1};
use wattrig_types::number::Whole;
use wattrig_types::{AgentClock, Fault, GainLimit, Ohms, Scope, SensorSpec, nanos};

use super::ina219::{ADC_SAMPLE_TIME, MAX_OFFSET_VOLTS};
use crate::power::accuracy::{Accuracy, shunt_tolerance};
use crate::power::config::{OpenContext, follow_symlinks, keys_of, require_above_zero};
use crate::power::feed::Feed;
use crate::power::i2c::ChipLocation;
use crate::power::polled::Gauge;
use crate::power::sensor::{OpenResult, Sensor, SensorKind};
use crate::sysfs;

pub(super) const KIND: SensorKind = SensorKind { name: "hwmon", keys: &[keys_of::<Config>], open };

const MIN_POLL_PERIOD: Duration = Duration::from_millis(10);
const MAX_POLL_PERIOD: Duration = Duration::from_millis(100);
/// How old a driver's value can be, if the driver has no `update_interval` file (as for an INA219).
const DEFAULT_MAX_AGE: Duration = Duration::from_millis(2);
/// The driver's files hold whole milliamperes and millivolts.
const FILE_RESOLUTION: f64 = 1e-3;
/// If a current reads above this fraction of the chip's range, the true current may be higher.
const CLIPPING_FRACTION: f64 = 0.999;
/// The labels of the rails that feed a whole Jetson board.
const WHOLE_BOARD_RAILS: [&str; 3] = ["VDD_IN", "POM_5V_IN", "VIN"];

/// Chips with the same range and resolution. Each is at least as accurate as the INA219.
struct ChipFamily {
    names: &'static [&'static str],
    max_shunt_v: f64, // The highest voltage across the shunt that the chip can measure.
    step_v: f64,      // The resolution with which the chip measures the rail's voltage.
}

const KNOWN_CHIPS: [ChipFamily; 3] = [
    ChipFamily { names: &["ina219", "ina220"], max_shunt_v: 0.32, step_v: 0.004 },
    ChipFamily { names: &["ina226", "ina230", "ina231"], max_shunt_v: 0.0819, step_v: 0.00125 },
    ChipFamily { names: &["ina3221", "ina3221x"], max_shunt_v: 0.1638, step_v: 0.008 },
];

#[derive(Deserialize)]
struct Config {
    /// The chip's I2C bus, such as `/dev/i2c-1`, and its address there (by default 0x40).
    bus: Option<PathBuf>,
    address: Option<Whole<u16>>,
    /// The chip's folder under `/sys`, as an alternative to `bus`.
    path: Option<PathBuf>,
    rail: Option<String>, // The label or the number of the rail.
    shunt: Option<Ohms>,
    shunt_tolerance_percent: Option<f64>,
    accuracy_percent: Option<f64>, // The largest gain error.
}

fn open(context: &mut OpenContext) -> OpenResult {
    let config: Config = context.config()?;
    let accuracy = Accuracy::from_percent(config.accuracy_percent)?;
    let (search_path, chip_id) = match (config.path, config.bus, config.address) {
        (Some(path), None, None) => {
            let path = context.resolve(path);
            (SearchPath::Chip(path.clone()), follow_symlinks(&path))
        }
        (None, Some(bus), address) => {
            let chip = ChipLocation::new(context, bus, address);
            (SearchPath::Chip(chip.sysfs_folder(context.system_root)), chip.hardware_id())
        }
        (None, None, None) if config.rail.is_some() => {
            (SearchPath::AllChips { system_root: context.system_root.into() }, "any chip".into())
        }
        _ => {
            let help = "give `bus` and `address`, or `path`, or a `rail` that has a label";
            return Err(Fault::new("the sensor's keys do not identify one chip", help));
        }
    };
    let shunt = config.shunt.map(|shunt| require_above_zero("shunt", shunt.0)).transpose()?;
    Ok(Box::new(Hwmon {
        search_path,
        chip_id,
        rail: config.rail,
        shunt: shunt.map(Ohms),
        shunt_tolerance: shunt_tolerance(config.shunt_tolerance_percent)?,
        accuracy,
    }))
}

struct Hwmon {
    search_path: SearchPath,
    chip_id: String, // Names the chip, so that the agent can refuse two sensors on the same rail.
    rail: Option<String>,
    shunt: Option<Ohms>,
    shunt_tolerance: f64,
    accuracy: Accuracy,
}

impl Sensor for Hwmon {
    /// `run` replaces these values when it has found the chip.
    fn spec(&self) -> SensorSpec {
        let period_ns = nanos(MIN_POLL_PERIOD);
        SensorSpec { description: "hwmon".into(), period_ns, ..SensorSpec::default() }
    }

    fn run(&mut self, clock: Clock<AgentClock>, feed: &Feed) -> Result<Infallible, Fault> {
        // The agent calls this again after a failure. A reconnected chip then has another folder.
        let channel = self.search_path.find(self.rail.as_deref())?;
        let shunt = self.real_shunt(&channel)?;
        let _claim = feed.claim(channel.id())?; // No other sensor may read this rail meanwhile.
        let interval_ms = sysfs::number(&channel.folder.join("update_interval"));
        let max_age = interval_ms.map_or(DEFAULT_MAX_AGE, |ms| Duration::from_millis(ms as u64));
        let period = max_age.clamp(MIN_POLL_PERIOD, MAX_POLL_PERIOD);
        let gauge = Gauge { period, max_age, min_pause: Duration::ZERO };
        let spec = self.channel_spec(&channel, shunt, gauge);
        let full_scale_a = spec.full_scale_a;
        feed.set_spec(spec);
        gauge.run(clock, feed, || {
            // Any program can change the resistance that the driver assumes, so each poll reads it.
            let scale = match (shunt, channel.driver_shunt()?) {
                (Some(Ohms(real)), Some(Ohms(in_driver))) => in_driver / real,
                _ => 1.0,
            };
            let value = channel.read()?;
            let amps = value.amps * scale;
            let watts = value.watts.map(|watts| watts * scale);
            let clipped = full_scale_a > 0.0 && amps.abs() >= full_scale_a * CLIPPING_FRACTION;
            Ok(v1::Reading { amps, watts, clipped, ..value })
        })
    }

    fn hardware_id(&self) -> Option<String> {
        let rail_text = self.rail.as_ref().map(|rail| format!(", rail {rail}"));
        Some(self.chip_id.clone() + &rail_text.unwrap_or_default())
    }

    /// With `rail` but no `shunt`, the host's board is assumed, except for a meter in a USB cable.
    fn default_scope(&self) -> Scope {
        let is_board_rail = self.rail.as_deref().is_some_and(|rail| rail != USB_METER_RAIL);
        if is_board_rail && self.shunt.is_none() { Scope::Host } else { Scope::Device }
    }
}

impl Hwmon {
    /// Returns the true resistance of the shunt, or `None` if the driver uses no shunt.
    ///
    /// A board's maker tells the kernel the resistance for each labelled rail. For any other chip
    /// the driver guesses 10 mΩ, so a typical sensor module with 0.1 Ω reads ten times too high.
    fn real_shunt(&self, channel: &Channel) -> Result<Option<Ohms>, Fault> {
        let folder = channel.folder.display();
        match (self.shunt, channel.driver_shunt()?) {
            (None, Some(guess)) if !channel.is_labelled => Err(Fault::new(
                format!(
                    "the driver at {folder} assumes a shunt of {guess}, which is only its default"
                ),
                "set `shunt` to the real value, such as \"0.1 ohm\" for a resistor marked R100",
            )),
            (Some(_), None) => Err(Fault::new(
                format!("the driver at {folder} does not say what shunt it assumes"),
                "leave `shunt` out",
            )),
            (configured, in_driver) => Ok(configured.or(in_driver)),
        }
    }

    fn channel_spec(&self, channel: &Channel, shunt: Option<Ohms>, gauge: Gauge) -> SensorSpec {
        let label = channel.is_labelled.then_some(channel.name.as_str());
        let rail_text = label.map(|label| format!(", rail {label}")).unwrap_or_default();
        let shunt_text = shunt.map(|shunt| format!(", {shunt}")).unwrap_or_default();
        let description = format!("hwmon {}{rail_text}{shunt_text}", channel.chip_name);
        // The uncertainty assumes that the power does not repeat at the chip's rate of measuring.
        let mut spec = self.accuracy.spec(description, gauge.period, Some(Gauge::ASSUMPTION));
        // `in_view` is the fraction of the time for which the chip measures. The driver does not
        // show it, so the smallest fraction is assumed: one INA219 conversion for each poll.
        spec.in_view = Some(ADC_SAMPLE_TIME.div_duration_f64(gauge.period));
        // `part` is set if the rail supplies only a part of the host or the device.
        spec.part = label
            .filter(|label| !WHOLE_BOARD_RAILS.contains(label) && *label != USB_METER_RAIL)
            .map(|label| format!("the rail {label}"));
        let family = KNOWN_CHIPS.iter().find(|family| family.names.contains(&&*channel.chip_name));
        if let (Some(family), Some(Ohms(ohms))) = (family, shunt) {
            spec.offset_error_a = MAX_OFFSET_VOLTS / ohms + FILE_RESOLUTION;
            spec.offset_error_v = family.step_v / 2.0 + FILE_RESOLUTION;
            spec.full_scale_a = family.max_shunt_v / ohms;
            // Without the key `accuracy_percent`, the INA219's limits of the gain error apply.
            if self.accuracy.0.is_none() {
                spec.gain_limits = GainLimit::of_ina219(self.shunt_tolerance);
                spec.gain_error = GainLimit::worst_total(&spec.gain_limits);
                spec.assumed = Some(Gauge::ASSUMPTION.into()); // The gain error is not assumed now.
            }
        }
        spec
    }
}
