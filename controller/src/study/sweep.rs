//! Expands a study file's sweeps into points, like nested loops with the last key innermost.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use itertools::Itertools;
use wattrig_model::Builtin;
use wattrig_types::text::suggest;
use wattrig_types::{Fault, Sha256, number};

use crate::study::file::{MODEL, ModelTable, Setting, StudyFile, path_in_study};
use crate::study::model::StudyModel;
use crate::study::params::Params;
use crate::study::points::{Point, Study};
use crate::study::published_models::model_names;
use crate::study::resolve::IneffectiveKey;

const MAX_CELLS: u128 = 100_000;

/// One of the values of a setting. A [`Setting`] is a key in the file, with its list of values.
#[derive(Clone, Copy)]
struct Choice<'a> {
    setting: &'a Setting,
    value_index: usize,
}

/// The model that one value of the key `model` means.
struct SweptModel<'a> {
    study_model: StudyModel,
    /// The settings in the study file's table `[models.NAME]`, if the model has one.
    settings: &'a [Setting],
}

/// The points that have been made so far, and what is needed to check the next ones.
#[derive(Default)]
struct Expansion {
    points: Vec<Point>,
    /// Each point's number, by a hash of its model and keys.
    point_numbers: HashMap<Sha256, usize>,
    /// The settings that some point uses. A setting is identified by its byte offset in the file.
    used_settings: HashSet<usize>,
    /// By offset, a fault for each setting that a point ignores. It is raised if no point uses it.
    ineffective_settings: BTreeMap<usize, Fault>,
}

impl Study {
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
            offset: usize::MAX, // This setting is not written in the file.
            location: self.path.display().to_string(),
        };
        let sweeps = self.sweeps.iter().map(|sweep| self.with_defaults(sweep, &every_model));
        let sweeps = Vec::from_iter(sweeps);
        self.check_size(&sweeps)?;
        let points = self.points(&sweeps)?;

        let keys = sweeps.iter().flatten().map(|setting| setting.key.clone()).unique().collect();
        let seed = match self.defaults.iter().find(|setting| setting.key == "seed") {
            Some(seed) => number::parse(&seed.values[0]).expect("the value was checked"),
            None => Params::default().seed,
        };
        Ok(Study {
            name: self.path.file_stem().map(|stem| stem.to_string_lossy().into()),
            points,
            keys,
            shuffle_seed: (!self.is_shuffle_off).then_some(seed),
        })
    }

    /// Returns the file's top-level settings that `sweep` does not override, and then the settings
    /// of `sweep`. If none of them has the key `model`, `every_model` comes first.
    fn with_defaults<'a>(
        &'a self,
        sweep: &'a [Setting],
        every_model: &'a Setting,
    ) -> Vec<&'a Setting> {
        let mut settings = Vec::from_iter(&self.defaults);
        settings.retain(|default| sweep.iter().all(|setting| setting.key != default.key));
        settings.extend(sweep);
        if settings.iter().all(|setting| setting.key != MODEL) {
            settings.insert(0, every_model);
        }
        settings
    }

    fn check_size(&self, sweeps: &[Vec<&Setting>]) -> Result<(), Fault> {
        let name = self.path.display();
        let counts = sweeps.iter().map(|sweep| combination_count(sweep)).collect_vec();
        if counts.contains(&0) {
            let help =
                "add a line such as model = \"builtin:mobilenet-v1\", or a table [models.NAME]";
            return Err(Fault::new(format!("{name} has a sweep with no model"), help));
        }
        let cells = counts.iter().copied().fold(0, u128::saturating_add);
        if cells <= MAX_CELLS {
            return Ok(());
        }
        let largest = &sweeps[counts.iter().position_max().expect("there is a sweep")];
        let lists = largest.iter().filter(|list| list.values.len() > 1);
        let mut lists = lists.map(|list| format!("{} `{}`", list.values.len(), list.key));
        Err(Fault::new(
            format!("{name} has {cells} cells, but a study may have at most {MAX_CELLS}"),
            format!("the largest sweep combines {} values: shorten a list", lists.join(" by ")),
        ))
    }

    fn points(&self, sweeps: &[Vec<&Setting>]) -> Result<Vec<Point>, Fault> {
        let models = self.swept_models(sweeps)?;
        let mut expansion = Expansion::default();
        for sweep in sweeps {
            for mut choices in sweep.iter().copied().map(all_choices).multi_cartesian_product() {
                let model = choices.extract_if(.., |choice| choice.setting.key == MODEL).next();
                let model = &models[model.expect("every sweep has a model").value()];
                expansion.add(self, model, choices)?;
            }
        }
        for (offset, fault) in expansion.ineffective_settings {
            if !expansion.used_settings.contains(&offset) {
                return Err(fault);
            }
        }
        Ok(expansion.points)
    }

    /// Returns the model for each value that the key `model` has in any sweep.
    fn swept_models<'a>(
        &'a self,
        sweeps: &[Vec<&'a Setting>],
    ) -> Result<HashMap<&'a str, SweptModel<'a>>, Fault> {
        let tables = self.models.iter().map(|table| (table.study_model.name(), table)).collect();
        let mut models = HashMap::new();
        for setting in sweeps.iter().flatten().filter(|setting| setting.key == MODEL) {
            for value in &setting.values {
                let model = self.find_model(value, &tables);
                let model = model.map_err(|fault| fault.prefixed(&setting.location))?;
                models.insert(value.as_str(), model);
            }
        }
        // a/model.onnx and b/model.onnx would have the same name, so each is named by its path.
        let name_counts = models.values().counts_by(|model: &SweptModel| model.study_model.name());
        for (value, model) in &mut models {
            if name_counts[&model.study_model.name()] > 1 {
                model.study_model.label = Some(value.to_string());
            }
        }
        Ok(models)
    }

    /// Looks for `name` among the `[models.NAME]` tables, built-in models, files, and catalogue.
    fn find_model<'a>(
        &self,
        name: &str,
        tables: &BTreeMap<String, &'a ModelTable>,
    ) -> Result<SweptModel<'a>, Fault> {
        if let Some(table) = tables.get(name) {
            let study_model = table.study_model.clone();
            return Ok(SweptModel { study_model, settings: &table.settings });
        }
        let path = path_in_study(&self.path, name);
        if name.starts_with(Builtin::PREFIX) || name.contains('.') || path.is_file() {
            return Ok(SweptModel { study_model: StudyModel::from_argument(path), settings: &[] });
        }
        if model_names().any(|published| published == name) {
            let study_model = StudyModel::from_argument(name.into());
            return Ok(SweptModel { study_model, settings: &[] });
        }
        let known = tables.keys().map(String::as_str).chain(model_names());
        let help = suggest(name, known.chain(Builtin::names()));
        Err(Fault::new(format!("there is no model `{name}`"), help))
    }

    /// Adds the settings of a model's table to `choices`. They override the file's top-level
    /// settings, but not a sweep's. Returns the choices that they replaced.
    fn apply_model_table<'a>(
        &self,
        table: &'a [Setting],
        choices: &mut Vec<Choice<'a>>,
    ) -> Vec<Choice<'a>> {
        let mut replaced = Vec::new();
        for setting in table {
            replaced.extend(choices.extract_if(.., |choice| {
                choice.setting.key == setting.key
                    && self.defaults.iter().any(|default| default.offset == choice.setting.offset)
            }));
            if choices.iter().all(|choice| choice.setting.key != setting.key) {
                choices.push(Choice { setting, value_index: 0 }); // It has only one value.
            }
        }
        replaced
    }
}

