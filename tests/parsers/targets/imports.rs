//! Other tools' runs: MLPerf's detail log with `spl.txt`, and EEMBC's sessions.

use wattrig_results::records::{ImportRecord, Source};
use wattrig_results::{Cell, Name, Severity};
use wattrig_types::Fault;

use super::{Parser, Target, accepted, files, joined};
use crate::writers::imports::{detail, energy, spl};

pub const TARGET: Target = Target {
    name: "imports",
    parsers: &[
        Parser { check: |bytes| check(mlperf(files(bytes))), seeds: mlperf_runs },
        Parser { check: |bytes| check(eembc(files(bytes))), seeds: eembc_sessions },
    ],
};

pub fn mlperf(contents: [&[u8]; 4]) -> Result<Cell, Fault> {
    let names = ["mlperf_log_detail.txt", "spl.txt", "client.json", "server.json"];
    import(Source::Mlperf, names, contents)
}

pub fn eembc(contents: [&[u8]; 4]) -> Result<Cell, Fault> {
    let names = ["trace1-energy.bin", "trace1-timestamps.json", "results.txt", "script.async"];
    import(Source::Eembc, names, contents)
}

fn import(source: Source, names: [&'static str; 4], contents: [&[u8]; 4]) -> Result<Cell, Fault> {
    let present = names.into_iter().zip(contents.map(Vec::from)).filter(|(_, it)| !it.is_empty());
    ImportRecord { source, from: "run".into(), inferences: None }.cell(present.collect())
}

fn check(outcome: Result<Cell, Fault>) -> bool {
    let Some(cell) = accepted(outcome) else { return false };
    assert!(!cell.per_run.is_empty());
    for run in &cell.per_run {
        assert!((1..i64::MAX).contains(&run.duration_ns), "it lasts {} ns", run.duration_ns);
    }
    for (name, metric) in cell.per_run.iter().flat_map(|run| &run.metrics).chain(&cell.metrics) {
        assert!(metric.value.is_none_or(|value| value.is_finite() && value >= 0.0), "{name:?}");
        assert!(metric.averaging_ns.is_none_or(|span| span > 0));
    }
    for finding in &cell.findings {
        assert!(!finding.message.is_empty() && !finding.help.is_empty());
    }
    let is_sound = cell.findings.iter().all(|finding| finding.severity != Severity::Invalid);
    assert_eq!(cell.valid, is_sound);
    assert!(!cell.valid || cell.metrics[&Name::PowerAvgW].value > Some(0.0), "valid without power");
    true
}

fn mlperf_runs() -> Vec<Vec<u8>> {
    let rows = spl(&[5.0, 5.5, -1.0, 6.0]);
    let run = |(version, scenario)| {
        let zone = r#"{"timezone": 3600}"#;
        joined(&[&detail(version, scenario, 4, 100), &rows, &zone, &zone])
    };
    [
        ("4.1", "SingleStream"),
        (".5a1", "Multi Stream"),
        ("3.0", "MultiStream"),
        ("4.0", "Server"),
        ("2.1", "Offline"),
    ]
    .map(run)
    .into()
}

fn eembc_sessions() -> Vec<Vec<u8>> {
    let trace = energy(2.0, &[3.0; 12]);
    let results = "# Inferences : 10\n# Inferences : 12\nMedian energy cost is 0.9 uJ/inf.\n";
    vec![
        joined(&[&trace, &"[0.1, 1, 2.5, 3, 5.5]", &results]),
        joined(&[&trace, &"[0, 1, 6]", &"", &"dut infer 25 1\n"]),
    ]
}
