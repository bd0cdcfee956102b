//! Power and energy, for each sensor and for the target as a whole.

mod checks;
mod gaps;
mod plausibility;
mod response;

use std::collections::BTreeSet;
use std::time::Duration;

use checks::{Checks, IDLE, stands};
pub(crate) use gaps::gap_finding;
use wattrig_types::{Scope, nanos};

use super::clocks;
use super::pass::Pass;
use crate::metrics::{Metric, Metrics, Name, over_runs};
use crate::records::{DeviceRecord, Phase, RunRecord, SensorRecord};
use crate::results::{Finding, Run, SensorShare, Severity};
use crate::statistics::median;
use crate::trace::{Span, length};
use crate::{BoundParts, Bounded, Trace};

/// What the figures of a pass rest on, besides its traces.
struct Basis<'a> {
    pass: &'a Pass,
    idle: Option<Span>,
    /// The time of the timed phase in which no query was outstanding.
    pauses: Duration,
    tera_operations: Option<f64>,
}

/// Returns the traces that the run's own figures come from.
pub(super) fn measure(run: &mut Run, record: &RunRecord, pass: &Pass) -> Vec<Trace> {
    let scope = scope(record);
    let is_counted = |sensor: &SensorRecord| Some(sensor.spec.scope) == scope;
    let counted: Vec<_> = record.sensors.iter().filter(|sensor| is_counted(sensor)).collect();
    clocks::align(run, pass, &counted);
    run.void(&Name::POWER);
    run.findings.extend(coverage(record, scope));

    let basis = Basis::new(run, pass);
    let mut traces = Vec::new();
    for sensor in &record.sensors {
        let trace = pass.trace(sensor);
        let findings = Checks::all(record, pass, sensor, trace.as_ref(), basis.idle.as_ref());
        let sound = stands(&findings, Name::PowerAvgW);
        run.per_sensor.push(basis.share(sensor, is_counted(sensor), trace.as_ref(), &findings));
        if is_counted(sensor) {
            run.findings.extend(findings);
            traces.extend(trace.filter(|_| sound));
        } else {
            let aside =
                |finding| Finding { severity: Severity::Warning, affects: Vec::new(), ..finding };
            run.findings.extend(findings.into_iter().map(aside));
        }
    }
    if counted.is_empty() || traces.len() < counted.len() {
        return Vec::new();
    }
    if basis.idle.is_none() {
        run.findings.push(Finding::warning(
            "no-idle",
            &IDLE,
            "the run has no idle phase",
            "run it again",
        ));
    }
    run.metrics.extend(basis.metrics(&traces));
    let tops_per_w = basis.tops_per_w(&traces);
    run.metrics.insert(Name::TopsPerW, tops_per_w.unwrap_or_default());
    traces
}

/// The narrowest scope in which every device has a sensor. A host's power includes its devices',
/// so sensors of the two scopes are never added.
pub(super) fn scope(record: &RunRecord) -> Option<Scope> {
    let covers =
        |&scope: &Scope| record.devices.iter().all(|d| !sensors_of(record, d, scope).is_empty());
    [Scope::Device, Scope::Host].into_iter().find(covers)
}

/// Each sensor over all of a cell's runs.
pub(super) fn shares(runs: &[Run]) -> Vec<SensorShare> {
    let over_all = |first: &SensorShare| {
        let each = runs.iter().flat_map(|run| &run.per_sensor).filter(|one| one.name == first.name);
        let parts: Option<Vec<_>> = each.clone().map(|one| one.bound_width_percent).collect();
        SensorShare {
            readings: each.clone().map(|one| one.readings).sum(),
            missed: each.clone().map(|one| one.missed).sum(),
            lost: each.clone().map(|one| one.lost).sum(),
            metrics: over_runs(each.map(|one| &one.metrics)),
            bound_width_percent: parts.map(|parts| BoundParts::mean(&parts)),
            ..first.clone()
        }
    };
    runs.iter().take(1).flat_map(|run| &run.per_sensor).map(over_all).collect()
}

fn sensors_of<'a>(record: &'a RunRecord, device: &DeviceRecord, scope: Scope) -> Vec<&'a str> {
    let wired = record.sensors.iter().filter(|sensor| device.sensors.contains(&sensor.name));
    wired.filter(|sensor| sensor.spec.scope == scope).map(|sensor| sensor.name.as_str()).collect()
}

/// Whether the sensors add up to the target.
fn coverage(record: &RunRecord, scope: Option<Scope>) -> Option<Finding> {
    let unmeasured = record.devices.iter().filter(|device| device.sensors.is_empty());
    let unmeasured: Vec<&str> = unmeasured.map(|device| device.name.as_str()).collect();
    let (code, message, help) = match scope {
        None if !unmeasured.is_empty() => (
            "no-sensor",
            format!("power is not measured: no sensor is wired to {}", unmeasured.join(" or ")),
            "to measure it, give the device a `sensor` in a lab file (docs/configuration.md)",
        ),
        None => (
            "scopes-differ",
            "the pool's power has no sum: some of its sensors enclose a device, and others a host"
                .into(),
            "give every device a sensor of the same `scope`",
        ),
        Some(Scope::Host) => {
            let of_host = |device: &DeviceRecord| -> BTreeSet<&str> {
                let there = record.devices.iter().filter(|other| other.host == device.host);
                there.flat_map(|device| sensors_of(record, device, Scope::Host)).collect()
            };
            let added = record.devices.iter().map(of_host).find(|sensors| sensors.len() > 1)?;
            let added = Vec::from_iter(added).join("` and `");
            (
                "sensors-added",
                format!(
                    "the host's power adds `{added}`, which is right only if neither encloses the other"
                ),
                "a Jetson's VDD_IN and a meter in the supply enclose all the rest: give such a sensor alone",
            )
        }
        Some(Scope::Device) => return None,
    };
    Some(Finding::warning(code, &Name::POWER, message, help))
}

