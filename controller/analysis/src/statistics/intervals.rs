//! 95% confidence intervals for a mean, a proportion, an accuracy score, and the ratio of two
//! independent results. A *margin* is half the width of such an interval.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::moments::{Moments, mean};
use super::random::resampled_scores;

/// 95% of a normal distribution lies within this many standard deviations of its mean.
pub(super) const Z_95: f64 = 1.959_963_984_540_054;
/// With at least this many degrees of freedom, Student's t equals [`Z_95`] to five digits.
const NORMAL_DEGREES_OF_FREEDOM: f64 = 1e5;

/// The factor from a standard error to a 95% margin: the 97.5th percentile of Student's t.
pub fn student_t_95(degrees_of_freedom: f64) -> f64 {
    match StudentsT::new(0.0, 1.0, degrees_of_freedom) {
        Ok(t) if degrees_of_freedom < NORMAL_DEGREES_OF_FREEDOM => t.inverse_cdf(0.975),
        _ => Z_95,
    }
}

/// The mean of two or more values.
struct MeanEstimate {
    value: f64,
    variance: f64, // The variance of the mean, which is the square of its standard error.
    degrees_of_freedom: f64,
}

impl MeanEstimate {
    fn new(values: &[f64]) -> Option<Self> {
        let mean = mean(values.iter().copied())?;
        let n = values.len() as f64;
        let sum_of_squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        let variance = sum_of_squares / (n - 1.0) / n;
        (n > 1.0).then_some(Self { value: mean, variance, degrees_of_freedom: n - 1.0 })
    }

    fn of_logarithms(values: &[f64]) -> Option<Self> {
        let logarithms: Vec<f64> = values.iter().map(|value| value.ln()).collect();
        Self::new(&logarithms).filter(|mean| mean.value.is_finite())
    }
}

/// Student's interval for the mean. Returns `None` for fewer than two values.
pub fn mean_interval(values: &[f64]) -> Option<(f64, f64)> {
    let mean = MeanEstimate::new(values)?;
    let margin = student_t_95(mean.degrees_of_freedom) * mean.variance.sqrt();
    Some((mean.value - margin, mean.value + margin))
}

impl Moments {
    /// The same interval as [`mean_interval`], for values that were not kept in a list.
    pub fn mean_interval(&self) -> Option<(f64, f64)> {
        let margin = self.standard_error()? * student_t_95(self.count() as f64 - 1.0);
        Some((self.mean()? - margin, self.mean()? + margin))
    }
}

/// Wilson's interval for a proportion. Unlike the normal interval, it is also right near 0 and 1.
pub fn proportion_interval(successes: usize, cases: usize) -> (f64, f64) {
    let k = successes as f64;
    let n = cases as f64;
    let z_squared = Z_95 * Z_95;
    let centre = (k + z_squared / 2.0) / (n + z_squared);
    let margin = Z_95 * (k * (n - k) / n + z_squared / 4.0).sqrt() / (n + z_squared);
    ((centre - margin).max(0.0), (centre + margin).min(1.0))
}

/// The margin of a score of `n` samples, from its standard deviation over bootstrap resamples.
/// `score` receives the number of times that each sample was drawn in one resample.
pub fn bootstrap_margin(n: usize, score: impl Fn(&[u32]) -> Option<f64>) -> Option<f64> {
    let scores: Vec<f64> = resampled_scores(n, score).into_iter().flatten().collect();
    let variance = MeanEstimate::new(&scores)?.variance * scores.len() as f64;
    Some(Z_95 * variance.sqrt())
}

