//! Draws the figures whose horizontal axis is time: a whole run, its end, and one call.
//! Lengths are in pixels. The last argument of `Axis::new` or `from_zero` limits its tick count.

use std::ops::Range;

use itertools::Itertools;
use maud::{Markup, html};
use wattrig_analysis::trace::Profile;
use wattrig_records::Phase;

use super::axis::Axis;
use super::drawing::{
    BOTTOM_MARGIN, Drawing, LEFT, TOP, horizontal_axis, label_if_simulated, vertical_axis,
};
use super::timeline::{CloseUp, Queries, TimeBucket, Timeline};

const WIDTH: f64 = 860.0;
const RIGHT: f64 = WIDTH - 14.0;
const POWER_HEIGHT: f64 = 150.0;
const LATENCY_HEIGHT: f64 = 100.0;
const LANE_HEIGHT: f64 = 26.0; // A lane is the row that shows one device's samples.
const GAP_BETWEEN_PLOTS: f64 = 18.0;
const MIN_WIDTH_FOR_PHASE_NAME: f64 = 50.0;
/// The number of colours that `drawing.css` has for sensors.
pub(super) const COLOURS: usize = 4;

/// Draws the whole run, with the power above and the queries' latency below.
pub(super) fn overview(timeline: &Timeline, simulated: bool) -> Drawing {
    let x = Axis::new(timeline.whole.clone(), LEFT..RIGHT, 10.0);
    let top = if timeline.power.is_empty() { TOP } else { TOP + POWER_HEIGHT + GAP_BETWEEN_PLOTS };
    let bottom =
        if timeline.queries.is_none() { top - GAP_BETWEEN_PLOTS } else { top + LATENCY_HEIGHT };
    let buckets = timeline.power.iter().flat_map(|(_, buckets)| buckets.iter().flatten());
    let watts = power_axis(buckets.flat_map(|bucket| [bucket.min, bucket.max]));
    let millis =
        Axis::from_zero(timeline.queries.iter().map(Queries::max_latency_ms), bottom..top, 4.0);
    let width = RIGHT - LEFT;
    let height = bottom - TOP;
    let content = html! {
        @if !timeline.power.is_empty() { (vertical_axis(&watts, RIGHT, "power (W)")) }
        @if timeline.queries.is_some() { (vertical_axis(&millis, RIGHT, "latency (ms)")) }
        @for (phase, span) in timeline.phases.iter().filter(|(_, span)| x.length(span) > MIN_WIDTH_FOR_PHASE_NAME) {
            text.phase-name x=(x.pixel(span.start) + 3.0) y=(TOP - 8.0) { (phase) }
        }
        // zoom.js zooms by narrowing the viewBox of this inner SVG.
        svg.plot x=(LEFT) y=(TOP) width=(width) height=(height) viewBox={ (LEFT) " " (TOP) " " (width) " " (height) }
            preserveAspectRatio="none" data-start=(timeline.whole.start) data-end=(timeline.whole.end) {
            @for (phase, span) in &timeline.phases {
                rect.phase.timed[*phase == Phase::Timed] x=(x.precise_pixel(span.start)) y=(TOP)
                    width=(format!("{:.4}", x.precise_pixel(span.end) - x.precise_pixel(span.start))) height=(height) {}
            }
            @for (index, (sensor, buckets)) in timeline.power.iter().enumerate() {
                g class={ "power sensor-" (index % COLOURS) } {
                    title { (sensor) }
                    // The line breaks where readings are missing.
                    @for segment in buckets.split(Option::is_none).filter(|part| !part.is_empty()) {
                        (band(segment, &x, &watts))
                    }
                }
            }
            @if let Some(drawn) = &timeline.queries { g.queries { (queries(drawn, &x, &millis)) } }
        }
    };
    with_time_axis(&x, bottom, "time from the start of the timed phase (s)", simulated, content)
}

fn queries(queries: &Queries, x: &Axis, y: &Axis) -> Markup {
    match queries {
        Queries::Individual(spans) => html! {
            path stroke-linecap="round" d={ @for span in spans { (dash(span, (span.end - span.start) * 1e3, x, y)) } } {}
        },
        Queries::Bucketed(slices) => html! {
            path.range d={ @for slice in slices { "M" (x.precise_pixel(slice.at)) " " (y.pixel(slice.min)) "V" (y.pixel(slice.max)) } } {}
            path stroke-linecap="round" d={ @for slice in slices { (dash(&(slice.at..slice.at), slice.mean, x, y)) } } {}
        },
    }
}

/// Returns the SVG path of a horizontal line at the height of a latency.
fn dash(span: &Range<f64>, millis: f64, x: &Axis, y: &Axis) -> String {
    format!("M{} {}H{}", x.precise_pixel(span.start), y.pixel(millis), x.precise_pixel(span.end))
}