impl<'a> Basis<'a> {
    fn new(run: &Run, pass: &'a Pass) -> Self {
        // The first and last tenth of the quiet stretch may hold the tail or the start of other work.
        let idle = pass.phases().find(|(phase, _)| *phase == Phase::Idle).map(|(_, span)| {
            let margin = length(&span) / 10;
            span.start + margin..span.end - margin
        });
        let outstanding = pass.outstanding();
        let tops = run.metrics.get(&Name::Tops).and_then(|tops| tops.value);
        let tera_operations = tops.map(|tops| tops * outstanding.as_secs_f64());
        Self { pass, idle, pauses: pass.duration().saturating_sub(outstanding), tera_operations }
    }

    fn share(
        &self,
        sensor: &SensorRecord,
        counted: bool,
        trace: Option<&Trace>,
        findings: &[Finding],
    ) -> SensorShare {
        let timed = &self.pass.timed;
        let inside = trace.map_or(&[][..], |trace| trace.inside(timed));
        // A gap at the phase's end is told by the reading after it.
        let tellers = || {
            trace.iter().flat_map(|trace| trace.around(timed)).filter(|w| w.middle() >= timed.start)
        };
        let trace = trace.filter(|_| stands(findings, Name::PowerAvgW));
        let figures = trace.into_iter().flat_map(|trace| self.metrics(std::slice::from_ref(trace)));
        let names = Name::POWER.into_iter().filter(|name| *name != Name::TopsPerW);
        SensorShare {
            name: sensor.name.clone(),
            kind: sensor.spec.kind.clone(),
            description: sensor.spec.description.clone(),
            scope: sensor.spec.scope,
            simulated: sensor.spec.simulated,
            counted,
            readings: inside.len() as u64,
            missed: tellers().map(|window| window.missed).sum(),
            lost: tellers().map(|window| window.lost).sum(),
            metrics: names
                .map(|name| (name, Metric::default()))
                .chain(figures.filter(|(name, _)| stands(findings, *name)))
                .collect(),
            bound_width_percent: trace.map(|trace| trace.bound_parts(timed)),
        }
    }

    fn metrics(&self, traces: &[Trace]) -> Metrics {
        let seconds = self.pass.duration().as_secs_f64();
        let per_sample = 1.0 / self.pass.answers.count() as f64;
        let energy = self.energy(traces);
        let mut figures = vec![
            (Name::PowerAvgW, energy * seconds.recip()),
            (Name::EnergyPerSampleJ, energy * per_sample),
        ];
        if let Some(idle) = self.idle_power(traces) {
            figures.push((Name::PowerIdleW, idle));
            figures.push((Name::EnergyAboveIdlePerSampleJ, (energy - idle * seconds) * per_sample));
        }
        let figures = figures.into_iter().map(|(name, figure)| (name, Metric::bounded(figure)));
        figures.chain([(Name::PowerPeakW, peak(traces, &self.pass.timed))]).collect()
    }

    /// Like `tops`, it leaves the pauses out. It has no upper bound if the energy could be nothing.
    fn tops_per_w(&self, traces: &[Trace]) -> Option<Metric> {
        let work = self.tera_operations?;
        let energy = self.energy(traces) - self.idle_power(traces)? * self.pauses.as_secs_f64();
        let over = |joules: f64| (joules > 0.0).then(|| work / joules);
        let (bound_low, bound_high) = (over(energy.high), over(energy.low));
        Some(Metric { bound_low, bound_high, ..Metric::single(over(energy.value)?) })
    }

    fn energy(&self, traces: &[Trace]) -> Bounded {
        traces.iter().map(|trace| trace.energy(&self.pass.timed)).sum()
    }

    fn idle_power(&self, traces: &[Trace]) -> Option<Bounded> {
        self.idle.as_ref().map(|idle| traces.iter().map(|trace| trace.power(idle)).sum())
    }
}

/// The highest sum over the sensors at any reading's time.
fn peak(traces: &[Trace], span: &Span) -> Metric {
    let windows = traces.iter().flat_map(|trace| trace.inside(span));
    let total_at = |at| traces.iter().map(|trace| trace.watts_at(at)).sum::<Bounded>();
    let totals = windows.map(|window| total_at(window.middle()));
    let usual = |trace: &Trace| median(trace.inside(span).iter().map(|window| window.length()));
    totals.max_by(|a, b| a.value.total_cmp(&b.value)).map_or_else(Metric::default, |highest| {
        Metric {
            // To the microsecond: no sensor knows it better.
            averaging_ns: traces
                .iter()
                .filter_map(usual)
                .max()
                .map(|t| (nanos(t) + 500) / 1000 * 1000),
            ..Metric::bounded(highest)
        }
    })
}
