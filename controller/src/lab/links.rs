//! Measures the round-trip time of the network links from the controller to some hosts, to find
//! links that are slow enough to distort a measurement.

use wattrig_analysis::performance::SlowLink;

use crate::lab::clock_probes::Prober;
use crate::lab::concurrency::join_in_order;
use crate::lab::host::Host;

/// A busy host can delay any one clock probe, so a link's time is the shortest of this many.
const PROBES_PER_LINK: usize = 8;

pub(crate) struct Links {
    /// The slow links, sorted by round-trip time, shortest first.
    pub slow: Vec<SlowLink>,
    /// The number of hosts, slow or not.
    pub hosts: usize,
}

impl Links {
    /// A host that does not answer counts as not slow. The next call to it reports the fault.
    pub async fn measure(hosts: Vec<Host>) -> Self {
        let host_count = hosts.len();
        let remote_hosts = hosts.into_iter().filter(|host| !host.is_embedded);
        let measured = join_in_order(remote_hosts.map(slow_link_to)).await;
        let mut slow: Vec<SlowLink> = measured.into_iter().flatten().collect();
        slow.sort_by_key(|link| link.round_trip);
        Self { slow, hosts: host_count }
    }
}

/// Returns `None` as soon as one probe shows that the link is fast.
async fn slow_link_to(host: Host) -> Option<SlowLink> {
    let mut prober = Prober::new(&host);
    let round_trip = prober.shortest_round_trip(PROBES_PER_LINK, SlowLink::MIN_ROUND_TRIP).await;
    SlowLink::of(&host.name, round_trip.ok()?)
}
