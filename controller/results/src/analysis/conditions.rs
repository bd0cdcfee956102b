//! What a run was measured with, and how that differs from one run to another.

use crate::metrics::Name;
use crate::records::{DeviceRecord, RunRecord};
use crate::results::{Finding, Run};

const RUNS_DIFFER: &str = "runs-differ";

/// A run's record and its figures.
type Measured<'a> = (&'a RunRecord, &'a Run);

pub(crate) struct Difference {
    pub what: String,
    pub was: String,
    pub is: String,
    part: Part,
}

/// From the one that matters least to the one that matters most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Surroundings,
    Sensor,
    Device,
}

/// In what both of them have.
pub(crate) fn differences(old: Measured, new: Measured) -> Vec<Difference> {
    let before = conditions(old);
    let changed = |(part, what, is): (Part, String, String)| {
        let (.., was) = before.iter().find(|(_, same, was)| *same == what && *was != is)?;
        Some(Difference { what, was: was.clone(), is, part })
    };
    conditions(new).into_iter().filter_map(changed).collect()
}

fn conditions((record, run): Measured) -> Vec<(Part, String, String)> {
    let mut all = Vec::new();
    let mut add = |part, what: String, value: &str| all.push((part, what, value.to_owned()));
    add(Part::Surroundings, "the controller's wattrig".into(), &record.controller.version);
    for (name, host) in &record.hosts {
        add(Part::Surroundings, format!("wattrig on `{name}`"), &host.version);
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
        add(Part::Sensor, format!("the sensor `{}`", sensor.name), &sensor.description);
    }
    all
}

/// Between two runs, a runtime may be upgraded, a stick moved, or an agent set up anew.
pub(super) fn unlike_runs(records: &[RunRecord], runs: &[Run]) -> Option<Finding> {
    let mut measured = records.iter().zip(runs);
    let first = measured.next()?;
    let found = measured.flat_map(|other| {
        differences(first, other).into_iter().map(move |found| (other.1.repeat, found))
    });
    let (repeat, Difference { what, was, is, part }) =
        found.min_by_key(|(_, found)| std::cmp::Reverse(found.part))?;
    let message =
        format!("{what} was {was} in repeat {}, and {is} in repeat {repeat}", first.1.repeat);
    let help = "a mean mixes the two: run the study again under one of them";
    Some(match part {
        Part::Surroundings => Finding::warning(RUNS_DIFFER, &Name::performance(), message, help),
        Part::Sensor => Finding::invalid(RUNS_DIFFER, &Name::POWER, message, help),
        Part::Device => Finding::invalid(RUNS_DIFFER, &Name::performance(), message, help),
    })
}
