//! Warns when the study key `polling` may have changed a result. With `polling`, wattrig's threads
//! wait in a busy loop instead of sleeping.

use wattrig_records::{RunRecord, is_polling};
use wattrig_types::Scope;

use crate::findings::{Finding, FindingCode};
use crate::metrics::{MetricName, Source};

pub(crate) fn check(record: &RunRecord) -> Vec<Finding> {
    let mut findings = Vec::new();
    if !is_polling(&record.params) {
        return findings;
    }
    let performance_metrics = MetricName::needing(Source::PerformancePass);
    if let Some(device) = record.devices.iter().find(|device| !device.is_stick()) {
        // Any device other than a USB stick may compute on the host's cores.
        let consequence = format!("and `{}` may have needed those cores", device.name);
        findings.push(warning(&consequence, &performance_metrics));
    } else if record.devices.len() > 1 {
        let consequence = "so processor use cannot show whether a host limited the pool's speed";
        findings.push(warning(consequence, &performance_metrics));
    }
    if let Some(sensor) = record.sensors.iter().find(|sensor| sensor.spec.scope == Scope::Host) {
        // If each device has its own sensor, no metric uses the host's, so the warning lists none.
        let is_counted = crate::power::scope(record) == Some(Scope::Host);
        let affected = if is_counted { MetricName::needing(Source::Power) } else { Vec::new() };
        let consequence = format!("and `{}` also measures the power of those cores", sensor.name);
        findings.push(warning(&consequence, &affected));
    }
    findings
}

fn warning(consequence: &str, affected: &[MetricName]) -> Finding {
    let message = format!("`polling` keeps cores busy for the whole timed phase, {consequence}");
    let help = "run without `polling` to avoid this effect";
    Finding::new(FindingCode::PollingInterferes, message, help).affecting(affected)
}
