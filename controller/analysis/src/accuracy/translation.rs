//! Scores translated sentences against their reference translations, with the BLEU score.
//! A `Prediction` is a sample with its answer and its ground truth. Confidence intervals come from
//! random resamples (the bootstrap), in which sentence `i` is drawn `weights[i]` times.

use std::collections::BTreeMap;

use wattrig_records::{Answer, Translation, Truth};

use super::bleu::{self, NgramCounts};
use super::{Prediction, ScoreData, Scorer, csv_field};
use crate::metrics::{Metric, MetricName, Metrics};
use crate::statistics::Bootstrap;

/// The BLEU score (0 to 1) that unrelated sentences can reach, mainly by sharing punctuation.
const MAX_BLEU_BY_LUCK: f64 = 0.02;

fn text(answer: &Answer) -> Option<&str> {
    if let Answer::Text(text) = answer { Some(text) } else { None }
}

fn reference_text(prediction: &Prediction) -> Option<&str> {
    if let Some(Truth::Text(text)) = &prediction.truth { Some(text) } else { None }
}

fn ngram_counts(prediction: &Prediction) -> Option<NgramCounts> {
    Some(NgramCounts::new(text(prediction.answer.as_ref()?)?, reference_text(prediction)?))
}

impl Scorer for Translation {
    fn metric_names(&self) -> &'static [MetricName] {
        &[MetricName::Bleu]
    }

    fn sample_noun(&self) -> &'static str {
        "sentence"
    }

    fn score(&self, predictions: &[&Prediction]) -> Metrics {
        let counts: Vec<_> = predictions.iter().copied().filter_map(ngram_counts).collect();
        let bleu =
            Metric::resampled(counts.len(), |weights| Some(bleu::corpus_score(&counts, weights)));
        [(MetricName::Bleu, bleu)].into()
    }

    fn data_to_compare(&self, predictions: &[&Prediction]) -> BTreeMap<MetricName, ScoreData> {
        let counts: Vec<_> = predictions.iter().copied().filter_map(ngram_counts).collect();
        let bootstrap =
            Bootstrap::new(counts.len(), |weights| Some(bleu::corpus_score(&counts, weights)));
        bootstrap.map(|bleu| (MetricName::Bleu, ScoreData::Resampled(bleu))).into_iter().collect()
    }

    fn agree(&self, one: &Answer, other: &Answer) -> bool {
        one == other
    }

    fn csv_header(&self) -> Vec<String> {
        ["line", "reference", "translation"].map(String::from).into()
    }

    fn csv_row(&self, prediction: &Prediction) -> Vec<String> {
        let line = u64::from(prediction.sample.sample_index) + 1;
        let translation = prediction.answer.as_ref().and_then(text);
        vec![line.to_string(), csv_field(reference_text(prediction)), csv_field(translation)]
    }

    /// Returns the sentence in UTF-8, as MLPerf logged it for its translation model, GNMT.
    fn mlperf_response(&self, _sample_index: u32, answer: &Answer) -> Vec<u8> {
        text(answer).unwrap_or_default().into()
    }

    fn max_score_by_guessing(&self) -> Option<f64> {
        Some(MAX_BLEU_BY_LUCK)
    }
}
