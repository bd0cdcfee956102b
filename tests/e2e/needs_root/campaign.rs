//! Injects random faults into studies that run on four hosts, and checks the results. The faults
//! are killed or paused processes, cut links, full disks, damaged files and removed caches.
//!
//! `cargo xtask campaign` runs this test with more faults. The seed decides each fault and its
//! length. The moment of a run that a fault hits depends on the machine's timing, so the test must
//! pass for every moment.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::process::Child;
use std::time::{Duration, Instant, SystemTime};

use rustix::process::{Pid, Signal, kill_process};

use super::audit::{Run, Span};
use super::damage::{damage_cache, damage_run, entries};
use super::disk::Disk;
use super::network::{Host, Network};
use crate::support::{Bench, files, wait_for_exit, wait_until};

const STUDY: &str = "model = 'builtin:null'
    duration = '700ms'
    idle = '300ms'
    warmup = '0s'
    timeout = '1s'
    repeats = 8
    [[sweep]]
    device = ['a', 'b']
    [[sweep]]
    device = 'a,b'
    scenario = 'Offline'
    target_qps = 400";
const SECOND: i64 = 1_000_000_000;
/// The study's `timeout` of 1 s, plus the time that wattrig needs to notice the failure.
const DEVICE_DEADLINE: i64 = SECOND * 3 / 2;
/// The 10 s that a power agent has to come back after a pass, plus the time that wattrig needs to
/// notice the failure.
const POWER_DEADLINE: i64 = SECOND * 11;
/// A kill within this time of a run's end may be harmless, because the last answer may already have
/// been sent.
const IN_TRANSIT: i64 = SECOND / 10;
/// A study counts as hung if it finishes no run in this time, while no fault is active.
const HANG: Duration = Duration::from_secs(90);

/// A kind of fault.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Harm {
    Kill,
    Stall,
    Cut,
    /// Fills the disk of the controller or of an agent. An agent's cache is removed first, so that
    /// the agent must write.
    FullDisk,
    /// Damages a finished run, or an agent's cached files.
    Damage,
    RemovedCache,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Victim {
    /// The host's main process: the controller or an agent.
    On(Host),
    WorkerOn(Host),
}

#[derive(Debug)]
struct Fault {
    harm: Harm,
    victim: Victim,
    /// The fault was active for at least this span. A kill lasts until its victim is restarted.
    span: Span,
}

/// Injects the faults, and acts as the lab's user, who restarts dead processes and resumes the
/// study.
struct Campaign<'a> {
    bench: &'a Bench,
    network: Network<'a>,
    controller: Child,
    /// The number of the current study. When a study is complete, the next one starts.
    study: usize,
    /// Each version of `queries.csv` that was seen in a finished run, by the folder of the run.
    finished: BTreeMap<String, Vec<Vec<u8>>>,
    /// The folder of each damaged run, and its `events.jsonl` from before the damage.
    damaged: Vec<(PathBuf, Vec<u8>)>,
    /// Whether a run was damaged after the current controller started. The controller may not have
    /// noticed, so the study must be resumed once more.
    must_resume: bool,
    /// The disks, indexed by `Host`. The power agent has none, because it writes no files.
    disks: [Disk; 3],
}

fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as i64
}

fn results(study: usize) -> String {
    format!("controller/study-{study}")
}

fn start_controller(bench: &Bench, network: &Network, study: usize) -> Child {
    let log = File::options().create(true).append(true).open(bench.path("controller.log")).unwrap();
    let arguments = format!("run study.toml --lab lab.toml --resume --wait -o {}", results(study));
    network
        .command(Host::Controller, &arguments)
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .spawn()
        .unwrap()
}

impl<'a> Campaign<'a> {
    fn new(bench: &'a Bench) -> Self {
        bench.write("study.toml", STUDY);
        let disks = [(Host::Controller, "256m"), (Host::A, "8m"), (Host::B, "8m")];
        let disks = disks.map(|(host, size)| Disk::mount(bench, host.name(), size));
        let network = Network::start(bench);
        let controller = start_controller(bench, &network, 0);
        Self {
            bench,
            network,
            controller,
            study: 0,
            finished: BTreeMap::new(),
            damaged: Vec::new(),
            must_resume: false,
            disks,
        }
    }

