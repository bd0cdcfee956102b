//! Reads the answers of an accuracy pass, and pairs each answer with its ground truth.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;

use wattrig_records::files::{read_error, read_lines, read_rows};
use wattrig_records::{
    Answer, AnswerLine, FolderError, JsonLine, OutputRow, Params, SampleRow, Scoring, Truth,
    TruthLine,
};

use super::{Scorer, scorer_for};
use crate::statistics::{Shuffler, mean};

/// The predictions of one accuracy pass, in the order of the data set.
pub struct Predictions<'a> {
    pub(super) scoring: &'a Scoring, // The kind of workload, and the settings for `scorer`.
    pub scorer: &'a dyn Scorer,
    pub all: Vec<Prediction>,
    pub(super) postprocess_mean_ns: Option<f64>, // The controller's time to decode one answer.
    /// The number of random subsets that are also scored separately. 0 if the data is not split.
    pub subset_count: usize,
}

/// One sample, with its ground truth and the answer that the model gave.
#[derive(Clone)]
pub struct Prediction {
    pub sample: SampleRow,
    /// `None` for a classifier, whose ground truth is `sample.label`.
    pub(super) truth: Option<Truth>,
    pub(super) answer: Option<Answer>, // `None` if no answer was recorded.
    /// The index of the sample's random subset. `None` if the data is not split.
    pub subset: Option<usize>,
}

impl<'a> Predictions<'a> {
    pub fn read(scoring: &'a Scoring, folder: &Path) -> Result<Self, FolderError> {
        let answers = read_answers(scoring, folder)?;
        let postprocess_mean_ns = mean(answers.iter().map(|line| line.postprocess_ns as f64));
        // MultiStream repeats samples to fill a query. As in MLPerf, the first answer is scored.
        let mut first_answers: HashMap<u32, Answer> =
            answers.into_iter().rev().map(|line| (line.sample_index, line.answer)).collect();
        let has_truth_file = !matches!(scoring, Scoring::Classification(_));
        let lines: Vec<TruthLine> = if has_truth_file { read_lines(folder)? } else { Vec::new() };
        let mut truths: HashMap<u32, Truth> =
            lines.into_iter().map(|line| (line.sample_index, line.truth)).collect();

        let samples = read_rows::<SampleRow>(folder)?.into_iter();
        let samples: BTreeMap<u32, SampleRow> =
            samples.map(|row| (row.sample_index, row)).collect();
        let mut all = Vec::with_capacity(samples.len());
        for (index, sample) in samples {
            let truth = truths.remove(&index);
            if has_truth_file && truth.is_none() {
                let error = io::Error::other(format!("it has no line for sample {index}"));
                return Err(read_error(&folder.join(TruthLine::FILE))(error));
            }
            let answer = first_answers.remove(&index);
            all.push(Prediction { sample, truth, answer, subset: None });
        }
        Ok(Self { scoring, scorer: scorer_for(scoring), all, postprocess_mean_ns, subset_count: 0 })
    }

    /// Splits the predictions at random into the number of subsets that the key `subsets` gives.
    pub fn split_into_subsets(mut self, params: &Params) -> Self {
        let subsets = params.get("subsets").and_then(|count| count.as_u64()).unwrap_or(0) as usize;
        self.subset_count = subsets.min(self.all.len());
        let seed = params.get("seed").and_then(|seed| seed.as_str()?.parse().ok()).unwrap_or(0);
        let mut shuffled: Vec<&mut Prediction> = self.all.iter_mut().collect();
        Shuffler::new(seed).shuffle(&mut shuffled);
        for (prediction, subset) in shuffled.into_iter().zip((0..self.subset_count).cycle()) {
            prediction.subset = Some(subset);
        }
        self
    }

    pub(super) fn borrow_each(&self) -> Vec<&Prediction> {
        self.all.iter().collect()
    }
}

/// Returns the pass's answers in order of arrival. A classifier's are stored as CSV, not as JSON.
pub fn read_answers(scoring: &Scoring, folder: &Path) -> Result<Vec<AnswerLine>, FolderError> {
    let Scoring::Classification(_) = scoring else { return read_lines(folder) };
    Ok(read_rows::<OutputRow>(folder)?.into_iter().map(Into::into).collect())
}
