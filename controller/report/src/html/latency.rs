//! How a run's latencies are spread, and what they are made of.

use maud::{Markup, html};
use wattrig_analysis::metrics::Unit;
use wattrig_analysis::notation::Scale;
use wattrig_analysis::pass::{Pass, Query};
use wattrig_analysis::spool::Spool;
use wattrig_analysis::statistics::mean;

use super::axis::Axis;
use super::drawing::{LEFT, TOP, horizontal, vertical};
use super::sheet::{RIGHT, Sheet, panel};

const PARTS: [&str; 3] = ["device", "queue", "network"];
const BANDS: [(&str, f64, f64); 4] = [
    ("to p50", 0.0, 0.5),
    ("p50 to p90", 0.5, 0.9),
    ("p90 to p99", 0.9, 0.99),
    ("over p99", 0.99, 1.0),
];
const STEPS: usize = 200;
const BOTTOM: f64 = 190.0;

/// In nanoseconds, in the order of [`PARTS`].
type Parts = [i64; 3];

pub(crate) struct Latencies {
    /// Offline has one query, so each of its samples stands for one.
    of_samples: bool,
    /// A latency, and the percentage that took no longer.
    curve: Vec<(f64, f64)>,
    /// The mean parts in each band that has a query.
    bands: Vec<(&'static str, [f64; 3])>,
}

impl Latencies {
    pub fn new(pass: &Pass) -> Self {
        let of_samples = pass.query_log.queries().len() == 1;
        // Equal latencies stay in the order of issue.
        let entry = |(query, number): (Query, i64)| {
            let [device, queue, network] = parts(query);
            [query.latency_ns(), number, device, queue, network]
        };
        let all = match of_samples {
            true => Spool::sorted(
                pass.query_log.rows().map(|row| Query::of_sample(&row)).zip(0..).map(entry),
            ),
            false => Spool::sorted(pass.query_log.queries().zip(0..).map(entry)),
        };
        let count = all.len();
        let ranks = (0..count).step_by(count.div_ceil(STEPS)).chain([count - 1]);
        let point = |rank: usize| {
            Some((all.get(rank)?[0] as f64, 100.0 * (rank + 1) as f64 / count as f64))
        };
        let band = |(name, from, to): (_, f64, f64)| {
            let [from, to] = [from, to].map(|share| (share * count as f64).round() as usize);
            let part =
                |at: usize| mean(all.range(from..to).map(|[_, _, parts @ ..]| parts[at] as f64));
            Some((name, [part(0)?, part(1)?, part(2)?]))
        };
        Self {
            of_samples,
            curve: ranks.filter_map(point).collect(),
            bands: BANDS.into_iter().filter_map(band).collect(),
        }
    }

    pub(super) fn sheet(&self, simulated: bool) -> Sheet {
        let what = if self.of_samples { "samples" } else { "queries" };
        let (least, most) = (self.curve[0].0, self.curve[self.curve.len() - 1].0);
        let scale = Scale::new(Unit::Nanoseconds, most);
        let title = scale.title("latency");

        let x = Axis::around(least / scale.size..most / scale.size, LEFT..RIGHT, 6.0);
        let y = Axis::new(0.0..100.0, BOTTOM..TOP, 5.0);
        let steps = self
            .curve
            .iter()
            .map(|(at, share)| format!("H{}V{}", x.pixel(at / scale.size), y.pixel(*share)));
        let spread = html! {
            (vertical(&y, RIGHT, &format!("{what} that took no longer (%)")))
            path.line.series-0 d={ "M" (LEFT) " " (BOTTOM) @for step in steps { (step) } "H" (RIGHT) } {}
            (horizontal(x.ticks(), RIGHT, BOTTOM, &title))
        };

        let totals = self.bands.iter().map(|(_, parts)| parts.iter().sum::<f64>() / scale.size);
        let y = Axis::from_zero(totals, BOTTOM..TOP, 5.0);
        let slot = (RIGHT - LEFT) / self.bands.len() as f64;
        let middle = |band: usize| (LEFT + slot * (band as f64 + 0.5)).round();
        let split = html! {
            (vertical(&y, RIGHT, &scale.title("mean latency")))
            @for (band, (_, parts)) in self.bands.iter().enumerate() {
                @for (at, name) in PARTS.iter().enumerate() {
                    @let [from, to] = [at, at + 1].map(|end| y.pixel(parts[..end].iter().sum::<f64>() / scale.size));
                    rect class=(name) x=(middle(band) - 24.0) width="48" y=(to) height=(format!("{:.1}", from - to)) {
                        title { (name) " " (wattrig_analysis::notation::time(parts[at])) }
                    }
                }
            }
            @let ticks = self.bands.iter().enumerate().map(|(band, (name, _))| (middle(band), name.to_string()));
            (horizontal(ticks, RIGHT, BOTTOM, &format!("{what}, by latency")))
        };
        let key = |name: &str| {
            (html! { rect class=(name) x="-6" y="-6" width="12" height="12" {} }, name.into())
        };
        Sheet {
            panels: vec![
                panel("Latency", "its distribution", BOTTOM, simulated, spread),
                panel("Where it goes", "device, queue and network", BOTTOM, simulated, split),
            ],
            columns: 2,
            legend: PARTS.map(key).into(),
        }
    }

    pub(super) fn caption() -> Markup {
        html! {
            "Device is the time in calls of the device that answered last. Network is that answer's "
            "round trip outside its agent. Queue is the rest: waiting at the controller and the agent, "
            "and copying tensors."
        }
    }
}

/// Each part is measured on one clock, so none depends on their alignment.
fn parts(query: Query) -> Parts {
    let latency = query.latency_ns();
    let device = query.device_ns.min(latency);
    // A sample may cross the network while the device is at work on the one before it.
    let network = query.in_transit_ns.clamp(0, latency - device);
    [device, latency - device - network, network]
}

#[test]
fn a_latency_is_split_by_the_stamps_of_its_last_answer() {
    use wattrig_types::Stamp;

    use wattrig_records::QueryRow;
    let row = |device: &str, [issued_ns, completed_ns]: [i64; 2], at_agent: [i64; 4]| {
        let [arrived_ns, invoke_start_ns, invoke_end_ns, departed_ns] =
            at_agent.map(Stamp::from_nanos);
        let (device, status) = (device.into(), wattrig_records::Status::Ok);
        QueryRow {
            query: 0,
            sample: 0,
            sample_index: 0,
            device,
            status,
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
        parts(answers.unwrap().queries().next().unwrap())
    };
    let first = row("a", [5, 100], [1010, 1020, 1080, 1085]);
    assert_eq!(parts(std::slice::from_ref(&first)), [60, 20, 20]);
    assert_eq!(
        parts(&[first.clone(), row("a", [5, 170], [1010, 1082, 1142, 1150])]),
        [120, 25, 25]
    );
    assert_eq!(parts(&[first, row("b", [10, 200], [40, 50, 190, 200])]), [140, 30, 30]);
}
