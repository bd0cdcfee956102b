//! Tests stopping a study, and continuing it with `--resume`.

use std::collections::BTreeMap;
use std::time::Duration;

use rustix::process::Signal;

use super::{BRIEF, files, run_with_sensors};
use crate::accuracy::write_colours;
use crate::support::agents::{Agent, Clocks, TestLab};
use crate::support::{Bench, codes, descendants, signal, wait_for_exit};

const RESUME: &str = "run study.toml -o out --resume";

/// Returns the `queries.csv` of each finished run, by the run's name. The file has timestamps, so
/// it changes if the run is measured again.
fn finished(bench: &Bench) -> BTreeMap<String, Vec<u8>> {
    let all = files(&bench.path("out/runs"));
    let records =
        all.keys().filter(|path| path.ends_with("run.json") || path.ends_with("finished.json"));
    let run = |record: &std::path::PathBuf| {
        let name = record.strip_prefix(bench.path("out/runs")).unwrap().iter().next().unwrap();
        let places = [
            record.with_file_name("queries.csv"),
            bench.path("out/runs").join(name).join("queries.csv"),
        ];
        (
            name.to_string_lossy().into(),
            places.iter().find_map(|place| all.get(place)).unwrap().clone(),
        )
    };
    records.map(run).collect()
}

#[test]
fn timed_twenty_kills_lose_no_finished_run_and_repeat_none() {
    let bench = Bench::timed();
    let keys = "model = 'builtin:null'\nduration = '50ms'\nwarmup = '0s'\nrepeats = 12";
    bench.write(
        "study.toml",
        format!("{keys}\ndevice = ['sim:0ms', 'sim:100us']\nsamples = [1, 2]"),
    );
    let mut random = fastrand::Rng::with_seed(6);
    let mut kills = 0;
    // On a slow machine, a study may finish before it is killed. A new study then gets the
    // remaining kills.
    while kills < 20 {
        let _ = std::fs::remove_dir_all(bench.path("out"));
        let mut seen = BTreeMap::new();
        loop {
            let mut running = bench.start(RESUME);
            let mut new_runs = 0;
            if kills < 20 {
                // Most kills come during or between the 48 runs (4 cells, 12 repeats). The others
                // come while wattrig starts, or while it opens the existing results folder.
                if kills % 4 > 0 && seen.len() < 48 {
                    running = running.reach("run ");
                    new_runs += 1; // `reach` has consumed this run's line.
                }
                std::thread::sleep(Duration::from_micros(random.u64(..250_000)));
                let children = descendants(running.child.id());
                running.child.kill().unwrap();
                wait_for_exit(&children);
            }
            let ended = running.end();
            let now = finished(&bench);
            assert!(
                seen.iter().all(|(run, queries)| now.get(run) == Some(queries)),
                "after {kills} kills"
            );
            if ended.code.is_some() {
                new_runs +=
                    ended.expect(0).stderr.lines().filter(|line| line.starts_with("run ")).count();
                assert_eq!((now.len(), new_runs), (48, 48 - seen.len()));
                break;
            }
            (seen, kills) = (now, kills + 1);
        }
        assert!(bench.cells("out").iter().all(|cell| cell["metrics"]["latency_p90_ns"]["n"] == 12));
    }
}

#[test]
fn timed_resume_refuses_a_changed_study_but_accepts_moved_data() {
    let bench = Bench::timed();
    write_colours(&bench);
    let study = "model = 'colours.onnx'\ndata = 'data'\nduration = '0s'\nwarmup = '0s'\ndevice = 'sim:0ms'\nrepeats = 2\n";
    bench.write("study.toml", study);
    bench.run(RESUME).expect(0);
    std::fs::remove_dir_all(bench.path("out/runs/0-1")).unwrap();
    let before = files(&bench.path("out"));
    bench.run("run study.toml -o out").expect(2).says(&["already holds results", "--resume"]);

    let [model, image, labels] = ["colours.onnx", "data/3.png", "data/val_map.txt"]
        .map(|file| std::fs::read(bench.path(file)).unwrap());
    let changes: [(&str, Vec<u8>, &str); 7] = [
        (
            "study.toml",
            study.replace("repeats = 2", "repeats = 3").into(),
            "`repeats` was 2, and is 3",
        ),
        ("study.toml", format!("{study}seed = 1").into(), "`seed` was 0, and is 1"),
        ("study.toml", format!("{study}seed = [0, 1]").into(), "it had 1 cell, and has 2"),
        ("study.toml", study.replace("sim:0ms", "sim:1ms").into(), "`device` was sim:0ms"),
        // This appends field 6 of an ONNX model, `doc_string`, which is only a comment.
        ("colours.onnx", [&model[..], b"\x32\x01x"].concat(), "its `model`"),
        ("data/1.png", image, "its `data`"),
        (
            "data/val_map.txt",
            String::from_utf8(labels).unwrap().replace("0.jpg 1", "0.jpg 0").into(),
            "its `data`",
        ),
    ];
    for (file, content, phrase) in changes {
        let original = std::fs::read(bench.path(file)).unwrap();
        bench.write(file, content);
        bench.run(RESUME).expect(2).says(&["has changed", phrase]);
        bench.write(file, original);
    }
    assert!(files(&bench.path("out")) == before);

    std::fs::rename(bench.path("data"), bench.path("images")).unwrap();
    bench.write("study.toml", format!("# Moved.\r\n{}", study.replace("'data'", "'images'")));
    bench.run(&format!("{RESUME} --dry-run")).expect(0).says(&["1 cell, 1 run to do"]);
    bench.run(RESUME).expect(0).says(&["1 of 2 runs are left", "run 2 of 2"]);
}

