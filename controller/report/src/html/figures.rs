//! The figures that have time along their axis.

use std::ops::Range;

use maud::{Markup, html};
use wattrig_analysis::trace::Profile;
use wattrig_records::Phase;

use super::axis::Axis;
use super::drawing::{BELOW, Drawing, LEFT, TOP, horizontal, simulated_mark, vertical};
use super::timeline::{Bucket, CloseUp, Queries, Timeline};

const WIDTH: f64 = 860.0;
const RIGHT: f64 = WIDTH - 14.0;
const POWER_HEIGHT: f64 = 150.0;
const LATENCY_HEIGHT: f64 = 100.0;
const LANE_HEIGHT: f64 = 26.0;
const GAP: f64 = 18.0;
/// The style sheet has this many colours for sensors.
pub(super) const COLOURS: usize = 4;

/// The whole run: power above, the queries' latency below.
pub(super) fn overview(timeline: &Timeline, simulated: bool) -> Drawing {
    let x = Axis::new(timeline.whole.clone(), LEFT..RIGHT, 10.0);
    let top = if timeline.power.is_empty() { TOP } else { TOP + POWER_HEIGHT + GAP };
    let bottom = if timeline.queries.is_none() { top - GAP } else { top + LATENCY_HEIGHT };
    let buckets = timeline.power.iter().flat_map(|(_, buckets)| buckets.iter().flatten());
    let watts = power_axis(buckets.flat_map(|bucket| [bucket.least, bucket.most]));
    let millis = Axis::from_zero(timeline.queries.iter().map(Queries::slowest), bottom..top, 4.0);
    let (width, height) = (RIGHT - LEFT, bottom - TOP);
    let content = html! {
        @if !timeline.power.is_empty() { (vertical(&watts, RIGHT, "power (W)")) }
        @if timeline.queries.is_some() { (vertical(&millis, RIGHT, "latency (ms)")) }
        @for (phase, span) in timeline.phases.iter().filter(|(_, span)| x.length(span) > 50.0) {
            text.phase-name x=(x.pixel(span.start) + 3.0) y=(TOP - 8.0) { (phase) }
        }
        // zoom.js narrows its viewBox.
        svg.plot x=(LEFT) y=(TOP) width=(width) height=(height) viewBox={ (LEFT) " " (TOP) " " (width) " " (height) }
            preserveAspectRatio="none" data-start=(timeline.whole.start) data-end=(timeline.whole.end) {
            @for (phase, span) in &timeline.phases {
                rect.phase.timed[*phase == Phase::Timed] x=(x.fine(span.start)) y=(TOP)
                    width=(format!("{:.4}", x.fine(span.end) - x.fine(span.start))) height=(height) {}
            }
            @for (index, (sensor, buckets)) in timeline.power.iter().enumerate() {
                g class={ "power sensor-" (index % COLOURS) } {
                    title { (sensor) }
                    // The line breaks where readings are missing.
                    @for stretch in buckets.split(Option::is_none).filter(|s| !s.is_empty()) {
                        (band(stretch, &x, &watts))
                    }
                }
            }
            @if let Some(drawn) = &timeline.queries { g.queries { (queries(drawn, &x, &millis)) } }
        }
    };
    frame(&x, bottom, "time from the start of the timed phase (s)", simulated, content)
}

fn queries(queries: &Queries, x: &Axis, y: &Axis) -> Markup {
    let dash = |span: &Range<f64>, millis| {
        format!("M{} {}H{}", x.fine(span.start), y.pixel(millis), x.fine(span.end))
    };
    match queries {
        Queries::Each(all) => html! {
            path stroke-linecap="round" d=(all.iter().map(|span| dash(span, (span.end - span.start) * 1e3)).collect::<String>()) {}
        },
        Queries::Sliced(slices) => {
            let range = |one: &Bucket| {
                format!("M{} {}V{}", x.fine(one.at), y.pixel(one.least), y.pixel(one.most))
            };
            html! {
                path.range d=(slices.iter().map(range).collect::<String>()) {}
                path stroke-linecap="round" d=(slices.iter().map(|one| dash(&(one.at..one.at), one.mean)).collect::<String>()) {}
            }
        }
    }
}

