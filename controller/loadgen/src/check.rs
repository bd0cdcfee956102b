//! Refuses settings that make no sense, and settings on which MLPerf's LoadGen crashes.
//! A load set is the group of samples that is in memory at one time. `Library` counts the samples
//! of the data set and of a load set. With `equal_issue`, each loaded sample is sent equally often.
//! With `issue_unique`, no sample is sent twice.

use crate::scenario::Scenario;
use crate::settings::Settings;
use crate::test_spec::{Library, Mode, TestSpec};

/// A setting whose value no run can use.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{name} is {value}, but must be {needed}")]
#[non_exhaustive]
pub struct SettingsError {
    /// The setting's field name, or its conf file key if a [`Config`](crate::Config) was checked.
    pub name: &'static str,
    /// The refused value. A boolean is 1 or 0.
    pub value: f64,
    /// A description of the values that are allowed.
    pub needed: &'static str,
}

type CheckResult = Result<(), SettingsError>;

pub(crate) fn value_ranges(settings: &Settings, library: Library) -> CheckResult {
    match settings.scenario {
        Scenario::SingleStream { expected_latency_ns: value, .. }
        | Scenario::MultiStream { expected_latency_ns: value, .. } => {
            require("expected_latency_ns", value, (1.0..=1e15).contains(&value), "from 1 to 1e15")
        }
        Scenario::Server { target_qps, .. } | Scenario::PeriodicMultiStream { target_qps, .. } => {
            check_rate("target_qps", target_qps)
        }
        Scenario::Offline { expected_qps } => check_rate("expected_qps", expected_qps),
    }?;
    let share = settings.scenario.percentile();
    require("percentile", share, share > 0.0 && share < 1.0, "over 0 and under 1")?;
    let chance = settings.accuracy_log.probability; // The chance that an answer is logged.
    require("probability", chance, (0.0..=1.0).contains(&chance), "from 0 to 1")?;

    check_count("samples_per_query", settings.scenario.multi_stream_size())?;
    check_count("min_query_count", Some(settings.min_query_count.max(1) as usize))?; // 0 passes.
    check_count("performance_sample_count", settings.performance_sample_count)?;
    check_count("accuracy_sample_count", settings.accuracy_sample_count)?;
    check_count("total", Some(library.total))?;
    check_count("loaded", Some(library.loaded))
}

/// Checks the values against each other, and against the number of samples that are loaded at once.
pub(crate) fn values_together(spec: &TestSpec) -> CheckResult {
    let settings = &spec.settings;
    let Settings { scenario, issue_unique, equal_issue, .. } = *settings;
    if let Some(index) = settings.issue_same_index {
        refuse_unique_if(issue_unique, "off while one sample is issued again and again")?;
        let in_range = spec.load_set_sizes().all(|size| index < size);
        require("issue_same_index", index as f64, in_range, "under the size of every load set")?;
    }
    if spec.mode == Mode::Accuracy {
        return Ok(());
    }
    if issue_unique {
        let conflicts = equal_issue && scenario.multi_stream_size() > Some(1);
        refuse_unique_if(conflicts, "off in MultiStream if equal issue is on")?;
        let requested_size = spec.load_set_size();
        let lacks_samples = scenario.is_offline() && requested_size > spec.library.total;
        let needed = "off in Offline unless there are enough samples to fill the load set";
        return refuse_unique_if(lacks_samples, needed);
    }
    let has_queries = match scenario {
        _ if settings.min_query_count > 0 => true,
        Scenario::Offline { .. } => settings.samples_per_query() > 0,
        // LoadGen sends shuffled copies of the load set, but none if `min_query_count` is 0.
        _ if equal_issue && scenario.multi_stream_size().is_none() => false,
        _ => !settings.min_duration.is_zero(),
    };
    require("min_query_count", 0.0, has_queries, "at least 1, or the run would have no queries")
}

fn check_rate(name: &'static str, rate: f64) -> CheckResult {
    require(name, rate, (1e-3..=1e9).contains(&rate), "from 0.001 to 1e9 per second")
}

/// A count that is not set passes.
fn check_count(name: &'static str, count: Option<usize>) -> CheckResult {
    let count = count.unwrap_or(1) as f64;
    require(name, count, (1.0..=f64::from(u32::MAX)).contains(&count), "from 1 to 4294967295")
}

/// Refuses the setting `issue_unique` if it `conflicts` with the other settings.
fn refuse_unique_if(conflicts: bool, needed: &'static str) -> CheckResult {
    require("issue_unique", 1.0, !conflicts, needed)
}

/// Returns an error for the setting `name` unless its value is `valid`.
pub fn require(name: &'static str, value: f64, valid: bool, needed: &'static str) -> CheckResult {
    if valid { Ok(()) } else { Err(SettingsError { name, value, needed }) }
}
