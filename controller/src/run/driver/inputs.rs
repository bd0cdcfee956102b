//! How a sample's tensors reach the device.

use std::collections::HashMap;

use wattrig_proto::v1;
use wattrig_proto::v1::task::Input;

use crate::study::params::Delivery;

/// What may be in flight to one device, and so wait in its agent's memory.
const WINDOW_BYTES: usize = 4 << 20;
/// A device can start on a message only when all of it has arrived.
const MESSAGE_BYTES: usize = 64 << 10;
/// What a task that names a sample counts as, and the least for one that carries it. The window
/// then holds 16,384 of the first: enough for a device that answers at once to outlast a time slice.
const LOADED_BYTES: usize = 256;
const MIN_INLINE_BYTES: usize = 1024;

/// For one of a cell's variants.
pub(crate) enum Inputs {
    /// The workers hold the samples, and a task names one.
    Preloaded,
    /// The controller holds them, and a task carries one.
    Inline { samples: HashMap<u32, v1::Sample>, bytes_each: usize },
}

impl Inputs {
    pub fn new(delivery: Delivery, bytes_each: usize) -> Self {
        match delivery {
            Delivery::Preloaded => Self::Preloaded,
            Delivery::Inline => Self::Inline { samples: HashMap::new(), bytes_each },
        }
    }

    pub(super) fn of(&self, index: u32) -> Input {
        match self {
            Self::Preloaded => Input::Loaded(index),
            // The clone shares the tensors' bytes.
            Self::Inline { samples, .. } => Input::Inline(samples[&index].clone()),
        }
    }

    pub(super) fn window(&self) -> usize {
        self.fitting(WINDOW_BYTES)
    }

    /// Whole batches: a device pads what it has, and does not wait for the rest.
    pub(super) fn per_message(&self, batch: usize) -> usize {
        (self.fitting(MESSAGE_BYTES) / batch).max(1) * batch
    }

    fn fitting(&self, bytes: usize) -> usize {
        match self {
            Self::Preloaded => bytes / LOADED_BYTES,
            Self::Inline { bytes_each, .. } => bytes / MIN_INLINE_BYTES.max(*bytes_each),
        }
    }
}
