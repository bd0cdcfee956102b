//! Asks a device agent for its host's health, such as its temperature, throttling and USB resets.

use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Streaming;
use wattrig_proto::{Clock, v1};
use wattrig_records::HealthRow;
use wattrig_types::{ControllerClock, Stamp};

use crate::lab::host::{Host, device_client};

pub(crate) struct HealthReader {
    host: Host,
    /// The measured devices, as the agent names them. It reports resets of their USB ports.
    device_names: Vec<String>,
    /// `None` before the first request, and after the stream has broken.
    stream: Option<HealthStream>,
    simulated: bool, // Marks each row as part of a measurement with a simulated device or sensor.
}

struct HealthStream {
    requests: mpsc::Sender<v1::HealthRequest>,
    replies: Streaming<v1::Health>,
    /// When the last request was sent, or the stream was opened. The next `HealthRow` starts then.
    last_request: Stamp<ControllerClock>,
}

impl HealthReader {
    pub fn new(host: Host, device_names: Vec<String>, simulated: bool) -> Self {
        Self { host, device_names, stream: None, simulated }
    }

    /// Returns the host's health since the previous call, or `None` if the agent does not answer.
    /// At the first call, and after a failed one, the row covers only the time of the call itself.
    pub async fn read(&mut self) -> Option<HealthRow> {
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => self.open_stream().await?,
        };
        let start_ns = std::mem::replace(&mut stream.last_request, Clock::system().now());
        // An agent on the controller's host must not count the controller as another program.
        let request = v1::HealthRequest::with_controller_cpu_time(self.device_names.clone());
        stream.requests.try_send(request).ok()?;
        let Ok(Ok(Some(health))) = self.host.with_timeout(stream.replies.message()).await else {
            return None;
        };
        self.stream = Some(stream);
        let reset_ports = health.usb_resets.map(|resets| resets.ports);
        Some(HealthRow {
            host: self.host.name.clone(),
            start_ns,
            end_ns: Clock::system().now(),
            temperature_c: health.temperature_c.filter(|celsius| celsius.is_finite()),
            throttled: health.throttled,
            under_voltage: health.under_voltage,
            other_load_cores: health.other_load_cores, // Processor use by other programs, in cores.
            cores: Some(health.cores).filter(|&cores| cores > 0), // 0 means unknown.
            usb_resets: reset_ports.as_ref().map(Vec::len),
            usb_ports: reset_ports.unwrap_or_default().join(" "),
            simulated: self.simulated,
        })
    }

    async fn open_stream(&self) -> Option<HealthStream> {
        let (requests, queue) = mpsc::channel(1);
        let mut client = device_client(self.host.connect().await.ok()?);
        let replies = self.host.call(client.watch_health(ReceiverStream::new(queue))).await.ok()?;
        Some(HealthStream { requests, replies, last_request: Clock::system().now() })
    }
}
