//! The reasons not to trust a sensor's figures.

use wattrig_types::{Fault, Scope};

use super::{gaps, plausibility, response};
use crate::analysis::pass::Pass;
use crate::metrics::Name;
use crate::records::{Event, RunRecord, SensorRecord};
use crate::results::{Finding, Severity};
use crate::trace::{Span, Trace};

/// The figures that rest on the idle phase.
pub(super) const IDLE: [Name; 3] =
    [Name::PowerIdleW, Name::EnergyAboveIdlePerSampleJ, Name::TopsPerW];

/// A mean over this share of the range may hide peaks that the converter cut off.
const NEAR_TOP: f64 = 0.75;
/// A supply sags if it falls below this share of its idle voltage.
const SAG: f64 = 0.95;
/// A 5 V supply also sags below the voltage at which a Raspberry Pi warns of it.
const FIVE_VOLTS: std::ops::Range<f64> = 4.3..5.5;
const LEAST_OF_FIVE_VOLTS: f64 = 4.65;

pub(super) struct Checks<'a> {
    pub record: &'a RunRecord,
    pub pass: &'a Pass,
    pub sensor: &'a SensorRecord,
    pub idle: Option<&'a Span>,
    pub findings: Vec<Finding>,
}

/// The part of a phase that figures are taken from.
pub(super) struct Stretch<'a> {
    pub name: &'static str,
    /// What sets its length.
    pub key: &'static str,
    pub span: &'a Span,
    pub affects: &'static [Name],
}

/// Whether none of the findings voids the figure.
pub(super) fn stands(findings: &[Finding], name: Name) -> bool {
    !findings.iter().any(|one| one.severity == Severity::Invalid && one.affects.contains(&name))
}

impl<'a> Checks<'a> {
    pub fn all(
        record: &'a RunRecord,
        pass: &'a Pass,
        sensor: &'a SensorRecord,
        trace: Option<&Trace>,
        idle: Option<&'a Span>,
    ) -> Vec<Finding> {
        let mut checks = Self { record, pass, sensor, idle, findings: Vec::new() };
        if let Some(trace) = checks.usable(trace) {
            checks.range(trace);
            plausibility::check(&mut checks, trace);
            if stands(&checks.findings, Name::PowerAvgW) {
                checks.supply(trace);
            }
            gaps::check(&mut checks, trace);
            checks.company();
            if stands(&checks.findings, Name::PowerAvgW) {
                response::check(&mut checks, trace);
                checks.assumptions(trace);
            }
        }
        checks.findings
    }

    pub fn warn(&mut self, code: &'static str, what: impl AsRef<str>, help: impl Into<String>) {
        let message = format!("`{}` {}", self.sensor.name, what.as_ref());
        self.findings.push(Finding::warning(code, &Name::POWER, message, help));
    }

    pub fn void(&mut self, code: &'static str, what: impl AsRef<str>, help: impl Into<String>) {
        let message = format!("`{}` {}", self.sensor.name, what.as_ref());
        self.findings.push(Finding::invalid(code, &Name::POWER, message, help));
    }

    pub fn phases(&self) -> impl Iterator<Item = Stretch<'a>> + use<'a> {
        let timed =
            Stretch { name: "timed", key: "-t", span: &self.pass.timed, affects: &Name::POWER };
        let idle =
            self.idle.map(|span| Stretch { name: "idle", key: "`idle`", span, affects: &IDLE });
        [timed].into_iter().chain(idle)
    }

