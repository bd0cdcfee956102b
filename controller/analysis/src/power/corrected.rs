//! A sensor's trace as the figures are taken from it: without its wild readings, with its voltage
//! fitted, and moved by its lag.

use std::time::Duration;

use wattrig_records::{RunRecord, SensorRecord};

use super::wild::Limits;
use super::{idle, lag};
use crate::pass::Pass;
use crate::trace::{Span, Trace};

pub struct Corrected {
    pub trace: Trace,
    /// By how much the readings were moved earlier.
    pub(super) lag_ns: i64,
    /// The part of each idle phase that is clear of other work.
    pub(super) idle: Vec<Span>,
    pub(super) discarded: Discarded,
}

/// The readings that were left out of the timed and the idle phases.
pub(super) struct Discarded {
    pub count: usize,
    /// What was wrong with the first of them.
    pub first: Option<String>,
}

impl Corrected {
    /// `None` if the sensor gave no readings, or its host's clock cannot be aligned.
    pub fn new(record: &RunRecord, pass: &Pass, sensor: &SensorRecord) -> Option<Self> {
        let raw = pass.trace(sensor)?;
        let mut phases = idle::spans(pass, Duration::ZERO);
        let limits = Limits::new(record, pass, sensor, &raw, &phases);
        phases.push(pass.timed.clone());
        let measured = phases.iter().flat_map(|span| raw.inside(span));
        let mut objections = measured.filter_map(|window| limits.objection(&window));
        let first = objections.next();
        let discarded = Discarded { count: first.iter().count() + objections.count(), first };

        let sound = raw.screened(|window| limits.trust(window));
        let trace = sound.with_fitted_voltage();
        let lag = lag::measure(pass, &trace).filter(|_| !is_replay(sensor)).unwrap_or_default();
        Some(Self {
            trace: trace.earlier_by(lag.corrected_ns, lag.error),
            lag_ns: lag.corrected_ns,
            idle: idle::spans(pass, Duration::from_nanos(lag.corrected_ns.unsigned_abs())),
            discarded,
        })
    }
}

/// A trace that is played back does not answer to the device's work, and is not meant to.
pub(super) fn is_replay(sensor: &SensorRecord) -> bool {
    sensor.spec.kind == "replay"
}
