//! Chooses the baselines with which each cell's answers are compared.
//!
//! A cell is compared with its `reference` device, and with its model's first cell that has the
//! same samples. That first cell is compared with the first cells of earlier models, since one may
//! be the same network before quantization. The order is the study's, with simulated cells last.

use itertools::Itertools;
use wattrig_records::{Folder, FolderError};

use super::ScoredPass;
use crate::results::{Baseline, Cell, PairedComparison};

/// For each data set, later models are compared with at most this many `FirstCell`s, the earliest.
/// This limits comparisons and memory use.
const MAX_EARLIER_BASELINES: usize = 8;

/// A model's first cell that was scored on a given set of samples.
struct FirstCell {
    index: usize,
    simulated: bool,
    pass: ScoredPass,
}

/// Fills in each cell's `paired` (its comparisons) and `scorecard` (its results for each sample).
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
    cell.paired.extend(own.changed_answers(&reference).map(|answers| PairedComparison {
        answers,
        differences: own.differences_from(&reference),
        against: Baseline::Reference(reference.device),
        simulated: cell.simulated,
    }));
    Ok(())
}

/// Compares cells whose data has the same hash.
fn pair_group(folder: &Folder, mut group: Vec<&mut Cell>) -> Result<(), FolderError> {
    // A real cell is a better baseline than a simulated one.
    group.sort_by_key(|cell| cell.simulated);
    let by_model = group.into_iter().into_group_map_by(|cell| cell.model.clone());
    let models = by_model.into_values().sorted_by_key(|cells| (cells[0].simulated, cells[0].index));
    let mut earlier_baselines = Vec::new();
    for cells in models {
        let first_cells = pair_model(folder, cells, &earlier_baselines)?;
        earlier_baselines.extend(first_cells);
        earlier_baselines.truncate(MAX_EARLIER_BASELINES);
    }
    Ok(())
}

/// Compares the cells of one model. Returns the model's first cell for each set of samples.
fn pair_model(
    folder: &Folder,
    cells: Vec<&mut Cell>,
    earlier_baselines: &[FirstCell],
) -> Result<Vec<FirstCell>, FolderError> {
    let mut first_cells: Vec<FirstCell> = Vec::new();
    for cell in cells {
        let Some(pass) = ScoredPass::of_cell(folder, cell)? else { continue };
        cell.scorecard = Some(pass.scorecard.clone());
        if let Some(paired) = first_cells.iter().find_map(|first| first.pair(cell, &pass)) {
            cell.paired.push(paired);
            continue;
        }
        for first in earlier_baselines {
            cell.paired.extend(first.pair(cell, &pass));
        }
        first_cells.push(FirstCell { index: cell.index, simulated: cell.simulated, pass });
    }
    Ok(first_cells)
}

impl FirstCell {
    /// Compares `candidate` with this cell. Returns `None` unless both scored the same samples.
    fn pair(&self, candidate: &Cell, pass: &ScoredPass) -> Option<PairedComparison> {
        Some(PairedComparison {
            against: Baseline::Cell(self.index),
            simulated: self.simulated || candidate.simulated,
            answers: pass.changed_answers(&self.pass)?,
            differences: pass.differences_from(&self.pass),
        })
    }
}
