//! Checks that wattrig connects only to its lab, and that its runtimes leave no files behind.
//!
//! Each script runs under `strace`, in a network namespace that has only loopback. The vendors'
//! telemetry turns itself off if a variable such as `CI` is set, so the scripts inherit only
//! `PATH`.

use std::net::IpAddr;
use std::path::PathBuf;
use std::process::Command;

use crate::support::python::{PIP_INSTALL, REFERENCE_PACKAGES, in_repository, install_once};
use crate::support::sticks::{CORAL, Tflite};
use crate::support::tflite::{self, Layer};
use crate::support::{Bench, Running, WATTRIG, files};

/// How long each runtime is watched, in seconds. ONNX Runtime first tries to upload its telemetry 9
/// s after it has loaded.
const WATCH_S: u32 = 12;
const OPENVINO: &str = "openvino==2026.5.1 openvino-telemetry==2026.5.1";

/// An empty `/run` hides the sockets of name services, which could send DNS queries for a script.
/// Every lookup of a name then appears in the trace as a connection to port 53.
const ISOLATE: &str = r#"ip link set lo up && mount -t tmpfs none /run && exec "$@""#;
const UNSHARE: &str = "--net --mount --pid --fork --kill-child --mount-proc";
const STRACE: &str = "strace --follow-forks --seccomp-bpf --quiet=all --string-limit=0 \
                      --signal=none --trace=connect,sendto,sendmsg,sendmmsg --output=../trace";

/// Shell functions for the scripts. `measure` accepts exit code 3, because the scripts run at the
/// same time, and the busy machine may make a run invalid.
const FUNCTIONS: &str = r#"
wattrig() { "$WATTRIG" "$@"; }
measure() {
    wattrig bench "$@" --scenario Server --set target_qps=50 --set warmup=0s -t "${WATCH_S}s" \
        -o ../out || [ $? = 3 ]
}
await_text() { until grep -qs "$1" "$2"; do sleep 0.05; done; }
"#;

const COMMAND_DEVICE: &str = r#"
"$WATTRIG" agent --listen 127.0.0.1:7447 --config ../../agent.toml >../log &
trap 'kill $!' EXIT
await_text listening ../log
measure ../../m.toml --lab ../../lab.toml
"#;

/// With the mock libusb, the real plugin can compile the model, but cannot start it.
const NCS2: &str = "wattrig bench builtin:null -d ncs2:1-2 2>&1 | grep 'compiles the model'";

/// The package index is empty, so the installation fails after pip has asked for the wheel.
const INSTALL: &str = r#"
python3 -u -m http.server 8000 --bind 127.0.0.1 >../log 2>&1 &
trap 'kill $!' EXIT
await_text Serving ../log
export PIP_CONFIG_FILE=/dev/null PIP_INDEX_URL=http://127.0.0.1:8000/simple
wattrig install onnxruntime || [ $? = 2 ]
"#;

/// A script that is running under `strace`. Its home folder is `NAME/home` in the test's folder.
struct TracedScript {
    name: &'static str,
    folder: PathBuf,
    running: Running,
}

#[derive(Debug)]
struct Leaks {
    /// The traced calls that look up a name, or that use an address other than loopback.
    calls: Vec<String>,
    /// The files in the home folder, outside wattrig's cache.
    files: Vec<PathBuf>,
}

impl TracedScript {
    fn start(bench: &Bench, name: &'static str, script: &str) -> Self {
        let folder = bench.path(name);
        let home = folder.join("home");
        std::fs::create_dir_all(home.join("tmp")).unwrap();

        let mut command = Command::new("unshare");
        command.args(UNSHARE.split(' ')).args(["sh", "-c", ISOLATE, "sh"]);
        command.args(STRACE.split(' ')).args(["sh", "-ec", &format!("{FUNCTIONS}{script}")]);
        // No `XDG_` variable is set, so the folders for caches, configuration and data are all in
        // the home folder.
        command.env_clear().envs(bench.variables());
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", &home).env("TMPDIR", home.join("tmp")).current_dir(&home);
        command.env("WATTRIG", WATTRIG).env("WATCH_S", WATCH_S.to_string());
        Self { name, folder, running: Running::new(&mut command) }
    }

    fn end(self) -> Leaks {
        let ended = self.running.end();
        assert_eq!(ended.code, Some(0), "{}: {}{}", self.name, ended.stderr, ended.stdout);

        let trace = std::fs::read_to_string(self.folder.join("trace")).unwrap();
        let calls = trace.lines().filter(|call| is_external(call)).map(String::from).collect();
        let home = self.folder.join("home");
        let cache = home.join(".cache/wattrig");
        let files = files(&home).into_keys().filter(|file| !file.starts_with(&cache)).collect();
        Leaks { calls, files }
    }
}

