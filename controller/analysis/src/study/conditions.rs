//! Finds the conditions that changed between two runs, such as a version, a device or a sensor.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use wattrig_records::{DeviceRecord, HostRecord, RunRecord};
use wattrig_types::{Scope, SensorSpec};

use crate::findings::{Finding, FindingCode};
use crate::metrics::{Metric, Source};
use crate::results::{Cell, Run};

type ReadSetting = fn(&HostRecord) -> Option<String>;

const CPU_SETTINGS: [(&str, ReadSetting); 2] = [
    ("CPU governor", HostRecord::cpu_governor),
    ("CPU frequency range", HostRecord::cpu_frequency_range),
];

type RecordAndResults<'a> = (&'a RunRecord, &'a Run);

/// One fact about how a run was measured.
struct Condition<'a> {
    component: Component<'a>,
    name: String,
    value: String,
}

pub struct ChangedCondition<'a> {
    /// The condition's name in a message, such as "the controller's CPU governor".
    pub name: String,
    pub before: String,
    pub after: String,
    component: Component<'a>,
}

/// The part of the lab that a condition describes, from the least to the most serious to change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Component<'a> {
    /// Software versions, processor settings and USB links.
    Environment,
    /// A sensor is `counted` if its power is part of the target's total.
    Sensor { counted: bool, name: &'a str },
    /// The kind of a device.
    Device,
}

impl<'a> Component<'a> {
    fn condition(self, name: impl Into<String>, value: impl Into<String>) -> Condition<'a> {
        Condition { component: self, name: name.into(), value: value.into() }
    }
}

/// Returns the conditions that both runs recorded, but with different values.
pub fn changed_conditions<'a>(
    old: RecordAndResults<'a>,
    new: RecordAndResults<'a>,
) -> Vec<ChangedCondition<'a>> {
    let old = conditions(old);
    let changes = conditions(new).into_iter().filter_map(|Condition { component, name, value }| {
        let before = old.iter().find(|before| before.name == name && before.value != value)?;
        let component = component.max(before.component);
        Some(ChangedCondition { name, before: before.value.clone(), after: value, component })
    });
    changes.collect()
}

fn conditions<'a>((record, run): RecordAndResults<'a>) -> Vec<Condition<'a>> {
    use Component::{Device, Environment, Sensor};
    let mut all =
        vec![Environment.condition("the controller's version", &record.controller.version)];
    for (name, host) in &record.hosts {
        all.push(Environment.condition(format!("the version on `{name}`"), &host.version));
    }
    for (setting, read) in CPU_SETTINGS {
        if let Some(value) = read(&record.controller) {
            all.push(Environment.condition(format!("the controller's {setting}"), value));
        }
        if let Some(value) = setting_on_device_hosts(record, read) {
            all.push(Environment.condition(format!("the {setting}"), value));
        }
    }
    for DeviceRecord { name, kind, runtime: facts, link, .. } in &record.devices {
        all.push(Device.condition(format!("the device `{name}`"), kind));
        for (key, value) in facts {
            all.push(Environment.condition(format!("the {key} of `{name}`"), value));
        }
        if let Some(mbps) = link.as_ref().and_then(|link| link.speed_mbps) {
            let speed = format!("{mbps} Mb/s");
            all.push(Environment.condition(format!("the link of `{name}`"), speed));
        }
    }
    // A sensor's `description` may be incomplete until the sensor has given a reading.
    for sensor in run.per_sensor.iter().filter(|sensor| sensor.readings > 0) {
        let name = sensor.name.as_str();
        let component = Sensor { counted: sensor.counted, name };
        all.push(component.condition(format!("the sensor `{name}`"), &sensor.description));
        let scope = if sensor.scope == Scope::Host { "a host" } else { "a device" };
        all.push(component.condition(format!("what `{name}` measures"), scope));
    }
    all
}

/// Returns a setting's value on the devices' hosts. It names the hosts only if their values differ,
/// because two labs with equal settings may have different host names.
fn setting_on_device_hosts(record: &RunRecord, read: ReadSetting) -> Option<String> {
    let mut hosts = BTreeMap::<String, BTreeSet<&str>>::new();
    for DeviceRecord { host, .. } in &record.devices {
        if let Some(value) = record.hosts.get(host).and_then(read) {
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

/// Reports the most important condition that changed between the runs of a cell. If a device or a
/// sensor changed, it voids the affected averages over the runs. Each run's own metrics stay valid.
pub(crate) fn void_if_runs_differ(records: &[RunRecord], cell: &mut Cell) -> Option<Finding> {
    let mut runs = records.iter().zip(&cell.per_run);
    let (first_record, first_run) = runs.next()?;
    let mut changes = Vec::new();
    for (record, run) in runs {
        let of_run = changed_conditions((first_record, first_run), (record, run));
        changes.extend(of_run.into_iter().map(|change| (run.repeat, change)));
    }
    for sensor in &mut cell.per_sensor {
        let is_mixed = changes.iter().any(|(_, change)| match change.component {
            Component::Environment => false,
            Component::Sensor { name, .. } => name == sensor.name,
            Component::Device => true,
        });
        if is_mixed {
            sensor.void(); // Removes this sensor's means over the runs.
        }
    }
    let (repeat, ChangedCondition { name, before, after, component }) =
        changes.into_iter().min_by_key(|(_, change)| std::cmp::Reverse(change.component))?;
    let first = first_run.repeat;
    let message = format!("{name} was {before} in repeat {first}, and {after} in repeat {repeat}");
    let mut help = String::from("a mean mixes both conditions: rerun with no change between runs");
    if matches!(component, Component::Sensor { .. }) {
        help += &format!("; {}", SensorSpec::WHY_INA219_AVERAGING_VARIES);
    }
    let finding = Finding::new(FindingCode::RunsDiffer, message, help);
    let finding = match component {
        Component::Environment => finding, // A warning about all metrics of the performance pass.
        Component::Sensor { counted: false, .. } => finding.affecting(&[]), // Marks no metric.
        Component::Sensor { .. } => finding.affecting_only(Source::Power).invalid(),
        Component::Device => finding.invalid(), // Voids all metrics of the performance pass.
    };
    if finding.is_invalid() {
        cell.metrics.extend(finding.affects.iter().map(|&name| (name, Metric::default())));
    }
    Some(finding)
}