impl Expansion {
    /// Adds the point for one combination of values. If several combinations differ only in keys
    /// that are overridden or have no effect, only the first of them becomes a point.
    fn add<'a>(
        &mut self,
        file: &StudyFile,
        model: &SweptModel<'a>,
        mut choices: Vec<Choice<'a>>,
    ) -> Result<(), Fault> {
        let model_name = model.study_model.name();
        let mut dropped = file.apply_model_table(model.settings, &mut choices);
        for IneffectiveKey { key, help } in params_of(&choices).ineffective_keys(&model_name) {
            for choice in choices.extract_if(.., |choice| choice.setting.key == key) {
                let Setting { location, offset, .. } = choice.setting;
                let message = format!("{location}: `{key}` would have no effect on any cell");
                self.ineffective_settings.insert(*offset, Fault::new(message, &help));
                dropped.push(choice);
            }
        }
        if dropped.iter().any(|choice| choice.value_index > 0) {
            return Ok(()); // The combination with the first value of each dropped key is the point.
        }
        self.used_settings.extend(choices.iter().map(|choice| choice.setting.offset));

        let params = params_of(&choices);
        // If the keys are valid, defaults are filled in. A default then equals an unset key.
        let keys = params.resolved_or_given(&model_name).to_record();
        let identity = Sha256::of(serde_json::json!([model_name, keys]).to_string().as_bytes());
        let number = self.points.len();
        if let Some(earlier) = self.point_numbers.insert(identity, number) {
            let mut message = format!("cells {earlier} and {number} are the same: {model_name}");
            for choice in choices {
                message += &format!(", {} = {}", choice.setting.key, choice.value());
            }
            let help = "list each value once; `repeats` runs a cell again";
            return Err(Fault::new(message, help).prefixed(file.path.display()));
        }
        self.points.push(Point {
            study_model: model.study_model.clone(),
            params,
            why_cannot_run: None,
        });
        Ok(())
    }
}

impl<'a> Choice<'a> {
    fn value(&self) -> &'a str {
        &self.setting.values[self.value_index]
    }
}

fn params_of(choices: &[Choice]) -> Params {
    let mut params = Params::default();
    for choice in choices {
        params.set(&choice.setting.key, choice.value()).expect("each value was checked");
    }
    params
}

fn combination_count(sweep: &[&Setting]) -> u128 {
    sweep.iter().map(|setting| setting.values.len() as u128).fold(1, u128::saturating_mul)
}

fn all_choices(setting: &Setting) -> Vec<Choice<'_>> {
    (0..setting.values.len()).map(|value_index| Choice { setting, value_index }).collect()
}
