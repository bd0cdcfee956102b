//! Decides when a simulated stick has the injected fault that the agent's configuration asks for.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use wattrig_sut::BackendError;
use wattrig_sut::sim::InjectedFault;
use wattrig_types::Fault;

const UNPLUGGED_FOR: Duration = Duration::from_secs(3);

/// A slowdown occurs in every run. Other faults go only to workers started before any answer.
pub(super) struct FaultSchedule {
    fault: InjectedFault,
    first_answer_at: OnceLock<Instant>, // When the stick first answered a task.
}

impl FaultSchedule {
    pub fn new(fault: InjectedFault) -> Self {
        Self { fault, first_answer_at: OnceLock::new() }
    }

    /// Returns the fault for a worker process that starts now, or `None` if the fault is over.
    pub fn for_new_worker(&self) -> Option<InjectedFault> {
        let is_first_run = self.first_answer_at.get().is_none();
        (is_first_run || self.fault == InjectedFault::Slowdown).then_some(self.fault)
    }

    pub fn record_first_answer(&self) {
        self.first_answer_at.get_or_init(Instant::now);
    }

    /// Fails while the stick is unplugged. The worker's calls fail from `DELAY` after its first
    /// inference call. The agent knows only the time of the first answer, which is later. So that
    /// the stick is gone before a call fails, its absence begins `DELAY / 2` after that answer.
    pub fn fail_if_unplugged(&self) -> Result<(), Fault> {
        let absence = InjectedFault::DELAY / 2..InjectedFault::DELAY + UNPLUGGED_FOR;
        let is_absent = self.fault == InjectedFault::Unplug
            && self.first_answer_at.get().is_some_and(|start| absence.contains(&start.elapsed()));
        if is_absent { Err(BackendError::Unplugged.into()) } else { Ok(()) }
    }
}
