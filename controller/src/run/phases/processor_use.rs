//! How busy the hosts of a pool were during a timed phase.

use std::collections::BTreeMap;

use wattrig_proto::v1::ProcessorTime;
use wattrig_records::Event;

use crate::lab::Target;
use crate::run::recorder::Recorder;

/// Each host's counters. The controller has no name. A host that cannot say is left out.
#[derive(Default)]
pub(super) struct Counters(BTreeMap<Option<String>, ProcessorTime>);

impl Counters {
    pub async fn read(target: &Target) -> Self {
        if target.devices.len() == 1 {
            return Self::default();
        }
        let mut counters = BTreeMap::new();
        for host in target.device_hosts() {
            let time = host.describe().await.ok().and_then(|info| info.processor);
            counters.extend(time.map(|time| (Some(host.name.clone()), time)));
        }
        counters.extend(ProcessorTime::here().map(|time| (None, time)));
        Self(counters)
    }

    pub fn record_since(self, earlier: &Self, recorder: &Recorder) {
        for (host, now) in self.0 {
            let Some(then) = earlier.0.get(&host).filter(|then| then.cores == now.cores) else {
                continue;
            };
            recorder.event(Event::ProcessorUse {
                host,
                cores: now.cores,
                busy_ns: now.busy_ns.saturating_sub(then.busy_ns),
                total_ns: now.total_ns.saturating_sub(then.total_ns),
                thread_ns: now.thread_ns.saturating_sub(then.thread_ns),
            });
        }
    }
}
