//! Which cells of a folder each cell is held against.
//!
//! A cell is held against its `reference`, and against the first cell of its own model that has
//! the same samples. That first cell is held against the first cells of the models before it,
//! since a quantized twin may go by a name of its own.

use itertools::Itertools;
use wattrig_records::{Folder, FolderError};

use super::ScoredPass;
use crate::results::{Baseline, Cell, PairedComparison};

/// Only this many models of one data set are baselines for the later ones. That bounds both the
/// number of pairs and the answers that are in memory.
const MAX_BASELINE_MODELS: usize = 8;

/// The first cell of a model to have some set of samples.
struct FirstCell {
    index: usize,
    simulated: bool,
    pass: ScoredPass,
}

/// Fills in `paired` and `scorecard`, for each cell that has something to be held against.
pub(crate) fn pair_cells<'a>(
    folder: &Folder,
    cells: impl Iterator<Item = &'a mut Cell>,
) -> Result<(), FolderError> {
    let scored = cells.filter(|cell| cell.main_score().is_some());
    let by_data = scored.into_group_map_by(|cell| cell.data_digest);
    for (_, mut group) in by_data.into_iter().sorted_by_key(|(digest, _)| *digest) {
        for cell in &mut group {
            pair_with_reference(folder, cell)?;
        }
        if group.len() > 1 {
            pair_group(folder, group)?;
        }
    }
    Ok(())
}

fn pair_with_reference(folder: &Folder, cell: &mut Cell) -> Result<(), FolderError> {
    let Some(reference) = ScoredPass::of_reference(folder, cell)? else { return Ok(()) };
    let Some(own) = ScoredPass::of_cell(folder, cell)? else { return Ok(()) };
    cell.paired.extend(own.changes_from(&reference).map(|answers| PairedComparison {
        answers,
        differences: own.differences_from(&reference),
        against: Baseline::Reference(reference.device),
        simulated: cell.simulated,
    }));
    Ok(())
}

/// The cells of `group` have one data set.
fn pair_group(folder: &Folder, mut group: Vec<&mut Cell>) -> Result<(), FolderError> {
    // A real cell is a better baseline than a simulated one.
    group.sort_by_key(|cell| cell.simulated);
    let by_model = group.into_iter().into_group_map_by(|cell| cell.model.clone());
    let models = by_model.into_values().sorted_by_key(|cells| (cells[0].simulated, cells[0].index));
    let mut of_earlier_models = Vec::new();
    for cells in models {
        let firsts = pair_model(folder, cells, &of_earlier_models)?;
        of_earlier_models.extend(firsts);
        of_earlier_models.truncate(MAX_BASELINE_MODELS);
    }
    Ok(())
}

/// Returns the model's first cell for each set of samples.
fn pair_model(
    folder: &Folder,
    cells: Vec<&mut Cell>,
    of_earlier_models: &[FirstCell],
) -> Result<Vec<FirstCell>, FolderError> {
    let mut firsts: Vec<FirstCell> = Vec::new();
    for cell in cells {
        let Some(pass) = ScoredPass::of_cell(folder, cell)? else { continue };
        cell.scorecard = Some(pass.scorecard.clone());
        if let Some(paired) = firsts.iter().find_map(|first| first.pair(cell, &pass)) {
            cell.paired.push(paired);
            continue;
        }
        for first in of_earlier_models {
            cell.paired.extend(first.pair(cell, &pass));
        }
        firsts.push(FirstCell { index: cell.index, simulated: cell.simulated, pass });
    }
    Ok(firsts)
}

impl FirstCell {
    /// `None` unless the candidate scored the same samples.
    fn pair(&self, candidate: &Cell, pass: &ScoredPass) -> Option<PairedComparison> {
        Some(PairedComparison {
            against: Baseline::Cell(self.index),
            simulated: self.simulated || candidate.simulated,
            answers: pass.changes_from(&self.pass)?,
            differences: pass.differences_from(&self.pass),
        })
    }
}
