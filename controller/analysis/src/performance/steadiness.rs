//! Checks that a cell's metrics are stable: no device drifts during a run, no run is an outlier,
//! and there are enough queries for each percentile.

use itertools::Itertools;
use wattrig_loadgen::ScenarioName;
use wattrig_records::{DeviceRecord, RunRecord};

use crate::findings::{Finding, FindingCode};
use crate::metrics::MetricName;
use crate::notation::time;
use crate::pass::Pass;
use crate::results::Cell;
use crate::statistics::{midpoint_median, quantile};

/// A drift must exceed this share of the first calls' median, and an outlier of the runs' median.
const MIN_CHANGE_SHARE: f64 = 0.05;
/// A smaller drift is not reported, because the jitter of a timer can cause it.
const MIN_DRIFT_NS: f64 = 50_000.0;
const MIN_CALLS_FOR_DRIFT: usize = 100;
/// Iglewicz and Hoaglin's limit of 3.5 standard deviations, converted to median absolute deviations
/// (MADs). In a normal distribution, one MAD is 0.6745 standard deviations.
const OUTLIER_LIMIT_MADS: f64 = 3.5 / 0.6745;
const MIN_RUNS_FOR_OUTLIER: usize = 4;

struct Percentile {
    metric: MetricName,
    label: &'static str,
    /// With fewer queries, the chance is over 5% that every latency is below the true percentile.
    min_queries: usize,
}

const PERCENTILES: [Percentile; 3] = [
    Percentile { metric: MetricName::LatencyP50Ns, label: "p50", min_queries: 5 },
    Percentile { metric: MetricName::LatencyP90Ns, label: "p90", min_queries: 29 },
    Percentile { metric: MetricName::LatencyP99Ns, label: "p99", min_queries: 299 },
];

/// Returns a finding for each device whose calls became slower or faster during the pass.
pub(crate) fn speed_drifts(record: &RunRecord, pass: &Pass) -> Vec<Finding> {
    record.devices.iter().filter_map(|device| drift(device, pass)).collect()
}

fn drift(device: &DeviceRecord, pass: &Pass) -> Option<Finding> {
    let durations = pass.query_log.calls(device).map(|(start, end)| (end - start) as f64);
    let (first, last) = drifted_medians(durations)?;
    let (direction, help) = if last > first {
        ("slowed down", help_for_slowing(device))
    } else {
        let help =
            "its speed was not stable yet: raise `warmup`, and stop other programs on its host";
        ("sped up", help)
    };
    let message = format!(
        "`{}` {direction} during the run: a call took {} in the first fifth, and {} in the last fifth of the calls",
        device.name,
        time(first),
        time(last)
    );
    Some(Finding::new(FindingCode::Drift, message, help).with_subject("device", &device.name))
}

fn help_for_slowing(device: &DeviceRecord) -> &'static str {
    if device.is_stick() {
        return "heat throttles a stick: improve its airflow, or set `cooldown` (a pause before \
                each run); to measure its speed when it is hot, raise `warmup` instead";
    }
    "stop any other load on its host, and check the host's cooling; to measure the device's \
     sustained speed, raise `warmup` instead"
}

/// Returns the median durations of the first and the last 20% of the calls, if they clearly differ:
/// the interquartile ranges do not overlap, and the change is large enough to matter.
fn drifted_medians(calls: impl ExactSizeIterator<Item = f64> + Clone) -> Option<(f64, f64)> {
    if calls.len() < MIN_CALLS_FOR_DRIFT {
        return None;
    }
    let count = calls.len() / 5;
    let [first_low, first, first_high] = quartiles(calls.clone().take(count));
    let [last_low, last, last_high] = quartiles(calls.clone().skip(calls.len() - count));
    let is_clear = first_high < last_low || last_high < first_low;
    let is_large = (last - first).abs() > MIN_DRIFT_NS.max(MIN_CHANGE_SHARE * first);
    (is_clear && is_large).then_some((first, last))
}

fn quartiles(values: impl Iterator<Item = f64> + Clone) -> [f64; 3] {
    [0.25, 0.5, 0.75].map(|share| quantile(values.clone(), share).unwrap_or_default())
}

