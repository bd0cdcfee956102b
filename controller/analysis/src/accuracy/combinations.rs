//! Results held against their expected values, within a tolerance.

use std::collections::BTreeMap;

use wattrig_records::{Answer, Combinations, Truth, Values};

use super::{Prediction, ScoreBasis, Scorer, field, marks_of_hits};
use crate::findings::{Finding, FindingCode};
use crate::metrics::{Metric, MetricName, Metrics};

/// `answers.jsonl` has them all.
const MAX_VALUES_SHOWN: usize = 16;

/// The first way in which they differ, if they do.
fn difference(task: &Combinations, ours: &[Values], expected: &[Values]) -> Option<String> {
    let sides = |values: &Values| Vec::from_iter(values.shape.iter().copied().filter(|&n| n != 1));
    task.outputs.iter().zip(ours.iter().zip(expected)).find_map(|(name, (ours, expected))| {
        if sides(ours) != sides(expected) {
            let (is, due) = (&ours.shape, &expected.shape);
            return Some(format!("`{name}` has the shape {is:?}, and {due:?} is expected"));
        }
        // As `numpy.isclose`.
        let is_close = |is: f64, due: f64| {
            let allowed = task.absolute_tolerance + task.relative_tolerance * due.abs();
            is == due || (!expected.exact && due.is_finite() && (is - due).abs() <= allowed)
        };
        let mut pairs = ours.numbers.iter().zip(&expected.numbers).enumerate();
        let (at, (is, due)) = pairs.find(|(_, (is, due))| !is_close(**is, **due))?;
        Some(format!("element {at} of `{name}` is {}, and {} is expected", brief(*is), brief(*due)))
    })
}

fn fault(task: &Combinations, prediction: &Prediction) -> Option<String> {
    match prediction.answer.as_ref().and_then(tensors).zip(truth(prediction)) {
        Some((ours, (_, expected))) => difference(task, ours, expected),
        None => Some("it has no answer".into()),
    }
}

fn tensors(answer: &Answer) -> Option<&[Values]> {
    if let Answer::Tensors(tensors) = answer { Some(tensors) } else { None }
}

fn truth(prediction: &Prediction) -> Option<(&[usize], &[Values])> {
    let Some(Truth::Tensors { values, expected }) = &prediction.truth else { return None };
    Some((values, expected))
}

/// A float32 without the digits that widening gave it.
fn brief(number: f64) -> String {
    if f64::from(number as f32) == number {
        (number as f32).to_string()
    } else {
        number.to_string()
    }
}

impl Scorer for Combinations {
    fn metric_names(&self) -> &'static [MetricName] {
        &[MetricName::WithinTolerance]
    }

    fn sample_noun(&self) -> &'static str {
        if self.by_rows { "row" } else { "combination" }
    }

    fn score(&self, predictions: &[&Prediction]) -> Metrics {
        let right = predictions.iter().filter(|one| fault(self, one).is_none()).count();
        [(MetricName::WithinTolerance, Metric::proportion(right, predictions.len()))].into()
    }

    fn marks(&self, predictions: &[&Prediction]) -> BTreeMap<MetricName, ScoreBasis> {
        let marks = marks_of_hits(predictions, |one| fault(self, one).is_none());
        [(MetricName::WithinTolerance, marks)].into()
    }

    fn agree(&self, ours: &Answer, theirs: &Answer) -> bool {
        let both = tensors(ours).zip(tensors(theirs));
        both.is_some_and(|(ours, theirs)| difference(self, ours, theirs).is_none())
    }

    fn csv_header(&self) -> Vec<String> {
        let inputs = self.inputs.iter().map(|name| format!("input:{name}"));
        let outputs = self.outputs.iter().map(|name| format!("output:{name}"));
        let verdict = ["within_tolerance", "difference"].map(String::from);
        ["result".into()].into_iter().chain(inputs).chain(outputs).chain(verdict).collect()
    }

    fn csv_row(&self, prediction: &Prediction) -> Vec<String> {
        let (values, _) = truth(prediction).unwrap_or_default();
        let outputs = prediction.answer.as_ref().and_then(tensors).unwrap_or_default();
        let shown = |Values { numbers, .. }: &Values| {
            let first = numbers.iter().take(MAX_VALUES_SHOWN).map(|&number| brief(number));
            let more = (numbers.len() > MAX_VALUES_SHOWN).then(|| "…".into());
            first.chain(more).collect::<Vec<_>>().join(" ")
        };
        let (mut row, fault) =
            (vec![prediction.sample.sample_index.to_string()], fault(self, prediction));
        row.extend((0..self.inputs.len()).map(|input| field(values.get(input))));
        row.extend((0..self.outputs.len()).map(|output| field(outputs.get(output).map(shown))));
        row.extend([fault.is_none().to_string(), field(fault)]);
        row
    }

    /// The checked outputs, one after another, as float32.
    fn mlperf_response(&self, _: u32, answer: &Answer) -> Vec<u8> {
        let numbers = tensors(answer).into_iter().flatten().flat_map(|values| &values.numbers);
        numbers.flat_map(|&number| (number as f32).to_le_bytes()).collect()
    }

    /// It voids nothing: the share that was right is what was asked for.
    fn findings(&self, predictions: &[&Prediction]) -> Option<Finding> {
        let mut wrong = predictions.iter().filter_map(|one| Some((one, fault(self, one)?)));
        let (first, why) = wrong.next()?;
        let (count, n, result) = (wrong.count() + 1, predictions.len(), first.sample.sample_index);
        let order = match self.by_rows {
            true => "are in the order of the inputs' rows",
            false => "vary the last input fastest",
        };
        Some(Finding::new(
            FindingCode::ResultsWrong,
            format!("{count} of {n} results are wrong; in result {result}, {why}"),
            format!(
                "check that the expected values {order}, or raise \
                 `absolute_tolerance` (now {}) or `relative_tolerance` (now {}); predictions.csv \
                 lists the results",
                self.absolute_tolerance, self.relative_tolerance
            ),
        ))
    }
}
