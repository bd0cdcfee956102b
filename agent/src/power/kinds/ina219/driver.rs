//! The driver of the INA219 chip. It reads the chip, and finds out when each reading was made.
//!
//! The chip averages the current over several windows (a *series*). Then a spot reading makes one
//! short conversion of the current and one of the voltage, which windows do not measure. A write of
//! the configuration starts a conversion, and the chip sets its ready flag at the end. So the write
//! shows when a conversion started, and the polls of the flag show when it ended. A read is *too
//! late* if the next window may already have replaced the result.

use std::io;
use std::time::Duration;

use fastrand::Rng;
use wattrig_proto::v1;
use wattrig_types::{AgentClock, Stamp, nanos};

use super::averaging::{ADC_SAMPLE_TIME, SPOT_READING_TIME};
use super::error::ChipError;
use super::interface::{Registers, TimeBounds, Timer};
use super::oscillator::Oscillator;
use super::setup::{
    BUS_VOLTS_PER_COUNT, ChipSetup, MAX_SHUNT_COUNT, SHUNT_VOLTS_PER_COUNT, SPOT_READING_CONFIG,
};

pub(super) const CONFIG_REGISTER: u8 = 0;
/// The voltage across the shunt resistor, which gives the current.
const SHUNT_REGISTER: u8 = 1;
/// The supply's voltage (the "bus voltage"). The lowest three bits are flags.
const BUS_REGISTER: u8 = 2;
const BUS_VOLTAGE_SHIFT: u16 = 3;
const POWER_REGISTER: u8 = 3;
const CALIBRATION_REGISTER: u8 = 5;

/// A flag in the bus register. It is cleared by a power register read or a configuration write.
pub(super) const READY_FLAG: u16 = 0b10;
/// The raw value for the maximum, 32 V. A faulty I2C data line that reads as all ones gives more.
const MAX_RAW_BUS_VOLTAGE: u16 = 8000;
/// Written to the calibration register only to detect a reset of the chip, which clears it.
const RESET_MARKER: u16 = 4096;
/// The longest time that an idle chip takes to start a conversion.
const MAX_WAKE_TIME: Duration = Duration::from_micros(40);

const MAX_POLL_INTERVAL: Duration = Duration::from_micros(250);
/// The chip has stalled if a conversion has not ended this long after its latest predicted end.
const MAX_OVERDUE_TIME: Duration = Duration::from_secs(1);
/// The driver fails if it reads every window too late until both of these limits are reached.
const MAX_LATE_TIME: Duration = Duration::from_secs(1);
const MAX_LATE_WINDOWS: u32 = 8;
const MAX_RESETS_IN_A_ROW: u32 = 3;
const MAX_FAILED_TRANSFERS_IN_A_ROW: u32 = 5; // Transfers on the I2C bus.
const RETRY_DELAY: Duration = Duration::from_millis(1);
/// Once in this many conversions, the driver checks whether the chip was reset or reconfigured.
const CONVERSIONS_PER_RESET_CHECK: u64 = 64;

pub struct Ina219<R, T> {
    pub(super) registers: R,
    timer: T,
    setup: ChipSetup, // Its `schedule` sets the windows' length, and when the chip is read.
    oscillator: Oscillator, // An estimate of how fast the chip's own clock runs.
    random: Rng,      // Varies the timing, so that regular peaks cannot always fall in the gaps.
    /// The value that was last written to the configuration register.
    config: u16,
    windows_until_spot_reading: u32,
    /// `None` unless the chip is converting continuously.
    series: Option<Series>,
    /// The supply's voltage at the last spot reading.
    volts: f64,
    last_poll_duration: Duration,
    conversion_count: u64,
    last_reading_end: Stamp<AgentClock>,
    /// When a continuous window was last read before it was too late.
    last_good_read_at: Stamp<AgentClock>,
    late_windows: u32, // The windows that were read too late since then.
}

/// Windows that the chip converts one after another, after a single write of its configuration.
struct Series {
    started: TimeBounds, // The earliest and the latest time at which it can have started.
    windows_read: u32,
    /// When the window that is being converted will end.
    expected_end: TimeBounds,
}

