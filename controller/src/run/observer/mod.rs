//! The observer records clock probes, power readings and the hosts' health before, during and after
//! a pass of a run. It has its own thread and its own connections, so that queries do not delay it,
//! and it does not delay them.

mod readings;

use std::time::Duration;

use readings::{RECONNECT_DELAY, ReadingReceiver};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;
use wattrig_loadgen::Mode;
use wattrig_proto::Clock;
use wattrig_records::Event;
use wattrig_types::{AgentClock, Fault, Stamp};

use crate::lab::{HealthReader, Host, Prober, Sensor, Target};
use crate::run::recorder::{RecordGroup, Recorder};

/// The time between two bursts (quick series) of clock probes. Clocks may drift by 100 µs a second,
/// which adds at most 25 µs to the error bound of their alignment, midway between two bursts.
const BURST_INTERVAL: Duration = Duration::from_millis(500);
const HEALTH_INTERVAL: Duration = Duration::from_secs(1);
/// Readings are recorded until this long after the pass, to show how the power falls after it.
const READINGS_AFTER_PASS: Duration = Duration::from_millis(100);
/// How long the observer waits, before and after a pass, for an agent that cannot be reached.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(10);

/// A handle to the observer's thread. Dropping it also stops the thread, but does not wait for it.
pub(crate) struct Observer {
    /// Nothing is ever sent. Dropping the sender is the signal to stop.
    stop: watch::Sender<()>,
    ended: oneshot::Receiver<()>,
}

#[derive(Clone)]
struct TaskContext {
    recorder: Recorder,
    /// Each tokio task drops its clone when it is ready. The pass starts when no clone is left.
    not_ready: mpsc::Sender<()>,
    stop_signal: watch::Receiver<()>, // `changed()` returns when the pass has ended.
}

impl Observer {
    /// Returns when every host has had one burst of probes, and `sensors` are being read. If a host
    /// fails, the run's log of events says so, and only the metrics that need that host are lost.
    pub async fn start(
        target: &Target,
        sensors: &[Sensor],
        pass_mode: Mode,
        recorder: &Recorder,
    ) -> Result<Self, Fault> {
        let (stop, stop_signal) = watch::channel(());
        let (not_ready, mut until_all_ready) = mpsc::channel(1);
        let (announce_end, ended) = oneshot::channel();
        let context = TaskContext { recorder: recorder.clone(), not_ready, stop_signal };

        let mut host_tasks = Vec::new();
        for host in target.all_hosts() {
            let on_host = sensors.iter().filter(|sensor| sensor.host.name == host.name).cloned();
            host_tasks.push(observe_host(host.clone(), on_host.collect(), context.clone()));
        }
        let mut health_tasks = Vec::new();
        if pass_mode == Mode::Performance {
            for host in target.device_hosts() {
                let device_names = target.device_names_on(host);
                let health = HealthReader::new(host.clone(), device_names, target.is_simulated());
                health_tasks.push(watch_health(health, context.clone()));
            }
        }
        drop(context);

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let started = runtime.and_then(|runtime| {
            std::thread::Builder::new().name("observer".into()).spawn(move || {
                runtime.block_on(async {
                    let mut tasks = JoinSet::from_iter(host_tasks);
                    tasks.extend(health_tasks);
                    tasks.join_all().await
                });
                let _ = announce_end.send(());
            })
        });
        let help = "raise this user's limits on threads and open files";
        started.map_err(|error| Fault::with_cause("cannot start a thread", &error, help))?;
        until_all_ready.recv().await;
        Ok(Self { stop, ended })
    }

    /// Returns when the last readings and probes of the pass have been recorded.
    pub async fn stop(self) {
        drop(self.stop);
        let _ = self.ended.await;
    }
}

/// Probes one host's clock, and records the readings of the host's `sensors`, until the pass ends.
async fn observe_host(host: Host, sensors: Vec<Sensor>, context: TaskContext) {
    let TaskContext { recorder, not_ready, mut stop_signal } = context;
    let mut readings = ReadingReceiver::new(&host, sensors, &recorder);
    readings.start(OUTAGE_TIMEOUT).await;
    let mut probes =
        ProbeRecorder { prober: Prober::new(&host), recorder: &recorder, has_failed: false };
    probes.record_burst().await;
    drop(not_ready);

    // Each sensor must be recorded up to this time on the agent's clock. It is set after the pass.
    let mut readings_end = None;
    let stop_timeout = timeout_after_stop(stop_signal.clone());
    let observing = async {
        let probing = async {
            while timeout(BURST_INTERVAL, stop_signal.changed()).await.is_err() {
                probes.record_burst().await;
            }
        };
        tokio::select! {
            () = probing => {}
            never = readings.record_forever() => match never {},
        }
        readings_end = probes.record_burst().await.map(|agent_now| agent_now + READINGS_AFTER_PASS);
        while readings.has_working_sensor() {
            if let Some(end) = readings_end {
                readings.record_until(end).await;
                probes.record_burst().await;
                break;
            }
            // No probe was answered, so try again. Until then, record the messages that came before
            // the outage, so that they do not count as new readings later.
            let _ = timeout(RECONNECT_DELAY, readings.record_forever()).await;
            readings_end = probes.record_burst().await; // `READINGS_AFTER_PASS` is already over.
        }
    };
    tokio::select! {
        () = observing => {}
        () = stop_timeout => readings.record_unfinished_sensors_as_failed(readings_end),
    }
}

/// Waits until the pass has ended, and then for [`OUTAGE_TIMEOUT`] more.
async fn timeout_after_stop(mut stop_signal: watch::Receiver<()>) {
    let _ = stop_signal.changed().await;
    tokio::time::sleep(OUTAGE_TIMEOUT).await;
}

async fn watch_health(mut health: HealthReader, context: TaskContext) {
    let TaskContext { recorder, not_ready, mut stop_signal } = context;
    record_health(&mut health, &recorder).await;
    drop(not_ready);
    let stop_timeout = timeout_after_stop(stop_signal.clone());
    let watching = async {
        while timeout(HEALTH_INTERVAL, stop_signal.changed()).await.is_err() {
            record_health(&mut health, &recorder).await;
        }
        record_health(&mut health, &recorder).await;
    };
    tokio::select! {
        () = watching => {}
        () = stop_timeout => {}
    }
}

/// If the request to the host fails, no row is recorded. The health then counts as unknown.
async fn record_health(health: &mut HealthReader, recorder: &Recorder) {
    if let Some(row) = health.read().await {
        recorder.record(RecordGroup::Health(row));
    }
}

/// Sends clock probes to one host, and records them. Of the failures, only the first is recorded.
struct ProbeRecorder<'a> {
    prober: Prober<'a>,
    recorder: &'a Recorder,
    has_failed: bool,
}

impl ProbeRecorder<'_> {
    /// Returns the agent's time when it answered the last probe, or `None` if it answered none.
    async fn record_burst(&mut self) -> Option<Stamp<AgentClock>> {
        let mut probes = Vec::new();
        if let Err(fault) = self.prober.send_burst(&mut probes).await
            && !self.has_failed
        {
            self.has_failed = true;
            let host = self.prober.host.name.clone();
            self.recorder.event(Event::ProbesFailed { at_ns: Clock::system().now(), host, fault });
        }
        let agent_time = probes.last().map(|probe| probe.answered_ns);
        self.recorder.record(RecordGroup::ClockProbes(probes));
        agent_time
    }
}
