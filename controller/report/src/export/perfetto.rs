//! Writes a timeline in Chrome's JSON trace format, which the viewer Perfetto opens. It shows each
//! host's activity and each sensor's power on the controller's clock. A host appears as a process
//! (`pid`), and each row of spans as a thread (`tid`). Times (`ts`, `dur`) are in microseconds.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use itertools::Itertools;
use serde_json::{Value, json};
use wattrig_analysis::notation::{settings_text, tag_simulated};
use wattrig_analysis::pass::Pass;
use wattrig_analysis::power::CorrectedTrace;
use wattrig_analysis::trace::Span;
use wattrig_records::RunRecord;
use wattrig_records::files::write_error;
use wattrig_types::escape::escape_controls_in_json;
use wattrig_types::{ControllerClock, Fault, Stamp};

use super::{Exporter, nothing_to_export};

/// The pause that is always shown between two runs. A reboot would make the true pause unknown.
const RUN_SPACING_NS: i64 = 100_000_000;
const CONTROLLER: &str = "controller";

struct TraceWriter {
    file: BufWriter<File>,
    event_count: usize,
    processes: HashMap<String, usize>,
    threads: HashMap<(usize, String), usize>, // Each id, by its process's id and the thread's name.
    /// What is added to the timestamps of the run that is being written.
    shift_ns: i64,
    /// The end of the latest run that was written, after its shift.
    end_ns: i64,
}

/// Writes the performance passes of `runs`, such as `3-0` (cell 3, repeat 0). No names means all.
pub(super) fn write(exporter: &Exporter, runs: &[String], to: &Path) -> Result<(), Fault> {
    let Exporter { folder, analysis } = exporter;
    let mut selected = Vec::new();
    for cell in analysis.results() {
        for repeat in cell.per_run.iter().map(|run| run.repeat) {
            let name = format!("{}-{repeat}", cell.index);
            let record = folder.run(cell.index, repeat)?.filter(|run| run.performance.is_some());
            if let Some(record) = record
                && (runs.is_empty() || runs.contains(&name))
            {
                selected.push((name, cell, record));
            }
        }
    }
    if let Some(name) = runs.iter().find(|name| selected.iter().all(|(known, ..)| known != *name)) {
        let path = folder.path().display();
        let help = format!("name a run in {path}/runs that has a performance pass, such as 0-0");
        return Err(Fault::new(format!("there is no run `{name}` to export"), help));
    }
    if selected.is_empty() {
        return Err(nothing_to_export(folder));
    }

    let mut writer = TraceWriter::create(to).map_err(write_error(to))?;
    for (name, cell, record) in &selected {
        let pass = Pass::read(&folder.run_path(record.cell, record.repeat), record)?;
        let varied_keys = settings_text(&analysis.study.varied, &cell.params);
        let target = tag_simulated(&cell.target, record.simulated);
        let title = format!("run {name}: {} on {target} {varied_keys}", cell.model);
        if let Err(error) = writer.write_run(title.trim_end(), record, &pass) {
            return fail_and_clean_up(to, error);
        }
    }
    writer.finish().or_else(|error| fail_and_clean_up(to, error))
}

fn fail_and_clean_up(path: &Path, error: io::Error) -> Result<(), Fault> {
    Ok(wattrig_types::files::clean_up_failed_write(path, error).map_err(write_error(path))?)
}

impl TraceWriter {
    fn create(path: &Path) -> io::Result<Self> {
        fs::create_dir_all(path.with_file_name(""))?;
        let mut file = BufWriter::new(File::create(path)?);
        file.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
        let processes = HashMap::new();
        let threads = HashMap::new();
        Ok(Self { file, event_count: 0, processes, threads, shift_ns: 0, end_ns: -RUN_SPACING_NS })
    }

    fn finish(mut self) -> io::Result<()> {
        self.file.write_all(b"\n]}\n").and_then(|()| self.file.flush())
    }

