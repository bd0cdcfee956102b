//! The driver: it performs a load's steps on a session, and stamps what comes back.

mod dispatch;
mod inputs;
mod load;
mod pulse;
mod timer;
mod wait_strategy;

use std::ops::Range;
use std::time::Duration;

use dispatch::{DeviceQueue, Dispatcher, SentTask};
pub(crate) use inputs::Inputs;
pub use load::{Load, LoadSize, LoadStep, PendingQuery};
pub(crate) use load::{ScenarioLoad, UntimedLoad};
pub(crate) use pulse::{Pulse, PulsedDevice};
use timer::PreciseTimer;
use tokio::time::MissedTickBehavior;
use wait_strategy::WaitStrategy;
use wattrig_proto::{Clock, SILENCE, WireError, v1};
use wattrig_types::{ControllerClock, Fault, Setup, Stamp};

use crate::plan::Cell;
use crate::progress::Progress;
use crate::run::session::Session;

/// How often progress is reported and silent devices are looked for.
const TICK: Duration = Duration::from_millis(200);
/// After this many overdue queries, answers get a turn.
const MAX_ISSUED_AT_ONCE: usize = 1024;
/// A Server run this far behind is hopeless, and would go on to fill the memory.
const MAX_OPEN_QUERIES: usize = 100_000;

pub(crate) struct Driver {
    pub session: Session,
    /// Each variant's.
    pub inputs: Vec<Inputs>,
    /// A load was abandoned because the target could not keep up with it.
    pub overloaded: bool,
    dispatcher: Dispatcher,
    outboxes: Vec<Outbox>,
    timer: PreciseTimer,
    wait_strategy: WaitStrategy,
    clock: Clock<ControllerClock>,
    timeout: Duration,
    progress: Progress,
}

/// A device's next message, as it fills.
struct Outbox {
    variant: usize,
    tasks: Vec<v1::Task>,
    room: usize,
}

/// An answered sample. The task's times count from `start`, as `completed` does.
pub(crate) struct AnsweredTask {
    pub task: SentTask,
    pub answer: v1::Answer,
    pub start: Stamp<ControllerClock>,
    pub completed: Duration,
}

/// What one call of [`Driver::drive`] is to do, and how far it has got.
pub(crate) struct LoadRun<'a> {
    name: &'static str,
    load: &'a mut dyn Load,
    /// Says for each sample whether its outputs are wanted.
    outputs: Option<&'a mut dyn Iterator<Item = bool>>,
    issued: u64,
    answered: u64,
    last_scheduled: Duration,
}

impl<'a> LoadRun<'a> {
    pub fn new(name: &'static str, load: &'a mut dyn Load) -> Self {
        Self { name, load, outputs: None, issued: 0, answered: 0, last_scheduled: Duration::ZERO }
    }

    pub fn returning_outputs(self, outputs: Option<&'a mut dyn Iterator<Item = bool>>) -> Self {
        Self { outputs, ..self }
    }

    fn share_done(&self, now: Duration) -> f64 {
        let LoadSize { duration, samples } = self.load.min_size();
        let by_count = self.answered as f64 / samples.max(self.issued).max(1) as f64;
        by_count.min(now.div_duration_f64(duration))
    }
}

impl Driver {
    pub fn new(session: Session, cell: &Cell, progress: Progress) -> Result<Self, Fault> {
        let inputs = cell
            .variants
            .all
            .iter()
            .map(|v| Inputs::new(cell.params.delivery, v.data().sample_bytes));
        let inputs: Vec<Inputs> = inputs.collect();
        let device = |(&variant, &setup): (&usize, &Setup)| {
            let room = inputs[variant].per_message(setup.batch);
            (
                DeviceQueue::new(setup, inputs[variant].window()),
                Outbox { variant, tasks: Vec::new(), room },
            )
        };
        let (queues, outboxes) =
            cell.variants.of_device.iter().zip(&cell.setups).map(device).unzip();
        let timer = PreciseTimer::new().map_err(timer_fault)?;
        Ok(Self {
            outboxes,
            session,
            inputs,
            overloaded: false,
            dispatcher: Dispatcher::new(queues),
            timer,
            wait_strategy: WaitStrategy::of(cell),
            clock: Clock::system(),
            timeout: cell.params.timeout.0,
            progress,
        })
    }

    /// Runs a load to its end, and returns the span from its start to its last answer.
    pub async fn drive(
        &mut self,
        drive: LoadRun<'_>,
        take: impl FnMut(AnsweredTask) -> Result<(), Fault>,
    ) -> Result<Range<Stamp<ControllerClock>>, Fault> {
        if self.wait_strategy != WaitStrategy::Polling {
            return self.perform(drive, take).await;
        }
        // Only under load, so that an idle phase is idle.
        self.session.set_polling(true);
        let outcome = self.perform(drive, take).await;
        self.session.set_polling(false);
        outcome
    }

