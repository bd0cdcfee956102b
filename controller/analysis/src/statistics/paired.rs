//! 95% intervals for the difference and the ratio of two accuracies on the same samples.
//!
//! One accuracy is the *baseline*, and the *candidate* is compared with it. Comparing them sample
//! by sample gives much narrower intervals than treating them as independent.

use serde::Serialize;

use super::intervals::{Ratio, Z_95, proportion_interval}; // `Z_95` is the normal quantile 1.96.
use super::moments::std_dev;
use super::random::resampled_scores;

/// The candidate's score minus the baseline's, with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Difference {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Difference {
    pub fn may_be_zero(self) -> bool {
        self.low <= 0.0 && 0.0 <= self.high
    }
}

/// Counts of samples, by whether the baseline and the candidate got them right. For example,
/// `right_to_wrong` counts those that the baseline got right and the candidate got wrong.
///
/// The intervals of the difference and of the ratio hold all values that Rao's score test accepts.
/// At a difference of 0 or a ratio of 1, it is McNemar's test, so both agree on what is a change.
#[derive(Clone, Copy, Debug)]
pub struct PairedCounts {
    pub both_right: usize,
    pub right_to_wrong: usize,
    pub wrong_to_right: usize,
    pub both_wrong: usize,
}

impl PairedCounts {
    /// The candidate's accuracy minus the baseline's, with the interval that Tango published.
    pub fn difference(self) -> Difference {
        let value = (self.wrong_to_right as f64 - self.right_to_wrong as f64) / self.samples();
        Difference {
            value,
            low: interval_end(value, -1.0, |delta| self.accepts_difference(delta)),
            high: interval_end(value, 1.0, |delta| self.accepts_difference(delta)),
        }
    }

    /// The candidate's accuracy divided by the baseline's, with the interval by Tang et al.
    /// Returns `None` if the baseline got no sample right.
    pub fn ratio(self) -> Option<Ratio> {
        let baseline_hits = self.both_right + self.right_to_wrong;
        let value = (self.both_right + self.wrong_to_right) as f64 / baseline_hits as f64;
        // The test always rejects a ratio this high, even if the baseline has only one hit.
        let too_high = 100.0 * self.samples();
        (baseline_hits > 0).then(|| Ratio {
            value,
            low: interval_end(value, 0.0, |ratio| self.accepts_ratio(ratio)),
            high: interval_end(value, too_high, |ratio| self.accepts_ratio(ratio)),
        })
    }

    fn samples(self) -> f64 {
        (self.both_right + self.right_to_wrong + self.wrong_to_right + self.both_wrong) as f64
    }

    /// Whether the counts are consistent with a true difference of `delta`.
    fn accepts_difference(self, delta: f64) -> bool {
        let n = self.samples();
        let lost = self.right_to_wrong as f64;
        let gained = self.wrong_to_right as f64;
        // `loss_rate` is the maximum-likelihood probability of right-to-wrong, given `delta`.
        let b = (2.0 * n - gained + lost) * delta - gained - lost;
        let loss_rate = larger_root(2.0 * n, b, -lost * delta * (1.0 - delta));
        let variance = n * (2.0 * loss_rate + delta * (1.0 - delta));
        (gained - lost - n * delta).powi(2) <= Z_95 * Z_95 * variance
    }

    /// Whether the counts are consistent with a true ratio of `ratio`.
    fn accepts_ratio(self, ratio: f64) -> bool {
        let n = self.samples();
        let kept = self.both_right as f64;
        let lost = self.right_to_wrong as f64;
        let gained = self.wrong_to_right as f64;
        let right_in_either = kept + lost + gained;
        // `loss_rate` is the maximum-likelihood probability of right-to-wrong, given `ratio`.
        let b = (kept + lost) * ratio.powi(2) - right_in_either - lost;
        let c = lost * (1.0 - ratio) * right_in_either / n;
        let loss_rate = larger_root(n * (1.0 + ratio), b, c);
        let variance = n * (1.0 + ratio) * loss_rate + right_in_either * (ratio - 1.0);
        (kept + gained - ratio * (kept + lost)).powi(2) <= Z_95 * Z_95 * variance
    }
}

/// The larger root of `a x² + b x + c`, for a positive `a`.
fn larger_root(a: f64, b: f64, c: f64) -> f64 {
    ((b * b - 4.0 * a * c).max(0.0).sqrt() - b) / (2.0 * a)
}

/// Finds the end of an interval, by bisection between a value inside it and a value outside it.
fn interval_end(mut inside: f64, mut outside: f64, accepts: impl Fn(f64) -> bool) -> f64 {
    const HALVINGS: usize = 80;
    for _ in 0..HALVINGS {
        let middle = inside.midpoint(outside);
        if accepts(middle) {
            inside = middle;
        } else {
            outside = middle;
        }
    }
    inside
}

