//! The power agent.

mod ina219;
mod sampler;
mod settings;

use std::collections::BTreeMap;
use std::time::Duration;

use sampler::Feed;
use settings::Settings;
use tokio::sync::broadcast::error::TryRecvError;
use tokio::sync::{broadcast, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Request, Response, Status};
use wattrig_proto::v1::power_agent_server::{PowerAgent, PowerAgentServer};
use wattrig_proto::{Clock, status, v1};
use wattrig_types::text::one_of;
use wattrig_types::{Fault, SensorSpec};

use crate::{Flags, Listener};

/// Readings carry their own times, so they can travel in batches and wake the controller less.
const BATCH_EVERY: Duration = Duration::from_millis(50);
const BATCH_QUEUE: usize = 64;

/// Reads the configuration, takes the port and starts sampling.
pub fn bind(flags: &Flags) -> Result<Listener, Fault> {
    let settings = Settings::load(flags)?;
    let configured = settings.sensors()?;
    let clock = Clock::ahead_by(settings.simulated_clock_offset.0);
    // The port comes first: a second agent must fail before it touches the first one's chips.
    let listener = Listener::bind(settings.listen, settings.insecure, clock)?;
    let mut sensors = BTreeMap::new();
    for (name, sensor) in configured {
        let simulated = if sensor.spec.simulated { "simulated " } else { "" };
        tracing::info!("sensor {name}: {simulated}{}", sensor.spec.description);
        let feed = sampler::start(&name, sensor.chip, sensor.setup, clock).map_err(|error| {
            Fault::caused("cannot start a sampler", &error, "raise this user's limit on threads")
        })?;
        sensors.insert(name, (sensor.spec, feed));
    }
    Ok(listener.offering(|routes| routes.add_service(PowerAgentServer::new(Service { sensors }))))
}

struct Service {
    sensors: BTreeMap<String, (SensorSpec, Feed)>,
}

#[tonic::async_trait]
impl PowerAgent for Service {
    type WatchStream = ReceiverStream<Result<v1::Readings, Status>>;

    async fn list_sensors(
        &self,
        _: Request<v1::ListSensorsRequest>,
    ) -> Result<Response<v1::SensorList>, Status> {
        let sensors = self.sensors.iter();
        let sensors = sensors.map(|(name, (spec, _))| v1::Sensor::new(name.clone(), spec.clone()));
        Ok(Response::new(v1::SensorList { sensors: sensors.collect() }))
    }

    async fn watch(
        &self,
        request: Request<v1::WatchRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        let mut feeds = Vec::new();
        for name in request.into_inner().sensors {
            let Some((_, feed)) = self.sensors.get(&name) else {
                let help = one_of(&name, self.sensors.keys().map(String::as_str));
                let fault = Fault::new(format!("the power agent has no sensor `{name}`"), help);
                return Err(status(Code::NotFound, fault));
            };
            feeds.push((name, feed.subscribe()));
        }
        let (batches, stream) = mpsc::channel(BATCH_QUEUE);
        tokio::spawn(async move {
            while !batches.is_closed() {
                tokio::time::sleep(BATCH_EVERY).await;
                for (name, feed) in &mut feeds {
                    let _ = batches.send(Ok(drain(name, feed))).await;
                }
            }
        });
        Ok(Response::new(stream.into()))
    }
}

fn drain(sensor: &str, feed: &mut broadcast::Receiver<Result<v1::Reading, Fault>>) -> v1::Readings {
    let mut batch = v1::Readings { sensor: sensor.into(), ..Default::default() };
    loop {
        match feed.try_recv() {
            Ok(Ok(reading)) => batch.readings.push(reading),
            Ok(Err(fault)) => batch.fault = Some(fault.into()),
            Err(TryRecvError::Lagged(_)) => {}
            Err(TryRecvError::Empty | TryRecvError::Closed) => return batch,
        }
    }
}
