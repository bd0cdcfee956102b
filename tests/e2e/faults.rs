//! Tests what happens when a model, worker, agent, sensor or controller fails during a run.

use rustix::process::Signal;

use crate::support::agents::{Clocks, TestLab};
use crate::support::{Bench, descendants, metric, onnx, signal, wait_for_exit};

const ENDLESS: &str =
    "bench builtin:null --lab lab.toml -t 1h --set idle=100ms --set warmup=0s --set retries=0";

#[test]
fn timed_the_error_for_a_model_that_fails_after_loading_has_the_reason_from_the_runtime() {
    let bench = Bench::timed();
    // The first dimension of `b` is open, so the model loads. The dimension then becomes 1, but the
    // product needs 3.
    let model = onnx::model(
        &[("a", &[2, 3]), ("b", &[0, 2])],
        &[("MatMul", &["a", "b"], "c")],
        &[("c", &[2, 2])],
    );
    bench.write("mismatch.onnx", model);
    let ended = bench.run("bench mismatch.onnx -o out");
    ended.expect(4).says(&[
        "device `cpu`, running mismatch",
        "rten failed to run the model",
        "export it again",
    ]);
    assert!(bench.read("out/runs/0-0/attempts/1/run.json").contains("rten failed"));
    assert!(!bench.path("out/runs/0-0/run.json").exists());
}

#[test]
fn timed_a_worker_that_dies_or_hangs_fails_one_run_but_the_agent_survives() {
    let bench = Bench::timed();
    let lab = TestLab::start(&bench, "sim:1ms", Clocks::Injected);
    let cases = [
        (Signal::KILL, "1m", "its worker process died (signal: 9"),
        (Signal::STOP, "2s", "`stick` gave no answer in 2s"),
    ];
    for (fault, timeout, want) in cases {
        let running = bench.start(&format!("{ENDLESS} --set timeout={timeout}")).reach("timed");
        let workers = descendants(lab.agent.child.id());
        assert_eq!(workers.len(), 1);
        signal(workers[0], fault);
        running.end().expect(4).says(&["run-missing", want]);
        wait_for_exit(&workers);
    }
    bench.run("bench builtin:null --lab lab.toml -t 1s -o after").expect(0);
    assert!((metric(&bench.cell("after"), "power_idle_w") - 1.0).abs() < 0.001);
}

#[test]
fn timed_the_performance_results_are_kept_if_the_accuracy_pass_fails() {
    let bench = Bench::timed();
    let lab = TestLab::start(&bench, "sim:10ms", Clocks::Injected);
    bench.write("lab.toml", bench.read("lab.toml").replace("sensor =", "# sensor ="));
    let both = "--mode both --samples 100000 --set performance_samples=100 -t 0s --set retries=0";
    let running = bench.start(&format!("bench builtin:null --lab lab.toml {both} -o out"));
    let running = running.reach("accuracy");
    signal(descendants(lab.agent.child.id())[0], Signal::KILL);
    running.end().expect(4).says(&["the accuracy pass failed", "top-1 invalid"]);
    assert!(metric(&bench.cell("out"), "latency_p50_ns") > 1e7);
}

#[test]
fn timed_if_an_agent_dies_the_run_fails_and_the_worker_ends() {
    let bench = Bench::timed();
    let lab = TestLab::start(&bench, "sim:1ms", Clocks::Injected);
    let running = bench.start(ENDLESS).reach("timed");
    let workers = descendants(lab.agent.child.id());
    signal(workers[0], Signal::STOP);
    drop(lab.agent);
    running.end().expect(4).says(&["cannot reach the host `pi`"]);
    wait_for_exit(&workers);
}

#[test]
fn timed_a_sensor_that_fails_voids_the_energy_but_not_the_latency() {
    let bench = Bench::timed();
    let lab = TestLab::start(&bench, "sim:1ms", Clocks::Injected);
    bench.write("unplugged.toml", bench.read("lab.toml").replace("Rail.A", "unplugged"));
    let ended = bench.run("bench builtin:null --lab unplugged.toml -t 0s --set warmup=0s -o a");
    ended.expect(3).says(&["cannot open the I2C bus etc/no-such-bus", "i2c-dev"]);

    // The controller is paused while the power agent is killed, so that the run cannot end first.
    let running =
        bench.start("bench builtin:null --lab lab.toml -t 2s --set recovery=0s -o b").reach("idle");
    signal(running.child.id(), Signal::STOP);
    drop(lab.meter);
    signal(running.child.id(), Signal::CONT);
    running.end().expect(3).says(&["sensor-failed", "cannot reach the host `meter`"]);
    for cell in [bench.cell("a"), bench.cell("b")] {
        assert!(cell["metrics"]["energy_per_sample_j"].get("value").unwrap().is_null());
        assert!(metric(&cell, "latency_p50_ns") > 1e6);
    }
}

#[test]
fn timed_however_the_controller_ends_the_embedded_lab_ends_too() {
    let bench = Bench::timed();
    for (stop, code) in [(Signal::INT, Some(130)), (Signal::TERM, Some(143)), (Signal::KILL, None)]
    {
        let running =
            bench.start("bench builtin:null -d sim:coral -t 1h --set idle=100ms").reach("timed");
        let lab = descendants(running.child.id());
        assert_eq!(lab.len(), 3, "an agent, its worker and a power agent");
        signal(running.child.id(), stop);
        assert_eq!(running.end().code, code);
        wait_for_exit(&lab);
        assert_eq!(bench.path("tmp").read_dir().unwrap().count(), 0);
    }
}

#[test]
fn the_embedded_labs_folder_is_removed_even_if_that_outlasts_the_controller() {
    let bench = Bench::untimed();
    let running = bench.start("bench builtin:null -d sim:1ms -t 1h").reach("timed");
    let lab = descendants(running.child.id());
    let mut entries = bench.path("tmp").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let folder = entries.find(|path| path.join("agent-0.toml").exists()).unwrap();
    // Like a large cache, these take longer to remove than a stopped controller may go on running.
    for name in 0..50_000 {
        std::fs::create_dir(folder.join(format!("extra-{name}"))).unwrap();
    }
    signal(running.child.id(), Signal::INT);
    assert_eq!(running.end().code, Some(130));
    wait_for_exit(&lab);
    assert!(!folder.exists());
}
