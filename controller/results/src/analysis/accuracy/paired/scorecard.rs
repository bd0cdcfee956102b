//! The little that must be kept of an accuracy pass to give its scores paired intervals.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;
use wattrig_types::Sha256;

use super::PairedDifference;
use crate::analysis::accuracy::{Prediction, Predictions};
use crate::metrics::Name;
use crate::statistics::{Bootstrap, Contingency};

/// It takes a bit for each sample and score, so every cell of a large study can keep one.
#[derive(Clone, Debug)]
pub(crate) struct Scorecard {
    samples: SampleSet,
    pub(super) marks: BTreeMap<Name, Marks>,
}

/// What one score was made from.
#[derive(Clone, Debug)]
pub(crate) enum Marks {
    /// Which samples were right, in the order of the data.
    Hits(FixedBitSet),
    Resampled(Bootstrap),
}

/// Hashes that tell whether two passes scored the same samples, in the same order.
#[derive(Clone, Debug)]
struct SampleSet {
    /// The hash of the data's files, which the first releases did not record.
    files: Option<Sha256>,
    /// The hash of the tensors that the samples became. A quantized twin has other tensors.
    tensors: Sha256,
    /// The hash of the index and the truth of each sample that was scored.
    truths: Sha256,
}

impl Scorecard {
    pub(super) fn new(predictions: &Predictions, data_digest: Option<Sha256>) -> Self {
        let samples = SampleSet {
            files: data_digest,
            tensors: Sha256::of_all(predictions.all.iter().map(|one| one.sample.sha256)),
            truths: Sha256::of_all(predictions.all.iter().map(hash_of_truth)),
        };
        Self { samples, marks: predictions.task.marks(&predictions.select(|_| true)) }
    }

    pub fn has_samples_of(&self, other: &Self) -> bool {
        let has_same_inputs = match self.samples.files.zip(other.samples.files) {
            Some((ours, theirs)) => ours == theirs,
            None => self.samples.tensors == other.samples.tensors,
        };
        has_same_inputs && self.samples.truths == other.samples.truths
    }

    /// `None` unless both have the score, from the same samples.
    pub fn difference_from(&self, baseline: &Self, name: Name) -> Option<PairedDifference> {
        if !self.has_samples_of(baseline) {
            return None;
        }
        match (baseline.marks.get(&name)?, self.marks.get(&name)?) {
            (Marks::Hits(old), Marks::Hits(new)) => Some(difference_of_hits(old, new)),
            (Marks::Resampled(old), Marks::Resampled(new)) => Some(PairedDifference {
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

impl Marks {
    pub fn of_hits(predictions: &[&Prediction], is_right: impl Fn(&Prediction) -> bool) -> Self {
        let mut hits = FixedBitSet::with_capacity(predictions.len());
        for (place, prediction) in predictions.iter().enumerate() {
            hits.set(place, is_right(prediction));
        }
        Self::Hits(hits)
    }
}

fn hash_of_truth(Prediction { sample, truth, .. }: &Prediction) -> Sha256 {
    let json = serde_json::to_vec(&(sample.sample_index, sample.label, truth));
    Sha256::of(&json.expect("plain values become JSON"))
}

fn difference_of_hits(old: &FixedBitSet, new: &FixedBitSet) -> PairedDifference {
    let table = Contingency {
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
