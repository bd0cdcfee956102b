//! Whole runs, stored and analysed: the profile of one inference, and a load locked to the sensor.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;
use wattrig_results::records::{Event, Phase, ProbeRow, QueryRow, Row, Status};
use wattrig_results::{Folder, Pass, Profile, Table};
use wattrig_types::Stamp;

use crate::meter::{Meter, Stick};
use crate::path::{MS, Random, Remote, span};

/// It lends its description of a run, and its samples.
const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/controller/results/tests/format-1");
const TIMED_FROM: f64 = 2e9;
/// The burst of power in a call of 4 ms.
const CALL: f64 = 4.0 * MS;
const BURST: (f64, f64) = (2.3 * MS, 3.3 * MS);

struct Run {
    folder: TempDir,
}

impl Run {
    /// `count` calls, each `step()` after the last.
    fn make(
        meter: &Meter,
        count: usize,
        mut step: impl FnMut(&mut Random) -> f64,
        random: &mut Random,
    ) -> Self {
        let starts =
            std::iter::successors(Some(TIMED_FROM + MS), |at| Some((at + step(random)).round()));
        let starts: Vec<f64> = starts.take(count).collect();
        let end = starts[count - 1] + CALL + 0.2 * MS;
        let (device, sensor) = (Remote::quiet(random), Remote::quiet(random));
        let stick = Stick::busy_in(starts.iter().map(|start| (start + BURST.0, start + BURST.1)));

        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("runs/0-0");
        write(&path, meter.read(&stick, &sensor, end + 0.2e9, random));
        let probes = [("pi", device), ("meter", sensor)].into_iter().flat_map(|(host, remote)| {
            let probes = remote.probes((end / 1e9) as u32 + 1, random);
            probes.into_iter().map(|probe| ProbeRow { host: host.into(), ..probe })
        });
        write(&path, probes.collect());
        let queries: Vec<_> =
            (0..).zip(&starts).map(|(n, &start)| query(n, start, &device)).collect();
        write(&path, queries);

        let mut log = Table::create_log(&path).unwrap();
        for (phase, span) in
            [(Phase::Idle, span(0.5e9, TIMED_FROM)), (Phase::Timed, span(TIMED_FROM, end))]
        {
            log.append(&Event::Phase { phase, start_ns: span.start, end_ns: span.end }).unwrap();
        }
        log.close().unwrap();
        for file in ["study.json", "runs/0-0/samples.csv"] {
            fs::copy(Path::new(STORED).join(file), folder.path().join(file)).unwrap();
        }
        let record = fs::read(Path::new(STORED).join("runs/0-0/run.json")).unwrap();
        let mut record: Value = serde_json::from_slice(&record).unwrap();
        record["accuracy"] = Value::Null;
        let Value::Object(spec) = json!(meter.ideal_spec()) else { unreachable!() };
        record["sensors"][0].as_object_mut().unwrap().extend(spec);
        fs::write(path.join("run.json"), record.to_string()).unwrap();
        Self { folder }
    }

    /// The codes of its findings, and its report.
    fn derive(&self) -> (Vec<&'static str>, String) {
        let folder = Folder::open(self.folder.path()).unwrap();
        let results = wattrig_results::derive(&folder).unwrap();
        let codes = results.cells[0].findings.iter().map(|finding| finding.code).collect();
        (codes, fs::read_to_string(folder.report_path()).unwrap())
    }

    fn profile(&self) -> Profile {
        let folder = Folder::open(self.folder.path()).unwrap();
        let record = folder.run(0, 0).unwrap().unwrap();
        let pass = Pass::read(&folder.run_path(0, 0), &record).unwrap();
        Profile::fold(pass.calls(&record.devices[0]), &pass.trace(&record.sensors[0]).unwrap())
            .unwrap()
    }
}

fn write<R: Row>(pass: &Path, rows: Vec<R>) {
    let mut table = Table::create(pass).unwrap();
    rows.iter().for_each(|row| table.append(row).unwrap());
    table.close().unwrap();
}

