//! The sensor kind `sim:ina219`: the real INA219 driver on a simulated chip. The chip measures a
//! simulated USB accelerator, which logs its power to a file. That file is called the wire.

use std::path::PathBuf;

use serde::Deserialize;
use wattrig_types::Fault;
use wattrig_types::number::Whole;

use super::model::{ChipErrors, ChipModel, InjectedFault, WireLoad};
use super::sensor::{ChipConfig, open_chip};
use crate::power::accuracy::{MAX_PERCENT, to_fraction};
use crate::power::config::{OpenContext, keys_of};
use crate::power::sensor::{OpenResult, SensorKind};

pub const KIND: SensorKind =
    SensorKind { name: "sim:ina219", keys: &[keys_of::<Config>, keys_of::<ChipConfig>], open };

#[derive(Deserialize)]
struct Config {
    wire: PathBuf,
    seed: Option<Whole<u64>>, // For the chip's random errors. `Whole` also accepts `2.0` and `2e3`.
    /// Makes the chip ideal, except that it reads the current too high by this much.
    gain_error_percent: Option<f64>,
    fault: Option<InjectedFault>,
}

fn open(context: &mut OpenContext) -> OpenResult {
    let config: Config = context.config()?;
    let min_percent = -MAX_PERCENT;
    let gain_error = to_fraction("gain_error_percent", config.gain_error_percent, min_percent)?;
    let errors = match (gain_error, config.seed) {
        (None, None) => ChipErrors::random(seed_from_name(context.sensor_name)),
        (None, Some(Whole(seed))) => ChipErrors::random(seed),
        (Some(shunt_gain), None) => ChipErrors { shunt_gain, ..ChipErrors::default() },
        (Some(_), Some(_)) => {
            let message = "`seed` gives random errors, but `gain_error_percent` gives a fixed one";
            return Err(Fault::new(message, "give only one of the two"));
        }
    };
    let wire = context.resolve(config.wire);
    let bus_location = None; // A simulated chip is on no I2C bus.
    open_chip(context, bus_location, move |shunt| {
        let mut model = ChipModel::new(WireLoad::new(&wire), shunt);
        model.errors = errors;
        model.injected_fault = config.fault;
        Ok(model)
    })
}

/// Derives a seed from the sensor's name, so that the chips of one lab have different errors.
fn seed_from_name(name: &str) -> u64 {
    name.bytes().fold(0, |seed: u64, byte| seed.rotate_left(8) ^ u64::from(byte))
}
