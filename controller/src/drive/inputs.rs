//! How a sample's tensors reach the device.

use std::collections::HashMap;

use wattrig_proto::v1;
use wattrig_proto::v1::task::Input;

use crate::Cell;
use crate::params::Delivery;

/// The most samples in flight to one device.
const WINDOW: usize = 4096;
/// Inline samples wait in the agent's memory, so their window is also bounded in bytes.
const WINDOW_BYTES: usize = 4 << 20;
/// A device can start on a message only when all of it has arrived.
const MESSAGE_BYTES: usize = 64 << 10;

pub(crate) enum Inputs {
    /// The workers hold the samples, and a task names one.
    Preloaded,
    /// The controller holds them, and a task carries one.
    Inline { samples: HashMap<u32, v1::Sample>, bytes_each: usize },
}

impl Inputs {
    pub fn new(cell: &Cell) -> Self {
        match cell.params.delivery {
            Delivery::Preloaded => Self::Preloaded,
            Delivery::Inline => {
                Self::Inline { samples: HashMap::new(), bytes_each: cell.data.sample_bytes }
            }
        }
    }

    pub(super) fn of(&self, index: u32) -> Input {
        match self {
            Self::Preloaded => Input::Loaded(index),
            // The clone shares the tensors' bytes.
            Self::Inline { samples, .. } => Input::Inline(samples[&index].clone()),
        }
    }

    /// At least two, so that one can travel while another runs.
    pub(super) fn window(&self) -> usize {
        self.fitting(WINDOW_BYTES).max(2)
    }

    pub(super) fn per_message(&self) -> usize {
        self.fitting(MESSAGE_BYTES).max(1)
    }

    fn fitting(&self, bytes: usize) -> usize {
        match self {
            Self::Preloaded => WINDOW,
            Self::Inline { bytes_each, .. } => WINDOW.min(bytes / bytes_each.max(&1)),
        }
    }
}
