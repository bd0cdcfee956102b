//! The figure of a run's latencies: their distribution, and their split into device, queue and
//! network time.

use std::ops::Range;

use maud::{Markup, html};
use wattrig_analysis::metrics::Unit;
use wattrig_analysis::notation::Scale;
use wattrig_analysis::pass::{Pass, Query};
use wattrig_analysis::spool::Spool;
use wattrig_analysis::statistics::mean;

use super::axis::Axis;
use super::drawing::{LEFT, TOP, horizontal_axis, vertical_axis};
use super::panels::{PanelFigure, RIGHT, panel};

const PART_NAMES: [&str; 3] = ["device", "queue", "network"];
/// The bars of the figure: each one's label, and the range of quantiles that it covers.
const BANDS: [(&str, Range<f64>); 4] = [
    ("to p50", 0.0..0.5),
    ("p50 to p90", 0.5..0.9),
    ("p90 to p99", 0.9..0.99),
    ("over p99", 0.99..1.0),
];
const MAX_CURVE_STEPS: usize = 200;
const BOTTOM: f64 = 190.0;

/// The parts of a latency in nanoseconds, in the order of [`PART_NAMES`].
type LatencyParts = [i64; 3];

pub(crate) struct Latencies {
    /// The latencies are those of samples, because the run has only one query, as in Offline.
    of_samples: bool,
    /// Each point is a latency, and the percentage of the queries that took no longer.
    curve: Vec<(f64, f64)>,
    /// The label and the mean parts of each of the [`BANDS`] that has a query.
    bands: Vec<(&'static str, [f64; 3])>,
}

impl Latencies {
    pub fn new(pass: &Pass) -> Self {
        let of_samples = pass.query_log.queries().len() == 1;
        // Equal latencies stay in the order of issue.
        let sorted = if of_samples {
            Spool::sorted(
                pass.query_log.rows().map(|row| Query::of_sample(&row)).zip(0..).map(sort_key),
            )
        } else {
            Spool::sorted(pass.query_log.queries().zip(0..).map(sort_key))
        };
        let count = sorted.len();
        let ranks = (0..count).step_by(count.div_ceil(MAX_CURVE_STEPS)).chain([count - 1]);
        let curve = ranks.filter_map(|rank| {
            let [latency, ..] = sorted.get(rank)?;
            Some((latency as f64, 100.0 * (rank + 1) as f64 / count as f64))
        });
        let bands = BANDS.into_iter().filter_map(|(name, quantiles)| {
            let [from, to] = [quantiles.start, quantiles.end]
                .map(|share| (share * count as f64).round() as usize);
            let [device, queue, network] = std::array::from_fn(|part| {
                mean(sorted.range(from..to).map(|[_, _, parts @ ..]| parts[part] as f64))
            });
            Some((name, [device?, queue?, network?]))
        });
        Self { of_samples, curve: curve.collect(), bands: bands.collect() }
    }

