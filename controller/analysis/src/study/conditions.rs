//! What a run was measured with, and how that differs from one run to another.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use wattrig_records::{DeviceRecord, HostRecord, RunRecord};
use wattrig_types::{Scope, SensorSpec};

use crate::findings::{Finding, FindingCode, Severity};
use crate::metrics::{Metric, Source};
use crate::results::{Cell, Run};

type Describe = fn(&HostRecord) -> Option<String>;

const CPU_SETTINGS: [(&str, Describe); 2] = [
    ("CPU governor", HostRecord::cpu_governor),
    ("CPU frequency range", HostRecord::cpu_frequency_range),
];

/// A run's record and its figures.
type Measured<'a> = (&'a RunRecord, &'a Run);

pub struct ChangedCondition<'a> {
    pub what: String,
    pub was: String,
    pub is: String,
    part: Part<'a>,
}

/// From the one that matters least to the one that matters most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part<'a> {
    Surroundings,
    Sensor { counted: bool, name: &'a str },
    Device,
}

/// In what both of them have.
pub fn changed_conditions<'a>(old: Measured<'a>, new: Measured<'a>) -> Vec<ChangedCondition<'a>> {
    let before = conditions(old);
    let changed = |(part, what, is): (Part<'a>, String, String)| {
        let (then, _, was) = before.iter().find(|(_, same, was)| *same == what && *was != is)?;
        Some(ChangedCondition { what, was: was.clone(), is, part: part.max(*then) })
    };
    conditions(new).into_iter().filter_map(changed).collect()
}

fn conditions<'a>((record, run): Measured<'a>) -> Vec<(Part<'a>, String, String)> {
    let mut all = Vec::new();
    let mut add = |part, what: String, value: &str| all.push((part, what, value.to_owned()));
    add(Part::Surroundings, "the controller's wattrig".into(), &record.controller.version);
    for (name, host) in &record.hosts {
        add(Part::Surroundings, format!("wattrig on `{name}`"), &host.version);
    }
    for (what, describe) in CPU_SETTINGS {
        if let Some(value) = describe(&record.controller) {
            add(Part::Surroundings, format!("the controller's {what}"), &value);
        }
        if let Some(value) = of_device_hosts(record, describe) {
            add(Part::Surroundings, format!("the {what}"), &value);
        }
    }
    for DeviceRecord { name, kind, runtime, link, .. } in &record.devices {
        add(Part::Device, format!("the device `{name}`"), kind);
        for (key, value) in runtime {
            add(Part::Surroundings, format!("the {key} of `{name}`"), value);
        }
        if let Some(speed) = link.as_ref().and_then(|link| link.speed_mbps) {
            add(Part::Surroundings, format!("the link of `{name}`"), &format!("{speed} Mb/s"));
        }
    }
    // An agent may not know what its sensor is until it has read it.
    for sensor in run.per_sensor.iter().filter(|sensor| sensor.readings > 0) {
        let (name, counted) = (sensor.name.as_str(), sensor.counted);
        let part = Part::Sensor { counted, name };
        add(part, format!("the sensor `{name}`"), &sensor.description);
        let scope = if sensor.scope == Scope::Host { "a host" } else { "a device" };
        add(part, format!("what `{name}` encloses"), scope);
    }
    all
}

/// The hosts are named only where they differ, so that two labs' hosts can be held side by side.
fn of_device_hosts(record: &RunRecord, describe: Describe) -> Option<String> {
    let mut hosts = BTreeMap::<String, BTreeSet<&str>>::new();
    for DeviceRecord { host, .. } in &record.devices {
        if let Some(value) = record.hosts.get(host).and_then(describe) {
            hosts.entry(value).or_default().insert(host);
        }
    }
    if hosts.len() <= 1 {
        return hosts.into_keys().next();
    }
    let each = hosts.iter().map(|(value, names)| match names.iter().exactly_one() {
        Ok(name) => format!("{value} on `{name}`"),
        Err(_) => format!("{value} on {} hosts", names.len()),
    });
    Some(each.collect_vec().join(", "))
}

/// Between two runs, a runtime may be upgraded, a stick moved, or an agent set up anew. This voids
/// the means that mix two devices or sensors. Each run's own figures stand.
pub(crate) fn void_unlike_runs(records: &[RunRecord], cell: &mut Cell) -> Option<Finding> {
    let mut measured = records.iter().zip(&cell.per_run);
    let first = measured.next()?;
    let of_run =
        |other| changed_conditions(first, other).into_iter().map(move |one| (other.1.repeat, one));
    let found: Vec<_> = measured.flat_map(of_run).collect();
    for sensor in &mut cell.per_sensor {
        let is_mixed = found.iter().any(|(_, one)| match one.part {
            Part::Surroundings => false,
            Part::Sensor { name, .. } => name == sensor.name,
            Part::Device => true,
        });
        if is_mixed {
            sensor.void();
        }
    }
    let (repeat, ChangedCondition { what, was, is, part }) =
        found.into_iter().min_by_key(|(_, found)| std::cmp::Reverse(found.part))?;
    let code = FindingCode::RunsDiffer;
    let begun = first.1.repeat;
    let message = format!("{what} was {was} in repeat {begun}, and {is} in repeat {repeat}");
    let help = "a mean mixes the two: run the study again under one of them";
    let pin = format!("{help}; {}", SensorSpec::PIN_AVERAGING);
    let finding = match part {
        Part::Surroundings => Finding::new(code, message, help),
        Part::Sensor { counted: false, .. } => Finding::new(code, message, pin).only_metrics(&[]),
        Part::Sensor { .. } => {
            Finding::new(code, message, pin).only_source(Source::Power).invalid()
        }
        Part::Device => Finding::new(code, message, help).invalid(),
    };
    if finding.severity == Severity::Invalid {
        cell.metrics.extend(finding.affects.iter().map(|&name| (name, Metric::default())));
    }
    Some(finding)
}
