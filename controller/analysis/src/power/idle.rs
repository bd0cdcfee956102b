//! Finds the part of each idle phase in which the device is really at rest.
//!
//! After its work ends, a device's power may stay high for a while. That time is the *tail*, and it
//! must not count as idle power.

use std::time::Duration;

use itertools::Itertools;
use wattrig_records::Phase;

use super::late_polls;
use crate::pass::Pass;
use crate::statistics::quantile;
use crate::trace::{Span, Trace, consecutive_spans, length};

/// A *margin* is cut off each end of an idle phase: at least the phase's length divided by this.
const TRIM_DIVISOR: u32 = 10;
/// The trimmed phase is cut into this many slices.
const SLICES: u32 = 20;
/// The median of this many slices at the end is the resting power.
const RESTING_SLICES: usize = 5;
/// With the values above, the margin after the trimmed phase has room for this many slices.
const SLICES_IN_MARGIN: u32 = 2;
/// The tail ends at the first slice whose power is at most one tolerance above the resting power.
/// The tolerance is the larger of `TOLERANCE_SHARE` of the resting power, and `TOLERANCE_CHANGES`
/// times the median change of the power from one slice to the next.
const TOLERANCE_SHARE: f64 = 0.02;
const TOLERANCE_CHANGES: f64 = 3.0;
/// The power has not settled if the slice after the last is this many tolerances below resting.
const MAX_FALL_IN_MARGIN: f64 = 2.0;
/// A graphics card's power gauge shows the mean of the last second. It is ignored in this many
/// slices at the start of the trimmed phase, because there the mean may still include earlier work.
const FIRST_GAUGE_SLICE: u32 = 13;

/// Each idle phase without its margins, which may hold some work from before and after it. A sensor
/// with a `lag` blurs that work further into the phase, so at least `lag` is trimmed.
pub(super) fn trimmed_phases(pass: &Pass, lag: Duration) -> Vec<Span> {
    let trimmed = pass.spans(Phase::Idle).map(|span| {
        let margin = (length(&span) / TRIM_DIVISOR).max(lag).min(length(&span) / 2);
        span.start + margin..span.end - margin
    });
    trimmed.collect()
}

/// The part of the trimmed phase `span` after the tail. `None` if the tail exceeds half of `span`
/// or the power still falls, unless a graphics card's gauge shows that the card is at rest.
pub(super) fn resting_part(trace: &Trace, span: &Span) -> Option<Span> {
    let slice_time = length(span) / SLICES;
    // A slice's typical power is its mean or, for an energy counter, the median of its readings.
    // One extra slice lies in the margin. Later work can only raise its power, never cause a fall.
    let all_slices = consecutive_spans(span.start, slice_time, SLICES + 1);
    let mut watts = all_slices.map(|slice| trace.typical_watts(&slice)).collect_vec();
    let extra_slice_w = watts.pop()?;
    let resting_w = quantile(watts.iter().rev().take(RESTING_SLICES).copied(), 0.5)?;
    let median_change_w = quantile(watts.windows(2).map(|pair| (pair[1] - pair[0]).abs()), 0.5)?;
    let tolerance_w = (TOLERANCE_SHARE * resting_w.abs()).max(TOLERANCE_CHANGES * median_change_w);
    let still_falls = extra_slice_w < resting_w - MAX_FALL_IN_MARGIN * tolerance_w;
    let tail_slices = watts.iter().take_while(|w| **w > resting_w + tolerance_w).count() as u32;
    if tail_slices <= SLICES / 2 && !still_falls {
        return Some(span.start + slice_time * tail_slices..span.end);
    }
    // Delayed reads ("late polls") of a counter can fake a fall. They do not affect the gauge.
    let gauge_span = span.start + slice_time * FIRST_GAUGE_SLICE..span.end;
    let phase_end = span.end + slice_time * SLICES_IN_MARGIN;
    let is_at_rest = late_polls::gauge_is_steady(trace, &gauge_span, phase_end)
        && late_polls::could_explain_every_fall(trace, &(span.start..phase_end), slice_time);
    is_at_rest.then(|| span.start + slice_time * tail_slices.min(FIRST_GAUGE_SLICE)..span.end)
}
