//! Which load to try next. No I/O.

use std::ops::RangeInclusive;

use wattrig_types::text::to_digits;

/// The search ends when a load that passed and one that failed are this close.
const PRECISION: f64 = 0.02;
const LONGEST_RETREAT: f64 = 0.5;

/// Doubles or halves until it has a load that passes and one that fails, then bisects.
pub(super) struct Search {
    range: RangeInclusive<f64>,
    /// Streams are counted; a rate has three digits.
    whole: bool,
    passed: Option<f64>,
    /// A load is here once for each time that it failed.
    failed: Vec<f64>,
    /// The share by which the next failure to confirm lowers the load.
    retreat: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Next {
    Try(f64),
    /// If this passes, it is the peak.
    Confirm(f64),
    GiveUp,
}

impl Search {
    pub fn new(range: RangeInclusive<f64>, whole: bool) -> Self {
        Self { range, whole, passed: None, failed: Vec::new(), retreat: PRECISION }
    }

    pub fn after_trial(&mut self, load: f64, passed: bool) -> Next {
        if passed {
            self.passed = Some(load);
            self.failed.retain(|&failed| failed > load);
        } else {
            self.failed.push(load);
            // On the way down from a start that was far too high, the doubt can wait.
            if self.passed.is_some() && self.is_in_doubt(load) {
                return Next::Try(load);
            }
        }
        let (low, high) = (self.passed, self.failed.iter().copied().reduce(f64::min));
        let between = |load: &f64| low < Some(*load) && high.is_none_or(|high| *load < high);
        let guess = match (low, high) {
            (Some(low), Some(high)) => (high > low * (1.0 + PRECISION)).then(|| low.midpoint(high)),
            (Some(low), None) => Some(low * 2.0),
            (None, high) => high.map(|high| high / 2.0),
        };
        let doubted = high.filter(|&high| self.is_in_doubt(high));
        match guess.map(|load| self.rounded(load)).filter(between).or(doubted) {
            Some(load) => Next::Try(load),
            None => low.map_or(Next::GiveUp, Next::Confirm),
        }
    }

    /// A load at the very edge passes only now and then, so the steps down start small.
    pub fn after_failure_to_confirm(&mut self, load: f64) -> Next {
        self.failed.push(load);
        if self.is_in_doubt(load) {
            return Next::Confirm(load);
        }
        let lower = self.rounded(load * (1.0 - self.retreat));
        self.retreat = (self.retreat * 1.5).min(LONGEST_RETREAT);
        if lower < load { Next::Confirm(lower) } else { Next::GiveUp }
    }

    /// One hiccup of a host can fail any load, and would then hide all that lie above it.
    fn is_in_doubt(&self, load: f64) -> bool {
        self.failed.iter().filter(|&&failed| failed == load).count() < 2
    }

    fn rounded(&self, load: f64) -> f64 {
        let rounded = if self.whole { load.floor() } else { to_digits(load, 3) };
        rounded.clamp(*self.range.start(), *self.range.end())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The peak, and how many runs it took. `passes` is given each run's number and load.
    fn search(
        start: f64,
        whole: bool,
        passes: impl Fn(usize, f64) -> bool,
    ) -> (Option<f64>, usize) {
        let (mut search, mut next) = (Search::new(1.0..=1e6, whole), Next::Try(start));
        for runs in 0..100 {
            next = match next {
                Next::Try(load) => search.after_trial(load, passes(runs, load)),
                Next::Confirm(load) if passes(runs, load) => return (Some(load), runs + 1),
                Next::Confirm(load) => search.after_failure_to_confirm(load),
                Next::GiveUp => return (None, runs),
            };
        }
        panic!("the search does not end");
    }

    #[test]
    fn the_peak_is_found_from_above_and_below() {
        for limit in [1.0, 2.0, 7.0, 49.0, 417.0, 30_000.0] {
            for start in [1.0, 8.0, 417.0, 1e6] {
                let (rate, runs) = search(start, false, |_, load| load <= limit);
                assert!(
                    (limit / 1.02..=limit).contains(&rate.unwrap()) && runs < 40,
                    "{limit} from {start}"
                );
                let streams = search(start, true, |_, load| load <= limit).0.unwrap();
                assert!(
                    streams == limit || limit > 50.0 && (limit / 1.02..limit).contains(&streams)
                );
            }
        }
        assert_eq!(search(8.0, true, |_, _| false), (None, 5));
        assert_eq!(search(8.0, false, |_, _| true).0, Some(1e6));
    }

    #[test]
    fn one_hiccup_at_any_point_costs_little() {
        for hiccup in 0..20 {
            let peak = search(100.0, false, |run, load| run != hiccup && load <= 417.0).0.unwrap();
            assert!((408.0..=417.0).contains(&peak), "{peak} with a hiccup in run {hiccup}");
        }
    }

    #[test]
    fn a_load_that_passed_by_luck_is_not_the_answer() {
        for lucky in 0..8 {
            let peak = search(100.0, false, |run, load| run == lucky || load <= 417.0).0.unwrap();
            assert!(peak <= 417.0, "{peak} with luck in run {lucky}");
        }
    }
}
