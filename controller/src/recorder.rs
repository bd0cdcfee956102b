//! Writes a pass's records on a thread of its own, so that formatting and the disk are in no latency.

use std::path::Path;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;

use serde::Serialize;
use wattrig_results::records::{Event, OutputRow, PowerRow, ProbeRow, QueryRow, SampleRow};
use wattrig_results::{FolderError, Table};

/// Batches that wait for the disk. Nothing is ever dropped: past this, the run waits.
const QUEUE: usize = 4096;

pub(crate) enum Records {
    Event(Event),
    Queries(Vec<QueryRow>),
    Power(Vec<PowerRow>),
    Probes(Vec<ProbeRow>),
    Samples(Vec<SampleRow>),
    Outputs(Vec<OutputRow>),
}

/// The way in. It can be cloned for other threads.
#[derive(Clone)]
pub(crate) struct Recorder(SyncSender<Option<Records>>);

/// The thread that writes.
pub(crate) struct Recording {
    recorder: Recorder,
    thread: JoinHandle<Result<(), FolderError>>,
}

struct Tables {
    events: Table<Event>,
    queries: Table<QueryRow>,
    power: Table<PowerRow>,
    probes: Table<ProbeRow>,
    samples: Table<SampleRow>,
    outputs: Option<Table<OutputRow>>,
}

impl Recorder {
    /// If writing has failed, [`Recording::finish`] says so.
    pub fn record(&self, records: Records) {
        let _ = self.0.send(Some(records));
    }

    pub fn event(&self, event: Event) {
        self.record(Records::Event(event));
    }
}

impl Recording {
    pub fn start(folder: &Path, with_outputs: bool) -> Result<Self, FolderError> {
        let tables = Tables {
            events: Table::create_log(folder)?,
            queries: Table::create(folder)?,
            power: Table::create(folder)?,
            probes: Table::create(folder)?,
            samples: Table::create(folder)?,
            outputs: with_outputs.then(|| Table::create(folder)).transpose()?,
        };
        let (sender, queue) = sync_channel(QUEUE);
        Ok(Self {
            recorder: Recorder(sender),
            thread: std::thread::spawn(move || tables.fill(&queue)),
        })
    }

    pub fn recorder(&self) -> Recorder {
        self.recorder.clone()
    }

    /// Returns when everything recorded so far is on the disk.
    pub fn finish(self) -> Result<(), FolderError> {
        let _ = self.recorder.0.send(None);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Tables {
    fn fill(mut self, queue: &Receiver<Option<Records>>) -> Result<(), FolderError> {
        fn append<R: Serialize>(table: &mut Table<R>, rows: &[R]) -> Result<(), FolderError> {
            rows.iter().try_for_each(|row| table.append(row))
        }
        while let Ok(Some(records)) = queue.recv() {
            match records {
                Records::Event(event) => self.events.append(&event),
                Records::Queries(rows) => append(&mut self.queries, &rows),
                Records::Power(rows) => append(&mut self.power, &rows),
                Records::Probes(rows) => append(&mut self.probes, &rows),
                Records::Samples(rows) => append(&mut self.samples, &rows),
                Records::Outputs(rows) => {
                    self.outputs.iter_mut().try_for_each(|t| append(t, &rows))
                }
            }?;
        }
        self.events.close()?;
        self.queries.close()?;
        self.power.close()?;
        self.probes.close()?;
        self.samples.close()?;
        self.outputs.map_or(Ok(()), Table::close)
    }
}
