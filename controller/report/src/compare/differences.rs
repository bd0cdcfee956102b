//! Finds the differences in how two cells were measured, and refuses a misleading comparison.

use std::collections::BTreeSet;

use itertools::Itertools;
use strum::{Display, EnumString, VariantArray, VariantNames};
use wattrig_analysis::metrics::{MetricName, Source};
use wattrig_analysis::notation::{count_of, param_text};
use wattrig_analysis::results::Cell;
use wattrig_analysis::study;
use wattrig_analysis::study::ChangedCondition;
use wattrig_records::{RunRecord, is_polling};
use wattrig_types::Fault;

use super::ComparedCell;
use crate::summary::DescribeCell;

/// A kind of difference that stops a comparison, unless the user names it in `--allow`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Mismatch {
    Simulated, // One cell is simulated, and the other is real.
    /// The USB speeds differ, or only one cell was measured across a network.
    Links,
    Data, // The samples differ.
    /// The sensors measured different things, such as a device and a whole host.
    Scope,
    /// The scenarios differ, or the sizes or rates of the queries.
    Load,
    /// Both cells have the same value of the key `device`, but different numbers of devices.
    Devices,
}

impl Mismatch {
    /// Describes each side (the baseline, then the candidate), if they differ in this way.
    /// Only a difference that matters to `metrics` counts.
    fn between(self, both: [&ComparedCell; 2], metrics: &[MetricName]) -> Option<[String; 2]> {
        match self {
            Self::Simulated => if_different(both, |side| {
                Some(if side.cell.simulated { "simulated" } else { "real" }.into())
            }),
            Self::Links => if_different(both, |side| describe_usb_speeds(side.first_run?))
                .or_else(|| if_different(both, |side| Some(describe_network(side.first_run?)))),
            Self::Data if both.iter().all(|side| side.cell.data_digest.is_some()) => {
                if_different(both, |side| {
                    let hash = side.cell.data_digest?.to_string();
                    Some(format!("measured on data with the hash {hash:.12}"))
                })
            }
            Self::Data => if_different(both, |side| Some(describe_data_folder(side.first_run?))),
            Self::Scope if metrics.iter().any(|name| name.needs(Source::Power)) => {
                if_different(both, |ComparedCell { cell, .. }| {
                    cell.power_scope.map(|_| format!("the power of {}", cell.power_scope_text()))
                })
            }
            // A per-query metric, such as a latency, depends on the size and rate of the queries.
            Self::Load if metrics.iter().any(|name| name.spec().is_per_query) => {
                if_different(both, describe_actual_load)
            }
            Self::Load if metrics.iter().any(|name| !name.is_accuracy()) => {
                if_different(both, describe_requested_load)
            }
            Self::Devices if has_same_device_key(both) => if_different(both, |side| {
                Some(format!("of {}", count_of(side.first_run?.devices.len(), "device")))
            }),
            Self::Scope | Self::Load | Self::Devices => None,
        }
    }

    fn help(self, both: [&ComparedCell; 2]) -> String {
        let [old, new] = both.map(describe_requested_load);
        let remedy = match self {
            Self::Load if old == new => {
                "in Offline or a peak search, metrics such as the latency depend on the size and rate of the queries, so compare `throughput_per_s` or `energy_per_sample_j` instead; or, "
            }
            Self::Load => {
                "give both cells the same `scenario`, `mode`, `samples_per_query` and `target_qps`; or, "
            }
            _ => "",
        };
        format!("{remedy}if that is the comparison you want, add --allow {self}")
    }
}

fn if_different(
    both: [&ComparedCell; 2],
    describe: impl Fn(&ComparedCell) -> Option<String>,
) -> Option<[String; 2]> {
    let old = describe(both[0])?;
    let new = describe(both[1])?;
    (old != new).then_some([old, new])
}

/// Returns a sentence for each difference. Fails if the cells have a mismatch that is not allowed.
pub(super) fn describe_or_refuse_differences(
    both: [&ComparedCell; 2],
    metrics: &[MetricName],
    allowed: &[Mismatch],
) -> Result<Vec<String>, Fault> {
    let mut found = Vec::new();
    for &mismatch in <Mismatch as VariantArray>::VARIANTS {
        let Some([old, new]) = mismatch.between(both, metrics) else { continue };
        let text = format!("the baseline is {old}, and the candidate {new}");
        if !allowed.contains(&mismatch) {
            return Err(Fault::new(text, mismatch.help(both)));
        }
        found.push(text);
    }
    for (what, [old, new]) in settings_to_compare(both) {
        if old != new {
            found.push(format!("{what} was {old}, and is {new}"));
        }
    }
    Ok(found)
}

