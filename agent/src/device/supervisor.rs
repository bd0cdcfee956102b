//! Supervises the worker process that runs one device: starts it, passes messages between it and
//! the controller, and tells the controller if the device is lost.

use std::convert::Infallible;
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

use super::queue::{Sender, queue};
use super::registry::ClaimedDevice;
use super::state::Agent;
use super::sticks::{PluggedStick, PresenceCheck, StickFinder};
use super::worker_process::WorkerProcess;
use crate::worker::pipe::{AgentEnd, Pipes};
use crate::worker::protocol::Order;
use crate::worker::replies::ReplyReader;

/// A stick resets when its runtime closes it, and then leaves the USB bus for up to this long.
const MAX_RESET_TIME: Duration = Duration::from_secs(15);
const RESET_POLL_INTERVAL: Duration = Duration::from_millis(100);
const UNPLUG_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// The queue of replies on their way to the controller. When it is full, the workers wait.
pub(super) type ReplyQueue = Sender<Result<v1::SessionReply, Status>>;

/// A session's handle to one worker. The supervising itself is a tokio task, which runs [`Relay`].
pub(super) struct Supervisor {
    /// Encoded orders (messages to the worker). When this queue is full, the controller waits.
    orders: Sender<Bytes>,
    shared: Arc<SharedState>,
    max_unanswered: usize,
    /// Dropping this sender stops the task.
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

#[derive(Default)]
struct SharedState {
    /// The number of samples that the worker has been sent, and has not answered.
    unanswered: AtomicUsize,
    /// Whether the agent awaits the worker's replies in a busy loop, which is quicker than sleep.
    is_polling: AtomicBool,
}

struct Relay {
    agent: Arc<Agent>,
    /// The device's index in its session, by which the controller knows it.
    slot: u32,
    claimed: ClaimedDevice, // The device, reserved for this session, and all that its worker needs.
    replies: ReplyQueue,
    shared: Arc<SharedState>,
    /// Checks that a USB stick stays plugged in. It holds `None` for other devices. It is set at
    /// the first answer, because until then a stick may leave the bus to load its firmware.
    presence: OnceLock<Option<PresenceCheck>>,
}

impl Supervisor {
    pub fn spawn(
        agent: Arc<Agent>,
        slot: u32,
        claimed: ClaimedDevice,
        setup: Setup,
        replies: ReplyQueue,
    ) -> Result<Self, Fault> {
        let (mut process, pipes) = WorkerProcess::start(&claimed.ready).map_err(|error| {
            let help = "check the agent's limits on processes and open files, and its TMPDIR";
            Fault::with_cause("cannot start a worker process", &error, help)
        })?;
        claimed.claim.set_worker_pid(process.id());
        let (orders, queued_orders) = queue();
        let (stop, stopped) = oneshot::channel();
        let shared = Arc::<SharedState>::default();
        let presence = OnceLock::new();
        let relay = Relay { agent, slot, claimed, replies, shared: Arc::clone(&shared), presence };
        let task = tokio::spawn(async move {
            let was_unplugged = tokio::select! {
                () = relay.run(&mut process, pipes, queued_orders) => relay.unplug_fault().is_some(),
                _ = stopped => false,
            };
            process.end().await;
            // An unplugged stick may never return, so the controller waits for it, not the agent.
            if !was_unplugged {
                relay.wait_for_stick_reset().await;
            }
        });
        // The device runs `in_flight * batch` samples, while as many again may be on the network.
        let max_unanswered = limits::MAX_UNANSWERED_SAMPLES + 2 * setup.in_flight * setup.batch;
        Ok(Self { orders, shared, max_unanswered, stop, task })
    }

    /// Counts samples that are about to be sent. It fails if too many would then be unanswered.
    pub fn try_add_in_flight(&self, samples: usize) -> Result<(), Status> {
        let before = self.shared.unanswered.fetch_add(samples, Ordering::Relaxed);
        if before + samples > self.max_unanswered {
            let subject = "unanswered samples for this device";
            let help = "wait for answers before sending more";
            return Err(limits::refusal(subject, self.max_unanswered, help));
        }
        Ok(())
    }

    /// Queues an encoded order. If the worker has died, it is dropped: `Relay` reports the death.
    pub async fn send(&self, frame: Bytes) {
        let bytes = frame.len();
        self.orders.send(frame, bytes).await;
    }

    pub async fn set_polling(&self, is_on: bool) {
        self.shared.is_polling.store(is_on, Ordering::Relaxed);
        self.send(Order::Polling(is_on).into_frame()).await;
    }

