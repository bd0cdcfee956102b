//! Warns about slow network links between the controller and the hosts of the devices.

use std::time::Duration;

use itertools::Itertools;
use wattrig_loadgen::{Scenario, Settings};
use wattrig_records::RunRecord;
use wattrig_types::nanos;

use crate::findings::{Finding, FindingCode};
use crate::notation::time;
use crate::pass::Pass;

/// A network link to a host, whose shortest round trip takes at least [`Self::MIN_ROUND_TRIP`].
pub struct SlowLink {
    host: String,
    pub round_trip: Duration,
}

/// Returns the slow links to the hosts of the run's devices, with the slowest link first.
pub(crate) fn slow_links(record: &RunRecord, pass: &Pass) -> Vec<SlowLink> {
    let hosts = record.devices.iter().map(|device| device.host.as_str()).unique();
    let slow =
        hosts.filter_map(|host| SlowLink::of(host, pass.alignment(host)?.shortest_round_trip()));
    slow.sorted_by_key(|link| std::cmp::Reverse(link.round_trip)).collect()
}

pub(crate) fn check(record: &RunRecord, settings: &Settings, pass: &Pass) -> Vec<Finding> {
    // The Offline scenario sends its samples in advance, which hides the round trip.
    if matches!(settings.scenario, Scenario::Offline { .. }) {
        return Vec::new();
    }
    slow_links(record, pass).iter().map(SlowLink::finding).collect()
}

impl SlowLink {
    /// The shortest round trip that counts as slow. A local wired network is much faster.
    pub const MIN_ROUND_TRIP: Duration = Duration::from_millis(5);

    /// Returns `None` if the link is not slow.
    pub fn of(host: &str, round_trip: Duration) -> Option<Self> {
        (round_trip >= Self::MIN_ROUND_TRIP).then(|| Self { host: host.into(), round_trip })
    }

    /// Returns a text such as "the link to `pi` has a round trip of 150 ms".
    pub fn describe(&self) -> String {
        let round_trip = time(nanos(self.round_trip) as f64);
        format!("the link to `{}` has a round trip of {round_trip}", self.host)
    }

    fn finding(&self) -> Finding {
        let message = format!("{}, which adds to every latency", self.describe());
        let help = "for the device's own latency, run the controller on that host, or connect \
                    the two hosts with a network cable";
        Finding::new(FindingCode::SlowLink, message, help).with_subject("host", &self.host)
    }
}
