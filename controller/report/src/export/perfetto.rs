//! Every host's spans and every sensor's power on the controller's clock, as a Chrome JSON trace.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use itertools::Itertools;
use serde_json::{Value, json};
use wattrig_analysis::notation::{settings, tag_simulated};
use wattrig_analysis::pass::Pass;
use wattrig_analysis::power::Corrected;
use wattrig_analysis::study::Analysis;
use wattrig_analysis::trace::Span;
use wattrig_records::files::writing;
use wattrig_records::{Folder, RunRecord};
use wattrig_types::escape::visible_json;
use wattrig_types::{ControllerClock, Fault, Stamp};

/// Runs lie end to end with this between them: their own clocks may be from different boots.
const GAP_NS: i64 = 100_000_000;
const CONTROLLER: &str = "controller";

struct Writer {
    file: BufWriter<File>,
    events: usize,
    /// The number of each process, and of each of a process's threads.
    processes: HashMap<String, usize>,
    threads: HashMap<(usize, String), usize>,
    /// Added to the stamps of the run under way.
    shift_ns: i64,
    end_ns: i64,
}

/// Of the performance passes of `runs`, such as `3-0`, or of all if there are none.
pub(super) fn write(
    folder: &Folder,
    analysis: &Analysis,
    runs: &[String],
    to: &Path,
) -> Result<(), Fault> {
    let study = &analysis.study;
    let mut found = Vec::new();
    for cell in analysis.results() {
        for repeat in cell.per_run.iter().map(|run| run.repeat) {
            let name = format!("{}-{repeat}", cell.index);
            let record = folder.run(cell.index, repeat)?.filter(|run| run.performance.is_some());
            let is_wanted = runs.is_empty() || runs.contains(&name);
            found.extend(record.filter(|_| is_wanted).map(|record| (name, cell, record)));
        }
    }
    if let Some(name) = runs.iter().find(|name| found.iter().all(|(known, ..)| known != *name)) {
        let help = format!(
            "name a timed run as its folder in {}/runs is named, such as 0-0",
            folder.path().display()
        );
        return Err(Fault::new(format!("there is no run `{name}` to export"), help));
    }
    if found.is_empty() {
        return Err(super::nothing_in(folder));
    }

    let mut writer = Writer::create(to).map_err(writing(to))?;
    for (name, cell, record) in &found {
        let pass = Pass::read(&folder.run_path(record.cell, record.repeat), record)?;
        let keys = settings(&study.varied, &cell.params);
        let title = format!(
            "run {name}: {} on {} {keys}",
            cell.model,
            tag_simulated(&cell.target, record.simulated)
        );
        if let Err(error) = writer.run(title.trim_end(), record, &pass) {
            return give_up(to, error);
        }
    }
    writer.finish().or_else(|error| give_up(to, error))
}

fn give_up(path: &Path, error: io::Error) -> Result<(), Fault> {
    Ok(wattrig_types::files::give_up_writing(path, error).map_err(writing(path))?)
}

impl Writer {
    fn create(path: &Path) -> io::Result<Self> {
        fs::create_dir_all(path.with_file_name(""))?;
        let mut file = BufWriter::new(File::create(path)?);
        file.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
        let (processes, threads) = Default::default();
        Ok(Self { file, events: 0, processes, threads, shift_ns: 0, end_ns: -GAP_NS })
    }

    fn finish(mut self) -> io::Result<()> {
        self.file.write_all(b"\n]}\n").and_then(|()| self.file.flush())
    }

