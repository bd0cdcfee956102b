//! Latency, throughput, device time and overhead.

use wattrig_loadgen::{Scenario, Settings};
use wattrig_records::RunRecord;
use wattrig_types::nanos;

use super::usage::Usage;
use crate::metrics::MetricName;
use crate::pass::{Pass, Query};
use crate::results::Run;
use crate::statistics::{Ranked, mean};

pub(crate) fn measure(
    run: &mut Run,
    record: &RunRecord,
    settings: &Settings,
    pass: &Pass,
    usage: &[Usage],
) {
    let answers = &pass.query_log;
    run.queries = answers.queries().filter(|query| query.is_ok).count();
    run.samples = answers.sample_count() - answers.failed_count();
    run.duration_ns = nanos(pass.duration());
    let (samples, duration) = (run.samples as f64, run.duration_ns as f64);

    let latencies = answers.queries().map(|query| query.latency_ns()).collect();
    run.set(MetricName::LatencyMeanNs, whole_mean(&latencies));
    run.set(MetricName::LatencyP50Ns, at(&latencies, 0.5));
    run.set(MetricName::LatencyP90Ns, at(&latencies, 0.9));
    run.set(MetricName::LatencyP99Ns, at(&latencies, 0.99));

    run.set(MetricName::ThroughputPerS, samples * 1e9 / duration);
    let outstanding_ns = nanos(pass.outstanding());
    run.set(MetricName::TimePerSampleNs, (outstanding_ns as f64 / samples).round());
    super::work::measure(run, record, usage, outstanding_ns);

    let device_times = answers.rows().map(|row| Query::of_sample(&row).device_ns).collect();
    run.set(MetricName::DeviceMeanNs, whole_mean(&device_times));
    run.set(MetricName::DeviceP50Ns, at(&device_times, 0.5));
    run.set(MetricName::DeviceBusyPercent, mean(usage.iter().map(Usage::busy_percent)));

    // Elsewhere a query's latency includes waiting for other queries, which is no overhead.
    let one_at_a_time =
        !matches!(settings.scenario, Scenario::Server { .. } | Scenario::Offline { .. });
    if one_at_a_time && record.devices.len() == 1 {
        overhead(run, pass, usage[0].busy_ns);
    } else {
        run.void(&[
            MetricName::OverheadP50Ns,
            MetricName::OverheadP99Ns,
            MetricName::OverheadPercent,
        ]);
    }
}

fn overhead(run: &mut Run, pass: &Pass, total_device_time: i64) {
    let overheads =
        pass.query_log.queries().map(|query| query.latency_ns() - query.device_ns).collect();
    run.set(MetricName::OverheadP50Ns, at(&overheads, 0.5));
    run.set(MetricName::OverheadP99Ns, at(&overheads, 0.99));
    run.set(MetricName::OverheadPercent, 100.0 * overheads.sum() as f64 / total_device_time as f64);
}

fn at(values: &Ranked, share: f64) -> Option<f64> {
    values.at(share).map(|value| value as f64)
}

/// Rounded down, as LoadGen's is.
fn whole_mean(values: &Ranked) -> Option<f64> {
    values.sum().checked_div(values.count() as i128).map(|mean| mean as f64)
}
