//! Where `polling` is itself part of what was measured.

use wattrig_types::Scope;

use crate::metrics::Name;
use crate::records::{RunRecord, is_polling};
use crate::results::Finding;

pub(super) const POLLING: &str = "polling-interferes";

pub(super) fn find(record: &RunRecord) -> Vec<Finding> {
    let warn = |affects: &[Name], so: String| {
        let message = format!("`polling` keeps cores busy for the whole timed phase, {so}");
        Finding::warning(POLLING, affects, message, "leave it out for these figures")
    };
    let starved = record.devices.iter().find(|device| !device.is_stick()).map(|device| {
        warn(&Name::performance(), format!("and may have taken them from `{}`", device.name))
    });
    let heated =
        record.sensors.iter().find(|sensor| sensor.spec.scope == Scope::Host).map(|sensor| {
            // Beside sensors of devices, it is not in the run's own figures.
            let is_counted = super::power::scope(record) == Some(Scope::Host);
            warn(
                if is_counted { &Name::POWER } else { &[] },
                format!("and `{}` reads their power too", sensor.name),
            )
        });
    let hidden = (record.devices.len() > 1).then(|| {
        warn(&Name::performance(), "which hides whether a host was the pool's limit".into())
    });
    starved.or(hidden).into_iter().chain(heated).filter(|_| is_polling(&record.params)).collect()
}
