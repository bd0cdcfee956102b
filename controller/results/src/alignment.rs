//! Maps an agent's clock onto the controller's, with a bound that is proven and not estimated.
//!
//! A probe sent at t1, received at t2, answered at t3 and back at t4 proves
//! `t3 - t4 <= offset <= t2 - t1`, however lopsided the path. Away from a probe, what it proves
//! widens at the largest drift allowed. The offset lies in the intersection over all probes.

use std::ops::Range;
use std::time::Duration;

use wattrig_types::{AgentClock, ControllerClock, Stamp};

use crate::records::ProbeRow;

/// The one assumption: two clocks run within 100 ppm of each other. Crystals do 5 to 30.
/// The small excess is because distances here are measured on the clock that may be the slower.
pub(crate) const MOST_DRIFT: f64 = 100.02e-6;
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

impl Alignment {
    pub fn fit<'a>(probes: impl IntoIterator<Item = &'a ProbeRow>) -> Result<Self, AlignmentError> {
        let mut probes: Vec<&ProbeRow> = probes.into_iter().collect();
        probes.sort_by_key(|probe| probe.received_ns);
        let outward = |probe: &ProbeRow| probe.received_ns.nanos() - probe.sent_ns.nanos();
        let base = outward(probes.first().ok_or(AlignmentError::NoProbes)?);
        let most = |probe: &ProbeRow| (outward(probe) - base) as f64;
        let least = |probe: &ProbeRow| {
            (probe.answered_ns.nanos() - probe.returned_ns.nanos() - base) as f64
        };

        let ceiling = probes.iter().map(|p| Point { at: p.received_ns.nanos(), offset: most(p) });
        let floor = probes.iter().map(|p| Point { at: p.answered_ns.nanos(), offset: -least(p) });
        let (ceiling, floor) = (Envelope::under(ceiling), Envelope::under(floor));
        // If the two cross anywhere, they cross at one of the ceiling's own points.
        let crossings = ceiling.0.iter().map(|point| -floor.at(point.at) - point.offset);
        let crossing = crossings.fold(0.0, f64::max);
        if crossing > 0.0 {
            return Err(AlignmentError::Jumped(Duration::from_nanos(crossing as u64)));
        }

        let width = |probe: &ProbeRow| most(probe) - least(probe);
        let bursts = probes.chunk_by(|a, b| {
            a.received_ns.nanos().div_euclid(BURST_NS) == b.received_ns.nanos().div_euclid(BURST_NS)
        });
        let tightest: Vec<(Point, f64)> = bursts
            .filter_map(|burst| burst.iter().min_by(|a, b| width(a).total_cmp(&width(b))))
            .map(|probe| {
                let offset = most(probe).midpoint(least(probe));
                (Point { at: probe.received_ns.nanos(), offset }, width(probe))
            })
            .collect();
        let knots = tightest.iter().map(|(point, _)| local_line(&tightest, point.at)).collect();
        Ok(Self { base, ceiling, floor, knots })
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
        (self.offset(start.midpoint(end)).0, worst + STEP.mul_f64(MOST_DRIFT))
    }
}

/// The least-squares line through the points near `at`, the tighter ones counting for more.
fn local_line(points: &[(Point, f64)], at: i64) -> Point {
    let from = points.partition_point(|(point, _)| point.at < at - FIT_REACH_NS);
    let near = points[from..].iter().take_while(|(point, _)| point.at <= at + FIT_REACH_NS);
    let [mut w, mut wx, mut wy, mut wxx, mut wxy] = [0.0; 5];
    for (point, width) in near {
        let (x, y, weight) = ((point.at - at) as f64, point.offset, width.max(1.0).powi(-2));
        (w, wx, wy) = (w + weight, wx + weight * x, wy + weight * y);
        (wxx, wxy) = (wxx + weight * x * x, wxy + weight * x * y);
    }
    let spread = w * wxx - wx * wx;
    let slope = if spread > 0.0 { (w * wxy - wx * wy) / spread } else { 0.0 };
    Point { at, offset: (wy - slope.clamp(-MOST_DRIFT, MOST_DRIFT) * wx) / w }
}

/// The lowest of some upper limits, each of which loosens with distance at the drift allowed.
#[derive(Clone, Debug)]
struct Envelope(Vec<Point>);

impl Envelope {
    /// Tightens each point by all the others, after which only two neighbours matter anywhere.
    fn under(limits: impl Iterator<Item = Point>) -> Self {
        let mut points: Vec<Point> = limits.collect();
        points.sort_by_key(|point| point.at);
        let count = points.len();
        let pairs = (1..count).map(|i| (i, i - 1)).chain((1..count).rev().map(|i| (i - 1, i)));
        for (this, other) in pairs {
            points[this].offset = points[this].offset.min(points[other].limit_at(points[this].at));
        }
        Self(points)
    }

    fn at(&self, at: i64) -> f64 {
        neighbours(&self.0, at).iter().map(|point| point.limit_at(at)).fold(f64::INFINITY, f64::min)
    }
}

impl Point {
    fn limit_at(self, at: i64) -> f64 {
        self.offset + MOST_DRIFT * (at - self.at).abs() as f64
    }
}

/// The points on either side of `at`, or the nearest if it lies beyond them all.
fn neighbours(points: &[Point], at: i64) -> &[Point] {
    let after = points.partition_point(|point| point.at <= at);
    &points[after.saturating_sub(1)..points.len().min(after + 1)]
}
