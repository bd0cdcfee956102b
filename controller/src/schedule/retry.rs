//! Attempts at one run, each recorded in a folder of its own.

use std::path::Path;
use std::time::Duration;

use wattrig_analysis::pass::passing_fault;
use wattrig_records::{AnswererRecord, Attempt, Folder, RunRecord, StudyRecord};
use wattrig_types::Fault;

use crate::lab::off_thread;
use crate::plan::Cell;
use crate::progress::{Progress, Update};
use crate::run::{
    CellState, PreprocessingFault, Run, RunPurpose, begin_record, settle_preprocessing,
};
use crate::schedule::outages::{MissingHardware, OutageTracker};
use crate::study::params::Mode;

const COOLING_STEP: Duration = Duration::from_millis(250);

pub(crate) struct Attempts<'a> {
    pub output: &'a Path,
    pub study: &'a StudyRecord,
    /// Made when the study's first attempt has opened its devices.
    pub folder: &'a mut Option<Folder>,
    pub cell: &'a Cell,
    pub index: usize,
    pub repeat: usize,
    pub cell_state: &'a mut CellState,
    pub history: &'a mut AttemptHistory,
    pub outages: &'a mut OutageTracker,
    /// The study will not come back to this run.
    pub is_last_chance: bool,
    pub progress: &'a Progress,
}

/// What has become of a run's earlier attempts.
#[derive(Default)]
pub(crate) struct AttemptHistory {
    /// With any from before the study was resumed.
    setbacks: Vec<Fault>,
    retries: usize,
    /// One of them finished, though spoiled, and counts until another does.
    has_finished: bool,
}

impl AttemptHistory {
    /// Of a run that a resumed study must make again, since `setback` spoiled its last attempt.
    pub fn after(last: RunRecord, setback: Fault) -> Self {
        let setbacks = last.setbacks.into_iter().chain([setback]).collect();
        Self { setbacks, retries: 0, has_finished: last.failure.is_none() }
    }

    /// Of a run that a resumed study must make again, since its files are damaged.
    pub fn after_damage(damage: Fault) -> Self {
        let help =
            "the damaged run is kept in `attempts`; check the disk, or how the folder was copied";
        Self { setbacks: vec![Fault::new(damage.message, help)], ..Self::default() }
    }
}

/// What spoiled the attempt whose performance pass would be in `folder`.
pub(crate) fn setback(record: &RunRecord, folder: &Path) -> Result<Option<Fault>, Fault> {
    Ok(match &record.failure {
        None if record.performance.is_some() => passing_fault(folder)?,
        failure => failure.clone(),
    })
}

/// An attempt that is over, and has yet to be put away.
pub(crate) struct FinishedAttempt {
    pub attempt: Attempt,
    pub record: RunRecord,
    /// Its failure was that the target could not keep up.
    pub overloaded: bool,
    /// It failed, and an earlier one finished.
    is_worse: bool,
}

