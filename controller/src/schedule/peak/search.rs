//! Decides which load to try next, in a search for the highest load that a device can keep up with.
//! Trials find a likely peak, and then a *confirmation*, a full run, tests it. This does no I/O.

use std::ops::RangeInclusive;

use wattrig_types::text::round_to_digits;

/// The trials end when a load that failed is at most this fraction above a load that passed.
const PRECISION: f64 = 0.02;
/// After each failed confirmation that lowers the load, `step_down` grows by this factor.
const STEP_DOWN_GROWTH: f64 = 1.5;
const MAX_STEP_DOWN: f64 = 0.5;
const RATE_SIGNIFICANT_DIGITS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum LoadUnit {
    /// The number of samples in each query of the PeriodicMultiStream scenario.
    Streams,
    QueriesPerSecond,
}

/// Doubles or halves the load until one load has passed and one has failed, and then bisects.
pub(super) struct Search {
    range: RangeInclusive<f64>,
    unit: LoadUnit,
    highest_passed: Option<f64>,
    /// A load is listed once for each time that it failed.
    failed: Vec<f64>,
    /// The fraction by which the next failed confirmation lowers the load.
    step_down: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum NextStep {
    Try(f64),
    /// Make a full run at this load. If it passes, the load is the peak.
    Confirm(f64),
    GiveUp,
}

impl Search {
    pub fn new(range: RangeInclusive<f64>, unit: LoadUnit) -> Self {
        Self { range, unit, highest_passed: None, failed: Vec::new(), step_down: PRECISION }
    }

    pub fn after_passed_trial(&mut self, load: f64) -> NextStep {
        self.highest_passed = Some(load);
        self.failed.retain(|&failed| failed > load);
        self.next_step()
    }

    pub fn after_failed_trial(&mut self, load: f64) -> NextStep {
        self.failed.push(load);
        // Until some load has passed, `load` may be far too high, so it is not repeated at once.
        if self.highest_passed.is_some() && self.deserves_second_try(load) {
            return NextStep::Try(load);
        }
        self.next_step()
    }

    /// A load very close to the peak passes only sometimes, so the steps down start small.
    pub fn after_failed_confirmation(&mut self, load: f64) -> NextStep {
        self.failed.push(load);
        if self.deserves_second_try(load) {
            return NextStep::Confirm(load);
        }
        let lower = self.round_into_range(load * (1.0 - self.step_down));
        self.step_down = (self.step_down * STEP_DOWN_GROWTH).min(MAX_STEP_DOWN);
        if lower < load { NextStep::Confirm(lower) } else { NextStep::GiveUp }
    }

    fn next_step(&self) -> NextStep {
        let lowest_failed = self.failed.iter().copied().reduce(f64::min);
        let next_load = match (self.highest_passed, lowest_failed) {
            (Some(low), Some(high)) => (high > low * (1.0 + PRECISION)).then(|| low.midpoint(high)),
            (Some(low), None) => Some(low * 2.0),
            (None, high) => high.map(|high| high / 2.0),
        };
        if let Some(load) = next_load.map(|load| self.round_into_range(load))
            && self.highest_passed.is_none_or(|low| low < load)
            && lowest_failed.is_none_or(|high| load < high)
        {
            return NextStep::Try(load);
        }
        match lowest_failed {
            Some(load) if self.deserves_second_try(load) => NextStep::Try(load),
            _ => self.highest_passed.map_or(NextStep::GiveUp, NextStep::Confirm),
        }
    }

    /// The search ends below a load only after that load has failed twice. A short stall of a host
    /// can make any load fail once, and the search would then never try a higher one.
    fn deserves_second_try(&self, load: f64) -> bool {
        self.failed.iter().filter(|&&failed| failed == load).count() < 2
    }

    fn round_into_range(&self, load: f64) -> f64 {
        let rounded = match self.unit {
            LoadUnit::Streams => load.floor(),
            LoadUnit::QueriesPerSecond => round_to_digits(load, RATE_SIGNIFICANT_DIGITS),
        };
        rounded.clamp(*self.range.start(), *self.range.end())
    }
}

#[cfg(test)]
mod tests {
    use super::LoadUnit::{QueriesPerSecond, Streams};
    use super::*;

    /// The peak, and the number of runs that were made to find it.
    type Outcome = (Option<f64>, usize);

    /// `passes` is given each run's index and load.
    fn search(start: f64, unit: LoadUnit, passes: impl Fn(usize, f64) -> bool) -> Outcome {
        let mut search = Search::new(1.0..=1e6, unit);
        let mut next = NextStep::Try(start);
        for runs in 0..100 {
            next = match next {
                NextStep::Try(load) if passes(runs, load) => search.after_passed_trial(load),
                NextStep::Try(load) => search.after_failed_trial(load),
                NextStep::Confirm(load) if passes(runs, load) => return (Some(load), runs + 1),
                NextStep::Confirm(load) => search.after_failed_confirmation(load),
                NextStep::GiveUp => return (None, runs),
            };
        }
        panic!("the search does not end");
    }

    #[test]
    fn the_peak_is_found_from_above_and_below() {
        for limit in [1.0, 2.0, 7.0, 49.0, 417.0, 30_000.0] {
            for start in [1.0, 8.0, 417.0, 1e6] {
                let (rate, runs) = search(start, QueriesPerSecond, |_, load| load <= limit);
                let is_close = (limit / 1.02..=limit).contains(&rate.unwrap());
                assert!(is_close && runs < 40, "{limit} from {start}");
                let streams = search(start, Streams, |_, load| load <= limit).0.unwrap();
                let is_just_below = (limit / 1.02..limit).contains(&streams);
                // Up to 50 streams, one more adds at least `PRECISION`, so the result is exact.
                assert!(streams == limit || limit > 50.0 && is_just_below);
            }
        }
        assert_eq!(search(8.0, Streams, |_, _| false), (None, 5));
        assert_eq!(search(8.0, QueriesPerSecond, |_, _| true).0, Some(1e6));
    }

    #[test]
    fn one_stall_at_any_point_lowers_the_peak_only_a_little() {
        for stall in 0..20 {
            let (peak, _) =
                search(100.0, QueriesPerSecond, |run, qps| run != stall && qps <= 417.0);
            assert!((408.0..=417.0).contains(&peak.unwrap()), "{peak:?} with a stall in {stall}");
        }
    }

    #[test]
    fn a_load_that_passed_by_luck_is_not_the_answer() {
        for lucky in 0..8 {
            let (peak, _) =
                search(100.0, QueriesPerSecond, |run, qps| run == lucky || qps <= 417.0);
            assert!(peak.unwrap() <= 417.0, "{peak:?} with luck in run {lucky}");
        }
    }
}
