//! Reads the chip as its [`Schedule`](super::Schedule) says, and proves when each reading was taken.
//!
//! A write of the configuration starts a conversion, so the write brackets its start. The chip
//! raises its ready flag when a conversion ends, so polls of that flag bracket its end.

use std::io;
use std::time::Duration;

use fastrand::Rng;
use wattrig_proto::v1;
use wattrig_types::{AgentClock, Stamp, nanos};

use super::averaging::{PROBE_TIME, SAMPLE_TIME};
use super::pace::Pace;
use super::setup::{BUS_VOLTS_PER_COUNT, PROBE_WORD, SHUNT_VOLTS_PER_COUNT, TOP_COUNT};
use super::{Bracket, ChipError, Registers, Setup, Timer};

pub(super) const CONFIG: u8 = 0;
const SHUNT: u8 = 1;
const BUS: u8 = 2;
const POWER: u8 = 3;
const CALIBRATION: u8 = 5;

/// CNVR, in the bus register. Reading the power register clears it, as does a new configuration.
pub(super) const READY: u16 = 0b10;
/// The bus register's full scale, 32 V. A line that is stuck high reads more.
const TOP_BUS_COUNT: u16 = 8000;
/// We multiply on the host, and calibrate only as a canary: a reset clears it.
const CANARY: u16 = 4096;
/// The longest that a resting chip takes to start converting.
const WAKE_TIME: Duration = Duration::from_micros(40);

const MAX_POLL_INTERVAL: Duration = Duration::from_micros(250);
const STALL_LIMIT: Duration = Duration::from_secs(1);
/// The host is too slow once it has been late for every window for this long, and this many times.
const MAX_LATE_TIME: Duration = Duration::from_secs(1);
const MAX_LATE_WINDOWS: u32 = 8;
const MAX_RESETS_IN_A_ROW: u32 = 3;
const MAX_FAILED_TRANSFERS_IN_A_ROW: u32 = 5;
const RETRY_AFTER: Duration = Duration::from_millis(1);
/// A reset, or another program's change to the configuration, shows within this many results.
const CHECK_EVERY: u64 = 64;

pub struct Ina219<R, T> {
    pub(super) registers: R,
    timer: T,
    setup: Setup,
    pace: Pace,
    random: Rng,
    /// The configuration last written.
    config: u16,
    /// The windows that are still to come before the next probe.
    windows_left: u32,
    /// The continuous conversions that are under way.
    series: Option<Series>,
    /// As the last probe read it.
    volts: f64,
    poll_time: Duration,
    results: u64,
    /// The end of the last reading that was given.
    read_until: Stamp<AgentClock>,
    /// The end of the last continuous window that was read in time, and how many were late since.
    kept_up_until: Stamp<AgentClock>,
    late_windows: u32,
}

struct Series {
    started: Bracket,
    /// How many of its windows have been read.
    windows: u32,
    /// When the ready flag will next rise.
    due: Bracket,
}

/// What polling found.
struct Ready {
    bus: u16,
    /// When the last poll that found the flag down began, if one did.
    seen_down: Option<Stamp<AgentClock>>,
    seen_up: Stamp<AgentClock>,
}

/// What came of one conversion.
enum Outcome {
    Read(v1::Reading),
    /// Its result may have been replaced by the next one's.
    Late,
    Reset,
}

impl<R: Registers, T: Timer> Ina219<R, T> {
    /// `random` draws the schedule.
    pub fn start(registers: R, timer: T, setup: Setup, random: Rng) -> Result<Self, ChipError> {
        let now = timer.now();
        let mut chip = Self {
            registers,
            timer,
            setup,
            pace: Pace::default(),
            random,
            config: 0,
            windows_left: 0,
            series: None,
            volts: 0.0,
            poll_time: Duration::ZERO,
            results: 0,
            read_until: now,
            kept_up_until: now,
            late_windows: 0,
        };
        chip.registers.write(CALIBRATION, CANARY)?;
        chip.configure(PROBE_WORD)?;
        match chip.registers.read(CONFIG)? {
            read if read == chip.config => Ok(chip),
            read => Err(ChipError::WrongChip { written: chip.config, read }),
        }
    }

