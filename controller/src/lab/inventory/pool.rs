//! A device that the lab file places on a fleet is the pool of all that it matches there.

use std::collections::{BTreeMap, HashSet};

use wattrig_analysis::notation::counted;
use wattrig_proto::v1;
use wattrig_types::number::Whole;
use wattrig_types::text::one_of;
use wattrig_types::{DeviceKind, DeviceName, Fault};

use super::fleet::Member;
use super::{Address, Lab, Placement};
use crate::lab::host::Host;

/// Every stick, and every device that an agent's file names.
pub(super) const EVERY: &str = "*";

pub(super) type Fleets = BTreeMap<String, Result<Vec<Member>, Fault>>;

impl Lab {
    /// Gives each member of a fleet a name as a host, and each device on one a name of its own.
    pub(super) fn enlist(&mut self, fleets: &Fleets) {
        for (fleet, members) in fleets {
            for member in members.iter().flatten() {
                let name = format!("{fleet}@{}", member.name);
                let Host { address, tls, .. } = self.host(fleet).at(member.address, name.clone());
                self.credentials.extend(tls.map(|tls| (name.clone(), tls)));
                self.hosts.insert(name, address);
            }
        }
        for (name, placement) in std::mem::take(&mut self.devices) {
            let outcome = match fleets.get(&placement.at.host) {
                Some(Ok(members)) => self.pool(&name, &placement, members, fleets).map(Some),
                _ => self.place(&name, placement, None, fleets).map(|()| None),
            };
            let outcome = outcome.map_err(|fault| fault.within(format!("device `{name}`")));
            self.pools.extend(outcome.transpose().map(|pool| (name, pool)));
        }
    }

    /// Returns its devices' names. Those that can be placed are, even if the pool is not whole.
    fn pool(
        &mut self,
        pool: &str,
        Placement { at, sensors, count }: &Placement,
        members: &[Member],
        fleets: &Fleets,
    ) -> Result<Vec<String>, Fault> {
        let (mut names, mut faults) = (Vec::new(), Vec::new());
        for member in members {
            let host = format!("{}@{}", at.host, member.name);
            let there = match &member.devices {
                Ok(Some(devices)) => matching(&at.name, devices),
                Ok(None) => return Err(self.host(&host).wrong_kind()),
                // It may still draw power from a sensor that others share.
                Err(fault) => {
                    faults.push(fault.clone());
                    vec![at.name.clone()]
                }
            };
            for device in there {
                let which = if device == at.name { String::new() } else { format!("/{device}") };
                let name = format!("{pool}@{}{which}", member.name);
                let at = Address { host: host.clone(), name: device };
                let placement = Placement::new(at, sensors.clone());
                faults.extend(self.place(&name, placement, Some(member), fleets).err());
                names.push(name);
            }
        }
        faults.into_iter().next().map_or(Ok(()), Err)?;
        let hosts = counted(members.len(), "host");
        match count.map(Whole::get) {
            _ if names.is_empty() => Err(Fault::new(
                format!("there is no `{at}` on the fleet's {hosts}"),
                "`wattrig doctor` lists what each host offers",
            )),
            Some(count) if count != names.len() => Err(Fault::new(
                format!("its `count` is {count}, but `{at}` finds {} on {hosts}", names.len()),
                "`wattrig doctor` lists them; bring back what is missing, or correct `count`",
            )),
            _ => Ok(names),
        }
    }

    /// `member` has the device, if that is one of a pool.
    fn place(
        &mut self,
        name: &str,
        Placement { at, sensors, .. }: Placement,
        member: Option<&Member>,
        fleets: &Fleets,
    ) -> Result<(), Fault> {
        let locate = |at| self.locate(at, member, fleets);
        let (at, sensors) = (locate(at), Vec::from_iter(sensors.into_iter().map(locate)));
        match at.and_then(|at| Ok((at, sensors.iter().cloned().collect::<Result<_, _>>()?))) {
            Ok((at, sensors)) => {
                self.devices.insert(name.into(), Placement::new(at, sensors));
                Ok(())
            }
            Err(fault) => {
                self.unplaced.insert(name.into(), sensors.into_iter().flatten().collect());
                Err(fault)
            }
        }
    }

    /// With its host by the name that it has among the lab's. A whole fleet stands for its agent
    /// at the address of `beside`.
    fn locate(
        &self,
        at: Address,
        beside: Option<&Member>,
        fleets: &Fleets,
    ) -> Result<Address, Fault> {
        let Some(fleet) = self.fleet_of(&at.host) else { return Ok(at) };
        let members = fleets[fleet].as_ref().map_err(Fault::clone)?;
        let named = at.host.split_once('@').map(|(_, name)| name.to_owned());
        let wanted =
            named.clone().or(beside.map(|one| one.address.ip().to_string())).unwrap_or_default();
        let is_it = |one: &&Member| one.name == wanted || one.address.ip().to_string() == wanted;
        if let Some(member) = members.iter().find(is_it) {
            return Ok(Address { host: format!("{fleet}@{}", member.name), ..at });
        }
        let message = format!("the fleet `{fleet}` has no agent at `{wanted}`, for `{at}`");
        Err(match (named, members.iter().find_map(|one| one.devices.as_ref().err())) {
            (None, _) => Fault::new(
                message,
                "start a power agent on that host, or give `sensor` one host, as FLEET@HOST/NAME",
            ),
            // One that is down cannot tell its name.
            (_, Some(down)) => down.clone().within(format!("looking for `{}`", at.host)),
            _ => Fault::new(message, one_of(&wanted, members.iter().map(|one| one.name.as_str()))),
        })
    }
}

/// The names of those of one agent's devices that `wanted` stands for.
fn matching(wanted: &str, offered: &[v1::Device]) -> Vec<String> {
    // The rest are the kinds that every agent lists, whether it has them or not.
    let own = || offered.iter().filter(|device| device.name != device.kind);
    if own().any(|device| device.name == wanted) {
        return vec![wanted.into()];
    }
    // A stick that its agent's file names is listed under its port too.
    let mut ports = HashSet::new();
    let found: Vec<String> = own()
        .filter(|device| wanted == EVERY || device.kind == wanted)
        .filter(|device| device.simulated || device.link.iter().all(|at| ports.insert(&at.port)))
        .map(|device| device.name.clone())
        .collect();
    match wanted.parse().map(|name: DeviceName| name.kind) {
        Ok(DeviceKind::Stick(_) | DeviceKind::Command) | Err(_) => found,
        Ok(_) if found.is_empty() => vec![wanted.into()],
        Ok(_) => found,
    }
}
