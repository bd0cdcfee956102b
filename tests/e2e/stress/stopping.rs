//! Tests that wattrig does not hang when it gets a signal during the analysis, when a pipe is given
//! as a file, or when an embedded agent dies. It also tests the memory use of a long analysis.

use rustix::process::Signal;

use super::make_pipe;
use crate::accuracy::write_colours;
use crate::support::long_run::LongRun;
use crate::support::{Bench, Running, codes, descendants, metric, signal, wait_until};

#[test]
fn a_signal_ends_a_command_during_the_analysis() {
    let bench = Bench::untimed();
    // The exit code is 128 plus the number of the signal.
    for (stop, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let folder = format!("out-{code}");
        let running = bench
            .start(&format!("bench builtin:null -d sim:1ms -t 1s --set warmup=0s -o {folder}"))
            .reach("timed");
        // The analysis blocks when it writes the report to this pipe, because nothing reads it.
        make_pipe(&bench, &format!("{folder}/report.partial"));
        wait_until("the analysis", || bench.path(&format!("{folder}/figures")).exists());
        signal(running.child.id(), stop);
        running.end().expect(code).says(&[&format!("stopped; `wattrig report {folder}` shows")]);
        std::fs::remove_file(bench.path(&format!("{folder}/report.partial"))).unwrap();
        bench.run(&format!("report {folder}")).expect(0);
    }
}

#[test]
fn a_pipe_is_refused_wherever_a_file_is_expected() {
    let bench = Bench::untimed();
    write_colours(&bench);
    for name in ["pipe.onnx", "pipe.toml", "pipe.txt", "pipe.pem"] {
        make_pipe(&bench, name);
    }
    bench.write("replay.toml", "sensors.a = { kind = 'replay', file = 'pipe.txt' }");
    let commands = [
        "bench pipe.onnx",
        "inspect pipe.onnx",
        "run pipe.toml",
        "bench builtin:null --lab pipe.toml",
        "bench builtin:null --user-conf pipe.txt",
        "bench colours.onnx --data data --mode accuracy --set labels=pipe.txt",
        "bench colours.onnx --data data --mode accuracy --set class_names=pipe.txt",
        "agent --config pipe.toml",
        "agent --listen 127.0.0.1:0 --tls pipe.pem",
        "power-agent --listen 127.0.0.1:0 --config replay.toml",
    ];
    for command in commands {
        bench.run(command).expect(2).says(&["pipe.", "it is a pipe"]);
    }
    bench.run("inspect /dev/zero").expect(2).says(&["/dev/zero"]);
}

#[test]
fn timed_an_embedded_agent_that_dies_is_restarted() {
    let bench = Bench::timed();
    for kind in ["agent", "power-agent"] {
        let keys = "-t 1s --set warmup=0s --set idle=1s --set recovery=20s";
        let running = bench
            .start(&format!("bench builtin:null -d sim:coral {keys} -o {kind}"))
            .reach("timed");
        let is_agent = |process: &u32| {
            let words = std::fs::read_to_string(format!("/proc/{process}/cmdline")).unwrap();
            words.split('\0').nth(1) == Some(kind)
        };
        // The controller is suspended meanwhile, so that the run cannot end first.
        signal(running.child.id(), Signal::STOP);
        signal(descendants(running.child.id()).into_iter().find(is_agent).unwrap(), Signal::KILL);
        signal(running.child.id(), Signal::CONT);
        running.end().expect(0).says(&["attempt 1 failed"]);
        let cell = bench.cell(kind);
        assert!(codes(&cell).contains(&"run-retried") && metric(&cell, "power_avg_w") > 0.0);
        // An embedded agent has no log that the user can read, so no finding may refer to one.
        assert!(!cell["findings"].to_string().contains("in its log"), "{kind}");
    }
}

/// The run has 1.1 million readings, which would take over 500 MB if all were held in memory.
#[test]
fn a_long_run_is_analysed_within_a_small_limit_on_memory() {
    let bench = Bench::untimed();
    let run = LongRun::lasting(1200);
    run.write(&bench.path("long"));
    let mut limited = bench.command(&["prlimit", "--data=120000000"], "report long");
    Running::new(&mut limited).end().expect(0);
    let cell = bench.cell("long");
    assert!((metric(&cell, "energy_per_sample_j") / run.energy_per_sample_j() - 1.0).abs() < 0.001);
    // The made-up stick draws 1 W when idle, and 2 W during a call.
    assert!((metric(&cell, "power_idle_w") - 1.0).abs() < 0.001);
    assert!((metric(&cell, "power_peak_w") - 2.0).abs() < 0.005);
    assert!(bench.read("long/figures/cell-0-profile-0.svg").contains("<polyline"));
}
