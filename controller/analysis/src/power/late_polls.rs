//! Tells a true fall of the power from an energy counter that was polled late.
//!
//! Late polls make a steady power look uneven. They move it by a known amount at most, and they do
//! not move the gauge that a card gives beside its counter.

use std::time::Duration;

use wattrig_types::{ControllerClock, Stamp};

use crate::trace::{Span, Trace, length};

const MIN_GAUGE_READINGS: usize = 3;
/// A card's driver fails a question now and then.
const MAX_MISSING_GAUGE_READINGS: usize = 1;
/// A steady gauge stays within this share of its highest reading.
const GAUGE_TOLERANCE: f64 = 0.005;

/// Whether the gauge holds still in `span`, and does not fall between that and `until`. It may rise
/// there, with the next work. False for a sensor that has no gauge beside its counter.
pub(super) fn gauge_is_steady(trace: &Trace, span: &Span, until: Stamp<ControllerClock>) -> bool {
    let mut in_span = Vec::new();
    let mut afterwards = Vec::new();
    let mut missing = 0;
    // The gauge is read at the end of each window, so the one before `span` shows how it began.
    for window in trace.inside(&(span.start - trace.period()..until)) {
        match window.gauge_watts {
            Some(watts) if window.span.end <= span.end => in_span.push(watts),
            Some(watts) => afterwards.push(watts),
            None => missing += 1,
        }
    }
    if in_span.len() < MIN_GAUGE_READINGS || missing > MAX_MISSING_GAUGE_READINGS {
        return false;
    }
    let highest = in_span.iter().copied().fold(0.0, f64::max);
    in_span.iter().chain(&afterwards).all(|watts| *watts >= highest * (1.0 - GAUGE_TOLERANCE))
}

/// Whether the timing of the polls could make every fall in `span`. It compares the mean powers
/// before and after each multiple of `step`.
pub(super) fn could_make_each_fall(trace: &Trace, span: &Span, step: Duration) -> bool {
    let steps = length(span).div_duration_f64(step) as u32;
    (1..steps).all(|number| {
        let cut = span.start + step * number;
        let before = span.start..cut;
        let after = cut..span.end;
        let fall = trace.mean_watts(&before) - trace.mean_watts(&after);
        fall <= trace.poll_error(&before) + trace.poll_error(&after)
    })
}
