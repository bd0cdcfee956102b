//! A look at one sensor of a power agent, outside any run.

use tonic::Streaming;
use wattrig_proto::v1;
use wattrig_proto::v1::power_agent_client::PowerAgentClient;
use wattrig_types::Fault;
use wattrig_types::text::one_of;

use crate::lab::host::Host;

pub(crate) struct SensorWatch<'a> {
    host: &'a Host,
    batches: Streaming<v1::Readings>,
}

impl Host {
    /// The agent's description of it.
    pub(crate) async fn sensor(&self, name: &str) -> Result<v1::Sensor, Fault> {
        let sensors = self.sensors().await?;
        sensors.iter().find(|sensor| sensor.name == name).cloned().ok_or_else(|| {
            let help = one_of(name, sensors.iter().map(|sensor| sensor.name.as_str()));
            Fault::new(format!("the host `{}` has no sensor `{name}`", self.name), help)
        })
    }

    /// Follows the sensor's readings from now on.
    pub(crate) async fn watch(&self, name: &str) -> Result<SensorWatch<'_>, Fault> {
        let request = v1::WatchRequest { sensors: vec![name.into()], ..Default::default() };
        let batches =
            self.call(PowerAgentClient::new(self.connect().await?).watch(request)).await?;
        Ok(SensorWatch { host: self, batches })
    }
}

impl SensorWatch<'_> {
    /// Waits for at least one more reading.
    pub async fn next(&mut self) -> Result<Vec<v1::Reading>, Fault> {
        loop {
            let batch = self.batches.message().await.map_err(|status| self.host.fault(&status))?;
            let batch = batch.ok_or_else(silent)?;
            batch.fault.map_or(Ok(()), Err)?;
            if !batch.readings.is_empty() {
                return Ok(batch.readings);
            }
        }
    }
}

pub(crate) fn silent() -> Fault {
    Fault::new("it gives no readings", "look at the power agent's log")
}
