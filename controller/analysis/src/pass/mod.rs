//! The raw records of one pass, in the form that the formulas read.

mod answers;
mod query;
mod readings;

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::Path;
use std::time::Duration;

use readings::{Clocks, read_clocks, read_traces};
use wattrig_loadgen::{CutShort, Timing};
use wattrig_records::files::{EVENTS, read_lines, read_rows, reading};
use wattrig_records::{
    DeviceRecord, Event, FolderError, HealthRow, Phase, PowerRow, ProbeRow, QueryRow, Row,
    RunRecord, SampleRow, SensorRecord,
};
use wattrig_types::{Fault, Stamp, nanos};

use crate::Alignment;
use crate::spool::Spool;
use crate::statistics::union_length;
use crate::trace::{Span, Trace};

pub use answers::QueryLog;
pub use query::Query;

/// The raw records of a performance pass or an accuracy pass.
pub struct Pass {
    pub events: Vec<Event>,
    /// From the start of the first timed phase to the end of the last.
    pub timed: Span,
    /// Never none.
    pub query_log: QueryLog,
    pub samples: Vec<SampleRow>,
    /// By sensor.
    traces: BTreeMap<String, Trace>,
    pub health: Vec<HealthRow>,
    pub clocks: Clocks,
}

impl Pass {
    pub fn read(folder: &Path, run: &RunRecord) -> Result<Self, FolderError> {
        let events = read_lines(folder)?;
        let timed = phases(&events).filter(|(phase, _)| *phase == Phase::Timed);
        let timed = timed.map(|(_, span)| span).reduce(|first, last| first.start..last.end);
        let timed = timed.ok_or(io::Error::other("it has no timed phase"));
        let timed = timed.map_err(reading(&folder.join(EVENTS)))?;

        let clocks = read_clocks(folder, run).map_err(reading(&folder.join(ProbeRow::FILE)))?;
        let first_sample = match events.first() {
            Some(Event::Begin { first_sample, .. }) => *first_sample,
            _ => 0,
        };
        let (answers, samples) = (QueryLog::read(folder, &run.devices)?, read_rows(folder)?);
        check_whole(folder, &answers, &samples, first_sample, &timed)?;
        Ok(Self {
            samples,
            query_log: answers,
            traces: read_traces(folder, run, &clocks)
                .map_err(reading(&folder.join(PowerRow::FILE)))?,
            // The first releases did not record it.
            health: if folder.join(HealthRow::FILE).exists() {
                read_rows(folder)?
            } else {
                Vec::new()
            },
            clocks,
            events,
            timed,
        })
    }

    pub fn phases(&self) -> impl Iterator<Item = (Phase, Span)> {
        phases(&self.events)
    }

    /// From the start of its first phase to the end of its last.
    pub fn whole(&self) -> Span {
        let spans = self.phases().map(|(_, span)| span);
        spans.fold(self.timed.clone(), |whole, span| {
            whole.start.min(span.start)..whole.end.max(span.end)
        })
    }

    /// Each time that the pass was in that phase.
    pub fn spans(&self, phase: Phase) -> impl Iterator<Item = Span> {
        self.phases().filter(move |(one, _)| *one == phase).map(|(_, span)| span)
    }

    /// The readings as they were recorded. `None` if the sensor gave none, or its host's clock cannot
    /// be aligned.
    pub fn trace(&self, sensor: &SensorRecord) -> Option<Trace> {
        self.traces.get(&sensor.name).cloned()
    }

    pub fn alignment(&self, host: &str) -> Option<&Alignment> {
        self.clocks.get(host)?.as_ref().ok()
    }

    /// From when a query was scheduled to its last answer, on the controller's clock.
    pub fn span_of(&self, query: Timing) -> Span {
        self.timed.start + query.scheduled..self.timed.start + query.completed
    }

    /// The time in which any query was.
    pub fn outstanding(&self) -> Duration {
        let spans =
            Spool::sorted(self.query_log.timings().map(|q| [q.scheduled, q.completed].map(nanos)));
        Duration::from_nanos(union_length(spans.iter().map(Into::into)) as u64)
    }

    /// The device's invoke calls in order, on the controller's clock. None if its host's clock
    /// cannot be aligned.
    pub fn calls(&self, device: &DeviceRecord) -> impl Iterator<Item = Span> + Clone + use<'_> {
        let clock = self.alignment(&device.host);
        self.query_log.calls(device).map_while(move |(from, to)| {
            let at = |nanos| Some(clock?.to_controller(Stamp::from_nanos(nanos)).0);
            Some(at(from)?..at(to)?)
        })
    }

    pub fn cut_short(&self) -> Option<CutShort> {
        self.events.iter().find_map(|event| match event {
            Event::CutShort { by } => Some(*by),
            _ => None,
        })
    }

    pub fn duration(&self) -> Duration {
        self.timed.end.since(self.timed.start)
    }
}

/// What spoiled the finished performance pass in `folder`, if it might not happen again.
pub fn transient_fault(folder: &Path) -> Result<Option<Fault>, FolderError> {
    Ok(read_lines(folder)?.into_iter().find_map(|event| match event {
        Event::SampleFailed { device, fault, .. } => {
            Some(fault.within(format!("device `{device}`")))
        }
        Event::SensorFailed { sensor, fault, .. } if fault.is(Fault::AGENT_LOST) => {
            Some(fault.within(format!("sensor `{sensor}`")))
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

fn damaged<R: Row>(folder: &Path, how: &str) -> FolderError {
    reading(&folder.join(R::FILE))(io::Error::other(how))
}

/// A table that has lost rows, in a copy cut short say, would give wrong figures without a sign.
fn check_whole(
    folder: &Path,
    answers: &QueryLog,
    samples: &[SampleRow],
    first_sample: u64,
    timed: &Span,
) -> Result<(), FolderError> {
    let listed: HashSet<u32> = samples.iter().map(|sample| sample.sample_index).collect();
    let (mut is_numbered, mut is_listed, mut last) = (true, true, None);
    for (sample, answer) in (first_sample..).zip(answers.rows()) {
        is_numbered &= answer.sample == sample;
        is_listed &= listed.contains(&answer.sample_index);
        last = last.max(Some(answer.completed_ns));
    }
    if !is_numbered
        || last.is_none_or(|last| Stamp::from_nanos(timed.start.nanos() + last) != timed.end)
    {
        Err(damaged::<QueryRow>(folder, "it does not have each sample exactly once"))
    } else if !is_listed {
        Err(damaged::<SampleRow>(folder, "it lacks a sample that was run"))
    } else {
        Ok(())
    }
}
