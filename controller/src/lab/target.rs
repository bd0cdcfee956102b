//! A target: the devices that are measured together, and their sensors, as their agents
//! describe them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use wattrig_analysis::notation::marked;
use wattrig_proto::v1;
use wattrig_records::{HostRecord, SensorRecord};
use wattrig_types::text::one_of;
use wattrig_types::{DeviceKind, Fault};

use crate::lab::concurrency::join_in_order;
use crate::lab::host::{Host, host_record};
use crate::lab::inventory::{Address, Lab};
use crate::lab::links::Links;

pub(crate) struct Target {
    /// What results call it.
    pub label: String,
    pub devices: Vec<Device>,
    /// Each once, however many of the devices share it.
    pub sensors: Vec<Sensor>,
    pub sensor_sharers: Vec<SensorSharer>,
    pub hosts: BTreeMap<String, HostRecord>,
    /// The bytes of memory that each host has available, or 0.
    pub memory: BTreeMap<String, u64>,
    /// How long the hosts took to describe themselves.
    pub describe_time: Duration,
    /// To the hosts of its devices.
    pub links: Links,
}

pub(crate) struct Device {
    /// The lab's name for it.
    pub name: String,
    pub host: Host,
    /// The agent's description, with the agent's name for it.
    pub described: v1::Device,
    pub sensors: Vec<Address>,
    /// The size of its agent's cache, or 0.
    pub cache_bytes: u64,
}

#[derive(Clone)]
pub(crate) struct Sensor {
    pub host: Host,
    /// The agent's name for it.
    pub name: String,
    pub record: SensorRecord,
}

/// A device outside the target that is wired to one of its sensors.
pub(crate) struct SensorSharer {
    /// The lab's name for it, and its agent's.
    pub name: String,
    pub name_there: String,
    pub host: Host,
}

impl Target {
    pub async fn find(lab: &Lab, names: &[String]) -> Result<Self, Fault> {
        let mut devices = Vec::<Device>::new();
        let members: Result<Vec<_>, _> = names.iter().map(|name| lab.members(name)).collect();
        for name in &members?.concat() {
            let device = Device::find(lab, name).await?;
            if let Some(fault) = &device.described.unavailable {
                return Err(Fault::from(fault.clone()).within(format!("device `{name}`")));
            }
            if let Some(twin) = devices.iter().find(|other| other.place() == device.place()) {
                let message = format!("`{}` and `{name}` are the same device", twin.name);
                return Err(Fault::new(message, "name each device once in a pool"));
            }
            devices.push(device);
        }
        let wired: BTreeSet<&Address> = devices.iter().flat_map(|device| &device.sensors).collect();
        let sensor_sharers = SensorSharer::find_all(lab, &devices, &wired).await;
        let mut sensors = Vec::new();
        for address in wired {
            sensors.push(Sensor::find(lab, address, &sensor_sharers).await?);
        }
        let hosts = hosts_of(&devices, &sensors).into_values().cloned();
        join_in_order(hosts.map(Host::check_is_one_agent))
            .await
            .into_iter()
            .collect::<Result<(), _>>()?;
        let start = Instant::now();
        let described = describe(hosts_of(&devices, &sensors)).await?;
        let describe_time = start.elapsed();
        let memory = described
            .iter()
            .map(|(name, info)| (name.clone(), info.memory_available_bytes))
            .collect();
        let hosts = described.into_iter().map(|(name, info)| (name, host_record(info))).collect();
        let links = Links::measure(hosts_of(&devices, &[]).into_values().cloned().collect()).await;
        let label = lab.label(names);
        Ok(Self { label, devices, sensors, sensor_sharers, hosts, memory, describe_time, links })
    }

    /// An agent may have been set up anew since the target was found. Fails if a name now stands for
    /// another device, and gives the hosts as they are now.
    pub async fn confirm(&self) -> Result<BTreeMap<String, HostRecord>, Fault> {
        for Device { name, host, described: was, .. } in &self.devices {
            let (is, _) = host.device(&was.name).await?;
            if (&is.kind, is.simulated) != (&was.kind, was.simulated) {
                let [was, is] = [was, &is].map(|device| marked(&device.kind, device.simulated));
                return Err(Fault::new(
                    format!("the device `{name}` was {was} at the start, and is {is}"),
                    "put its agent's configuration back; `wattrig run --resume` then makes the runs that a study lacks",
                ));
            }
        }
        let mut records = self.hosts.clone();
        for (name, host) in hosts_of(&self.devices, &self.sensors) {
            // A power agent that is down costs a run only its power.
            if let Ok(info) = host.describe().await {
                records.insert(name.clone(), host_record(info));
            }
        }
        Ok(records)
    }

    /// Each host that has some of its devices, with that agent's names for them.
    pub fn by_host(&self) -> impl Iterator<Item = (&Host, Vec<String>)> {
        hosts_of(&self.devices, &[]).into_values().map(|host| {
            let there = self.devices.iter().filter(|device| device.host.name == host.name);
            (host, there.map(|device| device.described.name.clone()).collect())
        })
    }

