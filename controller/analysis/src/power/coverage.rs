//! Which sensors add up to the target's power, if any do.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use wattrig_records::{DeviceRecord, RunRecord, SensorRecord};
use wattrig_types::Scope;

use super::rails::{AGX_ORIN_RAILS, Place};
use crate::findings::{Finding, FindingCode};
use crate::metrics::Source;

/// The sensors whose sum is the target's power, or why there are none.
pub(super) fn counted(record: &RunRecord) -> Result<Vec<&SensorRecord>, Finding> {
    let scope = scope(record).ok_or_else(|| uncovered(record))?;
    let mut groups = BTreeMap::<&str, Vec<&DeviceRecord>>::new();
    for device in &record.devices {
        let enclosed = if scope == Scope::Host { &device.host } else { &device.name };
        groups.entry(enclosed).or_default().push(device);
    }
    let mut names = BTreeSet::new();
    let mut lists = Vec::new();
    for devices in groups.values() {
        let listed = devices.iter().flat_map(|device| sensors_of(record, device, scope));
        let listed = listed.unique_by(|sensor| &sensor.name).collect_vec();
        let sensors = outermost(&listed);
        check_usb(devices, &sensors)?;
        names.extend(sensors.iter().map(|sensor| &sensor.name));
        lists.push(listed);
    }
    // A sensor that one device leaves out may be counted for another.
    for mut listed in lists {
        listed.retain(|sensor| names.contains(&sensor.name));
        check_apart(&listed)?;
    }
    Ok(record.sensors.iter().filter(|sensor| names.contains(&sensor.name)).collect())
}

/// The narrowest scope in which every device has a sensor. A host's power includes its devices',
/// so sensors of the two scopes are never added.
pub fn scope(record: &RunRecord) -> Option<Scope> {
    [Scope::Device, Scope::Host].into_iter().find(|&scope| {
        record.devices.iter().all(|device| sensors_of(record, device, scope).next().is_some())
    })
}

/// For the sensors that see only a part of what they stand for.
pub(super) fn parts(counted: &[&SensorRecord]) -> Vec<Finding> {
    let completes_a_board = |sensor: &SensorRecord| {
        let beside = counted.iter().filter(|other| other.host == sensor.host);
        let places = beside.map(|other| Place::of(&other.spec)).collect_vec();
        AGX_ORIN_RAILS.iter().all(|rail| places.contains(&Place::Jetson(rail)))
    };
    let partial = counted.iter().filter(|sensor| !completes_a_board(sensor));
    let findings = partial.filter_map(|SensorRecord { name, spec, .. }| {
        Some(
            Finding::new(
                FindingCode::PartMeasured,
                format!(
                    "`{name}` sees only {}, and not the whole {}",
                    spec.part.as_ref()?,
                    spec.scope
                ),
                "state this with the figures, or measure the supply",
            )
            .about("sensor", name),
        )
    });
    findings.collect()
}

/// For a sensor that also feeds devices outside the target. Their idle power cancels only in the
/// energy above idle.
pub(super) fn shared(sensor: &SensorRecord) -> Option<Finding> {
    if sensor.bystanders.is_empty() || sensor.spec.scope == Scope::Host {
        return None;
    }
    Some(
        Finding::new(
            FindingCode::SensorShared,
            format!(
                "`{}` also measures `{}`, so only the energy above idle is the target's own",
                sensor.name,
                sensor.bystanders.join("` and `")
            ),
            "give each device its own sensor, or unplug the others",
        )
        .only_source(Source::UnsharedSensors)
        .about("sensor", &sensor.name),
    )
}

fn sensors_of<'a>(
    record: &'a RunRecord,
    device: &DeviceRecord,
    scope: Scope,
) -> impl Iterator<Item = &'a SensorRecord> {
    let wired = record.sensors.iter().filter(|sensor| device.sensors.contains(&sensor.name));
    wired.filter(move |sensor| sensor.spec.scope == scope)
}

/// Leaves out each sensor whose current another one sees too.
fn outermost<'a>(sensors: &[&'a SensorRecord]) -> Vec<&'a SensorRecord> {
    let mut kept = Vec::new();
    for (position, sensor) in sensors.iter().enumerate() {
        let place = Place::of(&sensor.spec);
        let supply = &sensor.spec.supply;
        let is_enclosed = sensors.iter().any(|other| {
            Place::of(&other.spec).encloses(place) && !have_different_supplies(sensor, other)
        });
        let is_repeated = supply.is_some()
            && sensors[..position].iter().any(|other| other.spec.supply == *supply);
        if !is_enclosed && !is_repeated {
            kept.push(*sensor);
        }
    }
    kept
}

fn have_different_supplies(one: &SensorRecord, other: &SensorRecord) -> bool {
    one.spec
        .supply
        .as_ref()
        .zip(other.spec.supply.as_ref())
        .is_some_and(|(one, other)| one != other)
}

fn check_usb(devices: &[&DeviceRecord], sensors: &[&SensorRecord]) -> Result<(), Finding> {
    let is_fed = sensors.iter().any(|sensor| Place::of(&sensor.spec).may_feed_usb());
    let Some(stick) = devices.iter().find(|device| device.is_stick() && !is_fed) else {
        return Ok(());
    };
    let names = sensors.iter().map(|sensor| &sensor.name).join("` or `");
    Err(Finding::new(
        FindingCode::DeviceNotEnclosed,
        format!("the supply of `{}` is not known to pass through `{names}`", stick.name),
        "put a sensor in the stick's own supply or in its host's; for a rail that feeds only the \
         stick, set scope = \"device\"",
    ))
}

fn check_apart(sensors: &[&SensorRecord]) -> Result<(), Finding> {
    let mut pairs = sensors.iter().array_combinations();
    let overlap = pairs.find(|[one, other]| {
        let are_apart = Place::of(&one.spec).is_apart_from(Place::of(&other.spec));
        !are_apart && !have_different_supplies(one, other)
    });
    let Some([one, other]) = overlap else { return Ok(()) };
    Err(Finding::new(
        FindingCode::SensorsOverlap,
        format!(
            "`{}` and `{}` may see the same current, so they are not added",
            one.name, other.name
        ),
        "list only the outer one in the lab file; or if they are on separate supply lines, give \
         each its own `supply` in the power agent's file",
    ))
}

fn uncovered(record: &RunRecord) -> Finding {
    let unmeasured = record.devices.iter().filter(|device| device.sensors.is_empty());
    let names = unmeasured.map(|device| device.name.as_str()).collect_vec();
    let unmeasured = match names[..] {
        [first, second, _, _, ..] => {
            format!("{first}, {second} or {} more devices", names.len() - 2)
        }
        _ => names.join(" or "),
    };
    if unmeasured.is_empty() {
        return Finding::new(
            FindingCode::ScopesDiffer,
            "the pool's power has no sum: some of its sensors enclose a device, and others a host",
            "give every device a sensor of the same `scope`",
        );
    }
    Finding::new(
        FindingCode::NoSensor,
        format!("power is not measured: no sensor is wired to {unmeasured}"),
        "to measure it, give the device a `sensor` in a lab file (docs/configuration.md)",
    )
}
