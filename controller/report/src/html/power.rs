//! The report's table of sensors, and its figure of the power during one inference (a "profile").

use std::time::Duration;

use maud::{Markup, html};
use wattrig_analysis::notation::time;
use wattrig_analysis::pass::Pass;
use wattrig_analysis::results::{Cell, Run};
use wattrig_analysis::trace::{Profile, Trace};
use wattrig_analysis::uncertainty::SensorClass;
use wattrig_records::RunRecord;
use wattrig_types::{Setting, nanos};

use super::figure_files::FigureFiles;
use super::markup::{named_row, table, with_code_spans};
use super::time_plots;
use crate::summary::{SENSOR_COLUMNS, sensor_row};

/// The longest time that an INA219 takes for one 12-bit conversion, by its datasheet.
const MAX_CONVERSION_TIME: Duration = Duration::from_micros(586);

/// The numbers of conversions that an INA219 can average, from the highest.
const INA219_AVERAGING_COUNTS: [u32; 8] = [128, 64, 32, 16, 8, 4, 2, 1];
/// Readings that average fewer conversions than this come too fast for an I2C bus below 400 kHz.
const MIN_COUNT_FOR_SLOW_BUS: u32 = 4;
const MIN_POINTS_TO_DRAW: usize = 4; // Points of the profile's curve.

/// The mean power during one device's calls, as one sensor measured it.
pub(crate) struct SensorProfile {
    sensor: String,
    sensor_index: usize, // The index in the run, which decides the colour.
    class: SensorClass,
    device: String,
    can_batch: bool, // The device supports the study key `batch`.
    profile: Profile,
}

impl SensorProfile {
    /// Returns a profile for each sensor with valid metrics, and each device that it measures.
    pub fn all(run: &Run, record: &RunRecord, pass: &Pass, traces: &[Option<Trace>]) -> Vec<Self> {
        let mut all = Vec::new();
        let sensors = record.sensors.iter().zip(&run.per_sensor);
        for (sensor_index, (sensor, results)) in sensors.enumerate() {
            // The width of the energy's bounds is `None` if the sensor's metrics are void.
            let valid_trace = results.bound_width_percent.and(traces[sensor_index].as_ref());
            let Some(trace) = valid_trace else { continue };
            all.extend(record.devices_of_sensor(sensor).filter_map(|device| {
                Some(Self {
                    sensor: sensor.name.clone(),
                    sensor_index,
                    class: results.class,
                    can_batch: device.supports(Setting::Batch),
                    device: device.name.clone(),
                    profile: Profile::from_calls(pass.calls(device), trace)?,
                })
            }));
        }
        all
    }

    /// Says how to get readings that *resolve* a call: readings at most half as long as the call.
    fn remedy(&self) -> String {
        if self.class == SensorClass::BuiltIn {
            return "A profile needs a faster sensor.".into(); // The user cannot speed it up.
        }
        let mut counts = INA219_AVERAGING_COUNTS.into_iter();
        let count = counts.find(|&count| self.profile.can_resolve(MAX_CONVERSION_TIME * count));
        let Some(count) = count else {
            let hint = if self.can_batch { ": raise `batch` to make it longer" } else { "" };
            return format!("The call is too short for every `averaging` of an INA219{hint}.");
        };
        // The user changes a key of an INA219, but would have to replace any other sensor.
        let subject = if self.class == SensorClass::Ina219 { "Setting" } else { "An INA219 with" };
        let bus = if count < MIN_COUNT_FOR_SLOW_BUS { ", on an I2C bus of 400 kHz" } else { "" };
        // `8x/1x` makes each reading from 8 conversions of the current and 1 of the voltage.
        format!("{subject} `averaging = \"{count}x/1x\"` would be fast enough{bus}.")
    }

    /// Says why the profile cannot be drawn, and what to change.
    fn why_not_drawn(&self) -> String {
        let Profile { median_call, median_window, edge_error, calls_overlap, .. } = self.profile;
        let [call, length, error] =
            [median_call, median_window, edge_error].map(|span| time(nanos(span) as f64));
        let remedy = self.remedy();
        if calls_overlap {
            "the device's calls overlap. Set `in_flight` to 1.".into()
        } else if !self.profile.can_resolve(median_window) {
            format!("a call takes {call}, and a reading is a mean over {length}. {remedy}")
        } else if !self.profile.can_resolve(edge_error) {
            format!("a call takes {call}, and a reading's time may be wrong by {error}. {remedy}")
        } else {
            "too few readings were taken during the device's calls. Run for longer.".into()
        }
    }
}

pub(super) fn profile(
    sensor_profile: &SensorProfile,
    simulated: bool,
    figure_name: &str,
    figure_files: &mut FigureFiles,
) -> Markup {
    let SensorProfile { sensor, device, profile, .. } = sensor_profile;
    html! {
        @if profile.points.len() < MIN_POINTS_TO_DRAW {
            p.note {
                "The power profile of one inference on " code { (device) } " cannot be measured by "
                code { (sensor) } ": " (with_code_spans(&sensor_profile.why_not_drawn()))
            }
        } @else {
            (figure_files.add_drawing(figure_name, &time_plots::profile(profile, sensor_profile.sensor_index, simulated), html! {
                "The mean power during one call of " code { (device) } ", calculated from "
                (profile.calls) " calls (aligned at their starts and averaged), with its 95% interval. The shaded area is as long as the median call. "
                code { (sensor) } " averages each reading over " (time(nanos(profile.median_window) as f64)) ", which smooths the curve."
            }))
        }
    }
}

/// Shows each sensor's own metrics, and any correction of its timing.
pub(super) fn per_sensor_table(cell: &Cell) -> Markup {
    let rows = html! { @for sensor in &cell.per_sensor { (named_row(&sensor_row(sensor), sensor.simulated)) } };
    html! {
        (table(SENSOR_COLUMNS, rows))
        @for sensor in cell.per_sensor.iter().filter(|sensor| sensor.lag_ns != 0) {
            p.note {
                code { (sensor.name) } " showed power changes " (time(sensor.lag_ns.abs() as f64))
                @if sensor.lag_ns < 0 { " early" } @else { " late" } ", which wattrig corrected."
            }
        }
    }
}
