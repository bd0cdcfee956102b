//! The simulated wire: a file on which a simulated stick logs every change in its power, for a
//! model of the sensor in another process to read.
//!
//! Each line is `nanoseconds,watts`, stamped with when the change really happens. The stamps come
//! from `CLOCK_REALTIME`, because that is the one clock that processes in different time namespaces
//! share. Nothing but the simulation reads them. A second file, whose name adds `.cable`, holds the
//! resistance of the stick's cable.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use wattrig_types::{Ohms, Stamp, Watts, nanos};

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
    /// The stamp of the last step written, which may be still to come.
    last: Stamp<WireClock>,
}

impl WireWriter {
    /// Starts drawing `idle`, through a cable of the given resistance.
    pub fn plug_in(path: &Path, idle: Watts, cable: Ohms) -> Result<Self, BackendError> {
        let file = File::options().create(true).append(true).open(path);
        let file = file.and_then(|file| note_cable(path, cable).map(|()| file));
        let file = file.map_err(|source| BackendError::Simulation { path: path.into(), source })?;
        let mut wire = Self { path: path.into(), file, last: now() };
        wire.draw(&[(Duration::ZERO, idle)])?;
        Ok(wire)
    }

    /// Draws each power from that long after now. No step comes before one already written.
    pub fn draw(&mut self, steps: &[(Duration, Watts)]) -> Result<(), BackendError> {
        let written = self.file.lock().and_then(|()| {
            // The stamp is taken under the lock, so a reader that has held the lock since some
            // instant has seen every step up to that instant.
            let start = now();
            let mut lines = String::new();
            for (after, Watts(watts)) in steps {
                self.last = self.last.max(start + *after);
                let _ = writeln!(lines, "{},{watts}", self.last.nanos());
            }
            self.file.write_all(lines.as_bytes())?;
            self.file.unlock()
        });
        written.map_err(|source| BackendError::Simulation { path: self.path.clone(), source })
    }
}

fn cable_path(wire: &Path) -> PathBuf {
    let mut name = wire.as_os_str().to_owned();
    name.push(".cable");
    name.into()
}

/// A wire with no such file has an ideal cable.
fn cable_of(wire: &Path) -> Ohms {
    let text = fs::read_to_string(cable_path(wire)).unwrap_or_default();
    text.parse().unwrap_or(Ohms(0.0))
}

fn note_cable(wire: &Path, cable: Ohms) -> io::Result<()> {
    if cable_of(wire) == cable { Ok(()) } else { fs::write(cable_path(wire), cable.to_string()) }
}

/// The sensor's end.
pub struct WireReader {
    path: PathBuf,
    consumed: u64,
    cable: Ohms,
}

impl WireReader {
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), consumed: 0, cable: Ohms(0.0) }
    }

    /// As it was when the wire's first steps were read.
    pub fn cable(&self) -> Ohms {
        self.cable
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
        if self.consumed == 0 {
            self.cable = cable_of(&self.path);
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
