//! What the dispatcher knows of one device, and so when it would finish more work.

use std::time::Duration;

use wattrig_proto::v1;
use wattrig_types::Setup;

/// How much work a device in a pool is given beyond what hides its link: enough to ride out a
/// stall of the controller, and little enough that it is not left working alone at the end.
const LOOKAHEAD: Duration = Duration::from_millis(100);
/// It gets more only when that has fallen to this. A message for every answer would wake its
/// agent twice as often.
const LOW_MARK: Duration = Duration::from_millis(75);
/// Below this, the harness sets the pace and not the device.
const SHORTEST_CALL: Duration = Duration::from_micros(10);

#[derive(Clone)]
pub struct DeviceQueue {
    pub batch: usize,
    /// The calls that the device has under way at once.
    calls_at_once: usize,
    /// The most samples that may be in flight to it.
    window: usize,
    pub in_flight: usize,
    /// When it last answered, or was given work while it had none.
    pub active: Duration,
    /// When it should have answered the call before the first of those in flight.
    since: Duration,
    last_sent: Duration,
    calls: u64,
    /// The end of its last call, on its agent's clock.
    last_end_ns: i64,
    /// The time that each call adds, tensor copies included.
    call: Duration,
    /// There and back.
    link: Duration,
}

impl DeviceQueue {
    pub fn new(setup: Setup, window: usize) -> Self {
        let zero = Duration::ZERO;
        Self {
            batch: setup.batch,
            calls_at_once: setup.in_flight,
            // One round of calls travels while another runs.
            window: (window / setup.batch).max(2 * setup.in_flight) * setup.batch,
            in_flight: 0,
            active: zero,
            since: zero,
            last_sent: zero,
            calls: 0,
            last_end_ns: i64::MIN,
            call: zero,
            link: zero,
        }
    }

    /// How long from `now` until the answer to one more call would be back.
    pub fn finish(&self, now: Duration) -> Duration {
        let busy = match self.calls_queued() {
            // Then `since` may be from an earlier phase, whose times count from another start.
            0 => Duration::ZERO,
            // A device that is late has at least the calls after the late one still to do.
            queued => self.last_answer().saturating_sub(now).max(self.call() * (queued - 1)),
        };
        busy.max(self.link) + self.call()
    }

    /// When the last of those in flight should be back.
    pub fn last_answer(&self) -> Duration {
        self.since + self.call() * self.calls_queued()
    }

    pub fn has_room(&self) -> bool {
        self.in_flight + self.batch <= self.window
    }

    /// In a pool.
    pub fn wants_more(&self, now: Duration) -> bool {
        let is_short = self.in_flight < 2 * self.calls_at_once * self.batch;
        let ahead = if self.last_sent == now { LOOKAHEAD } else { LOW_MARK };
        self.has_room() && (is_short || self.finish(now) <= self.link + ahead)
    }

    /// The calls that it could answer within `time` from `now`, beyond those in flight.
    pub fn calls_within(&self, now: Duration, time: Duration) -> usize {
        let after_first = time.checked_sub(self.finish(now));
        after_first.map_or(0, |rest| 1 + rest.div_duration_f64(self.call()) as usize)
    }

    pub fn send(&mut self, now: Duration) {
        if self.in_flight == 0 {
            (self.active, self.since) = (now, now + self.link);
        }
        (self.in_flight, self.last_sent) = (self.in_flight + 1, now);
    }

    pub fn receive(&mut self, answer: &v1::Answer, issued: Duration, now: Duration) {
        (self.in_flight, self.active, self.since) = (self.in_flight - 1, now, now);
        // The samples of a batch come from one call.
        if answer.invoke_end_ns == self.last_end_ns {
            return;
        }
        let span =
            |start: i64, end: i64| Duration::from_nanos(end.saturating_sub(start).max(0) as u64);
        let call = span(self.last_end_ns.max(answer.arrived_ns), answer.invoke_end_ns);
        let link =
            now.saturating_sub(issued).saturating_sub(span(answer.arrived_ns, answer.departed_ns));
        // A first inference is far slower than the rest, so the second replaces it. After that one
        // stall must not count for much, or a device might never get the work that would clear it.
        let blend = |mean: Duration, seen: Duration| match self.calls {
            0 | 1 => seen,
            _ => (mean * 7 + seen.min(mean.max(SHORTEST_CALL) * 2 * self.calls_at_once as u32)) / 8,
        };
        (self.call, self.link) = (blend(self.call, call), blend(self.link, link));
        (self.calls, self.last_end_ns) = (self.calls + 1, answer.invoke_end_ns);
    }

    fn calls_queued(&self) -> u32 {
        self.in_flight.div_ceil(self.batch) as u32
    }

    fn call(&self) -> Duration {
        self.call.max(SHORTEST_CALL)
    }
}
