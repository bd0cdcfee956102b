//! Tests that bad input is refused with a message that names the problem and its fix, and that no
//! results folder is created.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use wattrig_model::Builtin;
use wattrig_types::ModelFormat;

use crate::support::agents::{Agent, Clocks, TestLab};
use crate::support::{Bench, Running, onnx};

/// Runs each case's arguments with the bench's own cache folder. Checks for exit code 2, both
/// phrases, a `help:` line, no standard output and no results folder.
pub fn assert_refused(bench: &Bench, cases: &[(&str, [&str; 2])]) {
    for (arguments, phrases) in cases {
        let mut command = bench.command(&[], arguments);
        let ended = Running::new(command.env("XDG_CACHE_HOME", bench.path("cache"))).end();
        assert_eq!(ended.expect(2).says(phrases).says(&["help:"]).stdout, "");
        assert!(!bench.path("wattrig-results").exists(), "{arguments}");
    }
}

#[test]
fn bad_models_devices_and_runtimes_are_refused() {
    let bench = Bench::untimed();
    let tflite = Builtin::Null.build(ModelFormat::Tflite).bytes;
    bench.write("null.tflite", &tflite);
    bench.write("half.tflite", &tflite[..tflite.len() / 2]);
    bench.write("page.onnx", "<html>404</html>");
    bench.write(
        "odd.onnx",
        onnx::model(&[("x", &[1])], &[("Frobnicate", &["x"], "y")], &[("y", &[1])]),
    );
    assert_refused(
        &bench,
        &[
            ("bench absent.onnx", ["absent.onnx: No such file", "give the path"]),
            ("bench page.onnx", ["page.onnx", "download it again"]),
            ("bench half.tflite", ["half.tflite", "cut short"]),
            ("bench odd.onnx", ["Frobnicate", "wattrig install onnxruntime"]),
            ("bench odd.onnx -d cpu", ["loading odd", "Frobnicate"]),
            ("bench builtin:mobilenet", ["no model", "mean `builtin:mobilenet-v1`"]),
            ("bench null.tflite", ["not installed", "wattrig install tflite"]),
            ("bench null.tflite -d cpu", ["`cpu` cannot run TFLite", "-d tflite"]),
            ("bench builtin:null -d sim:carol", ["no device `sim:carol`", "mean `sim:coral`"]),
            ("bench builtin:null --set seed", ["gives no value", "seed=VALUE"]),
            (
                "bench builtin:null -o null.tflite/out",
                ["cannot write null.tflite/out", "can write to"],
            ),
            ("install tensorflow", ["cannot install `tensorflow`", "`tflite`"]),
            ("report .", ["not a results folder", "wattrig bench"]),
        ],
    );
    bench.write("cache/wattrig/runtimes/tflite-0.18.1/liblitert-lm.so", "not a library");
    assert_refused(
        &bench,
        &[("bench null.tflite", ["as the TFLite C library", "wattrig install tflite"])],
    );
}

#[test]
fn bad_settings_and_conf_files_are_refused() {
    let bench = Bench::untimed();
    bench.write("comment.conf", "# ours\n*.*.min_duration = 0 # short");
    bench.write("percent.conf", "\n*.*.target_latency_percentile = 100");
    bench.write("pasted.conf", "*.*.min_duration =\u{a0}0");
    bench.write("mac.conf", "# ours\r*.*.min_duration = 0\r");
    bench.write("wide.conf", b"\xff\xfe*\0.\0");
    let many =
        "builtin:mobilenet-v1 -d sim:0ms --samples 9999999 --set performance_samples=9999999";
    assert_refused(
        &bench,
        &[
            ("bench builtin:null --user-conf absent", ["cannot read absent", "check the path"]),
            (
                "bench builtin:null --user-conf comment.conf",
                ["comment.conf:2: `*.*.min_duration", "line of its own"],
            ),
            (
                "bench builtin:null --user-conf percent.conf",
                ["latency_percentile` is 1,", "correct percent.conf:2"],
            ),
            ("bench builtin:null --user-conf pasted.conf", ["pasted.conf:1:", "U+00A0"]),
            ("bench builtin:null --user-conf mac.conf", ["mac.conf:1:", "line endings"]),
            (
                "bench builtin:null --set audit_config=wide.conf",
                ["wide.conf is over 1 MiB or is not plain text", "UTF-8"],
            ),
            (
                "bench builtin:null --scenario Server --set loadgen.server_target_qps=0",
                ["`server_target_qps` is 0", "correct `loadgen.server_target_qps`"],
            ),
            (
                &format!("bench {many}"),
                ["9999999 samples loaded at once", "lower `performance_samples` to"],
            ),
            (
                &format!("bench {many} --set delivery=inline"),
                ["controller's free memory", "`performance_samples`"],
            ),
            (
                "bench builtin:null --scenario Offline --set target_qps=1e8 -t 1d",
                ["analysis needs", "lower `target_qps`"],
            ),
        ],
    );
}

