//! Turns each answer in the timed phases of a pass (one per set of loaded samples) into a row of
//! `queries.csv`. Any output tensors are decoded, as classes or boxes for example, and recorded.

use std::sync::Arc;
use std::time::Instant;

use wattrig_records::{AnswerLine, Event, QueryRow, SampleStatus};
use wattrig_types::escape::for_csv;
use wattrig_types::{ControllerClock, Fault, Stamp, Tensor, nanos};
use wattrig_workload::AnswerReader;

use crate::plan::Cell;
use crate::run::driver::AnsweredTask;
use crate::run::recorder::{RecordGroup, Recorder};

/// Rows go to the writer thread this many at a time, so that the thread seldom has to be woken.
const ROWS_PER_FLUSH: usize = 256;
/// Only this many failed samples get an `Event` with their error. Every one gets a row.
const MAX_FAILURE_EVENTS: usize = 10;

pub(super) struct QueryLog<'a> {
    cell: &'a Cell,
    recorder: &'a Recorder,
    devices: Vec<LoggedDevice<'a>>,
    /// The start of the pass's first timed phase. The controller's times in all rows count from it.
    origin: Option<Stamp<ControllerClock>>,
    queries: Vec<QueryRow>,
    answers: Vec<AnswerLine>,
    failures: usize,
}

#[derive(Clone)]
struct LoggedDevice<'a> {
    /// The device's name, escaped for a CSV table.
    name: Arc<str>,
    simulated: bool,
    /// Decodes the output tensors. `None` if wattrig does not know what the model's outputs mean.
    reader: Option<&'a AnswerReader>,
}

impl<'a> QueryLog<'a> {
    pub fn new(cell: &'a Cell, recorder: &'a Recorder) -> Self {
        let devices = cell.target.devices.iter().enumerate().map(|(index, device)| LoggedDevice {
            name: for_csv(&device.name).into(),
            simulated: device.agent_info.simulated,
            // In a pool, each device may have its own variant of the model, with its own data.
            reader: cell.variants.on_device(index).data().answer_reader.as_ref(),
        });
        Self {
            cell,
            recorder,
            devices: devices.collect(),
            origin: None,
            queries: Vec::with_capacity(ROWS_PER_FLUSH),
            answers: Vec::new(),
            failures: 0,
        }
    }

    pub fn add(&mut self, answered: AnsweredTask) -> Result<(), Fault> {
        // `completed` and the task's times are durations since `start`, when their phase began.
        let AnsweredTask { task, answer, start, completed } = answered;
        let device = self.devices[task.device].clone();
        let phase_offset = start.since(*self.origin.get_or_insert(start));
        let status = if answer.failure.is_some() { SampleStatus::Failed } else { SampleStatus::Ok };
        if let Some(fault) = answer.failure {
            self.failures += 1;
            if self.failures <= MAX_FAILURE_EVENTS {
                self.recorder.event(Event::SampleFailed {
                    at_ns: start + completed, // On the controller's clock, not since `origin`.
                    device: self.cell.target.devices[task.device].name.clone(),
                    sample: task.sample_id,
                    fault: fault.into(),
                });
            }
        } else if let Some(reader) = device.reader
            && !answer.outputs.is_empty()
        {
            let decoding_start = Instant::now();
            let tensors = answer.outputs.into_iter().map(Tensor::try_from);
            let decoded = reader.read(&tensors.collect::<Result<Vec<_>, _>>()?);
            self.answers.push(AnswerLine {
                sample: task.sample_id,          // The sample's sequence number in the pass.
                sample_index: task.sample_index, // The sample's index in the data set.
                postprocess_ns: nanos(decoding_start.elapsed()),
                answer: decoded,
            });
        }
        self.queries.push(QueryRow {
            query: task.query,
            sample: task.sample_id,
            sample_index: task.sample_index,
            device: device.name,
            status,
            scheduled_ns: nanos(phase_offset + task.scheduled), // When the query was due.
            issued_ns: nanos(phase_offset + task.issued),
            completed_ns: nanos(phase_offset + completed),
            // On the agent's clock: the task reached the agent, the runtime's call began and ended,
            // and the answer left the agent.
            arrived_ns: Stamp::from_nanos(answer.arrived_ns),
            invoke_start_ns: Stamp::from_nanos(answer.invoke_start_ns),
            invoke_end_ns: Stamp::from_nanos(answer.invoke_end_ns),
            departed_ns: Stamp::from_nanos(answer.departed_ns),
            simulated: device.simulated,
        });
        if self.queries.len() >= ROWS_PER_FLUSH {
            self.flush();
        }
        Ok(())
    }

    fn flush(&mut self) {
        let queries = std::mem::replace(&mut self.queries, Vec::with_capacity(ROWS_PER_FLUSH));
        self.recorder.record(RecordGroup::Queries(queries));
        // Each group of rows gets its own copy of the device names. Otherwise this thread and the
        // writer thread would slow each other down by changing the same reference counts.
        self.devices.iter_mut().for_each(|device| device.name = Arc::from(&*device.name));
        if !self.answers.is_empty() {
            self.recorder.record(RecordGroup::Answers(std::mem::take(&mut self.answers)));
        }
    }
}

/// Flushing on drop keeps the rows of a pass that fails, too.
impl Drop for QueryLog<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}
