//! Prepares the lab before a study's first run: checks the sensors, leases the devices, and has
//! each device load its models.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};
use std::time::Instant;

use wattrig_types::Fault;

use crate::lab::Leases;
use crate::plan::{Cell, CellFaults, Variant};
use crate::progress::Progress;
use crate::run::check_model_loads;
use crate::schedule::runs::Schedule;

impl Schedule {
    /// Checks that every sensor gives readings, so that a study does not run for hours without its
    /// power metrics. For a resumed study, also checks that the devices and sensors are unchanged.
    pub async fn check_lab(&mut self) -> Result<(), Vec<Fault>> {
        let mut descriptions = BTreeMap::new(); // By name: a device's kind, a sensor's description.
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
                    faults.add(index, fault.within(format!("sensor `{name}`")));
                }
                entry.insert(sensor.record.spec.description);
            }
        }
        // Messages do not list the affected cells if the study has 1 cell, so 1 is passed.
        faults.into_result(1)?;
        self.record_or_check_descriptions(descriptions).map_err(|fault| vec![fault])
    }

    /// Keeps other controllers off the devices until the study ends. If another controller has one
    /// of them, this function fails, or with `wait_if_busy` it waits. During that wait, the key
    /// `recovery` is the longest time for which a host may be unreachable.
    pub async fn lease(&mut self, wait_if_busy: bool, progress: &Progress) -> Result<(), Fault> {
        let cells = self.unfinished_cells().flat_map(|(_, cell)| cell.with_helpers());
        let targets = cells.map(|cell| &*cell.target);
        let max_recovery = self.unfinished_cells().map(|(_, cell)| cell.params.recovery.0).max();
        let recovery = if wait_if_busy { max_recovery } else { None };
        // `outages` keeps the leases, to renew them when a device that disappeared is back.
        self.outages.leases = Leases::acquire(targets, recovery, progress).await?;
        Ok(())
    }

    /// Has each device load each model once in each setup (such as a batch size) that the study
    /// uses. Only the device's runtime can tell whether that works.
    pub async fn check_loading(&self, progress: &Progress) -> Result<(), Vec<Fault>> {
        let mut seen = HashSet::new();
        let mut distinct_cells = Vec::new();
        for (index, study_cell) in self.unfinished_cells() {
            for cell in study_cell.with_helpers() {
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
            // A refused batch size is a result of the study, which the cell's run will record.
            if let Err(fault) = check_model_loads(cell).await
                && !fault.is_batch_refused()
            {
                faults.add(*index, fault);
            }
        }
        faults.into_result(self.cells.len())
    }

    /// Returns each cell that has runs left, with its index in the study.
    fn unfinished_cells(&self) -> impl Iterator<Item = (usize, &Cell)> {
        let unfinished = self.cells.iter().enumerate().filter(|(_, cell)| cell.runs_left() > 0);
        unfinished.map(|(index, cell_progress)| (index, &cell_progress.cell))
    }
}
