//! Means, medians and 95% intervals.

mod moments;
mod paired;

use std::time::Duration;

pub use moments::{JointMoments, Moments};
pub use paired::{Bootstrap, Contingency, Delta};
use rand_mt::Mt64;
use statrs::distribution::{ContinuousCDF, StudentsT};
use wattrig_types::nanos;

use crate::spool::Spool;

/// The normal distribution's 97.5th percentile.
const Z: f64 = 1.959_963_984_540_054;
const MAX_SELECTED_IN_MEMORY: usize = 1 << 20;

/// `None` if there are no values.
pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, n), x| (sum + x, n + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// The upper of the middle two, for an even count.
pub fn median(times: impl IntoIterator<Item = Duration>) -> Option<Duration> {
    let middle = select(times.into_iter().map(nanos), |count| count / 2)?;
    Some(Duration::from_nanos(middle as u64))
}

/// The value that this share of the others lie below.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let keys = values.into_iter().map(|value| flip_negative(value.to_bits() as i64));
    let key = select(keys, |count| ((count - 1) as f64 * share) as usize)?;
    Some(f64::from_bits(flip_negative(key) as u64))
}

/// Turns a float's bits into an integer that sorts as the float does, and back again.
fn flip_negative(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

/// The value at the `rank` for their count, were they sorted. A long list is sorted on the disk.
fn select(mut values: impl Iterator<Item = i64>, rank: impl Fn(usize) -> usize) -> Option<i64> {
    let mut first: Vec<i64> = values.by_ref().take(MAX_SELECTED_IN_MEMORY).collect();
    match first.len() {
        0 => None,
        count @ ..MAX_SELECTED_IN_MEMORY => Some(*first.select_nth_unstable(rank(count)).1),
        _ => {
            let Ranked(sorted) = first.into_iter().chain(values).collect();
            sorted.get(rank(sorted.len())).map(|[value]| value)
        }
    }
}

/// Whole numbers in order, however many.
pub(crate) struct Ranked(Spool<1>);

impl FromIterator<i64> for Ranked {
    fn from_iter<I: IntoIterator<Item = i64>>(values: I) -> Self {
        Self(Spool::sorted(values.into_iter().map(|value| [value])))
    }
}

impl Ranked {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The value at this share of the way through them, as LoadGen picks it.
    pub fn at(&self, share: f64) -> Option<i64> {
        let rank = (self.count() as f64 * share) as usize;
        self.0.get(rank.min(self.count().checked_sub(1)?)).map(|[value]| value)
    }

    pub fn sum(&self) -> i128 {
        self.0.iter().map(|[value]| i128::from(value)).sum()
    }
}

/// Pearson's. `None` if either side does not vary.
pub fn correlation(pairs: &[(f64, f64)]) -> Option<f64> {
    let (x0, y0) =
        mean(pairs.iter().map(|pair| pair.0)).zip(mean(pairs.iter().map(|pair| pair.1)))?;
    let sum = |of: fn(f64, f64) -> f64| pairs.iter().map(|(x, y)| of(x - x0, y - y0)).sum::<f64>();
    Some(sum(|x, y| x * y) / (sum(|x, _| x * x) * sum(|_, y| y * y)).sqrt())
        .filter(|r| r.is_finite())
}

/// The standard deviation of a sample. `None` for fewer than two values.
pub fn deviation(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    Moments::from_iter(values).deviation()
}

/// Student's interval for the mean of some runs. One run has none.
pub fn mean_interval(values: &[f64]) -> Option<(f64, f64)> {
    let (mean, variance) = mean_and_its_variance(values)?;
    let half = student(values.len() as f64 - 1.0) * variance.sqrt();
    Some((mean - half, mean + half))
}

/// How many times one thing is another, with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ratio {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Ratio {
    /// Welch's interval, on logarithms: a ratio is then a difference, and noise that grows with the
    /// value weighs the same on both sides. `None` unless each side has two values, all above zero.
    pub fn of_runs(new: &[f64], old: &[f64]) -> Option<Self> {
        let side = |values: &[f64]| {
            let logs: Vec<f64> = values.iter().map(|value| value.ln()).collect();
            let (mean, variance) =
                mean_and_its_variance(&logs).filter(|(mean, _)| mean.is_finite())?;
            Some((mean, variance, variance.powi(2) / (logs.len() as f64 - 1.0)))
        };
        let (new, old) = side(new).zip(side(old))?;
        let variance = new.1 + old.1;
        let half = match variance {
            0.0 => 0.0,
            _ => student(variance.powi(2) / (new.2 + old.2)) * variance.sqrt(),
        };
        Some(Self::from_log(new.0 - old.0, half))
    }

    /// Katz's interval, for two shares with their numbers of trials. None counts as half a hit,
    /// and for the interval, all as half a miss.
    pub fn of_proportions(new: (f64, usize), old: (f64, usize)) -> Self {
        let side = |(share, trials): (f64, usize)| {
            let share = share.max(0.5 / trials as f64);
            (share.ln(), (1.0 - share).max(0.5 / trials as f64) / (share * trials as f64))
        };
        let (new, old) = (side(new), side(old));
        Self::from_log(new.0 - old.0, Z * (new.1 + old.1).sqrt())
    }

    /// By the delta method, for two figures with the half-widths of their intervals. `None` if the
    /// old one may be zero where the new one is, or is zero.
    pub fn of_margins(new: (f64, f64), old: (f64, f64)) -> Option<Self> {
        if new.0 == 0.0 {
            return (old.0 > old.1).then(|| Self {
                value: 0.0,
                low: 0.0,
                high: new.1 / (old.0 - old.1),
            });
        }
        let half = (new.1 / new.0).hypot(old.1 / old.0);
        (old.0 > 0.0).then(|| Self::from_log((new.0 / old.0).ln(), half))
    }

    pub fn may_be_one(self) -> bool {
        self.low <= 1.0 && 1.0 <= self.high
    }

    /// From the ratio's logarithm, and half the width of its interval.
    pub fn from_log(log: f64, half: f64) -> Self {
        Self { value: log.exp(), low: (log - half).exp(), high: (log + half).exp() }
    }
}

