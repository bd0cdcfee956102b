//! Tracks the work in flight to one device, and estimates when it would answer an additional call.
//!
//! A call is one call of the device's runtime, which runs one batch of samples. All times count
//! from the start of the current phase, except the `_ns` times, which are on the agent's clock.

use std::time::Duration;

use wattrig_proto::v1;
use wattrig_types::Setup;

/// A pool's device is sent work until its queue would last this long, plus one network round trip.
/// With less, it idles if the controller pauses. With more, it could finish long after the others.
const MAX_WORK_AHEAD: Duration = Duration::from_millis(100);
/// That sending (a "refill") starts only when the queue is down to this time plus one round trip.
/// If each answer caused a message with new work, the agent would be woken twice as often.
const REFILL_BELOW: Duration = Duration::from_millis(75);
/// A shorter call time is raised to this value, because wattrig itself cannot go any faster.
const MIN_CALL_TIME: Duration = Duration::from_micros(10);
/// A new measurement has the weight `1 / AVERAGE_LENGTH` in a moving average.
const AVERAGE_LENGTH: u32 = 8;

#[derive(Clone, Default)]
pub struct DeviceQueue {
    pub batch: usize,      // The number of samples in one call.
    parallel_calls: usize, // The number of calls that the device runs at once.
    max_samples_in_flight: usize,
    pub samples_in_flight: usize,
    /// When the device last answered, or was given work while it had none.
    pub last_active: Duration,
    /// The answer to the n-th call in flight is expected n call times after this time.
    queue_start: Duration,
    last_sent_at: Duration,
    calls_answered: u64,
    last_call_end_ns: i64, // When the last answered call ended, on the agent's clock.
    /// The moving average of the time between the ends of two calls, while the device is busy. It
    /// includes the copying of tensors. With parallel calls, it is less than one call's duration.
    mean_call_time: Duration,
    round_trip: Duration, // The moving average of the time to the agent and back.
}

impl DeviceQueue {
    pub fn new(setup: Setup, max_samples_in_flight: usize) -> Self {
        // Allow at least twice `parallel_calls`, so that some are on the network while others run.
        let max_calls = (max_samples_in_flight / setup.batch).max(2 * setup.in_flight);
        Self {
            batch: setup.batch,
            parallel_calls: setup.in_flight,
            max_samples_in_flight: max_calls * setup.batch,
            last_call_end_ns: i64::MIN,
            ..Self::default()
        }
    }

    /// Returns how long it would take from `now` to get the answer to an additional call.
    pub fn time_to_new_answer(&self, now: Duration) -> Duration {
        let busy_time = match self.calls_in_flight() {
            // Not `all_answers_due`: an idle device's `queue_start` may be from an earlier phase.
            0 => Duration::ZERO,
            // If one call is overdue, the device still has at least the other calls to run.
            calls => self.all_answers_due().saturating_sub(now).max(self.call_time() * (calls - 1)),
        };
        busy_time.max(self.round_trip) + self.call_time()
    }

    pub fn all_answers_due(&self) -> Duration {
        self.queue_start + self.call_time() * self.calls_in_flight()
    }

    /// Returns whether one more batch would exceed the limit on the samples in flight.
    pub fn is_full(&self) -> bool {
        self.samples_in_flight + self.batch > self.max_samples_in_flight
    }

    /// Returns whether the device, as one of a pool, is not full and will soon run out of work.
    pub fn is_low_on_work(&self, now: Duration) -> bool {
        let has_few_calls = self.samples_in_flight < 2 * self.parallel_calls * self.batch;
        let is_being_refilled = self.last_sent_at == now; // `now` is fixed during a refill.
        let work_ahead = if is_being_refilled { MAX_WORK_AHEAD } else { REFILL_BELOW };
        !self.is_full()
            && (has_few_calls || self.time_to_new_answer(now) <= self.round_trip + work_ahead)
    }

    /// Returns how many calls, beyond those in flight, the device could answer within `time`.
    pub fn extra_calls_within(&self, now: Duration, time: Duration) -> usize {
        let after_first = time.checked_sub(self.time_to_new_answer(now));
        after_first.map_or(0, |rest| 1 + rest.div_duration_f64(self.call_time()) as usize)
    }

    pub fn note_sample_sent(&mut self, now: Duration) {
        if self.samples_in_flight == 0 {
            self.last_active = now;
            self.queue_start = now + self.round_trip;
        }
        self.samples_in_flight += 1;
        self.last_sent_at = now;
    }

    /// Notes the answer to a sample that was sent at the time `issued`. The agent received the
    /// sample's task at `answer.arrived_ns`, and sent the answer at `answer.departed_ns`.
    pub fn note_answer(&mut self, answer: &v1::Answer, issued: Duration, now: Duration) {
        self.samples_in_flight -= 1;
        self.last_active = now;
        self.queue_start = now;
        // The samples of a batch come from one call, which is measured only once.
        if answer.invoke_end_ns == self.last_call_end_ns {
            return;
        }
        let call_start_ns = self.last_call_end_ns.max(answer.arrived_ns);
        let call_time = time_between(call_start_ns, answer.invoke_end_ns);
        let time_at_agent = time_between(answer.arrived_ns, answer.departed_ns);
        let round_trip = now.saturating_sub(issued).saturating_sub(time_at_agent);
        self.mean_call_time = self.moving_average(self.mean_call_time, call_time);
        self.round_trip = self.moving_average(self.round_trip, round_trip);
        self.calls_answered += 1;
        self.last_call_end_ns = answer.invoke_end_ns;
    }

    fn moving_average(&self, mean: Duration, measured: Duration) -> Duration {
        // A first inference is far slower than the rest, so the second measurement replaces it.
        if self.calls_answered < 2 {
            return measured;
        }
        // The effect of one very slow call is limited. Otherwise the device might never get work
        // again, and its average would never recover.
        let cap = mean.max(MIN_CALL_TIME) * 2 * self.parallel_calls as u32;
        (mean * (AVERAGE_LENGTH - 1) + measured.min(cap)) / AVERAGE_LENGTH
    }

    fn calls_in_flight(&self) -> u32 {
        self.samples_in_flight.div_ceil(self.batch) as u32
    }

    fn call_time(&self) -> Duration {
        self.mean_call_time.max(MIN_CALL_TIME)
    }
}

fn time_between(start_ns: i64, end_ns: i64) -> Duration {
    Duration::from_nanos(end_ns.saturating_sub(start_ns).max(0) as u64)
}
