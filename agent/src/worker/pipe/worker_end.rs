//! A worker process's end of a shared-memory pipe to its agent. Reads and writes block the thread.

use std::io::{self, BufRead, Read, Write};
use std::os::unix::net::UnixStream;

use super::ring::{MAX_WAKE_UP_BYTES, Ring};

/// It only reads or only writes, as its `ring` says. Either fails once the agent closes its end.
pub(crate) struct WorkerEnd {
    ring: Ring, // The ring buffer in the shared memory.
    /// Each byte from the agent is a signal to wake up. The socket closes when the agent exits.
    socket: UnixStream,
    /// Whether this end waits in a busy loop, which is quicker than sleeping.
    pub is_polling: bool,
}

impl WorkerEnd {
    pub(super) fn new(ring: Ring, socket: UnixStream) -> Self {
        Self { ring, socket, is_polling: false }
    }

    /// Whether there are bytes to read, or there is room to write, so that no wait is needed.
    pub fn needs_no_wait(&self) -> io::Result<bool> {
        Ok(self.ring.available()? > 0)
    }

    fn wait(&mut self) -> io::Result<()> {
        while !self.ring.is_other_side_dropped() {
            if self.needs_no_wait()? {
                return Ok(());
            } else if self.is_polling {
                std::thread::yield_now();
            } else if self.ring.prepare_to_sleep()? {
                // Still not ready, and the agent will wake us. A read of 0 bytes means it exited.
                let 1.. = self.socket.read(&mut [0; MAX_WAKE_UP_BYTES])? else { break };
            }
        }
        Err(io::ErrorKind::BrokenPipe.into())
    }
}

impl BufRead for WorkerEnd {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.wait()?;
        self.ring.unread_bytes()
    }

    fn consume(&mut self, length: usize) {
        self.ring.advance(length);
        self.ring.wake_other_side(&self.socket);
    }
}

impl Read for WorkerEnd {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?.read(into).inspect(|&length| self.consume(length))
    }
}

impl Write for WorkerEnd {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.wait()?;
        self.ring.write(bytes).inspect(|_| self.ring.wake_other_side(&self.socket))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
