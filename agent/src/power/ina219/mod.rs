//! The driver for TI's INA219 (datasheet SBOS448).
//!
//! The chip's one converter averages the shunt voltage, then the bus voltage, then raises its
//! ready flag. Polls of that flag bracket the end of the cycle, and so the window of the current.

mod bus_pirate;
mod error;
mod linux;
pub mod model;
mod pace;
mod sensor;
mod setup;
#[cfg(test)]
mod tests;

use std::io;
use std::ops::Range;
use std::time::Duration;

pub(super) use bus_pirate::BusPirate;
pub use error::ChipError;
pub(super) use linux::kernel_folder;
pub use model::Flaw;
use pace::Pace;
pub(super) use sensor::{Ina219Sensor, Link};
pub use setup::{Averaging, Setup};
use setup::{BUS_VOLTS_PER_COUNT, SHUNT_VOLTS_PER_COUNT};
pub(super) use setup::{WIDEST_OFFSET_VOLTS, gain_error};
use wattrig_proto::v1;
use wattrig_types::{AgentClock, Stamp, nanos};

const CONFIG: u8 = 0;
const SHUNT: u8 = 1;
const BUS: u8 = 2;
const POWER: u8 = 3;
const CALIBRATION: u8 = 5;

/// CNVR, in the bus register. Reading the power register clears it.
const READY: u16 = 0b10;
/// The bus register's full scale, 32 V. A line that is stuck high reads more.
const TOP_BUS_COUNT: u16 = 8000;
/// We multiply on the host, and calibrate only as a canary: a reset clears it.
const CANARY: u16 = 4096;

const LONGEST_POLL_INTERVAL: Duration = Duration::from_micros(250);
const STALL_LIMIT: Duration = Duration::from_secs(1);
/// It is too slow once it has dropped every result for this long, and this many.
const LATE_LIMIT: (Duration, u32) = (Duration::from_secs(1), 8);
const MOST_RESETS_IN_A_ROW: u32 = 3;
/// Another program's change to the configuration shows within this many results.
const CHECK_EVERY: u64 = 64;

/// A way to one chip.
pub trait Registers {
    fn read(&mut self, register: u8) -> io::Result<u16>;
    fn write(&mut self, register: u8, value: u16) -> io::Result<()>;
}

/// The driver's view of time, so that tests can run it in simulated time.
pub trait Timer {
    fn now(&self) -> Stamp<AgentClock>;
    fn sleep(&self, span: Duration);
}

/// Holds some instant.
type Bracket = Range<Stamp<AgentClock>>;

pub struct Ina219<R, T> {
    registers: R,
    timer: T,
    setup: Setup,
    pace: Pace,
    /// When the ready flag will next rise.
    due: Bracket,
    /// When it rose for the last reading given, or when the chip was configured.
    last_rose: Stamp<AgentClock>,
    poll_time: Duration,
    results: u64,
}

/// What polling found.
struct Ready {
    bus: u16,
    /// When the flag first rose. `None` if the chip has not kept its pace.
    rose: Option<Bracket>,
    poll_gap: Option<Duration>,
}

impl<R: Registers, T: Timer> Ina219<R, T> {
    pub fn start(registers: R, timer: T, setup: Setup) -> Result<Self, ChipError> {
        let now = timer.now();
        let (pace, poll_time) = (Pace::new(setup.period()), Duration::ZERO);
        let (due, last_rose) = (now..now, now);
        let mut chip =
            Self { registers, timer, setup, pace, due, last_rose, poll_time, results: 0 };
        chip.configure()?;
        Ok(chip)
    }

    fn configure(&mut self) -> Result<(), ChipError> {
        let written = self.setup.config_word();
        self.registers.write(CALIBRATION, CANARY)?;
        let before = self.timer.now();
        // This write clears the flag and starts a new cycle.
        self.registers.write(CONFIG, written)?;
        self.pace = Pace::new(self.setup.period());
        self.due = self.pace.cycle_after(before..self.timer.now());
        self.last_rose = before;
        match self.registers.read(CONFIG)? {
            read if read == written => Ok(()),
            read => Err(ChipError::WrongChip { written, read }),
        }
    }