#[test]
fn bad_images_and_labels_are_refused() {
    let bench = Bench::untimed();
    crate::accuracy::write_colours(&bench);
    let scored = "bench colours.onnx --data data --mode both";
    assert_refused(
        &bench,
        &[
            ("bench colours.onnx --data tmp", ["has no JPEG", "a folder of images"]),
            (
                "bench colours.onnx --data tmp --mode both",
                ["has no val_map.txt", "a folder of images"],
            ),
            ("bench colours.onnx --data .", ["has no val_map.txt", "mean --data ./data?"]),
            ("bench builtin:null --data data", ["is not an image", "--samples"]),
            (
                &format!("{scored} --set label_offset=1"),
                ["val_map.txt:3: 2.jpg has the label 2", "none of the model's 3 classes"],
            ),
        ],
    );
    std::fs::remove_file(bench.path("data/19.png")).unwrap();
    assert_refused(
        &bench,
        &[(
            &format!("{scored} --set performance_samples=2"),
            ["19.png: No such file", "val_map.txt:20:"],
        )],
    );
    let jpeg = std::fs::read(bench.path("data/4.jpg")).unwrap();
    bench.write("data/4.jpg", &jpeg[..jpeg.len() - 9]);
    assert_refused(
        &bench,
        &[(scored, ["4.jpg: it is cut short (and 1 more)", "replace the file"])],
    );
}

#[test]
fn timed_agents_that_are_unreachable_or_differ_from_the_lab_file_are_refused() {
    let bench = Bench::timed();
    let lab = TestLab::start(&bench, "sim:1ms", Clocks::Injected);
    let text = bench.read("lab.toml");
    // This listener accepts connections, but never answers.
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    bench.write(
        "mute.toml",
        text.replace(&lab.agent.address, &mute.local_addr().unwrap().to_string()),
    );
    bench.write("swapped.toml", text.replace("pi/Stick-A", "meter/Stick-A"));
    let alias =
        format!("[hosts]\nalias = '{}'", lab.meter.address.replace("127.0.0.1", "localhost"));
    let twice = text.replace("'meter/Rail.A'", "['meter/Rail.A', 'alias/Rail.A']");
    bench.write("twice.toml", twice.replace("[hosts]", &alias));
    bench.write("cpu.toml", text.replace("Stick-A", "cpu"));
    bench.write("null.tflite", Builtin::Null.build(ModelFormat::Tflite).bytes);
    bench.write("device.toml", text.replace("Stick-A", "Stick-B"));
    bench.write("sensor.toml", text.replace("Rail.A", "Rail.B"));
    assert_refused(
        &bench,
        &[
            (
                "bench builtin:null --lab mute.toml",
                ["cannot reach the host `pi`", "is running there"],
            ),
            ("bench builtin:null --lab swapped.toml", ["`meter`", "not the kind of agent"]),
            ("bench builtin:null --lab device.toml", ["no device `Stick-B`", "mean `Stick-A`"]),
            ("bench builtin:null --lab sensor.toml", ["no sensor `Rail.B`", "mean `Rail.A`"]),
            ("bench builtin:null --lab lab.toml -d stick,stick", ["the same device", "once"]),
            ("bench builtin:null --lab twice.toml", ["the same agent", "one name"]),
            ("bench null.tflite --lab cpu.toml", ["no device of the lab runs TFLite", "-d tflite"]),
            ("bench builtin:null --lab absent.toml", ["absent.toml", "--lab"]),
            (&format!("agent --listen {}", lab.agent.address), ["cannot listen", "--listen"]),
        ],
    );
    let address = lab.meter.address.clone();
    drop(lab.meter);
    assert_refused(
        &bench,
        &[("bench builtin:null --lab lab.toml", [&format!("`meter` at {address}"), "refused"])],
    );
}

