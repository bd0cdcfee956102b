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
fn a_conf_value_must_be_finite_in_its_setting_s_unit() {
    let mut config = in_scenario(ScenarioName::SingleStream);
    let error = config.apply_conf("*.*.target_latency = 1e308", "*").unwrap_err();
    assert!(error.problem.starts_with("`target_latency` cannot be"), "{error}");
}

#[test]
fn a_conf_file_of_many_keys_has_each_reported() {
    let text: String = (0..70_000).map(|n| format!("*.*.{n} = 1\n")).collect();
    assert_eq!(in_scenario(ScenarioName::Server).apply_conf(&text, "*").unwrap().len(), 70_000);
}

#[test]
fn no_part_of_a_line_that_is_too_long_is_a_sample() {
    let digits = "0".repeat(MAX_LINE_BYTES);
    for line in [format!("1,5.{digits}e-3\n"), format!("#{digits}1,5\n")] {
        let mut lines = LineParser::new(columns("time_s power_w").unwrap(), LATENCY, None);
        let mut is_sample =
            |piece| matches!(lines.push(piece, Stamp::from_nanos(0)), ParsedInput::Valid(_));
        assert!(!line.as_bytes().chunks(MAX_LINE_BYTES).any(&mut is_sample), "{line}");
        assert!(is_sample(b"2,5\n"));
    }
}

#[test]
fn volts_and_amps_must_make_a_finite_power() {
    let fault =
        replay::steps("time_s,voltage_v,current_a\n0,1,1\n1,1e200,1e200", None).unwrap_err();
    assert!(fault.message.starts_with("line 3"), "{fault}");
}

#[test]
fn an_import_s_dates_must_be_those_of_one_run() {
    let log = detail("4.1", "Offline", 2, 10);
    let rows = spl(&[5.0, 5.0]);
    let far = |text: &str| text.replacen("2024", "1024", 1);
    for (log, rows, want) in [
        (far(&log), rows.clone(), "a timed phase of over a year"),
        (log.clone(), far(&rows), "spl.txt has its rows over a year apart"),
    ] {
        let fault = mlperf([log.as_bytes(), rows.as_bytes(), &[], &[]]).unwrap_err();
        assert!(fault.message.contains(want), "{fault}");
    }
}

#[test]
fn rows_that_are_all_out_of_range_are_no_valid_power() {
    for watts in [9.91e37, 1e308] {
        let log = detail("4.1", "Offline", 2, 10);
        let rows = spl(&[watts; 2]);
        let cell = mlperf([log.as_bytes(), rows.as_bytes(), &[], &[]]).unwrap();
        assert!(!cell.valid && cell.metrics[&MetricName::PowerPeakW].value.is_none());
    }
}

#[test]
fn an_eembc_window_must_have_a_length() {
    let outcome =
        eembc([&energy(1.0, &[3.0; 4]), b"[0, 1, 1.0000000001]", b"# Inferences: 9", &[]]);
    assert!(outcome.unwrap_err().message.contains("under a nanosecond"));
}

#[test]
fn a_reply_takes_no_memory_for_bytes_that_never_come() {
    let line = br#"{"type": "outputs", "tensors": [{"element": "uint8", "shape": [200000000]}]}"#;
    assert_eq!(within_memory(line, |mut pipe| read_reply(&mut pipe).err()), Some(NoReply::Ended));
}

#[test]
fn the_end_of_a_long_line_is_not_taken_for_a_tensor() {
    let reply = r#"{"type": "outputs", "tensors": [{"element": "uint8", "shape": [1]}]}"#;
    let written = format!("{reply}{}\n7", " ".repeat(1 << 20));
    let refusal = read_reply(&mut written.as_bytes()).err();
    assert!(matches!(refusal, Some(NoReply::ProtocolError(why)) if why.contains("over 1 MiB")));
}
