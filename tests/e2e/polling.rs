//! Tests the study key `polling`: which processes poll, and which sleep. A thread that polls is
//! never in the kernel's sleep state `S`.

use rustix::process::Signal;

use crate::support::agents::{Clocks, TestLab};
use crate::support::{Bench, codes, descendants, signal, usage, wait_until};

/// A run with about one query every 1,000 s, so its processes only wait.
const WAITING: &str = "bench builtin:null --lab lab.toml --scenario Server --set target_qps=0.001 \
                       --set warmup=0s --set retries=0 -t 1d";

fn await_asleep(process: u32) {
    wait_until("a sleep", || usage::stat(process).unwrap()[0] == "S");
}

fn await_spinning(process: u32) {
    let before = usage::processor_s(process);
    wait_until("processor time", || usage::processor_s(process) > before + 0.2);
}

#[test]
fn timed_the_controller_agent_and_worker_poll_only_if_polling_is_on() {
    let bench = Bench::timed();
    let lab = TestLab::start(&bench, "sim:1ms", Clocks::Injected);
    let agent = lab.agent.child.id();
    let processes = |controller: u32| [controller, agent, descendants(agent)[0]];

    let default = bench.start(&format!("{WAITING} --set idle=100ms -o default")).reach("timed");
    for process in processes(default.child.id()).repeat(5) {
        await_asleep(process);
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    drop(default);

    let polling = bench
        .start(&format!("{WAITING} --wait --set idle=100ms --set polling=true"))
        .reach("timed");
    let [controller, _, worker] = processes(polling.child.id());
    [controller, agent, worker].into_iter().for_each(await_spinning);
    // An agent that polls still sees its worker die, and then sleeps again.
    signal(worker, Signal::KILL);
    polling.end().expect(4).says(&["its worker process died"]);
    await_asleep(agent);
}

/// In exact mode the accuracy pass comes first, so polling has been on before the idle phase.
#[test]
fn timed_nothing_polls_in_the_idle_phase() {
    let bench = Bench::timed();
    let lab = TestLab::start(&bench, "sim:1ms", Clocks::Injected);
    let keys =
        "--mode both --samples 4 --set loadgen.min_query_count=1 --set warmup=0s --set idle=1h";
    let running =
        bench.start(&format!("bench builtin:null --lab lab.toml {keys} --set polling=true"));
    let running = running.reach("accuracy").reach("idle");
    let agent = lab.agent.child.id();
    [running.child.id(), agent, descendants(agent)[0]].into_iter().for_each(await_asleep);
}

#[test]
fn timed_polling_is_recorded_and_gives_a_warning_if_it_competes_with_the_device() {
    let bench = Bench::timed();
    for (out, device, polling, is_warned) in
        [("a", "cpu", true, true), ("b", "sim:0ms", true, false), ("c", "cpu", false, false)]
    {
        let keys = format!("--set warmup=0s --set polling={polling}");
        let ended =
            bench.run(&format!("bench builtin:null -d {device} -t 0s {keys} -o {out}")).expect(0);
        assert_eq!(
            ended.stdout.lines().any(|line| line.starts_with("setup") && line.ends_with("polling")),
            polling
        );
        assert_eq!(bench.json(&format!("{out}/runs/0-0/run.json"))["params"]["polling"], polling);
        assert_eq!(codes(&bench.cell(out)).contains(&"polling-interferes"), is_warned, "{out}");
    }
}
