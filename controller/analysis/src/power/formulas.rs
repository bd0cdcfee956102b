//! The formulas of the power and energy metrics, for one sensor or for the sum of several.
//! A `TrustedSensor` is a sensor whose readings passed the checks.

use wattrig_types::nanos;

use super::estimate::Estimate;
use super::trusted::TrustedSensor;
use crate::metrics::{Budgets, Metric, MetricName, Metrics};
use crate::pass::Pass;
use crate::statistics::median;
use crate::trace::{Span, Window};

#[derive(Default)]
pub(super) struct PowerMetrics {
    pub metrics: Metrics,
    /// The terms that make up the uncertainty of each metric.
    pub budgets: Budgets,
}

impl PowerMetrics {
    /// `tops` is the run's speed in trillions of operations a second, if that is known.
    pub fn new(pass: &Pass, sensors: &[TrustedSensor], tops: Option<f64>) -> Self {
        let seconds = pass.duration().as_secs_f64();
        let per_sample = 1.0 / pass.query_log.sample_count() as f64;
        let energy: Estimate = sensors.iter().map(TrustedSensor::timed_energy).sum();
        let mut result = Self::default();
        result.insert(MetricName::PowerAvgW, energy.clone() * seconds.recip());
        result.insert(MetricName::EnergyPerSampleJ, energy.clone() * per_sample);
        result.insert_peak(sensors, &pass.timed_span);

        let idle_power: Option<Estimate> = sensors.iter().map(TrustedSensor::idle_power).sum();
        let Some(idle_power) = idle_power else { return result };
        let above_idle = energy.clone() - idle_power.clone() * seconds;
        result.insert(MetricName::PowerIdleW, idle_power.clone());
        result.insert(MetricName::EnergyAboveIdlePerSampleJ, above_idle * per_sample);
        if let Some(tops) = tops {
            // `tops` excludes the pauses in which no query was in flight, so the energy must too.
            let busy_time = pass.busy_time();
            let pauses = pass.duration().saturating_sub(busy_time);
            let busy_energy = energy - idle_power * pauses.as_secs_f64();
            result.insert_tops_per_watt(tops * busy_time.as_secs_f64(), busy_energy);
        }
        result
    }

    /// Stores the metric with its worst-case bounds and its ± value, and also stores its budget.
    fn insert(&mut self, name: MetricName, Estimate { bounded, uncertain }: Estimate) {
        let uncertainty = Some(uncertain.margin_95());
        self.metrics.insert(name, Metric { uncertainty, ..Metric::bounded(bounded) });
        self.budgets.insert(name, uncertain);
    }

    /// The metric has no upper bound if the energy's lower bound is zero or less.
    fn insert_tops_per_watt(&mut self, tera_operations: f64, energy: Estimate) {
        let Some(value) = per_joule(tera_operations, energy.bounded.value) else { return };
        let uncertain = energy.uncertain.reciprocal() * tera_operations;
        let metric = Metric {
            uncertainty: Some(uncertain.margin_95()),
            bound_low: per_joule(tera_operations, energy.bounded.high),
            bound_high: per_joule(tera_operations, energy.bounded.low),
            ..Metric::of_one_run(value)
        };
        self.metrics.insert(MetricName::TopsPerW, metric);
        self.budgets.insert(MetricName::TopsPerW, uncertain);
    }

    /// Stores the highest sum of the sensors' powers during a *full window* (not a spot reading).
    fn insert_peak(&mut self, sensors: &[TrustedSensor], span: &Span) {
        self.metrics.insert(MetricName::PowerPeakW, Metric::default()); // It has no value yet.
        if sensors.iter().any(|sensor| sensor.may_have_discarded_peaks(span)) {
            return;
        }
        let totals = sensors.iter().enumerate().flat_map(|(index, sensor)| {
            let windows = sensor.trace.full_windows(span);
            windows.map(move |window| (window.middle(), total_watts(sensors, index, &window)))
        });
        let Some((at, _)) = totals.max_by(|(_, a), (_, b)| a.total_cmp(b)) else { return };
        let powers = sensors.iter().map(|sensor| sensor.power_in(&sensor.trace.window_at(at)));
        self.insert(MetricName::PowerPeakW, powers.sum());
        let window_lengths = sensors
            .iter()
            .filter_map(|each| median(each.trace.full_windows(span).map(|window| window.length)));
        // The peak is a mean over the slowest sensor's window, which is known to 1 µs at best.
        let averaging_ns = window_lengths.max().map(|time| (nanos(time) + 500) / 1000 * 1000);
        self.metrics.entry(MetricName::PowerPeakW).or_default().averaging_ns = averaging_ns;
    }
}

/// Adds the other sensors' powers at the time of `window`, which is a reading of `sensors[index]`.
fn total_watts(sensors: &[TrustedSensor], index: usize, window: &Window) -> f64 {
    let others = sensors[..index].iter().chain(&sensors[index + 1..]);
    let other_watts = others.map(|other| other.trace.window_at(window.middle()).watts.value);
    window.watts.value + other_watts.sum::<f64>()
}

fn per_joule(tera_operations: f64, joules: f64) -> Option<f64> {
    (joules > 0.0).then(|| tera_operations / joules)
}
