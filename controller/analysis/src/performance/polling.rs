//! Where `polling` is itself part of what was measured.

use wattrig_records::{RunRecord, is_polling};
use wattrig_types::Scope;

use crate::findings::{Finding, FindingCode};
use crate::metrics::{MetricName, Source};

pub(crate) fn find(record: &RunRecord) -> Vec<Finding> {
    let warn = |affects: &[MetricName], so: String| {
        let message = format!("`polling` keeps cores busy for the whole timed phase, {so}");
        Finding::new(FindingCode::PollingInterferes, message, "leave it out for these figures")
            .only_metrics(affects)
    };
    let starved = record.devices.iter().find(|device| !device.is_stick()).map(|device| {
        warn(
            &MetricName::needing(Source::PerformancePass),
            format!("and may have taken them from `{}`", device.name),
        )
    });
    let heated =
        record.sensors.iter().find(|sensor| sensor.spec.scope == Scope::Host).map(|sensor| {
            // Beside sensors of devices, it is not in the run's own figures.
            let is_counted = crate::power::scope(record) == Some(Scope::Host);
            warn(
                &if is_counted { MetricName::needing(Source::Power) } else { Vec::new() },
                format!("and `{}` reads their power too", sensor.name),
            )
        });
    let hidden = (record.devices.len() > 1).then(|| {
        warn(
            &MetricName::needing(Source::PerformancePass),
            "which hides whether a host was the pool's limit".into(),
        )
    });
    starved.or(hidden).into_iter().chain(heated).filter(|_| is_polling(&record.params)).collect()
}
