//! Checks the sensors of a power agent for `wattrig doctor`, by taking one reading from each.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Serialize;
use wattrig_proto::v1;
use wattrig_types::{Fault, Scope, SensorSpec};

use super::{AgentKind, DoctorReport};
use crate::lab::{Address, Host, Lab, ReadingStream, no_readings_fault};

/// A sensor must give a reading within this time, plus three times the time between its readings.
const BASE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, Serialize)]
pub struct SensorCheck {
    /// The lab's name for the sensor, `host/name`.
    pub name: String,
    pub kind: String,
    pub description: String,
    /// What the sensor measures, such as one device or a whole host.
    pub scope: Scope,
    pub simulated: bool,
    pub period_ns: i64, // The time between two readings.
    pub ready: bool,    // Whether the sensor gave a reading.
    pub power_w: Option<f64>,
    #[serde(skip)]
    pub(super) address: Address,
}

impl DoctorReport {
    pub(super) async fn check_sensors(&mut self, host: &Host) -> Result<(), Fault> {
        for mut sensor in host.list_sensors().await? {
            let address = Address { host: host.name.clone(), name: sensor.name.clone() };
            let name = address.to_string();
            let reading = match sensor.fault.take() {
                Some(fault) => Err(fault.into()),
                None => take_reading(host, &sensor).await,
            };
            let spec = SensorSpec::from(sensor);
            match &reading {
                Err(fault) => self.faults.push(fault.clone().prefixed(format!("sensor `{name}`"))),
                // The current is clearly negative. Without `watts`, the power is computed from it.
                Ok(reading) if reading.amps < -spec.offset_error_a && reading.watts.is_none() => {
                    self.faults.push(wired_backwards_fault(&name))
                }
                Ok(reading) if reading.clipped => {
                    let message = format!("`{name}` is at the maximum of its range");
                    self.faults.push(Fault::new(message, "use a shunt of lower resistance"))
                }
                Ok(_) => {}
            }
            self.sensors.push(SensorCheck {
                name,
                kind: spec.kind,
                description: spec.description,
                scope: spec.scope,
                simulated: spec.simulated,
                period_ns: spec.period_ns,
                ready: reading.is_ok(),
                power_w: reading.ok().map(|reading| reading.power_w()),
                address,
            });
        }
        Ok(())
    }

    /// Checks that each sensor in the lab file exists on a power agent.
    pub(super) fn check_lab_sensors_exist(&mut self, lab: &Lab) {
        let in_lab = BTreeSet::from_iter(lab.devices.values().flat_map(|device| &device.sensors));
        for Address { host, name } in in_lab {
            let on_host = self.sensors.iter().filter(|sensor| sensor.address.host == *host);
            let known_names = Vec::from_iter(on_host.map(|sensor| sensor.address.name.as_str()));
            let fault = match self.agent_on(host) {
                Some(AgentKind::Device) => lab.host(host).wrong_agent_kind_fault(),
                Some(AgentKind::Power) if !known_names.contains(&name.as_str()) => {
                    lab.host(host).unknown_sensor_fault(name, known_names)
                }
                _ => continue, // The sensor exists, or no agent answered on its host.
            };
            self.faults.push(fault);
        }
    }
}

pub(crate) fn wired_backwards_fault(sensor: &str) -> Fault {
    let help = "swap the shunt's leads: the supply goes to IN+, and the device to IN-";
    Fault::new(format!("`{sensor}` is wired backwards"), help)
}

async fn take_reading(host: &Host, sensor: &v1::Sensor) -> Result<v1::Reading, Fault> {
    let mut stream = ReadingStream::open(host, &sensor.name).await?;
    let timeout = BASE_TIMEOUT + 3 * Duration::from_nanos(sensor.period_ns.max(0) as u64);
    let readings = tokio::time::timeout(timeout, stream.next_readings()).await;
    Ok(readings.map_err(|_| no_readings_fault())??[0])
}
