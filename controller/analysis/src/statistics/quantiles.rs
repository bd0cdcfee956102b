//! Medians and other quantiles, of lists that may be too long for memory.

use std::time::Duration;

use wattrig_types::nanos;

use crate::spool::Spool;

/// A list of this length or more is sorted in a temporary file.
const MAX_VALUES_IN_MEMORY: usize = 1 << 20;

/// For an even count, the median is the higher of the two middle values.
pub fn median(times: impl IntoIterator<Item = Duration>) -> Option<Duration> {
    let middle = at_rank(times.into_iter().map(nanos), |count| count / 2)?;
    Some(Duration::from_nanos(middle as u64))
}

/// Returns the value at the position `share * (count - 1)`, rounded down, in sorted order.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let keys = values.into_iter().map(|value| flip_if_negative(value.to_bits() as i64));
    let key = at_rank(keys, |count| ((count - 1) as f64 * share) as usize)?;
    Some(f64::from_bits(flip_if_negative(key) as u64))
}

/// For an even number of values, the median is midway between the two middle values.
pub fn midpoint_median(values: &[f64]) -> Option<f64> {
    let upper_middle = -quantile(values.iter().map(|value| -value), 0.5)?;
    Some(quantile(values.iter().copied(), 0.5)?.midpoint(upper_middle))
}

/// Turns a float's bits into an integer that sorts as the float does. A second call undoes that.
fn flip_if_negative(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

/// `rank` receives the number of values, and returns the wanted position in sorted order.
fn at_rank(mut values: impl Iterator<Item = i64>, rank: impl Fn(usize) -> usize) -> Option<i64> {
    let mut in_memory: Vec<i64> = values.by_ref().take(MAX_VALUES_IN_MEMORY).collect();
    match in_memory.len() {
        0 => None,
        count @ ..MAX_VALUES_IN_MEMORY => Some(*in_memory.select_nth_unstable(rank(count)).1),
        _ => {
            let SortedIntegers(sorted) = in_memory.into_iter().chain(values).collect();
            sorted.get(rank(sorted.len())).map(|[value]| value)
        }
    }
}

/// A `Spool<1>` is a compressed list, with 1 number per entry. It moves to the disk if it is long.
pub(crate) struct SortedIntegers(Spool<1>);

impl FromIterator<i64> for SortedIntegers {
    fn from_iter<I: IntoIterator<Item = i64>>(values: I) -> Self {
        Self(Spool::sorted(values.into_iter().map(|value| [value])))
    }
}

impl SortedIntegers {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Uses the position `share * count`, rounded down, as MLPerf's LoadGen does for latencies.
    pub fn quantile(&self, share: f64) -> Option<i64> {
        let rank = (self.count() as f64 * share) as usize;
        self.0.get(rank.min(self.count().checked_sub(1)?)).map(|[value]| value)
    }

    pub fn sum(&self) -> i128 {
        self.0.iter().map(|[value]| i128::from(value)).sum()
    }
}

#[test]
fn a_quantile_is_the_same_in_memory_and_on_the_disk() {
    for count in [5, 2 * MAX_VALUES_IN_MEMORY + 1] {
        // The values go from -count / 4 to count / 4 in steps of 0.5. The prime 7919 shuffles them.
        let shuffled = (0..count).map(|n| (n * 7919 % count) as f64);
        let values = shuffled.map(|n| (n - (count / 2) as f64) / 2.0);
        let quartile = (count / 4) as f64 / 2.0;
        assert_eq!(quantile(values.clone(), 0.25), Some(-quartile));
        assert_eq!(quantile(values, 0.75), Some(quartile));
    }
}
