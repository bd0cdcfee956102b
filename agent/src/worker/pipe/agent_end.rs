use std::io;

use bytes::BytesMut;
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;

use super::ring::Ring;
use super::wake_other;

/// The end of a pipe that waits without holding up its thread.
pub(crate) struct AgentEnd {
    ring: Ring,
    bell: UnixStream,
}

impl AgentEnd {
    pub(super) fn new(ring: Ring, bell: std::os::unix::net::UnixStream) -> io::Result<Self> {
        bell.set_nonblocking(true)?;
        Ok(Self { ring, bell: UnixStream::from_std(bell)? })
    }

    /// Waits for some bytes, and appends those that have come. It fails once the worker has gone
    /// and all that it wrote has been read. While `is_polling`, the thread does not sleep.
    pub async fn read(
        &mut self,
        into: &mut BytesMut,
        is_polling: impl Fn() -> bool,
    ) -> io::Result<()> {
        // A worker that always has more must not keep the other tasks waiting.
        tokio::task::consume_budget().await;
        while self.ring.available()? == 0 {
            if is_polling() { self.spin().await? } else { self.sleep().await? }
        }
        let bytes = self.ring.unread()?;
        into.extend_from_slice(bytes);
        self.ring.advance(bytes.len());
        wake_other(&self.ring, &self.bell);
        Ok(())
    }

    pub async fn write_all(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.ring.write(bytes)? {
                0 => self.sleep().await?,
                written => bytes = &bytes[written..],
            }
            wake_other(&self.ring, &self.bell);
        }
        Ok(())
    }

    async fn sleep(&mut self) -> io::Result<()> {
        if !self.ring.may_sleep()? {
            return Ok(());
        }
        let rung = self.bell.read(&mut [0; 64]).await;
        self.unless_gone(rung.is_ok_and(|rings| rings > 0))
    }

    async fn spin(&self) -> io::Result<()> {
        tokio::task::yield_now().await;
        if self.ring.available()? == 0 {
            // The worker, or a controller, may be waiting for this core.
            std::thread::yield_now();
        }
        // It is no system call unless tokio has seen the socket stir.
        self.unless_gone(match self.bell.try_read(&mut [0; 64]) {
            Ok(rings) => rings > 0,
            Err(error) => error.kind() == io::ErrorKind::WouldBlock,
        })
    }

    /// A worker's last words may still be in the ring.
    fn unless_gone(&self, is_there: bool) -> io::Result<()> {
        if is_there || self.ring.available()? > 0 {
            return Ok(());
        }
        Err(io::ErrorKind::BrokenPipe.into())
    }
}
