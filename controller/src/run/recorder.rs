//! Writes the records of one pass (performance or accuracy) to its folder. A separate thread does
//! the writing, so that formatting and the disk never add to a query's latency.

use std::path::Path;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;

use serde::Serialize;
use tokio::sync::oneshot;
use wattrig_records::{
    AnswerLine, ClockProbeRow, Event, FolderError, HealthRow, OutputRow, PowerRow, QueryRow,
    RecordWriter, SampleRow, Scoring, TruthLine,
};

/// The length of the writer's queue. If the queue is full, the run waits, so no record is ever
/// dropped. If every group holds 256 rows of queries, the full queue takes 55 MB.
const MAX_QUEUED_GROUPS: usize = 2048;

pub(crate) enum RecordGroup {
    Event(Event),
    Queries(Vec<QueryRow>),
    Power(Vec<PowerRow>),
    ClockProbes(Vec<ClockProbeRow>),
    Health(HealthRow),
    Samples(Vec<SampleRow>), // Describes the model's inputs, for `samples.csv`.
    Answers(Vec<AnswerLine>),
    GroundTruth(TruthLine),
}

/// Sends records to the [`WriterThread`], from any thread. `None` tells the writer to stop.
#[derive(Clone)]
pub(crate) struct Recorder(SyncSender<Option<RecordGroup>>);

pub(crate) struct WriterThread {
    pub recorder: Recorder,
    thread: JoinHandle<Result<(), FolderError>>,
    /// The thread holds the other end of this channel, so this receiver wakes when the thread ends.
    ended: oneshot::Receiver<()>,
}

struct RecordFiles {
    events: RecordWriter<Event>,
    queries: RecordWriter<QueryRow>,
    power: RecordWriter<PowerRow>,
    probes: RecordWriter<ClockProbeRow>,
    health: RecordWriter<HealthRow>,
    samples: RecordWriter<SampleRow>,
    /// `None` if the pass does not record the model's answers.
    answers: Option<AnswerFiles>,
}

enum AnswerFiles {
    /// One CSV table, for the answers of a classifier, or for answers that are not scored.
    Classification(RecordWriter<OutputRow>),
    /// Any other model has a file of its answers, and a file of the correct answers.
    Other { answers: RecordWriter<AnswerLine>, truths: RecordWriter<TruthLine> },
}

impl Recorder {
    /// Queues the records. If writing has failed, [`WriterThread::finish`] returns the error.
    pub fn record(&self, records: RecordGroup) {
        let _ = self.0.send(Some(records));
    }

    pub fn event(&self, event: Event) {
        self.record(RecordGroup::Event(event));
    }
}

impl WriterThread {
    /// Creates the files in `folder`. `scoring` says what kind of answers the model gives.
    pub fn start(
        folder: &Path,
        with_answers: bool,
        scoring: Option<&Scoring>,
    ) -> Result<Self, FolderError> {
        let files = RecordFiles {
            events: RecordWriter::create_json_lines(folder)?,
            queries: RecordWriter::create_csv(folder)?,
            power: RecordWriter::create_csv(folder)?,
            probes: RecordWriter::create_csv(folder)?,
            health: RecordWriter::create_csv(folder)?,
            samples: RecordWriter::create_csv(folder)?,
            answers: if with_answers { Some(AnswerFiles::create(folder, scoring)?) } else { None },
        };
        let (sender, queue) = sync_channel(MAX_QUEUED_GROUPS);
        let (dropped_at_end, ended) = oneshot::channel();
        let thread = std::thread::spawn(move || {
            let _dropped_at_end = dropped_at_end;
            files.write_all(&queue)
        });
        Ok(Self { recorder: Recorder(sender), thread, ended })
    }

    /// Returns only if writing fails. [`Self::finish`] then returns the error.
    pub async fn wait_for_failure(&mut self) {
        let _ = (&mut self.ended).await;
    }

    /// Stops the thread, and returns when everything recorded so far is on the disk.
    pub fn finish(self) -> Result<(), FolderError> {
        let _ = self.recorder.0.send(None);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl AnswerFiles {
    fn create(folder: &Path, scoring: Option<&Scoring>) -> Result<Self, FolderError> {
        Ok(match scoring {
            None | Some(Scoring::Classification(_)) => {
                Self::Classification(RecordWriter::create_csv(folder)?)
            }
            Some(_) => Self::Other {
                answers: RecordWriter::create_json_lines(folder)?,
                truths: RecordWriter::create_json_lines(folder)?,
            },
        })
    }
}

impl RecordFiles {
    fn write_all(mut self, queue: &Receiver<Option<RecordGroup>>) -> Result<(), FolderError> {
        while let Ok(Some(records)) = queue.recv() {
            self.write(records)?;
        }
        self.events.close()?;
        self.queries.close()?;
        self.power.close()?;
        self.probes.close()?;
        self.health.close()?;
        self.samples.close()?;
        match self.answers {
            None => Ok(()),
            Some(AnswerFiles::Classification(table)) => table.close(),
            Some(AnswerFiles::Other { answers, truths }) => answers.close().and(truths.close()),
        }
    }

    fn write(&mut self, records: RecordGroup) -> Result<(), FolderError> {
        match records {
            RecordGroup::Event(event) => self.events.append(&event),
            RecordGroup::Queries(rows) => self.queries.append_all(&rows), // Faster than `append`.
            RecordGroup::Power(rows) => append_each(&mut self.power, &rows),
            RecordGroup::ClockProbes(rows) => append_each(&mut self.probes, &rows),
            RecordGroup::Health(row) => self.health.append(&row),
            RecordGroup::Samples(rows) => append_each(&mut self.samples, &rows),
            RecordGroup::Answers(lines) => match &mut self.answers {
                Some(AnswerFiles::Classification(table)) => {
                    lines.iter().try_for_each(|line| table.append(&OutputRow::new(line)))
                }
                Some(AnswerFiles::Other { answers, .. }) => append_each(answers, &lines),
                None => Ok(()),
            },
            RecordGroup::GroundTruth(line) => match &mut self.answers {
                Some(AnswerFiles::Other { truths, .. }) => truths.append(&line),
                _ => Ok(()), // A classifier's labels are in `samples.csv`.
            },
        }
    }
}

fn append_each<R: Serialize>(table: &mut RecordWriter<R>, rows: &[R]) -> Result<(), FolderError> {
    rows.iter().try_for_each(|row| table.append(row))
}
