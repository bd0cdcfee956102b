//! The tokens of a language model's run. MLPerf scores Offline and Server by their rate.

use super::DETAIL;
use super::detail::Detail;
use crate::findings::{Finding, FindingCode};
use crate::metrics::MetricName;
use crate::results::Run;

/// LoadGen writes the first of each pair for Offline, and the second for the other scenarios.
const COUNTED: [&str; 2] = ["result_tokens_per_second", "result_completed_tokens_per_second"];
const INFERRED: [&str; 2] =
    ["result_inferred_tokens_per_second", "result_inferred_completed_tokens_per_second"];

pub(super) struct Tokens {
    per_second: Option<f64>,
    /// LoadGen took each sample for a fixed number of tokens, as it does for GPT-J.
    is_inferred: bool,
    /// The rate is the run's score.
    pub is_score: bool,
}

impl Tokens {
    /// `None` for a run that has no tokens.
    pub fn of(log: &Detail, scenario: &str) -> Option<Self> {
        let counted = COUNTED.into_iter().find_map(|key| log.number(key));
        let inferred = INFERRED.into_iter().find_map(|key| log.number(key));
        let per_second = counted.or(inferred);
        // v4.0 logged no rate of tokens for Server, and its checker scored the completed samples.
        let is_in_samples = scenario == "Server" && log.version() < (4, 1);
        if per_second.is_none() && (!log.uses_tokens() || is_in_samples) {
            return None;
        }
        Some(Self {
            per_second,
            is_inferred: counted.is_none() && inferred.is_some(),
            is_score: matches!(scenario, "Offline" | "Server"),
        })
    }

    pub fn note(&self, run: &mut Run, watts: f64) {
        run.set(MetricName::TokensPerS, self.per_second);
        run.set(MetricName::EnergyPerTokenJ, self.per_second.map(|rate| watts / rate));
        if self.is_score {
            run.set(MetricName::MlperfScore, self.per_second);
        }
    }

    pub fn finding(&self) -> Option<Finding> {
        let mut affects = vec![MetricName::TokensPerS, MetricName::EnergyPerTokenJ];
        affects.extend(self.is_score.then_some(MetricName::MlperfScore));
        if self.per_second.is_none() {
            return Some(Finding::new(FindingCode::NoTokenCount, format!("{DETAIL} is of a run in tokens, but does not say how many were made"), "use the whole log, and check that the system reports each answer's tokens to LoadGen").only_metrics(&affects));
        }
        self.is_inferred.then(|| {
            Finding::new(
                FindingCode::TokensInferred,
                "LoadGen did not count the tokens, but took each sample for a fixed number of them",
                "compare these figures only with other runs of the same benchmark",
            )
            .only_metrics(&affects)
        })
    }
}
