//! The embedded lab: agents that wattrig starts on this machine, for the devices that are in no lab
//! file. The controller treats these agents like any others.

mod agents;
mod child;

pub use agents::{Agents, start_fault};
pub use child::LISTENING_PREFIX; // An agent prints this text before its address.
use toml::{Table, toml};
use wattrig_controller::{Address, DeviceEntry, Lab};
use wattrig_types::text::suggest;
use wattrig_types::{DeviceKind, DeviceName, Fault, SimStick};

/// Starts agents for the devices of `targets` that `lab` lacks, if any, and adds them to `lab`. If
/// a target has a device name twice, such as `sim:coral`, the second becomes `sim:coral#2`.
pub fn add_devices_not_in_lab<'a>(
    lab: &mut Lab,
    targets: impl Iterator<Item = &'a mut [String]>,
) -> Result<Option<Agents>, Fault> {
    let mut local = Vec::new();
    for target in targets {
        let original_names = target.to_vec();
        for (position, name) in target.iter_mut().enumerate() {
            if lab.has(name) {
                continue;
            }
            let parsed_name = parse_device_name(name, lab)?;
            let count = original_names[..position].iter().filter(|other| *other == name).count();
            if count > 0 {
                *name = format!("{name}#{}", count + 1);
            }
            let device = (name.clone(), parsed_name);
            if !local.contains(&device) {
                local.push(device);
            }
        }
    }
    (!local.is_empty()).then(|| start(lab, &local)).transpose()
}

/// Fails if the device is not in the lab, and cannot be started on this machine either.
pub fn check_available(name: &str, lab: &Lab) -> Result<(), Fault> {
    if lab.has(name) { Ok(()) } else { parse_device_name(name, lab).map(drop) }
}

fn start(lab: &mut Lab, local: &[(String, DeviceName)]) -> Result<Agents, Fault> {
    let [device_host, power_host] =
        ["local", "local-power"].map(|name| unused_host_name(name, lab));
    let mut devices = Table::new();
    let mut sensors = Table::new();
    for (number, (name, parsed_name)) in local.iter().enumerate() {
        let mut device = toml! { kind = (parsed_name.to_string()) };
        let address = Address { host: device_host.clone(), name: format!("device-{number}") };
        let mut lab_entry = DeviceEntry::new(address, /* sensors */ Vec::new());
        // Only `sim:coral` and `sim:ncs2` get a simulated sensor. A device with a fixed time per
        // sample, such as `sim:2.4ms`, measures wattrig's overhead, which a sensor would disturb.
        if let DeviceKind::Sim(SimStick::Imitating(_)) = parsed_name.kind {
            let wire = format!("wire-{number}");
            let sensor_name = format!("rail-{number}");
            device.insert("wire".into(), wire.as_str().into());
            sensors.insert(sensor_name.clone(), simulated_sensor(&wire).into());
            lab_entry.sensors.push(Address { host: power_host.clone(), name: sensor_name });
        }
        devices.insert(lab_entry.at.name.clone(), device.into());
        lab.devices.insert(name.clone(), lab_entry);
    }
    let mut agents = Agents::new()?; // Paths such as "cache" are in a new temporary folder.
    agents.start("agent", &toml! { cache_dir = "cache" devices = devices }, &device_host, lab)?;
    if !sensors.is_empty() {
        agents.start("power-agent", &toml! { sensors = sensors }, &power_host, lab)?;
    }
    Ok(agents)
}

/// Configures a simulated INA219 that reads a simulated stick's power from the file `wire`.
pub fn simulated_sensor(wire: &str) -> Table {
    toml! { kind = "sim:ina219" wire = wire shunt = "0.1 ohm" }
}

fn parse_device_name(name: &str, lab: &Lab) -> Result<DeviceName, Fault> {
    if name == DeviceKind::Command.to_string() {
        let message = "only an agent's own configuration can start a program as a device";
        return Err(Fault::new(message, DeviceKind::COMMAND_HELP));
    }
    name.parse().map_err(|_| {
        let kinds = Vec::from_iter(DeviceKind::with_fixed_names().map(|kind| kind.to_string()));
        let known =
            lab.device_and_pool_names().chain(&kinds).map(String::as_str).chain(["sim:2.4ms"]);
        Fault::new(format!("there is no device `{name}`"), suggest(name, known))
    })
}

fn unused_host_name(wanted: &str, lab: &Lab) -> String {
    let mut names = std::iter::successors(Some(wanted.to_owned()), |name| Some(format!("{name}+")));
    names.find(|name| lab.agents().all(|(taken, _)| taken != name)).expect("`names` is infinite")
}