    pub(super) fn panel_figure(&self, simulated: bool) -> PanelFigure {
        let noun = if self.of_samples { "samples" } else { "queries" };
        let min = self.curve[0].0;
        let max = self.curve[self.curve.len() - 1].0;
        let scale = Scale::new(Unit::Nanoseconds, max);
        let title = scale.title("latency");

        let x = Axis::around(min / scale.size..max / scale.size, LEFT..RIGHT, 6.0);
        let y = Axis::new(0.0..100.0, BOTTOM..TOP, 5.0);
        let steps = self
            .curve
            .iter()
            .map(|(at, share)| format!("H{}V{}", x.pixel(at / scale.size), y.pixel(*share)));
        let distribution = html! {
            (vertical_axis(&y, RIGHT, &format!("{noun} that took no longer (%)")))
            path.line.series-0 d={ "M" (LEFT) " " (BOTTOM) @for step in steps { (step) } "H" (RIGHT) } {}
            (horizontal_axis(x.ticks(), RIGHT, BOTTOM, &title))
        };

        let totals = self.bands.iter().map(|(_, parts)| parts.iter().sum::<f64>() / scale.size);
        let y = Axis::from_zero(totals, BOTTOM..TOP, 5.0);
        let band_width = (RIGHT - LEFT) / self.bands.len() as f64;
        let middles: Vec<f64> = (0..self.bands.len())
            .map(|band| (LEFT + band_width * (band as f64 + 0.5)).round())
            .collect();
        let split = html! {
            (vertical_axis(&y, RIGHT, &scale.title("mean latency")))
            @for (band, (_, parts)) in self.bands.iter().enumerate() {
                @for (at, name) in PART_NAMES.iter().enumerate() {
                    @let [from, to] = [at, at + 1].map(|end| y.pixel(parts[..end].iter().sum::<f64>() / scale.size));
                    rect class=(name) x=(middles[band] - 24.0) width="48" y=(to) height=(format!("{:.1}", from - to)) {
                        title { (name) " " (wattrig_analysis::notation::time(parts[at])) }
                    }
                }
            }
            @let ticks = self.bands.iter().enumerate().map(|(band, (name, _))| (middles[band], name.to_string()));
            (horizontal_axis(ticks, RIGHT, BOTTOM, &format!("{noun}, by latency")))
        };
        let legend = PART_NAMES.map(|name| {
            (html! { rect class=(name) x="-6" y="-6" width="12" height="12" {} }, name.into())
        });
        PanelFigure {
            panels: vec![
                panel("Latency", "its distribution", BOTTOM, simulated, distribution),
                panel("Where it goes", "device, queue and network", BOTTOM, simulated, split),
            ],
            columns: 2,
            legend: legend.into(),
        }
    }

    pub(super) fn caption() -> Markup {
        html! {
            "Device is the time in the runtime's calls, on the device that answered last. Network is that answer's "
            "round trip, minus its time at the agent. Queue is the rest: waiting at the controller and the agent, "
            "and copying tensors."
        }
    }
}

/// Sorts by latency, and then by the order of issue. The latency's parts follow.
fn sort_key((query, number): (Query, i64)) -> [i64; 5] {
    let [device, queue, network] = split_latency(query);
    [query.latency_ns(), number, device, queue, network]
}

/// Each part is measured on one clock, so no part depends on how well the clocks are aligned.
fn split_latency(query: Query) -> LatencyParts {
    let latency = query.latency_ns();
    let device = query.device_ns.min(latency);
    // A sample may cross the network while the device is at work on the one before it.
    let network = query.in_transit_ns.clamp(0, latency - device);
    [device, latency - device - network, network]
}

#[test]
fn a_latency_is_split_by_the_stamps_of_its_last_answer() {
    use wattrig_records::QueryRow;
    use wattrig_types::Stamp;
    let row = |device: &str, [issued_ns, completed_ns]: [i64; 2], at_agent: [i64; 4]| {
        let [arrived_ns, invoke_start_ns, invoke_end_ns, departed_ns] =
            at_agent.map(Stamp::from_nanos);
        QueryRow {
            query: 0,
            sample: 0,
            sample_index: 0,
            device: device.into(),
            status: wattrig_records::SampleStatus::Ok,
            scheduled_ns: 0,
            issued_ns,
            completed_ns,
            arrived_ns,
            invoke_start_ns,
            invoke_end_ns,
            departed_ns,
            simulated: false,
        }
    };
    let parts = |rows: &[QueryRow]| {
        let answers = wattrig_analysis::pass::QueryLog::new(
            rows.iter().cloned().map(Ok),
            vec!["a".into(), "b".into()],
        );
        split_latency(answers.unwrap().queries().next().unwrap())
    };
    let first = row("a", [5, 100], [1010, 1020, 1080, 1085]);
    assert_eq!(parts(std::slice::from_ref(&first)), [60, 20, 20]);
    assert_eq!(
        parts(&[first.clone(), row("a", [5, 170], [1010, 1082, 1142, 1150])]),
        [120, 25, 25]
    );
    assert_eq!(parts(&[first, row("b", [10, 200], [40, 50, 190, 200])]), [140, 30, 30]);
}
