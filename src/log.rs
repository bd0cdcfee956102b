//! An agent's log, on standard error. A separate thread writes it, so that the agent keeps serving
//! if standard error is a full disk, a closed pipe or a pipe that nobody reads.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use wattrig_types::Fault;

/// While the queue is full, new lines are dropped and counted.
const MAX_QUEUED_LINES: usize = 1024;
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Log {
    queue: SyncSender<Entry>,
    dropped: Arc<AtomicUsize>,
}

enum Entry {
    Line(Vec<u8>),
    /// The writing thread drops this sender after all earlier lines, which wakes its receiver.
    FlushRequest(#[expect(dead_code, reason = "dropping it is the signal")] SyncSender<()>),
}

impl Log {
    pub fn start() -> Result<Self, Fault> {
        let (queue, entries) = sync_channel(MAX_QUEUED_LINES);
        let log = Self { queue, dropped: Arc::default() };
        let dropped = Arc::clone(&log.dropped);
        let thread = std::thread::Builder::new().name("log".into());
        thread.spawn(move || write_entries(&entries, &dropped)).map_err(|error| {
            Fault::with_cause("cannot start a thread", &error, "raise this user's limit on threads")
        })?;
        let writer = log.clone();
        let format = tracing_subscriber::fmt().with_writer(move || writer.clone());
        format.with_target(false).with_ansi(io::stderr().is_terminal()).init();
        Ok(log)
    }

    /// Waits a short time for the queued lines to be written.
    pub fn wait_until_written(&self) {
        let (request, request_dropped) = sync_channel(0);
        if self.queue.try_send(Entry::FlushRequest(request)).is_ok() {
            let _ = request_dropped.recv_timeout(FLUSH_TIMEOUT);
        }
    }
}

/// Each write is one line.
impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.queue.try_send(Entry::Line(line.into())).is_err() {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_entries(entries: &Receiver<Entry>, dropped: &AtomicUsize) {
    let mut lost = 0; // Lines that were dropped or failed to be written, and are not reported yet.
    for entry in entries {
        let Entry::Line(line) = entry else { continue };
        lost += dropped.swap(0, Ordering::Relaxed);
        if lost > 0 && writeln!(io::stderr(), "lines of this log that were lost: {lost}").is_ok() {
            lost = 0;
        }
        lost += usize::from(io::stderr().write_all(&line).is_err());
    }
}
