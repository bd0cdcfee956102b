//! The links to a target's hosts, measured before its first run.

use wattrig_loadgen::Scenario;
use wattrig_results::SlowLink;
use wattrig_results::summary::{counted, time};
use wattrig_types::{Fault, nanos};

use crate::host::Host;
use crate::observer::Prober;
use crate::together;

/// The shortest of these round trips is the link's own. A busy host can hold any one of them up.
const PROBES: usize = 8;

pub(crate) struct Links {
    /// The quickest is first.
    slow: Vec<SlowLink>,
    hosts: usize,
}

impl Links {
    /// A host that does not answer counts as near. Its fault is found where it is needed.
    pub async fn measure(hosts: Vec<Host>) -> Self {
        let count = hosts.len();
        let remote = hosts.into_iter().filter(|host| !host.is_embedded);
        let mut slow =
            Vec::from_iter(together(remote.map(slow_link_to)).await.into_iter().flatten());
        slow.sort_by_key(|link| link.round_trip);
        Self { slow, hosts: count }
    }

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

/// `None` as soon as one probe shows that the link is not slow.
async fn slow_link_to(host: Host) -> Option<SlowLink> {
    let mut prober = Prober::new(&host);
    let round_trip = prober.shortest_round_trip(PROBES, SlowLink::MIN_ROUND_TRIP).await.ok()?;
    SlowLink::of(&host.name, round_trip)
}
