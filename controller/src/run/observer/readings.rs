//! Follows the sensors of one power agent during a run, and records their readings.

use std::convert::Infallible;

use tokio::time::{Instant, timeout_at};
use tonic::{Status, Streaming};
use wattrig_proto::v1::power_agent_client::PowerAgentClient;
use wattrig_proto::{fault_from_status, v1};
use wattrig_records::{Event, PowerRow};
use wattrig_types::{AgentClock, Fault, Stamp};

use super::{RETRY_AFTER, now};
use crate::lab::{Host, MAX_SILENCE, Sensor};
use crate::run::recorder::{Recorder, Records};

/// Records the readings of one host's sensors. After a break it asks for those that it missed.
pub(super) struct ReadingRecorder<'a> {
    host: &'a Host,
    recorder: &'a Recorder,
    /// Or why there is none.
    stream: Result<Streaming<v1::Readings>, Fault>,
    /// An agent sends batches many times a second, even if they are empty.
    last_heard: Instant,
    /// The agent that numbered the readings so far.
    instance: u64,
    sensors: Vec<Followed>,
}

struct Followed {
    sensor: Sensor,
    next_sequence: Option<u64>,
    read_until: Option<Stamp<AgentClock>>,
    failed: bool,
}

impl<'a> ReadingRecorder<'a> {
    pub async fn open(host: &'a Host, sensors: Vec<Sensor>, recorder: &'a Recorder) -> Self {
        let follow =
            |sensor| Followed { sensor, next_sequence: None, read_until: None, failed: false };
        let sensors = sensors.into_iter().map(follow).collect();
        let (stream, last_heard) = (Err(silent(host)), Instant::now());
        let mut reading_recorder =
            Self { host, recorder, stream, last_heard, instance: 0, sensors };
        if reading_recorder.is_wanted() {
            reading_recorder.connect().await;
        }
        reading_recorder
    }

    pub fn is_wanted(&self) -> bool {
        self.sensors.iter().any(|sensor| !sensor.failed)
    }

    /// Nothing is lost if this or [`Self::take_until`] is cancelled.
    pub async fn follow(&mut self) -> Infallible {
        self.take_until(Stamp::from_nanos(i64::MAX)).await;
        std::future::pending().await
    }

    pub async fn take_until(&mut self, until: Stamp<AgentClock>) {
        while self.sensors.iter().any(|sensor| !sensor.failed && sensor.read_until < Some(until)) {
            let Ok(stream) = &mut self.stream else {
                tokio::time::sleep(RETRY_AFTER).await;
                self.connect().await;
                continue;
            };
            match timeout_at(self.last_heard + MAX_SILENCE, stream.message())
                .await
                .unwrap_or(Ok(None))
            {
                Ok(Some(batch)) => {
                    (self.instance, self.last_heard) = (batch.instance, Instant::now());
                    let followed = self.sensors.iter_mut().find(|f| f.sensor.name == batch.sensor);
                    followed.into_iter().for_each(|followed| followed.take(&batch, self.recorder));
                }
                Ok(None) => self.stream = Err(silent(self.host)),
                Err(status) => self.broken(&status),
            }
        }
    }

    /// Fails the sensors that have not been read up to `until`.
    pub fn give_up(mut self, until: Option<Stamp<AgentClock>>) {
        let fault = self.stream.err().unwrap_or_else(|| silent(self.host));
        let behind = self.sensors.iter_mut().filter(|f| until.is_none() || f.read_until < until);
        behind.for_each(|sensor| sensor.fail(fault.clone(), self.recorder));
    }

    async fn connect(&mut self) {
        let from = |f: &Followed| Some((f.sensor.name.clone(), f.next_sequence?));
        let request = v1::WatchRequest {
            sensors: self.sensors.iter().map(|f| f.sensor.name.clone()).collect(),
            from_sequence: self.sensors.iter().filter_map(from).collect(),
            instance: self.instance,
        };
        let watch = async {
            let mut client = PowerAgentClient::new(self.host.connect().await?);
            self.host.with_timeout(client.watch(request)).await
        };
        match watch.await {
            Ok(Ok(stream)) => {
                (self.stream, self.last_heard) = (Ok(stream.into_inner()), Instant::now())
            }
            Ok(Err(status)) => self.broken(&status),
            Err(fault) => self.stream = Err(fault),
        }
    }

    /// A link may come back. An agent that refuses will refuse again.
    fn broken(&mut self, status: &Status) {
        let fault = self.host.status_fault(status);
        if fault_from_status(status).is_some() {
            self.sensors.iter_mut().for_each(|sensor| sensor.fail(fault.clone(), self.recorder));
        }
        self.stream = Err(fault);
    }
}

fn silent(host: &Host) -> Fault {
    host.unreachable_fault("it stopped sending readings")
}

impl Followed {
    fn take(&mut self, batch: &v1::Readings, recorder: &Recorder) {
        let rows: Vec<PowerRow> = batch.readings.iter().map(|reading| self.row(reading)).collect();
        if rows.iter().any(|row| !row.power_w.is_some_and(f64::is_finite)) {
            let help = "check the sensor, and its settings in the power agent's file";
            return self.fail(Fault::new("it gave a reading that is no number", help), recorder);
        }
        self.next_sequence = Some(batch.next_sequence);
        self.read_until = rows.last().map(|row| row.end_ns).or(self.read_until);
        recorder.record(Records::Power(rows));
        if let Some(fault) = &batch.fault {
            self.fail(fault.clone().into(), recorder);
        }
    }

    fn row(&self, reading: &v1::Reading) -> PowerRow {
        let given = |part: f64| Some(part).filter(|part| reading.watts.is_none() || *part != 0.0);
        PowerRow {
            sensor: self.sensor.record.name.clone(),
            sequence: reading.sequence,
            start_ns: Stamp::from_nanos(reading.start_ns),
            end_ns: Stamp::from_nanos(reading.end_ns),
            edge_error_ns: reading.edge_error_ns,
            length_error_ns: reading.length_error_ns,
            voltage_v: given(reading.volts),
            current_a: given(reading.amps),
            clipped: reading.clipped,
            simulated: self.sensor.record.spec.simulated,
            power_w: Some(reading.power_w()),
            missed: reading.missed,
            after_reset: reading.after_reset,
            probe: reading.probe,
            gauge_w: reading.gauge_watts.filter(|watts| watts.is_finite()),
        }
    }

    fn fail(&mut self, fault: Fault, recorder: &Recorder) {
        if !std::mem::replace(&mut self.failed, true) {
            let sensor = self.sensor.record.name.clone();
            recorder.event(Event::SensorFailed { at_ns: now(), sensor, fault });
        }
    }
}
