//! Percentiles of latencies, picked as MLPerf's LoadGen picks them: with no interpolation.

use std::collections::BTreeMap;

use crate::early_stopping::max_queries_above;

/// The percentiles that LoadGen's logs list.
const REPORTED_PERCENTILES: [f64; 6] = [0.50, 0.90, 0.95, 0.97, 0.99, 0.999];

/// Returns the value at `share` (0 to 1) of the way through `sorted`, with no interpolation, as in
/// LoadGen. Returns `None` if there are no values.
pub fn percentile<T: Copy>(sorted: &[T], share: f64) -> Option<T> {
    sorted.get(percentile_index(sorted.len(), share)).or(sorted.last()).copied()
}

/// The index of a percentile among `count` sorted values.
pub(crate) fn percentile_index(count: usize, share: f64) -> usize {
    (count as f64 * share) as usize
}

/// A sorted list of 64-bit numbers that uses four bytes per number. The numbers are grouped by
/// their upper 32 bits, and each group stores only the lower 32 bits.
#[derive(Default)]
pub(crate) struct SortedValues(BTreeMap<u32, Vec<u32>>);

/// A value that is at least the true percentile, with 99% confidence.
pub(crate) struct EarlyStoppingEstimate {
    pub value: u64,
    /// How many of the highest values were discarded. `value` is the highest that remains.
    pub discarded: u64,
}

impl FromIterator<u64> for SortedValues {
    fn from_iter<I: IntoIterator<Item = u64>>(values: I) -> Self {
        let mut list = Self::default();
        values.into_iter().for_each(|value| list.push_unsorted(value));
        list.sorted()
    }
}

impl SortedValues {
    /// Call [`Self::sorted`] after the last value.
    pub fn push_unsorted(&mut self, value: u64) {
        self.0.entry((value >> u32::BITS) as u32).or_default().push(value as u32);
    }

    pub fn sorted(mut self) -> Self {
        self.0.values_mut().for_each(|group| group.sort_unstable());
        self
    }

    pub fn count(&self) -> u64 {
        self.0.values().map(|group| group.len() as u64).sum()
    }

    pub fn count_above(&self, bound: u64) -> u64 {
        self.values().rev().take_while(|&value| value > bound).count() as u64
    }

    /// Like the function [`percentile`], but returns 0 if there are no values.
    pub fn percentile(&self, share: f64) -> u64 {
        let index = percentile_index(self.count() as usize, share);
        self.get(index).or(self.values().next_back()).unwrap_or_default()
    }

    /// Returns the nth highest value, where n is the most values that early stopping allows above
    /// the true percentile `share`. Returns `None` if there are too few values.
    pub fn early_stopping_estimate(&self, share: f64) -> Option<EarlyStoppingEstimate> {
        let n = max_queries_above(share, self.count())?;
        let value = self.get((self.count() - n) as usize)?;
        Some(EarlyStoppingEstimate { value, discarded: n - 1 })
    }

    pub fn mean(&self) -> u64 {
        let sum: u128 = self.values().map(u128::from).sum();
        sum.checked_div(self.count().into()).unwrap_or_default() as u64
    }

    pub fn min_max_mean(&self) -> [(&'static str, u64); 3] {
        [("Min", self.percentile(0.0)), ("Max", self.percentile(1.0)), ("Mean", self.mean())]
    }

    /// The percentiles for the logs, each with its label, such as `99.90`.
    pub fn reported_percentiles(&self) -> [(String, u64); 6] {
        REPORTED_PERCENTILES.map(|share| (format!("{:.2}", share * 100.0), self.percentile(share)))
    }

    fn get(&self, mut index: usize) -> Option<u64> {
        for (&upper, group) in &self.0 {
            match group.get(index) {
                Some(&lower) => return Some(join_halves(upper, lower)),
                None => index -= group.len(),
            }
        }
        None
    }

    fn values(&self) -> impl DoubleEndedIterator<Item = u64> {
        let groups = self.0.iter();
        groups.flat_map(|(&upper, group)| group.iter().map(move |&lower| join_halves(upper, lower)))
    }
}

fn join_halves(upper: u32, lower: u32) -> u64 {
    u64::from(upper) << u32::BITS | u64::from(lower)
}

#[test]
fn latencies_that_exceed_32_bits_of_nanoseconds_keep_their_order() {
    let given_ms = [9_000, 1, 4_294, 4_295, 60_000, 8_590, 2, 4_296, 3, 8_589];
    let sorted = SortedValues::from_iter(given_ms.map(|millis| millis * 1_000_000));
    let want = [(0.0, 1), (0.3, 4_294), (0.4, 4_295), (0.6, 8_589), (0.7, 8_590), (1.0, 60_000)];
    for (share, millis) in want {
        assert_eq!(sorted.percentile(share), millis * 1_000_000, "{share}");
    }
    assert_eq!((sorted.count_above(4_295_000_000), sorted.mean()), (5, 9_907_000_000));
}
