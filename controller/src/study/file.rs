//! Reads a study file (TOML). Checks each key and value, and keeps line numbers for messages.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use wattrig_model::Builtin;
use wattrig_types::text::{decode, toml_fault};
use wattrig_types::{DeviceKind, Fault};
use wattrig_workload::keys::ValueForm;

use crate::study::model::StudyModel;
use crate::study::params::{FILES_PREFIX, KeySpec, Params, unknown_key_help};
use crate::study::published_models::model_names;
use crate::study::size_limited_file::read_within_limit;

// The keys that a study file accepts in addition to the study keys.
pub(super) const MODEL: &str = "model";
const MODELS: &str = "models";
const SWEEP: &str = "sweep";
const SHUFFLE: &str = "shuffle";
const FILE: &str = "file";

const MAX_FILE_MIB: u64 = 4;

/// The content of a study file. Each list is in the order written.
#[derive(Default)]
pub(super) struct StudyFile {
    pub path: PathBuf,
    pub is_shuffle_off: bool,
    /// The settings outside the sweeps and the models' tables. They apply to every sweep.
    pub defaults: Vec<Setting>,
    pub models: Vec<ModelTable>,
    /// The settings of each `[[sweep]]` table.
    pub sweeps: Vec<Vec<Setting>>,
}

/// A `[models.NAME]` table.
pub(super) struct ModelTable {
    pub study_model: StudyModel,
    /// Each of these settings has exactly one value.
    pub settings: Vec<Setting>,
}

/// A key with one or more values.
pub(super) struct Setting {
    pub key: String,
    /// Each value is text, as in `--set KEY=VALUE` on the command line.
    pub values: Vec<String>,
    /// The key's position in the file, in bytes. It is unique, so it also serves as an id.
    pub offset: usize,
    /// The key's position for messages, as `file:line`.
    pub location: String,
}

struct TomlEntry<'a> {
    key: String,
    offset: usize, // The key's position in the file, in bytes.
    value: &'a DeValue<'a>,
}

/// Turns the TOML entries of one file into settings.
struct EntryReader<'a> {
    path: &'a Path,
    /// The position in the file at which each line starts, in bytes.
    line_offsets: Vec<usize>,
}

impl StudyFile {
    pub fn read(path: &Path) -> Result<Self, Fault> {
        let name = path.display();
        let bytes_if_small = read_within_limit(path, MAX_FILE_MIB << 20).map_err(|error| {
            let help = "give the path of a TOML file, such as examples/paper-simulated.toml";
            Fault::with_cause(format!("cannot read the study {name}"), &error, help)
        })?;
        let Some(bytes) = bytes_if_small else {
            let message = format!("{name} is over {MAX_FILE_MIB} MiB");
            return Err(Fault::new(message, "give a study file, as in docs/studies.md"));
        };
        Self::parse(path, &decode(path, &bytes)?)
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self, Fault> {
        let table = DeTable::parse(text).map_err(|error| toml_fault(path, text, &error))?;
        let mut line_offsets = vec![0];
        line_offsets.extend(text.match_indices('\n').map(|(offset, _)| offset + 1));
        let reader = EntryReader { path, line_offsets };
        let mut file = Self { path: path.into(), ..Self::default() };
        for entry in entries(table.get_ref()) {
            match (entry.key.as_str(), entry.value) {
                (SHUFFLE, DeValue::Boolean(shuffle)) => file.is_shuffle_off = !shuffle,
                (SHUFFLE, _) => return Err(reader.wrong_type(&entry, "write true or false")),
                (MODELS, DeValue::Table(models)) => {
                    for model in entries(models) {
                        file.models.push(reader.model_table(&model)?);
                    }
                }
                (MODELS, _) => {
                    let help =
                        "write a table [models.NAME] for each model, or list them in `model`";
                    return Err(reader.wrong_type(&entry, help));
                }
                (SWEEP, _) => file.sweeps = reader.sweeps(&entry)?,
                _ => file.defaults.extend(reader.settings(&entry, &[MODELS, SWEEP, SHUFFLE])?),
            }
        }
        file.defaults.sort_by_key(|setting| setting.offset);
        Ok(file)
    }
}

impl EntryReader<'_> {
    fn sweeps(&self, entry: &TomlEntry) -> Result<Vec<Vec<Setting>>, Fault> {
        let mut sweeps = Vec::new();
        for item in list_items(entry.value) {
            let table = item.as_table().ok_or_else(|| self.wrong_type(entry, "write [[sweep]]"))?;
            let mut settings = Vec::new();
            for entry in entries(table) {
                settings.extend(self.settings(&entry, &[])?);
            }
            settings.sort_by_key(|setting| setting.offset);
            sweeps.push(settings);
        }
        Ok(sweeps)
    }

