//! Takes leases on devices. A lease stops other controllers from using a device, both during runs
//! and between them. It lasts for as long as the stream of its gRPC call `Hold` is open.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tonic::Streaming;
use wattrig_proto::v1;
use wattrig_types::Fault;

use crate::lab::host::{Host, device_client};
use crate::lab::target::Target;
use crate::progress::Progress;

const MIN_RETRY_DELAY: Duration = Duration::from_secs(1);

/// Identifies this process to the agents. They name it to other controllers that want its devices.
pub(crate) static LEASE_HOLDER: LazyLock<v1::Holder> = LazyLock::new(|| {
    let user = std::env::var("USER")
        .unwrap_or_else(|_| format!("user {}", rustix::process::getuid().as_raw()));
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let random_id = RandomState::new().hash_one(()).max(1); // To an agent, 0 means "anonymous".
    let description = format!("{user} on {host} (process {})", std::process::id());
    v1::Holder { id: random_id, description }
});

/// This controller's leases. They end when this value is dropped, or when the process dies.
#[derive(Default)]
pub(crate) struct Leases {
    by_host: BTreeMap<String, HostLeases>,
}

struct HostLeases {
    host: Host,
    /// All the devices that the controller needs on this host, named as their agent names them.
    wanted: BTreeSet<String>,
    held: Vec<Lease>,
}

struct Lease {
    device_names: BTreeSet<String>,
    stream: Streaming<v1::Held>,
}

impl Leases {
    /// Leases all the devices of `targets`, or none, so that two controllers cannot deadlock. If
    /// another controller has a device, this fails if `max_outage` is `None`. Otherwise it waits
    /// for the device with no time limit, and each outage of a host may last up to `max_outage`.
    pub async fn acquire<'a>(
        targets: impl Iterator<Item = &'a Target>,
        max_outage: Option<Duration>,
        progress: &Progress,
    ) -> Result<Self, Fault> {
        let mut leases = Self::default();
        for target in targets {
            for host in target.device_hosts() {
                let on_host = leases.by_host.entry(host.name.clone()).or_insert_with(|| {
                    HostLeases { host: host.clone(), wanted: BTreeSet::new(), held: Vec::new() }
                });
                on_host.wanted.extend(target.device_names_on(host));
            }
        }
        let mut last_seen_in_use: Option<Instant> = None;
        while let Err(fault) = leases.try_acquire_all().await {
            let Some(max_outage) = max_outage else { return Err(fault) };
            let outage_is_short = last_seen_in_use.is_some_and(|time| time.elapsed() < max_outage);
            if fault.has_code(Fault::DEVICE_IN_USE) {
                if last_seen_in_use.is_none() {
                    progress.note(format!("waiting: {fault}"));
                }
                last_seen_in_use = Some(Instant::now());
            } else if !(fault.has_code(Fault::AGENT_LOST) && outage_is_short) {
                return Err(fault);
            }
            leases.by_host.values_mut().for_each(|on_host| on_host.held.clear());
            // The delay differs between controllers, so that two do not always ask together.
            let jitter = MIN_RETRY_DELAY * u32::from(LEASE_HOLDER.id as u8) / 256;
            tokio::time::sleep(MIN_RETRY_DELAY + jitter).await;
        }
        Ok(leases)
    }

    /// Leases a device again if its lease has ended, for example because its agent restarted. The
    /// other lost leases on the host are renewed too, if all of those devices are free.
    pub async fn renew(&mut self, host: &Host, device_name: &str) -> Result<(), Fault> {
        let Some(on_host) = self.by_host.get_mut(&host.name) else { return Ok(()) };
        let lost = on_host.lost_devices().await;
        if !lost.contains(device_name) {
            return Ok(());
        }
        match on_host.lease(lost).await {
            Err(fault) if fault.has_code(Fault::DEVICE_IN_USE) => {
                on_host.lease(BTreeSet::from([device_name.into()])).await
            }
            outcome => outcome,
        }
    }

    async fn try_acquire_all(&mut self) -> Result<(), Fault> {
        for on_host in self.by_host.values_mut() {
            on_host.lease(on_host.wanted.clone()).await?;
        }
        Ok(())
    }
}

impl HostLeases {
    /// Drops the leases that have ended, and returns the wanted devices that have no lease.
    async fn lost_devices(&mut self) -> BTreeSet<String> {
        let mut lost = self.wanted.clone();
        for mut lease in std::mem::take(&mut self.held) {
            if lease.is_active().await {
                lost.retain(|name| !lease.device_names.contains(name));
                self.held.push(lease);
            }
        }
        lost
    }

    async fn lease(&mut self, device_names: BTreeSet<String>) -> Result<(), Fault> {
        let names = device_names.iter().cloned().collect();
        let request = v1::HoldRequest { names, holder: Some(LEASE_HOLDER.clone()) };
        let mut client = device_client(self.host.connect().await?);
        let stream = self.host.call(client.hold(request)).await?;
        self.held.push(Lease { device_names, stream });
        Ok(())
    }
}

impl Lease {
    /// Returns, without waiting, whether the stream is still open. The agent sends one reply on the
    /// stream, and then nothing until the stream ends.
    async fn is_active(&mut self) -> bool {
        while let Ok(message) = tokio::time::timeout(Duration::ZERO, self.stream.message()).await {
            if !matches!(message, Ok(Some(_))) {
                return false;
            }
        }
        true
    }
}
