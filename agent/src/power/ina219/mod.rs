//! The driver for TI's INA219 (datasheet SBOS448).
//!
//! The chip's one converter averages the shunt voltage, then the bus voltage, then raises its
//! ready flag. Polls of that flag bracket the end of the cycle, and so the window of the current.

pub mod model;
mod setup;
#[cfg(test)]
mod tests;

use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use i2cdev::core::I2CDevice;
use setup::SHUNT_VOLTS_PER_COUNT;
pub use setup::{Averaging, Setup};
use wattrig_proto::v1;
use wattrig_types::{AgentClock, Remedy, Stamp, nanos};

const CONFIG: u8 = 0;
const SHUNT: u8 = 1;
const BUS: u8 = 2;
const POWER: u8 = 3;
const CALIBRATION: u8 = 5;

/// CNVR, in the bus register. Reading the power register clears it.
const READY: u16 = 0b10;
const BUS_VOLTS_PER_COUNT: f64 = 4e-3;
/// We multiply on the host, and calibrate only as a canary: a reset clears it.
const CANARY: u16 = 4096;
/// The datasheet's longest conversion times are this much over the typical ones. It gives no
/// shortest, so we assume the same the other way.
const PACE_TOLERANCE: f64 = 0.11;

const LONGEST_POLL_INTERVAL: Duration = Duration::from_micros(250);
const STALL_LIMIT: Duration = Duration::from_secs(1);
const MOST_LATE_IN_A_ROW: usize = 100;

/// The driver's view of time, so that tests can run it in simulated time.
pub trait Timer {
    fn now(&self) -> Stamp<AgentClock>;
    fn sleep(&self, span: Duration);
}

pub struct Ina219<D, T> {
    device: D,
    timer: T,
    setup: Setup,
    /// When the ready flag will next rise.
    due: Range<Stamp<AgentClock>>,
}

#[derive(Debug, thiserror::Error)]
pub enum SensorError {
    #[error("cannot open the I2C bus {}", bus.display())]
    Open { bus: PathBuf, source: io::Error },
    #[error("the INA219 does not answer")]
    Transfer(#[source] io::Error),
    #[error("the chip is no INA219: its configuration reads {read:#06x} after {written:#06x}")]
    WrongChip { written: u16, read: u16 },
    #[error("the INA219 has reset itself")]
    Reset,
    #[error("the INA219 has stopped converting")]
    Stalled,
    #[error("the INA219 converts faster than it can be read")]
    TooSlow,
}

impl Remedy for SensorError {
    fn remedy(&self) -> String {
        match self {
            Self::Open { source, .. } => match source.kind() {
                io::ErrorKind::PermissionDenied => "add this user to the group that owns the bus",
                io::ErrorKind::ResourceBusy => "unbind the kernel's ina2xx driver from the chip",
                _ => "load the i2c-dev module, and check `bus` against `i2cdetect -l`",
            },
            Self::Transfer(_) | Self::WrongChip { .. } => {
                "check the wiring, and `address` against `i2cdetect`"
            }
            Self::Reset => "give the chip a supply that does not dip with the load",
            Self::Stalled => "check that no other program is using the chip",
            Self::TooSlow => "raise `averaging`, speed up the bus, or take other load off the host",
        }
        .into()
    }
}

impl<D: I2CDevice<Error: Into<io::Error>>, T: Timer> Ina219<D, T> {
    pub fn start(device: D, timer: T, setup: Setup) -> Result<Self, SensorError> {
        let before = timer.now();
        let mut chip = Self { device, timer, setup, due: before..before };
        let written = setup.config_word();
        chip.write(CALIBRATION, CANARY)?;
        // This write clears the flag and starts a new cycle.
        chip.write(CONFIG, written)?;
        chip.due = chip.cycle_after(before..chip.timer.now());
        match chip.read(CONFIG)? {
            read if read == written => Ok(chip),
            read => Err(SensorError::WrongChip { written, read }),
        }
    }

