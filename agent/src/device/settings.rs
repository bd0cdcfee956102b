use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use serde::Deserialize;
use wattrig_types::{ByteSize, DeviceKind, Fault, TimeSpan, Watts};

use crate::Flags;
use crate::layers::Variables;

const VARIABLES: Variables = &[
    ("listen", false),
    ("insecure", false),
    ("cache_dir", true),
    ("cache_size", false),
    ("tflite_library", true),
    ("simulated_clock_offset", false),
];

/// A device agent's configuration. `docs/configuration.md` describes each key.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    pub listen: SocketAddr,
    pub insecure: bool,
    pub cache_dir: Option<PathBuf>,
    pub cache_size: ByteSize,
    pub tflite_library: Option<PathBuf>,
    pub simulated_clock_offset: TimeSpan,
    pub devices: BTreeMap<String, DeviceSettings>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DeviceSettings {
    pub kind: DeviceKind,
    pub wire: Option<PathBuf>,
    pub idle_power: Option<Watts>,
    pub busy_power: Option<Watts>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 7447).into(),
            insecure: false,
            cache_dir: None,
            cache_size: ByteSize(4 << 30),
            tflite_library: None,
            simulated_clock_offset: TimeSpan::default(),
            devices: BTreeMap::new(),
        }
    }
}

impl Settings {
    pub fn load(flags: &Flags) -> Result<Self, Fault> {
        let mut settings: Self = flags.layer(VARIABLES)?;
        for (name, device) in &settings.devices {
            device.check().map_err(|fault| fault.within(format!("[devices.{name}]")))?;
        }
        let wires = settings.devices.values_mut().map(|device| &mut device.wire);
        let paths = wires.chain([&mut settings.cache_dir, &mut settings.tflite_library]);
        paths.flatten().for_each(|path| flags.resolve(path));
        Ok(settings)
    }
}

impl DeviceSettings {
    fn check(&self) -> Result<(), Fault> {
        if self.wire.is_some() && !self.kind.is_simulated() {
            let message = format!("`{}` is a real device, and cannot drive a wire", self.kind);
            return Err(Fault::new(message, "remove `wire`, or choose a `sim:` kind"));
        }
        if self.wire.is_none() && self.idle_power.or(self.busy_power).is_some() {
            let help = "add `wire`, or remove `idle_power` and `busy_power`";
            return Err(Fault::new("a power is given, but no wire to draw it from", help));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_listens_on_loopback_by_default() {
        assert_eq!(super::Settings::default().listen.to_string(), "127.0.0.1:7447");
    }
}
