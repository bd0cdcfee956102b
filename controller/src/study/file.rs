//! A study file, read into settings that remember their lines.

use std::io::Read;
use std::path::{Path, PathBuf};

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use wattrig_model::Builtin;
use wattrig_types::text::{decode, one_of, toml_fault, without_bom};
use wattrig_types::{DeviceKind, Fault};

use crate::study::model::StudyModel;
use crate::study::params::{FILES_PREFIX, Params, is_path_key};
use crate::study::published_models::model_names;

pub(super) const MODEL: &str = "model";
const MODELS: &str = "models";
const SWEEP: &str = "sweep";
const SHUFFLE: &str = "shuffle";
const FILE: &str = "file";
const MAX_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub(super) struct StudyFile {
    pub path: PathBuf,
    pub in_order: bool,
    /// Each list is in the order written.
    pub defaults: Vec<Setting>,
    pub models: Vec<ModelTable>,
    pub sweeps: Vec<Vec<Setting>>,
}

pub(super) struct ModelTable {
    pub study_model: StudyModel,
    /// Each has one value.
    pub settings: Vec<Setting>,
}

/// A key with its values, each as `--set` would take it. There is at least one.
pub(super) struct Setting {
    pub key: String,
    pub values: Vec<String>,
    /// Where in the file's text it is.
    pub at: usize,
    /// `file:line`
    pub place: String,
}

/// A key, with the names of the tables around it before dots.
struct Entry<'a> {
    key: String,
    at: usize,
    value: &'a DeValue<'a>,
}

struct Reader<'a> {
    path: &'a Path,
    line_starts: Vec<usize>,
}

impl StudyFile {
    pub fn read(path: &Path) -> Result<Self, Fault> {
        let (name, mut bytes) = (path.display(), Vec::new());
        let read = wattrig_types::files::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        read.map_err(|error| {
            let help = "give the path of a TOML file, such as examples/paper-simulated.toml";
            Fault::caused(format!("cannot read the study {name}"), &error, help)
        })?;
        if bytes.len() as u64 > MAX_BYTES {
            let message = format!("{name} is over {} MiB", MAX_BYTES >> 20);
            return Err(Fault::new(message, "give a study file, as in docs/studies.md"));
        }
        Self::parse(path, &decode(path, &bytes)?)
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self, Fault> {
        let text = without_bom(text);
        let table = DeTable::parse(text).map_err(|error| toml_fault(path, text, &error))?;
        let ends = text.match_indices('\n').map(|(at, _)| at + 1);
        let reader = Reader { path, line_starts: [0].into_iter().chain(ends).collect() };
        let mut file = Self { path: path.into(), ..Self::default() };
        for entry in entries(table.get_ref()) {
            match (entry.key.as_str(), entry.value) {
                (SHUFFLE, DeValue::Boolean(shuffle)) => file.in_order = !shuffle,
                (SHUFFLE, _) => return Err(reader.misshapen(&entry, "write true or false")),
                (MODELS, DeValue::Table(models)) => {
                    let tables = entries(models).into_iter().map(|model| reader.model(&model));
                    file.models = tables.collect::<Result<_, _>>()?;
                }
                (MODELS, _) => {
                    let help = "write a table [models.NAME] for each, or list them in `model`";
                    return Err(reader.misshapen(&entry, help));
                }
                (SWEEP, _) => file.sweeps = reader.sweeps(&entry)?,
                _ => file.defaults.extend(reader.settings(&entry, &[MODELS, SWEEP, SHUFFLE])?),
            }
        }
        file.defaults.sort_by_key(|setting| setting.at);
        Ok(file)
    }
}

impl Reader<'_> {
    fn sweeps(&self, entry: &Entry) -> Result<Vec<Vec<Setting>>, Fault> {
        let sweep = |value: &DeValue| {
            let table = value.as_table().ok_or_else(|| self.misshapen(entry, "write [[sweep]]"))?;
            let mut settings = Vec::new();
            for entry in entries(table) {
                settings.extend(self.settings(&entry, &[])?);
            }
            settings.sort_by_key(|setting| setting.at);
            Ok(settings)
        };
        items(entry.value).into_iter().map(sweep).collect()
    }

    fn model(&self, model: &Entry) -> Result<ModelTable, Fault> {
        let help = "give it a `file`, or `files` with one for each kind of device";
        let table = model.value.as_table().ok_or_else(|| self.misshapen(model, help))?;
        let mut study_model =
            StudyModel { label: Some(model.key.clone()), ..StudyModel::default() };
        let mut settings = Vec::new();
        for entry in entries(table) {
            if entry.key == FILE {
                let path = entry.value.as_str().filter(|path| !path.trim().is_empty());
                let path =
                    path.ok_or_else(|| self.misshapen(&entry, "give one path, in quotes"))?;
                let beside = path_from(self.path, path.trim());
                let is_published = model_names().any(|name| name == path) && !beside.is_file();
                let file = StudyModel::file(if is_published { path.into() } else { beside });
                study_model = StudyModel { label: study_model.label, ..file };
            } else {
                settings.extend(self.settings(&entry, &[FILE, "files"])?);
            }
        }
        if let Some(Setting { key, place, .. }) =
            settings.iter().find(|setting| setting.values.len() > 1 || setting.key == MODEL)
        {
            let message = format!("{place}: a model's table cannot sweep `{key}`");
            return Err(Fault::new(message, "move the line to a [[sweep]]"));
        }
        for Setting { key, values, .. } in
            settings.extract_if(.., |s| s.key.starts_with(FILES_PREFIX))
        {
            let kind: DeviceKind = key[FILES_PREFIX.len()..].parse().expect("it was checked");
            study_model.files.insert(kind.to_string(), values[0].clone().into());
        }
        if model.key.trim().is_empty()
            || (study_model.file.is_none() && study_model.files.is_empty())
        {
            let message = format!("the model `{}` lacks a name or a file", model.key);
            return Err(Fault::new(message, help).within(self.place(model.at)));
        }
        Ok(ModelTable { study_model, settings })
    }

