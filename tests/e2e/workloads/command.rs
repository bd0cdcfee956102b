//! Tests the protocol of `command` devices, and how wattrig reports a program that fails.

use super::{SCORED, lab_of, light_lab, manifest};
use crate::bad_input::assert_refused;
use crate::support::python::{PIP_INSTALL, REFERENCE_PACKAGES, in_repository, install_once};
use crate::support::{Bench, descendants, metric, wait_for_exit, wait_until};

const BRIEF: &str = "--lab lab.toml -t 0s --set warmup=0s";

fn write_model(bench: &Bench, options: &str) {
    bench.write(
        "m.toml",
        manifest(&["x uint8 [1, 2]"], &["y uint8 [1, 2]"]) + "[options]\n" + options,
    );
}

/// The script shares no code with the Python module. So this test checks the manual's description
/// of the protocol against wattrig.
#[test]
fn the_manuals_shell_script_works_as_a_device() {
    let bench = Bench::untimed();
    let manual = std::fs::read_to_string(in_repository("docs/command-devices.md")).unwrap();
    let (script, _) = manual.split_once("```bash\n").unwrap().1.split_once("```").unwrap();
    bench.write("etc/echo.sh", script);
    let _agent = lab_of(&bench, &[("echo", "['bash', 'echo.sh']".into())]);
    bench.write("m.toml", manifest(&["x text"], &["y text"]));
    for file in ["source", "reference"] {
        bench
            .write(&format!("text/{file}.txt"), "Grüße aus dem Labor.\nEs regnet seit drei Tagen.");
    }
    bench.run(&format!("bench m.toml --lab lab.toml --data text {SCORED} -o out")).expect(0);
    assert_eq!(metric(&bench.cell("out"), "bleu"), 1.0);
    let runtime = &bench.json("out/runs/0-0/run.json")["devices"][0]["runtime"];
    assert_eq!(*runtime, serde_json::json!({"command": "bash echo.sh", "runtime": "echo"}));
}

#[test]
fn the_manuals_python_worker_works_as_a_device() {
    let bench = Bench::untimed();
    let [(_, script)] = crate::manual::blocks("python").try_into().unwrap();
    bench.write("etc/doubler.py", script);
    let folders = [install_once(REFERENCE_PACKAGES, PIP_INSTALL), in_repository("python")];
    bench.set_env("PYTHONPATH", std::env::join_paths(folders).unwrap());
    let _agent = lab_of(&bench, &[("doubler", "['python3', 'doubler.py']".into())]);
    write_model(&bench, "");
    bench.run(&format!("bench m.toml {BRIEF} -o out")).expect(0);
    assert_eq!(bench.cell("out")["per_device"][0]["samples"], 100);
}

#[test]
fn a_worker_gets_the_manifests_options_and_only_the_settings_that_it_supports() {
    let bench = Bench::untimed();
    let _agent = light_lab(&bench, &["Shout", "Constant"]);
    let rest = "options.greeting = 'hello'\ndefaults.multiply_adds = 1_000";
    bench.write("m.toml", manifest(&["x text"], &["y text"]) + rest);
    bench.write("text/source.txt", "a\nlonger line");
    let run = format!("bench m.toml --data text {BRIEF} --scenario MultiStream --set batch=4");
    bench.run(&format!("{run} -d Shout -o out")).expect(0);
    let record = bench.json("out/runs/0-0/run.json");
    assert_eq!(record["devices"][0]["runtime"]["greeting"], "hello");
    assert_eq!(record["model"]["work"]["given"], 1000);
    assert_refused(
        &bench,
        &[(&format!("{run} -d Constant"), ["cannot change `batch`", "do not set that key"])],
    );
}

