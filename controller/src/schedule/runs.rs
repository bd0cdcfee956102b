//! The runs that a study has yet to make, and making them.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use wattrig_records::{FORMAT_VERSION, Folder, Seed, StudyRecord};
use wattrig_types::Fault;

use super::order::order;
use crate::lab::Lab;
use crate::plan::{Cell, StudyPlan};
use crate::progress::{Progress, Update};
use crate::run::{CellState, Load, RunPurpose};
use crate::schedule::outages::OutageTracker;
use crate::schedule::peak;
use crate::schedule::retry::{AttemptHistory, Attempts, FinishedAttempt};
use crate::study::params::Mode;

pub struct Schedule {
    pub(super) record: StudyRecord,
    pub(super) cells: Vec<CellProgress>,
    pub(super) folder: Option<Folder>,
    pub(super) outages: OutageTracker,
}

pub(super) struct CellProgress {
    pub cell: Cell,
    pub cell_state: CellState,
    /// The repeats that need no further attempt.
    pub done: BTreeSet<usize>,
    /// By repeat.
    pub histories: BTreeMap<usize, AttemptHistory>,
}

impl Schedule {
    /// Every run of these cells, in order.
    pub fn new(cells: Vec<Cell>, lab: &Lab) -> Self {
        let record = StudyRecord {
            format_version: FORMAT_VERSION,
            id: Some(format!("{:016x}", RandomState::new().hash_one(()))),
            lab: lab.record(),
            cells: cells.iter().enumerate().map(|(index, cell)| cell.record(index)).collect(),
            ..StudyRecord::default()
        };
        let cell_progress = |cell| CellProgress {
            cell,
            cell_state: CellState::default(),
            done: BTreeSet::new(),
            histories: BTreeMap::new(),
        };
        Self {
            record,
            cells: cells.into_iter().map(cell_progress).collect(),
            folder: None,
            outages: OutageTracker::default(),
        }
    }

    /// Returns the schedule of every run of a planned study.
    pub fn of_study(plan: StudyPlan, lab: &Lab) -> Self {
        let mut schedule = Self::new(plan.cells, lab);
        schedule.record.name = plan.name;
        schedule.record.varied = plan.varied;
        schedule.record.shuffle_seed = plan.shuffle_seed.map(Seed);
        schedule
    }

    /// Makes every cell time the load that `make` returns, such as pulses, in place of its scenario.
    pub fn with_timed_load(mut self, make: impl Fn() -> Box<dyn Load> + 'static) -> Self {
        let make = Rc::new(make);
        for cell_progress in &mut self.cells {
            cell_progress.cell_state.custom_load = Some(make.clone());
        }
        self
    }

    pub fn is_of_file(&self) -> bool {
        self.record.name.is_some()
    }

    /// Of each cell.
    pub fn runs_left(&self) -> impl Iterator<Item = usize> {
        self.cells.iter().map(CellProgress::runs_left)
    }

    /// Makes the runs, into a new results folder at `output` unless one was resumed.
    ///
    /// A command line's folder is made only when the first run's devices have loaded model and
    /// samples, so a fault before that leaves nothing behind. After that a run that fails is
    /// recorded as such and the study goes on; only a folder that cannot be written stops it.
    /// Runs that lack some of the lab are put off, and have a last chance at the end.
    pub async fn perform(mut self, output: &Path, progress: &Progress) -> Result<(), Fault> {
        let repeats: Vec<usize> = self.record.cells.iter().map(|cell| cell.repeats).collect();
        let runs: usize = repeats.iter().sum();
        let mut left: usize = self.runs_left().sum();
        let mut later: Duration = self.cells.iter().map(CellProgress::time_left).sum();

        let seed = self.record.shuffle_seed.map(|seed| seed.0);
        let chances = [false, true]
            .into_iter()
            .flat_map(|last| order(&repeats, seed).map(move |run| (last, run)));
        for (turn, (is_last_chance, (index, repeat))) in chances.enumerate() {
            if turn == runs {
                self.outages.renew_patience();
            }
            if !self.cells[index].lacks(repeat) {
                continue;
            }
            let unscored = self.cells.iter().filter(|cell_progress| cell_progress.lacks(0));
            let passes = Vec::from_iter(
                unscored.flat_map(|cell_progress| cell_progress.cell.accuracy_passes()),
            );
            let cell_progress = &mut self.cells[index];
            (left, later) = (left - cell_progress.runs_left(), later - cell_progress.time_left());
            let planned = cell_progress.cell.planned_time();
            let number = runs - left - cell_progress.runs_left() + 1;
            let title = format!("run {number} of {runs}: {}", title(&self.record, index));
            progress.send(Update::Run { title });
            let after = later + cell_progress.time_left() - planned;
            progress.forecast().begin_run(planned, after, passes.into_iter());

            let mut attempts = Attempts {
                output,
                study: &self.record,
                folder: &mut self.folder,
                cell: &cell_progress.cell,
                index,
                repeat,
                cell_state: &mut cell_progress.cell_state,
                history: cell_progress.histories.entry(repeat).or_default(),
                outages: &mut self.outages,
                // A lone run has nothing to be put off behind.
                is_last_chance: is_last_chance || runs == 1,
                progress,
            };
            let finished = match cell_progress.cell.params.mode {
                Mode::Peak => peak::find(&mut attempts).await?,
                _ => attempts
                    .make(RunPurpose::Measure)
                    .await?
                    .map(FinishedAttempt::end)
                    .transpose()?,
            };
            if finished.is_some() || attempts.is_last_chance {
                cell_progress.done.insert(repeat);
            }
            (left, later) = (left + cell_progress.runs_left(), later + cell_progress.time_left());
            if cell_progress.runs_left() == 0 {
                cell_progress.cell_state.forget_samples();
            }
        }
        Ok(())
    }
}

impl CellProgress {
    fn runs_left(&self) -> usize {
        if self.cell_state.batch_refused { 0 } else { self.cell.params.repeats - self.done.len() }
    }

    fn lacks(&self, repeat: usize) -> bool {
        self.runs_left() > 0 && !self.done.contains(&repeat)
    }

    fn time_left(&self) -> Duration {
        self.cell.planned_time() * self.runs_left() as u32
    }
}

fn title(study: &StudyRecord, index: usize) -> String {
    let cell = &study.cells[index];
    let simulated = if cell.simulated { " (simulated)" } else { "" };
    let keys = wattrig_analysis::notation::settings(&study.varied, &cell.params);
    let comma = if keys.is_empty() { "" } else { ", " };
    format!("{} on {}{simulated}{comma}{keys}", cell.model, cell.target)
}
