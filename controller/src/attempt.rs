//! Attempts at one run, each recorded in a folder of its own.

use std::path::Path;
use std::time::Duration;

use wattrig_results::records::{AnswererRecord, RunRecord, StudyRecord};
use wattrig_results::{Attempt, Folder};
use wattrig_types::Fault;

use crate::run::{Memory, Purpose, Run, begin_record};
use crate::{Cell, Progress};

const COOLING_STEP: Duration = Duration::from_millis(250);

pub(crate) struct Attempts<'a> {
    pub output: &'a Path,
    pub study: &'a StudyRecord,
    /// Made when the study's first attempt has opened its devices.
    pub folder: &'a mut Option<Folder>,
    pub cell: &'a Cell,
    pub index: usize,
    pub repeat: usize,
    pub memory: &'a mut Memory,
    pub progress: &'a Progress,
}

/// An attempt that is over, and has yet to be put away.
pub(crate) struct Made {
    pub attempt: Attempt,
    pub record: RunRecord,
    /// Its failure was that the target could not keep up.
    pub overloaded: bool,
}

impl Attempts<'_> {
    /// A run that fails says so in its record. This fails only if there is no folder to say it in.
    pub async fn make(&mut self, purpose: Purpose) -> Result<Made, Fault> {
        if self.folder.is_some() {
            self.cool_down().await;
        }
        let mut record = begin_record(self.cell, self.index, self.repeat);
        let opened = Run::open(self.cell, purpose, self.memory, self.progress).await;
        let folder = match (&mut *self.folder, &opened) {
            (Some(folder), _) => folder,
            // A refused batch is a result, and one that a sweep goes on from.
            (None, Err(fault)) if !fault.is_batch_refused() => return Err(fault.clone()),
            (none, _) => none.insert(Folder::create(self.output, self.study)?),
        };
        let (attempt, mut overloaded) = (folder.begin(self.index, self.repeat)?, false);
        match opened {
            Ok(run) => overloaded = run.perform(&attempt, &mut record).await,
            Err(fault) => {
                self.memory.batch_refused = fault.is_batch_refused();
                record.failure = Some(fault);
            }
        }
        let is_due = |record: &RunRecord| record.repeat == 0 && record.failure.is_none();
        if let Some(answerer) = self.cell.answerer.as_deref().filter(|_| is_due(&record)) {
            let lent = self.answers_of(answerer, Purpose::Measure, &attempt).await;
            (record.accuracy, record.failure) = (lent.accuracy.clone(), lent.failure.clone());
            record.answerer = Some(as_answerer(lent));
        }
        if let Some(reference) = self.cell.reference.as_deref().filter(|_| is_due(&record)) {
            let theirs = self.answers_of(reference, Purpose::Refer, &attempt).await;
            record.failure = theirs.failure.clone();
            record.reference = Some(as_answerer(theirs));
        }
        Ok(Made { attempt, record, overloaded })
    }

    async fn cool_down(&self) {
        let (start, length) = (tokio::time::Instant::now(), self.cell.params.cooldown.0);
        while let Some(left) = length.checked_sub(start.elapsed()).filter(|left| !left.is_zero()) {
            self.progress.step("cooling down", 1.0 - left.div_duration_f64(length), length - left);
            tokio::time::sleep(left.min(COOLING_STEP)).await;
        }
    }

    /// Has another device make an accuracy pass.
    async fn answers_of(&self, helper: &Cell, purpose: Purpose, attempt: &Attempt) -> RunRecord {
        let (mut record, mut memory) = (begin_record(helper, self.index, 0), Memory::default());
        match Run::open(helper, purpose, &mut memory, self.progress).await {
            Ok(run) => _ = run.perform(attempt, &mut record).await,
            Err(fault) => record.failure = Some(fault),
        }
        record
    }
}

fn as_answerer(RunRecord { model, data, mut devices, hosts, .. }: RunRecord) -> AnswererRecord {
    AnswererRecord { device: devices.remove(0), hosts, model, data }
}

impl Made {
    /// Makes it the attempt that counts, if it finished a pass.
    pub fn end(self) -> Result<(), Fault> {
        Ok(self.attempt.end(&self.record)?)
    }
}