impl Attempts<'_> {
    /// Makes attempts until one is sound, or the cell's `retries` are spent, and returns the last.
    /// `None` if the run is put off, because some of the lab is away.
    ///
    /// An attempt that fails says so in its record. This fails only if there is no folder to say it in.
    pub async fn make(&mut self, purpose: RunPurpose) -> Result<Option<FinishedAttempt>, Fault> {
        loop {
            let missing = self.outages.await_lab(self.cell, self.repeat, self.progress).await;
            let lacks_power = missing.is_err();
            let finished = match missing {
                Ok(()) => self.make_one(purpose, None).await?,
                Err(MissingHardware::Device(fault) | MissingHardware::Power(fault))
                    if !self.is_last_chance =>
                {
                    self.progress
                        .send(Update::Note(format!("put off until the study's end: {fault}")));
                    return Ok(None);
                }
                Err(_) if self.history.has_finished => return Ok(None),
                Err(MissingHardware::Device(fault)) => {
                    return self.make_one(purpose, Some(fault)).await.map(Some);
                }
                Err(MissingHardware::Power(_)) => self.make_one(purpose, None).await?,
            };
            let is_best_possible = lacks_power && finished.record.failure.is_none();
            let may_retry = self.history.retries < self.cell.params.retries && !is_best_possible;
            let Some(setback) = finished.setback()?.filter(|_| may_retry) else {
                return Ok(Some(finished));
            };
            self.progress.send(Update::Note(format!(
                "attempt {} failed: {setback}",
                finished.attempt.number
            )));
            self.history.setbacks.push(setback);
            self.history.retries += 1;
            if self.cell.params.mode == Mode::Peak {
                finished.attempt.set_aside(&finished.record)?;
            } else {
                self.history.has_finished |= finished.record.failure.is_none();
                finished.end()?;
            }
        }
    }

    /// With an `obstacle`, it only records that.
    async fn make_one(
        &mut self,
        purpose: RunPurpose,
        obstacle: Option<Fault>,
    ) -> Result<FinishedAttempt, Fault> {
        let (obstacle, has_run) = match obstacle {
            Some(fault) => (Some(fault), false),
            None => match settle_preprocessing(self.cell, self.progress).await {
                Ok(()) => (None, false),
                Err(PreprocessingFault::Refused(fault)) => (Some(fault), false),
                Err(PreprocessingFault::Failed(fault)) => (Some(fault), true),
            },
        };
        if self.folder.is_some() && obstacle.is_none() {
            self.cool_down().await;
        }
        let mut record = begin_record(self.cell, self.index, self.repeat);
        record.study_id.clone_from(&self.study.id);
        record.setbacks.clone_from(&self.history.setbacks);
        let opened = match obstacle {
            Some(fault) => Err(fault),
            None => Run::open(self.cell, purpose, self.cell_state, self.progress).await,
        };
        let folder = match (&mut *self.folder, &opened) {
            (Some(folder), _) => folder,
            // A refused batch is a result. A study file's models have been tried, and its user may
            // have gone home.
            (None, Err(fault))
                if !has_run && !fault.is_batch_refused() && self.study.name.is_none() =>
            {
                return Err(fault.clone());
            }
            (none, _) => none.insert(Folder::create(self.output, self.study)?),
        };
        let (attempt, mut overloaded) = (folder.begin(self.index, self.repeat)?, false);
        match opened {
            Ok(run) => overloaded = run.perform(&attempt, &mut record).await,
            Err(fault) => {
                self.cell_state.batch_refused = fault.is_batch_refused();
                record.failure = Some(fault);
            }
        }
        let is_due = |record: &RunRecord| record.repeat == 0 && record.failure.is_none();
        if let Some(answerer) = self.cell.answerer.as_deref().filter(|_| is_due(&record)) {
            let lent = self.answers_of(answerer, RunPurpose::Measure, &attempt).await;
            (record.accuracy, record.failure) = (lent.accuracy.clone(), lent.failure.clone());
            record.answerer = Some(as_answerer(lent));
        }
        if let Some(reference) = self.cell.reference.as_deref().filter(|_| is_due(&record)) {
            let theirs = self.answers_of(reference, RunPurpose::Refer, &attempt).await;
            record.failure = theirs.failure.clone();
            record.reference = Some(as_answerer(theirs));
        }
        record.files = off_thread(attempt.checksums()).await?;
        let is_worse = record.failure.is_some() && self.history.has_finished;
        let finished = FinishedAttempt { attempt, record, overloaded, is_worse };
        match finished.record.failure.clone() {
            // No other run could be recorded either. There may be room for this one's record.
            Some(fault) if fault.is(Fault::UNWRITABLE) => {
                let _ = finished.end();
                Err(fault)
            }
            _ => Ok(finished),
        }
    }

    async fn cool_down(&self) {
        let (start, length) = (tokio::time::Instant::now(), self.cell.params.cooldown.0);
        while let Some(left) = length.checked_sub(start.elapsed()).filter(|left| !left.is_zero()) {
            self.progress.step("cooling down", 1.0 - left.div_duration_f64(length), length - left);
            tokio::time::sleep(left.min(COOLING_STEP)).await;
        }
    }

    /// Has another device make an accuracy pass.
    async fn answers_of(&self, helper: &Cell, purpose: RunPurpose, attempt: &Attempt) -> RunRecord {
        let settled = settle_preprocessing(helper, self.progress).await;
        let mut record = begin_record(helper, self.index, 0);
        let mut cell_state = CellState::default();
        let opened = match settled {
            Ok(()) => Run::open(helper, purpose, &mut cell_state, self.progress).await,
            Err(PreprocessingFault::Refused(fault) | PreprocessingFault::Failed(fault)) => {
                Err(fault)
            }
        };
        match opened {
            Ok(run) => _ = run.perform(attempt, &mut record).await,
            Err(fault) => record.failure = Some(fault),
        }
        record
    }
}

fn as_answerer(RunRecord { model, data, mut devices, hosts, .. }: RunRecord) -> AnswererRecord {
    AnswererRecord { device: devices.remove(0), hosts, model, data }
}

impl FinishedAttempt {
    /// Makes it the attempt that counts, if it finished a pass.
    pub fn end(self) -> Result<(), Fault> {
        let Self { attempt, record, is_worse, .. } = self;
        Ok(if is_worse { attempt.set_aside(&record) } else { attempt.end(&record) }?)
    }

    /// What spoiled it, if another attempt might do better.
    fn setback(&self) -> Result<Option<Fault>, Fault> {
        match &self.record.failure {
            Some(fault) if self.overloaded || fault.is_batch_refused() => Ok(None),
            _ => setback(&self.record, &self.attempt.performance_path()),
        }
    }
}
