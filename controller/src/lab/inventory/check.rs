//! Checks a lab file, without asking any host. A fleet's hosts are called `FLEET@HOST`. An entry
//! `[devices.POOL]` whose `at` names a whole fleet is a pool, with devices called `POOL@HOST`.

use wattrig_types::Fault;
use wattrig_types::number::Whole;
use wattrig_types::text::suggest;

use super::pool::ALL_DEVICES;
use super::{Address, DeviceEntry, Lab, prefixes_before_at_sign};
use crate::lab::host::strip_port;

impl Lab {
    pub(super) fn check(&self) -> Result<(), Fault> {
        if self.devices.is_empty() {
            let help = "add a table such as [devices.stick] with at = \"HOST/sim:coral\"";
            return Err(Fault::new("the lab has no devices", help));
        }
        for (name, address) in self.agents() {
            if strip_port(address).is_none() || address.contains('/') {
                let noun = if self.hosts.contains_key(name) { "host" } else { "fleet" };
                let help = "write \"name:port\"; the default port is 7447 (power agents: 7448)";
                let message = format!("the {noun} `{name}` is at `{address}`, which is not valid");
                return Err(Fault::new(message, help));
            }
        }
        if let Some(name) = self.ambiguous_name() {
            let message =
                format!("the name `{name}` could also mean a fleet, or a member of a fleet");
            return Err(Fault::new(message, "rename it, without an @"));
        }
        self.devices.iter().try_for_each(|(name, entry)| self.check_device(name, entry))
    }

    /// Returns a name in the file that could also mean a fleet, or a member of a fleet or a pool.
    fn ambiguous_name(&self) -> Option<&String> {
        let bad_hosts = self.hosts.keys().filter(|name| self.fleet_of(name).is_some());
        let bad_fleets = self.fleets.keys().filter(|name| name.contains('@'));
        let bad_devices = self.devices.keys().filter(|name| {
            let mut pools = prefixes_before_at_sign(name).filter_map(|pool| self.devices.get(pool));
            pools.any(|pool| self.is_whole_fleet(&pool.at))
        });
        bad_hosts.chain(bad_fleets).chain(bad_devices).next()
    }

    /// `at` is `HOST/DEVICE`. `count` is how many devices must be found later, in a whole fleet.
    fn check_device(&self, name: &str, entry: &DeviceEntry) -> Result<(), Fault> {
        let DeviceEntry { at, sensors, count } = entry;
        for Address { host, .. } in std::iter::once(at).chain(sensors) {
            if !self.hosts.contains_key(host) && self.fleet_of(host).is_none() {
                let problem =
                    format!("names the host `{host}`, which is not in [hosts] or [fleets]");
                let help = suggest(host, self.agents().map(|(name, _)| name.as_str()));
                return Err(device_fault(name, &problem, &help));
            }
        }
        if *count == Some(Whole(0)) {
            let help = "give 1 or more, or do not set that key";
            return Err(device_fault(name, "has a `count` of 0", help));
        }
        if self.is_whole_fleet(at) {
            return Ok(());
        }
        if at.name == ALL_DEVICES && self.fleet_of(&at.host).is_some() {
            let help = "name one device, or name the whole fleet, as in \"FLEET/*\"";
            return Err(device_fault(name, "uses `*` for every device of one host", help));
        }
        if let Some(sensor) = sensors.iter().find(|sensor| self.is_whole_fleet(sensor)) {
            let problem = "is on one host, but its sensor is on a whole fleet";
            let help =
                format!("name the sensor's host, as in \"{}@HOST/{}\"", sensor.host, sensor.name);
            return Err(device_fault(name, problem, &help));
        }
        if count.is_some() {
            let help = "remove `count`: it is for a device whose `at` names one of [fleets]";
            return Err(device_fault(name, "has a `count`, but is on one host", help));
        }
        Ok(())
    }

    /// Returns whether the host part of `address` is `FLEET`, and not `FLEET@HOST` or a plain host.
    fn is_whole_fleet(&self, address: &Address) -> bool {
        self.fleets.contains_key(&address.host)
    }
}

fn device_fault(name: &str, problem: &str, help: &str) -> Fault {
    Fault::new(format!("the device `{name}` {problem}"), help)
}
