//! Tests the figures, tables and trace that wattrig produces from a study.

use std::process::Command;

use serde_json::{Value, json};

use super::{files, install_once, run_checked, run_colours, run_with_sensors, script};
use crate::support::{Bench, codes, metric};

const SIMULATED: &str = include_str!("../../../examples/paper-simulated.toml");

/// Exports `out` in every machine-readable format, and checks the files with `tables.py`.
/// `instances` is the expected number of rows in the export `instances`.
fn check_tables(bench: &Bench, instances: usize) {
    for format in ["hada", "instances", "perfetto", "csv -o out/export/cells.csv"] {
        bench.run(&format!("export out --format {format}")).expect(0);
    }
    let pandas = install_once("pandas==2.3.3", crate::support::python::PIP_INSTALL);
    let mut python = Command::new("python3");
    let counts = run_checked(
        python.arg(script("tables.py")).arg(bench.path("out")).env("PYTHONPATH", pandas),
    );
    let cells = bench.cells("out");
    let runs: Vec<&Value> =
        cells.iter().flat_map(|cell| cell["per_run"].as_array().unwrap()).collect();
    let queries: u64 = runs.iter().map(|run| run["queries"].as_u64().unwrap()).sum();
    let want = json!({"cells": cells.len(), "runs": runs.len(), "hada": runs.len(), "instances": instances, "queries": queries});
    assert_eq!(counts.parse::<Value>().unwrap(), want);
}

#[test]
fn timed_the_simulated_paper_draws_its_figures_and_says_what_the_sixth_needs() {
    let bench = Bench::timed();
    let shorter = [
        (
            "repeats = 2",
            "loadgen.min_query_count = 8\nsamples = 1\nloadgen.performance_sample_count_override = 1",
        ),
        ("[1, 2, 4, 8]", "[1, 8]"),
        ("\"5s\"", "\"400ms\""),
        ("\"300ms\"", "\"0s\""),
        ("\"1s\"", "\"200ms\""),
    ];
    let study = shorter.iter().fold(SIMULATED.to_owned(), |text, (from, to)| {
        assert!(text.contains(from), "{from}");
        text.replace(from, to)
    });
    bench.write("paper.toml", study);
    bench
        .run("run paper.toml -o out")
        .expect(3)
        .says(&["invalid[mlperf-invalid] cell", "fastest sim:coral, clock = max"]);

    // Cell 11 runs Inception on an NCS2 with 8 samples per query, which takes longer than the 50 ms
    // between queries. The cell is invalid, but its times are not void, so they are drawn.
    let overloaded = bench.cells("out").remove(11);
    assert!(
        codes(&overloaded).contains(&"mlperf-invalid")
            && metric(&overloaded, "time_per_sample_ns") > 2e7
    );
    let figures = [
        ("3-time", &["time_per_sample_ns"][..]),
        ("4-efficiency", &["tops_per_w"]),
        ("5-power", &["power_idle_w", "power_avg_w", "power_peak_w"]),
        ("7-overhead", &["overhead_percent"; 3]),
    ];
    for (figure, rows) in figures {
        let image = bench.read(&format!("out/figures/figure-{figure}.svg"));
        for words in [
            "clock = std",
            "clock = max",
            "sim:ncs2 SIMULATED",
            ">builtin:mobilenet-v1<",
            ">builtin:inception-v1<",
        ] {
            assert!(image.contains(words), "{figure} lacks {words}");
        }
        for (index, cell) in bench.cells("out").iter().enumerate() {
            let with_value =
                rows.iter().filter(|name| cell["metrics"][name]["value"].is_number()).count();
            assert_eq!(
                image.matches(&format!("<title>cell {index}:")).count(),
                with_value,
                "{figure}"
            );
        }
    }
    assert!(bench.read("out/figures/figure-3-time.svg").contains("hollow"));
    assert!(!bench.path("out/figures/figure-6-accuracy.svg").exists());
    assert!(bench.read("out/report.html").contains("<code>wattrig install tflite</code>"));
    check_tables(&bench, 12);
}