/// A new result divided by an old one, with the 95% interval of that ratio.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ratio {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Ratio {
    /// Welch's interval, on logarithms. They turn a ratio into a difference, and noise that is
    /// proportional to the value into constant noise. Each list needs 2 or more positive values.
    pub fn of_runs(new: &[f64], old: &[f64]) -> Option<Self> {
        let new = MeanEstimate::of_logarithms(new)?;
        let old = MeanEstimate::of_logarithms(old)?;
        let variance = new.variance + old.variance;
        let degrees_of_freedom = variance.powi(2)
            / (new.variance.powi(2) / new.degrees_of_freedom
                + old.variance.powi(2) / old.degrees_of_freedom);
        // With no variance, the degrees of freedom are NaN. That gives `Z_95`, and a margin of 0.
        let margin = student_t_95(degrees_of_freedom) * variance.sqrt();
        Some(Self::from_log(new.value - old.value, margin))
    }

    /// Katz's interval for a ratio of proportions. Each argument is (proportion, number of cases).
    pub fn of_proportions(new: (f64, usize), old: (f64, usize)) -> Self {
        let (new_log, new_variance) = log_and_its_variance(new);
        let (old_log, old_variance) = log_and_its_variance(old);
        Self::from_log(new_log - old_log, Z_95 * (new_variance + old_variance).sqrt())
    }

    /// The interval from two values with their margins, by linear propagation (the delta method).
    /// Returns `None` if `old` is 0 or less, or if `new` is 0 and the interval of `old` reaches 0.
    pub fn of_estimates(
        (new, new_margin): (f64, f64),
        (old, old_margin): (f64, f64),
    ) -> Option<Self> {
        if new == 0.0 {
            let high = new_margin / (old - old_margin);
            return (old > old_margin).then_some(Self { value: 0.0, low: 0.0, high });
        }
        let log_margin = (new_margin / new).hypot(old_margin / old);
        (old > 0.0).then(|| Self::from_log((new / old).ln(), log_margin))
    }

    /// Makes a ratio from its natural logarithm, and the margin of that logarithm.
    pub fn from_log(log: f64, margin: f64) -> Self {
        Self { value: log.exp(), low: (log - margin).exp(), high: (log + margin).exp() }
    }

    pub fn interval_contains_one(self) -> bool {
        self.low <= 1.0 && 1.0 <= self.high
    }
}

/// With no successes, 0.5 successes are assumed, so that the logarithm is finite. With no failures,
/// the variance assumes 0.5 failures, so that the interval's width is not zero.
fn log_and_its_variance((proportion, cases): (f64, usize)) -> (f64, f64) {
    let half_a_case = 0.5 / cases as f64;
    let proportion = proportion.max(half_a_case);
    (proportion.ln(), (1.0 - proportion).max(half_a_case) / (proportion * cases as f64))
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
        let values = [4.3, 4.1, 4.4, 4.2, 4.6, 4.3, 4.2, 4.5];
        assert_near(mean_interval(&values).unwrap(), (4.1854643, 4.4645357));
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
        for unusable in [&[5.0][..], &[5.0, 0.0], &[5.0, -1.0]] {
            assert_eq!(Ratio::of_runs(unusable, &[4.0, 4.1]), None);
        }
    }

    fn mean_of_indices(draw_counts: &[u32]) -> Option<f64> {
        mean((0..).zip(draw_counts).map(|(index, count)| f64::from(index * count)))
    }

    #[test]
    fn the_bootstrap_finds_the_margin_of_a_mean() {
        // 0 to 399 have a standard deviation of 115.5, so their mean has a margin of 11.3.
        let margin = bootstrap_margin(400, mean_of_indices).unwrap();
        assert!((margin / 11.3 - 1.0).abs() < 0.1, "{margin}");
        assert_eq!(bootstrap_margin(1, mean_of_indices), None);
    }

    #[test]
    fn ratios_of_margins_and_of_perfect_scores_match_worked_examples() {
        // Relative margins of 3% and 4% give the ratio a relative margin of 5%.
        let ratio = Ratio::of_estimates((0.2, 0.006), (0.4, 0.016)).unwrap();
        assert_near((ratio.low, ratio.high), (0.4756147, 0.5256355));
        let of_zero = Ratio::of_estimates((0.0, 0.125), (0.75, 0.25));
        assert_eq!(of_zero, Some(Ratio { value: 0.0, low: 0.0, high: 0.25 }));
        // Half a failure in 6 cases, in both the new and the old result, gives a variance of 1/36.
        let ratio = Ratio::of_proportions((1.0, 6), (1.0, 6));
        assert_near((ratio.low, ratio.high), (0.7213285, 1.3863310));
    }
}