#[test]
fn bad_agent_settings_are_refused() {
    let bench = Bench::untimed();
    let sensor = "[sensors.a]\nkind = 'ina219'\nshunt = '0.1 ohm'\nmax_current = '1 A'\n";
    bench.write("typo.toml", "\ncache_sise = '1 GiB'");
    bench.write("no-bus.toml", sensor);
    bench.write("decimal.toml", format!("{sensor}bus = 'x'\naddress = 40"));
    bench.write("stray.toml", format!("{sensor}bus = 'x'\nbaud = 9600"));
    let twin = sensor.replace("sensors.a", "sensors.b");
    bench.write("twins.toml", format!("{sensor}bus = 'x'\n{twin}bus = 'x'\naddress = 0x40"));
    bench
        .write("columns.toml", "[sensors.a]\nkind = 'serial'\ncolumns = ['time_ms', 'current_ma']");
    bench.write("replay.toml", "[sensors.a]\nkind = 'replay'\nfile = 'trace.csv'");
    bench.write("trace.csv", "time_s,power_w\n0,1\n2,1\n1,1\n");
    assert_refused(
        &bench,
        &[
            ("agent --config typo.toml", ["typo.toml:2: unknown key", "mean `cache_size`"]),
            ("agent --listen 0.0.0.0:0", ["not a loopback address", "--insecure"]),
            ("power-agent", ["no sensors", "--config"]),
            ("power-agent --config no-bus.toml", ["[sensors.a]", "needs `bus`"]),
            ("power-agent --config decimal.toml", ["0x28", "including the 0x"]),
            ("power-agent --config stray.toml", ["`ina219` has no key `baud`", "max_current"]),
            ("power-agent --config twins.toml", ["`a` and `b` are the same chip", "`address`"]),
            (
                "power-agent --config columns.toml",
                ["columns.toml:3", "one voltage and one current"],
            ),
            (
                "power-agent --config replay.toml",
                ["trace.csv: line 4 is -1 s after", "sort the rows by time"],
            ),
        ],
    );
}

#[test]
fn agent_flags_override_environment_variables_which_override_the_file() {
    let bench = Bench::untimed();
    bench.write("agent.toml", "listen = '127.0.0.2:0'\ncache_dir = 'cache'");
    let variable = [("WATTRIG_LISTEN", "127.0.0.3:0")];
    for (variables, flags, want) in [
        (&[][..], "", "127.0.0.2:"),
        (&variable[..], "", "127.0.0.3:"),
        (&variable[..], "--listen 127.0.0.4:0", "127.0.0.4:"),
    ] {
        let mut command = bench.command(&[], &format!("agent --config agent.toml {flags}"));
        let agent = Agent::spawn(command.envs(variables.iter().copied()));
        assert!(agent.address.starts_with(want), "{}", agent.address);
    }
    let mut command = bench.command(&[], "agent --config agent.toml");
    Running::new(command.env("WATTRIG_CACHE_SIZE", "lots"))
        .end()
        .expect(2)
        .says(&["`lots`", "WATTRIG_"]);
}

#[test]
fn timed_results_are_never_overwritten() {
    let bench = Bench::timed();
    let command = "bench builtin:null -d sim:0ms -t 0s --set warmup=0s -o out";
    bench.write("out/notes.txt", "mine");
    bench.run(command).expect(0);
    let files = ["out/notes.txt", "out/study.json", "out/results.json", "out/runs/0-0/queries.csv"];
    let before = files.map(|file| bench.read(file));
    assert_refused(
        &bench,
        &[(command, ["out already holds results", "-o"]), ("demo -o out", ["out", "never"])],
    );
    assert!(files.map(|file| bench.read(file)) == before);
}

#[test]
fn install_refuses_a_wheel_with_the_wrong_hash() {
    let bench = Bench::untimed();
    let cases = [
        (
            r#"while [ "$1" != --dest ]; do shift; done; echo forged > "$2/a.whl""#,
            "nothing was installed",
        ),
        ("echo 'No module named pip' >&2; exit 1", "No module named pip"),
    ];
    for (script, want) in cases {
        bench.write("bin/python3", format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(bench.path("bin/python3"), PermissionsExt::from_mode(0o755))
            .unwrap();
        let mut command = bench.command(&[], "install tflite");
        command.env("PATH", bench.path("bin")).env("XDG_CACHE_HOME", bench.path("cache"));
        Running::new(&mut command).end().expect(2).says(&[want]);
        assert_eq!(bench.path("cache/wattrig/runtimes").read_dir().unwrap().count(), 0);
    }
}
