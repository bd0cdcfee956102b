//! Makes attempts at one run, until one succeeds or no retries are left. Each attempt is recorded
//! in a folder of its own. A setback is a fault that spoiled one attempt, and might not recur.

use std::path::Path;
use std::time::Duration;

use wattrig_analysis::pass::setback_in_pass;
use wattrig_records::{Attempt, Folder, HelperRecord, RunRecord, StudyRecord};
use wattrig_types::Fault;

use crate::lab::on_other_thread;
use crate::plan::Cell;
use crate::progress::Progress;
use crate::run::PreprocessingFault::{CannotRun, DeviceFailed};
use crate::run::{CellState, Run, RunPurpose, begin_record, choose_preprocessing};
use crate::schedule::order::RunId;
use crate::schedule::outages::{MissingHardware, OutageTracker};
use crate::study::params::Mode;

const COOLDOWN_PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct AttemptRunner<'a> {
    pub output: &'a Path, // The path of the results folder.
    pub study: &'a StudyRecord,
    /// The results folder. It is created when the study's first attempt has opened its devices.
    pub folder: &'a mut Option<Folder>,
    pub run: RunId,
    pub cell: &'a Cell,
    pub cell_state: &'a mut CellState,
    pub history: &'a mut AttemptHistory,
    pub outages: &'a mut OutageTracker,
    pub if_missing: IfHardwareMissing,
    pub progress: &'a Progress,
}

/// What to do if a host or a device that the run needs does not come back.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum IfHardwareMissing {
    Postpone,
    /// The run's last chance: do without a missing power agent, and fail if a device is missing.
    Proceed,
}

#[derive(PartialEq)]
pub(super) enum RunOutcome {
    /// The run is over. Its record says whether it succeeded.
    Recorded,
    HardwareMissing,
}

#[derive(Default)]
pub(crate) struct AttemptHistory {
    /// The setbacks so far, including those from before the study was resumed.
    setbacks: Vec<Fault>,
    retries: usize, // The retries made so far. A resumed study starts again at 0.
    /// Whether an attempt completed despite a setback. It is the result until another completes.
    has_complete_attempt: bool,
}

impl AttemptHistory {
    /// Returns the history of a run that a resumed study retries. `last` is its latest attempt.
    pub fn after_setback(last: RunRecord, setback: Fault) -> Self {
        let setbacks = last.setbacks.into_iter().chain([setback]).collect();
        Self { setbacks, retries: 0, has_complete_attempt: last.failure.is_none() }
    }

    /// Returns the history of a run that a resumed study retries, because its files are damaged.
    pub fn after_damage(damage: Fault) -> Self {
        let help =
            "the damaged run is kept in `attempts`; check the disk, or how the folder was copied";
        Self { setbacks: vec![Fault::new(damage.message, help)], ..Self::default() }
    }
}

/// Returns an attempt's setback: its failure, or a fault that its performance pass shows.
pub fn find_setback(record: &RunRecord, performance_folder: &Path) -> Result<Option<Fault>, Fault> {
    Ok(match &record.failure {
        None if record.performance.is_some() => setback_in_pass(performance_folder)?,
        failure => failure.clone(),
    })
}

/// An attempt that is over, but whose record has not been saved yet.
pub(super) struct FinishedAttempt {
    pub attempt: Attempt,
    pub record: RunRecord,
    /// Whether the attempt failed because the devices could not keep up with the load.
    pub overloaded: bool,
    /// Whether this attempt failed, while an earlier one ran to its end.
    is_worse_than_earlier: bool,
}

