//! Connections, and faults as gRPC statuses.

use std::error::Error;
use std::io;
use std::time::Duration;

use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioIo;
use tonic::metadata::MetadataValue;
use tonic::transport::{Channel, Endpoint, Server, Uri};
use tonic::{Code, Status};
use tower::ServiceExt;
use wattrig_types::Fault;

use crate::limits;
use crate::tls::Credentials;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const PING_INTERVAL: Duration = Duration::from_secs(5);
const PING_TIMEOUT: Duration = Duration::from_secs(15);
/// A peer that vanishes without closing its socket is given up within this time.
pub const SILENCE: Duration = PING_INTERVAL.saturating_add(PING_TIMEOUT);

/// HTTP/2's own 16 kB would cost an image ten writes.
const FRAME_BYTES: u32 = 1 << 20;

const HELP_TRAILER: &str = "wattrig-help-bin";
const CODE_TRAILER: &str = "wattrig-code-bin";

#[derive(Debug)]
pub enum ConnectError {
    /// With the cause at the root of it. It may pass.
    Unreachable(String),
    /// One end does not admit the other.
    Refused(Fault),
}

/// Opens a new connection to the agent at `address`, given as `host:port`.
pub async fn connect(address: &str, tls: Option<&Credentials>) -> Result<Channel, ConnectError> {
    let connected = async {
        let endpoint = Endpoint::from_shared(format!("http://{address}"))?
            .connect_timeout(CONNECT_TIMEOUT)
            .max_frame_size(FRAME_BYTES)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT);
        let Some(tls) = tls.cloned() else { return endpoint.tcp_nodelay(true).connect().await };
        endpoint
            .connect_with_connector(tower::service_fn(move |uri| secure(uri, tls.clone())))
            .await
    };
    connected.await.map_err(|error| ConnectError::of(&error))
}

async fn secure(uri: Uri, tls: Credentials) -> io::Result<TokioIo<crate::tls::ClientStream>> {
    let host = uri.host().unwrap_or_default().to_owned();
    let socket = HttpConnector::new().oneshot(uri).await.map_err(io::Error::other)?.into_inner();
    socket.set_nodelay(true)?;
    tls.greet(&host, socket).await.map(TokioIo::new)
}

impl ConnectError {
    /// The upper layers only say "transport error".
    pub fn of(error: &(dyn Error + 'static)) -> Self {
        let causes = || std::iter::successors(Some(error), |&error| error.source());
        let first_cause = causes().last().unwrap_or(error).to_string();
        match causes().find_map(|cause| crate::tls::refusal(cause.downcast_ref()?)) {
            Some(fault) => Self::Refused(fault),
            // rustls sends the user to its manual, and h2 keeps only the text.
            None if first_cause.contains("close_notify") => {
                Self::Unreachable("it closed the connection".into())
            }
            None => Self::Unreachable(first_cause),
        }
    }
}

/// The other end of [`connect`].
pub fn server() -> Server {
    Server::builder()
        .max_frame_size(FRAME_BYTES)
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
        // At HTTP/2's limit a client waits without a word, so the agent's own must come first.
        .max_concurrent_streams(Some(2 * limits::CALLS as u32))
}

/// A refusal that carries its remedy.
pub fn status(code: Code, fault: impl Into<Fault>) -> Status {
    let Fault { message, help, code: own_code } = fault.into();
    let mut status = Status::new(code, message);
    for (trailer, text) in [(HELP_TRAILER, Some(help)), (CODE_TRAILER, own_code)] {
        if let Some(text) = text {
            status.metadata_mut().insert_bin(trailer, MetadataValue::from_bytes(text.as_bytes()));
        }
    }
    status
}

/// The fault that an agent sent with [`status`]. `None` if gRPC itself raised the status.
pub fn fault_from_status(status: &Status) -> Option<Fault> {
    let text = |trailer: &str| {
        let bytes = status.metadata().get_bin(trailer)?.to_bytes().ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    };
    Some(Fault {
        message: status.message().into(),
        help: text(HELP_TRAILER)?,
        code: text(CODE_TRAILER),
    })
}
