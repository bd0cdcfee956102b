//! Builds the input of each task (a sample on its way to a device). The size of a task decides how
//! many tasks may go in one message, and how many may be in flight at once.

use std::collections::HashMap;

use wattrig_proto::v1;
use wattrig_proto::v1::task::Input;

use crate::study::params::Delivery;

/// The limit for each device on the size of its tasks in flight, which wait in the agent's memory.
const MAX_BYTES_IN_FLIGHT: usize = 4 << 20;
/// Messages are kept small, because a message's tasks start only when all of it has arrived.
const MAX_BYTES_PER_MESSAGE: usize = 64 << 10;
/// The assumed size of a task that has only its sample's index. It allows 16,384 tasks in flight,
/// which keeps even a very fast device busy while the OS has paused the controller's thread.
const PRELOADED_TASK_BYTES: usize = 256;
/// The smallest size that is assumed for a task that carries its sample.
const MIN_INLINE_TASK_BYTES: usize = 1024;

/// Where the samples of one model variant are kept.
pub(crate) enum Inputs {
    /// The devices' worker processes hold the samples, and a task has only a sample's index.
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

    /// Returns a multiple of `batch`. A device would pad a partial batch, not wait for more tasks.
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
