//! Sentences, held against their references.

use std::collections::BTreeMap;

use wattrig_records::{Answer, Translation, Truth};

use super::bleu::{self, Counts};
use super::{Prediction, ScoreBasis, Scorer, field};
use crate::metrics::{Metric, MetricName, Metrics};
use crate::statistics::Bootstrap;

/// Unrelated sentences share their punctuation and little else.
const MIN_CREDIBLE: f64 = 0.02;

fn text(answer: &Answer) -> Option<&str> {
    if let Answer::Text(text) = answer { Some(text) } else { None }
}

fn reference(prediction: &Prediction) -> Option<&str> {
    if let Some(Truth::Text(text)) = &prediction.truth { Some(text) } else { None }
}

fn count(prediction: &Prediction) -> Option<Counts> {
    Some(Counts::new(text(prediction.answer.as_ref()?)?, reference(prediction)?))
}

impl Scorer for Translation {
    fn metric_names(&self) -> &'static [MetricName] {
        &[MetricName::Bleu]
    }

    fn sample_noun(&self) -> &'static str {
        "sentence"
    }

    fn score(&self, predictions: &[&Prediction]) -> Metrics {
        let counts: Vec<Counts> = predictions.iter().copied().filter_map(count).collect();
        let figure = |weights: &[u32]| Some(bleu::of_corpus(&counts, weights));
        [(MetricName::Bleu, Metric::resampled(counts.len(), figure))].into()
    }

    fn marks(&self, predictions: &[&Prediction]) -> BTreeMap<MetricName, ScoreBasis> {
        let counts: Vec<Counts> = predictions.iter().copied().filter_map(count).collect();
        let bootstrap =
            Bootstrap::new(counts.len(), |weights| Some(bleu::of_corpus(&counts, weights)));
        bootstrap.map(|bleu| (MetricName::Bleu, ScoreBasis::Resampled(bleu))).into_iter().collect()
    }

    fn agree(&self, ours: &Answer, theirs: &Answer) -> bool {
        ours == theirs
    }

    fn csv_header(&self) -> Vec<String> {
        ["line", "reference", "translation"].map(String::from).into()
    }

    fn csv_row(&self, prediction: &Prediction) -> Vec<String> {
        let line = u64::from(prediction.sample.sample_index) + 1;
        let translation = prediction.answer.as_ref().and_then(text);
        vec![line.to_string(), field(reference(prediction)), field(translation)]
    }

    /// UTF-8, as MLPerf logged GNMT's.
    fn mlperf_response(&self, _: u32, answer: &Answer) -> Vec<u8> {
        text(answer).unwrap_or_default().into()
    }

    fn chance(&self) -> Option<f64> {
        Some(MIN_CREDIBLE)
    }
}
