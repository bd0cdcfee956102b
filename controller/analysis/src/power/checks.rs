//! The state that all checks of one power sensor share, and the checks that are too short for a
//! file of their own. A check adds a finding if it sees a reason to doubt the sensor's metrics.

use std::ops::Range;

use wattrig_records::{Event, RunRecord, SensorRecord};
use wattrig_types::Fault;

use super::idle;
use super::location::SensorLocation;
use crate::findings::{Finding, FindingCode, is_voided};
use crate::metrics::{MetricName, Source};
use crate::pass::Pass;
use crate::statistics::mean;
use crate::trace::{GapTiming, Span, Trace};

/// A supply "sags" (its voltage is too low) if it falls below this share of its idle voltage.
const MIN_SHARE_OF_IDLE_VOLTS: f64 = 0.95;
/// A supply whose idle voltage is in this range is taken to be a 5 V supply.
const FIVE_VOLT_RANGE: Range<f64> = 4.3..5.5;
/// A 5 V supply also sags if it falls below this voltage, at which a Raspberry Pi gives a warning.
const MIN_VOLTS_OF_FIVE_VOLT_SUPPLY: f64 = 4.65;

pub(super) struct CheckContext<'a> {
    pub record: &'a RunRecord,
    pub pass: &'a Pass,
    pub sensor: &'a SensorRecord,
    /// The part of each idle phase from which the idle power is measured. The caller fills it.
    pub idle_spans: Vec<Span>,
    /// Whether the pauses between readings fall at random, or always in the same part of a call.
    pub gap_timing: GapTiming,
    pub findings: Vec<Finding>,
}

/// A phase, or the part of one, from which metrics are computed.
pub(super) struct MeasuredPhase {
    pub name: &'static str,
    /// The flag or key with which the user sets the length of the phase.
    pub length_setting: &'static str,
    pub span: Span,
    /// A problem with the phase's readings affects the metrics that need this source.
    pub source: Source,
}

impl<'a> CheckContext<'a> {
    pub fn new(record: &'a RunRecord, pass: &'a Pass, sensor: &'a SensorRecord) -> Self {
        Self {
            record,
            pass,
            sensor,
            idle_spans: vec![],
            gap_timing: GapTiming::Random,
            findings: vec![],
        }
    }

    /// Makes a finding whose message is the sensor's name, followed by `problem`.
    pub fn finding(&self, code: FindingCode, problem: &str, help: &str) -> Finding {
        Finding::new(code, format!("`{}` {problem}", self.sensor.name), help)
    }

    pub fn report(&mut self, code: FindingCode, problem: &str, help: &str) {
        self.findings.push(self.finding(code, problem, help));
    }

    pub fn is_void(&self, metric: MetricName) -> bool {
        is_voided(&self.findings, metric)
    }