fn mean_and_its_variance(values: &[f64]) -> Option<(f64, f64)> {
    let (mean, n) = (mean(values.iter().copied())?, values.len() as f64);
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (n > 1.0).then(|| (mean, squares / (n - 1.0) / n))
}

/// The 97.5th percentile of Student's t.
pub fn student(degrees_of_freedom: f64) -> f64 {
    // Beyond this, it is the normal distribution's to five digits.
    const NORMAL_FROM: f64 = 1e5;
    let distribution = StudentsT::new(0.0, 1.0, degrees_of_freedom).ok();
    distribution.filter(|_| degrees_of_freedom < NORMAL_FROM).map_or(Z, |t| t.inverse_cdf(0.975))
}

/// Seeded orders. Stored results depend on them, so they are the same in every release: Fisher and
/// Yates's shuffle, from the back, on MT19937-64.
pub struct Shuffler(Mt64);

impl Shuffler {
    pub fn new(seed: u64) -> Self {
        Self(Mt64::new(seed))
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, (self.0.next_u64() % (last as u64 + 1)) as usize);
        }
    }
}

/// Half the width of the normal interval of a figure over `n` samples, by Efron's bootstrap. `of`
/// gives the figure with each sample counted so many times.
pub fn bootstrap_margin(n: usize, of: impl Fn(&[u32]) -> Option<f64>) -> Option<f64> {
    let figures: Vec<f64> = resamples(n, of).into_iter().flatten().collect();
    let (_, of_mean) = mean_and_its_variance(&figures)?;
    Some(Z * (of_mean * figures.len() as f64).sqrt())
}

/// The figure in each of the bootstrap's resamples. The draws are the same in every release.
fn resamples(n: usize, of: impl Fn(&[u32]) -> Option<f64>) -> Vec<Option<f64>> {
    const RESAMPLES: usize = 200;
    let mut random = Mt64::new(0);
    let resample = |_| {
        let mut weights = vec![0; n];
        (0..n).for_each(|_| weights[(random.next_u64() % n as u64) as usize] += 1);
        of(&weights)
    };
    (0..RESAMPLES).filter(|_| n > 1).map(resample).collect()
}

/// Wilson's interval for a proportion, which stays honest near 0 and 1.
pub fn proportion_interval(hits: usize, trials: usize) -> (f64, f64) {
    let (hits, n) = (hits as f64, trials as f64);
    let centre = (hits + Z * Z / 2.0) / (n + Z * Z);
    let half = Z * (hits * (n - hits) / n + Z * Z / 4.0).sqrt() / (n + Z * Z);
    ((centre - half).max(0.0), (centre + half).min(1.0))
}

