//! Fuzzes the import of other tools' runs: MLPerf Inference, EEMBC's EnergyRunner and MLPerf Tiny.

use wattrig_analysis::findings::Severity;
use wattrig_analysis::metrics::MetricName;
use wattrig_analysis::results::Cell;
use wattrig_records::import::{ToolFiles, cell_record, parse};
use wattrig_records::{ImportRecord, ImportSource};
use wattrig_types::Fault;

use super::{Parser, Target, accepted, files, joined};
use crate::writers::imports::{Trial, detail, energy, entry, spl, tiny_printout, tiny_samples};

pub const TARGET: Target = Target {
    name: "imports",
    parsers: &[
        Parser { check: |bytes| check(mlperf(files(bytes))), seeds: mlperf_runs },
        Parser { check: |bytes| check(eembc(files(bytes))), seeds: eembc_sessions },
        Parser { check: |bytes| check(tiny(files(bytes))), seeds: tiny_sessions },
    ],
};

pub fn mlperf(contents: [&[u8]; 4]) -> Result<Cell, Fault> {
    let names = ["mlperf_log_detail.txt", "spl.txt", "client.json", "server.json"];
    import(ImportSource::Mlperf, names, contents)
}

pub fn eembc(contents: [&[u8]; 4]) -> Result<Cell, Fault> {
    let names = ["trace1-energy.bin", "trace1-timestamps.json", "results.txt", "script.async"];
    import(ImportSource::Eembc, names, contents)
}

pub fn tiny(contents: [&[u8]; 2]) -> Result<Cell, Fault> {
    import(ImportSource::Tiny, ["results.json", "results.txt"], contents)
}

/// Imports and analyses a run from the contents of its files. An empty file counts as missing.
fn import<const N: usize>(
    source: ImportSource,
    names: [&'static str; N],
    contents: [&[u8]; N],
) -> Result<Cell, Fault> {
    let present =
        names.into_iter().zip(contents.map(Vec::from)).filter(|(_, bytes)| !bytes.is_empty());
    let record = ImportRecord { source, from: "run".into(), inferences: None };
    let run = parse(&record, &ToolFiles(present.collect()))?;
    Ok(wattrig_analysis::import::analyse(&cell_record(&run, record), source, &run))
}

/// Asserts that an imported cell is plausible. Returns whether the files were accepted.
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
    let has_no_invalid_finding =
        cell.findings.iter().all(|finding| finding.severity != Severity::Invalid);
    assert_eq!(cell.valid, has_no_invalid_finding);
    assert!(
        !cell.valid || cell.metrics[&MetricName::PowerAvgW].value > Some(0.0),
        "valid without power"
    );
    true
}

fn mlperf_runs() -> Vec<Vec<u8>> {
    let rows = spl(&[5.0, 5.5, -1.0, 6.0]);
    let zone = r#"{"timezone": 3600}"#;
    let tokens = detail("5.0", "Offline", 4, 100)
        + &entry("requested_use_token_latencies", true)
        + &entry("result_tokens_per_second", 900);
    [
        ("4.1", "SingleStream"),
        (".5a1", "Multi Stream"),
        ("3.0", "MultiStream"),
        ("4.0", "Server"),
        ("2.1", "Offline"),
    ]
    .map(|(version, scenario)| joined(&[&detail(version, scenario, 4, 100), &rows, &zone, &zone]))
    .into_iter()
    .chain([joined(&[&tokens, &rows])])
    .collect()
}

fn eembc_sessions() -> Vec<Vec<u8>> {
    let trace = energy(2.0, &[3.0; 12]);
    let results = "# Inferences : 10\n# Inferences : 12\nMedian energy cost is 0.9 uJ/inf.\n";
    vec![
        joined(&[&trace, &"[0.1, 1, 2.5, 3, 5.5]", &results]),
        joined(&[&trace, &"[0, 1, 6]", &"", &"dut infer 25 1\n"]),
    ]
}

fn tiny_sessions() -> Vec<Vec<u8>> {
    let trials = [2e-6, 3e-6].map(|joules| Trial { joules: vec![joules; 4], inferences: 12 });
    let printout = tiny_printout(&trials);
    vec![
        joined(&[&tiny_samples(&trials), &printout]),
        joined(&[&"", &printout]),
        joined(&[&"", &format!("{printout}Accuracy: 44 True positives\n")]),
    ]
}
