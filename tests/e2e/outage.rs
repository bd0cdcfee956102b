//! Tests runs in which the power agent is unreachable for a while, or restarts.

use std::time::Duration;

use rustix::process::Signal;

use crate::support::agents::{Clocks, TestLab};
use crate::support::relay::Relay;
use crate::support::{Bench, Ended, Running, codes, descendants, metric, signal};

const RUN: &str = "bench builtin:null --lab lab.toml -t 2s --set idle=3s -o out";
const SHORT_RUN: &str = "bench builtin:null --lab lab.toml -t 1s --set idle=1s -o out";

/// Puts a relay between the controller and the power agent.
fn relay_to_meter(bench: &Bench, lab: &TestLab) -> Relay {
    let relay = Relay::to(&lab.meter.address, Duration::ZERO);
    bench.write("lab.toml", bench.read("lab.toml").replace(&lab.meter.address, &relay.address));
    relay
}

/// Starts `command`, and cuts the relay when the controller first asks for readings. Returns when
/// the controller has tried to connect again.
fn start_with_outage_before_first_reading(bench: &Bench, relay: &Relay, command: &str) -> Running {
    relay.cut_when_client_sends("Rail.A"); // Only the request for readings names the sensor.
    let mut running = bench.start(command);
    while relay.connections_refused() == 0 {
        assert!(running.child.try_wait().unwrap().is_none(), "the command ended early");
        std::thread::sleep(Duration::from_millis(10));
    }
    running
}

/// Makes a run in which the link to the power agent is down from the first recorded reading of the
/// idle phase to the start of the timed phase. Also returns the sequence numbers of the readings.
fn run_with_outage(bench: &Bench) -> (Ended, Vec<u64>) {
    let lab = TestLab::start(bench, "sim:1ms", Clocks::Injected);
    let relay = relay_to_meter(bench, &lab);
    let running = bench.start(RUN).reach("idle");
    while bench.read("out/runs/0-0/attempts/1/power.csv").lines().count() < 2 {
        std::thread::sleep(Duration::from_millis(10));
    }
    relay.cut();
    let running = running.reach("timed");
    relay.restore();
    let ended = running.end();
    assert!(relay.connections_refused() > 0);
    (ended, bench.column("out/runs/0-0/power.csv", "sequence"))
}

#[test]
fn timed_readings_taken_during_an_outage_are_sent_afterwards() {
    let bench = Bench::timed();
    let (ended, sequence) = run_with_outage(&bench);
    ended.expect(0);
    assert!(sequence.windows(2).all(|pair| pair[1] == pair[0] + 1));
    assert!((metric(&bench.cell("out"), "power_idle_w") - 1.0).abs() < 0.001);
}

#[test]
fn timed_readings_lost_from_a_full_buffer_are_counted() {
    let bench = Bench::timed();
    bench.set_env("WATTRIG_BUFFER_READINGS", "100");
    let (ended, sequence) = run_with_outage(&bench);
    let lost = sequence[sequence.len() - 1] - sequence[0] + 1 - sequence.len() as u64;
    ended.expect(3).says(&[&format!("took {lost} readings that never arrived"), "buffer_readings"]);
    let cell = bench.cell("out");
    assert!(codes(&cell).contains(&"power-gap") && metric(&cell, "latency_p50_ns") > 1e6);
    assert!(cell["metrics"]["power_idle_w"].get("value").unwrap().is_null());
}

#[test]
fn timed_a_restart_of_the_power_agent_is_detected_and_the_run_is_retried() {
    let bench = Bench::timed();
    let mut lab = TestLab::start(&bench, "sim:1ms", Clocks::Injected);
    let running = bench.start(RUN).reach("warm-up");
    // Pause the controller during the restart, so that the run cannot end first.
    signal(running.child.id(), Signal::STOP);
    lab.meter.restart(&bench, "power-agent");
    signal(running.child.id(), Signal::CONT);
    running.end().expect(0).says(&["run-retried", "the power agent has restarted"]);
    assert!((metric(&bench.cell("out"), "power_idle_w") - 1.0).abs() < 0.001);
    assert!(bench.read("out/runs/0-0/attempts/2/events.jsonl").contains("sensor-failed"));
}

#[test]
fn timed_a_restart_before_the_first_reading_is_detected_too() {
    let bench = Bench::timed();
    let mut lab = TestLab::start(&bench, "sim:1ms", Clocks::Injected);
    let relay = relay_to_meter(&bench, &lab);
    let running = start_with_outage_before_first_reading(&bench, &relay, SHORT_RUN);
    lab.meter.restart(&bench, "power-agent");
    relay.restore();
    running.end().expect(0).says(&["run-retried", "the power agent has restarted"]);
    assert!((metric(&bench.cell("out"), "power_idle_w") - 1.0).abs() < 0.001);
}

