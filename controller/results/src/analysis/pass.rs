use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use wattrig_loadgen::{CutShort, Timing};
use wattrig_types::{Fault, Stamp, nanos};

use crate::files::{EVENTS, for_each_row, read_lines, read_rows, reading};
use crate::records::{
    DeviceRecord, Event, HealthRow, Phase, PowerRow, ProbeRow, QueryRow, Row, RunRecord, SampleRow,
    SensorRecord,
};
use crate::statistics::union_length;
use crate::trace::Span;
use crate::{Alignment, AlignmentError, FolderError, Trace};

/// The raw records of a performance pass or an accuracy pass.
pub struct Pass {
    pub events: Vec<Event>,
    /// From the start of the first timed phase to the end of the last.
    pub timed: Span,
    /// In the order of their sequence numbers. Never empty.
    pub answers: Vec<QueryRow>,
    pub samples: Vec<SampleRow>,
    pub readings: Vec<PowerRow>,
    pub health: Vec<HealthRow>,
    pub clocks: BTreeMap<String, Result<Alignment, AlignmentError>>,
}

impl Pass {
    pub fn read(folder: &Path, run: &RunRecord) -> Result<Self, FolderError> {
        let events = read_lines(folder)?;
        let timed = phases(&events).filter(|(phase, _)| *phase == Phase::Timed);
        let timed = timed.map(|(_, span)| span).reduce(|first, last| first.start..last.end);
        let timed = timed.ok_or(io::Error::other("it has no timed phase"));
        let timed = timed.map_err(reading(&folder.join(EVENTS)))?;

        let probes: Vec<ProbeRow> = read_rows(folder)?;
        let align = |host: &String| Alignment::fit(probes.iter().filter(|p| p.host == *host));
        let first_sample = match events.first() {
            Some(Event::Begin { first_sample, .. }) => *first_sample,
            _ => 0,
        };
        let answers = read_answers(folder, run, first_sample, &timed)?;
        Ok(Self {
            samples: read_samples(folder, &answers)?,
            answers,
            readings: read_readings(folder)?,
            // The first releases did not record it.
            health: if folder.join(HealthRow::FILE).exists() {
                read_rows(folder)?
            } else {
                Vec::new()
            },
            clocks: run.hosts.keys().map(|host| (host.clone(), align(host))).collect(),
            events,
            timed,
        })
    }

    pub fn phases(&self) -> impl Iterator<Item = (Phase, Span)> {
        phases(&self.events)
    }

    /// `None` if the sensor gave no readings, or its host's clock cannot be aligned.
    pub fn trace(&self, sensor: &SensorRecord) -> Option<Trace> {
        let readings = self.readings.iter().filter(|reading| reading.sensor == sensor.name);
        Trace::new(readings, &sensor.spec, self.alignment(&sensor.host)?)
    }

    pub fn alignment(&self, host: &str) -> Option<&Alignment> {
        self.clocks.get(host)?.as_ref().ok()
    }

    /// Each query's samples, in the order of issue.
    pub fn queries(&self) -> impl Iterator<Item = &[QueryRow]> {
        self.answers.chunk_by(|a, b| a.query == b.query)
    }

    /// From when a query was scheduled to its last answer, on the controller's clock.
    pub fn span_of(&self, query: &[QueryRow]) -> Span {
        let Timing { scheduled, completed, .. } = timing(query);
        self.timed.start + scheduled..self.timed.start + completed
    }

    pub(crate) fn timings(&self) -> Vec<Timing> {
        self.queries().map(timing).collect()
    }

    /// The time in which any query was.
    pub(crate) fn outstanding(&self) -> Duration {
        let spans = self.queries().map(timing).map(|q| (nanos(q.scheduled), nanos(q.completed)));
        Duration::from_nanos(union_length(spans.collect()) as u64)
    }

    /// The device's invoke calls in order, on the controller's clock. None if its host's clock
    /// cannot be aligned.
    pub fn calls(&self, device: &DeviceRecord) -> Vec<Span> {
        let Some(clock) = self.alignment(&device.host) else { return Vec::new() };
        let at = |nanos| clock.to_controller(Stamp::from_nanos(nanos)).0;
        self.call_spans(device).into_iter().map(|(from, to)| at(from)..at(to)).collect()
    }

