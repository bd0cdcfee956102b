//! A power agent's configuration. `docs/configuration.md` describes each key.

mod keys;
mod sensors;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use keys::Keys;
pub(super) use sensors::Configured;
use sensors::Site;
use serde::Deserialize;
use wattrig_types::number::Whole;
use wattrig_types::{Fault, TimeSpan};

use super::claims::twins;
use crate::Flags;
use crate::layers::Variables;

const VARIABLES: Variables = &[
    ("listen", false),
    ("insecure", false),
    ("tls", true),
    ("buffer_readings", false),
    ("system_root", true),
    ("simulated_clock_offset", false),
];

/// Four and a half minutes of an INA219 at its default rate, in 7 MB.
pub(super) const BUFFER_READINGS: NonZeroUsize = NonZeroUsize::new(65_536).expect("it is not 0");

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    pub listen: SocketAddr,
    pub insecure: bool,
    pub tls: Option<PathBuf>,
    pub buffer_readings: Whole<NonZeroUsize>,
    system_root: PathBuf,
    pub simulated_clock_offset: TimeSpan,
    sensors: BTreeMap<String, Keys>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, wattrig_proto::POWER_AGENT_PORT).into(),
            insecure: false,
            tls: None,
            buffer_readings: Whole(BUFFER_READINGS),
            system_root: "/".into(),
            simulated_clock_offset: TimeSpan::default(),
            sensors: BTreeMap::new(),
        }
    }
}

impl Settings {
    pub fn load(flags: &Flags) -> Result<Self, Fault> {
        let mut settings: Self = flags.layer(VARIABLES)?;
        let paths = settings.sensors.values_mut().flat_map(Keys::paths).chain(&mut settings.tls);
        paths.chain([&mut settings.system_root]).for_each(|path| flags.resolve(path));
        Ok(settings)
    }

    pub fn sensors(&self) -> Result<BTreeMap<String, Configured>, Fault> {
        if self.sensors.is_empty() {
            let help = "describe them as [sensors.NAME] in a file, and give it with --config; \
                        docs/sensors.md has examples";
            return Err(Fault::new("the power agent has no sensors", help));
        }
        let mut site = Site::new(&self.system_root, self.sensors.values());
        let (mut sensors, mut sources) = (BTreeMap::new(), BTreeMap::new());
        for (name, keys) in &self.sensors {
            let sensor =
                site.configure(name, keys).map_err(|f| f.within(format!("[sensors.{name}]")))?;
            // Each could take the other's results, and a pool would count the power twice.
            if let Some(twin) = keys.source().and_then(|source| sources.insert(source, name)) {
                return Err(twins(twin, name));
            }
            sensors.insert(name.clone(), sensor);
        }
        Ok(sensors)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_listens_on_loopback_by_default() {
        assert_eq!(super::Settings::default().listen.to_string(), "127.0.0.1:7448");
    }
}
