//! Writes `mlperf_log_summary.txt`, LoadGen's human-readable log. QPS is queries per second.

use super::formats::printf_g;
use super::logged_test::LoggedTest;
use super::outcome::Outcome;
use crate::config::Value;
use crate::percentiles::SortedValues;
use crate::scenario::Scenario;

const DETAIL_LOG_ONLY_SETTINGS: &str = "scenario test_mode target_latency_percentile target_duration_ms \
    min_sample_count sample_concatenate_permutation";
const SEPARATOR: &str = "================================================";

pub(super) fn write(test: &LoggedTest) -> String {
    let mut lines = Vec::new();
    if let Some(outcome) = &test.outcome {
        let sections = [
            section("MLPerf Results Summary", &results(test, outcome)),
            section("Additional Stats", &statistics(outcome)),
            section("Test Parameters Used", &parameters(test)),
        ];
        lines.push(sections.join("\n\n"));
    }
    lines.push(problem_count(test.log.warnings.len(), "warning", "warnings"));
    lines.push(problem_count(test.errors().len(), "ERROR", "ERRORS"));
    let program = &test.log.writer;
    lines.push(format!(
        "\nWritten by {program}, not by LoadGen: this is not an official MLPerf result."
    ));
    if test.log.simulated {
        lines.push("SIMULATED: the system under test was a simulation, not hardware.".into());
    }
    lines.join("\n") + "\n"
}

fn section(title: &str, lines: &[String]) -> String {
    format!("{SEPARATOR}\n{title}\n{SEPARATOR}\n{}", lines.join("\n"))
}

fn problem_count(count: usize, singular: &str, plural: &str) -> String {
    match count {
        0 => format!("\nNo {} encountered during test.", plural.to_lowercase()),
        1 => format!("\n1 {singular} encountered. See detailed log."),
        _ => format!("\n{count} {plural} encountered. See detailed log."),
    }
}

fn results(test: &LoggedTest, outcome: &Outcome) -> Vec<String> {
    let quantile = outcome.scenario.percentile(); // For example, 0.9 for the p90.
    let score = outcome.score(); // The official result. Its unit depends on the scenario.
    let headline = match outcome.scenario {
        Scenario::SingleStream { .. } | Scenario::MultiStream { .. } => {
            let latency = outcome.queries.latencies_ns.percentile(quantile);
            format!("{:.1}th percentile latency (ns) : {latency}", quantile * 100.0)
        }
        Scenario::Server { .. } => format!("Completed samples per second    : {score:.2}"),
        Scenario::Offline { .. } => format!("Samples per second: {}", printf_g(score)),
        Scenario::PeriodicMultiStream { .. } => format!("Samples per query : {score}"),
    };
    let mut lines = vec![
        format!("SUT name : {}", test.sut_name()),
        format!("Scenario : {}", test.config.scenario()),
        format!("Mode     : {}", test.mode()),
        headline,
        format!("Result is : {}", outcome.validity()),
    ];
    let rules = outcome.rules_met();
    let rules = [
        ("Performance constraints satisfied :", rules.deadline), // The limit on latency.
        ("Min duration satisfied :", Some(rules.min_duration)),
        ("Min queries satisfied :", Some(rules.min_queries)),
        ("Early stopping satisfied:", Some(rules.early_stopping)),
    ];
    for (label, met) in rules {
        lines.extend(met.map(|met| format!("  {label} {}", if met { "Yes" } else { "NO" })));
    }
    if !outcome.is_valid() {
        lines.push("Recommendations:".into());
        lines.extend(outcome.invalid_reasons().iter().map(|text| format!(" * {text}")));
    }
    let early_stopping = outcome.early_stopping_lines();
    if !early_stopping.is_empty() {
        lines.push("Early Stopping Result:".into());
        lines.extend(early_stopping);
    }
    lines
}

fn statistics(outcome: &Outcome) -> Vec<String> {
    let mut lines = Vec::new();
    match outcome.scenario {
        Scenario::SingleStream { .. } => lines.extend([
            format!("QPS w/ loadgen overhead         : {:.2}", outcome.issue_rate()),
            format!("QPS w/o loadgen overhead        : {:.2}", outcome.back_to_back_rate()),
            String::new(),
        ]),
        Scenario::Server { .. } => {
            lines.push(format!("Scheduled samples per second : {:.2}", outcome.issue_rate()));
        }
        Scenario::PeriodicMultiStream { .. } => {
            lines.push("Intervals between each IssueQuery:".into()); // 1 + the skipped ticks.
            for (label, ticks) in outcome.queries.ticks_per_query.reported_percentiles() {
                lines.push(format!("{label} percentile : {ticks}"));
            }
            lines.push(String::new());
        }
        Scenario::MultiStream { .. } | Scenario::Offline { .. } => {}
    }
    let is_multi_stream = outcome.scenario.multi_stream_size().is_some();
    if is_multi_stream {
        lines.push("Per-query latency:  ".into());
        lines.extend(latency_lines(&outcome.queries.latencies_ns));
    } else {
        lines.extend(latency_lines(&outcome.sample_latencies_ns));
    }
    lines
}

fn latency_lines(latencies_ns: &SortedValues) -> impl Iterator<Item = String> {
    let basic = latencies_ns.min_max_mean().map(|(label, nanos)| (label.to_owned(), nanos));
    let percentiles = latencies_ns.reported_percentiles();
    let percentiles = percentiles.map(|(label, nanos)| (format!("{label} percentile"), nanos));
    let rows = basic.into_iter().chain(percentiles);
    rows.map(|(label, nanos)| format!("{:<32}: {nanos}", format!("{label} latency (ns)")))
}

fn parameters(test: &LoggedTest) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, value) in test.effective_settings() {
        let label = match name {
            _ if DETAIL_LOG_ONLY_SETTINGS.split(' ').any(|omitted| omitted == name) => continue,
            "target_latency_ns" => "target_latency (ns)".into(),
            "min_duration_ms" => "min_duration (ms)".into(),
            "max_duration_ms" => "max_duration (ms)".into(),
            _ => format!("{name} "),
        };
        lines.push(match value {
            Value::Flag(flag) => format!("{label}: {}", u8::from(flag)),
            Value::Real(real) => format!("{label}: {}", printf_g(real)),
            _ => format!("{label}: {value}"),
        });
    }
    // `equal_issue` sends all samples equally often. The warning has LoadGen's name for it.
    if test.plan.settings().equal_issue {
        lines.push("WARNING: sample_concatenate_permutation is on, so the detailed log's".into());
        lines.push("generated_samples_per_query may be more than samples_per_query.".into());
    }
    lines
}
