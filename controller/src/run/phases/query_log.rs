//! Turns the timed answers of one pass into rows.

use std::sync::Arc;
use std::time::Instant;

use wattrig_proto::v1;
use wattrig_records::{Answer, AnswerLine, Event, QueryRow, Status};
use wattrig_types::escape::in_table;
use wattrig_types::{ControllerClock, Fault, Stamp, Tensor, nanos};
use wattrig_workload::Reader;

use crate::plan::Cell;
use crate::run::driver::AnsweredTask;
use crate::run::recorder::{Recorder, Records};

/// Rows go to the writer this many at a time, so that it seldom has to be woken.
const ROWS_PER_BATCH: usize = 256;
const MAX_FAILURES_EXPLAINED: usize = 10;

pub(super) struct QueryLog<'a> {
    cell: &'a Cell,
    recorder: &'a Recorder,
    /// Each device's name as a table has it, whether it is simulated, and what reads its answers.
    devices: Vec<(Arc<str>, bool, Option<&'a Reader>)>,
    /// The start of the pass's first timed phase, from which all its rows count.
    origin: Option<Stamp<ControllerClock>>,
    queries: Vec<QueryRow>,
    answers: Vec<AnswerLine>,
    failures: usize,
}

impl<'a> QueryLog<'a> {
    pub fn new(cell: &'a Cell, recorder: &'a Recorder) -> Self {
        let devices = cell.target.devices.iter().enumerate().map(|(number, device)| {
            let reader = cell.variants.on(number).data().reader.as_ref();
            (in_table(&device.name).into(), device.described.simulated, reader)
        });
        Self {
            cell,
            recorder,
            devices: devices.collect(),
            origin: None,
            queries: Vec::with_capacity(ROWS_PER_BATCH),
            answers: Vec::new(),
            failures: 0,
        }
    }

    pub fn enter(&mut self, answered: AnsweredTask) -> Result<(), Fault> {
        let AnsweredTask { task, answer, start, completed } = answered;
        let (device, simulated, reader) = self.devices[task.device].clone();
        let since_origin = start.since(*self.origin.get_or_insert(start));
        let status = if answer.failure.is_some() { Status::Failed } else { Status::Ok };
        if let Some(fault) = answer.failure {
            self.failures += 1;
            if self.failures <= MAX_FAILURES_EXPLAINED {
                let (at_ns, device, sample) = (
                    start + completed,
                    self.cell.target.devices[task.device].name.clone(),
                    task.sample,
                );
                self.recorder.event(Event::SampleFailed {
                    at_ns,
                    device,
                    sample,
                    fault: fault.into(),
                });
            }
        } else if let Some(reader) = reader.filter(|_| !answer.outputs.is_empty()) {
            let began = Instant::now();
            let (sample, sample_index) = (task.sample, task.index);
            let answer = read_answer(reader, answer.outputs)?;
            let postprocess_ns = nanos(began.elapsed());
            self.answers.push(AnswerLine { sample, sample_index, postprocess_ns, answer });
        }
        self.queries.push(QueryRow {
            query: task.query,
            sample: task.sample,
            sample_index: task.index,
            device,
            status,
            scheduled_ns: nanos(since_origin + task.scheduled),
            issued_ns: nanos(since_origin + task.issued),
            completed_ns: nanos(since_origin + completed),
            arrived_ns: Stamp::from_nanos(answer.arrived_ns),
            invoke_start_ns: Stamp::from_nanos(answer.invoke_start_ns),
            invoke_end_ns: Stamp::from_nanos(answer.invoke_end_ns),
            departed_ns: Stamp::from_nanos(answer.departed_ns),
            simulated,
        });
        if self.queries.len() >= ROWS_PER_BATCH {
            self.flush();
        }
        Ok(())
    }

    fn flush(&mut self) {
        let queries = std::mem::replace(&mut self.queries, Vec::with_capacity(ROWS_PER_BATCH));
        self.recorder.record(Records::Queries(queries));
        // Or the two threads would fight over each name's count of references.
        self.devices.iter_mut().for_each(|(name, ..)| *name = Arc::from(&**name));
        if !self.answers.is_empty() {
            self.recorder.record(Records::Answers(std::mem::take(&mut self.answers)));
        }
    }
}

fn read_answer(reader: &Reader, outputs: Vec<v1::Tensor>) -> Result<Answer, Fault> {
    Ok(reader.read(&outputs.into_iter().map(Tensor::try_from).collect::<Result<Vec<_>, _>>()?))
}

/// A pass that fails keeps its rows too.
impl Drop for QueryLog<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}
