//! Compares this crate with MLPerf's own LoadGen, on random settings. This crate is given the
//! latencies that LoadGen measured, so even the numbers in the logs must be the same.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use rand_mt::Mt64;
use serde_json::{Value, json};
use wattrig_loadgen::Config;

use crate::replay::{Replay, entries};

const LOADGEN_PACKAGE: &str = "mlcommons-loadgen==6.0.17";
const CASES: u64 = 200;

/// A key whose name contains one of these texts has a value that cannot match. Most such values say
/// who wrote the log and when, or give advice in different words. The rate with overhead is
/// measured from a start time that LoadGen does not record.
const KEYS_THAT_DIFFER: [&str; 7] = [
    "test_datetime",
    "sut_name",
    "qsl_name",
    "logger_",
    "power_",
    "result_invalid_reason",
    "result_qps_with_loadgen_overhead",
];

struct Random(Mt64);

impl Random {
    fn within(&mut self, low: u64, high: u64) -> u64 {
        low + self.0.next_u64() % (high - low + 1)
    }

    fn one_in(&mut self, odds: u64) -> bool {
        self.within(1, odds) == 1
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.within(0, choices.len() as u64 - 1) as usize].clone()
    }
}

/// Draws a test case in the form that `oracle.py` reads.
fn draw_case(seed: u64) -> Value {
    let random = &mut Random(Mt64::new(seed));
    let scenario = random.pick(&["SingleStream", "MultiStream", "Server", "Offline"]);
    let max_total = random.pick(&[3, 40, 600]);
    let max_loaded = random.pick(&[3, 40, 300]);
    let total = random.within(1, max_total);
    let loaded = random.within(1, max_loaded);
    let mut case = json!({"qsl": {"total": total, "performance": loaded}});
    if random.one_in(5) {
        draw_conf_files(random, scenario, &mut case);
        return case;
    }
    let mode =
        random.pick(&["PerformanceOnly", "PerformanceOnly", "AccuracyOnly", "SubmissionRun"]);
    let percentile = random.pick(&[0.5, 0.9, 0.95, 0.97, 0.99]);
    let rate = random.within(20_000, 400_000) as f64 / 7.0;
    let mut settings = json!({
        "scenario": scenario, "mode": mode,
        "min_duration_ms": random.pick(&[0, 0, 3, 17]), "min_query_count": random.within(1, 900),
        "single_stream_target_latency_percentile": percentile,
        "single_stream_expected_latency_ns": random.within(3_000, 900_000),
        "multi_stream_target_latency_percentile": percentile,
        "multi_stream_expected_latency_ns": random.within(3_000, 900_000),
        "multi_stream_samples_per_query": random.within(1, 9),
        "server_target_latency_percentile": percentile,
        "server_target_latency_ns": random.pick(&[60_000, 300_000, 1_000_000_000]),
        "server_target_qps": rate, "offline_expected_qps": rate,
    });
    for seed in ["qsl", "sample_index", "schedule", "accuracy_log"] {
        settings[format!("{seed}_rng_seed")] = json!(random.0.next_u64());
    }
    let options = [
        ("max_query_count", json!(random.within(1, 900))),
        ("performance_sample_count_override", json!(random.within(1, 80))),
        ("accuracy_sample_count_override", json!(random.within(1, 700))),
        ("accuracy_log_probability", json!(random.within(1, 100) as f64 / 100.0)),
        ("accuracy_log_sampling_target", json!(random.within(1, 200))),
        ("sample_concatenate_permutation", json!(true)),
    ];
    for (name, value) in options {
        if random.one_in(4) {
            settings[name] = value;
        }
    }
    draw_issue_option(random, &mut settings, total, loaded);
    case["settings"] = settings;
    case
}

/// May turn on `performance_issue_same` or `performance_issue_unique`, but never where LoadGen
/// would crash or read out of bounds.
fn draw_issue_option(random: &mut Random, settings: &mut Value, total: u64, loaded: u64) {
    let loaded = settings["performance_sample_count_override"].as_u64().unwrap_or(loaded);
    let accuracy_samples =
        settings["accuracy_sample_count_override"].as_u64().unwrap_or(total).min(total);
    let crashes = match settings["scenario"].as_str().unwrap() {
        "MultiStream" => settings["sample_concatenate_permutation"] == true,
        "Offline" => loaded > total,
        _ => false,
    };
    if random.one_in(5) {
        settings["performance_issue_same"] = json!(true);
        settings["performance_issue_same_index"] =
            json!(random.within(0, (accuracy_samples - 1) % loaded));
    } else if random.one_in(4) && !crashes {
        settings["performance_issue_unique"] = json!(true);
    }
}

fn draw_conf_files(random: &mut Random, scenario: &str, case: &mut Value) {
    // LoadGen would take a minute for the Offline query of the model rgat.
    let models =
        Config::official_models().filter(|&model| (model, scenario) != ("rgat", "Offline"));
    let model = random.pick(&models.chain(["unheard.of"]).collect::<Vec<_>>());
    let short_run = "# short\n*.*.min_duration = 0\n*.*.target_qps = 20000\n";
    case["model"] = json!(model);
    case["settings"] = json!({"scenario": scenario});
    case["user_conf"] = json!(format!("{short_run}{}", draw_conf_lines(random, model, scenario)));
    if random.one_in(2) {
        case["audit_config"] = json!(draw_conf_lines(random, model, scenario));
    }
}

