//! Scores a model's output tensors against expected values. Each input has a list of tensors. A
//! sample is any combination of one tensor from each list, or with `by_rows`, tensor N of each.
//! In messages and in `predictions.csv`, "result N" means the outputs of sample N.

use std::collections::BTreeMap;

use itertools::{Itertools, chain, izip};
use wattrig_records::{Answer, Combinations, TensorValues, Truth};

use super::{Prediction, ScoreData, Scorer, csv_field, right_answer_bits};
use crate::findings::{Finding, FindingCode};
use crate::metrics::{Metric, MetricName, Metrics};

/// The most values of one output that `predictions.csv` shows. `answers.jsonl` has all the values.
const MAX_VALUES_SHOWN: usize = 16;

/// Describes the first difference between the outputs and the expected values, if there is one.
fn first_difference(
    spec: &Combinations,
    outputs: &[TensorValues],
    expected: &[TensorValues],
) -> Option<String> {
    for (name, output, wanted) in izip!(&spec.outputs, outputs, expected) {
        if !squeezed_shape(output).eq(squeezed_shape(wanted)) {
            let [actual, wanted] = [&output.shape, &wanted.shape];
            return Some(format!("`{name}` has the shape {actual:?}, and {wanted:?} is expected"));
        }
        for (index, &actual, &correct) in izip!(0_usize.., &output.numbers, &wanted.numbers) {
            // The rule of `numpy.isclose`. Integers (`wanted.exact`) get no tolerance.
            let tolerance = spec.absolute_tolerance + spec.relative_tolerance * correct.abs();
            let is_close = correct.is_finite() && (actual - correct).abs() <= tolerance;
            if actual != correct && (wanted.exact || !is_close) {
                let [actual, correct] = [actual, correct].map(shortest_text);
                return Some(format!(
                    "element {index} of `{name}` is {actual}, and {correct} is expected"
                ));
            }
        }
    }
    None
}

/// Returns the tensor's dimensions, except the dimensions of size 1.
fn squeezed_shape(values: &TensorValues) -> impl Iterator<Item = &usize> {
    values.shape.iter().filter(|&&size| size != 1)
}

fn why_wrong(spec: &Combinations, prediction: &Prediction) -> Option<String> {
    match (prediction.answer.as_ref().and_then(tensors), &prediction.truth) {
        (Some(outputs), Some(Truth::Tensors { expected, .. })) => {
            first_difference(spec, outputs, expected)
        }
        _ => Some("it has no answer".into()),
    }
}

fn tensors(answer: &Answer) -> Option<&[TensorValues]> {
    if let Answer::Tensors(tensors) = answer { Some(tensors) } else { None }
}

/// Formats a number. A float32 value loses the extra digits that it got as a float64.
fn shortest_text(number: f64) -> String {
    let float32 = number as f32;
    if f64::from(float32) == number { float32.to_string() } else { number.to_string() }
}

fn first_values_text(TensorValues { numbers, .. }: &TensorValues) -> String {
    let text = numbers.iter().take(MAX_VALUES_SHOWN).copied().map(shortest_text).join(" ");
    if numbers.len() > MAX_VALUES_SHOWN { text + " …" } else { text }
}

impl Scorer for Combinations {
    fn metric_names(&self) -> &'static [MetricName] {
        &[MetricName::WithinTolerance]
    }

    fn sample_noun(&self) -> &'static str {
        if self.by_rows { "row" } else { "combination" }
    }

    fn score(&self, predictions: &[&Prediction]) -> Metrics {
        let right = predictions.iter().filter(|one| why_wrong(self, one).is_none()).count();
        [(MetricName::WithinTolerance, Metric::proportion(right, predictions.len()))].into()
    }

    fn data_to_compare(&self, predictions: &[&Prediction]) -> BTreeMap<MetricName, ScoreData> {
        let hits = right_answer_bits(predictions, |one| why_wrong(self, one).is_none());
        [(MetricName::WithinTolerance, hits)].into()
    }

    fn agree(&self, first: &Answer, second: &Answer) -> bool {
        let both = tensors(first).zip(tensors(second));
        both.is_some_and(|(first, second)| first_difference(self, first, second).is_none())
    }

    fn csv_header(&self) -> Vec<String> {
        let inputs = self.inputs.iter().map(|name| format!("input:{name}"));
        let outputs = self.outputs.iter().map(|name| format!("output:{name}"));
        let outcome = ["within_tolerance", "difference"].map(String::from);
        chain!(["result".into()], inputs, outputs, outcome).collect()
    }

    fn csv_row(&self, prediction: &Prediction) -> Vec<String> {
        let input_indices = match &prediction.truth {
            Some(Truth::Tensors { values, .. }) => values.as_slice(), // An index in each list.
            _ => &[],
        };
        let outputs = prediction.answer.as_ref().and_then(tensors).unwrap_or_default();
        let mut row = vec![prediction.sample.sample_index.to_string()];
        row.extend((0..self.inputs.len()).map(|i| csv_field(input_indices.get(i))));
        let texts = (0..self.outputs.len()).map(|i| outputs.get(i).map(first_values_text));
        row.extend(texts.map(csv_field));
        let why = why_wrong(self, prediction);
        row.extend([why.is_none().to_string(), csv_field(why)]);
        row
    }

    /// Returns the answer for MLPerf's accuracy log: all its values in order, as float32.
    fn mlperf_response(&self, _sample_index: u32, answer: &Answer) -> Vec<u8> {
        let numbers = tensors(answer).into_iter().flatten().flat_map(|values| &values.numbers);
        numbers.flat_map(|&number| (number as f32).to_le_bytes()).collect()
    }

    /// Reports the wrong results. This voids no metric.
    fn check(&self, predictions: &[&Prediction]) -> Option<Finding> {
        let mut wrong = predictions.iter().filter_map(|one| Some((one, why_wrong(self, one)?)));
        let (first, why) = wrong.next()?;
        let count = wrong.count() + 1;
        let total = predictions.len();
        let index = first.sample.sample_index;
        let order = match self.by_rows {
            true => "are in the order of the inputs' rows",
            false => "are in the order of nested loops, with the last input in the innermost loop",
        };
        let message = format!("{count} of {total} results are wrong; in result {index}, {why}");
        let help = format!(
            "check that the expected values {order}, or raise `absolute_tolerance` (now {}) or \
             `relative_tolerance` (now {}); predictions.csv lists the results",
            self.absolute_tolerance, self.relative_tolerance
        );
        Some(Finding::new(FindingCode::ResultsWrong, message, help))
    }
}
