//! An asynchronous queue with a limit on its total bytes, because messages vary greatly in size.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_stream::{Stream, StreamExt};
use wattrig_proto::limits::MAX_QUEUE_BYTES;

/// A message counts as at least this large, so that the number of messages is limited too.
const MIN_MESSAGE_BYTES: usize = 4096;

#[derive(Clone)]
pub(super) struct Sender<T> {
    /// Each message holds a permit for its bytes, which is returned when the message is received.
    messages: mpsc::UnboundedSender<(T, OwnedSemaphorePermit)>,
    free_bytes: Arc<Semaphore>,
}

pub(super) fn queue<T>() -> (Sender<T>, impl Stream<Item = T> + Unpin) {
    let (messages, queued) = mpsc::unbounded_channel();
    let sender = Sender { messages, free_bytes: Semaphore::new(MAX_QUEUE_BYTES).into() };
    (sender, UnboundedReceiverStream::new(queued).map(|(message, _permit)| message))
}

impl<T> Sender<T> {
    /// Waits until the queue has room for `bytes`. A message that is larger than the whole queue
    /// waits until the queue is empty. If the receiver is closed, the message is dropped.
    pub async fn send(&self, message: T, bytes: usize) {
        let bytes = bytes.clamp(MIN_MESSAGE_BYTES, MAX_QUEUE_BYTES) as u32;
        let permit = Arc::clone(&self.free_bytes).acquire_many_owned(bytes).await;
        let _ = self.messages.send((message, permit.expect("the semaphore is never closed")));
    }

    pub async fn wait_until_closed(&self) {
        self.messages.closed().await;
    }
}
