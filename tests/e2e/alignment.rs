//! Tests the alignment of three processes whose clocks are thousands of seconds apart.
//!
//! The true power comes from the "wire": the file to which a simulated stick writes its power.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use wattrig_analysis::pass::Pass;
use wattrig_analysis::trace::Trace;
use wattrig_analysis::{Alignment, Bounded};
use wattrig_controller::{
    CellPreparer, Lab, Load, LoadAction, LoadSize, ModelSource, Params, PendingQuery, Progress,
    Schedule,
};
use wattrig_proto::Clock;
use wattrig_records::{ClockProbeRow, Folder, PowerRow, QueryRow};
use wattrig_types::{ControllerClock, Stamp};

use crate::support::agents::{AGENT_AHEAD_S, Clocks, METER_AHEAD_S, TestLab};
use crate::support::wire::{Wire, assert_accurate};
use crate::support::{Bench, metric};

/// The number of samples in each pulse. A pulse is one query, and a sample takes 20 ms, so the
/// pulses last from 80 to 240 ms.
const PULSES: [usize; 16] = [7, 4, 11, 9, 5, 12, 6, 8, 10, 4, 9, 12, 5, 7, 11, 8];
/// The pause before each pulse.
const PAUSES_MS: [u64; 16] =
    [131, 208, 83, 177, 239, 96, 154, 222, 109, 191, 80, 143, 233, 118, 166, 201];

/// The energy around a pulse's start or end is measured for this long on each side.
const EDGE_MARGIN: Duration = Duration::from_millis(15);

#[derive(Default)]
struct Pulses {
    issued: usize,
    outstanding: bool,
    due: Option<Duration>,
}

impl Load for Pulses {
    fn poll(&mut self, now: Duration) -> LoadAction {
        if self.outstanding {
            return LoadAction::AwaitCompletion;
        }
        let Some(&samples) = PULSES.get(self.issued) else { return LoadAction::Done };
        let due = *self.due.get_or_insert(now + Duration::from_millis(PAUSES_MS[self.issued]));
        if now < due {
            return LoadAction::WakeAt(due);
        }
        let query = self.issued as u64;
        let first_sample = PULSES[..self.issued].iter().sum::<usize>() as u64;
        *self = Self { issued: self.issued + 1, outstanding: true, due: None };
        let samples = Box::new(std::iter::repeat_n(0, samples));
        LoadAction::Issue(PendingQuery {
            query,
            first_sample,
            scheduled: due,
            samples,
            device: None,
        })
    }

    fn note_completed(&mut self, _: Duration) {
        self.outstanding = false;
    }

    fn min_size(&self) -> LoadSize {
        LoadSize::default()
    }
}

/// The times of the controller's clock and of the wire's clock at the same moment.
#[derive(Clone, Copy)]
struct Anchor {
    controller_ns: i64,
    wire_ns: i64,
}

impl Anchor {
    /// Reads both clocks 100 times and keeps the fastest try, because this thread may be preempted
    /// between the two clocks.
    fn now() -> Self {
        let clock = Clock::<ControllerClock>::system();
        let tries =
            (0..100).map(|_| (clock.now(), SystemTime::UNIX_EPOCH.elapsed().unwrap(), clock.now()));
        let (before, date, _) =
            tries.min_by_key(|(before, _, after)| after.since(*before)).unwrap();
        Self { controller_ns: before.nanos(), wire_ns: date.as_nanos() as i64 }
    }
}

/// Converts `at` to the wire's clock. It interpolates between two anchors, because the clocks may
/// run at different rates.
fn on_wire([first, last]: [Anchor; 2], at: Stamp<ControllerClock>) -> i64 {
    let rate =
        (last.wire_ns - first.wire_ns) as f64 / (last.controller_ns - first.controller_ns) as f64;
    first.wire_ns + (rate * (at.nanos() - first.controller_ns) as f64) as i64
}

fn assert_true_offsets_inside_the_bound(cell: &serde_json::Value) {
    let clocks = cell["per_run"][0]["clocks"].as_array().unwrap();
    for (host, ahead_s) in [("pi", AGENT_AHEAD_S), ("meter", METER_AHEAD_S)] {
        let clock = clocks.iter().find(|clock| clock["host"] == host).unwrap();
        let error = (clock["offset_ns"].as_i64().unwrap() - ahead_s * 1_000_000_000).abs();
        let bound = clock["bound_ns"].as_i64().unwrap();
        println!("{host}: the offset is {error} ns out, and its bound is {bound} ns");
        assert!(error <= bound && bound as f64 <= metric(cell, "alignment_bound_ns"), "{clock}");
    }
}

