//! Whether a cell's figures hold still: within a run, from one run to the next, and by their numbers.

use wattrig_loadgen::ScenarioName;
use wattrig_records::{DeviceRecord, RunRecord};

use crate::findings::{Finding, FindingCode};
use crate::metrics::MetricName;
use crate::notation::time;
use crate::pass::Pass;
use crate::results::Cell;
use crate::statistics::quantile;

/// A change under this share is not worth a finding, however clear it is.
const MIN_CHANGE: f64 = 0.05;
/// Nor is a drift under this, which a timer's wake-ups alone can give.
const MIN_DRIFT_NS: f64 = 50_000.0;
const MIN_CALLS: usize = 100;
/// Iglewicz and Hoaglin's rule: 3.5 standard deviations, as the median deviation estimates them.
const OUTLYING_DEVIATIONS: f64 = 3.5 / 0.6745;
const MIN_RUNS: usize = 4;
/// With fewer queries, the slowest lies below the percentile more than one time in twenty.
const QUERIES_NEEDED: [(MetricName, &str, usize); 3] = [
    (MetricName::LatencyP50Ns, "p50", 5),
    (MetricName::LatencyP90Ns, "p90", 29),
    (MetricName::LatencyP99Ns, "p99", 299),
];

/// Of each device whose calls took longer, or less long, at the end than at the start.
pub(crate) fn drifts(record: &RunRecord, pass: &Pass) -> Vec<Finding> {
    record.devices.iter().filter_map(|device| drift(device, pass)).collect()
}

fn drift(device: &DeviceRecord, pass: &Pass) -> Option<Finding> {
    let lengths = pass.query_log.calls(device).map(|(from, to)| (to - from) as f64);
    let (first, last) = drifted(lengths)?;
    let (way, help) = if last > first {
        ("slowed down", help_for_slowing(device))
    } else {
        (
            "sped up",
            "it had not settled: give it a longer `warmup`, and take other load off its host",
        )
    };
    let message = format!(
        "`{}` {way} during the run: a call took {} in the first fifth, and {} in the last",
        device.name,
        time(first),
        time(last)
    );
    Some(Finding::new(FindingCode::Drift, message, help).about("device", &device.name))
}

fn help_for_slowing(device: &DeviceRecord) -> &'static str {
    if device.is_stick() {
        return "heat throttles a stick: give it air or a `cooldown`; or for its hot figures, a longer `warmup`";
    }
    "take other load off its host, and see that the host is cooled; or for its sustained figures, \
     give a longer `warmup`"
}

/// The medians of the first and last fifth, if their middle halves do not even meet.
fn drifted(calls: impl ExactSizeIterator<Item = f64> + Clone) -> Option<(f64, f64)> {
    let fifth = (calls.len() >= MIN_CALLS).then_some(calls.len() / 5)?;
    let quartiles = |start: usize| {
        let part = calls.clone().skip(start).take(fifth);
        [0.25, 0.5, 0.75].map(|share| quantile(part.clone(), share).unwrap_or_default())
    };
    let (first, last) = (quartiles(0), quartiles(calls.len() - fifth));
    let is_clear = first[2] < last[0] || last[2] < first[0];
    let matters = (last[1] - first[1]).abs() > MIN_DRIFT_NS.max(MIN_CHANGE * first[1]);
    (is_clear && matters).then_some((first[1], last[1]))
}

pub(crate) fn over_runs(cell: &Cell) -> Vec<Finding> {
    [outlying_repeat(cell), too_few(cell)].into_iter().flatten().collect()
}

fn outlying_repeat(cell: &Cell) -> Option<Finding> {
    let watched =
        [MetricName::TimePerSampleNs, MetricName::LatencyP90Ns, MetricName::EnergyPerSampleJ];
    let outlier = |name| {
        let values = cell.run_values(name);
        outlier(&values).filter(|_| values.len() == cell.per_run.len()).map(|found| (name, found))
    };
    let outliers: Vec<_> = watched.into_iter().filter_map(outlier).collect();
    let &(name, (place, change)) = outliers.first()?;
    Some(
        Finding::new(
            FindingCode::OutlyingRepeat,
            format!(
                "repeat {} stands apart: its `{name}` is {:+.0}% from the median of the {} runs",
                cell.per_run[place].repeat,
                change * 100.0,
                cell.per_run.len()
            ),
            "it is still in the mean: look for other load on the hosts when it ran, or add repeats",
        )
        .only_metrics(&outliers.iter().map(|(name, _)| *name).collect::<Vec<_>>()),
    )
}

