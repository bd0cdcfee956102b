//! Tests two analyses of stored runs. One folds the readings of many calls into the power profile
//! of one inference. The other detects a load that is locked to the sensor's cycle, so that the
//! sensor always misses the same part of each call. Times are in nanoseconds.

use wattrig_analysis::metrics::MetricName;
use wattrig_analysis::pass::Pass;
use wattrig_analysis::trace::Profile;
use wattrig_records::{Phase, PowerRow};
use wattrig_types::SensorSpec;

use crate::meter::{Meter, exact_readings};
use crate::path::{MS, Random, Remote};
use crate::run::{Estimate, Run, StoredStudy, TRANSIT, power_codes};
use crate::stick::{Stick, periodic_bursts};

const TIMED_FROM: f64 = 2e9;
/// The duration of each inference call.
const CALL: f64 = 4.0 * MS;
/// The start and end of the burst of power, measured from the start of a call.
const BURST: (f64, f64) = (2.3 * MS, 3.3 * MS);

/// The inference calls of a timed phase, and the stick whose power they cause.
struct Calls {
    starts: Vec<f64>,
    stick: Stick,
    end: f64,
}

impl Calls {
    /// Returns `count` calls. `step` gives the time from the start of one call to the start of the
    /// next.
    fn new(count: usize, mut step: impl FnMut(&mut Random) -> f64, random: &mut Random) -> Self {
        let starts =
            std::iter::successors(Some(TIMED_FROM + MS), |at| Some((at + step(random)).round()));
        let starts: Vec<f64> = starts.take(count).collect();
        let stick = Stick::busy_in(starts.iter().map(|start| (start + BURST.0, start + BURST.1)));
        Self { end: starts[count - 1] + CALL + TRANSIT, starts, stick }
    }

    fn stored(
        &self,
        spec: SensorSpec,
        readings: Vec<PowerRow>,
        meter_clock: Remote,
    ) -> StoredStudy {
        let run = Run {
            phases: vec![
                (Phase::Idle, (0.5e9, TIMED_FROM)),
                (Phase::Timed, (TIMED_FROM, self.end)),
            ],
            calls: self.starts.iter().map(|start| (*start, start + CALL)).collect(),
            sensors: Vec::new(),
            meter_clock,
        };
        StoredStudy::new(vec![run.with_sensor(spec, readings)])
    }

    /// Stores a run in which `meter` measures these calls.
    fn read_by(&self, meter: &Meter, random: &mut Random) -> StoredStudy {
        let clock = Remote::quiet(random);
        let readings = meter.read(&self.stick, &clock, self.end + 0.2e9, random);
        self.stored(meter.ideal_spec(), readings, clock)
    }

    /// Stores a run whose sensor measures for the time `window` in each `period`, and takes no spot
    /// readings.
    fn read_in_cycles(&self, window: f64, period: f64, random: &mut Random) -> StoredStudy {
        let clock = Remote::quiet(random);
        let windows =
            periodic_bursts(random.between(0.0, period), self.end + 0.2e9, window, period);
        let spec =
            SensorSpec { period_ns: period as i64, ..Meter::ideal("8x/1x", random).ideal_spec() };
        self.stored(spec, exact_readings(&self.stick, &clock, windows), clock)
    }
}

fn report(stored: &StoredStudy) -> String {
    wattrig_report::derive(&stored.folder()).unwrap();
    std::fs::read_to_string(stored.folder().report_path()).unwrap()
}

fn profile(stored: &StoredStudy) -> Profile {
    let folder = stored.folder();
    let record = folder.run(0, 0).unwrap().unwrap();
    let pass = Pass::read(&folder.run_path(0, 0), &record).unwrap();
    let trace = pass.trace(&record.sensors[0]).unwrap().with_fitted_voltage();
    Profile::from_calls(pass.calls(&record.devices[0]), &trace).unwrap()
}

/// Returns a random time from the start of one call to the start of the next.
fn irregular(random: &mut Random) -> f64 {
    CALL + 0.4 * MS + random.exponential(3.0 * MS)
}

