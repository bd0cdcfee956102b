//! Reads a device agent's configuration. `docs/configuration.md` describes each key.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::LazyLock;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use wattrig_sut::runtimes::{self, coral};
use wattrig_types::{ByteSize, Fault, TimeSpan};

use super::device_settings::DeviceSettings;
use crate::layers::{Flags, Variable};

/// The keys that environment variables can set. A variable's path starts at the working directory.
static VARIABLES: LazyLock<Vec<Variable>> = LazyLock::new(|| {
    let mut keys = vec![
        Variable::Text("listen"),
        Variable::Text("insecure"),
        Variable::Path("tls"),
        Variable::Path("cache_dir"),
        Variable::Text("cache_size"),
    ];
    let libraries = runtimes::vendor_libraries();
    keys.extend(libraries.iter().map(|library| Variable::Path(library.config_key)));
    keys.extend([Variable::Path("system_root"), Variable::Text("simulated_clock_offset")]);
    keys
});

/// Every key that the file may have at its top level.
static KEYS: LazyLock<Vec<&str>> =
    LazyLock::new(|| VARIABLES.iter().map(Variable::key).chain(["devices"]).collect());

#[derive(Debug)]
pub(super) struct Settings {
    pub listen: SocketAddr,
    /// Lets the agent listen without TLS on an address other than loopback.
    pub insecure: bool,
    pub tls: Option<PathBuf>, // The file of TLS credentials.
    pub cache_dir: Option<PathBuf>,
    pub cache_size: ByteSize,
    /// The path of each runtime's library, by its key in the file, such as `tflite_library`.
    pub libraries: BTreeMap<&'static str, PathBuf>,
    /// The folder in which the agent looks for `sys`, `dev` and `proc`.
    pub system_root: PathBuf,
    /// Added to the agent's clock, to test the alignment of clocks on one machine.
    pub simulated_clock_offset: TimeSpan,
    pub devices: BTreeMap<String, DeviceSettings>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, wattrig_proto::DEVICE_AGENT_PORT).into(),
            insecure: false,
            tls: None,
            cache_dir: None,
            cache_size: ByteSize(4 << 30),
            libraries: BTreeMap::new(),
            system_root: "/".into(),
            simulated_clock_offset: TimeSpan::default(),
            devices: BTreeMap::new(),
        }
    }
}

impl Settings {
    pub fn load(flags: &Flags) -> Result<Self, Fault> {
        // The flags override the environment variables, which override the file.
        let mut settings: Self = flags.merge_settings(&flags.read_config_file()?, &VARIABLES)?;
        for (name, device) in &settings.devices {
            device.check().map_err(|fault| fault.prefixed(format!("[devices.{name}]")))?;
        }
        let has_edgetpu = settings.libraries.contains_key(coral::EDGETPU.config_key);
        if has_edgetpu != settings.libraries.contains_key(coral::EDGETPU_TFLITE.config_key) {
            let message = "only one of `edgetpu_library` and `edgetpu_tflite_library` is given";
            let help = "give both or neither: libedgetpu needs the TFLite that it was built for";
            return Err(Fault::new(message, help));
        }
        settings.make_paths_start_at_config_folder(flags); // Only the file's can be relative here.
        Ok(settings)
    }

    fn make_paths_start_at_config_folder(&mut self, flags: &Flags) {
        let mut config_folder = PathBuf::from(".");
        flags.join_to_config_folder(&mut config_folder);
        let config_folder = std::path::absolute(&config_folder).unwrap_or(config_folder);

        let mut paths = vec![&mut self.system_root];
        paths.extend(&mut self.tls);
        paths.extend(&mut self.cache_dir);
        paths.extend(self.libraries.values_mut());
        for device in self.devices.values_mut() {
            device.working_folder = config_folder.clone(); // Where a `command` device runs.
            paths.extend(&mut device.wire); // The file to which a simulated stick writes its power.
        }
        paths.into_iter().for_each(|path| flags.join_to_config_folder(path));
    }
}

/// This is written by hand because the libraries' keys come from the list of runtimes. With serde's
/// `flatten`, errors would lose their line numbers, and unknown keys would be accepted.
impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

/// The visitor starts as the default settings, and each key of the table overwrites one field.
impl<'de> Visitor<'de> for Settings {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a table of settings")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut table: A) -> Result<Self, A::Error> {
        while let Some(KnownKey(key)) = table.next_key()? {
            match key {
                "listen" => self.listen = table.next_value()?,
                "insecure" => self.insecure = table.next_value()?,
                "tls" => self.tls = table.next_value()?,
                "cache_dir" => self.cache_dir = table.next_value()?,
                "cache_size" => self.cache_size = table.next_value()?,
                "system_root" => self.system_root = table.next_value()?,
                "simulated_clock_offset" => self.simulated_clock_offset = table.next_value()?,
                "devices" => self.devices = table.next_value()?,
                library_key => _ = self.libraries.insert(library_key, table.next_value()?),
            }
        }
        Ok(self)
    }
}

/// A key that is one of [`KEYS`].
struct KnownKey(&'static str);

impl<'de> Deserialize<'de> for KnownKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let key = String::deserialize(deserializer)?;
        let known = KEYS.iter().copied().find(|known| *known == key);
        known.map(Self).ok_or_else(|| de::Error::unknown_field(&key, &KEYS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(folder: &tempfile::TempDir, text: &str) -> Result<Settings, Fault> {
        let path = folder.path().join("agent.toml");
        std::fs::write(&path, text).unwrap();
        Settings::load(&Flags { config: Some(path), ..Flags::default() })
    }

    #[test]
    fn the_agent_listens_on_loopback_by_default() {
        assert_eq!(Settings::default().listen.to_string(), "127.0.0.1:7447");
    }

    #[test]
    fn every_declared_library_has_a_key_whose_path_is_relative_to_the_config_file() {
        let folder = tempfile::tempdir().unwrap();
        let keys =
            Vec::from_iter(runtimes::vendor_libraries().iter().map(|library| library.config_key));
        let text: String = keys.iter().map(|key| format!("{key} = '{key}.so'\n")).collect();
        let settings = load(&folder, &text).unwrap();
        for key in keys {
            assert_eq!(settings.libraries[key], folder.path().join(format!("{key}.so")));
        }
    }

    #[test]
    fn a_wrong_key_or_value_is_reported_with_its_line() {
        let folder = tempfile::tempdir().unwrap();
        let fault = load(&folder, "insecure = true\ntflit_library = 'a.so'").unwrap_err();
        assert!(fault.message.ends_with(":2: unknown key `tflit_library`"), "{fault}");
        assert!(fault.help.contains("mean `tflite_library`"), "{}", fault.help);
        let fault = load(&folder, "insecure = true\ntflite_library = 1").unwrap_err();
        assert!(fault.message.contains(":2: invalid type"), "{fault}");
    }
}
