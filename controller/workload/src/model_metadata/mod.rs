//! Reads what a model's metadata says about its preprocessing and about the names of its classes.
//! The metadata may be inside the model's file, or in configuration files beside it.

mod declaration; // A `Declaration` is all that one file says about the model.
mod embedded;
mod hugging_face;
mod numbers; // Converts the numbers in metadata to preprocessing steps.
mod timm; // The library PyTorch Image Models.

use std::path::{Path, PathBuf};

pub use declaration::Declaration;
pub use embedded::declared_in_model;
use itertools::Itertools;
use wattrig_model::Model;
use wattrig_types::{Fault, TensorSpec, text};

use crate::files::{cannot_read, file_name, find_ignoring_case, folder_of};
use crate::keys::DataKeys;
use crate::steps::PreprocessingSteps;

const PREPROCESSOR_CONFIG: &str = "preprocessor_config.json";
const MODEL_CONFIG: &str = "config.json";
/// Far above the largest configuration files on Hugging Face: about 2 MB, for 21,843 class names.
const MAX_CONFIG_BYTES: u64 = 64 << 20;
const CONFIG_HELP: &str = "use the file as it was published, or move it to another folder; \
                           or override the file with --set preprocess=NAME";

#[derive(Clone, Debug, Default)]
pub struct ModelMetadata {
    /// The preprocessing that wattrig's catalogue gives for this model, if it lists the model.
    pub catalogue_steps: Option<PreprocessingSteps>,
    /// The metadata in the model's file, then in each file beside it. Earlier ones have priority.
    pub declarations: Vec<Declaration>,
    /// Why a file beside the model could not be read. It stops only a run that scores answers.
    pub config_fault: Option<Fault>,
}

impl ModelMetadata {
    /// `path` is the model's file. `catalogue_keys` are the model's study keys in the catalogue.
    pub fn of(model: &Model, path: Option<&Path>, catalogue_keys: Option<&[(&str, &str)]>) -> Self {
        let mut metadata = Self { declarations: vec![declared_in_model(model)], ..Self::default() };
        let Some(path) = path else { return metadata };
        metadata.catalogue_steps = catalogue_keys.map(steps_from_keys);
        for name in [PREPROCESSOR_CONFIG, MODEL_CONFIG] {
            let Some(file) = find_config(path, name) else { continue };
            match read_config(&file, &model.interface.inputs) {
                Ok(declaration) => metadata.declarations.push(declaration),
                Err(fault) => metadata.config_fault = metadata.config_fault.or(Some(fault)),
            }
        }
        metadata
    }

    pub fn declaration_with_class_names(&self) -> Option<&Declaration> {
        self.declarations.iter().find(|declaration| !declaration.class_names.is_empty())
    }

    /// Names, for the user, the places whose metadata gives a preprocessing step or a class name.
    pub fn describe_sources(&self) -> String {
        let useful = self.declarations.iter().filter(|declaration| {
            declaration.steps != PreprocessingSteps::default()
                || !declaration.class_names.is_empty()
        });
        useful.map(|declaration| &declaration.file_description).join(" and ")
    }
}

fn steps_from_keys(keys: &[(&str, &str)]) -> PreprocessingSteps {
    let settings = keys.iter().map(|(key, value)| format!("{key}={value}")).collect_vec();
    let keys = DataKeys::default().with_settings(&settings).expect("the catalogue is valid");
    // The key `preprocess` names a set of steps. It gives each step that no other key gives.
    keys.steps().or(keys.preprocess.map(|preset| preset.steps()).unwrap_or_default())
}

/// Looks for the file `name` beside the model. Hugging Face keeps ONNX models in a subfolder called
/// `onnx`, so for such a model the folder above is searched too.
fn find_config(model: &Path, name: &str) -> Option<PathBuf> {
    let folder = folder_of(model);
    let is_onnx_folder = std::path::absolute(folder).is_ok_and(|folder| folder.ends_with("onnx"));
    match find_ignoring_case(folder, name) {
        None if is_onnx_folder => find_ignoring_case(&folder.join(".."), name),
        found => found,
    }
}

fn read_config(file: &Path, inputs: &[TensorSpec]) -> Result<Declaration, Fault> {
    if !file.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_CONFIG_BYTES) {
        let message = format!("{} is not a regular file, or is over 64 MiB", file.display());
        return Err(Fault::new(message, CONFIG_HELP));
    }
    let bytes = wattrig_types::files::read(file).map_err(cannot_read(file, CONFIG_HELP))?;
    parse_config(file, &bytes, inputs)
}

/// Parses a `preprocessor_config.json` or a `config.json`. The name in `path` says which it is.
pub fn parse_config(path: &Path, json: &[u8], inputs: &[TensorSpec]) -> Result<Declaration, Fault> {
    let is_preprocessor = file_name(path).eq_ignore_ascii_case(PREPROCESSOR_CONFIG);
    let parsed = match text::decode(path, json) {
        Ok(text) if is_preprocessor => hugging_face::parse_processor(&text, inputs),
        Ok(text) if timm::is_timm_config(&text) => timm::parse_config(&text, inputs),
        Err(fault) if is_preprocessor => return Err(fault),
        // A `config.json` may belong to any other program, so an unknown one is not an error.
        Ok(text) => Ok(hugging_face::parse_model_config(&text).unwrap_or_default()),
        Err(_) => Ok(Declaration::default()),
    };
    let declaration = parsed.map_err(|cause| {
        Fault::new(format!("cannot read {}: {cause}", path.display()), CONFIG_HELP)
    })?;
    let name = if is_preprocessor { PREPROCESSOR_CONFIG } else { MODEL_CONFIG };
    Ok(Declaration { file_description: format!("its {name}"), ..declaration })
}
