//! The results of each single sensor, in one run and over all the runs of a cell.

use wattrig_records::SensorRecord;

use super::formulas::PowerMetrics;
use super::gaps::ReadingCounts;
use super::sensor_analysis::SensorAnalysis;
use super::trusted::TrustedSensor;
use crate::metrics::{self, Metric, MetricName, Source};
use crate::results::{Run, SensorResults};
use crate::statistics::mean;
use crate::trace::BoundParts;
use crate::uncertainty::{SensorClass, Uncertain};

/// `trusted` is `None` if the sensor failed its checks. All its metrics are then null.
pub fn results_in_run(analysis: &SensorAnalysis, trusted: Option<TrustedSensor>) -> SensorResults {
    let checks = &analysis.checks;
    let SensorRecord { name, host, spec, .. } = checks.sensor;
    let host = checks.record.hosts.get(host);
    let corrected = analysis.corrected.as_ref(); // Outliers are removed, and lag is subtracted.
    let timed = &checks.pass.timed_span;
    let trace = corrected.map(|corrected| &corrected.trace);
    let counts = trace.map(|trace| ReadingCounts::in_span(trace, timed)).unwrap_or_default();

    let mut power = match trusted {
        Some(_) => PowerMetrics::new(checks.pass, trusted.as_slice(), /* TOPS */ None),
        None => PowerMetrics::default(),
    };
    power.metrics.retain(|name, _| !checks.is_void(*name));
    // Operations are counted only for the whole target, so metrics that need them are left out.
    let names = MetricName::needing(Source::Power).into_iter();
    let names = names.filter(|name| !name.needs(Source::OperationCount));
    SensorResults {
        name: name.clone(),
        kind: spec.kind.clone(),
        description: spec.description.clone(),
        scope: spec.scope,
        simulated: spec.simulated,
        counted: analysis.is_counted,
        calibration: spec.calibration.clone(),
        readings: trace.map_or(0, |trace| trace.windows_in(timed).len() as u64),
        missed: counts.missed, // The agent did not fetch these readings in time.
        lost: counts.lost,     // These readings never reached the controller.
        discarded: corrected.map_or(0, |corrected| corrected.discarded.count as u64),
        lag_ns: corrected.map_or(0, |corrected| corrected.lag_ns),
        // A metric that was not computed is null.
        metrics: names.map(|name| (name, Metric::default())).chain(power.metrics).collect(),
        // `budget` gives each cause of error its share of the average power's variance. `budgets`
        // has the size of each cause's error, for every metric.
        budget: power.budgets.get(&MetricName::PowerAvgW).map(Uncertain::shares),
        budgets: power.budgets,
        // The distance between the energy's two bounds, split by cause, in percent of the energy.
        bound_width_percent: trusted.map(|trusted| trusted.trace.bound_parts(timed)),
        // The class selects the advice on how to get a more exact figure. A user can replace or
        // rewire only a sensor that they connected themselves.
        class: match checks.sensor_location().is_wired_by_user() {
            true if spec.is_ina219() => SensorClass::Ina219,
            true => SensorClass::UserWired,
            false => SensorClass::BuiltIn,
        },
        hostname: host.map(|host| host.hostname.clone()).unwrap_or_default(),
    }
}

pub fn sensors_over_runs(runs: &[Run]) -> Vec<SensorResults> {
    let Some(first_run) = runs.first() else { return Vec::new() };
    first_run.per_sensor.iter().map(|sensor| over_runs(sensor, runs)).collect()
}

fn over_runs(in_first_run: &SensorResults, runs: &[Run]) -> SensorResults {
    let results = runs.iter().flat_map(|run| &run.per_sensor);
    let results = results.filter(|sensor| sensor.name == in_first_run.name); // One per run.
    let bound_parts: Option<Vec<_>> = results.clone().map(|one| one.bound_width_percent).collect();
    let budgets = metrics::combine_budgets(results.clone().map(|one| &one.budgets));
    SensorResults {
        counted: results.clone().all(|one| one.counted),
        readings: results.clone().map(|one| one.readings).sum(),
        missed: results.clone().map(|one| one.missed).sum(),
        lost: results.clone().map(|one| one.lost).sum(),
        discarded: results.clone().map(|one| one.discarded).sum(),
        lag_ns: mean(results.clone().map(|one| one.lag_ns as f64)).unwrap_or_default() as i64,
        metrics: metrics::combine_runs(results.map(|one| &one.metrics), &budgets),
        budget: budgets.get(&MetricName::PowerAvgW).map(Uncertain::shares),
        budgets,
        bound_width_percent: bound_parts.map(|parts| BoundParts::mean(&parts)),
        ..in_first_run.clone()
    }
}
