//! Tests how wattrig retries a run after a worker, an agent or the controller fails.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;
use wattrig_proto::DEAD_PEER_TIMEOUT;

use crate::support::agents::{Agent, Clocks};
use crate::support::{
    Bench, Running, codes, descendants, metric, signal, wait_for_exit, wait_until,
};

/// Starts two agents, and writes `lab.toml`. Host `a` has the device `a`, and host `b` has `b`.
fn two_hosts(bench: &Bench) -> [Agent; 2] {
    let [a, b] =
        [(); 2].map(|()| Agent::start(bench, "agent", "cache_dir = 'cache'", Clocks::Injected, 0));
    let hosts = format!("hosts = {{ a = '{}', b = '{}' }}", a.address, b.address);
    bench.write(
        "lab.toml",
        format!("{hosts}\ndevices.a.at = 'a/sim:1ms'\ndevices.b.at = 'b/sim:1ms'"),
    );
    [a, b]
}

/// Calls `action` in the timed phase of the next run on `device`. The controller is suspended
/// meanwhile, so that the run cannot end first.
fn during_run_on(device: &str, running: Running, action: impl FnOnce()) -> Running {
    let running = running
        .reach_line(|line| line.ends_with(&format!(" on {device} (simulated)")))
        .reach("timed");
    signal(running.child.id(), Signal::STOP);
    action();
    signal(running.child.id(), Signal::CONT);
    running
}

fn start_study(bench: &Bench, keys: &str) -> Running {
    let study = "model = 'builtin:null'\nduration = '1s'\nwarmup = '0s'\ndevice = ['a', 'b']";
    bench.write("study.toml", format!("{study}\n{keys}"));
    bench.start("run study.toml --lab lab.toml --resume -o out")
}

fn run_count(cell: &Value) -> usize {
    cell["per_run"].as_array().unwrap().len()
}

#[test]
fn a_run_has_a_limited_number_of_attempts_and_each_is_recorded() {
    let bench = Bench::untimed();
    let [a, _b] = two_hosts(&bench);
    let mut running =
        bench.start("bench builtin:null --lab lab.toml -d a -t 1h --set warmup=0s -o out");
    for fault in [Signal::KILL, Signal::USR1, Signal::TERM] {
        running = running.reach("timed");
        signal(descendants(a.child.id())[0], fault);
    }
    running.end().expect(4).says(&[
        "run-missing",
        "SIGTERM",
        "The first of its 3 attempts",
        "SIGKILL",
    ]);
    for (attempt, cause) in [(1, "SIGKILL"), (2, "SIGUSR1"), (3, "SIGTERM")] {
        let record = bench.json(&format!("out/runs/0-0/attempts/{attempt}/run.json"));
        assert!(record["failure"]["message"].as_str().unwrap().contains(cause));
    }
    assert!(!bench.path("out/runs/0-0/attempts/4").exists() && run_count(&bench.cell("out")) == 0);
}

#[test]
fn an_agent_that_restarts_costs_one_attempt_and_its_lease_is_taken_again() {
    let bench = Bench::untimed();
    let [mut a, _b] = two_hosts(&bench);
    let running = during_run_on("a", start_study(&bench, "repeats = 2"), || a.kill());
    let running = running.reach("waiting for up to 1m: cannot reach the host `a`");
    a.restart(&bench, "agent");
    let running = during_run_on("b", running, || {
        bench.run("bench builtin:null --lab lab.toml -d a").expect(2).says(&["is in use by"]);
    });
    running
        .end()
        .expect(0)
        .says(&["in 1 of 2 runs: the run was made again, after 1 failed attempt"]);
    let [a, b] = bench.cells("out").try_into().unwrap();
    assert_eq!(
        [&a, &b].map(|cell| (run_count(cell), codes(cell).contains(&"run-retried"))),
        [(2, true), (2, false)]
    );
    assert!(metric(&a, "latency_p50_ns") > 1e6);
}

