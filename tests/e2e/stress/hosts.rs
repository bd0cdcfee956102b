//! Tests the properties of a host that can distort a metric: shared hardware, the processor's
//! frequency settings, and a slow network link.

use std::time::Duration;

use super::BRIEF;
use crate::support::agents::{Agent, Clocks};
use crate::support::relay::Relay;
use crate::support::{Bench, Running, codes};

#[test]
fn two_commands_cannot_use_one_processor_at_the_same_time() {
    let bench = Bench::untimed();
    bench.install("onnxruntime");
    let agent = Agent::start(&bench, "agent", "cache_dir = 'cache'", Clocks::Injected, 0);
    bench.write("lab.toml", format!("hosts.here = '{}'\ndevices.a.at = 'here/cpu'", agent.address));
    let measure = format!("bench builtin:null {BRIEF}");
    let mut first =
        bench.command(&[], &format!("{measure} --repeats 2 --set cooldown=1h -o first"));
    let mut first = Running::new(first.env("USER", "ada")).reach("cooling down");

    // The processor is refused to another embedded lab, to another runtime, and to an agent that
    // was started separately.
    for other in ["-d cpu", "-d onnxruntime", "--lab lab.toml"] {
        let refused = bench.run(&format!("{measure} {other}")).expect(2);
        refused.says(&["the processor is in use by ada", "--wait"]);
    }
    bench.run("doctor").expect(0).says(&[
        "no inference was tried",
        "in use by ada",
        "devices in all",
        "were not tried",
    ]);
    bench.run(&format!("{measure} -d sim:1ms")).expect(0);

    let waiting = bench.start(&format!("{measure} --wait")).reach("waiting: ");
    first.child.kill().unwrap();
    waiting.end().expect(0);
    // One command may use the processor through two agents.
    bench.run(&format!("{measure} --lab lab.toml -d a,onnxruntime")).expect(0);
}

#[test]
fn a_command_device_that_names_its_hardware_does_not_lease_the_processor() {
    let bench = Bench::untimed();
    let device = |name: &str, more: &str| {
        format!("devices.{name} = {{ kind = 'command', command = ['false']{more} }}\n")
    };
    let devices = device("unnamed", "") + &device("gpu", ", hardware = 'gpu 0'");
    let agent = Agent::start(
        &bench,
        "agent",
        &format!("cache_dir = 'cache'\n{devices}"),
        Clocks::Injected,
        0,
    );
    let placed = "devices.unnamed.at = 'here/unnamed'\ndevices.gpu.at = 'here/gpu'";
    bench.write("lab.toml", format!("hosts.here = '{}'\n{placed}", agent.address));
    let _other =
        bench.start("bench builtin:null -t 0s --repeats 2 --set cooldown=1h").reach("cooling down");
    let measure = "bench builtin:null --lab lab.toml -d";
    bench.run(&format!("{measure} unnamed")).expect(2).says(&["the processor is in use"]);
    // This device gets as far as starting its program, `false`, which exits at once.
    bench.run(&format!("{measure} gpu")).expect(2).says(&["its program ended"]);
}

#[test]
fn command_devices_on_the_same_hardware_exclude_each_other_in_any_spelling() {
    let bench = Bench::untimed();
    let config = "cache_dir = 'cache'
        devices.a = { kind = 'command', command = ['sh', '-c', 'cat 3>&1 >/dev/null'], hardware = 'gpu0' }
        devices.b = { kind = 'command', command = ['false'], hardware = 'GPU 0' }";
    let agent = Agent::start(&bench, "agent", config, Clocks::Injected, 0);
    let placed = "devices.a.at = 'here/a'\ndevices.b.at = 'here/b'";
    bench.write("lab.toml", format!("hosts.here = '{}'\n{placed}", agent.address));
    let measure = "bench builtin:null --lab lab.toml -d";
    let _first = bench.start(&format!("{measure} a")).reach("loading the model");
    bench.run(&format!("{measure} b")).expect(2).says(&["the hardware `gpu0` is in use"]);
}

fn set_cpu(bench: &Bench, governor: &str, max_khz: u32) {
    for (policy, cores) in [("policy0", "0 1"), ("policy2", "2 3")] {
        let files = [
            ("affected_cpus", cores),
            ("scaling_governor", governor),
            ("scaling_min_freq", "600000"),
            ("scaling_max_freq", &max_khz.to_string()),
        ];
        for (file, value) in files {
            bench.write(
                &format!("host/sys/devices/system/cpu/cpufreq/{policy}/{file}"),
                format!("{value}\n"),
            );
        }
    }
}

#[test]
fn the_cpu_governor_and_its_limits_are_recorded_and_compare_reports_a_change() {
    let bench = Bench::untimed();
    for (folder, governor, max_khz) in
        [("old", "ondemand", 1_500_000), ("new", "performance", 1_800_000)]
    {
        set_cpu(&bench, governor, max_khz);
        bench
            .run(&format!("bench builtin:null -d sim:0ms {BRIEF} --repeats 2 -o {folder}"))
            .expect(0);
    }
    assert_eq!(
        bench.json("old/runs/0-1/run.json")["hosts"]["local"]["cpu_policies"],
        serde_json::json!([{"cores": 4, "governor": "ondemand", "min_khz": 600_000, "max_khz": 1_500_000}])
    );
    assert!(bench.read("old/report.html").contains("CPU governor ondemand, 600 to 1500 MHz"));
    bench.run("compare old new").expect(0).says(&[
        "the CPU governor was ondemand, and is performance",
        "the CPU frequency range was 600 to 1500 MHz, and is 600 to 1800 MHz",
    ]);
}

#[test]
fn a_slow_link_is_reported_first_and_a_run_that_cannot_be_valid_is_refused() {
    let bench = Bench::untimed();
    let agent = Agent::start(&bench, "agent", "cache_dir = 'cache'", Clocks::Injected, 0);
    let link = Relay::to(&agent.address, Duration::from_millis(75));
    bench
        .write("lab.toml", format!("hosts.far = '{}'\ndevices.a.at = 'far/sim:1ms'", link.address));
    let measure = format!("bench builtin:null --lab lab.toml {BRIEF} -o out");
    let link_message = "the link to `far` has a round trip of";
    let cases = [
        ("--scenario Server --set latency_bound=100ms", "raise `latency_bound`"),
        ("--scenario PeriodicMultiStream --set target_qps=20", "lower `target_qps`"),
    ];
    for (keys, help) in cases {
        bench.run(&format!("{measure} {keys}")).expect(2).says(&[
            link_message,
            "no run can be valid",
            help,
        ]);
        assert!(!bench.path("out").exists());
    }

    let few_queries = "--set loadgen.min_query_count=5 --set loadgen.max_query_count=5";
    let ended = bench.run(&format!("{measure} {few_queries}"));
    assert!(ended.stderr.find(link_message).unwrap() < ended.stderr.find("run 1 of 1").unwrap());
    assert!(codes(&bench.cell("out")).contains(&"slow-link"));
}