fn query(number: u64, start: f64, agent: &Remote) -> QueryRow {
    let since = |at: f64| (at - TIMED_FROM) as i64;
    let [from, to]: [Stamp<_>; 2] = [start, start + CALL].map(|at| agent.clock(at));
    QueryRow {
        query: number,
        sample: number,
        sample_index: 0,
        device: "stick".into(),
        status: Status::Ok,
        scheduled_ns: since(start - 0.2 * MS),
        issued_ns: since(start - 0.2 * MS),
        completed_ns: since(start + CALL + 0.2 * MS),
        arrived_ns: from,
        invoke_start_ns: from,
        invoke_end_ns: to,
        departed_ns: to,
        simulated: true,
    }
}

fn irregular(random: &mut Random) -> f64 {
    CALL + 0.4 * MS + random.exponential(3.0 * MS)
}

#[test]
fn a_burst_of_one_millisecond_shows_in_its_place_and_at_its_height() {
    let (mut farthest, mut lowest) = (0_f64, f64::MAX);
    for seed in 0..20 {
        let mut random = Random::new(seed);
        let run = Run::make(&Meter::any("1x/1x", &mut random), 2000, irregular, &mut random);
        let points = run.profile().points;
        // The stick draws 1 W, and 2 W in the burst.
        let top = points.iter().max_by(|a, b| a.watts.total_cmp(&b.watts)).unwrap();
        let upper: Vec<f64> = points.iter().filter(|p| p.watts > 1.5).map(|p| p.millis).collect();
        let off = [(upper[0], 2.3), (upper[upper.len() - 1], 3.3), (upper[upper.len() / 2], 2.8)]
            .map(|(got, want): (f64, f64)| (got - want).abs());
        assert!(off.iter().all(|off| *off < 0.2), "seed {seed}: {upper:?}");
        assert!((1.75..=2.001).contains(&top.watts), "seed {seed}: {top:?}");
        assert!(
            points.iter().all(|p| (1.8..3.8).contains(&p.millis) || p.watts < 1.01),
            "seed {seed}"
        );
        (farthest, lowest) =
            (off.into_iter().fold(farthest, f64::max), lowest.min(top.watts - 1.0));

        let (codes, report) = run.derive();
        assert!(report.contains("folded from 2000") && !report.contains("cannot be resolved"));
        assert!(!codes.contains(&"load-locked") && !codes.contains(&"no-power-rise"), "{codes:?}");
    }
    println!("at worst {farthest:.2} ms out of place, at {:.0}% of its height", 100.0 * lowest);
}

#[test]
fn with_longer_windows_the_report_names_a_setting_that_does_resolve_the_profile() {
    let report = |averaging| {
        let mut random = Random::new(0);
        Run::make(&Meter::any(averaging, &mut random), 2000, irregular, &mut random).derive().1
    };
    for averaging in ["8x/1x", "32x/32x"] {
        let report = report(averaging);
        assert!(report.contains("cannot be resolved") && !report.contains("folded from"));
        assert!(
            report.contains("averaging = &quot;2x/1x&quot;</code> would resolve it"),
            "{report}"
        );
    }
    assert!(report("2x/1x").contains("folded from 2000"));
}

#[test]
fn a_load_locked_to_the_conversion_period_gets_a_finding_and_no_other_does() {
    // (averaging, the load's period over the chip's, locked)
    let cases = [
        ("32x/32x", 1.0, true),
        ("32x/32x", 2.0, true),
        ("32x/32x", 1.0 / 3.0, true),
        ("8x/1x", 1.0, true),
        ("8x/1x", 3.0, true),
        ("32x/32x", 1.03, false),
        ("8x/1x", 1.01, false),
        ("8x/1x", 2.0867, false),
    ];
    for (seed, (averaging, ratio, locked)) in (0..).zip(cases) {
        let mut random = Random::new(seed);
        let meter = Meter { pace: 1.0, ..Meter::any(averaging, &mut random) };
        let (codes, _) = Run::make(&meter, 600, |_| meter.period() * ratio, &mut random).derive();
        assert_eq!(codes.contains(&"load-locked"), locked, "{averaging} at {ratio}: {codes:?}");
    }
    for seed in 0..40 {
        let mut random = Random::new(seed);
        let meter = Meter::any(["32x/32x", "8x/1x"][seed as usize % 2], &mut random);
        let (codes, _) =
            Run::make(&meter, 100 + 10 * seed as usize, irregular, &mut random).derive();
        assert!(!codes.contains(&"load-locked"), "seed {seed}");
    }
}
