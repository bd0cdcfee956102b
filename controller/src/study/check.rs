//! All that can be found out about a study before its first run.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use wattrig_results::records::{self, Seed};
use wattrig_results::summary::{cell_numbers, faults_once};
use wattrig_types::Fault;

use super::{Agenda, Point, Study};
use crate::leases::Leases;
use crate::session::Session;
use crate::{Cell, Lab, Progress, Shelf};

/// Any further ones show when these are mended.
const MAX_TOLD_FAULTS: usize = 50;
/// Many devices may have one fault, which is told once with their count.
const MAX_GATHERED_FAULTS: usize = 2048;

pub struct Checked {
    pub cells: Vec<Listed>,
    /// The keys whose values tell the cells apart, beside model and target.
    pub varied: Vec<String>,
    /// Or all that stands in its way.
    pub agenda: Result<Agenda, Vec<Fault>>,
}

/// A cell, whether it can run or not.
pub struct Listed {
    pub model: String,
    pub target: String,
    /// `None` if it cannot run.
    pub simulated: Option<bool>,
    pub params: records::Params,
    pub repeats: usize,
    /// The least that one run takes.
    pub run_time: Duration,
}

/// Each once, with the cells that have it.
#[derive(Default)]
struct Faults(Vec<(Fault, Vec<usize>)>);

impl Study {
    /// It opens no device.
    pub async fn check(mut self, lab: &Lab, progress: &Progress) -> Checked {
        let (mut listed, mut cells, mut faults) = (Vec::new(), Vec::new(), Faults::default());
        let count = self.points.len();
        for (index, point) in self.points.into_iter().enumerate() {
            let mut entry = point.listed(lab);
            match point.prepare(lab, &mut self.shelf, progress).await {
                Ok(cell) => {
                    entry.simulated = Some(cell.target.is_simulated());
                    (entry.params, entry.run_time) = (cell.params.record(), cell.planned_time());
                    cells.push(cell);
                }
                Err(fault) => faults.add(index, fault),
            }
            listed.push(entry);
            // Once the shelf has all that the cells need, nothing else lets Ctrl-C be heard.
            tokio::task::yield_now().await;
        }
        let varies = |key: &String| {
            key != "device"
                && listed.iter().any(|cell| cell.params.get(key) != listed[0].params.get(key))
        };
        let varied: Vec<String> = self.keys.into_iter().filter(varies).collect();
        let agenda = faults.into_result(count).map(|()| {
            let mut agenda = Agenda::new(cells, lab);
            (agenda.record.name, agenda.record.varied) = (self.name, varied.clone());
            agenda.record.shuffle_seed = self.shuffle_seed.map(Seed);
            agenda
        });
        Checked { cells: listed, varied, agenda }
    }
}

impl Point {
    fn listed(&self, lab: &Lab) -> Listed {
        let Self { subject, params, .. } = self;
        let resolved = params.clone().resolve(&subject.name());
        let params = resolved.as_ref().map_or(params, |(params, _)| params);
        Listed {
            model: subject.name(),
            target: lab.label(&params.device),
            simulated: None,
            params: params.record(),
            repeats: params.repeats,
            run_time: params.least_time(params.duration.0, false),
        }
    }

    async fn prepare(
        self,
        lab: &Lab,
        shelf: &mut Shelf,
        progress: &Progress,
    ) -> Result<Cell, Fault> {
        let Self { subject, mut params, fault } = self;
        fault.map_or(Ok(()), Err)?;
        let source = subject.open(&mut params, lab, shelf).await?;
        Cell::prepare(&source, params, lab, shelf, progress).await
    }
}

impl Agenda {
    /// A study whose sensor gives no readings would spend its hours without the figures it is for.
    pub async fn check_lab(&mut self) -> Result<(), Vec<Fault>> {
        let (mut described, mut faults) = (BTreeMap::new(), Faults::default());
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
        self.lookout.leases =
            Leases::take(targets.map(|cell| &*cell.target), patience.filter(|_| waits), progress)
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
        let (start, mut faults) = (std::time::Instant::now(), Faults::default());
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
        let cells = self.cells.iter().map(|standing| &standing.cell).enumerate();
        cells.zip(self.runs_left()).filter(|(_, left)| *left > 0).map(|(cell, _)| cell)
    }
}

impl Faults {
    fn add(&mut self, cell: usize, fault: Fault) {
        let has_room = self.0.len() < MAX_GATHERED_FAULTS;
        match self.0.iter_mut().find(|(known, _)| *known == fault) {
            Some((_, cells)) => cells.push(cell),
            None => self.0.extend(has_room.then(|| (fault, vec![cell]))),
        }
    }

    /// A fault of every one of the study's `count` cells names none.
    fn into_result(self, count: usize) -> Result<(), Vec<Fault>> {
        let place = |(fault, mut cells): (Fault, Vec<usize>)| {
            cells.dedup();
            if cells.len() >= count { fault } else { fault.within(cell_numbers(&cells)) }
        };
        let mut faults = faults_once(&Vec::from_iter(self.0.into_iter().map(place)));
        faults.truncate(MAX_TOLD_FAULTS);
        if faults.is_empty() { Ok(()) } else { Err(faults) }
    }
}
