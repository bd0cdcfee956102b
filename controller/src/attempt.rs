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
        let answerer = self.cell.answerer.as_deref();
        if let Some(answerer) = answerer.filter(|_| self.repeat == 0 && record.failure.is_none()) {
            record.failure = self.borrow_answers(answerer, &attempt, &mut record).await.err();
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

    async fn borrow_answers(
        &self,
        answerer: &Cell,
        attempt: &Attempt,
        record: &mut RunRecord,
    ) -> Result<(), Fault> {
        let (mut lent, mut memory) = (begin_record(answerer, self.index, 0), Memory::default());
        let run = Run::open(answerer, Purpose::Measure, &mut memory, self.progress).await?;
        run.perform(attempt, &mut lent).await;
        let RunRecord { accuracy, failure, model, data, mut devices, hosts, .. } = lent;
        record.accuracy = accuracy;
        record.answerer = Some(AnswererRecord { device: devices.remove(0), hosts, model, data });
        failure.map_or(Ok(()), Err)
    }
}

impl Made {
    /// Makes it the attempt that counts, if it finished a pass.
    pub fn end(self) -> Result<(), Fault> {
        Ok(self.attempt.end(&self.record)?)
    }
}
