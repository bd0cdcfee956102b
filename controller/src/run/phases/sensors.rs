//! Checks which power sensors work before a performance pass, and whether a bystander was used
//! during it. A bystander is a device outside the target that shares a sensor with the target.

use wattrig_proto::{Clock, v1};
use wattrig_records::Event;

use crate::lab::{Sensor, Target};
use crate::run::recorder::Recorder;

/// Asks again for each sensor's kind, range, and gain and offset errors, which may have changed
/// since the study began. Returns the sensors that work, and records the faults of the others.
pub(super) async fn update_descriptions(all: &mut [Sensor], recorder: &Recorder) -> Vec<Sensor> {
    let mut working = Vec::new();
    for sensor in all {
        match sensor.refresh().await {
            Ok(None) => working.push(sensor.clone()),
            // `Ok`: the agent says that the sensor gives no readings. `Err`: the request failed.
            Ok(Some(fault)) | Err(fault) => {
                let sensor = sensor.record.name.clone();
                recorder.event(Event::SensorFailed { at_ns: Clock::system().now(), sensor, fault });
            }
        }
    }
    working
}

/// The state of each bystander at one moment. An entry is `None` if its agent did not answer.
pub(super) struct BystanderSnapshot(Vec<Option<v1::Device>>);

impl BystanderSnapshot {
    pub async fn take(target: &Target) -> Self {
        let mut devices = Vec::new();
        for bystander in &target.bystanders {
            let reply = bystander.host.describe_device(&bystander.name_on_agent).await;
            devices.push(reply.ok().map(|reply| reply.device));
        }
        Self(devices)
    }

    /// Records an event for each bystander that was in use at the snapshot, or was opened later.
    pub async fn record_use_since(self, target: &Target, recorder: &Recorder) {
        let snapshots = self.0.into_iter().zip(Self::take(target).await.0);
        for (bystander, (before, now)) in target.bystanders.iter().zip(snapshots) {
            let Some(before) = before else { continue };
            // `uses` counts how often the device has been opened.
            if before.in_use || now.is_some_and(|now| now.uses != before.uses) {
                recorder.event(Event::BystanderUsed { device: bystander.name.clone() });
            }
        }
    }
}
