//! Finds a target in the lab. A target is the device, or the pool of devices, that is measured,
//! together with the power sensors that are wired to it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use wattrig_analysis::notation::tag_simulated;
use wattrig_proto::v1;
use wattrig_records::{HostRecord, SensorRecord};
use wattrig_types::text::suggest;
use wattrig_types::{DeviceKind, Fault};

use crate::lab::concurrency::run_concurrently;
use crate::lab::host::{DescribedDevice, Host, host_record};
use crate::lab::inventory::{Address, Lab};
use crate::lab::links::Links;

pub(crate) struct Target {
    pub label: String, // The name of the target in the results.
    pub devices: Vec<Device>,
    /// The devices' sensors. A sensor that several devices share is listed once.
    pub sensors: Vec<Sensor>,
    pub bystanders: Vec<Bystander>,
    pub hosts: BTreeMap<String, HostRecord>,
    /// The bytes of memory that each host has available, or 0 if its agent does not say.
    pub free_memory: BTreeMap<String, u64>,
    /// How long all hosts took to describe themselves. It is written to MLPerf's log.
    pub hosts_reply_time: Duration,
    pub links: Links, // Which connections to the devices' hosts have a slow round trip.
}

pub(crate) struct Device {
    pub name: String, // The lab's name for the device.
    pub host: Host,
    /// The agent's description of the device. `agent_info.name` is the agent's name for it.
    pub agent_info: v1::Device,
    pub sensors: Vec<Address>,
    /// The capacity of the agent's cache of models and samples, or 0 if the agent does not say.
    pub cache_bytes: u64,
}

#[derive(Clone)]
pub(crate) struct Sensor {
    pub host: Host,
    /// The agent's name for the sensor. `record.name` is the lab's name, `host/name`.
    pub name: String,
    pub record: SensorRecord,
    /// The ID of the agent process that gave `record.spec`. It changes if the agent restarts.
    pub agent_instance: u64,
}

/// A device outside the target that is wired to one of the target's sensors.
pub(crate) struct Bystander {
    pub name: String, // The lab's name for the device.
    pub name_on_agent: String,
    pub host: Host,
}

impl Target {
    /// Asks the agents about the devices and pools in `names`, which together form one target.
    pub async fn find(lab: &Lab, names: &[String]) -> Result<Self, Fault> {
        let devices = find_devices(lab, names).await?;
        let sensor_addresses = devices.iter().flat_map(|device| &device.sensors).collect();
        let bystanders = Bystander::find_all(lab, &devices, &sensor_addresses).await;
        let mut sensors = Vec::new();
        for address in sensor_addresses {
            sensors.push(Sensor::find(lab, address, &bystanders).await?);
        }
        let all_hosts = hosts_of(&devices, &sensors).cloned();
        for checked in run_concurrently(all_hosts.map(Host::check_name_leads_to_one_agent)).await {
            checked?; // Fails if a host's DNS name leads to several agents.
        }
        let start = Instant::now();
        let descriptions = describe_hosts(hosts_of(&devices, &sensors).collect()).await?;
        let describe_time = start.elapsed();
        let mut free_memory = BTreeMap::new();
        let mut hosts = BTreeMap::new();
        for (name, info) in descriptions {
            free_memory.insert(name.clone(), info.memory_available_bytes);
            hosts.insert(name, host_record(info));
        }
        let links = Links::measure(hosts_of(&devices, &[]).cloned().collect()).await;
        let label = lab.target_name(names);
        Ok(Self {
            label,
            devices,
            sensors,
            bystanders,
            hosts,
            free_memory,
            hosts_reply_time: describe_time,
            links,
        })
    }

    /// Fails if a device has changed its kind since the target was found. That can happen when an
    /// agent restarts with another configuration.
    pub async fn check_device_kinds_unchanged(&self) -> Result<(), Fault> {
        for Device { name, host, agent_info: before, .. } in &self.devices {
            let now = host.describe_device(&before.name).await?.device;
            if now.kind != before.kind || now.simulated != before.simulated {
                let before = tag_simulated(&before.kind, before.simulated);
                let now = tag_simulated(&now.kind, now.simulated);
                let message =
                    format!("the device `{name}` was {before} at the start, and is {now}");
                let help = "restore its agent's earlier configuration; `wattrig run --resume` then \
                            makes the missing runs";
                return Err(Fault::new(message, help));
            }
        }
        Ok(())
    }