pub(crate) fn check_for_outlier(cell: &Cell) -> Option<Finding> {
    let runs = cell.per_run.len();
    let checked =
        [MetricName::TimePerSampleNs, MetricName::LatencyP90Ns, MetricName::EnergyPerSampleJ];
    let in_every_run = checked.into_iter().filter(|&name| cell.run_values(name).len() == runs);
    let (affected, outliers): (Vec<_>, Vec<_>) =
        in_every_run.filter_map(|name| Some((name, outlier(&cell.run_values(name))?))).unzip();
    let &(index, change) = outliers.first()?;
    let message = format!(
        "repeat {} is an outlier: its `{}` is {:+.0}% relative to the median of the {runs} runs",
        cell.per_run[index].repeat,
        affected[0],
        change * 100.0,
    );
    let help =
        "the mean includes this run: check if the hosts were busy during it, or raise `repeats`";
    Some(Finding::new(FindingCode::OutlyingRepeat, message, help).affecting(&affected))
}

/// Returns the index of the worst outlier, and its relative difference from the median.
fn outlier(values: &[f64]) -> Option<(usize, f64)> {
    if values.len() < MIN_RUNS_FOR_OUTLIER {
        return None;
    }
    let middle = midpoint_median(values)?;
    let distances = values.iter().map(|value| (value - middle).abs()).collect_vec();
    let index = distances.iter().position_max_by(|a, b| a.total_cmp(b))?;
    let limit = (OUTLIER_LIMIT_MADS * midpoint_median(&distances)?).max(MIN_CHANGE_SHARE * middle);
    (distances[index] > limit).then(|| (index, values[index] / middle - 1.0))
}

pub(crate) fn check_enough_queries_for_percentiles(cell: &Cell) -> Option<Finding> {
    // The Offline scenario has only one query, so its percentiles mean nothing.
    let is_offline = cell.text_param("scenario") == ScenarioName::Offline.to_string();
    if is_offline || cell.value(MetricName::LatencyP99Ns).is_none() {
        return None;
    }
    let queries: usize = cell.per_run.iter().map(|run| run.queries).sum();
    let mut uncertain = PERCENTILES.iter().filter(|percentile| queries < percentile.min_queries);
    let affected = uncertain.clone().map(|percentile| percentile.metric).collect_vec();
    let Percentile { label, min_queries, .. } = uncertain.next()?;
    let message = format!(
        "{queries} queries are too few to show the {label} latency, which needs at least {min_queries}"
    );
    let help = "if that percentile matters, run for longer";
    // In `TooFewSamples`, "samples" has its statistical meaning: the measured latencies.
    Some(Finding::new(FindingCode::TooFewSamples, message, help).affecting(&affected))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drift_is_a_clear_and_large_change() {
        // Each row has a name, the number of calls, their durations in ms, and whether they drift.
        // A duration depends on the share of the run that has passed, and on the call's index.
        type CallMillis = fn(f64, usize) -> f64;
        let cases: [(&str, usize, CallMillis, bool); 7] = [
            ("throttles late", 500, |done, _| if done > 0.7 { 4.8 } else { 2.4 }, true),
            ("settles", 500, |done, _| 3.0 - 0.5 * done, true),
            ("slows by 3%", 500, |done, _| 2.4 + 0.09 * done, false),
            ("one stall", 500, |_, call| if call == 490 { 900.0 } else { 2.4 }, false),
            ("noisy", 500, |done, call| 2.0 + 0.4 * done + (call % 10) as f64 / 5.0, false),
            ("microsecond calls", 500, |done, _| 0.001 + 0.01 * done, false),
            ("too few calls", 99, |done, _| 2.4 + done, false),
        ];
        for (case, count, time, want) in cases {
            let calls = (0..count).map(|call| 1e6 * time(call as f64 / count as f64, call));
            assert_eq!(drifted_medians(calls).is_some(), want, "{case}");
        }
    }

    #[test]
    fn an_outlier_is_far_from_the_rest_and_differs_by_over_5_percent() {
        let cases: [(&[f64], _); 5] = [
            (&[10.0, 10.1, 13.0, 9.9, 10.0], Some(2)),
            (&[10.0, 8.0, 10.0, 10.0], Some(1)),
            (&[10.0, 10.0, 10.3, 10.0], None),
            (&[8.0, 12.0, 10.0, 14.0, 9.0], None),
            (&[10.0, 10.0, 20.0], None),
        ];
        for (values, want) in cases {
            assert_eq!(outlier(values).map(|(index, _)| index), want, "{values:?}");
        }
    }

    #[test]
    fn the_queries_needed_are_the_fewest_that_can_show_each_percentile() {
        for (percentile, share) in PERCENTILES.iter().zip([0.5_f64, 0.9, 0.99]) {
            let needed = percentile.min_queries as i32;
            assert!(share.powi(needed) <= 0.05 && share.powi(needed - 1) > 0.05);
        }
    }
}
