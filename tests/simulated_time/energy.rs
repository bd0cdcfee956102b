//! Tests the energy that the analysis computes from a sensor's trace, and that energy's worst-case
//! bounds, against the true energy of a simulation. Times are in nanoseconds.

use wattrig_analysis::trace::Trace;
use wattrig_analysis::{Alignment, Bounded};
use wattrig_records::{ClockProbeRow, PowerRow};
use wattrig_types::{AgentClock, PowerRange, SensorSpec, Stamp};

use crate::SEEDS;
use crate::meter::Meter;
use crate::path::{MS, Random, Remote, span};
use crate::stick::{Stick, periodic_bursts};

fn sensor(gain_error: f64) -> SensorSpec {
    SensorSpec {
        simulated: true,
        period_ns: 5_000_000,
        gain_error,
        full_scale_a: 4.0,
        power_range: Some(PowerRange { lowest_w: 1.0, highest_w: 4.0 }),
        ..SensorSpec::default()
    }
}

fn reading(window: std::ops::Range<Stamp<AgentClock>>, watts: f64) -> PowerRow {
    PowerRow {
        sensor: String::new(),
        sequence: 0,
        start_ns: window.start,
        end_ns: window.end,
        edge_error_ns: 0,
        length_error_ns: 0,
        voltage_v: Some(1.0),
        current_a: Some(watts),
        power_w: None,
        missed: 0,
        after_reset: false,
        clipped: false,
        probe: false,
        gauge_w: None,
        simulated: true,
    }
}

#[test]
fn each_instant_has_the_power_of_the_nearest_reading() {
    let alignment = Alignment::fit(&Remote::IDEAL.probes(1, &mut Random::new(0))).unwrap();
    let readings = [(0.0, 2.0), (100.0, 4.0), (400.0, 1.0)]
        .map(|(start, watts)| reading(span(start * MS, (start + 100.0) * MS), watts));
    let trace = Trace::new(&readings, &sensor(0.0), &alignment).unwrap();
    let cases = [
        ("inside one window", 20.0..70.0, 0.1),
        ("across two", 50.0..125.0, 0.2),
        ("across a gap", 200.0..400.0, 0.5),
        ("beyond the last", 600.0..700.0, 0.1),
        ("all of it", 0.0..500.0, 1.2),
    ];
    for (case, ms, want) in cases {
        let got = trace.energy(&span(ms.start * MS, ms.end * MS)).value;
        assert!((got - want).abs() < 1e-9, "{case}: got {got} J, want {want} J");
    }
    // In the gap of 0.2 s, any power from 1 W to 4 W is possible.
    let gap = trace.energy(&span(200.0 * MS, 400.0 * MS));
    assert!((gap.low - 0.2).abs() < 1e-9 && (gap.high - 0.8).abs() < 1e-9, "{gap:?}");
}

#[test]
fn the_true_energy_is_inside_the_bounds_of_a_sensor_with_a_gain_error() {
    for seed in 0..SEEDS {
        let mut random = Random::new(seed);
        let remote = Remote::any(&mut random);
        let alignment = Alignment::fit(&remote.probes(2, &mut random)).unwrap();
        let time_ratio = random.between(0.9, 1.1);
        let length = 4.5 * MS * time_ratio;
        let period = 5.0 * MS * time_ratio;
        // The load is a square wave from 1 W to 4 W. With an even seed, it has the sensor's period,
        // and its peaks fall between the sensor's windows.
        let (cycle, busy) = match seed % 2 {
            0 => (period, period - length),
            _ => (random.between(20.0, 90.0) * MS, random.between(0.0, 20.0) * MS),
        };
        // This closure returns the true energy from time 0 to `time`, in nanojoules.
        let up_to =
            |time: f64| time + 3.0 * ((time / cycle).floor() * busy + busy.min(time % cycle));
        let gain = random.between(0.99, 1.01);

        let mut readings = Vec::new();
        for end in (1..350).map(|number| f64::from(number) * period) {
            let given_end = end + random.between(-0.1, 0.1) * MS;
            let window = remote.clock(given_end - 4.5 * MS)..remote.clock(given_end);
            let watts = gain * (up_to(end) - up_to(end - length)) / length;
            let row = PowerRow {
                edge_error_ns: 560_000,
                length_error_ns: 451_000,
                ..reading(window, watts)
            };
            readings.extend((random.between(0.0, 1.0) > 0.02).then_some(row));
        }
        let trace = Trace::new(&readings, &sensor(0.0102), &alignment).unwrap();
        for _ in 0..50 {
            let start = random.between(0.0, 1e9).round();
            let end = start + (random.between(0.05, 1.0).powi(3) * 0.5e9).round();
            let got = trace.energy(&span(start, end));
            let truth = (up_to(end) - up_to(start)) / 1e9;
            let inside = got.low - 1e-12 <= truth && truth <= got.high + 1e-12;
            assert!(inside, "seed {seed}: {truth} J is outside {got:?}");
            // The sensor measures most of a long span, so the bounds must be much narrower than
            // those from the power range alone.
            let range = 3.0 * (end - start) / 1e9;
            assert!(
                end - start < 0.2e9 || got.high - got.low < 0.5 * range,
                "seed {seed}: {got:?}"
            );
        }
    }
}