    fn run(&mut self, title: &str, record: &RunRecord, pass: &Pass) -> io::Result<()> {
        let whole = pass.whole();
        self.shift_ns = self.end_ns + GAP_NS - whole.start.nanos();
        self.end_ns = whole.end.nanos() + self.shift_ns;

        self.track(CONTROLLER, "runs", [(title.into(), whole.clone())])?;
        self.track(
            CONTROLLER,
            "phases",
            pass.phases().map(|(phase, span)| (phase.to_string(), span)),
        )?;
        let queries = pass.query_log.timings().map(|query| ("query".into(), pass.span_of(query)));
        self.track(CONTROLLER, &tag_simulated("queries", record.simulated), queries)?;

        for device in &record.devices {
            let Some(clock) = pass.alignment(&device.host) else { continue };
            let (host, name) =
                (format!("host {}", device.host), tag_simulated(&device.name, device.simulated));
            let answers = pass.query_log.rows().filter(|answer| *answer.device == device.name);
            let stays = answers
                .map(|row| (row.arrived_ns, row.departed_ns))
                .unique_by(|(arrived, departed)| (arrived.nanos(), departed.nanos()));
            let at = |stamp| clock.to_controller(stamp).0;
            let stays =
                stays.into_iter().map(|(from, to)| ("at the agent".into(), at(from)..at(to)));
            self.track(&host, &format!("{name}: agent"), stays)?;
            let calls = pass.calls(device).map(|span| ("invoke".into(), span));
            self.track(&host, &format!("{name}: calls"), calls)?;
        }
        for sensor in &record.sensors {
            let Some(Corrected { trace, .. }) = Corrected::new(record, pass, sensor) else {
                continue;
            };
            let pid = self.process(&format!("host {}", sensor.host))?;
            let name = format!("power of {}", tag_simulated(&sensor.name, record.simulated));
            for window in trace.inside(&whole) {
                let ts = self.micros(window.span.start);
                let args = json!({"watts": window.watts.value});
                self.event(json!({"ph": "C", "pid": pid, "name": name, "ts": ts, "args": args}))?;
            }
        }
        Ok(())
    }

    /// A thread's spans may not overlap, so those that do get further threads.
    fn track(
        &mut self,
        host: &str,
        name: &str,
        spans: impl IntoIterator<Item = (String, Span)>,
    ) -> io::Result<()> {
        let (pid, mut spans) = (self.process(host)?, Vec::from_iter(spans));
        spans.sort_by_key(|(_, span)| span.start);
        let mut lanes = BinaryHeap::<Reverse<(Stamp<ControllerClock>, usize)>>::new();
        for (label, span) in spans {
            let tid = match lanes.peek() {
                Some(&Reverse((free_at, tid))) if free_at <= span.start => {
                    lanes.pop();
                    tid
                }
                None => self.thread(pid, name.into())?,
                Some(_) => self.thread(pid, format!("{name} ({})", lanes.len() + 1))?,
            };
            lanes.push(Reverse((span.end, tid)));
            let (ts, dur) =
                (self.micros(span.start), span.end.since(span.start).as_nanos() as f64 / 1e3);
            self.event(
                json!({"ph": "X", "pid": pid, "tid": tid, "name": label, "ts": ts, "dur": dur}),
            )?;
        }
        Ok(())
    }

    fn process(&mut self, name: &str) -> io::Result<usize> {
        if let Some(&pid) = self.processes.get(name) {
            return Ok(pid);
        }
        let pid = self.next_id();
        self.processes.insert(name.into(), pid);
        self.event(json!({"ph": "M", "pid": pid, "name": "process_name", "args": {"name": name}}))?;
        Ok(pid)
    }

    fn thread(&mut self, pid: usize, name: String) -> io::Result<usize> {
        let key = (pid, name);
        if let Some(&tid) = self.threads.get(&key) {
            return Ok(tid);
        }
        let tid = self.next_id();
        self.event(json!({"ph": "M", "pid": pid, "tid": tid, "name": "thread_name", "args": {"name": key.1}}))?;
        self.threads.insert(key, tid);
        Ok(tid)
    }

    /// As on Linux, processes and threads draw on the same numbers.
    fn next_id(&self) -> usize {
        1 + self.processes.len() + self.threads.len()
    }

    fn micros(&self, at: Stamp<ControllerClock>) -> f64 {
        (at.nanos() + self.shift_ns) as f64 / 1e3
    }

    fn event(&mut self, event: Value) -> io::Result<()> {
        self.events += 1;
        let separator = if self.events > 1 { "," } else { "" };
        write!(self.file, "{separator}\n{}", visible_json(&event.to_string()))
    }
}