#[test]
fn timed_another_device_or_sensor_under_the_same_name_is_refused() {
    let bench = Bench::timed();
    bench.write("study.toml", format!("{BRIEF}repeats = 2"));
    let resume = format!("{RESUME} --lab lab.toml");
    let lab = TestLab::start(&bench, "sim:1ms", Clocks::Injected);
    run_with_sensors(&bench, &resume);
    std::fs::remove_dir_all(bench.path("out/runs/0-0")).unwrap();

    let original = bench.read("out/study.json");
    // Imitate the `study.json` of a release that read the sensor with another averaging, and wrote
    // no checksum.
    let mut stored = bench.json("out/study.json");
    stored.as_object_mut().unwrap().remove("checksum");
    bench.write("out/study.json", stored.to_string().replace("8x/1x", "4x/1x"));
    bench.run(&resume).expect(2).says(&["has changed", "`meter/Rail.A` was INA219", "`averaging`"]);
    bench.run(&format!("{resume} --dry-run")).expect(2).says(&["1 cell, 1 run to do"]);
    bench.write("out/study.json", original);

    drop(lab);
    let _lab = TestLab::start(&bench, "sim:2ms", Clocks::Injected);
    bench.run(&resume).expect(2).says(&["has changed", "`stick` was sim:1ms, and is sim:2ms"]);
}

#[test]
fn timed_a_device_whose_kind_changes_between_two_cells_is_not_measured() {
    let bench = Bench::timed();
    let start = |kind: &str, address: &str| {
        bench.write("agent.toml", format!("cache_dir = 'cache'\ndevices.stick.kind = '{kind}'"));
        let arguments = format!("agent --listen {address} --config agent.toml");
        Agent::spawn(&mut bench.command(&[], &arguments))
    };
    let agent = start("cpu", "127.0.0.1:0");
    let address = agent.address.clone();
    bench.write("lab.toml", format!("hosts.pi = '{address}'\ndevices.stick.at = 'pi/stick'"));
    bench.write("study.toml", format!("{BRIEF}seed = [1, 2]\nshuffle = false\ncooldown = '3s'"));
    let resume = format!("{RESUME} --lab lab.toml");
    let running = bench.start(&resume).reach("cooling down");
    signal(running.child.id(), Signal::STOP);
    drop(agent);
    let _agent = start("sim:1ms", &address);
    signal(running.child.id(), Signal::CONT);
    running.end().expect(4).says(&["`stick` was cpu at the start, and is sim:1ms SIMULATED"]);
    let is_measured = |run| bench.path(&format!("out/runs/{run}/queries.csv")).exists();
    assert_eq!(["0-0", "1-0"].map(is_measured), [true, false]);
}

#[test]
fn timed_ctrl_c_says_how_to_resume_and_a_resumed_server_cell_keeps_its_rate() {
    let bench = Bench::timed();
    let keys = "device = 'sim:100us'\nscenario = 'Server'\nlatency_bound = '10s'\nrepeats = 2\ncooldown = '3s'";
    bench.write("study.toml", format!("{BRIEF}{keys}"));
    let running = bench.start("run study.toml").reach("cooling down");
    signal(running.child.id(), Signal::STOP);
    bench.run("run study.toml --resume").expect(2).says(&["another wattrig is writing"]);
    [Signal::INT, Signal::CONT].into_iter().for_each(|one| signal(running.child.id(), one));
    running.end().expect(130).says(&["--resume makes the remaining runs"]);

    let ended = bench.run("run study.toml --resume").expect(0).says(&["1 of 2 runs are left"]);
    assert!(!ended.stderr.contains("pilot"));
    let folder = bench.path("wattrig-results").read_dir().unwrap().next().unwrap().unwrap().path();
    let rate = |run| {
        bench.json(&format!("{}/runs/{run}/run.json", folder.display()))["performance"]["scenario"]
            ["target_qps"]
            .as_f64()
            .unwrap()
    };
    assert_eq!(rate("0-0"), rate("0-1"));
}

#[test]
fn timed_resume_retries_a_run_with_a_failed_pass_and_keeps_the_failed_attempt() {
    let bench = Bench::timed();
    let lab = TestLab::start(&bench, "sim:2ms", Clocks::Injected);
    bench.write("other.toml", bench.read("lab.toml"));
    bench.write("lab.toml", bench.read("lab.toml").replace("sensor =", "# sensor ="));
    bench.write(
        "study.toml",
        format!("{BRIEF}mode = 'both'\nretries = 0\nsamples = 600\nperformance_samples = 100"),
    );
    let running = bench.start(&format!("{RESUME} --lab lab.toml")).reach("accuracy");
    signal(descendants(lab.agent.child.id())[0], Signal::KILL);
    running.end().expect(4).says(&["the accuracy pass failed"]);
    let first = bench.read("out/runs/0-0/queries.csv");

    bench
        .run(&format!("{RESUME} --lab other.toml"))
        .expect(2)
        .says(&["a different address or sensor for `stick`"]);
    bench.run(&format!("{RESUME} --lab lab.toml")).expect(0);
    assert!(!codes(&bench.cell("out")).contains(&"run-missing"));
    assert!(
        first != bench.read("out/runs/0-0/queries.csv")
            && first == bench.read("out/runs/0-0/attempts/2/queries.csv")
    );
}