/// Returns whether a traced call looks up a name, or uses an address other than loopback.
fn is_external(call: &str) -> bool {
    let after_ipv4 = call.split("inet_addr(\"").skip(1);
    let after_ipv6 = call.split("inet_pton(AF_INET6, \"").skip(1);
    let mut addresses = after_ipv4.chain(after_ipv6).map(|rest| rest.split_once('"').unwrap().0);
    call.contains("port=htons(53)")
        || addresses.any(|address| !address.parse::<IpAddr>().unwrap().to_canonical().is_loopback())
}

/// Installs every runtime, and writes the files that the scripts name.
fn prepare(bench: &Bench) {
    bench.set_env("WATTRIG_TFLITE_LIBRARY", bench.install("tflite"));
    bench.set_env("WATTRIG_OPENVINO_LIBRARY", bench.install("openvino"));
    bench.set_env("WATTRIG_ONNXRUNTIME_LIBRARY", bench.install("onnxruntime"));
    bench.set_env("WATTRIG_MYRIAD_LIBRARY", bench.install("myriad"));
    bench.install_myriad_with_sticks();
    bench.install_coral(Tflite::New, "DIRECT");
    bench.plug("2-1", CORAL, 5000);
    bench.write("tiny_edgetpu.tflite", tflite::model(8, &[Layer::EdgeTpu(4)]));

    let openvino = install_once(OPENVINO, &PIP_INSTALL.replace("--target", "--no-deps --target"));
    let packages =
        [install_once(REFERENCE_PACKAGES, PIP_INSTALL), openvino, in_repository("python")];
    bench.set_env("PYTHONPATH", std::env::join_paths(packages).unwrap());
    let workers = in_repository("tests/e2e/workloads/workers.py");
    let command = format!("['python3', {workers:?}, 'Vendors']");
    bench.write("agent.toml", format!("devices.it = {{ kind = 'command', command = {command} }}"));
    bench.write("lab.toml", "hosts.here = '127.0.0.1:7447'\ndevices.it.at = 'here/it'");
    let tensors = "[{ name = 'x', element = 'uint8', shape = [1, 2] }]";
    bench.write("m.toml", format!("inputs = {tensors}\noutputs = {tensors}"));
}

#[test]
#[ignore = "needs root"]
fn no_runtime_uses_the_network_or_leaves_a_file() {
    let bench = Bench::timed();
    prepare(&bench);
    let scripts = [
        ("cpu", "measure builtin:null -d cpu"),
        ("tflite", "measure builtin:null -d tflite"),
        ("openvino", "measure builtin:null -d openvino"),
        ("onnxruntime", "measure builtin:null -d onnxruntime"),
        ("opted-in", "export ORT_DISABLE_TELEMETRY=0; measure builtin:null -d onnxruntime"),
        ("coral", "measure ../../tiny_edgetpu.tflite -d coral"),
        ("ncs2", NCS2),
        ("command", COMMAND_DEVICE),
    ];
    let all = scripts.map(|(name, script)| TracedScript::start(&bench, name, script));
    // This is the control: ONNX Runtime leaks when it runs without wattrig. It shows that the test
    // can detect a leak within `WATCH_S`.
    let bare = format!("python3 -c 'import onnxruntime, time; time.sleep({WATCH_S})'");
    let control = TracedScript::start(&bench, "control", &bare).end();
    assert!(!control.calls.is_empty() && !control.files.is_empty(), "{control:#?}");

    let mut report = String::new();
    for watched in all {
        let name = watched.name;
        let leaks = watched.end();
        if !leaks.calls.is_empty() || !leaks.files.is_empty() {
            report += &format!("{name}: {leaks:#?}\n");
        }
    }
    assert!(report.is_empty(), "{report}");
}

#[test]
#[ignore = "needs root"]
fn install_asks_the_index_for_its_wheel_and_nothing_else() {
    let bench = Bench::untimed();
    let leaks = TracedScript::start(&bench, "install", INSTALL).end();
    assert!(leaks.calls.is_empty(), "{leaks:#?}");
    let log = bench.read("install/log");
    let requests = Vec::from_iter(log.lines().filter_map(|line| line.split('"').nth(1)));
    assert_eq!(requests, ["GET /simple/onnxruntime/ HTTP/1.1"]);
}