    fn usable<'t>(&mut self, trace: Option<&'t Trace>) -> Option<&'t Trace> {
        let failure = self.pass.events.iter().find_map(|event| match event {
            Event::SensorFailed { sensor, fault, .. } if *sensor == self.sensor.name => Some(fault),
            _ => None,
        });
        if let Some(fault) = failure {
            let held = fault.code.as_deref() == Some(Fault::BUS_HELD);
            let code = if held { Fault::BUS_HELD } else { "sensor-failed" };
            self.void(code, format!("failed: {fault}"), &fault.help);
            return None;
        }
        // A clock that cannot be aligned has its own finding.
        self.pass.alignment(&self.sensor.host)?;
        if trace.is_none() {
            self.void("sensor-failed", "gave no readings", "look at the power agent's log");
        }
        trace
    }

    pub fn if_ina219(&self, text: &'static str) -> &'static str {
        if self.sensor.spec.is_ina219() { text } else { "" }
    }

    fn range(&mut self, trace: &Trace) {
        let top = self.sensor.spec.full_scale_a;
        let help = match self.sensor.spec.is_ina219() {
            true => "raise the sensor's `max_current`, or past 320 mV fit a smaller shunt",
            false => "fit a smaller shunt",
        };
        let clipped =
            self.phases().flat_map(|phase| trace.inside(phase.span)).filter(|w| w.clipped).count();
        let readings =
            trace.inside(&self.pass.timed).iter().filter_map(|w| Some((w.amps?, w.watts.value)));
        let (highest, watts) = readings.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
        if clipped > 0 {
            self.void(
                "sensor-clipped",
                format!("read the top of its range, {top:.2} A, {clipped} times"),
                help,
            );
        } else if top > 0.0 && highest > NEAR_TOP * top {
            let what = format!(
                "read {highest:.2} A of {top:.2} A, so shorter peaks may have been cut off"
            );
            // The chip cuts off before it averages, so a load with pauses never reads the very top.
            match self
                .sensor
                .spec
                .power_range
                .filter(|range| range.highest_w > watts * top / highest)
            {
                Some(range) => self.void(
                    "sensor-clipped",
                    format!(
                        "{what}: `power_range` reaches {} W, which is past the top",
                        range.highest_w
                    ),
                    help,
                ),
                None => self.warn("sensor-near-top", what, help),
            }
        }
    }

    fn supply(&mut self, trace: &Trace) {
        let volts = |span| trace.inside(span).iter().filter_map(|window| window.volts);
        let idle = self.idle.and_then(|idle| crate::statistics::mean(volts(idle)));
        let Some((idle, lowest)) = idle.zip(volts(&self.pass.timed).reduce(f64::min)) else {
            return;
        };
        let floor = if FIVE_VOLTS.contains(&idle) { LEAST_OF_FIVE_VOLTS } else { 0.0 };
        if lowest < floor.max(SAG * idle) {
            self.findings.push(Finding::warning(
                "supply-sag",
                &Name::performance(),
                format!("`{}` saw the supply at {lowest:.2} V under load, and {idle:.2} V idle", self.sensor.name),
                "a starved device may slow down or fail: use a stronger supply, a shorter cable or a smaller shunt",
            ));
        }
    }

    /// Other devices on the same sensor.
    fn company(&mut self) {
        let bystanders = &self.sensor.bystanders;
        let used = self.pass.events.iter().find_map(|event| match event {
            Event::BystanderUsed { device } if bystanders.contains(device) => Some(device),
            _ => None,
        });
        if let Some(device) = used {
            let what = format!("also measures `{device}`, which another run used meanwhile");
            self.void(
                "sensor-shared",
                what,
                "make one run at a time on devices that share a sensor",
            );
        } else if !bystanders.is_empty() && self.sensor.spec.scope == Scope::Device {
            let what = format!(
                "also measures `{}`, whose idle power is in these figures",
                bystanders.join("` and `")
            );
            self.warn(
                "sensor-shared",
                what,
                "use the energy above idle, or give each device its own sensor",
            );
        }
    }

    fn assumptions(&mut self, trace: &Trace) {
        if let Some(part) = &self.sensor.spec.part {
            self.warn(
                Finding::PART_MEASURED,
                format!("sees only {part}, and not the whole {}", self.sensor.spec.scope),
                "state this with the figures, or measure the supply",
            );
        }
        if trace.contradicts_stated_range() {
            let what = "read outside its `power_range`, so the bounds do not use that";
            self.warn("power-range-wrong", what, "widen the sensor's `power_range`");
        }
        let top = trace
            .assumed_top()
            .map(|top| format!("the load stays under {top:.1} W (set `power_range`)"));
        let assumed: Vec<String> =
            self.sensor.spec.assumed.clone().into_iter().chain(top).collect();
        if !assumed.is_empty() {
            let what = format!("has bounds that assume that {}", assumed.join("; and that "));
            self.warn(
                "bound-assumed",
                what,
                "state this with the figures; docs/sensors.md gives the reasons",
            );
        }
    }
}