/// Runs pulses on a simulated stick, and checks their measured energy and timing against the wire.
/// The test process itself is the controller.
pub fn check_pulses(clocks: Clocks) {
    let bench = Bench::timed();
    let _lab = TestLab::start(&bench, "sim:20ms", clocks);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let started = Anchor::now();
    runtime.block_on(async {
        let lab = Lab::open(&bench.path("lab.toml")).await.unwrap();
        let progress = Progress::default();
        let mut params = Params::default();
        for (key, value) in
            [("device", "stick"), ("samples", "1"), ("idle", "1s"), ("warmup", "0s")]
        {
            params.set(key, value).unwrap();
        }
        let model = ModelSource::open(Path::new("builtin:null")).unwrap();
        let cell = CellPreparer::new(&lab, &progress).prepare(&model, params).await.unwrap();
        let schedule =
            Schedule::new(vec![cell], &lab).with_timed_phase_load(|| Box::new(Pulses::default()));
        schedule.perform(&bench.path("out"), &progress).await.unwrap();
    });
    let anchors = [started, Anchor::now()];
    let folder = Folder::open(&bench.path("out")).unwrap();
    wattrig_report::derive(&folder).unwrap();
    println!("{clocks:?}");
    assert_true_offsets_inside_the_bound(&bench.cell("out"));

    let run = folder.run(0, 0).unwrap().unwrap();
    let pass = Pass::read(&folder.run_path(0, 0), &run).unwrap();
    let rows = Vec::from_iter(pass.query_log.rows());
    let queries = || rows.chunk_by(|a, b| a.query == b.query);
    assert!(queries().map(<[_]>::len).eq(PULSES));
    let pulse = |query: &[QueryRow]| {
        let on_controller = |at| pass.alignment("pi").unwrap().to_controller(at).0;
        on_controller(query[0].invoke_start_ns)..on_controller(query[query.len() - 1].invoke_end_ns)
    };
    let wire = Wire::read(&bench, "etc/wire");
    let truth =
        |span: &Range<_>| wire.joules(on_wire(anchors, span.start), on_wire(anchors, span.end));
    let pulses = Vec::from_iter(queries().map(pulse));

    let trace = pass.trace(&run.sensors[0]).unwrap().with_fitted_voltage();
    let energy: Bounded = pulses.iter().map(|pulse| trace.energy(pulse)).sum();
    let joules: f64 = pulses.iter().map(truth).sum();
    println!("the wire says {joules:.4} J, and the sensor {energy:.4?}");
    assert!((energy.value / joules - 1.0).abs() <= 0.015);
    assert!(energy.low <= joules && joules <= energy.high);

    // The power steps by 1 W at each edge. So for each millisecond that the readings are late, the
    // energy around a rise is 1 mJ too low, and the energy around a fall is 1 mJ too high.
    let milliseconds_late = |trace: Trace| {
        let excess = |edge: Stamp<_>| {
            let around = edge - EDGE_MARGIN..edge + EDGE_MARGIN;
            1e3 * (trace.energy(&around).value - truth(&around))
        };
        let mut errors =
            Vec::from_iter(pulses.iter().flat_map(|one| [-excess(one.start), excess(one.end)]));
        errors.sort_by(f64::total_cmp);
        errors[errors.len() / 2]
    };
    let mut probes = csv::Reader::from_path(folder.run_path(0, 0).join("clock.csv")).unwrap();
    let probes: Vec<ClockProbeRow> = probes.deserialize().map(Result::unwrap).collect();
    let mut readings = csv::Reader::from_path(folder.run_path(0, 0).join("power.csv")).unwrap();
    let readings: Vec<PowerRow> = readings.deserialize().map(Result::unwrap).collect();
    // A deliberate error of 1 ms in the clock probes must move the readings by 1 ms. This shows
    // that the test can detect a wrong alignment.
    for wrong_by_ms in [0, -1, 1] {
        let behind = |at: Stamp<_>| Stamp::from_nanos(at.nanos() - wrong_by_ms * 1_000_000);
        let shifted =
            probes.iter().filter(|probe| probe.host == "meter").map(|probe| ClockProbeRow {
                received_ns: behind(probe.received_ns),
                answered_ns: behind(probe.answered_ns),
                ..probe.clone()
            });
        let alignment = Alignment::fit(&shifted.collect::<Vec<_>>()).unwrap();
        let trace = Trace::new(&readings, &run.sensors[0].spec, &alignment).unwrap();
        let late = milliseconds_late(trace.with_fitted_voltage());
        println!("with the offset wrong by {wrong_by_ms} ms, the readings are {late:.3} ms late");
        assert!((late - wrong_by_ms as f64).abs() < 0.5);
    }
}

#[test]
fn timed_the_power_of_pulses_is_in_place_to_under_half_a_millisecond() {
    check_pulses(Clocks::best());
}

#[test]
fn timed_the_true_energy_is_within_the_bounds_that_bench_reports() {
    let bench = Bench::timed();
    let _lab = TestLab::start(&bench, "sim:5ms", Clocks::Injected);
    let ended = bench.run("bench builtin:null --lab lab.toml -t 3s -o out");
    ended.expect(0).says(&["stick SIMULATED"]);
    let cell = bench.cell("out");
    assert_true_offsets_inside_the_bound(&cell);

    let watts = Wire::read(&bench, "etc/wire").timed_watts(&bench, "out");
    let truth = watts / metric(&cell, "throughput_per_s");
    assert_accurate(&cell, "energy_per_sample_j", truth);
    let energy = &cell["metrics"]["energy_per_sample_j"];
    let [low, high] = ["bound_low", "bound_high"].map(|key| energy[key].as_f64().unwrap());
    assert!(low <= truth && truth <= high, "{truth} J is outside {energy}");
    assert!((metric(&cell, "power_idle_w") - 1.0).abs() < 0.001);
}
