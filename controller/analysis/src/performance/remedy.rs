//! Chooses the one setting that the user should change after a run is INVALID by MLPerf's rules.

use std::fmt::Display;
use std::time::Duration;

use wattrig_loadgen::CutShort::{MaxDuration, MaxQueryCount};
use wattrig_loadgen::Scenario;
use wattrig_records::RunRecord;
use wattrig_types::nanos;
use wattrig_types::text::round_to_digits;

use super::slow_link::SlowLink;
use super::verdict::CheckedPass;
use crate::statistics::SortedIntegers;

/// The fewest lone queries whose median is useful. A lone query is due while the target is idle.
const MIN_LONE_QUERIES: usize = 10;
/// The factors by which the advice may lengthen a run.
const LENGTH_FACTORS: [u64; 4] = [2, 4, 8, 16];

struct Advice {
    /// LoadGen's name for the setting to change.
    setting: &'static str,
    text: String,
}

/// Returns the help for an INVALID run. `link` is the slowest network link, if any link is slow.
pub(crate) fn remedy(pass: &CheckedPass, link: Option<&SlowLink>) -> String {
    if let Some(link) = link.filter(|link| makes_queries_late(link, pass)) {
        return format!(
            "{}, which makes a query late even when the target is idle: run the controller nearer \
             to that host, or allow each query more time",
            link.describe()
        );
    }
    let Advice { setting, text } = advise(pass);
    // `sources` has the study key or the `file:line` that gave each setting.
    let audit_config_line = pass.record.loadgen.as_ref().and_then(|loadgen| {
        let file = format!("{}:", loadgen.audit_config.as_ref()?.path);
        loadgen.sources.get(setting).filter(|origin| origin.starts_with(&file))
    });
    match audit_config_line {
        Some(line) => format!("{text} (first remove {line}, which would override this)"),
        None => text,
    }
}

/// Whether a lone query is late, and would be on time without the link's round trip.
fn makes_queries_late(link: &SlowLink, pass: &CheckedPass) -> bool {
    let Some(deadline) = pass.settings.scenario.deadline() else { return false };
    let Some(latency) = lone_latency(pass) else { return false };
    // A pass is overloaded if too many of its queries were late, or were in flight at once.
    pass.is_overloaded() && latency > deadline && latency <= deadline + link.round_trip
}

fn advise(pass: &CheckedPass) -> Advice {
    let scenario = pass.settings.scenario;
    let min_queries = scenario.queries_for_early_stopping();
    // A maximum of 0 means no limit. Early stopping may then also need a higher `min_query_count`.
    let no_limit = match queries_without_limit(pass) < min_queries {
        true => format!("0 --set loadgen.min_query_count={min_queries}"),
        false => "0".into(),
    };
    match (scenario, pass.cut_short) {
        (Scenario::Server { target_qps, latency_bound, .. }, _) if pass.is_overloaded() => {
            advise_on_server(pass, target_qps, latency_bound)
        }
        (Scenario::PeriodicMultiStream { samples_per_query, .. }, _) if pass.is_overloaded() => {
            advise_on_periodic(pass, samples_per_query)
        }
        (_, Some(MaxQueryCount)) => advise_setting("remove the limit", "max_query_count", no_limit),
        (_, Some(MaxDuration)) => advise_setting("remove the limit", "max_duration_ms", no_limit),
        _ if pass.settings.issue_unique => {
            advise_setting("let samples be issued again", "performance_issue_unique", false)
        }
        (Scenario::Offline { .. }, _) => {
            // This rate sets the size of Offline's one query, so a low rate makes the run short.
            let setting = "offline_expected_qps";
            let key = key_for(pass.record, setting, "target_qps");
            let rate = pass.verdict.score.unwrap_or_default().ceil(); // Samples per second.
            let text = format!(
                "set the rate that the target reached, to send enough samples: --set {key}={rate}"
            );
            Advice { setting, text }
        }
        _ => {
            let count = queries_to_be_valid(pass).unwrap_or(pass.query_count());
            advise_setting("make more queries", "min_query_count", count.max(min_queries))
        }
    }
}

fn advise_setting(purpose: &str, setting: &'static str, value: impl Display) -> Advice {
    Advice { setting, text: format!("{purpose}: --set loadgen.{setting}={value}") }
}