    /// Waits for the next result whose window can be proven. Its sequence number is left at 0.
    pub fn next_reading(&mut self) -> Result<v1::Reading, SensorError> {
        for _ in 0..MOST_LATE_IN_A_ROW {
            let (bus, rose) = self.await_ready()?;
            let shunt = self.read(SHUNT)? as i16;
            let shunt_read = self.timer.now();
            let power = self.read(POWER)?;
            let cleared = self.timer.now();
            if power == 0 && self.read(CALIBRATION)? != CANARY {
                return Err(SensorError::Reset);
            }
            // Any later, and the registers might hold a newer result than the one we timed. A
            // gap is bounded by the analysis; a reading in the wrong place would not be.
            if shunt_read < rose.start + shortest(self.setup.shunt_time())
                && cleared < rose.start + shortest(self.setup.period())
            {
                self.due = self.cycle_after(rose.clone());
                return Ok(self.reading(shunt, bus, rose));
            }
            self.due = shunt_read..cleared + longest(self.setup.period());
        }
        Err(SensorError::TooSlow)
    }

    /// The bus register with its flag up, and when the flag rose.
    fn await_ready(&mut self) -> Result<(u16, Range<Stamp<AgentClock>>), SensorError> {
        let interval = LONGEST_POLL_INTERVAL.min(self.setup.shunt_time() / 16);
        let mut earliest = self.due.start;
        self.timer.sleep(earliest.since(self.timer.now()));
        loop {
            let asked = self.timer.now();
            let bus = self.read(BUS)?;
            if bus & READY != 0 {
                let answered = self.timer.now();
                // If we overslept, the chip's own pace bounds the flag better than our poll.
                let latest =
                    if earliest < self.due.end { answered.min(self.due.end) } else { answered };
                return Ok((bus, earliest.min(latest)..latest));
            }
            if asked > self.due.end + STALL_LIMIT {
                return Err(SensorError::Stalled);
            }
            earliest = earliest.max(asked);
            self.timer.sleep(interval);
        }
    }

    fn cycle_after(&self, start: Range<Stamp<AgentClock>>) -> Range<Stamp<AgentClock>> {
        start.start + shortest(self.setup.period())..start.end + longest(self.setup.period())
    }

    fn reading(&self, shunt: i16, bus: u16, rose: Range<Stamp<AgentClock>>) -> v1::Reading {
        let setup = &self.setup;
        let end = rose.start.midpoint(rose.end) - setup.bus_time();
        let edge_error = rose.end.since(rose.start) / 2 + setup.period().mul_f64(PACE_TOLERANCE);
        v1::Reading {
            sequence: 0,
            start_ns: (end - setup.shunt_time()).nanos(),
            end_ns: end.nanos(),
            edge_error_ns: nanos(edge_error),
            length_error_ns: nanos(setup.shunt_time().mul_f64(PACE_TOLERANCE)),
            volts: f64::from(bus >> 3) * BUS_VOLTS_PER_COUNT,
            amps: f64::from(shunt) * SHUNT_VOLTS_PER_COUNT / setup.shunt().0,
            clipped: shunt.saturating_abs() >= setup.top_count(),
        }
    }

    // SMBus words work on more adapters than plain I2C does, but put the low byte first, and the
    // chip sends the high byte first.
    fn read(&mut self, register: u8) -> Result<u16, SensorError> {
        let word = self.device.smbus_read_word_data(register);
        word.map(u16::swap_bytes).map_err(|error| SensorError::Transfer(error.into()))
    }

    fn write(&mut self, register: u8, value: u16) -> Result<(), SensorError> {
        let written = self.device.smbus_write_word_data(register, value.swap_bytes());
        written.map_err(|error| SensorError::Transfer(error.into()))
    }
}

fn shortest(typical: Duration) -> Duration {
    typical.mul_f64(1.0 - PACE_TOLERANCE)
}

fn longest(typical: Duration) -> Duration {
    typical.mul_f64(1.0 + PACE_TOLERANCE)
}
