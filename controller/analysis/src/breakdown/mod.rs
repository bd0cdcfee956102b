//! Splits metrics for the report and the exports: by input sample, by cause of latency, or by time.

mod inputs;
mod latency;

use std::time::Duration;

pub use inputs::InputMeans;
pub use latency::Latencies;

use crate::metrics::{Metric, MetricName};
use crate::pass::Pass;
use crate::power::PowerTraces;
use crate::results::{Cell, Run};

/// The runs' mean device time or overhead. `None` if the cell has no overhead metric, as in Server.
pub fn mean_if_overhead_known(cell: &Cell, time_of: fn(&Run) -> Option<f64>) -> Option<Metric> {
    cell.value(MetricName::OverheadPercent)?;
    Some(Metric::mean_of_runs(&Vec::from_iter(cell.per_run.iter().filter_map(time_of))))
}

pub fn device_ns_per_sample(run: &Run) -> Option<f64> {
    let busy_ns_per_s = run.value(MetricName::DeviceBusyPercent)? / 100.0 * 1e9;
    Some(busy_ns_per_s / run.value(MetricName::ThroughputPerS)?)
}

pub fn overhead_ns_per_sample(run: &Run) -> Option<f64> {
    let percent_of_device_time = run.value(MetricName::OverheadPercent)?;
    Some(device_ns_per_sample(run)? * percent_of_device_time / 100.0)
}

/// Cuts the timed phase into equal slices of about a second. Returns the middle of each slice,
/// counted from the start of the phase, and the target's mean watts in the slice.
pub fn watts_by_second(pass: &Pass, power: &PowerTraces) -> impl Iterator<Item = (Duration, f64)> {
    let slice_count = (pass.duration().as_secs_f64().round() as u32).max(1);
    (0..slice_count).map(move |number| {
        let [from, to] = [number, number + 1].map(|index| pass.duration() * index / slice_count);
        let slice = pass.timed_span.start + from..pass.timed_span.start + to;
        let measured: f64 = power.counted.iter().map(|trace| trace.mean_watts(&slice)).sum();
        ((from + to) / 2, measured - power.correction_watts) // Corrects for a soft supply.
    })
}
