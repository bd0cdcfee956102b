//! The one thing to change after an INVALID run.

use std::time::Duration;

use wattrig_loadgen::{CutShort, Scenario, Timing, percentile};

use super::verdict::Judged;
use crate::records::RunRecord;

/// With fewer, their median says little.
const LEAST_LONE_QUERIES: usize = 10;
/// A run may be told to be up to this many times longer.
const LONGER_BY: [u64; 4] = [2, 4, 8, 16];

pub(super) fn remedy(record: &RunRecord, judged: &Judged) -> String {
    let keys = Keys(record);
    let (scenario, count) = (judged.settings.scenario, judged.timings.len() as u64);
    match (scenario, judged.cut_short) {
        (Scenario::Server { target_qps, latency_bound, .. }, _) if judged.is_overloaded() => {
            overloaded_server(&keys, judged, target_qps, latency_bound)
        }
        (Scenario::PeriodicMultiStream { samples_per_query, .. }, _) if judged.is_overloaded() => {
            overrun_intervals(&keys, judged, samples_per_query)
        }
        (_, Some(CutShort::MaxQueryCount)) => {
            "lift the limit: --set loadgen.max_query_count=0".into()
        }
        (_, Some(CutShort::MaxDuration)) => {
            "lift the limit: --set loadgen.max_duration_ms=0".into()
        }
        _ if judged.settings.issue_unique => {
            "let samples be issued again: --set loadgen.performance_issue_unique=false".into()
        }
        (Scenario::Offline { .. }, _) => format!(
            "size it for the rate that it reached: --set {}={}",
            keys.of("offline_expected_qps", "target_qps"),
            judged.verdict.score.unwrap_or_default().ceil()
        ),
        _ => {
            let needed =
                enough_queries(judged).unwrap_or(count).max(scenario.queries_for_early_stopping());
            format!("make more queries: --set loadgen.min_query_count={needed}")
        }
    }
}

fn overloaded_server(keys: &Keys, judged: &Judged, rate: f64, bound: Duration) -> String {
    if let Some(alone) = unloaded_latency(&judged.timings).filter(|&alone| alone > bound) {
        let key = keys.of("server_target_latency_ns", "latency_bound");
        return format!("raise `{key}`: a query takes {alone:.2?} even with the target to itself");
    }
    match enough_queries(judged).filter(|_| judged.cut_short.is_none()) {
        Some(count) => {
            let seconds = (count as f64 / rate).ceil();
            let longer = match keys.of("min_duration_ms", "duration").as_str() {
                "duration" => format!("-t {seconds}s"),
                key => format!("--set {key}={seconds}000"),
            };
            format!("with this share of late queries, a longer run would pass: {longer}")
        }
        None => {
            let key = keys.of("server_target_qps", "target_qps");
            format!("lower `{key}` from {rate}; --mode peak finds the highest rate that is valid")
        }
    }
}

fn overrun_intervals(keys: &Keys, judged: &Judged, streams: usize) -> String {
    let scenario = judged.settings.scenario;
    let latency = at(judged.timings.iter().map(Timing::latency).collect(), scenario.percentile());
    let (latency, interval) =
        (latency.unwrap_or_default(), scenario.deadline().unwrap_or_default());
    match ((streams as f64 * interval.div_duration_f64(latency)) as usize).min(streams - 1) {
        0 => {
            let key = keys.of("multi_stream_target_qps", "target_qps");
            let each = latency.max(interval) / streams as u32;
            format!("lower `{key}`: even one stream takes about {each:.2?}")
        }
        fewer => {
            let key = keys.of("multi_stream_samples_per_query", "samples_per_query");
            format!("lower `{key}` to about {fewer}; --mode peak finds the most that are valid")
        }
    }
}

/// A number of queries with which Server's early stopping would pass, at this share of late ones.
fn enough_queries(judged: &Judged) -> Option<u64> {
    let (scenario, late, count) =
        (judged.settings.scenario, judged.verdict.late, judged.timings.len() as u64);
    let passes = |times: &u64| {
        count * times >= scenario.queries_for_early_stopping()
            && scenario.late_allowed(count * times) >= late * times
    };
    LONGER_BY.into_iter().find(passes).filter(|_| late > 0).map(|times| count * times)
}

/// The median latency of the queries that found the target idle; with too few, the least of any.
fn unloaded_latency(timings: &[Timing]) -> Option<Duration> {
    let (mut busy_until, mut lone) = (Duration::ZERO, Vec::new());
    for query in timings {
        lone.extend((query.scheduled >= busy_until).then(|| query.latency()));
        busy_until = busy_until.max(query.completed);
    }
    if lone.len() < LEAST_LONE_QUERIES {
        timings.iter().map(Timing::latency).min()
    } else {
        at(lone, 0.5)
    }
}

fn at(mut latencies: Vec<Duration>, share: f64) -> Option<Duration> {
    latencies.sort_unstable();
    percentile(&latencies, share)
}

struct Keys<'a>(&'a RunRecord);

impl Keys<'_> {
    /// A setting's `loadgen.` key if that was given, for it would beat the plain one.
    fn of(&self, name: &str, plain: &str) -> String {
        let key = format!("loadgen.{name}");
        if self.0.params.contains_key(&key) { key } else { plain.into() }
    }
}
