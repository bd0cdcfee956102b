//! Measures the round-trip time of the network links from the controller to some hosts, to find
//! links that are slow enough to distort a measurement.

use wattrig_analysis::performance::SlowLink;

use crate::lab::clock_probes::Prober;
use crate::lab::concurrency::run_concurrently;
use crate::lab::host::Host;

pub(crate) struct Links {
    pub slow: Vec<SlowLink>, // Sorted by round-trip time, shortest first.
    pub has_fast_link: bool, // Whether any host is not in `slow`. An embedded host never is.
}

impl Links {
    /// A host that does not reply counts as not slow. The next request to it reports the fault.
    pub async fn measure(hosts: Vec<Host>) -> Self {
        let host_count = hosts.len();
        let remote_hosts = hosts.into_iter().filter(|host| !host.is_embedded);
        let measured = run_concurrently(remote_hosts.map(slow_link_to)).await;
        let mut slow: Vec<SlowLink> = measured.into_iter().flatten().collect();
        slow.sort_by_key(|link| link.round_trip);
        Self { has_fast_link: slow.len() != host_count, slow }
    }
}

/// Returns `None` as soon as one probe shows that the link is fast.
async fn slow_link_to(host: Host) -> Option<SlowLink> {
    let stop_below = SlowLink::MIN_ROUND_TRIP; // The shortest round trip that counts as slow.
    let round_trip = Prober::new(&host).shortest_round_trip(stop_below).await;
    SlowLink::of(&host.name, round_trip.ok()?)
}
