//! Turns every point of a study into a checked cell, or finds the faults that prevent that.

use std::time::Duration;

use wattrig_types::Fault;

use crate::lab::Lab;
use crate::plan::cache::PlanCache;
use crate::plan::cell::Cell;
use crate::plan::cell_faults::CellFaults;
use crate::plan::device_fit::ThisHost;
use crate::progress::Progress;
use crate::study::{Point, Study};

/// A study that is being checked.
pub struct Planner {
    study: Study,
    cache: PlanCache,
}

/// A study whose cells can all run.
pub struct StudyPlan {
    pub(crate) cells: Vec<Cell>,
    /// The name of the study's file. `None` for a command line.
    pub(crate) name: Option<String>,
    /// The same keys as [`CheckReport::varied`].
    pub(crate) varied: Vec<String>,
    /// The seed that orders the runs. `None` runs the cells in order.
    pub(crate) shuffle_seed: Option<u64>,
}

pub struct CheckReport {
    pub cells: Vec<CellSummary>,
    /// The keys whose values tell the cells apart, beside model and target.
    pub varied: Vec<String>,
    /// The plan, or the faults that keep the study from running.
    pub plan: Result<StudyPlan, Vec<Fault>>,
}

/// A cell, whether it can run or not.
pub struct CellSummary {
    pub model: String,
    pub target: String,
    /// `None` if it cannot run.
    pub simulated: Option<bool>,
    pub params: wattrig_records::Params,
    pub repeats: usize,
    /// The least that one run takes.
    pub run_time: Duration,
}

impl Planner {
    pub fn new(study: Study) -> Self {
        Self { study, cache: PlanCache::default() }
    }

    /// Gives each cell that names no device the best one. One that names a device which
    /// `known` refuses keeps that fault for [`Self::check`].
    pub async fn choose_devices(
        &mut self,
        lab: &Lab,
        host: ThisHost,
        known: impl Fn(&str) -> Result<(), Fault>,
        progress: &Progress,
    ) {
        let mut chosen = std::collections::HashMap::new();
        for Point { study_model, params, fault } in &mut self.study.points {
            if params.device.is_empty() {
                let name = (study_model.name(), study_model.any_file().to_owned());
                if !chosen.contains_key(&name) {
                    chosen.insert(
                        name.clone(),
                        study_model.best_device(lab, host, &mut self.cache, progress).await,
                    );
                }
                match chosen[&name].clone() {
                    Ok(name) => params.device = vec![name],
                    Err(error) => *fault = Some(error),
                }
            }
            let mut names = params.device.iter().chain(params.helpers());
            *fault = fault.take().or_else(|| names.find_map(|name| known(name).err()));
        }
    }

    /// The names of the devices that run together, for each cell that may yet run.
    pub fn targets(&mut self) -> impl Iterator<Item = &mut [String]> {
        let sound = self.study.points.iter_mut().filter(|point| point.fault.is_none());
        sound.flat_map(|Point { params, .. }| {
            [
                params.device.as_mut_slice(),
                params.answers_from.as_mut_slice(),
                params.reference.as_mut_slice(),
            ]
        })
    }

    /// It opens no device.
    pub async fn check(mut self, lab: &Lab, progress: &Progress) -> CheckReport {
        let (mut listed, mut cells, mut faults) = (Vec::new(), Vec::new(), CellFaults::default());
        let count = self.study.points.len();
        for (index, point) in self.study.points.into_iter().enumerate() {
            let mut entry = point.listed(lab);
            match point.prepare(lab, &mut self.cache, progress).await {
                Ok(cell) => {
                    entry.simulated = Some(cell.target.is_simulated());
                    (entry.params, entry.run_time) = (cell.params.record(), cell.planned_time());
                    cells.push(cell);
                }
                Err(fault) => faults.add(index, fault),
            }
            listed.push(entry);
            // Once the cache has all that the cells need, nothing else lets Ctrl-C be heard.
            tokio::task::yield_now().await;
        }
        let varies = |key: &String| {
            key != "device"
                && listed.iter().any(|cell| cell.params.get(key) != listed[0].params.get(key))
        };
        let varied: Vec<String> = self.study.keys.into_iter().filter(varies).collect();
        let plan = faults.into_result(count).map(|()| StudyPlan {
            cells,
            name: self.study.name,
            varied: varied.clone(),
            shuffle_seed: self.study.shuffle_seed,
        });
        CheckReport { cells: listed, varied, plan }
    }
}

impl Point {
    fn listed(&self, lab: &Lab) -> CellSummary {
        let Self { study_model, params, .. } = self;
        let resolved = params.clone().resolve(&study_model.name());
        let params = resolved.as_ref().map_or(params, |(params, _)| params);
        CellSummary {
            model: study_model.name(),
            target: lab.label(&params.device),
            simulated: None,
            params: params.record(),
            repeats: params.repeats,
            run_time: params.least_time(params.duration.0, false),
        }
    }

    async fn prepare(
        self,
        lab: &Lab,
        cache: &mut PlanCache,
        progress: &Progress,
    ) -> Result<Cell, Fault> {
        let Self { study_model, mut params, fault } = self;
        fault.map_or(Ok(()), Err)?;
        let source = study_model.open(&mut params, lab, cache).await?;
        Cell::prepare(&source, params, lab, cache, progress).await
    }
}