    /// Returns whether the current study is complete. If the controller has ended without
    /// completing it, starts a new controller.
    fn check_controller(&mut self) -> bool {
        let Some(ended) = self.controller.try_wait().unwrap() else { return false };
        // Exit code 2 means that a part of the lab was unreachable at the start. Exit code 4 means
        // that a run used all its retries.
        assert!(
            matches!(ended.code(), None | Some(0 | 2..=4)),
            "{}",
            self.bench.read("controller.log")
        );
        let must_resume = std::mem::take(&mut self.must_resume);
        let is_complete = matches!(ended.code(), Some(0 | 3)) && !must_resume;
        if !is_complete {
            self.controller = start_controller(self.bench, &self.network, self.study);
        }
        is_complete
    }

    fn runs(&self) -> Vec<PathBuf> {
        entries(&self.bench.path(&results(self.study)).join("runs"))
    }

    /// Records the runs that have finished. Returns their number, over all studies so far.
    fn record_finished_runs(&mut self) -> usize {
        for run in self.runs() {
            // When a run is replaced, its `run.json` is moved last.
            if let (true, Ok(queries)) =
                (run.join("run.json").exists(), std::fs::read(run.join("queries.csv")))
            {
                let seen = self.finished.entry(run.display().to_string()).or_default();
                seen.extend((!seen.contains(&queries)).then_some(queries));
            }
        }
        self.finished.len()
    }

    /// Waits until another run or the whole study has finished. Returns whether the study has.
    fn await_progress(&mut self) -> bool {
        let start = Instant::now();
        let before = self.record_finished_runs();
        while self.record_finished_runs() == before {
            if self.check_controller() {
                return true;
            }
            assert!(start.elapsed() < HANG, "it hangs:\n{}", self.bench.read("controller.log"));
            std::thread::sleep(Duration::from_millis(50));
        }
        false
    }

    /// Makes sure that a controller is running. Starts the next study if this one is complete.
    fn keep_study_running(&mut self) {
        if self.check_controller() {
            self.record_finished_runs();
            self.study += 1;
            self.controller = start_controller(self.bench, &self.network, self.study);
        }
    }

    /// Injects a fault into the disk or the files of `host`. Returns when the fault has ended.
    fn inject_file_fault(
        &mut self,
        harm: Harm,
        host: Host,
        length: Duration,
        random: &mut fastrand::Rng,
    ) {
        self.keep_study_running();
        let cache = self.bench.path(host.name()).join("cache");
        if host != Host::Controller && harm != Harm::Damage {
            // The removal can fail while an upload writes into the cache, so it is retried.
            wait_until("the cache's removal", || {
                std::fs::remove_dir_all(&cache).is_ok() || !cache.exists()
            });
        }
        match (harm, host) {
            (Harm::FullDisk, _) => {
                self.disks[host as usize].fill();
                std::thread::sleep(length);
                self.disks[host as usize].free();
            }
            (Harm::Damage, Host::Controller) => {
                wait_until("a finished run", || self.damage_a_run(random))
            }
            (Harm::Damage, _) => damage_cache(&cache, random),
            _ => {}
        }
    }

    /// Damages a random finished run. Returns whether that succeeded.
    fn damage_a_run(&mut self, random: &mut fastrand::Rng) -> bool {
        self.keep_study_running();
        let mut finished = self.runs();
        finished.retain(|run| run.join("run.json").exists());
        let Some((run, other)) = random.choice(&finished).zip(random.choice(&finished)) else {
            return false;
        };
        let Ok(events) = std::fs::read(run.join("events.jsonl")) else { return false };
        self.must_resume = true;
        let is_damaged = damage_run(run, other, random).is_ok();
        self.damaged.extend(is_damaged.then(|| (run.clone(), events)));
        is_damaged
    }

