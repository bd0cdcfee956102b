//! Simulates the registers of an INA219, down to the bytes on its I2C bus.
//!
//! The chip converts two voltages in turn: the one across a shunt resistor, which gives the
//! current, and the "bus voltage" of the supply. This simulation follows the datasheet. It shares
//! no constant with the driver, so a wrong constant in either one makes a test fail.

mod errors;
mod load;

use std::io;
use std::ops::Range;
use std::time::Duration;

pub use errors::ChipErrors;
use fastrand::Rng;
pub use load::{SimulatedLoad, WireLoad};
use wattrig_sut::wire::WireClock;
use wattrig_types::{Ohms, Stamp};

use super::interface::Registers;

type Span = Range<Stamp<WireClock>>; // `WireClock` is the clock of the times in a wire file.

// The addresses of the registers.
const CONFIG: usize = 0;
const SHUNT: usize = 1;
const BUS: usize = 2;
const POWER: usize = 3;
const CURRENT: usize = 4;
const CALIBRATION: usize = 5; // Holds the factor by which the chip turns `SHUNT` into `CURRENT`.
const VALUES_AFTER_RESET: [u16; 6] = [0x399f, 0, 0, 0, 0, 0]; // Indexed by address.

// The fields of the configuration register. A `SHIFT` is the position of a field's lowest bit.
const RESET_BIT: u16 = 0x8000;
const SHUNT_RANGE_SHIFT: u16 = 11;
const BUS_ADC_SHIFT: u16 = 7;
const SHUNT_ADC_SHIFT: u16 = 3;
const CONTINUOUS_BIT: u16 = 0b100;
const MEASURE_BUS_BIT: u16 = 0b010;
const MEASURE_SHUNT_BIT: u16 = 0b001;

// The fields of the bus register.
const BUS_VOLTAGE_SHIFT: u16 = 3;
const READY_BIT: u16 = 0b10;
const OVERFLOW_BIT: u16 = 0b01;

const SHUNT_VOLTS_PER_COUNT: f64 = 10e-6;
const BUS_VOLTS_PER_COUNT: f64 = 0.004;
/// The shunt register's narrowest range, 40 mV, in counts of 10 µV. Each wider range doubles it.
const NARROWEST_RANGE_COUNTS: i32 = 4000;
const SUPPLY_VOLTS: f64 = 5.0;
// The two values below are for the injected faults. They are our own choice, not the datasheet's.
const THIN_CABLE: Ohms = Ohms(1.0);
const RESET_INTERVAL: Duration = Duration::from_secs(2);

/// A simulated fault of the sensor. The key `fault` chooses it.
#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum InjectedFault {
    /// The chip loses its supply for an instant, at regular intervals.
    Reset,
    /// The device is fed through a thin cable, so its voltage falls as its current rises.
    Sag,
}

pub struct ChipModel<L> {
    load: L, // The device that draws the current. It also provides the simulation's clock.
    shunt: Ohms,
    pub errors: ChipErrors, // The chip's measurement errors.
    noise: Rng,
    /// The ratio of this chip's conversion times to the typical ones in the datasheet.
    pub time_ratio: f64,
    pub(super) injected_fault: Option<InjectedFault>,
    powered_on_at: Stamp<WireClock>,
    selected_register: usize,
    registers: [u16; 6],
    /// When the configuration was last set, which starts the conversions.
    configured_at: Stamp<WireClock>,
    /// How many cycles have ended since `configured_at`. Each converts every enabled voltage once.
    cycles: u64,
}

impl<L: SimulatedLoad> ChipModel<L> {
    pub fn new(mut load: L, shunt: Ohms) -> Self {
        let now = load.now();
        Self {
            load,
            shunt,
            errors: ChipErrors::default(),
            noise: Rng::with_seed(0),
            time_ratio: 1.0,
            injected_fault: None,
            powered_on_at: now,
            selected_register: CONFIG,
            registers: VALUES_AFTER_RESET,
            configured_at: now,
            cycles: 0,
        }
    }

    pub fn handle_read(&mut self) -> io::Result<[u8; 2]> {
        let now = self.load.now();
        self.advance_to(now)?;
        let value = self.registers[self.selected_register];
        if self.selected_register == POWER {
            self.registers[BUS] &= !READY_BIT; // The real chip does this too.
        }
        Ok(value.to_be_bytes())
    }

