//! Computes a run's power and energy metrics, for each sensor and for the target as a whole.
//!
//! The target's power is the sum of its *counted* sensors, which `counted_sensors` chooses. Each
//! sensor's readings are corrected and checked in `sensor_analysis`. A sensor that passes the
//! checks is *trusted*, and `formulas` computes the metrics from the trusted sensors.

pub(crate) mod attribution; // Checks for other programs' power, and for unmeasured work.
mod checks;
mod clipping;
mod clocks;
mod corrected;
mod counted_sensors;
mod estimate;
mod formulas;
mod gaps;
mod idle;
mod lag;
mod late_polls; // Detects when late polls make a graphics card's steady power seem to fall.
mod location; // Which sensors measure the same current, and which may include a USB device.
mod miswiring;
mod outliers;
mod per_sensor;
mod plausibility;
mod sensor_analysis;
mod trusted;

pub use corrected::CorrectedTrace;
pub use counted_sensors::scope;
use formulas::PowerMetrics;
pub(crate) use gaps::gap_finding;
pub use per_sensor::sensors_over_runs;
use sensor_analysis::SensorAnalysis;
use trusted::TrustedSensor;
use wattrig_records::{Phase, RunRecord};

use crate::findings::{Finding, FindingCode, is_voided};
use crate::metrics::{MetricName, Source};
use crate::pass::Pass;
use crate::results::Run;
use crate::trace::Trace;

/// The traces from which a run's power metrics were computed.
#[derive(Default)]
pub struct PowerTraces {
    /// Each sensor's trace, without outliers and lag. `None` if it has no usable readings.
    pub traces: Vec<Option<Trace>>,
    /// The traces whose sum is the target's power. Empty unless all of them are trusted.
    pub counted: Vec<Trace>,
    /// A soft supply makes that sum this much too high in the timed phase. The metrics subtract it.
    pub correction_watts: f64,
}

/// Adds the power metrics, the results of each sensor and their findings to `run`.
pub fn measure(run: &mut Run, record: &RunRecord, pass: &Pass) -> PowerTraces {
    let selection = counted_sensors::select(record);
    let counted = selection.clone().unwrap_or_default();
    clocks::add_to_results(run, pass, &counted);
    // The metrics that need power readings stay void unless they are computed below.
    run.void(&MetricName::needing(Source::Power));
    run.findings.extend(selection.err());

    let sensors = record.sensors.iter().map(|one| SensorAnalysis::new(record, pass, one, &counted));
    let sensors: Vec<SensorAnalysis> = sensors.collect();
    // The sum needs every counted sensor, so one untrusted sensor leaves this list empty.
    let in_sum = sensors.iter().filter(|sensor| sensor.is_counted);
    let trusted: Option<Vec<_>> = in_sum.map(|sensor| sensor.as_trusted(&counted)).collect();
    let trusted = trusted.unwrap_or_default();
    let wiring_findings = check_wiring(record, &trusted);
    let is_miswired = wiring_findings.iter().any(|found| found.code == FindingCode::NoPowerRise);
    for sensor in &sensors {
        let mut results = per_sensor::results_in_run(sensor, sensor.as_trusted(&counted));
        // If a wiring finding voids the target's power, there is no total to count the sensor in.
        results.counted &= !is_voided(&wiring_findings, MetricName::PowerAvgW);
        if sensor.is_counted && is_miswired {
            results.void_inference_energy();
        }
        run.per_sensor.push(results);
        run.findings.extend(sensor.findings());
    }
    run.findings.extend(wiring_findings);

    let traces = sensors.iter().map(|each| Some(each.corrected.as_ref()?.trace.clone())).collect();
    if trusted.is_empty() {
        return PowerTraces { traces, ..PowerTraces::default() };
    }
    run.findings.extend(counted_sensors::check_for_unmeasured_hardware(&counted));
    if pass.spans(Phase::Idle).next().is_none() {
        let message = "the run has no idle phase";
        run.findings.push(Finding::new(FindingCode::NoIdle, message, "run it again"));
    }
    let power = PowerMetrics::new(pass, &trusted, run.value(MetricName::Tops)); // For TOPS/W.
    run.metrics.extend(power.metrics);
    run.budgets = power.budgets;
    PowerTraces {
        traces,
        counted: trusted.iter().map(|sensor| sensor.trace.clone()).collect(),
        correction_watts: trusted.iter().map(TrustedSensor::supply_correction_watts).sum(),
    }
}

/// Finds reasons why the sum of `sensors` is not the target's power, even with correct readings.
fn check_wiring(record: &RunRecord, sensors: &[TrustedSensor]) -> Vec<Finding> {
    if let Some(finding) = plausibility::check_no_power(sensors) {
        return vec![finding];
    }
    let miswired = record.devices.iter().filter_map(|device| miswiring::check(device, sensors));
    let shared =
        sensors.iter().filter_map(|each| counted_sensors::check_bystanders(each.context.sensor));
    miswired.chain(shared).collect()
}
