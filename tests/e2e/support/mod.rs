//! Helpers for the end-to-end tests and the benchmarks. They run wattrig in a temporary folder, and
//! read its output.

pub mod agents;
pub mod client;
pub mod long_run;
pub mod meter;
pub mod onnx;
pub mod python;
pub mod relay;
pub mod sticks;
pub mod tflite;
pub mod usage;
pub mod wire;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub const WATTRIG: &str = env!("CARGO_BIN_EXE_wattrig");
/// The time limit for a command or a wait. It is far longer than any command needs. It makes a hang
/// fail one test, instead of stalling the suite.
const MAX_WAIT: Duration = Duration::from_secs(240);

/// An empty working folder in which a test runs wattrig.
pub struct Bench {
    folder: TempDir,
    /// Environment variables that every command gets.
    variables: RefCell<BTreeMap<&'static str, PathBuf>>,
    /// This lock keeps timed and untimed tests from running at the same time.
    _lock: File,
}

/// A running command. It is killed if it exceeds the time limit, or when this value is dropped.
pub struct Running {
    pub child: Child,
    stdout: File,
    stderr: BufReader<ChildStderr>,
    _watchdog: std::sync::mpsc::Sender<()>,
}

/// The exit code and the output of a command. `code` is `None` if a signal ended the command.
#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Bench {
    /// Creates a bench for a test that checks a time or an energy. Such a test needs a quiet
    /// machine: a sampler that gets too little processor time loses readings, and wattrig reports
    /// the loss.
    ///
    /// The test's name must start with `timed_`. nextest then limits how many such tests run at
    /// once. Without nextest, each runs alone.
    pub fn timed() -> Self {
        let is_in_group = std::env::var("NEXTEST_TEST_GROUP").is_ok_and(|group| group == "timed");
        Self::with_lock(
            "untimed",
            "timed",
            if is_in_group { File::lock_shared } else { File::lock },
        )
    }

    /// Creates a bench for a test that checks no time and no energy. Such tests may run together.
    pub fn untimed() -> Self {
        Self::with_lock("timed", "untimed", File::lock_shared)
    }

    /// Waits until no test of `other_kind` is running, takes the lock of `own_kind`, and creates
    /// the bench.
    fn with_lock(other_kind: &str, own_kind: &str, lock: fn(&File) -> std::io::Result<()>) -> Self {
        let _queue = locked("queue", File::lock);
        drop(locked(other_kind, File::lock));
        let this = Self {
            folder: tempfile::tempdir().unwrap(),
            variables: RefCell::default(),
            _lock: locked(own_kind, lock),
        };
        fs::create_dir(this.path("tmp")).unwrap();
        this.set_env("TMPDIR", this.path("tmp"));
        this.set_env("WATTRIG_IMAGE_CACHE_DIR", this.path("image-cache"));
        // On a machine that has real sticks, the tests must not touch them.
        this.set_env("WATTRIG_SYSTEM_ROOT", this.path("host"));
        this
    }

    /// Links `../shared/data` into the working folder as `data`.
    pub fn with_data(self) -> Self {
        self.link_data();
        self
    }

    pub fn link_data(&self) {
        let data = python::in_repository("../shared/data").canonicalize().expect("../shared/data");
        std::os::unix::fs::symlink(data, self.path("data")).unwrap();
    }

    pub fn set_env(&self, variable: &'static str, path: impl Into<PathBuf>) {
        self.variables.borrow_mut().insert(variable, path.into());
    }

    pub fn variable(&self, name: &str) -> PathBuf {
        self.variables.borrow()[name].clone()
    }

    pub fn variables(&self) -> BTreeMap<&'static str, PathBuf> {
        self.variables.borrow().clone()
    }

    pub fn unset(&self, variable: &str) -> PathBuf {
        self.variables.borrow_mut().remove(variable).unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Reads one column of the CSV file `name`.
    pub fn column<T: std::str::FromStr<Err: std::fmt::Debug>>(
        &self,
        name: &str,
        column: &str,
    ) -> Vec<T> {
        let mut table = csv::Reader::from_path(self.path(name)).unwrap();
        let at = table.headers().unwrap().iter().position(|header| header == column).unwrap();
        table.records().map(|row| row.unwrap()[at].parse().unwrap()).collect()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Returns the first cell of the `results.json` in `folder`.
    pub fn cell(&self, folder: &str) -> Value {
        self.cells(folder).remove(0)
    }

    pub fn cells(&self, folder: &str) -> Vec<Value> {
        let results = self.json(&format!("{folder}/results.json"));
        results["cells"].as_array().unwrap().clone()
    }

    /// Builds the command `wattrig ARGUMENTS`. If `wrapper` is not empty, that command starts
    /// wattrig.
    pub fn command(&self, wrapper: &[&str], arguments: &str) -> Command {
        let mut words =
            wrapper.iter().copied().chain([WATTRIG]).chain(arguments.split_whitespace());
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(self.path("")).envs(&*self.variables.borrow());
        command
    }

    pub fn start(&self, arguments: &str) -> Running {
        Running::new(&mut self.command(&[], arguments))
    }

    pub fn run(&self, arguments: &str) -> Ended {
        self.start(arguments).end()
    }

    /// Runs `wattrig install`, and returns the path of the runtime's library.
    pub fn install(&self, runtime: &str) -> PathBuf {
        let _lock = locked(runtime, File::lock);
        let printed = self.run(&format!("install {runtime}")).expect(0).stdout;
        printed.trim_end().split_once(": ").unwrap().1.into()
    }
}

impl Running {
    pub fn new(command: &mut Command) -> Self {
        let stdout = tempfile::tempfile().unwrap();
        command.stdin(Stdio::null()).stdout(stdout.try_clone().unwrap()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (watchdog, ended) = std::sync::mpsc::channel();
        let pid = child.id();
        std::thread::spawn(move || {
            if ended.recv_timeout(MAX_WAIT) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
                signal(pid, Signal::KILL);
            }
        });
        let stderr = BufReader::new(child.stderr.take().unwrap());
        Self { child, stdout, stderr, _watchdog: watchdog }
    }

    /// Waits until the command prints a progress line that starts with `step`.
    #[track_caller]
    pub fn reach(self, step: &str) -> Self {
        self.reach_line(|line| line.trim_start().starts_with(step))
    }

    /// Waits until the command prints a line on stderr that `is_wanted` accepts.
    #[track_caller]
    pub fn reach_line(mut self, is_wanted: impl Fn(&str) -> bool) -> Self {
        let mut seen = String::new();
        let lines = (&mut self.stderr).lines().map(Result::unwrap);
        let found = lines.inspect(|line| seen += &format!("{line}\n")).any(|line| is_wanted(&line));
        assert!(found, "it never got there:\n{seen}");
        self
    }

    /// Waits until the command exits, and checks that it did not panic.
    pub fn end(mut self) -> Ended {
        let mut stdout = String::new();
        let mut stderr = String::new();
        self.stderr.read_to_string(&mut stderr).unwrap();
        let code = self.child.wait().unwrap().code();
        std::io::Seek::rewind(&mut self.stdout).unwrap();
        self.stdout.read_to_string(&mut stdout).unwrap();
        assert!(!stderr.contains("panicked"), "{stderr}");
        Ended { code, stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Ended {
    /// Checks the exit code.
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stderr, self.stdout);
        self
    }

    /// Checks that the command printed each phrase on stdout or stderr. Line wrapping is ignored.
    #[track_caller]
    pub fn says(self, phrases: &[&str]) -> Self {
        let printed = format!("{}\n{}", self.stderr, self.stdout);
        let flat = printed.split_whitespace().collect::<Vec<_>>().join(" ");
        for phrase in phrases {
            assert!(flat.contains(phrase), "`{phrase}` is not in:\n{printed}");
        }
        self
    }
}

/// Takes the file lock `name`, which also works between processes. Dropping the file releases it.
fn locked(name: &str, lock: fn(&File) -> std::io::Result<()>) -> File {
    let file = File::create(format!("{}/{name}.lock", env!("CARGO_TARGET_TMPDIR"))).unwrap();
    lock(&file).unwrap();
    file
}

pub fn metric(cell: &Value, name: &str) -> f64 {
    cell["metrics"][name]["value"]
        .as_f64()
        .unwrap_or_else(|| panic!("no {name}: {}", cell["findings"]))
}

/// Returns the codes of a cell's findings.
pub fn codes(cell: &Value) -> Vec<&str> {
    cell["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["code"].as_str().unwrap())
        .collect()
}

/// Returns the codes of a cell's findings, without the statistical findings. Those depend on how
/// long and how steadily the machine ran.
pub fn stable_codes(cell: &Value) -> Vec<&str> {
    let statistical = ["drift", "outlying-repeat", "too-few-samples"];
    codes(cell).into_iter().filter(|code| !statistical.contains(code)).collect()
}

pub fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

/// Returns the parent of a process, or `None` if the process has ended.
fn living_parent(pid: u32) -> Option<u32> {
    usage::stat(pid).filter(|fields| fields[0] != "Z")?[1].parse().ok()
}

pub fn processes() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc").unwrap().filter_map(|e| e.ok()?.file_name().to_str()?.parse().ok())
}

pub fn descendants(parent: u32) -> Vec<u32> {
    let children = processes().filter(|&pid| living_parent(pid) == Some(parent));
    children.flat_map(|child| [vec![child], descendants(child)].concat()).collect()
}

pub fn wait_for_exit(pids: &[u32]) {
    let have_ended = || pids.iter().all(|&pid| usage::has_ended(pid));
    wait_until(&format!("the end of {pids:?}"), have_ended);
}

/// Waits until `is_true` returns true. `what` names the condition in the failure message.
pub fn wait_until(what: &str, mut is_true: impl FnMut() -> bool) {
    let deadline = Instant::now() + MAX_WAIT;
    while !is_true() {
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Returns the path and contents of each file in `folder` and its subfolders.
pub fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let of_entry = |path: PathBuf| match path.is_dir() {
        true => files(&path),
        false => [(path.clone(), std::fs::read(path).unwrap())].into(),
    };
    folder
        .read_dir()
        .into_iter()
        .flatten()
        .flat_map(|entry| of_entry(entry.unwrap().path()))
        .collect()
}
