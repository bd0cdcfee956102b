//! What a performance pass must know of its sensors, besides their readings.

use wattrig_proto::Clock;
use wattrig_records::Event;

use crate::lab::{Sensor, Target};
use crate::run::recorder::Recorder;

/// Asks for each description again, since an agent may have been changed or a chip plugged in since
/// the study began. Returns the sensors that work.
pub(super) async fn refresh(sensors: &mut [Sensor], recorder: &Recorder) -> Vec<Sensor> {
    let mut working = Vec::new();
    for sensor in sensors {
        match sensor.refresh().await {
            Ok(None) => working.push(sensor.clone()),
            Ok(Some(fault)) | Err(fault) => {
                let (at_ns, sensor) = (Clock::system().now(), sensor.record.name.clone());
                recorder.event(Event::SensorFailed { at_ns, sensor, fault });
            }
        }
    }
    working
}

/// For each device that shares a sensor with the target: whether a session has it, and how many
/// sessions have had it. `None` if its agent does not say.
pub(super) struct Uses(Vec<Option<(bool, u64)>>);

impl Uses {
    pub async fn read(target: &Target) -> Self {
        let mut uses = Vec::new();
        for sharer in &target.sensor_sharers {
            let described = sharer.host.describe_device(&sharer.name_on_agent).await.ok();
            uses.push(described.map(|reply| (reply.device.in_use, reply.device.uses)));
        }
        Self(uses)
    }

    pub async fn record_since(self, target: &Target, recorder: &Recorder) {
        let both = self.0.into_iter().zip(Self::read(target).await.0);
        for (sharer, (then, now)) in target.sensor_sharers.iter().zip(both) {
            if then
                .is_some_and(|(in_use, uses)| in_use || now.is_some_and(|(_, later)| later != uses))
            {
                recorder.event(Event::BystanderUsed { device: sharer.name.clone() });
            }
        }
    }
}