    /// Waits for the next result whose window can be proven. Its sequence number is left at 0.
    ///
    /// A failed transfer, a reset or a late read leaves a gap, which the next reading counts. A gap
    /// is in the uncertainty; a reading in the wrong place would not be.
    pub fn next_reading(&mut self) -> Result<v1::Reading, ChipError> {
        let mut resets = 0;
        let mut failed_transfers = 0;
        let mut has_gap = false;
        loop {
            match self.convert() {
                Ok(Outcome::Read(reading)) => {
                    let missed = if has_gap { self.results_missed_before(&reading) } else { 0 };
                    self.read_until = Stamp::from_nanos(reading.end_ns);
                    return Ok(v1::Reading { missed, after_reset: resets > 0, ..reading });
                }
                Ok(Outcome::Late) => self.note_late_window()?,
                Ok(Outcome::Reset) => {
                    resets += 1;
                    if resets == MAX_RESETS_IN_A_ROW {
                        return Err(ChipError::Resets);
                    }
                }
                Err(error @ (ChipError::Transfer(_) | ChipError::Garbage { .. })) => {
                    failed_transfers += 1;
                    if failed_transfers == MAX_FAILED_TRANSFERS_IN_A_ROW {
                        return Err(error);
                    }
                    self.timer.sleep(RETRY_AFTER);
                }
                Err(error) => return Err(error),
            }
            // A probe comes next. It configures the chip anew, whatever state it is in.
            has_gap = true;
            self.windows_left = 0;
        }
    }

    fn convert(&mut self) -> Result<Outcome, ChipError> {
        if self.windows_left == 0 {
            self.series = None;
            self.windows_left = self.setup.schedule.draw_series(&mut self.random);
            return self.probe();
        }
        self.windows_left -= 1;
        if self.setup.schedule.is_continuous() {
            self.continuous_window()
        } else {
            self.triggered_window()
        }
    }

    fn probe(&mut self) -> Result<Outcome, ChipError> {
        let started = self.trigger(PROBE_WORD)?;
        let due = self.pace.after(&started, PROBE_TIME);
        let ready = self.await_ready(&due, SAMPLE_TIME)?;
        self.volts = f64::from(ready.bus >> 3) * BUS_VOLTS_PER_COUNT;
        let reading = self.triggered_reading(&started, SAMPLE_TIME)?;
        self.checked(v1::Reading { probe: true, ..reading })
    }

    fn triggered_window(&mut self) -> Result<Outcome, ChipError> {
        let length = self.setup.schedule.averaging.shunt_time();
        let started = self.trigger(self.setup.window_word())?;
        self.await_ready(&self.pace.after(&started, length), length)?;
        let reading = self.triggered_reading(&started, length)?;
        self.checked(reading)
    }

    fn continuous_window(&mut self) -> Result<Outcome, ChipError> {
        let length = self.setup.schedule.averaging.shunt_time();
        let series = match self.series.take() {
            Some(series) => series,
            None => self.start_series(length)?,
        };
        let ready = self.await_ready(&series.due, length)?;
        let shunt = self.registers.read(SHUNT)?;
        let power = self.registers.read(POWER)?;
        let cleared = self.timer.now();

        let earliest = ready.seen_down.map_or(series.due.start, |down| down.max(series.due.start));
        let rose = earliest..ready.seen_up.min(series.due.end);
        let is_off_pace = rose.start > rose.end;
        // A reset holds the power register at 0, so most results need no further read.
        if (power == 0 || is_off_pace || self.is_check_due()) && self.has_reset()? {
            return Ok(Outcome::Reset);
        }
        if is_off_pace {
            self.pace = Pace::default();
            return Ok(Outcome::Late);
        }
        if cleared >= rose.start + self.pace.shortest(length) {
            return Ok(Outcome::Late);
        }

        let windows = series.windows + 1;
        match ready.seen_down {
            Some(down) => {
                self.pace.saw_rise(&series.started, &(down..ready.seen_up), length * windows);
            }
            None => self.pace.missed_rise(),
        }
        self.series = Some(Series { windows, due: self.pace.after(&rose, length), ..series });
        self.kept_up_until = cleared;
        self.late_windows = 0;
        let start = rose.start - self.pace.likely(length)..rose.end - self.pace.likely(length);
        let poll_gap_ns = ready.seen_down.map(|down| nanos(ready.seen_up.since(down)));
        Ok(Outcome::Read(v1::Reading { poll_gap_ns, ..self.reading(shunt, &start, length) }))
    }

