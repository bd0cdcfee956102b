//! Power and energy, for each sensor and for the target as a whole.

pub(crate) mod attribution;
mod checks;
mod clocks;
mod corrected;
mod coverage;
mod estimate;
mod figures;
mod gaps;
mod idle;
mod lag;
mod late_polls;
mod plausibility;
mod rails;
mod range;
mod response;
mod share;
mod trusted;
mod wild;

use checks::Checks;
use figures::{Figures, Work};
use trusted::TrustedSensor;
use wattrig_records::{Phase, RunRecord, SensorRecord};

use crate::findings::{Finding, FindingCode, Severity, is_voided};
use crate::metrics::{MetricName, Source};
use crate::pass::Pass;
use crate::results::Run;
use crate::trace::Trace;
use crate::uncertainty::SensorErrors;

pub use corrected::Corrected;
pub use coverage::scope;
pub(crate) use gaps::gap_finding;
pub use share::shares;

/// One sensor's part in a pass.
struct Examined<'a> {
    checks: Checks<'a>,
    corrected: Option<Corrected>,
    /// It is among the sensors whose sum is the target's power.
    is_counted: bool,
}

/// What the run's own figures come from.
#[derive(Default)]
pub struct Basis {
    /// The corrected trace of each of the run's sensors, if it has one.
    pub traces: Vec<Option<Trace>>,
    /// The traces whose sum is the target's power.
    pub counted: Vec<Trace>,
    /// The watts that were taken off the sum of the traces, for a soft supply.
    pub correction: f64,
}

pub fn measure(run: &mut Run, record: &RunRecord, pass: &Pass) -> Basis {
    let coverage = coverage::counted(record);
    let counted = coverage.clone().unwrap_or_default();
    clocks::align(run, pass, &counted);
    run.void(&MetricName::needing(Source::Power));
    run.findings.extend(coverage.err());

    let all: Vec<Examined> =
        record.sensors.iter().map(|sensor| Examined::new(record, pass, sensor, &counted)).collect();
    let of_target: Vec<&Examined> = all.iter().filter(|one| one.is_counted).collect();
    let objections = objections(record, &of_target);
    let is_targets = !is_voided(&objections, MetricName::PowerAvgW);
    for one in &all {
        let mut share = share::of_run(pass, one, one.trusted(&counted).as_ref());
        share.counted &= is_targets;
        if one.is_counted && objections.iter().any(|found| found.code == FindingCode::NoPowerRise) {
            share.void_energies();
        }
        run.per_sensor.push(share);
        run.findings
            .extend(one.findings().map(|found| found.about("sensor", &one.checks.sensor.name)));
    }
    run.findings.extend(objections);

    let trusted: Option<Vec<TrustedSensor>> =
        of_target.iter().map(|one| one.trusted(&counted)).collect();
    let traces = all.iter().map(|one| Some(one.corrected.as_ref()?.trace.clone())).collect();
    let Some(trusted) = trusted.filter(|trusted| !trusted.is_empty()) else {
        return Basis { traces, ..Basis::default() };
    };
    run.findings.extend(coverage::parts(&counted));
    if pass.spans(Phase::Idle).next().is_none() {
        let message = "the run has no idle phase";
        run.findings.push(Finding::new(FindingCode::NoIdle, message, "run it again"));
    }
    let figures = Figures::new(pass, &Vec::from_iter(&trusted), work(run, pass));
    run.metrics.extend(figures.metrics);
    run.budgets = figures.budgets;
    let correction = trusted.iter().map(|one| one.supply_correction(&pass.timed)).sum();
    Basis { traces, counted: trusted.iter().map(|one| one.trace.clone()).collect(), correction }
}

/// Why the sum of sensors that read truly is still not the target's power.
fn objections(record: &RunRecord, counted: &[&Examined]) -> Vec<Finding> {
    let trusted: Option<Vec<(&Checks, &Trace)>> =
        counted.iter().map(|one| Some((&one.checks, one.trusted_trace()?))).collect();
    let Some(trusted) = trusted else { return Vec::new() };
    if let Some(finding) = plausibility::all_off(&trusted) {
        return vec![finding];
    }
    let miswired = record.devices.iter().filter_map(|device| {
        let own = trusted.iter().filter(|(checks, _)| device.sensors.contains(&checks.sensor.name));
        response::miswired(&device.name, &own.copied().collect::<Vec<_>>())
            .map(|finding| finding.about("device", &device.name))
    });
    let shared = trusted.iter().filter_map(|(checks, _)| coverage::shared(checks.sensor));
    miswired.chain(shared).collect()
}

fn work(run: &Run, pass: &Pass) -> Option<Work> {
    let outstanding = pass.outstanding();
    Some(Work {
        tera_operations: run.value(MetricName::Tops)? * outstanding.as_secs_f64(),
        pauses: pass.duration().saturating_sub(outstanding),
    })
}

impl<'a> Examined<'a> {
    fn new(
        record: &'a RunRecord,
        pass: &'a Pass,
        sensor: &'a SensorRecord,
        counted: &[&SensorRecord],
    ) -> Self {
        let corrected = Corrected::new(record, pass, sensor);
        Self {
            checks: Checks::all(record, pass, sensor, corrected.as_ref()),
            corrected,
            is_counted: counted.iter().any(|one| one.name == sensor.name),
        }
    }

    fn trusted_trace(&self) -> Option<&Trace> {
        let corrected = self.corrected.as_ref()?;
        let is_void = is_voided(&self.checks.findings, MetricName::PowerAvgW);
        (!is_void).then_some(&corrected.trace)
    }

    fn trusted(&self, counted: &[&SensorRecord]) -> Option<TrustedSensor<'_>> {
        let errors = SensorErrors::new(self.checks.sensor);
        Some(TrustedSensor {
            name: &self.checks.sensor.name,
            trace: self.trusted_trace()?,
            errors: if self.is_counted { errors.added_to(counted) } else { errors },
            idle: &self.checks.idle,
            is_locked: self.checks.is_locked,
        })
    }

    /// Those of a sensor that is not counted affect none of the target's figures.
    fn findings(&self) -> impl Iterator<Item = Finding> {
        self.checks.findings.iter().cloned().map(|finding| match self.is_counted {
            true => finding,
            false => Finding { severity: Severity::Warning, affects: Vec::new(), ..finding },
        })
    }
}
