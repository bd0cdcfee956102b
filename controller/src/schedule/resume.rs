//! Resumes a study that was stopped. It refuses if the study has changed in a way that could affect
//! the results. A [`Schedule`] keeps track of the runs that a study still has to make.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;
use wattrig_analysis::notation::{count_of, param_text};
use wattrig_analysis::study::check_run;
use wattrig_records::{CellRecord, DataRecord, Folder, LabRecord, RunRecord, StudyRecord};
use wattrig_types::{Fault, SensorSpec};

use crate::plan::{Cell, Variant};
use crate::progress::Progress;
use crate::schedule::retry::{AttemptHistory, find_setback};
use crate::schedule::runs::{Schedule, ScheduledCell};
use crate::study::params::{KeySpec, OnResume, Params};

impl Schedule {
    /// Opens the results folder `output`, and marks its runs that need no retry as done.
    pub fn resume(&mut self, output: &Path, progress: &Progress) -> Result<(), Fault> {
        let folder = Folder::open_to_resume(output)?;
        let stored = folder.study()?;
        if let Some(change) = study_change(&stored, &self.record) {
            return Err(study_has_changed(&folder, &change));
        }
        for (index, cell_progress) in self.cells.iter_mut().enumerate() {
            for repeat in 0..cell_progress.cell.params.repeats {
                cell_progress.restore_run(&folder, &stored, index, repeat, progress)?;
            }
        }
        self.record = stored;
        self.folder = Some(folder);
        let left: usize = self.runs_left().sum();
        let all: usize = self.record.cells.iter().map(|cell| cell.repeats).sum();
        progress.note(format!("resuming {}: {left} of {all} runs are left", output.display()));
        Ok(())
    }

    /// Records `described`: each device's kind and each sensor's description, by name. Fails if one
    /// has changed in a resumed study. At this point, only a resumed study has a `folder`.
    pub(super) fn record_or_check_descriptions(
        &mut self,
        described: BTreeMap<String, String>,
    ) -> Result<(), Fault> {
        for (name, new) in described {
            let old = self.record.lab.described.entry(name.clone()).or_insert(new.clone());
            if let Some(folder) = &self.folder
                && *old != new
            {
                let change = format!("`{name}` was {old}, and is {new}");
                let mut fault = study_has_changed(folder, &change);
                // A description includes an INA219's averaging, which its agent may choose anew.
                let is_sensor = !self.record.lab.devices.contains_key(&name);
                if is_sensor {
                    fault.help += &format!("; {}", SensorSpec::WHY_INA219_AVERAGING_VARIES);
                }
                return Err(fault);
            }
        }
        Ok(())
    }
}

impl ScheduledCell {
    /// Reads from the folder whether one run is done, or why it must be retried.
    fn restore_run(
        &mut self,
        folder: &Folder,
        stored: &StudyRecord,
        index: usize,
        repeat: usize,
        progress: &Progress,
    ) -> Result<(), Fault> {
        folder.recover(index, repeat)?; // Finishes storing a run, if a crash interrupted that.
        match check_run(folder, stored, index, repeat) {
            Ok(Some(run)) => {
                adopt_preprocessing(&self.cell, &run).map_err(|change| {
                    study_has_changed(folder, &format!("in cell {index}, {change}"))
                })?;
                // Later repeats start from this run's chosen query rate, or samples per query.
                self.cell_state.chosen_load = run.chosen_load().or(self.cell_state.chosen_load);
                if let Some(setback) = find_setback(&run, &folder.run_path(index, repeat))? {
                    self.histories.insert(repeat, AttemptHistory::after_setback(run, setback));
                } else {
                    self.done.insert(repeat);
                }
            }
            Ok(None) => {
                // No attempt finished, but one may have failed.
                if let Some(run) = folder.failed_run(index, repeat)
                    && let Some(fault) = run.failure.clone()
                {
                    // If a device refused the value of the key `batch`, the cell gets no more runs.
                    self.cell_state.batch_size_refused |= fault.is_batch_refused();
                    self.histories.insert(repeat, AttemptHistory::after_setback(run, fault));
                }
            }
            Err(error) => {
                let damage = folder.fault_if_read_error(error)?; // Only a read error means damage.
                progress.note(format!("wattrig will make a run again: {damage}"));
                self.histories.insert(repeat, AttemptHistory::after_damage(damage));
            }
        }
        Ok(())
    }
}

/// Makes each model variant of the cell and its helpers preprocess images as the finished `run`
/// did. If the preprocessing still differs after that, the error says how.
fn adopt_preprocessing(cell: &Cell, run: &RunRecord) -> Result<(), String> {
    adopt_steps(cell.variants.first(), &run.data)?;
    for (&variant, device) in cell.variants.index_by_device.iter().zip(&run.devices) {
        if let Some(data) = &device.data {
            adopt_steps(&cell.variants.all[variant], data)?;
        }
    }
    for helper in [(&cell.answerer, &run.answerer), (&cell.reference, &run.reference)] {
        if let (Some(helper_cell), Some(helper_run)) = helper {
            adopt_steps(helper_cell.variants.first(), &helper_run.data)?;
        }
    }
    Ok(())
}

