//! A client's connection to an agent, and the gRPC calls on it. The agent limits the number of
//! both, so each connection and each call holds a permit of a semaphore while it lasts.

use std::io::{self, IoSlice};
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Sleep;
use tokio_stream::{Stream, StreamExt};
use tonic::codegen::BoxStream;
use tonic::service::Interceptor;
use tonic::transport::server::Connected;
use tonic::{Request, Response, Status};
use wattrig_proto::limits;

/// A refused connection stays open this long, so that its first gRPC call gets the reason.
const REFUSED_LIFETIME: Duration = Duration::from_secs(2);
pub(super) const OVERLOAD_HELP: &str = "stop some of the agent's other clients";

pub(crate) type Reply<T> = Result<Response<T>, Status>;
type IoPoll<T> = Poll<io::Result<T>>;

pub(super) trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> ByteStream for T {}

pub(super) struct Connection {
    stream: Box<dyn ByteStream>,
    peer: Peer,
    /// Expires when a refused connection must close. `None` for an admitted connection.
    deadline: Option<Pin<Box<Sleep>>>,
    _permit: OwnedSemaphorePermit, // Admitted and refused connections have separate limits.
}

/// The client of a connection. tonic attaches a copy to each of its requests.
#[derive(Clone)]
pub(super) struct Peer {
    pub address: SocketAddr,
    /// A refused client's error for every call: it lacks required TLS, or the agent is full.
    pub refusal: Option<Status>,
}

/// The permit of a gRPC call in progress. It counts against the limit on calls until dropped.
#[derive(Clone)]
pub(crate) struct CallPermit {
    pub client_ip: IpAddr,
    _permit: Arc<OwnedSemaphorePermit>,
}

impl CallPermit {
    /// Returns the check that admits or refuses each request, before any of its messages is read.
    pub(super) fn interceptor() -> impl Interceptor + Clone {
        let permits = Arc::new(Semaphore::new(limits::MAX_CALLS));
        move |mut request: Request<()>| {
            let Peer { address, refusal } =
                request.extensions_mut().remove().expect("every request has its peer");
            if let Some(refusal) = refusal {
                return Err(refusal);
            }
            let permit = Arc::clone(&permits)
                .try_acquire_owned()
                .map_err(|_| limits::refusal("calls at once", limits::MAX_CALLS, OVERLOAD_HELP))?;
            let call_permit = Self { client_ip: address.ip(), _permit: permit.into() };
            request.extensions_mut().insert(call_permit);
            Ok(request)
        }
    }

    /// Splits a request into the permit that the interceptor added to it, and its content.
    pub fn split_from<T>(request: Request<T>) -> (Self, T) {
        let (_, mut extensions, content) = request.into_parts();
        (extensions.remove().expect("the interceptor has added the permit"), content)
    }

    /// Makes a response of the stream `replies`. The stream holds this permit until it is dropped.
    pub fn respond_with<T>(
        self,
        replies: impl Stream<Item = Result<T, Status>> + Send + 'static,
    ) -> Response<BoxStream<T>> {
        Response::new(Box::pin(replies.map(move |reply| {
            let _owned_by_the_stream = &self;
            reply
        })))
    }
}

impl Connection {
    pub fn new(stream: Box<dyn ByteStream>, peer: Peer, permit: OwnedSemaphorePermit) -> Self {
        let is_refused = peer.refusal.is_some();
        let deadline = is_refused.then(|| Box::pin(tokio::time::sleep(REFUSED_LIFETIME)));
        Self { stream, peer, deadline, _permit: permit }
    }

    fn poll_stream<T>(
        &mut self,
        cx: &mut Context,
        poll: impl FnOnce(Pin<&mut dyn ByteStream>, &mut Context) -> IoPoll<T>,
    ) -> IoPoll<T> {
        if self.deadline.as_mut().is_some_and(|deadline| deadline.as_mut().poll(cx).is_ready()) {
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        poll(Pin::new(&mut *self.stream), cx)
    }
}

impl Connected for Connection {
    type ConnectInfo = Peer;

    fn connect_info(&self) -> Peer {
        self.peer.clone()
    }
}

impl AsyncRead for Connection {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> IoPoll<()> {
        self.poll_stream(cx, |stream, cx| stream.poll_read(cx, buffer))
    }
}

impl AsyncWrite for Connection {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> IoPoll<usize> {
        self.poll_stream(cx, |stream, cx| stream.poll_write(cx, bytes))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        slices: &[IoSlice],
    ) -> IoPoll<usize> {
        self.poll_stream(cx, |stream, cx| stream.poll_write_vectored(cx, slices))
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> IoPoll<()> {
        self.poll_stream(cx, |stream, cx| stream.poll_flush(cx))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> IoPoll<()> {
        self.poll_stream(cx, |stream, cx| stream.poll_shutdown(cx))
    }
}