    /// Kills or pauses `victim`, or cuts its link, for `length`. Returns when the fault has ended.
    fn inject(&mut self, harm: Harm, victim: Victim, length: Duration) -> Fault {
        let (Victim::On(host) | Victim::WorkerOn(host)) = victim;
        let signal = |process: u32, signal| {
            kill_process(Pid::from_raw(process as i32).unwrap(), signal).is_ok()
        };
        let mut process = 0;
        wait_until("a victim", || {
            self.keep_study_running();
            let found = match victim {
                Victim::On(Host::Controller) => Some(self.controller.id()),
                Victim::On(host) => Some(self.network.agent(host)),
                Victim::WorkerOn(host) => self.network.others_on(host).pop(),
            };
            process = found.unwrap_or_default();
            // The signal fails if a worker has just ended by itself. The search is then repeated.
            found.is_some()
                && (harm == Harm::Cut
                    || signal(
                        process,
                        if harm == Harm::Kill { Signal::KILL } else { Signal::STOP },
                    ))
        });
        if harm == Harm::Cut {
            self.network.cut(host);
        }
        let start = now();
        if let (Harm::Kill, Victim::On(host)) = (harm, victim) {
            let served = if host == Host::Controller { &[Host::A, Host::B][..] } else { &[host] };
            wait_for_exit(&Vec::from_iter(
                served.iter().flat_map(|&host| self.network.others_on(host)),
            ));
        }
        std::thread::sleep(length);
        let span = start..now();
        match (harm, victim) {
            (Harm::Cut, _) => self.network.restore(host),
            (Harm::Stall, _) => _ = signal(process, Signal::CONT),
            (Harm::Kill, Victim::On(Host::Controller) | Victim::WorkerOn(_)) => {}
            (Harm::Kill, Victim::On(host)) => {
                self.network.kill_agent(host);
                self.network.start_agent(host);
            }
            (Harm::FullDisk | Harm::Damage | Harm::RemovedCache, _) => {
                unreachable!("that harms files")
            }
        }
        Fault { harm, victim, span }
    }
}

impl Drop for Campaign<'_> {
    fn drop(&mut self) {
        let _ = self.controller.kill().and_then(|()| self.controller.wait());
    }
}

impl Fault {
    /// Returns a metric that `run` must not have because of this fault, if there is one.
    fn voided_metric(&self, run: &Run) -> Option<&'static str> {
        let (Victim::On(host) | Victim::WorkerOn(host)) = self.victim;
        let span = &self.span;
        let timed = &run.timed;
        let is_needed = matches!(host, Host::Controller | Host::Meter)
            || run.sticks.contains(&host.name().into());
        let is_fatal = match (self.harm, host) {
            (Harm::Kill, _) => (timed.start..timed.end - IN_TRANSIT).contains(&span.start),
            (_, Host::Meter) => span.start < timed.end && span.end > timed.end + POWER_DEADLINE,
            _ => span.end.min(timed.end) - span.start.max(timed.start) > DEVICE_DEADLINE,
        };
        (is_needed && is_fatal).then_some(if host == Host::Meter {
            "energy_per_sample_j"
        } else {
            "latency_p50_ns"
        })
    }
}

/// Returns the 16 combinations of a kind of fault and a kind of victim, in random order. A worker
/// cannot be cut off, because it has no network link of its own.
fn shuffled_faults(random: &mut fastrand::Rng) -> Vec<(Harm, Victim)> {
    let mut faults = Vec::new();
    for harm in [Harm::Kill, Harm::Stall, Harm::Cut] {
        let [agent, worker] = [(); 2].map(|()| if random.bool() { Host::A } else { Host::B });
        faults.extend([Host::Controller, agent, Host::Meter].map(|host| (harm, Victim::On(host))));
        faults.extend((harm != Harm::Cut).then_some((harm, Victim::WorkerOn(worker))));
    }
    for harm in [Harm::FullDisk, Harm::Damage, Harm::RemovedCache] {
        faults.push((harm, Victim::On(if random.bool() { Host::A } else { Host::B })));
        faults.extend((harm != Harm::RemovedCache).then_some((harm, Victim::On(Host::Controller))));
    }
    random.shuffle(&mut faults);
    faults
}

