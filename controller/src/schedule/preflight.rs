//! What is done before a study's first run: check the sensors, lease the devices, and have each
//! device load its models.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};

use wattrig_types::Fault;

use crate::lab::Leases;
use crate::plan::{Cell, CellFaults};
use crate::progress::Progress;
use crate::run::Session;
use crate::schedule::runs::Schedule;

impl Schedule {
    /// A study whose sensor gives no readings would spend its hours without the figures it is for.
    pub async fn check_lab(&mut self) -> Result<(), Vec<Fault>> {
        let (mut described, mut faults) = (BTreeMap::new(), CellFaults::default());
        for (index, Cell { target, .. }) in self.cells_left() {
            let devices = target.devices.iter();
            described.extend(devices.map(|one| (one.name.clone(), one.described.kind.clone())));
            for sensor in &target.sensors {
                let name = &sensor.record.name;
                let Entry::Vacant(entry) = described.entry(name.clone()) else { continue };
                let mut sensor = sensor.clone();
                if let Ok(Some(fault)) | Err(fault) = sensor.refresh().await {
                    faults.add(index, fault.within(format!("sensor `{name}`")));
                }
                entry.insert(sensor.record.spec.description);
            }
        }
        faults.into_result(1)?;
        self.keep_to(described).map_err(|fault| vec![fault])
    }

    /// Keeps other controllers off the devices until the study ends. If one has any of them, this
    /// fails, unless it `waits`.
    pub async fn lease(&mut self, waits: bool, progress: &Progress) -> Result<(), Fault> {
        let targets = self.cells_left().flat_map(|(_, cell)| cell.with_helpers());
        let patience = self.cells_left().map(|(_, cell)| cell.params.recovery.0).max();
        self.outages.leases = Leases::acquire(
            targets.map(|cell| &*cell.target),
            patience.filter(|_| waits),
            progress,
        )
        .await?;
        Ok(())
    }

    /// Has each device load each model in each setup, which only its runtime can tell will work.
    pub async fn check_loading(&self, progress: &Progress) -> Result<(), Vec<Fault>> {
        let mut seen = HashSet::new();
        let with_answerers = self
            .cells_left()
            .flat_map(|(index, cell)| cell.with_helpers().map(move |cell| (index, cell)));
        let distinct: Vec<_> = with_answerers
            .filter(|(_, cell)| {
                let files: Vec<_> = cell.variants.all.iter().map(|one| one.hashes()).collect();
                seen.insert((&cell.params.device, files, &cell.setups))
            })
            .collect();
        let (start, mut faults) = (std::time::Instant::now(), CellFaults::default());
        for (done, (index, cell)) in distinct.iter().enumerate() {
            progress.step(
                "trying the models",
                done as f64 / distinct.len() as f64,
                start.elapsed(),
            );
            match Session::open(cell).await {
                Ok(session) => session.close().await,
                // That is a result, which its cell will record.
                Err(fault) if fault.is_batch_refused() => {}
                Err(fault) => faults.add(*index, fault),
            }
        }
        faults.into_result(self.cells.len())
    }

    fn cells_left(&self) -> impl Iterator<Item = (usize, &Cell)> {
        let cells = self.cells.iter().map(|cell_progress| &cell_progress.cell).enumerate();
        cells.zip(self.runs_left()).filter(|(_, left)| *left > 0).map(|(cell, _)| cell)
    }
}
