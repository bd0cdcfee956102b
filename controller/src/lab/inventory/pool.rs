//! Expands the fleets of a lab file. A fleet is a DNS name with the addresses of several agents.
//! Each becomes a host, `FLEET@HOST`. A device's key `at` is normally `HOST/NAME`. If it is
//! `FLEET/NAME`, the device becomes a pool of all the fleet's devices that match `NAME`. They are
//! called `POOL@HOST`, or `POOL@HOST/DEVICE` if their name on the agent is not exactly `NAME`.

use std::collections::{BTreeMap, HashSet};

use wattrig_analysis::notation::count_of;
use wattrig_proto::v1;
use wattrig_types::number::Whole;
use wattrig_types::text::suggest;
use wattrig_types::{DeviceKind, DeviceName, Fault};

use super::fleet::FleetMember;
use super::{Address, DeviceEntry, Lab};

/// This name matches every stick of an agent, and every device that the agent's file declares.
pub(super) const ALL_DEVICES: &str = "*";

/// The members of each fleet, or the reason why the fleet could not be looked up.
pub(super) type Fleets = BTreeMap<String, Result<Vec<FleetMember>, Fault>>;

impl Lab {
    /// Adds each member of a fleet to the hosts, and each matching device on it to the devices.
    pub(super) fn expand_fleets(&mut self, fleets: &Fleets) {
        for (fleet, members) in fleets {
            for member in members.iter().flatten() {
                let name = format!("{fleet}@{}", member.name);
                let host = self.host(fleet).at_address(member.address, name.clone());
                self.credentials.extend(host.tls.map(|tls| (name.clone(), tls))); // For TLS.
                self.hosts.insert(name, host.address);
            }
        }
        for (name, entry) in std::mem::take(&mut self.devices) {
            let pool = match fleets.get(&entry.at.host) {
                Some(Ok(members)) => self.add_pool(&name, &entry, members, fleets),
                _ => match self.add_device(&name, entry, None, fleets) {
                    Ok(()) => continue,
                    Err(fault) => Err(fault),
                },
            };
            let pool = pool.map_err(|fault| fault.prefixed(format!("device `{name}`")));
            self.pools.insert(name, pool); // A single device goes here only if it has a fault.
        }
    }

    /// Adds a pool's devices to the lab, and returns their names. It fails if their number is not
    /// the key `count` or a host is down, but still adds each device whose host is known.
    fn add_pool(
        &mut self,
        pool_name: &str,
        DeviceEntry { at, sensors, count }: &DeviceEntry,
        members: &[FleetMember],
        fleets: &Fleets,
    ) -> Result<Vec<String>, Fault> {
        let mut names = Vec::new();
        let mut first_fault = None;
        for member in members {
            let host = format!("{}@{}", at.host, member.name);
            let names_on_agent = match &member.devices {
                Ok(Some(devices)) => matching_devices(&at.name, devices),
                // The member is a power agent, so it lists no devices.
                Ok(None) => return Err(self.host(&host).wrong_agent_kind_fault()),
                // The host is down. Add its device anyway, since a shared sensor may measure it.
                Err(fault) => {
                    first_fault.get_or_insert(fault.clone());
                    vec![at.name.clone()]
                }
            };
            for device in names_on_agent {
                let suffix = if device == at.name { String::new() } else { format!("/{device}") };
                let name = format!("{pool_name}@{}{suffix}", member.name);
                let address = Address { host: host.clone(), name: device };
                let entry = DeviceEntry::new(address, sensors.clone());
                if let Err(fault) = self.add_device(&name, entry, Some(member), fleets) {
                    first_fault.get_or_insert(fault);
                }
                names.push(name);
            }
        }
        if let Some(fault) = first_fault {
            return Err(fault);
        }
        let hosts = count_of(members.len(), "host");
        match count.map(Whole::get) {
            _ if names.is_empty() => Err(Fault::new(
                format!("there is no `{at}` on the fleet's {hosts}"),
                "`wattrig doctor` lists what each host offers",
            )),
            Some(count) if count != names.len() => Err(Fault::new(
                format!("its `count` is {count}, but `{at}` finds {} on {hosts}", names.len()),
                "`wattrig doctor` lists the devices; reconnect any missing one, or correct `count`",
            )),
            _ => Ok(names),
        }
    }

