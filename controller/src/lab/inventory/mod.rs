//! The lab: its hosts, their devices, and which sensor is wired to which device.

mod check;
mod fleet;
mod pool;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer};
use wattrig_analysis::notation::counted;
use wattrig_proto::tls::{Credentials, Role};
use wattrig_records::{LabRecord, PlacementRecord};
use wattrig_types::Fault;
use wattrig_types::number::Whole;
use wattrig_types::text::{self, one_or_many, parse_toml};

use crate::lab::concurrency::join_in_order;
use crate::lab::host::Host;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Lab {
    /// The controller's certificate, for all the file's hosts.
    tls: Option<PathBuf>,
    /// For each host or fleet that is reached through TLS.
    #[serde(skip)]
    pub credentials: BTreeMap<String, Credentials>,
    /// The hosts whose agents are children of this process.
    #[serde(skip)]
    pub embedded: BTreeSet<String>,
    /// Each agent's `host:port`.
    pub hosts: BTreeMap<String, String>,
    /// For each, a `name:port` with an agent at every address. They join the hosts as `FLEET@HOST`.
    pub(crate) fleets: BTreeMap<String, String>,
    pub devices: BTreeMap<String, Placement>,
    /// The file's devices that a fleet has made into several, or that a fleet cannot supply.
    #[serde(skip)]
    pools: BTreeMap<String, Result<Vec<String>, Fault>>,
    /// The sensors of each device whose host cannot be found. It may draw power all the same.
    #[serde(skip)]
    pub(crate) unplaced: BTreeMap<String, Vec<Address>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Placement {
    pub at: Address,
    #[serde(default, rename = "sensor", deserialize_with = "addresses")]
    pub sensors: Vec<Address>,
    /// How many devices a fleet must supply.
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
    /// Reads the file, and asks its fleets what they have.
    pub async fn open(path: &Path) -> Result<Self, Fault> {
        let mut lab = Self::read_alone(path)?;
        if let Some(file) = &lab.tls {
            let credentials =
                Credentials::read(&path.with_file_name("").join(file), Role::Controller)?;
            lab.credentials =
                lab.agents().map(|(name, _)| (name.clone(), credentials.clone())).collect();
        }
        let members =
            join_in_order(lab.fleets.keys().map(|name| fleet::members(lab.host(name)))).await;
        lab.enlist(&lab.fleets.keys().cloned().zip(members).collect());
        Ok(lab)
    }

    /// Without its certificate, and with its fleets unasked.
    pub(crate) fn read_alone(path: &Path) -> Result<Self, Fault> {
        let text = text::read(path, "give --lab the path of a TOML file")?;
        Self::parse(path, &text)
    }

    fn parse(path: &Path, text: &str) -> Result<Self, Fault> {
        let lab: Self = parse_toml(path, text)?;
        lab.check().map_err(|fault| fault.within(path.display()))?;
        Ok(lab)
    }

    /// The hosts and the fleets, with their addresses.
    pub fn agents(&self) -> impl Iterator<Item = (&String, &String)> {
        self.hosts.iter().chain(&self.fleets)
    }

    /// The fleet that `FLEET` or `FLEET@HOST` names.
    pub(crate) fn fleet_of<'a>(&self, host: &'a str) -> Option<&'a str> {
        host.split('@').next().filter(|name| self.fleets.contains_key(*name))
    }

    /// All that a target can name.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.pools.keys().chain(self.devices.keys())
    }

    pub fn has(&self, name: &str) -> bool {
        self.pools.contains_key(name)
            || self.devices.contains_key(name)
            || self.members(name).is_err()
    }

    /// The devices as the file has them, by name.
    pub(crate) fn entries(&self) -> impl Iterator<Item = &String> {
        BTreeSet::from_iter(self.names().filter(|name| self.pool_of(name).is_none())).into_iter()
    }

    /// The one that `POOL@HOST…` is a part of.
    fn pool_of(&self, name: &str) -> Option<&Result<Vec<String>, Fault>> {
        name.match_indices('@').find_map(|(at, _)| self.pools.get(&name[..at]))
    }

    /// The devices of a pool; for any other name, that name.
    pub(crate) fn members(&self, name: &str) -> Result<Vec<String>, Fault> {
        match (self.pools.get(name), self.pool_of(name)) {
            (Some(pool), _) => pool.clone(),
            // It may be on the host that is down.
            (_, Some(Err(fault))) if !self.devices.contains_key(name) => Err(fault.clone()),
            _ => Ok(vec![name.into()]),
        }
    }

    /// What results call the target of these names. A fleet's size may change, so it is told.
    pub(crate) fn label(&self, names: &[String]) -> String {
        let label = |name: &String| match self.pools.get(name) {
            Some(Ok(members)) => format!("{name} ({})", counted(members.len(), "device")),
            _ => name.clone(),
        };
        Vec::from_iter(names.iter().map(label)).join(",")
    }

    pub(crate) fn uses_tls(&self) -> bool {
        self.tls.is_some()
    }

    /// `name` is one of its hosts or fleets.
    pub(crate) fn host(&self, name: &str) -> Host {
        let address = self.hosts.get(name).unwrap_or_else(|| &self.fleets[name]).clone();
        Host {
            name: name.into(),
            address,
            tls: self.credentials.get(name).cloned(),
            is_embedded: self.embedded.contains(name),
        }
    }

    /// With its hosts, and this device alone.
    pub(crate) fn with_only(&self, name: &str, sensors: Vec<Address>) -> Self {
        let placement = Placement::new(self.devices[name].at.clone(), sensors);
        Self { devices: [(name.into(), placement)].into(), ..self.clone() }
    }

    pub(crate) fn record(&self) -> LabRecord {
        let placement = |device: &Placement| PlacementRecord {
            at: device.at.to_string(),
            sensors: device.sensors.iter().map(Address::to_string).collect(),
        };
        let devices = self.devices.iter().map(|(name, device)| (name.clone(), placement(device)));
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

impl Placement {
    pub fn new(at: Address, sensors: Vec<Address>) -> Self {
        Self { at, sensors, count: None }
    }

    fn addresses(&self) -> impl Iterator<Item = &Address> {
        [&self.at].into_iter().chain(&self.sensors)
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

fn addresses<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Address>, D::Error> {
    let addresses = one_or_many(input)?.into_iter().map(Address::try_from);
    addresses.collect::<Result<_, _>>().map_err(serde::de::Error::custom)
}
