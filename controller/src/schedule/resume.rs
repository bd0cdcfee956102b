//! Going on with a study that was stopped, if it is still the same study.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;
use wattrig_analysis::notation::{counted, plain};
use wattrig_analysis::study::check_run;
use wattrig_records::{CellRecord, DataRecord, Folder, LabRecord, RunRecord, StudyRecord};
use wattrig_types::{Fault, SensorSpec};

use crate::plan::{Cell, Variant};
use crate::progress::{Progress, Update};
use crate::schedule::retry::{AttemptHistory, setback};
use crate::schedule::runs::Schedule;
use crate::study::params::{Params, is_path_key};

/// These keys bear on no figure, and a bad night is the time to change them.
const PERSISTENCE: [&str; 2] = ["retries", "recovery"];

impl Schedule {
    /// Takes over the folder, and crosses off the runs that it holds.
    pub fn resume(&mut self, output: &Path, progress: &Progress) -> Result<(), Fault> {
        let folder = Folder::take_over(output)?;
        let begun = folder.study()?;
        if let Some(change) = change(&begun, &self.record) {
            return Err(refusal(&folder, &change));
        }
        for (index, cell_progress) in self.cells.iter_mut().enumerate() {
            for repeat in 0..cell_progress.cell.params.repeats {
                folder.recover(index, repeat)?;
                let finished = match check_run(&folder, &begun, index, repeat) {
                    Ok(finished) => finished,
                    Err(error) => {
                        let damage = folder.as_damage(error)?;
                        progress.send(Update::Note(format!("a run is to be made again: {damage}")));
                        cell_progress
                            .histories
                            .insert(repeat, AttemptHistory::after_damage(damage));
                        continue;
                    }
                };
                let (last, setback) = if let Some(run) = finished {
                    keep_preprocessing(&cell_progress.cell, &run).map_err(|change| {
                        refusal(&folder, &format!("in cell {index}, {change}"))
                    })?;
                    cell_progress.cell_state.load =
                        run.chosen_load().or(cell_progress.cell_state.load);
                    let setback = setback(&run, &folder.run_path(index, repeat))?;
                    cell_progress.done.extend(setback.is_none().then_some(repeat));
                    (run, setback)
                } else if let Some(run) = folder.failed_run(index, repeat) {
                    let failure = run.failure.clone();
                    cell_progress.cell_state.batch_refused |=
                        failure.iter().any(Fault::is_batch_refused);
                    (run, failure)
                } else {
                    continue;
                };
                cell_progress
                    .histories
                    .extend(setback.map(|why| (repeat, AttemptHistory::after(last, why))));
            }
        }
        (self.record, self.folder) = (begun, Some(folder));
        let (left, all) = (
            self.runs_left().sum::<usize>(),
            self.record.cells.iter().map(|cell| cell.repeats).sum::<usize>(),
        );
        progress.send(Update::Note(format!(
            "resuming {}: {left} of {all} runs are left",
            output.display()
        )));
        Ok(())
    }

    /// Notes what the devices and sensors of a new study are. A resumed one's must still be that.
    pub(super) fn keep_to(&mut self, described: BTreeMap<String, String>) -> Result<(), Fault> {
        for (name, is) in described {
            let was = self.record.lab.described.entry(name.clone()).or_insert(is.clone());
            if let Some(folder) = self.folder.as_ref().filter(|_| *was != is) {
                let mut fault = refusal(folder, &format!("`{name}` was {was}, and is {is}"));
                if !self.record.lab.devices.contains_key(&name) {
                    fault.help += &format!("; {}", SensorSpec::PIN_AVERAGING);
                }
                return Err(fault);
            }
        }
        Ok(())
    }
}

/// The cells that are left must prepare their images as the finished `run` did.
fn keep_preprocessing(cell: &Cell, run: &RunRecord) -> Result<(), String> {
    keep_steps(cell.variants.first(), &run.data)?;
    for (&place, device) in cell.variants.of_device.iter().zip(&run.devices) {
        device.data.iter().try_for_each(|ran| keep_steps(&cell.variants.all[place], ran))?;
    }
    for (helper, ran) in [(&cell.answerer, &run.answerer), (&cell.reference, &run.reference)] {
        if let Some((helper, ran)) = helper.as_ref().zip(ran.as_ref()) {
            keep_steps(helper.variants.first(), &ran.data)?;
        }
    }
    Ok(())
}

fn keep_steps(variant: &Variant, ran: &DataRecord) -> Result<(), String> {
    if let Some(evidence) = ran.evidence.clone().filter(|_| variant.data().awaits_evidence()) {
        variant.follow(evidence).map_err(|fault| fault.message)?;
    }
    let is = variant.data().record().preprocessing;
    if ran.scoring.is_some() && is != ran.preprocessing {
        return Err(format!("the samples were {}, and are {is}", ran.preprocessing));
    }
    Ok(())
}

fn refusal(folder: &Folder, change: &str) -> Fault {
    Fault::new(
        format!("the study has changed since {} was begun: {change}", folder.path().display()),
        "undo the change to go on, or leave out --resume and choose another folder",
    )
}

/// Files may move, and hosts may get new addresses: what is in them counts.
fn change(then: &StudyRecord, now: &StudyRecord) -> Option<String> {
    if then.cells.len() != now.cells.len() {
        return Some(format!(
            "it had {}, and has {}",
            counted(then.cells.len(), "cell"),
            now.cells.len()
        ));
    }
    then.cells.iter().zip(&now.cells).find_map(|(old, new)| {
        let names = new.params.get("device").and_then(plain).unwrap_or_default();
        let change = cell_change(old, new)
            .or_else(|| names.split(',').find_map(|name| lab_change(&then.lab, &now.lab, name)))?;
        Some(format!("in cell {}, {change}", old.index))
    })
}

fn lab_change(then: &LabRecord, now: &LabRecord, name: &str) -> Option<String> {
    let [was, is] = [then, now].map(|lab| {
        lab.pools.get(name).map_or_else(
            || [name].into(),
            |pool| pool.iter().map(String::as_str).collect::<BTreeSet<_>>(),
        )
    });
    if let Some(device) = was.symmetric_difference(&is).next() {
        let change = if was.contains(device) { "lost" } else { "gained" };
        return Some(format!("`{name}` has {change} `{device}`"));
    }
    let moved = is.into_iter().find(|&name| then.devices.get(name) != now.devices.get(name))?;
    Some(format!("the lab has another place or sensor for `{moved}`"))
}

fn cell_change(old: &CellRecord, new: &CellRecord) -> Option<String> {
    if old.model != new.model {
        return Some(format!("the model was `{}`, and is `{}`", old.model, new.model));
    }
    // A later release has keys that the first one did not record.
    let defaults = Params::default().record();
    let keys = old
        .params
        .keys()
        .chain(new.params.keys())
        .filter(|key| !is_path_key(key) && !PERSISTENCE.contains(&key.as_str()));
    for key in keys {
        let [was, is] = [old, new]
            .map(|cell| cell.params.get(key).or(defaults.get(key)).unwrap_or(&Value::Null));
        if was != is {
            let [was, is] = [was, is].map(|value| plain(value).unwrap_or("not given".into()));
            return Some(format!("`{key}` was {was}, and is {is}"));
        }
    }
    let mut names = old.inputs.keys().chain(new.inputs.keys());
    if let Some(name) = names.find(|name| old.inputs.get(*name) != new.inputs.get(*name)) {
        return Some(format!("the contents of its `{name}` are not the same"));
    }
    (old.simulated != new.simulated)
        .then(|| "simulated and real hardware have changed places".into())
}
