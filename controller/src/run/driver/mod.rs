//! The driver asks a [`Load`] for queries, sends their samples to the devices when they are due,
//! and notes the time at which each answer arrives. Its own delays add to every query's latency.

mod dispatch;
mod inputs;
mod late_queries;
mod load;
mod pulse;
mod timer;
mod wait_strategy;

use std::ops::Range;
use std::time::Duration;

use dispatch::{DeviceQueue, Dispatcher, SentTask};
pub(crate) use inputs::Inputs;
pub(crate) use late_queries::LateQueryCounter;
pub use load::{Load, LoadAction, LoadSize, PendingQuery};
pub(crate) use load::{SampleCycle, ScenarioLoad, UntimedLoad};
pub(crate) use pulse::{Pulse, PulsedDevice};
use timer::PreciseTimer;
use tokio::time::MissedTickBehavior;
use wait_strategy::WaitStrategy;
use wattrig_proto::{Clock, DEAD_PEER_TIMEOUT, WireError, v1};
use wattrig_types::{ControllerClock, Fault, Stamp};

use crate::plan::Cell;
use crate::progress::Progress;
use crate::run::session::Session;

/// At this interval, the driver reports progress and checks for devices that stopped answering.
const CHECK_INTERVAL: Duration = Duration::from_millis(200);
/// After it has issued this many queries in a row, the driver checks for answers.
const MAX_ISSUED_AT_ONCE: usize = 1024;
/// With more unanswered queries, the target cannot catch up, and the queue would fill the memory.
const MAX_OPEN_QUERIES: usize = 100_000;

pub(crate) type TimeSpan = Range<Stamp<ControllerClock>>;

pub(crate) struct Driver {
    pub session: Session,
    /// For each model variant, what tasks carry: a sample or its index, as the key `delivery` says.
    pub inputs: Vec<Inputs>,
    /// Whether a load was abandoned because the devices could not keep up with it.
    pub overloaded: bool,
    dispatcher: Dispatcher,
    messages: Vec<NextMessage>,
    timer: PreciseTimer,
    wait_strategy: WaitStrategy,
    clock: Clock<ControllerClock>,
    /// The longest time that the driver waits for an answer from a device that has work.
    answer_timeout: Duration,
    progress: Progress,
}

/// The tasks that will go to one device in one message.
struct NextMessage {
    /// The variant that the device runs, as an index into [`Driver::inputs`].
    variant: usize,
    tasks: Vec<v1::Task>,
    max_tasks: usize,
}

pub(crate) struct AnsweredTask {
    pub task: SentTask,
    pub answer: v1::Answer,
    /// When the load started. `completed` and the times in `task` count from here.
    pub start: Stamp<ControllerClock>,
    pub completed: Duration,
}

/// A load for [`Driver::drive`], and its progress.
pub(crate) struct ActiveLoad<'a> {
    /// The name that the progress bar shows.
    step_name: &'static str,
    load: &'a mut dyn Load,
    /// Says for each sample in turn whether the device must return its outputs. `None` means never.
    pub wants_outputs: Option<&'a mut dyn Iterator<Item = bool>>,
    samples_issued: u64,
    samples_answered: u64,
    /// When the latest query was due, since the start of the load.
    last_query_due: Duration,
}

impl<'a> ActiveLoad<'a> {
    pub fn new(step_name: &'static str, load: &'a mut dyn Load) -> Self {
        Self {
            step_name,
            load,
            wants_outputs: None,
            samples_issued: 0,
            samples_answered: 0,
            last_query_due: Duration::ZERO,
        }
    }

    fn share_done(&self, now: Duration) -> f64 {
        let LoadSize { duration, samples } = self.load.min_size();
        let total_samples = samples.max(self.samples_issued).max(1);
        (self.samples_answered as f64 / total_samples as f64).min(now.div_duration_f64(duration))
    }
}

