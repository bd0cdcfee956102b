//! Settings that make no sense, or on which the original crashes.

use crate::plan::{Library, Mode, Plan};
use crate::scenario::Scenario;
use crate::settings::Settings;

/// A setting that no run could follow.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{name} is {value}, but must be {needed}")]
#[non_exhaustive]
pub struct SettingsError {
    /// The setting's field name; from a [`Config`](crate::Config), its name there.
    pub name: &'static str,
    /// What it was set to. A flag is 1 or 0.
    pub value: f64,
    /// What it could be set to.
    pub needed: &'static str,
}

type Checked = Result<(), SettingsError>;

/// Each value by itself.
pub(crate) fn values(settings: &Settings, library: Library) -> Checked {
    let rate = |name, value| {
        require(name, value, (1e-3..=1e9).contains(&value), "from 0.001 to 1e9 a second")
    };
    match settings.scenario {
        Scenario::SingleStream { expected_latency_ns: value, .. }
        | Scenario::MultiStream { expected_latency_ns: value, .. } => {
            require("expected_latency_ns", value, (1.0..=1e15).contains(&value), "from 1 to 1e15")
        }
        Scenario::Server { target_qps, .. } | Scenario::PeriodicMultiStream { target_qps, .. } => {
            rate("target_qps", target_qps)
        }
        Scenario::Offline { expected_qps } => rate("expected_qps", expected_qps),
    }?;
    let share = settings.scenario.percentile();
    require("percentile", share, share > 0.0 && share < 1.0, "over 0 and under 1")?;
    let chance = settings.accuracy_log.probability;
    require("probability", chance, (0.0..=1.0).contains(&chance), "from 0 to 1")?;

    let counts = [
        ("samples_per_query", settings.scenario.streams()),
        ("min_query_count", Some(settings.min_query_count.max(1) as usize)),
        ("performance_sample_count", settings.performance_sample_count),
        ("accuracy_sample_count", settings.accuracy_sample_count),
        ("total", Some(library.total)),
        ("loaded", Some(library.loaded)),
    ];
    counts.into_iter().filter_map(|(name, count)| Some((name, count? as f64))).try_for_each(
        |(name, count)| {
            let fits = (1.0..=f64::from(u32::MAX)).contains(&count);
            require(name, count, fits, "from 1 to 4294967295")
        },
    )
}

/// The values together, and against the sizes of the load sets.
pub(crate) fn combination(plan: &Plan) -> Checked {
    let settings = plan.settings();
    let Settings { scenario, issue_unique, equal_issue, .. } = *settings;
    let refuse_unique = |clash: bool, needed| require("issue_unique", 1.0, !clash, needed);
    if let Some(index) = settings.issue_same_index {
        refuse_unique(issue_unique, "off while one sample is issued again and again")?;
        let within = plan.set_sizes().all(|size| index < size);
        require("issue_same_index", index as f64, within, "under the size of every load set")?;
    }
    if plan.mode() == Mode::Accuracy {
        return Ok(());
    }
    if issue_unique {
        let rounded_up = equal_issue && scenario.streams() > Some(1);
        refuse_unique(rounded_up, "off in MultiStream with equal issue")?;
        let short = scenario.is_offline() && plan.set_size() > plan.library().total;
        return refuse_unique(
            short,
            "off in Offline unless there are samples enough to fill the load set",
        );
    }
    let has_queries = match scenario {
        _ if settings.min_query_count > 0 => true,
        Scenario::Offline { .. } => settings.samples_per_query() > 0,
        _ if equal_issue && scenario.streams().is_none() => false,
        _ => !settings.min_duration.is_zero(),
    };
    require("min_query_count", 0.0, has_queries, "at least 1 in such a run")
}

pub(crate) fn require(
    name: &'static str,
    value: f64,
    holds: bool,
    needed: &'static str,
) -> Checked {
    if holds { Ok(()) } else { Err(SettingsError { name, value, needed }) }
}
