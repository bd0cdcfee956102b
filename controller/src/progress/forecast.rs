//! Estimates how much time a study has left.
//!
//! The length of a performance pass is planned. The length of an accuracy pass, which runs each
//! sample once, is known only after its device has run its model.

use std::collections::HashMap;
use std::time::{Duration, Instant};

/// Identifies one model on one device or pool. All accuracy passes with the same ID take about the
/// same time per sample.
pub(crate) type ModelOnTargetId = u64;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimeLeft {
    pub time: Duration,
    /// The number of accuracy passes that `time` leaves out, because their speed is not known yet.
    pub passes_not_estimated: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Forecast {
    /// When this run should finish both its planned phases and its accuracy pass's loaded samples.
    busy_until: Option<Instant>,
    later_runs: Duration, // The planned time of all runs after the current one.
    accuracy_work: HashMap<ModelOnTargetId, AccuracyWork>,
    sample_times: HashMap<ModelOnTargetId, TimePerSample>,
}

/// The accuracy passes that are still to run, and the sum of their samples.
#[derive(Debug, Default)]
struct AccuracyWork {
    passes: usize,
    samples: usize,
}

/// How long one sample takes to load and to run. Each is `None` until it has been measured.
#[derive(Clone, Copy, Debug, Default)]
struct TimePerSample {
    loading: Option<Duration>,
    running: Option<Duration>,
}

impl Forecast {
    /// Notes that a run begins. `accuracy_passes` gives the number of samples of each accuracy pass
    /// that is left in the study, including any in this run.
    pub fn begin_run(
        &mut self,
        this_run: Duration, // This and `later_runs` are planned times, without accuracy passes.
        later_runs: Duration,
        accuracy_passes: impl Iterator<Item = (ModelOnTargetId, usize)>,
    ) {
        self.busy_until = Some(Instant::now() + this_run);
        self.later_runs = later_runs;
        self.accuracy_work.clear();
        for (id, samples) in accuracy_passes {
            let work = self.accuracy_work.entry(id).or_default();
            work.passes += 1;
            work.samples += samples;
        }
    }

    /// Notes that an accuracy pass starts to run `samples` loaded samples.
    pub fn begin_samples(&mut self, id: ModelOnTargetId, samples: usize) {
        let work = self.accuracy_work.entry(id).or_default();
        work.samples = work.samples.saturating_sub(samples);
        let per_sample = self.sample_times.get(&id).and_then(|times| times.running);
        let end = Instant::now() + per_sample.unwrap_or_default().mul_f64(samples as f64);
        self.busy_until = self.busy_until.max(Some(end));
    }

    /// Keeps the longest time to load a sample. A short time means that the sample was in the
    /// agent's cache, but most samples of an accuracy pass are not in that cache.
    pub fn note_loading_time(&mut self, id: ModelOnTargetId, per_sample: Duration) {
        let times = self.sample_times.entry(id).or_default();
        times.loading = times.loading.max(Some(per_sample));
    }

    pub fn note_running_time(&mut self, id: ModelOnTargetId, per_sample: Duration) {
        self.sample_times.entry(id).or_default().running = Some(per_sample);
    }

    /// `step_left` is the estimated time left in the progress bar's step, such as loading samples.
    pub fn time_left(&self, step_left: Duration, now: Instant) -> TimeLeft {
        let planned_left = self.busy_until.map(|end| end.saturating_duration_since(now));
        let time = step_left.max(planned_left.unwrap_or_default()).saturating_add(self.later_runs);
        let mut left = TimeLeft { time, passes_not_estimated: 0 };
        for (id, work) in self.accuracy_work.iter().filter(|(_, work)| work.samples > 0) {
            let times = self.sample_times.get(id).copied().unwrap_or_default();
            if let Some(running) = times.running {
                let per_sample = running + times.loading.unwrap_or_default();
                left.time = left.time.saturating_add(per_sample.mul_f64(work.samples as f64));
            } else {
                left.passes_not_estimated += work.passes;
            }
        }
        left
    }
}

#[test]
fn the_time_left_includes_an_accuracy_pass_after_its_speed_is_known() {
    let mut forecast = Forecast::default();
    let later = Duration::from_secs(18);
    forecast.begin_run(Duration::ZERO, later, [(1, 5000), (1, 3000), (2, 100)].into_iter());
    let now = Instant::now() + later;
    let left = forecast.time_left(Duration::ZERO, now);
    assert_eq!(left, TimeLeft { time: later, passes_not_estimated: 3 });
    forecast.note_loading_time(1, Duration::from_millis(5));
    forecast.note_running_time(1, Duration::from_millis(25));
    let left = forecast.time_left(Duration::ZERO, now);
    assert_eq!(left, TimeLeft { time: Duration::from_secs(258), passes_not_estimated: 1 });
    forecast.begin_samples(1, 500);
    let left = forecast.time_left(Duration::ZERO, Instant::now() + later);
    assert_eq!(left.time, Duration::from_secs(243));
}
