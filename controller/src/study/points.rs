//! A study as it was asked for: a list of points, each a model with its keys.

use std::path::PathBuf;

use wattrig_types::Fault;

use crate::study::model::StudyModel;
use crate::study::params::Params;

#[derive(Default)]
pub struct Study {
    /// Its file's. The cells of a command line have none.
    pub(crate) name: Option<String>,
    /// In the order of their numbers.
    pub(crate) points: Vec<Point>,
    /// Those that its sweeps and defaults set, in the order written.
    pub(crate) keys: Vec<String>,
    pub(crate) shuffle_seed: Option<u64>,
}

/// A cell that has yet to be checked.
pub(crate) struct Point {
    pub(crate) study_model: StudyModel,
    pub(crate) params: Params,
    /// Why it cannot run, if that is known already.
    pub(crate) fault: Option<Fault>,
}

impl Study {
    /// These models with these keys, to be run in this order.
    pub fn of(cells: impl IntoIterator<Item = (PathBuf, Params)>) -> Self {
        let point =
            |(model, params)| Point { study_model: StudyModel::file(model), params, fault: None };
        Self { points: cells.into_iter().map(point).collect(), ..Self::default() }
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }
}
