//! What the verdict and the logs need of a test's queries, in four bytes for each.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::early_stopping::allowed_over;
use crate::scenario::Scenario;
use crate::time::seconds;
use crate::verdict::{Timing, rank};

const REPORTED_PERCENTILES: [f64; 6] = [0.50, 0.90, 0.95, 0.97, 0.99, 0.999];

pub(crate) struct Digest {
    pub last: Timing,
    /// In nanoseconds.
    pub latencies: Sorted,
    /// The ticks that each query of PeriodicMultiStream took up: 1 if it caused no skip. That is how
    /// far the next query was put off, or for the last, how far one would have been.
    pub intervals: Sorted,
}

/// Whole numbers in order: for each upper half, the lower halves.
#[derive(Default)]
pub(crate) struct Sorted(BTreeMap<u32, Vec<u32>>);

impl Digest {
    /// `None` without a query.
    pub fn new(scenario: Scenario, queries: impl IntoIterator<Item = Timing>) -> Option<Self> {
        let is_ticked = matches!(scenario, Scenario::PeriodicMultiStream { .. });
        let ticks = |span| is_ticked.then(|| seconds(span) * scenario.nominal_rate());
        let (mut latencies, mut intervals, mut last) =
            (Sorted::default(), Sorted::default(), None::<Timing>);
        for query in queries {
            latencies.push(nanos(query.latency()));
            let put_off =
                last.replace(query).map(|last| query.scheduled.saturating_sub(last.scheduled));
            put_off
                .and_then(ticks)
                .into_iter()
                .for_each(|taken| intervals.push(taken.round() as u64));
        }
        let last = last?;
        ticks(last.latency()).into_iter().for_each(|taken| intervals.push(taken.ceil() as u64));
        Some(Self { last, latencies: latencies.sort(), intervals: intervals.sort() })
    }

    pub fn count(&self) -> u64 {
        self.latencies.count()
    }
}

impl Sorted {
    pub fn of_latencies(latencies: impl IntoIterator<Item = Duration>) -> Self {
        let mut all = Self::default();
        latencies.into_iter().for_each(|latency| all.push(nanos(latency)));
        all.sort()
    }

    pub fn count(&self) -> u64 {
        self.0.values().map(|lower| lower.len() as u64).sum()
    }

    pub fn count_over(&self, bound: u64) -> u64 {
        self.values().rev().take_while(|&value| value > bound).count() as u64
    }

    /// As [`crate::percentile`], or 0.
    pub fn at(&self, share: f64) -> u64 {
        self.get(rank(self.count() as usize, share))
            .or(self.values().next_back())
            .unwrap_or_default()
    }

    /// The early-stopping estimate of a percentile, and how many values it discards as lying beyond.
    pub fn estimate(&self, percentile: f64) -> Option<(u64, u64)> {
        let over = allowed_over(percentile, self.count())?;
        Some((self.get((self.count() - over) as usize)?, over - 1))
    }

    pub fn mean(&self) -> u64 {
        let sum: u128 = self.values().map(u128::from).sum();
        sum.checked_div(self.count().into()).unwrap_or_default() as u64
    }

    /// The least, the most and the mean.
    pub fn range(&self) -> [u64; 3] {
        [self.at(0.0), self.at(1.0), self.mean()]
    }

    /// Each with its label, such as `99.90`.
    pub fn percentiles(&self) -> [(String, u64); 6] {
        REPORTED_PERCENTILES.map(|share| (format!("{:.2}", share * 100.0), self.at(share)))
    }

    fn get(&self, mut rank: usize) -> Option<u64> {
        for (&upper, lower) in &self.0 {
            match lower.get(rank) {
                Some(&lower) => return Some(join(upper, lower)),
                None => rank -= lower.len(),
            }
        }
        None
    }

    fn values(&self) -> impl DoubleEndedIterator<Item = u64> {
        self.0.iter().flat_map(|(&upper, lower)| lower.iter().map(move |&lower| join(upper, lower)))
    }

    fn push(&mut self, value: u64) {
        self.0.entry((value >> u32::BITS) as u32).or_default().push(value as u32);
    }

    fn sort(mut self) -> Self {
        self.0.values_mut().for_each(|lower| lower.sort_unstable());
        self
    }
}

fn join(upper: u32, lower: u32) -> u64 {
    u64::from(upper) << u32::BITS | u64::from(lower)
}

pub(crate) fn nanos(span: Duration) -> u64 {
    span.as_nanos().try_into().unwrap_or(u64::MAX)
}

#[test]
fn latencies_beyond_four_seconds_keep_their_order() {
    let given = [9_000, 1, 4_294, 4_295, 60_000, 8_590, 2, 4_296, 3, 8_589];
    let sorted = Sorted::of_latencies(given.map(Duration::from_millis));
    let want = [(0.0, 1), (0.3, 4_294), (0.4, 4_295), (0.6, 8_589), (0.7, 8_590), (1.0, 60_000)];
    for (share, millis) in want {
        assert_eq!(sorted.at(share), millis * 1_000_000, "{share}");
    }
    assert_eq!((sorted.count_over(4_295_000_000), sorted.mean()), (5, 9_907_000_000));
}
