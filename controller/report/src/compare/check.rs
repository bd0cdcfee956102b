//! Decides whether the change of one metric, from a baseline cell to a candidate cell, passes.

use std::fmt;

use itertools::Itertools;
use serde::{Serialize, Serializer};
use wattrig_analysis::metrics::{MetricName, Source};
use wattrig_analysis::results::{Cell, PairedDifference};
use wattrig_analysis::statistics::{Difference, Ratio};

use super::Rule;

#[derive(Debug, Serialize)]
pub struct Check {
    pub metric: MetricName,
    /// The rule, as text, if there is one. A rule is the user's limit on the metric's change.
    pub rule: Option<String>,
    pub outcome: Outcome,
    pub baseline: Option<f64>,
    pub candidate: Option<f64>,
    pub change_percent: Option<Change>,
    /// How the interval of `change_percent` was computed. `None` unless the metric is an accuracy.
    pub interval: Option<IntervalKind>,
    /// Candidate minus baseline accuracy, on the same samples. The JSON has percentage points.
    #[serde(serialize_with = "times_100")]
    pub change_points: Option<Difference>,
    /// The number of samples that the baseline got right and the candidate got wrong.
    pub right_to_wrong: Option<usize>,
    pub wrong_to_right: Option<usize>,
    /// Whether the interval includes the sensors' errors, because the cells had different sensors.
    pub with_sensor_error: bool,
    /// The cause of `Invalid` or `Missing`. With `Pass`, a note if the limit may still be exceeded.
    pub reason: Option<String>,
}

/// A change, with the ends of its 95% interval.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Change {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum IntervalKind {
    Paired,   // The interval comes from comparing the two cells sample by sample.
    Unpaired, // The interval comes from the two scores alone.
}

/// The result of a check. The variants are ordered from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Pass,
    Invalid, // A cell has a finding of severity `invalid`, or the change cannot be computed.
    Regression, // The change's whole interval is beyond the user's limit.
    Missing, // The baseline or the candidate lacks the cell, or one of the cell's runs.
}

impl Check {
    /// `cells` has the baseline first, and the candidate second.
    pub(super) fn new(
        cells: [Option<&Cell>; 2],
        metric: MetricName,
        rule: Option<&Rule>,
        paired: Option<&PairedDifference>,
    ) -> Self {
        let [baseline, candidate] = cells.map(|cell| cell?.value(metric));
        let both_cells = cells[0].zip(cells[1]);
        let paired_ratio = paired.and_then(|difference| difference.ratio);
        let ratio = paired_ratio.or_else(|| {
            both_cells.and_then(|(baseline, candidate)| candidate.ratio_to(baseline, metric))
        });
        let interval =
            if paired_ratio.is_some() { IntervalKind::Paired } else { IntervalKind::Unpaired };
        let (outcome, reason) = judge(cells, metric, rule, ratio);
        Self {
            metric,
            rule: rule.map(Rule::to_string),
            outcome,
            baseline,
            candidate,
            change_percent: ratio.map(|ratio| Change {
                value: (ratio.value - 1.0) * 100.0,
                low: (ratio.low - 1.0) * 100.0,
                high: (ratio.high - 1.0) * 100.0,
            }),
            interval: (metric.is_accuracy() && ratio.is_some()).then_some(interval),
            change_points: paired.map(|difference| difference.delta),
            right_to_wrong: paired.and_then(|difference| difference.right_to_wrong),
            wrong_to_right: paired.and_then(|difference| difference.wrong_to_right),
            with_sensor_error: both_cells
                .is_some_and(|(baseline, candidate)| sensors_differ(baseline, candidate, metric)),
            reason,
        }
    }

    /// Returns the text of the rule, or the metric's name if there is no rule.
    pub fn name(&self) -> String {
        self.rule.clone().unwrap_or_else(|| self.metric.to_string())
    }
}

