//! How one metric changed between two cells, and whether that passes.

use std::fmt;

use itertools::Itertools;
use serde::{Serialize, Serializer};
use wattrig_analysis::findings::Severity;
use wattrig_analysis::metrics::{MetricName, Source};
use wattrig_analysis::results::{Cell, PairedDifference};
use wattrig_analysis::statistics::{Delta, Ratio};

use super::Rule;

#[derive(Debug, Serialize)]
pub struct Check {
    pub metric: MetricName,
    pub rule: Option<String>,
    pub outcome: Outcome,
    pub baseline: Option<f64>,
    pub candidate: Option<f64>,
    pub change_percent: Option<Change>,
    /// For an accuracy, which kind of interval `change_percent` has.
    pub interval: Option<Interval>,
    /// For an accuracy on the same samples, the candidate's score less the baseline's.
    #[serde(serialize_with = "in_points")]
    pub change_points: Option<Delta>,
    pub right_to_wrong: Option<usize>,
    pub wrong_to_right: Option<usize>,
    /// The sensors differ, so their own errors are in the interval.
    pub with_sensor_error: bool,
    /// Why it does not pass, or passes only for want of evidence.
    pub reason: Option<String>,
}

/// With its 95% interval.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Change {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Interval {
    /// It comes from comparing the two sides sample by sample.
    Paired,
    /// It comes from the two scores alone.
    Unpaired,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Pass,
    Invalid,
    Regression,
    Missing,
}

const SIDES: [&str; 2] = ["baseline", "candidate"];

impl Check {
    pub(super) fn new(
        cells: [Option<&Cell>; 2],
        metric: MetricName,
        rule: Option<&Rule>,
        paired: Option<&PairedDifference>,
    ) -> Self {
        let [baseline, candidate] = cells.map(|cell| cell?.value(metric));
        let both = cells[0].zip(cells[1]);
        let paired_ratio = paired.and_then(|difference| difference.ratio);
        let ratio = paired_ratio.or_else(|| both.and_then(|(old, new)| new.ratio_to(old, metric)));
        let interval = if paired_ratio.is_some() { Interval::Paired } else { Interval::Unpaired };
        let on_a_side = |why: &dyn Fn(Option<&Cell>) -> Option<String>| {
            SIDES
                .into_iter()
                .zip(cells)
                .find_map(|(side, cell)| Some(format!("the {side} {}", why(cell)?)))
        };
        let missing = on_a_side(&|cell| match cell {
            None => Some("has no such cell".into()),
            Some(cell) => Some(format!("lacks a run: {}", cell.missing_run()?.message)),
        });
        let invalid = on_a_side(&|cell| {
            let finding = cell?.findings.iter().find(|one| one.severity == Severity::Invalid)?;
            Some(format!("is invalid: {}", finding.code))
        });
        let unmeasured =
            on_a_side(&|cell| cell?.value(metric).is_none().then(|| format!("has no `{metric}`")));
        let judged = |test: fn(&Rule, Ratio) -> bool| {
            rule.zip(ratio).is_some_and(|(rule, ratio)| test(rule, ratio))
        };

        let (outcome, reason) = match (missing, invalid.or(unmeasured)) {
            (Some(why), _) => (Outcome::Missing, Some(why)),
            _ if judged(Rule::fails) => (Outcome::Regression, None),
            (_, Some(why)) => (Outcome::Invalid, Some(why)),
            _ if ratio.is_none() => (
                Outcome::Invalid,
                Some("a ratio needs two runs or samples a side, of one kind and above zero".into()),
            ),
            _ if judged(Rule::might_fail) => {
                let more = match metric {
                    MetricName::Top1 | MetricName::Top5 | MetricName::Map => "images",
                    _ if metric.is_accuracy() => "samples",
                    _ => "repeats",
                };
                let why = format!("the interval reaches past the limit: more {more} would tell");
                (Outcome::Pass, Some(why))
            }
            _ => (Outcome::Pass, None),
        };
        let percent = |ratio: f64| (ratio - 1.0) * 100.0;
        Self {
            metric,
            rule: rule.map(Rule::to_string),
            outcome,
            baseline,
            candidate,
            change_percent: ratio.map(|r| Change {
                value: percent(r.value),
                low: percent(r.low),
                high: percent(r.high),
            }),
            interval: (metric.is_accuracy() && ratio.is_some()).then_some(interval),
            change_points: paired.map(|difference| difference.delta),
            right_to_wrong: paired.and_then(|difference| difference.right_to_wrong),
            wrong_to_right: paired.and_then(|difference| difference.wrong_to_right),
            with_sensor_error: both.is_some_and(|(old, new)| sensors_differ(old, new, metric)),
            reason,
        }
    }

    /// Its rule, or else its metric.
    pub fn name(&self) -> String {
        self.rule.clone().unwrap_or_else(|| self.metric.to_string())
    }
}

/// A score runs from 0 to 1, and a point is a hundredth of that.
fn in_points<S: Serializer>(delta: &Option<Delta>, output: S) -> Result<S::Ok, S::Error> {
    let points = delta.map(|Delta { value, low, high }| Change {
        value: 100.0 * value,
        low: 100.0 * low,
        high: 100.0 * high,
    });
    points.serialize(output)
}

/// One sensor's errors are the same on both sides, and cancel. Those of two sensors do not.
fn sensors_differ(old: &Cell, new: &Cell, name: MetricName) -> bool {
    let is_uncertain = [old, new].iter().all(|cell| cell.budgets.contains_key(&name));
    let is_one_lab = old.sensor_hostnames() == new.sensor_hostnames();
    is_uncertain && !(is_one_lab && counted_sensors(old).eq(counted_sensors(new)))
}

fn counted_sensors(cell: &Cell) -> impl Iterator<Item = (&String, &String)> {
    let sensors = cell.per_sensor.iter().filter(|sensor| sensor.counted);
    sensors.map(|sensor| (&sensor.name, &sensor.description))
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let change = self.change_percent.map(|Change { value, low, high }| {
            let sensors = match (self.with_sensor_error, self.metric.needs(Source::Power)) {
                (true, _) => ", with the sensors' errors",
                (false, true) => ", if both had one sensor",
                (false, false) => "",
            };
            let interval = match self.interval {
                Some(Interval::Paired) => ", paired",
                Some(Interval::Unpaired) => ", unpaired",
                None => "",
            };
            format!("{value:+.1}% ({low:+.1}% to {high:+.1}%{sensors}{interval})")
        });
        let points = self.change_points.map(|delta| delta.to_string());
        let directions = self.right_to_wrong.zip(self.wrong_to_right);
        let directions = directions
            .map(|(lost, gained)| format!("{lost} right to wrong, {gained} wrong to right"));
        let parts = [change, points, directions, self.reason.clone()];
        f.write_str(&parts.into_iter().flatten().join("; "))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
