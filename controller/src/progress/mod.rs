//! Carries notes and progress from the controller to the user interface.

mod forecast;

use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::time::{Duration, Instant};

use forecast::Forecast;
pub(crate) use forecast::ModelOnTargetId;
pub use forecast::TimeLeft;

/// Sends [`ProgressUpdate`]s to the user interface. Sending never waits, so that a slow terminal
/// cannot add to a latency. `Progress::default()` discards every update.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    updates: Option<mpsc::Sender<ProgressUpdate>>,
    forecast: Arc<Mutex<Forecast>>, // Estimates the time that the command still needs.
}

#[derive(Clone, Debug)]
pub enum ProgressUpdate {
    /// A line for the user to read, such as a choice that wattrig has made for them.
    Note(String),
    /// A run starts.
    Run { title: String },
    /// A step, such as "loading samples", is under way. `done` is the finished share of the step,
    /// from 0 to 1. `left` is the time that the whole command still needs.
    Step { name: &'static str, done: f64, left: TimeLeft },
}

impl Progress {
    pub fn channel() -> (Self, mpsc::Receiver<ProgressUpdate>) {
        let (sender, receiver) = mpsc::channel();
        (Self { updates: Some(sender), ..Self::default() }, receiver)
    }

    pub(crate) fn send(&self, update: ProgressUpdate) {
        if let Some(sender) = &self.updates {
            let _ = sender.send(update);
        }
    }

    pub(crate) fn note(&self, text: String) {
        self.send(ProgressUpdate::Note(text));
    }

    /// Reports that the share `done` (0 to 1) of a step has taken the time `elapsed`.
    pub(crate) fn step(&self, name: &'static str, done: f64, elapsed: Duration) {
        let step_left = Duration::try_from_secs_f64(elapsed.as_secs_f64() * (1.0 - done) / done);
        let left = self.forecast().time_left(step_left.unwrap_or_default(), Instant::now());
        self.send(ProgressUpdate::Step { name, done, left });
    }

    pub(crate) fn forecast(&self) -> MutexGuard<'_, Forecast> {
        self.forecast.lock().expect("no thread panics while it holds the lock")
    }
}
