//! Maps an agent's clock onto the controller's, with an error bound that is proven, not estimated.
//!
//! The *offset* is how far the agent's clock is ahead. A clock probe is one round trip: it is sent
//! at t1 and back at t4 (controller's clock), and received at t2 and answered at t3 (agent's
//! clock). It proves `t3 - t4 <= offset <= t2 - t1`, even if one direction is slower. Before and
//! after the probe, the clocks' drift widens its limits. The offset is within every probe's limits.

use std::ops::Range;
use std::time::Duration;

use itertools::Itertools;
use wattrig_records::ClockProbeRow;
use wattrig_types::{AgentClock, ControllerClock, Stamp};

/// The only assumption: the rates of two clocks differ by at most 100 parts per million (crystals
/// differ by 5 to 30). 0.02 ppm is added, as elapsed time is read from a clock that may be slow.
pub const MAX_CLOCK_DRIFT: f64 = 100.02e-6;
/// The offset at an instant is estimated from the bursts that are at most this far from it.
const FIT_RADIUS_NS: i64 = 5_000_000_000;
/// Probes are sent in bursts. All probes in one interval of this length count as one burst.
const BURST_NS: i64 = 100_000_000;

#[derive(Clone, Debug)]
pub struct Alignment {
    /// All other offsets are stored as differences from this one, so that they are exact as `f64`.
    base_offset_ns: i64,
    upper_limit: Envelope,
    /// The lower limit is negated, which makes it an upper limit, so it is an `Envelope` too.
    negated_lower_limit: Envelope,
    /// The estimated offset at each burst. Between bursts, it is interpolated.
    estimates: Vec<OffsetAt>,
    shortest_round_trip: Duration,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum AlignmentError {
    #[error("it answered no clock probe")]
    NoProbes,
    #[error("its clock probes contradict each other by {0:.1?}")]
    ClockJumped(Duration),
}

/// An offset at an instant of the agent's clock. Both are in nanoseconds.
#[derive(Clone, Copy, Debug)]
struct OffsetAt {
    at: i64,
    offset: f64,
}

/// The timestamps of a [`ClockProbeRow`] in nanoseconds. The fields are t1 to t4, in that order.
#[derive(Clone, Copy)]
pub(crate) struct ClockProbe {
    pub sent: i64,
    pub received: i64,
    pub answered: i64,
    pub returned: i64,
}

/// The probe with the shortest round trip in a burst. It gives the most exact offset.
struct FastestProbe {
    /// The middle of the limits that the probe proves.
    point: OffsetAt,
    round_trip_ns: f64,
}

impl ClockProbe {
    pub fn from_row(row: &ClockProbeRow) -> Self {
        Self {
            received: row.received_ns.nanos(),
            answered: row.answered_ns.nanos(),
            sent: row.sent_ns.nanos(),
            returned: row.returned_ns.nanos(),
        }
    }
}

impl Alignment {
    pub fn fit<'a>(
        probes: impl IntoIterator<Item = &'a ClockProbeRow>,
    ) -> Result<Self, AlignmentError> {
        let probes = probes.into_iter().map(ClockProbe::from_row);
        Self::fit_sorted(probes.sorted_by_key(|probe| probe.received))
    }

    /// `probes` must be sorted by `received`. Only a few probes of each burst are kept in memory.
    pub(crate) fn fit_sorted(
        probes: impl Iterator<Item = ClockProbe>,
    ) -> Result<Self, AlignmentError> {
        let mut probes = probes.peekable();
        let first = probes.peek().ok_or(AlignmentError::NoProbes)?;
        let base_offset_ns = first.received - first.sent;
        let mut upper_limit = Envelope::default();
        let mut negated_lower_limit = Envelope::default();
        let mut fastest = Vec::new(); // The fastest probe of each burst.
        for probe in probes {
            let upper = (probe.received - probe.sent - base_offset_ns) as f64;
            let lower = (probe.answered - probe.returned - base_offset_ns) as f64;
            upper_limit.add(OffsetAt { at: probe.received, offset: upper });
            negated_lower_limit.add(OffsetAt { at: probe.answered, offset: -lower });
            let point = OffsetAt { at: probe.received, offset: upper.midpoint(lower) };
            keep_if_fastest(&mut fastest, FastestProbe { point, round_trip_ns: upper - lower });
        }
        // If the two limits cross anywhere, they also cross at one of the upper limit's points.
        let crossing_ns = (upper_limit.points.iter())
            .map(|upper| -negated_lower_limit.value_at(upper.at) - upper.offset)
            .fold(0.0, f64::max);
        if crossing_ns > 0.0 {
            return Err(AlignmentError::ClockJumped(Duration::from_nanos(crossing_ns as u64)));
        }
        let shortest = fastest.iter().map(|each| each.round_trip_ns).fold(f64::INFINITY, f64::min);
        Ok(Self {
            base_offset_ns,
            upper_limit,
            negated_lower_limit,
            estimates: fastest.iter().map(|each| fitted_offset(&fastest, each.point.at)).collect(),
            shortest_round_trip: Duration::from_nanos(shortest as u64),
        })
    }

    /// The fastest probe's time to the agent and back, without its time inside the agent.
    pub fn shortest_round_trip(&self) -> Duration {
        self.shortest_round_trip
    }

