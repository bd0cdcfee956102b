//! Compares two accuracy passes that had the same samples, sample by sample.

mod baselines; // Chooses what each cell is compared with, and stores the comparisons in the cell.
mod scored_pass;

pub(crate) use baselines::pair_cells;
pub use scored_pass::ScoredPass;
