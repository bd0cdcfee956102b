//! From a study file's lists to its cells: every combination, with the last key varying fastest.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use wattrig_model::Builtin;
use wattrig_types::text::one_of;
use wattrig_types::{Fault, Sha256, number};

use super::file::{MODEL, ModelTable, Setting, StudyFile, path_from};
use crate::study::model::StudyModel;
use crate::study::params::Params;
use crate::study::points::{Point, Study};
use crate::study::published_models::model_names;

const MAX_CELLS: u128 = 100_000;

/// One of a setting's values, by its place among them.
type Choice<'a> = (&'a Setting, usize);

struct Expansion<'a> {
    file: &'a StudyFile,
    /// By the word that a `model` key has for each.
    study_models: HashMap<&'a str, (StudyModel, &'a [Setting])>,
    points: Vec<Point>,
    /// Each cell's number, by its model and keys.
    numbers: HashMap<Sha256, usize>,
    /// By where they stand in the file: settings that some cell took, and those that one had no use for.
    used: HashSet<usize>,
    idle: BTreeMap<usize, Fault>,
}

impl Study {
    /// Reads a study file, and expands its sweeps into points.
    pub fn read(path: &Path) -> Result<Self, Fault> {
        StudyFile::read(path)?.expand()
    }
}

impl StudyFile {
    pub fn expand(mut self) -> Result<Study, Fault> {
        if self.sweeps.is_empty() {
            self.sweeps.push(Vec::new());
        }
        let every_model = Setting {
            key: MODEL.into(),
            values: self.models.iter().map(|model| model.study_model.name()).collect(),
            at: usize::MAX,
            place: self.path.display().to_string(),
        };
        let grids: Vec<_> = self.sweeps.iter().map(|own| self.axes(own, &every_model)).collect();
        self.check_size(&grids)?;

        let mut expansion = Expansion {
            file: &self,
            study_models: self.study_models(grids.iter().flatten().copied())?,
            points: Vec::new(),
            numbers: HashMap::new(),
            used: HashSet::new(),
            idle: BTreeMap::new(),
        };
        for axes in &grids {
            (0..size(axes) as usize)
                .try_for_each(|number| expansion.add(combination(axes, number)))?;
        }
        let Expansion { points, used, idle, .. } = expansion;
        if let Some((_, fault)) = idle.into_iter().find(|(at, _)| !used.contains(at)) {
            return Err(fault);
        }

        let mut keys: Vec<String> = Vec::new();
        for Setting { key, .. } in grids.iter().flatten() {
            keys.extend((!keys.contains(key)).then(|| key.clone()));
        }
        let seed = self.defaults.iter().find(|setting| setting.key == "seed");
        let seed = seed.map_or(0, |seed| number::parse(&seed.values[0]).expect("it was checked"));
        Ok(Study {
            name: self.path.file_stem().map(|stem| stem.to_string_lossy().into()),
            points,
            keys,
            shuffle_seed: (!self.in_order).then_some(seed),
        })
    }

    /// A sweep's settings, after the defaults that it does not replace.
    fn axes<'a>(&'a self, own: &'a [Setting], every_model: &'a Setting) -> Vec<&'a Setting> {
        let kept = self.defaults.iter().filter(|default| own.iter().all(|s| s.key != default.key));
        let mut axes: Vec<&Setting> = kept.chain(own).collect();
        if axes.iter().all(|axis| axis.key != MODEL) {
            axes.insert(0, every_model);
        }
        axes
    }

    fn check_size(&self, grids: &[Vec<&Setting>]) -> Result<(), Fault> {
        let name = self.path.display();
        if grids.iter().any(|axes| size(axes) == 0) {
            let help =
                "add a line such as model = \"builtin:mobilenet-v1\", or a table [models.NAME]";
            return Err(Fault::new(format!("{name} has a sweep with no model"), help));
        }
        let cells = grids.iter().map(|axes| size(axes)).fold(0, u128::saturating_add);
        if cells <= MAX_CELLS {
            return Ok(());
        }
        let largest = grids.iter().max_by_key(|axes| size(axes)).expect("there is a sweep");
        let lists = largest.iter().filter(|axis| axis.values.len() > 1);
        let lists: Vec<_> =
            lists.map(|axis| format!("{} `{}`", axis.values.len(), axis.key)).collect();
        Err(Fault::new(
            format!("{name} has {cells} cells, and a study may have {MAX_CELLS}"),
            format!("a sweep takes every combination, here {}: shorten a list", lists.join(" by ")),
        ))
    }

    fn study_models<'a>(
        &'a self,
        axes: impl Iterator<Item = &'a Setting>,
    ) -> Result<HashMap<&'a str, (StudyModel, &'a [Setting])>, Fault> {
        let tables: BTreeMap<String, &ModelTable> =
            self.models.iter().map(|table| (table.study_model.name(), table)).collect();
        let mut study_models = HashMap::new();
        for Setting { values, place, .. } in axes.filter(|axis| axis.key == MODEL) {
            for word in values {
                let path = path_from(&self.path, word);
                let found = match tables.get(word) {
                    Some(table) => (table.study_model.clone(), table.settings.as_slice()),
                    None if word.starts_with(Builtin::PREFIX)
                        || word.contains('.')
                        || path.is_file() =>
                    {
                        (StudyModel::file(path), [].as_slice())
                    }
                    None if model_names().any(|name| name == word) => {
                        (StudyModel::file(word.into()), [].as_slice())
                    }
                    None => {
                        let known = tables.keys().map(String::as_str).chain(model_names());
                        let help = one_of(word, known.chain(wattrig_model::Builtin::names()));
                        return Err(Fault::new(
                            format!("{place}: there is no model `{word}`"),
                            help,
                        ));
                    }
                };
                study_models.insert(word.as_str(), found);
            }
        }
        // Results would take a/model.onnx and b/model.onnx for one model.
        let mut uses = HashMap::<String, usize>::new();
        study_models
            .values()
            .for_each(|(study_model, _)| *uses.entry(study_model.name()).or_default() += 1);
        for (word, (study_model, _)) in &mut study_models {
            if uses[&study_model.name()] > 1 {
                study_model.label = Some(word.to_string());
            }
        }
        Ok(study_models)
    }
}

