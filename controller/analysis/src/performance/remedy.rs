//! The one thing to change after an INVALID run.

use std::fmt::Display;
use std::time::Duration;

use wattrig_loadgen::{CutShort, Scenario};
use wattrig_records::RunRecord;
use wattrig_types::nanos;
use wattrig_types::text::to_digits;

use super::link::SlowLink;
use super::verdict::Judged;
use crate::statistics::Ranked;

/// With fewer, their median says little.
const MIN_LONE_QUERIES: usize = 10;
/// A run may be told to be up to this many times longer.
const LONGER_BY: [u64; 4] = [2, 4, 8, 16];

/// A change to the setting that LoadGen calls `name`.
struct Change {
    name: &'static str,
    advice: String,
}

/// `link` is the slowest, if any is slow.
pub(crate) fn remedy(record: &RunRecord, judged: &Judged, link: Option<&SlowLink>) -> String {
    if let Some(link) = link.filter(|link| is_to_blame(link, judged)) {
        return format!(
            "{}, which makes even a lone query late: run the controller nearer to that host, or allow \
             each query more time",
            link.describe()
        );
    }
    let Change { name, advice } = change(&Keys(record), judged);
    let audited = record.loadgen.as_ref().and_then(|loadgen| {
        let file = format!("{}:", loadgen.audit_config.as_ref()?.path);
        loadgen.sources.get(name).filter(|source| source.starts_with(&file))
    });
    match audited {
        Some(place) => format!("change {place}, which overrides every key, so as to {advice}"),
        None => advice,
    }
}

/// Whether a lone query is late, and would not be without the link.
fn is_to_blame(link: &SlowLink, judged: &Judged) -> bool {
    let both = judged.settings.scenario.deadline().zip(unloaded_latency(judged));
    judged.is_overloaded()
        && both.is_some_and(|(deadline, alone)| {
            alone > deadline && alone <= deadline + link.round_trip
        })
}

fn change(keys: &Keys, judged: &Judged) -> Change {
    let (scenario, count) = (judged.settings.scenario, judged.count());
    let set = |why: &str, name, value: &dyn Display| Change {
        name,
        advice: format!("{why}: --set loadgen.{name}={value}"),
    };
    let least = scenario.queries_for_early_stopping();
    // Lifting a limit is of no use if the run would then end too soon for early stopping.
    let lifted = if unlimited_queries(judged) < least {
        format!("0 --set loadgen.min_query_count={least}")
    } else {
        "0".into()
    };
    match (scenario, judged.cut_short) {
        (Scenario::Server { target_qps, latency_bound, .. }, _) if judged.is_overloaded() => {
            overloaded_server(keys, judged, target_qps, latency_bound)
        }
        (Scenario::PeriodicMultiStream { samples_per_query, .. }, _) if judged.is_overloaded() => {
            overrun_intervals(keys, judged, samples_per_query)
        }
        (_, Some(CutShort::MaxQueryCount)) => set("lift the limit", "max_query_count", &lifted),
        (_, Some(CutShort::MaxDuration)) => set("lift the limit", "max_duration_ms", &lifted),
        _ if judged.settings.issue_unique => {
            set("let samples be issued again", "performance_issue_unique", &false)
        }
        (Scenario::Offline { .. }, _) => {
            let (name, rate) =
                ("offline_expected_qps", judged.verdict.score.unwrap_or_default().ceil());
            let key = keys.of(name, "target_qps");
            Change {
                name,
                advice: format!("size it for the rate that it reached: --set {key}={rate}"),
            }
        }
        _ => set(
            "make more queries",
            "min_query_count",
            &enough_queries(judged).unwrap_or(count).max(least),
        ),
    }
}

