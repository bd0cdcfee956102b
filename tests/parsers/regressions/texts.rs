//! Tests extreme inputs for the parsers of conf files, serial lines, power traces, imported runs
//! and the replies of `command` devices.

use wattrig_agent::power::replay;
use wattrig_agent::power::serial::{LineParser, MAX_LINE_BYTES, ParsedInput};
use wattrig_analysis::metrics::MetricName;
use wattrig_loadgen::ScenarioName;
use wattrig_sut::command::{NoReply, read_reply};
use wattrig_types::Stamp;

use crate::targets::conf::in_scenario;
use crate::targets::imports::{eembc, mlperf};
use crate::targets::serial::{LATENCY, columns};
use crate::targets::within_memory;
use crate::writers::imports::{detail, energy, spl};

#[test]
fn a_conf_value_must_be_finite_after_unit_conversion() {
    let mut config = in_scenario(ScenarioName::SingleStream);
    // 1e308 ms is finite, but the setting is in nanoseconds.
    let error = config.apply_conf("*.*.target_latency = 1e308", "*").unwrap_err();
    assert!(error.problem.starts_with("`target_latency` cannot be"), "{error}");
}

#[test]
fn every_key_of_a_very_long_conf_file_is_reported() {
    let text: String = (0..70_000).map(|n| format!("*.*.{n} = 1\n")).collect();
    assert_eq!(in_scenario(ScenarioName::Server).apply_conf(&text, "*").unwrap().len(), 70_000);
}

#[test]
fn no_part_of_a_serial_line_that_is_too_long_is_accepted() {
    let digits = "0".repeat(MAX_LINE_BYTES);
    for line in [format!("1,5.{digits}e-3\n"), format!("#{digits}1,5\n")] {
        let mut parser = LineParser::new(columns("time_s power_w").unwrap(), LATENCY, None);
        let mut is_accepted =
            |piece| matches!(parser.push(piece, Stamp::from_nanos(0)), ParsedInput::Valid(_));
        assert!(!line.as_bytes().chunks(MAX_LINE_BYTES).any(&mut is_accepted), "{line}");
        assert!(is_accepted(b"2,5\n"));
    }
}

#[test]
fn volts_and_amps_must_make_a_finite_power() {
    let fault =
        replay::steps("time_s,voltage_v,current_a\n0,1,1\n1,1e200,1e200", None).unwrap_err();
    assert!(fault.message.starts_with("line 3"), "{fault}");
}

#[test]
fn an_import_with_dates_over_a_year_apart_is_refused() {
    let log = detail("4.1", "Offline", 2, 10);
    let rows = spl(&[5.0, 5.0]);
    let backdate = |text: &str| text.replacen("2024", "1024", 1);
    for (log, rows, want) in [
        (backdate(&log), rows.clone(), "a timed phase of over a year"),
        (log.clone(), backdate(&rows), "spl.txt has its rows over a year apart"),
    ] {
        let fault = mlperf([log.as_bytes(), rows.as_bytes(), &[], &[]]).unwrap_err();
        assert!(fault.message.contains(want), "{fault}");
    }
}

#[test]
fn an_import_whose_power_is_always_out_of_range_is_invalid() {
    // A power analyzer writes 9.91e37 if the power is above its range.
    for watts in [9.91e37, 1e308] {
        let log = detail("4.1", "Offline", 2, 10);
        let rows = spl(&[watts; 2]);
        let cell = mlperf([log.as_bytes(), rows.as_bytes(), &[], &[]]).unwrap();
        assert!(!cell.valid && cell.metrics[&MetricName::PowerPeakW].value.is_none());
    }
}

#[test]
fn an_eembc_window_shorter_than_a_nanosecond_is_refused() {
    let outcome =
        eembc([&energy(1.0, &[3.0; 4]), b"[0, 1, 1.0000000001]", b"# Inferences: 9", &[]]);
    assert!(outcome.unwrap_err().message.contains("under a nanosecond"));
}

#[test]
fn no_memory_is_allocated_for_tensor_data_that_never_arrives() {
    let line = br#"{"type": "outputs", "tensors": [{"element": "uint8", "shape": [200000000]}]}"#;
    assert_eq!(within_memory(line, |mut pipe| read_reply(&mut pipe).err()), Some(NoReply::Ended));
}

#[test]
fn the_end_of_a_reply_line_over_1_mib_is_not_read_as_tensor_data() {
    let reply = r#"{"type": "outputs", "tensors": [{"element": "uint8", "shape": [1]}]}"#;
    let written = format!("{reply}{}\n7", " ".repeat(1 << 20));
    let refusal = read_reply(&mut written.as_bytes()).err();
    assert!(matches!(refusal, Some(NoReply::ProtocolError(why)) if why.contains("over 1 MiB")));
}