    async fn perform(
        &mut self,
        mut drive: LoadRun<'_>,
        mut take: impl FnMut(AnsweredTask) -> Result<(), Fault>,
    ) -> Result<Range<Stamp<ControllerClock>>, Fault> {
        self.progress.step(drive.name, 0.0, Duration::ZERO);
        let mut tick = tokio::time::interval_at(tokio::time::Instant::now() + TICK, TICK);
        tick.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let (clock, start) = (self.clock, self.clock.now());
        let now = || clock.now().since(start);
        let (mut last_answer, mut last_tick) = (Duration::ZERO, Duration::ZERO);
        loop {
            let wake = match self.issue(&mut drive, now) {
                LoadStep::Done => {
                    return self
                        .check_awake(now() - last_tick)
                        .map(|()| start..start + last_answer);
                }
                LoadStep::GiveUp(fault) => {
                    self.check_awake(now() - last_tick)?;
                    self.await_signs_of_life().await?;
                    self.overloaded = true;
                    return Err(fault);
                }
                LoadStep::WakeAt(time) => Some(time),
                LoadStep::Issue(_) | LoadStep::AwaitCompletion => None,
            };
            let next_query = wake.map(|time| drive.last_scheduled..time);
            let wait =
                self.wait_strategy.wait(now(), next_query, self.dispatcher.expected_completion());
            tokio::select! {
                biased;
                _ = tick.tick() => {
                    let before = std::mem::replace(&mut last_tick, now());
                    self.check_awake(last_tick - before)?;
                    self.check(&drive, last_tick)?;
                }
                answers = self.session.answers() => {
                    last_answer = now();
                    let (device, answers) = answers
                        .map_err(|lost| self.check_awake(last_answer - last_tick).err().unwrap_or(lost))?;
                    for answer in answers {
                        let task = self.settle(&mut drive, device, &answer, last_answer)?;
                        take(AnsweredTask { task, answer, start, completed: last_answer })?;
                    }
                }
                rung = self.timer.keep(wait, start) => rung.map_err(timer_fault)?,
            }
        }
    }

    /// Sends all that is due, and returns the load's first step that is not to issue.
    fn issue(&mut self, drive: &mut LoadRun, now: impl Fn() -> Duration) -> LoadStep {
        let mut next = LoadStep::WakeAt(Duration::ZERO);
        for _ in 0..MAX_ISSUED_AT_ONCE {
            match drive.load.poll(now()) {
                LoadStep::Issue(pending) => {
                    drive.issued += pending.samples.len() as u64;
                    drive.last_scheduled = pending.scheduled;
                    self.dispatcher.enqueue(pending);
                }
                other => {
                    next = other;
                    break;
                }
            }
        }
        if self.dispatcher.open_queries() > MAX_OPEN_QUERIES {
            let message = format!("the target has fallen {MAX_OPEN_QUERIES} queries behind");
            return LoadStep::GiveUp(Fault::new(
                message,
                "lower `target_qps`; --mode peak finds what it can take",
            ));
        }

        self.send(drive, now());
        next
    }

    fn send(&mut self, drive: &mut LoadRun, now: Duration) {
        while let Some(SentTask { sample, index, device, .. }) = self.dispatcher.assign(now) {
            let return_outputs = drive.outputs.as_mut().and_then(Iterator::next) == Some(true);
            let Outbox { variant, tasks, room } = &mut self.outboxes[device];
            let input = Some(self.inputs[*variant].of(index));
            tasks.push(v1::Task { id: sample, input, return_outputs });
            if tasks.len() >= *room {
                self.session.run(device, std::mem::take(tasks));
            }
        }
        for (device, Outbox { tasks, .. }) in self.outboxes.iter_mut().enumerate() {
            if !tasks.is_empty() {
                self.session.run(device, std::mem::take(tasks));
            }
        }
    }

    fn settle(
        &mut self,
        drive: &mut LoadRun,
        device: usize,
        answer: &v1::Answer,
        now: Duration,
    ) -> Result<SentTask, Fault> {
        let settled = self.dispatcher.settle(device, answer, now);
        let (task, completes_query) = settled.ok_or(WireError::Missing("sample for its answer"))?;
        drive.answered += 1;
        if completes_query {
            drive.load.complete(now.saturating_sub(task.scheduled));
        }
        Ok(task)
    }

    /// A device that hangs, or whose link is cut, also falls behind, and says nothing of its load.
    async fn await_signs_of_life(&mut self) -> Result<(), Fault> {
        let deadline = tokio::time::Instant::now() + self.timeout;
        let mut silent = Vec::from_iter(self.dispatcher.owing());
        while let Some(&device) = silent.first() {
            let answers = tokio::time::timeout_at(deadline, self.session.answers()).await;
            let (alive, _) = answers.map_err(|_| self.silence_of(device))??;
            silent.retain(|&device| device != alive);
        }
        Ok(())
    }

    /// A controller that was stopped, or whose host stood still, must not blame a device.
    fn check_awake(&self, since_tick: Duration) -> Result<(), Fault> {
        // After `SILENCE` its agents have hung up.
        if since_tick <= self.timeout.min(SILENCE) + TICK {
            return Ok(());
        }
        Err(Fault::new(
            format!("the controller stood still for {since_tick:.1?}"),
            "keep its host from sleeping or swapping, and do not suspend it in mid-run",
        ))
    }

    fn check(&self, drive: &LoadRun, now: Duration) -> Result<(), Fault> {
        self.progress.step(drive.name, drive.share_done(now), now);
        let overdue = self.dispatcher.overdue(now, self.timeout);
        overdue.map_or(Ok(()), |device| Err(self.silence_of(device)))
    }

    fn silence_of(&self, device: usize) -> Fault {
        let name = &self.session.names[device];
        Fault::new(
            format!("the device `{name}` gave no answer in {:?}", self.timeout),
            "check the device and its host; if one sample can take that long, raise `timeout`",
        )
    }
}

/// There is no point in timing a model that does not run.
pub(crate) fn require_success(answered: &AnsweredTask, cell: &Cell) -> Result<(), Fault> {
    let Some(fault) = &answered.answer.failure else { return Ok(()) };
    let (device, model) = (
        &cell.target.devices[answered.task.device].name,
        &cell.variants.on(answered.task.device).record.name,
    );
    Err(Fault::from(fault.clone()).within(format!("device `{device}`, running {model}")))
}

fn timer_fault(error: std::io::Error) -> Fault {
    Fault::caused("cannot set a timer", &error, "raise this user's limit on open files")
}
