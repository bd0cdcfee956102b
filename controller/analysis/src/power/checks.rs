//! The reasons not to trust a sensor's figures.

use wattrig_records::{Event, RunRecord, SensorRecord};
use wattrig_types::Fault;

use super::corrected::{Corrected, is_replay};
use super::rails::Place;
use super::{gaps, idle, plausibility, range};
use crate::findings::{Finding, FindingCode, is_voided};
use crate::metrics::{MetricName, Source};
use crate::pass::Pass;
use crate::statistics::mean;
use crate::trace::{Span, Trace};

/// A supply sags if it falls below this share of its idle voltage.
const SAG: f64 = 0.95;
/// A 5 V supply also sags below the voltage at which a Raspberry Pi warns of it.
const FIVE_VOLTS: std::ops::Range<f64> = 4.3..5.5;
const MIN_OF_FIVE_VOLTS: f64 = 4.65;

pub(super) struct Checks<'a> {
    pub record: &'a RunRecord,
    pub pass: &'a Pass,
    pub sensor: &'a SensorRecord,
    /// The part of each idle phase that figures are taken from.
    pub idle: Vec<Span>,
    /// The sensor's conversions kept in step with the load.
    pub is_locked: bool,
    pub findings: Vec<Finding>,
}

/// The part of a phase that figures are taken from.
pub(super) struct Stretch {
    pub name: &'static str,
    /// What sets its length.
    pub key: &'static str,
    pub span: Span,
    /// The source that the readings of the phase are.
    pub source: Source,
}

impl<'a> Checks<'a> {
    pub fn all(
        record: &'a RunRecord,
        pass: &'a Pass,
        sensor: &'a SensorRecord,
        corrected: Option<&Corrected>,
    ) -> Self {
        let idle = corrected.map(|corrected| corrected.idle.clone()).unwrap_or_default();
        let mut checks =
            Self { record, pass, sensor, idle, is_locked: false, findings: Vec::new() };
        let Some(Corrected { trace, discarded, .. }) = checks.usable(corrected) else {
            return checks;
        };
        range::check(&mut checks, trace);
        plausibility::check(&mut checks, trace, discarded);
        if !is_voided(&checks.findings, MetricName::PowerAvgW) {
            checks.supply(trace);
        }
        gaps::check(&mut checks, trace);
        checks.company();
        if !is_voided(&checks.findings, MetricName::PowerIdleW) && !is_replay(sensor) {
            checks.settle(trace);
        }
        if !is_voided(&checks.findings, MetricName::PowerAvgW) {
            checks.lock(trace);
            checks.assumptions(trace);
        }
        checks
    }

    /// Adds a finding whose message starts with the sensor's name, and goes on with `what`.
    pub fn report(&mut self, code: FindingCode, what: impl AsRef<str>, help: impl Into<String>) {
        let message = format!("`{}` {}", self.sensor.name, what.as_ref());
        self.findings.push(Finding::new(code, message, help));
    }

    /// The timed phase, and then the idle ones.
    pub fn phases(&self) -> Vec<Stretch> {
        let span = self.pass.timed.clone();
        let timed = Stretch { name: "timed", key: "-t", span, source: Source::Power };
        let idle = self.idle.iter().cloned();
        let idle = idle.map(|span| Stretch {
            name: "idle",
            key: "`idle`",
            span,
            source: Source::IdlePower,
        });
        [timed].into_iter().chain(idle).collect()
    }

