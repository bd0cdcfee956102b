//! Checks a cell's scenario against the round-trip times of the network links to its hosts.

use wattrig_analysis::notation::{counted, time};
use wattrig_loadgen::Scenario;
use wattrig_types::{Fault, nanos};

use crate::lab::Links;

impl Links {
    /// Fails if no query could be on time, however fast the devices.
    pub fn check(&self, scenario: Scenario) -> Result<(), Fault> {
        let nearest = self.slow.first().filter(|_| self.slow.len() == self.hosts);
        let Some((link, deadline)) = nearest.zip(scenario.deadline()) else { return Ok(()) };
        if link.round_trip < deadline {
            return Ok(());
        }
        let change = match scenario {
            Scenario::Server { .. } => "raise `latency_bound`",
            _ => "lower `target_qps`",
        };
        let deadline = time(nanos(deadline) as f64);
        Err(Fault::new(
            format!(
                "{}, so no query can be answered within {deadline}, and no run can be valid",
                link.describe()
            ),
            format!(
                "run the controller on that host or nearer to it, or {change}; Offline hides a round trip"
            ),
        ))
    }

    /// For the user to read before the run, if a link will be in its figures.
    pub fn note(&self, scenario: Scenario) -> Option<String> {
        let slowest = self.slow.last().filter(|_| !matches!(scenario, Scenario::Offline { .. }))?;
        let others = match self.slow.len() {
            1 => String::new(),
            count => format!("; {} have a slow link", counted(count, "host")),
        };
        Some(format!("{}, which is in every latency{others}", slowest.describe()))
    }
}