    /// Asks the hosts to describe themselves again. A host that does not answer is no error: a run
    /// without its power agent loses only the power metrics. That host keeps its old description.
    pub async fn current_hosts(&self) -> BTreeMap<String, HostRecord> {
        let mut records = self.hosts.clone();
        for host in self.all_hosts() {
            if let Ok(info) = host.describe().await {
                records.insert(host.name.clone(), host_record(info));
            }
        }
        records
    }

    pub fn all_hosts(&self) -> impl Iterator<Item = &Host> {
        hosts_of(&self.devices, &self.sensors)
    }

    pub fn device_hosts(&self) -> impl Iterator<Item = &Host> {
        hosts_of(&self.devices, &[])
    }

    /// Returns the agent's names for the target's devices on `host`.
    pub fn device_names_on(&self, host: &Host) -> Vec<String> {
        let on_host = self.devices.iter().filter(|device| device.host.name == host.name);
        on_host.map(|device| device.agent_info.name.clone()).collect()
    }

    pub fn is_simulated(&self) -> bool {
        self.has_simulated_device()
            || self.sensors.iter().any(|sensor| sensor.record.spec.simulated)
    }

    /// Returns whether any device of the target is of the kind `kind`, such as "coral".
    pub fn has_kind(&self, kind: &str) -> bool {
        self.devices.iter().any(|device| device.agent_info.kind == kind)
    }

    pub fn has_simulated_device(&self) -> bool {
        self.devices.iter().any(|device| device.agent_info.simulated)
    }
}

/// Finds the named devices, and the members of the named pools. Each must be available.
async fn find_devices(lab: &Lab, names: &[String]) -> Result<Vec<Device>, Fault> {
    let members: Result<Vec<_>, _> = names.iter().map(|name| lab.members(name)).collect();
    let mut devices = Vec::<Device>::new();
    for name in &members?.concat() {
        let device = Device::find(lab, name).await?;
        if let Some(fault) = &device.agent_info.unavailable {
            return Err(Fault::from(fault.clone()).prefixed(format!("device `{name}`")));
        }
        if let Some(duplicate) = devices.iter().find(|other| other.is_same_hardware(&device)) {
            let message = format!("`{}` and `{name}` are the same device", duplicate.name);
            return Err(Fault::new(message, "name each device once in a pool"));
        }
        devices.push(device);
    }
    Ok(devices)
}

/// Returns each host of the devices and the sensors once, in the order of the hosts' names.
fn hosts_of<'a>(devices: &'a [Device], sensors: &'a [Sensor]) -> impl Iterator<Item = &'a Host> {
    let device_hosts = devices.iter().map(|device| &device.host);
    let hosts = device_hosts.chain(sensors.iter().map(|sensor| &sensor.host));
    BTreeMap::from_iter(hosts.map(|host| (&host.name, host))).into_values()
}

async fn describe_hosts(hosts: Vec<&Host>) -> Result<BTreeMap<String, v1::HostInfo>, Fault> {
    let mut descriptions = BTreeMap::new();
    let mut names_by_agent = BTreeMap::new();
    for host in hosts {
        let info = host.describe().await?;
        // `instance` is an agent's id. If two hosts were one agent, its sensors could count twice.
        if let Some(other) = names_by_agent.insert(info.instance, &host.name) {
            let message = format!("the hosts `{other}` and `{}` are the same agent", host.name);
            return Err(Fault::new(message, "give each agent one name in the lab file"));
        }
        descriptions.insert(host.name.clone(), info);
    }
    Ok(descriptions)
}

impl Device {
    /// Returns whether the device is a USB accelerator, real or simulated.
    pub fn is_stick(&self) -> bool {
        self.agent_info.kind.parse().is_ok_and(DeviceKind::is_stick)
    }

