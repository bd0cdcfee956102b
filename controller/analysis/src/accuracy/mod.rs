//! How right a model's answers were. Each kind of workload is a [`Scorer`].

mod bleu;
mod classification;
pub mod coco;
mod combinations;
mod detection;
pub mod paired;
mod predictions;
mod preprocessing;
mod reference;
mod suspects;
mod translation;

use std::collections::BTreeMap;
use std::path::Path;

use classification::TOP_K;
use fixedbitset::FixedBitSet;
use wattrig_loadgen::Settings;
use wattrig_records::{Answer, FolderError, RunRecord, Scoring};

use crate::findings::{Finding, FindingCode};
use crate::metrics::{MetricName, Metrics, Source};
use crate::notation::counted;
use crate::results::{Run, ScoreBasis, SubsetAccuracy};

pub use classification::top_k_hits;
pub use detection::precision_on;
pub use predictions::{Prediction, Predictions, read_answers};
pub(crate) use reference::hold_against;

pub trait Scorer {
    /// Its metrics, the headline first.
    fn metric_names(&self) -> &'static [MetricName];
    /// What one of its samples is.
    fn sample_noun(&self) -> &'static str;
    /// Each of them has an answer.
    fn score(&self, predictions: &[&Prediction]) -> Metrics;
    /// What each score is made from, for its paired interval.
    fn marks(&self, predictions: &[&Prediction]) -> BTreeMap<MetricName, ScoreBasis>;
    /// Whether two devices gave as good as the same answer.
    fn agree(&self, ours: &Answer, theirs: &Answer) -> bool;
    /// The header of `predictions.csv`.
    fn csv_header(&self) -> Vec<String>;
    fn csv_row(&self, prediction: &Prediction) -> Vec<String>;
    /// What MLPerf's accuracy log holds for an answer.
    fn mlperf_response(&self, sample_index: u32, answer: &Answer) -> Vec<u8>;

    /// The answer in the data's own terms, so that it can agree with that of another model.
    fn restate(&self, answer: Answer) -> Answer {
        answer
    }

    /// The score up to which the model may as well have guessed.
    fn chance(&self) -> Option<f64> {
        None
    }

    fn findings(&self, _: &[&Prediction]) -> Option<Finding> {
        None
    }
}

/// Returns the task that scores answers as `scoring` says.
pub fn scorer_for(scoring: &Scoring) -> &dyn Scorer {
    match scoring {
        Scoring::Classification(task) => task,
        Scoring::Detection(task) => task,
        Scoring::Translation(task) => task,
        Scoring::Combinations(task) => task,
    }
}

/// Returns the metrics that the run's accuracy pass gives, or would have given.
pub(crate) fn accuracy_names(record: &RunRecord) -> Vec<MetricName> {
    let data = record.answerer.as_ref().map_or(&record.data, |answerer| &answerer.data);
    let mut names = match &data.scoring {
        Some(scoring) => scorer_for(scoring).metric_names().to_vec(),
        None => TOP_K.to_vec(),
    };
    if record.params.get("reference").is_some_and(|device| !device.is_null()) {
        names.extend(MetricName::needing(Source::ReferenceAnswers));
    }
    names
}

/// Marks which of the predictions are right.
fn marks_of_hits(
    predictions: &[&Prediction],
    is_right: impl Fn(&Prediction) -> bool,
) -> ScoreBasis {
    let mut hits = FixedBitSet::with_capacity(predictions.len());
    for (place, prediction) in predictions.iter().enumerate() {
        hits.set(place, is_right(prediction));
    }
    ScoreBasis::Hits(hits)
}

pub fn score(
    run: &mut Run,
    record: &RunRecord,
    settings: &Settings,
    predictions: Option<&Predictions>,
    folder: &Path,
) -> Result<(), FolderError> {
    run.void(&accuracy_names(record));
    let Some(predictions) = predictions else {
        run.findings.push(unscored(record, "there is no accuracy"));
        return Ok(());
    };
    run.set(MetricName::PostprocessMeanNs, predictions.postprocess_mean_ns.map(f64::round));
    run.findings.extend(borrowed(record));
    run.findings.extend(preprocessing::findings(record, predictions.scorer));

    let n = record.data.samples.min(settings.accuracy_sample_count.unwrap_or(usize::MAX));
    if let Some(mut finding) = missing(predictions, n, &accuracy_names(record)) {
        if settings.issue_same_index.is_some() {
            finding.help =
                "turn off `loadgen.performance_issue_same`, which issues only one of each set"
                    .into();
        }
        run.findings.push(finding);
        return Ok(());
    }
    let (task, all) = (predictions.scorer, predictions.select(|_| true));
    run.metrics.extend(task.score(&all));
    let of_subset = |subset| SubsetAccuracy {
        subset,
        metrics: task.score(&predictions.select(|one| one.subset == Some(subset))),
    };
    run.per_subset = (0..predictions.subsets).map(of_subset).collect();
    run.findings.extend(task.findings(&all));
    run.findings.extend(suspects::near_chance(record, predictions, &run.metrics, folder)?);
    Ok(())
}

fn missing(predictions: &Predictions, n: usize, at_stake: &[MetricName]) -> Option<Finding> {
    let answers = || predictions.all.iter().filter_map(|prediction| prediction.answer.as_ref());
    let reasons: Vec<&String> = answers().filter_map(Answer::why_unreadable).collect();
    let answered = answers().count() - reasons.len();
    let why = reasons.first().map(|why| format!(" that could be read: {why}")).unwrap_or_default();
    (answered != n).then(|| {
        Finding::new(FindingCode::AnswersMissing, format!("only {answered} of {} got an answer{why}", counted(n, predictions.scorer.sample_noun())), "check the model's outputs, and that it does not overflow; predictions.csv lists the samples").only_metrics(at_stake)
    })
}

fn borrowed(record: &RunRecord) -> Option<Finding> {
    let answerer = record.answerer.as_ref()?;
    Some(
        Finding::new(
            FindingCode::AnswersBorrowed,
            format!(
                "a simulated stick gives no answers: these are of `{}`, running {}",
                answerer.device.name, answerer.model.name
            ),
            "a real stick's arithmetic differs, and so may its accuracy",
        )
        .only_metrics(&accuracy_names(record)),
    )
}

pub fn unscored(record: &RunRecord, what: &str) -> Finding {
    let (why, help) = if record.devices.iter().any(|device| device.simulated) {
        (
            "a simulated stick gives no answers",
            "choose a real device with -d, or have one answer for it with `answers_from`",
        )
    } else if !record.model.trained {
        ("a built-in model has random weights", "give the file of a trained model")
    } else {
        ("random inputs have no labels", "give labelled data with --data")
    };
    Finding::new(FindingCode::NoAccuracy, format!("{what}: {why}"), help).only_metrics(&TOP_K)
}

/// An empty field where there is no value.
fn field(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
