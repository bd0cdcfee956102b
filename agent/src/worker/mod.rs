//! The worker: a child process of the device agent that uses one device. Vendors' libraries are
//! loaded only in workers, so if a library aborts, one run fails but the agent continues.

mod assignment;
mod batch_runner;
mod cached_files;
mod inbox;
pub(crate) mod pipe;
pub mod protocol;
pub(crate) mod replies;
pub mod watchdog;

use std::io;
use std::os::fd::AsFd;
use std::sync::Mutex;
use std::time::Duration;

pub use assignment::DeviceToOpen;
use batch_runner::BatchRunner;
use inbox::Inbox;
use pipe::Pipes;
use protocol::{Order, Start, path_from_bytes, read_order};
use replies::Outbox;
use rustix::process::{Signal, set_parent_process_death_signal};
use wattrig_proto::v1::session_reply::Reply;
use wattrig_proto::{Clock, v1};
use wattrig_sut::Backend;
use wattrig_types::Fault;

/// The argument with which the agent starts a worker. The executable must then call [`run`].
pub const COMMAND: &str = "worker";

type OpenBackend = fn(&DeviceToOpen) -> Result<Box<dyn Backend>, Fault>;

/// An open device. It has a backend for each call that may be in progress at once.
struct OpenDevice {
    first_backend: Box<dyn Backend>,
    other_backends: Vec<Box<dyn Backend + Send>>,
    batch: usize, // The most samples in one call.
}

/// Gets two pipes through standard input, a socket. They carry orders and replies until they close.
pub fn run(open: OpenBackend) -> Result<(), Fault> {
    let help = "only `wattrig agent` starts workers";
    serve(open).map_err(|error| Fault::with_cause("the worker lost its agent", &error, help))
}

fn serve(open: OpenBackend) -> io::Result<()> {
    configure_process()?;
    let Pipes { mut orders, replies } = pipe::accept(io::stdin().as_fd().try_clone_to_owned()?)?;
    let outbox = &Outbox(Mutex::new(replies));
    let Order::Start(start) = read_order(&mut orders)? else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let OpenDevice { mut first_backend, other_backends, batch } = match open_device(&start, open) {
        Ok(device) => device,
        Err(fault) => return outbox.send(Reply::Lost(fault.into())), // The device is unusable.
    };
    let opened = v1::Opened { runtime: first_backend.describe(), ..Default::default() };
    outbox.send(Reply::Opened(opened))?;

    let cache_dir = path_from_bytes(&start.cache_dir); // Limited to `start.cache_bytes`.
    let inbox = &Mutex::new(Inbox::new(orders, cache_dir, start.cache_bytes));
    // The agent adds the same offset to its clock. It is 0, except to simulate another host.
    let clock = Clock::ahead_by(Duration::from_nanos(start.clock_offset_ns));
    // Each thread ends when the pipes close. Dropping the last backend closes the device.
    std::thread::scope(|threads| {
        for mut backend in other_backends {
            let runner = BatchRunner::new(batch, clock);
            threads.spawn(move || answer_tasks(&mut *backend, runner, inbox, outbox));
        }
        answer_tasks(&mut *first_backend, BatchRunner::new(batch, clock), inbox, outbox)
    })
}

fn configure_process() -> io::Result<()> {
    // A worker that is stuck in its runtime would never notice that its agent has died.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    // If memory runs out, the kernel should kill a worker and not its agent. This needs /proc.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    // If only the panicking thread ended, the controller would wait forever for its answers.
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print_panic(panic);
        std::process::abort();
    }));
    Ok(())
}

fn open_device(start: &Start, open: OpenBackend) -> Result<OpenDevice, Fault> {
    let to_open = DeviceToOpen::new(start)?;
    let mut first_backend = open(&to_open)?;
    let mut other_backends = Vec::new();
    for _ in 1..to_open.setup.in_flight {
        other_backends.push(first_backend.another_request()?); // A new backend, for the same model.
    }
    Ok(OpenDevice { first_backend, other_backends, batch: to_open.setup.batch })
}

fn answer_tasks(
    backend: &mut dyn Backend,
    mut runner: BatchRunner,
    inbox: &Mutex<Inbox>,
    outbox: &Outbox,
) -> io::Result<()> {
    let mut tasks = Vec::new();
    let mut answers = Vec::new();
    let mut encoded_answers = Vec::new();
    loop {
        inbox.lock().expect("a panic aborts").take(runner.batch_size, &mut tasks, outbox)?;
        runner.run(backend, &tasks, &mut answers);
        if let Some(fault) = &answers[0].failure // A failed call fails all its answers.
            && backend.is_lost()
        {
            return outbox.send(Reply::Lost(fault.clone()));
        }
        outbox.send_answers(&mut answers, &mut encoded_answers)?;
        tasks.clear();
    }
}
