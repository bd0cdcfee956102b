//! A queue that is bounded in bytes, since one message may be a million times another.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_stream::{Stream, StreamExt};
use wattrig_proto::limits::QUEUE_BYTES;

/// What any message counts as, so that their number is bounded too.
const MIN_BYTES: usize = 4096;

#[derive(Clone)]
pub(super) struct Sender<T> {
    messages: mpsc::UnboundedSender<(T, OwnedSemaphorePermit)>,
    room: Arc<Semaphore>,
}

pub(super) fn queue<T>() -> (Sender<T>, impl Stream<Item = T> + Unpin) {
    let (messages, queued) = mpsc::unbounded_channel();
    let sender = Sender { messages, room: Semaphore::new(QUEUE_BYTES).into() };
    (sender, UnboundedReceiverStream::new(queued).map(|(message, _)| message))
}

impl<T> Sender<T> {
    /// Waits for room; one that is larger than the queue has it alone. If the receiver has gone,
    /// the message is dropped.
    pub async fn send(&self, message: T, bytes: usize) {
        let room =
            Arc::clone(&self.room).acquire_many_owned(bytes.clamp(MIN_BYTES, QUEUE_BYTES) as u32);
        let _ = self.messages.send((message, room.await.expect("it is never closed")));
    }

    /// Ends when the receiver has gone.
    pub async fn closed(&self) {
        self.messages.closed().await;
    }
}
