//! The runs that a study has yet to make, and making them.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::time::Duration;

use wattrig_results::records::StudyRecord;
use wattrig_results::{FORMAT_VERSION, Folder};
use wattrig_types::Fault;

use super::order::order;
use crate::attempt::{Attempts, History, Made};
use crate::lookout::Lookout;
use crate::params::Mode;
use crate::progress::Update;
use crate::run::{Carried, Purpose};
use crate::{Cell, Lab, Progress, peak};

pub struct Agenda {
    pub(super) record: StudyRecord,
    pub(super) cells: Vec<Standing>,
    pub(super) folder: Option<Folder>,
    pub(super) lookout: Lookout,
}

pub(super) struct Standing {
    pub cell: Cell,
    pub carried: Carried,
    /// The repeats that need no further attempt.
    pub done: BTreeSet<usize>,
    /// By repeat.
    pub histories: BTreeMap<usize, History>,
}

impl Agenda {
    /// Every run of these cells, in order.
    pub fn new(cells: Vec<Cell>, lab: &Lab) -> Self {
        let record = StudyRecord {
            format_version: FORMAT_VERSION,
            id: Some(format!("{:016x}", RandomState::new().hash_one(()))),
            lab: lab.record(),
            cells: cells.iter().enumerate().map(|(index, cell)| cell.record(index)).collect(),
            ..StudyRecord::default()
        };
        let standing = |cell| Standing {
            cell,
            carried: Carried::default(),
            done: BTreeSet::new(),
            histories: BTreeMap::new(),
        };
        Self {
            record,
            cells: cells.into_iter().map(standing).collect(),
            folder: None,
            lookout: Lookout::default(),
        }
    }

    pub fn is_of_file(&self) -> bool {
        self.record.name.is_some()
    }

    /// Of each cell.
    pub fn runs_left(&self) -> impl Iterator<Item = usize> {
        self.cells.iter().map(Standing::runs_left)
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
        let mut later: Duration = self.cells.iter().map(Standing::time_left).sum();

        let seed = self.record.shuffle_seed.map(|seed| seed.0);
        let chances = [false, true]
            .into_iter()
            .flat_map(|last| order(&repeats, seed).map(move |run| (last, run)));
        for (turn, (is_last_chance, (index, repeat))) in chances.enumerate() {
            if turn == runs {
                self.lookout.renew_patience();
            }
            if !self.cells[index].lacks(repeat) {
                continue;
            }
            let unscored = self.cells.iter().filter(|standing| standing.lacks(0));
            let passes =
                Vec::from_iter(unscored.flat_map(|standing| standing.cell.accuracy_passes()));
            let standing = &mut self.cells[index];
            (left, later) = (left - standing.runs_left(), later - standing.time_left());
            let planned = standing.cell.planned_time();
            let number = runs - left - standing.runs_left() + 1;
            let title = format!("run {number} of {runs}: {}", title(&self.record, index));
            progress.send(Update::Run { title });
            let after = later + standing.time_left() - planned;
            progress.forecast().begin_run(planned, after, passes.into_iter());

            let mut attempts = Attempts {
                output,
                study: &self.record,
                folder: &mut self.folder,
                cell: &standing.cell,
                index,
                repeat,
                carried: &mut standing.carried,
                history: standing.histories.entry(repeat).or_default(),
                lookout: &mut self.lookout,
                // A lone run has nothing to be put off behind.
                is_last_chance: is_last_chance || runs == 1,
                progress,
            };
            let made = match standing.cell.params.mode {
                Mode::Peak => peak::find(&mut attempts).await?,
                _ => attempts.make(Purpose::Measure).await?.map(Made::end).transpose()?,
            };
            if made.is_some() || attempts.is_last_chance {
                standing.done.insert(repeat);
            }
            (left, later) = (left + standing.runs_left(), later + standing.time_left());
            if standing.runs_left() == 0 {
                standing.carried.forget_samples();
            }
        }
        Ok(())
    }
}

impl Standing {
    fn runs_left(&self) -> usize {
        if self.carried.batch_refused { 0 } else { self.cell.params.repeats - self.done.len() }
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
    let keys = wattrig_results::summary::settings(&study.varied, &cell.params);
    let comma = if keys.is_empty() { "" } else { ", " };
    format!("{} on {}{simulated}{comma}{keys}", cell.model, cell.target)
}