    pub fn stop(self) -> JoinHandle<()> {
        drop(self.stop);
        self.task
    }
}

impl Relay {
    /// Passes messages both ways until the device is lost, and then reports the loss.
    async fn run(
        &self,
        process: &mut WorkerProcess,
        pipes: Pipes<AgentEnd>,
        orders: impl Stream<Item = Bytes> + Unpin,
    ) {
        // Sticks that boot at the same time draw too much current and disturb each other's drivers.
        // So `boot_lock` is held from before the worker's first order until its first reply.
        let mut boot_lock = None;
        let mut sticks_before = Vec::new();
        if let Some(stick) = &self.claimed.ready.stick {
            boot_lock = Some(self.agent.stick_boot_lock.lock().await);
            sticks_before = self.sticks().list(stick.kind);
        }
        let mut reader = ReplyReader::new(pipes.replies);
        let forward_replies = async {
            let mut opened_stick = None;
            while let Ok((mut reply, bytes)) = reader.next(&self.shared.is_polling).await {
                match &mut reply {
                    Reply::Lost(fault) => return Some(std::mem::take(fault)),
                    Reply::Opened(opened) => opened_stick = self.add_links(opened, &sticks_before),
                    Reply::Answers(_) => {
                        self.presence.get_or_init(|| self.on_first_answer(opened_stick.take()));
                    }
                    Reply::Loaded(_) => {} // The samples are in the worker's memory.
                }
                boot_lock.take();
                self.forward_reply(reply, bytes, process).await;
            }
            None
        };
        let known_cause = tokio::select! {
            biased;
            never = forward_orders(orders, pipes.orders) => match never {},
            unplugged = self.check_until_unplugged(process) => Some(unplugged.into()),
            reported = forward_replies => reported,
        };
        drop(boot_lock);
        let fault = match known_cause {
            Some(fault) => fault,
            None => process.death_fault().await.into(),
        };
        tracing::warn!("a device is lost: {}", fault.message);
        self.forward_reply(Reply::Lost(fault), 0, process).await;
    }

    /// Queues a reply for the controller. `bytes` is the memory that the reply takes.
    async fn forward_reply(&self, mut reply: Reply, bytes: usize, process: &WorkerProcess) {
        match &mut reply {
            Reply::Answers(v1::Answers { answers }) => {
                self.shared.unanswered.fetch_sub(answers.len(), Ordering::Relaxed);
                let failures = answers.iter_mut().filter_map(|answer| answer.failure.as_mut());
                failures.for_each(|fault| process.append_printed_text(fault));
                let departed_ns = self.agent.clock.now().nanos(); // When they leave the agent.
                answers.iter_mut().for_each(|answer| answer.departed_ns = departed_ns);
            }
            Reply::Lost(fault) => process.append_printed_text(fault),
            // What the worker printed while it opened the device does not explain a later fault.
            Reply::Opened(_) => drop(process.take_output_tail()),
            Reply::Loaded(_) => {}
        }
        // If the controller has gone, the reply is dropped, and the session soon stops this task.
        let reply = v1::SessionReply { slot: self.slot, reply: Some(reply) };
        self.replies.send(Ok(reply), bytes).await;
    }

    fn on_first_answer(&self, stick: Option<PluggedStick>) -> Option<PresenceCheck> {
        if let Some(injected) = &self.claimed.ready.device.fault_schedule {
            injected.record_first_answer(); // An injected unplug is timed from this moment.
        }
        PresenceCheck::new(&self.agent.system_root, &stick?.link.port) // It reads `/sys`.
    }

    /// Returns only if the stick is unplugged. Its runtime may then hang, or fail every sample.
    async fn check_until_unplugged(&self, process: &WorkerProcess) -> Fault {
        loop {
            tokio::time::sleep(UNPLUG_CHECK_INTERVAL).await;
            process.limit_output(); // Discards what the worker has printed, if that is too much.
            if let Some(fault) = self.unplug_fault() {
                return fault;
            }
        }
    }

    fn unplug_fault(&self) -> Option<Fault> {
        self.presence.get()?.as_ref()?.check().err()
    }

    /// Keeps the device claimed until the stick is back on the bus, so that the next run finds it.
    async fn wait_for_stick_reset(&self) {
        let Some(stick) = &self.claimed.ready.stick else { return };
        let stick_is_back = async {
            while !self.sticks().can_open_again(stick) {
                tokio::time::sleep(RESET_POLL_INTERVAL).await;
            }
        };
        if tokio::time::timeout(MAX_RESET_TIME, stick_is_back).await.is_err() {
            tracing::warn!("{} has not come back after {MAX_RESET_TIME:?}", stick.name());
        }
    }

    /// Writes the device's link (port and speed) before and after its opening into `opened`.
    /// `before` lists the sticks from before the opening. Returns this device's stick as it is now.
    fn add_links(&self, opened: &mut v1::Opened, before: &[PluggedStick]) -> Option<PluggedStick> {
        let ready = &self.claimed.ready;
        opened.link_before = ready.link().map(Into::into);
        opened.link.clone_from(&opened.link_before);
        let stick = self.sticks().find_after_opening(ready.stick.as_ref()?, before);
        opened.link = stick.as_ref().map(|stick| stick.link.clone().into());
        stick
    }

    fn sticks(&self) -> &StickFinder {
        &self.agent.devices.sticks
    }
}

/// Writes each order to the worker, forever. A dead worker is noticed by the reader of its replies.
async fn forward_orders(
    mut orders: impl Stream<Item = Bytes> + Unpin,
    mut pipe: AgentEnd,
) -> Infallible {
    while let Some(frame) = orders.next().await {
        let _ = pipe.write_all(&frame).await;
    }
    std::future::pending().await
}