    /// Adds one device to the lab. For a device of a pool, `device_host` is the member that has it.
    fn add_device(
        &mut self,
        name: &str,
        DeviceEntry { at, sensors, .. }: DeviceEntry,
        device_host: Option<&FleetMember>,
        fleets: &Fleets,
    ) -> Result<(), Fault> {
        let at = self.locate(at, device_host, fleets);
        let sensors: Vec<_> =
            sensors.into_iter().map(|sensor| self.locate(sensor, device_host, fleets)).collect();
        match (at, sensors.iter().cloned().collect()) {
            (Ok(at), Ok(sensors)) => {
                self.devices.insert(name.into(), DeviceEntry::new(at, sensors));
                Ok(())
            }
            (Err(fault), _) | (_, Err(fault)) => {
                // A host was not found. Keep the known sensors, as the device may be a bystander.
                let known_sensors = sensors.into_iter().flatten().collect();
                self.sensors_of_unlocated.insert(name.into(), known_sensors);
                Err(fault)
            }
        }
    }

    /// Returns `at` with its host part replaced by a key of `self.hosts`. A fleet's name without
    /// `@HOST` stands for the member that has the same IP address as `device_host`.
    fn locate(
        &self,
        at: Address,
        device_host: Option<&FleetMember>,
        fleets: &Fleets,
    ) -> Result<Address, Fault> {
        let Some(fleet) = self.fleet_of(&at.host) else { return Ok(at) };
        let members = fleets[fleet].as_ref().map_err(Fault::clone)?;
        let stated_member = at.host.split_once('@').map(|(_, name)| name.to_owned());
        let device_ip = device_host.map(|member| member.address.ip().to_string());
        let wanted = stated_member.clone().or(device_ip).unwrap_or_default();
        for member in members {
            if member.name == wanted || member.address.ip().to_string() == wanted {
                return Ok(Address { host: format!("{fleet}@{}", member.name), ..at });
            }
        }
        let message = format!("the fleet `{fleet}` has no agent at `{wanted}`, for `{at}`");
        if stated_member.is_none() {
            let help =
                "start a power agent on that host, or name a host in `sensor`, as FLEET@HOST/NAME";
            return Err(Fault::new(message, help));
        }
        // A member that is down has not reported its hostname, which may be `wanted`.
        if let Some(fault) = members.iter().find_map(|member| member.devices.as_ref().err()) {
            return Err(fault.clone().prefixed(format!("looking for `{}`", at.host)));
        }
        Err(Fault::new(message, suggest(&wanted, members.iter().map(|member| &*member.name))))
    }
}

/// Returns the agent's devices that match `pattern`: a name, a kind, or [`ALL_DEVICES`].
fn matching_devices(pattern: &str, listed: &[v1::Device]) -> Vec<String> {
    // An agent lists an entry named after each kind, such as `coral`, even if it has none of them.
    let present = listed.iter().filter(|device| device.name != device.kind);
    if present.clone().any(|device| device.name == pattern) {
        return vec![pattern.into()];
    }
    let mut seen_ports = HashSet::new();
    let mut names = Vec::new();
    for device in present.filter(|device| pattern == ALL_DEVICES || device.kind == pattern) {
        // A real stick that is named in the agent's file is listed again, under its USB port.
        if device.simulated || device.link.as_ref().is_none_or(|link| seen_ports.insert(&link.port))
        {
            names.push(device.name.clone());
        }
    }
    match pattern.parse().map(|name: DeviceName| name.kind) {
        Ok(DeviceKind::Stick(_) | DeviceKind::Command) | Err(_) => names,
        // Unlike sticks and commands, a kind such as `cpu` can be opened even if it is not listed.
        Ok(_) if names.is_empty() => vec![pattern.into()],
        Ok(_) => names,
    }
}