/// Returns the baseline's and the candidate's value of each setting, and of each *condition* that
/// changed, such as wattrig's version or a host's processor settings.
fn settings_to_compare(both: [&ComparedCell; 2]) -> Vec<(String, [String; 2])> {
    let cells @ [old, new] = both.map(|side| side.cell);
    let records = both[0].first_run.zip(both[1].first_run).map(<[_; 2]>::from);
    let mut settings = vec![("the model".to_owned(), cells.map(|cell| cell.model.clone()))];
    if let Some(records) = records {
        let hashes = records.map(|run| format!("{:.12}", run.model.sha256.to_string()));
        settings.push(("the model's hash".into(), hashes));
    }
    if let [Some(old), Some(new)] = cells.map(|cell| cell.preprocessing.as_ref()) {
        settings.push(("the preprocessing".into(), [old, new].map(|one| one.description.clone())));
    }
    settings.push(("`polling`".into(), cells.map(|cell| is_polling(&cell.params).to_string())));
    if let Some(records) = records
        && has_same_device_key(both)
    {
        let names =
            records.map(|run| run.devices.iter().map(|one| &one.name).sorted().dedup().join(", "));
        settings.push(("the pool".into(), names));
    }
    for (key, before) in old.params.iter().filter(|(key, _)| *key != "polling") {
        // If only one cell has a key, two releases of wattrig made the cells. Skip that key.
        let Some(after) = new.params.get(key) else { continue };
        let values = [before, after].map(|value| param_text(value).unwrap_or("not given".into()));
        settings.push((format!("`{key}`"), values));
    }
    if let [Some(old), Some(new)] = both.map(|side| side.first_run.zip(side.cell.per_run.first())) {
        for ChangedCondition { name, before, after, .. } in study::changed_conditions(old, new) {
            settings.push((name, [before, after]));
        }
    }
    settings
}

/// If the key `device` differs, the user expects other devices, so the pools are not compared.
fn has_same_device_key([old, new]: [&ComparedCell; 2]) -> bool {
    old.cell.params.get("device") == new.cell.params.get("device")
}

/// Describes the load as the user asked for it. At *full load*, which means a peak search or
/// Offline, this leaves out the size or rate that wattrig itself found or chose.
fn describe_requested_load(side: &ComparedCell) -> Option<String> {
    let actual = describe_actual_load(side)?;
    Some(if side.cell.is_at_full_load() { Cell::planned(side.planned).load_text() } else { actual })
}

/// Describes the load that ran, such as `Offline with 99 samples`. `None` if the cell has no runs.
fn describe_actual_load(ComparedCell { cell, .. }: &ComparedCell) -> Option<String> {
    let (min, max) = cell.per_run.iter().map(|run| run.samples).minmax().into_option()?;
    Some(match cell.text_param("scenario") {
        "Offline" if min < max => format!("Offline with {min} to {max} samples"),
        "Offline" => format!("Offline with {}", count_of(min, "sample")),
        _ => cell.load_text(),
    })
}

fn describe_usb_speeds(run: &RunRecord) -> Option<String> {
    let speeds = run.devices.iter().filter_map(|device| device.link.as_ref()?.speed_mbps);
    let speeds: BTreeSet<String> = speeds.map(|speed| speed.to_string()).collect();
    (!speeds.is_empty()).then(|| format!("connected at {} Mb/s", speeds.iter().join(" and ")))
}

fn describe_network(run: &RunRecord) -> String {
    let mut hosts = run.devices.iter().filter_map(|device| run.hosts.get(&device.host));
    let is_local = hosts.all(|host| host.hostname == run.controller.hostname);
    if is_local { "on the controller's own host" } else { "across a network" }.into()
}

fn describe_data_folder(run: &RunRecord) -> String {
    match &run.data.folder {
        Some(folder) => format!("measured on {} images from {folder}", run.data.samples),
        None => "measured on random inputs".into(),
    }
}
