//! The simulated wire: a file on which a simulated stick logs every change in its power, for a
//! model of the sensor in another process to read.
//!
//! Each line is `nanoseconds,watts`, stamped when the change really happened. The stamps come from
//! `CLOCK_REALTIME`, because that is the one clock that processes in different time namespaces
//! share. Nothing but the simulation reads them.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use wattrig_types::{Stamp, Watts, nanos};

use crate::BackendError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WireClock {}

pub fn now() -> Stamp<WireClock> {
    Stamp::from_nanos(nanos(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()))
}

/// From `at` until the next step, the stick draws `power`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub at: Stamp<WireClock>,
    pub power: Watts,
}

/// The stick's end.
pub struct WireWriter {
    path: PathBuf,
    file: File,
    idle: Watts,
    busy: Watts,
}

impl WireWriter {
    /// Starts drawing idle power.
    pub fn plug_in(path: &Path, idle: Watts, busy: Watts) -> Result<Self, BackendError> {
        let file = File::options().create(true).append(true).open(path);
        let file = file.map_err(|source| BackendError::Simulation { path: path.into(), source })?;
        let mut wire = Self { path: path.into(), file, idle, busy };
        wire.idle()?;
        Ok(wire)
    }

    pub fn idle(&mut self) -> Result<(), BackendError> {
        self.step(self.idle)
    }

    pub fn busy(&mut self) -> Result<(), BackendError> {
        self.step(self.busy)
    }

    fn step(&mut self, Watts(watts): Watts) -> Result<(), BackendError> {
        // The stamp is taken under the lock, so a reader that has held the lock since some
        // instant has seen every step up to that instant.
        let written = self.file.lock().and_then(|()| {
            self.file.write_all(format!("{},{watts}\n", now().nanos()).as_bytes())?;
            self.file.unlock()
        });
        written.map_err(|source| BackendError::Simulation { path: self.path.clone(), source })
    }
}

/// The sensor's end.
pub struct WireReader {
    path: PathBuf,
    consumed: u64,
}

impl WireReader {
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), consumed: 0 }
    }

    /// Every step up to this moment that no earlier call returned.
    pub fn new_steps(&mut self) -> io::Result<Vec<Step>> {
        let mut file = File::open(&self.path)?;
        file.lock_shared()?;
        let length = file.metadata()?.len();
        file.unlock()?;
        if length < self.consumed {
            // Someone emptied the file to get the space back.
            self.consumed = 0;
        }
        let mut text = String::new();
        file.seek(SeekFrom::Start(self.consumed))?;
        file.take(length - self.consumed).read_to_string(&mut text)?;
        // Even one write grows a file page by page, and a writer may not have taken the lock.
        text.truncate(text.rfind('\n').map_or(0, |end| end + 1));
        self.consumed += text.len() as u64;
        let step = |line: &str| {
            let (at, watts) = line.split_once(',')?;
            Some(Step {
                at: Stamp::from_nanos(at.parse().ok()?),
                power: Watts(watts.parse().ok()?),
            })
        };
        let steps: Option<Vec<Step>> = text.lines().map(step).collect();
        steps.ok_or_else(|| io::Error::other("a line of the wire is not `nanoseconds,watts`"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_read_only_once_it_is_whole() {
        const LINES: &[u8] = b"10,1.25\n20,2.5\n";
        let steps = [(10, 1.25), (20, 2.5)]
            .map(|(at, watts)| Step { at: Stamp::from_nanos(at), power: Watts(watts) });
        for (first, rest) in (0..LINES.len()).map(|cut| LINES.split_at(cut)) {
            let mut file = tempfile::NamedTempFile::new().unwrap();
            let mut reader = WireReader::new(file.path());
            let read = [first, rest].map(|part| {
                file.write_all(part).unwrap();
                reader.new_steps().unwrap()
            });
            assert_eq!(read.concat(), steps);
        }
    }
}