    /// Handles an I2C write: the address of a register to select, and optionally a value for it.
    pub fn handle_write(&mut self, data: &[u8]) -> io::Result<()> {
        let now = self.load.now();
        let [register @ 0..6, ref value @ ..] = *data else {
            return Err(io::ErrorKind::Unsupported.into());
        };
        self.selected_register = register.into();
        if let [high, low] = *value {
            self.advance_to(now)?;
            self.store(u16::from_be_bytes([high, low]), now);
        }
        Ok(())
    }

    /// Updates the registers with the latest conversions that have ended by `now`.
    fn advance_to(&mut self, now: Stamp<WireClock>) -> io::Result<()> {
        let resets_regularly = self.injected_fault == Some(InjectedFault::Reset);
        if resets_regularly && now.since(self.powered_on_at) > RESET_INTERVAL {
            self.powered_on_at = now;
            self.registers = VALUES_AFTER_RESET;
            self.restart_conversions(now);
        }
        let shunt_time = self.conversion_time(MEASURE_SHUNT_BIT, SHUNT_ADC_SHIFT);
        let cycle_time = shunt_time + self.conversion_time(MEASURE_BUS_BIT, BUS_ADC_SHIFT);
        if cycle_time.is_zero() {
            return Ok(());
        }
        let max_cycles = if self.registers[CONFIG] & CONTINUOUS_BIT == 0 { 1 } else { u64::MAX };
        let elapsed = now.since(self.configured_at);
        let cycles = max_cycles.min((elapsed.as_nanos() / cycle_time.as_nanos()) as u64);
        let cycle_end =
            self.configured_at + Duration::from_nanos(cycle_time.as_nanos() as u64 * cycles);
        if cycles > self.cycles {
            self.cycles = cycles;
            let shunt_end = cycle_end - cycle_time + shunt_time;
            self.convert_shunt(cycle_end - cycle_time..shunt_end)?;
            self.convert_bus(shunt_end..cycle_end)?;
            self.finish_cycle();
        }
        // The datasheet does not say whether the shunt register changes before its cycle ends. The
        // simulation assumes that it does, because that is the harder case for a driver.
        if cycles < max_cycles && cycle_end + shunt_time <= now {
            self.convert_shunt(cycle_end..cycle_end + shunt_time)?;
        }
        Ok(())
    }

    /// Returns how long the chip takes to convert one of its voltages, or 0 if that one is off.
    fn conversion_time(&self, enable_bit: u16, adc_shift: u16) -> Duration {
        let config = self.registers[CONFIG];
        if config & enable_bit == 0 {
            return Duration::ZERO;
        }
        let adc_setting = config >> adc_shift & 0b1111;
        let typical_micros = match adc_setting {
            // One measurement of 9, 10, 11 or 12 bits.
            0..8 => [84, 148, 276, 532][usize::from(adc_setting & 0b11)],
            // The mean of 1 to 128 measurements of 12 bits.
            _ => 532 << (adc_setting & 0b111),
        };
        Duration::from_micros(typical_micros).mul_f64(self.time_ratio)
    }

    fn convert_shunt(&mut self, window: Span) -> io::Result<()> {
        let range_setting = self.registers[CONFIG] >> SHUNT_RANGE_SHIFT & 0b11;
        let max_counts = f64::from(NARROWEST_RANGE_COUNTS << range_setting);
        let Self { errors, shunt, .. } = *self;
        // Clipping comes before averaging, so a partly clipped window has a mean below the limit.
        let counts = self.mean_over(window, |amps| {
            let counts = errors.shunt_volts(amps * shunt.0) / SHUNT_VOLTS_PER_COUNT;
            counts.clamp(-max_counts, max_counts)
        })?;
        if let Some(counts) = counts {
            let is_saturated = counts.abs().round() >= max_counts;
            let noise = if is_saturated { 0.0 } else { errors.noise(&mut self.noise) };
            self.registers[SHUNT] = (counts + noise).round() as i16 as u16;
        }
        Ok(())
    }

