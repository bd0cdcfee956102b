//! How a simulated INA219 and its shunt resistor differ from ideal ones.
//!
//! The chip has two channels. The shunt channel measures the voltage across the shunt, which gives
//! the current. The bus channel measures the voltage of the supply.

use fastrand::Rng;

/// The default is an ideal chip.
#[derive(Clone, Copy, Debug, Default)]
pub struct ChipErrors {
    /// The fraction by which the shunt's resistance exceeds its nominal value, at 25 °C.
    pub resistance_error: f64,
    /// The fraction by which each channel reads too high, at 25 °C.
    pub shunt_gain: f64,
    pub bus_gain: f64,
    /// What is added to each of the three above because the chip is not at 25 °C. Not per degree.
    pub resistance_drift: f64,
    pub shunt_gain_drift: f64,
    pub bus_gain_drift: f64,
    pub shunt_offset_volts: f64,
    pub bus_offset_volts: f64,
    /// The most that noise adds to one result. A count is one step of the register's lowest bit.
    pub noise_counts: f64,
}

impl ChipErrors {
    /// Returns random errors within the INA219A datasheet's limits at 15 to 35 °C, with a 1% shunt.
    /// The limits of `resistance_drift`, `bus_offset_volts` and noise are our own assumptions.
    pub fn random(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        Self {
            resistance_error: plus_or_minus(0.01, &mut random),
            shunt_gain: plus_or_minus(0.005, &mut random),
            bus_gain: plus_or_minus(0.005, &mut random),
            resistance_drift: plus_or_minus(0.001, &mut random),
            shunt_gain_drift: plus_or_minus(0.001, &mut random),
            bus_gain_drift: plus_or_minus(0.001, &mut random),
            shunt_offset_volts: plus_or_minus(200e-6, &mut random),
            bus_offset_volts: plus_or_minus(2e-3, &mut random),
            noise_counts: 1.0,
        }
    }

    /// Returns what the shunt channel measures, given the voltage across an ideal shunt.
    pub(super) fn shunt_volts(&self, ideal_volts: f64) -> f64 {
        let true_volts = ideal_volts * (1.0 + self.resistance_error + self.resistance_drift);
        true_volts * (1.0 + self.shunt_gain + self.shunt_gain_drift) + self.shunt_offset_volts
    }

    /// Returns what the bus channel measures, given the true voltage.
    pub(super) fn bus_volts(&self, true_volts: f64) -> f64 {
        true_volts * (1.0 + self.bus_gain + self.bus_gain_drift) + self.bus_offset_volts
    }

    /// Returns the noise of one result, in counts of its register.
    pub(super) fn noise(&self, random: &mut Rng) -> f64 {
        plus_or_minus(self.noise_counts, random)
    }
}

/// Returns a uniform random number between `-limit` and `limit`.
fn plus_or_minus(limit: f64, random: &mut Rng) -> f64 {
    limit * (2.0 * random.f64() - 1.0)
}
