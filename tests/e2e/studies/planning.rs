//! Tests the checks before a study's first run, and the order of its runs.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::BRIEF;
use crate::support::agents::{Clocks, TestLab};
use crate::support::{Bench, onnx};

fn example(name: &str) -> String {
    format!("{}/examples/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn a_dry_run_lists_the_examples_cells_their_time_and_what_is_missing() {
    let bench = Bench::untimed();
    // Each of the 48 runs has 0.3 s of warm-up, a timed phase of 5 s, two pulses of 0.25 s and two
    // idle phases of 1 s.
    let listed = bench.run(&format!("run {} --dry-run", example("paper-simulated.toml"))).expect(0);
    listed.says(&[
        "5 builtin:mobilenet-v1 sim:coral SIMULATED max 2 2 16s",
        "24 cells, 48 runs to do: at least 6m 15s",
    ]);

    // With simulated sticks in place of the real ones, `paper.toml` lacks only its files.
    let lab = std::fs::read_to_string(example("paper-lab.toml")).unwrap();
    let study = std::fs::read_to_string(example("paper.toml")).unwrap();
    assert!(["coral-a", "ncs2-a"].iter().all(|name| lab.contains(&format!("[devices.{name}]"))));
    bench.write("paper.toml", study.replace("coral-a", "sim:coral").replace("ncs2-a", "sim:ncs2"));
    let listed = bench.run("run paper.toml --dry-run --json").expect(2);
    let listed = listed
        .says(&["models/mobilenet_v1_1.0_224_fp16.xml", "inception_v1_224_quant_edgetpu.tflite"]);
    let listed: Value = listed.stdout.parse().unwrap();
    // The cells are 2 models, 3 devices or clock settings, and 8 query sizes. There is a fault for
    // each of the 4 model files.
    assert_eq!(
        (listed["cells"].as_array().unwrap().len(), listed["faults"].as_array().unwrap().len()),
        (2 * 3 * 8, 4)
    );
    assert!(!bench.path("wattrig-results").exists());
}

#[test]
fn a_fault_in_a_later_cell_stops_the_study_before_its_first_run() {
    let bench = Bench::untimed();
    let _lab = TestLab::start(&bench, "sim:1ms", Clocks::Injected);
    bench.write(
        "lab.toml",
        bench.read("lab.toml") + "\n[devices.dark]\nat = 'pi/sim:2ms'\nsensor = 'meter/unplugged'",
    );
    bench.write(
        "odd.onnx",
        onnx::model(&[("x", &[1])], &[("Frobnicate", &["x"], "y")], &[("y", &[1])]),
    );
    let cases: [(&str, &[&str]); 6] = [
        (
            "model = 'absent.onnx'\ndevice = ['stick', 'cpu', 'stik']",
            &["cells 1, 2: ", "absent.onnx", "cell 3: there is no device `stik`"],
        ),
        ("model = 'odd.onnx'\ndevice = 'cpu'", &["cell 1: ", "Frobnicate"]),
        ("device = 'dark'", &["sensor `meter/unplugged`", "no-such-bus"]),
        ("device = 'cpu'\nclock = 'max'", &["cell 1: the device `cpu` cannot change `clock`"]),
        ("data = 'nowhere'", &["cell 1: cannot read nowhere: No such file"]),
        (
            "model = 'm'\n[models.m]\nfiles.coral = 'x.tflite'",
            &["cell 1: the model `m` has no file for a `sim:1ms`"],
        ),
    ];
    for (sweep, phrases) in cases {
        bench.write(
            "study.toml",
            format!("{BRIEF}shuffle = false\ndevice = 'stick'\n[[sweep]]\n[[sweep]]\n{sweep}"),
        );
        bench.run("run study.toml --lab lab.toml -o out").expect(2).says(phrases);
        assert!(!bench.path("out").exists(), "{sweep}");
    }
}

#[test]
fn answers_are_borrowed_only_by_a_simulated_stick_from_a_real_runtime() {
    let bench = Bench::untimed();
    crate::accuracy::write_colours(&bench);
    let cases = [
        ("colours.onnx -d cpu --set answers_from=cpu", "gives its own answers"),
        ("colours.onnx -d sim:coral --set answers_from=sim:ncs2", "on a processor"),
        ("builtin:mobilenet-v1 -d sim:coral --set answers_from=cpu", "random weights"),
        ("colours.onnx --set subsets=21", "20 samples cannot make 21"),
    ];
    for (arguments, phrase) in cases {
        bench
            .run(&format!("bench {arguments} --data data --mode accuracy"))
            .expect(2)
            .says(&[phrase]);
    }
}

#[test]
fn timed_the_seed_orders_the_runs_but_not_the_cells_and_each_run_cools_down() {
    let bench = Bench::timed();
    let order = |keys: &str, output: &str| -> String {
        bench.write(
            "study.toml",
            format!("{BRIEF}{keys}\ndevice = 'sim:0ms'\nsamples = [1, 2, 3, 4, 5]"),
        );
        let printed = bench.run(&format!("run study.toml -o {output}")).expect(0).stderr;
        assert!(
            bench.cells(output).iter().map(|cell| &cell["params"]["samples"]).eq(&[1, 2, 3, 4, 5])
        );
        printed.lines().filter_map(|line| Some(line.split_once(", samples = ")?.1)).collect()
    };
    let first = order("seed = 1", "a");
    assert!(first == order("seed = 1", "b") && first != order("seed = 2", "c") && first != "12345");
    let start = Instant::now();
    assert_eq!(order("shuffle = false\ncooldown = '500ms'", "d"), "12345");
    // The five runs have four cooldowns of 500 ms between them.
    assert!(start.elapsed() >= Duration::from_secs(2));
}
