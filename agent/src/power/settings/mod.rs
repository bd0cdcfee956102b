//! A power agent's configuration: its own keys, and the keys that all sensors share.
//! `docs/configuration.md` and `docs/sensors.md` describe each key.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::LazyLock;

use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use wattrig_types::number::Whole;
use wattrig_types::{Fault, PowerRange, Scope, TimeSpan, Watts};

use super::claims::same_chip_fault;
use super::config::{OpenContext, SensorTable, SharedObjects, keys_of};
use super::feed::{DEFAULT_CAPACITY, SensorLabels};
use super::kinds::KINDS;
use super::sensor::{Sensor, SensorKind};
use crate::layers::{ConfigFile, Flags, Variable};

/// Each key that an environment variable can set.
const VARIABLES: &[Variable] = &[
    Variable::Value("listen"),
    Variable::Value("insecure"),
    Variable::Path("tls"),
    Variable::Value("buffer_readings"),
    Variable::Path("system_root"),
    Variable::Value("simulated_clock_offset"),
];

static KIND_NAMES: LazyLock<Vec<&str>> =
    LazyLock::new(|| KINDS.iter().map(|kind| kind.name).collect());

/// Every key that some kind of sensor takes, sorted.
static SENSOR_KEYS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let mut keys = shared_keys().to_vec();
    keys.extend(KINDS.iter().flat_map(SensorKind::own_keys));
    keys.sort_unstable();
    keys.dedup();
    keys
});

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    pub listen: SocketAddr,
    /// Allows the agent to listen beyond loopback without TLS.
    pub insecure: bool,
    /// The PEM file with the host's key and certificate.
    pub tls: Option<PathBuf>,
    /// How many readings the agent keeps for each sensor.
    pub buffer_readings: Whole<NonZeroUsize>,
    /// The folder that contains `sys`.
    system_root: PathBuf,
    /// How far the agent's clock is set ahead, to simulate another host.
    pub simulated_clock_offset: TimeSpan,
    /// The keys in each sensor's table. The sensor's own module reads their values.
    sensors: BTreeMap<String, BTreeMap<SensorKey, IgnoredAny>>,
}

/// The keys that every kind of sensor takes.
#[derive(Deserialize)]
struct SharedConfig {
    #[serde(deserialize_with = "kind_by_name")]
    kind: &'static SensorKind,
    scope: Option<Scope>,
    supply: Option<String>,
    power_range: Option<[Watts; 2]>,
}

/// A key that some kind of sensor takes. Deserializing any other key fails.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SensorKey(&'static str);

/// A sensor whose keys have been checked.
pub(super) struct ConfiguredSensor {
    pub sensor: Box<dyn Sensor>,
    pub labels: SensorLabels,
}

/// Returns the keys that every kind of sensor takes.
pub fn shared_keys() -> &'static [&'static str] {
    keys_of::<SharedConfig>()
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
        let mut settings: Self = flags.layer_over(file, VARIABLES)?;
        flags.resolve(&mut settings.system_root);
        if let Some(tls) = &mut settings.tls {
            flags.resolve(tls);
        }
        Ok(settings)
    }

    /// Checks and builds each sensor of the file. No hardware is touched.
    pub fn open_sensors(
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
        let mut shared_objects = SharedObjects::new();
        let mut name_by_hardware = BTreeMap::new();
        for table in &SensorTable::all_in(file)? {
            let config: SharedConfig = table.parse()?;
            let mut context = OpenContext {
                table,
                kind_name: config.kind.name,
                system_root: &self.system_root,
                flags,
                shared_objects: &mut shared_objects,
            };
            let configured = self
                .open_sensor(config, &mut context)
                .map_err(|fault| fault.within(format!("[sensors.{}]", table.name)))?;
            // Two sensors on one chip could take each other's results, and a pool of devices would
            // count the power twice.
            if let Some(hardware) = configured.sensor.hardware_id()
                && let Some(earlier) = name_by_hardware.insert(hardware, table.name.clone())
            {
                return Err(same_chip_fault(&earlier, &table.name));
            }
            sensors.push(configured);
        }
        Ok(sensors)
    }

    fn open_sensor(
        &self,
        config: SharedConfig,
        context: &mut OpenContext,
    ) -> Result<ConfiguredSensor, Fault> {
        let name = context.table.name.clone();
        self.refuse_keys_of_other_kinds(&name, config.kind)?;
        let sensor = (config.kind.open)(context)?;
        let labels = SensorLabels {
            name,
            kind: config.kind.name.into(),
            scope: config.scope.unwrap_or(sensor.default_scope()),
            supply: config.supply,
            power_range: config.power_range.map(checked_range).transpose()?,
        };
        Ok(ConfiguredSensor { sensor, labels })
    }

    fn refuse_keys_of_other_kinds(&self, sensor: &str, kind: &SensorKind) -> Result<(), Fault> {
        let allowed = [&kind.own_keys(), shared_keys()].concat();
        let mut given = self.sensors.get(sensor).into_iter().flat_map(BTreeMap::keys);
        match given.find(|SensorKey(key)| !allowed.contains(key)) {
            Some(SensorKey(key)) => Err(Fault::new(
                format!("the kind `{}` has no key `{key}`", kind.name),
                format!("its keys are {}", allowed.join(", ")),
            )),
            None => Ok(()),
        }
    }
}

fn checked_range([lowest, highest]: [Watts; 2]) -> Result<PowerRange, Fault> {
    if lowest < highest {
        return Ok(PowerRange { lowest_w: lowest.0, highest_w: highest.0 });
    }
    Err(Fault::new("`power_range` is empty", "give the lowest power first"))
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
