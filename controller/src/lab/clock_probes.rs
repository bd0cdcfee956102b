//! Clock probes: timed round trips to an agent, from which its clock is aligned to the controller's.

use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Streaming;
use wattrig_proto::v1::host_client::HostClient;
use wattrig_proto::{Clock, v1};
use wattrig_records::ProbeRow;
use wattrig_types::{Fault, Stamp};

use crate::lab::host::Host;

/// One probe can be held up for milliseconds; the best of a burst seldom is.
const BURST: usize = 16;
/// A connection that is silent for this long is given up for a new one. After a cut, TCP may wait
/// as long again as the cut lasted before it tries the old one.
pub(crate) const MAX_SILENCE: Duration = Duration::from_secs(3);

/// Makes round trips to one host, from which its clock is aligned later.
pub(crate) struct Prober<'a> {
    pub host: &'a Host,
    /// `None` until the first burst, and after a break.
    stream: Option<Stream>,
}

type Stream = (mpsc::Sender<v1::ProbeRequest>, Streaming<v1::ProbeReply>);

impl<'a> Prober<'a> {
    pub fn new(host: &'a Host) -> Self {
        Self { host, stream: None }
    }

    /// Adds to `probes`, even if it then fails. If this is cancelled the stream goes with it, so
    /// that no reply can be taken for that of a later probe.
    pub async fn burst(&mut self, probes: &mut Vec<ProbeRow>) -> Result<(), Fault> {
        let mut stream = self.open().await?;
        for _ in 0..BURST {
            probes.push(self.probe(&mut stream).await?);
        }
        self.stream = Some(stream);
        Ok(())
    }

    /// Of up to `count` probes. It stops at one that is under `enough`.
    pub async fn shortest_round_trip(
        &mut self,
        count: usize,
        enough: Duration,
    ) -> Result<Duration, Fault> {
        let mut stream = self.open().await?;
        let mut shortest = Duration::MAX;
        for _ in 0..count {
            let probe = self.probe(&mut stream).await?;
            shortest = shortest.min(probe.returned_ns.since(probe.sent_ns));
            if shortest < enough {
                break;
            }
        }
        Ok(shortest)
    }

    async fn open(&mut self) -> Result<Stream, Fault> {
        if let Some(stream) = self.stream.take() {
            return Ok(stream);
        }
        let (requests, queue) = mpsc::channel(1);
        let mut client = HostClient::new(self.host.connect().await?);
        Ok((requests, self.host.call(client.probe(ReceiverStream::new(queue))).await?))
    }

    async fn probe(&self, (requests, replies): &mut Stream) -> Result<ProbeRow, Fault> {
        let sent_ns = Clock::system().now();
        // There is room, since the last request was answered. A broken stream shows in the reply.
        let _ = requests.try_send(v1::ProbeRequest {});
        let reply = timeout(MAX_SILENCE, replies.message()).await;
        let returned_ns = Clock::system().now();
        match reply {
            Ok(Ok(Some(reply))) => {
                let [received_ns, answered_ns] =
                    [reply.received_ns, reply.answered_ns].map(Stamp::from_nanos);
                let host = self.host.name.clone();
                Ok(ProbeRow { host, sent_ns, received_ns, answered_ns, returned_ns })
            }
            Ok(Err(status)) => Err(self.host.fault(&status)),
            Ok(Ok(None)) | Err(_) => Err(self.host.unreachable("it stopped answering")),
        }
    }
}
