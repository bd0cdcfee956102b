//! Prepares the lab before a study's first run: checks the sensors, leases the devices, and checks
//! that each device can load its models.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};
use std::time::Instant;

use wattrig_types::Fault;

use crate::lab::Leases;
use crate::plan::{Cell, CellFaults, Variant};
use crate::progress::Progress;
use crate::run::check_model_can_load;
use crate::schedule::runs::Schedule;

impl Schedule {
    /// Checks that every sensor gives readings, so that a study does not run for hours without its
    /// power metrics. For a resumed study, also checks that the devices and sensors are unchanged.
    pub async fn check_lab(&mut self) -> Result<(), Vec<Fault>> {
        // Maps a device's name to its kind, and a sensor's name to its description.
        let mut descriptions = BTreeMap::new();
        let mut faults = CellFaults::default();
        for (index, cell) in self.unfinished_cells() {
            for device in &cell.target.devices {
                let kind_from_agent = device.agent_info.kind.clone();
                descriptions.insert(device.name.clone(), kind_from_agent);
            }
            for sensor in &cell.target.sensors {
                let name = &sensor.record.name;
                let Entry::Vacant(entry) = descriptions.entry(name.clone()) else { continue };
                let mut sensor = sensor.clone();
                // `Ok(Some(_))`: the agent reports a failed sensor. `Err(_)`: the request failed.
                if let Ok(Some(fault)) | Err(fault) = sensor.refresh().await {
                    faults.add(index, fault.prefixed(format!("sensor `{name}`")));
                }
                entry.insert(sensor.record.spec.description);
            }
        }
        faults.into_result(/* cell_count */ 1)?; // Claim one cell, so that no message names a cell.
        self.record_or_check_descriptions(descriptions).map_err(|fault| vec![fault])
    }

    /// Leases the devices until the study ends. If another controller holds a lease on one of them,
    /// this function fails, or with `wait_if_busy` it waits. During that wait, a host may be
    /// unreachable for as long as the study key `recovery` allows.
    pub async fn lease(&mut self, wait_if_busy: bool, progress: &Progress) -> Result<(), Fault> {
        let cells = self.unfinished_cells().flat_map(|(_, cell)| cell.self_and_helpers());
        let targets = cells.map(|cell| &*cell.target);
        let max_recovery = self.unfinished_cells().map(|(_, cell)| cell.params.recovery.0).max();
        let recovery = if wait_if_busy { max_recovery } else { None }; // `None` means no waiting.
        // `outages` keeps the leases, to renew one when a lost device comes back during the study.
        self.outages.leases = Leases::acquire(targets, recovery, progress).await?;
        Ok(())
    }

    /// Loads each model on each of its devices, once in each setup (such as a batch size) that the
    /// study uses. Only the device's runtime can tell whether that works.
    pub async fn check_loading(&self, progress: &Progress) -> Result<(), Vec<Fault>> {
        let mut seen = HashSet::new();
        let mut distinct_cells = Vec::new();
        for (index, main_cell) in self.unfinished_cells() {
            for cell in main_cell.self_and_helpers() {
                let files = Vec::from_iter(cell.variants.all.iter().map(Variant::hashes));
                if seen.insert((&cell.params.device, files, &cell.setups)) {
                    distinct_cells.push((index, cell));
                }
            }
        }
        let start = Instant::now();
        let mut faults = CellFaults::default();
        for (done, (index, cell)) in distinct_cells.iter().enumerate() {
            let share_done = done as f64 / distinct_cells.len() as f64;
            progress.step("checking that the models load", share_done, start.elapsed());
            // If a device refuses the batch size, the study goes on: the cell's run records that.
            if let Err(fault) = check_model_can_load(cell).await
                && !fault.is_batch_refused()
            {
                faults.add(*index, fault);
            }
        }
        faults.into_result(self.cells.len())
    }

    /// Returns each cell that has runs left, with its index in the study.
    fn unfinished_cells(&self) -> impl Iterator<Item = (usize, &Cell)> {
        let unfinished = self.cells.iter().enumerate().filter(|(_, each)| each.runs_left() > 0);
        unfinished.map(|(index, each)| (index, &each.cell))
    }
}
