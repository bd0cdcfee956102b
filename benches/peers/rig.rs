//! Runs wattrig, and the tools that it is compared with (its "peers").

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::support::agents::{Agent, Clocks};
use crate::support::python::{PIP_INSTALL, in_repository, install_once, run_checked};
use crate::support::{Bench, metric, usage};

const PEER_PACKAGES: &str = "mlcommons-loadgen==6.0.17 grpcio==1.86.1";
const OUT: &str = "out"; // The results folder of the latest `wattrig bench`.
pub const QUERIES_CSV: &str = "out/runs/0-0/queries.csv"; // `0-0` is the first cell's first run.

/// What is needed to run wattrig and its peers.
pub struct Rig {
    pub bench: Bench,     // A temporary folder in which commands run.
    python_path: PathBuf, // The folder into which pip has installed `PEER_PACKAGES`.
}

/// The results of one `wattrig bench`.
pub struct BenchRun {
    pub is_valid: bool,
    cell: Value,          // The JSON results of the only cell.
    pub peak_bytes: f64,  // The controller's peak memory, over the run and its analysis.
    pub processor_s: f64, // The controller's processor time, in seconds.
}

impl Rig {
    /// `Bench::timed` is for measuring times: it takes a lock that keeps tests from running.
    pub fn new() -> Self {
        Self { bench: Bench::timed(), python_path: install_once(PEER_PACKAGES, PIP_INSTALL) }
    }

    /// Without `--lab`, wattrig starts agents of its own, and connects to them with TLS.
    pub fn wattrig(&self, arguments: &str) -> BenchRun {
        let _ = std::fs::remove_dir_all(self.bench.path(OUT));
        let log = std::fs::File::create(self.bench.path("log")).unwrap();
        let arguments = format!("bench {arguments} --set retries=0 -o {OUT}");
        let mut command = self.bench.command(&[], &arguments); // `&[]`: no wrapper program.
        let mut child = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let mut peak_bytes = 0.0;
        while !usage::has_ended(child.id()) {
            peak_bytes = usage::bytes(child.id(), "VmHWM").unwrap_or(peak_bytes); // Peak RAM use.
            std::thread::sleep(Duration::from_millis(50));
        }
        let processor_s = usage::processor_s(child.id());
        let code = child.wait().unwrap().code();
        // The exit code 3 means an invalid run, and 4 that a planned run has no results.
        assert!(matches!(code, Some(0 | 3 | 4)), "{}", self.bench.read("log"));
        BenchRun { is_valid: code == Some(0), cell: self.bench.cell(OUT), peak_bytes, processor_s }
    }

    /// Uses an agent without TLS, because the peers have no TLS either.
    pub fn wattrig_without_tls(&self, device: &str, arguments: &str) -> BenchRun {
        let agent = self.agent();
        self.wattrig_at(&agent.address, device, arguments)
    }

    /// Uses the agent at `address`. The lab file calls its host `pi`, and the device `it`.
    pub fn wattrig_at(&self, address: &str, device: &str, arguments: &str) -> BenchRun {
        self.bench
            .write("lab.toml", format!("hosts.pi = '{address}'\ndevices.it.at = 'pi/{device}'"));
        self.wattrig(&format!("{arguments} --lab lab.toml -d it"))
    }

    /// Returns column `to` minus column `from` for each row of `QUERIES_CSV`, in increasing order.
    pub fn last_run_sorted_spans_ns(&self, from: &str, to: &str) -> Vec<f64> {
        let [from, to] = [from, to].map(|name| self.bench.column::<i64>(QUERIES_CSV, name));
        let mut spans = Vec::from_iter(to.iter().zip(from).map(|(to, from)| (to - from) as f64));
        spans.sort_by(f64::total_cmp);
        spans
    }

    /// Runs `wattrig agent`. `Clocks::Injected, 0` leaves its clock unchanged: the offset is 0 s.
    pub fn agent(&self) -> Agent {
        Agent::start(&self.bench, "agent", "cache_dir = 'cache'", Clocks::Injected, 0)
    }

    /// Runs a command of `peer.py`. Returns a function that looks up a printed value by name.
    pub fn run_peer(&self, command: &str) -> impl Fn(&str) -> f64 + use<> {
        let mut python = Command::new("python3");
        python.arg(in_repository("benches/peers/peer.py")).args(command.split(' '));
        let printed = run_checked(
            python.env("PYTHONPATH", &self.python_path).current_dir(self.bench.path("")),
        );
        let values: Value = serde_json::from_str(&printed).expect(&printed);
        move |name| values[name].as_f64().expect(name)
    }
}

impl BenchRun {
    /// Panics unless the run is valid.
    pub fn metric(&self, name: &str) -> f64 {
        assert!(self.is_valid, "{}", self.cell["findings"]);
        metric(&self.cell, name)
    }

    pub fn samples(&self) -> f64 {
        self.cell["per_run"][0]["samples"].as_f64().unwrap()
    }
}

pub fn describe_machine() -> String {
    let processors = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    let model =
        processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let cores = std::thread::available_parallelism().unwrap();
    let system = rustix::system::uname();
    let model = model.map_or(system.machine().to_string_lossy(), |(_, model)| model.into());
    format!("{cores} cores of {model}, with Linux {}", system.release().to_string_lossy())
}
