//! Checks that wattrig accepts the example files in the manual, in `examples` and in `deploy`.

use std::collections::BTreeSet;

use super::{blocks, read};
use crate::support::agents::{Agent, Clocks};
use crate::support::meter::Meter;
use crate::support::{Bench, metric};

#[test]
fn timed_the_simulated_lab_runs() {
    let bench = Bench::timed();
    let [meter, agent] = ["power-agent", "agent"].map(|kind| {
        let config = read(&format!("examples/simulated-lab/{kind}.toml"));
        Agent::start(&bench, kind, &config, Clocks::Injected, 0)
    });
    let lab = read("examples/simulated-lab/lab.toml");
    let lab = lab.replace("127.0.0.1:7447", &agent.address);
    bench.write("lab.toml", lab.replace("127.0.0.1:7448", &meter.address));
    bench.run("bench builtin:mobilenet-v1 --lab lab.toml -d stick -t 1s -o out").expect(0);
    assert!(metric(&bench.cell("out"), "power_avg_w") > 1.0);
}

#[test]
fn the_files_for_a_real_lab_are_accepted() {
    let bench = Bench::untimed();
    // The test must not use a real I2C bus, if this machine has one.
    let config = read("deploy/power-agent.toml").replace("/dev/i2c-1", "no-such-bus");
    let meter = Agent::start(&bench, "power-agent", &config, Clocks::Injected, 0);
    assert!(meter.address.starts_with("127.0.0.1:"));
    let labs = [
        ("deploy/lab.toml", "pi4"),
        ("deploy/kubernetes/lab.toml", "agents"),
        ("examples/paper-lab.toml", "sticks"),
    ];
    for (file, host) in labs {
        bench.write(&format!("{host}/lab.toml"), read(file));
        bench.run(&format!("init -o {host}")).expect(0).says(&[
            &format!("wattrig agent --listen 0.0.0.0:7447 --tls {host}.pem"),
            "wattrig power-agent --listen 0.0.0.0:7448 --tls meter",
        ]);
    }
}

#[test]
fn the_sensor_examples_are_accepted_and_cover_every_kind() {
    let bench = Bench::untimed();
    let manual = read("docs/sensors.md");
    let examples = manual.split("```toml").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    // The test must not use real sensors, if this machine has any.
    let config = examples.collect::<String>().replace("/dev/", "absent/");
    bench.write("etc/trace.csv", "time_s,power_w\n0,1\n0.1,1\n");
    let meter = Meter::start(&bench, &config.replace("card =", "library = 'absent.so'\ncard ="));
    let kinds: BTreeSet<_> = meter.sensors().unwrap().into_iter().map(|one| one.kind).collect();
    let declared = wattrig_agent::power::KINDS.iter().map(|kind| kind.name.to_owned());
    assert_eq!(kinds, declared.filter(|name| !name.starts_with("sim:")).collect());
}

#[test]
fn the_other_toml_examples_are_accepted() {
    let bench = Bench::untimed();
    let mut seen = BTreeSet::new();
    let others = blocks("toml").into_iter().filter(|(page, _)| page != "docs/sensors.md");
    let deployed = ["kubernetes/study.toml", "kubernetes/agent.toml", "debian/agent.toml"];
    let deployed = deployed.map(|file| (file.to_owned(), read(&format!("deploy/{file}"))));
    bench.set_env("WATTRIG_CACHE_DIR", bench.path("cache"));
    for (number, (page, text)) in others.chain(deployed).enumerate() {
        bench.write(&format!("{number}/lab.toml"), &text);
        let kind = if text.contains("\nat = ") {
            bench.run(&format!("init -o {number}")).expect(0);
            "lab"
        } else if text.contains("inputs = ") {
            bench.write(&format!("{number}/net.pt2"), "weights");
            bench.run(&format!("inspect {number}/lab.toml")).expect(0);
            "manifest"
        } else if text.contains("[[sweep]]") {
            // A dry run lists the cells, even though their models or devices are missing.
            let listed = bench.run(&format!("run {number}/lab.toml --dry-run --json")).stdout;
            assert!(listed.contains("\"index\": 0"), "{page}: {text}");
            "study"
        } else {
            Agent::start(&bench, "agent", &text, Clocks::Injected, 0);
            "agent"
        };
        seen.insert(kind);
    }
    // All four kinds of file were checked: lab, manifest, study and agent.
    assert_eq!(seen.len(), 4);
}
