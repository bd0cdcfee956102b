//! The links to a target's hosts, measured before its first run.

use wattrig_analysis::performance::SlowLink;

use crate::lab::clock_probes::Prober;
use crate::lab::concurrency::join_in_order;
use crate::lab::host::Host;

/// The shortest of these round trips is the link's own. A busy host can hold any one of them up.
const PROBES: usize = 8;

pub(crate) struct Links {
    /// The quickest is first.
    pub slow: Vec<SlowLink>,
    pub hosts: usize,
}

impl Links {
    /// A host that does not answer counts as near. Its fault is found where it is needed.
    pub async fn measure(hosts: Vec<Host>) -> Self {
        let count = hosts.len();
        let remote = hosts.into_iter().filter(|host| !host.is_embedded);
        let mut slow =
            Vec::from_iter(join_in_order(remote.map(slow_link_to)).await.into_iter().flatten());
        slow.sort_by_key(|link| link.round_trip);
        Self { slow, hosts: count }
    }
}

/// `None` as soon as one probe shows that the link is not slow.
async fn slow_link_to(host: Host) -> Option<SlowLink> {
    let mut prober = Prober::new(&host);
    let round_trip = prober.shortest_round_trip(PROBES, SlowLink::MIN_ROUND_TRIP).await.ok()?;
    SlowLink::of(&host.name, round_trip)
}
