//! Receives the readings of one power agent's sensors during a run, and records them. If the stream
//! breaks, a new stream asks for the readings that were missed.

use std::convert::Infallible;
use std::time::Duration;

use tokio::time::{Instant, timeout, timeout_at};
use tonic::{Status, Streaming};
use wattrig_proto::v1::power_agent_client::PowerAgentClient;
use wattrig_proto::{Clock, fault_from_status, v1};
use wattrig_records::{Event, PowerRow};
use wattrig_types::{AgentClock, Fault, Stamp};

use crate::lab::{Host, MAX_STREAM_SILENCE, Sensor};
use crate::run::recorder::{RecordGroup, Recorder};

pub(super) const RECONNECT_DELAY: Duration = Duration::from_millis(500);

pub(super) struct ReadingReceiver<'a> {
    host: &'a Host,
    recorder: &'a Recorder,
    /// The stream of readings, or the reason why there is none.
    stream: Result<Streaming<v1::Readings>, Fault>,
    /// When the last message came. A working agent sends many each second, even without readings.
    last_message_time: Instant,
    /// The ID of the agent process that described the sensors. It changes if the agent restarts.
    agent_instance: u64,
    sensors: Vec<SensorProgress>,
}

/// How far one sensor's readings have been recorded.
struct SensorProgress {
    sensor: Sensor,
    /// The sequence number of the next reading. `None` before the first message.
    next_sequence: Option<u64>,
    recorded_until: Option<Stamp<AgentClock>>,
    has_failed: bool,
}

impl<'a> ReadingReceiver<'a> {
    pub fn new(host: &'a Host, sensors: Vec<Sensor>, recorder: &'a Recorder) -> Self {
        Self {
            host,
            recorder,
            stream: Err(silence_fault(host)),
            last_message_time: Instant::now(),
            // The first sensor was described first, so its ID is the oldest.
            agent_instance: sensors.first().map_or(0, |sensor| sensor.agent_instance),
            sensors: sensors.into_iter().map(SensorProgress::new).collect(),
        }
    }

    /// Opens the stream, and waits for each sensor's first message. Only from then on can a new
    /// stream ask for the readings that were missed. So a sensor fails if `limit` passes first.
    pub async fn start(&mut self, limit: Duration) {
        let has_not_started = |sensor: &SensorProgress| sensor.next_sequence.is_none();
        let starting = async {
            if self.has_working_sensor() {
                self.connect().await;
            }
            self.record_while(has_not_started).await;
        };
        if timeout(limit, starting).await.is_err() {
            self.fail_for_outage(has_not_started);
        }
    }

    pub fn has_working_sensor(&self) -> bool {
        self.sensors.iter().any(|sensor| !sensor.has_failed)
    }

    /// Records readings until the call is cancelled. Cancelling it loses nothing.
    pub async fn record_forever(&mut self) -> Infallible {
        self.record_until(Stamp::from_nanos(i64::MAX)).await;
        std::future::pending().await
    }

    /// Records until each sensor has reached `end` or has failed. Cancelling it loses nothing.
    pub async fn record_until(&mut self, end: Stamp<AgentClock>) {
        // Only new readings count. If a restart has set the agent's clock back, then the earlier
        // readings seem to reach `end`, and the restart would go unnoticed.
        self.sensors.iter_mut().for_each(|sensor| sensor.recorded_until = None);
        self.record_while(|sensor| !sensor.has_reached(end)).await;
    }

    /// Records as long as `is_waiting` is true for any sensor that has not failed.
    async fn record_while(&mut self, is_waiting: impl Fn(&SensorProgress) -> bool) {
        while self.sensors.iter().any(|sensor| !sensor.has_failed && is_waiting(sensor)) {
            let Ok(stream) = &mut self.stream else {
                tokio::time::sleep(RECONNECT_DELAY).await;
                self.connect().await;
                continue;
            };
            match timeout_at(self.last_message_time + MAX_STREAM_SILENCE, stream.message()).await {
                Ok(Ok(Some(message))) => self.on_message(&message),
                Ok(Ok(None)) | Err(_) => self.stream = Err(silence_fault(self.host)),
                Ok(Err(status)) => self.on_error(&status),
            }
        }
    }

    /// Records a failure for each sensor that has not reached `end`, or for all if `end` is `None`.
    pub fn record_unfinished_sensors_as_failed(mut self, end: Option<Stamp<AgentClock>>) {
        self.fail_for_outage(|sensor| end.is_none_or(|end| !sensor.has_reached(end)));
    }

    fn fail_for_outage(&mut self, is_affected: impl Fn(&SensorProgress) -> bool) {
        let fault = self.stream.as_ref().err().cloned().unwrap_or_else(|| silence_fault(self.host));
        for sensor in self.sensors.iter_mut().filter(|sensor| is_affected(sensor)) {
            sensor.fail(fault.clone(), self.recorder);
        }
    }