fn covers(bounds: Bounded, truth: f64) -> bool {
    bounds.low - 1e-12 <= truth && truth <= bounds.high + 1e-12
}

#[test]
fn the_true_energy_is_inside_the_bounds_of_the_driver_on_an_ideal_chip() {
    for seed in 0..SEEDS {
        let mut random = Random::new(seed);
        let remote = Remote::any(&mut random);
        let alignment = Alignment::fit(&remote.probes(3, &mut random)).unwrap();
        let averaging = ["8x/1x", "1x/1x", "32x/32x", "2x/1x"][seed as usize % 4];
        let mut meter = Meter::ideal(averaging, &mut random);
        meter.stalls = 0.01;
        // A constant load near either end of the power range is the hardest case for the bound on
        // that side.
        let stick = match seed % 3 {
            0 => Stick::new([(0.0, 1.0 + (seed / 12 % 2) as f64)]),
            _ => Stick::irregular(3e9, &mut random),
        };
        let mut readings = meter.read(&stick, &remote, 3e9, &mut random);
        let lost = random.between(0.0, 0.9 * readings.len() as f64) as usize;
        readings.drain(lost..lost + seed as usize % 7);

        let trace = Trace::new(&readings, &meter.ideal_spec(), &alignment).unwrap();
        let trace = trace.with_fitted_voltage();
        for _ in 0..50 {
            let start = random.between(0.0, 1.5e9).round();
            let end = start + (random.between(0.05, 1.0).powi(2) * 1.5e9).round();
            let got = trace.energy(&span(start, end));
            let truth = stick.joules(start, end);
            assert!(covers(got, truth), "seed {seed}: {truth} J is outside {got:?}");
        }
    }
}

#[test]
fn over_a_minute_the_driver_measures_more_than_97_percent_of_the_time() {
    let mut worst = 0_f64;
    for seed in 0..100 {
        let mut random = Random::new(seed);
        let remote = Remote::quiet(&mut random);
        let alignment = Alignment::fit(&remote.probes(66, &mut random)).unwrap();
        let meter = Meter::ideal("8x/1x", &mut random);
        let stick = Stick::irregular(66e9, &mut random);
        let readings = meter.read(&stick, &remote, 66e9, &mut random);
        let windows = readings.iter().filter(|row| !row.probe);
        let seen = windows.count() as f64 * meter.window() / 66e9;
        assert!(seen > 0.97, "seed {seed}: {seen}");

        let trace = Trace::new(&readings, &meter.ideal_spec(), &alignment).unwrap();
        let trace = trace.with_fitted_voltage();
        let run = span(5e9, 65e9);
        let energy = trace.energy(&run);
        let truth = stick.joules(5e9, 65e9);
        assert!(covers(energy, truth) && (energy.value / truth - 1.0).abs() < 0.002, "seed {seed}");
        let parts = trace.bound_parts(&run);
        assert!(parts.clocks_and_edges < 0.5 && parts.gaps < 0.01, "seed {seed}: {parts:?}");
        worst = worst.max(parts.clocks_and_edges);
    }
    println!("clocks and edges were at most {worst:.2}% of the energy");
}

