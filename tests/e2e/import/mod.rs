//! Tests `wattrig import`, and checks imported runs against their published results.

mod mlperf;
mod tiny;

use crate::support::{Bench, codes, metric};

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/controller/records/tests");

/// Copies the other tool's original files from the results folder `stored` to the folder `to`.
fn copy_source(bench: &Bench, stored: &str, to: &str) {
    for entry in std::fs::read_dir(format!("{STORED}/{stored}/runs/0-0/source")).unwrap() {
        let entry = entry.unwrap();
        let name = format!("{to}/{}", entry.file_name().display());
        bench.write(&name, std::fs::read(entry.path()).unwrap());
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn published_mlperf_runs_give_their_published_results() {
    let bench = Bench::untimed().with_data();
    let cases = [
        ("mlperf-rpi4-offline", "power_avg_w", 5.834_231),
        ("mlperf-xavier-singlestream", "energy_per_sample_j", 1.286_131),
    ];
    for (run, name, published) in cases {
        bench.run(&format!("import data/power-traces/{run} -o {run}")).expect(0);
        let cell = bench.cell(run);
        assert!((metric(&cell, name) - published).abs() <= 5e-7, "{}", cell["metrics"]);
        assert_eq!((cell["power_scope"].as_str(), codes(&cell)), (Some("host"), vec![]));
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn published_energyrunner_sessions_give_their_published_results() {
    let bench = Bench::untimed().with_data();
    // Each case has the session, the inferences per window, the findings, the published median in
    // µJ per inference, and the published energy of each window in µJ.
    let cases = [
        (
            "tiny-ad",
            10.0,
            vec!["window-too-short"],
            416.312,
            [4173.84, 4163.12, 4129.83, 4133.31, 4163.87],
        ),
        (
            "tiny-kws",
            100.0,
            vec![],
            7373.704,
            [737_242.57, 737_370.41, 737_339.17, 737_535.15, 737_482.15],
        ),
    ];
    for (session, inferences, findings, median, windows) in cases {
        bench.run(&format!("import data/power-traces/{session} -o {session}")).expect(0);
        let cell = bench.cell(session);
        let micro = |of| metric(of, "energy_per_sample_j") * 1e6;
        assert!((micro(&cell) - median).abs() <= 5e-4, "{session}: {}", micro(&cell));
        let runs = cell["per_run"].as_array().unwrap();
        assert_eq!((runs.len(), codes(&cell)), (windows.len(), findings));
        for (run, published) in runs.iter().zip(windows) {
            assert!((micro(run) * inferences - published).abs() < 0.01, "{session}: {run}");
        }
    }
}

#[test]
fn a_run_is_found_in_a_submission_and_can_be_reported_after_the_source_is_deleted() {
    let bench = Bench::untimed();
    copy_source(&bench, "format-1-mlperf", "results/resnet50/singlestream/performance/run_1");
    copy_source(&bench, "format-1-mlperf", "results/resnet50/singlestream/performance/ranging");
    let ended = bench.run("import results/resnet50 -o out");
    ended.expect(0).says(&["made-up board", "model resnet50", "average power 3.00 W", "150 mJ"]);
    bench.run("import results/resnet50/singlestream -o out").expect(2).says(&["out", "help:"]);
    std::fs::remove_dir_all(bench.path("results")).unwrap();
    let first = bench.read("out/results.json");
    assert_eq!(bench.run("report out --json").expect(0).stdout, first);
}

#[test]
fn a_failed_import_leaves_no_folder() {
    let bench = Bench::untimed();
    copy_source(&bench, "format-1-mlperf", "unmetered");
    copy_source(&bench, "format-1-eembc", "uncounted");
    copy_source(&bench, "format-1-mlperf", "two/runs/0-0");
    copy_source(&bench, "format-1-mlperf", "two/runs/0-1");
    for file in ["unmetered/spl.txt", "uncounted/results.txt"] {
        std::fs::remove_file(bench.path(file)).unwrap();
    }
    let cases = [
        ("absent", "cannot open absent"),
        ("tmp", "holds no run that wattrig can import"),
        ("unmetered", "there is no spl.txt"),
        ("uncounted", "--inferences N"),
        ("two", "holds 2 runs"),
    ];
    for (from, want) in cases {
        bench.run(&format!("import {from} -o out")).expect(2).says(&[want, "help:"]);
        assert!(!bench.path("out").exists());
    }
    bench.run("import uncounted --inferences 40 -o out").expect(0);
    // Each window of the stored session has 0.2 J.
    assert!((metric(&bench.cell("out"), "energy_per_sample_j") - 0.2 / 40.0).abs() < 1e-12);
}

#[test]
fn timed_the_mlperf_calculation_on_our_spl_file_gives_our_average_power() {
    let bench = Bench::timed();
    bench.run("bench builtin:mobilenet-v1 -d sim:coral -t 3s -o ours").expect(0);
    let ours = metric(&bench.cell("ours"), "power_avg_w");

    // Compute the power as MLPerf's checker does: average the rows between `power_begin` and
    // `power_end`. With the year in front, the dates can be compared as text.
    let detail = bench.read("ours/runs/0-0/mlperf_log_detail.txt");
    let date =
        |key| detail.split_once(&format!("\"{key}\", \"value\": \"")).unwrap().1[..23].to_owned();
    let sortable = |date: &str| format!("{}{date}", &date[6..10]);
    let [begin, end] = ["power_begin", "power_end"].map(|key| sortable(&date(key)));
    let spl = bench.read("ours/runs/0-0/spl.txt");
    let rows = spl.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let timed = rows.filter(|row| begin < sortable(row[1]) && sortable(row[1]) < end);
    let watts: Vec<f64> = timed.map(|row| row[3].parse().unwrap()).collect();
    assert!((watts.iter().sum::<f64>() / watts.len() as f64 - ours).abs() < 1e-6, "{spl}");

    bench.run("import ours -o again").expect(0).says(&["SIMULATED", "the device"]);
    assert_eq!(bench.cell("again")["model"], "ours");
    assert!((metric(&bench.cell("again"), "power_avg_w") - ours).abs() < 1e-6);
}