fn overloaded_server(keys: &Keys, judged: &Judged, rate: f64, bound: Duration) -> Change {
    if let Some(alone) = unloaded_latency(judged).filter(|&alone| alone > bound) {
        let name = "server_target_latency_ns";
        let key = keys.of(name, "latency_bound");
        return Change {
            name,
            advice: format!(
                "raise `{key}`: a query takes {alone:.2?} even with the target to itself"
            ),
        };
    }
    if let Some(count) = enough_queries(judged).filter(|_| judged.cut_short.is_none()) {
        let (name, seconds) = ("min_duration_ms", (count as f64 / rate).ceil());
        let longer = match keys.of(name, "duration").as_str() {
            "duration" => format!("-t {seconds}s"),
            key => format!("--set {key}={seconds}000"),
        };
        return Change {
            name,
            advice: format!("run for long enough to allow this share of late queries: {longer}"),
        };
    }
    let name = "server_target_qps";
    let (key, lower) =
        (keys.of(name, "target_qps"), judged.verdict.score.unwrap_or(rate).min(rate) / 2.0);
    let lower = to_digits(lower, 2);
    let advice = format!(
        "lower `{key}` from {rate}, to {lower} say; --mode peak finds the highest that is valid"
    );
    Change { name, advice }
}

fn overrun_intervals(keys: &Keys, judged: &Judged, streams: usize) -> Change {
    let scenario = judged.settings.scenario;
    let latency = at(&judged.latencies().map(nanos).collect(), scenario.percentile());
    let (latency, interval) =
        (latency.unwrap_or_default(), scenario.deadline().unwrap_or_default());
    match ((streams as f64 * interval.div_duration_f64(latency)) as usize)
        .min(streams.saturating_sub(1))
    {
        0 => {
            let (name, each) =
                ("multi_stream_target_qps", latency.max(interval) / streams.max(1) as u32);
            let key = keys.of(name, "target_qps");
            Change {
                name,
                advice: format!("lower `{key}`: even one stream takes about {each:.2?}"),
            }
        }
        fewer => {
            let name = "multi_stream_samples_per_query";
            let key = keys.of(name, "samples_per_query");
            Change {
                name,
                advice: format!(
                    "lower `{key}` to about {fewer}; --mode peak finds the most that are valid"
                ),
            }
        }
    }
}

/// About how many queries the run would have had if no limit had ended it.
fn unlimited_queries(judged: &Judged) -> u64 {
    let lasted = judged.answers.last_timing().map(|last| last.completed).unwrap_or_default();
    let by_time = judged.count() as f64 * judged.settings.min_duration.div_duration_f64(lasted);
    judged.settings.least_queries().max(by_time as u64)
}

/// A number of queries with which Server's early stopping would pass, at this share of late ones.
fn enough_queries(judged: &Judged) -> Option<u64> {
    let (scenario, late, count) = (judged.settings.scenario, judged.verdict.late, judged.count());
    let passes = |times: &u64| {
        count * times >= scenario.queries_for_early_stopping()
            && scenario.late_allowed(count * times) >= late * times
    };
    LONGER_BY.into_iter().find(passes).filter(|_| late > 0).map(|times| count * times)
}

/// The median latency of the queries that found the target idle; with too few, the least of any.
fn unloaded_latency(judged: &Judged) -> Option<Duration> {
    let mut busy_until = Duration::ZERO;
    let lone = judged.answers.timings().filter(|query| {
        let is_lone = query.scheduled >= busy_until;
        busy_until = busy_until.max(query.completed);
        is_lone
    });
    let lone: Ranked = lone.map(|query| nanos(query.latency())).collect();
    if lone.count() < MIN_LONE_QUERIES { judged.latencies().min() } else { at(&lone, 0.5) }
}

fn at(latencies: &Ranked, share: f64) -> Option<Duration> {
    latencies.at(share).map(|latency| Duration::from_nanos(latency as u64))
}

struct Keys<'a>(&'a RunRecord);

impl Keys<'_> {
    /// A setting's `loadgen.` key if that was given, for it would beat the plain one.
    fn of(&self, name: &str, plain: &str) -> String {
        let key = format!("loadgen.{name}");
        if self.0.params.contains_key(&key) { key } else { plain.into() }
    }
}
