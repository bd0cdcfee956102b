//! Writes a pass's records on a thread of its own, so that formatting and the disk are in no latency.

use std::path::Path;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;

use serde::Serialize;
use tokio::sync::oneshot;
use wattrig_records::{
    AnswerLine, Event, FolderError, HealthRow, OutputRow, PowerRow, ProbeRow, QueryRow, SampleRow,
    Scoring, Table, TruthLine,
};

/// Batches that wait for the disk. Nothing is ever dropped: past this, the run waits. Full of
/// queries, they take 55 MB.
const QUEUE: usize = 2048;

pub(crate) enum Records {
    Event(Event),
    Queries(Vec<QueryRow>),
    Power(Vec<PowerRow>),
    Probes(Vec<ProbeRow>),
    Health(HealthRow),
    Samples(Vec<SampleRow>),
    Answers(Vec<AnswerLine>),
    Truth(TruthLine),
}

/// The way in. It can be cloned for other threads.
#[derive(Clone)]
pub(crate) struct Recorder(SyncSender<Option<Records>>);

/// The thread that writes.
pub(crate) struct Recording {
    recorder: Recorder,
    thread: JoinHandle<Result<(), FolderError>>,
    /// Its sender goes with the thread.
    ended: oneshot::Receiver<()>,
}

struct Tables {
    events: Table<Event>,
    queries: Table<QueryRow>,
    power: Table<PowerRow>,
    probes: Table<ProbeRow>,
    health: Table<HealthRow>,
    samples: Table<SampleRow>,
    answers: Option<Answers>,
}

enum Answers {
    Classes(Table<OutputRow>),
    Others(Table<AnswerLine>, Table<TruthLine>),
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
    pub fn start(
        folder: &Path,
        with_answers: bool,
        scoring: Option<&Scoring>,
    ) -> Result<Self, FolderError> {
        let answers = || match scoring {
            None | Some(Scoring::Classification(_)) => Table::create(folder).map(Answers::Classes),
            Some(_) => Ok(Answers::Others(Table::create_log(folder)?, Table::create_log(folder)?)),
        };
        let tables = Tables {
            events: Table::create_log(folder)?,
            queries: Table::create(folder)?,
            power: Table::create(folder)?,
            probes: Table::create(folder)?,
            health: Table::create(folder)?,
            samples: Table::create(folder)?,
            answers: with_answers.then(answers).transpose()?,
        };
        let (sender, queue) = sync_channel(QUEUE);
        let (alive, ended) = oneshot::channel();
        let thread = std::thread::spawn(move || {
            let _alive = alive;
            tables.fill(&queue)
        });
        Ok(Self { recorder: Recorder(sender), thread, ended })
    }

    pub fn recorder(&self) -> Recorder {
        self.recorder.clone()
    }

    /// Ends only if writing fails. [`Self::finish`] then says why.
    pub async fn failure(&mut self) {
        let _ = (&mut self.ended).await;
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
            match (records, &mut self.answers) {
                (Records::Event(event), _) => self.events.append(&event),
                (Records::Queries(rows), _) => self.queries.append_all(&rows),
                (Records::Power(rows), _) => append(&mut self.power, &rows),
                (Records::Probes(rows), _) => append(&mut self.probes, &rows),
                (Records::Health(row), _) => self.health.append(&row),
                (Records::Samples(rows), _) => append(&mut self.samples, &rows),
                (Records::Answers(lines), Some(Answers::Classes(table))) => {
                    lines.iter().try_for_each(|line| table.append(&OutputRow::new(line)))
                }
                (Records::Answers(lines), Some(Answers::Others(table, _))) => append(table, &lines),
                (Records::Truth(line), Some(Answers::Others(_, table))) => table.append(&line),
                (Records::Answers(_) | Records::Truth(_), _) => Ok(()),
            }?;
        }
        self.events.close()?;
        self.queries.close()?;
        self.power.close()?;
        self.probes.close()?;
        self.health.close()?;
        self.samples.close()?;
        match self.answers {
            None => Ok(()),
            Some(Answers::Classes(table)) => table.close(),
            Some(Answers::Others(answers, truths)) => answers.close().and(truths.close()),
        }
    }
}
