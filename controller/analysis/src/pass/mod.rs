//! Reads the raw records of one pass into the form from which the metrics are computed.

mod query;
mod query_log;
mod readings;

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::Path;
use std::time::Duration;

pub use query::Query;
pub use query_log::QueryLog;
use readings::{Clocks, read_clocks, read_traces};
use wattrig_loadgen::{CutShort, Timing};
use wattrig_records::files::{read_error, read_lines, read_rows};
use wattrig_records::{
    ClockProbeRow, CsvRow, DeviceRecord, Event, FolderError, HealthRow, JsonLine, Phase, PowerRow,
    QueryRow, RunRecord, SampleRow, SensorRecord,
};
use wattrig_types::{Fault, Stamp, nanos};

use crate::Alignment;
use crate::spool::Spool;
use crate::statistics::union_length;
use crate::trace::{Span, Trace};

/// The raw records of a performance pass or an accuracy pass.
pub struct Pass {
    pub events: Vec<Event>, // What happened in the pass, such as its phases and failures.
    /// From the start of the first timed phase to the end of the last, on the controller's clock.
    /// An accuracy pass has one timed phase for each set of loaded samples.
    pub timed_span: Span,
    /// The rows of `queries.csv`. There is at least one.
    pub query_log: QueryLog,
    /// The samples of the data set from which the pass's queries were chosen.
    pub samples: Vec<SampleRow>,
    traces: BTreeMap<String, Trace>, // The power readings, by the sensor's name.
    pub health: Vec<HealthRow>,
    pub clocks: Clocks, // The alignment of each host's clock, by the host's name.
}

impl Pass {
    pub fn read(folder: &Path, run: &RunRecord) -> Result<Self, FolderError> {
        let events = read_lines(folder)?;
        let timed = phases(&events).filter(|(phase, _)| *phase == Phase::Timed);
        let timed = timed.map(|(_, span)| span).reduce(|first, last| first.start..last.end);
        let timed = timed.ok_or(io::Error::other("it has no timed phase"));
        let timed_span = timed.map_err(read_error(&folder.join(Event::FILE)))?;

        let clocks =
            read_clocks(folder, run).map_err(read_error(&folder.join(ClockProbeRow::FILE)))?;
        // The first timed sample's sequence number: 0, unless it continues the accuracy pass's.
        let first_sample = match events.first() {
            Some(Event::Begin { first_sample, .. }) => *first_sample,
            _ => 0,
        };
        let query_log = QueryLog::read(folder, &run.devices)?;
        let samples = read_rows(folder)?;
        check_complete(folder, &query_log, &samples, first_sample, &timed_span)?;
        let traces =
            read_traces(folder, run, &clocks).map_err(read_error(&folder.join(PowerRow::FILE)))?;
        // Older results have no record of the hosts' health.
        let has_health = folder.join(HealthRow::FILE).exists();
        let health = if has_health { read_rows(folder)? } else { Vec::new() };
        Ok(Self { events, timed_span, query_log, samples, traces, health, clocks })
    }

    pub fn phases(&self) -> impl Iterator<Item = (Phase, Span)> {
        phases(&self.events)
    }

    /// Returns the span from the start of the first phase to the end of the last phase.
    pub fn whole_span(&self) -> Span {
        let spans = self.phases().map(|(_, span)| span);
        spans.fold(self.timed_span.clone(), |whole, span| {
            whole.start.min(span.start)..whole.end.max(span.end)
        })
    }

    /// Returns each span of time that the pass spent in `phase`.
    pub fn spans(&self, phase: Phase) -> impl Iterator<Item = Span> {
        self.phases().filter(move |(one, _)| *one == phase).map(|(_, span)| span)
    }

    /// The readings before outliers and lag are removed. `None` with no readings or no alignment.
    pub fn trace(&self, sensor: &SensorRecord) -> Option<Trace> {
        self.traces.get(&sensor.name).cloned()
    }

    /// Returns the mapping from the host's clock to the controller's clock, if one was found.
    pub fn alignment(&self, host: &str) -> Option<&Alignment> {
        self.clocks.get(host)?.as_ref().ok()
    }