    /// The same, on its own host's clock.
    pub(crate) fn call_spans(&self, device: &DeviceRecord) -> Vec<(i64, i64)> {
        let answers = self.answers.iter().filter(|answer| *answer.device == device.name);
        let mut spans: Vec<_> = answers.map(QueryRow::invoke_span).collect();
        spans.sort_unstable();
        // A batch's samples have the same call.
        spans.dedup();
        spans
    }

    pub(crate) fn cut_short(&self) -> Option<CutShort> {
        self.events.iter().find_map(|event| match event {
            Event::CutShort { by } => Some(*by),
            _ => None,
        })
    }

    pub(crate) fn duration(&self) -> Duration {
        self.timed.end.since(self.timed.start)
    }

    pub(crate) fn failed_samples(&self) -> usize {
        self.answers.iter().filter(|answer| !answer.is_ok()).count()
    }
}

/// What spoiled the finished performance pass in `folder`, if it might not happen again.
pub fn passing_fault(folder: &Path) -> Result<Option<Fault>, FolderError> {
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

pub(crate) fn timing(query: &[QueryRow]) -> Timing {
    let since_start = |nanos: i64| Duration::from_nanos(nanos.max(0) as u64);
    let completed = query.iter().map(|answer| answer.completed_ns).max().unwrap_or_default();
    Timing::new(since_start(query[0].scheduled_ns), since_start(completed), query.len())
}

fn phases(events: &[Event]) -> impl Iterator<Item = (Phase, Span)> {
    events.iter().filter_map(|event| match *event {
        Event::Phase { phase, start_ns, end_ns } => Some((phase, start_ns..end_ns)),
        _ => None,
    })
}

/// The bounds on energy count on each window being there once.
fn read_readings(folder: &Path) -> Result<Vec<PowerRow>, FolderError> {
    let readings: Vec<PowerRow> = read_rows(folder)?;
    let mut last = BTreeMap::new();
    for row in &readings {
        if !row.watts().is_finite() {
            return Err(damaged::<PowerRow>(folder, "a reading is not a number"));
        }
        if last.insert(&row.sensor, row.sequence) >= Some(row.sequence) {
            return Err(damaged::<PowerRow>(folder, "a reading is repeated or out of order"));
        }
    }
    Ok(readings)
}

fn read_samples(folder: &Path, answers: &[QueryRow]) -> Result<Vec<SampleRow>, FolderError> {
    let samples: Vec<SampleRow> = read_rows(folder)?;
    let listed: HashSet<u32> = samples.iter().map(|sample| sample.sample_index).collect();
    if answers.iter().any(|answer| !listed.contains(&answer.sample_index)) {
        return Err(damaged::<SampleRow>(folder, "it lacks a sample that was run"));
    }
    Ok(samples)
}

fn damaged<R: Row>(folder: &Path, how: &str) -> FolderError {
    reading(&folder.join(R::FILE))(io::Error::other(how))
}

/// A table that has lost rows, in a copy cut short say, would give wrong figures without a sign.
fn read_answers(
    folder: &Path,
    run: &RunRecord,
    first_sample: u64,
    timed: &Span,
) -> Result<Vec<QueryRow>, FolderError> {
    let names: Vec<Arc<str>> = run.devices.iter().map(|d| d.name.as_str().into()).collect();
    let mut answers = Vec::new();
    for_each_row(folder, |answer: QueryRow| {
        // All rows share one copy of each name.
        let device = names.iter().find(|name| **name == answer.device).cloned();
        let device =
            device.ok_or_else(|| io::Error::other("it names a device that the run lacks"))?;
        answers.push(QueryRow { device, ..answer });
        Ok(())
    })?;
    answers.sort_by_key(|answer| answer.sample);
    let last = answers.iter().map(|answer| answer.completed_ns).max();
    let whole = (first_sample..).zip(&answers).all(|(sample, answer)| answer.sample == sample)
        && last.is_some_and(|last| Stamp::from_nanos(timed.start.nanos() + last) == timed.end);
    if !whole {
        return Err(damaged::<QueryRow>(folder, "it does not have each sample exactly once"));
    }
    Ok(answers)
}