/// The length of the union of some intervals, which come in the order of their starts.
pub fn union_length(intervals: impl IntoIterator<Item = (i64, i64)>) -> i64 {
    let (mut length, mut reached) = (0, i64::MIN);
    for (start, end) in intervals {
        length += (end - start.max(reached)).max(0);
        reached = reached.max(end);
    }
    length
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_near((low, high): (f64, f64), want: (f64, f64)) {
        assert!((low - want.0).abs() < 1e-6 && (high - want.1).abs() < 1e-6, "{low} to {high}");
    }

    #[test]
    fn intervals_match_scipy() {
        // scipy.stats.binomtest(k, n).proportion_ci(method="wilson")
        assert_near(proportion_interval(414, 500), (0.7924526, 0.8585459));
        assert_near(proportion_interval(0, 10), (0.0000000, 0.2775328));
        assert_near(proportion_interval(20, 20), (0.8388748, 1.0000000));
        // scipy.stats.ttest_1samp(values, 0).confidence_interval()
        assert_near(mean_interval(&[1.0, 2.0]).unwrap(), (-4.8531024, 7.8531024));
        assert_near(
            mean_interval(&[4.3, 4.1, 4.4, 4.2, 4.6, 4.3, 4.2, 4.5]).unwrap(),
            (4.1854643, 4.4645357),
        );
        assert_eq!(mean_interval(&[3.0]), None);
    }

    #[test]
    fn ratios_match_scipy() {
        // exp(scipy.stats.ttest_ind(log(new), log(old), equal_var=False).confidence_interval())
        let ratio = Ratio::of_runs(&[4.9, 5.6, 5.1], &[4.3, 4.1, 4.4, 4.2, 4.6]).unwrap();
        assert_near((ratio.low, ratio.high), (1.0456322, 1.3834784));
        // scipy.stats.contingency.relative_risk(390, 500, 414, 500).confidence_interval()
        let ratio = Ratio::of_proportions((0.78, 500), (0.828, 500));
        assert_near((ratio.low, ratio.high), (0.8859790, 1.0016249));
        let steady = Ratio::of_runs(&[8.0, 8.0], &[4.0, 4.0]).unwrap();
        assert_near((steady.low, steady.high), (2.0, 2.0));
        for unfit in [&[5.0][..], &[5.0, 0.0], &[5.0, -1.0]] {
            assert_eq!(Ratio::of_runs(unfit, &[4.0, 4.1]), None);
        }
    }

    #[test]
    fn the_bootstrap_finds_the_margin_of_a_mean() {
        // 0 to 399 have a standard deviation of 115.5, so their mean has a margin of 11.3.
        let weighted = |weights: &[u32]| mean((0..).zip(weights).map(|(x, w)| f64::from(x * w)));
        let margin = bootstrap_margin(400, weighted).unwrap();
        assert!((margin / 11.3 - 1.0).abs() < 0.1, "{margin}");
        assert_eq!(bootstrap_margin(1, weighted), None);
        // Relative margins of 3 and 4% make one of 5%.
        let ratio = Ratio::of_margins((0.2, 0.006), (0.4, 0.016)).unwrap();
        assert_near((ratio.low, ratio.high), (0.4756147, 0.5256355));
        assert_eq!(
            Ratio::of_margins((0.0, 0.125), (0.75, 0.25)),
            Some(Ratio { value: 0.0, low: 0.0, high: 0.25 })
        );
        // Half a miss in 6 on each side gives a variance of 1/36.
        let ratio = Ratio::of_proportions((1.0, 6), (1.0, 6));
        assert_near((ratio.low, ratio.high), (0.7213285, 1.3863310));
    }

    #[test]
    fn a_shuffle_follows_the_standard_generator() {
        // std::mt19937_64's first outputs are 14514284786278117030, 4620546740167642908 and
        // 13109570281517897720, which leave 2, 0 and 0 over 4, 3 and 2.
        let mut items = ['a', 'b', 'c', 'd'];
        Shuffler::new(5489).shuffle(&mut items);
        assert_eq!(items, ['b', 'd', 'a', 'c']);
    }

    #[test]
    fn a_quantile_is_the_same_in_memory_and_on_the_disk() {
        for count in [5, 2 * MAX_SELECTED_IN_MEMORY + 1] {
            // Every half from -count / 4 to count / 4, out of order.
            let scattered = (0..count).map(|n| (n * 7919 % count) as f64);
            let values = scattered.map(|n| (n - (count / 2) as f64) / 2.0);
            let quartile = (count / 4) as f64 / 2.0;
            assert_eq!(quantile(values.clone(), 0.25), Some(-quartile));
            assert_eq!(quantile(values, 0.75), Some(quartile));
        }
    }

    #[test]
    fn overlaps_count_once() {
        assert_eq!(union_length([(0, 10), (2, 4), (8, 12), (20, 30)]), 22);
    }
}
