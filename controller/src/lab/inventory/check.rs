//! What can be wrong with a lab file before any host is asked.

use wattrig_types::Fault;
use wattrig_types::number::Whole;
use wattrig_types::text::one_of;

use super::pool::EVERY;
use super::{Address, Lab, Placement};
use crate::lab::host::without_port;

impl Lab {
    pub(super) fn check(&self) -> Result<(), Fault> {
        if self.devices.is_empty() {
            let help = "add a table such as [devices.stick] with at = \"HOST/sim:coral\"";
            return Err(Fault::new("the lab has no devices", help));
        }
        for (name, address) in self.agents() {
            if without_port(address).is_none() || address.contains('/') {
                let what = if self.hosts.contains_key(name) { "host" } else { "fleet" };
                let help = "write it as \"name:port\"; device agents use 7447, power agents 7448";
                return Err(Fault::new(format!("the {what} `{name}` is at `{address}`"), help));
            }
        }
        let is_pool = |name| self.devices.get(name).is_some_and(|one| self.is_fleet(&one.at));
        let hosts = self.hosts.keys().filter(|name| self.fleet_of(name).is_some());
        let fleets = self.fleets.keys().filter(|name| name.contains('@'));
        let devices = (self.devices.keys())
            .filter(|name| name.match_indices('@').any(|(at, _)| is_pool(&name[..at])));
        if let Some(name) = hosts.chain(fleets).chain(devices).next() {
            let message = format!("the name `{name}` could be taken for a fleet, or a part of one");
            return Err(Fault::new(message, "rename it, without an @"));
        }
        self.devices.iter().try_for_each(|(name, device)| self.check_placement(name, device))
    }

    fn check_placement(&self, name: &str, device: &Placement) -> Result<(), Fault> {
        let is_known = |host| self.hosts.contains_key(host) || self.fleet_of(host).is_some();
        let on_fleet = device.sensors.iter().find(|sensor| self.is_fleet(sensor));
        let (flaw, help) = match (device.addresses().find(|at| !is_known(&at.host)), on_fleet) {
            (Some(Address { host, .. }), _) => (
                format!("names the host `{host}`, which is not in [hosts] or [fleets]"),
                one_of(host, self.agents().map(|(name, _)| name.as_str())),
            ),
            _ if device.count == Some(Whole(0)) => {
                ("has a `count` of 0".into(), "give 1 or more, or leave it out".into())
            }
            _ if self.is_fleet(&device.at) => return Ok(()),
            _ if device.at.name == EVERY && self.fleet_of(&device.at.host).is_some() => (
                "is every device of one host".into(),
                "name one, or put the whole fleet before the `*`".into(),
            ),
            (_, Some(Address { host, name })) => (
                "is on one host, but its sensor is on a whole fleet".into(),
                format!("name the sensor's host, as in \"{host}@HOST/{name}\""),
            ),
            _ if device.count.is_some() => (
                "has a `count`, but is on one host".into(),
                "leave that out: it is for a device whose `at` names one of [fleets]".into(),
            ),
            _ => return Ok(()),
        };
        Err(Fault::new(format!("the device `{name}` {flaw}"), help))
    }

    fn is_fleet(&self, at: &Address) -> bool {
        self.fleets.contains_key(&at.host)
    }
}
