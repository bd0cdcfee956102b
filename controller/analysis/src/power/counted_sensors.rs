//! Chooses the *counted* sensors: those whose powers add up to the power of the target.
//!
//! The sum must include every device, and must include no current twice.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use wattrig_records::{DeviceRecord, RunRecord, SensorRecord};
use wattrig_types::Scope;

use super::location::{AGX_ORIN_RAILS, SensorLocation};
use crate::findings::{Finding, FindingCode};
use crate::metrics::Source;

/// Returns the counted sensors, or a finding that says why the target's power is unknown.
pub(super) fn select(record: &RunRecord) -> Result<Vec<&SensorRecord>, Finding> {
    let scope = scope(record).ok_or_else(|| explain_missing_sensors(record))?;
    // A group is what one sensor of that scope measures: one device, or all devices of one host.
    let mut groups = BTreeMap::<&str, Vec<&DeviceRecord>>::new();
    for device in &record.devices {
        let group = if scope == Scope::Host { &device.host } else { &device.name };
        groups.entry(group).or_default().push(device);
    }
    let mut counted_names = BTreeSet::new();
    let mut sensors_by_group = Vec::new();
    for devices in groups.values() {
        let sensors = devices.iter().flat_map(|device| sensors_of(record, device, scope));
        let sensors = sensors.unique_by(|sensor| &sensor.name).collect_vec();
        let counted = most_upstream(&sensors);
        check_measures_sticks(devices, &counted)?;
        counted_names.extend(counted.iter().map(|sensor| &sensor.name));
        sensors_by_group.push(sensors);
    }
    // A sensor that group A leaves out can be counted for group B, and so overlap with A's sensors.
    for mut sensors in sensors_by_group {
        sensors.retain(|sensor| counted_names.contains(&sensor.name));
        check_no_overlap(&sensors)?;
    }
    Ok(record.sensors.iter().filter(|sensor| counted_names.contains(&sensor.name)).collect())
}

/// Returns the narrowest scope in which every device has a sensor. A host's power includes the
/// power of its devices, so sensors of the two scopes are never added.
pub fn scope(record: &RunRecord) -> Option<Scope> {
    [Scope::Device, Scope::Host].into_iter().find(|&scope| {
        record.devices.iter().all(|device| sensors_of(record, device, scope).next().is_some())
    })
}

pub(super) fn check_for_unmeasured_hardware(counted: &[&SensorRecord]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for SensorRecord { name, host, spec, .. } in counted {
        let on_same_host = counted.iter().filter(|other| other.host == *host);
        let locations = on_same_host.map(|other| SensorLocation::of(&other.spec)).collect_vec();
        // Three rails together supply a Jetson AGX Orin, so their sum is not a partial measurement.
        let cover_whole_orin =
            AGX_ORIN_RAILS.iter().all(|rail| locations.contains(&SensorLocation::JetsonRail(rail)));
        if !cover_whole_orin && let Some(part) = &spec.part {
            let message = format!("`{name}` measures only {part}, not the whole {}", spec.scope);
            let help = "mention this when you publish the results, or measure the whole supply";
            let finding = Finding::new(FindingCode::PartMeasured, message, help);
            findings.push(finding.with_subject("sensor", name));
        }
    }
    findings
}

/// Reports a sensor that also measures *bystanders*, which are devices outside the target. Their
/// idle power is wrongly included in the power and the energy, but not in the energy above idle.
pub(super) fn check_bystanders(sensor: &SensorRecord) -> Option<Finding> {
    if sensor.bystanders.is_empty() || sensor.spec.scope == Scope::Host {
        return None;
    }
    let message = format!(
        "`{}` also measures `{}`, so only the energy above idle is the target's own",
        sensor.name,
        sensor.bystanders.join("` and `")
    );
    let help = "give each device its own sensor, or unplug the others";
    let finding = Finding::new(FindingCode::SensorShared, message, help);
    Some(finding.affecting_only(Source::UnsharedSensors).with_subject("sensor", &sensor.name))
}

