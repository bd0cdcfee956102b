//! Checks a lab against its file.

mod hosts;
mod pulses;
mod sensors;
mod trial;
mod wiring;

pub use hosts::{AgentKind, HostCheck};
pub use sensors::SensorCheck;
pub(crate) use sensors::backwards;
use serde::Serialize;
use wattrig_analysis::wiring::Answer;
use wattrig_types::Fault;

use crate::lab::{Address, Device, Lab, join_in_order};
use crate::plan::ModelSource;
use crate::progress::Progress;
pub use trial::Inference;

/// What `wattrig doctor --json` prints.
#[derive(Debug, Default, Serialize)]
pub struct DoctorReport {
    pub hosts: Vec<HostCheck>,
    pub devices: Vec<DeviceCheck>,
    /// All those of the lab's power agents, whether or not the file names them.
    pub sensors: Vec<SensorCheck>,
    pub faults: Vec<Fault>,
    /// What does not stop a run, and what could not be checked.
    pub warnings: Vec<Fault>,
}

#[derive(Debug, Serialize)]
pub struct DeviceCheck {
    pub name: String,
    /// `None` if its agent cannot say.
    pub kind: Option<String>,
    pub simulated: bool,
    pub ready: bool,
    /// Another controller, which has it now.
    pub held_by: Option<String>,
    /// `None` unless one was tried, and worked.
    pub inference: Option<Inference>,
    /// As the lab file has them.
    pub sensors: Vec<String>,
    /// `None` unless it was pulsed.
    pub answers: Option<Vec<Answer>>,
}

impl DoctorReport {
    /// Each device runs the first of `models` that it can, or else a built-in one.
    pub async fn of(lab: &Lab, models: &[ModelSource], progress: &Progress) -> Self {
        let mut report = Self::default();
        progress.step("asking the hosts", 0.0, Default::default());
        // Each takes a second, and one that is down several.
        let asked = join_in_order(lab.hosts.keys().map(|name| Self::of_host(lab.host(name))));
        for Self { hosts, sensors, faults, warnings, .. } in asked.await {
            report.hosts.extend(hosts);
            report.sensors.extend(sensors);
            report.faults.extend(faults);
            // Each host may warn of the controller's own certificate.
            report.warnings.extend(Vec::from_iter(
                warnings.into_iter().filter(|one| !report.warnings.contains(one)),
            ));
        }
        report.check_sensor_names(lab);
        for fault in lab.entries().filter_map(|name| lab.members(name).err()) {
            // A host that is down has its own fault.
            if !report.faults.iter().any(|told| fault.message.ends_with(&told.message)) {
                report.faults.push(fault);
            }
        }
        let start = std::time::Instant::now();
        for (done, name) in lab.devices.keys().enumerate() {
            progress.step(
                "trying the devices",
                done as f64 / lab.devices.len() as f64,
                start.elapsed(),
            );
            report.check_device(lab, name, models).await;
        }
        report
    }

    async fn check_device(&mut self, lab: &Lab, name: &str, models: &[ModelSource]) {
        let placement = &lab.devices[name];
        let mut check = DeviceCheck {
            name: name.into(),
            kind: None,
            simulated: false,
            ready: false,
            held_by: None,
            inference: None,
            sensors: placement.sensors.iter().map(Address::to_string).collect(),
            answers: None,
        };
        // A host that is down has its own fault.
        if self.agent_on(&placement.at.host).is_none() {
            return self.devices.push(check);
        }
        let tried = async {
            let device = Device::find(lab, name).await?;
            let described = device.described.clone();
            (check.kind, check.simulated) = (Some(described.kind), described.simulated);
            described.unavailable.map_or(Ok(()), Err)?;
            check.held_by =
                described.held_by.or(described.in_use.then(|| "another controller".into()));
            let (inference, warning) = match &check.held_by {
                Some(holder) => (
                    None,
                    Some(trial::untried(
                        format!("it is in use by {holder}"),
                        "ask again when it is free",
                    )),
                ),
                None => match trial::try_one(lab, &device, models).await {
                    // Another device, or another agent, has the hardware behind it.
                    Err(fault) if fault.is(Fault::DEVICE_HELD) => {
                        check.held_by = Some("another controller".into());
                        (None, Some(trial::untried(fault.message, "ask again when it is free")))
                    }
                    tried => tried?,
                },
            };
            check.inference = inference;
            Ok::<_, Fault>(warning)
        };
        let place = |fault: Fault| fault.within(format!("device `{name}`"));
        match tried.await {
            Ok(warning) => {
                check.ready = true;
                self.warnings.extend(warning.map(place));
            }
            Err(fault) => self.faults.push(place(fault)),
        }
        self.devices.push(check);
    }

    fn agent_on(&self, host: &str) -> Option<AgentKind> {
        self.hosts.iter().find(|check| check.name == host)?.agent
    }
}
