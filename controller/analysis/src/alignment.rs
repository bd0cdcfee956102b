//! Maps an agent's clock onto the controller's, with a bound that is proven and not estimated.
//!
//! A probe sent at t1, received at t2, answered at t3 and back at t4 proves
//! `t3 - t4 <= offset <= t2 - t1`, however lopsided the path. Away from a probe, what it proves
//! widens at the largest drift allowed. The offset lies in the intersection over all probes.

use std::ops::Range;
use std::time::Duration;

use itertools::Itertools;
use wattrig_records::ProbeRow;
use wattrig_types::{AgentClock, ControllerClock, Stamp};

/// The one assumption: two clocks run within 100 ppm of each other. Crystals do 5 to 30.
/// The small excess is because distances here are measured on the clock that may be the slower.
pub const MAX_DRIFT: f64 = 100.02e-6;
/// The estimate is a line through the tightest probe of each burst within this time of it.
const FIT_REACH_NS: i64 = 5_000_000_000;
/// Probes this close together are one burst.
const BURST_NS: i64 = 100_000_000;

#[derive(Clone, Debug)]
pub struct Alignment {
    /// Offsets are held as their difference from this one, which keeps them exact in an `f64`.
    base: i64,
    ceiling: Envelope,
    /// The floor, negated, so that one kind of envelope serves both.
    floor: Envelope,
    /// The estimate is linear between these.
    knots: Vec<Point>,
    round_trip: Duration,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum AlignmentError {
    #[error("it answered no clock probe")]
    NoProbes,
    #[error("its clock probes contradict each other by {0:.1?}")]
    Jumped(Duration),
}

/// An offset at an instant of the agent's clock.
#[derive(Clone, Copy, Debug)]
struct Point {
    at: i64,
    offset: f64,
}

/// The four stamps of a [`ProbeRow`], in nanoseconds.
#[derive(Clone, Copy)]
pub(crate) struct Probe {
    received: i64,
    answered: i64,
    sent: i64,
    returned: i64,
}

/// The tightest probe of a burst.
struct Tightest {
    point: Point,
    round_trip_ns: f64,
}

impl Probe {
    pub fn of(row: &ProbeRow) -> Self {
        Self {
            received: row.received_ns.nanos(),
            answered: row.answered_ns.nanos(),
            sent: row.sent_ns.nanos(),
            returned: row.returned_ns.nanos(),
        }
    }

    /// Packed probes sort by the time at which they were received.
    pub fn pack(self) -> [i64; 4] {
        [self.received, self.answered, self.sent, self.returned]
    }

    pub fn unpack([received, answered, sent, returned]: [i64; 4]) -> Self {
        Self { received, answered, sent, returned }
    }
}

impl Alignment {
    pub fn fit<'a>(probes: impl IntoIterator<Item = &'a ProbeRow>) -> Result<Self, AlignmentError> {
        let probes = probes.into_iter().map(Probe::of);
        Self::fit_in_order(probes.sorted_by_key(|probe| probe.received))
    }

    /// The probes come in the order in which they were received. Only a few of each burst are kept.
    pub(crate) fn fit_in_order(
        probes: impl Iterator<Item = Probe>,
    ) -> Result<Self, AlignmentError> {
        let mut probes = probes.peekable();
        let first = probes.peek().ok_or(AlignmentError::NoProbes)?;
        let base = first.received - first.sent;
        let mut ceiling = Envelope::default();
        let mut floor = Envelope::default();
        let mut bursts = Vec::new();
        for probe in probes {
            let most = (probe.received - probe.sent - base) as f64;
            let least = (probe.answered - probe.returned - base) as f64;
            ceiling.add(Point { at: probe.received, offset: most });
            floor.add(Point { at: probe.answered, offset: -least });
            let point = Point { at: probe.received, offset: most.midpoint(least) };
            keep_tightest(&mut bursts, Tightest { point, round_trip_ns: most - least });
        }
        // If the two cross anywhere, they cross at one of the ceiling's own points.
        let crossings = ceiling.0.iter().map(|point| -floor.at(point.at) - point.offset);
        let crossing = crossings.fold(0.0, f64::max);
        if crossing > 0.0 {
            return Err(AlignmentError::Jumped(Duration::from_nanos(crossing as u64)));
        }
        let knots = bursts.iter().map(|burst| local_line(&bursts, burst.point.at)).collect();
        let shortest = bursts.iter().map(|burst| burst.round_trip_ns).fold(f64::INFINITY, f64::min);
        Ok(Self { base, ceiling, floor, knots, round_trip: Duration::from_nanos(shortest as u64) })
    }

    /// The shortest of any probe, which is what the link itself takes.
    pub fn round_trip(&self) -> Duration {
        self.round_trip
    }