impl Driver {
    pub fn new(session: Session, cell: &Cell, progress: Progress) -> Result<Self, Fault> {
        let sizes = cell.variants.all.iter().map(|variant| variant.data().sample_bytes);
        let inputs: Vec<_> = sizes.map(|bytes| Inputs::new(cell.params.delivery, bytes)).collect();
        let mut queues = Vec::new();
        let mut messages = Vec::new();
        for (&variant, &setup) in cell.variants.index_by_device.iter().zip(&cell.setups) {
            queues.push(DeviceQueue::new(setup, inputs[variant].max_tasks_in_flight()));
            let max_tasks = inputs[variant].max_tasks_per_message(setup.batch);
            messages.push(NextMessage { variant, tasks: Vec::new(), max_tasks });
        }
        Ok(Self {
            messages,
            session,
            inputs,
            overloaded: false,
            dispatcher: Dispatcher::new(queues),
            timer: PreciseTimer::new().map_err(timer_fault)?,
            wait_strategy: WaitStrategy::for_cell(cell),
            clock: Clock::system(),
            answer_timeout: cell.params.timeout.0,
            progress,
        })
    }

    /// Runs a load to its end, and returns the span from its start to its last answer.
    pub async fn drive(
        &mut self,
        active: ActiveLoad<'_>,
        on_answer: impl FnMut(AnsweredTask) -> Result<(), Fault>,
    ) -> Result<TimeSpan, Fault> {
        if self.wait_strategy != WaitStrategy::Polling {
            return self.event_loop(active, on_answer).await;
        }
        // The agents poll only during a load, so that their hosts are idle in an idle phase.
        self.session.set_polling(true);
        let outcome = self.event_loop(active, on_answer).await;
        self.session.set_polling(false);
        outcome
    }

    async fn event_loop(
        &mut self,
        mut active: ActiveLoad<'_>,
        mut on_answer: impl FnMut(AnsweredTask) -> Result<(), Fault>,
    ) -> Result<TimeSpan, Fault> {
        self.progress.step(active.step_name, 0.0, Duration::ZERO);
        let first_check = tokio::time::Instant::now() + CHECK_INTERVAL;
        let mut checks = tokio::time::interval_at(first_check, CHECK_INTERVAL);
        checks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let start = self.clock.now();
        let mut last_answer = Duration::ZERO;
        let mut last_check = Duration::ZERO;
        loop {
            // The wait runs from when the last query was due until the next one is due.
            let wait_for_query = match self.issue_due(&mut active, start) {
                LoadAction::Done => {
                    self.check_not_suspended(self.clock.now().since(start) - last_check)?;
                    return Ok(start..start + last_answer);
                }
                LoadAction::GiveUp(fault) => {
                    self.check_not_suspended(self.clock.now().since(start) - last_check)?;
                    self.check_devices_still_answer().await?;
                    self.overloaded = true;
                    return Err(fault);
                }
                LoadAction::WakeAt(time) => Some(active.last_query_due..time),
                LoadAction::Issue(_) | LoadAction::AwaitCompletion => None,
            };
            let now = self.clock.now().since(start);
            let wait = self.wait_strategy.next_wait(
                now,
                wait_for_query,
                self.dispatcher.expected_answer_span(),
            );
            tokio::select! {
                biased;
                _ = checks.tick() => {
                    let previous_check = last_check;
                    last_check = self.clock.now().since(start);
                    self.check_not_suspended(last_check - previous_check)?;
                    self.progress.step(active.step_name, active.share_done(last_check), last_check);
                    let silent = self.dispatcher.silent_device(last_check, self.answer_timeout);
                    silent.map_or(Ok(()), |device| Err(self.no_answer_fault(device)))?;
                }
                reply = self.session.next_answers() => {
                    last_answer = self.clock.now().since(start);
                    if reply.is_err() {
                        self.check_not_suspended(last_answer - last_check)?;
                    }
                    let (device, answers) = reply?;
                    for answer in answers {
                        let task = self.complete_task(&mut active, device, &answer, last_answer)?;
                        on_answer(AnsweredTask { task, answer, start, completed: last_answer })?;
                    }
                }
                waited = self.timer.wait(wait, start) => waited.map_err(timer_fault)?,
            }
        }
    }

