//! Tests how often the 95% interval contains the true value, and how wide the interval is. The
//! simulated chips have random errors within the datasheet's limits. Except in the test of
//! calibration, only the sensor's key `shunt` is set.

use wattrig_agent::power::ina219::model::ChipErrors;
use wattrig_analysis::metrics::MetricName;
use wattrig_types::{Amps, Calibration, Ohms, Volts};

use crate::SEEDS;
use crate::meter::{FAST_BUS, Meter, SHUNT, SLOW_BUS};
use crate::path::{MS, Random, Remote};
use crate::run::{Estimate, Run, SAMPLES, TIMED, WORKING, power_codes};
use crate::stick::{BUSY_WATTS, IDLE_WATTS, Stick, periodic_bursts, random_bursts};

/// The pattern of a stick's power while it works.
#[derive(Clone, Copy, Debug)]
enum Shape {
    Steady,
    Bursty,
    Periodic,
    /// The load is periodic, and its period is 0.5, 1 or 2 windows of the sensor.
    InStep,
}

const SHAPES: [Shape; 4] = [Shape::Steady, Shape::Bursty, Shape::Periodic, Shape::InStep];

type Check = fn(&Trial) -> bool;

/// The measured and the true values of one simulated run.
struct Trial {
    power: Estimate,
    energy: Estimate,
    above_idle: Estimate,
    true_power: f64,
    true_above_idle: f64,
}

impl Shape {
    /// Returns the spans in which the stick draws its higher power. They cover the share `duty` of
    /// its working time, or all of that time for `Steady`.
    fn bursts(self, duty: f64, meter: &Meter, random: &mut Random) -> Vec<(f64, f64)> {
        let period = match self {
            Self::InStep => meter.window() * [1.0, 1.0, 2.0, 0.5][random.seed() as usize % 4],
            _ => MS * 100_f64.powf(random.between(0.0, 1.0)),
        };
        let in_phase = |(from, until)| match self {
            Self::Steady => vec![(from, until)],
            Self::Bursty => {
                random_bursts(from, until, duty * period, (1.0 - duty) * period, random)
            }
            _ => periodic_bursts(from + random.between(0.0, period), until, duty * period, period),
        };
        WORKING.into_iter().flat_map(in_phase).collect()
    }
}

impl Trial {
    fn new(meter: &Meter, stick: &Stick, random: &mut Random) -> Self {
        let cell = Run::measured(meter, stick, random).cell();
        let is_stall =
            |code: &&str| meter.stalls > 0.0 && ["power-gap", "conversions-missed"].contains(code);
        assert!(power_codes(&cell).iter().all(is_stall), "{:?}", cell.findings);
        let idle_joules = stick.steps[0].power.0 * (TIMED.1 - TIMED.0) / 1e9;
        Self {
            power: Estimate::of(&cell, MetricName::PowerAvgW),
            energy: Estimate::of(&cell, MetricName::EnergyPerSampleJ),
            above_idle: Estimate::of(&cell, MetricName::EnergyAboveIdlePerSampleJ),
            true_power: stick.watts(TIMED),
            true_above_idle: (stick.joules(TIMED.0, TIMED.1) - idle_joules) / SAMPLES as f64,
        }
    }

    /// Simulates a stick with random powers and a random cable, on a sensor whose host sometimes
    /// stalls.
    fn of_any_stick(seed: u64) -> Self {
        let mut random = Random::new(seed);
        let bus = bus_of(seed);
        let mut meter = Meter::with_errors(bus, &mut random);
        meter.stalls = random.between(0.0, 0.002);
        let idle = random.between(0.5, 1.5);
        let busy = idle + random.between(0.5, 3.0);
        let duty = random.between(0.2, 0.8);
        let bursts = SHAPES[seed as usize % 4].bursts(duty, &meter, &mut random);
        let cable = Ohms(random.between(0.0, 0.3));
        Self::new(&meter, &Stick { cable, ..Stick::between(idle, busy, bursts) }, &mut random)
    }

    /// Simulates a stick that draws 1 W when idle and 2 W when busy. It is busy for at least half
    /// of its working time.
    fn of_usual_stick(seed: u64, prepare: fn(Meter, &mut Random) -> Meter) -> Self {
        let mut random = Random::new(seed);
        let bus = bus_of(seed);
        let meter = prepare(Meter::with_errors(bus, &mut random), &mut random);
        let duty = random.between(0.5, 0.95);
        let bursts = SHAPES[seed as usize % 4].bursts(duty, &meter, &mut random);
        let stick = Stick { cable: Ohms(0.15), ..Stick::between(IDLE_WATTS, BUSY_WATTS, bursts) };
        Self::new(&meter, &stick, &mut random)
    }
}