#[test]
fn timed_a_restart_that_ends_after_the_pass_is_detected_too() {
    let bench = Bench::timed();
    let mut lab = TestLab::start(&bench, "sim:1ms", Clocks::Injected);
    let relay = relay_to_meter(&bench, &lab);
    let running = bench.start(RUN).reach("timed").reach("idle");
    // Pause the controller, so that the last idle phase cannot end before the relay is cut.
    signal(running.child.id(), Signal::STOP);
    relay.cut();
    lab.meter.restart(&bench, "power-agent"); // Its clock goes back, as after a reboot.
    signal(running.child.id(), Signal::CONT);
    std::thread::sleep(Duration::from_secs(4)); // Longer than the idle phase.
    relay.restore();
    running.end().expect(0).says(&["run-retried", "the power agent has restarted"]);
    assert!((metric(&bench.cell("out"), "power_idle_w") - 1.0).abs() < 0.001);
}

#[test]
fn timed_an_outage_before_the_first_reading_delays_the_run_and_loses_no_reading() {
    let bench = Bench::timed();
    let lab = TestLab::start(&bench, "sim:1ms", Clocks::Injected);
    let relay = relay_to_meter(&bench, &lab);
    let running = start_with_outage_before_first_reading(&bench, &relay, SHORT_RUN);
    // A run that did not wait would begin its idle phase during the outage.
    std::thread::sleep(Duration::from_secs(3));
    relay.restore();
    running.end().expect(0);
    let cell = bench.cell("out");
    assert!(!codes(&cell).contains(&"run-retried"));
    assert!((metric(&cell, "power_idle_w") - 1.0).abs() < 0.001);
}

#[test]
fn timed_a_run_that_had_to_begin_without_readings_is_retried() {
    let bench = Bench::timed();
    let lab = TestLab::start(&bench, "sim:1ms", Clocks::Injected);
    let relay = relay_to_meter(&bench, &lab);
    let running = start_with_outage_before_first_reading(&bench, &relay, SHORT_RUN).reach("timed");
    relay.restore();
    running.end().expect(0).says(&["run-retried", "cannot reach the host `meter`"]);
    assert!((metric(&bench.cell("out"), "power_idle_w") - 1.0).abs() < 0.001);
}

#[test]
fn timed_a_resumed_study_retries_a_run_that_lost_its_power_agent() {
    let bench = Bench::timed();
    let mut lab = TestLab::start(&bench, "sim:1ms", Clocks::Injected);
    bench.write("study.toml", "model = 'builtin:null'\nduration = '1s'\nidle = '1s'\nretries = 0");
    let resume = "run study.toml --lab lab.toml --resume -o out";
    let running = bench.start(resume).reach("warm-up");
    signal(running.child.id(), Signal::STOP);
    lab.meter.restart(&bench, "power-agent");
    signal(running.child.id(), Signal::CONT);
    running.end().expect(3).says(&["sensor-failed"]);
    let first = bench.read("out/runs/0-0/queries.csv");

    bench.run(resume).expect(0).says(&["1 of 1 runs are left", "run-retried"]);
    assert!((metric(&bench.cell("out"), "power_idle_w") - 1.0).abs() < 0.001);
    assert!(bench.read("out/runs/0-0/attempts/2/queries.csv") == first);
    bench.run(resume).expect(0).says(&["0 of 1 runs are left"]);
}

#[test]
fn a_failed_run_is_retried_even_while_its_power_agent_is_unreachable() {
    let bench = Bench::untimed();
    let mut lab = TestLab::start(&bench, "sim:1ms", Clocks::Injected);
    let keys = "-t 2s --set idle=100ms --set warmup=0s --set recovery=0s";
    let running = bench.start(&format!("bench builtin:null --lab lab.toml {keys} -o out"));
    // Killing the worker ends the first attempt at once. The second attempt begins without the
    // power agent.
    let running = running.reach("timed");
    lab.meter.kill();
    signal(descendants(lab.agent.child.id())[0], Signal::KILL);
    let running = running.reach("attempt 1 failed").reach("timed");
    signal(descendants(lab.agent.child.id())[0], Signal::KILL);
    running.end().expect(3).says(&["after 2 failed attempts", "sensor-failed"]);
    assert!(metric(&bench.cell("out"), "latency_p50_ns") > 1e6);
}