#[test]
fn the_profile_shows_a_burst_of_one_millisecond_at_its_true_time_and_power() {
    let mut farthest = 0_f64;
    let mut lowest = f64::MAX;
    for seed in 0..20 {
        let mut random = Random::new(seed);
        let meter = Meter::ideal("1x/1x", &mut random);
        let run = Calls::new(2000, irregular, &mut random).read_by(&meter, &mut random);
        let points = profile(&run).points;
        // The stick draws 1 W, and 2 W in the burst.
        let top = points.iter().max_by(|a, b| a.watts.total_cmp(&b.watts)).unwrap();
        let upper: Vec<f64> = points.iter().filter(|p| p.watts > 1.5).map(|p| p.millis).collect();
        let off = [(upper[0], 2.3), (upper[upper.len() - 1], 3.3), (upper[upper.len() / 2], 2.8)]
            .map(|(got, want): (f64, f64)| (got - want).abs());
        assert!(off.iter().all(|off| *off < 0.2), "seed {seed}: {upper:?}");
        assert!((1.75..=2.01).contains(&top.watts), "seed {seed}: {top:?}");
        assert!(
            points.iter().all(|p| (1.8..3.8).contains(&p.millis) || p.watts < 1.01),
            "seed {seed}"
        );
        (farthest, lowest) =
            (off.into_iter().fold(farthest, f64::max), lowest.min(top.watts - 1.0));

        let report = report(&run);
        assert!(report.contains("calculated from 2000") && !report.contains("cannot be measured"));
        assert_eq!(power_codes(&run.cell()), [""; 0], "seed {seed}");
    }
    println!("at worst {farthest:.2} ms out of place, at {:.0}% of its height", 100.0 * lowest);
}

#[test]
fn with_longer_windows_the_report_names_a_setting_that_does_resolve_the_profile() {
    let report = |averaging| {
        let mut random = Random::new(0);
        let meter = Meter::ideal(averaging, &mut random);
        report(&Calls::new(2000, irregular, &mut random).read_by(&meter, &mut random))
    };
    for averaging in ["8x/1x", "32x/32x"] {
        let report = report(averaging);
        assert!(report.contains("cannot be measured") && !report.contains("calculated from"));
        assert!(
            report.contains("averaging = &quot;2x/1x&quot;</code> would be fast enough"),
            "{report}"
        );
    }
    assert!(report("2x/1x").contains("calculated from 2000"));
}

#[test]
fn a_load_locked_to_the_sensors_cycle_is_reported_and_the_uncertainty_covers_it() {
    // These are the (window, cycle) of an INA219 that converts both the current and the voltage,
    // with the averaging `32x/32x` (long) and `8x/1x` (short).
    let long = (17.024 * MS, 34.048 * MS);
    let short = (4.256 * MS, 4.788 * MS);
    // Each case is ((window, cycle), the load's period in cycles, whether the load is locked).
    let cases = [
        (long, 1.0, true),
        (long, 2.0, true),
        (long, 1.0 / 3.0, true),
        (short, 1.0, true),
        (short, 3.0, true),
        (long, 1.03, false),
        (short, 1.01, false),
        (short, 2.0867, false),
    ];
    for (seed, ((window, cycle), ratio, locked)) in (0..).zip(cases) {
        let mut random = Random::new(seed);
        let calls = Calls::new(600, |_| cycle * ratio, &mut random);
        let cell = calls.read_in_cycles(window, cycle, &mut random).cell();
        let codes = power_codes(&cell);
        assert_eq!(codes.contains(&"load-locked"), locked, "{cycle} at {ratio}: {codes:?}");
        // A sensor that never sees the bursts looks the same as a sensor on another stick, so its
        // power is withheld.
        if !codes.contains(&"no-power-rise") {
            let truth = calls.stick.watts((TIMED_FROM, calls.end));
            assert!(Estimate::of(&cell, MetricName::PowerAvgW).covers(truth), "{cycle} at {ratio}");
        }
    }
    for seed in 0..40 {
        let mut random = Random::new(seed);
        let (window, cycle) = [long, short][seed as usize % 2];
        let calls = Calls::new(100 + 10 * seed as usize, irregular, &mut random);
        let cell = calls.read_in_cycles(window, cycle, &mut random).cell();
        assert!(!power_codes(&cell).contains(&"load-locked"), "seed {seed}");
    }
}
