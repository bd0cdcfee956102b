//! Reads the answers of an accuracy pass, and compares them with the answers of another pass.

use std::collections::BTreeMap;

use wattrig_records::layout::{ACCURACY_FOLDER, REFERENCE_FOLDER};
use wattrig_records::{Answer, Folder, FolderError, RunRecord, Scoring};
use wattrig_types::Sha256;

use crate::accuracy::{Prediction, Predictions, scorer_for};
use crate::metrics::MetricName;
use crate::results::{AnswerChanges, Cell, PairedDifference, SampleSet, ScoreData, Scorecard};

pub struct ScoredPass {
    /// The device that gave the answers, or the first device of a pool.
    pub(super) device: String,
    pub(super) scorecard: Scorecard, // The per-sample data of each score, and the samples' hashes.
    scoring: Scoring,                // The workload's rules for scoring an answer.
    /// The answers, in the data set's order and class numbering. `None` for an unanswered sample.
    /// It is not a `Vec`, because `collect` would reuse the much larger buffer of the predictions.
    answers: Box<[Option<Answer>]>,
}

impl ScoredPass {
    /// Reads the pass that gave the cell its accuracy. `None` if the accuracy is missing or void.
    pub fn of_cell(folder: &Folder, cell: &Cell) -> Result<Option<Self>, FolderError> {
        let Some(score) = cell.main_score() else { return Ok(None) };
        let Some(record) = first_run_with(folder, cell, score)? else { return Ok(None) };
        Self::read(folder, cell, record.for_accuracy_pass(), ACCURACY_FOLDER)
    }

    /// Reads the pass of the cell's `reference` device. `None` if its accuracy is missing or void.
    pub(super) fn of_reference(folder: &Folder, cell: &Cell) -> Result<Option<Self>, FolderError> {
        let Some(record) = first_run_with(folder, cell, MetricName::ReferenceAccuracy)? else {
            return Ok(None);
        };
        // `for_accuracy_pass` replaces the target if `answerer` is set, so put the reference there.
        let of_reference = RunRecord { answerer: record.reference.clone(), ..record };
        Self::read(folder, cell, of_reference.for_accuracy_pass(), REFERENCE_FOLDER)
    }

    fn read(
        folder: &Folder,
        cell: &Cell,
        record: RunRecord,
        subfolder: &str,
    ) -> Result<Option<Self>, FolderError> {
        let Some((scoring, device)) = record.data.scoring.zip(record.devices.first()) else {
            return Ok(None);
        };
        let path = folder.run_path(record.cell, record.repeat).join(subfolder);
        let predictions = Predictions::read(&scoring, &path)?;
        let scorecard = scorecard_of(&predictions, cell.data_digest);
        let answers = predictions.all.into_iter().map(|prediction| prediction.answer);
        let scorer = scorer_for(&scoring);
        let answers = answers.map(|answer| Some(scorer.to_data_classes(answer?))).collect();
        Ok(Some(Self { device: device.name.clone(), scorecard, scoring, answers }))
    }

    /// Returns each score minus that of `baseline`. Empty if the passes had different samples.
    pub fn differences_from(&self, baseline: &Self) -> BTreeMap<MetricName, PairedDifference> {
        let names = scorer_for(&self.scoring).metric_names().iter();
        let old = &baseline.scorecard;
        names.filter_map(|&name| Some((name, self.scorecard.difference_from(old, name)?))).collect()
    }

    /// Counts the answers that changed. Returns `None` if the passes had different samples.
    pub fn changed_answers(&self, baseline: &Self) -> Option<AnswerChanges> {
        if !self.scorecard.has_same_samples(&baseline.scorecard) {
            return None;
        }
        let samples = self.answers.len();
        let differing = (0..samples).filter(|&index| !self.agrees_with(baseline, index));
        let main_metric = scorer_for(&self.scoring).main_metric();
        let per_sample = [baseline, self].map(|pass| pass.scorecard.score_data.get(&main_metric));
        // `Hits` is the set of the samples with a right answer. A score such as mAP has none.
        let [Some(ScoreData::Hits(old)), Some(ScoreData::Hits(new))] = per_sample else {
            let changed = differing.count();
            return Some(AnswerChanges { samples, changed, ..AnswerChanges::default() });
        };
        let both_wrong = differing.filter(|&index| !old[index] && !new[index]).count();
        Some(AnswerChanges {
            samples,
            changed: old.symmetric_difference_count(new) + both_wrong,
            right_to_wrong: Some(old.difference_count(new)),
            wrong_to_right: Some(new.difference_count(old)),
            wrong_to_other_wrong: Some(both_wrong),
        })
    }

    fn agrees_with(&self, baseline: &Self, index: usize) -> bool {
        match (&self.answers[index], &baseline.answers[index]) {
            // Two NaNs are never within a tolerance of each other, but their JSON is equal.
            (Some(ours), Some(theirs)) => {
                scorer_for(&self.scoring).agree(ours, theirs)
                    || serde_json::json!(ours) == serde_json::json!(theirs)
            }
            (ours, theirs) => ours == theirs,
        }
    }
}

/// Returns the record of the first run that has the metric. The cell's accuracy is from that run.
fn first_run_with(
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
        files: data_digest, // One hash of the data's files.
        tensors: Sha256::of_all(predictions.all.iter().map(|one| one.sample.sha256)),
        truths: Sha256::of_all(predictions.all.iter().map(hash_of_truth)),
    };
    let score_data = predictions.scorer.data_to_compare(&predictions.borrow_each());
    Scorecard { samples, score_data }
}

fn hash_of_truth(Prediction { sample, truth, .. }: &Prediction) -> Sha256 {
    let json = serde_json::to_vec(&(sample.sample_index, sample.label, truth));
    Sha256::of(&json.expect("plain values become JSON"))
}