    fn fail_all(&mut self, fault: &Fault) {
        self.sensors.iter_mut().for_each(|sensor| sensor.fail(fault.clone(), self.recorder));
    }

    async fn connect(&mut self) {
        let mut request = v1::WatchRequest { instance: self.agent_instance, ..Default::default() };
        for SensorProgress { sensor, next_sequence, .. } in &self.sensors {
            request.sensors.push(sensor.name.clone());
            if let Some(sequence) = *next_sequence {
                request.from_sequence.insert(sensor.name.clone(), sequence);
            }
        }
        let reply = async {
            let mut client = PowerAgentClient::new(self.host.connect().await?);
            self.host.with_timeout(client.watch(request)).await
        };
        match reply.await {
            Ok(Ok(stream)) => {
                self.stream = Ok(stream.into_inner());
                self.last_message_time = Instant::now();
            }
            Ok(Err(status)) => self.on_error(&status),
            Err(fault) => self.stream = Err(fault),
        }
    }

    fn on_message(&mut self, message: &v1::Readings) {
        // The agent reports a restart only when it is asked for missed readings.
        if message.instance != self.agent_instance {
            let help = "run again, and keep the power agent and its host from restarting";
            let fault = Fault::new("the power agent has restarted as the pass began", help);
            return self.fail_all(&fault.with_code(Fault::AGENT_LOST));
        }
        self.last_message_time = Instant::now();
        let sensor = self.sensors.iter_mut().find(|each| each.sensor.name == message.sensor);
        if let Some(sensor) = sensor {
            sensor.record(message, self.recorder);
        }
    }

    /// Marks the sensors as failed if the agent reported the fault, because it would refuse a new
    /// stream too. After a network error they are not marked, because the link may come back.
    fn on_error(&mut self, status: &Status) {
        let fault = self.host.fault_for_status(status);
        if fault_from_status(status).is_some() {
            self.fail_all(&fault);
        }
        self.stream = Err(fault);
    }
}

fn silence_fault(host: &Host) -> Fault {
    host.unreachable_fault("it stopped sending readings")
}

impl SensorProgress {
    fn new(sensor: Sensor) -> Self {
        Self { sensor, next_sequence: None, recorded_until: None, has_failed: false }
    }

    fn has_reached(&self, time: Stamp<AgentClock>) -> bool {
        self.recorded_until >= Some(time)
    }

    fn record(&mut self, message: &v1::Readings, recorder: &Recorder) {
        let rows = Vec::from_iter(message.readings.iter().map(|reading| self.row(reading)));
        if rows.iter().any(|row| !row.power_w.is_some_and(f64::is_finite)) {
            let help = "check the sensor, and its settings in the power agent's file";
            return self.fail(Fault::new("it gave a reading that is not a number", help), recorder);
        }
        self.next_sequence = Some(message.next_sequence);
        self.recorded_until = rows.last().map(|row| row.end_ns).or(self.recorded_until);
        recorder.record(RecordGroup::Power(rows));
        if let Some(fault) = &message.fault {
            self.fail(fault.clone().into(), recorder);
        }
    }

    fn row(&self, reading: &v1::Reading) -> PowerRow {
        // A sensor that reports watts sends 0 for a voltage or a current that it does not measure.
        let [voltage_v, current_a] = [reading.volts, reading.amps]
            .map(|value| (reading.watts.is_none() || value != 0.0).then_some(value));
        PowerRow {
            sensor: self.sensor.record.name.clone(),
            sequence: reading.sequence,
            start_ns: Stamp::from_nanos(reading.start_ns),
            end_ns: Stamp::from_nanos(reading.end_ns),
            edge_error_ns: reading.edge_error_ns, // The largest error of `start_ns` and `end_ns`.
            length_error_ns: reading.length_error_ns, // The largest error of `end_ns - start_ns`.
            voltage_v,
            current_a,
            clipped: reading.clipped,
            simulated: self.sensor.record.spec.simulated,
            power_w: Some(reading.power_w()),
            missed: reading.missed, // How many values the agent failed to fetch before this one.
            after_reset: reading.after_reset, // The sensor was reset before this reading.
            probe: reading.probe,   // Whether this is a spot reading.
            // The power that a graphics card's gauge showed, as a check on its energy counter.
            gauge_w: reading.gauge_watts.filter(|watts| watts.is_finite()),
        }
    }

    fn fail(&mut self, fault: Fault, recorder: &Recorder) {
        if !self.has_failed {
            self.has_failed = true;
            let sensor = self.sensor.record.name.clone();
            recorder.event(Event::SensorFailed { at_ns: Clock::system().now(), sensor, fault });
        }
    }
}
