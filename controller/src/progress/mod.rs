//! Carries notes and progress from the controller to the user interface.
//!
//! Every other folder uses this one, and it uses none of them.

mod forecast;

use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::time::{Duration, Instant};

use forecast::Forecast;
pub(crate) use forecast::ModelTargetId;
pub use forecast::TimeLeft;

/// Where the controller says what it is doing. Sending never waits, so that a slow terminal cannot
/// add to a latency. The default tells nobody.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    updates: Option<mpsc::Sender<Update>>,
    forecast: Arc<Mutex<Forecast>>,
}

#[derive(Clone, Debug)]
pub enum Update {
    /// A choice made on the user's behalf.
    Note(String),
    /// A run begins.
    Run { title: String },
    /// `done` runs from 0 to 1. `left` is of the whole command.
    Step { name: &'static str, done: f64, left: TimeLeft },
}

impl Progress {
    pub fn channel() -> (Self, mpsc::Receiver<Update>) {
        let (sender, receiver) = mpsc::channel();
        (Self { updates: Some(sender), ..Self::default() }, receiver)
    }

    pub(crate) fn send(&self, update: Update) {
        if let Some(sender) = &self.updates {
            let _ = sender.send(update);
        }
    }

    /// Reports a step that has taken `elapsed` to get this far.
    pub(crate) fn step(&self, name: &'static str, done: f64, elapsed: Duration) {
        let in_step = Duration::try_from_secs_f64(elapsed.as_secs_f64() * (1.0 - done) / done);
        let left = self.forecast().time_left(in_step.unwrap_or_default(), Instant::now());
        self.send(Update::Step { name, done, left });
    }

    pub(crate) fn forecast(&self) -> MutexGuard<'_, Forecast> {
        self.forecast.lock().expect("no holder panics")
    }
}
