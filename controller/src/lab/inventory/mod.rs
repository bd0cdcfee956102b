//! Reads the lab file: the hosts, their devices, and which sensor is wired to which device.
//!
//! A fleet is one DNS name with an agent at each of its IP addresses. If a device's `at` is
//! `FLEET/NAME`, it is a pool of the fleet's devices whose name or kind is `NAME` (`*` for all).

mod check;
mod fleet;
mod pool;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Deserializer};
use wattrig_analysis::notation::count_of;
use wattrig_proto::tls::{Credentials, Role};
use wattrig_records::{LabDeviceRecord, LabRecord};
use wattrig_types::Fault;
use wattrig_types::number::Whole;
use wattrig_types::text::{self, one_or_many, parse_toml};

use crate::lab::concurrency::run_concurrently;
use crate::lab::host::Host;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Lab {
    /// The path of the file with the controller's certificate and key. It is used for all hosts.
    pub(crate) tls: Option<PathBuf>,
    /// The content of `tls` for each host or fleet. An embedded host's entry is generated instead.
    #[serde(skip)]
    pub credentials: BTreeMap<String, Credentials>,
    /// The hosts whose agents are children of this process.
    #[serde(skip)]
    pub embedded: BTreeSet<String>,
    /// Each agent's `host:port`.
    pub hosts: BTreeMap<String, String>,
    /// Each fleet's `name:port`. Its agents are added to `hosts` as `FLEET@HOST` (hostname or IP).
    pub(crate) fleets: BTreeMap<String, String>,
    pub devices: BTreeMap<String, DeviceEntry>,
    /// The names of each pool's devices. A pool or a device that cannot be found has a fault here.
    #[serde(skip)]
    pools: BTreeMap<String, Result<Vec<String>, Fault>>,
    /// The sensors of each device that is not in `devices` because its host, or a sensor's, was
    /// not found in a fleet. Such a device may be a bystander.
    #[serde(skip)]
    pub(crate) sensors_of_unlocated: BTreeMap<String, Vec<Address>>,
}

/// A table `[devices.NAME]` of the lab file: where a device is, and which sensors measure it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeviceEntry {
    pub at: Address,
    #[serde(default, rename = "sensor", deserialize_with = "one_or_many_addresses")]
    pub sensors: Vec<Address>,
    /// The exact number of devices that the pool must have, if `at` names a fleet.
    count: Option<Whole<usize>>,
}

/// `host/name`: a device or a sensor, by the name that its agent gives it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Address {
    pub host: String,
    pub name: String,
}

impl Lab {
    /// Reads the file, and asks the agents of its fleets which devices they have.
    pub async fn open(path: &Path) -> Result<Self, Fault> {
        let mut lab = Self::parse_file(path)?;
        if let Some(file) = &lab.tls {
            let file = path.with_file_name("").join(file); // Relative to the lab file's folder.
            let credentials = Credentials::read(&file, Role::Controller)?;
            lab.credentials =
                lab.agents().map(|(name, _)| (name.clone(), credentials.clone())).collect();
        }
        let lookups = lab.fleets.keys().map(|name| fleet::find_members(lab.host(name)));
        let members = run_concurrently(lookups).await;
        lab.expand_fleets(&lab.fleets.keys().cloned().zip(members).collect());
        Ok(lab)
    }

    /// Reads and checks the file, but does not read its certificate or ask its fleets.
    pub(crate) fn parse_file(path: &Path) -> Result<Self, Fault> {
        let text = text::read(path, "give --lab the path of a TOML file")?;
        Self::parse(path, &text)
    }

    fn parse(path: &Path, text: &str) -> Result<Self, Fault> {
        let lab: Self = parse_toml(path, text)?;
        lab.check().map_err(|fault| fault.prefixed(path.display()))?;
        Ok(lab)
    }

    /// Returns the name and the `host:port` of each host and each fleet.
    pub fn agents(&self) -> impl Iterator<Item = (&String, &String)> {
        self.hosts.iter().chain(&self.fleets)
    }

