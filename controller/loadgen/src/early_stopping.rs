//! The "early stopping" rule of MLPerf's LoadGen. It stops nothing: it is a binomial test of
//! whether a finished run had enough queries to confirm a latency percentile with 99% confidence.
//!
//! `percentile` is from 0 to 1. `over` counts the queries slower than the latency to be confirmed.

const SIGNIFICANCE_LEVEL: f64 = 0.01;

/// The smallest number of queries that confirms the percentile, if `over` of them are slower.
pub(crate) fn queries_needed(percentile: f64, over: u64) -> u64 {
    first_true(|queries| is_confirmed(percentile, queries, over))
}

/// The largest `over` with which `queries` confirm the percentile. `None` if even 1 is too many.
pub(crate) fn max_queries_above(percentile: f64, queries: u64) -> Option<u64> {
    let too_many = first_true(|over| !is_confirmed(percentile, queries, over));
    (too_many > 1).then(|| too_many - 1)
}

/// Whether P(Binomial(queries, 1 - percentile) <= over) is under the significance level.
fn is_confirmed(percentile: f64, queries: u64, over: u64) -> bool {
    let n = queries as f64;
    let k = over as f64;
    let chance_over = 1.0 - percentile;
    if k >= n * chance_over {
        return false; // From the mean upwards, P is far above the significance level.
    }
    // Each term is the probability that exactly k of n queries exceed the percentile. The terms
    // shrink quickly as k falls, so the sum starts at the largest term and can end early.
    let ln_n_choose_k = libm::lgamma(n + 1.0) - libm::lgamma(k + 1.0) - libm::lgamma(n - k + 1.0);
    let mut term = (ln_n_choose_k + k * chance_over.ln() + (n - k) * percentile.ln()).exp();
    let mut sum = term;
    for k in (1..=over).rev().map(|k| k as f64) {
        term *= k * percentile / ((n - k + 1.0) * chance_over);
        sum += term;
        if term <= sum * f64::EPSILON {
            break;
        }
    }
    sum < SIGNIFICANCE_LEVEL
}

/// Finds the smallest number for which `predicate` is true. `predicate` must stay true above it.
fn first_true(predicate: impl Fn(u64) -> bool) -> u64 {
    let mut low = 0;
    let mut high = 1;
    while !predicate(high) && high < u64::MAX / 2 {
        high *= 2;
    }
    while low < high {
        let middle = low.midpoint(high);
        if predicate(middle) { high = middle } else { low = middle + 1 }
    }
    low
}
