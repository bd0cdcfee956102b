//! Stores simulated runs in the controller's format, and runs the real analysis on them. Times are
//! in nanoseconds.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;
use wattrig_analysis::metrics::{Metric, MetricName};
use wattrig_analysis::results::Cell;
use wattrig_records::{
    ClockProbeRow, CsvRow, Event, Folder, Phase, PowerRow, QueryRow, RecordWriter, SampleStatus,
};
use wattrig_types::{SensorSpec, Stamp};

use crate::meter::Meter;
use crate::path::{MS, Random, Remote, span};
use crate::stick::Stick;

/// A stored study whose `study.json`, `run.json` and `samples.csv` serve as templates.
const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/controller/records/tests/format-1");
/// A query is issued this long before its call, and answered this long after it.
pub const TRANSIT: f64 = 0.2 * MS;

/// This span and the next four constants describe a run with the default study keys and a timed
/// phase of 10 s.
pub const WARM_UP: (f64, f64) = (0.1e9, 1.1e9);
pub const PULSES: [(f64, f64); 2] = [(1.1e9, 1.35e9), (3.35e9, 3.6e9)];
pub const IDLES: [(f64, f64); 2] = [(1.35e9, 3.35e9), (13.6e9, 15.6e9)];
pub const TIMED: (f64, f64) = (3.6e9, 13.6e9);
pub const END: f64 = 15.7e9;
/// The spans of such a run in which the stick is busy.
pub const WORKING: [(f64, f64); 2] = [(WARM_UP.0, PULSES[0].1), (PULSES[1].0, TIMED.1)];
pub const SAMPLES: usize = 100;

pub struct Run {
    /// Each phase, with its start and end. The timed phase ends just after the last call.
    pub phases: Vec<(Phase, (f64, f64))>,
    /// The start and end of each inference call.
    pub calls: Vec<(f64, f64)>,
    pub sensors: Vec<Sensor>,
    /// The clock of the sensors' host.
    pub meter_clock: Remote,
}

pub struct Sensor {
    pub spec: SensorSpec,
    pub readings: Vec<PowerRow>,
}

/// A study's results folder, in a temporary directory.
pub struct StoredStudy(TempDir);

impl Run {
    /// Returns a run with the default study keys and no sensor.
    pub fn usual(random: &mut Random) -> Self {
        let mut phases = vec![(Phase::WarmUp, WARM_UP), (Phase::Timed, TIMED)];
        phases.extend(PULSES.map(|pulse| (Phase::Pulse, pulse)));
        phases.extend(IDLES.map(|idle| (Phase::Idle, idle)));
        phases.sort_by(|a, b| a.1.0.total_cmp(&b.1.0));
        let length = (TIMED.1 - TIMED.0) / SAMPLES as f64;
        let starts = (0..SAMPLES).map(|number| TIMED.0 + number as f64 * length);
        let calls = starts.map(|start| (start + TRANSIT, start + length - TRANSIT)).collect();
        Self { phases, calls, sensors: Vec::new(), meter_clock: Remote::quiet(random) }
    }

    /// Returns a run with the default study keys, in which `meter` measures `stick`.
    pub fn measured(meter: &Meter, stick: &Stick, random: &mut Random) -> Self {
        let run = Self::usual(random);
        let readings = meter.read(stick, &run.meter_clock, END, random);
        run.with_sensor(meter.spec(), readings)
    }

    pub fn with_sensor(mut self, spec: SensorSpec, readings: Vec<PowerRow>) -> Self {
        self.sensors.push(Sensor { spec, readings });
        self
    }

    /// Stores and analyses this run, and returns the results of its cell.
    pub fn cell(self) -> Cell {
        StoredStudy::new(vec![self]).cell()
    }

