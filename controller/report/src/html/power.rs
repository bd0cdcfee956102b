//! The report's account of each sensor, and the power profile of one inference.

use std::time::Duration;

use maud::{Markup, html};
use wattrig_analysis::notation::time;
use wattrig_analysis::pass::Pass;
use wattrig_analysis::results::{Cell, Run};
use wattrig_analysis::trace::{Profile, Trace};
use wattrig_analysis::uncertainty::SensorClass;
use wattrig_records::RunRecord;
use wattrig_types::{Setting, nanos};

use super::gallery::Gallery;
use super::{figures, prose, simulated_tag};
use crate::summary::{SENSOR_COLUMNS, sensor_row};

/// An INA219's shortest conversion of 12 bits, on the slowest chip that its datasheet allows.
const SLOWEST_SAMPLE: Duration = Duration::from_micros(586);

/// One device's calls, as one sensor saw them.
pub(crate) struct Folded {
    sensor: String,
    /// The sensor's place in the run, which gives its colour.
    number: usize,
    class: SensorClass,
    device: String,
    /// The device takes the key `batch`.
    can_batch: bool,
    profile: Profile,
}

impl Folded {
    /// For the sensors whose figures stand.
    pub fn all(run: &Run, record: &RunRecord, pass: &Pass, traces: &[Option<Trace>]) -> Vec<Self> {
        let mut all = Vec::new();
        for (number, (sensor, share)) in record.sensors.iter().zip(&run.per_sensor).enumerate() {
            let Some(trace) = share.bound_width_percent.and(traces[number].as_ref()) else {
                continue;
            };
            all.extend(record.devices_on(sensor).filter_map(|device| {
                Some(Self {
                    sensor: sensor.name.clone(),
                    number,
                    class: share.class,
                    can_batch: device.takes(Setting::Batch),
                    device: device.name.clone(),
                    profile: Profile::fold(pass.calls(device), trace)?,
                })
            }));
        }
        all
    }

    /// Why there is no figure, and what would give one.
    fn unresolved(&self) -> String {
        let Profile { call, window, edge_error, calls_overlap, .. } = self.profile;
        let [call, length, error] = [call, window, edge_error].map(|span| time(nanos(span) as f64));
        let resolves = |&count: &u32| self.profile.can_resolve(SLOWEST_SAMPLE * count);
        let cure = match (0..8).rev().map(|log2| 1 << log2).find(resolves) {
            _ if self.class == SensorClass::BuiltIn => "It takes a faster sensor.".into(),
            None => format!(
                "No setting of an INA219 resolves so short a call{}.",
                if self.can_batch { ": make it longer with `batch`" } else { "" }
            ),
            Some(count) => format!(
                "{} `averaging = \"{count}x/1x\"` would resolve it{}.",
                if self.class == SensorClass::Ina219 { "Setting" } else { "An INA219 with" },
                if count < 4 { ", on an I2C bus of 400 kHz" } else { "" },
            ),
        };
        if calls_overlap {
            "its calls overlap. Set `in_flight` to 1.".into()
        } else if !self.profile.can_resolve(window) {
            format!("a call takes {call}, and a reading is a mean over {length}. {cure}")
        } else if !self.profile.can_resolve(edge_error) {
            format!("a call takes {call}, and a reading may be {error} out of place. {cure}")
        } else {
            "too few readings fell in its calls. Run for longer.".into()
        }
    }
}

pub(super) fn profile(
    folded: &Folded,
    simulated: bool,
    name: &str,
    gallery: &mut Gallery,
) -> Markup {
    let Folded { sensor, device, profile, .. } = folded;
    html! {
        @if profile.points.len() < 4 {
            p.note {
                "The power profile of one inference on " code { (device) } " cannot be resolved by "
                code { (sensor) } ": " (prose(&folded.unresolved()))
            }
        } @else {
            (gallery.drawing(name, &figures::profile(profile, folded.number, simulated), html! {
                "The mean power through one call of " code { (device) } ", folded from "
                (profile.calls) " of them, with its 95% interval. The shade is the median call. "
                code { (sensor) } " blurs it over " (time(nanos(profile.window) as f64)) "."
            }))
        }
    }
}

/// Each sensor's own figures.
pub(super) fn sensors(cell: &Cell) -> Markup {
    html! {
        div.scroll {
            table.figures {
                thead { tr { @for title in SENSOR_COLUMNS { th scope="col" { (title) } } } }
                tbody {
                    @for sensor in &cell.per_sensor {
                        tr {
                            @let [name, figures @ ..] = sensor_row(sensor);
                            td { (name) @if sensor.simulated { " " (simulated_tag()) } }
                            @for figure in figures { td { (figure) } }
                        }
                    }
                }
            }
        }
        @for sensor in cell.per_sensor.iter().filter(|sensor| sensor.lag_ns != 0) {
            p.note {
                code { (sensor.name) } " showed the power " (time(sensor.lag_ns.abs() as f64))
                @if sensor.lag_ns < 0 { " early" } @else { " late" } ", which has been corrected."
            }
        }
    }
}
