//! Ctrl-C and SIGTERM. A thread of its own hears them, whatever the command is busy with.

use std::sync::{LazyLock, Mutex, Once, mpsc};
use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;
use wattrig_types::Fault;

use crate::{Exit, terminal};

/// How long a command that waits in [`stopped`] has to tidy up.
const GRACE: Duration = Duration::from_millis(500);
const FAREWELL_TIMEOUT: Duration = Duration::from_millis(250);

type Farewell = Box<dyn Fn() -> Option<String> + Send>;

static STOP: LazyLock<watch::Sender<Option<Exit>>> = LazyLock::new(watch::Sender::default);
static FAREWELL: Mutex<Option<Farewell>> = Mutex::new(None);

/// Both signals. It must be made within a runtime.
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

/// From now on, either signal ends the process within a second. That is safe at any moment, since a
/// results folder is made to outlast a kill.
pub fn end_process_on_signal() -> Result<(), Fault> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build();
    let runtime = runtime.map_err(cannot_listen)?;
    let mut signals = runtime.block_on(async { StopSignals::listen() })?;
    let thread = std::thread::Builder::new().name("signals".into());
    let started = thread.spawn(move || end_process(runtime.block_on(signals.next())));
    started.map(drop).map_err(cannot_listen)
}

fn end_process(exit: Exit) {
    let is_awaited = STOP.receiver_count() > 0;
    STOP.send_replace(Some(exit));
    if is_awaited {
        std::thread::sleep(GRACE);
    }
    // Standard error may be a pipe that nobody reads, so another thread does the writing.
    let (said, has_said) = mpsc::channel();
    let _ = std::thread::Builder::new().spawn(move || {
        say_farewell();
        said.send(())
    });
    let _ = has_said.recv_timeout(FAREWELL_TIMEOUT);
    std::process::exit(exit as i32);
}

/// Ends at either signal.
pub async fn stopped() -> Exit {
    let mut stop = STOP.subscribe();
    let exit = *stop.wait_for(Option::is_some).await.expect("the sender is static");
    exit.expect("it was waited for")
}

/// `farewell` gives the way on after a stop, if there is one.
pub fn set_farewell(farewell: impl Fn() -> Option<String> + Send + 'static) {
    *FAREWELL.lock().expect("no holder panics") = Some(Box::new(farewell));
}

/// Says that the command has stopped, unless that has been said.
pub fn say_farewell() {
    static SAID: Once = Once::new();
    SAID.call_once(|| {
        let farewell = FAREWELL.lock().expect("no holder panics");
        let words = farewell.as_ref().and_then(|farewell| farewell());
        terminal::note(words.as_deref().unwrap_or("stopped"));
    });
}

fn cannot_listen(error: std::io::Error) -> Fault {
    let help = "raise this user's limits on open files and threads";
    Fault::caused("cannot listen for signals", &error, help)
}
