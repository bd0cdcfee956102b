//! Runs one batch of tasks on a device: stacks their samples into one input, times the runtime's
//! call, and splits its output into an answer for each task. A task is one sample with an id.

use bytes::BytesMut;
use wattrig_proto::Clock;
use wattrig_proto::limits::MAX_MESSAGE_BYTES;
use wattrig_proto::v1::Answer;
use wattrig_sut::{Backend, BackendError};
use wattrig_types::{AgentClock, ByteSize, Fault, Tensor};

use super::inbox::Task;

pub struct BatchRunner {
    pub batch_size: usize,
    clock: Clock<AgentClock>,
    /// Reused for each batch's inputs, because fresh memory would cost a page fault for every 4 kB.
    input_memory: BytesMut,
}

impl BatchRunner {
    pub fn new(batch_size: usize, clock: Clock<AgentClock>) -> Self {
        Self { batch_size, clock, input_memory: BytesMut::new() }
    }

    /// Appends an answer for each task. If the tasks do not fill the batch, copies of the last
    /// sample fill the rest. The outputs of these copies are dropped.
    pub fn run(&mut self, backend: &mut dyn Backend, tasks: &[Task], answers: &mut Vec<Answer>) {
        let inputs_set = self.set_batch(backend, tasks);

        let invoke_start_ns = self.clock.now().nanos();
        let invoked = inputs_set.and_then(|()| backend.invoke());
        let invoke_end_ns = self.clock.now().nanos();

        // Outputs are copied even if no task wants them, as a real application would have to do.
        let outputs = invoked.and_then(|()| backend.outputs()).map_err(Fault::from);
        answers.reserve(tasks.len());
        for (row, task) in tasks.iter().enumerate() {
            let Task { id, arrived_ns, .. } = *task;
            let mut answer =
                Answer { id, arrived_ns, invoke_start_ns, invoke_end_ns, ..Default::default() };
            let own_outputs = match &outputs {
                Ok(outputs) => self.outputs_of_row(outputs, row).map_err(Fault::from),
                Err(fault) => Err(fault.clone()),
            };
            match own_outputs {
                Ok(_) if !task.return_outputs => {}
                Ok(tensors) => answer.outputs = tensors.iter().map(Into::into).collect(),
                Err(fault) => answer.failure = Some(fault.into()),
            }
            answers.push(answer);
        }
    }

    fn set_batch(&mut self, backend: &mut dyn Backend, tasks: &[Task]) -> Result<(), BackendError> {
        if self.batch_size == 1 {
            backend.set_inputs(&tasks[0].sample)
        } else if backend.takes_text() {
            backend.set_inputs(&self.stack(&pad_texts(tasks)?)?)
        } else {
            backend.set_inputs(&self.stack(tasks)?)
        }
    }

    /// Returns a tensor for each of the model's inputs, with a row for each sample of the batch.
    fn stack(&mut self, tasks: &[Task]) -> Result<Vec<Tensor>, BackendError> {
        let samples = (0..self.batch_size).map(|row| &*tasks[row.min(tasks.len() - 1)].sample);
        let bytes = samples.clone().flatten().map(|input| input.data().len()).sum();
        check_batch_bytes(bytes)?;
        self.input_memory.reserve(bytes);
        let input_count = samples.clone().map(<[Tensor]>::len).max().unwrap_or(0);
        let mut inputs = Vec::with_capacity(input_count);
        for index in 0..input_count {
            let rows: Option<Vec<_>> = samples.clone().map(|sample| sample.get(index)).collect();
            let input = rows.and_then(|rows| Tensor::stack(&rows, &mut self.input_memory));
            let reason = "the samples of a batch must match in type and shape, and not be scalars";
            inputs.push(input.ok_or_else(|| BackendError::Input(reason.into()))?);
        }
        Ok(inputs)
    }

    fn outputs_of_row(&self, outputs: &[Tensor], row: usize) -> Result<Vec<Tensor>, BackendError> {
        if self.batch_size == 1 {
            return Ok(outputs.into());
        }
        let parts = outputs.iter().map(|output| {
            output.row(row, self.batch_size).ok_or_else(|| BackendError::CannotSetBatch {
                batch: self.batch_size,
                reason: format!("an output has the shape {:?}", output.shape()),
            })
        });
        parts.collect()
    }
}

/// Applies the size limit of a message to a batch too: small tasks can all name one large sample.
fn check_batch_bytes(bytes: usize) -> Result<(), BackendError> {
    if bytes > MAX_MESSAGE_BYTES {
        let limit = ByteSize(MAX_MESSAGE_BYTES as u64);
        return Err(BackendError::Input(format!("the batch is larger than {limit}")));
    }
    Ok(())
}

/// Appends zero bytes to each text, so that all have the length of the longest.
fn pad_texts(tasks: &[Task]) -> Result<Vec<Task>, BackendError> {
    let texts = tasks.iter().flat_map(|task| task.sample.iter());
    let length = texts.clone().map(|text| text.data().len()).max().unwrap_or(0);
    check_batch_bytes(length.saturating_mul(texts.count()))?;
    let padded = tasks.iter().map(|task| {
        let sample = task.sample.iter().map(|text| pad_text(text, length)).collect();
        Task { sample, ..*task }
    });
    Ok(padded.collect())
}

fn pad_text(text: &Tensor, length: usize) -> Tensor {
    let mut bytes = text.data().to_vec();
    bytes.resize(length, 0);
    Tensor::of_text(bytes)
}
