//! Makes samples from `row_counts[i]` tensors ("rows") for each input `i` of a model. With `Rows`,
//! sample N has row N of each input. With `All`, every combination of rows is a sample.

use itertools::Itertools;
use wattrig_types::{Fault, TensorSpec};

use crate::keys::Combine;
use crate::npy::NpyFile;

impl Combine {
    /// `key` is the user's choice (the study key `combine`). `expected` has the correct outputs.
    pub(super) fn decide(
        key: Option<Self>,
        row_counts: &[usize],
        expected: &[(&TensorSpec, &NpyFile)],
    ) -> Result<Self, Fault> {
        // An input with a single row has that row in every sample, so it does not matter here.
        let counts_above_1 = row_counts.iter().filter(|&&rows| rows > 1).collect_vec();
        let are_equal = counts_above_1.iter().all_equal();
        match key {
            Some(Self::Rows) if !are_equal => Err(Fault::new(
                format!("`combine` is set to rows, but the inputs have {row_counts:?} rows"),
                "give each input as many rows as the others, or only one row",
            )),
            Some(given) => Ok(given),
            None if counts_above_1.len() < 2 || !are_equal => Ok(Self::All),
            None => Self::from_expected(row_counts, expected).ok_or_else(|| {
                let rows = counts_above_1[0];
                let combinations = Self::All.sample_count(row_counts);
                let message = format!("each input has {rows} rows, and wattrig cannot tell whether row N of one input belongs to row N of the others");
                let help = format!("add --set combine=rows for {rows} samples, or --set combine=all for all {combinations} combinations");
                Fault::new(message, help)
            }),
        }
    }

    /// Returns the way to combine that fits the expected outputs' shapes, if exactly one does.
    fn from_expected(row_counts: &[usize], expected: &[(&TensorSpec, &NpyFile)]) -> Option<Self> {
        let mut ways = vec![Self::Rows, Self::All];
        ways.retain(|way| {
            expected.iter().all(|(_, file)| way.output_shape(row_counts, file).is_some())
        });
        // With two inputs of 4 rows, a 4 by 4 file fits 4 samples of 4 values, or 16 of 1 value.
        if ways.len() > 1 {
            ways.retain(|way| {
                expected.iter().all(|&(output, file)| way.matches_size(row_counts, file, output))
            });
        }
        if let [only] = ways[..] { Some(only) } else { None }
    }

    /// Returns whether one sample's part of `file` can have as many elements as `output`.
    fn matches_size(self, row_counts: &[usize], file: &NpyFile, output: &TensorSpec) -> bool {
        let shape_in_file = self.output_shape(row_counts, file).unwrap_or_default();
        let in_file: usize = shape_in_file.iter().product();
        output.sample_shape().is_none_or(|shape| shape.iter().product::<usize>() == in_file)
    }

    pub(super) fn sample_count(self, row_counts: &[usize]) -> usize {
        match self {
            Self::Rows => row_counts.iter().copied().max().unwrap_or(1),
            Self::All => row_counts.iter().copied().fold(1, usize::saturating_mul),
        }
    }

    /// Returns the shape of one sample's output in a file that has the outputs of all samples, or
    /// `None` if the file does not fit. The file's first axis counts the samples. For all
    /// combinations, the file may instead start with one axis for each input.
    pub(super) fn output_shape(self, row_counts: &[usize], file: &NpyFile) -> Option<Vec<usize>> {
        match (file.shape.strip_prefix(&[self.sample_count(row_counts)]), self) {
            (None, Self::All) => file.shape.strip_prefix(row_counts).map(Into::into),
            (shape, _) => shape.map(Into::into),
        }
    }
}
