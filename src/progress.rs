//! Progress on standard error: a bar on a terminal, and plain lines anywhere else.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use wattrig_analysis::notation::counted;
use wattrig_controller::{Progress, TimeLeft, Update};
use wattrig_types::escape::on_one_line;

use crate::terminal;

const BAR_STEPS: u64 = 1000;
/// How often a log gets a line about a step that goes on.
const LOG_EVERY: Duration = Duration::from_secs(10);

/// The thread that draws.
pub struct Display {
    finished: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

struct View {
    bar: ProgressBar,
    logged: (&'static str, Instant),
}

impl Display {
    pub fn start() -> (Progress, Self) {
        let (progress, updates) = Progress::channel();
        let finished = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&finished);
        (
            progress,
            Self {
                finished,
                thread: std::thread::spawn(move || View::new().follow(&updates, &flag)),
            },
        )
    }

    /// Shows what is still queued, and takes the bar away.
    pub fn finish(self) {
        self.finished.store(true, Ordering::Relaxed);
        let _ = self.thread.join();
    }
}

impl View {
    fn new() -> Self {
        let style =
            ProgressStyle::with_template("  {prefix:<17} {bar:30.cyan/dim} {percent:>3}%  {msg}");
        let style = style.expect("the template is valid").progress_chars("━╸─");
        let bar = ProgressBar::new(BAR_STEPS).with_style(style);
        Self { bar, logged: ("", Instant::now()) }
    }

    fn follow(mut self, updates: &Receiver<Update>, finished: &AtomicBool) {
        loop {
            match updates.recv_timeout(Duration::from_millis(100)) {
                Ok(update) => self.show(update),
                Err(RecvTimeoutError::Timeout) if !finished.load(Ordering::Relaxed) => {}
                Err(_) => return self.bar.finish_and_clear(),
            }
        }
    }

    fn show(&mut self, update: Update) {
        match update {
            Update::Note(note) => self.bar.suspend(|| terminal::note(&note)),
            Update::Run { title } => {
                self.bar.suspend(|| terminal::note(&on_one_line(&title)));
                self.logged.0 = "";
            }
            Update::Step { name, done, left } => {
                let left = in_words(left);
                if !self.bar.is_hidden() {
                    self.bar.set_prefix(name);
                    self.bar.set_message(left);
                    self.bar.set_position((done * BAR_STEPS as f64) as u64);
                } else if self.logged.0 != name || self.logged.1.elapsed() >= LOG_EVERY {
                    self.logged = (name, Instant::now());
                    terminal::note(
                        format!("  {name:<17} {:>3.0}%  {left}", done * 100.0).trim_end(),
                    );
                }
            }
        }
    }
}

fn in_words(TimeLeft { time, untimed_passes }: TimeLeft) -> String {
    let passes = counted(untimed_passes, "accuracy pass");
    match (time.is_zero(), untimed_passes) {
        (true, 0) => String::new(),
        (true, _) => format!("{passes} left"),
        (false, 0) => format!("{} left", in_seconds(time)),
        (false, _) => format!("{} and {passes} left", in_seconds(time)),
    }
}

/// Rounded up.
pub fn in_seconds(time: Duration) -> String {
    humantime::format_duration(Duration::from_secs(time.as_secs_f64().ceil() as u64)).to_string()
}
