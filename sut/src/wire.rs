//! The simulated wire: a file in which a simulated stick (a USB accelerator) logs each change of
//! its power. A simulated power sensor, in another process, reads the file.
//!
//! Each line is `nanoseconds,watts`: the Unix time of a change, and the new power. No result stores
//! these times. They use `CLOCK_REALTIME`, the only clock that is equal in all of Linux's time
//! namespaces, in which some tests run agents. Beside a wire file `NAME`, the file `NAME.cable` has
//! the resistance of the stick's cable, across which the simulated supply voltage drops.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use wattrig_types::{Ohms, Stamp, Watts, nanos};

use crate::BackendError;

/// Marks a [`Stamp`] as a time on the wire's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WireClock {}

pub fn now() -> Stamp<WireClock> {
    Stamp::from_nanos(nanos(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()))
}

/// A change of power: from `at` until the next step, the stick draws `power`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PowerStep {
    pub at: Stamp<WireClock>,
    pub power: Watts,
}

pub struct WireWriter {
    path: PathBuf,
    file: File,
    /// The time of the last step that was written. It may be in the future.
    last_step_at: Stamp<WireClock>,
}

impl WireWriter {
    /// Opens the wire, records the resistance of the `cable`, and logs the `idle` power.
    pub fn plug_in(path: &Path, idle: Watts, cable: Ohms) -> Result<Self, BackendError> {
        let file = File::options().create(true).append(true).open(path);
        let file = file.and_then(|file| write_cable(path, cable).map(|()| file));
        let file = file.map_err(|source| BackendError::Simulation { path: path.into(), source })?;
        let mut wire = Self { path: path.into(), file, last_step_at: now() };
        wire.log_power(&[(Duration::ZERO, idle)])?;
        Ok(wire)
    }

    /// Logs changes of power, each as a delay from now and the new power. A step that would come
    /// before the last written step is postponed to that step's time.
    pub fn log_power(&mut self, steps: &[(Duration, Watts)]) -> Result<(), BackendError> {
        let written = self.file.lock().and_then(|()| {
            // The clock is read under the lock, so a reader that gets the lock misses no past step.
            let start = now();
            let mut lines = String::new();
            for (delay, Watts(watts)) in steps {
                self.last_step_at = self.last_step_at.max(start + *delay);
                let _ = writeln!(lines, "{},{watts}", self.last_step_at.nanos());
            }
            self.file.write_all(lines.as_bytes())?;
            self.file.unlock()
        });
        written.map_err(|source| BackendError::Simulation { path: self.path.clone(), source })
    }
}

/// Returns the resistance of the wire's cable, which is 0 if there is no `.cable` file.
fn read_cable(wire: &Path) -> Ohms {
    let text = fs::read_to_string(wire.with_added_extension("cable")).unwrap_or_default();
    text.parse().unwrap_or(Ohms(0.0))
}

/// Leaves the file unchanged, or absent, if it already gives this resistance.
fn write_cable(wire: &Path, cable: Ohms) -> io::Result<()> {
    let path = wire.with_added_extension("cable");
    if read_cable(wire) == cable { Ok(()) } else { fs::write(path, cable.to_string()) }
}

pub struct WireReader {
    path: PathBuf,
    bytes_read: u64,
    /// The cable's resistance, as it was when the first steps were read.
    pub cable_resistance: Ohms,
}

impl WireReader {
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), bytes_read: 0, cable_resistance: Ohms(0.0) }
    }

    pub fn read_new_steps(&mut self) -> io::Result<Vec<PowerStep>> {
        let mut file = File::open(&self.path)?;
        file.lock_shared()?;
        let length = file.metadata()?.len();
        file.unlock()?;
        if length < self.bytes_read {
            // Someone emptied the file to free disk space.
            self.bytes_read = 0;
        }
        if self.bytes_read == 0 {
            self.cable_resistance = read_cable(&self.path);
        }
        let mut text = String::new();
        file.seek(SeekFrom::Start(self.bytes_read))?;
        file.take(length - self.bytes_read).read_to_string(&mut text)?;
        // The last line may be incomplete: another program may write without the lock, and a reader
        // can see a part of a single write.
        text.truncate(text.rfind('\n').map_or(0, |end| end + 1));
        self.bytes_read += text.len() as u64;
        let steps: Option<Vec<PowerStep>> = text.lines().map(parse_step).collect();
        steps.ok_or_else(|| io::Error::other("a line of the wire is not `nanoseconds,watts`"))
    }
}

fn parse_step(line: &str) -> Option<PowerStep> {
    let (at, watts) = line.split_once(',')?;
    Some(PowerStep { at: Stamp::from_nanos(at.parse().ok()?), power: Watts(watts.parse().ok()?) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_read_only_once_it_is_whole() {
        const LINES: &[u8] = b"10,1.25\n20,2.5\n";
        let steps = [(10, 1.25), (20, 2.5)]
            .map(|(at, watts)| PowerStep { at: Stamp::from_nanos(at), power: Watts(watts) });
        for (first, rest) in (0..LINES.len()).map(|cut| LINES.split_at(cut)) {
            let mut file = tempfile::NamedTempFile::new().unwrap();
            let mut reader = WireReader::new(file.path());
            let read = [first, rest].map(|part| {
                file.write_all(part).unwrap();
                reader.read_new_steps().unwrap()
            });
            assert_eq!(read.concat(), steps);
        }
    }
}