struct PollResult {
    /// The value of the bus register in which the flag was set.
    bus: u16,
    /// The start of the last poll that found the flag clear. `None` if the first poll found it set.
    seen_clear: Option<Stamp<AgentClock>>,
    /// The end of the poll that found the flag set.
    seen_set: Stamp<AgentClock>,
}

type ChipResult<T> = Result<T, ChipError>;

enum Conversion {
    Reading(v1::Reading),
    ReadTooLate,
    ChipReset,
}

impl<R: Registers, T: Timer> Ina219<R, T> {
    /// Configures the chip. `random` sets the pause in [`Self::trigger`], and each series' length.
    pub fn start(registers: R, timer: T, setup: ChipSetup, random: Rng) -> ChipResult<Self> {
        let now = timer.now();
        let mut chip = Self {
            registers,
            timer,
            setup,
            oscillator: Oscillator::default(),
            random,
            config: 0,
            windows_until_spot_reading: 0,
            series: None,
            volts: 0.0,
            last_poll_duration: Duration::ZERO,
            conversion_count: 0,
            last_reading_end: now,
            last_good_read_at: now,
            late_windows: 0,
        };
        chip.registers.write(CALIBRATION_REGISTER, RESET_MARKER)?;
        chip.configure(SPOT_READING_CONFIG)?;
        match chip.registers.read(CONFIG_REGISTER)? {
            read if read == chip.config => Ok(chip),
            read => Err(ChipError::WrongChip { written: chip.config, read }),
        }
    }

    /// Waits for the next reading whose start and end are known. Its sequence number is left at 0.
    ///
    /// A failed transfer, a reset or a read that is too late leaves a gap, which the next reading
    /// reports. The analysis can account for a gap, but not for a reading with the wrong time.
    pub fn next_reading(&mut self) -> ChipResult<v1::Reading> {
        let mut resets = 0;
        let mut failed_transfers = 0;
        let mut has_gap = false;
        loop {
            match self.convert() {
                Ok(Conversion::Reading(reading)) => {
                    let missed = if has_gap { self.readings_missed_before(&reading) } else { 0 };
                    self.last_reading_end = Stamp::from_nanos(reading.end_ns);
                    return Ok(v1::Reading { missed, after_reset: resets > 0, ..reading });
                }
                Ok(Conversion::ReadTooLate) => self.record_late_window()?,
                Ok(Conversion::ChipReset) => {
                    resets += 1;
                    if resets == MAX_RESETS_IN_A_ROW {
                        return Err(ChipError::KeepsResetting);
                    }
                }
                Err(error @ (ChipError::I2cTransfer(_) | ChipError::ImpossibleVoltage { .. })) => {
                    failed_transfers += 1;
                    if failed_transfers == MAX_FAILED_TRANSFERS_IN_A_ROW {
                        return Err(error);
                    }
                    self.timer.sleep(RETRY_DELAY);
                }
                Err(error) => return Err(error),
            }
            // Continue with a spot reading. It rewrites the configuration, whatever happened.
            has_gap = true;
            self.windows_until_spot_reading = 0;
        }
    }

    fn convert(&mut self) -> ChipResult<Conversion> {
        if self.windows_until_spot_reading == 0 {
            self.series = None;
            self.windows_until_spot_reading =
                self.setup.schedule.random_series_length(&mut self.random);
            return self.spot_reading();
        }
        self.windows_until_spot_reading -= 1;
        let length = self.setup.schedule.averaging.window_length(); // The datasheet's value.
        if self.setup.schedule.is_continuous() {
            return self.continuous_window(length);
        }
        // The I2C bus is too slow for continuous windows, so the driver starts each one itself.
        let started = self.trigger(self.setup.averaging_config())?;
        self.poll_until_ready(&self.oscillator.predict_end(&started, length), length)?;
        self.triggered_result(&started, length)
    }

