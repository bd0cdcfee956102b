//! A chip that one of the kernel's own drivers reads: `ina2xx`, a Jetson's `ina3221`, or any other
//! that shows a power.

mod channel;

use std::convert::Infallible;
use std::time::Duration;

use channel::Channel;
pub(super) use channel::Place;
use wattrig_proto::{Clock, v1};
use wattrig_types::{AgentClock, Fault, GainLimit, Ohms, SensorSpec, nanos};

use super::ina219::{OFFSET_VOLTS, SAMPLE_TIME};
use super::polled::{Gauge, accuracy, all_of};
use super::{Feed, Sensor};
use crate::sysfs;

const SHORTEST_PERIOD: Duration = Duration::from_millis(10);
const LONGEST_PERIOD: Duration = Duration::from_millis(100);
/// A cycle of an INA219 as its driver sets it up. That chip has no `update_interval`.
const USUAL_AGE: Duration = Duration::from_millis(2);
/// Each chip's name, the top of its shunt range and its bus step, in volts. None is less accurate
/// than the INA219.
const CHIPS: [(&str, f64, f64); 7] = [
    ("ina219", 0.32, 0.004),
    ("ina220", 0.32, 0.004),
    ("ina226", 0.0819, 0.00125),
    ("ina230", 0.0819, 0.00125),
    ("ina231", 0.0819, 0.00125),
    ("ina3221", 0.1638, 0.008),
    ("ina3221x", 0.1638, 0.008),
];
/// The rails that feed all of a Jetson.
const WHOLE_BOARD: [&str; 3] = ["VDD_IN", "POM_5V_IN", "VIN"];
/// The label under which a meter in a USB cable shows the supply that goes through it.
pub(super) const USB_METER_RAIL: &str = "VBUS";

pub(super) struct Hwmon {
    pub place: Place,
    pub rail: Option<String>,
    pub shunt: Option<Ohms>,
    pub shunt_tolerance: f64,
    pub accuracy: Option<f64>,
}

impl Sensor for Hwmon {
    fn spec(&self) -> SensorSpec {
        let period_ns = nanos(SHORTEST_PERIOD);
        SensorSpec { description: "hwmon".into(), period_ns, ..SensorSpec::default() }
    }

    fn sample(&mut self, clock: Clock<AgentClock>, feed: &Feed) -> Result<Infallible, Fault> {
        // Found afresh each time: a chip that is plugged in again gets another folder.
        let channel = self.place.find(self.rail.as_deref())?;
        let shunt = self.shunt(&channel)?;
        let _claim = feed.claim(channel.identity())?;
        let interval = sysfs::number(&channel.folder.join("update_interval"));
        let age = interval.map_or(USUAL_AGE, |millis| Duration::from_millis(millis as u64));
        let gauge = Gauge { period: age.clamp(SHORTEST_PERIOD, LONGEST_PERIOD), age };
        let spec = self.spec_of(&channel, shunt, gauge);
        feed.describe(spec.clone());
        gauge.sample(clock, feed, || {
            // Anyone may change the driver's shunt, so it is read with each value.
            let scale = match (shunt, channel.drivers_shunt()?) {
                (Some(Ohms(real)), Some(Ohms(believed))) => believed / real,
                _ => 1.0,
            };
            let value = channel.read()?;
            let amps = value.amps * scale;
            let clipped = spec.full_scale_a > 0.0 && amps.abs() >= spec.full_scale_a * 0.999;
            Ok(v1::Reading {
                amps,
                clipped,
                watts: value.watts.map(|watts| watts * scale),
                ..value
            })
        })
    }
}

impl Hwmon {
    /// A labelled rail was described to the kernel by the board's maker, shunt and all. For any
    /// other chip the driver guesses 10 mΩ, which makes the usual breakout board read tenfold.
    fn shunt(&self, channel: &Channel) -> Result<Option<Ohms>, Fault> {
        let folder = channel.folder.display();
        match (self.shunt, channel.drivers_shunt()?) {
            (None, Some(believed)) if !channel.labelled => Err(Fault::new(
                format!("the driver at {folder} takes the shunt to be {believed}, and cannot know"),
                "give the real one as `shunt`, such as \"0.1 ohm\" for a resistor marked R100",
            )),
            (Some(_), None) => Err(Fault::new(
                format!("the driver at {folder} does not say what shunt it takes the chip to have"),
                "leave `shunt` out",
            )),
            (given, believed) => Ok(given.or(believed)),
        }
    }

    fn spec_of(&self, channel: &Channel, shunt: Option<Ohms>, gauge: Gauge) -> SensorSpec {
        let known = CHIPS.iter().find(|(name, ..)| *name == channel.chip).zip(shunt);
        let has_datasheet = known.is_some() && self.accuracy.is_none();
        let datasheet = has_datasheet.then(|| GainLimit::of_ina219(self.shunt_tolerance));
        let (gain_error, assumed) =
            accuracy(self.accuracy.or(datasheet.as_deref().map(GainLimit::worst)));
        let label = channel.labelled.then_some(channel.name.as_str());
        let rail = label.map(|label| format!(", rail {label}")).unwrap_or_default();
        let shunt = shunt.map(|shunt| format!(", {shunt}")).unwrap_or_default();
        let spec = SensorSpec {
            description: format!("hwmon {}{rail}{shunt}", channel.chip),
            period_ns: nanos(gauge.period),
            gain_error,
            gain_limits: datasheet.unwrap_or_default(),
            // The files do not say how long the chip looks at the current: at least for a sample.
            in_view: Some(SAMPLE_TIME.div_duration_f64(gauge.period)),
            assumed: all_of([assumed, gauge.assumption()]),
            part: label
                .filter(|label| !WHOLE_BOARD.contains(label) && *label != USB_METER_RAIL)
                .map(|label| format!("the rail {label}")),
            ..SensorSpec::default()
        };
        // The files hold whole milliamps and millivolts.
        known.map_or(spec.clone(), |((_, top, bus_step), Ohms(ohms))| SensorSpec {
            offset_error_a: OFFSET_VOLTS / ohms + 1e-3,
            offset_error_v: bus_step / 2.0 + 1e-3,
            full_scale_a: top / ohms,
            ..spec
        })
    }
}