    /// Issues the queries that are due, and returns the load's next step, which is never `Issue`.
    fn issue_due(&mut self, active: &mut ActiveLoad, start: Stamp<ControllerClock>) -> LoadAction {
        // If the loop reaches its limit, more queries are due, and the driver must not sleep.
        let mut next_step = LoadAction::WakeAt(Duration::ZERO);
        for _ in 0..MAX_ISSUED_AT_ONCE {
            match active.load.poll(self.clock.now().since(start)) {
                LoadAction::Issue(query) => {
                    active.samples_issued += query.samples.len() as u64;
                    active.last_query_due = query.scheduled;
                    self.dispatcher.enqueue(query);
                }
                other => {
                    next_step = other;
                    break;
                }
            }
        }
        if self.dispatcher.open_queries() > MAX_OPEN_QUERIES {
            let message = format!("the target has fallen {MAX_OPEN_QUERIES} queries behind");
            let help = "lower `target_qps`; --mode peak finds the highest rate that works";
            return LoadAction::GiveUp(Fault::new(message, help));
        }
        self.send_tasks(active, self.clock.now().since(start));
        next_step
    }

    fn send_tasks(&mut self, active: &mut ActiveLoad, now: Duration) {
        while let Some(task) = self.dispatcher.assign_next(now) {
            let return_outputs =
                active.wants_outputs.as_mut().and_then(Iterator::next) == Some(true);
            let message = &mut self.messages[task.device];
            let input = Some(self.inputs[message.variant].task_input(task.sample_index));
            message.tasks.push(v1::Task { id: task.sample_id, input, return_outputs });
            if message.tasks.len() >= message.max_tasks {
                self.session.send_tasks(task.device, std::mem::take(&mut message.tasks));
            }
        }
        for (device, message) in self.messages.iter_mut().enumerate() {
            if !message.tasks.is_empty() {
                self.session.send_tasks(device, std::mem::take(&mut message.tasks));
            }
        }
    }

    /// Returns the task that `answer` belongs to, and tells the load if that completes a query.
    fn complete_task(
        &mut self,
        active: &mut ActiveLoad,
        device: usize,
        answer: &v1::Answer,
        now: Duration,
    ) -> Result<SentTask, Fault> {
        let matched = self.dispatcher.match_answer(device, answer, now);
        let matched = matched.ok_or(WireError::Missing("id of the sample that it answers"))?;
        active.samples_answered += 1;
        if matched.completes_query {
            active.load.note_completed(now.saturating_sub(matched.task.scheduled));
        }
        Ok(matched.task)
    }

    /// Waits for one more answer from each busy device. A device also falls behind if it hangs, or
    /// if the network to its host fails. It must not be reported as overloaded then.
    async fn check_devices_still_answer(&mut self) -> Result<(), Fault> {
        let deadline = tokio::time::Instant::now() + self.answer_timeout;
        let mut silent: Vec<usize> = self.dispatcher.busy_devices().collect();
        while let Some(&device) = silent.first() {
            let reply = tokio::time::timeout_at(deadline, self.session.next_answers()).await;
            let (answering, _) = reply.map_err(|_| self.no_answer_fault(device))??;
            silent.retain(|&device| device != answering);
        }
        Ok(())
    }

    /// Fails if the controller was suspended for a long time. The devices would then seem silent,
    /// or the agents would have closed their connections, but that is not a fault of the devices.
    fn check_not_suspended(&self, since_check: Duration) -> Result<(), Fault> {
        if since_check <= self.answer_timeout.min(DEAD_PEER_TIMEOUT) + CHECK_INTERVAL {
            return Ok(());
        }
        let help = "during a run, do not suspend the controller, or let its host sleep or swap";
        Err(Fault::new(format!("the controller was suspended for {since_check:.1?}"), help))
    }

    fn no_answer_fault(&self, device: usize) -> Fault {
        let name = &self.session.device_names[device];
        let message = format!("the device `{name}` gave no answer in {:?}", self.answer_timeout);
        let help = "check the device and its host; if a sample can take that long, raise `timeout`";
        Fault::new(message, help)
    }
}

impl AnsweredTask {
    /// Fails if the device could not run the sample. Timing a model that fails would be useless.
    pub fn require_success(&self, cell: &Cell) -> Result<(), Fault> {
        let Some(fault) = &self.answer.failure else { return Ok(()) };
        let device = &cell.target.devices[self.task.device].name;
        let model = &cell.variants.on_device(self.task.device).record.name;
        Err(Fault::from(fault.clone()).prefixed(format!("device `{device}`, running {model}")))
    }
}

fn timer_fault(error: std::io::Error) -> Fault {
    Fault::with_cause("cannot set a timer", &error, "raise this user's limit on open files")
}
