//! The agent's side of a worker: starts it, carries its messages, and reports its loss.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio_stream::{Stream, StreamExt};
use tonic::Status;
use wattrig_proto::v1::session_reply::Reply;
use wattrig_proto::{limits, v1};
use wattrig_types::{Fault, Setup};

use super::Agent;
use super::catalog::Taken;
use super::process::Process;
use super::queue::{Sender, queue};
use super::session::Replies;
use super::sticks::{Plugged, Presence, Sticks};
use crate::worker::pipe::{AgentEnd, Pipes};
use crate::worker::protocol::Order;
use crate::worker::replies::Relay;

/// A stick that has been closed resets, and leaves the bus for up to this long.
const RESET_TIME: Duration = Duration::from_secs(15);
const RESET_POLL: Duration = Duration::from_millis(100);
const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Supervisor {
    /// Frames that wait for the worker's pipe. When it is full, the controller's stream waits.
    orders: Sender<Bytes>,
    shared: Arc<Shared>,
    most_owed: usize,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

#[derive(Default)]
struct Shared {
    /// The samples that the worker has yet to answer.
    owed: AtomicUsize,
    is_polling: AtomicBool,
}

struct Worker {
    agent: Arc<Agent>,
    slot: u32,
    taken: Taken,
    replies: Replies,
    shared: Arc<Shared>,
    /// A stick's, at its first answer. Until then it may come and go, as it loads its firmware.
    presence: OnceLock<Option<Presence>>,
}

impl Supervisor {
    pub fn spawn(
        agent: Arc<Agent>,
        slot: u32,
        taken: Taken,
        setup: Setup,
        replies: Replies,
    ) -> Result<Self, Fault> {
        let (mut process, pipes) = Process::start(&taken.ready).map_err(|error| {
            let help = "check the agent's limits on processes and open files, and its TMPDIR";
            Fault::caused("cannot start a worker process", &error, help)
        })?;
        taken.claim.note_worker(process.id());
        let ((orders, queued), (stop, stopped), shared) =
            (queue(), oneshot::channel(), Arc::default());
        let worker = Worker {
            agent,
            slot,
            taken,
            replies,
            shared: Arc::clone(&shared),
            presence: OnceLock::new(),
        };
        let task = tokio::spawn(async move {
            let has_left = tokio::select! {
                () = worker.carry(&mut process, pipes, queued) => worker.departure().is_some(),
                _ = stopped => false,
            };
            process.end().await;
            // One that has left by itself may be gone for good, which the controller waits out.
            if !has_left {
                worker.await_reset().await;
            }
        });
        let most_owed = limits::SAMPLES_OWED + 2 * setup.in_flight * setup.batch;
        Ok(Self { orders, shared, most_owed, stop, task })
    }

    /// Call it before sending so many tasks.
    pub fn owe(&self, tasks: usize) -> Result<(), Status> {
        if self.shared.owed.fetch_add(tasks, Ordering::Relaxed) + tasks > self.most_owed {
            let help = "wait for answers before sending more";
            return Err(limits::refusal(
                "unanswered samples for this device",
                self.most_owed,
                help,
            ));
        }
        Ok(())
    }

    /// An order to a dead worker is dropped: the controller has been told that it is lost.
    pub async fn send(&self, frame: Bytes) {
        let bytes = frame.len();
        self.orders.send(frame, bytes).await;
    }

    pub async fn set_polling(&self, is_on: bool) {
        self.shared.is_polling.store(is_on, Ordering::Relaxed);
        self.send(Order::Polling(is_on).into_frame()).await;
    }

    /// The task ends when the device is free again.
    pub fn stop(self) -> JoinHandle<()> {
        drop(self.stop);
        self.task
    }
}

impl Worker {
    /// Carries messages both ways until the device is lost.
    async fn carry(
        &self,
        process: &mut Process,
        pipes: Pipes<AgentEnd>,
        orders: impl Stream<Item = Bytes> + Unpin,
    ) {
        // Sticks that load their firmware together draw too much, and upset each other's drivers.
        // The worker waits meanwhile, for its first order.
        let (mut turn, earlier) = match &self.taken.ready.plugged {
            Some(plugged) => {
                (Some(self.agent.boot_turn.lock().await), self.sticks().of(plugged.stick))
            }
            None => (None, Vec::new()),
        };
        let mut replies = Relay::new(pipes.replies);
        let is_polling = || self.shared.is_polling.load(Ordering::Relaxed);
        let relay = async {
            let mut booted = None;
            while let Ok((mut reply, bytes)) = replies.next(is_polling).await {
                match &mut reply {
                    Reply::Lost(fault) => return Some(std::mem::take(fault)),
                    Reply::Opened(opened) => booted = self.add_links(opened, &earlier),
                    Reply::Answers(_) => {
                        _ = self.presence.get_or_init(|| self.begin(booted.take()))
                    }
                    Reply::Loaded(_) => {}
                }
                turn.take();
                self.reply(reply, bytes, process).await;
            }
            None
        };
        let last_words = tokio::select! {
            biased;
            never = deliver(orders, pipes.orders) => match never {},
            departure = self.watch(process) => Some(departure.into()),
            last_words = relay => last_words,
        };
        drop(turn);
        let fault = match last_words {
            Some(fault) => fault,
            None => process.cause_of_death().await.into(),
        };
        tracing::warn!("a device is lost: {}", fault.message);
        self.reply(Reply::Lost(fault), 0, process).await;
    }

    async fn reply(&self, mut reply: Reply, bytes: usize, process: &Process) {
        match &mut reply {
            Reply::Answers(v1::Answers { answers }) => {
                self.shared.owed.fetch_sub(answers.len(), Ordering::Relaxed);
                let failures = answers.iter_mut().filter_map(|answer| answer.failure.as_mut());
                failures.for_each(|fault| process.quote(fault));
                let departed_ns = self.agent.clock.now().nanos();
                answers.iter_mut().for_each(|answer| answer.departed_ns = departed_ns);
            }
            Reply::Lost(fault) => process.quote(fault),
            // What it printed while it opened explains no later fault.
            Reply::Opened(_) => drop(process.take_printed()),
            Reply::Loaded(_) => {}
        }
        // If the controller has gone, the session is about to stop us.
        self.replies
            .send(Ok(v1::SessionReply { slot: self.slot, reply: Some(reply) }), bytes)
            .await;
    }

    /// At its first answer.
    fn begin(&self, booted: Option<Plugged>) -> Option<Presence> {
        self.taken.ready.device.mishap.iter().for_each(|mishap| mishap.note_answer());
        self.sticks().presence(&booted?)
    }

    /// Ends if its stick leaves. Its runtime might hang then, or fail sample after sample.
    async fn watch(&self, process: &Process) -> Fault {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            process.limit_printed();
            if let Some(fault) = self.departure() {
                return fault;
            }
        }
    }

    fn departure(&self) -> Option<Fault> {
        self.presence.get()?.as_ref()?.check().err()
    }

    /// Keeps the device until the stick is back, so that the next run finds it.
    async fn await_reset(&self) {
        let Some(plugged) = &self.taken.ready.plugged else { return };
        let back = async {
            let find = || self.sticks().find(plugged.stick, Some(plugged.socket()));
            while find().and_then(|now| self.sticks().check(&now)).is_err() {
                tokio::time::sleep(RESET_POLL).await;
            }
        };
        if tokio::time::timeout(RESET_TIME, back).await.is_err() {
            tracing::warn!("{} has not come back after {RESET_TIME:?}", plugged.name());
        }
    }

    /// Returns the stick as it is now.
    fn add_links(&self, opened: &mut v1::Opened, earlier: &[Plugged]) -> Option<Plugged> {
        let ready = &self.taken.ready;
        opened.link_before = ready.link().map(Into::into);
        opened.link.clone_from(&opened.link_before);
        let now = self.sticks().after_opening(ready.plugged.as_ref()?, earlier);
        opened.link = now.as_ref().map(|now| now.link.clone().into());
        now
    }

    fn sticks(&self) -> &Sticks {
        &self.agent.catalog.sticks
    }
}

/// Never ends: if the worker has died, the reading side is the one that finds out why.
async fn deliver(
    mut orders: impl Stream<Item = Bytes> + Unpin,
    mut pipe: AgentEnd,
) -> std::convert::Infallible {
    while let Some(frame) = orders.next().await {
        let _ = pipe.write_all(&frame).await;
    }
    std::future::pending().await
}
