//! One call of the runtime, for a batch of tasks.

use bytes::BytesMut;
use wattrig_proto::limits::MESSAGE_BYTES;
use wattrig_proto::{Clock, v1};
use wattrig_sut::{Backend, BackendError};
use wattrig_types::{AgentClock, ByteSize, Fault, Tensor};

use super::inbox::Task;

pub struct Caller {
    batch: usize,
    clock: Clock<AgentClock>,
    /// Kept from one batch to the next: fresh memory would cost a page fault for every 4 kB.
    memory: BytesMut,
}

impl Caller {
    pub fn new(batch: usize, clock: Clock<AgentClock>) -> Self {
        Self { batch, clock, memory: BytesMut::new() }
    }

    /// Fewer tasks than a batch are padded with copies of the last, whose answers are dropped.
    pub fn answer(
        &mut self,
        backend: &mut dyn Backend,
        tasks: &[Task],
        answers: &mut Vec<v1::Answer>,
    ) {
        let Self { batch, clock, .. } = *self;
        let staged = match batch {
            1 => backend.set_inputs(&tasks[0].sample),
            _ if backend.takes_text() => of_one_length(tasks)
                .and_then(|tasks| self.stack(&tasks))
                .and_then(|inputs| backend.set_inputs(&inputs)),
            _ => self.stack(tasks).and_then(|inputs| backend.set_inputs(&inputs)),
        };

        let invoke_start_ns = clock.now().nanos();
        let invoked = staged.and_then(|()| backend.invoke());
        let invoke_end_ns = clock.now().nanos();

        // Outputs are copied out even if nobody wants them: every real user pays for that.
        let outputs = invoked.and_then(|()| backend.outputs()).map_err(Fault::from);
        let answer = |(row, task): (usize, &Task)| {
            let Task { id, arrived_ns, .. } = *task;
            let mut answer =
                v1::Answer { id, arrived_ns, invoke_start_ns, invoke_end_ns, ..Default::default() };
            match outputs.as_ref().map_err(Fault::clone).and_then(|all| Ok(share(all, row, batch)?))
            {
                Ok(own) if task.return_outputs => {
                    answer.outputs = own.iter().map(Into::into).collect()
                }
                Ok(_) => {}
                Err(fault) => answer.failure = Some(fault.into()),
            }
            answer
        };
        answers.extend(tasks.iter().enumerate().map(answer));
    }

    fn stack(&mut self, tasks: &[Task]) -> Result<Vec<Tensor>, BackendError> {
        let Self { batch, memory, .. } = self;
        let padded = || (0..*batch).map(|row| &tasks[row.min(tasks.len() - 1)].sample);
        let bytes = padded().flat_map(|sample| sample.iter()).map(|input| input.data().len()).sum();
        memory.reserve(within_limit(bytes)?);
        let inputs = padded().map(|sample| sample.len()).max().unwrap_or(0);
        let stacked = |input| {
            let rows: Option<Vec<&Tensor>> = padded().map(|sample| sample.get(input)).collect();
            Tensor::stack(&rows?, memory)
        };
        let unlike = "the samples of a batch must be alike, and have a first dimension";
        (0..inputs)
            .map(stacked)
            .collect::<Option<_>>()
            .ok_or_else(|| BackendError::Input(unlike.into()))
    }
}

/// One small message can name a large sample many times.
fn within_limit(bytes: usize) -> Result<usize, BackendError> {
    let too_large = || format!("its batch comes to over {}", ByteSize(MESSAGE_BYTES as u64));
    if bytes <= MESSAGE_BYTES { Ok(bytes) } else { Err(BackendError::Input(too_large())) }
}

fn of_one_length(tasks: &[Task]) -> Result<Vec<Task>, BackendError> {
    let texts = || tasks.iter().flat_map(|task| task.sample.iter());
    let longest = texts().map(|text| text.data().len()).max().unwrap_or(0);
    within_limit(longest.saturating_mul(texts().count()))?;
    let padded = |text: &Tensor| {
        let mut bytes = text.data().to_vec();
        bytes.resize(longest, 0);
        Tensor::of_text(bytes)
    };
    let task = |task: &Task| Task { sample: task.sample.iter().map(padded).collect(), ..*task };
    Ok(tasks.iter().map(task).collect())
}

fn share(outputs: &[Tensor], row: usize, batch: usize) -> Result<Vec<Tensor>, BackendError> {
    if batch == 1 {
        return Ok(outputs.into());
    }
    let unsplit = |output: &Tensor| BackendError::Reshape {
        batch,
        reason: format!("an output has the shape {:?}", output.shape()),
    };
    outputs.iter().map(|output| output.row(row, batch).ok_or_else(|| unsplit(output))).collect()
}