/// Draws the run's last samples one by one, below each sensor's readings. A sample has one bar
/// from its issue to its answer (`in_flight`), and one for the runtime's `call`.
pub(super) fn close_up(close_up: &CloseUp, simulated: bool) -> Drawing {
    let x = Axis::new(close_up.span.clone(), LEFT..RIGHT, 10.0);
    let top =
        if close_up.readings.is_empty() { TOP } else { TOP + POWER_HEIGHT + GAP_BETWEEN_PLOTS };
    let lanes = close_up.samples.iter().map(|bar| bar.lane + 1).max().unwrap_or(1);
    let bottom = top + LANE_HEIGHT * lanes as f64;
    let watts = power_axis(close_up.readings.iter().flatten().map(|(_, watts)| *watts));
    let content = html! {
        @if !close_up.readings.is_empty() {
            (vertical_axis(&watts, RIGHT, "power (W)"))
            // A vertical line marks the time of the last answer.
            line.mark x1=(x.pixel(0.0)) x2=(x.pixel(0.0)) y1=(TOP) y2=(bottom) {}
        }
        @for (index, windows) in close_up.readings.iter().enumerate() {
            g class={ "power sensor-" (index % COLOURS) } {
                @for (span, power) in windows {
                    @let y = watts.pixel(*power);
                    line.window x1=(x.pixel(span.start)) x2=(x.pixel(span.end)) y1=(y) y2=(y) {}
                }
            }
        }
        text x=(LEFT - 6.0) y=(top.midpoint(bottom) + 4.0) text-anchor="end" { "samples" }
        g.queries {
            @for sample in &close_up.samples { (bar("outstanding", &sample.in_flight, &x, top + LANE_HEIGHT * sample.lane as f64, 2.0)) }
            @for sample in &close_up.samples {
                @if let Some(span) = &sample.call { (bar("invoked", span, &x, top + LANE_HEIGHT * sample.lane as f64, 7.0)) }
            }
        }
    };
    with_time_axis(&x, bottom, "time from the last answer (ms)", simulated, content)
}

fn bar(class: &str, span: &Range<f64>, x: &Axis, lane_top: f64, inset: f64) -> Markup {
    html! { rect class=(class) x=(x.pixel(span.start)) width=(x.length(span)) y=(lane_top + inset) height=(LANE_HEIGHT - 2.0 * inset) {} }
}

/// Draws the power over the course of a call, averaged over many calls, with its 95% interval.
/// The background is shaded for the median duration of a call.
pub(super) fn profile(profile: &Profile, sensor: usize, simulated: bool) -> Drawing {
    let call = 0.0..profile.median_call.as_secs_f64() * 1e3;
    let times = profile.points.iter().map(|point| point.millis);
    let times = times.clone().fold(0.0, f64::min)..times.fold(call.end, f64::max);
    let x = Axis::new(times, LEFT..RIGHT, 10.0);
    let watts = power_axis(profile.points.iter().map(|point| point.high));
    let buckets = profile.points.iter().map(|point| {
        let min = point.low.max(0.0);
        Some(TimeBucket { at: point.millis, min, mean: point.watts, max: point.high })
    });
    let content = html! {
        rect.phase.timed x=(x.pixel(0.0)) y=(TOP) width=(x.length(&call)) height=(POWER_HEIGHT) {}
        (vertical_axis(&watts, RIGHT, "power (W)"))
        g class={ "power sensor-" (sensor % COLOURS) } { (band(&buckets.collect::<Vec<_>>(), &x, &watts)) }
    };
    with_time_axis(&x, TOP + POWER_HEIGHT, "time from the start of a call (ms)", simulated, content)
}

fn power_axis(watts: impl Iterator<Item = f64>) -> Axis {
    Axis::from_zero(watts, TOP + POWER_HEIGHT..TOP, 5.0)
}

/// Draws the buckets' means as a line, over a shaded band from their minimums to their maximums.
fn band(buckets: &[Option<TimeBucket>], x: &Axis, y: &Axis) -> Markup {
    let buckets = buckets.iter().flatten();
    let upper_edge = buckets.clone().map(|bucket| (bucket.at, bucket.max));
    let lower_edge = buckets.clone().rev().map(|bucket| (bucket.at, bucket.min));
    html! {
        @if buckets.clone().any(|bucket| bucket.min < bucket.max) {
            polygon points=(svg_points(upper_edge.chain(lower_edge), x, y)) {}
        }
        polyline points=(svg_points(buckets.map(|bucket| (bucket.at, bucket.mean)), x, y)) {}
    }
}

fn svg_points(points: impl Iterator<Item = (f64, f64)>, x: &Axis, y: &Axis) -> String {
    points.map(|(time, value)| format!("{},{}", x.precise_pixel(time), y.pixel(value))).join(" ")
}

fn with_time_axis(x: &Axis, bottom: f64, title: &str, simulated: bool, content: Markup) -> Drawing {
    let body = html! { (content) (horizontal_axis(x.ticks(), RIGHT, bottom, title)) (label_if_simulated(simulated, RIGHT)) };
    Drawing { width: WIDTH, height: bottom + BOTTOM_MARGIN, label: title.into(), body }
}
