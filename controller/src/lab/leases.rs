//! This controller's exclusive hold on devices, between runs as well as during them.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tonic::Streaming;
use wattrig_proto::v1;
use wattrig_types::Fault;

use crate::lab::host::{Host, device_client};
use crate::lab::target::Target;
use crate::progress::{Progress, Update};

const ASK_EVERY: Duration = Duration::from_secs(1);

/// This process.
pub(crate) static HOLDER: LazyLock<v1::Holder> = LazyLock::new(|| {
    let user = std::env::var("USER")
        .unwrap_or_else(|_| format!("user {}", rustix::process::getuid().as_raw()));
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    v1::Holder {
        id: RandomState::new().hash_one(()).max(1),
        description: format!("{user} on {host} (process {})", std::process::id()),
    }
});

/// By host. They end when this is dropped, or the process dies.
#[derive(Default)]
pub(crate) struct Leases(BTreeMap<String, Lease>);

struct Lease {
    host: Host,
    names: BTreeSet<String>,
    /// Each stream holds those of the names that are beside it.
    holds: Vec<(BTreeSet<String>, Streaming<v1::Held>)>,
}

impl Leases {
    /// All or none, so that two controllers never each wait for what the other has.
    ///
    /// With `patience` it waits for them; and meanwhile for that long for a host that has gone.
    pub async fn take<'a>(
        targets: impl Iterator<Item = &'a Target>,
        patience: Option<Duration>,
        progress: &Progress,
    ) -> Result<Self, Fault> {
        let mut this = Self::default();
        for (host, names) in targets.flat_map(Target::by_host) {
            let fresh = || Lease { host: host.clone(), names: BTreeSet::new(), holds: Vec::new() };
            this.0.entry(host.name.clone()).or_insert_with(fresh).names.extend(names);
        }
        let mut last_refused = None::<Instant>;
        while let Err(fault) = this.take_all().await {
            let Some(patience) = patience else { return Err(fault) };
            let may_return = last_refused.is_some_and(|last| last.elapsed() < patience);
            if fault.is(Fault::DEVICE_HELD) {
                if last_refused.replace(Instant::now()).is_none() {
                    progress.send(Update::Note(format!("waiting: {fault}")));
                }
            } else if !(fault.is(Fault::AGENT_LOST) && may_return) {
                return Err(fault);
            }
            this.0.values_mut().for_each(|lease| lease.holds.clear());
            // Two that started together would otherwise keep meeting.
            tokio::time::sleep(ASK_EVERY + ASK_EVERY * u32::from(HOLDER.id as u8) / 256).await;
        }
        Ok(this)
    }

    /// Takes the lease of a device again if it has lapsed, with the host's others if they are free.
    pub async fn renew(&mut self, host: &Host, name: &str) -> Result<(), Fault> {
        let Some(lease) = self.0.get_mut(&host.name) else { return Ok(()) };
        let lapsed = lease.lapsed().await;
        if !lapsed.contains(name) {
            return Ok(());
        }
        match lease.hold(lapsed).await {
            Err(fault) if fault.is(Fault::DEVICE_HELD) => lease.hold([name.into()].into()).await,
            held => held,
        }
    }

    async fn take_all(&mut self) -> Result<(), Fault> {
        for lease in self.0.values_mut() {
            lease.hold(lease.names.clone()).await?;
        }
        Ok(())
    }
}

impl Lease {
    /// The names that it does not hold now.
    async fn lapsed(&mut self) -> BTreeSet<String> {
        let mut lapsed = self.names.clone();
        'holds: for (names, mut stream) in std::mem::take(&mut self.holds) {
            // After its first reply, a stream has nothing to say but its end.
            while let Ok(next) = tokio::time::timeout(Duration::ZERO, stream.message()).await {
                if !matches!(next, Ok(Some(_))) {
                    continue 'holds;
                }
            }
            lapsed.retain(|name| !names.contains(name));
            self.holds.push((names, stream));
        }
        lapsed
    }

    async fn hold(&mut self, names: BTreeSet<String>) -> Result<(), Fault> {
        let host = &self.host;
        let request = v1::HoldRequest {
            names: names.iter().cloned().collect(),
            holder: Some(HOLDER.clone()),
        };
        let mut client = device_client(host.connect().await?);
        let stream = host.call(client.hold(request)).await?;
        self.holds.push((names, stream));
        Ok(())
    }
}
