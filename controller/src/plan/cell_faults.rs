//! Collects the faults of a study's cells, so that a fault of many cells is reported once.

use wattrig_analysis::findings::faults_once;
use wattrig_analysis::notation::cell_numbers;
use wattrig_types::Fault;

/// Any further ones show when these are mended.
const MAX_TOLD_FAULTS: usize = 50;
/// Many devices may have one fault, which is told once with their count.
const MAX_GATHERED_FAULTS: usize = 2048;

/// Each once, with the cells that have it.
#[derive(Default)]
pub(crate) struct CellFaults(Vec<(Fault, Vec<usize>)>);

impl CellFaults {
    pub fn add(&mut self, cell: usize, fault: Fault) {
        let has_room = self.0.len() < MAX_GATHERED_FAULTS;
        match self.0.iter_mut().find(|(known, _)| *known == fault) {
            Some((_, cells)) => cells.push(cell),
            None => self.0.extend(has_room.then(|| (fault, vec![cell]))),
        }
    }

    /// A fault of every one of the study's `count` cells names none.
    pub fn into_result(self, count: usize) -> Result<(), Vec<Fault>> {
        let place = |(fault, mut cells): (Fault, Vec<usize>)| {
            cells.dedup();
            if cells.len() >= count { fault } else { fault.within(cell_numbers(&cells)) }
        };
        let mut faults = faults_once(&Vec::from_iter(self.0.into_iter().map(place)));
        faults.truncate(MAX_TOLD_FAULTS);
        if faults.is_empty() { Ok(()) } else { Err(faults) }
    }
}