#[test]
fn an_unreachable_host_is_waited_for_twice_and_the_other_cells_are_measured() {
    let bench = Bench::untimed();
    let [mut a, _b] = two_hosts(&bench);
    let running =
        during_run_on("a", start_study(&bench, "repeats = 3\nrecovery = '1s'"), || a.kill());
    let ended = running
        .end()
        .expect(4)
        .says(&["in 3 of 3 runs: the run failed: cannot reach the host `a`"]);
    // wattrig waits once when the host disappears, and once more at the end of the study.
    assert_eq!(ended.stderr.matches("waiting for up to 1s").count(), 2);
    assert_eq!(Vec::from_iter(bench.cells("out").iter().map(run_count)), [0, 3]);

    a.restart(&bench, "agent");
    start_study(&bench, "repeats = 3\nretries = 5")
        .end()
        .expect(0)
        .says(&["3 of 6 runs are left", "run-retried"]);
    assert_eq!(Vec::from_iter(bench.cells("out").iter().map(run_count)), [3, 3]);
}

#[test]
fn postponed_runs_are_performed_at_the_end_if_their_host_is_back() {
    let bench = Bench::untimed();
    let [mut a, _b] = two_hosts(&bench);
    let running =
        during_run_on("a", start_study(&bench, "repeats = 2\nrecovery = '0s'"), || a.kill());
    let running = during_run_on("b", running.reach("run put off"), || a.restart(&bench, "agent"));
    running.end().expect(0);
    assert_eq!(Vec::from_iter(bench.cells("out").iter().map(run_count)), [2, 2]);
}

/// Starts a controller, and suspends it while it sends its timed queries. The progress line "timed"
/// comes just before those queries, so this waits for rows in `queries.csv` instead.
fn suspended_in_mid_run(bench: &Bench, options: &str) -> Running {
    let running = bench
        .start(&format!("bench builtin:null --lab lab.toml -d a --set warmup=0s {options} -o out"));
    let queries = bench.path("out/runs/0-0/attempts/1/queries.csv");
    wait_until("the first answers", || queries.metadata().is_ok_and(|file| file.len() > 1000));
    signal(running.child.id(), Signal::STOP);
    running
}

#[test]
fn timed_a_suspended_controller_retries_the_run_and_does_not_blame_the_device() {
    let bench = Bench::timed();
    let _agents = two_hosts(&bench);
    let running = suspended_in_mid_run(&bench, "-t 4s --set timeout=2s");
    std::thread::sleep(Duration::from_millis(2500));
    signal(running.child.id(), Signal::CONT);
    running.end().expect(0).says(&["run-retried", "the controller was suspended"]);
    let completions = bench.column::<i64>("out/runs/0-0/queries.csv", "completed_ns");
    // The run that was kept must not contain the suspension of 2.5 s.
    assert!(completions.windows(2).all(|pair| pair[1] - pair[0] < 2_400_000_000));
}

#[test]
fn a_controller_suspended_until_its_agent_disconnects_does_not_blame_the_agent() {
    let bench = Bench::untimed();
    let [a, _b] = two_hosts(&bench);
    let running = suspended_in_mid_run(&bench, "-t 1h --set retries=0");
    std::thread::sleep(DEAD_PEER_TIMEOUT + Duration::from_secs(1));
    wait_for_exit(&descendants(a.child.id()));
    signal(running.child.id(), Signal::CONT);
    running.end().expect(4).says(&["the controller was suspended"]);
}

#[test]
fn ctrl_c_frees_the_devices_and_says_how_to_resume() {
    let bench = Bench::untimed();
    let _agents = two_hosts(&bench);
    let running = start_study(&bench, "repeats = 2").reach("run 2 of").reach("timed");
    signal(running.child.id(), Signal::INT);
    running
        .end()
        .expect(130)
        .says(&["`wattrig report out` shows", "with --resume makes the remaining runs"]);
    bench
        .run("run study.toml --lab lab.toml --resume --wait -o out")
        .expect(0)
        .says(&["of 4 runs are left"]);
}

#[test]
fn timed_a_peak_search_does_not_mistake_a_hung_device_for_a_slow_one() {
    let bench = Bench::timed();
    let [a, _b] = two_hosts(&bench);
    let search = "--scenario Server --mode peak --set target_qps=200 --set latency_bound=500ms";
    let keys = "-t 10s --set warmup=0s --set timeout=3s --set retries=0";
    let running = bench
        .start(&format!("bench builtin:null --lab lab.toml -d a {search} {keys} -o out"))
        .reach("timed");
    signal(descendants(a.child.id())[0], Signal::STOP);
    let ended = running.end().expect(4).says(&["the device `a` gave no answer in 3s"]);
    assert!(!ended.stderr.contains("trial 1"), "{ended:?}");
}