/// A score from 0 to 1 that is not a simple proportion, such as BLEU, with its value in each
/// bootstrap resample. A resample draws the samples again at random, with replacement.
///
/// The draws depend only on the number of samples. So two scores of the same samples have the same
/// resamples, and can be compared resample by resample.
#[derive(Clone, Debug)]
pub struct Bootstrap {
    pub value: f64,
    samples: usize,
    resamples: Vec<Option<f64>>,
}

impl Bootstrap {
    /// `score` computes the score from how often each of the `n` samples was drawn.
    pub fn new(n: usize, score: impl Fn(&[u32]) -> Option<f64>) -> Option<Self> {
        let value = score(&vec![1; n])?;
        Some(Self { value, samples: n, resamples: resampled_scores(n, score) })
    }

    /// Returns `None` for a single sample.
    pub fn difference_from(&self, baseline: &Self) -> Option<Difference> {
        let value = self.value - baseline.value;
        let resampled_margin = self.margin(baseline, |new, old| new - old)?;
        let margin = resampled_margin.hypot(self.unobserved_change());
        Some(Difference { value, low: (value - margin).max(-1.0), high: (value + margin).min(1.0) })
    }

    /// `None` if a score is 0. For the interval, ln(ratio) is treated as linear in both scores.
    pub fn ratio_to(&self, baseline: &Self) -> Option<Ratio> {
        let log = Some((self.value / baseline.value).ln()).filter(|log| log.is_finite())?;
        let observed = self.margin(baseline, |new, old| new / self.value - old / baseline.value)?;
        let unobserved = (self.unobserved_change() / baseline.value).ln_1p();
        Some(Ratio::from_log(log, observed.hypot(unobserved)))
    }

    /// Even if no tested answer changed, this share of untested answers might (a 95% upper limit).
    /// Resampling cannot see that, so without this term the interval would be far too narrow.
    fn unobserved_change(&self) -> f64 {
        proportion_interval(0, self.samples).1
    }

    /// Half the width of the 95% interval of `compare(candidate, baseline)`, from the resamples.
    fn margin(&self, baseline: &Self, compare: impl Fn(f64, f64) -> f64) -> Option<f64> {
        let pairs = self.resamples.iter().zip(&baseline.resamples);
        Some(Z_95 * std_dev(pairs.filter_map(|(&new, &old)| Some(compare(new?, old?))))?)
    }
}

#[cfg(test)]
mod tests {
    use rand_mt::Mt64;

    use super::*;
    use crate::statistics::mean;

    const DRAWS: usize = 2000;

    fn table([both_right, right_to_wrong, wrong_to_right, both_wrong]: [usize; 4]) -> PairedCounts {
        PairedCounts { both_right, right_to_wrong, wrong_to_right, both_wrong }
    }