    fn convert_bus(&mut self, window: Span) -> io::Result<()> {
        let ohms = self.supply_ohms();
        if let Some(volts) = self.mean_over(window, |amps| SUPPLY_VOLTS - amps * ohms)? {
            let counts = self.errors.bus_volts(volts) / BUS_VOLTS_PER_COUNT;
            let noise = self.errors.noise(&mut self.noise);
            self.registers[BUS] = ((counts + noise).round() as u16) << BUS_VOLTAGE_SHIFT;
        }
        Ok(())
    }

    /// Returns the total resistance between the supply and the device.
    fn supply_ohms(&self) -> f64 {
        let sags = self.injected_fault == Some(InjectedFault::Sag);
        let cable = if sags { THIN_CABLE } else { self.load.cable_resistance() };
        self.shunt.0 + cable.0
    }

    /// Computes the current and power registers, and sets the ready flag.
    fn finish_cycle(&mut self) {
        let [_, shunt, bus, _, _, calibration] = self.registers;
        let (current, power) = current_and_power(shunt, bus, calibration);
        let overflows = i16::try_from(current).is_err() || u16::try_from(power).is_err();
        let overflow_bit = if overflows { OVERFLOW_BIT } else { 0 };
        self.registers[BUS] = bus & !OVERFLOW_BIT | READY_BIT | overflow_bit;
        self.registers[POWER] = power as u16;
        self.registers[CURRENT] = current as u16;
    }

    /// Returns the mean of `convert(amps)` over `window`, or `None` if the window is empty.
    fn mean_over(&mut self, window: Span, convert: impl Fn(f64) -> f64) -> io::Result<Option<f64>> {
        if window.is_empty() {
            return Ok(None);
        }
        let ohms = self.supply_ohms();
        let mut integral = 0.0;
        let mut step_end = window.end;
        let steps = self.load.steps()?; // The changes of power. Before the first, the power is 0.
        for step in steps[..steps.partition_point(|step| step.at < window.end)].iter().rev() {
            let seconds = step_end.since(step.at.max(window.start)).as_secs_f64();
            integral += convert(amps_for(step.power.0, ohms)) * seconds;
            step_end = step.at;
            if step_end <= window.start {
                break;
            }
        }
        integral += convert(amps_for(0.0, ohms)) * step_end.since(window.start).as_secs_f64();
        Ok(Some(integral / window.end.since(window.start).as_secs_f64()))
    }

    /// Writes the selected register. Only the configuration and the calibration can be written.
    fn store(&mut self, value: u16, now: Stamp<WireClock>) {
        match self.selected_register {
            CONFIG if value & RESET_BIT != 0 => self.registers = VALUES_AFTER_RESET,
            CONFIG => {
                self.registers[CONFIG] = value;
                if value & (MEASURE_BUS_BIT | MEASURE_SHUNT_BIT) != 0 {
                    self.registers[BUS] &= !READY_BIT;
                }
            }
            // The lowest bit of the calibration is always 0.
            CALIBRATION => self.registers[CALIBRATION] = value & !1,
            _ => {}
        }
        if self.selected_register == CONFIG {
            self.restart_conversions(now);
        }
    }

    fn restart_conversions(&mut self, now: Stamp<WireClock>) {
        self.configured_at = now;
        self.cycles = 0;
    }
}

/// Returns the current I that solves `watts` = (`SUPPLY_VOLTS` - I × `ohms`) × I.
fn amps_for(watts: f64, ohms: f64) -> f64 {
    let root = (SUPPLY_VOLTS.powi(2) - 4.0 * ohms * watts).max(0.0).sqrt();
    (SUPPLY_VOLTS - root) / (2.0 * ohms)
}

/// Applies the datasheet's equations for the current and power registers, with no limit of 16 bits.
pub(super) fn current_and_power(shunt: u16, bus: u16, calibration: u16) -> (i64, i64) {
    let current = i64::from(shunt as i16) * i64::from(calibration) / 4096;
    (current, current.abs() * i64::from(bus >> BUS_VOLTAGE_SHIFT) / 5000)
}

impl<L: SimulatedLoad> Registers for ChipModel<L> {
    fn read(&mut self, register: u8) -> io::Result<u16> {
        self.handle_write(&[register])?;
        self.handle_read().map(u16::from_be_bytes)
    }

    fn write(&mut self, register: u8, value: u16) -> io::Result<()> {
        let [high, low] = value.to_be_bytes();
        self.handle_write(&[register, high, low])
    }
}