    /// Several, for a table such as `loadgen`. `others` are the keys besides a cell's that belong here.
    fn settings(&self, entry: &Entry, others: &[&str]) -> Result<Vec<Setting>, Fault> {
        let (key, place) = (entry.key.as_str(), self.place(entry.at));
        if let (DeValue::Table(table), "loadgen" | "files" | "value_index" | "batch_size") =
            (entry.value, key)
        {
            let inner = entries(table).into_iter().map(|inner| {
                self.settings(&Entry { key: format!("{key}.{}", inner.key), ..inner }, &[])
            });
            return Ok(inner.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect());
        }
        if key != MODEL && !Params::is_key(key) {
            let help = match key {
                SHUFFLE => "it is for the whole study: move it above the first table".into(),
                "lab" => "name the lab file on the command line, with --lab".into(),
                _ if key.contains('.')
                    || Params::is_loadgen_name(key)
                    || ["value_index", "batch_size"].contains(&key) =>
                {
                    Params::advice_on(key)
                }
                _ => {
                    let keys = Params::keys();
                    one_of(
                        key,
                        others.iter().copied().chain([MODEL]).chain(keys.iter().map(|k| &**k)),
                    )
                }
            };
            return Err(Fault::new(format!("{place}: there is no key `{key}` here"), help));
        }
        let value = |item: &DeValue| {
            let text = match item {
                // A pool.
                DeValue::Array(names) if key == "device" => {
                    let names = names.iter().map(|name| name.get_ref().as_str());
                    names.collect::<Option<Vec<_>>>().map(|names| names.join(","))
                }
                DeValue::Array(parts) if is_list_key(key) => {
                    let parts = parts.iter().map(|part| scalar(part.get_ref()));
                    parts.collect::<Option<Vec<_>>>().map(|parts| parts.join(","))
                }
                _ => scalar(item),
            };
            let mut text =
                text.ok_or_else(|| self.misshapen(entry, "give a value, or a list of values"))?;
            if is_path_key(key) && !text.is_empty() {
                text = path_from(self.path, &text).to_string_lossy().into();
            }
            if key != MODEL {
                Params::default().set(key, &text).map_err(|fault| fault.within(&place))?;
            }
            Ok(text)
        };
        let mut items = items(entry.value);
        if is_list_key(key) && items.iter().any(|item| item.is_integer() || item.is_float()) {
            items = vec![entry.value];
        }
        let values: Vec<_> = items.into_iter().map(value).collect::<Result<_, Fault>>()?;
        if values.is_empty() {
            let message = format!("{place}: `{key}` has no values, so there would be no cells");
            return Err(Fault::new(message, "give it a value, or leave the line out"));
        }
        Ok(vec![Setting { key: key.into(), values, at: entry.at, place }])
    }

    fn misshapen(&self, entry: &Entry, help: &str) -> Fault {
        let (key, kind) = (&entry.key, entry.value.type_str());
        Fault::new(format!("{}: `{key}` cannot be this {kind}", self.place(entry.at)), help)
    }

    fn place(&self, at: usize) -> String {
        format!(
            "{}:{}",
            self.path.display(),
            self.line_starts.partition_point(|&start| start <= at)
        )
    }
}

/// One whose value is itself a list, so that it sweeps only as a list of lists.
fn is_list_key(key: &str) -> bool {
    matches!(key, "mean" | "std" | "image_size" | "shape")
}

/// A relative path starts at the study's folder.
pub(super) fn path_from(study: &Path, text: &str) -> PathBuf {
    if text.starts_with(Builtin::PREFIX) {
        text.into()
    } else {
        study.with_file_name("").join(text)
    }
}

fn entries<'a>(table: &'a DeTable<'a>) -> Vec<Entry<'a>> {
    let entry = |(key, value): (&Spanned<std::borrow::Cow<str>>, &'a Spanned<DeValue<'a>>)| Entry {
        key: key.get_ref().to_string(),
        at: key.span().start,
        value: value.get_ref(),
    };
    let mut entries: Vec<Entry> = table.iter().map(entry).collect();
    entries.sort_by_key(|entry| entry.at);
    entries
}

/// A single value is a list of one.
fn items<'a>(value: &'a DeValue<'a>) -> Vec<&'a DeValue<'a>> {
    value.as_array().map_or(vec![value], |list| list.iter().map(Spanned::get_ref).collect())
}

fn scalar(value: &DeValue) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.trim().into()),
        DeValue::Integer(number) => {
            i128::from_str_radix(number.as_str(), number.radix()).ok().map(|n| n.to_string())
        }
        DeValue::Float(number) => Some(number.as_str().into()),
        DeValue::Boolean(truth) => Some(truth.to_string()),
        _ => None,
    }
}
