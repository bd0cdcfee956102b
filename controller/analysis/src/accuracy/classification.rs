//! Top-1 and top-5.

use std::collections::BTreeMap;

use wattrig_records::{Answer, Classification};

use super::{Prediction, ScoreBasis, Scorer, field, marks_of_hits};
use crate::metrics::{Metric, MetricName, Metrics};

/// The metrics of a classifier.
pub(super) const TOP_K: [MetricName; 2] = [MetricName::Top1, MetricName::Top5];
/// Wrong preprocessing or numbering leaves a few right answers, but seldom one in twenty.
const MIN_CREDIBLE: f64 = 0.05;

/// In the labels' own numbering, the best first.
fn labels(task: &Classification, answer: Option<&Answer>) -> [Option<i64>; 5] {
    let Some(Answer::Classes(classes)) = answer else { return [None; 5] };
    classes.map(|class| Some(i64::from(class?) - task.label_offset))
}

/// For top-1 and top-5.
pub fn top_k_hits(task: &Classification, prediction: &Prediction) -> [(MetricName, bool); 2] {
    let labels = labels(task, prediction.answer.as_ref());
    [(MetricName::Top1, 1), (MetricName::Top5, 5)]
        .map(|(name, depth)| (name, labels[..depth].contains(&prediction.sample.label)))
}

impl Scorer for Classification {
    fn metric_names(&self) -> &'static [MetricName] {
        &TOP_K
    }

    fn sample_noun(&self) -> &'static str {
        "image"
    }

    fn score(&self, predictions: &[&Prediction]) -> Metrics {
        let of = |name| {
            let hits =
                predictions.iter().filter(|one| top_k_hits(self, one).contains(&(name, true)));
            (name, Metric::proportion(hits.count(), predictions.len()))
        };
        TOP_K.map(of).into()
    }

    fn marks(&self, predictions: &[&Prediction]) -> BTreeMap<MetricName, ScoreBasis> {
        let marks = TOP_K.map(|name| {
            (name, marks_of_hits(predictions, |one| top_k_hits(self, one).contains(&(name, true))))
        });
        marks.into()
    }

    /// A background class has a label below 0, which wraps round and so stays apart from the rest.
    fn restate(&self, answer: Answer) -> Answer {
        Answer::Classes(labels(self, Some(&answer)).map(|label| Some(label? as u32)))
    }

    fn agree(&self, ours: &Answer, theirs: &Answer) -> bool {
        labels(self, Some(ours))[0] == labels(self, Some(theirs))[0]
    }

    fn csv_header(&self) -> Vec<String> {
        ["file", "label", "top1"].map(String::from).into()
    }

    fn csv_row(&self, Prediction { sample, answer, .. }: &Prediction) -> Vec<String> {
        let best = labels(self, answer.as_ref())[0];
        vec![field(sample.file.as_ref()), field(sample.label), field(best)]
    }

    /// The best label as a float32: what `accuracy-imagenet.py` reads.
    fn mlperf_response(&self, _: u32, answer: &Answer) -> Vec<u8> {
        let best = labels(self, Some(answer))[0];
        best.map(|label| (label as f32).to_le_bytes().into()).unwrap_or_default()
    }

    fn chance(&self) -> Option<f64> {
        Some((1.0 / self.classes as f64).max(MIN_CREDIBLE))
    }
}