    fn write_run(&mut self, title: &str, record: &RunRecord, pass: &Pass) -> io::Result<()> {
        let whole = pass.whole_span();
        self.shift_ns = self.end_ns + RUN_SPACING_NS - whole.start.nanos();
        self.end_ns = whole.end.nanos() + self.shift_ns;

        self.write_spans(CONTROLLER, "runs", [(title.into(), whole.clone())])?;
        let phases = pass.phases().map(|(phase, span)| (phase.to_string(), span));
        self.write_spans(CONTROLLER, "phases", phases)?;
        let queries = pass.query_log.timings().map(|query| ("query".into(), pass.span_of(query)));
        self.write_spans(CONTROLLER, &tag_simulated("queries", record.simulated), queries)?;

        for device in &record.devices {
            let Some(clock) = pass.alignment(&device.host) else { continue };
            let host = format!("host {}", device.host);
            let name = tag_simulated(&device.name, device.simulated);
            let answers = pass.query_log.rows().filter(|answer| *answer.device == device.name);
            let agent_spans = answers
                .map(|row| (row.arrived_ns, row.departed_ns))
                .unique_by(|(arrived, departed)| (arrived.nanos(), departed.nanos()));
            let agent_spans = agent_spans.map(|(from, to)| {
                let [(start, _bound), (end, _)] = [from, to].map(|at| clock.to_controller(at));
                ("at the agent".into(), start..end)
            });
            self.write_spans(&host, &format!("{name}: agent"), agent_spans)?;
            let calls = pass.calls(device).map(|span| ("invoke".into(), span));
            self.write_spans(&host, &format!("{name}: calls"), calls)?;
        }
        for sensor in &record.sensors {
            // These are the readings that the metrics use, without outliers and the sensor's lag.
            let Some(corrected) = CorrectedTrace::new(record, pass, sensor) else { continue };
            let pid = self.process_id(&format!("host {}", sensor.host))?;
            let name = format!("power of {}", tag_simulated(&sensor.name, record.simulated));
            for window in corrected.trace.windows_in(&whole) {
                let ts = self.micros(window.span.start);
                let args = json!({"watts": window.watts.value});
                self.emit(json!({"ph": "C", "pid": pid, "name": name, "ts": ts, "args": args}))?;
            }
        }
        Ok(())
    }

    /// Writes labelled spans. A thread's spans must not overlap, so threads are added as needed.
    fn write_spans(
        &mut self,
        host: &str,
        name: &str,
        spans: impl IntoIterator<Item = (String, Span)>,
    ) -> io::Result<()> {
        let pid = self.process_id(host)?;
        let mut spans = Vec::from_iter(spans);
        spans.sort_by_key(|(_, span)| span.start);
        // The end of each thread's last span, and its id. `peek` gives the one that ends first.
        let mut threads = BinaryHeap::<Reverse<(Stamp<ControllerClock>, usize)>>::new();
        for (label, span) in spans {
            let tid = match threads.peek() {
                Some(&Reverse((free_at, tid))) if free_at <= span.start => {
                    threads.pop();
                    tid
                }
                None => self.thread_id(pid, name.into())?,
                Some(_) => self.thread_id(pid, format!("{name} ({})", threads.len() + 1))?,
            };
            threads.push(Reverse((span.end, tid)));
            let ts = self.micros(span.start);
            let dur = span.end.since(span.start).as_nanos() as f64 / 1e3;
            let event =
                json!({"ph": "X", "pid": pid, "tid": tid, "name": label, "ts": ts, "dur": dur});
            self.emit(event)?;
        }
        Ok(())
    }

    fn process_id(&mut self, name: &str) -> io::Result<usize> {
        if let Some(&pid) = self.processes.get(name) {
            return Ok(pid);
        }
        let pid = self.next_id();
        self.processes.insert(name.into(), pid);
        self.emit(json!({"ph": "M", "pid": pid, "name": "process_name", "args": {"name": name}}))?;
        Ok(pid)
    }

    fn thread_id(&mut self, pid: usize, name: String) -> io::Result<usize> {
        let key = (pid, name);
        if let Some(&tid) = self.threads.get(&key) {
            return Ok(tid);
        }
        let tid = self.next_id();
        self.emit(json!({"ph": "M", "pid": pid, "tid": tid, "name": "thread_name", "args": {"name": key.1}}))?;
        self.threads.insert(key, tid);
        Ok(tid)
    }

    /// Processes and threads share one series of ids, as on Linux.
    fn next_id(&self) -> usize {
        1 + self.processes.len() + self.threads.len()
    }

    fn micros(&self, at: Stamp<ControllerClock>) -> f64 {
        (at.nanos() + self.shift_ns) as f64 / 1e3
    }

    /// An event's `ph` is its type: `X` for a span, `C` for a counter and `M` for metadata.
    fn emit(&mut self, event: Value) -> io::Result<()> {
        self.event_count += 1;
        let separator = if self.event_count > 1 { "," } else { "" };
        write!(self.file, "{separator}\n{}", escape_controls_in_json(&event.to_string()))
    }
}
