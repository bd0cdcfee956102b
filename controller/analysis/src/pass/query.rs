//! The timing of one query, which is a request from the load generator for one or more samples.

use wattrig_loadgen::Timing;
use wattrig_records::QueryRow;
use wattrig_types::nanos;

use crate::trace::duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Query {
    pub timing: Timing,
    /// When the query's first sample was sent, counted from the start of the timed phase.
    pub issued_ns: i64,
    /// Whether every sample of the query succeeded.
    pub is_ok: bool,
    /// The total time of the query's calls on the device that answered last. Overlaps count once.
    pub device_ns: i64,
    /// The round trip of the last sample to be answered, minus its time at the agent.
    pub in_transit_ns: i64,
}

impl Query {
    /// Makes a query of one sample from `row`. A row of `queries.csv` describes one sample.
    pub fn with_one_sample(row: &QueryRow) -> Self {
        Self {
            timing: Timing::new(duration(row.scheduled_ns), duration(row.completed_ns), 1),
            issued_ns: row.issued_ns,
            is_ok: row.is_ok(),
            device_ns: nanos(row.invoke_end_ns.since(row.invoke_start_ns)),
            in_transit_ns: row.in_transit_ns(),
        }
    }

    pub fn latency_ns(&self) -> i64 {
        nanos(self.timing.latency())
    }

    /// Encodes the query as integers, for storage in a `Spool` (a compressed list).
    pub(super) fn pack(self) -> [i64; 7] {
        let Self { timing, issued_ns, is_ok, device_ns, in_transit_ns } = self;
        let [scheduled, completed] = [timing.scheduled, timing.completed].map(nanos);
        let samples = timing.samples as i64;
        [scheduled, completed, samples, issued_ns, is_ok.into(), device_ns, in_transit_ns]
    }

    pub(super) fn unpack(packed: [i64; 7]) -> Self {
        let [scheduled, completed, samples, issued_ns, is_ok, device_ns, in_transit_ns] = packed;
        let timing = Timing::new(duration(scheduled), duration(completed), samples as usize);
        Self { timing, issued_ns, is_ok: is_ok == 1, device_ns, in_transit_ns }
    }
}
