//! Reads a language model's tokens per second from LoadGen's detail log.

use super::detail_log::DetailLog;
use crate::import::imported_run::{MlperfScenario, Tokens};

/// In both arrays, the first key is for Offline, and the second for the other scenarios.
/// An inferred rate assumes a fixed number of tokens for each sample, instead of counting them.
const COUNTED_KEYS: [&str; 2] = ["result_tokens_per_second", "result_completed_tokens_per_second"];
const INFERRED_KEYS: [&str; 2] =
    ["result_inferred_tokens_per_second", "result_inferred_completed_tokens_per_second"];

/// `None` if the log has no token rate and MLPerf expects none. If a test that counts tokens
/// should have logged a rate but did not, only `per_second` is `None`.
pub fn read(log: &DetailLog, scenario: MlperfScenario) -> Option<Tokens> {
    let counted = COUNTED_KEYS.into_iter().find_map(|key| log.number(key));
    let inferred = INFERRED_KEYS.into_iter().find_map(|key| log.number(key));
    let per_second = counted.or(inferred);
    // MLPerf's score is the result that it publishes. In Offline and Server, that is the token
    // rate. But before 4.1, LoadGen logged none for Server, whose score was in samples per second.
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