/// Returns a check's outcome and reason. `ratio` is the candidate divided by the baseline.
fn judge(
    cells: [Option<&Cell>; 2],
    metric: MetricName,
    rule: Option<&Rule>,
    ratio: Option<Ratio>,
) -> (Outcome, Option<String>) {
    let missing = first_problem(cells, |cell| match cell {
        None => Some("has no such cell".into()),
        Some(cell) => Some(format!("lacks a run: {}", cell.missing_run_finding()?.message)),
    });
    if missing.is_some() {
        return (Outcome::Missing, missing);
    }
    if rule.zip(ratio).is_some_and(|(rule, ratio)| rule.fails(ratio)) {
        return (Outcome::Regression, None);
    }
    let invalid = first_problem(cells, |cell| {
        let finding = cell?.findings.iter().find(|one| one.is_invalid())?;
        Some(format!("is invalid: {}", finding.code))
    });
    let unmeasured = first_problem(cells, |cell| {
        cell?.value(metric).is_none().then(|| format!("has no `{metric}`"))
    });
    if let Some(reason) = invalid.or(unmeasured) {
        return (Outcome::Invalid, Some(reason));
    }
    let Some(ratio) = ratio else {
        let reason = "a ratio needs at least two runs (or two samples, for an accuracy) in each \
                      cell, values above zero, and (only for `mlperf_score`) the same scenario";
        return (Outcome::Invalid, Some(reason.into()));
    };
    if !rule.is_some_and(|rule| rule.might_fail(ratio)) {
        return (Outcome::Pass, None);
    }
    let what_to_add = match metric {
        MetricName::Top1 | MetricName::Top5 | MetricName::Map => "images",
        _ if metric.is_accuracy() => "samples",
        _ => "repeats",
    };
    let reason =
        format!("the true change may exceed the limit: more {what_to_add} would show if it does");
    (Outcome::Pass, Some(reason))
}

/// Describes the first cell in which `problem` finds something, as in `the baseline lacks a run`.
fn first_problem(
    cells: [Option<&Cell>; 2],
    problem: impl Fn(Option<&Cell>) -> Option<String>,
) -> Option<String> {
    let mut named = ["baseline", "candidate"].into_iter().zip(cells);
    named.find_map(|(name, cell)| Some(format!("the {name} {}", problem(cell)?)))
}

/// Multiplies the difference of two scores (each 0 to 1) by 100, to write it in percentage points.
fn times_100<S: Serializer>(delta: &Option<Difference>, output: S) -> Result<S::Ok, S::Error> {
    let points = delta.map(|Difference { value, low, high }| Change {
        value: 100.0 * value,
        low: 100.0 * low,
        high: 100.0 * high,
    });
    points.serialize(output)
}

/// Whether different sensors measured the metric `name`. One sensor's errors cancel in a ratio.
fn sensors_differ(old: &Cell, new: &Cell, name: MetricName) -> bool {
    let has_uncertainty = [old, new].iter().all(|cell| cell.budgets.contains_key(&name));
    let same_hosts = old.sensor_hostnames() == new.sensor_hostnames();
    has_uncertainty && !(same_hosts && counted_sensors(old).eq(counted_sensors(new)))
}

/// Returns the name and description of each sensor whose power is part of the cell's total.
fn counted_sensors(cell: &Cell) -> impl Iterator<Item = (&String, &String)> {
    let sensors = cell.per_sensor.iter().filter(|sensor| sensor.counted);
    sensors.map(|sensor| (&sensor.name, &sensor.description))
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let change = self.change_percent.map(|Change { value, low, high }| {
            let sensors = match (self.with_sensor_error, self.metric.needs(Source::Power)) {
                (true, _) => ", including the errors of the two cells' different sensors",
                (false, true) => ", assuming the same sensor for both",
                (false, false) => "",
            };
            let interval = self.interval.map(|kind| format!(", {kind}")).unwrap_or_default();
            format!("{value:+.1}% ({low:+.1}% to {high:+.1}%{sensors}{interval})")
        });
        let points = self.change_points.map(|delta| delta.to_string());
        let changed_answers = self.right_to_wrong.zip(self.wrong_to_right);
        let changed_answers = changed_answers
            .map(|(lost, gained)| format!("{lost} right to wrong, {gained} wrong to right"));
        let parts = [change, points, changed_answers, self.reason.clone()];
        f.write_str(&parts.into_iter().flatten().join("; "))
    }
}
