//! The embedded lab: the devices that no lab file has, behind agents of our own. The controller
//! treats those as it does any others.

mod agents;
mod child;

pub use agents::{Agents, failed};
use toml::{Table, toml};
use wattrig_controller::{Address, Lab, Placement};
use wattrig_types::text::one_of;
use wattrig_types::{DeviceKind, DeviceName, Fault, SimStick};

/// Adds to `lab` every device of these targets that it lacks. A kind that a target names twice
/// becomes two devices, the second renamed `KIND#2`.
pub fn complete<'a>(
    lab: &mut Lab,
    targets: impl Iterator<Item = &'a mut [String]>,
) -> Result<Option<Agents>, Fault> {
    let mut local = Vec::new();
    for target in targets {
        let asked = target.to_vec();
        for (position, name) in target.iter_mut().enumerate() {
            if lab.has(name) {
                continue;
            }
            let kind = kind_of(name, lab)?;
            let earlier = asked[..position].iter().filter(|other| *other == name).count();
            if earlier > 0 {
                *name = format!("{name}#{}", earlier + 1);
            }
            let device = (name.clone(), kind);
            if !local.contains(&device) {
                local.push(device);
            }
        }
    }
    (!local.is_empty()).then(|| start(lab, &local)).transpose()
}

/// Fails for a device that is neither the lab's nor one that this can add.
pub fn can_supply(name: &str, lab: &Lab) -> Result<(), Fault> {
    if lab.has(name) { Ok(()) } else { kind_of(name, lab).map(drop) }
}

fn start(lab: &mut Lab, local: &[(String, DeviceName)]) -> Result<Agents, Fault> {
    let [device_host, power_host] = ["local", "local-power"].map(|name| unused_name(name, lab));
    let (mut devices, mut sensors) = (Table::new(), Table::new());
    for (number, (name, kind)) in local.iter().enumerate() {
        let mut device = toml! { kind = (kind.to_string()) };
        let at = Address { host: device_host.clone(), name: format!("device-{number}") };
        let mut placement = Placement::new(at, Vec::new());
        // A fixed-time stick is for measuring the harness, which a sensor would only disturb.
        if let DeviceKind::Sim(SimStick::Like(_)) = kind.kind {
            let (wire, rail) = (format!("wire-{number}"), format!("rail-{number}"));
            device.insert("wire".into(), wire.as_str().into());
            sensors.insert(rail.clone(), sensor_on(&wire).into());
            placement.sensors.push(Address { host: power_host.clone(), name: rail });
        }
        devices.insert(placement.at.name.clone(), device.into());
        lab.devices.insert(name.clone(), placement);
    }
    let mut agents = Agents::new()?;
    agents.start("agent", &toml! { cache_dir = "cache" devices = devices }, &device_host, lab)?;
    if !sensors.is_empty() {
        agents.start("power-agent", &toml! { sensors = sensors }, &power_host, lab)?;
    }
    Ok(agents)
}

/// An INA219 on the usual breakout board.
pub fn sensor_on(wire: &str) -> Table {
    toml! {
        kind = "sim:ina219"
        wire = wire
        shunt = "0.1 ohm"
    }
}

fn kind_of(name: &str, lab: &Lab) -> Result<DeviceName, Fault> {
    if name == DeviceKind::Command.to_string() {
        let message = "only an agent's own configuration can start a program as a device";
        return Err(Fault::new(message, DeviceKind::DECLARE_COMMAND));
    }
    name.parse().map_err(|_| {
        let local = Vec::from_iter(DeviceKind::named().map(|kind| kind.to_string()));
        let known = lab.names().chain(&local).map(String::as_str).chain(["sim:2.4ms"]);
        Fault::new(format!("there is no device `{name}`"), one_of(name, known))
    })
}

fn unused_name(wanted: &str, lab: &Lab) -> String {
    let mut names = std::iter::successors(Some(wanted.to_owned()), |name| Some(format!("{name}+")));
    names.find(|name| lab.agents().all(|(taken, _)| taken != name)).expect("the names never end")
}
