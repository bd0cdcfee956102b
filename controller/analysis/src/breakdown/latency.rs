//! Finds the distribution of a run's latencies, and their device, queue and network times.

use std::ops::Range;

use crate::pass::{Pass, Query};
use crate::spool::Spool; // A list that is kept on disk if it is long.
use crate::statistics::mean;

/// The groups of queries, from fast to slow: each has a label, and a range of latency quantiles.
const BANDS: [(&str, Range<f64>); 4] = [
    ("to p50", 0.0..0.5),
    ("p50 to p90", 0.5..0.9),
    ("p90 to p99", 0.9..0.99),
    ("over p99", 0.99..1.0),
];
const MAX_CURVE_STEPS: usize = 200;

pub struct Latencies {
    /// Whether each latency is a sample's. That is so if the run has only one query, as in Offline.
    pub is_per_sample: bool,
    /// Each point is a latency in nanoseconds, and the percentage of queries that took no longer.
    pub curve: Vec<(f64, f64)>,
    /// The label of each band that has a query, and its mean device, queue and network nanoseconds.
    pub bands: Vec<(&'static str, [f64; 3])>,
}

impl Latencies {
    pub fn new(pass: &Pass) -> Self {
        let is_per_sample = pass.query_log.queries().len() == 1;
        // Equal latencies stay in the order of issue.
        let sorted = if is_per_sample {
            let samples = pass.query_log.rows().map(|row| Query::with_one_sample(&row));
            Spool::sorted(samples.zip(0..).map(sort_key))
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
        Self { is_per_sample, curve: curve.collect(), bands: bands.collect() }
    }
}

/// Returns an array that sorts by latency, then by order of issue. The latency's parts follow.
fn sort_key((query, number): (Query, i64)) -> [i64; 5] {
    let [device, queue, network] = split_latency(query);
    [query.latency_ns(), number, device, queue, network]
}

/// Returns the device time, the queue time (the remainder) and the network time. It subtracts only
/// timestamps of the same clock, so the clocks need no alignment.
fn split_latency(query: Query) -> [i64; 3] {
    let latency = query.latency_ns();
    let device = query.device_ns.min(latency); // All its calls on the device that answered last.
    // The device may run one sample while another is on the network. That counts as device time.
    let network = query.in_transit_ns.clamp(0, latency - device);
    [device, latency - device - network, network]
}

#[test]
fn a_latency_is_split_by_the_timestamps_of_the_device_that_answered_last() {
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
        let devices = vec!["a".into(), "b".into()];
        let log = crate::pass::QueryLog::new(rows.iter().cloned().map(Ok), devices).unwrap();
        split_latency(log.queries().next().unwrap())
    };
    let first = row("a", [5, 100], [1010, 1020, 1080, 1085]);
    assert_eq!(parts(std::slice::from_ref(&first)), [60, 20, 20]);
    let second = row("a", [5, 170], [1010, 1082, 1142, 1150]);
    assert_eq!(parts(&[first.clone(), second]), [120, 25, 25]); // Two calls of 60 ns.
    assert_eq!(parts(&[first, row("b", [10, 200], [40, 50, 190, 200])]), [140, 30, 30]);
}
