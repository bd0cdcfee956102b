//! Collects the faults of a study's cells. A fault that several cells have is reported once.

use wattrig_analysis::findings::merge_similar_faults;
use wattrig_analysis::notation::cell_numbers;
use wattrig_types::Fault;

/// Any further faults appear when the user has fixed the reported ones, and runs wattrig again.
const MAX_REPORTED_FAULTS: usize = 50;
/// More faults are collected than are reported, because similar faults of many devices are merged.
const MAX_COLLECTED_FAULTS: usize = 2048;

/// Each distinct fault, with the numbers of the cells that have it.
#[derive(Default)]
pub(crate) struct CellFaults(Vec<(Fault, Vec<usize>)>);

impl CellFaults {
    pub fn add(&mut self, cell: usize, fault: Fault) {
        if let Some((_, cells)) = self.0.iter_mut().find(|(known, _)| *known == fault) {
            cells.push(cell);
        } else if self.0.len() < MAX_COLLECTED_FAULTS {
            self.0.push((fault, vec![cell]));
        }
    }

    /// Returns the faults as an error, if there are any. Each fault names its cells, unless all
    /// `cell_count` cells of the study have it.
    pub fn into_result(self, cell_count: usize) -> Result<(), Vec<Fault>> {
        let mut faults = Vec::new();
        for (fault, mut cells) in self.0 {
            cells.dedup();
            let is_in_all_cells = cells.len() >= cell_count;
            faults.push(if is_in_all_cells { fault } else { fault.prefixed(cell_numbers(&cells)) });
        }
        let mut faults = merge_similar_faults(&faults);
        faults.truncate(MAX_REPORTED_FAULTS);
        if faults.is_empty() { Ok(()) } else { Err(faults) }
    }
}
