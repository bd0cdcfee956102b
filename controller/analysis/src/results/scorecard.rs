//! A small summary of an accuracy pass. Two summaries are enough to compare two passes sample by
//! sample, which gives a narrower confidence interval than a comparison of their overall scores.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;
use wattrig_types::Sha256;

use super::PairedDifference;
use crate::metrics::MetricName;
use crate::statistics::{Bootstrap, PairedCounts};

/// The summary of one pass. It takes about one bit per sample, so every cell can keep its own.
#[derive(Clone, Debug)]
pub(crate) struct Scorecard {
    pub samples: SampleSet,
    pub score_data: BTreeMap<MetricName, ScoreData>,
}

#[derive(Clone, Debug)]
pub enum ScoreData {
    Hits(FixedBitSet), // Which samples were right, in the order of the data.
    /// A score such as mAP, on each bootstrap resample. All passes use the same random draws.
    Resampled(Bootstrap),
}

/// Hashes that tell whether two passes scored the same samples, in the same order.
#[derive(Clone, Debug)]
pub(crate) struct SampleSet {
    /// The hash of the data's files. `None` if the stored run does not have this hash.
    pub files: Option<Sha256>,
    /// The hash of the input tensors. Used only without `files`: quantizing a model changes them.
    pub tensors: Sha256,
    /// The hash of the index and the ground truth of each sample that was scored.
    pub truths: Sha256,
}

impl Scorecard {
    pub fn has_same_samples(&self, other: &Self) -> bool {
        let has_same_inputs = match self.samples.files.zip(other.samples.files) {
            Some((ours, theirs)) => ours == theirs,
            None => self.samples.tensors == other.samples.tensors,
        };
        has_same_inputs && self.samples.truths == other.samples.truths
    }

    /// This score minus `baseline`'s. `None` unless both have the score, from the same samples.
    pub fn difference_from(&self, baseline: &Self, name: MetricName) -> Option<PairedDifference> {
        if !self.has_same_samples(baseline) {
            return None;
        }
        match (baseline.score_data.get(&name)?, self.score_data.get(&name)?) {
            (ScoreData::Hits(old), ScoreData::Hits(new)) => Some(difference_of_hits(old, new)),
            (ScoreData::Resampled(old), ScoreData::Resampled(new)) => Some(PairedDifference {
                baseline: old.value,
                candidate: new.value,
                delta: new.difference_from(old)?,
                right_to_wrong: None,
                wrong_to_right: None,
                ratio: new.ratio_to(old),
            }),
            _ => None,
        }
    }
}

fn difference_of_hits(old: &FixedBitSet, new: &FixedBitSet) -> PairedDifference {
    let table = PairedCounts {
        both_right: old.intersection_count(new),
        right_to_wrong: old.difference_count(new),
        wrong_to_right: new.difference_count(old),
        both_wrong: old.len() - old.union_count(new),
    };
    PairedDifference {
        baseline: old.count_ones(..) as f64 / old.len() as f64,
        candidate: new.count_ones(..) as f64 / new.len() as f64,
        delta: table.difference(),
        right_to_wrong: Some(table.right_to_wrong),
        wrong_to_right: Some(table.wrong_to_right),
        ratio: table.ratio(),
    }
}