    fn spot_reading(&mut self) -> ChipResult<Conversion> {
        let started = self.trigger(SPOT_READING_CONFIG)?;
        let expected_end = self.oscillator.predict_end(&started, SPOT_READING_TIME);
        let ready = self.poll_until_ready(&expected_end, ADC_SAMPLE_TIME)?;
        self.volts = f64::from(ready.bus >> BUS_VOLTAGE_SHIFT) * BUS_VOLTS_PER_COUNT;
        self.triggered_result(&started, ADC_SAMPLE_TIME) // Only the first half measures current.
    }

    fn continuous_window(&mut self, length: Duration) -> ChipResult<Conversion> {
        let series = match self.series.take() {
            Some(series) => series,
            None => self.start_series(length)?,
        };
        let ready = self.poll_until_ready(&series.expected_end, length)?;
        let shunt = self.registers.read(SHUNT_REGISTER)?;
        let power = self.registers.read(POWER_REGISTER)?; // This read clears the ready flag.
        let flag_cleared_at = self.timer.now();

        let (min_end, max_end) = (series.expected_end.start, series.expected_end.end);
        let earliest_end = ready.seen_clear.map_or(min_end, |time| time.max(min_end));
        let ended = earliest_end..ready.seen_set.min(max_end);
        let contradicts_prediction = ended.start > ended.end;
        // A reset clears the calibration register, and the chip then computes a power of 0.
        let may_have_reset = power == 0 || contradicts_prediction || self.is_reset_check_due();
        if may_have_reset && self.has_reset()? {
            return Ok(Conversion::ChipReset);
        }
        if contradicts_prediction {
            self.oscillator = Oscillator::default();
            return Ok(Conversion::ReadTooLate); // The window's time is unknown, as in a late read.
        }
        if flag_cleared_at >= ended.start + self.oscillator.min_length(length) {
            return Ok(Conversion::ReadTooLate);
        }

        let windows_read = series.windows_read + 1;
        if let Some(seen_clear) = ready.seen_clear {
            let observed_end = seen_clear..ready.seen_set;
            self.oscillator.record_end(&series.started, &observed_end, length * windows_read);
        } else {
            self.oscillator.record_unobserved_end();
        }
        let expected_end = self.oscillator.predict_end(&ended, length);
        self.series = Some(Series { windows_read, expected_end, ..series });
        self.last_good_read_at = flag_cleared_at;
        self.late_windows = 0;
        let estimated_length = self.oscillator.estimate(length);
        let started = ended.start - estimated_length..ended.end - estimated_length;
        let poll_gap_ns = ready.seen_clear.map(|time| nanos(ready.seen_set.since(time)));
        let reading = v1::Reading { poll_gap_ns, ..self.reading(shunt, &started, length) };
        Ok(Conversion::Reading(reading))
    }

    fn start_series(&mut self, length: Duration) -> io::Result<Series> {
        self.oscillator.start_series();
        let started = self.configure(self.setup.averaging_config())?;
        let expected_end = self.oscillator.predict_end(&started, length);
        Ok(Series { started, windows_read: 0, expected_end })
    }

    /// Starts one conversion after a random pause, and returns when it started.
    fn trigger(&mut self, config: u16) -> io::Result<TimeBounds> {
        self.timer.sleep(self.setup.schedule.random_pause(&mut self.random));
        self.configure(config)
    }

    /// Writes the configuration, which clears the flag. Returns when the new conversion started.
    fn configure(&mut self, config: u16) -> io::Result<TimeBounds> {
        let before = self.timer.now();
        self.config = config;
        self.registers.write(CONFIG_REGISTER, config)?;
        Ok(before..self.timer.now() + MAX_WAKE_TIME)
    }

    /// Polls until the ready flag is set, as predicted for `due`. `length` sets the poll rate.
    fn poll_until_ready(&mut self, due: &TimeBounds, length: Duration) -> ChipResult<PollResult> {
        let interval = MAX_POLL_INTERVAL.min(length / 4);
        // Polling starts while the flag is still clear, so that two polls enclose the true end.
        let first_poll = due.start - interval - self.last_poll_duration;
        self.timer.sleep(first_poll.since(self.timer.now()));
        let mut seen_clear = None;
        loop {
            let asked = self.timer.now();
            let bus = self.registers.read(BUS_REGISTER)?;
            let answered = self.timer.now();
            self.last_poll_duration = answered.since(asked);
            if bus >> BUS_VOLTAGE_SHIFT > MAX_RAW_BUS_VOLTAGE {
                return Err(ChipError::ImpossibleVoltage { bus });
            }
            if bus & READY_FLAG != 0 {
                return Ok(PollResult { bus, seen_clear, seen_set: answered });
            }
            if asked > due.end + MAX_OVERDUE_TIME {
                return Err(ChipError::Stalled);
            }
            seen_clear = Some(asked);
            self.timer.sleep(interval);
        }
    }