    pub fn sensor_location(&self) -> SensorLocation<'a> {
        SensorLocation::of(&self.sensor.spec)
    }

    pub fn text_if_ina219(&self, advice: &'static str) -> &'static str {
        if self.sensor.spec.is_ina219() { advice } else { "" }
    }

    pub fn phases(&self) -> Vec<MeasuredPhase> {
        let span = self.pass.timed_span.clone();
        let timed =
            MeasuredPhase { name: "timed", length_setting: "-t", span, source: Source::Power };
        let idle = self.idle_spans.iter().map(|span| MeasuredPhase {
            name: "idle",
            length_setting: "`idle`",
            span: span.clone(),
            source: Source::IdlePower,
        });
        [timed].into_iter().chain(idle).collect()
    }

    pub fn recorded_failure(&self) -> Option<Finding> {
        let fault = self.pass.events.iter().find_map(|event| match event {
            Event::SensorFailed { sensor, fault, .. } if *sensor == self.sensor.name => Some(fault),
            _ => None,
        })?;
        let held_by_kernel = fault.code.as_deref() == Some(Fault::CHIP_HELD_BY_KERNEL);
        let code = if held_by_kernel { FindingCode::BusHeld } else { FindingCode::SensorFailed };
        Some(self.finding(code, &format!("failed: {fault}"), &fault.help))
    }

    pub fn report_no_readings(&mut self) {
        // If the cause is a clock that cannot be aligned, that has its own finding.
        if self.pass.alignment(&self.sensor.host).is_some() {
            let help = "look at the power agent's log";
            self.report(FindingCode::SensorFailed, "gave no readings", help);
        }
    }

    /// Shortens each idle span to its part with the device at rest, if all spans have such a part.
    pub fn trim_idle_spans_to_settled_power(&mut self, trace: &Trace) {
        match self.idle_spans.iter().map(|span| idle::resting_part(trace, span)).collect() {
            Some(settled) => self.idle_spans = settled,
            None => self.report(
                FindingCode::IdleUnsettled,
                "showed that the power was still falling near the end of an idle phase",
                "make `idle` several times longer than the power takes to stop falling",
            ),
        }
    }

    /// Checks whether the sensor's pauses always hide the same part of a device's calls.
    pub fn check_lockstep(&mut self, trace: &Trace) {
        // Spot readings interrupt an INA219 at random times, so it cannot stay in step.
        if trace.has_spot_readings() {
            return;
        }
        let mut devices = self.record.devices_of_sensor(self.sensor);
        if let Some(device) = devices.find(|device| trace.is_locked_to(self.pass.calls(device))) {
            self.gap_timing = GapTiming::LockedToLoad;
            let problem = format!(
                "measures in step with the calls of `{}`, so it always misses the same part of \
                 each call: the uncertainty allows for any power in that part",
                device.name
            );
            let help = "change the sensor's rate, or the rate of the queries";
            self.report(FindingCode::LoadLocked, &problem, help);
        }
    }

    /// Checks whether the supply's voltage falls too far in the timed phase.
    pub fn check_supply_voltage(&mut self, trace: &Trace) {
        let idle_windows = self.idle_spans.iter().flat_map(|span| trace.windows_in(span));
        let Some(idle) = mean(idle_windows.filter_map(|window| window.volts)) else { return };
        let timed = trace.summary(&self.pass.timed_span);
        let Some(lowest) = timed.all_readings.volts.lowest() else { return };
        let floor =
            if FIVE_VOLT_RANGE.contains(&idle) { MIN_VOLTS_OF_FIVE_VOLT_SUPPLY } else { 0.0 };
        if lowest < floor.max(MIN_SHARE_OF_IDLE_VOLTS * idle) {
            let problem =
                format!("measured a supply of {lowest:.2} V under load and {idle:.2} V when idle");
            let mut help = String::from("the device may slow down or fail: use a stronger supply");
            if self.sensor_location().is_wired_by_user() {
                help += ", a shorter cable or a smaller shunt";
            }
            self.report(FindingCode::SupplySag, &problem, &help);
        }
    }

    /// Checks whether another run used a *bystander*: a device on this sensor, outside the target.
    pub fn check_bystanders_idle(&mut self) {
        let bystanders = &self.sensor.bystanders;
        let used = self.pass.events.iter().find_map(|event| match event {
            Event::BystanderUsed { device } if bystanders.contains(device) => Some(device),
            _ => None,
        });
        if let Some(device) = used {
            let problem = format!("also measures `{device}`, which another run used meanwhile");
            let help = "make one run at a time on devices that share a sensor";
            self.report(FindingCode::SensorShared, &problem, help);
        }
    }

    /// Reports any reading outside the sensor's key `power_range`: the lowest and highest power
    /// that the hardware can draw. Also reports what the uncertainty and the bounds assume.
    pub fn report_assumptions(&mut self, trace: &Trace) {
        if trace.contradicts_stated_range() {
            let problem = "read a power outside its `power_range`, so the bounds ignore that range";
            self.report(FindingCode::PowerRangeWrong, problem, "widen the sensor's `power_range`");
        }
        let mut assumed = Vec::from_iter(self.sensor.spec.assumed.clone()); // About its accuracy.
        if let Some(watts) = trace.assumed_max_watts() {
            assumed.push(format!("the load stays under {watts:.1} W (set `power_range`)"));
        }
        if !assumed.is_empty() {
            let assumed = assumed.join("; and that ");
            let problem = format!("has an uncertainty and bounds that assume that {assumed}");
            let help = "state this assumption with the results; docs/sensors.md gives the reasons";
            self.report(FindingCode::BoundAssumed, &problem, help);
        }
    }
}