impl AttemptRunner<'_> {
    pub async fn measure(&mut self) -> Result<RunOutcome, Fault> {
        match self.run_with_retries(RunPurpose::Measure).await? {
            Some(finished) => finished.save().map(|()| RunOutcome::Recorded),
            None => Ok(RunOutcome::HardwareMissing),
        }
    }

    /// Makes attempts until one has no setback or the cell's `retries` are used up, and returns the
    /// last attempt. Returns `None` if missing hardware stops the attempts.
    ///
    /// An attempt's failure goes into its record. An `Err` means that it could not be recorded.
    pub async fn run_with_retries(
        &mut self,
        purpose: RunPurpose,
    ) -> Result<Option<FinishedAttempt>, Fault> {
        loop {
            let waiting = self.outages.wait_for_hardware(self.cell, self.run.repeat, self.progress);
            let lacks_power_agent = match waiting.await {
                Ok(()) => false,
                Err(MissingHardware::Device(fault) | MissingHardware::Power(fault))
                    if self.if_missing == IfHardwareMissing::Postpone =>
                {
                    self.progress.note(format!("run put off to the end of the study: {fault}"));
                    return Ok(None);
                }
                Err(_) if self.history.has_complete_attempt => return Ok(None), // Keep that one.
                Err(MissingHardware::Device(fault)) => {
                    return self.record_or_stop(self.new_record(), fault).await.map(Some);
                }
                Err(MissingHardware::Power(_)) => true,
            };
            let finished = self.make_attempt(purpose).await?;
            // While the power agent is missing, a retry cannot improve on a run that completed.
            let cannot_improve = lacks_power_agent && finished.record.failure.is_none();
            let may_retry = !cannot_improve && self.history.retries < self.cell.params.retries;
            match finished.find_setback()? {
                Some(setback) if may_retry => self.save_setback(finished, setback)?,
                _ => return Ok(Some(finished)),
            }
        }
    }

    fn save_setback(&mut self, finished: FinishedAttempt, setback: Fault) -> Result<(), Fault> {
        self.progress.note(format!("attempt {} failed: {setback}", finished.attempt.number));
        self.history.setbacks.push(setback);
        self.history.retries += 1;
        if self.cell.params.mode == Mode::Peak {
            // Only a peak search's last attempt is the run's result. Others stay in `attempts/`.
            return Ok(finished.attempt.save_in_attempts(&finished.record)?);
        }
        self.history.has_complete_attempt |= finished.record.failure.is_none();
        finished.save()
    }

    async fn make_attempt(&mut self, purpose: RunPurpose) -> Result<FinishedAttempt, Fault> {
        match choose_preprocessing(self.cell, self.progress).await {
            Ok(()) => {}
            Err(CannotRun(fault)) => return self.record_or_stop(self.new_record(), fault).await,
            Err(DeviceFailed(fault)) => return self.fail(self.new_record(), fault).await,
        }
        // Pause to let the devices cool, except in the study's first attempt (no folder yet).
        if self.folder.is_some() {
            self.cool_down().await;
        }
        let mut record = self.new_record();
        let run = match Run::open(self.cell, purpose, self.cell_state, self.progress).await {
            Ok(run) => run,
            Err(fault) => return self.record_or_stop(record, fault).await,
        };
        let attempt = begin_attempt(self.folder, self.output, self.study, self.run)?;
        let overloaded = run.perform(&attempt, &mut record).await;
        self.run_helpers(&attempt, &mut record).await;
        self.finish(attempt, record, overloaded).await
    }

    /// Handles a fault that came before any device ran the model. Records it as a failed attempt
    /// if the results folder exists, if a device refused the batch size (that is a result too), or
    /// if the study is from a file (has a `name`): such a study has already checked its models, and
    /// may be running unattended. Otherwise returns the fault, which stops the study.
    async fn record_or_stop(
        &mut self,
        record: RunRecord,
        fault: Fault,
    ) -> Result<FinishedAttempt, Fault> {
        if self.folder.is_none() && !fault.is_batch_refused() && self.study.name.is_none() {
            return Err(fault);
        }
        self.fail(record, fault).await
    }

    async fn fail(&mut self, mut draft: RunRecord, fault: Fault) -> Result<FinishedAttempt, Fault> {
        let attempt = begin_attempt(self.folder, self.output, self.study, self.run)?;
        self.cell_state.batch_size_refused = fault.is_batch_refused(); // If so, the cell ends.
        draft.failure = Some(fault);
        self.finish(attempt, draft, /* overloaded */ false).await
    }

    async fn finish(
        &self,
        attempt: Attempt,
        mut record: RunRecord,
        overloaded: bool,
    ) -> Result<FinishedAttempt, Fault> {
        record.files = on_other_thread(attempt.checksums()).await?;
        let is_worse_than_earlier = record.failure.is_some() && self.history.has_complete_attempt;
        let finished = FinishedAttempt { attempt, record, overloaded, is_worse_than_earlier };
        match finished.record.failure.clone() {
            // Stop, as no later run could be written. This small record may still fit on the disk.
            Some(fault) if fault.has_code(Fault::UNWRITABLE) => {
                let _ = finished.save();
                Err(fault)
            }
            _ => Ok(finished),
        }
    }

    fn new_record(&self) -> RunRecord {
        let mut record = begin_record(self.cell, self.run.cell, self.run.repeat);
        record.study_id.clone_from(&self.study.id);
        record.setbacks.clone_from(&self.history.setbacks);
        record
    }

    async fn cool_down(&self) {
        let start = tokio::time::Instant::now();
        let total = self.cell.params.cooldown.0;
        while let Some(left) = total.checked_sub(start.elapsed()).filter(|left| !left.is_zero()) {
            self.progress.step("cooling down", 1.0 - left.div_duration_f64(total), total - left);
            tokio::time::sleep(left.min(COOLDOWN_PROGRESS_INTERVAL)).await;
        }
    }

    /// In the first repeat, runs the accuracy passes of the cell's helper devices. An answerer
    /// gives the answers in place of the cell's device. A reference gives answers to compare with.
    async fn run_helpers(&self, attempt: &Attempt, record: &mut RunRecord) {
        if record.repeat != 0 || record.failure.is_some() {
            return;
        }
        if let Some(answerer) = &self.cell.answerer {
            let helper_run = self.run_helper(answerer, RunPurpose::Measure, attempt).await;
            record.accuracy = helper_run.accuracy.clone();
            record.failure = helper_run.failure.clone();
            record.answerer = Some(helper_record(helper_run));
        }
        if let Some(reference) = &self.cell.reference
            && record.failure.is_none()
        {
            let helper_run = self.run_helper(reference, RunPurpose::Reference, attempt).await;
            record.failure = helper_run.failure.clone();
            record.reference = Some(helper_record(helper_run));
        }
    }

    async fn run_helper(&self, helper: &Cell, purpose: RunPurpose, attempt: &Attempt) -> RunRecord {
        let preprocessing = choose_preprocessing(helper, self.progress).await;
        let mut record = begin_record(helper, self.run.cell, /* repeat */ 0);
        let mut cell_state = CellState::default();
        let opened = match preprocessing {
            Ok(()) => Run::open(helper, purpose, &mut cell_state, self.progress).await,
            Err(CannotRun(fault) | DeviceFailed(fault)) => Err(fault),
        };
        match opened {
            Ok(run) => _ = run.perform(attempt, &mut record).await,
            Err(fault) => record.failure = Some(fault),
        }
        record
    }
}

