//! How much time a study has left.
//!
//! The length of a timed run is planned. That of an accuracy pass is its samples times the time that
//! each takes, which is known only once that device has run that model.

use std::collections::HashMap;
use std::time::{Duration, Instant};

/// A model on a target. All its accuracy passes take about the same time for each sample.
pub(crate) type ModelTargetId = u64;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimeLeft {
    pub time: Duration,
    /// The accuracy passes that `time` leaves out, since their speed is not known yet.
    pub untimed_passes: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Forecast {
    /// When the planned phases of the current run end, or its current set of accuracy samples.
    busy_until: Option<Instant>,
    /// The planned phases of the runs after it.
    later: Duration,
    ahead: HashMap<ModelTargetId, Passes>,
    paces: HashMap<ModelTargetId, Pace>,
}

/// Accuracy passes that are yet to be made.
#[derive(Debug, Default)]
struct Passes {
    count: usize,
    samples: usize,
}

/// The time for each sample.
#[derive(Clone, Copy, Debug, Default)]
struct Pace {
    loading: Option<Duration>,
    running: Option<Duration>,
}

impl Forecast {
    /// `passes` has the samples of each accuracy pass that is left, this run's included.
    pub fn begin_run(
        &mut self,
        planned: Duration,
        later: Duration,
        passes: impl Iterator<Item = (ModelTargetId, usize)>,
    ) {
        self.busy_until = Some(Instant::now() + planned);
        self.later = later;
        self.ahead.clear();
        for (model_target_id, samples) in passes {
            let ahead = self.ahead.entry(model_target_id).or_default();
            ahead.count += 1;
            ahead.samples += samples;
        }
    }

    /// Some loaded samples of an accuracy pass are about to be run.
    pub fn begin_samples(&mut self, model_target_id: ModelTargetId, samples: usize) {
        let ahead = self.ahead.entry(model_target_id).or_default();
        ahead.samples = ahead.samples.saturating_sub(samples);
        let each =
            self.paces.get(&model_target_id).and_then(|pace| pace.running).unwrap_or_default();
        self.busy_until = self.busy_until.max(Some(Instant::now() + each.mul_f64(samples as f64)));
    }

    /// The slowest loading counts: samples that the agent holds already take no time, and a pass has
    /// mostly others.
    pub fn note_loading(&mut self, model_target_id: ModelTargetId, each_sample: Duration) {
        let pace = self.paces.entry(model_target_id).or_default();
        pace.loading = pace.loading.max(Some(each_sample));
    }

    pub fn note_running(&mut self, model_target_id: ModelTargetId, each_sample: Duration) {
        self.paces.entry(model_target_id).or_default().running = Some(each_sample);
    }

    /// `in_step` is what the step under way has left, by its own progress.
    pub fn time_left(&self, in_step: Duration, now: Instant) -> TimeLeft {
        let planned = self.busy_until.map(|end| end.saturating_duration_since(now));
        let time = in_step.max(planned.unwrap_or_default()).saturating_add(self.later);
        let mut left = TimeLeft { time, untimed_passes: 0 };
        for (model_target_id, passes) in self.ahead.iter().filter(|(_, passes)| passes.samples > 0)
        {
            let Pace { loading, running } =
                self.paces.get(model_target_id).copied().unwrap_or_default();
            match running.map(|running| running + loading.unwrap_or_default()) {
                Some(each) => {
                    left.time = left.time.saturating_add(each.mul_f64(passes.samples as f64))
                }
                None => left.untimed_passes += passes.count,
            }
        }
        left
    }
}

#[test]
fn an_accuracy_pass_is_named_until_its_speed_is_known_and_is_then_in_the_time() {
    let mut forecast = Forecast::default();
    let later = Duration::from_secs(18);
    forecast.begin_run(Duration::ZERO, later, [(1, 5000), (1, 3000), (2, 100)].into_iter());
    let left = |forecast: &Forecast| forecast.time_left(Duration::ZERO, Instant::now() + later);
    assert_eq!(left(&forecast), TimeLeft { time: later, untimed_passes: 3 });
    forecast.note_loading(1, Duration::from_millis(5));
    forecast.note_running(1, Duration::from_millis(25));
    assert_eq!(left(&forecast), TimeLeft { time: Duration::from_secs(258), untimed_passes: 1 });
    forecast.begin_samples(1, 500);
    assert_eq!(left(&forecast).time, Duration::from_secs(243));
}