    pub fn is_simulated(&self) -> bool {
        self.has_simulated_device() || self.sensors.iter().any(|s| s.record.spec.simulated)
    }

    pub fn has_kind(&self, kind: &str) -> bool {
        self.devices.iter().any(|device| device.described.kind == kind)
    }

    pub fn has_simulated_device(&self) -> bool {
        self.devices.iter().any(|device| device.described.simulated)
    }
}

fn hosts_of<'a>(devices: &'a [Device], sensors: &'a [Sensor]) -> BTreeMap<&'a String, &'a Host> {
    let hosts = devices.iter().map(|d| &d.host).chain(sensors.iter().map(|s| &s.host));
    hosts.map(|host| (&host.name, host)).collect()
}

async fn describe(
    hosts: BTreeMap<&String, &Host>,
) -> Result<BTreeMap<String, v1::HostInfo>, Fault> {
    let (mut records, mut names) = (BTreeMap::new(), BTreeMap::new());
    for (name, host) in hosts {
        let info = host.describe().await?;
        // Under two names, one sensor would be counted twice.
        if let Some(twin) = names.insert(info.instance, name) {
            let message = format!("the hosts `{twin}` and `{name}` are the same agent");
            return Err(Fault::new(message, "give each agent one name in the lab file"));
        }
        records.insert(name.clone(), info);
    }
    Ok(records)
}

impl Device {
    /// Real or simulated.
    pub fn is_stick(&self) -> bool {
        self.described.kind.parse().is_ok_and(DeviceKind::is_stick)
    }

    pub async fn find(lab: &Lab, name: &str) -> Result<Self, Fault> {
        let placement = lab.devices.get(name).ok_or_else(|| {
            let help = one_of(name, lab.devices.keys().map(String::as_str));
            Fault::new(format!("the lab has no device `{name}`"), help)
        })?;
        let host = lab.host(&placement.at.host);
        let (described, cache_bytes) = host.device(&placement.at.name).await?;
        let sensors = placement.sensors.clone();
        Ok(Self { name: name.into(), host, described, sensors, cache_bytes })
    }

    /// Of a pool, the first.
    pub async fn first_of(lab: &Lab, name: &str) -> Result<Self, Fault> {
        Self::find(lab, &lab.members(name)?[0]).await
    }

    pub fn is(&self, kind: DeviceKind) -> bool {
        self.described.kind == kind.to_string()
    }

    /// One stick may have several names.
    fn place(&self) -> (&str, &str) {
        let real = self.described.link.as_ref().filter(|_| !self.described.simulated);
        (&self.host.name, real.map_or(&self.described.name, |link| &link.port))
    }
}

impl Sensor {
    async fn find(
        lab: &Lab,
        address: &Address,
        sensor_sharers: &[SensorSharer],
    ) -> Result<Self, Fault> {
        let wired =
            sensor_sharers.iter().filter(|one| lab.devices[&one.name].sensors.contains(address));
        let unplaced = lab.unplaced.iter().filter(|(_, sensors)| sensors.contains(address));
        let record = SensorRecord {
            name: address.to_string(),
            host: address.host.clone(),
            bystanders: wired
                .map(|one| &one.name)
                .chain(unplaced.map(|(name, _)| name))
                .cloned()
                .collect(),
            spec: Default::default(),
        };
        let mut sensor = Self { host: lab.host(&address.host), name: address.name.clone(), record };
        match sensor.refresh().await? {
            // Unlike a sensor that is unplugged, this one will not come back as it is set up.
            Some(fault) if fault.is(Fault::BUS_TOO_SLOW) => {
                Err(fault.within(format!("sensor `{address}`")))
            }
            _ => Ok(sensor),
        }
    }

    /// Takes its agent's description of it. Returns why it gives no readings, if it gives none.
    pub async fn refresh(&mut self) -> Result<Option<Fault>, Fault> {
        let sensor = self.host.sensor(&self.name).await?;
        let fault = sensor.fault.clone().map(Into::into);
        self.record.spec = sensor.into();
        Ok(fault)
    }
}

impl SensorSharer {
    async fn find_all(lab: &Lab, target: &[Device], wired: &BTreeSet<&Address>) -> Vec<Self> {
        let mut found = Vec::new();
        for (name, placement) in &lab.devices {
            if !placement.sensors.iter().any(|sensor| wired.contains(sensor)) {
                continue;
            }
            // One whose agent is down still draws power.
            let is_none = |other: Device| {
                other.described.unavailable.is_some()
                    || target.iter().any(|d| d.place() == other.place())
            };
            if !Device::find(lab, name).await.is_ok_and(is_none) {
                let (host, name_there) = (lab.host(&placement.at.host), placement.at.name.clone());
                found.push(Self { name: name.clone(), host, name_there });
            }
        }
        found
    }
}