    fn store(self, path: &Path, repeat: usize) {
        let mut random = Random::new(repeat as u64);
        let device_clock = Remote::quiet(&mut random);
        let end = self.phases.iter().fold(0.0, |end, (_, span)| span.1.max(end));
        let hosts = [("pi", device_clock), ("meter", self.meter_clock)];
        let probes = hosts.into_iter().flat_map(|(host, remote)| {
            let probes = remote.probes((end / 1e9) as u32 + 1, &mut random);
            probes.into_iter().map(|probe| ClockProbeRow { host: host.into(), ..probe })
        });
        write(path, probes);

        let (_, timed) = self.phases.iter().find(|(phase, _)| *phase == Phase::Timed).unwrap();
        let calls = (0..).zip(&self.calls);
        write(path, calls.map(|(number, &call)| query(number, call, timed.0, &device_clock)));
        let mut log = RecordWriter::create_json_lines(path).unwrap();
        for &(phase, (start, end)) in &self.phases {
            let span = span(start, end);
            log.append(&Event::Phase { phase, start_ns: span.start, end_ns: span.end }).unwrap();
        }
        log.close().unwrap();
        fs::copy(Path::new(STORED).join("runs/0-0/samples.csv"), path.join("samples.csv")).unwrap();

        let names = Vec::from_iter((0..self.sensors.len()).map(|n| format!("meter/rail-{n}")));
        let mut record = stored_json("runs/0-0/run.json");
        record["repeat"] = repeat.into();
        record["accuracy"] = Value::Null;
        record["devices"][0]["sensors"] = json!(names);
        record["sensors"] = Value::from_iter(self.sensors.iter().zip(&names).map(|(one, name)| {
            let mut sensor = json!(one.spec);
            sensor["name"] = json!(name);
            sensor["host"] = json!("meter");
            sensor
        }));
        fs::write(path.join("run.json"), record.to_string()).unwrap();
        let readings = self.sensors.into_iter().zip(names).flat_map(|(sensor, name)| {
            sensor.readings.into_iter().map(move |row| PowerRow { sensor: name.clone(), ..row })
        });
        write(path, readings);
    }
}

impl StoredStudy {
    /// Stores a study of one cell, with `runs` as the cell's repeats.
    pub fn new(runs: Vec<Run>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut study = stored_json("study.json");
        study["cells"][0]["repeats"] = runs.len().into();
        fs::write(folder.path().join("study.json"), study.to_string()).unwrap();
        for (repeat, run) in runs.into_iter().enumerate() {
            run.store(&folder.path().join(format!("runs/0-{repeat}")), repeat);
        }
        Self(folder)
    }

    pub fn folder(&self) -> Folder {
        Folder::open(self.0.path()).unwrap()
    }

    pub fn cell(&self) -> Cell {
        wattrig_analysis::study::analyse(&self.folder()).unwrap().cells.remove(0)
    }
}

/// The value of a metric that was not withheld, and its 95% uncertainty.
pub struct Estimate {
    pub value: f64,
    pub uncertainty: f64,
}

impl Estimate {
    pub fn of(cell: &Cell, name: MetricName) -> Self {
        let Metric { value: Some(value), uncertainty: Some(uncertainty), .. } = cell.metrics[&name]
        else {
            panic!("there is no {name}: {:?}", cell.findings)
        };
        Self { value, uncertainty }
    }

    /// Returns whether the 95% interval contains `truth`.
    pub fn covers(&self, truth: f64) -> bool {
        (self.value - truth).abs() <= self.uncertainty
    }

    /// Returns the uncertainty as a percentage of the value.
    pub fn percent(&self) -> f64 {
        100.0 * self.uncertainty / self.value
    }

    /// Returns the value's signed error, as a percentage of `truth`.
    pub fn percent_off(&self, truth: f64) -> f64 {
        100.0 * (self.value / truth - 1.0)
    }
}

/// Returns the codes of the findings that affect power but not speed.
pub fn power_codes(cell: &Cell) -> Vec<&'static str> {
    let about_power = cell.findings.iter().filter(|finding| {
        finding.affects.contains(&MetricName::PowerIdleW)
            && !finding.affects.contains(&MetricName::Tops)
    });
    about_power.map(|finding| finding.code.into()).collect()
}

fn stored_json(file: &str) -> Value {
    serde_json::from_slice(&fs::read(Path::new(STORED).join(file)).unwrap()).unwrap()
}

fn write<R: CsvRow>(pass: &Path, rows: impl Iterator<Item = R>) {
    let mut table = RecordWriter::create_csv(pass).unwrap();
    rows.for_each(|row| table.append(&row).unwrap());
    table.close().unwrap();
}

fn query(number: u64, call: (f64, f64), timed_from: f64, agent: &Remote) -> QueryRow {
    let since = |at: f64| (at - timed_from) as i64;
    let [from, to]: [Stamp<_>; 2] = [call.0, call.1].map(|at| agent.clock(at));
    QueryRow {
        query: number,
        sample: number,
        sample_index: 0,
        device: "stick".into(),
        status: SampleStatus::Ok,
        scheduled_ns: since(call.0 - TRANSIT),
        issued_ns: since(call.0 - TRANSIT),
        completed_ns: since(call.1 + TRANSIT),
        arrived_ns: from,
        invoke_start_ns: from,
        invoke_end_ns: to,
        departed_ns: to,
        simulated: true,
    }
}