/// The last samples one by one, under the sensors' own windows.
pub(super) fn close_up(close_up: &CloseUp, simulated: bool) -> Drawing {
    let x = Axis::new(close_up.span.clone(), LEFT..RIGHT, 10.0);
    let top = if close_up.readings.is_empty() { TOP } else { TOP + POWER_HEIGHT + GAP };
    let lanes = close_up.samples.iter().map(|bar| bar.lane + 1).max().unwrap_or(1);
    let bottom = top + LANE_HEIGHT * lanes as f64;
    let watts = power_axis(close_up.readings.iter().flatten().map(|(_, watts)| *watts));
    let bar = |class: &str, span: &Range<f64>, lane: usize, inset: f64| {
        html! {
            rect class=(class) x=(x.pixel(span.start)) width=(x.length(span))
                y=(top + LANE_HEIGHT * lane as f64 + inset) height=(LANE_HEIGHT - 2.0 * inset) {}
        }
    };
    let content = html! {
        @if !close_up.readings.is_empty() {
            (vertical(&watts, RIGHT, "power (W)"))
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
            @for sample in &close_up.samples { (bar("outstanding", &sample.outstanding, sample.lane, 2.0)) }
            @for sample in &close_up.samples {
                @if let Some(span) = &sample.invoked { (bar("invoked", span, sample.lane, 7.0)) }
            }
        }
    };
    frame(&x, bottom, "time from the last answer (ms)", simulated, content)
}

/// One call's mean power, over a shade as long as the median call.
pub(super) fn profile(profile: &Profile, sensor: usize, simulated: bool) -> Drawing {
    let call = 0.0..profile.call.as_secs_f64() * 1e3;
    let times = profile.points.iter().map(|point| point.millis);
    let x = Axis::new(
        times.clone().fold(0.0, f64::min)..times.fold(call.end, f64::max),
        LEFT..RIGHT,
        10.0,
    );
    let watts = power_axis(profile.points.iter().map(|point| point.high));
    let buckets = profile.points.iter().map(|point| {
        Some(Bucket {
            at: point.millis,
            least: point.low.max(0.0),
            mean: point.watts,
            most: point.high,
        })
    });
    let content = html! {
        rect.phase.timed x=(x.pixel(0.0)) y=(TOP) width=(x.length(&call)) height=(POWER_HEIGHT) {}
        (vertical(&watts, RIGHT, "power (W)"))
        g class={ "power sensor-" (sensor % COLOURS) } { (band(&buckets.collect::<Vec<_>>(), &x, &watts)) }
    };
    frame(&x, TOP + POWER_HEIGHT, "time from the start of a call (ms)", simulated, content)
}

fn power_axis(watts: impl Iterator<Item = f64>) -> Axis {
    Axis::from_zero(watts, TOP + POWER_HEIGHT..TOP, 5.0)
}

/// The mean as a line, over the range from least to most.
fn band(buckets: &[Option<Bucket>], x: &Axis, y: &Axis) -> Markup {
    let points = |part: fn(&Bucket) -> f64| {
        let point =
            move |bucket: &Bucket| format!("{},{}", x.fine(bucket.at), y.pixel(part(bucket)));
        buckets.iter().flatten().map(point)
    };
    let outline: Vec<String> = points(|b| b.most).chain(points(|b| b.least).rev()).collect();
    html! {
        @if buckets.iter().flatten().any(|b| b.least < b.most) { polygon points=(outline.join(" ")) {} }
        polyline points=(points(|b| b.mean).collect::<Vec<_>>().join(" ")) {}
    }
}

/// The image, with its time axis.
fn frame(x: &Axis, bottom: f64, title: &str, simulated: bool, content: Markup) -> Drawing {
    let body = html! { (content) (horizontal(x.ticks(), RIGHT, bottom, title)) (simulated_mark(simulated, RIGHT)) };
    Drawing { width: WIDTH, height: bottom + BELOW, label: title.into(), body }
}
