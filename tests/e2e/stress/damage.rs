//! Tests commands on a results folder that has a damaged run, or that is still being written.

use std::fs;
use std::process::Command;

use super::BRIEF_STUDY;
use crate::support::python::run_checked;
use crate::support::{Bench, codes, files};

fn shell(bench: &Bench, script: &str) {
    run_checked(Command::new("sh").args(["-ec", script]).current_dir(bench.path("out/runs")));
}

fn runs_of_each_cell(bench: &Bench) -> Vec<usize> {
    bench.cells("out").iter().map(|cell| cell["per_run"].as_array().unwrap().len()).collect()
}

#[test]
fn a_damaged_or_copied_run_is_reported_and_left_out_and_resume_replaces_it() {
    let bench = Bench::untimed();
    bench.write("study.toml", BRIEF_STUDY);
    bench.run("run study.toml -o out").expect(0);
    bench.run("run study.toml -o other").expect(0);
    // Each case is a command that damages run 0-1, the file that the message must name, and the
    // reason that it must give.
    let cases = [
        ("truncate -s 300 0-1/queries.csv", "queries.csv", "it has changed"),
        // This adds one digit, so the table still looks correct.
        ("sed -i '5s/,ok,/,ok,1/' 0-1/queries.csv", "queries.csv", "it has changed"),
        ("rm 0-1/clock.csv", "clock.csv", "No such file"),
        ("rm 0-1/events.jsonl; mkfifo 0-1/events.jsonl", "events.jsonl", "it is a pipe"),
        (": > 0-1/run.json", "run.json", "EOF"),
        ("sed -i 's/sim:0ms/sim:1ms/' 0-1/run.json", "run.json", "it has changed"),
        ("sed -i '2s/1/9/' 0-1/run.json", "run.json", "it has changed"),
        ("rm 0-1/run.json", "run.json", "it is missing"),
        ("rm -r 0-1; cp -r 0-0 0-1", "run.json", "it is a copy of the run 0-0"),
        ("cp 0-0/*.csv 0-0/*.jsonl 0-1", "clock.csv", "it has changed"),
        ("rm -r 0-1; cp -r ../../other/runs/0-1 .", "run.json", "it is a copy of another study's"),
    ];
    let untouched = files(&bench.path("out/runs/0-2"));
    for (damage, file, reason) in cases {
        shell(&bench, damage);
        let message = format!("runs/0-1/{file} cannot be used: {reason}");
        bench.run("report out").expect(4).says(&["invalid[run-damaged]", &message, "--resume"]);
        assert_eq!(runs_of_each_cell(&bench), [2, 3], "{damage}");
        assert_eq!(bench.cell("out")["metrics"]["latency_p50_ns"]["n"], 2);
        bench.run("export out --format perfetto").expect(4).says(&[&message]);

        bench
            .run("run study.toml -o out --resume")
            .expect(0)
            .says(&[&message, "1 of 6 runs are left"]);
        assert_eq!(runs_of_each_cell(&bench), [3, 3], "{damage}");
        let attempts = fs::read_dir(bench.path("out/runs/0-1/attempts")).unwrap();
        assert!(attempts.flatten().any(|kept| kept.path().join("samples.csv").exists()));
    }
    assert_eq!(files(&bench.path("out/runs/0-2")), untouched);

    shell(&bench, "rm -r 1-1; echo stray > 1-1");
    bench.run("run study.toml -o out --resume").expect(0).says(&["1 of 6 runs are left"]);
    assert_eq!(bench.read("out/runs/1-1.damaged"), "stray\n");

    // Git on Windows converts line endings like this. That must not count as damage.
    shell(&bench, r"sed -i 's/$/\r/' 1-0/*.csv 1-0/*.json* ../study.json");
    bench.run("report out").expect(0);

    // A changed `study.json` is refused, because it would label the runs with the wrong settings.
    shell(&bench, "sed -i s/sim:0ms/sim:9ms/ ../study.json");
    for command in ["report out", "export out --format csv", "run study.toml -o out --resume"] {
        bench.run(command).expect(2).says(&["study.json: it has changed", "restore the file"]);
    }
    shell(&bench, "sed -i s/sim:9ms/sim:0ms/ ../study.json");
    bench.run("report out").expect(0);
}

#[test]
fn a_running_study_is_reported_with_its_results_so_far() {
    let bench = Bench::untimed();
    let sweeps = "[[sweep]]\nduration = '0s'\n[[sweep]]\nduration = '1h'";
    let keys = "model = 'builtin:null'\ndevice = 'sim:1ms'\nwarmup = '0s'\nshuffle = false";
    bench.write("study.toml", format!("{keys}\n{sweeps}"));
    let mut study = bench.start("run study.toml -o out").reach("run 2 of 2").reach("timed");

    let ended = bench.run("report out").expect(0).says(&["still running: 0 of 1 run ended"]);
    assert!(!ended.stdout.contains("invalid") && !ended.stdout.contains("--resume"));
    assert_eq!(bench.json("out/results.json")["running"], true);
    assert_eq!(runs_of_each_cell(&bench), [1, 0]);
    assert!(bench.read("out/report.html").contains("The study is still running"));
    bench.run("export out --format csv").expect(0).says(&["its results so far"]);

    study.child.kill().and_then(|()| study.child.wait()).unwrap();
    bench.run("report out").expect(4);
    assert_eq!(codes(&bench.cells("out")[1]), ["run-missing"]);
    bench.run("export out --format csv").expect(0).says(&["cell 1: the run did not finish"]);
}