/// Chooses how long a fault lasts: less than the study's `timeout`, or more. In a long campaign,
/// some faults last over 20 s, which exceeds every deadline.
fn random_length(harm: Harm, is_long: bool, random: &mut fastrand::Rng) -> Duration {
    Duration::from_millis(match (harm, random.u8(..10)) {
        (Harm::Kill, _) => random.u64(..1500),
        (Harm::Damage | Harm::RemovedCache, _) => 0,
        (_, 0) if is_long => random.u64(21_000..25_000),
        (_, ..4) => random.u64(50..700),
        _ => random.u64(1800..3000),
    })
}

#[test]
#[ignore = "needs root"]
fn no_fault_hangs_a_study_loses_a_run_or_gives_a_wrong_metric() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let count = setting("CAMPAIGN_FAULTS", 16);
    let seed = setting("CAMPAIGN_SEED", 1);
    let bench = Bench::timed();
    let mut random = fastrand::Rng::with_seed(seed);
    let mut campaign = Campaign::new(&bench);
    let mut faults = Vec::new();
    let mut pending = Vec::new();
    for number in 1..=count {
        // One fault in four comes without this wait, so the lab may still be recovering from the
        // previous fault.
        if number == 1 || random.u8(..4) > 0 {
            campaign.await_progress();
        }
        std::thread::sleep(Duration::from_millis(random.u64(..1100)));
        pending = if pending.is_empty() { shuffled_faults(&mut random) } else { pending };
        let (harm, victim) = pending.pop().unwrap();
        let length = random_length(harm, count > 50, &mut random);
        println!("seed {seed}, fault {number}: {harm:?} {victim:?} for {length:?}");
        match (harm, victim) {
            (Harm::FullDisk | Harm::Damage | Harm::RemovedCache, Victim::On(host)) => {
                campaign.inject_file_fault(harm, host, length, &mut random.fork());
            }
            _ => faults.push(campaign.inject(harm, victim, length)),
        }
    }
    while !campaign.await_progress() {}
    campaign.record_finished_runs();

    wait_until("the end of every worker", || {
        Host::ALL.iter().all(|&host| campaign.network.others_on(host).is_empty())
    });
    assert!(!bench.read("controller.log").contains("panicked"));
    for (folder, events) in &campaign.damaged {
        assert!(
            std::fs::read(folder.join("events.jsonl")).unwrap() != *events,
            "{folder:?} was not made again"
        );
        campaign.finished.remove(&folder.display().to_string());
    }
    for (folder, seen) in &campaign.finished {
        let all = files(folder.as_ref());
        for queries in seen {
            let (place, _) = all
                .iter()
                .find(|(_, content)| *content == queries)
                .expect("a finished run is lost");
            // A finished run may be moved to `attempts/` only if its sensor failed.
            let sensor_failed = || {
                String::from_utf8_lossy(&all[&place.with_file_name("events.jsonl")])
                    .contains("sensor-failed")
            };
            assert!(
                place.parent() == Some(folder.as_ref()) || sensor_failed(),
                "{place:?} no longer counts"
            );
        }
    }
    let runs =
        Vec::from_iter((0..=campaign.study).flat_map(|study| Run::all(&bench, &results(study))));
    // Each study has 3 cells with 8 repeats.
    assert_eq!(runs.len(), 24 * (campaign.study + 1));
    for run in &runs {
        run.assert_correct(&bench);
        for fault in &faults {
            assert!(
                fault.voided_metric(run).is_none_or(|metric| !run.has(metric)),
                "{} stands after {fault:?}",
                run.folder
            );
        }
    }
    let tally = |filter: &dyn Fn(&Run) -> bool| runs.iter().filter(|run| filter(run)).count();
    let retried = tally(&|run| run.setbacks(&bench) > 0);
    let with_energy = tally(&|run| run.has("energy_per_sample_j"));
    println!(
        "{count} faults, {} runs on SIMULATED sticks: {retried} made again, {with_energy} with energy, all within bounds",
        runs.len()
    );
    assert!(with_energy > runs.len() / 2);
}
