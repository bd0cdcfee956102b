//! What a run's figures show, reduced to a size that does not grow with the run.

use std::ops::Range;
use std::time::Duration;

use itertools::Itertools;
use wattrig_analysis::pass::Pass;
use wattrig_analysis::results::Run;
use wattrig_analysis::trace::{Span, Trace};
use wattrig_records::{Phase, QueryRow, RunRecord};
use wattrig_types::{ControllerClock, Stamp};

use super::power::Folded;

/// For a trace that has no queries to zoom in on.
const BUCKETS: usize = 1600;
/// The close-up shows at least this many samples, and as many readings.
const CLOSE_UP_LEAST: usize = 12;
const CLOSE_UP_MOST: usize = 200;
/// Where queries are rare or slow, it shows fewer of them, and about this many readings of a sensor.
const MAX_CLOSE_UP_READINGS: u32 = 4000;

/// Times are in seconds from the start of the timed phase.
pub(crate) struct Timeline {
    pub repeat: usize,
    pub whole: Range<f64>,
    pub phases: Vec<(Phase, Range<f64>)>,
    /// In watts, for each sensor.
    pub power: Vec<(String, Vec<Option<Bucket>>)>,
    /// An imported run has none.
    pub queries: Option<Queries>,
    pub close_up: Option<CloseUp>,
    pub profiles: Vec<Folded>,
}

pub(crate) enum Queries {
    /// From when each was due to its last answer.
    Each(Vec<Range<f64>>),
    /// Their latencies in milliseconds, by the time of completion.
    Sliced(Vec<Bucket>),
}

#[derive(Clone, Copy)]
pub(crate) struct Bucket {
    pub at: f64,
    pub least: f64,
    pub mean: f64,
    pub most: f64,
}

/// The run's last samples. Times are in milliseconds from its last answer.
pub(crate) struct CloseUp {
    pub span: Range<f64>,
    /// Each sensor's windows, with their watts.
    pub readings: Vec<Vec<(Range<f64>, f64)>>,
    pub samples: Vec<Bar>,
}

pub(crate) struct Bar {
    /// The device's place in the target.
    pub lane: usize,
    pub outstanding: Range<f64>,
    /// `None` if its host's clock could not be aligned.
    pub invoked: Option<Range<f64>>,
}

impl Timeline {
    /// Beyond `marks` queries, or as many readings, it draws slices of time. `traces` has each
    /// sensor's corrected trace.
    pub fn new(
        run: &Run,
        record: &RunRecord,
        pass: &Pass,
        traces: &[Option<Trace>],
        marks: usize,
    ) -> Self {
        // With no idle phase after it, a run still has readings that show the power fall.
        let tail = Duration::from_millis(if record.sensors.is_empty() { 0 } else { 100 });
        let mut whole = pass.whole();
        whole.end = whole.end.max(pass.timed.end + tail);
        let seconds =
            |at: Stamp<ControllerClock>| (at.nanos() - pass.timed.start.nanos()) as f64 / 1e9;
        let range = |span: &Span| seconds(span.start)..seconds(span.end);

        let power = record.sensors.iter().zip(traces).map(|(sensor, trace)| {
            // It keeps its place, and so its colour.
            let Some(trace) = trace else { return (sensor.name.clone(), Vec::new()) };
            let mut points =
                trace.full_windows(&whole).map(|w| (seconds(w.middle()), w.watts.value));
            let marks = marks / traces.len();
            let first: Vec<_> = points.by_ref().take(marks + 1).collect();
            let narrowest = 1.5 * trace.longest_stride().as_secs_f64();
            if first.len() <= marks {
                return (sensor.name.clone(), one_by_one(&first, narrowest));
            }
            // Each bucket is wide enough for a reading, so that an empty one is a real gap.
            let most = whole.end.since(whole.start).as_secs_f64() / narrowest;
            let count = (marks / 3).min(most as usize).max(1);
            (sensor.name.clone(), buckets(first.into_iter().chain(points), range(&whole), count))
        });
        let queries = if run.queries <= marks {
            Queries::Each(
                pass.query_log.timings().map(|query| range(&pass.span_of(query))).collect(),
            )
        } else {
            let latencies = pass.query_log.timings();
            let latencies =
                latencies.map(|q| (q.completed.as_secs_f64(), q.latency().as_secs_f64() * 1e3));
            Queries::Sliced(
                buckets(latencies, range(&whole), marks / 2).into_iter().flatten().collect(),
            )
        };
        Self {
            repeat: record.repeat,
            whole: range(&whole),
            phases: pass.phases().map(|(phase, span)| (phase, range(&span))).collect(),
            power: power.collect(),
            queries: Some(queries),
            close_up: Some(CloseUp::new(pass, record, traces)),
            profiles: Folded::all(run, record, pass, traces),
        }
    }

