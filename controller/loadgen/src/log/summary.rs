//! `mlperf_log_summary.txt`

use super::Test;
use super::outcome::Outcome;
use super::print::general;
use crate::config::Value;
use crate::digest::Sorted;
use crate::scenario::Scenario;

const RULE: &str = "================================================";

pub(super) fn write(test: &Test) -> String {
    let mut lines = Vec::new();
    if let Some(outcome) = &test.outcome {
        let sections = [
            ("MLPerf Results Summary", results(test, outcome)),
            ("Additional Stats", statistics(outcome)),
            ("Test Parameters Used", parameters(test)),
        ];
        let section = |(title, body): (&str, Vec<String>)| {
            format!("{RULE}\n{title}\n{RULE}\n{}", body.join("\n"))
        };
        lines.push(sections.map(section).join("\n\n"));
    }
    let digest = |count, none: &str, one: &str, several: &str| match count {
        0 => format!("\nNo {none} encountered during test."),
        count => format!(
            "\n{count} {} encountered. See detailed log.",
            if count == 1 { one } else { several }
        ),
    };
    lines.push(digest(test.log.warnings.len(), "warnings", "warning", "warnings"));
    lines.push(digest(test.errors.len(), "errors", "ERROR", "ERRORS"));
    lines.push(format!(
        "\nWritten by {}, not by LoadGen: no official MLPerf result.",
        test.log.writer
    ));
    if test.log.simulated {
        lines.push("SIMULATED: the system under test was a model, not hardware.".into());
    }
    lines.join("\n") + "\n"
}

fn results(test: &Test, outcome: &Outcome) -> Vec<String> {
    let share = outcome.scenario.percentile();
    let headline = match outcome.scenario {
        Scenario::SingleStream { .. } | Scenario::MultiStream { .. } => {
            format!(
                "{:.1}th percentile latency (ns) : {}",
                share * 100.0,
                outcome.queries.at(share)
            )
        }
        Scenario::Server { .. } => {
            format!("Completed samples per second    : {:.2}", outcome.score())
        }
        Scenario::Offline { .. } => format!("Samples per second: {}", general(outcome.score())),
        Scenario::PeriodicMultiStream { .. } => format!("Samples per query : {}", outcome.score()),
    };
    let mut lines = vec![
        format!("SUT name : {}", test.sut_name()),
        format!("Scenario : {}", test.config.scenario()),
        format!("Mode     : {}", test.mode()),
        headline,
        format!("Result is : {}", outcome.validity()),
    ];
    let rules = outcome.rules();
    let rules = [
        ("Performance constraints satisfied :", rules.constraints),
        ("Min duration satisfied :", Some(rules.duration)),
        ("Min queries satisfied :", Some(rules.count)),
        ("Early stopping satisfied:", Some(rules.early_stopping)),
    ];
    for (label, met) in rules {
        lines.extend(met.map(|met| format!("  {label} {}", if met { "Yes" } else { "NO" })));
    }
    if !outcome.is_valid() {
        lines.push("Recommendations:".into());
        lines.extend(outcome.recommendations().iter().map(|text| format!(" * {text}")));
    }
    let early_stopping = outcome.early_stopping();
    if !early_stopping.is_empty() {
        lines.push("Early Stopping Result:".into());
        lines.extend(early_stopping);
    }
    lines
}

fn statistics(outcome: &Outcome) -> Vec<String> {
    let per_query = "Per-query latency:  ".to_owned();
    let (mut lines, latencies): (Vec<String>, &Sorted) = match outcome.scenario {
        Scenario::SingleStream { .. } => (
            vec![
                format!("QPS w/ loadgen overhead         : {:.2}", outcome.issue_rate),
                format!("QPS w/o loadgen overhead        : {:.2}", outcome.back_to_back_rate()),
                String::new(),
            ],
            &outcome.samples,
        ),
        Scenario::Server { .. } => (
            vec![format!("Scheduled samples per second : {:.2}", outcome.issue_rate)],
            &outcome.samples,
        ),
        Scenario::Offline { .. } => (Vec::new(), &outcome.samples),
        Scenario::MultiStream { .. } => (vec![per_query], &outcome.queries),
        Scenario::PeriodicMultiStream { .. } => {
            let taken = outcome
                .intervals
                .percentiles()
                .map(|(label, taken)| format!("{label} percentile : {taken}"));
            let title = "Intervals between each IssueQuery:".to_owned();
            ([&[title], &taken[..], &[String::new(), per_query]].concat(), &outcome.queries)
        }
    };
    let range = ["Min", "Max", "Mean"].map(String::from).into_iter().zip(latencies.range());
    let percentiles =
        latencies.percentiles().map(|(label, at)| (format!("{label} percentile"), at));
    let figure = |(label, nanos)| format!("{:<32}: {nanos}", format!("{label} latency (ns)"));
    lines.extend(range.chain(percentiles).map(figure));
    lines
}

fn parameters(test: &Test) -> Vec<String> {
    let line = |(name, value): (&str, Value)| {
        let label = match name {
            "scenario"
            | "test_mode"
            | "target_latency_percentile"
            | "target_duration_ms"
            | "min_sample_count"
            | "sample_concatenate_permutation" => return None,
            "target_latency_ns" => "target_latency (ns)".into(),
            "min_duration_ms" => "min_duration (ms)".into(),
            "max_duration_ms" => "max_duration (ms)".into(),
            _ => format!("{name} "),
        };
        Some(match value {
            Value::Flag(flag) => format!("{label}: {}", u8::from(flag)),
            Value::Real(real) => format!("{label}: {}", general(real)),
            _ => format!("{label}: {value}"),
        })
    };
    let mut lines: Vec<String> = test.effective().into_iter().filter_map(line).collect();
    if test.plan.settings().equal_issue {
        lines.push("WARNING: sample_concatenate_permutation is on, so the detailed log's".into());
        lines.push("generated_samples_per_query may be more than samples_per_query.".into());
    }
    lines
}
