use tonic::Streaming;
use wattrig_proto::v1;
use wattrig_proto::v1::power_agent_client::PowerAgentClient;
use wattrig_results::records::{Event, PowerRow};
use wattrig_types::{AgentClock, Fault, Stamp};

use super::now;
use crate::host::Host;
use crate::recorder::{Recorder, Records};
use crate::target::Sensor;

/// Records the readings of one host's sensors.
pub(super) struct Meter<'a> {
    host: &'a Host,
    recorder: &'a Recorder,
    stream: Option<Streaming<v1::Readings>>,
    sensors: Vec<Followed>,
}

struct Followed {
    sensor: Sensor,
    read_until: Option<Stamp<AgentClock>>,
    failed: bool,
}

impl<'a> Meter<'a> {
    pub async fn open(host: &'a Host, sensors: Vec<Sensor>, recorder: &'a Recorder) -> Self {
        let request =
            v1::WatchRequest { sensors: sensors.iter().map(|s| s.name.clone()).collect() };
        let sensors =
            sensors.into_iter().map(|sensor| Followed { sensor, read_until: None, failed: false });
        let mut meter = Self { host, recorder, stream: None, sensors: sensors.collect() };
        if !meter.sensors.is_empty() {
            let open = async {
                host.call(PowerAgentClient::new(host.connect().await?).watch(request)).await
            };
            match open.await {
                Ok(stream) => meter.stream = Some(stream),
                Err(fault) => meter.fail(&fault),
            }
        }
        meter
    }

    pub fn is_live(&self) -> bool {
        self.stream.is_some()
    }

    pub async fn take_until(&mut self, until: Stamp<AgentClock>) {
        while self.sensors.iter().any(|sensor| !sensor.failed && sensor.read_until < Some(until)) {
            self.take_batch().await;
        }
    }

    /// Nothing is lost if this is cancelled.
    pub async fn take_batch(&mut self) {
        let Some(stream) = &mut self.stream else { return };
        match stream.message().await {
            Ok(Some(batch)) => {
                let followed = self.sensors.iter_mut().find(|f| f.sensor.name == batch.sensor);
                followed.into_iter().for_each(|followed| followed.take(&batch, self.recorder));
            }
            Ok(None) => self.fail(&self.host.unreachable("it stopped sending readings")),
            Err(status) => self.fail(&self.host.fault(&status)),
        }
    }

    fn fail(&mut self, fault: &Fault) {
        self.stream = None;
        self.sensors.iter_mut().for_each(|sensor| sensor.fail(fault.clone(), self.recorder));
    }
}

impl Followed {
    fn take(&mut self, batch: &v1::Readings, recorder: &Recorder) {
        let row = |reading: &v1::Reading| PowerRow {
            sensor: self.sensor.record.name.clone(),
            sequence: reading.sequence,
            start_ns: Stamp::from_nanos(reading.start_ns),
            end_ns: Stamp::from_nanos(reading.end_ns),
            edge_error_ns: reading.edge_error_ns,
            length_error_ns: reading.length_error_ns,
            voltage_v: reading.volts,
            current_a: reading.amps,
            clipped: reading.clipped,
            simulated: self.sensor.record.spec.simulated,
        };
        let rows: Vec<PowerRow> = batch.readings.iter().map(row).collect();
        self.read_until = rows.last().map(|row| row.end_ns).or(self.read_until);
        recorder.record(Records::Power(rows));
        if let Some(fault) = &batch.fault {
            self.fail(fault.clone().into(), recorder);
        }
    }

    fn fail(&mut self, fault: Fault, recorder: &Recorder) {
        if !std::mem::replace(&mut self.failed, true) {
            let sensor = self.sensor.record.name.clone();
            recorder.event(Event::SensorFailed { at_ns: now(), sensor, fault });
        }
    }
}
