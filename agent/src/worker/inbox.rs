//! Reads a worker's orders (messages from its agent), and hands out their tasks a batch at a time.
//!
//! Whichever thread needs a batch reads the pipe itself. A separate reading thread would have to
//! wake another thread for each task, and that would add to every latency.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::path::Path;
use std::sync::Arc;

use wattrig_proto::v1::session_reply::Reply;
use wattrig_proto::v1::task::Input;
use wattrig_proto::{WireError, hash_from_wire, v1};
use wattrig_types::{ByteSize, Fault, Tensor};

use super::cached_files;
use super::pipe::WorkerEnd;
use super::protocol::{Order, read_order};
use super::replies::Outbox;

/// Even an empty tensor takes memory, so a sample counts as at least this many bytes per tensor.
const MIN_TENSOR_BYTES: usize = 128;

pub struct Inbox<'a> {
    orders: WorkerEnd,
    cache_dir: &'a Path,
    max_loaded_bytes: u64, // The agent's `cache_size`, which also limits the samples in memory.
    /// The samples that the controller has loaded in advance, by the index that tasks name them by.
    samples: HashMap<u32, Arc<[Tensor]>>,
    loaded_bytes: u64,
    /// The last `Load` order said that more samples follow, so the next one adds to `samples`.
    is_loading: bool,
    queue: VecDeque<Task>,
}

pub struct Task {
    pub id: u64,
    /// When the task reached the agent, on the agent's clock.
    pub arrived_ns: i64,
    pub return_outputs: bool, // Whether the answer must include the model's output tensors.
    pub sample: Arc<[Tensor]>,
}

impl<'a> Inbox<'a> {
    pub fn new(orders: WorkerEnd, cache_dir: &'a Path, max_loaded_bytes: u64) -> Self {
        Self {
            orders,
            cache_dir,
            max_loaded_bytes,
            samples: HashMap::new(),
            loaded_bytes: 0,
            is_loading: false,
            queue: VecDeque::new(),
        }
    }

    /// Appends up to `batch` tasks to `into`. It waits only for the first task. Meanwhile it
    /// carries out other orders, such as `Load` (load samples). A second `Start` is an error.
    pub fn take(&mut self, batch: usize, into: &mut Vec<Task>, outbox: &Outbox) -> io::Result<()> {
        while self.queue.is_empty() || (self.queue.len() < batch && self.orders.needs_no_wait()?) {
            match read_order(&mut self.orders)? {
                Order::Start(_) => return Err(io::ErrorKind::InvalidData.into()),
                Order::Load(load) => match self.load(&load) {
                    Ok(()) if load.more => {} // Only the last `Load` of a series gets a reply.
                    Ok(()) => outbox.send(Reply::Loaded(v1::Loaded {}))?,
                    // `Lost` tells the controller that the device has stopped working.
                    Err(fault) => outbox.send(Reply::Lost(fault.into()))?,
                },
                Order::Polling(is_on) => self.orders.is_polling = is_on, // Wait without sleeping.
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

    /// Queues a task. A task whose sample is invalid is answered at once, with a failure.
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
                let answer = v1::Answer {
                    id,
                    arrived_ns,
                    invoke_start_ns: arrived_ns,
                    invoke_end_ns: arrived_ns,
                    failure: Some(Fault::from(error).into()),
                    ..Default::default()
                };
                outbox.send(Reply::Answers(v1::Answers { answers: vec![answer] }))?;
            }
        }
        Ok(())
    }

    /// Reads samples from the cache. If one read fails, all the order's damaged files are removed.
    fn load(&mut self, load: &v1::Load) -> Result<(), Fault> {
        if !self.is_loading {
            self.samples.clear();
            self.loaded_bytes = 0;
        }
        self.is_loading = load.more;
        for stored in &load.samples {
            let hash = hash_from_wire(&stored.sha256)?;
            let content = cached_files::read(self.cache_dir, hash).inspect_err(|_| {
                let hashes = load.samples.iter().map(|sample| &sample.sha256);
                cached_files::remove_damaged(self.cache_dir, hashes);
            })?;
            let bytes = content.len();
            let sample = v1::Sample::from_file(content)?;
            self.loaded_bytes += bytes.max(MIN_TENSOR_BYTES * sample.tensors.len().max(1)) as u64;
            if self.loaded_bytes > self.max_loaded_bytes {
                let limit = ByteSize(self.max_loaded_bytes);
                return Err(Fault::new(
                    format!("the loaded samples' size is over the agent's `cache_size` of {limit}"),
                    "raise `cache_size`, or lower the study key `performance_samples`",
                ));
            }
            self.samples.insert(stored.index, sample.into_tensors()?.into());
        }
        Ok(())
    }
}
