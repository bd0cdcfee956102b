//! The power agent's side of the protocol.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::codegen::BoxStream;
use tonic::{Code, Request, Response, Status};
use wattrig_proto::v1::power_agent_server::PowerAgent;
use wattrig_proto::{limits, status, v1};
use wattrig_types::Fault;
use wattrig_types::text::one_of;

use super::Feed;
use crate::listener::Call;

/// Readings carry their own times, so they can travel in batches and wake the controller less.
const BATCH_EVERY: Duration = Duration::from_millis(50);
/// Short, since the feeds hold the readings of a watcher that falls behind.
const BATCH_QUEUE: usize = 8;

pub(super) struct Service {
    pub feeds: BTreeMap<String, Arc<Feed>>,
    pub instance: u64,
}

#[tonic::async_trait]
impl PowerAgent for Service {
    type WatchStream = BoxStream<v1::Readings>;

    async fn list_sensors(
        &self,
        _: Request<v1::ListSensorsRequest>,
    ) -> Result<Response<v1::SensorList>, Status> {
        let sensors = self.feeds.values().map(|feed| feed.sensor()).collect();
        Ok(Response::new(v1::SensorList { sensors }))
    }

    async fn watch(
        &self,
        request: Request<v1::WatchRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        let ((call, request), instance) = (Call::of(request), self.instance);
        limits::check_names(request.sensors.iter())?;
        if !request.from_sequence.is_empty() && request.instance != instance {
            let help = "find in its log why it stopped, and run again";
            let fault =
                Fault::new("the power agent has restarted, and its readings are gone", help);
            return Err(status(Code::FailedPrecondition, fault.coded(Fault::AGENT_LOST)));
        }
        let mut watched = Vec::new();
        for name in &request.sensors {
            let Some(feed) = self.feeds.get(name) else {
                let help = one_of(name, self.feeds.keys().map(String::as_str));
                let fault = Fault::new(format!("the power agent has no sensor `{name}`"), help);
                return Err(status(Code::NotFound, fault));
            };
            let from = request.from_sequence.get(name).copied();
            watched.push((Arc::clone(feed), from.unwrap_or_else(|| feed.next_sequence())));
        }
        let (batches, stream) = mpsc::channel(BATCH_QUEUE);
        tokio::spawn(async move {
            while !batches.is_closed() {
                for (feed, from) in &mut watched {
                    let batch = v1::Readings { instance, ..feed.batch_from(*from) };
                    *from = batch.next_sequence;
                    // It fails only once the watcher has gone.
                    let _ = batches.send(Ok(batch)).await;
                }
                tokio::time::sleep(BATCH_EVERY).await;
            }
        });
        Ok(call.answer(ReceiverStream::new(stream)))
    }
}
