//! Turns every point of a study (a model with one value for each study key) into a cell that is
//! ready to run, or finds the faults that prevent that.

use std::collections::HashMap;
use std::time::Duration;

use wattrig_types::Fault;

use crate::lab::Lab;
use crate::plan::cache::PlanCache;
use crate::plan::cell::{Cell, CellPreparer};
use crate::plan::cell_faults::CellFaults;
use crate::plan::device_fit::LocalDeviceChecks;
use crate::progress::Progress;
use crate::study::{Params, Point, Study};

pub struct Planner {
    study: Study,
    cache: PlanCache,
}

/// The cells of a study, after the check has shown that all of them can run.
pub struct StudyPlan {
    pub(crate) cells: Vec<Cell>,
    /// The study file's name, without its extension. `None` if the study came from a command line.
    pub(crate) name: Option<String>,
    /// The same keys as [`CheckReport::varied`].
    pub(crate) varied: Vec<String>,
    /// The seed that shuffles the runs. With `None`, each cell runs to its end before the next.
    pub(crate) shuffle_seed: Option<u64>,
}

/// The result of [`Planner::check`].
pub struct CheckReport {
    pub cells: Vec<CellSummary>,
    /// The keys whose values differ between the cells, except for the model and the device.
    pub varied: Vec<String>,
    /// The plan, or the faults that keep the study from running.
    pub plan: Result<StudyPlan, Vec<Fault>>,
}

/// What the user is shown about a cell, whether the cell can run or not.
pub struct CellSummary {
    pub model: String,
    pub target: String,
    /// Whether the target is simulated. `None` if the cell cannot run.
    pub simulated: Option<bool>,
    pub params: wattrig_records::Params,
    pub repeats: usize,
    pub min_run_time: Duration, // Of one repeat.
}

impl Planner {
    pub fn new(study: Study) -> Self {
        Self { study, cache: PlanCache::default() }
    }

    /// If a point names no device, chooses the best one for its model. Then `check_name` tests that
    /// each device is in the lab or can start locally. [`Self::check`] reports any fault later.
    pub async fn choose_default_devices(
        &mut self,
        lab: &Lab,
        host: LocalDeviceChecks, // Tells if this computer has a stick, or its `cpu` can load a model.
        check_name: impl Fn(&str) -> Result<(), Fault>,
        progress: &Progress,
    ) {
        let mut best_devices = HashMap::new();
        for Point { study_model, params, why_cannot_run: fault } in &mut self.study.points {
            if params.device.is_empty() {
                let model_id = (study_model.name(), study_model.first_file().to_owned());
                if !best_devices.contains_key(&model_id) {
                    let best = study_model.best_device(lab, host, &mut self.cache, progress).await;
                    best_devices.insert(model_id.clone(), best);
                }
                match best_devices[&model_id].clone() {
                    Ok(name) => params.device = vec![name],
                    Err(error) => *fault = Some(error),
                }
            }
            if fault.is_none() {
                let mut names =
                    params.device.iter().chain(&params.answers_from).chain(&params.reference);
                *fault = names.find_map(|name| check_name(name).err());
            }
        }
    }

    /// Returns the device names of the target and of each helper, for every point with no fault so
    /// far. The caller may make repeated names unique: a second `sim:coral` becomes `sim:coral#2`.
    pub fn device_lists(&mut self) -> impl Iterator<Item = &mut [String]> {
        let faultless = self.study.points.iter_mut().filter(|point| point.why_cannot_run.is_none());
        faultless.flat_map(|point| {
            let Params { device, answers_from, reference, .. } = &mut point.params;
            [device.as_mut_slice(), answers_from.as_mut_slice(), reference.as_mut_slice()]
        })
    }

    /// Checks every point, without opening any device.
    pub async fn check(self, lab: &Lab, progress: &Progress) -> CheckReport {
        let mut preparer = CellPreparer { lab, cache: self.cache, progress };
        let mut summaries = Vec::new();
        let mut cells = Vec::new();
        let mut faults = CellFaults::default();
        for (index, point) in self.study.points.into_iter().enumerate() {
            let mut summary = point.summary(lab);
            match point.prepare(&mut preparer).await {
                Ok(cell) => {
                    summary.simulated = Some(cell.target.is_simulated());
                    summary.params = cell.params.to_record();
                    summary.min_run_time = cell.min_run_time();
                    cells.push(cell);
                }
                Err(fault) => faults.add(index, fault),
            }
            summaries.push(summary);
            // When the cache has everything, this loop never waits, and Ctrl-C would go unnoticed.
            tokio::task::yield_now().await;
        }
        let mut varied = self.study.keys; // The keys that the study file sets.
        varied.retain(|key| {
            key != "device"
                && summaries.iter().any(|cell| cell.params.get(key) != summaries[0].params.get(key))
        });
        let plan = faults.into_result(summaries.len()).map(|()| StudyPlan {
            cells,
            name: self.study.name,
            varied: varied.clone(),
            shuffle_seed: self.study.shuffle_seed,
        });
        CheckReport { cells: summaries, varied, plan }
    }
}

impl Point {
    /// Describes the cell before it is checked. It fills in the defaults if the keys are valid.
    fn summary(&self, lab: &Lab) -> CellSummary {
        let params = self.params.resolved_or_given(&self.study_model.name());
        CellSummary {
            model: self.study_model.name(),
            target: lab.target_name(&params.device),
            simulated: None,
            params: params.to_record(),
            repeats: params.repeats,
            min_run_time: params.min_run_time(params.duration.0, /* has_sensor */ false),
        }
    }

    async fn prepare(mut self, preparer: &mut CellPreparer<'_>) -> Result<Cell, Fault> {
        if let Some(fault) = self.why_cannot_run {
            return Err(fault);
        }
        let CellPreparer { lab, cache, .. } = preparer;
        let model = self.study_model.open(&mut self.params, lab, cache).await?;
        preparer.prepare(&model, self.params).await
    }
}