/// Creates the attempt's folder, and the results folder if the study has none yet.
fn begin_attempt(
    folder: &mut Option<Folder>,
    output: &Path,
    study: &StudyRecord,
    run: RunId,
) -> Result<Attempt, Fault> {
    let folder = match folder {
        Some(folder) => folder,
        None => folder.insert(Folder::create(output, study)?),
    };
    Ok(folder.begin_attempt(run.cell, run.repeat)?)
}

fn helper_record(mut record: RunRecord) -> HelperRecord {
    let device = record.devices.remove(0); // A helper is a single device.
    HelperRecord { device, hosts: record.hosts, model: record.model, data: record.data }
}

impl FinishedAttempt {
    /// Makes the attempt the run's result, unless `is_worse_than_earlier`.
    pub fn save(self) -> Result<(), Fault> {
        let Self { attempt, record, is_worse_than_earlier, .. } = self;
        if is_worse_than_earlier {
            return Ok(attempt.save_in_attempts(&record)?);
        }
        Ok(attempt.save_as_run(&record)?) // It stays in `attempts/` if it completed no pass.
    }

    /// Returns `None` if the attempt succeeded, or if another attempt would fail in the same way.
    fn find_setback(&self) -> Result<Option<Fault>, Fault> {
        match &self.record.failure {
            Some(fault) if self.overloaded || fault.is_batch_refused() => Ok(None),
            _ => find_setback(&self.record, &self.attempt.performance_folder()),
        }
    }
}
