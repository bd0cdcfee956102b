//! An MLPerf Inference run with power: LoadGen's log, and a power analyzer's rows.

mod detail;
mod spl;
mod tokens;

use detail::Detail;
use spl::Rows;
use tokens::Tokens;
use wattrig_records::Params;
use wattrig_records::files::POWER_LOG;
use wattrig_types::Fault;

use super::{Files, Imported, SCORE_UNIT, YEAR_S, damaged};
use crate::findings::{Finding, FindingCode};
use crate::metrics::{Metric, MetricName};
use crate::results::Run;

pub(super) const DETAIL: &str = "mlperf_log_detail.txt";
const CLIENT: &str = "client.json";
const SERVER: &str = "server.json";
pub(super) const FILES: [&str; 5] = [DETAIL, POWER_LOG, "mlperf_log_summary.txt", CLIENT, SERVER];

/// The metrics that rest on the analyzer's rows.
const POWER: [MetricName; 5] = [
    MetricName::PowerAvgW,
    MetricName::PowerPeakW,
    MetricName::EnergyPerSampleJ,
    MetricName::EnergyPerQueryJ,
    MetricName::EnergyPerTokenJ,
];

pub(super) fn read(files: &Files) -> Result<Imported, Fault> {
    let log = Detail::parse(&files.text(DETAIL)?)?;
    let (begin, end) = (log.date("power_begin")?, log.date("power_end")?);
    let seconds = end.duration_since(begin).as_secs_f64();
    if seconds <= 0.0 {
        return Err(damaged(format!("{DETAIL} has its power_end before its power_begin")));
    }
    if seconds > YEAR_S {
        return Err(damaged(format!("{DETAIL} has a timed phase of over a year")));
    }
    // Up to v1.0 each host logged its local time. Since then both log UTC.
    let zone = |name| {
        let host: serde_json::Value = serde_json::from_str(&files.text(name).ok()?).ok()?;
        host["timezone"].as_f64().filter(|_| log.version() < (1, 1))
    };
    let shift = zone(SERVER).zip(zone(CLIENT)).map_or(0.0, |(server, client)| server - client);
    let rows = Rows::parse(&files.text(POWER_LOG)?, begin, shift, seconds)?;
    if rows.period() > YEAR_S {
        return Err(damaged(format!("{POWER_LOG} has its rows over a year apart")));
    }

    let mut run = Run { duration_ns: (seconds * 1e9).round() as i64, ..Run::default() };
    let scenario = log.scenario()?;
    log.note_speed(&mut run, scenario, seconds);
    let watts = rows.mean();
    let per_sample = run.metrics[&MetricName::ThroughputPerS].value.map(|rate| watts / rate);
    run.set(MetricName::PowerAvgW, watts);
    run.set(MetricName::EnergyPerSampleJ, per_sample);
    let averaging_ns = Some((rows.period() * 1e3).round() as i64 * 1_000_000);
    run.metrics
        .insert(MetricName::PowerPeakW, Metric { averaging_ns, ..Metric::single(rows.peak()) });

    let mut params = Params::from_iter([("scenario".into(), scenario.into())]);
    if let Some(size) =
        log.number("effective_samples_per_query").filter(|_| scenario.ends_with("MultiStream"))
    {
        params.insert("samples_per_query".into(), (size as u64).into());
        run.set(MetricName::EnergyPerQueryJ, per_sample.map(|joules| joules * size));
    }
    if let Some(rate) = log
        .number("effective_target_qps")
        .filter(|_| matches!(scenario, "Server" | "PeriodicMultiStream"))
    {
        params.insert("target_qps".into(), rate.into());
    }
    let tokens = Tokens::of(&log, scenario);
    if let Some(tokens) = &tokens {
        tokens.note(&mut run, watts);
        params.extend(tokens.is_score.then(|| (SCORE_UNIT.into(), "tokens/s".into())));
    }
    let affects: Vec<MetricName> =
        POWER.into_iter().filter(|name| run.metrics.contains_key(name)).collect();
    let uncounted = per_sample.is_none().then(|| {
        let message = format!("{DETAIL} does not say how many samples were run");
        Finding::new(FindingCode::NoSampleCount, message, "use the whole log of the run")
            .only_metrics(&[MetricName::EnergyPerSampleJ])
    });
    Ok(Imported {
        target: log.word("sut_name").unwrap_or("MLPerf system").into(),
        simulated: rows.simulated,
        params,
        scope: rows.scope,
        runs: vec![run],
        findings: [log.invalid(), uncounted, tokens.and_then(|tokens| tokens.finding())]
            .into_iter()
            .flatten()
            .chain(rows.findings(&affects))
            .collect(),
        points: rows.points,
        timed: std::iter::once(0.0..seconds).collect(),
    })
}
