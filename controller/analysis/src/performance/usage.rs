//! What each device did in a timed phase.

use wattrig_records::{DeviceRecord, RunRecord};

use crate::pass::Pass;
use crate::results::DeviceResults;
use crate::statistics::union_length;

#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub samples: usize,
    /// Of the runtime. The samples of a batch share one.
    pub calls: usize,
    /// The time in which some call was under way.
    pub busy_ns: i64,
    /// The sum of the calls' lengths, which is more where they overlap.
    calls_ns: i64,
    /// The length of the phase.
    pub phase_ns: i64,
}

/// In the order of the run's devices.
pub(crate) fn of_devices(record: &RunRecord, pass: &Pass) -> Vec<Usage> {
    let usage = |device: &DeviceRecord| {
        let spans = pass.query_log.calls(device);
        Usage {
            samples: pass.query_log.succeeded_on(device),
            calls: spans.len(),
            calls_ns: spans.clone().map(|(start, end)| end - start).sum(),
            busy_ns: union_length(spans),
            phase_ns: wattrig_types::nanos(pass.duration()),
        }
    };
    record.devices.iter().map(usage).collect()
}

/// `runs` has each run's usage. Unless `timed`, the times are void and only the counts stand.
pub(crate) fn shares(record: &RunRecord, runs: &[Vec<Usage>], timed: bool) -> Vec<DeviceResults> {
    let all: usize = runs.iter().flatten().map(|usage| usage.samples).sum();
    let share = |(position, device): (usize, &DeviceRecord)| {
        let total =
            runs.iter().filter_map(|run| run.get(position)).fold(Usage::default(), Usage::plus);
        let figure = |value: f64| (timed && value.is_finite()).then_some(value);
        DeviceResults {
            name: device.name.clone(),
            simulated: device.simulated,
            samples: total.samples,
            host: device.host.clone(),
            share: total.samples as f64 / all as f64,
            throughput_per_s: figure(total.samples as f64 * 1e9 / total.phase_ns as f64),
            device_busy_percent: figure(total.busy_percent()),
            device_mean_ns: figure(total.calls_ns as f64 / total.calls as f64)
                .map(|mean| mean as i64),
            clock: device.clock().map(Into::into),
            link: device.link.clone(),
        }
    };
    record.devices.iter().enumerate().filter(|_| all > 0).map(share).collect()
}

impl Usage {
    pub fn busy_percent(&self) -> f64 {
        100.0 * self.busy_ns as f64 / self.phase_ns as f64
    }

    fn plus(self, other: &Self) -> Self {
        Self {
            samples: self.samples + other.samples,
            calls: self.calls + other.calls,
            busy_ns: self.busy_ns + other.busy_ns,
            calls_ns: self.calls_ns + other.calls_ns,
            phase_ns: self.phase_ns + other.phase_ns,
        }
    }
}
