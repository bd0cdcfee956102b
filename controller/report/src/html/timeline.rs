//! The data for a run's figures over time, reduced to a size that does not grow with the run.

use std::ops::Range;
use std::time::Duration;

use itertools::Itertools;
use wattrig_analysis::pass::Pass;
use wattrig_analysis::study::PerformancePass;
use wattrig_analysis::trace::{Span, Trace};
use wattrig_records::import::ImportedPower;
use wattrig_records::{Phase, RunRecord};
use wattrig_types::{ControllerClock, Stamp};

use super::power::SensorProfile;

/// The most buckets for the power of an imported run, which is a run that another tool measured.
const IMPORTED_BUCKETS: usize = 1600;
/// The close-up, a figure of a run's end, spans at least this many samples and readings.
const MIN_CLOSE_UP_SAMPLES: usize = 12;
const MAX_CLOSE_UP_SAMPLES: usize = 200;
/// The close-up is shortened so that it has at most this many readings of one sensor.
const MAX_CLOSE_UP_READINGS: u32 = 4000;
/// How long a figure goes on after the timed phase, to show how the power falls.
const TAIL: Duration = Duration::from_millis(100);

/// One run. Times are in seconds from the start of the timed phase.
pub(crate) struct Timeline {
    pub repeat: usize,
    pub whole: Range<f64>, // The span of time that the figure of the whole run shows.
    pub phases: Vec<(Phase, Range<f64>)>,
    pub power: Vec<(String, Buckets)>, // Each sensor's name and its power in watts.
    pub queries: Option<Queries>,      // `None` for an imported run.
    pub close_up: Option<CloseUp>,
    pub profiles: Vec<SensorProfile>, // The power during a call, averaged over a device's calls.
}

pub(crate) enum Queries {
    /// Each query's span, from the time that it was due to its last answer.
    Individual(Vec<Range<f64>>),
    /// The latencies in milliseconds, grouped by the time of completion.
    Bucketed(Vec<TimeBucket>),
}

type Buckets = Vec<Option<TimeBucket>>; // `None` is a gap in the readings.

/// A bucket summarises the values in one slice of time. `at` is their mean time.
#[derive(Clone, Copy)]
pub(crate) struct TimeBucket {
    pub at: f64,
    pub min: f64,
    pub mean: f64,
    pub max: f64,
}

/// The run's last samples. Times are in milliseconds from the end of the timed phase.
pub(crate) struct CloseUp {
    pub span: Range<f64>,
    /// For each sensor, the span of time that each reading averages, and its watts.
    pub readings: Vec<Vec<(Range<f64>, f64)>>,
    pub samples: Vec<SampleBar>,
}

pub(crate) struct SampleBar {
    pub lane: usize, // The bar's row in the figure, which is the device's index in the target.
    pub in_flight: Range<f64>, // From the sample's issue to its answer.
    /// The runtime's call. `None` if the host's clock could not be aligned.
    pub call: Option<Range<f64>>,
}

impl Timeline {
    /// `max_marks` limits the points to draw: once for the queries, and once for all the sensors
    /// together. Above the limit, the values are grouped into buckets.
    pub fn new(analysed: &PerformancePass, max_marks: usize) -> Self {
        let PerformancePass { run, record, pass, power, .. } = *analysed;
        let traces = &power.traces;
        let tail = if record.sensors.is_empty() { Duration::ZERO } else { TAIL };
        let mut whole = pass.whole_span();
        whole.end = whole.end.max(pass.timed_span.end + tail);

        // A sensor without a trace keeps its index, and so its colour.
        let power = record.sensors.iter().zip(traces).map(|(sensor, trace)| {
            let Some(trace) = trace else { return (sensor.name.clone(), Vec::new()) };
            (sensor.name.clone(), power_buckets(trace, pass, &whole, max_marks / traces.len()))
        });
        let timings = pass.query_log.timings();
        let queries = if run.queries <= max_marks {
            let spans = timings.map(|query| in_seconds(pass, &pass.span_of(query)));
            Queries::Individual(spans.collect())
        } else {
            let latencies = timings
                .map(|query| (query.completed.as_secs_f64(), query.latency().as_secs_f64() * 1e3));
            let slices = buckets(latencies, in_seconds(pass, &whole), max_marks / 2);
            Queries::Bucketed(slices.into_iter().flatten().collect())
        };
        Self {
            repeat: record.repeat,
            whole: in_seconds(pass, &whole),
            phases: pass.phases().map(|(phase, span)| (phase, in_seconds(pass, &span))).collect(),
            power: power.collect(),
            queries: Some(queries),
            close_up: Some(CloseUp::new(pass, record, traces)),
            profiles: SensorProfile::all(run, record, pass, traces),
        }
    }

