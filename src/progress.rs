//! Shows progress on standard error: as a bar on a terminal, and as plain lines anywhere else.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use wattrig_analysis::notation::count_of;
use wattrig_controller::{Progress, ProgressUpdate, TimeLeft};
use wattrig_types::escape::on_one_line;

use crate::terminal;

const BAR_RESOLUTION: u64 = 1000;
/// Without a terminal, a long step prints a line this often.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

pub struct ProgressThread {
    finished: Arc<AtomicBool>, // Set to make the thread stop.
    thread: JoinHandle<()>,
}

struct ProgressView {
    bar: ProgressBar,
    /// The step (such as a run's phase) that the last plain line named, and when it was printed.
    logged_step: &'static str,
    logged_at: Instant,
}

impl ProgressThread {
    pub fn start() -> (Progress, Self) {
        let (progress, updates) = Progress::channel();
        let finished = Arc::new(AtomicBool::new(false));
        let stop = Arc::clone(&finished);
        let thread =
            std::thread::spawn(move || ProgressView::new().show_until_finished(&updates, &stop));
        (progress, Self { finished, thread })
    }

    /// Shows what is still queued, and removes the bar.
    pub fn finish(self) {
        self.finished.store(true, Ordering::Relaxed);
        let _ = self.thread.join();
    }
}

impl ProgressView {
    fn new() -> Self {
        let style =
            ProgressStyle::with_template("  {prefix:<17} {bar:30.cyan/dim} {percent:>3}%  {msg}");
        let style = style.expect("the template is valid").progress_chars("━╸─");
        let bar = ProgressBar::new(BAR_RESOLUTION).with_style(style);
        Self { bar, logged_step: "", logged_at: Instant::now() }
    }

    fn show_until_finished(mut self, updates: &Receiver<ProgressUpdate>, finished: &AtomicBool) {
        loop {
            match updates.recv_timeout(Duration::from_millis(100)) {
                Ok(update) => self.show(update),
                Err(RecvTimeoutError::Timeout) if !finished.load(Ordering::Relaxed) => {}
                Err(_) => return self.bar.finish_and_clear(),
            }
        }
    }

    fn show(&mut self, update: ProgressUpdate) {
        match update {
            ProgressUpdate::Note(note) => self.bar.suspend(|| terminal::note(&note)),
            ProgressUpdate::Run { title } => {
                self.bar.suspend(|| terminal::note(&on_one_line(&title)));
                self.logged_step = "";
            }
            ProgressUpdate::Step { name, done: share_done, left } => {
                let time_left = describe_time_left(left); // For the whole command, not this step.
                if !self.bar.is_hidden() {
                    self.bar.set_prefix(name);
                    self.bar.set_message(time_left);
                    self.bar.set_position((share_done * BAR_RESOLUTION as f64) as u64);
                } else if self.logged_step != name || self.logged_at.elapsed() >= LOG_INTERVAL {
                    self.logged_step = name;
                    self.logged_at = Instant::now();
                    let line = format!("  {name:<17} {:>3.0}%  {time_left}", share_done * 100.0);
                    terminal::note(line.trim_end());
                }
            }
        }
    }
}

fn describe_time_left(TimeLeft { time, passes_not_estimated: omitted_passes }: TimeLeft) -> String {
    let passes = count_of(omitted_passes, "accuracy pass");
    match (time.is_zero(), omitted_passes) {
        (true, 0) => String::new(),
        (true, _) => format!("{passes} left"),
        (false, 0) => format!("{} left", time_text(time)),
        (false, _) => format!("{} and {passes} left", time_text(time)),
    }
}

/// Writes a time such as `1m 5s`, rounded up to whole seconds.
pub fn time_text(time: Duration) -> String {
    humantime::format_duration(Duration::from_secs(time.as_secs_f64().ceil() as u64)).to_string()
}
