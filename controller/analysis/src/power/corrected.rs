//! Corrects a sensor's raw readings for the metrics. It removes the outliers and the lag (delay).
//! It estimates an INA219's voltage from its current, as a supply's voltage falls under load.

use std::time::Duration;

use wattrig_records::{RunRecord, SensorRecord};

use super::outliers::OutlierLimits;
use super::{idle, lag};
use crate::pass::Pass;
use crate::trace::{Span, Trace};

pub struct CorrectedTrace {
    pub trace: Trace,
    /// The time by which the readings were moved earlier.
    pub(super) lag_ns: i64,
    /// Each idle phase without its ends, whose readings may include work from the adjacent phases.
    pub(super) idle: Vec<Span>,
    pub(super) discarded: DiscardedReadings,
}

/// The outliers in the timed phase and the idle phases.
#[derive(Default)]
pub(super) struct DiscardedReadings {
    pub count: usize,
    /// What was wrong with the first outlier, for a message.
    pub first_description: Option<String>,
}

impl CorrectedTrace {
    /// Returns `None` if the sensor gave no readings, or if its host's clock cannot be aligned.
    pub fn new(record: &RunRecord, pass: &Pass, sensor: &SensorRecord) -> Option<Self> {
        let raw = pass.trace(sensor)?;
        let idle = idle::trimmed_phases(pass, Duration::ZERO); // No extra trim for the lag yet.
        let limits = OutlierLimits::new(record, pass, sensor, &raw, &idle);
        let readings = idle.iter().chain([&pass.timed_span]).flat_map(|span| raw.windows_in(span));
        let mut discarded = DiscardedReadings::default();
        for description in readings.filter_map(|reading| limits.describe_outlier(&reading)) {
            discarded.count += 1;
            discarded.first_description.get_or_insert(description);
        }

        let trace = raw.without_outliers(|reading| limits.classify(reading)).with_fitted_voltage();
        let lag = if is_replay(sensor) { None } else { lag::measure(pass, &trace) };
        let lag = lag.unwrap_or_default();
        let trace = trace.with_lag_removed(lag.correction_ns, lag.remaining_time_error);
        let idle =
            idle::trimmed_phases(pass, Duration::from_nanos(lag.correction_ns.unsigned_abs()));
        Some(Self { trace, lag_ns: lag.correction_ns, idle, discarded })
    }
}

/// Whether the sensor plays back a file. Its readings do not depend on what the device does.
pub(super) fn is_replay(sensor: &SensorRecord) -> bool {
    sensor.spec.kind == "replay"
}
