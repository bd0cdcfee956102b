use std::io::{self, BufRead, Read, Write};
use std::os::unix::net::UnixStream;

use super::ring::Ring;
use super::wake_other;

/// The end of a pipe that blocks. It fails as soon as the agent has closed the other.
pub(crate) struct WorkerEnd {
    ring: Ring,
    bell: UnixStream,
    /// It waits without sleeping.
    pub is_polling: bool,
}

impl WorkerEnd {
    pub(super) fn new(ring: Ring, bell: UnixStream) -> Self {
        Self { ring, bell, is_polling: false }
    }

    /// Whether it would not wait.
    pub fn is_ready(&self) -> io::Result<bool> {
        Ok(self.ring.available()? > 0)
    }

    fn wait(&mut self) -> io::Result<()> {
        while !self.ring.is_abandoned() {
            if self.is_ready()? {
                return Ok(());
            } else if self.is_polling {
                std::thread::yield_now();
            } else if self.ring.may_sleep()? && self.bell.read(&mut [0; 64])? == 0 {
                break;
            }
        }
        Err(io::ErrorKind::BrokenPipe.into())
    }
}

impl BufRead for WorkerEnd {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.wait()?;
        self.ring.unread()
    }

    fn consume(&mut self, length: usize) {
        self.ring.advance(length);
        wake_other(&self.ring, &self.bell);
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
        self.ring.write(bytes).inspect(|_| wake_other(&self.ring, &self.bell))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