    /// Of one sensor's `(seconds, watts)`, in order.
    pub fn of_power(sensor: &str, points: &[(f64, f64)], timed: Vec<Range<f64>>) -> Option<Self> {
        let whole = points.first()?.0..points.last()?.0;
        let count = BUCKETS.min(points.len() / 2).max(1);
        Some(Self {
            repeat: 0,
            phases: timed.into_iter().map(|span| (Phase::Timed, span)).collect(),
            power: vec![(sensor.into(), buckets(points.iter().copied(), whole.clone(), count))],
            whole,
            queries: None,
            close_up: None,
            profiles: Vec::new(),
        })
    }
}

impl Queries {
    /// In milliseconds.
    pub fn slowest(&self) -> f64 {
        match self {
            Self::Each(all) => {
                all.iter().map(|span| (span.end - span.start) * 1e3).fold(0.0, f64::max)
            }
            Self::Sliced(slices) => slices.iter().map(|slice| slice.most).fold(0.0, f64::max),
        }
    }

    pub fn how_drawn(&self) -> &'static str {
        match self {
            Self::Each(_) => {
                "each is a dash from when it was due to its last answer, at the height of its latency"
            }
            Self::Sliced(_) => "the mean and the range of their latencies in each slice of time",
        }
    }
}

impl CloseUp {
    fn new(pass: &Pass, record: &RunRecord, traces: &[Option<Trace>]) -> Self {
        let end = pass.timed.end;
        let stamp = |nanos: i64| Stamp::from_nanos(pass.timed.start.nanos() + nanos);
        let back_to = |count: usize| {
            let earlier = pass
                .query_log
                .sample_count()
                .checked_sub(count + 1)
                .and_then(|index| pass.query_log.row(index));
            earlier.map_or(pass.timed.start, |row| stamp(row.completed_ns))
        };
        let period = traces.iter().flatten().map(Trace::period).max().unwrap_or_default();
        let start = back_to(CLOSE_UP_LEAST).min(end - period * CLOSE_UP_LEAST as u32);
        let limits = traces.iter().flatten().map(|one| end - one.period() * MAX_CLOSE_UP_READINGS);
        let start = limits.fold(start, Ord::max);
        let start = start.max(back_to(CLOSE_UP_MOST)).min(end - Duration::from_micros(1));
        // With a sensor, go on far enough to see the power fall.
        let tail = if traces.is_empty() { end.since(start) / 50 } else { end.since(start) / 3 };
        let span = start..end + tail.min(Duration::from_millis(100));

        let millis = |at: Stamp<ControllerClock>| {
            (at.max(span.start).min(span.end).nanos() - end.nanos()) as f64 / 1e6
        };
        let range = |of: &Span| millis(of.start)..millis(of.end);
        let bar = |answer: QueryRow| {
            let lane = record.devices.iter().position(|device| *answer.device == device.name)?;
            let invoked = pass.alignment(&record.devices[lane].host).map(|clock| {
                let [from, to] = [answer.invoke_start_ns, answer.invoke_end_ns]
                    .map(|at| clock.to_controller(at).0);
                range(&(from..to))
            });
            let outstanding = range(&(stamp(answer.issued_ns)..stamp(answer.completed_ns)));
            Some(Bar { lane, outstanding, invoked })
        };
        let shown = pass.query_log.rows().filter(|answer| stamp(answer.completed_ns) > start);
        let windows = |trace: &Option<Trace>| {
            trace
                .iter()
                .flat_map(|trace| trace.inside(&span))
                .map(|w| (range(&w.span), w.watts.value))
                .collect()
        };
        Self {
            span: range(&span),
            readings: traces.iter().map(windows).collect(),
            samples: shown.tail(CLOSE_UP_MOST).rev().filter_map(bar).collect(),
        }
    }
}

/// With a `None` wherever buckets of `width` would be sure to have an empty one.
fn one_by_one(points: &[(f64, f64)], width: f64) -> Vec<Option<Bucket>> {
    let bucket = |&(at, mean): &(f64, f64)| Some(Bucket { at, least: mean, mean, most: mean });
    let stretches = points.chunk_by(|a, b| b.0 - a.0 <= 2.0 * width);
    stretches.flat_map(|stretch| stretch.iter().map(bucket).chain([None])).collect()
}

fn buckets(
    points: impl Iterator<Item = (f64, f64)>,
    over: Range<f64>,
    count: usize,
) -> Vec<Option<Bucket>> {
    let mut sums =
        vec![(0.0, Bucket { at: 0.0, least: f64::MAX, mean: 0.0, most: f64::MIN }); count];
    for (at, value) in points {
        let place = ((at - over.start) / (over.end - over.start) * count as f64) as usize;
        let (points, sum) = &mut sums[place.min(count - 1)];
        *points += 1.0;
        let (least, most) = (sum.least.min(value), sum.most.max(value));
        *sum = Bucket { at: sum.at + at, least, mean: sum.mean + value, most };
    }
    let finish = |(points, sum): (f64, Bucket)| {
        (points > 0.0).then(|| Bucket { at: sum.at / points, mean: sum.mean / points, ..sum })
    };
    sums.into_iter().map(finish).collect()
}
