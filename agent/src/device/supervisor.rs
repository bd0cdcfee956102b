//! The agent's side of a worker process: starts it, carries its messages, and reports its death.

use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;

use prost::Message;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_stream::StreamExt;
use tokio_util::codec::LengthDelimitedCodec;
use wattrig_proto::v1::session_reply::Reply;
use wattrig_proto::{Clock, MAX_MESSAGE_BYTES, v1};
use wattrig_types::{AgentClock, Fault};

use super::catalog::Lease;
use super::session::Replies;
use crate::worker::protocol::{Envelope, Order, frame};

/// Orders that wait for the worker's socket. When it is full, the controller's stream waits.
const ORDER_QUEUE: usize = 8192;
/// How much of what the runtime printed goes into a fault.
const QUOTED_BYTES: u64 = 1000;

pub(super) struct Supervisor {
    orders: mpsc::Sender<Order>,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

struct Worker {
    slot: u32,
    clock: Clock<AgentClock>,
    replies: Replies,
    /// The worker's standard output and error. Runtimes explain their failures only there.
    printed: File,
}

impl Supervisor {
    pub fn spawn(
        slot: u32,
        lease: Lease,
        clock: Clock<AgentClock>,
        replies: Replies,
    ) -> Result<Self, Fault> {
        let (child, socket, printed) = start_process().map_err(|error| {
            let help = "check the agent's limits on processes and open files, and its TMPDIR";
            Fault::caused("cannot start a worker process", &error, help)
        })?;
        let (orders, queue) = mpsc::channel(ORDER_QUEUE);
        let (stop, stopped) = oneshot::channel();
        let worker = Worker { slot, clock, replies, printed };
        let task = tokio::spawn(async move {
            let mut child = child;
            tokio::select! {
                () = worker.carry(&mut child, socket, queue) => {}
                _ = stopped => {}
            }
            // It may be stuck inside its runtime, so it is not asked.
            let _ = child.kill().await;
            drop(lease);
        });
        Ok(Self { orders, stop, task })
    }

    /// An order to a dead worker is dropped: the controller has been told that it is lost.
    pub async fn send(&self, order: Order) {
        let _ = self.orders.send(order).await;
    }

    pub async fn stop(self) {
        drop(self.stop);
        let _ = self.task.await;
    }
}

/// Messages travel on a socket in place of standard input, where no library's printing can mix in.
fn start_process() -> io::Result<(Child, UnixStream, File)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    let printed = tempfile::tempfile()?;
    // After an upgrade our own file is gone, but the kernel still has it, and the two must match.
    let program = std::env::current_exe().ok().filter(|path| path.exists());
    let child = Command::new(program.unwrap_or("/proc/self/exe".into()))
        .arg(crate::worker::COMMAND)
        .stdin(OwnedFd::from(theirs))
        .stdout(printed.try_clone()?)
        .stderr(printed.try_clone()?)
        .kill_on_drop(true)
        .spawn()?;
    ours.set_nonblocking(true)?;
    Ok((child, UnixStream::from_std(ours)?, printed))
}

impl Worker {
    /// Carries messages both ways until the device is lost.
    async fn carry(&self, child: &mut Child, mut socket: UnixStream, queue: mpsc::Receiver<Order>) {
        let (from_worker, to_worker) = socket.split();
        let mut frames = LengthDelimitedCodec::builder()
            .max_frame_length(MAX_MESSAGE_BYTES)
            .new_read(from_worker);
        let relay = async {
            while let Some(Ok(frame)) = frames.next().await {
                match v1::SessionReply::decode(frame).ok()?.reply? {
                    Reply::Lost(fault) => return Some(fault),
                    reply => self.reply(reply).await,
                }
            }
            None
        };
        let last_words = tokio::select! {
            last_words = relay => last_words,
            never = deliver(queue, to_worker) => match never {},
        };
        let fault = match last_words {
            Some(fault) => fault,
            None => cause_of_death(child).await.into(),
        };
        tracing::warn!("a device is lost: {}", fault.message);
        self.reply(Reply::Lost(fault)).await;
    }

    async fn reply(&self, mut reply: Reply) {
        match &mut reply {
            Reply::Answers(v1::Answers { answers }) => {
                for answer in answers {
                    answer.failure.iter_mut().for_each(|fault| self.quote_runtime(fault));
                    answer.departed_ns = self.clock.now().nanos();
                }
            }
            Reply::Lost(fault) => self.quote_runtime(fault),
            Reply::Opened(_) | Reply::Loaded(_) => {}
        }
        let reply = v1::SessionReply { slot: self.slot, reply: Some(reply) };
        // If the controller has gone, the session is about to stop us.
        let _ = self.replies.send(Ok(reply)).await;
    }

    fn quote_runtime(&self, fault: &mut v1::Fault) {
        let printed = self.take_printed().unwrap_or_default();
        for line in printed.lines().filter(|line| !line.starts_with("INFO") && !line.is_empty()) {
            fault.message = format!("{}\n  | {line}", fault.message);
        }
    }

    fn take_printed(&self) -> io::Result<String> {
        let length = self.printed.metadata()?.len();
        let mut tail = vec![0; length.min(QUOTED_BYTES) as usize];
        self.printed.read_exact_at(&mut tail, length.saturating_sub(QUOTED_BYTES))?;
        self.printed.set_len(0)?;
        (&self.printed).rewind()?;
        Ok(String::from_utf8_lossy(&tail).into())
    }
}

/// Never ends: if the worker has died, the reading side is the one that finds out why.
async fn deliver(
    mut queue: mpsc::Receiver<Order>,
    mut socket: impl AsyncWrite + Unpin,
) -> std::convert::Infallible {
    while let Some(order) = queue.recv().await {
        let _ = socket.write_all(&frame(&Envelope { order: Some(order) })).await;
    }
    std::future::pending().await
}

async fn cause_of_death(child: &mut Child) -> Fault {
    // A process that has closed its socket by dying keeps the status that it died with.
    let _ = child.start_kill();
    let status = child.wait().await.map_or_else(|error| error.to_string(), |s| s.to_string());
    Fault::new(
        format!("its worker process died ({status})"),
        "check that the model is whole and that the host has memory to spare, then run again",
    )
}
