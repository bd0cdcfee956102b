//! `wattrig install`: downloads a runtime's libraries, or a published model, into the user's cache.

mod models;
mod package;
mod wheel;

use std::path::Path;

pub use package::{PackageInstaller, runtimes_folder};
use wattrig_types::text::suggest;
use wattrig_types::{Fault, Package};

use crate::study::published_models::{MODELS, PublishedModel, model_names};

pub enum Installable {
    Runtime(&'static Package),
    Model(&'static PublishedModel),
}

impl Installable {
    /// Finds `name` among the published models and `packages`, the runtimes that can be downloaded.
    /// The caller lists them, because the controller does not link the crate that declares them.
    pub fn named(name: &str, packages: &[&'static Package]) -> Result<Self, Fault> {
        if let Some(package) = packages.iter().find(|package| package.name == name) {
            return Ok(Self::Runtime(package));
        }
        if let Some(model) = MODELS.iter().find(|model| model.name == name) {
            return Ok(Self::Model(model));
        }
        let known_names = packages.iter().map(|package| package.name).chain(model_names());
        Err(Fault::new(format!("wattrig cannot install `{name}`"), suggest(name, known_names)))
    }
}

fn disk_fault(folder: &Path, error: &std::io::Error) -> Fault {
    let help = "free some space there, or set XDG_CACHE_HOME to another folder";
    Fault::with_cause(format!("cannot install into {}", folder.display()), error, help)
}