    /// Waits for the next result whose window can be proven. Its sequence number is left at 0.
    pub fn next_reading(&mut self) -> Result<v1::Reading, ChipError> {
        let (mut resets, mut dropped) = (0, 0);
        loop {
            let Ready { bus, rose, poll_gap } = self.await_ready()?;
            let shunt = self.registers.read(SHUNT)? as i16;
            let shunt_read = self.timer.now();
            let power = self.registers.read(POWER)?;
            let cleared = self.timer.now();
            if self.has_reset(power, rose.is_none())? {
                resets += 1;
                if resets == MOST_RESETS_IN_A_ROW {
                    return Err(ChipError::Resets);
                }
                self.configure()?;
                continue;
            }
            // Any later, and the registers might hold a newer result than the one we timed. A
            // gap is bounded by the analysis; a reading in the wrong place would not be.
            let in_time = |rose: &Bracket| {
                shunt_read < rose.start + self.pace.shortest(self.setup.shunt_time())
                    && cleared < rose.start + self.pace.shortest(self.setup.period())
            };
            if let Some(rose) = rose.filter(in_time) {
                let reading = self.reading(shunt, bus, &rose);
                let missed = self.advance_to(rose, dropped);
                let (after_reset, poll_gap_ns) = (resets > 0, poll_gap.map(nanos));
                return Ok(v1::Reading { missed, after_reset, poll_gap_ns, ..reading });
            }
            dropped += 1;
            if cleared > self.last_rose + LATE_LIMIT.0 && dropped >= LATE_LIMIT.1 {
                return Err(ChipError::TooSlow { read: self.poll_time });
            }
            self.due = shunt_read..cleared + self.pace.longest(self.setup.period());
        }
    }

    fn await_ready(&mut self) -> Result<Ready, ChipError> {
        let interval = LONGEST_POLL_INTERVAL.min(self.setup.shunt_time() / 16);
        // Early enough to see the flag down, which proves more than our knowledge of the pace.
        self.timer.sleep((self.due.start - interval - self.poll_time).since(self.timer.now()));
        let mut seen_down = None;
        loop {
            let asked = self.timer.now();
            let bus = self.registers.read(BUS)?;
            let answered = self.timer.now();
            self.poll_time = answered.since(asked);
            if bus >> 3 > TOP_BUS_COUNT {
                return Err(ChipError::Garbage { bus });
            }
            if bus & READY != 0 {
                let earliest = seen_down.map_or(self.due.start, |down| self.due.start.max(down));
                let rose = Some(earliest..answered.min(self.due.end)).filter(|r| r.start <= r.end);
                match (&rose, seen_down) {
                    (None, _) => self.pace = Pace::new(self.setup.period()),
                    (_, Some(down)) => self.pace.saw_rise(down..answered),
                    (_, None) => self.pace.missed_rise(),
                }
                return Ok(Ready { bus, rose, poll_gap: seen_down.map(|at| answered.since(at)) });
            }
            if asked > self.due.end + STALL_LIMIT {
                return Err(ChipError::Stalled);
            }
            seen_down = Some(asked);
            self.timer.sleep(interval);
        }
    }

    /// A reset holds the power register at 0, so most results need no further read.
    fn has_reset(&mut self, power: u16, off_pace: bool) -> Result<bool, ChipError> {
        self.results += 1;
        let check = off_pace || self.results.is_multiple_of(CHECK_EVERY);
        let written = self.setup.config_word();
        let read = if check { self.registers.read(CONFIG)? } else { written };
        if (power == 0 || read != written) && self.registers.read(CALIBRATION)? == 0 {
            return Ok(true);
        }
        if read == written { Ok(false) } else { Err(ChipError::Reconfigured { written, read }) }
    }

    /// Returns how many results went unread before this one.
    fn advance_to(&mut self, rose: Bracket, dropped: u32) -> u32 {
        let at = rose.start.midpoint(rose.end);
        let cycles =
            at.since(self.last_rose).div_duration_f64(self.pace.likely(self.setup.period()));
        (self.due, self.last_rose) = (self.pace.cycle_after(rose), at);
        if dropped == 0 { 0 } else { dropped.max((cycles - 1.0).round() as u32) }
    }

    fn reading(&self, shunt: i16, bus: u16, rose: &Bracket) -> v1::Reading {
        let Self { setup, pace, .. } = self;
        let end = rose.start.midpoint(rose.end) - pace.likely(setup.bus_time());
        v1::Reading {
            start_ns: (end - pace.likely(setup.shunt_time())).nanos(),
            end_ns: end.nanos(),
            edge_error_ns: nanos(rose.end.since(rose.start) / 2 + pace.error(setup.period())),
            length_error_ns: nanos(pace.error(setup.shunt_time())),
            volts: f64::from(bus >> 3) * BUS_VOLTS_PER_COUNT,
            amps: f64::from(shunt) * SHUNT_VOLTS_PER_COUNT / setup.shunt().0,
            clipped: shunt.saturating_abs() >= setup.top_count(),
            ..v1::Reading::default()
        }
    }
}

/// How long a register takes to read: the median of a few, since a host has hiccups.
pub fn read_time(registers: &mut impl Registers, timer: &impl Timer) -> io::Result<Duration> {
    let mut times = Vec::new();
    // Each is another register, as in sampling: some links read the same one again sooner.
    for register in [SHUNT, BUS].into_iter().cycle().take(9) {
        let asked = timer.now();
        registers.read(register)?;
        times.push(timer.now().since(asked));
    }
    times.sort();
    Ok(times[times.len() / 2])
}
