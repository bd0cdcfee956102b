//! `wattrig doctor`: checks that the hosts, devices and sensors of a lab work, and that they match
//! the lab file.

mod devices;
mod hosts;
mod pulses;
mod sensors;
mod wiring;

use std::time::{Duration, Instant};

pub use devices::{DeviceCheck, FirstCall};
pub use hosts::HostCheck;
pub use sensors::SensorCheck;
pub(crate) use sensors::wired_backwards_fault;
use serde::Serialize;
use wattrig_types::Fault;

pub use crate::lab::AgentKind;
use crate::lab::{Lab, run_concurrently};
use crate::plan::ModelSource;
use crate::progress::Progress;

/// What `wattrig doctor --json` prints.
#[derive(Debug, Default, Serialize)]
pub struct DoctorReport {
    pub hosts: Vec<HostCheck>,
    pub devices: Vec<DeviceCheck>,
    /// All sensors of the lab's power agents, including those that the lab file does not name.
    pub sensors: Vec<SensorCheck>,
    pub faults: Vec<Fault>,
    /// Problems that do not stop a run, and checks that could not be made.
    pub warnings: Vec<Fault>,
}

impl DoctorReport {
    /// Checks the lab. Each device runs the first of `models` that suits it, or a built-in model.
    pub async fn of(lab: &Lab, models: &[ModelSource], progress: &Progress) -> Self {
        let mut report = Self::default();
        progress.step("checking the hosts", 0.0, Duration::ZERO); // Share done, and time so far.
        // The hosts are checked in parallel. Each takes a second, or several if it is down.
        let host_checks = lab.hosts.keys().map(|name| Self::for_host(lab.host(name)));
        for mut host_report in run_concurrently(host_checks).await {
            report.hosts.extend(host_report.hosts);
            report.sensors.extend(host_report.sensors);
            report.faults.extend(host_report.faults);
            // The checks of all hosts may give the same warning about the controller's certificate.
            host_report.warnings.retain(|warning| !report.warnings.contains(warning));
            report.warnings.extend(host_report.warnings);
        }
        report.check_lab_sensors_exist(lab);
        let pools_and_standalone_devices = lab.names_without_pool_members();
        for pool_fault in pools_and_standalone_devices.filter_map(|name| lab.members(name).err()) {
            // If the cause is a host that is down, that has been reported already.
            if !report.faults.iter().any(|known| pool_fault.message.ends_with(&known.message)) {
                report.faults.push(pool_fault);
            }
        }
        let start = Instant::now();
        for (done, name) in lab.devices.keys().enumerate() {
            let share_done = done as f64 / lab.devices.len() as f64;
            progress.step("trying the devices", share_done, start.elapsed());
            report.check_device(lab, name, models).await;
        }
        report
    }

    /// Returns the kind of agent that answered on `host`, or `None` if none did.
    fn agent_on(&self, host: &str) -> Option<AgentKind> {
        self.hosts.iter().find(|check| check.name == host)?.agent
    }
}