    fn usable<'t>(&mut self, trace: Option<&'t Corrected>) -> Option<&'t Corrected> {
        let failure = self.pass.events.iter().find_map(|event| match event {
            Event::SensorFailed { sensor, fault, .. } if *sensor == self.sensor.name => Some(fault),
            _ => None,
        });
        if let Some(fault) = failure {
            let held = fault.code.as_deref() == Some(Fault::BUS_HELD);
            let code = if held { FindingCode::BusHeld } else { FindingCode::SensorFailed };
            self.report(code, format!("failed: {fault}"), &fault.help);
            return None;
        }
        // A clock that cannot be aligned has its own finding.
        self.pass.alignment(&self.sensor.host)?;
        if trace.is_none() {
            self.report(
                FindingCode::SensorFailed,
                "gave no readings",
                "look at the power agent's log",
            );
        }
        trace
    }

    pub fn if_ina219(&self, text: &'static str) -> &'static str {
        if self.sensor.spec.is_ina219() { text } else { "" }
    }

    /// Whether the lab has wired the sensor in, and so can change its wires and its shunt.
    pub fn is_wired(&self) -> bool {
        matches!(Place::of(&self.sensor.spec), Place::Wired(_))
    }

    fn if_wired(&self, text: &'static str) -> &'static str {
        if self.is_wired() { text } else { "" }
    }

    /// Leaves the tail of the work out of each idle phase.
    fn settle(&mut self, trace: &Trace) {
        match self.idle.iter().map(|span| idle::settled(trace, span)).collect() {
            Some(settled) => self.idle = settled,
            None => self.findings.push(Finding::new(
                FindingCode::IdleUnsettled,
                format!("`{}` still saw the power fall late in an idle phase", self.sensor.name),
                "raise `idle` to several times as long as the device takes to come to rest",
            )),
        }
    }

    /// Only a sensor with a fixed cycle can keep in step with a load.
    fn lock(&mut self, trace: &Trace) {
        if trace.has_probes() {
            return;
        }
        let mut devices = self.record.devices_on(self.sensor);
        if let Some(locked) = devices.find(|device| trace.is_locked_to(self.pass.calls(device))) {
            self.is_locked = true;
            let what = format!(
                "converts in step with `{}`, and never sees some part of its work: the \
                 uncertainty allows for any power there",
                locked.name
            );
            self.report(
                FindingCode::LoadLocked,
                what,
                "change the sensor's rate, or that of the queries",
            );
        }
    }

    fn supply(&mut self, trace: &Trace) {
        let idle = self.idle.iter().flat_map(|span| trace.inside(span));
        let idle = mean(idle.filter_map(|window| window.volts));
        let lowest = trace.summary(&self.pass.timed).all.volts.lowest();
        let Some((idle, lowest)) = idle.zip(lowest) else { return };
        let floor = if FIVE_VOLTS.contains(&idle) { MIN_OF_FIVE_VOLTS } else { 0.0 };
        if lowest < floor.max(SAG * idle) {
            self.findings.push(Finding::new(
                FindingCode::SupplySag,
                format!(
                    "`{}` saw the supply at {lowest:.2} V under load, and {idle:.2} V idle",
                    self.sensor.name
                ),
                format!(
                    "a starved device may slow down or fail: use a stronger supply{}",
                    self.if_wired(", a shorter cable or a smaller shunt")
                ),
            ));
        }
    }

    /// Another run on a device that has the same sensor.
    fn company(&mut self) {
        let bystanders = &self.sensor.bystanders;
        let used = self.pass.events.iter().find_map(|event| match event {
            Event::BystanderUsed { device } if bystanders.contains(device) => Some(device),
            _ => None,
        });
        if let Some(device) = used {
            let what = format!("also measures `{device}`, which another run used meanwhile");
            self.report(
                FindingCode::SensorShared,
                what,
                "make one run at a time on devices that share a sensor",
            );
        }
    }

    fn assumptions(&mut self, trace: &Trace) {
        if trace.contradicts_stated_range() {
            let what = "read outside its `power_range`, so the bounds do not use that";
            self.report(FindingCode::PowerRangeWrong, what, "widen the sensor's `power_range`");
        }
        let top = trace
            .assumed_top()
            .map(|top| format!("the load stays under {top:.1} W (set `power_range`)"));
        let assumed: Vec<String> =
            self.sensor.spec.assumed.clone().into_iter().chain(top).collect();
        if !assumed.is_empty() {
            let what = format!(
                "has an uncertainty and bounds that assume that {}",
                assumed.join("; and that ")
            );
            self.report(
                FindingCode::BoundAssumed,
                what,
                "state this with the figures; docs/sensors.md gives the reasons",
            );
        }
    }
}