fn draw_conf_lines(random: &mut Random, model: &str, scenario: &str) -> String {
    let mut text = String::new();
    for _ in 0..6 {
        let setting = random.pick(&[
            "min_query_count = 70",
            "min_query_count = 0x55",
            "min_query_count = 0120",
            "min_query_count = 9 90",
            "min_query_count=5",
            "min_query_count =",
            "max_query_count = 6e1",
            "target_latency = 20.9",
            "target_latency_percentile = 97",
            "target_qps = 9000.5",
            "samples_per_query = 3",
            "qsl_rng_seed = 1",
            "performance_sample_count_override = 7",
            "sample_concatenate_permutation = 2",
            "accuracy_log_sampling_target = 10",
            "accuracy_log_probability = 50",
            "mode = 0",
        ]);
        let model = random.pick(&["*", model, "other"]);
        let scenario = random.pick(&["*", scenario, "Server"]);
        text += &format!("{model}.{scenario}.{setting}\r\n");
    }
    text
}

/// The folder that holds LoadGen's Python module.
static LOADGEN_FOLDER: LazyLock<PathBuf> = LazyLock::new(install_loadgen);

fn install_loadgen() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(LOADGEN_PACKAGE);
    // Each test may be a process of its own, and only one of them may install the package.
    let lock = std::fs::File::create(folder.with_file_name("loadgen.lock")).unwrap();
    lock.lock().unwrap();
    let import =
        Command::new("python3").args(["-c", "import mlperf_loadgen"]).current_dir(&folder).output();
    if !import.is_ok_and(|output| output.status.success()) {
        let pip = "-m pip install --quiet --no-input --disable-pip-version-check --no-deps \
                   --upgrade --target";
        let status =
            Command::new("python3").args(pip.split(' ')).arg(&folder).arg(LOADGEN_PACKAGE).status();
        assert!(status.unwrap().success(), "pip cannot install {LOADGEN_PACKAGE}");
    }
    folder
}

fn run_loadgen(cases: &[Value]) -> Vec<Value> {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(json!(cases).to_string().as_bytes()).and(input.rewind()).unwrap();
    let output = Command::new("python3")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/oracle.py"))
        .env("PYTHONPATH", &*LOADGEN_FOLDER)
        .stdin(input)
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

/// The entries of a detail log that can be compared, in order. A value that cannot match is empty.
fn comparable_detail(detail: &str) -> Vec<(String, String)> {
    let mut entries = entries(detail);
    entries.retain(|(key, _)| {
        !(key.starts_with("loadgen_") || key.contains("_message") || key.contains("error"))
    });
    for (key, value) in &mut entries {
        if KEYS_THAT_DIFFER.iter().any(|part| key.contains(part)) {
            value.clear();
        }
    }
    entries
}

/// A summary's lines up to the last parameter, except the system's name, the advice, and the rate
/// with overhead.
fn comparable_summary(summary: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut in_advice = false;
    for line in summary.trim().lines() {
        if line.starts_with("WARNING") || line.contains("encountered") {
            break;
        }
        in_advice = line == "Recommendations:" || in_advice && line.starts_with(' ');
        let differs = line.starts_with("SUT name") || line.starts_with("QPS w/ ");
        if !(differs || in_advice && line.starts_with(' ')) {
            lines.push(line.replace("-nan", "NaN"));
        }
    }
    lines
}

#[test]
fn random_settings_give_the_same_queries_verdicts_and_logs_as_loadgen() {
    compare(&(0..CASES).map(draw_case).collect::<Vec<_>>());
}

/// An accuracy test of one sample logs the official run lengths, but ends at once.
#[test]
fn the_official_values_match_loadgen_for_every_model_and_scenario() {
    let cases = Config::official_models().chain(["other"]).flat_map(|model| {
        ["SingleStream", "MultiStream", "Server", "Offline"].map(|scenario| {
            json!({
                "qsl": {"total": 1, "performance": 1}, "model": model, "user_conf": "",
                "settings": {"scenario": scenario, "mode": "AccuracyOnly"},
            })
        })
    });
    compare(&cases.collect::<Vec<_>>());
}

/// Runs each case with LoadGen, replays it with this crate, and checks that the logs are equal.
fn compare(cases: &[Value]) {
    let recordings = run_loadgen(cases);
    assert_eq!(recordings.len(), cases.len());
    for (seed, (case, recording)) in cases.iter().zip(&recordings).enumerate() {
        println!("seed {seed}: {case}");
        let replay = Replay::checked(recording);
        let last = replay.logs.last().unwrap();
        assert_eq!(
            comparable_summary(&last.summary),
            comparable_summary(recording["summary.txt"].as_str().unwrap())
        );

        let mut ours = comparable_detail(&last.detail);
        if let [accuracy, _] = &replay.logs[..] {
            // LoadGen has one log for both tests of a submission.
            let sets = ours.iter().position(|(key, _)| key == "loaded_qsl_set").unwrap();
            ours.splice(..sets, comparable_detail(&accuracy.detail));
        } else {
            assert_eq!(last.accuracy, recording["accuracy.json"].as_str().unwrap());
        }
        let theirs = comparable_detail(recording["detail.txt"].as_str().unwrap());
        assert_eq!(ours.len(), theirs.len());
        ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
    }
}
