//! Whether two cells were measured alike enough to be compared.

use std::collections::BTreeSet;
use std::fmt;

use wattrig_analysis::metrics::{MetricName, Source};
use wattrig_analysis::notation::{counted, param_text};
use wattrig_analysis::results::Cell;
use wattrig_analysis::study;
use wattrig_analysis::study::ChangedCondition;
use wattrig_records::{RunRecord, is_polling};
use wattrig_types::Fault;

use super::Side;
use crate::summary::DescribeCell;

/// A difference that is refused unless it is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unlike {
    Simulated,
    Links,
    Data,
    /// What the sensors enclose.
    Scope,
    /// The scenario, or the size or rate of queries.
    Load,
    /// How many devices a fleet has supplied under one name.
    Devices,
}

impl Unlike {
    pub const ALL: [Self; 6] =
        [Self::Simulated, Self::Links, Self::Data, Self::Scope, Self::Load, Self::Devices];

    pub fn word(self) -> &'static str {
        ["simulated", "links", "data", "scope", "load", "devices"][self as usize]
    }

    /// What each side is, if they differ in this.
    fn between(self, sides: [&Side; 2], metrics: &[MetricName]) -> Option<[String; 2]> {
        let describe = |of: &dyn Fn(&Side) -> Option<String>| {
            let [old, new] = sides.map(of);
            old.zip(new).filter(|(old, new)| old != new).map(Into::into)
        };
        let of_run = |of: fn(&RunRecord) -> Option<String>| describe(&|side| of(side.record?));
        match self {
            Self::Simulated => describe(&|side| {
                Some(if side.cell.simulated { "simulated" } else { "real" }.into())
            }),
            Self::Links => of_run(stick_links).or_else(|| of_run(network)),
            Self::Data => {
                let digest = |side: &Side| side.cell.data_digest;
                if sides.iter().all(|side| digest(side).is_some()) {
                    describe(&|side| {
                        Some(format!("of data with the hash {:.12}", digest(side)?.to_string()))
                    })
                } else {
                    of_run(data)
                }
            }
            Self::Scope if metrics.iter().any(|name| name.needs(Source::Power)) => {
                describe(&|side| {
                    side.cell.power_scope.map(|_| format!("the power of {}", side.cell.enclosure()))
                })
            }
            Self::Load if metrics.iter().any(|name| !name.is_accuracy()) => {
                let of_query = metrics.iter().any(|name| name.spec().is_per_query);
                describe(&|side| load(side, of_query))
            }
            Self::Devices if is_named_alike(sides) => {
                of_run(|run| Some(format!("of {}", counted(run.devices.len(), "device"))))
            }
            Self::Scope | Self::Load | Self::Devices => None,
        }
    }

    fn help(self, sides: [&Side; 2]) -> String {
        let [old, new] = sides.map(|side| load(side, false));
        let other_way = match self {
            Self::Load if old == new => {
                "at full load a query's figures follow its size and rate, so judge `throughput_per_s` or `energy_per_sample_j`; or, "
            }
            Self::Load => {
                "give both the same `scenario`, `mode`, `samples_per_query` and `target_qps`; or, "
            }
            _ => "",
        };
        format!("{other_way}if that is the comparison you want, add --allow {self}")
    }
}

impl fmt::Display for Unlike {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.word())
    }
}

/// All in which the two differ, for the reader to weigh.
pub(super) fn differences(
    sides: [&Side; 2],
    metrics: &[MetricName],
    allowed: &[Unlike],
) -> Result<Vec<String>, Fault> {
    let mut found = Vec::new();
    for unlike in Unlike::ALL {
        let Some([old, new]) = unlike.between(sides, metrics) else { continue };
        let text = format!("the baseline is {old}, and the candidate {new}");
        if !allowed.contains(&unlike) {
            return Err(Fault::new(text, unlike.help(sides)));
        }
        found.push(text);
    }
    let [old, new] = sides.map(|side| side.cell);
    let mut note = |what: &str, was: Option<String>, is: Option<String>| {
        let [was, is] = [was, is].map(|value| value.unwrap_or("not given".into()));
        found.extend((was != is).then(|| format!("{what} was {was}, and is {is}")));
    };
    note("the model", Some(old.model.clone()), Some(new.model.clone()));
    let [was, is] =
        sides.map(|side| Some(format!("{:.12}", side.record?.model.sha256.to_string())));
    if was.is_some() && is.is_some() {
        note("the model's hash", was, is);
    }
    if let Some((was, is)) = old.preprocessing.as_ref().zip(new.preprocessing.as_ref()) {
        note("the preprocessing", Some(was.description.clone()), Some(is.description.clone()));
    }
    let [was, is] = [old, new].map(|cell| Some(is_polling(&cell.params).to_string()));
    note("`polling`", was, is);
    if let Some(runs) = sides[0].record.zip(sides[1].record).filter(|_| is_named_alike(sides)) {
        let names = |run: &RunRecord| {
            let names = BTreeSet::from_iter(run.devices.iter().map(|one| one.name.as_str()));
            Some(Vec::from_iter(names).join(", "))
        };
        note("the pool", names(runs.0), names(runs.1));
    }
    // A release that added any other key has changed nothing by that.
    for (key, was) in old.params.iter().filter(|(key, _)| *key != "polling") {
        new.params
            .get(key)
            .into_iter()
            .for_each(|is| note(&format!("`{key}`"), param_text(was), param_text(is)));
    }
    if let [Some(old), Some(new)] = sides.map(|side| side.record.zip(side.cell.per_run.first())) {
        for ChangedCondition { name, before, after, .. } in study::changed_conditions(old, new) {
            note(&name, Some(before), Some(after));
        }
    }
    Ok(found)
}

/// Otherwise the key `device` shows the difference.
fn is_named_alike([old, new]: [&Side; 2]) -> bool {
    old.cell.params.get("device") == new.cell.params.get("device")
}

/// As it ran. A peak, or the size of Offline's query, is a result, except to a figure `of_query`.
fn load(Side { cell, planned, .. }: &Side, of_query: bool) -> Option<String> {
    let sizes = || cell.per_run.iter().map(|run| run.samples);
    Some(match (cell.text_param("scenario"), sizes().min().zip(sizes().max())?) {
        _ if cell.is_at_full_load() && !of_query => Cell::planned(planned).load(),
        ("Offline", (least, most)) if least < most => format!("Offline of {least} to {most}"),
        ("Offline", (size, _)) => format!("Offline of {size}"),
        _ => cell.load(),
    })
}

fn stick_links(run: &RunRecord) -> Option<String> {
    let speeds = run.devices.iter().filter_map(|device| device.link.as_ref()?.speed_mbps);
    let speeds: BTreeSet<String> = speeds.map(|speed| speed.to_string()).collect();
    (!speeds.is_empty()).then(|| format!("linked at {} Mb/s", Vec::from_iter(speeds).join(" and ")))
}

fn network(run: &RunRecord) -> Option<String> {
    let mut hosts = run.devices.iter().filter_map(|device| run.hosts.get(&device.host));
    let is_local = hosts.all(|host| host.hostname == run.controller.hostname);
    Some(if is_local { "on the controller's own host" } else { "across a network" }.into())
}

/// For records with no hash of their images.
fn data(run: &RunRecord) -> Option<String> {
    let of_folder = |folder| format!("of {} images from {folder}", run.data.samples);
    Some(run.data.folder.as_ref().map_or("of random inputs".into(), of_folder))
}