    pub async fn find(lab: &Lab, name: &str) -> Result<Self, Fault> {
        // The lab's entry has the device's address (`at`) and the sensors that are wired to it.
        let lab_entry = lab.devices.get(name).ok_or_else(|| {
            let help = suggest(name, lab.devices.keys().map(String::as_str));
            Fault::new(format!("the lab has no device `{name}`"), help)
        })?;
        let host = lab.host(&lab_entry.at.host);
        let DescribedDevice { device, cache_bytes } =
            host.describe_device(&lab_entry.at.name).await?;
        let sensors = lab_entry.sensors.clone();
        Ok(Self { name: name.into(), host, agent_info: device, sensors, cache_bytes })
    }

    pub async fn find_or_first_in_pool(lab: &Lab, name: &str) -> Result<Self, Fault> {
        Self::find(lab, &lab.members(name)?[0]).await
    }

    pub fn is_kind(&self, kind: DeviceKind) -> bool {
        self.agent_info.kind == kind.to_string()
    }

    fn is_same_hardware(&self, other: &Self) -> bool {
        self.host.name == other.host.name && self.id_on_host() == other.id_on_host()
    }

    /// Returns the agent's name for the device. For a real stick it returns the USB port, because
    /// several names, such as `coral` and `coral:2-1`, can mean the same stick.
    fn id_on_host(&self) -> &str {
        match &self.agent_info.link {
            Some(link) if !self.agent_info.simulated => &link.port,
            _ => &self.agent_info.name,
        }
    }
}

impl Sensor {
    async fn find(lab: &Lab, address: &Address, bystanders: &[Bystander]) -> Result<Self, Fault> {
        let names = bystanders.iter().map(|bystander| &bystander.name);
        let located = names.filter(|name| lab.devices[*name].sensors.contains(address));
        // A device may draw power even if the search for its host among a fleet's hosts failed.
        let unlocated =
            lab.sensors_of_unlocated.iter().filter(|(_, sensors)| sensors.contains(address));
        let record = SensorRecord {
            name: address.to_string(),
            host: address.host.clone(),
            bystanders: located.chain(unlocated.map(|(name, _)| name)).cloned().collect(),
            spec: Default::default(),
        };
        let host = lab.host(&address.host);
        let mut sensor = Self { host, name: address.name.clone(), record, agent_instance: 0 };
        match sensor.refresh().await? {
            // Only a slow I2C bus is an error here. After another fault, the sensor may recover.
            Some(fault) if fault.has_code(Fault::BUS_TOO_SLOW) => {
                Err(fault.prefixed(format!("sensor `{address}`")))
            }
            _ => Ok(sensor),
        }
    }

    /// Updates `record` from the agent's description. Returns `Ok(Some(fault))` if the agent
    /// answers, but says that the sensor gives no readings.
    pub async fn refresh(&mut self) -> Result<Option<Fault>, Fault> {
        // The ID is read first, so that a restart between the two calls is noticed later.
        self.agent_instance = self.host.describe().await?.instance;
        let sensor = self.host.describe_sensor(&self.name).await?;
        let fault = sensor.fault.clone().map(Into::into);
        self.record.spec = sensor.into();
        Ok(fault)
    }
}

impl Bystander {
    async fn find_all(lab: &Lab, target: &[Device], sensors: &BTreeSet<&Address>) -> Vec<Self> {
        let mut bystanders = Vec::new();
        for (name, lab_entry) in &lab.devices {
            if !lab_entry.sensors.iter().any(|sensor| sensors.contains(sensor)) {
                continue;
            }
            // Skip unavailable devices, and the target's own. Keep a device for which `find` fails,
            // because it may still draw power.
            if let Ok(other) = Device::find(lab, name).await
                && (other.agent_info.unavailable.is_some()
                    || target.iter().any(|device| device.is_same_hardware(&other)))
            {
                continue;
            }
            let host = lab.host(&lab_entry.at.host);
            let name_on_agent = lab_entry.at.name.clone();
            bystanders.push(Self { name: name.clone(), name_on_agent, host });
        }
        bystanders
    }
}
