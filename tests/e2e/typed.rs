//! Tests that wattrig accepts or refuses values as people type them, and reads files in the
//! encodings that editors save.

use crate::support::Bench;
use crate::support::meter::Meter;

const STUDY: &str = "model = \"builtin:null\"\ndevice = \"cpu\"\n";

/// Encodes `text` as little-endian UTF-16 with a byte order mark.
fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn an_ambiguous_value_in_a_study_is_refused_with_its_line_number() {
    let bench = Bench::untimed();
    let cases = [
        ("repeats = true", "study.toml:3: `repeats` cannot be `true`", "a whole number"),
        ("seed = false", "study.toml:3: `seed` cannot be `false`", "a whole number"),
        ("target_qps = true", "study.toml:3: `target_qps` cannot be `true`", "give a number"),
        ("mean = [1, true, 1]", "study.toml:3: `mean` cannot be", "give a number"),
        (
            "[[sweep]]\nbatch = [2, true]",
            "study.toml:4: `batch` cannot be `true`",
            "a whole number",
        ),
        ("loadgen.min_query_count = true", "study.toml:3: `loadgen.min_query_count`", "whole"),
        ("repeats = 2.5", "study.toml:3: `repeats` cannot be `2.5`", "a whole number"),
        ("samples = 10.000", "study.toml:3: `samples` cannot be", "decimals or thousands"),
        ("multiply_adds = '1,5e9'", "study.toml:3: `multiply_adds` cannot be", "a whole number"),
        ("duration = \"1M\"", "study.toml:3: `duration` cannot be `1M`", "`1m`"),
        ("cooldown = \"1month\"", "study.toml:3: `cooldown` cannot be", "`1m`"),
    ];
    for (line, message, help) in cases {
        bench.write("study.toml", format!("{STUDY}{line}\n"));
        bench.run("run study.toml --dry-run").expect(2).says(&[message, help]);
    }
}

#[test]
fn a_whole_number_may_have_a_decimal_point_and_boolean_keys_still_take_booleans() {
    let bench = Bench::untimed();
    let cases = [
        ("repeats = 2.0", "2 runs"),
        ("repeats = 1e1\nseed = 7.0", "10 runs"),
        ("[[sweep]]\nrepeats = [1.0, 3.0]", "4 runs"),
        ("repeats = 3\npolling = true\nloadgen.performance_issue_same = false", "3 runs"),
    ];
    for (lines, want) in cases {
        let text = format!("{STUDY}{lines}\n");
        for saved in [utf16(&text.replace('\n', "\r\n")), text.into_bytes()] {
            bench.write("study.toml", saved);
            bench.run("run study.toml --dry-run").expect(0).says(&[want]);
        }
    }
}

#[test]
fn lab_files_and_agent_files_refuse_ambiguous_values_too() {
    let bench = Bench::untimed();
    let sensor = "[sensors.a]\nkind = 'serial'";
    let lab = "[devices.a]\nat = 'pis/cpu'";
    let cases = [
        ("doctor --lab", lab, "count = true", "expected a whole number"),
        ("doctor --lab", lab, "count = 2.5", "expected a whole number"),
        ("power-agent --config", "\n", "buffer_readings = true", "expected a whole number"),
        ("power-agent --config", sensor, "baud = 9600.5", "expected a whole number"),
        ("power-agent --config", sensor, "accuracy_percent = true", "boolean"),
        ("power-agent --config", sensor, "latency = '20M'", "`20m`"),
        ("agent --config", "\n", "simulated_clock_offset = '1M'", "`1m`"),
        ("agent --config", "\n", "cache_size = true", "boolean"),
    ];
    for (command, above, line, want) in cases {
        bench.write("file.toml", format!("{above}\n{line}\n"));
        bench.run(&format!("{command} file.toml")).expect(2).says(&["file.toml:3:", want]);
    }
}

#[test]
fn a_trace_with_semicolons_and_decimal_commas_is_replayed() {
    let bench = Bench::untimed();
    let trace = "time_s;power_w\r\n0,0;1,25\r\n0,1;1,25\r\n0,2;1,75\r\n0,3;1,25\r\n0,4;1,75\r\n";
    for saved in [trace.into(), utf16(trace)] {
        bench.write("etc/trace.csv", saved);
        let meter = Meter::start(&bench, "[sensors.tape]\nkind = 'replay'\nfile = 'trace.csv'");
        // The trace repeats, and one cycle has four readings. So any four readings have the same
        // mean.
        let cycle = &meter.readings("tape", 4)[..4];
        assert!(cycle.iter().all(|reading| reading.end_ns - reading.start_ns == 100_000_000));
        assert_eq!(cycle.iter().map(|reading| reading.watts.unwrap()).sum::<f64>() / 4.0, 1.5);
    }
}

#[test]
fn a_whole_number_in_a_power_agents_file_may_have_a_decimal_point() {
    let bench = Bench::untimed();
    let config = "buffer_readings = 1e3\n[sensors.a]\nkind = 'sim:ina219'\nwire = 'wire'\n\
                  shunt = '0.1 ohm'\nseed = 7.0";
    assert!(Meter::start(&bench, config).sensor("a").simulated);
}
