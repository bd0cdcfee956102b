//! Each sensor's own figures, in a run and over a cell's runs.

use wattrig_records::SensorRecord;

use super::Examined;
use super::figures::Figures;
use super::gaps::Losses;
use super::trusted::TrustedSensor;
use crate::findings::is_voided;
use crate::metrics::{self, Metric, MetricName, Source};
use crate::pass::Pass;
use crate::results::{Run, SensorShare};
use crate::statistics::mean;
use crate::trace::BoundParts;
use crate::uncertainty::{SensorClass, Uncertain};

pub(super) fn of_run(
    pass: &Pass,
    examined: &Examined,
    trusted: Option<&TrustedSensor>,
) -> SensorShare {
    let SensorRecord { name, host, spec, .. } = examined.checks.sensor;
    let host = examined.checks.record.hosts.get(host);
    let corrected = examined.corrected.as_ref();
    let timed = &pass.timed;
    let losses = corrected.map(|one| Losses::over(&one.trace, timed)).unwrap_or_default();

    let mut figures =
        trusted.map(|trusted| Figures::new(pass, &[trusted], None)).unwrap_or_default();
    figures.metrics.retain(|name, _| !is_voided(&examined.checks.findings, *name));
    let names =
        MetricName::needing(Source::Power).into_iter().filter(|name| *name != MetricName::TopsPerW);
    SensorShare {
        name: name.clone(),
        kind: spec.kind.clone(),
        description: spec.description.clone(),
        scope: spec.scope,
        simulated: spec.simulated,
        counted: examined.is_counted,
        calibration: spec.calibration.clone(),
        readings: corrected.map_or(0, |corrected| corrected.trace.inside(timed).len() as u64),
        missed: losses.missed,
        lost: losses.lost,
        discarded: corrected.map_or(0, |corrected| corrected.discarded.count as u64),
        lag_ns: corrected.map_or(0, |corrected| corrected.lag_ns),
        metrics: names.map(|name| (name, Metric::default())).chain(figures.metrics).collect(),
        budget: figures.budgets.get(&MetricName::PowerAvgW).map(Uncertain::shares),
        budgets: figures.budgets,
        bound_width_percent: trusted.map(|trusted| trusted.trace.bound_parts(timed)),
        class: match examined.checks.is_wired() {
            true if spec.is_ina219() => SensorClass::Ina219,
            true => SensorClass::Wired,
            false => SensorClass::BuiltIn,
        },
        hostname: host.map(|host| host.hostname.clone()).unwrap_or_default(),
    }
}

/// Each sensor over all of a cell's runs.
pub fn shares(runs: &[Run]) -> Vec<SensorShare> {
    let sensors = runs.iter().take(1).flat_map(|run| &run.per_sensor);
    sensors.map(|first| over_runs(first, runs)).collect()
}

fn over_runs(first: &SensorShare, runs: &[Run]) -> SensorShare {
    let each = runs.iter().flat_map(|run| &run.per_sensor).filter(|one| one.name == first.name);
    let parts: Option<Vec<_>> = each.clone().map(|one| one.bound_width_percent).collect();
    let budgets = metrics::budgets_over_runs(each.clone().map(|one| &one.budgets));
    SensorShare {
        counted: each.clone().all(|one| one.counted),
        readings: each.clone().map(|one| one.readings).sum(),
        missed: each.clone().map(|one| one.missed).sum(),
        lost: each.clone().map(|one| one.lost).sum(),
        discarded: each.clone().map(|one| one.discarded).sum(),
        lag_ns: mean(each.clone().map(|one| one.lag_ns as f64)).unwrap_or_default() as i64,
        metrics: metrics::over_runs(each.map(|one| &one.metrics), &budgets),
        budget: budgets.get(&MetricName::PowerAvgW).map(Uncertain::shares),
        budgets,
        bound_width_percent: parts.map(|parts| BoundParts::mean(&parts)),
        ..first.clone()
    }
}
