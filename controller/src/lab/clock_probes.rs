//! Sends clock probes: timed round trips to an agent. The analysis uses them to map the agent's
//! clock to the controller's.

use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Streaming;
use wattrig_proto::v1::host_client::HostClient;
use wattrig_proto::{Clock, v1};
use wattrig_records::ClockProbeRow;
use wattrig_types::{Fault, Stamp};

use crate::lab::host::Host;

/// A burst is a quick series of probes. Any one can be milliseconds late, but rarely all are.
const PROBES_PER_BURST: usize = 16;
/// A busy host can delay any one probe, so a network's delay is the fastest of this many.
const PROBES_FOR_DELAY: usize = 8;
/// After this much silence a stream fails, and the next try reconnects. Waiting would be slower:
/// when the network works again, TCP may wait as long as the outage lasted before it sends again.
pub(crate) const MAX_STREAM_SILENCE: Duration = Duration::from_secs(3);

pub(crate) struct Prober<'a> {
    pub host: &'a Host,
    /// `None` before the first burst, and after the stream has broken.
    stream: Option<ProbeStream>,
}

struct ProbeStream {
    requests: mpsc::Sender<v1::ProbeRequest>,
    replies: Streaming<v1::ProbeReply>,
}

impl<'a> Prober<'a> {
    pub fn new(host: &'a Host) -> Self {
        Self { host, stream: None }
    }

    /// Sends a burst of probes, one after another. Each answered probe is added to `probes`, even
    /// if a later one fails. Cancelling the future drops the stream, so that a late reply cannot
    /// be mistaken for the reply to a later probe.
    pub async fn send_burst(&mut self, probes: &mut Vec<ClockProbeRow>) -> Result<(), Fault> {
        let mut stream = self.take_or_open_stream().await?;
        for _ in 0..PROBES_PER_BURST {
            probes.push(self.send_probe(&mut stream).await?);
        }
        self.stream = Some(stream);
        Ok(())
    }

    /// Measures the network's delay. It stops early at a round trip under `stop_below`.
    pub async fn shortest_round_trip(&mut self, stop_below: Duration) -> Result<Duration, Fault> {
        let mut stream = self.take_or_open_stream().await?;
        let mut shortest = Duration::MAX;
        for _ in 0..PROBES_FOR_DELAY {
            let probe = self.send_probe(&mut stream).await?;
            shortest = shortest.min(probe.returned_ns.since(probe.sent_ns));
            if shortest < stop_below {
                break;
            }
        }
        Ok(shortest)
    }

    async fn take_or_open_stream(&mut self) -> Result<ProbeStream, Fault> {
        if let Some(stream) = self.stream.take() {
            return Ok(stream);
        }
        let (requests, queue) = mpsc::channel(1);
        let mut client = HostClient::new(self.host.connect().await?);
        let replies = self.host.call(client.probe(ReceiverStream::new(queue))).await?;
        Ok(ProbeStream { requests, replies })
    }

    async fn send_probe(&self, stream: &mut ProbeStream) -> Result<ClockProbeRow, Fault> {
        let sent_ns = Clock::system().now();
        // The queue has room, as the last request was answered. A failure shows in `reply` below.
        let _ = stream.requests.try_send(v1::ProbeRequest {});
        let reply = timeout(MAX_STREAM_SILENCE, stream.replies.message()).await;
        let returned_ns = Clock::system().now();
        match reply {
            Ok(Ok(Some(reply))) => Ok(ClockProbeRow {
                host: self.host.name.clone(),
                sent_ns,
                received_ns: Stamp::from_nanos(reply.received_ns), // On the agent's clock.
                answered_ns: Stamp::from_nanos(reply.answered_ns), // On the agent's clock.
                returned_ns,
            }),
            Ok(Err(status)) => Err(self.host.fault_for_status(&status)),
            Ok(Ok(None)) | Err(_) => Err(self.host.unreachable_fault("it stopped answering")),
        }
    }
}
