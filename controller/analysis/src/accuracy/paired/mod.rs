//! Compares two accuracy passes that had the same samples, sample by sample.

mod baselines;
mod scored_pass;

pub(crate) use baselines::pair_cells;
pub use scored_pass::ScoredPass;
