//! Scores a classifier: how often the right label is its best class (top-1), or among its five
//! best classes (top-5).

use std::collections::BTreeMap;

use wattrig_records::{Answer, Classification};

use super::{Prediction, ScoreData, Scorer, csv_field, right_answer_bits};
use crate::metrics::{Metric, MetricName, Metrics};

pub(super) const TOP_K: [MetricName; 2] = [MetricName::Top1, MetricName::Top5];
/// A top-1 this low counts as guessing, because even wrong preprocessing or labels can reach it.
const USELESS_TOP1: f64 = 0.05;

/// Returns the answer's five best classes in the data set's numbering, with the best class first.
fn predicted_labels(spec: &Classification, answer: Option<&Answer>) -> [Option<i64>; 5] {
    let Some(Answer::Classes(classes)) = answer else { return [None; 5] };
    classes.map(|class| Some(i64::from(class?) - spec.label_offset))
}

/// Returns whether the prediction is right by top-1, and by top-5.
pub fn top_k_hits(spec: &Classification, prediction: &Prediction) -> [(MetricName, bool); 2] {
    let labels = predicted_labels(spec, prediction.answer.as_ref());
    [(MetricName::Top1, 1), (MetricName::Top5, 5)]
        .map(|(name, k)| (name, labels[..k].contains(&prediction.sample.label)))
}

fn is_hit(spec: &Classification, prediction: &Prediction, name: MetricName) -> bool {
    top_k_hits(spec, prediction).contains(&(name, true))
}

impl Scorer for Classification {
    fn metric_names(&self) -> &'static [MetricName] {
        &TOP_K
    }

    fn sample_noun(&self) -> &'static str {
        "image"
    }

    fn score(&self, predictions: &[&Prediction]) -> Metrics {
        let scores = TOP_K.map(|name| {
            let hits = predictions.iter().filter(|prediction| is_hit(self, prediction, name));
            (name, Metric::proportion(hits.count(), predictions.len()))
        });
        scores.into()
    }

    fn data_to_compare(&self, all: &[&Prediction]) -> BTreeMap<MetricName, ScoreData> {
        TOP_K.map(|name| (name, right_answer_bits(all, |one| is_hit(self, one, name)))).into()
    }

    /// Subtracts the label offset. A model's extra class 0 wraps to `u32::MAX`, which is no label.
    fn to_data_classes(&self, answer: Answer) -> Answer {
        Answer::Classes(predicted_labels(self, Some(&answer)).map(|label| Some(label? as u32)))
    }

    fn agree(&self, first: &Answer, second: &Answer) -> bool {
        predicted_labels(self, Some(first))[0] == predicted_labels(self, Some(second))[0]
    }

    fn csv_header(&self) -> Vec<String> {
        ["file", "label", "top1"].map(String::from).into()
    }

    fn csv_row(&self, Prediction { sample, answer, .. }: &Prediction) -> Vec<String> {
        let best = predicted_labels(self, answer.as_ref())[0];
        vec![csv_field(sample.file.as_ref()), csv_field(sample.label), csv_field(best)]
    }

    /// Returns the best label as a float32, which MLPerf's `accuracy-imagenet.py` reads.
    fn mlperf_response(&self, _sample_index: u32, answer: &Answer) -> Vec<u8> {
        let best = predicted_labels(self, Some(answer))[0];
        best.map(|label| (label as f32).to_le_bytes().into()).unwrap_or_default()
    }

    fn max_score_by_guessing(&self) -> Option<f64> {
        Some((1.0 / self.classes as f64).max(USELESS_TOP1))
    }
}
