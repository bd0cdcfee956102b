//! The values for an INA219's configuration register, and the errors of the resulting readings.
//!
//! The chip's shunt register has the voltage across the shunt resistor, which gives the current.
//! Its bus register has the voltage of the supply. A count is one unit of a register's value.

use wattrig_types::{Calibration, GainLimit, Ohms, SensorSpec, nanos};

use super::schedule::Schedule;

pub const SHUNT_VOLTS_PER_COUNT: f64 = 10e-6;
pub const BUS_VOLTS_PER_COUNT: f64 = 4e-3;
/// The top of the shunt register's widest range. A narrower range is never used: it has the same
/// resolution, and would cut off short peaks before the chip averages them.
pub const MAX_SHUNT_COUNT: i16 = 32_000;
pub const MAX_SHUNT_VOLTS: f64 = MAX_SHUNT_COUNT as f64 * SHUNT_VOLTS_PER_COUNT;
/// The worst offset of the shunt voltage in the widest range, for the usual version, the INA219A.
pub const MAX_OFFSET_VOLTS: f64 = 200e-6;

/// Selects the ranges 320 mV (shunt) and 32 V (bus). The 16 V range has no finer resolution.
const WIDEST_RANGES: u16 = 0b111 << 11;
/// The bit positions of the settings of the analog-to-digital converter (ADC) for each voltage.
const BUS_ADC_SHIFT: u16 = 7;
const SHUNT_ADC_SHIFT: u16 = 3;
const MODE_SHUNT_ONCE: u16 = 0b001;
const MODE_BOTH_ONCE: u16 = 0b011;
const MODE_SHUNT_CONTINUOUS: u16 = 0b101;

/// The configuration that starts a spot reading: one short conversion of each voltage.
pub(super) const SPOT_READING_CONFIG: u16 = config_value(/* no averaging */ 0, MODE_BOTH_ONCE);

#[derive(Clone, Copy, Debug)]
pub struct ChipSetup {
    pub shunt: Ohms,
    pub schedule: Schedule, // How many conversions a reading averages, and when the chip is read.
}

impl ChipSetup {
    /// Returns the configuration that starts to average the current, once or continuously.
    pub(super) fn averaging_config(&self) -> u16 {
        let is_continuous = self.schedule.is_continuous();
        let mode = if is_continuous { MODE_SHUNT_CONTINUOUS } else { MODE_SHUNT_ONCE };
        config_value(self.schedule.averaging.log2_conversions, mode)
    }

    /// Describes the readings. `shunt_tolerance` is the worst relative error of the resistance.
    pub fn spec(&self, shunt_tolerance: f64, calibration: Option<&Calibration>) -> SensorSpec {
        let Self { shunt, schedule } = *self;
        let full_scale_a = MAX_SHUNT_VOLTS / shunt.0;
        let mut description =
            format!("INA219, {shunt}, up to {full_scale_a:.2} A, {}", schedule.averaging);
        let mut gain_limits = GainLimit::of_ina219(shunt_tolerance); // The gain error, by cause.
        let mut offset_volts = MAX_OFFSET_VOLTS;
        if let Some(calibration) = calibration {
            description += &format!(", calibrated on {}", calibration.date);
            gain_limits = GainLimit::of_calibrated_ina219(shunt_tolerance, calibration);
            // A calibration removes the offset, to within one count of the shunt register.
            offset_volts = SHUNT_VOLTS_PER_COUNT;
        }
        SensorSpec {
            description,
            period_ns: nanos(schedule.period()),
            gain_error: GainLimit::worst_total(&gain_limits),
            gain_limits,
            offset_error_a: offset_volts / shunt.0, // Of the current, in amperes.
            offset_error_v: BUS_VOLTS_PER_COUNT / 2.0, // Of the supply's voltage.
            full_scale_a,
            shunt: Some(shunt),
            shunt_tolerance: Some(shunt_tolerance),
            calibration: calibration.cloned(),
            ..SensorSpec::default()
        }
    }
}

const fn config_value(log2_shunt_conversions: u16, mode: u16) -> u16 {
    let bus_adc = adc_setting(0) << BUS_ADC_SHIFT;
    let shunt_adc = adc_setting(log2_shunt_conversions) << SHUNT_ADC_SHIFT;
    WIDEST_RANGES | bus_adc | shunt_adc | mode
}

/// Returns the datasheet's code for the mean of 2^`log2_conversions` conversions of 12 bits.
const fn adc_setting(log2_conversions: u16) -> u16 {
    if log2_conversions == 0 { 0b0011 } else { 0b1000 | log2_conversions }
}
