//! Who may connect, and how many.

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

use super::connection::{Connection, Io};

/// A further one ends the oldest, so that strangers who say nothing cannot keep the owners out.
const MAX_HANDSHAKES: usize = 64;
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// Those being told why they are refused. Any further are closed without a word.
const MAX_TURNED_AWAY: usize = 32;
/// Out of files, say. That may pass.
const RETRY_AFTER: Duration = Duration::from_millis(100);
/// The first byte of a TLS handshake.
const TLS_HELLO: u8 = 22;

pub(super) struct Door {
    tls: Option<Credentials>,
    places: Arc<Semaphore>,
    places_outside: Arc<Semaphore>,
    /// It holds no more than there are places.
    connections: mpsc::UnboundedSender<Result<Connection, Infallible>>,
    last_logged: Mutex<String>,
}

impl Door {
    pub fn new(
        tls: Option<&Credentials>,
        connections: mpsc::UnboundedSender<Result<Connection, Infallible>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            tls: tls.cloned(),
            places: Semaphore::new(limits::CONNECTIONS).into(),
            places_outside: Semaphore::new(MAX_TURNED_AWAY).into(),
            connections,
            last_logged: Mutex::default(),
        })
    }

    pub async fn keep(self: Arc<Self>, mut incoming: TcpIncoming) -> Infallible {
        let mut handshakes = VecDeque::<JoinHandle<()>>::new();
        loop {
            match incoming.next().await.expect("a listener has no end") {
                Ok(socket) => {
                    handshakes.retain(|task| !task.is_finished());
                    if handshakes.len() == MAX_HANDSHAKES {
                        handshakes.pop_front().iter().for_each(JoinHandle::abort);
                    }
                    handshakes.push_back(tokio::spawn(Arc::clone(&self).meet(socket)));
                    tokio::task::yield_now().await;
                }
                Err(error) => {
                    self.log(format!("cannot take a connection: {error}"));
                    tokio::time::sleep(RETRY_AFTER).await;
                }
            }
        }
    }

    async fn meet(self: Arc<Self>, socket: TcpStream) {
        let Ok(peer) = socket.peer_addr() else { return };
        match tokio::time::timeout(HANDSHAKE_TIME, self.greet(socket)).await {
            Ok(Ok((io, refusal))) => self.place(io, peer, refusal),
            // Such as a check that the port is open.
            Ok(Err(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {}
            Ok(Err(error)) => self.log(format!("refused {}: {error}", peer.ip())),
            Err(_) => self.log(format!("refused {}: it did not finish its handshake", peer.ip())),
        }
    }

    /// A client without TLS could not read TLS's refusal, so it gets one of gRPC's.
    async fn greet(&self, socket: TcpStream) -> io::Result<(Box<dyn Io>, Option<Status>)> {
        let Some(tls) = &self.tls else { return Ok((Box::new(socket), None)) };
        let mut first = [TLS_HELLO];
        socket.peek(&mut first).await?;
        if first == [TLS_HELLO] {
            return Ok((Box::new(tls.admit(socket).await?), None));
        }
        let fault = Fault::new(
            "the agent admits only a controller with its lab's certificate",
            "give the lab file a first line such as tls = \"tls/controller.pem\", with the file that \
             `wattrig init` made; a controller that has no `init` needs an upgrade",
        );
        Ok((Box::new(socket), Some(status(Code::Unauthenticated, fault))))
    }

    fn place(&self, io: Box<dyn Io>, peer: SocketAddr, refusal: Option<Status>) {
        let take = |places| Semaphore::try_acquire_owned(Arc::clone(places));
        let full = |_| {
            limits::refusal("connections", limits::CONNECTIONS, "end some of its other clients")
        };
        let connection = match refusal.map_or_else(|| take(&self.places).map_err(full), Err) {
            Ok(place) => Connection::new(io, peer, place, None),
            Err(refusal) => {
                self.log(format!("refused {}: {}", peer.ip(), refusal.message()));
                let Ok(place) = take(&self.places_outside) else { return };
                Connection::new(io, peer, place, Some(refusal))
            }
        };
        // It fails only once the server has stopped.
        let _ = self.connections.send(Ok(connection));
    }

    /// Not twice in a row, since whoever is refused may try again all night.
    fn log(&self, line: String) {
        let mut last = self.last_logged.lock().expect("no holder panics");
        if *last != line {
            tracing::warn!("{line}");
            *last = line;
        }
    }
}
