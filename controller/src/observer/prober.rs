use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Streaming;
use wattrig_proto::v1;
use wattrig_proto::v1::host_client::HostClient;
use wattrig_results::records::{Event, ProbeRow};
use wattrig_types::{AgentClock, Fault, Stamp};

use super::now;
use crate::host::Host;
use crate::recorder::{Recorder, Records};

/// One probe can be held up for milliseconds; the best of a burst seldom is.
const BURST: usize = 16;
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

/// Records round trips to one host, from which its clock is aligned later.
pub(super) struct Prober<'a> {
    host: &'a Host,
    recorder: &'a Recorder,
    /// `None` once it has failed.
    stream: Option<(mpsc::Sender<v1::ProbeRequest>, Streaming<v1::ProbeReply>)>,
}

impl<'a> Prober<'a> {
    pub async fn open(host: &'a Host, recorder: &'a Recorder) -> Self {
        let mut prober = Self { host, recorder, stream: None };
        let (requests, queue) = mpsc::channel(1);
        let open = async {
            let mut client = HostClient::new(host.connect().await?);
            host.call(client.probe(ReceiverStream::new(queue))).await
        };
        match open.await {
            Ok(replies) => prober.stream = Some((requests, replies)),
            Err(fault) => prober.fail(fault),
        }
        prober
    }

    /// Returns the agent's time at the last probe.
    pub async fn burst(&mut self) -> Option<Stamp<AgentClock>> {
        let mut probes = Vec::with_capacity(BURST);
        while probes.len() < BURST
            && let Some(probe) = self.probe().await
        {
            probes.push(probe);
        }
        let last = probes.last().map(|probe| probe.answered_ns);
        self.recorder.record(Records::Probes(probes));
        last
    }

    async fn probe(&mut self) -> Option<ProbeRow> {
        let (requests, replies) = self.stream.as_mut()?;
        let sent_ns = now();
        // There is room, since the last request was answered. A broken stream shows in the reply.
        let _ = requests.try_send(v1::ProbeRequest {});
        let reply = timeout(PROBE_TIMEOUT, replies.message()).await;
        let returned_ns = now();
        let fault = match reply {
            Ok(Ok(Some(reply))) => {
                let [received_ns, answered_ns] =
                    [reply.received_ns, reply.answered_ns].map(Stamp::from_nanos);
                let host = self.host.name.clone();
                return Some(ProbeRow { host, sent_ns, received_ns, answered_ns, returned_ns });
            }
            Ok(Err(status)) => self.host.fault(&status),
            Ok(Ok(None)) | Err(_) => self.host.unreachable("it stopped answering"),
        };
        self.fail(fault);
        None
    }

    fn fail(&mut self, fault: Fault) {
        self.stream = None;
        self.recorder.event(Event::ProbesFailed {
            at_ns: now(),
            host: self.host.name.clone(),
            fault,
        });
    }
}
