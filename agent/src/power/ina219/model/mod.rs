//! An INA219 at the level of the bytes on its bus, in the supply of a simulated stick.
//!
//! It is written from the datasheet and shares no constant with the driver, so that a mistake in
//! one shows against the other.

mod errors;
mod live_wire;

use std::io;
use std::ops::Range;
use std::time::Duration;

pub use errors::ChipErrors;
use fastrand::Rng;
pub use live_wire::LiveWire;
use wattrig_sut::wire::{Step, WireClock};
use wattrig_types::{Ohms, Stamp};

use super::Registers;

const SUPPLY_VOLTS: f64 = 5.0;
const POWER_ON_CONFIG: u16 = 0x399f;
/// Both are invented.
const THIN_CABLE: Ohms = Ohms(1.0);
const RESET_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Flaw {
    /// The chip loses its supply for an instant, again and again.
    Reset,
    /// The stick is fed through a thin cable.
    Sag,
}

/// The stick that the chip measures.
pub trait Load {
    /// The time of a transfer on the bus.
    fn now(&mut self) -> Stamp<WireClock>;
    /// Its recent steps, at least up to now. Before the first, it draws nothing.
    fn steps(&mut self) -> io::Result<&[Step]>;
    /// The resistance between the supply and the shunt.
    fn cable(&self) -> Ohms {
        Ohms(0.0)
    }
}

pub struct ChipModel<L> {
    load: L,
    shunt: Ohms,
    errors: ChipErrors,
    noise: Rng,
    /// Its conversion times over the typical ones.
    pace: f64,
    flaw: Option<Flaw>,
    powered_on: Stamp<WireClock>,
    pointer: u8,
    /// Configuration, shunt voltage, bus voltage, power, current, calibration.
    registers: [u16; 6],
    configured: Stamp<WireClock>,
    cycles: u64,
}

impl<L: Load> ChipModel<L> {
    pub fn new(mut load: L, shunt: Ohms) -> Self {
        let registers = [POWER_ON_CONFIG, 0, 0, 0, 0, 0];
        let configured = load.now();
        Self {
            load,
            shunt,
            errors: ChipErrors::default(),
            noise: Rng::with_seed(0),
            pace: 1.0,
            flaw: None,
            powered_on: configured,
            pointer: 0,
            registers,
            configured,
            cycles: 0,
        }
    }

    pub fn with_errors(self, errors: ChipErrors) -> Self {
        Self { errors, ..self }
    }

    pub fn with_flaw(self, flaw: Option<Flaw>) -> Self {
        Self { flaw, ..self }
    }

    pub fn with_pace(self, pace: f64) -> Self {
        Self { pace, ..self }
    }

    /// Its answer to an I2C read.
    pub fn send(&mut self) -> io::Result<[u8; 2]> {
        let now = self.load.now();
        self.convert(now)?;
        let word = self.registers[usize::from(self.pointer)];
        if self.pointer == 3 {
            self.registers[2] &= !0b10;
        }
        Ok(word.to_be_bytes())
    }

    /// Takes an I2C write: the number of a register, and perhaps a value for it.
    pub fn receive(&mut self, data: &[u8]) -> io::Result<()> {
        let now = self.load.now();
        let [pointer @ 0..6, ref value @ ..] = *data else {
            return Err(io::ErrorKind::Unsupported.into());
        };
        self.pointer = pointer;
        if let [high, low] = *value {
            self.convert(now)?;
            self.store(u16::from_be_bytes([high, low]), now);
        }
        Ok(())
    }

    /// Brings the registers up to date.
    fn convert(&mut self, now: Stamp<WireClock>) -> io::Result<()> {
        if self.flaw == Some(Flaw::Reset) && now.since(self.powered_on) > RESET_EVERY {
            self.powered_on = now;
            self.registers = [POWER_ON_CONFIG, 0, 0, 0, 0, 0];
            (self.configured, self.cycles) = (now, 0);
        }
        let config = self.registers[0];
        let time = |on: u16, code: u16| conversion_time(code & 0xf).mul_f64(self.pace) * on.into();
        let shunt_time = time(config & 1, config >> 3);
        let period = shunt_time + time(config >> 1 & 1, config >> 7);
        if period.is_zero() {
            return Ok(());
        }
        let most = if config & 0b100 == 0 { 1 } else { u64::MAX };
        let cycles = most.min((now.since(self.configured).as_nanos() / period.as_nanos()) as u64);
        let start = self.configured + Duration::from_nanos(period.as_nanos() as u64 * cycles);
        if cycles > self.cycles {
            self.cycles = cycles;
            let switched = start - period + shunt_time;
            self.convert_shunt(start - period..switched)?;
            self.convert_bus(switched..start)?;
            self.multiply();
        }
        // The datasheet does not say whether the shunt register waits for the cycle's end. The
        // harder case for a driver is that it does not.
        if cycles < most && start + shunt_time <= now {
            self.convert_shunt(start..start + shunt_time)?;
        }
        Ok(())
    }

