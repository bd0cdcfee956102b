use std::time::Duration;

use wattrig_loadgen::Timing;
use wattrig_records::QueryRow;
use wattrig_types::nanos;

/// What a query's samples come to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Query {
    pub timing: Timing,
    /// When its first sample was.
    pub issued_ns: i64,
    pub is_ok: bool,
    /// The time in which the device that answered last had a call of this query under way.
    pub device_ns: i64,
    /// Of its last answer.
    pub in_transit_ns: i64,
}

impl Query {
    /// As if the sample were a query of its own.
    pub fn of_sample(row: &QueryRow) -> Self {
        Self {
            timing: Timing::new(since_start(row.scheduled_ns), since_start(row.completed_ns), 1),
            issued_ns: row.issued_ns,
            is_ok: row.is_ok(),
            device_ns: nanos(row.invoke_end_ns.since(row.invoke_start_ns)),
            in_transit_ns: row.in_transit_ns(),
        }
    }

    pub fn latency_ns(&self) -> i64 {
        nanos(self.timing.latency())
    }

    pub(super) fn pack(self) -> [i64; 7] {
        let Self { timing, issued_ns, is_ok, device_ns, in_transit_ns } = self;
        let [scheduled, completed] = [timing.scheduled, timing.completed].map(nanos);
        [
            scheduled,
            completed,
            timing.samples as i64,
            issued_ns,
            is_ok.into(),
            device_ns,
            in_transit_ns,
        ]
    }

    pub(super) fn unpack(
        [scheduled, completed, samples, issued_ns, is_ok, device_ns, in_transit_ns]: [i64; 7],
    ) -> Self {
        let timing = Timing::new(since_start(scheduled), since_start(completed), samples as usize);
        Self { timing, issued_ns, is_ok: is_ok == 1, device_ns, in_transit_ns }
    }
}

pub(super) fn since_start(nanos: i64) -> Duration {
    Duration::from_nanos(nanos.max(0) as u64)
}
