//! Scores a model's answers. A [`Prediction`] is a sample with its answer and its ground truth.

mod bleu;
mod classification;
pub mod coco;
mod combinations; // Samples that combine one ready-made tensor for each input of the model.
mod detection;
mod near_chance;
pub mod paired;
mod predictions;
mod preprocessing;
mod reference;
mod translation;

use std::collections::BTreeMap;
use std::path::Path;

use classification::TOP_K;
pub use classification::top_k_hits;
pub use detection::map_score_of_image;
use fixedbitset::FixedBitSet;
use itertools::Itertools;
pub use predictions::{Prediction, Predictions, read_answers};
pub(crate) use reference::compare_with_reference;
use wattrig_loadgen::Settings;
use wattrig_records::{Answer, FolderError, RunRecord, Scoring};

use crate::findings::{Finding, FindingCode};
use crate::metrics::{MetricName, Metrics, Source};
use crate::notation::count_of;
use crate::results::{Run, ScoreData, SubsetAccuracy};

/// Scores the answers of one kind of workload, such as classification.
pub trait Scorer {
    /// Returns the names of the metrics that `score` gives. The main score is first.
    fn metric_names(&self) -> &'static [MetricName];
    /// Returns the word for one sample in messages, such as `image`.
    fn sample_noun(&self) -> &'static str;
    /// Computes the metrics. Every prediction must have an answer.
    fn score(&self, predictions: &[&Prediction]) -> Metrics;
    /// Returns the data behind each score, such as which samples were right, to compare two cells.
    fn data_to_compare(&self, predictions: &[&Prediction]) -> BTreeMap<MetricName, ScoreData>;
    /// Whether two answers count as equal: the same top class, or values within a tolerance.
    fn agree(&self, first: &Answer, second: &Answer) -> bool;
    fn csv_header(&self) -> Vec<String>; // The header of `predictions.csv`.
    fn csv_row(&self, prediction: &Prediction) -> Vec<String>;
    /// Returns the bytes that MLPerf's accuracy log holds for an answer.
    fn mlperf_response(&self, sample_index: u32, answer: &Answer) -> Vec<u8>;

    fn main_metric(&self) -> MetricName {
        self.metric_names()[0]
    }

    /// Converts an answer to the data set's class numbers, so that two models can be compared.
    fn to_data_classes(&self, answer: Answer) -> Answer {
        answer
    }

    /// A main score up to this counts as no better than guessing. `None` turns off that check.
    fn max_score_by_guessing(&self) -> Option<f64> {
        None
    }

    /// Runs the check that is specific to this kind of workload.
    fn check(&self, _: &[&Prediction]) -> Option<Finding> {
        None
    }
}

pub fn scorer_for(scoring: &Scoring) -> &dyn Scorer {
    match scoring {
        Scoring::Classification(scorer) => scorer,
        Scoring::Detection(scorer) => scorer,
        Scoring::Translation(scorer) => scorer,
        // The user's files give the model's input tensors, and the output tensors to expect.
        Scoring::Combinations(scorer) => scorer,
    }
}

/// Returns the metrics that the run's accuracy pass gives, with a value or void.
pub(crate) fn accuracy_metrics(record: &RunRecord) -> Vec<MetricName> {
    // The answerer is the real device that answers in place of a simulated stick.
    let data = record.answerer.as_ref().map_or(&record.data, |answerer| &answerer.data);
    let mut names = match &data.scoring {
        Some(scoring) => scorer_for(scoring).metric_names().to_vec(),
        None => TOP_K.to_vec(), // Nothing can be scored, so top-1 and top-5 are reported as void.
    };
    if record.params.get("reference").is_some_and(|device| !device.is_null()) {
        names.extend(MetricName::needing(Source::ReferenceAnswers));
    }
    names
}

fn right_answer_bits(all: &[&Prediction], is_right: impl Fn(&Prediction) -> bool) -> ScoreData {
    let mut hits = FixedBitSet::with_capacity(all.len());
    for (index, prediction) in all.iter().enumerate() {
        hits.set(index, is_right(prediction));
    }
    ScoreData::Hits(hits)
}