    fn convert_shunt(&mut self, window: Range<Stamp<WireClock>>) -> io::Result<()> {
        let top = f64::from(4000 << (self.registers[0] >> 11 & 0b11));
        let errors = self.errors;
        let shunt = self.shunt;
        // The converter saturates before the chip averages, so a short overload only reads low.
        let counts = self
            .mean(window, |amps| (errors.shunt_volts(amps * shunt.0) / 10e-6).clamp(-top, top))?;
        if let Some(counts) = counts {
            let is_saturated = counts.abs().round() >= top;
            let noise = if is_saturated { 0.0 } else { errors.noise(&mut self.noise) };
            self.registers[1] = (counts + noise).round() as i16 as u16;
        }
        Ok(())
    }

    fn convert_bus(&mut self, window: Range<Stamp<WireClock>>) -> io::Result<()> {
        let ohms = self.supply_ohms();
        if let Some(volts) = self.mean(window, |amps| SUPPLY_VOLTS - amps * ohms)? {
            let counts = self.errors.bus_volts(volts) / 0.004 + self.errors.noise(&mut self.noise);
            self.registers[2] = (counts.round() as u16) << 3;
        }
        Ok(())
    }

    /// All the resistance between the supply and the stick.
    fn supply_ohms(&self) -> f64 {
        let cable = if self.flaw == Some(Flaw::Sag) { THIN_CABLE } else { self.load.cable() };
        self.shunt.0 + cable.0
    }

    fn multiply(&mut self) {
        let [_, shunt, bus, _, _, calibration] = self.registers;
        let (current, power) = products(shunt, bus, calibration);
        let overflow = i16::try_from(current).is_err() || u16::try_from(power).is_err();
        self.registers[2] = bus & !0b11 | 0b10 | u16::from(overflow);
        self.registers[3] = power as u16;
        self.registers[4] = current as u16;
    }

    /// The mean of a function of the current. `None` for the empty window of a channel that is off.
    fn mean(
        &mut self,
        window: Range<Stamp<WireClock>>,
        of: impl Fn(f64) -> f64,
    ) -> io::Result<Option<f64>> {
        if window.is_empty() {
            return Ok(None);
        }
        let ohms = self.supply_ohms();
        // The stick draws its power at its own side of the shunt: P = (V - IR) I.
        let at_power = |watts: f64| {
            let root = (SUPPLY_VOLTS.powi(2) - 4.0 * ohms * watts).max(0.0).sqrt();
            of((SUPPLY_VOLTS - root) / (2.0 * ohms))
        };
        let mut area = 0.0;
        let mut until = window.end;
        let steps = self.load.steps()?;
        for step in steps[..steps.partition_point(|step| step.at < window.end)].iter().rev() {
            area += at_power(step.power.0) * until.since(step.at.max(window.start)).as_secs_f64();
            until = step.at;
            if until <= window.start {
                break;
            }
        }
        area += at_power(0.0) * until.since(window.start).as_secs_f64();
        Ok(Some(area / window.end.since(window.start).as_secs_f64()))
    }

    fn store(&mut self, value: u16, now: Stamp<WireClock>) {
        match self.pointer {
            0 if value & 0x8000 != 0 => self.registers = [POWER_ON_CONFIG, 0, 0, 0, 0, 0],
            0 => {
                self.registers[0] = value;
                if value & 0b11 != 0 {
                    self.registers[2] &= !0b10;
                }
            }
            5 => self.registers[5] = value & !1,
            _ => {}
        }
        if self.pointer == 0 {
            (self.configured, self.cycles) = (now, 0);
        }
    }
}

/// The current and power registers, before they are cut to 16 bits.
pub(super) fn products(shunt: u16, bus: u16, calibration: u16) -> (i64, i64) {
    let current = i64::from(shunt as i16) * i64::from(calibration) / 4096;
    (current, current.abs() * i64::from(bus >> 3) / 5000)
}

fn conversion_time(code: u16) -> Duration {
    let micros = match code {
        0..8 => [84, 148, 276, 532][usize::from(code & 3)],
        _ => 532 << (code & 7),
    };
    Duration::from_micros(micros)
}

impl<L: Load> Registers for ChipModel<L> {
    fn read(&mut self, register: u8) -> io::Result<u16> {
        self.receive(&[register])?;
        self.send().map(u16::from_be_bytes)
    }

    fn write(&mut self, register: u8, value: u16) -> io::Result<()> {
        let [high, low] = value.to_be_bytes();
        self.receive(&[register, high, low])
    }
}
