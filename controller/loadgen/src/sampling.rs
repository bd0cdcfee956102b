use crate::plan::{Mode, Plan};
use crate::random::Random;

/// The original never seeds this generator, so it starts from MT19937's default.
const SEED: u64 = 5489;

/// Whether each sample's response belongs in the accuracy log: an endless iterator.
#[derive(Clone, Debug)]
pub struct Sampling {
    random: Random,
    offset: f64,
    probability: f64,
}

impl Sampling {
    pub(crate) fn new(plan: &Plan) -> Self {
        let log = plan.settings().accuracy_log;
        let probability = match plan.mode() {
            Mode::Accuracy => 1.0,
            Mode::Performance if log.sampling_target == 0 => log.probability,
            Mode::Performance => log.sampling_target as f64 / expected_samples(plan),
        };
        let mut random = Random::new(SEED);
        (0..plan.first_sample()).for_each(|_| _ = random.unit());
        Self { random, offset: Random::new(log.seed).unit(), probability }
    }
}

impl Iterator for Sampling {
    type Item = bool;

    fn next(&mut self) -> Option<bool> {
        Some(
            self.probability > 0.0
                && (self.random.unit() + self.offset).fract() <= self.probability,
        )
    }
}

fn expected_samples(plan: &Plan) -> f64 {
    let (settings, per_query) = (plan.settings(), plan.samples_per_query() as f64);
    let milliseconds = settings.min_duration.as_millis() as f64;
    let by_rate = (settings.scenario.nominal_rate() * milliseconds / 1000.0).trunc();
    // Offline's rate counts samples already.
    let by_rate = if settings.scenario.is_offline() { by_rate } else { by_rate * per_query };
    by_rate.max(settings.required_queries() as f64 * per_query)
}
