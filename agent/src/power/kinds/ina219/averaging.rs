//! The key `averaging`: how many samples of its analog-to-digital converter (ADC) an INA219
//! averages into one result.

use std::fmt;
use std::time::Duration;

use serde::Deserialize;

/// The typical time of one ADC sample. The datasheet's averaging times are rounded multiples of it.
pub const ADC_SAMPLE_TIME: Duration = Duration::from_micros(532);
/// A spot reading is one ADC sample of the current, and then one of the voltage.
pub(super) const SPOT_READING_TIME: Duration = ADC_SAMPLE_TIME.saturating_mul(2);

/// `8x/1x` means 8 ADC samples for the current and 1 for the voltage. The agent ignores the second
/// number and always uses 1, because an averaged voltage would hide short dips.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Averaging {
    /// The base-2 logarithm of the number of ADC samples in one reading of the electric current.
    pub(super) log2_conversions: u16,
}

impl Averaging {
    /// `8x/1x`, the least averaging that the agent chooses when the key is not set.
    pub(super) const MIN_AUTOMATIC: Self = Self { log2_conversions: 3 };
    /// `128x/1x`, the most that the chip can average.
    pub(super) const MAX: Self = Self { log2_conversions: 7 };

    /// Returns the typical time for which the chip averages the current through its shunt resistor.
    pub fn window_length(self) -> Duration {
        ADC_SAMPLE_TIME * (1 << self.log2_conversions)
    }
}

impl TryFrom<String> for Averaging {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        let halves = text.split_once('/');
        match halves.map(|(current, voltage)| (parse_log2(current), parse_log2(voltage))) {
            Some((Some(log2_conversions), Some(_))) => Ok(Self { log2_conversions }),
            _ => Err(format!(
                "`{text}` is not two counts such as \"8x/1x\": the first is for the current, the \
                 second for the voltage, and each is 1, 2, 4 … or 128"
            )),
        }
    }
}

/// Parses a count such as `8x`, and returns its base-2 logarithm if that is a whole number.
fn parse_log2(count: &str) -> Option<u16> {
    let count: u8 = count.trim().trim_end_matches(['x', 'X', '×']).parse().ok()?;
    count.is_power_of_two().then(|| count.ilog2() as u16)
}

impl fmt::Display for Averaging {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x/1x", 1 << self.log2_conversions)
    }
}
