//! How many samples the chip averages into one result.

use std::fmt;
use std::time::Duration;

use serde::Deserialize;

/// The typical time of one sample. The datasheet's times for averages are its multiples, rounded.
pub const SAMPLE_TIME: Duration = Duration::from_micros(532);

/// One sample of the current, and then one of the voltage.
pub(super) const PROBE_TIME: Duration = SAMPLE_TIME.saturating_mul(2);

/// It is written `8x/1x`: the samples in a window of the current, and then those in a reading of the
/// voltage. The second is always 1, whatever is asked: an averaged voltage would hide the load's dips.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Averaging {
    /// A window has two to the power of this many samples.
    pub(super) log2: u16,
}

impl Averaging {
    /// From `8x/1x` to `128x/1x`.
    pub(super) fn usual() -> impl DoubleEndedIterator<Item = Self> {
        (3..8).map(|log2| Self { log2 })
    }

    pub fn shunt_time(self) -> Duration {
        SAMPLE_TIME * (1 << self.log2)
    }
}

impl TryFrom<String> for Averaging {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        let parsed = text.split_once('/').and_then(|(shunt, bus)| log2(shunt).zip(log2(bus)));
        parsed.map(|(log2, _)| Self { log2 }).ok_or_else(|| {
            format!(
                "`{text}` is not two counts of 1, 2, 4 … 128, shunt then bus, such as \"8x/1x\""
            )
        })
    }
}

fn log2(count: &str) -> Option<u16> {
    let count: u8 = count.trim().trim_end_matches(['x', 'X', '×']).parse().ok()?;
    count.is_power_of_two().then(|| count.ilog2() as u16)
}

impl fmt::Display for Averaging {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x/1x", 1 << self.log2)
    }
}
