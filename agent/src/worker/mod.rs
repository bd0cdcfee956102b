//! The process that runs one device. Vendor libraries are loaded here and nowhere else, so that
//! one that aborts costs a run, and not the agent.

mod call;
mod files;
mod inbox;
pub mod keeper;
mod open;
pub(crate) mod pipe;
pub mod protocol;
pub(crate) mod replies;

use std::io;
use std::os::fd::AsFd;
use std::sync::Mutex;
use std::time::Duration;

use call::Caller;
use inbox::Inbox;
pub use open::Assignment;
use pipe::Pipes;
use protocol::{Order, path_from_bytes, read_order};
use replies::Outbox;
use rustix::process::{Signal, set_parent_process_death_signal};
use wattrig_proto::v1::session_reply::Reply;
use wattrig_proto::{Clock, v1};
use wattrig_sut::Backend;
use wattrig_types::Fault;

/// The argument with which the agent starts a worker, to have it call [`run`].
pub const COMMAND: &str = "worker";

/// Serves the agent whose pipes come on standard input, until the agent closes them.
pub fn run(open: impl FnOnce(&Assignment) -> Result<Box<dyn Backend>, Fault>) -> Result<(), Fault> {
    serve(open).map_err(|error| {
        Fault::caused("the worker lost its agent", &error, "only `wattrig agent` starts workers")
    })
}

fn serve(open: impl FnOnce(&Assignment) -> Result<Box<dyn Backend>, Fault>) -> io::Result<()> {
    // A worker that is stuck in its runtime would never notice its pipes close.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    // Out of memory, the kernel should end a worker and not its agent. Without /proc it may not.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    // If one request's thread died alone, its tasks would be waited for in vain.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
    let Pipes { mut orders, replies } = pipe::accept(io::stdin().as_fd().try_clone_to_owned()?)?;
    let outbox = Outbox(Mutex::new(replies));

    let Order::Start(start) = read_order(&mut orders)? else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let opened = Assignment::new(&start).and_then(|assignment| {
        let mut first = open(&assignment)?;
        let others: Result<Vec<_>, _> =
            (1..assignment.setup.in_flight).map(|_| first.another_request()).collect();
        Ok((first, others?, assignment.setup.batch))
    });
    let (mut first, others, batch) = match opened {
        Ok(opened) => opened,
        Err(fault) => return outbox.send(Reply::Lost(fault.into())),
    };
    outbox.send(Reply::Opened(v1::Opened { runtime: first.describe(), ..Default::default() }))?;

    let inbox =
        Mutex::new(Inbox::new(orders, path_from_bytes(&start.cache_dir), start.cache_bytes));
    let clock = Clock::ahead_by(Duration::from_nanos(start.clock_offset_ns));
    let work = |backend: &mut dyn Backend| -> io::Result<()> {
        let mut caller = Caller::new(batch, clock);
        let (mut tasks, mut answers, mut scratch) = Default::default();
        loop {
            inbox.lock().expect("no holder panics").take(batch, &mut tasks, &outbox)?;
            caller.answer(backend, &tasks, &mut answers);
            if let Some(fault) = answers[0].failure.as_ref().filter(|_| backend.is_lost()) {
                return outbox.send(Reply::Lost(fault.clone()));
            }
            outbox.answer(&mut answers, &mut scratch)?;
            tasks.clear();
        }
    };
    // Each ends when the pipes close. Dropping the last of them closes the device.
    std::thread::scope(|threads| {
        for mut backend in others {
            threads.spawn(move || work(&mut *backend));
        }
        work(&mut *first)
    })
}