    /// Returns a query's span, from its scheduled time to its answer, on the controller's clock.
    pub fn span_of(&self, query: Timing) -> Span {
        self.timed_span.start + query.scheduled..self.timed_span.start + query.completed
    }

    /// Returns the time in which at least one query was waiting for its answer.
    pub fn busy_time(&self) -> Duration {
        let spans = self.query_log.timings().map(|q| [q.scheduled, q.completed].map(nanos));
        let spans = Spool::sorted(spans); // A `Spool` is a compressed list.
        Duration::from_nanos(union_length(spans.iter().map(Into::into)) as u64)
    }

    /// Returns the device's runtime calls in order, on the controller's clock. It returns no calls
    /// if the clock of the device's host cannot be aligned.
    pub fn calls(&self, device: &DeviceRecord) -> impl Iterator<Item = Span> + Clone + use<'_> {
        let clock = self.alignment(&device.host);
        self.query_log.calls(device).map_while(move |(start, end)| {
            let (start, _bound) = clock?.to_controller(Stamp::from_nanos(start));
            let (end, _bound) = clock?.to_controller(Stamp::from_nanos(end));
            Some(start..end)
        })
    }

    /// Returns the LoadGen limit that ended the pass early, such as `max_duration`, if any did.
    pub fn cut_short(&self) -> Option<CutShort> {
        self.events.iter().find_map(|event| match event {
            Event::CutShort { by } => Some(*by),
            _ => None,
        })
    }

    pub fn duration(&self) -> Duration {
        self.timed_span.end.since(self.timed_span.start)
    }
}

/// Returns the fault that spoiled the finished pass in `folder`, if a retry might avoid it. If a
/// sensor failed but its agent was not lost, the pass is kept, and the failure becomes a finding.
pub fn setback_in_pass(folder: &Path) -> Result<Option<Fault>, FolderError> {
    Ok(read_lines(folder)?.into_iter().find_map(|event| match event {
        Event::SampleFailed { device, fault, .. } => {
            Some(fault.prefixed(format!("device `{device}`")))
        }
        Event::SensorFailed { sensor, fault, .. } if fault.has_code(Fault::AGENT_LOST) => {
            Some(fault.prefixed(format!("sensor `{sensor}`")))
        }
        _ => None,
    }))
}

fn phases(events: &[Event]) -> impl Iterator<Item = (Phase, Span)> {
    events.iter().filter_map(|event| match *event {
        Event::Phase { phase, start_ns, end_ns } => Some((phase, start_ns..end_ns)),
        _ => None,
    })
}

fn damaged<R: CsvRow>(folder: &Path, how: &str) -> FolderError {
    read_error(&folder.join(R::FILE))(io::Error::other(how))
}

/// Fails if a CSV file has lost rows, as in a partial copy. The metrics would be silently wrong.
fn check_complete(
    folder: &Path,
    query_log: &QueryLog,
    samples: &[SampleRow],
    first_sample: u64,
    timed: &Span,
) -> Result<(), FolderError> {
    let listed: HashSet<u32> = samples.iter().map(|sample| sample.sample_index).collect();
    let mut is_consecutive = true;
    let mut is_listed = true;
    let mut last_completed_ns = None;
    for (expected, row) in (first_sample..).zip(query_log.rows()) {
        is_consecutive &= row.sample == expected; // `sample` is the sequence number.
        is_listed &= listed.contains(&row.sample_index);
        last_completed_ns = last_completed_ns.max(Some(row.completed_ns));
    }
    // The timed phase ends at its last answer, so an earlier `end` means that rows are missing.
    let end = last_completed_ns.map(|last| Stamp::from_nanos(timed.start.nanos() + last));
    if !is_consecutive || end != Some(timed.end) {
        Err(damaged::<QueryRow>(folder, "it does not have each sample exactly once"))
    } else if !is_listed {
        Err(damaged::<SampleRow>(folder, "it lacks a sample that was run"))
    } else {
        Ok(())
    }
}
