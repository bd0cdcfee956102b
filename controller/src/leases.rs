//! This controller's hold on a study's devices, between its runs as well as during them.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::time::Duration;

use tonic::Streaming;
use wattrig_proto::v1;
use wattrig_types::Fault;

use crate::host::{Host, device_client};
use crate::target::Target;
use crate::{Progress, Update};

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
    stream: Option<Streaming<v1::Held>>,
}

impl Leases {
    /// All or none, so that two controllers never each wait for what the other has.
    pub async fn take<'a>(
        targets: impl Iterator<Item = &'a Target>,
        waits: bool,
        progress: &Progress,
    ) -> Result<Self, Fault> {
        let (mut this, mut has_told) = (Self::default(), false);
        for (host, names) in targets.flat_map(Target::by_host) {
            let fresh = || Lease { host: host.clone(), names: BTreeSet::new(), stream: None };
            this.0.entry(host.name.clone()).or_insert_with(fresh).names.extend(names);
        }
        loop {
            match this.take_all(progress).await {
                Err(fault) if waits && fault.is(Fault::DEVICE_HELD) => {
                    this.0.values_mut().for_each(|lease| lease.stream = None);
                    if !std::mem::replace(&mut has_told, true) {
                        progress.send(Update::Note(format!("waiting: {fault}")));
                    }
                    // Two that started together would otherwise keep meeting.
                    tokio::time::sleep(ASK_EVERY + ASK_EVERY * u32::from(HOLDER.id as u8) / 256)
                        .await;
                }
                taken => return taken.map(|()| this),
            }
        }
    }

    /// Takes that host's lease again, if it has lapsed.
    pub async fn renew(&mut self, host: &Host) -> Result<(), Fault> {
        let Some(lease) = self.0.get_mut(&host.name) else { return Ok(()) };
        if let Some(stream) = &mut lease.stream {
            // After its first reply, the stream has nothing to say but its end.
            while let Ok(next) = tokio::time::timeout(Duration::ZERO, stream.message()).await {
                if !matches!(next, Ok(Some(_))) {
                    return lease.take().await;
                }
            }
            return Ok(());
        }
        lease.take().await
    }

    async fn take_all(&mut self, progress: &Progress) -> Result<(), Fault> {
        for lease in self.0.values_mut() {
            lease.take().await?;
        }
        for Lease { host, .. } in self.0.values().filter(|lease| lease.stream.is_none()) {
            progress.send(Update::Note(host.too_old()));
        }
        Ok(())
    }
}

impl Lease {
    async fn take(&mut self) -> Result<(), Fault> {
        self.stream = None;
        let Self { host, names, stream } = self;
        let request = v1::HoldRequest {
            names: names.iter().cloned().collect(),
            holder: Some(HOLDER.clone()),
        };
        *stream = host.call_if_offered(device_client(host.connect().await?).hold(request)).await?;
        // An agent without leases still gives a device to one session at a time.
        for name in names.iter().filter(|_| stream.is_none()) {
            if host.device(name).await?.0.in_use {
                let message = format!("host `{}`: the device `{name}` is in use", host.name);
                return Err(Fault::new(message, "add --wait to start when it is free")
                    .coded(Fault::DEVICE_HELD));
            }
        }
        Ok(())
    }
}
