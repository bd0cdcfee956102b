//! A run's power and energy metrics, from the sensors that they are the sum of.

use std::time::Duration;

use wattrig_types::nanos;

use super::estimate::Estimate;
use super::trusted::TrustedSensor;
use crate::metrics::{Budgets, Metric, MetricName, Metrics};
use crate::pass::Pass;
use crate::statistics::median;
use crate::trace::Span;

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
    pub fn new(pass: &Pass, sensors: &[&TrustedSensor], work: Option<Work>) -> Self {
        let seconds = pass.duration().as_secs_f64();
        let per_sample = 1.0 / pass.answers.count() as f64;
        let energy: Estimate = sensors.iter().map(|sensor| sensor.timed_energy(&pass.timed)).sum();
        let mut figures = Self::default();
        figures.insert(MetricName::PowerAvgW, energy.clone() * seconds.recip());
        figures.insert(MetricName::EnergyPerSampleJ, energy.clone() * per_sample);
        figures.insert_peak(sensors, &pass.timed);

        let idle: Option<Estimate> = sensors.iter().map(|sensor| sensor.idle_power()).sum();
        let Some(idle) = idle else { return figures };
        let above_idle = energy.clone() - idle.clone() * seconds;
        figures.insert(MetricName::PowerIdleW, idle.clone());
        figures.insert(MetricName::EnergyAboveIdlePerSampleJ, above_idle * per_sample);
        // Like `tops`, it leaves the pauses out.
        if let Some(Work { tera_operations, pauses }) = work {
            figures.insert_efficiency(tera_operations, energy - idle * pauses.as_secs_f64());
        }
        figures
    }

    fn insert(&mut self, name: MetricName, Estimate { bounded, uncertain }: Estimate) {
        let uncertainty = Some(uncertain.expanded());
        self.metrics.insert(name, Metric { uncertainty, ..Metric::bounded(bounded) });
        self.budgets.insert(name, uncertain);
    }

    /// It has no upper bound if the energy could be nothing.
    fn insert_efficiency(&mut self, tera_operations: f64, energy: Estimate) {
        let over = |joules: f64| (joules > 0.0).then(|| tera_operations / joules);
        let Some(value) = over(energy.bounded.value) else { return };
        let uncertain = energy.uncertain.reciprocal() * tera_operations;
        let metric = Metric {
            uncertainty: Some(uncertain.expanded()),
            bound_low: over(energy.bounded.high),
            bound_high: over(energy.bounded.low),
            ..Metric::single(value)
        };
        self.metrics.insert(MetricName::TopsPerW, metric);
        self.budgets.insert(MetricName::TopsPerW, uncertain);
    }

    /// The highest sum over the sensors at the time of any full window.
    fn insert_peak(&mut self, sensors: &[&TrustedSensor], span: &Span) {
        self.metrics.insert(MetricName::PowerPeakW, Metric::default());
        if sensors.iter().any(|sensor| sensor.may_have_lost_peaks(span)) {
            return;
        }
        let windows = sensors.iter().enumerate().flat_map(|(number, sensor)| {
            sensor.trace.full_windows(span).map(move |window| (number, window))
        });
        let totals = windows.map(|(own, window)| {
            let others = sensors.iter().enumerate().filter(|(number, _)| *number != own);
            let others =
                others.map(|(_, other)| other.trace.window_at(window.middle()).watts.value);
            (window.middle(), window.watts.value + others.sum::<f64>())
        });
        let Some((at, _)) = totals.max_by(|a, b| a.1.total_cmp(&b.1)) else { return };
        let readings = sensors.iter().map(|sensor| sensor.power_in(&sensor.trace.window_at(at)));
        self.insert(MetricName::PowerPeakW, readings.sum());
        let lengths = sensors
            .iter()
            .map(|one| median(one.trace.full_windows(span).map(|window| window.length())));
        // To the microsecond: no sensor knows it better.
        let averaging_ns = lengths.flatten().max().map(|time| (nanos(time) + 500) / 1000 * 1000);
        self.metrics
            .entry(MetricName::PowerPeakW)
            .and_modify(|peak| peak.averaging_ns = averaging_ns);
    }
}