/// Returns the bus's transfer time for a seed. Each shape of load gets each bus equally often.
fn bus_of(seed: u64) -> f64 {
    [FAST_BUS, SLOW_BUS][seed as usize / SHAPES.len() % 2]
}

fn percent_of<'a>(trials: impl Iterator<Item = &'a Trial>, holds: Check) -> f64 {
    let held: Vec<bool> = trials.map(holds).collect();
    100.0 * held.iter().filter(|held| **held).count() as f64 / held.len() as f64
}

fn covers_power(trial: &Trial) -> bool {
    trial.power.covers(trial.true_power)
}

fn covers_above_idle(trial: &Trial) -> bool {
    trial.above_idle.covers(trial.true_above_idle)
}

/// Returns the largest uncertainty of one metric in `trials`, in percent.
fn widest(trials: &[Trial], figure: fn(&Trial) -> &Estimate) -> f64 {
    trials.iter().map(|trial| figure(trial).percent()).fold(0.0, f64::max)
}

#[test]
fn the_95_percent_interval_contains_the_true_value_about_as_often_as_it_claims() {
    let trials: Vec<Trial> = (0..SEEDS).map(Trial::of_any_stick).collect();
    let figures: [(_, Check); 2] =
        [("average power", covers_power), ("energy above idle", covers_above_idle)];
    for (figure, holds) in figures {
        let percent = percent_of(trials.iter(), holds);
        println!("{figure}: {percent:.1}%");
        assert!((93.0..=99.5).contains(&percent), "{figure}: {percent}%");
        for (first, shape) in SHAPES.iter().enumerate() {
            let percent = percent_of(trials.iter().skip(first).step_by(SHAPES.len()), holds);
            println!("  {shape:?}: {percent:.1}%");
            assert!(percent >= 93.0, "{figure}, {shape:?}: {percent}%");
        }
    }
}

#[test]
fn without_calibration_the_uncertainty_is_at_most_2_percent_or_3_above_idle() {
    let trials = Vec::from_iter((0..80).map(|seed| Trial::of_usual_stick(seed, |meter, _| meter)));
    let power = widest(&trials, |trial| &trial.power);
    let energy = widest(&trials, |trial| &trial.energy);
    let above_idle = widest(&trials, |trial| &trial.above_idle);
    println!("at most ±{power:.2}%, ±{energy:.2}%, and ±{above_idle:.2}% above idle");
    assert!(power <= 2.0 && energy <= 2.0 && above_idle <= 3.0);
}

#[test]
fn after_calibration_the_uncertainty_is_at_most_half_a_percent() {
    let trials = Vec::from_iter((0..200).map(|seed| Trial::of_usual_stick(seed, calibrated)));
    let power = widest(&trials, |trial| &trial.power);
    let energy = widest(&trials, |trial| &trial.energy);
    let held = percent_of(trials.iter(), covers_power);
    println!("at most ±{power:.2}% and ±{energy:.2}%, which held the truth {held:.1}% of the time");
    assert!(power <= 0.5 && energy <= 0.5 && held >= 93.0);
}

/// Returns `meter` with a calibration. The chip measures two resistors at 25 °C, together with a
/// reference meter whose current and voltage each have an error of up to 0.2%.
fn calibrated(meter: Meter, random: &mut Random) -> Meter {
    let mut at_25_degrees = meter.clone();
    at_25_degrees.errors = ChipErrors {
        resistance_drift: 0.0,
        shunt_gain_drift: 0.0,
        bus_gain_drift: 0.0,
        ..meter.errors
    };
    let [current_gain, voltage_gain] = [(); 2].map(|()| 1.0 + random.between(-0.002, 0.002));
    let true_amps = [0.1, 0.7];
    let true_volts = true_amps.map(|amps| 5.0 - SHUNT.0 * amps);
    let readings = [0, 1].map(|load| {
        let resistor = Stick::new([(0.0, true_volts[load] * true_amps[load])]);
        at_25_degrees.read(&resistor, &Remote::IDEAL, 2e9, random)
    });
    let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
    let probes = readings[1].iter().filter(|row| row.probe);
    let calibration = Calibration {
        date: "2026-01-01".into(),
        meter: "made up".into(),
        current_accuracy_percent: 0.2,
        voltage_accuracy_percent: 0.2,
        shunt: SHUNT,
        sensor_currents: readings
            .each_ref()
            .map(|rows| Amps(mean(rows.iter().filter_map(|row| row.current_a).collect()))),
        meter_currents: true_amps.map(|amps| Amps(amps * current_gain)),
        sensor_voltage: Volts(mean(probes.filter_map(|row| row.voltage_v).collect())),
        meter_voltage: Volts(true_volts[1] * voltage_gain),
    };
    calibration.check(0.01).unwrap();
    let mut meter = meter;
    meter.calibration = Some(calibration);
    meter
}
