//! Reads an agent's settings from four layers. Each layer overrides the ones before it: the
//! defaults, the configuration file, the `WATTRIG_*` environment variables, and the flags.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use config::{Config, ConfigError, Environment, File, FileFormat};
use serde::de::DeserializeOwned;
use wattrig_types::Fault;
use wattrig_types::text::{self, parse_toml, toml_fault};

/// The command-line flags that both agents take.
#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub config: Option<PathBuf>,
    pub listen: Option<SocketAddr>,
    /// Allows the agent to listen without TLS on an address that other hosts can reach.
    pub insecure: bool,
    /// The PEM file with the host's key and certificate.
    pub tls: Option<PathBuf>,
}

/// Holds the name of a key that an environment variable can set: `WATTRIG_LISTEN` sets `listen`.
pub(crate) enum Variable {
    Text(&'static str),
    /// The variable's text is a path. A relative one is relative to the working directory.
    Path(&'static str),
}

impl Variable {
    pub fn key(&self) -> &'static str {
        let (Self::Text(key) | Self::Path(key)) = self;
        key
    }
}

/// An agent's configuration file. Both fields are empty if the agent was given no file.
#[derive(Default)]
pub(crate) struct ConfigFile {
    pub path: PathBuf,
    pub text: String,
}

impl ConfigFile {
    /// Returns a fault that names the line of the error.
    pub fn fault(&self, error: &toml::de::Error) -> Fault {
        toml_fault(&self.path, &self.text, error)
    }
}

impl Flags {
    pub(crate) fn read_config_file(&self) -> Result<ConfigFile, Fault> {
        let Some(path) = self.config.clone() else { return Ok(ConfigFile::default()) };
        let text = text::read(&path, "give --config the path of a TOML file")?;
        Ok(ConfigFile { path, text })
    }

    /// Merges all four layers into the settings `T`. The defaults are the serde defaults of `T`.
    pub(crate) fn merge_settings<T: DeserializeOwned>(
        &self,
        file: &ConfigFile,
        variables: &[Variable],
    ) -> Result<T, Fault> {
        // The `config` crate keeps no line numbers, so the file is first checked alone.
        parse_toml::<T>(&file.path, &file.text)?;
        // The file is valid, so only a variable can cause an error here.
        self.merge(file, variables).and_then(Config::try_deserialize).map_err(|error| {
            let help = "correct or unset the WATTRIG_* variable for that key";
            Fault::with_cause("a variable in the environment is wrong", &error, help)
        })
    }

    /// Puts the folder of the configuration file in front of `path`, if `path` is relative.
    pub(crate) fn join_to_config_folder(&self, path: &mut PathBuf) {
        if let Some(folder) = self.config.as_deref().and_then(Path::parent) {
            *path = folder.join(&path);
        }
    }

    fn merge(&self, file: &ConfigFile, variables: &[Variable]) -> Result<Config, ConfigError> {
        let environment = variables.iter().filter_map(|variable| {
            let name = format!("WATTRIG_{}", variable.key().to_uppercase());
            let value = std::env::var(&name).ok()?;
            match variable {
                Variable::Text(_) => Some((name, value)),
                Variable::Path(_) => Some((name, absolute(value.as_ref()))),
            }
        });
        Config::builder()
            .add_source(File::from_str(&file.text, FileFormat::Toml))
            .add_source(Environment::with_prefix("WATTRIG").source(Some(environment.collect())))
            .set_override_option("listen", self.listen.map(|address| address.to_string()))?
            .set_override_option("insecure", self.insecure.then_some(true))?
            .set_override_option("tls", self.tls.as_deref().map(absolute))?
            .build()
    }
}

/// Makes a path from a variable or a flag absolute, so that it is not joined to the file's folder.
fn absolute(path: &Path) -> String {
    std::path::absolute(path).unwrap_or_else(|_| path.into()).display().to_string()
}