/// The farthest value's place, and its distance from the median as a share of that.
fn outlier(values: &[f64]) -> Option<(usize, f64)> {
    let median = |values: Vec<f64>| {
        let upper = -quantile(values.iter().map(|value| -value), 0.5)?;
        Some(quantile(values, 0.5)?.midpoint(upper))
    };
    let middle = median(values.into()).filter(|_| values.len() >= MIN_RUNS)?;
    let distances: Vec<f64> = values.iter().map(|value| (value - middle).abs()).collect();
    let (place, &farthest) = distances.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1))?;
    let limit = (OUTLYING_DEVIATIONS * median(distances.clone())?).max(MIN_CHANGE * middle);
    (farthest > limit).then(|| (place, values[place] / middle - 1.0))
}

/// Offline is one query by design, and has no percentiles to speak of.
fn too_few(cell: &Cell) -> Option<Finding> {
    cell.value(MetricName::LatencyP99Ns)
        .filter(|_| cell.text_param("scenario") != ScenarioName::Offline.to_string())?;
    let queries: usize = cell.per_run.iter().map(|run| run.queries).sum();
    let short: Vec<_> =
        QUERIES_NEEDED.into_iter().filter(|(.., needed)| queries < *needed).collect();
    let (_, percentile, needed) = short.first()?;
    Some(Finding::new(FindingCode::TooFewSamples, format!(
            "{queries} queries are too few to show the {percentile} latency, which takes {needed}"
        ), "if that percentile matters, run for longer").only_metrics(&short.iter().map(|(name, ..)| *name).collect::<Vec<_>>()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drift_is_a_clear_change_that_matters() {
        // (case, calls, the time in ms at a share of the run and for a call's number, whether it drifts)
        type Time = fn(f64, usize) -> f64;
        let cases: [(&str, usize, Time, bool); 7] = [
            ("throttles late", 500, |at, _| if at > 0.7 { 4.8 } else { 2.4 }, true),
            ("settles", 500, |at, _| 3.0 - 0.5 * at, true),
            ("creeps by 3%", 500, |at, _| 2.4 + 0.09 * at, false),
            ("one stall", 500, |_, call| if call == 490 { 900.0 } else { 2.4 }, false),
            ("lost in its noise", 500, |at, call| 2.0 + 0.4 * at + (call % 10) as f64 / 5.0, false),
            ("a null device", 500, |at, _| 0.001 + 0.01 * at, false),
            ("too few calls", 99, |at, _| 2.4 + at, false),
        ];
        for (case, count, time, want) in cases {
            let calls = (0..count).map(|call| 1e6 * time(call as f64 / count as f64, call));
            assert_eq!(drifted(calls).is_some(), want, "{case}");
        }
    }

    #[test]
    fn an_outlier_is_far_from_the_rest_and_matters() {
        let cases: [(&[f64], _); 5] = [
            (&[10.0, 10.1, 13.0, 9.9, 10.0], Some(2)),
            (&[10.0, 8.0, 10.0, 10.0], Some(1)),
            (&[10.0, 10.0, 10.3, 10.0], None),
            (&[8.0, 12.0, 10.0, 14.0, 9.0], None),
            (&[10.0, 10.0, 20.0], None),
        ];
        for (values, want) in cases {
            assert_eq!(outlier(values).map(|(place, _)| place), want, "{values:?}");
        }
    }

    #[test]
    fn the_queries_needed_are_the_fewest_that_reach_each_percentile() {
        for ((.., needed), share) in QUERIES_NEEDED.into_iter().zip([0.5_f64, 0.9, 0.99]) {
            assert!(share.powi(needed as i32) <= 0.05 && share.powi(needed as i32 - 1) > 0.05);
        }
    }
}
