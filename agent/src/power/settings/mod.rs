//! A power agent's configuration: its top-level keys, and the keys that every sensor takes.
//! `docs/configuration.md` and `docs/sensors.md` describe each key.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::LazyLock;

use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use wattrig_types::number::Whole;
use wattrig_types::{Fault, PowerRange, Scope, TimeSpan, Watts};

use super::claims::same_chip_fault;
use super::config::{OpenContext, SharedObjects, keys_of, read_keys, sensor_tables};
use super::feed::{ConfiguredProperties, DEFAULT_CAPACITY};
use super::kinds::KINDS;
use super::sensor::{Sensor, SensorKind};
use crate::layers::{ConfigFile, Flags, Variable};

/// `WATTRIG_LISTEN` sets `listen`, and so on. A `Path` is relative to the working directory.
const ENVIRONMENT_KEYS: &[Variable] = &[
    Variable::Text("listen"),
    Variable::Text("insecure"),
    Variable::Path("tls"),
    Variable::Text("buffer_readings"),
    Variable::Path("system_root"),
    Variable::Text("simulated_clock_offset"),
];

static KIND_NAMES: LazyLock<Vec<&str>> =
    LazyLock::new(|| KINDS.iter().map(|kind| kind.name).collect());

/// Every key that some kind of sensor takes, sorted.
static SENSOR_KEYS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let mut keys = BTreeSet::from_iter(KINDS.iter().flat_map(SensorKind::own_keys));
    keys.extend(keys_of::<CommonKeys>());
    Vec::from_iter(keys)
});

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    pub listen: SocketAddr,
    /// Allows the agent to listen without TLS on an address that is not a loopback address.
    pub insecure: bool,
    /// The PEM file with the host's key and certificate.
    pub tls: Option<PathBuf>,
    /// How many of each sensor's newest readings the agent keeps, so that it can send them again.
    pub buffer_readings: Whole<NonZeroUsize>,
    /// The folder that contains Linux's folder `sys`. It is `/`, except in tests and containers.
    system_root: PathBuf,
    /// The agent adds this to its host's clock, to simulate another host.
    pub simulated_clock_offset: TimeSpan,
    /// The keys in each sensor's table, only to check their names. The values are read later.
    sensors: BTreeMap<String, BTreeMap<SensorKey, IgnoredAny>>,
}

#[derive(Deserialize)]
struct CommonKeys {
    #[serde(deserialize_with = "kind_by_name")]
    kind: &'static SensorKind,
    scope: Option<Scope>,
    supply: Option<String>, // The user's name for the supply line that the sensor measures.
    power_range: Option<[Watts; 2]>, // The lowest and highest power that the hardware can draw.
}

/// A key that some kind of sensor takes. Deserializing any other key fails.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SensorKey(&'static str);

/// A sensor whose keys have been checked.
pub(super) struct ConfiguredSensor {
    pub sensor: Box<dyn Sensor>,
    pub properties: ConfiguredProperties, // The sensor's name, and the values of its `CommonKeys`.
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, wattrig_proto::POWER_AGENT_PORT).into(),
            insecure: false,
            tls: None,
            buffer_readings: Whole(DEFAULT_CAPACITY),
            system_root: "/".into(),
            simulated_clock_offset: TimeSpan::default(),
            sensors: BTreeMap::new(),
        }
    }
}

impl Settings {
    pub fn load(flags: &Flags, file: &ConfigFile) -> Result<Self, Fault> {
        let mut settings: Self = flags.merge_settings(file, ENVIRONMENT_KEYS)?;
        flags.join_to_config_folder(&mut settings.system_root);
        if let Some(tls) = &mut settings.tls {
            flags.join_to_config_folder(tls);
        }
        Ok(settings)
    }

    /// Checks and builds each sensor of the file. No hardware is touched.
    pub fn build_sensors(
        &self,
        flags: &Flags,
        file: &ConfigFile,
    ) -> Result<Vec<ConfiguredSensor>, Fault> {
        if self.sensors.is_empty() {
            let help = "describe them as [sensors.NAME] in a file, and give it with --config; \
                        docs/sensors.md has examples";
            return Err(Fault::new("the power agent has no sensors", help));
        }
        let mut sensors = Vec::new();
        let mut shared_objects = SharedObjects::new(); // Buses and ports that sensors share.
        let mut name_by_hardware = BTreeMap::new();
        for (name, table) in sensor_tables(file)? {
            let config: CommonKeys = read_keys(&table).map_err(|error| file.fault(&error))?;
            let mut context = OpenContext {
                sensor_name: &name,
                kind_name: config.kind.name,
                table,
                file,
                system_root: &self.system_root,
                flags,
                shared_objects: &mut shared_objects,
            };
            let built = self.build_sensor(config, &mut context);
            let configured = built.map_err(|fault| fault.prefixed(format!("[sensors.{name}]")))?;
            // Two sensors on one chip could consume each other's data, or count its power twice.
            if let Some(hardware) = configured.sensor.hardware_id()
                && let Some(earlier) = name_by_hardware.insert(hardware, name.clone())
            {
                return Err(same_chip_fault(&earlier, &name));
            }
            sensors.push(configured);
        }
        Ok(sensors)
    }

    fn build_sensor(
        &self,
        config: CommonKeys,
        context: &mut OpenContext,
    ) -> Result<ConfiguredSensor, Fault> {
        let allowed = [&config.kind.own_keys(), keys_of::<CommonKeys>()].concat();
        let mut given = self.sensors.get(context.sensor_name).into_iter().flat_map(BTreeMap::keys);
        if let Some(SensorKey(key)) = given.find(|SensorKey(key)| !allowed.contains(key)) {
            let message = format!("the kind `{}` has no key `{key}`", config.kind.name);
            return Err(Fault::new(message, format!("its keys are {}", allowed.join(", "))));
        }
        let sensor = (config.kind.open)(context)?; // This only checks keys and builds the sensor.
        let properties = ConfiguredProperties {
            name: context.sensor_name.into(),
            kind: config.kind.name.into(),
            scope: config.scope.unwrap_or(sensor.default_scope()),
            supply: config.supply,
            power_range: config.power_range.map(checked_range).transpose()?,
        };
        Ok(ConfiguredSensor { sensor, properties })
    }
}

fn checked_range([lowest, highest]: [Watts; 2]) -> Result<PowerRange, Fault> {
    if lowest < highest {
        return Ok(PowerRange { lowest_w: lowest.0, highest_w: highest.0 });
    }
    Err(Fault::new("`power_range` is empty", "give the lowest power first, then a higher one"))
}

fn kind_by_name<'de, D: Deserializer<'de>>(input: D) -> Result<&'static SensorKind, D::Error> {
    let name = String::deserialize(input)?;
    let kind = KINDS.iter().find(|kind| kind.name == name);
    kind.ok_or_else(|| D::Error::unknown_variant(&name, &KIND_NAMES))
}

impl<'de> Deserialize<'de> for SensorKey {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let name = String::deserialize(input)?;
        let key = SENSOR_KEYS.iter().copied().find(|key| *key == name);
        key.map(Self).ok_or_else(|| D::Error::unknown_field(&name, &SENSOR_KEYS))
    }
}

#[cfg(test)]
mod tests;