fn advise_on_server(pass: &CheckedPass, rate: f64, latency_bound: Duration) -> Advice {
    if let Some(time) = lone_latency(pass).filter(|&time| time > latency_bound) {
        let setting = "server_target_latency_ns";
        let key = key_for(pass.record, setting, "latency_bound");
        let text = format!("raise `{key}`: a query takes {time:.2?} even when the target is idle");
        return Advice { setting, text };
    }
    if let (Some(count), None) = (queries_to_be_valid(pass), pass.cut_short) {
        let setting = "min_duration_ms";
        let seconds = (count as f64 / rate).ceil();
        let flag = match key_for(pass.record, setting, "duration").as_str() {
            "duration" => format!("-t {seconds}s"),
            key => format!("--set {key}={seconds}000"),
        };
        let text = format!("run longer, so that this share of late queries is allowed: {flag}");
        return Advice { setting, text };
    }
    let setting = "server_target_qps";
    let key = key_for(pass.record, setting, "target_qps");
    let reached_rate = pass.verdict.score.unwrap_or(rate); // Completed samples per second.
    let lower = round_to_digits(reached_rate.min(rate) / 2.0, 2);
    let text = format!(
        "lower `{key}` from {rate}, perhaps to {lower}; --mode peak finds the highest valid rate"
    );
    Advice { setting, text }
}

/// PeriodicMultiStream sends one query per interval, with a sample per stream, such as a camera.
fn advise_on_periodic(pass: &CheckedPass, streams: usize) -> Advice {
    let scenario = pass.settings.scenario;
    let latencies = pass.latencies().map(nanos).collect();
    let latency = latency_quantile(&latencies, scenario.percentile()).unwrap_or_default();
    let interval = scenario.deadline().unwrap_or_default();
    let streams_that_fit = (streams as f64 * interval.div_duration_f64(latency)) as usize;
    let fewer = streams_that_fit.min(streams.saturating_sub(1));
    if fewer == 0 {
        let setting = "multi_stream_target_qps";
        let key = key_for(pass.record, setting, "target_qps");
        let per_stream = latency.max(interval) / streams.max(1) as u32;
        let text = format!("lower `{key}`: even one stream takes about {per_stream:.2?}");
        return Advice { setting, text };
    }
    let setting = "multi_stream_samples_per_query";
    let key = key_for(pass.record, setting, "samples_per_query");
    let text = format!("lower `{key}` to about {fewer}; --mode peak finds the highest valid value");
    Advice { setting, text }
}

/// Estimates the run's query count if no limit had ended it before its minimum count and duration.
fn queries_without_limit(pass: &CheckedPass) -> u64 {
    let duration = pass.query_log.last_timing().map(|last| last.completed).unwrap_or_default();
    let factor = pass.settings.min_duration.div_duration_f64(duration);
    pass.settings.least_queries().max((pass.query_count() as f64 * factor) as u64)
}

/// Returns a number of queries with which early stopping would accept the same share of late
/// queries. `None` if no query was late, or no factor in `LENGTH_FACTORS` is enough.
fn queries_to_be_valid(pass: &CheckedPass) -> Option<u64> {
    let scenario = pass.settings.scenario;
    let late = pass.verdict.late;
    LENGTH_FACTORS.into_iter().find_map(|factor| {
        let count = pass.query_count() * factor;
        let passes = count >= scenario.queries_for_early_stopping()
            && scenario.late_allowed(count) >= late * factor;
        (late > 0 && passes).then_some(count)
    })
}

/// Returns the median latency of the lone queries or, if they are too few, the lowest latency.
fn lone_latency(pass: &CheckedPass) -> Option<Duration> {
    let mut busy_until = Duration::ZERO;
    let lone = pass.query_log.timings().filter(|query| {
        let is_lone = query.scheduled >= busy_until;
        busy_until = busy_until.max(query.completed);
        is_lone
    });
    let lone: SortedIntegers = lone.map(|query| nanos(query.latency())).collect();
    if lone.count() < MIN_LONE_QUERIES {
        return pass.latencies().min();
    }
    latency_quantile(&lone, 0.5)
}

fn latency_quantile(latencies_ns: &SortedIntegers, share: f64) -> Option<Duration> {
    latencies_ns.quantile(share).map(|latency| Duration::from_nanos(latency as u64))
}

/// Returns the key to change: `loadgen.{setting}` if the user gave it, as it overrides `usual_key`.
fn key_for(record: &RunRecord, setting: &str, usual_key: &str) -> String {
    let key = format!("loadgen.{setting}");
    if record.params.contains_key(&key) { key } else { usual_key.into() }
}
