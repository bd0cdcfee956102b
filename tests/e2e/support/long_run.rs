//! Writes a synthetic results folder of any length, whose true energy is known.
//!
//! A camera asks a stick for an inference 30 times a second. The stick draws 1 W when idle, and 2 W
//! for the 3 ms of each call. An INA219 gives 940 readings a second, and every ninth is a spot
//! reading. The clocks of both hosts drift. Each host answers 16 clock probes twice a second.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::python::{in_repository, run_checked};

// All times are in nanoseconds.
const SECOND: i64 = 1_000_000_000;
const READING: i64 = SECOND / 940;
const FRAME: i64 = SECOND / 30;
const CALL: i64 = 3_000_000;
/// The delay from when a query is due until its call, and from the call's end until the answer.
const HOP: i64 = 200_000;
/// The end of the first idle phase and the start of the timed phase, on the controller's clock.
const START: i64 = 20 * SECOND;
const IDLE: i64 = 5 * SECOND;

pub struct LongRun {
    queries: i64,
}

impl LongRun {
    pub fn lasting(seconds: i64) -> Self {
        Self { queries: 30 * seconds }
    }

    /// Returns the true energy per sample: 1 W throughout the timed phase, and 1 W more in calls.
    pub fn energy_per_sample_j(&self) -> f64 {
        let idle_and_calls = self.end() - START + self.queries * CALL;
        idle_and_calls as f64 / 1e9 / self.queries as f64
    }

    pub fn write(&self, folder: &Path) {
        let run = folder.join("runs/0-0");
        fs::create_dir_all(&run).unwrap();
        for file in ["study.json", "runs/0-0/samples.csv"] {
            fs::copy(stored("format-1").join(file), folder.join(file)).unwrap();
        }
        fs::write(run.join("events.jsonl"), self.events()).unwrap();
        self.write_queries(table(&run, "queries.csv", ""));
        self.write_readings(table(&run, "power.csv", ",probe"));
        self.write_clock_probes(table(&run, "clock.csv", ""));
        fs::write(run.join("run.json"), record(&run).to_string()).unwrap();
    }

    /// Returns the end of the timed phase, which is the arrival of the last answer.
    fn end(&self) -> i64 {
        START + (self.queries - 1) * FRAME + 2 * HOP + CALL
    }

    fn events(&self) -> String {
        let phases = [
            ("idle", START - IDLE..START),
            ("timed", START..self.end()),
            ("idle", self.end()..self.end() + IDLE),
        ];
        let phases = phases.map(|(phase, span)| {
            json!({"event": "phase", "phase": phase, "start_ns": span.start, "end_ns": span.end})
        });
        let begin = json!({"event": "begin", "simulated": true});
        let date =
            json!({"event": "wall-clock", "at_ns": START, "unix_ns": 1_800_000_000 * SECOND});
        [begin, date].iter().chain(&phases).map(|event| format!("{event}\n")).collect()
    }

    fn write_queries(&self, mut table: impl Write) {
        for number in 0..self.queries {
            let due = number * FRAME;
            let done = due + 2 * HOP + CALL;
            let start = on_pi(START + due + HOP);
            let end = on_pi(START + due + HOP + CALL);
            writeln!(
                table,
                "{number},{number},0,stick,ok,{due},{due},{done},{start},{start},{end},{end},true"
            )
            .unwrap();
        }
    }

    fn write_readings(&self, mut table: impl Write) {
        let mut random = fastrand::Rng::with_seed(1);
        let starts = (START - IDLE - SECOND..self.end() + IDLE + SECOND).step_by(READING as usize);
        for (number, from) in starts.enumerate() {
            let busy = self.busy_before(from + READING) - self.busy_before(from);
            let watts = 1.0 + busy as f64 / READING as f64;
            // The current is rounded to the chip's steps of 0.1 mA, and noise is added.
            let amps = ((watts / 5.0 * 1e4).round() + f64::from(random.i8(-3..=3))) / 1e4;
            let volts = 5.0 + 0.004 * f64::from(random.i8(-1..=1));
            let [start, end] = [from, from + READING].map(on_meter);
            let is_spot = number % 9 == 8;
            writeln!(
                table,
                "meter/rail,{number},{start},{end},30000,1000,{volts},{amps},false,true,{is_spot}"
            )
            .unwrap();
        }
    }

    /// Returns the total time that the stick has spent in calls before `at`.
    fn busy_before(&self, at: i64) -> i64 {
        let since_first = (at - START - HOP).clamp(0, self.queries * FRAME);
        since_first / FRAME * CALL + (since_first % FRAME).min(CALL)
    }

    fn write_clock_probes(&self, mut table: impl Write) {
        let mut random = fastrand::Rng::with_seed(2);
        for burst in (0..self.end() + 2 * IDLE).step_by(SECOND as usize / 2) {
            for (host, clock) in [("meter", on_meter as fn(i64) -> i64), ("pi", on_pi)] {
                for sent in (0..16).map(|number| burst + number * 300_000) {
                    let arrived = sent + random.i64(40_000..120_000);
                    let returned = arrived + random.i64(40_000..120_000);
                    let on_host = clock(arrived);
                    writeln!(table, "{host},{sent},{on_host},{on_host},{returned}").unwrap();
                }
            }
        }
    }
}

/// Converts a controller time to the clock of `pi`, which is 1000 s ahead and 20 ppm fast.
fn on_pi(at: i64) -> i64 {
    1000 * SECOND + at + at / 50_000
}

/// Converts a controller time to the clock of `meter`, which is 7000 s ahead and 12.5 ppm slow.
fn on_meter(at: i64) -> i64 {
    7000 * SECOND + at - at / 80_000
}

/// Returns the path of a results folder that is stored with the tests of the records crate.
fn stored(name: &str) -> std::path::PathBuf {
    in_repository("controller/records/tests").join(name)
}

/// Creates a CSV file, and writes its header: the stored table's columns, then `more_columns`.
fn table(run: &Path, name: &str, more_columns: &str) -> impl Write + use<> {
    let original = fs::read_to_string(stored("format-1").join("runs/0-0").join(name)).unwrap();
    let mut table = BufWriter::with_capacity(1 << 20, File::create(run.join(name)).unwrap());
    writeln!(table, "{}{more_columns}", original.lines().next().unwrap()).unwrap();
    table
}

fn stored_record(name: &str) -> Value {
    fs::read_to_string(stored(name).join("runs/0-0/run.json")).unwrap().parse().unwrap()
}

/// Builds `run.json` from the stored records, with the hashes of the files in `run`.
fn record(run: &Path) -> Value {
    let mut record = stored_record("format-1");
    record["accuracy"] = Value::Null;
    record["loadgen"] = stored_record("format-1-peak")["loadgen"].take();
    record["loadgen"]["warnings"] = json!([]);
    record["loadgen"]["performance_samples"] = 4.into();
    record["params"]["target_qps"] = 30.into();
    record["performance"]["scenario"] = json!({"name": "Server", "target_qps": 30, "latency_bound_ns": 15_000_000, "percentile": 0.99});
    record["sensors"][0]["period_ns"] = READING.into();
    let sums = run_checked(Command::new("sh").args(["-c", "sha256sum *"]).current_dir(run));
    for (hash, file) in sums.lines().filter_map(|line| line.split_once("  ")) {
        record["files"][file] = hash.into();
    }
    record
}
