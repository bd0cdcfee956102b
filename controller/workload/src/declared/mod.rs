//! What a model brings with it: how its input is prepared, and the names of its classes.

mod embedded;
mod hugging_face;
mod numbers;
mod timm;

use std::path::{Path, PathBuf};

pub use embedded::embedded;
use itertools::Itertools;
use wattrig_model::Model;
use wattrig_types::{Fault, TensorSpec, text};

use crate::files::{find, folder_of};
use crate::keys::DataKeys;
use crate::steps::Steps;

const PREPROCESSOR_CONFIG: &str = "preprocessor_config.json";
const CONFIG: &str = "config.json";
/// Hugging Face's largest, with the names of 21,843 classes, have about 2 MB.
const MAX_CONFIG_BYTES: u64 = 64 << 20;
const HELP: &str = "use the file as it was published, or move it away; --set preprocess=NAME \
                    also overrides it";

#[derive(Clone, Debug, Default)]
pub struct Declared {
    /// For a file that is one of the catalogue's, though it was given by its path.
    pub catalogue: Option<Steps>,
    /// The model's own metadata, and then the files beside it.
    pub declarations: Vec<Declaration>,
    /// Why a file beside it could not be read. That matters only to a score.
    pub fault: Option<Fault>,
}

/// What one source says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declaration {
    /// For people, such as `its config.json`.
    pub source: String,
    pub steps: Steps,
    /// The channels, height and width of the image that the model was trained on.
    pub image_shape: Option<[usize; 3]>,
    /// In the model's order. It may be empty.
    pub class_names: Vec<String>,
}

impl Declared {
    /// `path` is where the model came from, if from a file. `catalogue_keys` are the keys and
    /// values that the file runs with, if it is one of the published models that wattrig knows.
    pub fn of(model: &Model, path: Option<&Path>, catalogue_keys: Option<&[(&str, &str)]>) -> Self {
        let mut this = Self { declarations: vec![embedded(model)], ..Self::default() };
        let Some(path) = path else { return this };
        this.catalogue = catalogue_keys.map(catalogue_steps);
        for name in [PREPROCESSOR_CONFIG, CONFIG] {
            match beside(path, name).map(|file| read(&file, &model.interface.inputs)) {
                Some(Ok(declaration)) => this.declarations.push(declaration),
                Some(Err(fault)) => this.fault = this.fault.or(Some(fault)),
                None => {}
            }
        }
        this
    }

    /// With their source.
    pub fn class_names(&self) -> Option<(&str, &[String])> {
        let named = self.declarations.iter().find(|one| !one.class_names.is_empty())?;
        Some((&named.source, &named.class_names))
    }

    /// Those that give any step or the names, for people.
    pub fn sources(&self) -> String {
        let telling = self.declarations.iter();
        let telling =
            telling.filter(|one| one.steps != Steps::default() || !one.class_names.is_empty());
        telling.map(|one| &one.source).join(" and ")
    }
}

fn catalogue_steps(keys: &[(&str, &str)]) -> Steps {
    let settings: Vec<String> = keys.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let keys = DataKeys::default().with(&settings).expect("the catalogue's keys are sound");
    keys.steps().or(keys.preprocess.map(|preset| preset.steps()).unwrap_or_default())
}

/// Hugging Face keeps a model's ONNX files in the folder `onnx`, below its configuration.
fn beside(model: &Path, name: &str) -> Option<PathBuf> {
    let folder = folder_of(model);
    let is_nested = std::path::absolute(folder).is_ok_and(|folder| folder.ends_with("onnx"));
    find(folder, name).or_else(|| find(&folder.join(".."), name).filter(|_| is_nested))
}

fn read(file: &Path, inputs: &[TensorSpec]) -> Result<Declaration, Fault> {
    if !file.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_CONFIG_BYTES) {
        let message = format!("{} is not a file of at most 64 MiB", file.display());
        return Err(Fault::new(message, HELP));
    }
    let bytes = wattrig_types::files::read(file)
        .map_err(|error| Fault::caused(format!("cannot read {}", file.display()), &error, HELP))?;
    parse_config(file, &bytes, inputs)
}

/// A `preprocessor_config.json` or a `config.json`, by the name in `path`.
pub fn parse_config(
    path: &Path,
    bytes: &[u8],
    inputs: &[TensorSpec],
) -> Result<Declaration, Fault> {
    let is_preprocessor = crate::files::name(path).eq_ignore_ascii_case(PREPROCESSOR_CONFIG);
    let parsed = match text::decode(path, bytes) {
        Ok(text) if is_preprocessor => hugging_face::preprocessor(&text, inputs),
        Ok(text) if timm::recognises(&text) => timm::config(&text, inputs),
        Err(fault) if is_preprocessor => return Err(fault),
        // Any program may have a config.json.
        Ok(text) => Ok(hugging_face::model_config(&text).unwrap_or_default()),
        Err(_) => Ok(Declaration::default()),
    };
    let declaration =
        parsed.map_err(|why| Fault::new(format!("cannot read {}: {why}", path.display()), HELP))?;
    let name = if is_preprocessor { PREPROCESSOR_CONFIG } else { CONFIG };
    Ok(Declaration { source: format!("its {name}"), ..declaration })
}
