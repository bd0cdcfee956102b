//! Chooses the responses (answers) that go in the accuracy log, as MLPerf's LoadGen does. A
//! performance test can log a random share of its responses, so that an auditor can check them.

use crate::random::Random;
use crate::test_spec::{Mode, TestSpec};

/// The Mersenne Twister's default seed. LoadGen never seeds the generator that chooses responses.
const SEED: u64 = 5489;

/// An endless iterator that says for each sample whether its response belongs in the accuracy log.
#[derive(Clone, Debug)]
pub struct Sampling {
    random: Random,
    /// Added to every random number, modulo 1. The user's seed changes only this.
    offset: f64,
    probability: f64,
}

impl Sampling {
    pub(crate) fn new(spec: &TestSpec, first_sample: u64) -> Self {
        let log = spec.settings.accuracy_log;
        // `sampling_target` is how many responses to log on average, or 0 if it is not set.
        let probability = match spec.mode {
            Mode::Accuracy => 1.0,
            Mode::Performance if log.sampling_target == 0 => log.probability,
            Mode::Performance => log.sampling_target as f64 / expected_samples(spec),
        };
        let mut random = Random::new(SEED);
        // In LoadGen's mode `SubmissionRun`, an earlier accuracy test drew `first_sample` numbers.
        for _ in 0..first_sample {
            random.fraction();
        }
        Self { random, offset: Random::new(log.seed).fraction(), probability }
    }
}

impl Iterator for Sampling {
    type Item = bool;

    fn next(&mut self) -> Option<bool> {
        let Self { random, offset, probability } = self;
        Some(*probability > 0.0 && (random.fraction() + *offset).fract() <= *probability)
    }
}

/// The number of samples that LoadGen expects a performance test to issue.
fn expected_samples(spec: &TestSpec) -> f64 {
    let settings = &spec.settings;
    let per_query = spec.samples_per_query() as f64;
    let milliseconds = settings.min_duration.as_millis() as f64;
    let by_rate = (settings.scenario.target_rate() * milliseconds / 1000.0).trunc();
    // The rate in the settings is in samples per second for Offline, and otherwise in queries.
    let by_rate = if settings.scenario.is_offline() { by_rate } else { by_rate * per_query };
    by_rate.max(settings.required_queries() as f64 * per_query)
}
