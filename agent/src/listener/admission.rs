//! Accepts an agent's TCP connections: checks their TLS certificates, and limits their number.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinHandle;
use tokio_stream::StreamExt;
use tonic::transport::server::TcpIncoming;
use tonic::{Code, Status};
use wattrig_proto::tls::Credentials;
use wattrig_proto::{limits, status};
use wattrig_types::Fault;

use super::connection::{ByteStream, Connection, OVERLOAD_HELP, Peer};

/// At this limit, a new handshake aborts the oldest, so clients that send nothing block nobody.
const MAX_HANDSHAKES: usize = 64;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// This many refused connections may stay open to be told the reason. Any more are closed at once.
const MAX_REFUSED_CONNECTIONS: usize = 32;
/// The pause after `accept` fails. The cause may be temporary, such as too many open files.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);
const FIRST_BYTE_OF_TLS: u8 = 22; // TLS's record type for a handshake.

type ConnectionSender = mpsc::UnboundedSender<Result<Connection, Infallible>>;

pub(super) struct Admission {
    tls: Option<Credentials>,
    admitted_permits: Arc<Semaphore>,
    refused_permits: Arc<Semaphore>,
    /// The channel needs no bound, because each connection holds one of the permits above.
    to_server: ConnectionSender,
    last_logged: Mutex<String>,
}

struct Handshake {
    stream: Box<dyn ByteStream>,
    refusal: Option<Status>, // The reason to refuse the client. `None` if it is acceptable.
}

impl Admission {
    pub fn new(tls: Option<Credentials>, to_server: ConnectionSender) -> Arc<Self> {
        Arc::new(Self {
            tls,
            admitted_permits: Semaphore::new(limits::MAX_CONNECTIONS).into(),
            refused_permits: Semaphore::new(MAX_REFUSED_CONNECTIONS).into(),
            to_server,
            last_logged: Mutex::default(),
        })
    }

    pub async fn accept_forever(self: Arc<Self>, mut incoming: TcpIncoming) -> Infallible {
        let mut handshakes = VecDeque::<JoinHandle<()>>::new();
        loop {
            match incoming.next().await.expect("a listener's stream never ends") {
                Ok(socket) => {
                    handshakes.retain(|task| !task.is_finished());
                    if handshakes.len() == MAX_HANDSHAKES {
                        handshakes.pop_front().expect("the queue is full").abort();
                    }
                    handshakes.push_back(tokio::spawn(Arc::clone(&self).handle(socket)));
                    tokio::task::yield_now().await; // Lets the handshakes make progress.
                }
                Err(error) => {
                    self.log(format!("cannot accept a connection: {error}"));
                    tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                }
            }
        }
    }

    async fn handle(self: Arc<Self>, socket: TcpStream) {
        let Ok(peer) = socket.peer_addr() else { return };
        match tokio::time::timeout(HANDSHAKE_TIMEOUT, self.handshake(socket)).await {
            Ok(Ok(handshake)) => self.pass_to_server(handshake, peer),
            // A client that disconnects at once, such as a test for an open port, is not logged.
            Ok(Err(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {}
            Ok(Err(error)) => self.log(format!("refused {}: {error}", peer.ip())),
            Err(_) => self.log(format!("refused {}: it did not finish its handshake", peer.ip())),
        }
    }

    async fn handshake(&self, socket: TcpStream) -> io::Result<Handshake> {
        let Some(tls) = &self.tls else {
            return Ok(Handshake { stream: Box::new(socket), refusal: None });
        };
        let mut first_byte = [FIRST_BYTE_OF_TLS]; // If the client has left, `tls.accept` fails.
        socket.peek(&mut first_byte).await?;
        if first_byte == [FIRST_BYTE_OF_TLS] {
            return Ok(Handshake { stream: Box::new(tls.accept(socket).await?), refusal: None });
        }
        // A client without TLS could not read a refusal in TLS, so it gets one in plain gRPC.
        let fault = Fault::new(
            "the agent admits only a controller with its lab's certificate",
            "start the lab file with a line such as tls = \"tls/controller.pem\", which names the \
             certificate file that `wattrig init` made",
        );
        let refusal = Some(status(Code::Unauthenticated, fault));
        Ok(Handshake { stream: Box::new(socket), refusal })
    }

    /// A refused connection goes to the server too, so its first gRPC request gets the reason.
    fn pass_to_server(&self, Handshake { stream, refusal }: Handshake, address: SocketAddr) {
        let admitted = match refusal {
            Some(refusal) => Err(refusal),
            None => Arc::clone(&self.admitted_permits).try_acquire_owned().map_err(|_| {
                limits::refusal("connections", limits::MAX_CONNECTIONS, OVERLOAD_HELP)
            }),
        };
        let connection = match admitted {
            Ok(permit) => Connection::new(stream, Peer { address, refusal: None }, permit),
            Err(refusal) => {
                self.log(format!("refused {}: {}", address.ip(), refusal.message()));
                let permit = Arc::clone(&self.refused_permits).try_acquire_owned();
                let Ok(permit) = permit else { return };
                Connection::new(stream, Peer { address, refusal: Some(refusal) }, permit)
            }
        };
        // Sending fails only once the server has stopped.
        let _ = self.to_server.send(Ok(connection));
    }

    /// Logs a line unless it repeats the last one, since a refused client may retry all night.
    fn log(&self, line: String) {
        let mut last = self.last_logged.lock().expect("no thread panics with this lock");
        if *last != line {
            tracing::warn!("{line}");
            *last = line;
        }
    }
}