    fn start_series(&mut self, length: Duration) -> io::Result<Series> {
        self.pace.age();
        let started = self.configure(self.setup.window_word())?;
        Ok(Series { due: self.pace.after(&started, length), started, windows: 0 })
    }

    /// Starts one conversion after a random pause, and returns when it started.
    fn trigger(&mut self, config: u16) -> io::Result<Bracket> {
        self.timer.sleep(self.setup.schedule.draw_pause(&mut self.random));
        self.configure(config)
    }

    /// The write clears the flag and starts a conversion. Returns when that started.
    fn configure(&mut self, config: u16) -> io::Result<Bracket> {
        let before = self.timer.now();
        self.config = config;
        self.registers.write(CONFIG, config)?;
        Ok(before..self.timer.now() + WAKE_TIME)
    }

    /// Polls for the end of a window of the given `length`, which is `due` then.
    fn await_ready(&mut self, due: &Bracket, length: Duration) -> Result<Ready, ChipError> {
        let interval = MAX_POLL_INTERVAL.min(length / 4);
        // Early enough to see the flag down, which proves more than our knowledge of the pace.
        self.timer.sleep((due.start - interval - self.poll_time).since(self.timer.now()));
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
                return Ok(Ready { bus, seen_down, seen_up: answered });
            }
            if asked > due.end + STALL_LIMIT {
                return Err(ChipError::Stalled);
            }
            seen_down = Some(asked);
            self.timer.sleep(interval);
        }
    }

    /// The chip rests after a conversion that was triggered, so its result cannot be read too late.
    fn triggered_reading(
        &mut self,
        started: &Bracket,
        length: Duration,
    ) -> io::Result<v1::Reading> {
        let shunt = self.registers.read(SHUNT)?;
        Ok(self.reading(shunt, started, length))
    }

    fn reading(&self, shunt: u16, start: &Bracket, length: Duration) -> v1::Reading {
        let counts = shunt as i16;
        let likely_start = start.start.midpoint(start.end);
        v1::Reading {
            start_ns: likely_start.nanos(),
            end_ns: (likely_start + self.pace.likely(length)).nanos(),
            edge_error_ns: nanos(start.end.since(start.start) / 2 + self.pace.error(length)),
            length_error_ns: nanos(self.pace.error(length)),
            volts: self.volts,
            amps: f64::from(counts) * SHUNT_VOLTS_PER_COUNT / self.setup.shunt.0,
            clipped: counts.saturating_abs() >= TOP_COUNT,
            ..v1::Reading::default()
        }
    }

    /// The reading, unless a check is due and finds that the chip has reset.
    fn checked(&mut self, reading: v1::Reading) -> Result<Outcome, ChipError> {
        if self.is_check_due() && self.has_reset()? {
            return Ok(Outcome::Reset);
        }
        Ok(Outcome::Read(reading))
    }

    fn is_check_due(&mut self) -> bool {
        self.results += 1;
        self.results.is_multiple_of(CHECK_EVERY)
    }

    /// If the chip has reset, this sets the canary again.
    fn has_reset(&mut self) -> Result<bool, ChipError> {
        let read = self.registers.read(CONFIG)?;
        if self.registers.read(CALIBRATION)? == 0 {
            self.registers.write(CALIBRATION, CANARY)?;
            return Ok(true);
        }
        if read != self.config {
            return Err(ChipError::Reconfigured { written: self.config, read });
        }
        Ok(false)
    }

    fn note_late_window(&mut self) -> Result<(), ChipError> {
        self.late_windows += 1;
        let late_for = self.timer.now().since(self.kept_up_until);
        if late_for > MAX_LATE_TIME && self.late_windows >= MAX_LATE_WINDOWS {
            return Err(ChipError::TooSlow { read: self.poll_time });
        }
        Ok(())
    }

    fn results_missed_before(&self, reading: &v1::Reading) -> u32 {
        let gap = Stamp::from_nanos(reading.start_ns).since(self.read_until);
        (gap.div_duration_f64(self.setup.schedule.period()) as u32).max(1)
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