    fn model_table(&self, model: &TomlEntry) -> Result<ModelTable, Fault> {
        let help = "give it a `file`, or `files` with one file for each kind of device";
        let table = model.value.as_table().ok_or_else(|| self.wrong_type(model, help))?;
        let mut study_model = StudyModel::default();
        let mut settings = Vec::new();
        for entry in entries(table) {
            if entry.key == FILE {
                study_model = self.model_from_file_key(&entry)?;
            } else {
                settings.extend(self.settings(&entry, &[FILE, "files"])?);
            }
        }
        study_model.label = Some(model.key.clone());
        for Setting { key, values, location, .. } in &settings {
            if values.len() > 1 || key == MODEL {
                let message = format!("{location}: a model's table cannot sweep `{key}`");
                return Err(Fault::new(message, "move the line to a [[sweep]]"));
            }
        }
        for file in settings.extract_if(.., |setting| setting.key.starts_with(FILES_PREFIX)) {
            let kind = &file.key[FILES_PREFIX.len()..];
            let kind: DeviceKind = kind.parse().expect("the key was checked");
            study_model.files.insert(kind.to_string(), file.values[0].clone().into());
        }
        let has_file = study_model.file.is_some() || !study_model.files.is_empty();
        if model.key.trim().is_empty() || !has_file {
            let message = format!("the model `{}` lacks a name or a file", model.key);
            return Err(Fault::new(message, help).prefixed(self.location(model)));
        }
        Ok(ModelTable { study_model, settings })
    }

    /// Reads the key `file`, whose value is a path or the name of a published model.
    fn model_from_file_key(&self, entry: &TomlEntry) -> Result<StudyModel, Fault> {
        let text = entry.value.as_str().unwrap_or_default();
        if text.trim().is_empty() {
            return Err(self.wrong_type(entry, "give one path, in quotes"));
        }
        let path = path_in_study(self.path, text.trim());
        let is_published = model_names().any(|name| name == text) && !path.is_file();
        Ok(StudyModel::from_argument(if is_published { text.into() } else { path }))
    }

    /// Returns the entry's setting. A table such as `loadgen` gives a setting `loadgen.KEY` for
    /// each of its keys. `other_names` are also valid here, and are suggested for a misspelt key.
    fn settings(&self, entry: &TomlEntry, other_names: &[&str]) -> Result<Vec<Setting>, Fault> {
        let key = entry.key.as_str();
        if let DeValue::Table(table) = entry.value
            && KeySpec::all().iter().any(|spec| spec.prefix() == Some(key))
        {
            let mut settings = Vec::new();
            for inner in entries(table) {
                let prefixed = TomlEntry { key: format!("{key}.{}", inner.key), ..inner };
                settings.extend(self.settings(&prefixed, &[])?);
            }
            return Ok(settings);
        }
        let location = self.location(entry);
        if key != MODEL && !Params::is_key(key) {
            let help = match key {
                SHUFFLE => "this key is for the whole study: move it above the first table".into(),
                "lab" => "name the lab file on the command line, with --lab".into(),
                _ => unknown_key_help(key, &[other_names, &[MODEL]].concat()),
            };
            return Err(Fault::new(format!("{location}: there is no key `{key}` here"), help));
        }
        let values = self.values(entry)?;
        if values.is_empty() {
            let message = format!("{location}: `{key}` has no values, so there would be no cells");
            return Err(Fault::new(message, "give it a value, or leave the line out"));
        }
        Ok(vec![Setting { key: key.into(), values, offset: entry.offset, location }])
    }

