//! Probes every host's clock, follows every sensor and asks after the hosts' health, before, during
//! and after a pass. It has its own thread and its own connections, so that it neither waits for
//! queries nor delays them.

mod readings;

use std::collections::BTreeMap;
use std::time::Duration;

use readings::ReadingRecorder;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;
use wattrig_loadgen::Mode;
use wattrig_proto::Clock;
use wattrig_records::Event;
use wattrig_types::{AgentClock, ControllerClock, Fault, Stamp};

use crate::lab::{HealthWatch, Host, Prober, Sensor, Target};
use crate::run::recorder::{Recorder, Records};

/// Midway between two bursts, drift has widened the bound by 25 µs.
const BURST_EVERY: Duration = Duration::from_millis(500);
const HEALTH_EVERY: Duration = Duration::from_secs(1);
/// Readings are kept until this long after the pass, to show the power fall.
const TAIL: Duration = Duration::from_millis(100);
/// How long a power agent that cannot be reached at the end of a pass has to come back.
const GRACE: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_millis(500);

/// It stops when dropped, too.
pub(crate) struct Observer {
    stop: watch::Sender<()>,
    ended: oneshot::Receiver<()>,
}

impl Observer {
    /// Returns when every host has been probed once and each of `followed` is. A host that
    /// fails is recorded as such, and costs only the figures that need it.
    pub async fn start(
        target: &Target,
        followed: &[Sensor],
        mode: Mode,
        recorder: &Recorder,
    ) -> Result<Self, Fault> {
        let mut hosts = BTreeMap::<&str, (Host, Vec<Sensor>)>::new();
        for device in &target.devices {
            hosts.insert(&device.host.name, (device.host.clone(), Vec::new()));
        }
        for sensor in &target.sensors {
            let (_, sensors) =
                hosts.entry(&sensor.host.name).or_insert((sensor.host.clone(), Vec::new()));
            sensors
                .extend(followed.iter().find(|one| one.record.name == sensor.record.name).cloned());
        }
        let (stop, stopped) = watch::channel(());
        let (ready, mut all_ready) = mpsc::channel::<()>(1);
        let (end, ended) = oneshot::channel();
        let observe = |(host, sensors)| {
            observe(host, sensors, recorder.clone(), ready.clone(), stopped.clone())
        };
        let tasks: Vec<_> = hosts.into_values().map(observe).collect();
        let watch = |host: &Host| {
            watch_health(
                HealthWatch::new(host.clone(), target.device_names_on(host), target.is_simulated()),
                recorder.clone(),
                ready.clone(),
                stopped.clone(),
            )
        };
        let watches: Vec<_> =
            target.device_hosts().filter(|_| mode == Mode::Performance).map(watch).collect();
        drop(ready);

        let started = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let started = started.and_then(|runtime| {
            std::thread::Builder::new().name("observer".into()).spawn(move || {
                runtime.block_on(async {
                    let mut all = JoinSet::from_iter(tasks);
                    all.extend(watches);
                    all.join_all().await
                });
                let _ = end.send(());
            })
        });
        let help = "raise this user's limits on threads and open files";
        started.map_err(|error| Fault::caused("cannot start a thread", &error, help))?;
        all_ready.recv().await;
        Ok(Self { stop, ended })
    }

    /// Returns when the readings and probes that close the pass have been recorded.
    pub async fn stop(self) {
        drop(self.stop);
        let _ = self.ended.await;
    }
}

async fn observe(
    host: Host,
    sensors: Vec<Sensor>,
    recorder: Recorder,
    ready: mpsc::Sender<()>,
    mut stopped: watch::Receiver<()>,
) {
    let mut prober =
        RecordedProber { prober: Prober::new(&host), recorder: &recorder, has_failed: false };
    prober.burst().await;
    let mut reading_recorder = ReadingRecorder::open(&host, sensors, &recorder).await;
    drop(ready);

    let (mut until, deadline) = (None, grace_after(stopped.clone()));
    let observing = async {
        let probing = async {
            while timeout(BURST_EVERY, stopped.changed()).await.is_err() {
                prober.burst().await;
            }
        };
        tokio::select! {
            () = probing => {}
            never = reading_recorder.follow() => match never {},
        }
        until = prober.burst().await.map(|agent_now| agent_now + TAIL);
        while reading_recorder.is_wanted() {
            if let Some(until) = until {
                reading_recorder.take_until(until).await;
                prober.burst().await;
                break;
            }
            tokio::time::sleep(RETRY_AFTER).await;
            until = prober.burst().await;
        }
    };
    tokio::select! {
        () = observing => {}
        () = deadline => reading_recorder.give_up(until),
    }
}

async fn grace_after(mut stopped: watch::Receiver<()>) {
    let _ = stopped.changed().await;
    tokio::time::sleep(GRACE).await;
}

async fn watch_health(
    mut health: HealthWatch,
    recorder: Recorder,
    ready: mpsc::Sender<()>,
    mut stopped: watch::Receiver<()>,
) {
    // A look that fails leaves a gap, which the analysis reports as unknown.
    let mut look = async || {
        health.read().await.into_iter().for_each(|row| recorder.record(Records::Health(row)))
    };
    look().await;
    drop(ready);
    let deadline = grace_after(stopped.clone());
    let watching = async {
        while timeout(HEALTH_EVERY, stopped.changed()).await.is_err() {
            look().await;
        }
        look().await;
    };
    tokio::select! {
        () = watching => {}
        () = deadline => {}
    }
}

struct RecordedProber<'a> {
    prober: Prober<'a>,
    recorder: &'a Recorder,
    has_failed: bool,
}

impl RecordedProber<'_> {
    /// Returns the agent's time at the last probe.
    async fn burst(&mut self) -> Option<Stamp<AgentClock>> {
        let mut probes = Vec::new();
        if let Err(fault) = self.prober.send_burst(&mut probes).await
            && !std::mem::replace(&mut self.has_failed, true)
        {
            let host = self.prober.host.name.clone();
            self.recorder.event(Event::ProbesFailed { at_ns: now(), host, fault });
        }
        let last = probes.last().map(|probe| probe.answered_ns);
        self.recorder.record(Records::Probes(probes));
        last
    }
}

fn now() -> Stamp<ControllerClock> {
    Clock::system().now()
}
