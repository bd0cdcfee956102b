//! An accuracy pass's answers, each beside its truth.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;

use wattrig_records::files::{read_lines, read_rows, reading};
use wattrig_records::{
    Answer, AnswerLine, FolderError, Line, OutputRow, Params, SampleRow, Scoring, Truth, TruthLine,
};

use super::Scorer;
use crate::accuracy::scorer_for;
use crate::statistics::{Shuffler, mean};

/// In the order of the data.
pub struct Predictions<'a> {
    pub(super) scoring: &'a Scoring,
    pub scorer: &'a dyn Scorer,
    pub all: Vec<Prediction>,
    pub(super) postprocess_mean_ns: Option<f64>,
    pub subsets: usize,
}

#[derive(Clone)]
pub struct Prediction {
    pub sample: SampleRow,
    /// A classifier's is its sample's label.
    pub(super) truth: Option<Truth>,
    pub(super) answer: Option<Answer>,
    pub subset: Option<usize>,
}

impl<'a> Predictions<'a> {
    pub fn read(scoring: &'a Scoring, folder: &Path) -> Result<Self, FolderError> {
        let answers = read_answers(scoring, folder)?;
        let postprocess_mean_ns = mean(answers.iter().map(|line| line.postprocess_ns as f64));
        // MultiStream pads its last query with repeats. As in MLPerf's script, the first answer counts.
        let mut first: HashMap<u32, Answer> =
            answers.into_iter().rev().map(|line| (line.sample_index, line.answer)).collect();
        let has_truths = !matches!(scoring, Scoring::Classification(_));
        let lines: Vec<TruthLine> = if has_truths { read_lines(folder)? } else { Vec::new() };
        let mut truths: HashMap<u32, Truth> =
            lines.into_iter().map(|line| (line.sample_index, line.truth)).collect();

        let samples = read_rows::<SampleRow>(folder)?.into_iter();
        let samples: BTreeMap<u32, SampleRow> =
            samples.map(|row| (row.sample_index, row)).collect();
        let predict = |(index, sample)| match truths.remove(&index) {
            None if has_truths => Err(io::Error::other(format!("it lacks sample {index}"))),
            truth => Ok(Prediction { sample, truth, answer: first.remove(&index), subset: None }),
        };
        let all = samples.into_iter().map(predict).collect::<io::Result<_>>();
        let all = all.map_err(reading(&folder.join(TruthLine::FILE)))?;
        Ok(Self { scoring, scorer: scorer_for(scoring), all, postprocess_mean_ns, subsets: 0 })
    }

    /// Into as many `subsets` as the keys ask for.
    pub fn dealt(mut self, params: &Params) -> Self {
        let subsets = params.get("subsets").and_then(|count| count.as_u64()).unwrap_or(0) as usize;
        self.subsets = subsets.min(self.all.len());
        let seed = params.get("seed").and_then(|seed| seed.as_str()?.parse().ok()).unwrap_or(0);
        let mut dealt: Vec<&mut Prediction> = self.all.iter_mut().collect();
        Shuffler::new(seed).shuffle(&mut dealt);
        dealt
            .into_iter()
            .zip((0..self.subsets).cycle())
            .for_each(|(one, to)| one.subset = Some(to));
        self
    }

    pub(super) fn select(&self, wanted: impl Fn(&Prediction) -> bool) -> Vec<&Prediction> {
        self.all.iter().filter(|prediction| wanted(prediction)).collect()
    }
}

/// In the order in which they came.
pub fn read_answers(scoring: &Scoring, folder: &Path) -> Result<Vec<AnswerLine>, FolderError> {
    match scoring {
        Scoring::Classification(_) => {
            Ok(read_rows::<OutputRow>(folder)?.into_iter().map(Into::into).collect())
        }
        _ => read_lines(folder),
    }
}
