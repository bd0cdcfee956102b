//! LoadGen's "early stopping", which stops nothing: it is a binomial test, applied afterwards, of
//! whether a run had enough queries to vouch for a percentile with 99% confidence.

const RISK: f64 = 0.01;

/// The fewest queries among which `over` may lie beyond the percentile.
pub(crate) fn queries_needed(percentile: f64, over: u64) -> u64 {
    first_true(|queries| vouches(percentile, queries, over))
}

/// The most of `queries` that may lie beyond the percentile. `None` if not even one may.
pub(crate) fn allowed_over(percentile: f64, queries: u64) -> Option<u64> {
    let too_many = first_true(|over| !vouches(percentile, queries, over));
    (too_many > 1).then(|| too_many - 1)
}

/// Whether P(Binomial(queries, 1 - percentile) <= over) is under the risk.
fn vouches(percentile: f64, queries: u64, over: u64) -> bool {
    let (n, t, tail) = (queries as f64, over as f64, 1.0 - percentile);
    if t >= n * tail {
        return false;
    }
    // Below the mean the terms fall off quickly, so sum downwards from the largest.
    let ln_choose = libm::lgamma(n + 1.0) - libm::lgamma(t + 1.0) - libm::lgamma(n - t + 1.0);
    let mut term = (ln_choose + t * tail.ln() + (n - t) * percentile.ln()).exp();
    let mut sum = term;
    for k in (1..=over).rev().map(|k| k as f64) {
        term *= k * percentile / ((n - k + 1.0) * tail);
        sum += term;
        if term <= sum * f64::EPSILON {
            break;
        }
    }
    sum < RISK
}

/// The least number for which a test that turns true once, and stays so, holds.
fn first_true(holds: impl Fn(u64) -> bool) -> u64 {
    let (mut low, mut high) = (0, 1);
    while !holds(high) && high < u64::MAX / 2 {
        high *= 2;
    }
    while low < high {
        let middle = low.midpoint(high);
        if holds(middle) { high = middle } else { low = middle + 1 }
    }
    low
}
