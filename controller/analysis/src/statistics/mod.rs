//! General statistics: means, quantiles, correlations and 95% confidence intervals.

mod intervals;
mod moments;
mod paired;
mod quantiles;
mod random;

pub use intervals::{Ratio, bootstrap_margin, mean_interval, proportion_interval, student_t_95};
pub use moments::{JointMoments, Moments, correlation, mean, std_dev};
pub use paired::{Bootstrap, Difference, PairedCounts};
pub(crate) use quantiles::SortedIntegers;
pub use quantiles::{median, midpoint_median, quantile}; // Of [1, 2], the medians are 2 and 1.5.
pub use random::Shuffler;

/// The total length that some `(start, end)` ranges cover. They must be sorted by their starts.
pub fn union_length(ranges: impl IntoIterator<Item = (i64, i64)>) -> i64 {
    let mut length = 0;
    let mut covered_until = i64::MIN;
    for (start, end) in ranges {
        length += (end - start.max(covered_until)).max(0);
        covered_until = covered_until.max(end);
    }
    length
}

#[test]
fn overlaps_count_once() {
    assert_eq!(union_length([(0, 10), (2, 4), (8, 12), (20, 30)]), 22);
}