    /// Returns `FLEET` if `host` is `FLEET` or `FLEET@HOST`, and the lab has that fleet.
    pub(crate) fn fleet_of<'a>(&self, host: &'a str) -> Option<&'a str> {
        host.split('@').next().filter(|name| self.fleets.contains_key(*name))
    }

    pub fn device_and_pool_names(&self) -> impl Iterator<Item = &String> {
        self.pools.keys().chain(self.devices.keys())
    }

    /// Returns whether `name` is a pool, a device, or a possible member of a pool with a fault.
    pub fn has(&self, name: &str) -> bool {
        self.pools.contains_key(name)
            || self.devices.contains_key(name)
            || self.members(name).is_err()
    }

    /// Returns the sorted names of the file's `[devices]` tables. A pool's members are left out.
    pub(crate) fn names_without_pool_members(&self) -> impl Iterator<Item = &String> {
        let names = self.device_and_pool_names().filter(|name| self.pool_of(name).is_none());
        BTreeSet::from_iter(names).into_iter()
    }

    /// Returns the pool `POOL`, if `name` starts with `POOL@`. Its members have such names.
    fn pool_of(&self, name: &str) -> Option<&Result<Vec<String>, Fault>> {
        prefixes_before_at_sign(name).find_map(|prefix| self.pools.get(prefix))
    }

    /// Returns the names of the devices in the pool `name`, or just `name` if it is not a pool.
    pub(crate) fn members(&self, name: &str) -> Result<Vec<String>, Fault> {
        match (self.pools.get(name), self.pool_of(name)) {
            (Some(pool), _) => pool.clone(),
            // The pool has a fault, so `name` may be a device on a host that is down.
            (_, Some(Err(fault))) if !self.devices.contains_key(name) => Err(fault.clone()),
            _ => Ok(vec![name.into()]),
        }
    }

    /// Returns the name that the results give to the devices and pools in `names`. It includes the
    /// size of each pool, because a fleet may grow or shrink.
    pub(crate) fn target_name(&self, names: &[String]) -> String {
        let mut labels = names.iter().map(|name| match self.pools.get(name) {
            Some(Ok(members)) => format!("{name} ({})", count_of(members.len(), "device")),
            _ => name.clone(),
        });
        labels.join(",")
    }

    /// Returns how to reach a host or a fleet. Panics if the lab has none called `name`.
    pub(crate) fn host(&self, name: &str) -> Host {
        Host {
            name: name.into(),
            address: self.hosts.get(name).unwrap_or_else(|| &self.fleets[name]).clone(),
            tls: self.credentials.get(name).cloned(),
            is_embedded: self.embedded.contains(name),
        }
    }

    /// Returns a copy of the lab whose only device is `name`, wired to `sensors`.
    pub(crate) fn with_only_device(&self, name: &str, sensors: Vec<Address>) -> Self {
        let entry = DeviceEntry::new(self.devices[name].at.clone(), sensors);
        Self { devices: [(name.into(), entry)].into(), ..self.clone() }
    }

    pub(crate) fn record(&self) -> LabRecord {
        let devices = self.devices.iter().map(|(name, entry)| {
            let sensors = entry.sensors.iter().map(Address::to_string).collect();
            (name.clone(), LabDeviceRecord { at: entry.at.to_string(), sensors })
        });
        let pools =
            self.pools.iter().filter_map(|(name, pool)| Some((name.clone(), pool.clone().ok()?)));
        LabRecord {
            hosts: self.hosts.clone(),
            devices: devices.collect(),
            pools: pools.collect(),
            ..LabRecord::default()
        }
    }
}

impl DeviceEntry {
    pub fn new(at: Address, sensors: Vec<Address>) -> Self {
        Self { at, sensors, count: None }
    }
}

impl TryFrom<String> for Address {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        match text.split_once('/').map(|(host, name)| (host.trim(), name.trim())) {
            Some((host, name)) if !host.is_empty() && !name.is_empty() => {
                Ok(Self { host: host.into(), name: name.into() })
            }
            _ => Err(format!("`{text}` is not a host and a name, such as \"pi4/tflite\"")),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.name)
    }
}

/// Returns each prefix of `name` that an `@` follows. For `a@b@c` these are `a` and `a@b`.
fn prefixes_before_at_sign(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('@').map(|(position, _)| &name[..position])
}

fn one_or_many_addresses<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Address>, D::Error> {
    let addresses = one_or_many(input)?.into_iter().map(Address::try_from);
    addresses.collect::<Result<_, _>>().map_err(serde::de::Error::custom)
}
