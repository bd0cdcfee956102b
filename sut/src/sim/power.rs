//! Writes a simulated stick's power, from moment to moment, to its wire: the file that a simulated
//! sensor reads. The power's shape over time is not based on a measurement of a real stick.
//!
//! In the bursty shape, a call alternates between low and high power. After the call comes a tail,
//! in which the power stays a little above idle.

use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use wattrig_types::{Ohms, Watts};

use crate::BackendError;
use crate::wire::WireWriter;

/// A call has this many bursts. Before each comes a time of low power, of the same length.
const BURSTS_PER_CALL: u32 = 3;
/// How far the power goes above and below busy power, as a share of busy power minus idle power.
const BURST_SWING: f64 = 0.6;
/// How far a tail is above idle power, as a share of the rise from idle to busy.
const TAIL_HEIGHT: f64 = 0.3;
const TAIL_LENGTH: Duration = Duration::from_millis(1);
const CABLE_RESISTANCE: Ohms = Ohms(0.15); // It makes the voltage fall under load.

#[derive(Clone, Copy, PartialEq)]
pub enum PowerShape {
    /// The busy power during each call, the idle power between calls, and no cable resistance.
    Flat,
    /// Bursts around the busy power, a tail after each call, and a cable with a resistance.
    Bursty,
}

pub struct PowerDraw {
    idle: Watts,
    busy: Watts,
    state: Arc<Mutex<DrawState>>,
    /// Sends the end time of each tail to the thread that ends tails. `None` for the flat shape.
    tail_ends: Option<Sender<Instant>>,
}

struct DrawState {
    wire: WireWriter,
    calls_in_progress: usize,
    /// The end of the bursts on the wire. They are written in advance, so it may be in the future.
    bursts_until: Instant,
    /// The end of the current tail. `None` if the stick is not in a tail.
    tail_until: Option<Instant>,
}

impl PowerDraw {
    /// Starts to write the wire at `path`. `busy` is the mean power during a call.
    pub fn plug_in(
        path: &Path,
        idle: Watts,
        busy: Watts,
        shape: PowerShape,
    ) -> Result<Self, BackendError> {
        let cable = if shape == PowerShape::Bursty { CABLE_RESISTANCE } else { Ohms(0.0) };
        let state = Arc::new(Mutex::new(DrawState {
            wire: WireWriter::plug_in(path, idle, cable)?,
            calls_in_progress: 0,
            bursts_until: Instant::now(),
            tail_until: None,
        }));
        let mut power = Self { idle, busy, state, tail_ends: None };
        if shape == PowerShape::Bursty {
            let (sender, tail_ends) = mpsc::channel();
            let state = Arc::clone(&power.state);
            let thread = std::thread::Builder::new().name("tail".into());
            let started = thread.spawn(move || end_tails(&state, &tail_ends, idle));
            started.map_err(|source| BackendError::Simulation { path: path.into(), source })?;
            power.tail_ends = Some(sender);
        }
        Ok(power)
    }

    /// Writes the power of a call that begins now, and will last at least for `length`.
    pub(super) fn begin_call(&self, length: Duration) -> Result<(), BackendError> {
        let mut state = lock(&self.state);
        state.calls_in_progress += 1;
        state.tail_until = None;
        let is_flat = self.tail_ends.is_none();
        if is_flat {
            let was_idle = state.calls_in_progress == 1;
            let steps = [(Duration::ZERO, self.busy)]; // A step is a delay from now, and a power.
            return if was_idle { state.wire.log_power(&steps) } else { Ok(()) };
        }
        // Where calls overlap, the new call's bursts are shortened to fit after the earlier ones.
        let now = Instant::now();
        let delay = state.bursts_until.saturating_duration_since(now);
        state.bursts_until = state.bursts_until.max(now + length);
        let step_count = 2 * BURSTS_PER_CALL;
        let step_length = length.saturating_sub(delay) / step_count;
        let mut steps = Vec::with_capacity(step_count as usize + 1);
        for step in 0..step_count {
            let height = if step % 2 == 0 { 1.0 - BURST_SWING } else { 1.0 + BURST_SWING };
            steps.push((delay + step_length * step, self.above_idle(height)));
        }
        // A call that lasts longer than planned draws plain busy power until it ends.
        steps.push((delay.max(length), self.busy));
        state.wire.log_power(&steps)
    }

    pub(super) fn end_call(&self) -> Result<(), BackendError> {
        let mut state = lock(&self.state);
        state.calls_in_progress -= 1;
        if state.calls_in_progress > 0 {
            return Ok(());
        }
        let Some(tail_ends) = &self.tail_ends else {
            return state.wire.log_power(&[(Duration::ZERO, self.idle)]);
        };
        let deadline = Instant::now() + TAIL_LENGTH;
        state.tail_until = Some(deadline);
        // The thread lives for as long as this sender does.
        let _ = tail_ends.send(deadline);
        state.wire.log_power(&[(Duration::ZERO, self.above_idle(TAIL_HEIGHT))])
    }

    /// Returns idle power, plus `height` times the rise from idle to busy.
    fn above_idle(&self, height: f64) -> Watts {
        Watts((self.idle.0 + height * (self.busy.0 - self.idle.0)).max(0.0))
    }
}

/// Returns the stick to idle at the end of each tail, unless a call has begun by then.
fn end_tails(state: &Mutex<DrawState>, tail_ends: &Receiver<Instant>, idle: Watts) {
    while let Ok(mut deadline) = tail_ends.recv() {
        while let Ok(later) = tail_ends.recv_timeout(deadline.duration_since(Instant::now())) {
            deadline = later;
        }
        let mut state = lock(state);
        if state.tail_until.take_if(|until| *until == deadline).is_some() {
            // If the wire cannot be written, the stick's next call reports the error.
            let _ = state.wire.log_power(&[(Duration::ZERO, idle)]);
        }
    }
}

fn lock(state: &Mutex<DrawState>) -> MutexGuard<'_, DrawState> {
    state.lock().expect("no thread panics while it holds the lock")
}
