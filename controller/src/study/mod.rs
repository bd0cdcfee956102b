//! A study: its cells as they were asked for, the checks on them, and the runs that follow.

mod agenda;
mod check;
mod file;
mod order;
pub(crate) mod published_models;
mod resume;
mod subject;
mod sweep;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

pub use agenda::Agenda;
pub use check::{Checked, Listed};
use file::StudyFile;
use subject::Subject;
use wattrig_types::Fault;

use crate::{Lab, Params, Progress, Shelf, ThisHost};

#[derive(Default)]
pub struct Study {
    /// Its file's. The cells of a command line have none.
    name: Option<String>,
    /// In the order of their numbers.
    points: Vec<Point>,
    /// Those that its sweeps and defaults set, in the order written.
    keys: Vec<String>,
    shuffle_seed: Option<u64>,
    shelf: Shelf,
}

/// A cell that has yet to be checked.
struct Point {
    subject: Subject,
    params: Params,
    /// Why it cannot run, if that is known already.
    fault: Option<Fault>,
}

impl Study {
    pub fn read(path: &Path) -> Result<Self, Fault> {
        StudyFile::read(path)?.expand()
    }

    /// These models with these keys, to be run in this order.
    pub fn of(cells: impl IntoIterator<Item = (PathBuf, Params)>) -> Self {
        let point = |(model, params)| Point { subject: Subject::file(model), params, fault: None };
        Self { points: cells.into_iter().map(point).collect(), ..Self::default() }
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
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
        for Point { subject, params, fault } in &mut self.points {
            if params.device.is_empty() {
                let name = (subject.name(), subject.any_file().to_owned());
                if !chosen.contains_key(&name) {
                    chosen.insert(
                        name.clone(),
                        subject.best_device(lab, host, &mut self.shelf, progress).await,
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
        let sound = self.points.iter_mut().filter(|point| point.fault.is_none());
        sound.flat_map(|Point { params, .. }| {
            [
                params.device.as_mut_slice(),
                params.answers_from.as_mut_slice(),
                params.reference.as_mut_slice(),
            ]
        })
    }
}
