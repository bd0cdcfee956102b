//! Draws a run's latencies: their distribution, and their parts (device, queue and network time).

use maud::{Markup, html};
use wattrig_analysis::breakdown::Latencies;
use wattrig_analysis::metrics::Unit;
use wattrig_analysis::notation::Scale;

use super::axis::Axis;
use super::drawing::{LEFT, TOP, horizontal_axis, vertical_axis};
use super::panels::{PanelFigure, RIGHT, panel};

const PART_NAMES: [&str; 3] = ["device", "queue", "network"];
const BOTTOM: f64 = 190.0; // The y of the plots' lower edge, in pixels.

pub(super) fn panel_figure(latencies: &Latencies, simulated: bool) -> PanelFigure {
    // `curve` has (latency, percentile) points. A band holds the queries between two percentiles,
    // as (label, mean ns of each part). `is_per_sample` is true if the run has only one query.
    let Latencies { is_per_sample, curve, bands } = latencies;
    let noun = if *is_per_sample { "samples" } else { "queries" };
    let min = curve[0].0;
    let max = curve[curve.len() - 1].0;
    let scale = Scale::new(Unit::Nanoseconds, max); // `scale.size` is the shown unit, in ns.
    let title = scale.title("latency");

    let x = Axis::covering(min / scale.size..max / scale.size, LEFT..RIGHT, 6.0); // At most 6 marks.
    let y = Axis::new(0.0..100.0, BOTTOM..TOP, 5.0); // At most 5 marks.
    let svg_steps = curve.iter().map(|(latency, percent)| {
        format!("H{}V{}", x.pixel(latency / scale.size), y.pixel(*percent))
    });
    let distribution = html! {
        (vertical_axis(&y, RIGHT, &format!("{noun} within this latency (%)")))
        path.line.series-0 d={ "M" (LEFT) " " (BOTTOM) @for step in svg_steps { (step) } "H" (RIGHT) } {}
        (horizontal_axis(x.ticks(), RIGHT, BOTTOM, &title))
    };

    let totals = bands.iter().map(|(_, parts)| parts.iter().sum::<f64>() / scale.size);
    let y = Axis::from_zero(totals, BOTTOM..TOP, 5.0); // At most 5 marks.
    let band_width = (RIGHT - LEFT) / bands.len() as f64;
    let middles: Vec<f64> =
        (0..bands.len()).map(|band| (LEFT + band_width * (band as f64 + 0.5)).round()).collect();
    let bars = html! {
        (vertical_axis(&y, RIGHT, &scale.title("mean latency")))
        @for (band, (_, parts)) in bands.iter().enumerate() {
            @for (part, name) in PART_NAMES.iter().enumerate() {
                @let [from, to] = [part, part + 1].map(|end| y.pixel(parts[..end].iter().sum::<f64>() / scale.size));
                rect class=(name) x=(middles[band] - 24.0) width="48" y=(to) height=(format!("{:.1}", from - to)) {
                    title { (name) " " (wattrig_analysis::notation::time(parts[part])) }
                }
            }
        }
        @let ticks = bands.iter().enumerate().map(|(band, (name, _))| (middles[band], name.to_string()));
        (horizontal_axis(ticks, RIGHT, BOTTOM, &format!("{noun}, grouped by latency")))
    };
    let legend = PART_NAMES.map(|name| {
        (html! { rect class=(name) x="-6" y="-6" width="12" height="12" {} }, name.into())
    });
    PanelFigure {
        panels: vec![
            panel("Latency", "its distribution", BOTTOM, simulated, distribution),
            panel("Parts of the latency", "device, queue and network", BOTTOM, simulated, bars),
        ],
        columns: 2,
        legend: legend.into(),
    }
}

pub(super) fn caption() -> Markup {
    html! {
        "The device time is the time in the runtime's calls, on the device that answered last. The network time is "
        "that answer's round trip, minus its time at the agent. The queue time is the rest: waiting at the controller "
        "and the agent, and copying tensors."
    }
}
