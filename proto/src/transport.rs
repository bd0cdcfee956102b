//! Opens gRPC connections to agents, with or without TLS, and configures the agent's server.

use std::error::Error;
use std::io;
use std::time::Duration;

use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioIo;
use tonic::transport::{Channel, Endpoint, Server, Uri};
use tower::ServiceExt;
use wattrig_types::Fault;

use crate::limits;
use crate::tls::{ClientStream, Credentials};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const PING_INTERVAL: Duration = Duration::from_secs(5);
const PING_TIMEOUT: Duration = Duration::from_secs(15);
/// A connection fails within this time if the other side disappears without closing it.
pub const DEAD_PEER_TIMEOUT: Duration = PING_INTERVAL.saturating_add(PING_TIMEOUT);

/// The largest HTTP/2 frame. With the default of 16 kB, a 224x224 RGB image would take ten writes.
const FRAME_BYTES: u32 = 1 << 20;

#[derive(Debug)]
pub enum ConnectError {
    /// The agent did not answer, for the given reason. A retry may succeed.
    Unreachable(String),
    /// One side does not accept the other side's TLS certificate or settings.
    TlsRefused(Fault),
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
        let connector = tower::service_fn(move |uri| connect_with_tls(uri, tls.clone()));
        endpoint.connect_with_connector(connector).await
    };
    connected.await.map_err(|error| ConnectError::of(&error))
}

async fn connect_with_tls(uri: Uri, tls: Credentials) -> io::Result<TokioIo<ClientStream>> {
    let host = uri.host().unwrap_or_default().to_owned();
    let socket = HttpConnector::new().oneshot(uri).await.map_err(io::Error::other)?.into_inner();
    socket.set_nodelay(true)?;
    tls.connect(&host, socket).await.map(TokioIo::new)
}

impl ConnectError {
    /// Finds the real reason among the causes of `error`, which itself only says "transport error".
    pub fn of(error: &(dyn Error + 'static)) -> Self {
        let mut causes = std::iter::successors(Some(error), |&error| error.source());
        let root_cause = causes.clone().last().unwrap_or(error).to_string();
        match causes.find_map(|cause| crate::tls::handshake_fault(cause.downcast_ref()?)) {
            Some(fault) => Self::TlsRefused(fault),
            // The other side closed without TLS's `close_notify`. The TLS library's message only
            // points to its manual. The HTTP/2 library drops the error's type, so check the text.
            None if root_cause.contains("close_notify") => {
                Self::Unreachable("it closed the connection".into())
            }
            None => Self::Unreachable(root_cause),
        }
    }
}

/// The agent's gRPC server, with settings that match those of [`connect`].
pub fn server() -> Server {
    Server::builder()
        .max_frame_size(FRAME_BYTES)
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
        // A gRPC call beyond HTTP/2's limit would wait silently. So this limit is higher than the
        // agent's own `MAX_CALLS`, which refuses a further call with an error.
        .max_concurrent_streams(Some(2 * limits::MAX_CALLS as u32))
}
