//! The chip's configuration words, and what its readings are worth.

use wattrig_types::{Calibration, GainLimit, Ohms, SensorSpec, nanos};

use super::Schedule;

/// The shunt register's step.
pub const SHUNT_VOLTS_PER_COUNT: f64 = 10e-6;
pub const BUS_VOLTS_PER_COUNT: f64 = 4e-3;
/// The top of the widest range. A narrower one has the same step, and would cut off short peaks
/// before the chip averages them, so it is never used.
pub const TOP_COUNT: i16 = 32_000;
pub const TOP_VOLTS: f64 = TOP_COUNT as f64 * SHUNT_VOLTS_PER_COUNT;
/// Grade A's worst offset in the widest range.
pub const OFFSET_VOLTS: f64 = 200e-6;

/// 32 V for the bus, which has the same 4 mV step as 16 V, and 320 mV for the shunt.
const WIDEST_RANGES: u16 = 0b111 << 11;
const SHUNT_ONCE: u16 = 0b001;
const BOTH_ONCE: u16 = 0b011;
const SHUNT_CONTINUOUSLY: u16 = 0b101;

/// The configuration that starts a probe.
pub(super) const PROBE_WORD: u16 = config_word(0, BOTH_ONCE);

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub shunt: Ohms,
    pub schedule: Schedule,
}

impl Setup {
    /// The configuration that starts a window, or a continuous series of them.
    pub(super) fn window_word(&self) -> u16 {
        let mode = if self.schedule.is_continuous() { SHUNT_CONTINUOUSLY } else { SHUNT_ONCE };
        config_word(self.schedule.averaging.log2, mode)
    }

    pub fn spec(&self, shunt_tolerance: f64, calibration: Option<&Calibration>) -> SensorSpec {
        let Self { shunt, schedule } = *self;
        let full_scale_a = TOP_VOLTS / shunt.0;
        let mut description =
            format!("INA219, {shunt}, up to {full_scale_a:.2} A, {}", schedule.averaging);
        let mut gain_limits = GainLimit::of_ina219(shunt_tolerance);
        let mut offset_volts = OFFSET_VOLTS;
        if let Some(calibration) = calibration {
            description += &format!(", calibrated on {}", calibration.date);
            gain_limits = GainLimit::of_calibrated_ina219(
                shunt_tolerance,
                calibration.current_accuracy_percent / 100.0,
                calibration.voltage_accuracy_percent / 100.0,
            );
            // Each of the two loads is read to within a step.
            offset_volts = SHUNT_VOLTS_PER_COUNT;
        }
        SensorSpec {
            description,
            period_ns: nanos(schedule.period()),
            gain_error: GainLimit::worst(&gain_limits),
            gain_limits,
            offset_error_a: offset_volts / shunt.0,
            offset_error_v: BUS_VOLTS_PER_COUNT / 2.0,
            full_scale_a,
            shunt: Some(shunt),
            shunt_tolerance: Some(shunt_tolerance),
            calibration: calibration.cloned(),
            ..SensorSpec::default()
        }
    }
}

const fn config_word(shunt_log2: u16, mode: u16) -> u16 {
    WIDEST_RANGES | adc_code(0) << 7 | adc_code(shunt_log2) << 3 | mode
}

/// The setting of a converter that averages two to the power of `log2` samples of 12 bits.
const fn adc_code(log2: u16) -> u16 {
    if log2 == 0 { 0b0011 } else { 0b1000 | log2 }
}
