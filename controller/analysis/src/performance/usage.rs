//! Counts the samples, the runtime calls and the busy time of each device in the timed phase.

use wattrig_records::RunRecord;

use crate::metrics::MetricName;
use crate::pass::Pass;
use crate::results::{Cell, DeviceResults};
use crate::statistics::union_length;

#[derive(Clone, Copy, Default)]
pub(crate) struct DeviceUsage {
    pub samples: usize,
    /// The number of calls to the runtime. All samples of a batch share one call.
    pub calls: usize,
    /// The time in which at least one call was running.
    pub busy_ns: i64,
    /// The sum of the calls' durations. It exceeds `busy_ns` if calls overlap.
    sum_of_calls_ns: i64,
    pub phase_ns: i64, // The length of the timed phase.
}

/// Returns the usage of each device, in the order of `record.devices`.
pub(crate) fn per_device(record: &RunRecord, pass: &Pass) -> Vec<DeviceUsage> {
    let usages = record.devices.iter().map(|device| {
        let spans = pass.query_log.calls(device);
        DeviceUsage {
            samples: pass.query_log.succeeded_count(device),
            calls: spans.len(),
            sum_of_calls_ns: spans.clone().map(|(start, end)| end - start).sum(),
            busy_ns: union_length(spans),
            phase_ns: wattrig_types::nanos(pass.duration()),
        }
    });
    usages.collect()
}

/// Adds up each device's usage over a cell's `runs`. A metric that is void for the cell is `None`.
pub fn over_runs(cell: &Cell, record: &RunRecord, runs: &[Vec<DeviceUsage>]) -> Vec<DeviceResults> {
    let all_samples: usize = runs.iter().flatten().map(|usage| usage.samples).sum();
    if all_samples == 0 {
        return Vec::new();
    }
    let results = record.devices.iter().enumerate().map(|(index, device)| {
        let usages = runs.iter().filter_map(|run| run.get(index));
        let total = usages.fold(DeviceUsage::default(), DeviceUsage::plus);
        let throughput = total.samples as f64 * 1e9 / total.phase_ns as f64;
        let mean_ns = total.sum_of_calls_ns as f64 / total.calls as f64;
        let mean_ns = unless_void(mean_ns, cell, MetricName::DeviceMeanNs);
        let busy = total.busy_percent();
        DeviceResults {
            name: device.name.clone(),
            simulated: device.simulated,
            samples: total.samples,
            host: device.host.clone(),
            share: total.samples as f64 / all_samples as f64,
            throughput_per_s: unless_void(throughput, cell, MetricName::ThroughputPerS),
            device_busy_percent: unless_void(busy, cell, MetricName::DeviceBusyPercent),
            device_mean_ns: mean_ns.map(|nanos| nanos as i64),
            clock: device.clock().map(Into::into), // The speed setting (the key `clock`).
            link: device.link.clone(),
        }
    });
    results.collect()
}

fn unless_void(value: f64, cell: &Cell, metric: MetricName) -> Option<f64> {
    (cell.value(metric).is_some() && value.is_finite()).then_some(value)
}

impl DeviceUsage {
    pub fn busy_percent(&self) -> f64 {
        100.0 * self.busy_ns as f64 / self.phase_ns as f64
    }

    pub fn plus(self, other: &Self) -> Self {
        Self {
            samples: self.samples + other.samples,
            calls: self.calls + other.calls,
            busy_ns: self.busy_ns + other.busy_ns,
            sum_of_calls_ns: self.sum_of_calls_ns + other.sum_of_calls_ns,
            phase_ns: self.phase_ns + other.phase_ns,
        }
    }
}
