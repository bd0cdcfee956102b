//! Corrects one sensor's readings in a pass for outliers, lag and a soft supply, and checks them.

use wattrig_records::{RunRecord, SensorRecord};

use super::checks::CheckContext;
use super::corrected::{CorrectedTrace, is_replay};
use super::trusted::TrustedSensor;
use super::{clipping, gaps, plausibility};
use crate::findings::{Finding, Severity};
use crate::metrics::MetricName;
use crate::pass::Pass;
use crate::uncertainty::SensorErrors;

pub(super) struct SensorAnalysis<'a> {
    pub checks: CheckContext<'a>, // The inputs of the checks, and their findings.
    /// `None` if the sensor gave no readings, or if its host's clock cannot be aligned.
    pub corrected: Option<CorrectedTrace>,
    /// The sensor is one of the *counted* sensors, whose sum is the target's power.
    pub is_counted: bool,
}

impl<'a> SensorAnalysis<'a> {
    pub fn new(
        record: &'a RunRecord,
        pass: &'a Pass,
        sensor: &'a SensorRecord,
        counted: &[&SensorRecord],
    ) -> Self {
        let corrected = CorrectedTrace::new(record, pass, sensor);
        let mut checks = CheckContext::new(record, pass, sensor);
        match (checks.recorded_failure(), &corrected) {
            (Some(failure), _) => checks.findings.push(failure),
            (None, Some(corrected)) => check_readings(&mut checks, corrected),
            (None, None) => checks.report_no_readings(),
        }
        let is_counted = counted.iter().any(|other| other.name == sensor.name);
        Self { checks, corrected, is_counted }
    }

    /// Returns the sensor if it has readings, and no finding voids its average power.
    pub fn as_trusted(&self, counted: &[&SensorRecord]) -> Option<TrustedSensor<'_>> {
        if self.checks.is_void(MetricName::PowerAvgW) {
            return None;
        }
        let errors = SensorErrors::new(self.checks.sensor);
        // The counted sensors may share the error of their shunts, and of their calibration meter.
        Some(TrustedSensor {
            context: &self.checks,
            trace: &self.corrected.as_ref()?.trace,
            errors: if self.is_counted { errors.shared_with(counted) } else { errors },
        })
    }

    /// If the sensor is not counted, its findings become warnings that affect no metric.
    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        self.checks.findings.iter().map(|finding| {
            let finding = finding.clone().with_subject("sensor", &self.checks.sensor.name);
            match self.is_counted {
                true => finding,
                false => Finding { severity: Severity::Warning, affects: Vec::new(), ..finding },
            }
        })
    }
}

/// Some checks are skipped if an earlier finding has already voided the metrics that they concern.
fn check_readings(checks: &mut CheckContext, corrected: &CorrectedTrace) {
    let trace = &corrected.trace;
    checks.idle_spans = corrected.idle.clone(); // The time spans in which idle power is measured.
    clipping::check(checks, trace);
    plausibility::check(checks, trace, &corrected.discarded);
    if !checks.is_void(MetricName::PowerAvgW) {
        checks.check_supply_voltage(trace);
    }
    gaps::check(checks, trace);
    checks.check_bystanders_idle();
    if !checks.is_void(MetricName::PowerIdleW) && !is_replay(checks.sensor) {
        checks.trim_idle_spans_to_settled_power(trace); // A replay does not react to the device.
    }
    if !checks.is_void(MetricName::PowerAvgW) {
        checks.check_lockstep(trace); // Does the sensor miss the same part of every call?
        checks.report_assumptions(trace); // What the uncertainty and the bounds assume.
    }
}
