//! The agent's end of a shared-memory pipe to a worker process. Its reads and writes are async.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::BytesMut;
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;

use super::ring::{MAX_WAKE_UP_BYTES, Ring};

pub(crate) struct AgentEnd {
    ring: Ring, // The ring buffer in shared memory.
    /// The worker sends a byte here to wake the agent. The socket closes when the worker exits.
    socket: UnixStream,
}

impl AgentEnd {
    pub(super) fn new(ring: Ring, socket: std::os::unix::net::UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self { ring, socket: UnixStream::from_std(socket)? })
    }

    /// Waits for some bytes, and appends all that have arrived. It fails if the worker has exited
    /// and all that it wrote has been read. While `is_polling` is set, the thread does not sleep.
    pub async fn read(&mut self, into: &mut BytesMut, is_polling: &AtomicBool) -> io::Result<()> {
        // Yield to tokio sometimes, or a worker that always has bytes would block other tasks.
        tokio::task::consume_budget().await;
        while self.ring.available()? == 0 {
            let is_polling = is_polling.load(Ordering::Relaxed);
            if is_polling { self.spin().await? } else { self.sleep_until_woken().await? }
        }
        let bytes = self.ring.unread_bytes()?;
        into.extend_from_slice(bytes);
        self.ring.advance(bytes.len()); // Marks the bytes as read.
        self.ring.wake_other_side(&self.socket);
        Ok(())
    }

    pub async fn write_all(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.ring.write(bytes)? {
                0 => self.sleep_until_woken().await?, // The ring is full.
                written => bytes = &bytes[written..],
            }
            self.ring.wake_other_side(&self.socket);
        }
        Ok(())
    }

    async fn sleep_until_woken(&mut self) -> io::Result<()> {
        if !self.ring.prepare_to_sleep()? {
            return Ok(()); // The ring has bytes to read or room to write, so do not sleep.
        }
        let received = self.socket.read(&mut [0; MAX_WAKE_UP_BYTES]).await;
        self.check_open(received.is_ok_and(|length| length > 0))
    }

    async fn spin(&self) -> io::Result<()> {
        tokio::task::yield_now().await;
        if self.ring.available()? == 0 {
            // Give the processor to the worker or a controller, which may run on the same core.
            std::thread::yield_now();
        }
        // `try_read` makes no system call unless tokio has seen an event on the socket.
        self.check_open(match self.socket.try_read(&mut [0; MAX_WAKE_UP_BYTES]) {
            Ok(length) => length > 0,
            Err(error) => error.kind() == io::ErrorKind::WouldBlock,
        })
    }

    /// Fails if the worker has exited, and the ring has no more bytes to read or room to write.
    fn check_open(&self, is_socket_open: bool) -> io::Result<()> {
        if is_socket_open || self.ring.available()? > 0 {
            return Ok(());
        }
        Err(io::ErrorKind::BrokenPipe.into())
    }
}