#[test]
fn timed_a_failing_program_fails_a_sample_or_a_run_and_the_cause_is_reported() {
    let bench = Bench::timed();
    let _agent = light_lab(&bench, &["Faulty"]);
    let cases: [(_, _, &[_]); 7] = [
        ("load", 2, &["RuntimeError: no such accelerator"]),
        ("raise", 3, &["samples-failed", "1 of ", "ValueError: this sample is too hot"]),
        ("double", 3, &["an output is float64"]),
        ("extra", 3, &["it gave 2 outputs, and the model has 1"]),
        ("short", 3, &["it gave uint8 [1, 1] instead of `y` (uint8 [1, 2])"]),
        ("exit", 4, &["its program ended (exit status: 7)", "the firmware fell over"]),
        ("hang", 4, &["gave no answer in 2s"]),
    ];
    for (fault, code, phrases) in cases {
        write_model(&bench, &format!("fault = '{fault}'"));
        let timeout = if fault == "hang" { "2s" } else { "1m" };
        bench
            .run(&format!(
                "bench m.toml {BRIEF} --set timeout={timeout} --set retries=0 -o {fault}"
            ))
            .expect(code)
            .says(phrases);
    }
    // In the case `hang`, the program wrote its own process id and its child's to this file.
    wait_for_exit(&Vec::from_iter(
        bench.read("etc/pids").split(' ').map(|pid| pid.parse().unwrap()),
    ));
    assert_eq!(bench.path("tmp").read_dir().unwrap().count(), 0);
}

#[test]
fn timed_a_program_that_breaks_the_protocol_is_reported() {
    let bench = Bench::timed();
    write_model(&bench, "");
    let opened = |version| format!(r#"{{"type":"opened","protocol":{version}}}"#);
    let done = r#"{"type":"done"}"#;
    let huge = r#"{"type":"outputs","tensors":[{"element":"int8","shape":[999999999999]}]}"#;
    let cases = [
        ("chatty", "Loading...".into(), "it wrote \"Loading...\", which is not a valid reply"),
        ("newer", opened(2), "it uses version 2"),
        ("hasty", done.into(), "did not answer `open` with `opened`"),
        ("greedy", [&opened(1), done, done, huge].join("\n"), "over 255 MiB"),
    ];
    let mut devices = vec![("absent", "['./absent']".to_owned())];
    for (name, replies, _) in &cases {
        bench.write(&format!("etc/{name}"), format!("{replies}\n"));
        devices.push((name, format!("['sh', '-c', 'cat {name}; cat >/dev/null']")));
    }
    let _agent = lab_of(&bench, &devices);
    for (name, _, phrase) in cases {
        let code = if name == "greedy" { 4 } else { 2 };
        bench
            .run(&format!("bench m.toml {BRIEF} -d {name} -o {name}"))
            .expect(code)
            .says(&[phrase]);
    }
    bench.write("etc/bare.toml", "devices.x.kind = 'command'");
    bench.write("bare.toml", bench.read("lab.toml").replace("here/absent", "here/command"));
    bench.write("keys.toml", bench.read("m.toml") + "[defaults]\nduration = '1s'");
    assert_refused(
        &bench,
        &[
            (&format!("bench m.toml {BRIEF} -d absent"), ["cannot start", "correct `command`"]),
            ("bench m.toml", ["only an agent's own configuration", "command-devices.md"]),
            ("bench m.toml -d cpu", ["cannot run manifest models", "command-devices.md"]),
            ("bench m.toml --lab bare.toml -d absent", ["`command` names no program", "declare"]),
            ("bench keys.toml -d sim:0ms", ["a model cannot set `duration`", "`preprocess`"]),
            ("agent --config etc/bare.toml", ["needs its program", "command = ["]),
        ],
    );
}

#[test]
fn a_program_and_its_children_do_not_outlive_a_killed_agent() {
    let bench = Bench::untimed();
    write_model(&bench, "");
    let agent =
        lab_of(&bench, &[("deaf", "['sh', '-c', 'sleep 900 & touch started; wait']".into())]);
    let running = bench.start(&format!("bench m.toml {BRIEF}"));
    wait_until("the program", || bench.path("etc/started").exists());
    let all = descendants(agent.child.id());
    assert!(all.len() >= 4, "the worker, its watchdog, the shell and its child");
    drop(agent);
    wait_for_exit(&all);
    running.end().expect(2).says(&["cannot reach the host `here`"]);
}
