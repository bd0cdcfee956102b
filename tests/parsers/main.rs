//! Tests wattrig's own parsers on generated input. The fuzzers in `fuzz/` run the same checks, from
//! the module `targets`, on more inputs.

mod mutations;
mod regressions;
mod round_trips;
mod targets;
mod writers;

use std::fmt::Debug;

use proptest::prelude::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};

const SEED: u64 = 1704;

/// Runs `check` on `cases` random inputs. The seed is fixed, so every run uses the same inputs. A
/// failure prints the smallest failing input that proptest could find.
fn for_all<T: Debug>(cases: u32, inputs: impl Strategy<Value = T>, check: impl Fn(T)) {
    let rng_seed = RngSeed::Fixed(SEED);
    let config = Config { cases, rng_seed, failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        check(input);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("seed {SEED}: {failure}"));
}