fn adopt_steps(variant: &Variant, stored: &DataRecord) -> Result<(), String> {
    if let Some(evidence) = &stored.evidence
        && variant.data().needs_preprocessing_search()
    {
        variant.adopt_search_result(evidence.clone()).map_err(|fault| fault.message)?;
    }
    let preprocessing = variant.data().record().preprocessing;
    let answers_are_scored = stored.scoring.is_some();
    if answers_are_scored && preprocessing != stored.preprocessing {
        return Err(format!("the samples were {}, and are {preprocessing}", stored.preprocessing));
    }
    Ok(())
}

fn study_has_changed(folder: &Folder, change: &str) -> Fault {
    let path = folder.path().display();
    let help = "undo the change to go on, or leave out --resume and choose another folder";
    Fault::new(format!("the study has changed since {path} was begun: {change}"), help)
}

/// Describes the first difference between two studies. It ignores a new path for a file with the
/// same content, and a host's new network address. A device's address, `host/name`, must stay.
fn study_change(old: &StudyRecord, new: &StudyRecord) -> Option<String> {
    if old.cells.len() != new.cells.len() {
        let old_count = count_of(old.cells.len(), "cell");
        return Some(format!("it had {old_count}, and has {}", new.cells.len()));
    }
    old.cells.iter().zip(&new.cells).find_map(|(old_cell, new_cell)| {
        let names = new_cell.params.get("device").and_then(param_text).unwrap_or_default();
        let change = cell_change(old_cell, new_cell)
            .or_else(|| names.split(',').find_map(|name| lab_change(&old.lab, &new.lab, name)))?;
        Some(format!("in cell {}, {change}", old_cell.index))
    })
}

/// Describes the first difference between two labs in the device or the pool `name`.
fn lab_change(old: &LabRecord, new: &LabRecord, name: &str) -> Option<String> {
    let old_devices = devices_named(old, name);
    let new_devices = devices_named(new, name);
    if let Some(device) = old_devices.symmetric_difference(&new_devices).next() {
        let change = if old_devices.contains(device) { "lost" } else { "gained" };
        return Some(format!("`{name}` has {change} `{device}`"));
    }
    let mut devices = new_devices.into_iter();
    let changed = devices.find(|&device| old.devices.get(device) != new.devices.get(device))?;
    Some(format!("the lab file now gives a different address or sensor for `{changed}`"))
}

/// Returns the members of the pool `name`, or only `name` if it is not a pool.
fn devices_named<'a>(lab: &'a LabRecord, name: &'a str) -> BTreeSet<&'a str> {
    match lab.pools.get(name) {
        Some(pool) => pool.iter().map(String::as_str).collect(),
        None => BTreeSet::from([name]),
    }
}

fn cell_change(old: &CellRecord, new: &CellRecord) -> Option<String> {
    if old.model != new.model {
        return Some(format!("the model was `{}`, and is `{}`", old.model, new.model));
    }
    if let Some(change) = key_change(&old.params, &new.params) {
        return Some(change);
    }
    let mut names = old.inputs.keys().chain(new.inputs.keys()); // Hashes of `model`, `data` etc.
    if let Some(name) = names.find(|name| old.inputs.get(*name) != new.inputs.get(*name)) {
        return Some(format!("the contents of its `{name}` are not the same"));
    }
    (old.simulated != new.simulated)
        .then(|| "the target was simulated and is now real, or the reverse".into())
}

/// Describes the first study key that has changed although it must not. A key that a record lacks
/// counts as having its default, because an earlier release of wattrig may not have had the key.
fn key_change(old: &wattrig_records::Params, new: &wattrig_records::Params) -> Option<String> {
    let defaults = Params::default().to_record();
    for key in old.keys().chain(new.keys()) {
        let must_match = KeySpec::of(key).is_none_or(|spec| spec.on_resume == OnResume::MustMatch);
        let default = defaults.get(key).unwrap_or(&Value::Null);
        let old_value = old.get(key).unwrap_or(default);
        let new_value = new.get(key).unwrap_or(default);
        if must_match && old_value != new_value {
            return Some(format!("`{key}` was {}, and is {}", shown(old_value), shown(new_value)));
        }
    }
    None
}

fn shown(value: &Value) -> String {
    param_text(value).unwrap_or("not given".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change_from_defaults(key: &str, value: &str) -> Option<String> {
        let changed = Params::of(&[(key, value)]).unwrap();
        key_change(&Params::default().to_record(), &changed.to_record())
    }

    #[test]
    fn a_record_that_lacks_a_newer_key_matches_only_its_default() {
        let defaults = Params::default().to_record();
        assert_eq!(key_change(&Default::default(), &defaults), None);
        let polling = Params::of(&[("polling", "true")]).unwrap().to_record();
        let change = key_change(&Default::default(), &polling);
        assert_eq!(change.unwrap(), "`polling` was false, and is true");
    }

    #[test]
    fn only_paths_and_the_keys_retries_and_recovery_may_change() {
        let paths = ["data", "labels", "class_names", "user_conf", "audit_config", "files.coral"];
        for key in paths.into_iter().chain(["retries"]) {
            assert_eq!(change_from_defaults(key, "7"), None, "{key}");
        }
        assert_eq!(change_from_defaults("recovery", "7s"), None);
        for key in ["seed", "batch", "mean", "batch_size.x", "loadgen.min_query_count"] {
            assert!(change_from_defaults(key, "7").is_some(), "{key}");
        }
    }
}
