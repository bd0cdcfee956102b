//! Computes the energy, the idle power and the power of single readings, for a sensor that has
//! passed its checks. Each value comes with its worst-case bounds and the terms of its uncertainty.
//!
//! A *soft supply* loses voltage as the current rises, which makes the readings a little too high.
//! `with_deviation` adds an error by its standard deviation, and `with_limit` by its largest size.
//! Values with an equal `ErrorId` (an `ErrorSource`, and any label) share one and the same error.

use super::checks::CheckContext;
use super::estimate::Estimate;
use crate::bounded::Bounded;
use crate::statistics::mean;
use crate::trace::{GapTiming, Span, Trace, Window, length};
use crate::uncertainty::{ErrorId, ErrorSource, MeanReading, SensorErrors, Uncertain};

/// The standard deviation of the estimated bias from a soft supply, as a share of that bias.
const SUPPLY_CORRECTION_ERROR_SHARE: f64 = 0.2;
/// A correction below this share of the power is not made, and counts in the uncertainty instead.
const MIN_SUPPLY_CORRECTION_SHARE: f64 = 0.001;
/// A run from an old release has one idle phase, with a cold device before its first inference.
/// After the device has warmed up, its idle power is assumed to differ by at most this share.
const MAX_COLD_IDLE_ERROR_SHARE: f64 = 0.05;

pub(super) struct TrustedSensor<'a> {
    pub context: &'a CheckContext<'a>, // The sensor, the pass and its idle phases.
    pub trace: &'a Trace,
    pub errors: SensorErrors<'a>,
}

impl TrustedSensor<'_> {
    /// The joules of the timed phase, corrected for a soft supply.
    pub fn timed_energy(&self) -> Estimate {
        let timed = &self.context.pass.timed_span;
        let seconds = length(timed).as_secs_f64();
        let bias_j = self.supply_bias_watts() * seconds;
        let correction_j = self.supply_correction_watts() * seconds;
        let deviation = (SUPPLY_CORRECTION_ERROR_SHARE * bias_j).hypot(bias_j - correction_j);
        let supply = ErrorId::new(ErrorSource::Supply, ());
        let bounded = Bounded { value: correction_j, low: 0.0, high: correction_j };
        let degrees_of_freedom = f64::INFINITY; // `deviation` is taken as exactly known.
        let uncertain =
            Uncertain::exact(correction_j).with_deviation(supply, deviation, degrees_of_freedom);
        self.energy(timed, self.context.gap_timing) - Estimate { bounded, uncertain }
    }

    /// The watts that are subtracted from the mean power of the timed phase, for a soft supply.
    pub fn supply_correction_watts(&self) -> f64 {
        let bias_w = self.supply_bias_watts();
        let mean_w = self.trace.mean_watts(&self.context.pass.timed_span);
        if bias_w > MIN_SUPPLY_CORRECTION_SHARE * mean_w { bias_w } else { 0.0 }
    }

    /// The watts by which a soft supply makes the mean power of the timed phase too high.
    fn supply_bias_watts(&self) -> f64 {
        self.trace.soft_supply_bias(&self.context.pass.timed_span, self.context.idle_spans.first())
    }

    /// The mean power of the idle phases. Returns `None` if the run has none.
    pub fn idle_power(&self) -> Option<Estimate> {
        let idle = self.context.idle_spans.as_slice();
        let change_between_phases = match idle {
            [] => return None,
            [only] => MAX_COLD_IDLE_ERROR_SHARE * self.trace.mean_watts(only),
            // The result is the phases' mean, so each phase differs from it by half the change.
            [before, .., after] => self.fall_in_watts(before, after) / 2.0,
        };
        // Within an idle phase, the power may fall so slowly that the checks do not notice it.
        let change_within_phases = mean(idle.iter().map(|span| {
            let middle = span.start.midpoint(span.end);
            self.fall_in_watts(&(span.start..middle), &(middle..span.end))
        }))?;
        let powers = idle
            .iter()
            .map(|span| self.energy(span, GapTiming::Random) * length(span).as_secs_f64().recip());
        let Estimate { bounded, uncertain } =
            powers.sum::<Estimate>() * (idle.len() as f64).recip();
        // The devices of a pool warm and cool together, so all sensors share these two errors.
        let uncertain = uncertain
            .with_limit(ErrorId::new(ErrorSource::Idle, "between"), change_between_phases.abs())
            .with_limit(ErrorId::new(ErrorSource::Idle, "within"), change_within_phases.abs());
        Some(Estimate { bounded, uncertain })
    }

    pub fn power_in(&self, window: &Window) -> Estimate {
        let reading = MeanReading {
            watts: window.watts.value,
            volts: window.volts.unwrap_or_default(),
            amps: window.amps.unwrap_or_default(),
        };
        // `Edges` is the error in start and end times. Here it affects only an energy counter.
        let timing = ErrorId::new(ErrorSource::Edges, self.context.sensor.name.as_str());
        let timing_error_w = reading.watts * self.trace.relative_error_from_length(window);
        let uncertain = self.errors.power(reading).with_limit(timing, timing_error_w);
        Estimate { bounded: self.trace.watts_in(window), uncertain }
    }

    /// Whether several high readings were discarded. They may be true peaks, unlike a single one.
    pub fn may_have_discarded_peaks(&self, span: &Span) -> bool {
        let mean_w = self.trace.mean_watts(span);
        self.trace.doubtful_windows(span).filter(|window| window.watts.value > mean_w).count() > 1
    }

    fn fall_in_watts(&self, earlier: &Span, later: &Span) -> f64 {
        self.trace.mean_watts(earlier) - self.trace.mean_watts(later)
    }

    /// `gap_timing` says whether the gaps fall at random, or always in one part of a periodic load.
    fn energy(&self, span: &Span, gap_timing: GapTiming) -> Estimate {
        let readings = self.trace.summary(span).all_readings; // Both full windows and spot readings.
        let reading = MeanReading {
            watts: self.trace.mean_watts(span),
            volts: readings.volts.mean().unwrap_or_default(),
            amps: readings.amps.mean().unwrap_or_default(),
        };
        let gaps = self.trace.gap_errors(span, gap_timing);
        // `Sampling` covers the normal pauses between readings, and `Gaps` covers missing readings.
        // Each sensor has its own gaps in each phase, but all sensors share the edges of a phase.
        // `phase` is the number of an idle phase, or `None` for the timed phase.
        let phase = self.context.idle_spans.iter().position(|idle| idle == span);
        let sensor_and_phase = (self.context.sensor.name.as_str(), phase);
        let sampling = ErrorId::new(ErrorSource::Sampling, sensor_and_phase);
        let start = ErrorId::new(ErrorSource::Edges, (phase, "start"));
        let end = ErrorId::new(ErrorSource::Edges, (phase, "end"));
        let uncertain = (self.errors.power(reading) * length(span).as_secs_f64())
            .with_deviation(sampling, gaps.sampling_joules, gaps.degrees_of_freedom)
            .with_limit(ErrorId::new(ErrorSource::Gaps, sensor_and_phase), gaps.worst_case_joules)
            .with_limit(start, self.trace.edge_error_joules(span.start))
            .with_limit(end, self.trace.edge_error_joules(span.end));
        Estimate { bounded: self.trace.energy(span), uncertain }
    }
}
