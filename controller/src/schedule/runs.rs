//! Keeps track of the runs that a study still has to make, and makes them in order.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use wattrig_analysis::notation;
use wattrig_records::{FORMAT_VERSION, Folder, Seed, StudyRecord};
use wattrig_types::Fault;

use crate::lab::Lab;
use crate::plan::{Cell, StudyPlan};
use crate::progress::{Progress, ProgressUpdate};
use crate::run::{CellState, Load};
use crate::schedule::order::{RunId, run_order};
use crate::schedule::outages::OutageTracker;
use crate::schedule::peak::search_for_peak;
use crate::schedule::retry::{AttemptHistory, AttemptRunner, IfHardwareMissing, RunOutcome};
use crate::study::params::Mode;

pub struct Schedule {
    pub(super) record: StudyRecord,
    pub(super) cells: Vec<ScheduledCell>,
    /// The results folder. `None` until the first run creates it, unless the study was resumed.
    pub(super) folder: Option<Folder>,
    pub(super) outages: OutageTracker,
}

pub(super) struct ScheduledCell {
    pub cell: Cell,
    pub cell_state: CellState, // What one run of the cell passes on to the next.
    /// The repeats that need no further attempt.
    pub done: BTreeSet<usize>,
    pub histories: BTreeMap<usize, AttemptHistory>, // The earlier attempts at each repeat.
}

impl Schedule {
    pub fn new(cells: Vec<Cell>, lab: &Lab) -> Self {
        let random_id = RandomState::new().hash_one(());
        let record = StudyRecord {
            format_version: FORMAT_VERSION,
            id: Some(format!("{random_id:016x}")),
            lab: lab.record(),
            cells: cells.iter().enumerate().map(|(index, cell)| cell.record(index)).collect(),
            ..StudyRecord::default()
        };
        let cells = cells.into_iter().map(|cell| ScheduledCell {
            cell,
            cell_state: CellState::default(),
            done: BTreeSet::new(),
            histories: BTreeMap::new(),
        });
        Self { record, cells: cells.collect(), folder: None, outages: OutageTracker::default() }
    }

    pub fn of_study(plan: StudyPlan, lab: &Lab) -> Self {
        let mut schedule = Self::new(plan.cells, lab);
        schedule.record.name = plan.name;
        schedule.record.varied = plan.varied; // The keys whose values differ between the cells.
        schedule.record.shuffle_seed = plan.shuffle_seed.map(Seed);
        schedule
    }

    /// Makes each cell's timed phase run the load from `new_load`, and not its LoadGen scenario.
    pub fn with_timed_phase_load(mut self, new_load: impl Fn() -> Box<dyn Load> + 'static) -> Self {
        let new_load = Rc::new(new_load);
        for scheduled in &mut self.cells {
            scheduled.cell_state.custom_load = Some(new_load.clone());
        }
        self
    }

    pub fn is_from_study_file(&self) -> bool {
        self.record.name.is_some()
    }

    pub fn runs_left(&self) -> impl Iterator<Item = usize> {
        self.cells.iter().map(ScheduledCell::runs_left)
    }

    /// Makes the runs. They go into a new results folder at `output`, unless the study was resumed.
    ///
    /// A run that fails is recorded as failed, and the study goes on, except in two cases. It stops
    /// if the folder cannot be written. Without a study file, it also stops, and creates no folder,
    /// if the first run cannot load its model or samples. A refused batch size only ends its cell.
    /// A run whose hardware is missing is postponed to a second round. If a power agent is still
    /// missing then, the run is made without it. If a device is, the run is recorded as failed.
    pub async fn perform(mut self, output: &Path, progress: &Progress) -> Result<(), Fault> {
        let repeats: Vec<usize> = self.record.cells.iter().map(|cell| cell.repeats).collect();
        let total_runs: usize = repeats.iter().sum();
        let seed = self.record.shuffle_seed.map(|seed| seed.0);
        // Postponing gains nothing if there is no other run to make in the meantime.
        let rounds: &[_] = match total_runs {
            1 => &[IfHardwareMissing::Proceed],
            _ => &[IfHardwareMissing::Postpone, IfHardwareMissing::Proceed],
        };
        for &if_missing in rounds {
            for run in run_order(&repeats, seed) {
                if self.cells[run.cell].needs(run.repeat) {
                    self.announce(run, total_runs, progress);
                    self.make_run(run, if_missing, output, progress).await?;
                }
            }
            self.outages.forget_outages(); // So the next round waits again for missing hardware.
        }
        Ok(())
    }

    fn announce(&self, run: RunId, total_runs: usize, progress: &Progress) {
        let number = total_runs - self.runs_left().sum::<usize>() + 1;
        let title = format!("run {number} of {total_runs}: {}", cell_title(&self.record, run.cell));
        progress.send(ProgressUpdate::Run { title });
        let run_time = self.cells[run.cell].cell.min_run_time();
        let mut time_left = Duration::ZERO;
        for scheduled in &self.cells {
            time_left += scheduled.cell.min_run_time() * scheduled.runs_left() as u32;
        }
        // Only repeat 0 of a cell has accuracy passes, so a cell is unscored until that is done.
        let unscored = self.cells.iter().filter(|scheduled| scheduled.needs(0));
        let accuracy_passes = unscored.flat_map(|unscored| unscored.cell.accuracy_passes());
        progress.forecast().begin_run(run_time, time_left - run_time, accuracy_passes);
    }

    async fn make_run(
        &mut self,
        run: RunId,
        if_missing: IfHardwareMissing,
        output: &Path,
        progress: &Progress,
    ) -> Result<(), Fault> {
        let scheduled = &mut self.cells[run.cell];
        let mut runner = AttemptRunner {
            output,
            study: &self.record,
            folder: &mut self.folder,
            run,
            cell: &scheduled.cell,
            cell_state: &mut scheduled.cell_state,
            history: scheduled.histories.entry(run.repeat).or_default(),
            outages: &mut self.outages,
            if_missing,
            progress,
        };
        let outcome = match scheduled.cell.params.mode {
            Mode::Peak => search_for_peak(&mut runner).await?,
            _ => runner.measure().await?,
        };
        if outcome == RunOutcome::Recorded || if_missing == IfHardwareMissing::Proceed {
            scheduled.done.insert(run.repeat);
        }
        if scheduled.runs_left() == 0 {
            scheduled.cell_state.uploaded_samples.clear(); // Frees only the controller's list.
        }
        Ok(())
    }
}

impl ScheduledCell {
    pub fn runs_left(&self) -> usize {
        if self.cell_state.batch_size_refused {
            return 0; // A device would refuse the batch size in every further run too.
        }
        self.cell.params.repeats - self.done.len()
    }

    fn needs(&self, repeat: usize) -> bool {
        self.runs_left() > 0 && !self.done.contains(&repeat)
    }
}

fn cell_title(study: &StudyRecord, index: usize) -> String {
    let cell = &study.cells[index];
    let simulated = if cell.simulated { " (simulated)" } else { "" };
    let keys = notation::settings_text(&study.varied, &cell.params);
    let comma = if keys.is_empty() { "" } else { ", " };
    format!("{} on {}{simulated}{comma}{keys}", cell.model, cell.target)
}
