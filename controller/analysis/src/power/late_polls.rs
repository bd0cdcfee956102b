//! Distinguishes a true fall of a graphics card's power from the effect of late polls.
//! Here a poll is one read of the card's energy counter. A poll that comes late after the counter's
//! update makes a steady power seem too low in one window and too high in the next. That error has
//! a known limit. The card's power gauge is not affected.

use std::time::Duration;

use wattrig_types::{ControllerClock, Stamp};

use crate::trace::{Span, Trace, length};

const MIN_GAUGE_READINGS: usize = 3;
/// A card's driver sometimes fails to return the gauge's value.
const MAX_MISSING_GAUGE_READINGS: usize = 1;
/// A steady gauge stays within this share of its highest reading.
const GAUGE_TOLERANCE_SHARE: f64 = 0.005;

/// Whether the gauge is steady in `span`, and does not drop from then up to `until`. It may rise
/// after `span`, when the next work starts. Returns false for a sensor that has no gauge.
pub(super) fn gauge_is_steady(trace: &Trace, span: &Span, until: Stamp<ControllerClock>) -> bool {
    let mut in_span = Vec::new();
    let mut afterwards = Vec::new();
    let mut missing = 0;
    // The gauge is read at a window's end, so its value at `span.start` is in the window before.
    for reading in trace.windows_in(&(span.start - trace.period()..until)) {
        match reading.gauge_watts {
            Some(watts) if reading.span.end <= span.end => in_span.push(watts),
            Some(watts) => afterwards.push(watts),
            None => missing += 1,
        }
    }
    if in_span.len() < MIN_GAUGE_READINGS || missing > MAX_MISSING_GAUGE_READINGS {
        return false;
    }
    let highest = in_span.iter().copied().fold(0.0, f64::max);
    in_span.iter().chain(&afterwards).all(|watts| *watts >= highest * (1.0 - GAUGE_TOLERANCE_SHARE))
}

/// Whether late polls could be the cause of every fall in `span`. The mean powers before and after
/// a moment (the cut) are compared, for a cut at each multiple of `step` from the span's start.
pub(super) fn could_explain_every_fall(trace: &Trace, span: &Span, step: Duration) -> bool {
    let steps = length(span).div_duration_f64(step) as u32;
    (1..steps).all(|number| {
        let cut = span.start + step * number;
        let before = span.start..cut;
        let after = cut..span.end;
        let fall = trace.mean_watts(&before) - trace.mean_watts(&after);
        fall <= trace.late_read_error_watts(&before) + trace.late_read_error_watts(&after)
    })
}
