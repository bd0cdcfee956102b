//! Checks a power agent's sensors, by a reading of each.

use std::time::Duration;

use serde::Serialize;
use wattrig_proto::v1;
use wattrig_types::text::one_of;
use wattrig_types::{Fault, Scope, SensorSpec};

use super::{AgentKind, DoctorReport};
use crate::lab::{Address, Host, Lab, SensorWatch, no_readings_fault};

/// A sensor has this long for its reading, and three of its periods.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, Serialize)]
pub struct SensorCheck {
    pub name: String,
    pub kind: String,
    pub description: String,
    pub scope: Scope,
    pub simulated: bool,
    pub period_ns: i64,
    pub ready: bool,
    /// One reading.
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
                None => read(host, &sensor).await,
            };
            let SensorSpec {
                kind, description, scope, simulated, period_ns, offset_error_a, ..
            } = sensor.into();
            match &reading {
                Err(fault) => self.faults.push(fault.clone().within(format!("sensor `{name}`"))),
                Ok(reading) if reading.amps < -offset_error_a && reading.watts.is_none() => {
                    self.faults.push(backwards(&name))
                }
                Ok(reading) if reading.clipped => self.faults.push(Fault::new(
                    format!("`{name}` reads the top of its range"),
                    "fit a smaller shunt",
                )),
                Ok(_) => {}
            }
            let (ready, power_w) = (reading.is_ok(), reading.ok().map(|reading| reading.power_w()));
            self.sensors.push(SensorCheck {
                name,
                kind,
                description,
                scope,
                simulated,
                period_ns,
                ready,
                power_w,
                address,
            });
        }
        Ok(())
    }

    /// Those that the lab file wires to its devices.
    pub(super) fn check_sensor_names(&mut self, lab: &Lab) {
        let wired = std::collections::BTreeSet::from_iter(
            lab.devices.values().flat_map(|device| &device.sensors),
        );
        for Address { host, name } in wired {
            let there = self.sensors.iter().filter(|sensor| sensor.address.host == *host);
            let names = Vec::from_iter(there.map(|sensor| sensor.address.name.as_str()));
            self.faults.extend(match self.agent_on(host) {
                Some(AgentKind::Device) => Some(lab.host(host).wrong_agent_kind_fault()),
                Some(AgentKind::Power) if !names.contains(&name.as_str()) => Some(Fault::new(
                    format!("the host `{host}` has no sensor `{name}`"),
                    one_of(name, names),
                )),
                _ => None,
            });
        }
    }
}

pub(crate) fn backwards(sensor: &str) -> Fault {
    let help = "swap the shunt's leads: the supply goes to IN+, and the device to IN-";
    Fault::new(format!("`{sensor}` is wired backwards"), help)
}

async fn read(host: &Host, sensor: &v1::Sensor) -> Result<v1::Reading, Fault> {
    let mut watch = SensorWatch::open(host, &sensor.name).await?;
    let patience = PATIENCE + 3 * Duration::from_nanos(sensor.period_ns.max(0) as u64);
    let readings = tokio::time::timeout(patience, watch.next_readings())
        .await
        .map_err(|_| no_readings_fault())??;
    Ok(readings[0])
}
