//! Computes the latency, throughput, device time and overhead of a performance pass.

use wattrig_loadgen::{Scenario, Settings};
use wattrig_records::RunRecord;
use wattrig_types::nanos;

use super::usage::DeviceUsage;
use crate::metrics::MetricName;
use crate::pass::{Pass, Query};
use crate::results::Run;
use crate::statistics::{SortedIntegers, mean};

pub(crate) fn measure(
    run: &mut Run,
    record: &RunRecord,
    settings: &Settings,
    pass: &Pass,
    usage: &[DeviceUsage], // For each device: its number of samples, and how long it was busy.
) {
    let log = &pass.query_log;
    run.queries = log.queries().filter(|query| query.is_ok).count();
    run.samples = log.sample_count() - log.failed_count();
    run.duration_ns = nanos(pass.duration());
    let samples = run.samples as f64;

    let latencies = log.queries().map(|query| query.latency_ns()).collect();
    run.set(MetricName::LatencyMeanNs, floored_mean(&latencies));
    run.set(MetricName::LatencyP50Ns, quantile(&latencies, 0.5));
    run.set(MetricName::LatencyP90Ns, quantile(&latencies, 0.9));
    run.set(MetricName::LatencyP99Ns, quantile(&latencies, 0.99));

    run.set(MetricName::ThroughputPerS, samples * 1e9 / run.duration_ns as f64);
    let busy_ns = nanos(pass.busy_time()); // The time with any query due but unanswered.
    run.set(MetricName::TimePerSampleNs, (busy_ns as f64 / samples).round());
    super::operations::measure_tops(run, record, usage, busy_ns);

    // Each sample counts with the whole time of its call, even in a batch.
    let device_times = log.rows().map(|row| Query::with_one_sample(&row).device_ns).collect();
    run.set(MetricName::DeviceMeanNs, floored_mean(&device_times));
    run.set(MetricName::DeviceP50Ns, quantile(&device_times, 0.5));
    run.set(MetricName::DeviceBusyPercent, mean(usage.iter().map(DeviceUsage::busy_percent)));

    // In Server and Offline, a latency includes the wait for other queries. That is not overhead.
    let one_at_a_time =
        !matches!(settings.scenario, Scenario::Server { .. } | Scenario::Offline { .. });
    if one_at_a_time && record.devices.len() == 1 {
        measure_overhead(run, pass, usage[0].busy_ns);
    } else {
        use MetricName::{OverheadP50Ns, OverheadP99Ns, OverheadPercent};
        run.void(&[OverheadP50Ns, OverheadP99Ns, OverheadPercent]);
    }
}

/// A query's overhead is the part of its latency that the device did not spend in runtime calls.
fn measure_overhead(run: &mut Run, pass: &Pass, total_device_ns: i64) {
    let overheads =
        pass.query_log.queries().map(|query| query.latency_ns() - query.device_ns).collect();
    run.set(MetricName::OverheadP50Ns, quantile(&overheads, 0.5));
    run.set(MetricName::OverheadP99Ns, quantile(&overheads, 0.99));
    run.set(MetricName::OverheadPercent, 100.0 * overheads.sum() as f64 / total_device_ns as f64);
}

fn quantile(values: &SortedIntegers, level: f64) -> Option<f64> {
    values.quantile(level).map(|value| value as f64)
}

/// Returns the mean, rounded down to a whole number as LoadGen does.
fn floored_mean(values: &SortedIntegers) -> Option<f64> {
    values.sum().checked_div(values.count() as i128).map(|mean| mean as f64)
}
