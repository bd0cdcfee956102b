//! Tests the import of sessions from MLPerf Tiny's runner, version 1.3 and later.

use serde_json::{Value, json};

use crate::support::{Bench, codes, metric};

const JSON: &str = "kws/energy/results.json";
const TEXT: &str = "kws/energy/results.txt";
/// The power of each trial. A trial has 210 inferences in 10.5 s, so the median of 20.1 mW gives
/// 1005 µJ per inference.
const MILLIWATTS: [f64; 5] = [20.4, 20.0, 20.1, 19.8, 20.2];

/// Returns the content of `results.json`. Each trial's window is between its last two timestamps,
/// so its first timestamp must be ignored. The device draws 5 mW outside the window.
fn trials() -> Value {
    let trial = |milliwatts: f64| {
        let samples = [vec![5e-6; 1500], vec![milliwatts * 1e-6; 10_500], vec![5e-6; 50]].concat();
        let timestamps = [("08", 200), ("09", 1500), ("10", 12_000)];
        json!({"infer": {"iterations": 210, "total_inferences": 1, "warmups": 1},
            "power": {"samples": samples, "timestamps": timestamps}, "mode": "e"})
    };
    MILLIWATTS.map(trial).into()
}

/// Returns the content of `results.txt`, for the same trials.
fn printout() -> String {
    let mut text = "Power Edition Output\n".to_owned();
    for (number, milliwatts) in MILLIWATTS.iter().enumerate() {
        text += &format!("Energy data for trial {number}\n");
        text += "  Elapsed time  : 10.5\n  Inferences    : 210\n";
        text += &format!("  Power         : {milliwatts:.4} mW.\n");
        text += &format!("  Total Energy  : {:.3} uJ\n", milliwatts * 10_500.0);
        text += &format!("  Energy/Inf    : {:.3} uJ/inf\n", milliwatts * 50.0);
    }
    text + "Median energy cost is 1005.0000 uJ/inf.\n"
}

fn bench_with(files: &[(&str, String)]) -> Bench {
    let bench = Bench::untimed();
    for (name, content) in files {
        bench.write(name, content);
    }
    bench
}

#[test]
fn either_file_gives_the_median_of_five_trials() {
    let performance = ("kws/performance/results.txt", "ulp-mlperf: Median throughput is 20".into());
    let cases = [
        (vec![(JSON, trials().to_string()), (TEXT, printout())], "kws/energy"),
        (vec![(JSON, format!("\u{feff}{:#}", trials()).replace(": 210", ": 210.0"))], JSON),
        (vec![(TEXT, printout().replace('\n', "\r\n")), performance], "kws"),
    ];
    for (files, from) in cases {
        let bench = bench_with(&files);
        bench.run(&format!("import {from} -o out")).expect(0).says(&["model kws", "20.1 mW"]);
        let cell = bench.cell("out");
        assert!((metric(&cell, "energy_per_sample_j") - 1005e-6).abs() < 1e-12, "{from}");
        assert_eq!((metric(&cell, "throughput_per_s"), codes(&cell)), (20.0, vec![]));
        assert_eq!(cell["per_run"].as_array().unwrap().len(), 5);
    }
}

#[test]
fn a_streaming_session_has_a_power_but_no_energy_per_inference() {
    let mut trial = trials()[0].take();
    trial["infer"] = json!({"wav_file": "long_wav.wav", "iterations": 1});
    let text = "Energy data for trial 0\nElapsed time : 10.5\nInferences : 1\n\
                Total Energy : 214200.000 uJ\nMedian energy cost is 214200.0000 uJ/inf.\n\
                Accuracy: 44 True positives, 6 False negatives, 4 False positives\n";
    for file in [(JSON, json!([trial]).to_string()), (TEXT, text.into())] {
        let bench = bench_with(&[file]);
        bench.run("import kws -o out").expect(0).says(&["20.4 mW", "214.200 mJ in 10.5 s"]);
        let cell = bench.cell("out");
        assert!(cell["metrics"]["energy_per_sample_j"]["value"].is_null());
        assert_eq!(codes(&cell), ["no-sample-count"]);
    }
}

#[test]
fn a_session_without_a_valid_score_gets_a_warning() {
    let short = printout().replace(": 10.5", ": 9.5  <<<< below minimum duration");
    let three = json!(trials().as_array().unwrap()[..3]).to_string();
    let other = printout().replace("is 1005", "is 1100");
    let cases = [
        (vec![(TEXT, short)], "window-too-short"),
        (vec![(JSON, three)], "source-doubtful"),
        (vec![(JSON, trials().to_string()), (TEXT, other)], "source-disagrees"),
    ];
    for (files, want) in cases {
        let bench = bench_with(&files);
        bench.run("import kws -o out").expect(0);
        assert_eq!(codes(&bench.cell("out")), [want]);
    }
}

#[test]
fn another_mode_or_a_damaged_file_is_refused() {
    let json = trials().to_string();
    let performance = json!([{"infer": {"iterations": 250, "throughput": 20.7}, "mode": "p"}]);
    let cases = [
        (JSON, performance.to_string(), "no energy trials"),
        (TEXT, "0725.185847 ulp-mlperf: Top 1% = 90.2".into(), "no energy trials"),
        (JSON, json[..json.len() / 2].into(), "results.json is not a list of trials"),
        (JSON, json.replace("\"10\"", "\"11\""), "do not follow each other"),
        (JSON, json.replace("12000]", "13000]"), "a timestamp is at reading 13000 of 12050"),
        (TEXT, printout().replace("Median", ""), "lacks its trials, or the median"),
        (TEXT, printout().replace("10.5", "10,5"), "line 3 of results.txt is not"),
        (TEXT, printout().replace(" uJ\n", " mJ\n"), "line 6 of results.txt is not"),
        (TEXT, printout().repeat(2), "line 34 of results.txt should start trial 5"),
    ];
    for (name, content, want) in cases {
        let bench = bench_with(&[(name, content)]);
        bench.run("import kws/energy -o out").expect(2).says(&[want, "help:"]);
        assert!(!bench.path("out").exists());
    }
}
