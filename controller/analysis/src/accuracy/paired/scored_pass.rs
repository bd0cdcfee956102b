//! An accuracy pass's answers, read from the records to be compared with another's.

use std::collections::BTreeMap;

use wattrig_records::{ACCURACY, Answer, Folder, FolderError, REFERENCE, RunRecord, Scoring};
use wattrig_types::Sha256;

use crate::accuracy::{Prediction, Predictions, scorer_for};
use crate::metrics::MetricName;
use crate::results::{AnswerChanges, Cell, PairedDifference, SampleSet, ScoreBasis, Scorecard};

pub struct ScoredPass {
    /// The device that gave the answers, or the first of a pool.
    pub(super) device: String,
    pub(super) scorecard: Scorecard,
    scoring: Scoring,
    /// In the order of the data, and in the data's own numbering. A `Vec` would keep the far
    /// larger allocation of the predictions that it was collected from.
    answers: Box<[Option<Answer>]>,
}

impl ScoredPass {
    /// The pass that gave the cell its accuracy. `None` if the accuracy is missing or void.
    pub fn of_cell(folder: &Folder, cell: &Cell) -> Result<Option<Self>, FolderError> {
        let Some(score) = cell.main_score() else { return Ok(None) };
        let Some(record) = run_with(folder, cell, score)? else { return Ok(None) };
        Self::read(folder, cell, record.answering(), ACCURACY)
    }

    /// The pass of the cell's `reference`. `None` if its accuracy is missing or void.
    pub(super) fn of_reference(folder: &Folder, cell: &Cell) -> Result<Option<Self>, FolderError> {
        let Some(record) = run_with(folder, cell, MetricName::ReferenceAccuracy)? else {
            return Ok(None);
        };
        let referring = RunRecord { answerer: record.reference.clone(), ..record };
        Self::read(folder, cell, referring.answering(), REFERENCE)
    }

    fn read(
        folder: &Folder,
        cell: &Cell,
        record: RunRecord,
        pass: &str,
    ) -> Result<Option<Self>, FolderError> {
        let Some((scoring, device)) = record.data.scoring.zip(record.devices.first()) else {
            return Ok(None);
        };
        let path = folder.run_path(record.cell, record.repeat).join(pass);
        let predictions = Predictions::read(&scoring, &path)?;
        let scorecard = scorecard_of(&predictions, cell.data_digest);
        let answers = predictions.all.into_iter().map(|prediction| prediction.answer);
        let answers = answers.map(|answer| Some(scorer_for(&scoring).restate(answer?))).collect();
        Ok(Some(Self { device: device.name.clone(), scorecard, scoring, answers }))
    }

    /// It is empty unless both scored the same samples.
    pub fn differences_from(&self, baseline: &Self) -> BTreeMap<MetricName, PairedDifference> {
        let names = scorer_for(&self.scoring).metric_names().iter();
        let differences = names.filter_map(|&name| {
            Some((name, self.scorecard.difference_from(&baseline.scorecard, name)?))
        });
        differences.collect()
    }

    /// `None` unless both scored the same samples.
    pub fn changes_from(&self, baseline: &Self) -> Option<AnswerChanges> {
        if !self.scorecard.has_samples_of(&baseline.scorecard) {
            return None;
        }
        let samples = self.answers.len();
        let differing = (0..samples).filter(|&place| !self.agrees_with(baseline, place));
        let headline = scorer_for(&self.scoring).metric_names()[0];
        let marks = [baseline, self].map(|pass| pass.scorecard.marks.get(&headline));
        let [Some(ScoreBasis::Hits(old)), Some(ScoreBasis::Hits(new))] = marks else {
            return Some(AnswerChanges {
                samples,
                changed: differing.count(),
                right_to_wrong: None,
                wrong_to_right: None,
                wrong_to_other_wrong: None,
            });
        };
        let other_wrong = differing.filter(|&place| !old[place] && !new[place]).count();
        Some(AnswerChanges {
            samples,
            changed: old.symmetric_difference_count(new) + other_wrong,
            right_to_wrong: Some(old.difference_count(new)),
            wrong_to_right: Some(new.difference_count(old)),
            wrong_to_other_wrong: Some(other_wrong),
        })
    }

    fn agrees_with(&self, baseline: &Self, place: usize) -> bool {
        match (&self.answers[place], &baseline.answers[place]) {
            // A NaN is within no tolerance of itself, but the records spell it the same each time.
            (Some(ours), Some(theirs)) => {
                scorer_for(&self.scoring).agree(ours, theirs)
                    || serde_json::json!(ours) == serde_json::json!(theirs)
            }
            (ours, theirs) => ours == theirs,
        }
    }
}

/// The record of the run that the cell takes an accuracy from, which is the first that has it.
fn run_with(
    folder: &Folder,
    cell: &Cell,
    name: MetricName,
) -> Result<Option<RunRecord>, FolderError> {
    let first = cell.per_run.iter().find(|run| run.value(name).is_some());
    match cell.value(name).and(first) {
        Some(run) => folder.run(cell.index, run.repeat),
        None => Ok(None),
    }
}

fn scorecard_of(predictions: &Predictions, data_digest: Option<Sha256>) -> Scorecard {
    let samples = SampleSet {
        files: data_digest,
        tensors: Sha256::of_all(predictions.all.iter().map(|one| one.sample.sha256)),
        truths: Sha256::of_all(predictions.all.iter().map(hash_of_truth)),
    };
    Scorecard { samples, marks: predictions.scorer.marks(&predictions.select(|_| true)) }
}

fn hash_of_truth(Prediction { sample, truth, .. }: &Prediction) -> Sha256 {
    let json = serde_json::to_vec(&(sample.sample_index, sample.label, truth));
    Sha256::of(&json.expect("plain values become JSON"))
}