fn sensors_of<'a>(
    record: &'a RunRecord,
    device: &DeviceRecord,
    scope: Scope,
) -> impl Iterator<Item = &'a SensorRecord> {
    let wired = record.sensors.iter().filter(|sensor| device.sensors.contains(&sensor.name));
    wired.filter(move |sensor| sensor.spec.scope == scope)
}

/// Leaves out each sensor whose whole current also passes through another of `sensors`. Of several
/// sensors whose key `supply` names the same supply line, only the first in `sensors` is kept.
fn most_upstream<'a>(sensors: &[&'a SensorRecord]) -> Vec<&'a SensorRecord> {
    let mut kept = Vec::new();
    for (index, sensor) in sensors.iter().enumerate() {
        let location = SensorLocation::of(&sensor.spec);
        let supply = &sensor.spec.supply;
        let is_downstream = sensors.iter().any(|other| {
            SensorLocation::of(&other.spec).is_upstream_of(location)
                && !supplies_differ(sensor, other)
        });
        let is_repeated =
            supply.is_some() && sensors[..index].iter().any(|other| other.spec.supply == *supply);
        if !is_downstream && !is_repeated {
            kept.push(*sensor);
        }
    }
    kept
}

/// Whether the user has named the supply lines of both sensors, and the names differ.
fn supplies_differ(a: &SensorRecord, b: &SensorRecord) -> bool {
    matches!((&a.spec.supply, &b.spec.supply), (Some(a), Some(b)) if a != b)
}

/// Fails if a device in `group` is a USB stick, and none of `sensors` can measure a USB port.
fn check_measures_sticks(
    group: &[&DeviceRecord],
    sensors: &[&SensorRecord],
) -> Result<(), Finding> {
    if sensors.iter().any(|sensor| SensorLocation::of(&sensor.spec).may_include_usb_power()) {
        return Ok(());
    }
    let Some(stick) = group.iter().find(|device| device.is_stick()) else { return Ok(()) };
    let names = sensors.iter().map(|sensor| &sensor.name).join("` or `");
    let message = format!("the supply of `{}` is not known to pass through `{names}`", stick.name);
    let help = "put a sensor in the stick's own supply or in its host's supply; for a rail that \
                feeds only the stick, set scope = \"device\"";
    Err(Finding::new(FindingCode::DeviceNotEnclosed, message, help))
}

fn check_no_overlap(sensors: &[&SensorRecord]) -> Result<(), Finding> {
    let overlap = sensors.iter().array_combinations().find(|[a, b]| {
        let is_separate = SensorLocation::of(&a.spec).is_separate_from(SensorLocation::of(&b.spec));
        !is_separate && !supplies_differ(a, b)
    });
    let Some([a, b]) = overlap else { return Ok(()) };
    let (a, b) = (&a.name, &b.name);
    let message = format!("`{a}` and `{b}` may measure the same current, so they are not added");
    let help = "in the lab file, list only the sensor that is nearer to the power supply; or if \
                their supply lines differ, give each its own `supply` in the power agent's file";
    Err(Finding::new(FindingCode::SensorsOverlap, message, help))
}

fn explain_missing_sensors(record: &RunRecord) -> Finding {
    let unmeasured = record.devices.iter().filter(|device| device.sensors.is_empty());
    let names = unmeasured.map(|device| device.name.as_str()).collect_vec();
    let unmeasured = match names.len() {
        0..=3 => names.join(" or "),
        count => format!("{}, {} or {} more devices", names[0], names[1], count - 2),
    };
    if unmeasured.is_empty() {
        let message = "the powers cannot be added: some sensors measure a device, others a host";
        let help = "give every device a sensor of the same `scope`";
        return Finding::new(FindingCode::ScopesDiffer, message, help);
    }
    let message = format!("power is not measured: no sensor is wired to {unmeasured}");
    let help = "to measure it, give the device a `sensor` in a lab file (docs/configuration.md)";
    Finding::new(FindingCode::NoSensor, message, help)
}
