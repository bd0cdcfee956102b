//! Checks a cell's scenario against the round-trip times of the network links to its hosts.

use wattrig_analysis::notation::{counted, time};
use wattrig_loadgen::Scenario;
use wattrig_types::{Fault, nanos};

use crate::lab::Links;

impl Links {
    /// Fails if every link is so slow that no query could be on time, however fast the devices are.
    pub fn check(&self, scenario: Scenario) -> Result<(), Fault> {
        let Some(deadline) = scenario.deadline() else { return Ok(()) };
        let Some(fastest) = self.slow.first() else { return Ok(()) }; // Sorted, fastest first.
        if self.has_fast_link || fastest.round_trip < deadline {
            return Ok(());
        }
        let remedy = match scenario {
            Scenario::Server { .. } => "raise `latency_bound`",
            _ => "lower `target_qps`",
        };
        let deadline = time(nanos(deadline) as f64);
        let effect = format!("no query can be answered within {deadline}, and no run can be valid");
        let help = format!("run the controller on that host or nearer to it, or {remedy}");
        let message = format!("{}, so {effect}", fastest.describe());
        Err(Fault::new(message, help + "; the Offline scenario has no latency limit"))
    }

    /// Returns a note for the user if a slow link will add to the latencies of the run.
    pub fn note(&self, scenario: Scenario) -> Option<String> {
        if matches!(scenario, Scenario::Offline { .. }) {
            return None;
        }
        let slowest = self.slow.last()?;
        let others = match self.slow.len() {
            1 => String::new(),
            count => format!("; {} have a slow link", counted(count, "host")),
        };
        Some(format!("{}, which adds to every latency{others}", slowest.describe()))
    }
}
