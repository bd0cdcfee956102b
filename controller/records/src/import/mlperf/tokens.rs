//! Reads a language model's tokens per second from LoadGen's detail log.

use super::detail_log::DetailLog;
use crate::import::imported_run::{MlperfScenario, Tokens};

/// In both arrays, the first key is for Offline, and the second for the other scenarios.
/// An inferred rate assumes a fixed number of tokens for each sample, instead of counting them.
const COUNTED_KEYS: [&str; 2] = ["result_tokens_per_second", "result_completed_tokens_per_second"];
const INFERRED_KEYS: [&str; 2] =
    ["result_inferred_tokens_per_second", "result_inferred_completed_tokens_per_second"];

/// Returns `None` if the log has no rate of tokens, and the run is not expected to have one.
pub fn read(log: &DetailLog, scenario: MlperfScenario) -> Option<Tokens> {
    let counted = COUNTED_KEYS.into_iter().find_map(|key| log.number(key));
    let inferred = INFERRED_KEYS.into_iter().find_map(|key| log.number(key));
    let per_second = counted.or(inferred);
    // For Server, LoadGen 4.0 logged no token rate, so MLPerf's score was in samples per second.
    let is_scored_in_samples = scenario == MlperfScenario::Server && log.version() < (4, 1);
    if per_second.is_none() && (!log.uses_tokens() || is_scored_in_samples) {
        return None;
    }
    Some(Tokens {
        per_second,
        is_assumed: counted.is_none() && inferred.is_some(),
        is_mlperf_score: matches!(scenario, MlperfScenario::Offline | MlperfScenario::Server),
    })
}
