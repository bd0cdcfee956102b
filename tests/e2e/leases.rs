//! Tests leases, which let only one controller at a time use a device.

use rustix::process::Signal;

use crate::support::agents::{Agent, Clocks, TestLab};
use crate::support::{Bench, Running, descendants, signal, wait_for_exit};

const SHORT_RUN: &str = "bench builtin:null --lab lab.toml -t 0s --set warmup=0s";

fn one_host(bench: &Bench) -> Agent {
    let agent = Agent::start(bench, "agent", "cache_dir = 'cache'", Clocks::Injected, 0);
    let devices = "devices.a.at = 'pi/sim:1ms'\ndevices.b.at = 'pi/sim:2ms'";
    bench.write("lab.toml", format!("hosts.pi = '{}'\n{devices}", agent.address));
    agent
}

/// Starts a controller that uses the device `a`, as the user `ada`.
fn as_ada(bench: &Bench, keys: &str) -> Running {
    let mut command = bench.command(&[], &format!("{SHORT_RUN} -d a {keys} -o first"));
    Running::new(command.env("USER", "ada"))
}

#[test]
fn a_lease_lasts_between_runs_so_another_controller_is_refused_or_waits() {
    let bench = Bench::untimed();
    let _agent = one_host(&bench);
    let mut first = as_ada(&bench, "--repeats 2 --set cooldown=1h").reach("cooling down");
    let who = format!("(process {}) at 127.0.0.1, for", first.child.id());
    bench.run(&format!("{SHORT_RUN} -d b,a")).expect(2).says(&[
        "`sim:1ms` is in use by ada on",
        &who,
        "--wait",
    ]);
    assert!(!bench.path("wattrig-results").exists());
    bench.run("doctor --lab lab.toml").expect(0).says(&[
        "sim:1ms in use",
        "no inference was tried",
        &who,
    ]);

    // A waiting controller holds no leases, so the device `b` stays free.
    let second =
        bench.start(&format!("{SHORT_RUN} -d b,a --wait -o second")).reach("waiting: host `pi`");
    bench.run(&format!("{SHORT_RUN} -d b")).expect(0);
    first.child.kill().unwrap();
    second.end().expect(0);
}

#[test]
fn the_lease_of_an_unresponsive_controller_expires_and_its_worker_ends() {
    let bench = Bench::untimed();
    let agent = one_host(&bench);
    let first = as_ada(&bench, "--set duration=1h").reach("timed");
    let workers = descendants(agent.child.id());
    signal(first.child.id(), Signal::STOP);
    bench.run(&format!("{SHORT_RUN} -d a --wait")).expect(0).says(&["waiting: ", "in use by ada"]);
    wait_for_exit(&workers);
}

#[test]
fn controllers_that_start_together_get_different_results_folders() {
    let bench = Bench::untimed();
    let _agent = one_host(&bench);
    let mut first = as_ada(&bench, "--set duration=1h").reach("timed");
    // At least two of five controllers start in the same second, unless the machine is so slow that
    // their folder names cannot collide.
    let waiting = [(); 5].map(|()| bench.start(&format!("{SHORT_RUN} -d a --wait")));
    let waiting = waiting.map(|one| one.reach("waiting: "));
    first.child.kill().unwrap();
    waiting.into_iter().for_each(|one| _ = one.end().expect(0));
    assert_eq!(bench.path("wattrig-results").read_dir().unwrap().count(), 5);
}

#[test]
fn a_waiting_controller_survives_a_restart_of_the_agent() {
    let bench = Bench::untimed();
    let mut agent = one_host(&bench);
    let mut first = as_ada(&bench, "--set duration=1h --set retries=0").reach("timed");
    let waiting = bench.start(&format!("{SHORT_RUN} -d a --wait")).reach("waiting: ");
    let short_recovery =
        bench.start(&format!("{SHORT_RUN} -d a --wait --set recovery=5s")).reach("waiting: ");
    agent.kill();
    first.child.wait().unwrap();
    short_recovery.end().expect(2).says(&["cannot reach the host `pi`"]);
    agent.restart(&bench, "agent");
    waiting.end().expect(0);
}

#[test]
fn if_another_controller_takes_a_device_after_a_restart_only_its_runs_are_lost() {
    let bench = Bench::untimed();
    let mut agent = one_host(&bench);
    let keys = "duration = '1s'\nwarmup = '0s'\nrepeats = 2\nrecovery = '1s'\nshuffle = false";
    bench.write("study.toml", format!("model = 'builtin:null'\ndevice = ['b', 'a']\n{keys}"));
    let study = bench.start("run study.toml --lab lab.toml -o out").reach("timed");
    signal(study.child.id(), Signal::STOP);
    agent.restart(&bench, "agent");
    let _other = as_ada(&bench, "--set duration=1h").reach("timed");
    signal(study.child.id(), Signal::CONT);
    study.end().expect(4).says(&["is in use by ada"]);
    let runs = |cell: &serde_json::Value| cell["per_run"].as_array().unwrap().len();
    assert_eq!(Vec::from_iter(bench.cells("out").iter().map(runs)), [2, 0]);
}

#[test]
fn doctor_sends_no_pulses_to_a_device_that_another_controller_has_leased() {
    let bench = Bench::untimed();
    let _lab = TestLab::start(&bench, "sim:1ms", Clocks::Injected);
    let _other = bench.start("bench builtin:null --lab lab.toml -t 1h -o out").reach("idle");
    // The only fault of this lab is its sensor `unplugged`.
    let ended = bench.run("doctor --lab lab.toml --wiring").expect(4);
    let ended = ended.says(&["its wiring was not checked", "fault: sensor `meter/unplugged`"]);
    assert_eq!(ended.stdout.matches("fault: ").count(), 1);
}
