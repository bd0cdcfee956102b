//! A connection and its calls, each of which takes up one of the agent's places while it lasts.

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

/// A connection that is refused stays open this long, for its first call to learn why.
const TELLING_TIME: Duration = Duration::from_secs(2);

pub(super) trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

pub(super) struct Connection {
    io: Box<dyn Io>,
    peer: Peer,
    ends: Option<Pin<Box<Sleep>>>,
    _place: OwnedSemaphorePermit,
}

#[derive(Clone)]
pub(super) struct Peer {
    address: SocketAddr,
    /// The answer to its every call.
    refusal: Option<Status>,
}

#[derive(Clone)]
pub(crate) struct Call {
    pub peer: IpAddr,
    _place: Arc<OwnedSemaphorePermit>,
}

impl Call {
    /// It sees each request before any of its messages is read.
    pub(super) fn admitter() -> impl Interceptor + Clone {
        let places = Arc::new(Semaphore::new(limits::CALLS));
        move |mut request: Request<()>| {
            let Peer { address, refusal } =
                request.extensions_mut().remove().expect("every connection gives it");
            refusal.map_or(Ok(()), Err)?;
            let place = Arc::clone(&places).try_acquire_owned().map_err(|_| {
                limits::refusal("calls at once", limits::CALLS, "end some of its other clients")
            })?;
            request.extensions_mut().insert(Self { peer: address.ip(), _place: place.into() });
            Ok(request)
        }
    }

    pub fn of<T>(request: Request<T>) -> (Self, T) {
        let (_, mut extensions, content) = request.into_parts();
        (extensions.remove().expect("it was admitted"), content)
    }

    /// Keeps its place for as long as the replies last.
    pub fn answer<T>(
        self,
        replies: impl Stream<Item = Result<T, Status>> + Send + 'static,
    ) -> Response<BoxStream<T>> {
        Response::new(Box::pin(replies.map(move |reply| {
            let _kept = &self;
            reply
        })))
    }
}

impl Connection {
    pub fn new(
        io: Box<dyn Io>,
        address: SocketAddr,
        place: OwnedSemaphorePermit,
        refusal: Option<Status>,
    ) -> Self {
        let ends = refusal.as_ref().map(|_| Box::pin(tokio::time::sleep(TELLING_TIME)));
        Self { io, peer: Peer { address, refusal }, ends, _place: place }
    }

    fn poll<T>(
        &mut self,
        context: &mut Context,
        poll: impl FnOnce(Pin<&mut dyn Io>, &mut Context) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if self.ends.as_mut().is_some_and(|ends| ends.as_mut().poll(context).is_ready()) {
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        poll(Pin::new(&mut *self.io), context)
    }
}

impl Connected for Connection {
    type ConnectInfo = Peer;

    fn connect_info(&self) -> Peer {
        self.peer.clone()
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        into: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        self.poll(context, |io, context| io.poll_read(context, into))
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll(context, |io, context| io.poll_write(context, bytes))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        self.poll(context, |io, context| io.poll_write_vectored(context, slices))
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll(context, |io, context| io.poll_flush(context))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll(context, |io, context| io.poll_shutdown(context))
    }
}
