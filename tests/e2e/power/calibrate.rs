//! Tests `wattrig calibrate`. The test acts as the user: it connects each load, and types what the
//! reference meter would show.

use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::process::{Child, ChildStderr, Stdio};
use std::time::SystemTime;

use super::{ON_A, Rig};
use crate::support::meter::Meter;
use crate::support::wire::{Wire, assert_accurate};
use crate::support::{Bench, metric};

const STICK: &str = "a = { kind = 'sim:4ms', wire = 'a' }";

/// A running `wattrig calibrate`, which asks questions and reads the answers.
struct Dialogue {
    child: Child,
    questions: BufReader<ChildStderr>,
}

impl Dialogue {
    fn start(bench: &Bench) -> Self {
        let mut command = bench.command(&[], "calibrate --lab lab.toml meter/a");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        Self { questions: BufReader::new(child.stderr.take().unwrap()), child }
    }

    /// Reads the output until it ends with `words`.
    #[track_caller]
    fn hear(&mut self, words: &str) -> &mut Self {
        let mut text = Vec::new();
        while !text.ends_with(words.as_bytes()) {
            let byte = (&mut self.questions).bytes().next();
            text.push(
                byte.unwrap_or_else(|| panic!("no `{words}` in {}", text.escape_ascii())).unwrap(),
            );
        }
        self
    }

    fn say(&mut self, answer: &str) -> &mut Self {
        writeln!(self.child.stdin.as_ref().unwrap(), "{answer}").unwrap();
        self
    }
}

/// Writes the power of a load that draws `amps` to the wire, the file that the simulated sensor
/// measures. The supply gives 5 V, and the shunt has 0.1 ohm.
fn connect_load(bench: &Bench, amps: f64) {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos();
    let mut wire = File::options().append(true).open(bench.path("etc/a")).unwrap();
    wire.write_all(format!("{now},{}\n", (5.0 - 0.1 * amps) * amps).as_bytes()).unwrap();
    // Wait for a new reading, because the current one still includes some of the previous load.
    std::thread::sleep(std::time::Duration::from_millis(100));
}

fn today() -> String {
    let date = std::process::Command::new("date").args(["-u", "+%F"]).output().unwrap();
    String::from_utf8(date.stdout).unwrap().trim().into()
}

/// Runs a calibration in which some answers are wrong at first. Returns the configuration keys that
/// the command prints.
fn calibrate(rig: &Rig) -> String {
    let mut dialogue = Dialogue::start(&rig.bench);
    dialogue.hear("serial number:").say("Bench \"meter\" 7");
    dialogue.hear("on current, in percent:").say("0,2").hear("is not a percentage");
    dialogue.hear("on current, in percent:").say("±0.2 %");
    dialogue.hear("on voltage, in percent:").say("0.2").hear("lighter load");
    connect_load(&rig.bench, 0.1);
    dialogue.say("100").hear("not a number with a known unit").say("100 A").hear("too far apart");
    dialogue.say("100.0 mA").hear("heavier load").say("0.1 A").hear("too alike");
    connect_load(&rig.bench, 0.7);
    // One wrong digit, 0.74 for 0.70, is a larger error than the chip's datasheet allows.
    dialogue.say("0.74 A").hear("too far apart").say("0.7A").hear("between IN- and ground");
    // The true voltage is 5 V - 0.1 ohm × 0.7 A = 4.93 V.
    dialogue.say("4.83 V").hear("too far apart").say("4.93 V").hear("restart that agent");
    let ended = dialogue.child.wait_with_output().unwrap();
    assert!(ended.status.success());
    connect_load(&rig.bench, 0.2);
    String::from_utf8(ended.stdout).unwrap()
}

#[test]
fn timed_the_printed_keys_correct_the_error_of_the_chip_and_are_recorded_in_the_results() {
    let start_date = today();
    // This chip reads 1.5% high.
    let sensor = format!("[sensors.a]\n{}\ngain_error_percent = 1.5\n", ON_A.replace(", ", "\n"));
    let mut rig = Rig::start(Bench::timed(), STICK, &format!("a = {{ {ON_A} }}"));
    rig.meter = Meter::start(&rig.bench, &sensor);
    let keys = calibrate(rig.wire(&[("a", &["a"])]));
    assert!(keys.starts_with("# SIMULATED") && keys.contains("[sensors.a.calibration]"), "{keys}");

    rig.meter = Meter::start(&rig.bench, &format!("{sensor}{keys}"));
    let described = rig.meter.sensor("a").description;
    let date_line = keys.lines().find(|line| line.starts_with("date = ")).unwrap();
    let unquoted = keys.replace(date_line, &date_line.replace('"', ""));
    rig.meter = Meter::start(&rig.bench, &format!("{sensor}{unquoted}"));
    assert_eq!(rig.meter.sensor("a").description, described);
    let (ended, cell) = rig.wire(&[("a", &["a"])]).run("-t 2s");
    ended.expect(0);
    let truth = Wire::read(&rig.bench, "etc/a").timed_watts(&rig.bench, "out");
    assert_accurate(&cell, "power_avg_w", truth);
    assert!((metric(&cell, "power_idle_w") - 1.0).abs() < 0.002);
    let recorded = &cell["per_sensor"][0];
    assert_eq!(recorded["calibration"]["meter"], "Bench \"meter\" 7");
    let date = recorded["calibration"]["date"].as_str().unwrap();
    assert!([start_date.as_str(), &today()].contains(&date));
    assert!(recorded["budget"]["reference"].is_number() && recorded["budget"]["shunt"].is_null());
    assert!(rig.bench.read("out/report.html").contains(&format!("calibrated on {date}")));

    // A second calibration uses the chip's uncorrected readings, so it finds the same values.
    let numbers = |keys: &str| {
        Vec::from_iter(keys.lines().filter(|line| line.starts_with("sensor_")).map(String::from))
    };
    assert_eq!(numbers(&calibrate(&rig)), numbers(&keys));

    let changed = [
        ("shunt = '0.1 ohm'", "shunt = '0.05 ohm'", "run `wattrig calibrate` again"),
        (date, "31/12/2026", "is not a date"),
    ];
    for (from, to, words) in changed {
        rig.bench.write("changed.toml", format!("{sensor}{keys}").replacen(from, to, 1));
        rig.bench
            .run("power-agent --listen 127.0.0.1:0 --config changed.toml")
            .expect(2)
            .says(&[words]);
    }
}

#[test]
fn a_calibration_that_is_not_possible_gives_its_reason_and_prints_no_keys() {
    let bench = Bench::untimed();
    bench.write("etc/trace.csv", "time_ms,power_w\n0,1\n10,1\n");
    let sensors = format!("a = {{ {ON_A} }}\ntape = {{ kind = 'replay', file = 'trace.csv' }}");
    let rig = Rig::start(bench, STICK, &sensors);
    rig.wire(&[("a", &["a"])]);
    let cases = [
        ("a", "such as meter/a"),
        ("metre/a", "the lab has no host `metre`"),
        ("meter/b", "has no sensor `b`"),
        ("meter/tape", "cannot be calibrated"),
        ("meter/a", "the input ended before the calibration did"),
    ];
    for (sensor, words) in cases {
        let ended =
            rig.bench.run(&format!("calibrate --lab lab.toml {sensor}")).expect(2).says(&[words]);
        assert_eq!(ended.stdout, "");
    }
}