/// Returns how much later the trace shows the edges of `pulses` than they happened, in
/// milliseconds. The pulses are 1 W high. So each millisecond of delay lowers the energy around a
/// rising edge by 1 mJ, and raises the energy around a falling edge by 1 mJ.
fn milliseconds_late(trace: &Trace, stick: &Stick, pulses: &[(f64, f64)]) -> f64 {
    let excess = |edge: f64| {
        let from = edge - 10.0 * MS;
        let to = edge + 10.0 * MS;
        trace.energy(&span(from, to)).value - stick.joules(from, to)
    };
    let joules: f64 = pulses.iter().map(|&(rise, fall)| excess(fall) - excess(rise)).sum();
    1e3 * joules / (2 * pulses.len()) as f64
}

#[test]
fn the_times_of_the_readings_are_correct_to_a_fraction_of_a_millisecond() {
    let pulses = periodic_bursts(0.5e9, 4.5e9, 31.7 * MS, 67.3 * MS);
    let stick = Stick::busy_in(pulses.clone());
    for seed in 0..100 {
        let mut random = Random::new(seed);
        let remote = Remote::quiet(&mut random);
        let probes = remote.probes(5, &mut random);
        let meter = Meter::ideal("8x/1x", &mut random);
        let readings = meter.read(&stick, &remote, 5e9, &mut random);
        for wrong_by_ms in [0, -1, 1] {
            let behind = |at: Stamp<_>| Stamp::from_nanos(at.nanos() - wrong_by_ms * 1_000_000);
            let probes = probes.iter().map(|probe| ClockProbeRow {
                received_ns: behind(probe.received_ns),
                answered_ns: behind(probe.answered_ns),
                ..probe.clone()
            });
            let alignment = Alignment::fit(&probes.collect::<Vec<_>>()).unwrap();
            let trace = Trace::new(&readings, &meter.ideal_spec(), &alignment).unwrap();
            let late = milliseconds_late(&trace.with_fitted_voltage(), &stick, &pulses[..58]);
            assert!((late - wrong_by_ms as f64).abs() < 0.2, "seed {seed}: {late} ms");
        }
    }
}

#[test]
fn the_true_energy_is_inside_the_bounds_of_a_counter_whose_steps_are_badly_timed() {
    for seed in 0..SEEDS {
        let mut random = Random::new(seed);
        let remote = Remote::any(&mut random);
        let alignment = Alignment::fit(&remote.probes(3, &mut random)).unwrap();
        // A constant load near either end of the power range is the hardest case for the bound on
        // that side.
        let stick = match seed % 3 {
            0 => Stick::irregular(3e9, &mut random),
            level => Stick::new([(0.0, level as f64)]),
        };
        let edges = (0..30).map(|n| f64::from(n) * 100.0 * MS);
        let edges: Vec<_> = edges.map(|at| (at, at + random.between(-5.0, 5.0) * MS)).collect();
        let row = |pair: &[(f64, f64)]| {
            let window = remote.clock(pair[0].1)..remote.clock(pair[1].1);
            let watts =
                stick.joules(pair[0].0, pair[1].0) / window.end.since(window.start).as_secs_f64();
            PowerRow {
                edge_error_ns: 5_001_000,
                length_error_ns: 10_002_000,
                ..reading(window, watts)
            }
        };
        let mut readings: Vec<_> = edges.windows(2).map(row).collect();
        readings.drain(9..9 + seed as usize % 2);
        let power_range = Some(PowerRange { lowest_w: 0.8, highest_w: 2.4 });
        let spec = SensorSpec { counter: true, period_ns: 100_000_000, power_range, ..sensor(0.0) };
        let trace = Trace::new(&readings, &spec, &alignment).unwrap();
        let start = random.between(0.0, 0.5e9).round();
        let end = random.between(2.4e9, 2.9e9).round();
        let got = trace.energy(&span(start, end));
        let truth = stick.joules(start, end);
        assert!(covers(got, truth), "seed {seed}: {truth} J is outside {got:?}");
        // At most four windows (under 0.45 s) are uncertain, and the power range is 1.6 W wide. The
        // timing errors of consecutive windows do not add up.
        assert!(got.high - got.low < 1.6 * 0.45, "seed {seed}: {got:?}");
    }
}
