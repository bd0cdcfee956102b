//! Records how busy the processors of the controller and of a pool's hosts were during a timed
//! phase. A busy processor can explain why a pool of devices is slower than the sum of its members.

use std::collections::BTreeMap;

use wattrig_proto::v1::ProcessorTime;
use wattrig_records::Event;

use crate::lab::Target;
use crate::run::recorder::Recorder;

/// The processor time that each host has used so far, by the host's name. The key `None` is the
/// controller. A host that does not report its time is left out.
#[derive(Default)]
pub(super) struct ProcessorTimes(BTreeMap<Option<String>, ProcessorTime>);

impl ProcessorTimes {
    /// Reads nothing if the target is a single device.
    pub async fn read(target: &Target) -> Self {
        if target.devices.len() == 1 {
            return Self::default();
        }
        let mut times = BTreeMap::new();
        for host in target.device_hosts() {
            if let Some(time) = host.describe().await.ok().and_then(|info| info.processor) {
                times.insert(Some(host.name.clone()), time);
            }
        }
        times.extend(ProcessorTime::of_this_host().map(|controller_time| (None, controller_time)));
        Self(times)
    }

    pub fn record_use_since(self, earlier: &Self, recorder: &Recorder) {
        for (host, now) in self.0 {
            if let Some(before) = earlier.0.get(&host)
                && before.cores == now.cores
            {
                recorder.event(Event::ProcessorUse {
                    host,
                    cores: now.cores,
                    busy_ns: now.busy_ns.saturating_sub(before.busy_ns), // Summed over the cores.
                    total_ns: now.total_ns.saturating_sub(before.total_ns), // Busy plus idle.
                    // The processor time of the agent's or controller's one thread for queries.
                    thread_ns: now.thread_ns.saturating_sub(before.thread_ns),
                });
            }
        }
    }
}