    /// The points of `power` must be sorted by time.
    pub fn of_imported_run(sensor: &str, power: &ImportedPower) -> Option<Self> {
        let ImportedPower { points, timed_spans } = power;
        let whole = points.first()?.0..points.last()?.0;
        let count = IMPORTED_BUCKETS.min(points.len() / 2).max(1);
        Some(Self {
            repeat: 0,
            phases: timed_spans.iter().map(|span| (Phase::Timed, span.clone())).collect(),
            power: vec![(sensor.into(), buckets(points.iter().copied(), whole.clone(), count))],
            whole,
            queries: None,
            close_up: None,
            profiles: Vec::new(),
        })
    }
}

impl Queries {
    pub fn max_latency_ms(&self) -> f64 {
        match self {
            Self::Individual(all) => {
                all.iter().map(|span| (span.end - span.start) * 1e3).fold(0.0, f64::max)
            }
            Self::Bucketed(slices) => slices.iter().map(|slice| slice.max).fold(0.0, f64::max),
        }
    }

    pub fn caption(&self) -> &'static str {
        match self {
            Self::Individual(_) => {
                "each query is a dash, from the time that it was due to its last answer, at the height of its latency"
            }
            Self::Bucketed(_) => "the mean and the range of the latencies in each slice of time",
        }
    }
}

impl CloseUp {
    fn new(pass: &Pass, record: &RunRecord, traces: &[Option<Trace>]) -> Self {
        let shown = close_up_span(pass, traces);
        let readings = traces.iter().map(|trace| {
            let windows = trace.iter().flat_map(|trace| trace.windows_in(&shown));
            windows.map(|each| (in_millis(pass, &each.span, &shown), each.watts.value)).collect()
        });
        let rows = pass.query_log.rows().filter(|row| stamp(pass, row.completed_ns) > shown.start);
        let samples = rows.tail(MAX_CLOSE_UP_SAMPLES).rev().filter_map(|row| {
            let lane = record.devices.iter().position(|device| *row.device == device.name)?;
            let call = pass.alignment(&record.devices[lane].host).map(|clock| {
                let [from, to] =
                    [row.invoke_start_ns, row.invoke_end_ns].map(|at| clock.to_controller(at).0);
                in_millis(pass, &(from..to), &shown)
            });
            let in_flight = stamp(pass, row.issued_ns)..stamp(pass, row.completed_ns);
            Some(SampleBar { lane, in_flight: in_millis(pass, &in_flight, &shown), call })
        });
        let span = in_millis(pass, &shown, &shown);
        Self { span, readings: readings.collect(), samples: samples.collect() }
    }
}

/// Returns the time that the close-up shows. The `MAX_` limits win over the `MIN_` limit.
fn close_up_span(pass: &Pass, traces: &[Option<Trace>]) -> Span {
    let end = pass.timed_span.end;
    let period = traces.iter().flatten().map(Trace::period).max().unwrap_or_default();
    let start = start_of_last_samples(MIN_CLOSE_UP_SAMPLES, pass)
        .min(end - period * MIN_CLOSE_UP_SAMPLES as u32);
    let earliest = traces.iter().flatten().map(|each| end - each.period() * MAX_CLOSE_UP_READINGS);
    let start =
        earliest.fold(start, Ord::max).max(start_of_last_samples(MAX_CLOSE_UP_SAMPLES, pass));
    let start = start.min(end - Duration::from_micros(1));
    // The figure ends with a small margin or, with a sensor, with time for the power to fall.
    let tail = if traces.is_empty() { end.since(start) / 50 } else { end.since(start) / 3 };
    start..end + tail.min(TAIL)
}

