//! An agent's settings come in layers: defaults, its file, `WATTRIG_*` variables, then flags.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use config::{Config, ConfigError, Environment, File, FileFormat};
use serde::de::DeserializeOwned;
use wattrig_types::Fault;
use wattrig_types::text::{self, parse_toml};

/// What the command line says.
#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub config: Option<PathBuf>,
    pub listen: Option<SocketAddr>,
    pub insecure: bool,
    pub tls: Option<PathBuf>,
}

/// The keys that a variable can set, and whether each is a path.
pub(crate) type Variables = &'static [(&'static str, bool)];

impl Flags {
    /// Defaults come from `T` itself.
    pub(crate) fn layer<T: DeserializeOwned>(&self, variables: Variables) -> Result<T, Fault> {
        let text = self.config.as_deref().map(read_checked::<T>).transpose()?.unwrap_or_default();
        let environment = variables.iter().filter_map(|&(key, is_path)| {
            let name = format!("WATTRIG_{}", key.to_uppercase());
            let value = std::env::var(&name).ok()?;
            Some((name, if is_path { absolute(value.as_ref()) } else { value }))
        });
        let layered = || -> Result<T, ConfigError> {
            Config::builder()
                .add_source(File::from_str(&text, FileFormat::Toml))
                .add_source(Environment::with_prefix("WATTRIG").source(Some(environment.collect())))
                .set_override_option("listen", self.listen.map(|address| address.to_string()))?
                .set_override_option("insecure", self.insecure.then_some(true))?
                .set_override_option("tls", self.tls.as_deref().map(absolute))?
                .build()?
                .try_deserialize()
        };
        // The file has passed on its own, so what is left to blame is a variable.
        layered().map_err(|error| {
            let help = "correct or unset the WATTRIG_* variable for that key";
            Fault::caused("a variable in the environment is wrong", &error, help)
        })
    }

    /// Makes a relative path start at the file that holds it.
    pub(crate) fn resolve(&self, path: &mut PathBuf) {
        if let Some(folder) = self.config.as_deref().and_then(Path::parent) {
            *path = folder.join(&path);
        }
    }
}

/// The path in a variable or a flag starts at the working directory, not at the file.
fn absolute(path: &Path) -> String {
    std::path::absolute(path).unwrap_or_else(|_| path.into()).display().to_string()
}

/// `config` keeps no line numbers, so the file is first parsed alone, for its errors.
fn read_checked<T: DeserializeOwned>(path: &Path) -> Result<String, Fault> {
    let text = text::read(path, "give --config the path of a TOML file")?;
    parse_toml::<T>(path, &text)?;
    Ok(text)
}