/// Adds the metrics and findings of the accuracy pass in `folder` to `run`.
pub fn score(
    run: &mut Run,
    record: &RunRecord,
    settings: &Settings,
    predictions: Option<&Predictions>,
    folder: &Path,
) -> Result<(), FolderError> {
    run.void(&accuracy_metrics(record)); // Each metric stays void unless it gets a value below.
    let Some(predictions) = predictions else {
        run.findings.push(cannot_score_finding(record, "no accuracy was measured"));
        return Ok(());
    };
    run.set(MetricName::PostprocessMeanNs, predictions.postprocess_mean_ns.map(f64::round));
    run.findings.extend(answerer_finding(record));
    run.findings.extend(preprocessing::findings(record, predictions.scorer));

    let expected = record.data.samples.min(settings.accuracy_sample_count.unwrap_or(usize::MAX));
    if let Some(mut finding) = check_all_answered(predictions, expected) {
        if settings.issue_same_index.is_some() {
            let help = "turn off `loadgen.performance_issue_same`, which sends only one sample";
            finding.help = help.into();
        }
        run.findings.push(finding.affecting(&accuracy_metrics(record)));
        return Ok(());
    }
    let scorer = predictions.scorer;
    let all = predictions.borrow_each();
    run.metrics.extend(scorer.score(&all));
    // The samples may be split into random subsets, which are also scored separately.
    for subset in 0..predictions.subset_count {
        let members = predictions.all.iter().filter(|one| one.subset == Some(subset)).collect_vec();
        run.per_subset.push(SubsetAccuracy { subset, metrics: scorer.score(&members) });
    }
    run.findings.extend(scorer.check(&all));
    run.findings.extend(near_chance::check(record, predictions, &run.metrics, folder)?);
    Ok(())
}

/// Returns a finding unless exactly `expected` samples have a readable answer.
fn check_all_answered(predictions: &Predictions, expected: usize) -> Option<Finding> {
    let answers = predictions.all.iter().filter_map(|prediction| prediction.answer.as_ref());
    let reasons = answers.clone().filter_map(Answer::why_unreadable).collect_vec();
    let answered = answers.count() - reasons.len();
    let why = reasons.first().map(|why| format!(" that could be read: {why}")).unwrap_or_default();
    let samples = count_of(expected, predictions.scorer.sample_noun());
    let message = format!("only {answered} of {samples} got an answer{why}");
    let help = "check the model's outputs, and that its numbers do not overflow; predictions.csv \
                lists the samples";
    (answered != expected).then(|| Finding::new(FindingCode::AnswersMissing, message, help))
}

/// Returns a finding if another device gave the answers in place of a simulated stick.
fn answerer_finding(record: &RunRecord) -> Option<Finding> {
    let answerer = record.answerer.as_ref()?;
    let message = format!(
        "a simulated stick gives no answers: the answers come from `{}`, running {}",
        answerer.device.name, answerer.model.name
    );
    let help = "a real stick computes differently, so its accuracy may differ";
    let finding = Finding::new(FindingCode::AnswersBorrowed, message, help);
    Some(finding.affecting(&accuracy_metrics(record)))
}

/// Explains why the run's answers cannot be scored. `effect` says what the user therefore lacks.
pub(crate) fn cannot_score_finding(record: &RunRecord, effect: &str) -> Finding {
    let (why, help) = if record.devices.iter().any(|device| device.simulated) {
        let help = "choose a real device with -d, or name one in the key `answers_from`";
        ("a simulated stick gives no answers", help)
    } else if !record.model.trained {
        ("a built-in model has random weights", "give the file of a trained model")
    } else {
        ("random inputs have no labels", "give labelled data with --data")
    };
    Finding::new(FindingCode::NoAccuracy, format!("{effect}: {why}"), help).affecting(&TOP_K)
}

fn csv_field(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
