//! Latency, throughput, device time and overhead.

use wattrig_loadgen::{Scenario, Settings, percentile};
use wattrig_types::nanos;

use super::pass::{Pass, timing};
use super::usage::Usage;
use crate::metrics::Name;
use crate::records::{QueryRow, RunRecord};
use crate::results::Run;
use crate::statistics::{mean, union_length};

pub(super) fn measure(
    run: &mut Run,
    record: &RunRecord,
    settings: &Settings,
    pass: &Pass,
    usage: &[Usage],
) {
    let timings = pass.timings();
    run.queries = pass.queries().filter(|query| query.iter().all(QueryRow::is_ok)).count();
    run.samples = pass.answers.len() - pass.failed_samples();
    run.duration_ns = nanos(pass.duration());
    let (samples, duration) = (run.samples as f64, run.duration_ns as f64);

    let latencies = sorted(timings.iter().map(|query| nanos(query.latency())));
    run.set(Name::LatencyMeanNs, whole_mean(&latencies));
    run.set(Name::LatencyP50Ns, at(&latencies, 0.5));
    run.set(Name::LatencyP90Ns, at(&latencies, 0.9));
    run.set(Name::LatencyP99Ns, at(&latencies, 0.99));

    run.set(Name::ThroughputPerS, samples * 1e9 / duration);
    let outstanding_ns = nanos(pass.outstanding());
    run.set(Name::TimePerSampleNs, (outstanding_ns as f64 / samples).round());
    super::work::measure(run, record, usage, outstanding_ns);

    let device_times = sorted(pass.answers.iter().map(device_time));
    run.set(Name::DeviceMeanNs, whole_mean(&device_times));
    run.set(Name::DeviceP50Ns, at(&device_times, 0.5));
    run.set(Name::DeviceBusyPercent, mean(usage.iter().map(Usage::busy_percent)));

    // Elsewhere a query's latency includes waiting for other queries, which is no overhead.
    let one_at_a_time =
        !matches!(settings.scenario, Scenario::Server { .. } | Scenario::Offline { .. });
    if one_at_a_time && record.devices.len() == 1 {
        overhead(run, pass, usage[0].busy_ns);
    } else {
        run.void(&[Name::OverheadP50Ns, Name::OverheadP99Ns, Name::OverheadPercent]);
    }
}

fn overhead(run: &mut Run, pass: &Pass, total_device_time: i64) {
    // A batch's samples have the same call, and calls in flight together overlap.
    let of_query = |query: &[QueryRow]| {
        nanos(timing(query).latency())
            - union_length(query.iter().map(QueryRow::invoke_span).collect())
    };
    let overheads = sorted(pass.queries().map(of_query));
    run.set(Name::OverheadP50Ns, at(&overheads, 0.5));
    run.set(Name::OverheadP99Ns, at(&overheads, 0.99));
    let total: i64 = overheads.iter().sum();
    run.set(Name::OverheadPercent, 100.0 * total as f64 / total_device_time as f64);
}

fn device_time(answer: &QueryRow) -> i64 {
    nanos(answer.invoke_end_ns.since(answer.invoke_start_ns))
}

fn sorted(values: impl Iterator<Item = i64>) -> Vec<i64> {
    let mut values: Vec<i64> = values.collect();
    values.sort_unstable();
    values
}

fn at(sorted: &[i64], share: f64) -> Option<f64> {
    percentile(sorted, share).map(|value| value as f64)
}

/// Rounded down, as LoadGen's is.
fn whole_mean(values: &[i64]) -> Option<f64> {
    let sum: i128 = values.iter().copied().map(i128::from).sum();
    sum.checked_div(values.len() as i128).map(|mean| mean as f64)
}