/// Returns when the sample that was issued just before the last `count` samples was answered.
fn start_of_last_samples(count: usize, pass: &Pass) -> Stamp<ControllerClock> {
    let index = pass.query_log.sample_count().checked_sub(count + 1);
    let row = index.and_then(|index| pass.query_log.row(index));
    row.map_or(pass.timed_span.start, |row| stamp(pass, row.completed_ns))
}

fn stamp(pass: &Pass, nanos_from_start: i64) -> Stamp<ControllerClock> {
    Stamp::from_nanos(pass.timed_span.start.nanos() + nanos_from_start)
}

fn seconds_from_start(pass: &Pass, at: Stamp<ControllerClock>) -> f64 {
    (at.nanos() - pass.timed_span.start.nanos()) as f64 / 1e9
}

fn in_seconds(pass: &Pass, span: &Span) -> Range<f64> {
    seconds_from_start(pass, span.start)..seconds_from_start(pass, span.end)
}

/// Cuts `span` to `shown`, and returns it in milliseconds from the end of the timed phase.
fn in_millis(pass: &Pass, span: &Span, shown: &Span) -> Range<f64> {
    let [from, to] = [span.start, span.end]
        .map(|at| at.max(shown.start).min(shown.end).nanos() - pass.timed_span.end.nanos());
    from as f64 / 1e6..to as f64 / 1e6
}

fn power_buckets(trace: &Trace, pass: &Pass, span: &Span, max_marks: usize) -> Buckets {
    let windows = trace.full_windows(span); // All readings except the spot readings.
    let mut points =
        windows.map(|window| (seconds_from_start(pass, window.middle()), window.watts.value));
    let first_points: Vec<_> = points.by_ref().take(max_marks + 1).collect();
    // A bucket is wider than any expected step between windows, so an empty one is a real gap.
    let min_width = 1.5 * trace.longest_stride().as_secs_f64();
    if first_points.len() <= max_marks {
        return bucket_per_point(&first_points, min_width);
    }
    let max_count = span.end.since(span.start).as_secs_f64() / min_width;
    // A bucket counts as three marks: its minimum, its mean and its maximum.
    let count = (max_marks / 3).min(max_count as usize).max(1);
    buckets(first_points.into_iter().chain(points), in_seconds(pass, span), count)
}

/// Makes a bucket of each point, with a `None` wherever two points are over twice `width` apart.
fn bucket_per_point(points: &[(f64, f64)], width: f64) -> Buckets {
    let mut buckets = Vec::new();
    for gapless in points.chunk_by(|a, b| b.0 - a.0 <= 2.0 * width) {
        let singles =
            gapless.iter().map(|&(at, mean)| TimeBucket { at, min: mean, mean, max: mean });
        buckets.extend(singles.map(Some));
        buckets.push(None);
    }
    buckets
}

/// Groups `(time, value)` points into `count` equal slices of time. An empty slice is `None`.
fn buckets(points: impl Iterator<Item = (f64, f64)>, range: Range<f64>, count: usize) -> Buckets {
    let mut sums =
        vec![(0.0, TimeBucket { at: 0.0, min: f64::MAX, mean: 0.0, max: f64::MIN }); count];
    for (at, value) in points {
        let index = ((at - range.start) / (range.end - range.start) * count as f64) as usize;
        let (point_count, sum) = &mut sums[index.min(count - 1)];
        *point_count += 1.0;
        sum.at += at;
        sum.mean += value;
        sum.min = sum.min.min(value);
        sum.max = sum.max.max(value);
    }
    let means = sums.into_iter().map(|(count, sum)| {
        (count > 0.0).then(|| TimeBucket { at: sum.at / count, mean: sum.mean / count, ..sum })
    });
    means.collect()
}