    /// Reads the result after [`Self::trigger`]. The chip then stays idle, so no read is too late.
    fn triggered_result(&mut self, start: &TimeBounds, length: Duration) -> ChipResult<Conversion> {
        let shunt = self.registers.read(SHUNT_REGISTER)?;
        if self.is_reset_check_due() && self.has_reset()? {
            return Ok(Conversion::ChipReset);
        }
        // The gRPC message's name for a spot reading is `probe`.
        let probe = self.config == SPOT_READING_CONFIG;
        Ok(Conversion::Reading(v1::Reading { probe, ..self.reading(shunt, start, length) }))
    }

    /// Makes a reading. `start` has the earliest and the latest possible start of its window.
    fn reading(&self, shunt: u16, start: &TimeBounds, length: Duration) -> v1::Reading {
        let counts = shunt as i16;
        let estimated_start = start.start.midpoint(start.end);
        let length_error = self.oscillator.max_error(length);
        v1::Reading {
            start_ns: estimated_start.nanos(),
            end_ns: (estimated_start + self.oscillator.estimate(length)).nanos(),
            edge_error_ns: nanos(start.end.since(start.start) / 2 + length_error),
            length_error_ns: nanos(length_error),
            volts: self.volts,
            amps: f64::from(counts) * SHUNT_VOLTS_PER_COUNT / self.setup.shunt.0,
            clipped: counts.saturating_abs() >= MAX_SHUNT_COUNT,
            ..v1::Reading::default()
        }
    }

    fn is_reset_check_due(&mut self) -> bool {
        self.conversion_count += 1;
        self.conversion_count.is_multiple_of(CONVERSIONS_PER_RESET_CHECK)
    }

    /// Returns whether the chip has reset, and if so writes [`RESET_MARKER`] again.
    fn has_reset(&mut self) -> ChipResult<bool> {
        let actual_config = self.registers.read(CONFIG_REGISTER)?;
        if self.registers.read(CALIBRATION_REGISTER)? == 0 {
            self.registers.write(CALIBRATION_REGISTER, RESET_MARKER)?;
            return Ok(true);
        }
        if actual_config != self.config {
            return Err(ChipError::Reconfigured { written: self.config, read: actual_config });
        }
        Ok(false)
    }

    fn record_late_window(&mut self) -> ChipResult<()> {
        self.late_windows += 1;
        let late_for = self.timer.now().since(self.last_good_read_at);
        if late_for > MAX_LATE_TIME && self.late_windows >= MAX_LATE_WINDOWS {
            return Err(ChipError::RegisterReadTooSlow { read_time: self.last_poll_duration });
        }
        Ok(())
    }

    fn readings_missed_before(&self, reading: &v1::Reading) -> u32 {
        let gap = Stamp::from_nanos(reading.start_ns).since(self.last_reading_end);
        (gap.div_duration_f64(self.setup.schedule.period()) as u32).max(1)
    }
}

/// Returns how long a register takes to read. It is a median, because some reads are delayed.
pub fn measure_read_time(chip: &mut impl Registers, timer: &impl Timer) -> ChipResult<Duration> {
    let mut times = [Duration::ZERO; 9];
    // The registers alternate as they do in real use. Repeated reads of one register can be faster.
    for (time, register) in times.iter_mut().zip([SHUNT_REGISTER, BUS_REGISTER].iter().cycle()) {
        let asked = timer.now();
        chip.read(*register)?;
        *time = timer.now().since(asked);
    }
    times.sort();
    Ok(times[times.len() / 2])
}
