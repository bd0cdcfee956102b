//! Receives the readings of one power sensor outside any run, to check or calibrate the sensor.

use tonic::Streaming;
use wattrig_proto::v1;
use wattrig_proto::v1::power_agent_client::PowerAgentClient;
use wattrig_types::Fault;

use crate::lab::host::Host;

pub(crate) struct ReadingStream<'a> {
    host: &'a Host,
    messages: Streaming<v1::Readings>,
}

impl<'a> ReadingStream<'a> {
    /// Asks the power agent on `host` to send the readings of its sensor `name`, from now on.
    pub async fn open(host: &'a Host, name: &str) -> Result<Self, Fault> {
        let request = v1::WatchRequest { sensors: vec![name.into()], ..Default::default() };
        let mut client = PowerAgentClient::new(host.connect().await?);
        Ok(Self { host, messages: host.call(client.watch(request)).await? })
    }

    /// Waits for more readings, and returns at least one.
    pub async fn next_readings(&mut self) -> Result<Vec<v1::Reading>, Fault> {
        loop {
            let message = self.messages.message().await;
            let update = message.map_err(|status| self.host.fault_for_status(&status))?;
            let update = update.ok_or_else(no_readings_fault)?;
            if let Some(fault) = update.fault {
                return Err(fault.into());
            }
            if !update.readings.is_empty() {
                return Ok(update.readings);
            }
        }
    }
}

pub(crate) fn no_readings_fault() -> Fault {
    Fault::new("the sensor gives no readings", "look at the power agent's log")
}
