//! Reads an MLPerf Inference run that measured power: LoadGen's detail log, and the analyzer's log.

mod detail_log;
mod power_log;
mod tokens; // The tokens that a language model generated.

use detail_log::DetailLog;
use power_log::PowerRows;
use wattrig_types::Fault;

use super::imported_run::{
    ImportedPower, ImportedRun, Measurements, MlperfRun, MlperfScenario, TOKEN_SCORE_KEY,
};
use super::tool_files::{
    CLIENT_JSON, DETAIL_LOG, SECONDS_PER_YEAR, SERVER_JSON, ToolFiles, damaged_file,
};
use crate::Params;
use crate::files::POWER_LOG;

pub fn parse(files: &ToolFiles) -> Result<ImportedRun, Fault> {
    let log = DetailLog::parse(&files.text(DETAIL_LOG)?)?;
    let begin = log.date("power_begin")?;
    let timed_seconds = log.date("power_end")?.duration_since(begin).as_secs_f64();
    if timed_seconds <= 0.0 {
        return Err(damaged_file(format!("{DETAIL_LOG} has its power_end before its power_begin")));
    }
    if timed_seconds > SECONDS_PER_YEAR {
        return Err(damaged_file(format!("{DETAIL_LOG} has a timed phase of over a year")));
    }
    // MLPerf's "server" host read the power analyzer, and its "client" host ran LoadGen. Before
    // LoadGen v1.1 each logged local time, not UTC. `shift_s` is added to the analyzer's times.
    let shift_s = match (time_zone_s(files, SERVER_JSON), time_zone_s(files, CLIENT_JSON)) {
        (Some(server), Some(client)) if log.version() < (1, 1) => server - client,
        _ => 0.0,
    };
    let rows = PowerRows::parse(&files.text(POWER_LOG)?, begin, shift_s, timed_seconds)?;
    let scenario = log.scenario()?;
    let run = MlperfRun {
        scenario,
        timed_seconds,
        queries: log.queries(scenario),
        samples_per_query: log.samples_per_query(),
        score: log.score(scenario),
        logged_throughput: log.throughput(scenario),
        latencies_ns: log.latencies_ns(scenario),
        invalid_reason: log.invalid_reason().map(Into::into),
        tokens: tokens::read(&log, scenario),
        power_log: rows.timed, // The rows of the timed phase.
    };
    let timed_phase = 0.0..timed_seconds;
    Ok(ImportedRun {
        target: log.text("sut_name").unwrap_or("MLPerf system").into(),
        simulated: rows.simulated, // Only in a power log that wattrig itself wrote.
        params: params(&run, &log),
        scope: rows.scope, // The whole host, unless such a log says that it is one device.
        power: ImportedPower { points: rows.positive, timed_spans: vec![timed_phase] }, // Rows over 0 W.
        measurements: Measurements::Mlperf(Box::new(run)),
    })
}

/// Returns the seconds to add to a host's local time to get UTC.
fn time_zone_s(files: &ToolFiles, host_json: &str) -> Option<f64> {
    let host: serde_json::Value = serde_json::from_str(&files.text(host_json).ok()?).ok()?;
    host["timezone"].as_f64()
}

/// Returns the run's settings as wattrig's study keys.
fn params(run: &MlperfRun, log: &DetailLog) -> Params {
    let mut params = Params::from_iter([("scenario".into(), run.scenario.to_string().into())]);
    if run.scenario.is_multi_stream()
        && let Some(size) = run.samples_per_query
    {
        params.insert("samples_per_query".into(), (size as u64).into());
    }
    if matches!(run.scenario, MlperfScenario::Server | MlperfScenario::PeriodicMultiStream)
        && let Some(rate) = log.number("effective_target_qps")
    {
        params.insert("target_qps".into(), rate.into());
    }
    if run.tokens.as_ref().is_some_and(|tokens| tokens.is_mlperf_score) {
        params.insert(TOKEN_SCORE_KEY.into(), "tokens/s".into()); // Tells the report the unit.
    }
    params
}
