//! Asks a device agent for its host's health: temperature, throttling, other load and USB resets.

use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Streaming;
use wattrig_proto::{Clock, v1};
use wattrig_records::HealthRow;
use wattrig_types::{ControllerClock, Stamp};

use crate::lab::host::{Host, device_client};

/// Asks a device agent how its host has fared.
pub(crate) struct HealthWatch {
    host: Host,
    /// The agent's, for the devices that are being measured.
    names: Vec<String>,
    /// With the time of its last request. `None` until the first look, and after a break.
    stream: Option<(Stream, Stamp<ControllerClock>)>,
    simulated: bool,
}

type Stream = (mpsc::Sender<v1::HealthRequest>, Streaming<v1::Health>);

impl HealthWatch {
    pub fn new(host: Host, names: Vec<String>, simulated: bool) -> Self {
        Self { host, names, stream: None, simulated }
    }

    /// Since the last look, if that worked. `None` if the agent does not say.
    pub async fn look(&mut self) -> Option<HealthRow> {
        let ((requests, mut replies), start_ns) = match self.stream.take() {
            Some(stream) => stream,
            None => (self.open().await?, Clock::system().now()),
        };
        let sent = Clock::system().now();
        requests.try_send(v1::HealthRequest::from_here(self.names.clone())).ok()?;
        let health = self.host.in_time(replies.message()).await.ok()?.ok()??;
        self.stream = Some(((requests, replies), sent));
        let ports = health.usb_resets.map(|resets| resets.ports);
        Some(HealthRow {
            host: self.host.name.clone(),
            start_ns,
            end_ns: Clock::system().now(),
            temperature_c: health.temperature_c.filter(|celsius| celsius.is_finite()),
            throttled: health.throttled,
            under_voltage: health.under_voltage,
            other_load_cores: health.other_load_cores,
            cores: Some(health.cores).filter(|&cores| cores > 0),
            usb_resets: ports.as_ref().map(Vec::len),
            usb_ports: ports.unwrap_or_default().join(" "),
            simulated: self.simulated,
        })
    }

    async fn open(&self) -> Option<Stream> {
        let ((requests, queue), channel) = (mpsc::channel(1), self.host.connect().await.ok()?);
        let mut client = device_client(channel);
        let replies = self.host.call(client.watch_health(ReceiverStream::new(queue))).await.ok()?;
        Some((requests, replies))
    }
}