    /// Checks the entry's value or list of values, and returns each in the form used by `--set`.
    fn values(&self, entry: &TomlEntry) -> Result<Vec<String>, Fault> {
        let form = KeySpec::of(&entry.key).map_or(ValueForm::Single, |spec| spec.form);
        let mut items = list_items(entry.value);
        // The RGB `mean = [1, 2, 3]` is one value. For such a key, only a list of lists is a sweep.
        if form == ValueForm::NumberList
            && items.iter().any(|item| item.is_integer() || item.is_float())
        {
            items = vec![entry.value];
        }
        let mut values = Vec::new();
        for item in items {
            let mut text = value_text(item, form)
                .ok_or_else(|| self.wrong_type(entry, "give a value, or a list of values"))?;
            if form == ValueForm::Path && !text.is_empty() {
                text = path_in_study(self.path, &text).to_string_lossy().into();
            }
            if entry.key != MODEL {
                let checked = Params::default().set(&entry.key, &text);
                checked.map_err(|fault| fault.prefixed(self.location(entry)))?;
            }
            values.push(text);
        }
        Ok(values)
    }

    fn wrong_type(&self, entry: &TomlEntry, help: &str) -> Fault {
        let message = format!("`{}` cannot be of type {}", entry.key, entry.value.type_str());
        Fault::new(message, help).prefixed(self.location(entry))
    }

    fn location(&self, entry: &TomlEntry) -> String {
        let line = self.line_offsets.partition_point(|&offset| offset <= entry.offset);
        format!("{}:{line}", self.path.display())
    }
}

/// Returns the path that `text` means in a study file. A relative path starts at the file's folder.
pub(super) fn path_in_study(study_file: &Path, text: &str) -> PathBuf {
    if text.starts_with(Builtin::PREFIX) {
        return text.into();
    }
    study_file.with_file_name("").join(text)
}

/// Returns the table's entries in the order written.
fn entries<'a>(table: &'a DeTable<'a>) -> Vec<TomlEntry<'a>> {
    let entries = table.iter().map(|(key, value)| TomlEntry {
        key: key.get_ref().to_string(),
        offset: key.span().start,
        value: value.get_ref(),
    });
    entries.sorted_by_key(|entry| entry.offset).collect()
}

/// Returns the items of a list. Any other value counts as a list of one.
fn list_items<'a>(value: &'a DeValue<'a>) -> Vec<&'a DeValue<'a>> {
    value.as_array().map_or(vec![value], |list| list.iter().map(Spanned::get_ref).collect())
}

/// Returns one value of a key as `--set` takes it, or `None` if its TOML type does not suit `form`.
fn value_text(value: &DeValue, form: ValueForm) -> Option<String> {
    let Some(list) = value.as_array() else { return scalar_text(value) };
    let parts = list.iter().map(Spanned::get_ref);
    let texts: Option<Vec<String>> = match form {
        ValueForm::NameList => parts.map(|name| name.as_str().map(String::from)).collect(),
        ValueForm::NumberList => parts.map(scalar_text).collect(),
        ValueForm::Single | ValueForm::Path => None,
    };
    Some(texts?.join(","))
}

fn scalar_text(value: &DeValue) -> Option<String> {
    Some(match value {
        DeValue::String(text) => text.trim().into(),
        DeValue::Integer(int) => i128::from_str_radix(int.as_str(), int.radix()).ok()?.to_string(),
        DeValue::Float(float) => float.as_str().into(),
        DeValue::Boolean(boolean) => boolean.to_string(),
        _ => return None,
    })
}
