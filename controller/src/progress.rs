use std::sync::mpsc;
use std::time::Duration;

/// Where the controller says what it is doing. Sending never waits, so that a slow terminal cannot
/// add to a latency. The default tells nobody.
#[derive(Clone, Debug, Default)]
pub struct Progress(Option<mpsc::Sender<Update>>);

#[derive(Clone, Debug)]
pub enum Update {
    /// A choice made on the user's behalf.
    Note(String),
    /// A run begins. It is planned to take `planned`, and those after it `later`.
    Run { title: String, planned: Duration, later: Duration },
    /// `done` runs from 0 to 1.
    Step { name: &'static str, done: f64, left: Option<Duration> },
}

impl Progress {
    pub fn channel() -> (Self, mpsc::Receiver<Update>) {
        let (sender, receiver) = mpsc::channel();
        (Self(Some(sender)), receiver)
    }

    pub(crate) fn send(&self, update: Update) {
        if let Some(sender) = &self.0 {
            let _ = sender.send(update);
        }
    }

    /// Reports a step that has taken `elapsed` to get this far.
    pub(crate) fn step(&self, name: &'static str, done: f64, elapsed: Duration) {
        let left = Duration::try_from_secs_f64(elapsed.as_secs_f64() * (1.0 - done) / done).ok();
        self.send(Update::Step { name, done, left });
    }
}
