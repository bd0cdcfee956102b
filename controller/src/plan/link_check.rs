//! Checks a cell's scenario against the slow links to its hosts (a round trip of 5 ms or more).

use wattrig_analysis::notation::{count_of, time};
use wattrig_loadgen::Scenario;
use wattrig_types::{Fault, nanos};

use crate::lab::Links;

impl Links {
    /// Fails if every link is so slow that no query could be on time, however fast the devices are.
    pub fn check(&self, scenario: Scenario) -> Result<(), Fault> {
        // The limit is Server's `latency_bound`, or PeriodicMultiStream's `1 / target_qps`.
        let Some(max_latency) = scenario.deadline() else { return Ok(()) };
        let Some(least_slow) = self.slow.first() else { return Ok(()) };
        if self.has_fast_link || least_slow.round_trip < max_latency {
            return Ok(());
        }
        let remedy = match scenario {
            Scenario::Server { .. } => "raise `latency_bound`",
            _ => "lower `target_qps`",
        };
        let limit = time(nanos(max_latency) as f64);
        let effect = format!("no query can be answered within {limit}, and no run can be valid");
        let help = format!("run the controller on that host or nearer to it, or {remedy}");
        let message = format!("{}, so {effect}", least_slow.describe());
        Err(Fault::new(message, help + "; the Offline scenario has no latency limit"))
    }

    /// Returns a note for the user if a slow link will add to the latencies of the run.
    pub fn describe_slow_link(&self, scenario: Scenario) -> Option<String> {
        if matches!(scenario, Scenario::Offline { .. }) {
            return None;
        }
        let slowest = self.slow.last()?;
        let others = match self.slow.len() {
            1 => String::new(),
            count => format!("; {} have a slow link", count_of(count, "host")),
        };
        Some(format!("{}, which adds to every latency{others}", slowest.describe()))
    }
}
