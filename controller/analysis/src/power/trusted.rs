//! What a sensor whose readings can be trusted gives: an energy, an idle power and a peak.

use super::estimate::Estimate;
use crate::Bounded;
use crate::statistics::mean;
use crate::trace::{Span, Trace, Window, length};
use crate::uncertainty::{ErrorSource, Input, MeanReading, SensorErrors, Uncertain};

/// A correction for a soft supply has a standard uncertainty of this share of itself.
const SUPPLY_CORRECTION_ERROR: f64 = 0.2;
/// A correction below this share of the power is not made, and counts in the uncertainty instead.
const MIN_SUPPLY_CORRECTION: f64 = 0.001;
/// A stored run may have one idle phase, from before the first inference. The idle power of the warm
/// device is assumed to be within this share of that.
const COLD_IDLE_LIMIT: f64 = 0.05;

pub(super) struct TrustedSensor<'a> {
    pub name: &'a str,
    pub trace: &'a Trace,
    pub errors: SensorErrors<'a>,
    /// The settled part of each idle phase.
    pub idle: &'a [Span],
    /// Its conversions kept in step with the load.
    pub is_locked: bool,
}

impl TrustedSensor<'_> {
    /// In joules, corrected for a soft supply.
    pub fn timed_energy(&self, timed: &Span) -> Estimate {
        let seconds = length(timed).as_secs_f64();
        let bias = self.trace.soft_supply_bias(timed, self.idle.first()) * seconds;
        let joules = self.supply_correction(timed) * seconds;
        let deviation = (SUPPLY_CORRECTION_ERROR * bias).hypot(bias - joules);
        let input = Input::new(ErrorSource::Supply, ());
        let correction = Estimate {
            bounded: Bounded { value: joules, low: 0.0, high: joules },
            uncertain: Uncertain::exact(joules).with_deviation(input, deviation, f64::INFINITY),
        };
        self.energy(timed, self.is_locked) - correction
    }

    /// The watts that are taken off the readings' mean over `timed`, for a soft supply.
    pub fn supply_correction(&self, timed: &Span) -> f64 {
        let bias = self.trace.soft_supply_bias(timed, self.idle.first());
        if bias > MIN_SUPPLY_CORRECTION * self.trace.mean_watts(timed) { bias } else { 0.0 }
    }

    /// The mean of the idle phases. `None` if there is none.
    pub fn idle_power(&self) -> Option<Estimate> {
        let between = match self.idle {
            [] => return None,
            [only] => COLD_IDLE_LIMIT * self.trace.mean_watts(only),
            [before, .., after] => self.fall(before, after) / 2.0,
        };
        // A power that still falls, too slowly to count as a tail.
        let within = mean(self.idle.iter().map(|span| {
            let middle = span.start.midpoint(span.end);
            self.fall(&(span.start..middle), &(middle..span.end))
        }))?;
        let each = self
            .idle
            .iter()
            .map(|span| self.energy(span, false) * length(span).as_secs_f64().recip());
        let Estimate { bounded, uncertain } =
            each.sum::<Estimate>() * (self.idle.len() as f64).recip();
        // The devices of a pool warm and cool together, so these errors are the same in all.
        let uncertain = uncertain
            .with_limit(Input::new(ErrorSource::Idle, "between"), between.abs())
            .with_limit(Input::new(ErrorSource::Idle, "within"), within.abs());
        Some(Estimate { bounded, uncertain })
    }

    /// The mean power over one of its windows.
    pub fn power_in(&self, window: &Window) -> Estimate {
        let read = MeanReading {
            watts: window.watts.value,
            volts: window.volts.unwrap_or_default(),
            amps: window.amps.unwrap_or_default(),
        };
        let timing = read.watts * self.trace.length_slack(window);
        let uncertain =
            self.errors.power(read).with_limit(Input::new(ErrorSource::Edges, self.name), timing);
        Estimate { bounded: self.trace.watts_in(window), uncertain }
    }

    /// One spike is taken for a corrupt reading. Several may be the load's true peaks.
    pub fn may_have_lost_peaks(&self, span: &Span) -> bool {
        let mean = self.trace.mean_watts(span);
        self.trace.doubtful(span).filter(|window| window.watts.value > mean).count() > 1
    }

    fn fall(&self, earlier: &Span, later: &Span) -> f64 {
        self.trace.mean_watts(earlier) - self.trace.mean_watts(later)
    }

    fn energy(&self, span: &Span, is_locked: bool) -> Estimate {
        let readings = self.trace.summary(span).all;
        let read = MeanReading {
            watts: self.trace.mean_watts(span),
            volts: readings.volts.mean().unwrap_or_default(),
            amps: readings.amps.mean().unwrap_or_default(),
        };
        let unseen = self.trace.unseen(span, is_locked);
        let phase = self.idle.iter().position(|idle| idle == span);
        let own = (self.name, phase);
        let uncertain = (self.errors.power(read) * length(span).as_secs_f64())
            .with_deviation(
                Input::new(ErrorSource::Sampling, own),
                unseen.sampling,
                unseen.degrees_of_freedom,
            )
            .with_limit(Input::new(ErrorSource::Gaps, own), unseen.gaps)
            .with_limit(
                Input::new(ErrorSource::Edges, (phase, "start")),
                self.trace.edge_limit(span.start),
            )
            .with_limit(
                Input::new(ErrorSource::Edges, (phase, "end")),
                self.trace.edge_limit(span.end),
            );
        Estimate { bounded: self.trace.energy(span), uncertain }
    }
}
