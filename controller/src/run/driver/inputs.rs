//! Builds the input of each task (a sample on its way to a device), and limits how many tasks go in
//! one message, or are in flight at once, by their size.

use std::collections::HashMap;

use wattrig_proto::v1;
use wattrig_proto::v1::task::Input;

use crate::study::params::Delivery;

/// The limit for each device on the size of its tasks in flight, which wait in the agent's memory.
const MAX_BYTES_IN_FLIGHT: usize = 4 << 20;
/// Messages are kept small, because a message's tasks start only when all of it has arrived.
const MAX_BYTES_PER_MESSAGE: usize = 64 << 10;
/// The size that is assumed for a task that only names its sample. It allows 16,384 tasks in
/// flight, which keeps even a very fast device busy while the controller's thread is not scheduled.
const PRELOADED_TASK_BYTES: usize = 256;
/// The smallest size that is assumed for a task that carries its sample.
const MIN_INLINE_TASK_BYTES: usize = 1024;

/// Where the samples for one model file are kept.
pub(crate) enum Inputs {
    /// The devices' worker processes hold the samples, and a task only names one.
    Preloaded,
    /// The controller holds the samples, by their index in the data set, and a task carries one.
    Inline { samples: HashMap<u32, v1::Sample>, sample_bytes: usize },
}

impl Inputs {
    pub fn new(delivery: Delivery, sample_bytes: usize) -> Self {
        match delivery {
            Delivery::Preloaded => Self::Preloaded,
            Delivery::Inline => Self::Inline { samples: HashMap::new(), sample_bytes },
        }
    }

    pub(super) fn task_input(&self, sample_index: u32) -> Input {
        match self {
            Self::Preloaded => Input::Loaded(sample_index),
            // The clone shares the tensors' bytes, and does not copy them.
            Self::Inline { samples, .. } => Input::Inline(samples[&sample_index].clone()),
        }
    }

    pub(super) fn max_tasks_in_flight(&self) -> usize {
        MAX_BYTES_IN_FLIGHT / self.task_bytes()
    }

    /// A multiple of `batch`, because a device pads an incomplete batch and runs it immediately.
    pub(super) fn max_tasks_per_message(&self, batch: usize) -> usize {
        (MAX_BYTES_PER_MESSAGE / self.task_bytes() / batch).max(1) * batch
    }

    fn task_bytes(&self) -> usize {
        match self {
            Self::Preloaded => PRELOADED_TASK_BYTES,
            Self::Inline { sample_bytes, .. } => MIN_INLINE_TASK_BYTES.max(*sample_bytes),
        }
    }
}