#[test]
fn timed_a_simulated_stick_borrows_answers_and_report_restores_the_derived_files() {
    let bench = Bench::timed();
    run_colours(&bench);
    for cell in bench.cells("out") {
        assert!(codes(&cell).contains(&"answers-borrowed") && cell["simulated"] == true);
        // 16 of the 20 images of `write_colours` have the right label.
        assert_eq!(metric(&cell, "top1"), 0.8);
        let subsets = cell["per_subset"].as_array().unwrap();
        let sizes: Vec<f64> =
            subsets.iter().map(|one| one["metrics"]["top1"]["n"].as_f64().unwrap()).collect();
        assert_eq!(sizes, [7.0, 7.0, 6.0]);
        assert_eq!(
            subsets
                .iter()
                .zip(sizes)
                .map(|(one, n)| (metric(one, "top1") * n).round())
                .sum::<f64>(),
            16.0
        );
    }
    assert!(bench.read("out/figures/figure-6-accuracy.svg").contains("the answers of cpu"));
    let overhead = bench.read("out/figures/figure-7-overhead.svg");
    assert!(overhead.contains(">preprocessing ") && overhead.contains(">postprocessing "));

    let before = files(&bench.path("out"));
    ["figures", "dataset"]
        .iter()
        .for_each(|folder| std::fs::remove_dir_all(bench.path("out").join(folder)).unwrap());
    let derived = [
        "results.json",
        "report.html",
        "runs/0-0/accuracy/predictions.csv",
        "runs/3-1/mlperf_log_summary.txt",
    ];
    derived.iter().for_each(|file| std::fs::remove_file(bench.path("out").join(file)).unwrap());
    run_with_sensors(&bench, "report out");
    assert!(files(&bench.path("out")) == before);

    // There are 4 cells, each with 20 images.
    check_tables(&bench, 4 * 20);
    bench.run("export out --format latex").expect(0).says(&[
        r"\begin{tabular}",
        "sim:coral SIMULATED",
        r"80.0\% (58.4 to 91.9, n = 20)",
    ]);
    bench
        .run("export out --format csv -o out/runs/0-0/queries.csv")
        .expect(2)
        .says(&["raw records"]);
}

#[test]
#[ignore = "needs ../shared/data"]
fn timed_figure_six_has_the_known_accuracy_of_the_uncompiled_twin() {
    let bench = Bench::timed().with_data();
    bench.install("tflite");
    let study = "scenario = 'Offline'
        duration = '0s'
        warmup = '0s'
        idle = '200ms'
        performance_samples = 100
        [models.small]
        files.coral = 'data/models/mobilenet_v1_0.25_128_quant_edgetpu.tflite'
        files.tflite = 'data/models/mobilenet_v1_0.25_128_quant.tflite'
        data = 'data/classification'
        [[sweep]]
        device = 'sim:coral'
        mode = 'both'
        answers_from = 'tflite'
        subsets = 5";
    bench.write("six.toml", study);
    run_with_sensors(&bench, "run six.toml -o out")
        .says(&["the answers come from `tflite`, running mobilenet_v1_0.25_128_quant"]);
    let cell = bench.cell("out");
    // `../shared/data/README.md` gives a top-1 of 47.0% for this model.
    assert!((metric(&cell, "top1") - 0.47).abs() <= 0.015, "{}", cell["metrics"]["top1"]);
    assert_eq!(
        bench.json("out/runs/0-0/run.json")["model"]["name"],
        "mobilenet_v1_0.25_128_quant_edgetpu"
    );
    let panels = if cell["metrics"]["tops_per_w"]["value"].is_null() { 1 } else { 2 };
    let image = bench.read("out/figures/figure-6-accuracy.svg");
    assert_eq!(image.matches("<g class=\"subset\">").count(), panels * 5);
}

#[test]
fn timed_the_built_in_inception_runs_in_both_its_formats() {
    let bench = Bench::timed();
    bench.install("tflite");
    for device in ["cpu", "tflite"] {
        let once =
            "--scenario Offline -t 0s --samples 1 --set warmup=0s --set loadgen.min_query_count=1";
        bench.run(&format!("bench builtin:inception-v1 -d {device} {once} -o {device}")).expect(0);
        assert!(metric(&bench.cell(device), "tops") > 0.0);
    }
}
