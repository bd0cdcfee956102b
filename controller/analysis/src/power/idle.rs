//! The parts of the idle phases in which a device has come to rest.

use std::time::Duration;

use wattrig_records::Phase;

use super::late_polls;
use crate::pass::Pass;
use crate::statistics::quantile;
use crate::trace::{Span, Trace, length};

/// An idle phase is cut into this many slices, and its last few give the level at which it ends.
const SLICES: u32 = 20;
const LAST_SLICES: usize = 5;
/// At least this many more would fit in the end of the phase that is left off.
const SLICES_LEFT_OFF: u32 = 2;
/// A slice is still in the tail of the work if it is above that level by this share of it, and by
/// this many times the usual difference between neighbours.
const TAIL_SHARE: f64 = 0.02;
const TAIL_OVER_NOISE: f64 = 3.0;
/// The tail has outlasted the phase if the power then falls by this many times as much.
const LATE_FALL: f64 = 2.0;
/// A card's gauge is the mean of the last second. From this slice on, it has forgotten the work.
const FIRST_GAUGE_SLICE: u32 = 13;

/// Each idle phase, less its ends: they may hold the tail or the start of other work. A sensor with
/// a `lag` smears that work further in.
pub(super) fn spans(pass: &Pass, lag: Duration) -> Vec<Span> {
    let trimmed = pass.spans(Phase::Idle).map(|span| {
        let margin = (length(&span) / 10).max(lag).min(length(&span) / 2);
        span.start + margin..span.end - margin
    });
    trimmed.collect()
}

/// The part of `span` after the power has stopped falling. `None` if it still falls late.
pub(super) fn settled(trace: &Trace, span: &Span) -> Option<Span> {
    let slice = length(span) / SLICES;
    let starts = (0..=SLICES).map(|number| span.start + slice * number);
    let mut means: Vec<f64> = starts.map(|start| trace.level(&(start..start + slice))).collect();
    // One more slice lies in the end that was left off. The next work can only raise it.
    let beyond = means.pop()?;
    let level = quantile(means.iter().rev().take(LAST_SLICES).copied(), 0.5)?;
    let noise = quantile(means.windows(2).map(|pair| (pair[1] - pair[0]).abs()), 0.5)?;
    let tolerance = (TAIL_SHARE * level.abs()).max(TAIL_OVER_NOISE * noise);
    let falls_late = beyond < level - LATE_FALL * tolerance;
    let in_tail = means.iter().take_while(|mean| **mean > level + tolerance).count() as u32;
    if in_tail <= SLICES / 2 && !falls_late {
        return Some(span.start + slice * in_tail..span.end);
    }
    // The fall may be only the timing of a counter's polls.
    let late_part = span.start + slice * FIRST_GAUGE_SLICE..span.end;
    let phase_end = span.end + slice * SLICES_LEFT_OFF;
    let is_at_rest = late_polls::gauge_is_steady(trace, &late_part, phase_end)
        && late_polls::could_make_each_fall(trace, &(span.start..phase_end), slice);
    is_at_rest.then(|| span.start + slice * in_tail.min(FIRST_GAUGE_SLICE)..span.end)
}