    fn uniform(random: &mut Mt64) -> f64 {
        (random.next_u64() >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// Draws random counts. `chances` are the probabilities of the first three counts of [`table`].
    fn draw(random: &mut Mt64, samples: usize, chances: [f64; 3]) -> PairedCounts {
        let cumulative = [chances[0], chances[0] + chances[1], chances.iter().sum()];
        let mut counts = [0; 4];
        for _ in 0..samples {
            let drawn = uniform(random);
            counts[cumulative.partition_point(|sum| *sum <= drawn)] += 1;
        }
        table(counts)
    }

    #[test]
    fn the_intervals_match_the_r_package_contingencytables() {
        // The expected values are from that package's tests. The first table is its `cavo_2012`.
        let differences = [
            ([59, 16, 6, 80], "-0.0621 -0.1240 -0.0054"),
            ([0, 0, 3, 0], "1.0000 -0.1230 1.0000"),
            ([0, 3, 0, 0], "-1.0000 -1.0000 0.1230"),
        ];
        for (counts, want) in differences {
            let Difference { value, low, high } = table(counts).difference();
            assert_eq!(format!("{value:.4} {low:.4} {high:.4}"), want);
        }
        let Ratio { value, low, high } = table([59, 16, 6, 80]).ratio().unwrap();
        assert_eq!(format!("{value:.4} {low:.4} {high:.4}"), "0.8667 0.7476 0.9876");
    }

    #[test]
    fn with_no_changed_answer_an_interval_still_has_a_width() {
        // Wilson's upper limit for no event in n trials is z² / (n + z²).
        let unchanged = table([330, 0, 0, 170]);
        let difference = unchanged.difference();
        let wilson_high = Z_95 * Z_95 / (500.0 + Z_95 * Z_95);
        assert!((difference.high - wilson_high).abs() < 1e-9, "{difference:?}");
        assert!((difference.high + difference.low).abs() < 1e-9, "{difference:?}");
        let ratio = unchanged.ratio().unwrap();
        assert!((ratio.low - 330.0 / (330.0 + Z_95 * Z_95)).abs() < 1e-9, "{ratio:?}");
        assert!((ratio.low * ratio.high - 1.0).abs() < 1e-9, "{ratio:?}");
    }

    #[test]
    fn on_every_small_table_both_intervals_agree_with_mcnemars_test() {
        for (kept, lost, gained, missed) in itertools::iproduct!(0..9, 0..9, 0..9, 1..4) {
            let counts = table([kept, lost, gained, missed]);
            let is_noise =
                (lost.abs_diff(gained).pow(2) as f64) <= Z_95 * Z_95 * (lost + gained) as f64;
            assert_eq!(counts.difference().may_be_zero(), is_noise, "{counts:?}");
            let want = (kept + lost > 0).then_some(is_noise);
            assert_eq!(counts.ratio().map(Ratio::interval_contains_one), want, "{counts:?}");
        }
    }

    #[test]
    fn the_paired_intervals_of_proportions_contain_the_true_value() {
        // Each case has the number of samples, the probabilities for `draw`, and the expected
        // number of draws in which the interval holds the true value.
        let cases = [
            (500, [0.63, 0.03, 0.025], 1870..=1930),
            (500, [0.4, 0.26, 0.04], 1870..=1930),
            (5000, [0.75, 0.012, 0.008], 1870..=1930),
            // With only a few changed answers, the intervals are wider than they need to be.
            (500, [0.66, 0.004, 0.0], 1900..=1980),
            (30, [0.7, 0.1, 0.03], 1900..=1980),
        ];
        let mut random = Mt64::new(1);
        for (samples, chances @ [kept, lost, gained], want) in cases {
            let mut covered = [0, 0];
            for _ in 0..DRAWS {
                let counts = draw(&mut random, samples, chances);
                let Difference { low, high, .. } = counts.difference();
                covered[0] += usize::from((low..=high).contains(&(gained - lost)));
                let Ratio { low, high, .. } = counts.ratio().unwrap();
                covered[1] +=
                    usize::from((low..=high).contains(&((kept + gained) / (kept + lost))));
            }
            println!("{samples} samples of {chances:?}: {covered:?} of {DRAWS} cover the truth");
            assert!(covered.iter().all(|count| want.contains(count)));
        }
    }

    fn bootstrap_of_mean(values: &[f64]) -> Bootstrap {
        let bootstrap = Bootstrap::new(values.len(), |weights| {
            mean(values.iter().zip(weights).map(|(value, &weight)| value * f64::from(weight)))
        });
        bootstrap.unwrap()
    }

    #[test]
    fn the_paired_bootstrap_contains_the_true_value_even_if_few_answers_change() {
        // The baseline's mean is 0.5. The candidate scores 0 on the share `lost` of the samples.
        let mut random = Mt64::new(2);
        for lost in [0.01, 0.05, 0.3] {
            let mut covered = [0, 0];
            for _ in 0..DRAWS {
                let old: Vec<f64> = (0..100).map(|_| uniform(&mut random)).collect();
                let new = old.iter().map(|&x| if uniform(&mut random) < lost { 0.0 } else { x });
                let new = bootstrap_of_mean(&Vec::from_iter(new));
                let old = bootstrap_of_mean(&old);
                let Difference { low, high, .. } = new.difference_from(&old).unwrap();
                covered[0] += usize::from((low..=high).contains(&(-lost / 2.0)));
                let Ratio { low, high, .. } = new.ratio_to(&old).unwrap();
                covered[1] += usize::from((low..=high).contains(&(1.0 - lost)));
            }
            println!("a bootstrap with {lost} lost: {covered:?} of {DRAWS} cover the truth");
            assert!(covered.iter().all(|&count| count >= 1900));
        }
    }

    #[test]
    fn with_many_changed_answers_the_paired_bootstrap_is_the_normal_interval() {
        // Every other sample loses 0.2, so the differences have a standard deviation of 0.1.
        let old = Vec::from_iter((0..10_000).map(|sample| f64::from(sample % 7 + 3) / 10.0));
        let losses = [0.0, 0.2].iter().cycle();
        let new = Vec::from_iter(old.iter().zip(losses).map(|(score, loss)| score - loss));
        let delta = bootstrap_of_mean(&new).difference_from(&bootstrap_of_mean(&old)).unwrap();
        let normal = Z_95 * 0.1 / 10_000_f64.sqrt();
        assert!(((delta.high - delta.value) / normal - 1.0).abs() < 0.1, "{delta:?}");
    }

    #[test]
    fn with_no_changed_answer_the_paired_bootstrap_is_as_wide_as_the_intervals_of_counts() {
        let unchanged = table([330, 0, 0, 170]);
        let hits = bootstrap_of_mean(&[vec![1.0; 330], vec![0.0; 170]].concat());
        let difference = hits.difference_from(&hits).unwrap();
        assert!((difference.high - unchanged.difference().high).abs() < 1e-9, "{difference:?}");
        let ratio = hits.ratio_to(&hits).unwrap();
        assert!((ratio.low - unchanged.ratio().unwrap().low).abs() < 1e-4, "{ratio:?}");
    }
}
