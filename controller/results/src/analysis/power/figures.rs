//! A run's power and energy figures, each with its worst case and its uncertainty.

use std::ops::{Add, Mul, Sub};
use std::time::Duration;

use wattrig_types::nanos;

use crate::Bounded;
use crate::analysis::pass::Pass;
use crate::metrics::{Metric, Metrics, Name};
use crate::statistics::{mean, median};
use crate::trace::{Span, Trace, Window, length};
use crate::uncertainty::{Budgets, Input, MeanReading, SensorErrors, Source, Uncertain};

/// A correction for a soft supply has a standard uncertainty of this share of itself.
const SUPPLY_CORRECTION_ERROR: f64 = 0.2;
/// A correction below this share of the power is not made, and counts in the uncertainty instead.
const MIN_SUPPLY_CORRECTION: f64 = 0.001;
/// A stored run may have one idle phase, from before the first inference. The idle power of the warm
/// device is assumed to be within this share of that.
const COLD_IDLE_LIMIT: f64 = 0.05;

/// One value, with both accounts of how far it may be off.
#[derive(Clone, Default)]
struct Figure {
    bounded: Bounded,
    uncertain: Uncertain,
}

/// A sensor whose readings can be trusted.
pub(super) struct Sound<'a> {
    pub name: &'a str,
    pub trace: &'a Trace,
    pub errors: SensorErrors<'a>,
    /// The settled part of each idle phase.
    pub idle: &'a [Span],
    /// Its conversions kept in step with the load.
    pub is_locked: bool,
}

/// The figures of one sensor, or of the sum of several.
#[derive(Default)]
pub(super) struct Figures {
    pub metrics: Metrics,
    pub budgets: Budgets,
}

/// What the work of a pass comes to.
pub(super) struct Work {
    pub tera_operations: f64,
    /// The time of the timed phase in which no query was outstanding.
    pub pauses: Duration,
}

impl Figures {
    pub fn new(pass: &Pass, sensors: &[&Sound], work: Option<Work>) -> Self {
        let seconds = pass.duration().as_secs_f64();
        let per_sample = 1.0 / pass.answers.count() as f64;
        let power = sum(sensors.iter().map(|sensor| sensor.timed_power(&pass.timed)));
        let energy = power.clone() * seconds;
        let mut figures = Self::default();
        figures.insert(Name::PowerAvgW, power);
        figures.insert(Name::EnergyPerSampleJ, energy.clone() * per_sample);
        figures.insert_peak(sensors, &pass.timed);

        let idle: Option<Vec<Figure>> = sensors.iter().map(|sensor| sensor.idle_power()).collect();
        let Some(idle) = idle.map(sum) else { return figures };
        let above_idle = energy.clone() - idle.clone() * seconds;
        figures.insert(Name::PowerIdleW, idle.clone());
        figures.insert(Name::EnergyAboveIdlePerSampleJ, above_idle * per_sample);
        // Like `tops`, it leaves the pauses out.
        if let Some(Work { tera_operations, pauses }) = work {
            figures.insert_efficiency(tera_operations, energy - idle * pauses.as_secs_f64());
        }
        figures
    }

    fn insert(&mut self, name: Name, Figure { bounded, uncertain }: Figure) {
        let uncertainty = Some(uncertain.expanded());
        self.metrics.insert(name, Metric { uncertainty, ..Metric::bounded(bounded) });
        self.budgets.insert(name, uncertain);
    }

    /// It has no upper bound if the energy could be nothing.
    fn insert_efficiency(&mut self, tera_operations: f64, energy: Figure) {
        let over = |joules: f64| (joules > 0.0).then(|| tera_operations / joules);
        let Some(value) = over(energy.bounded.value) else { return };
        let uncertain = energy.uncertain.reciprocal() * tera_operations;
        let metric = Metric {
            uncertainty: Some(uncertain.expanded()),
            bound_low: over(energy.bounded.high),
            bound_high: over(energy.bounded.low),
            ..Metric::single(value)
        };
        self.metrics.insert(Name::TopsPerW, metric);
        self.budgets.insert(Name::TopsPerW, uncertain);
    }

    /// The highest sum over the sensors at the time of any full window.
    fn insert_peak(&mut self, sensors: &[&Sound], span: &Span) {
        let times = sensors.iter().flat_map(|sensor| sensor.trace.full_windows(span));
        let totals = times.map(Window::middle).map(|at| {
            (at, sensors.iter().map(|sensor| sensor.trace.window_at(at).watts.value).sum::<f64>())
        });
        let highest = totals.max_by(|a, b| a.1.total_cmp(&b.1));
        let Some((at, _)) =
            highest.filter(|_| !sensors.iter().any(|one| one.may_have_lost_peaks(span)))
        else {
            self.metrics.insert(Name::PowerPeakW, Metric::default());
            return;
        };
        let peak = sum(sensors.iter().map(|sensor| sensor.one_reading(sensor.trace.window_at(at))));
        self.insert(Name::PowerPeakW, peak);
        let lengths =
            sensors.iter().map(|one| median(one.trace.full_windows(span).map(Window::length)));
        // To the microsecond: no sensor knows it better.
        let averaging_ns = lengths.flatten().max().map(|time| (nanos(time) + 500) / 1000 * 1000);
        self.metrics.entry(Name::PowerPeakW).and_modify(|peak| peak.averaging_ns = averaging_ns);
    }
}

