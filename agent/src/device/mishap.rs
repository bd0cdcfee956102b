//! A fault that an agent's configuration plans for a simulated stick.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use wattrig_sut::BackendError;
use wattrig_sut::sim::Mishap;
use wattrig_types::Fault;

const UNPLUGGED_FOR: Duration = Duration::from_secs(3);

/// A slowdown comes in every run. The others come once, in the first.
pub(super) struct Planned {
    mishap: Mishap,
    first_answer: OnceLock<Instant>,
}

impl Planned {
    pub fn new(mishap: Mishap) -> Self {
        Self { mishap, first_answer: OnceLock::new() }
    }

    /// For a worker that starts now.
    pub fn due(&self) -> Option<Mishap> {
        (self.mishap == Mishap::Slowdown || self.first_answer.get().is_none())
            .then_some(self.mishap)
    }

    pub fn note_answer(&self) {
        self.first_answer.get_or_init(Instant::now);
    }

    pub fn check_plugged_in(&self) -> Result<(), Fault> {
        let away = Mishap::STRIKES_AFTER / 2..Mishap::STRIKES_AFTER + UNPLUGGED_FOR;
        match (self.mishap, self.first_answer.get()) {
            (Mishap::Unplug, Some(at)) if away.contains(&at.elapsed()) => {
                Err(BackendError::Unplugged.into())
            }
            _ => Ok(()),
        }
    }
}
