//! What a simulated stick draws, from moment to moment. The shape of its power is invented.

use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use wattrig_types::{Ohms, Watts};

use crate::BackendError;
use crate::wire::WireWriter;

/// A call has this many lulls, each followed by a burst of the same length.
const BURSTS: u32 = 3;
/// A burst is above the busy power by this share of the rise from idle, and a lull as far below.
const SWING: f64 = 0.6;
/// After a call, the power stays above idle by this share of the rise, for the length of the tail.
const TAIL_HEIGHT: f64 = 0.3;
const TAIL: Duration = Duration::from_millis(1);
const CABLE: Ohms = Ohms(0.15);

#[derive(Clone, Copy, PartialEq)]
pub enum PowerShape {
    /// The busy power through each call and the idle power between calls, on an ideal cable.
    Flat,
    /// Bursts around the busy power, a tail after each call, and a cable with a resistance.
    Bursty,
}

pub struct PowerDraw {
    idle: Watts,
    busy: Watts,
    state: Arc<Mutex<State>>,
    /// To the thread that ends each tail. A flat stick has none.
    tails: Option<Sender<Instant>>,
}

struct State {
    wire: WireWriter,
    calls_under_way: usize,
    /// When the bursts that are on the wire end.
    bursts_until: Instant,
    /// When the tail ends, while the stick is in one.
    tail_until: Option<Instant>,
}

impl PowerDraw {
    /// Starts drawing idle power.
    pub fn plug_in(
        path: &Path,
        idle: Watts,
        busy: Watts,
        shape: PowerShape,
    ) -> Result<Self, BackendError> {
        let cable = if shape == PowerShape::Bursty { CABLE } else { Ohms(0.0) };
        let state = Arc::new(Mutex::new(State {
            wire: WireWriter::plug_in(path, idle, cable)?,
            calls_under_way: 0,
            bursts_until: Instant::now(),
            tail_until: None,
        }));
        let mut draw = Self { idle, busy, state, tails: None };
        if shape == PowerShape::Bursty {
            let (tails, deadlines) = mpsc::channel();
            let state = Arc::clone(&draw.state);
            let thread = std::thread::Builder::new().name("tail".into());
            let started = thread.spawn(move || end_tails(&state, &deadlines, idle));
            started.map_err(|source| BackendError::Simulation { path: path.into(), source })?;
            draw.tails = Some(tails);
        }
        Ok(draw)
    }

    /// A call begins that will last at least for `length`.
    pub(super) fn begin_call(&self, length: Duration) -> Result<(), BackendError> {
        let mut state = lock(&self.state);
        state.calls_under_way += 1;
        state.tail_until = None;
        if self.tails.is_none() {
            let was_idle = state.calls_under_way == 1;
            return if was_idle { state.wire.draw(&[(Duration::ZERO, self.busy)]) } else { Ok(()) };
        }
        // Where calls overlap, this one's bursts follow those that are already on the wire.
        let now = Instant::now();
        let from = state.bursts_until.saturating_duration_since(now);
        state.bursts_until = state.bursts_until.max(now + length);
        let part = length.saturating_sub(from) / (2 * BURSTS);
        let levels = [1.0 - SWING, 1.0 + SWING].map(|height| self.above_idle(height));
        let steps =
            (0..2 * BURSTS).map(|number| (from + part * number, levels[number as usize % 2]));
        let overrun = (from.max(length), self.busy);
        state.wire.draw(&steps.chain([overrun]).collect::<Vec<_>>())
    }

    pub(super) fn end_call(&self) -> Result<(), BackendError> {
        let mut state = lock(&self.state);
        state.calls_under_way -= 1;
        if state.calls_under_way > 0 {
            return Ok(());
        }
        let Some(tails) = &self.tails else {
            return state.wire.draw(&[(Duration::ZERO, self.idle)]);
        };
        let deadline = Instant::now() + TAIL;
        state.tail_until = Some(deadline);
        // The thread lives for as long as this sender does.
        let _ = tails.send(deadline);
        state.wire.draw(&[(Duration::ZERO, self.above_idle(TAIL_HEIGHT))])
    }

    /// Idle power, and this many times the rise from idle to busy.
    fn above_idle(&self, height: f64) -> Watts {
        Watts((self.idle.0 + height * (self.busy.0 - self.idle.0)).max(0.0))
    }
}

/// Returns the stick to idle at each deadline, unless a call has begun by then.
fn end_tails(state: &Mutex<State>, deadlines: &Receiver<Instant>, idle: Watts) {
    while let Ok(mut deadline) = deadlines.recv() {
        while let Ok(later) =
            deadlines.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            deadline = later;
        }
        let mut state = lock(state);
        if state.tail_until.take_if(|until| *until == deadline).is_some() {
            // A wire that cannot be written to fails the stick's next call.
            let _ = state.wire.draw(&[(Duration::ZERO, idle)]);
        }
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().expect("no holder panics")
}
