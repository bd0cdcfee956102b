//! Tests that a name from the user never becomes a terminal control code or a spreadsheet formula.

use std::fs;

use super::BRIEF;
use crate::accuracy::write_colours;
use crate::support::agents::{Clocks, TestLab};
use crate::support::{Bench, Ended, files, metric};

/// The control code that clears a terminal, twice: with `ESC [`, and with its one-character form.
const CLEAR: &str = "\u{1b}[2J\u{9b}2J";
/// `CLEAR` as wattrig escapes it.
const ESCAPED: &str = r"\u{1b}[2J\u{9b}2J";

#[track_caller]
fn assert_plain(ended: Ended) -> Ended {
    assert!(!ended.stdout.contains(['\u{1b}', '\u{9b}']), "{:?}", ended.stdout);
    assert!(!ended.stderr.contains(['\u{1b}', '\u{9b}']), "{:?}", ended.stderr);
    ended
}

/// Checks that no file in `folder` has a control code, and that no CSV field is a formula.
fn assert_plain_files(bench: &Bench, folder: &str) {
    for (path, content) in files(&bench.path(folder)) {
        let text = String::from_utf8(content).unwrap();
        assert!(!text.contains(['\u{1b}', '\u{9b}']), "{path:?}");
        if path.extension().is_some_and(|extension| extension == "csv") {
            let mut table =
                csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
            let is_formula = |field: &str| field.starts_with(['=', '@']);
            assert!(!table.records().any(|row| row.unwrap().iter().any(is_formula)), "{path:?}");
        }
    }
}

#[test]
fn a_file_name_or_a_label_never_becomes_a_formula_or_a_control_code() {
    let bench = Bench::untimed();
    write_colours(&bench);
    let labels = bench.read("data/val_map.txt");
    let (first, label) = labels.lines().next().unwrap().rsplit_once(' ').unwrap();
    let mut listed = labels.clone();
    for name in ["=1+2.png".into(), format!("a{CLEAR}.png")] {
        fs::copy(bench.path("data").join(first), bench.path("data").join(&name)).unwrap();
        listed += &format!("\n{name} {label}");
    }
    bench.write("data/val_map.txt", &listed);
    let model = format!("=m{CLEAR}.onnx");
    fs::rename(bench.path("colours.onnx"), bench.path(&model)).unwrap();
    let score = format!("bench {model} --data data --mode both {BRIEF}");

    assert_plain(bench.run(&format!("{score} -o out")).expect(0)).says(&[ESCAPED]);
    let names: Vec<String> = bench.column("out/runs/0-0/accuracy/predictions.csv", "file");
    assert!(names.contains(&"'=1+2.png".into()) && names.contains(&format!("a{ESCAPED}.png")));
    for format in ["csv", "markdown", "latex", "hada", "instances", "perfetto"] {
        assert_plain(bench.run(&format!("export out --format {format}")).expect(0));
    }
    assert_plain_files(&bench, "out");
    let json = assert_plain(bench.run("report out --json").expect(0)).stdout;
    assert_eq!(
        json.parse::<serde_json::Value>().unwrap()["cells"][0]["model"],
        format!("=m{CLEAR}")
    );
    assert_plain(bench.run(&format!("inspect {model}")).expect(0)).says(&[ESCAPED]);
    assert_plain(bench.run(&format!("report --x{CLEAR}")).expect(2));

    bench.write("data/val_map.txt", format!("{labels}\nlost{CLEAR}.png {label}"));
    assert_plain(bench.run(&score).expect(2)).says(&[ESCAPED]);
}

#[test]
fn timed_a_host_or_device_name_never_becomes_a_formula_or_a_control_code() {
    let bench = Bench::timed();
    let lab = TestLab::start(&bench, "sim:1ms", Clocks::Injected);
    let hosts = format!("'=pi' = '{}'\n'=meter' = '{}'", lab.agent.address, lab.meter.address);
    let device = r#""=stick\u001b" = { at = '=pi/Stick-A', sensor = '=meter/Rail.A' }"#;
    bench.write("lab.toml", format!("[hosts]\n{hosts}\n[devices]\n{device}"));
    let keys = "-t 1s --set warmup=0s --set idle=1s -o out";
    assert_plain(bench.run(&format!("bench builtin:null --lab lab.toml {keys}")).expect(0));
    assert_plain_files(&bench, "out");
    // The stick of `TestLab` draws 1 W when it is idle.
    assert!((metric(&bench.cell("out"), "power_idle_w") - 1.0).abs() < 0.01);
    assert_plain(bench.run("doctor --lab lab.toml"));
}
