//! How a cell's answers differ from the answers of a baseline that had the same samples.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::metrics::MetricName;
use crate::statistics::{Difference, Ratio};

#[derive(Clone, Debug, Serialize)]
pub struct PairedComparison {
    pub against: Baseline,
    /// The cell or its baseline is simulated.
    pub simulated: bool,
    pub answers: AnswerChanges,
    /// The difference in each accuracy metric. The order of `MetricName` puts the main score first.
    pub differences: BTreeMap<MetricName, PairedDifference>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Baseline {
    Cell(usize),       // The index of another cell of the study.
    Reference(String), // The name of the reference device, from the study key `reference`.
}

/// Of all `samples`, how many answers changed from the baseline to the cell. The last three fields
/// add up to `changed`. They are `None` for detections and translations, which are not simply
/// right or wrong.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct AnswerChanges {
    pub samples: usize,
    pub changed: usize,
    pub right_to_wrong: Option<usize>,
    pub wrong_to_right: Option<usize>,
    pub wrong_to_other_wrong: Option<usize>,
}

/// One score of the baseline and of the cell (the candidate). `delta` is candidate minus baseline.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct PairedDifference {
    pub baseline: f64,
    pub candidate: f64,
    #[serde(flatten)]
    pub delta: Difference,
    /// The samples that only the baseline got right by this score. `None` for mAP and BLEU.
    pub right_to_wrong: Option<usize>,
    pub wrong_to_right: Option<usize>, // The same, for those that only the cell got right.
    /// `candidate / baseline`, with its confidence interval. A score of 0 can make it `None`.
    #[serde(skip)]
    pub ratio: Option<Ratio>,
}

impl fmt::Display for AnswerChanges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} answers changed", self.changed, self.samples)?;
        match [self.right_to_wrong, self.wrong_to_right, self.wrong_to_other_wrong] {
            [Some(lost), Some(gained), Some(other)] if self.changed > 0 => write!(
                f,
                ": {lost} right to wrong, {gained} wrong to right, {other} wrong to another wrong answer"
            ),
            _ => Ok(()),
        }
    }
}
