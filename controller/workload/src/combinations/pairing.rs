//! Whether the inputs' rows belong together, as token ids and their mask do, or are to be combined
//! in every way, as HEBench's are.

use wattrig_types::{Fault, TensorSpec};

use crate::keys::Combine;
use crate::npy::Array;

impl Combine {
    /// `counts` has each input's number of rows. `expected` has the outputs that have a file.
    pub(super) fn decide(
        key: Option<Self>,
        counts: &[usize],
        expected: &[(&TensorSpec, &Array)],
    ) -> Result<Self, Fault> {
        let several: Vec<usize> = counts.iter().copied().filter(|&count| count > 1).collect();
        let are_equal = several.windows(2).all(|pair| pair[0] == pair[1]);
        match key {
            Some(Self::Rows) if !are_equal => Err(Fault::new(
                format!("`combine` is rows, but the inputs have {counts:?} rows"),
                "give each input as many rows as the others, or only one",
            )),
            Some(given) => Ok(given),
            None if several.len() < 2 || !are_equal => Ok(Self::All),
            None => Self::by_expected(counts, expected).ok_or_else(|| {
                Fault::new(
                    format!(
                        "each input has {} rows, and nothing says whether they belong together",
                        several[0]
                    ),
                    format!(
                        "add --set combine=rows for {} samples, or --set combine=all for all {} combinations",
                        several[0],
                        Self::All.samples(counts)
                    ),
                )
            }),
        }
    }

    /// The one way that the shapes of the expected results allow. If both do, as 4 by 4 results of
    /// inputs with 4 rows may, the size of the model's outputs tells.
    fn by_expected(counts: &[usize], expected: &[(&TensorSpec, &Array)]) -> Option<Self> {
        let mut ways = vec![Self::Rows, Self::All];
        ways.retain(|way| {
            expected.iter().all(|(_, file)| way.result_shape(counts, file).is_some())
        });
        if ways.len() > 1 {
            ways.retain(|way| {
                expected.iter().all(|&(output, file)| way.fills(counts, file, output))
            });
        }
        if let [only] = ways[..] { Some(only) } else { None }
    }

    fn fills(self, counts: &[usize], file: &Array, output: &TensorSpec) -> bool {
        let result = self.result_shape(counts, file).unwrap_or_default();
        output
            .sample_shape()
            .is_none_or(|due| due.iter().product::<usize>() == result.iter().product::<usize>())
    }

    pub(super) fn samples(self, counts: &[usize]) -> usize {
        match self {
            Self::Rows => counts.iter().copied().max().unwrap_or(1),
            Self::All => counts.iter().copied().fold(1, usize::saturating_mul),
        }
    }

    /// Of one sample's result in a file that has them all. For every combination, the file may have
    /// an axis for each input.
    pub(super) fn result_shape(self, counts: &[usize], expected: &Array) -> Option<Vec<usize>> {
        let by_input = expected.shape.strip_prefix(counts).filter(|_| self == Self::All);
        expected.shape.strip_prefix(&[self.samples(counts)]).or(by_input).map(Into::into)
    }
}
