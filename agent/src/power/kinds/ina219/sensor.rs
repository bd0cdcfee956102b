//! The configuration keys and the reading loop that real and simulated INA219 sensors share.

use std::convert::Infallible;
use std::ops::RangeInclusive;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde::Deserialize;
use wattrig_proto::Clock;
use wattrig_types::{AgentClock, Amps, Calibration, Fault, Ohms, SensorSpec};

use super::averaging::Averaging;
use super::driver::{Ina219, measure_read_time};
use super::interface::Registers;
use super::schedule::Schedule;
use super::setup::{ChipSetup, MAX_SHUNT_VOLTS};
use crate::power::accuracy::shunt_tolerance;
use crate::power::config::OpenContext;
use crate::power::feed::Feed;
use crate::power::i2c::ChipLocation;
use crate::power::sensor::{OpenResult, Sensor};

const I2C_ADDRESSES: RangeInclusive<u16> = 0x40..=0x4f;
/// Values that differ by less than this fraction count as equal, since converting units rounds.
const ROUNDING_ERROR: f64 = 1e-9;

/// The keys that describe the chip itself, and not the bus that leads to it.
#[derive(Deserialize)]
pub(super) struct ChipConfig {
    shunt: Ohms,
    /// The highest current that the user expects. It is only checked against the chip's range.
    max_current: Option<Amps>,
    shunt_tolerance_percent: Option<f64>,
    averaging: Option<Averaging>,
    calibration: Option<Calibration>,
}

/// Checks the keys of [`ChipConfig`], and builds a sensor. A simulated chip has no `location`.
/// `connect` opens the bus. Its argument is the shunt, which only a simulated chip needs.
pub(super) fn open_chip<R: Registers>(
    context: &OpenContext,
    location: Option<ChipLocation>,
    connect: impl Fn(Ohms) -> Result<R, Fault> + Send + 'static,
) -> OpenResult {
    if let Some(ChipLocation { address, .. }) = location
        && !I2C_ADDRESSES.contains(&address)
    {
        let message = format!("no INA219 has the address {address:#04x}");
        return Err(Fault::new(message, "give an address from 0x40 to 0x4f, including the 0x"));
    }
    let config: ChipConfig = context.config()?;
    let shunt = config.shunt;
    check_shunt(shunt, config.max_current)?;
    let shunt_tolerance = shunt_tolerance(config.shunt_tolerance_percent)?;
    if let Some(calibration) = &config.calibration {
        check_calibration(calibration, shunt, shunt_tolerance)
            .map_err(|fault| fault.prefixed("`calibration`"))?;
    }
    Ok(Box::new(Ina219Sensor {
        location,
        connect,
        setup: ChipSetup { shunt, schedule: Schedule::new(config.averaging, Duration::ZERO)? },
        shunt_tolerance,
        calibration: config.calibration,
        averaging: config.averaging,
    }))
}

fn check_shunt(shunt: Ohms, max_current: Option<Amps>) -> Result<(), Fault> {
    if shunt.0 == 0.0 {
        let help = "give its resistance, such as \"0.1 ohm\" for a resistor marked R100";
        return Err(Fault::new("`shunt` is 0", help));
    }
    let Some(current) = max_current else { return Ok(()) };
    let shunt_volts = current.0 * shunt.0;
    if shunt_volts > MAX_SHUNT_VOLTS * (1.0 + ROUNDING_ERROR) {
        return Err(Fault::new(
            format!("{current} through a shunt of {shunt} gives {:.0} mV", shunt_volts * 1e3),
            "an INA219 reads up to 320 mV: fit a smaller shunt, or correct `max_current` or `shunt`",
        ));
    }
    Ok(())
}

fn check_calibration(calibration: &Calibration, shunt: Ohms, tolerance: f64) -> Result<(), Fault> {
    if calibration.date.parse::<jiff::civil::Date>().is_err() {
        let message = format!("`{}` is not a date", calibration.date);
        return Err(Fault::new(message, "write the year first, such as \"2026-12-31\""));
    }
    if (calibration.shunt.0 / shunt.0 - 1.0).abs() > ROUNDING_ERROR {
        let old_shunt = calibration.shunt;
        let message = format!("it was made with a shunt of {old_shunt}, and `shunt` is {shunt}");
        return Err(Fault::new(message, "remove it, and run `wattrig calibrate` again"));
    }
    calibration.check(tolerance) // Refuses numbers that a working sensor cannot give.
}

struct Ina219Sensor<C> {
    location: Option<ChipLocation>,
    connect: C,
    /// Its `schedule` times the conversions. It assumes a read time of 0 until `run` measures it.
    setup: ChipSetup,
    shunt_tolerance: f64, // A fraction, and not a percentage.
    calibration: Option<Calibration>,
    /// The conversions per reading. If unset, `run` chooses them, and later calls keep them.
    averaging: Option<Averaging>,
}

impl<R: Registers, C: Fn(Ohms) -> Result<R, Fault> + Send> Sensor for Ina219Sensor<C> {
    fn spec(&self) -> SensorSpec {
        let spec = self.setup.spec(self.shunt_tolerance, self.calibration.as_ref());
        SensorSpec { simulated: self.location.is_none(), ..spec }
    }

    fn run(&mut self, clock: Clock<AgentClock>, feed: &Feed) -> Result<Infallible, Fault> {
        let mut registers = (self.connect)(self.setup.shunt)?;
        let chips_on_bus =
            self.location.as_ref().map_or(1, |chip| chip.chips_on_bus.load(Ordering::Relaxed));
        // The chips share the I²C bus, so a read may have to wait for one read of each other chip.
        let read_time = measure_read_time(&mut registers, &clock)? * chips_on_bus;
        self.setup.schedule = Schedule::new(self.averaging, read_time)
            .map_err(|error| Fault::from(error).with_code(Fault::BUS_TOO_SLOW))?;
        self.averaging = Some(self.setup.schedule.averaging);
        feed.set_spec(self.spec()); // `feed` is the buffer that controllers read.
        // The driver varies its timing at random, so that it cannot always miss a regular peak.
        let mut driver = Ina219::start(registers, clock, self.setup, fastrand::Rng::new())?;
        let calibration = self.calibration.as_ref();
        loop {
            let reading = driver.next_reading()?;
            feed.push(calibration.map_or(reading, |calibration| reading.calibrated(calibration)));
        }
    }

    fn hardware_id(&self) -> Option<String> {
        self.location.as_ref().map(ChipLocation::hardware_id)
    }
}