impl<'a> Expansion<'a> {
    /// Of the combinations that differ only in keys which do nothing, it takes the first.
    fn add(&mut self, mut choices: Vec<Choice<'a>>) -> Result<(), Fault> {
        let (model, which) = choices
            .extract_if(.., |(axis, _)| axis.key == MODEL)
            .next()
            .expect("each sweep has one");
        let (study_model, of_model) = &self.study_models[model.values[which].as_str()];
        let is_default =
            |setting: &Setting| self.file.defaults.iter().any(|one| one.at == setting.at);
        let mut dropped = Vec::new();
        for setting in *of_model {
            dropped.extend(
                choices.extract_if(.., |(axis, _)| axis.key == setting.key && is_default(axis)),
            );
            if choices.iter().all(|(axis, _)| axis.key != setting.key) {
                choices.push((setting, 0));
            }
        }
        for (key, fault) in params(&choices).ineffective_keys(&study_model.name()) {
            for choice @ (setting, _) in choices.extract_if(.., |(axis, _)| axis.key == key) {
                let message =
                    format!("{}: `{key}` would have no effect on any cell", setting.place);
                self.idle.insert(setting.at, Fault::new(message, &fault.help));
                dropped.push(choice);
            }
        }
        if dropped.iter().any(|&(_, which)| which > 0) {
            return Ok(());
        }
        self.used.extend(choices.iter().map(|(setting, _)| setting.at));

        let (params, number) = (params(&choices), self.points.len());
        // A key may be given its default. A fault in the keys is for the checks to tell.
        let resolved = params.clone().resolve(&study_model.name());
        let keys = resolved.as_ref().map_or(&params, |(params, _)| params).record();
        let identity = serde_json::json!([study_model.name(), keys]).to_string();
        if let Some(twin) = self.numbers.insert(Sha256::of(identity.as_bytes()), number) {
            let message = format!(
                "cells {twin} and {number} are the same: {}",
                describe(study_model, &choices)
            );
            let help = "list each value once; `repeats` runs a cell again";
            return Err(Fault::new(message, help).within(self.file.path.display()));
        }
        self.points.push(Point { study_model: study_model.clone(), params, fault: None });
        Ok(())
    }
}

fn params(choices: &[Choice]) -> Params {
    let mut params = Params::default();
    for (Setting { key, values, .. }, which) in choices {
        params.set(key, &values[*which]).expect("each value was checked");
    }
    params
}

fn describe(study_model: &StudyModel, choices: &[Choice]) -> String {
    let keys =
        choices.iter().map(|(axis, which)| format!(", {} = {}", axis.key, axis.values[*which]));
    study_model.name() + &keys.collect::<String>()
}

fn size(axes: &[&Setting]) -> u128 {
    axes.iter().map(|axis| axis.values.len() as u128).fold(1, u128::saturating_mul)
}

fn combination<'a>(axes: &[&'a Setting], mut number: usize) -> Vec<Choice<'a>> {
    let mut choices: Vec<Choice> = axes.iter().map(|&axis| (axis, 0)).collect();
    for (axis, which) in choices.iter_mut().rev() {
        (number, *which) = (number / axis.values.len(), number % axis.values.len());
    }
    choices
}
