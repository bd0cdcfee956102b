//! Where `polling` is itself part of what was measured.

use wattrig_types::{DeviceKind, Scope};

use crate::metrics::Name;
use crate::records::{DeviceRecord, RunRecord};
use crate::results::Finding;

pub(super) const POLLING: &str = "polling-interferes";

pub(super) fn find(record: &RunRecord) -> Vec<Finding> {
    let warn = |affects: &[Name], so: String| {
        let message = format!("`polling` keeps cores busy for the whole timed phase, {so}");
        Finding::warning(POLLING, affects, message, "leave it out for these figures")
    };
    let is_stick = |device: &&DeviceRecord| {
        matches!(device.kind.parse(), Ok(DeviceKind::Stick(_) | DeviceKind::Sim(_)))
    };
    let starved = record.devices.iter().find(|device| !is_stick(device)).map(|device| {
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
    starved.into_iter().chain(heated).filter(|_| record.is_polling()).collect()
}
