//! A worker's orders, taken a batch at a time by whichever of its requests is free.
//!
//! No thread is set apart to read the pipe: handing a task from one thread to another would add
//! a wake-up to every latency.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::path::Path;
use std::sync::Arc;

use wattrig_proto::v1::session_reply::Reply;
use wattrig_proto::v1::task::Input;
use wattrig_proto::{WireError, hash_from_wire, v1};
use wattrig_types::{ByteSize, Fault, Tensor};

use super::files;
use super::pipe::WorkerEnd;
use super::protocol::{Order, read_order};
use super::replies::Outbox;

/// What holding even an empty sample takes, or one of its tensors.
const MIN_BYTES: usize = 128;

pub struct Inbox<'a> {
    orders: WorkerEnd,
    cache: &'a Path,
    cache_bytes: u64,
    samples: HashMap<u32, Arc<[Tensor]>>,
    loaded_bytes: u64,
    /// The last `Load` said that its list goes on.
    loading: bool,
    queue: VecDeque<Task>,
}

pub struct Task {
    pub id: u64,
    pub arrived_ns: i64,
    pub return_outputs: bool,
    pub sample: Arc<[Tensor]>,
}

impl<'a> Inbox<'a> {
    pub fn new(orders: WorkerEnd, cache: &'a Path, cache_bytes: u64) -> Self {
        let (samples, queue) = Default::default();
        Self { orders, cache, cache_bytes, samples, loaded_bytes: 0, loading: false, queue }
    }

    /// Waits for one task, and takes as many more, up to a batch, as have already come.
    pub fn take(&mut self, batch: usize, into: &mut Vec<Task>, outbox: &Outbox) -> io::Result<()> {
        while self.queue.is_empty() || (self.queue.len() < batch && self.orders.is_ready()?) {
            match read_order(&mut self.orders)? {
                Order::Start(_) => return Err(io::ErrorKind::InvalidData.into()),
                Order::Load(load) => match self.load(&load) {
                    Ok(()) if load.more => {}
                    Ok(()) => outbox.send(Reply::Loaded(v1::Loaded {}))?,
                    Err(fault) => outbox.send(Reply::Lost(fault.into()))?,
                },
                Order::Polling(is_on) => self.orders.is_polling = is_on,
                Order::Run(run) => {
                    for task in run.tasks {
                        self.enqueue(task, run.arrived_ns, outbox)?;
                    }
                }
            }
        }
        into.extend(self.queue.drain(..batch.min(self.queue.len())));
        Ok(())
    }

    fn enqueue(&mut self, task: v1::Task, arrived_ns: i64, outbox: &Outbox) -> io::Result<()> {
        let v1::Task { id, input, return_outputs } = task;
        let sample = match input {
            Some(Input::Inline(sample)) => sample.into_tensors().map(Into::into),
            Some(Input::Loaded(index)) => {
                self.samples.get(&index).cloned().ok_or(WireError::Missing("loaded sample"))
            }
            None => Err(WireError::Missing("input")),
        };
        match sample {
            Ok(sample) => self.queue.push_back(Task { id, arrived_ns, return_outputs, sample }),
            Err(error) => {
                let (invoke_start_ns, invoke_end_ns) = (arrived_ns, arrived_ns);
                let failure = Some(Fault::from(error).into());
                let answer = v1::Answer {
                    id,
                    arrived_ns,
                    invoke_start_ns,
                    invoke_end_ns,
                    failure,
                    ..Default::default()
                };
                outbox.send(Reply::Answers(v1::Answers { answers: vec![answer] }))?;
            }
        }
        Ok(())
    }

    fn load(&mut self, load: &v1::Load) -> Result<(), Fault> {
        if !std::mem::replace(&mut self.loading, load.more) {
            self.samples.clear();
            self.loaded_bytes = 0;
        }
        for stored in &load.samples {
            let content =
                files::read(self.cache, hash_from_wire(&stored.sha256)?).inspect_err(|_| {
                    files::weed(self.cache, load.samples.iter().map(|sample| &sample.sha256));
                })?;
            let (bytes, sample) = (content.len(), v1::Sample::from_file(content)?);
            self.loaded_bytes += bytes.max(MIN_BYTES * sample.tensors.len().max(1)) as u64;
            if self.loaded_bytes > self.cache_bytes {
                return Err(Fault::new(
                    format!(
                        "the loaded samples come to over the agent's `cache_size` of {}",
                        ByteSize(self.cache_bytes)
                    ),
                    "raise that, or lower `performance_samples`",
                ));
            }
            self.samples.insert(stored.index, sample.into_tensors()?.into());
        }
        Ok(())
    }
}
