//! How right a model's answers were. Each kind of workload is a [`Task`].

mod bleu;
mod classification;
pub mod coco;
mod combinations;
mod detection;
pub(super) mod paired;
mod predictions;
mod preprocessing;
mod reference;
mod suspects;
mod translation;

use std::collections::BTreeMap;
use std::path::Path;

use paired::Marks;
pub(crate) use predictions::{Prediction, Predictions, read_answers};
pub(super) use reference::hold_against;
use wattrig_loadgen::Settings;

use crate::FolderError;
use crate::metrics::{Metrics, Name};
use crate::records::{Answer, RunRecord, Scoring};
use crate::results::{Finding, Run, Subset};
use crate::summary::counted;

pub(super) const BORROWED: &str = "answers-borrowed";
pub(super) const NEAR_CHANCE: &str = "accuracy-near-chance";
pub(super) const DISAGREE: &str = "answers-disagree";
const MISSING: &str = "answers-missing";

pub(crate) trait Task {
    /// Its metrics, the headline first.
    fn names(&self) -> &'static [Name];
    /// What one of its samples is.
    fn noun(&self) -> &'static str;
    /// Each of them has an answer.
    fn score(&self, predictions: &[&Prediction]) -> Metrics;
    /// What each score is made from, for its paired interval.
    fn marks(&self, predictions: &[&Prediction]) -> BTreeMap<Name, Marks>;
    /// Whether two devices gave as good as the same answer.
    fn agree(&self, ours: &Answer, theirs: &Answer) -> bool;
    /// The header of `predictions.csv`.
    fn columns(&self) -> Vec<String>;
    fn row(&self, prediction: &Prediction) -> Vec<String>;
    /// What MLPerf's accuracy log holds for an answer.
    fn response(&self, sample_index: u32, answer: &Answer) -> Vec<u8>;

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

impl Scoring {
    pub(crate) fn task(&self) -> &dyn Task {
        match self {
            Self::Classification(task) => task,
            Self::Detection(task) => task,
            Self::Translation(task) => task,
            Self::Combinations(task) => task,
        }
    }
}

impl RunRecord {
    /// What its accuracy pass gives, or would have given.
    pub(crate) fn accuracy_names(&self) -> Vec<Name> {
        let data = self.answerer.as_ref().map_or(&self.data, |answerer| &answerer.data);
        let own = data.scoring.as_ref().map_or(Name::TOP.as_slice(), |one| one.task().names());
        let is_held = self.params.get("reference").is_some_and(|device| !device.is_null());
        [own, if is_held { &Name::AGAINST_REFERENCE } else { &[] }].concat()
    }
}

pub(super) fn score(
    run: &mut Run,
    record: &RunRecord,
    settings: &Settings,
    predictions: Option<&Predictions>,
    folder: &Path,
) -> Result<(), FolderError> {
    run.void(&record.accuracy_names());
    let Some(predictions) = predictions else {
        run.findings.push(unscored(record, "there is no accuracy"));
        return Ok(());
    };
    run.set(Name::PostprocessMeanNs, predictions.postprocess_mean_ns.map(f64::round));
    run.findings.extend(borrowed(record));
    run.findings.extend(preprocessing::findings(record, predictions.task));

    let n = record.data.samples.min(settings.accuracy_sample_count.unwrap_or(usize::MAX));
    if let Some(mut finding) = missing(predictions, n, &record.accuracy_names()) {
        if settings.issue_same_index.is_some() {
            finding.help =
                "turn off `loadgen.performance_issue_same`, which issues only one of each set"
                    .into();
        }
        run.findings.push(finding);
        return Ok(());
    }
    let (task, all) = (predictions.task, predictions.select(|_| true));
    run.metrics.extend(task.score(&all));
    let of_subset = |subset| Subset {
        subset,
        metrics: task.score(&predictions.select(|one| one.subset == Some(subset))),
    };
    run.per_subset = (0..predictions.subsets).map(of_subset).collect();
    run.findings.extend(task.findings(&all));
    run.findings.extend(suspects::near_chance(record, predictions, &run.metrics, folder)?);
    Ok(())
}

fn missing(predictions: &Predictions, n: usize, at_stake: &[Name]) -> Option<Finding> {
    let answers = || predictions.all.iter().filter_map(|prediction| prediction.answer.as_ref());
    let reasons: Vec<&String> = answers().filter_map(Answer::why_unreadable).collect();
    let answered = answers().count() - reasons.len();
    let why = reasons.first().map(|why| format!(" that could be read: {why}")).unwrap_or_default();
    (answered != n).then(|| {
        Finding::invalid(
            MISSING,
            at_stake,
            format!("only {answered} of {} got an answer{why}", counted(n, predictions.task.noun())),
            "check the model's outputs, and that it does not overflow; predictions.csv lists the samples",
        )
    })
}

impl Answer {
    fn why_unreadable(&self) -> Option<&String> {
        if let Self::Unreadable(why) = self { Some(why) } else { None }
    }
}

fn borrowed(record: &RunRecord) -> Option<Finding> {
    let answerer = record.answerer.as_ref()?;
    Some(Finding::warning(
        BORROWED,
        &record.accuracy_names(),
        format!(
            "a simulated stick gives no answers: these are of `{}`, running {}",
            answerer.device.name, answerer.model.name
        ),
        "a real stick's arithmetic differs, and so may its accuracy",
    ))
}

pub(super) fn unscored(record: &RunRecord, what: &str) -> Finding {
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
    Finding::warning("no-accuracy", &Name::TOP, format!("{what}: {why}"), help)
}

/// An empty field where there is no value.
fn field(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