impl Sound<'_> {
    /// The watts that are taken off the readings' mean over `timed`, for a soft supply.
    pub fn supply_correction(&self, timed: &Span) -> f64 {
        let bias = self.trace.soft_supply_bias(timed, self.idle.first());
        if bias > MIN_SUPPLY_CORRECTION * self.trace.mean_watts(timed) { bias } else { 0.0 }
    }

    fn timed_power(&self, timed: &Span) -> Figure {
        let Figure { bounded, uncertain } = self.mean_power(timed, self.is_locked);
        let bias = self.trace.soft_supply_bias(timed, self.idle.first());
        let correction = self.supply_correction(timed);
        let deviation = (SUPPLY_CORRECTION_ERROR * bias).hypot(bias - correction);
        let uncertain = uncertain - Uncertain::exact(correction);
        Figure {
            bounded: bounded - Bounded { value: correction, low: 0.0, high: correction },
            uncertain: uncertain.with_deviation(
                Input::new(Source::Supply, ()),
                deviation,
                f64::INFINITY,
            ),
        }
    }

    /// The mean of the idle phases. `None` if there is none.
    fn idle_power(&self) -> Option<Figure> {
        let each = self.idle.iter().map(|span| self.mean_power(span, false));
        let Figure { bounded, uncertain } = sum(each) * (self.idle.len() as f64).recip();
        let between = match self.idle {
            [] => return None,
            [_] => COLD_IDLE_LIMIT * bounded.value,
            [before, .., after] => {
                (self.trace.mean_watts(after) - self.trace.mean_watts(before)) / 2.0
            }
        };
        // A power that still falls, too slowly to count as a tail.
        let within = mean(self.idle.iter().map(|span| {
            let middle = span.start.midpoint(span.end);
            self.trace.mean_watts(&(span.start..middle))
                - self.trace.mean_watts(&(middle..span.end))
        }))?;
        // The devices of a pool warm and cool together, so these errors are the same in all.
        let uncertain = uncertain
            .with_limit(Input::new(Source::Idle, "between"), between.abs())
            .with_limit(Input::new(Source::Idle, "within"), within.abs());
        Some(Figure { bounded, uncertain })
    }

    fn mean_power(&self, span: &Span, is_locked: bool) -> Figure {
        let bounded = self.trace.power(span);
        let windows = self.trace.inside(span);
        let read = MeanReading {
            watts: bounded.value,
            volts: mean(windows.iter().filter_map(|window| window.volts)).unwrap_or_default(),
            amps: mean(windows.iter().filter_map(|window| window.amps)).unwrap_or_default(),
        };
        let unseen = self.trace.unseen(span, is_locked);
        let phase = self.idle.iter().position(|idle| idle == span);
        let input = |source| Input::new(source, (self.name, phase));
        let edge = |side: &str| Input::new(Source::Edges, (phase, side));
        let joules = Uncertain::exact(0.0)
            .with_deviation(input(Source::Sampling), unseen.sampling, unseen.degrees_of_freedom)
            .with_limit(input(Source::Gaps), unseen.gaps)
            .with_limit(edge("start"), self.trace.edge_limit(span.start))
            .with_limit(edge("end"), self.trace.edge_limit(span.end));
        let uncertain = self.errors.power(read) + joules * length(span).as_secs_f64().recip();
        Figure { bounded, uncertain }
    }

    /// One spike is taken for a corrupt reading. Several may be the load's true peaks.
    fn may_have_lost_peaks(&self, span: &Span) -> bool {
        let mean = self.trace.mean_watts(span);
        self.trace.doubtful(span).filter(|window| window.watts.value > mean).count() > 1
    }

    fn one_reading(&self, window: &Window) -> Figure {
        let read = MeanReading {
            watts: window.watts.value,
            volts: window.volts.unwrap_or_default(),
            amps: window.amps.unwrap_or_default(),
        };
        let timing = read.watts * self.trace.length_slack(window);
        Figure {
            bounded: self.trace.watts_in(window),
            uncertain: self
                .errors
                .power(read)
                .with_limit(Input::new(Source::Edges, self.name), timing),
        }
    }
}

fn sum(figures: impl IntoIterator<Item = Figure>) -> Figure {
    figures.into_iter().fold(Figure::default(), Add::add)
}

impl Add for Figure {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { bounded: self.bounded + other.bounded, uncertain: self.uncertain + other.uncertain }
    }
}

impl Sub for Figure {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self { bounded: self.bounded - other.bounded, uncertain: self.uncertain - other.uncertain }
    }
}

/// By a factor of zero or more.
impl Mul<f64> for Figure {
    type Output = Self;
    fn mul(self, factor: f64) -> Self {
        Self { bounded: self.bounded * factor, uncertain: self.uncertain * factor }
    }
}
