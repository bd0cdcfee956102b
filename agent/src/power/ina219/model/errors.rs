//! How one INA219 and its shunt differ from ideal ones.

use fastrand::Rng;

/// The default is an ideal chip.
#[derive(Clone, Copy, Debug, Default)]
pub struct ChipErrors {
    /// The shunt's resistance over its nominal one, less 1, at 25 °C.
    pub shunt: f64,
    /// The share by which each channel reads high, at 25 °C.
    pub shunt_gain: f64,
    pub bus_gain: f64,
    /// What the room's temperature adds to each of those three.
    pub shunt_drift: f64,
    pub shunt_gain_drift: f64,
    pub bus_gain_drift: f64,
    pub shunt_offset_volts: f64,
    pub bus_offset_volts: f64,
    /// The most that noise adds to one sample, in steps of its register.
    pub noise_steps: f64,
}

impl ChipErrors {
    /// A chip of grade A with a 1% shunt, in a room of 15 to 35 °C. Each error lies anywhere within
    /// its limit. The drifts of the shunt, the bus's offset and the noise are invented.
    pub fn drawn(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        Self {
            shunt: within(0.01, &mut random),
            shunt_gain: within(0.005, &mut random),
            bus_gain: within(0.005, &mut random),
            shunt_drift: within(0.001, &mut random),
            shunt_gain_drift: within(0.001, &mut random),
            bus_gain_drift: within(0.001, &mut random),
            shunt_offset_volts: within(200e-6, &mut random),
            bus_offset_volts: within(2e-3, &mut random),
            noise_steps: 1.0,
        }
    }

    /// What the shunt's converter sees, given the voltage that an ideal shunt would have across it.
    pub(super) fn shunt_volts(&self, ideal: f64) -> f64 {
        let across = ideal * (1.0 + self.shunt + self.shunt_drift);
        across * (1.0 + self.shunt_gain + self.shunt_gain_drift) + self.shunt_offset_volts
    }

    pub(super) fn bus_volts(&self, ideal: f64) -> f64 {
        ideal * (1.0 + self.bus_gain + self.bus_gain_drift) + self.bus_offset_volts
    }

    /// In steps of a register.
    pub(super) fn noise(&self, random: &mut Rng) -> f64 {
        within(self.noise_steps, random)
    }
}

fn within(limit: f64, random: &mut Rng) -> f64 {
    limit * (2.0 * random.f64() - 1.0)
}
