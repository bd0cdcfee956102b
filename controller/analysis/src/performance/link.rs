//! The network between the controller and the devices' hosts.

use std::time::Duration;

use itertools::Itertools;
use wattrig_loadgen::{Scenario, Settings};
use wattrig_records::RunRecord;
use wattrig_types::nanos;

use crate::findings::{Finding, FindingCode};
use crate::notation::time;
use crate::pass::Pass;

/// A slow link to a host that has some of the devices.
pub struct SlowLink {
    host: String,
    pub round_trip: Duration,
}

/// The slowest is first.
pub(crate) fn slow_links(record: &RunRecord, pass: &Pass) -> Vec<SlowLink> {
    let hosts = record.devices.iter().map(|device| device.host.as_str()).unique().collect_vec();
    let slow =
        hosts.into_iter().filter_map(|host| SlowLink::of(host, pass.alignment(host)?.round_trip()));
    let mut slow = Vec::from_iter(slow);
    slow.sort_by_key(|link| std::cmp::Reverse(link.round_trip));
    slow
}

pub(crate) fn find(record: &RunRecord, settings: &Settings, pass: &Pass) -> Vec<Finding> {
    // Offline sends its samples ahead, which hides the round trip.
    if matches!(settings.scenario, Scenario::Offline { .. }) {
        return Vec::new();
    }
    slow_links(record, pass).iter().map(SlowLink::finding).collect()
}

impl SlowLink {
    /// A link by cable, within a building, takes far less.
    pub const MIN_ROUND_TRIP: Duration = Duration::from_millis(5);

    /// `None` if the link is not slow.
    pub fn of(host: &str, round_trip: Duration) -> Option<Self> {
        (round_trip >= Self::MIN_ROUND_TRIP).then(|| Self { host: host.into(), round_trip })
    }

    /// Such as "the link to `pi` has a round trip of 150 ms".
    pub fn describe(&self) -> String {
        let round_trip = time(nanos(self.round_trip) as f64);
        format!("the link to `{}` has a round trip of {round_trip}", self.host)
    }

    fn finding(&self) -> Finding {
        let message = format!("{}, which is in every latency", self.describe());
        let help = "for the device's own figures, run the controller on that host, or join the two by cable";
        Finding::new(FindingCode::SlowLink, message, help).about("host", &self.host)
    }
}