    /// How far the agent's clock is ahead of the controller's, and how far that can be out.
    pub fn offset(&self, at: Stamp<AgentClock>) -> (i64, Duration) {
        let at = at.nanos();
        let (least, most) = (-self.floor.at(at), self.ceiling.at(at));
        let line = match neighbours(&self.knots, at) {
            [a, b] => a.offset + (b.offset - a.offset) * (at - a.at) as f64 / (b.at - a.at) as f64,
            nearest => nearest[0].offset,
        };
        let estimate = line.max(least).min(most).round();
        let bound = (most - estimate).max(estimate - least).ceil();
        (self.base + estimate as i64, Duration::from_nanos(bound as u64))
    }

    /// The only way between the two clocks. The true instant lies within the bound.
    pub fn to_controller(&self, at: Stamp<AgentClock>) -> (Stamp<ControllerClock>, Duration) {
        let (offset, bound) = self.offset(at);
        (Stamp::from_nanos(at.nanos() - offset), bound)
    }

    /// One offset for a whole span, and a bound that holds at every instant in it, both for that
    /// instant's own estimate and, at the span's middle, for the offset returned.
    pub fn over(&self, span: &Range<Stamp<ControllerClock>>) -> (i64, Duration) {
        const STEP: Duration = Duration::from_millis(10);
        let on_agent = |at: Stamp<ControllerClock>| {
            let rough = Stamp::from_nanos(at.nanos() + self.base);
            Stamp::<AgentClock>::from_nanos(at.nanos() + self.offset(rough).0)
        };
        let (start, end) = (on_agent(span.start), on_agent(span.end));
        let grid = std::iter::successors(Some(start), |&at| (at < end).then(|| at + STEP));
        let worst = grid.map(|at| self.offset(at).1).max().unwrap_or_default();
        // Between two grid points the estimate and an edge can each move by the drift.
        (self.offset(start.midpoint(end)).0, worst + STEP.mul_f64(MAX_DRIFT))
    }
}

fn keep_tightest(bursts: &mut Vec<Tightest>, next: Tightest) {
    let burst = next.point.at.div_euclid(BURST_NS);
    match bursts.last_mut().filter(|last| last.point.at.div_euclid(BURST_NS) == burst) {
        Some(last) if next.round_trip_ns < last.round_trip_ns => *last = next,
        Some(_) => {}
        None => bursts.push(next),
    }
}

/// The least-squares line through the bursts near `at`, the tighter ones counting for more.
fn local_line(bursts: &[Tightest], at: i64) -> Point {
    let from = bursts.partition_point(|burst| burst.point.at < at - FIT_REACH_NS);
    let near = bursts[from..].iter().take_while(|burst| burst.point.at <= at + FIT_REACH_NS);
    let [mut w, mut wx, mut wy, mut wxx, mut wxy] = [0.0; 5];
    for Tightest { point, round_trip_ns } in near {
        let x = (point.at - at) as f64;
        let y = point.offset;
        let weight = round_trip_ns.max(1.0).powi(-2);
        (w, wx, wy) = (w + weight, wx + weight * x, wy + weight * y);
        (wxx, wxy) = (wxx + weight * x * x, wxy + weight * x * y);
    }
    let spread = w * wxx - wx * wx;
    let slope = if spread > 0.0 { (w * wxy - wx * wy) / spread } else { 0.0 };
    Point { at, offset: (wy - slope.clamp(-MAX_DRIFT, MAX_DRIFT) * wx) / w }
}

/// The lowest of some upper limits, each of which loosens with distance at the drift allowed.
///
/// It keeps only the limits that no other undercuts, in order of time. Then only the two
/// neighbours of an instant matter there.
#[derive(Clone, Debug, Default)]
struct Envelope(Vec<Point>);

impl Envelope {
    /// It is fastest if the limits come in order of time.
    fn add(&mut self, limit: Point) {
        if self.at(limit.at) <= limit.offset {
            return;
        }
        let is_undercut = |point: &&Point| limit.limit_at(point.at) <= point.offset;
        let place = self.0.partition_point(|point| point.at <= limit.at);
        let before = self.0[..place].iter().rev().take_while(is_undercut).count();
        let after = self.0[place..].iter().take_while(is_undercut).count();
        self.0.splice(place - before..place + after, [limit]);
    }

    fn at(&self, at: i64) -> f64 {
        neighbours(&self.0, at).iter().map(|point| point.limit_at(at)).fold(f64::INFINITY, f64::min)
    }
}

impl Point {
    fn limit_at(self, at: i64) -> f64 {
        self.offset + MAX_DRIFT * (at - self.at).abs() as f64
    }
}

/// The points on either side of `at`, or the nearest if it lies beyond them all.
fn neighbours(points: &[Point], at: i64) -> &[Point] {
    let after = points.partition_point(|point| point.at <= at);
    &points[after.saturating_sub(1)..points.len().min(after + 1)]
}
