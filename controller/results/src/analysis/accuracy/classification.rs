//! Top-1 and top-5.

use std::collections::BTreeMap;

use super::{Marks, Prediction, Task, field};
use crate::metrics::{Metric, Metrics, Name};
use crate::records::{Answer, Classification};

/// Wrong preprocessing or numbering leaves a few right answers, but seldom one in twenty.
const MIN_CREDIBLE: f64 = 0.05;

impl Classification {
    /// In the labels' own numbering, the best first.
    fn labels(&self, answer: Option<&Answer>) -> [Option<i64>; 5] {
        let Some(Answer::Classes(classes)) = answer else { return [None; 5] };
        classes.map(|class| Some(i64::from(class?) - self.label_offset))
    }

    /// For top-1 and top-5.
    pub(crate) fn hits(&self, prediction: &Prediction) -> [(Name, bool); 2] {
        let labels = self.labels(prediction.answer.as_ref());
        [(Name::Top1, 1), (Name::Top5, 5)]
            .map(|(name, depth)| (name, labels[..depth].contains(&prediction.sample.label)))
    }
}

impl Task for Classification {
    fn names(&self) -> &'static [Name] {
        &Name::TOP
    }

    fn noun(&self) -> &'static str {
        "image"
    }

    fn score(&self, predictions: &[&Prediction]) -> Metrics {
        let of = |name| {
            let hits = predictions.iter().filter(|one| self.hits(one).contains(&(name, true)));
            (name, Metric::proportion(hits.count(), predictions.len()))
        };
        Name::TOP.map(of).into()
    }

    fn marks(&self, predictions: &[&Prediction]) -> BTreeMap<Name, Marks> {
        let marks = Name::TOP.map(|name| {
            (name, Marks::of_hits(predictions, |one| self.hits(one).contains(&(name, true))))
        });
        marks.into()
    }

    /// A background class has a label below 0, which wraps round and so stays apart from the rest.
    fn restate(&self, answer: Answer) -> Answer {
        Answer::Classes(self.labels(Some(&answer)).map(|label| Some(label? as u32)))
    }

    fn agree(&self, ours: &Answer, theirs: &Answer) -> bool {
        self.labels(Some(ours))[0] == self.labels(Some(theirs))[0]
    }

    fn columns(&self) -> Vec<String> {
        ["file", "label", "top1"].map(String::from).into()
    }

    fn row(&self, Prediction { sample, answer, .. }: &Prediction) -> Vec<String> {
        let best = self.labels(answer.as_ref())[0];
        vec![field(sample.file.as_ref()), field(sample.label), field(best)]
    }

    /// The best label as a float32: what `accuracy-imagenet.py` reads.
    fn response(&self, _: u32, answer: &Answer) -> Vec<u8> {
        let best = self.labels(Some(answer))[0];
        best.map(|label| (label as f32).to_le_bytes().into()).unwrap_or_default()
    }

    fn chance(&self) -> Option<f64> {
        Some((1.0 / self.classes as f64).max(MIN_CREDIBLE))
    }
}
