//! Scores translated sentences against their reference translations, with the BLEU score.
//! A `Prediction` is a sample with its answer and its ground truth. Confidence intervals come from
//! random resamples (the bootstrap), in which sentence `i` is drawn `weights[i]` times.

use std::collections::BTreeMap;

use wattrig_records::{Answer, Translation, Truth};

use super::bleu::{self, SentenceCounts};
use super::{Prediction, ScoreBasis, Scorer, csv_field};
use crate::metrics::{Metric, MetricName, Metrics};
use crate::statistics::Bootstrap;

/// The BLEU score (0 to 1) that unrelated sentences can reach, mainly by sharing punctuation.
const CHANCE_BLEU: f64 = 0.02;

fn text(answer: &Answer) -> Option<&str> {
    if let Answer::Text(text) = answer { Some(text) } else { None }
}

fn reference(prediction: &Prediction) -> Option<&str> {
    if let Some(Truth::Text(text)) = &prediction.truth { Some(text) } else { None }
}

fn sentence_counts(prediction: &Prediction) -> Option<SentenceCounts> {
    Some(SentenceCounts::new(text(prediction.answer.as_ref()?)?, reference(prediction)?))
}

impl Scorer for Translation {
    fn metric_names(&self) -> &'static [MetricName] {
        &[MetricName::Bleu]
    }

    fn sample_noun(&self) -> &'static str {
        "sentence"
    }

    fn score(&self, predictions: &[&Prediction]) -> Metrics {
        let counts: Vec<_> = predictions.iter().copied().filter_map(sentence_counts).collect();
        let bleu =
            Metric::resampled(counts.len(), |weights| Some(bleu::corpus_score(&counts, weights)));
        [(MetricName::Bleu, bleu)].into()
    }

    fn score_bases(&self, predictions: &[&Prediction]) -> BTreeMap<MetricName, ScoreBasis> {
        let counts: Vec<_> = predictions.iter().copied().filter_map(sentence_counts).collect();
        let bootstrap =
            Bootstrap::new(counts.len(), |weights| Some(bleu::corpus_score(&counts, weights)));
        bootstrap.map(|bleu| (MetricName::Bleu, ScoreBasis::Resampled(bleu))).into_iter().collect()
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
        vec![line.to_string(), csv_field(reference(prediction)), csv_field(translation)]
    }

    /// Returns the sentence in UTF-8, as MLPerf logged it for its translation model, GNMT.
    fn mlperf_response(&self, _: u32, answer: &Answer) -> Vec<u8> {
        text(answer).unwrap_or_default().into()
    }

    fn chance_score(&self) -> Option<f64> {
        Some(CHANCE_BLEU)
    }
}
