//! The power agent's gRPC service. It lists the sensors, and streams their readings to controllers.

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
use wattrig_types::text::suggest;

use super::feed::Feed;
use crate::listener::{CallPermit, Reply};

/// Readings carry their own times, so they are sent in batches, and threads wake up less often.
const BATCH_INTERVAL: Duration = Duration::from_millis(50);
/// The queue can be short, because the feeds keep the readings for a controller that falls behind.
const MAX_QUEUED_BATCHES: usize = 8;

pub(super) struct Service {
    /// Each sensor's feed (the buffer of its latest readings), by the name of the sensor.
    pub feeds: BTreeMap<String, Arc<Feed>>,
    /// A number that is new at each start of the agent, so that a controller can detect a restart.
    pub instance: u64,
}

type BatchSender = mpsc::Sender<Result<v1::Readings, Status>>;

/// A controller's position in one feed.
struct Cursor {
    feed: Arc<Feed>,
    next_sequence: u64, // The number of the next reading to send.
}

#[tonic::async_trait]
impl PowerAgent for Service {
    type WatchStream = BoxStream<v1::Readings>;

    async fn list_sensors(&self, _: Request<v1::ListSensorsRequest>) -> Reply<v1::SensorList> {
        let sensors = self.feeds.values().map(|feed| feed.describe()).collect();
        Ok(Response::new(v1::SensorList { sensors }))
    }

    async fn watch(&self, request: Request<v1::WatchRequest>) -> Reply<Self::WatchStream> {
        let (permit, request) = CallPermit::split_from(request); // Limits the open gRPC calls.
        limits::check_name_limits(request.sensors.iter())?; // Their number, and their lengths.
        let is_resuming = !request.from_sequence.is_empty();
        if is_resuming && request.instance != self.instance {
            let message = "the power agent has restarted, and its readings are gone";
            let fault = Fault::new(message, "find the cause in its log, and measure again");
            return Err(status(Code::FailedPrecondition, fault.with_code(Fault::AGENT_LOST)));
        }
        let mut cursors = Vec::new();
        for name in &request.sensors {
            let Some(feed) = self.feeds.get(name) else {
                let help = suggest(name, self.feeds.keys().map(String::as_str));
                let fault = Fault::new(format!("the power agent has no sensor `{name}`"), help);
                return Err(status(Code::NotFound, fault));
            };
            let resume_at = request.from_sequence.get(name).copied();
            let next_sequence = resume_at.unwrap_or_else(|| feed.next_sequence());
            cursors.push(Cursor { feed: Arc::clone(feed), next_sequence });
        }
        let (sender, receiver) = mpsc::channel(MAX_QUEUED_BATCHES);
        tokio::spawn(send_batches(cursors, self.instance, sender));
        Ok(permit.respond_with(ReceiverStream::new(receiver))) // The stream keeps the permit.
    }
}

/// Sends each feed's new readings at a steady interval, until the controller ends the stream.
async fn send_batches(mut cursors: Vec<Cursor>, instance: u64, sender: BatchSender) {
    while !sender.is_closed() {
        for cursor in &mut cursors {
            let batch = v1::Readings { instance, ..cursor.feed.batch_from(cursor.next_sequence) };
            cursor.next_sequence = batch.next_sequence;
            // Sending fails only after the stream has ended, and the outer loop then stops.
            let _ = sender.send(Ok(batch)).await;
        }
        tokio::time::sleep(BATCH_INTERVAL).await;
    }
}
