//! Handles Ctrl-C and SIGTERM on a separate thread, so that they also stop a busy command.

use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, Once, mpsc};
use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;
use wattrig_records::Folder;
use wattrig_types::Fault;

use crate::exit::Exit;
use crate::terminal;

/// After a signal, a command that is running [`unless_stopped`] has this long to clean up.
const CLEANUP_TIMEOUT: Duration = Duration::from_millis(500);
const PRINT_TIMEOUT: Duration = Duration::from_millis(250); // For printing the stop message.

static EXIT_ON_SIGNAL: LazyLock<watch::Sender<Option<Exit>>> =
    LazyLock::new(watch::Sender::default);
/// The results folder, and the message to print after a signal if that folder holds results.
static STOP_MESSAGE: Mutex<Option<(PathBuf, String)>> = Mutex::new(None);

/// Listens for Ctrl-C and SIGTERM. It must be made inside a Tokio runtime.
pub struct StopSignals {
    interrupt: Signal,
    terminate: Signal,
}

impl StopSignals {
    pub fn listen() -> Result<Self, Fault> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt()).map_err(cannot_listen)?,
            terminate: signal(SignalKind::terminate()).map_err(cannot_listen)?,
        })
    }

    pub async fn next(&mut self) -> Exit {
        tokio::select! {
            _ = self.interrupt.recv() => Exit::Interrupted,
            _ = self.terminate.recv() => Exit::Terminated,
        }
    }
}

/// After this call, either signal ends the process within a second. That is safe at any moment,
/// because a results folder stays readable even if the process is killed while writing it.
pub fn end_process_on_signal() -> Result<(), Fault> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build();
    let runtime = runtime.map_err(cannot_listen)?;
    let mut signals = runtime.block_on(async { StopSignals::listen() })?;
    let thread = std::thread::Builder::new().name("signals".into());
    let started = thread.spawn(move || end_process(runtime.block_on(signals.next())));
    started.map(drop).map_err(cannot_listen)
}

fn end_process(exit: Exit) {
    let needs_cleanup = EXIT_ON_SIGNAL.receiver_count() > 0; // Only `unless_stopped` subscribes.
    EXIT_ON_SIGNAL.send_replace(Some(exit));
    if needs_cleanup {
        std::thread::sleep(CLEANUP_TIMEOUT);
    }
    // Standard error may be a full pipe, where a write blocks forever. So another thread writes.
    let (printed, has_printed) = mpsc::channel();
    let _ = std::thread::Builder::new().spawn(move || {
        print_stop_message();
        printed.send(())
    });
    let _ = has_printed.recv_timeout(PRINT_TIMEOUT);
    std::process::exit(exit as i32);
}

/// Runs `work`. If a signal comes first, it drops `work` and returns the signal's exit code.
pub async fn unless_stopped<T>(work: impl Future<Output = T>) -> Result<T, Exit> {
    let mut stop = EXIT_ON_SIGNAL.subscribe();
    tokio::select! {
        biased;
        Ok(exit) = stop.wait_for(Option::is_some) => Err(exit.expect("a signal has come")),
        output = work => Ok(output),
    }
}

pub fn set_stop_message(results: PathBuf, message: String) {
    *STOP_MESSAGE.lock().expect("the lock is not poisoned") = Some((results, message));
}

/// Tells the user that the command has stopped. Only the first call prints.
pub fn print_stop_message() {
    static PRINTED: Once = Once::new();
    PRINTED.call_once(|| match &*STOP_MESSAGE.lock().expect("the lock is not poisoned") {
        Some((results, message)) if Folder::open(results).is_ok() => terminal::note(message),
        _ => terminal::note("stopped"),
    });
}

fn cannot_listen(error: std::io::Error) -> Fault {
    let help = "raise this user's limits on open files and threads";
    Fault::with_cause("cannot listen for signals", &error, help)
}
