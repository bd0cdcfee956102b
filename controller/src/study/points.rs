//! A study as the user asked for it: a list of points, each a model with a value for every key.

use std::path::PathBuf;

use wattrig_types::Fault;

use crate::study::model::StudyModel;
use crate::study::params::Params;

#[derive(Default)]
pub struct Study {
    /// The study file's name, without its extension. `None` if the study came from a command line.
    pub(crate) name: Option<String>,
    /// A point's index in this list is the number of its cell.
    pub(crate) points: Vec<Point>,
    /// `model`, and the study keys set at the file's top level or in a sweep, in the order written.
    pub(crate) keys: Vec<String>,
    /// The seed that shuffles the runs. `None` runs the cells in order.
    pub(crate) shuffle_seed: Option<u64>,
}

pub(crate) struct Point {
    pub(crate) study_model: StudyModel,
    pub(crate) params: Params,
    /// The reason why the point cannot run, if one is already known.
    pub(crate) why_cannot_run: Option<Fault>,
}

impl Study {
    /// Makes a study that runs each model with its keys, in the given order.
    pub fn of(points: impl IntoIterator<Item = (PathBuf, Params)>) -> Self {
        let mut study = Self::default();
        for (model, params) in points {
            let study_model = StudyModel::from_argument(model);
            study.points.push(Point { study_model, params, why_cannot_run: None });
        }
        study
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }
}
