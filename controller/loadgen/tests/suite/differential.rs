//! Against the original itself, on random settings. Our side is given the latencies that the
//! original measured, so even the figures in the logs must be the same.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use rand_mt::Mt64;
use serde_json::{Value, json};
use wattrig_loadgen::Config;

use crate::replay::{Replay, entries};

const ORIGINAL: &str = "mlcommons-loadgen==6.0.17";
const CASES: u64 = 200;

/// These tell who wrote the log and when, or give advice in our own words. The rate with overhead
/// counts from a start time that the original's trace does not give.
const OUR_OWN: [&str; 7] = [
    "test_datetime",
    "sut_name",
    "qsl_name",
    "logger_",
    "power_",
    "result_invalid_reason",
    "result_qps_with_loadgen_overhead",
];

struct Dice(Mt64);

impl Dice {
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

fn draw(seed: u64) -> Value {
    let dice = &mut Dice(Mt64::new(seed));
    let scenario = dice.pick(&["SingleStream", "MultiStream", "Server", "Offline"]);
    let (most, most_loaded) = (dice.pick(&[3, 40, 600]), dice.pick(&[3, 40, 300]));
    let (total, loaded) = (dice.within(1, most), dice.within(1, most_loaded));
    let mut case = json!({"qsl": {"total": total, "performance": loaded}});
    if dice.one_in(5) {
        draw_conf_files(dice, scenario, &mut case);
        return case;
    }
    let mode = dice.pick(&["PerformanceOnly", "PerformanceOnly", "AccuracyOnly", "SubmissionRun"]);
    let percentile = dice.pick(&[0.5, 0.9, 0.95, 0.97, 0.99]);
    let rate = dice.within(20_000, 400_000) as f64 / 7.0;
    let mut settings = json!({
        "scenario": scenario, "mode": mode,
        "min_duration_ms": dice.pick(&[0, 0, 3, 17]), "min_query_count": dice.within(1, 900),
        "single_stream_target_latency_percentile": percentile,
        "single_stream_expected_latency_ns": dice.within(3_000, 900_000),
        "multi_stream_target_latency_percentile": percentile,
        "multi_stream_expected_latency_ns": dice.within(3_000, 900_000),
        "multi_stream_samples_per_query": dice.within(1, 9),
        "server_target_latency_percentile": percentile,
        "server_target_latency_ns": dice.pick(&[60_000, 300_000, 1_000_000_000]),
        "server_target_qps": rate, "offline_expected_qps": rate,
    });
    for seed in ["qsl", "sample_index", "schedule", "accuracy_log"] {
        settings[format!("{seed}_rng_seed")] = json!(dice.0.next_u64());
    }
    let options = [
        ("max_query_count", json!(dice.within(1, 900))),
        ("performance_sample_count_override", json!(dice.within(1, 80))),
        ("accuracy_sample_count_override", json!(dice.within(1, 700))),
        ("accuracy_log_probability", json!(dice.within(1, 100) as f64 / 100.0)),
        ("accuracy_log_sampling_target", json!(dice.within(1, 200))),
        ("sample_concatenate_permutation", json!(true)),
    ];
    for (name, value) in options {
        if dice.one_in(4) {
            settings[name] = value;
        }
    }
    draw_issue_option(dice, &mut settings, total, loaded);
    case["settings"] = settings;
    case
}

/// Issue-same or issue-unique, but not where the original would crash or read out of bounds.
fn draw_issue_option(dice: &mut Dice, settings: &mut Value, total: u64, loaded: u64) {
    let loaded = settings["performance_sample_count_override"].as_u64().unwrap_or(loaded);
    let scored = settings["accuracy_sample_count_override"].as_u64().unwrap_or(total).min(total);
    let crashes = match settings["scenario"].as_str().unwrap() {
        "MultiStream" => settings["sample_concatenate_permutation"] == true,
        "Offline" => loaded > total,
        _ => false,
    };
    if dice.one_in(5) {
        settings["performance_issue_same"] = json!(true);
        settings["performance_issue_same_index"] = json!(dice.within(0, (scored - 1) % loaded));
    } else if dice.one_in(4) && !crashes {
        settings["performance_issue_unique"] = json!(true);
    }
}

fn draw_conf_files(dice: &mut Dice, scenario: &str, case: &mut Value) {
    // rgat's Offline query would take the original a minute.
    let models =
        Config::official_models().filter(|&model| (model, scenario) != ("rgat", "Offline"));
    let model = dice.pick(&models.chain(["unheard.of"]).collect::<Vec<_>>());
    let lines = |dice: &mut Dice| -> String {
        let line = |_| {
            let setting = dice.pick(&[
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
            let (model, scenario) =
                (dice.pick(&["*", model, "other"]), dice.pick(&["*", scenario, "Server"]));
            format!("{model}.{scenario}.{setting}\r\n")
        };
        (0..6).map(line).collect()
    };
    let short = "# short\n*.*.min_duration = 0\n*.*.target_qps = 20000\n";
    (case["model"], case["settings"]) = (json!(model), json!({"scenario": scenario}));
    case["user_conf"] = json!(format!("{short}{}", lines(dice)));
    if dice.one_in(2) {
        case["audit_config"] = json!(lines(dice));
    }
}

/// The folder that holds the original's Python module.
static INSTALLED: LazyLock<PathBuf> = LazyLock::new(install_original);

fn install_original() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(ORIGINAL);
    let has_it =
        Command::new("python3").args(["-c", "import mlperf_loadgen"]).current_dir(&folder).output();
    if !has_it.is_ok_and(|output| output.status.success()) {
        let pip = "-m pip install --quiet --no-input --disable-pip-version-check --no-deps \
                   --upgrade --target";
        let status =
            Command::new("python3").args(pip.split(' ')).arg(&folder).arg(ORIGINAL).status();
        assert!(status.unwrap().success(), "pip cannot install {ORIGINAL}");
    }
    folder
}

fn run_original(cases: &[Value]) -> Vec<Value> {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(json!(cases).to_string().as_bytes()).and(input.rewind()).unwrap();
    let output = Command::new("python3")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/oracle.py"))
        .env("PYTHONPATH", &*INSTALLED)
        .stdin(input)
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

/// A detail log's entries in order, with only the keys of those that are our own.
fn comparable_detail(detail: &str) -> Vec<(String, String)> {
    let mut entries = entries(detail);
    let is_remark = |key: &str| {
        key.starts_with("loadgen_") || key.contains("_message") || key.contains("error")
    };
    entries.retain(|(key, _)| !is_remark(key));
    for (key, value) in &mut entries {
        if OUR_OWN.iter().any(|own| key.contains(own)) {
            value.clear();
        }
    }
    entries
}

/// A summary's lines up to the last parameter, but for the name, the advice and that one rate.
fn comparable_summary(summary: &str) -> Vec<String> {
    let end = |line: &str| line.starts_with("WARNING") || line.contains("encountered");
    let (mut lines, mut advising) = (Vec::new(), false);
    for line in summary.trim().lines().take_while(|line| !end(line)) {
        advising = line == "Recommendations:" || advising && line.starts_with(' ');
        let our_own = line.starts_with("SUT name") || line.starts_with("QPS w/ ");
        if !(our_own || advising && line.starts_with(' ')) {
            lines.push(line.replace("-nan", "NaN"));
        }
    }
    lines
}

#[test]
fn random_settings_give_the_originals_queries_verdicts_and_logs() {
    compare(&(0..CASES).map(draw).collect::<Vec<_>>());
}

/// An accuracy test of one sample logs the official lengths without running for them.
#[test]
fn the_official_values_are_the_originals_for_every_model_and_scenario() {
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

fn compare(cases: &[Value]) {
    let recordings = run_original(cases);
    assert_eq!(recordings.len(), cases.len());
    for (seed, (case, recording)) in cases.iter().zip(&recordings).enumerate() {
        println!("seed {seed}: {case}");
        let replay = Replay::checked(recording);
        let (text, last) =
            (|name: &str| recording[name].as_str().unwrap(), replay.logs.last().unwrap());
        assert_eq!(comparable_summary(&last.summary), comparable_summary(text("summary.txt")));

        let mut ours = comparable_detail(&last.detail);
        if let [accuracy, _] = &replay.logs[..] {
            // The original has one log for both tests of a submission.
            let sets = ours.iter().position(|(key, _)| key == "loaded_qsl_set").unwrap();
            ours.splice(..sets, comparable_detail(&accuracy.detail));
        } else {
            assert_eq!(last.accuracy, text("accuracy.json"));
        }
        let theirs = comparable_detail(text("detail.txt"));
        assert_eq!(ours.len(), theirs.len());
        ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
    }
}