    /// Returns the estimated offset in nanoseconds, and the bound on its error.
    pub fn offset(&self, at: Stamp<AgentClock>) -> (i64, Duration) {
        let at = at.nanos();
        let lower = -self.negated_lower_limit.value_at(at);
        let upper = self.upper_limit.value_at(at);
        let interpolated = match neighbours(&self.estimates, at) {
            [a, b] => a.offset + (b.offset - a.offset) * (at - a.at) as f64 / (b.at - a.at) as f64,
            nearest => nearest[0].offset,
        };
        let estimate = interpolated.max(lower).min(upper).round();
        let bound = (upper - estimate).max(estimate - lower).ceil();
        (self.base_offset_ns + estimate as i64, Duration::from_nanos(bound as u64))
    }

    /// Returns the same instant on the controller's clock, and the bound on its error.
    pub fn to_controller(&self, at: Stamp<AgentClock>) -> (Stamp<ControllerClock>, Duration) {
        let (offset, bound) = self.offset(at);
        (Stamp::from_nanos(at.nanos() - offset), bound)
    }

    /// Returns the offset at the middle of `span`, and the largest error bound at any time in it.
    pub fn offset_and_bound_in(&self, span: &Range<Stamp<ControllerClock>>) -> (i64, Duration) {
        const STEP: Duration = Duration::from_millis(10);
        let start = self.to_agent(span.start);
        let end = self.to_agent(span.end);
        let grid = std::iter::successors(Some(start), |&at| (at < end).then(|| at + STEP));
        let worst = grid.map(|at| self.offset(at).1).max().unwrap_or_default();
        // Any time is within STEP/2 of the grid. Over that, the estimate and a limit both drift.
        (self.offset(start.midpoint(end)).0, worst + STEP.mul_f64(MAX_CLOCK_DRIFT))
    }

    fn to_agent(&self, at: Stamp<ControllerClock>) -> Stamp<AgentClock> {
        let rough_agent_time = Stamp::from_nanos(at.nanos() + self.base_offset_ns);
        Stamp::from_nanos(at.nanos() + self.offset(rough_agent_time).0)
    }
}

/// Adds `probe` to `bursts` if it starts a new burst, or replaces the last entry if it is faster.
fn keep_if_fastest(bursts: &mut Vec<FastestProbe>, probe: FastestProbe) {
    let burst_number = probe.point.at.div_euclid(BURST_NS);
    match bursts.last_mut().filter(|last| last.point.at.div_euclid(BURST_NS) == burst_number) {
        Some(last) if probe.round_trip_ns < last.round_trip_ns => *last = probe,
        Some(_) => {}
        None => bursts.push(probe),
    }
}

/// The offset at `at`, by a least-squares line through the nearby bursts. Faster probes weigh more.
fn fitted_offset(bursts: &[FastestProbe], at: i64) -> OffsetAt {
    let first = bursts.partition_point(|burst| burst.point.at < at - FIT_RADIUS_NS);
    let nearby = bursts[first..].iter().take_while(|burst| burst.point.at <= at + FIT_RADIUS_NS);
    // The sums are weighted. `x` is the time since `at`, and `y` is the offset.
    let [mut total_weight, mut sum_x, mut sum_y, mut sum_xx, mut sum_xy] = [0.0; 5];
    for FastestProbe { point, round_trip_ns } in nearby {
        let x = (point.at - at) as f64;
        let y = point.offset;
        let weight = round_trip_ns.max(1.0).powi(-2);
        total_weight += weight;
        sum_x += weight * x;
        sum_y += weight * y;
        sum_xx += weight * x * x;
        sum_xy += weight * x * y;
    }
    let x_var = total_weight * sum_xx - sum_x * sum_x; // The variance times total_weight².
    let slope = if x_var > 0.0 { (total_weight * sum_xy - sum_x * sum_y) / x_var } else { 0.0 };
    let drift = slope.clamp(-MAX_CLOCK_DRIFT, MAX_CLOCK_DRIFT);
    OffsetAt { at, offset: (sum_y - drift * sum_x) / total_weight }
}

/// The lowest of many upper limits on the offset, as a function of time. Each limit is proven at
/// one instant, and rises on both sides of it at [`MAX_CLOCK_DRIFT`].
#[derive(Clone, Debug, Default)]
struct Envelope {
    /// The limits in order of time. A limit that another supersedes is dropped, so the value at
    /// any instant depends only on the two neighbouring points.
    points: Vec<OffsetAt>,
}

impl Envelope {
    /// Adding is fastest if the limits come in order of time.
    fn add(&mut self, limit: OffsetAt) {
        if self.value_at(limit.at) <= limit.offset {
            return;
        }
        let index = self.points.partition_point(|point| point.at <= limit.at);
        let (earlier, later) = self.points.split_at(index);
        let before = earlier.iter().rev().take_while(|point| limit.supersedes(point)).count();
        let after = later.iter().take_while(|point| limit.supersedes(point)).count();
        self.points.splice(index - before..index + after, [limit]);
    }

    fn value_at(&self, at: i64) -> f64 {
        let limits = neighbours(&self.points, at).iter().map(|point| point.limit_at(at));
        limits.fold(f64::INFINITY, f64::min)
    }
}

impl OffsetAt {
    /// Treats `self` as an upper limit, and adds the largest possible drift until the time `at`.
    fn limit_at(self, at: i64) -> f64 {
        self.offset + MAX_CLOCK_DRIFT * (at - self.at).abs() as f64
    }

    /// Whether this upper limit is at least as low as `other` at all times.
    fn supersedes(self, other: &Self) -> bool {
        self.limit_at(other.at) <= other.offset
    }
}

/// The points just before and after `at`, or the nearest point if all lie on one side.
fn neighbours(points: &[OffsetAt], at: i64) -> &[OffsetAt] {
    let after = points.partition_point(|point| point.at <= at);
    &points[after.saturating_sub(1)..points.len().min(after + 1)]
}
