//! Tests example uncertainty budgets, from the stored readings to the published metric. The
//! expected values were computed with the Python package GTC 1.5.2. It applies the rules of the
//! Guide to the Expression of Uncertainty in Measurement (GUM).

use wattrig_analysis::metrics::MetricName;
use wattrig_analysis::uncertainty::{ErrorId, ErrorSource, MeanReading, SensorErrors, Uncertain};
use wattrig_proto::v1;
use wattrig_records::SensorRecord;
use wattrig_types::{Amps, Calibration, GainCause, GainLimit, SensorSpec, Volts};

use crate::meter::{Meter, SHUNT, row};
use crate::path::{MS, Random, Remote};
use crate::run::{END, Estimate, IDLES, Run, SAMPLES, StoredStudy};

const READING: MeanReading = MeanReading { watts: 1.9, volts: 5.0, amps: 0.38 };
const FIVE_RUNS_AMPS: [f64; 5] = [0.378, 0.381, 0.380, 0.384, 0.377];

/// Asserts that `got` equals `want` to three significant digits.
fn assert_three_digits(got: f64, want: f64, what: &str) {
    let unit = 10_f64.powf(want.log10().floor() - 2.0);
    assert!((got - want).abs() < unit / 2.0, "{what}: got {got}, want {want}");
}

/// Returns the description that a power agent would give for an INA219.
fn ina219(shunt_tolerance: f64, calibration: Option<&Calibration>) -> SensorSpec {
    Meter::ideal("8x/1x", &mut Random::new(0)).setup.spec(shunt_tolerance, calibration)
}

/// Returns the description of a more accurate chip, on a shunt with a tolerance of 0.1%. `gain` and
/// `drift` are in percent, and apply to both the current and the voltage. `microvolts` and
/// `millivolts` are the offset errors of the shunt's voltage and the device's voltage.
fn better_chip(ohms: f64, gain: f64, drift: f64, microvolts: f64, millivolts: f64) -> SensorSpec {
    let percents = [0.1, 0.025, gain, drift, gain, drift];
    let limit = |percent: f64| GainLimit { cause: GainCause::Sensor, limit: percent / 100.0 };
    SensorSpec {
        gain_limits: percents.map(limit).into(),
        offset_error_a: microvolts * 1e-6 / ohms,
        offset_error_v: millivolts * 1e-3,
        ..ina219(0.001, None)
    }
}

fn calibration() -> Calibration {
    Calibration {
        date: "2026-01-01".into(),
        meter: "made up".into(),
        current_accuracy_percent: 0.2,
        voltage_accuracy_percent: 0.05,
        shunt: SHUNT,
        sensor_currents: [Amps(0.1022), Amps(0.9086)],
        meter_currents: [Amps(0.1), Amps(0.9)],
        sensor_voltage: Volts(5.0),
        meter_voltage: Volts(5.0),
    }
}

fn sensor(name: &str, spec: SensorSpec) -> SensorRecord {
    SensorRecord { name: name.into(), host: "meter".into(), bystanders: Vec::new(), spec }
}

/// Returns a run in which each sensor reads its given current at 5 V, with no gaps. The idle phases
/// are at 5.02 V. The first has 198 mA and the second 202 mA, so the idle current is 200 ± 2 mA.
fn steady_run(sensors: &[(SensorSpec, f64)]) -> Run {
    let mut run = Run { meter_clock: Remote::IDEAL, ..Run::usual(&mut Random::new(0)) };
    for (spec, working_amps) in sensors {
        let readings = (0..(END / MS) as u64).map(|sequence| {
            let start = sequence as f64 * MS;
            let (volts, amps) =
                match IDLES.iter().position(|idle| idle.0 <= start && start < idle.1) {
                    Some(phase) => (5.02, [0.198, 0.202][phase]),
                    None => (5.0, *working_amps),
                };
            let start_ns = start as i64;
            let end_ns = (start + MS) as i64;
            row(sequence, v1::Reading { start_ns, end_ns, volts, amps, ..v1::Reading::default() })
        });
        run = run.with_sensor(spec.clone(), readings.collect());
    }
    run
}

#[test]
fn the_power_uncertainty_of_each_type_of_sensor_matches_gtc() {
    assert_three_digits(calibration().amps(0.38444), 0.38, "the corrected current");
    // Each case is (name, sensor, standard uncertainty in W, 95% uncertainty in W).
    let cases = [
        ("INA219", ina219(0.01, None), 0.01475, 0.02891),
        ("INA219 on a precise shunt", ina219(0.001, None), 0.009868, 0.01934),
        ("INA226", better_chip(0.05, 0.1, 0.05, 11.0, 7.9), 0.002774, 0.005437),
        ("INA228", better_chip(0.1, 0.05, 0.02, 1.1, 2.7), 0.001526, 0.002991),
        ("INA219, calibrated", ina219(0.01, Some(&calibration())), 0.003188, 0.006249),
    ];
    for (name, spec, standard, expanded) in cases {
        let budget = SensorErrors::new(&sensor(name, spec.clone())).power(READING);
        assert_three_digits(budget.standard(), standard, name);
        assert_eq!(budget.degrees_of_freedom(), f64::INFINITY);

        let published = Estimate::of(&steady_run(&[(spec, 0.38)]).cell(), MetricName::PowerAvgW);
        assert_three_digits(published.value, 1.9, name);
        assert_three_digits(published.uncertainty, expanded, name);
    }
}

#[test]
fn the_spread_of_five_runs_counts_once_and_idle_power_shares_the_sensor_errors() {
    let sensor = sensor("rail", ina219(0.01, None));
    let errors = SensorErrors::new(&sensor);
    let energies = FIVE_RUNS_AMPS.map(|amps| {
        let energy = errors.power(MeanReading { watts: 5.0 * amps, volts: 5.0, amps }) * 10.0;
        let edge = |energy: Uncertain, side| {
            energy.with_limit(ErrorId::new(ErrorSource::Edges, side), 0.9 * 0.4e-3)
        };
        ["start", "end"].into_iter().fold(energy, edge)
    });
    let idle = errors.power(MeanReading { watts: 5.02 * 0.2, volts: 5.02, amps: 0.2 });
    let idle = idle.with_limit(ErrorId::new(ErrorSource::Idle, ()), 5.02 * 0.002);
    let energy = Uncertain::over_runs(&energies.each_ref());
    // Each case is (name, energy, [value, standard uncertainty, degrees of freedom, 95%
    // uncertainty]).
    let cases = [
        ("energy", energy.clone(), [19.0, 0.1597, 185.2, 0.3151]),
        ("for each of 2,000", energy.clone() * 0.0005, [9.5e-3, 0.07987e-3, 185.2, 0.1576e-3]),
        ("above idle", energy - idle * 10.0, [8.96, 0.1059, 35.74, 0.2148]),
    ];
    for (name, result, want) in cases {
        let got =
            [result.value, result.standard(), result.degrees_of_freedom(), result.margin_95()];
        got.into_iter().zip(want).for_each(|(got, want)| assert_three_digits(got, want, name));
    }

    let runs = FIVE_RUNS_AMPS.map(|amps| steady_run(&[(ina219(0.01, None), amps)]));
    let cell = StoredStudy::new(runs.into()).cell();
    let published = [
        (MetricName::EnergyPerSampleJ, 19.0, 0.3151),
        (MetricName::EnergyAboveIdlePerSampleJ, 8.96, 0.2148),
    ];
    for (name, joules, expanded) in published {
        let result = Estimate::of(&cell, name);
        assert_three_digits(result.value * SAMPLES as f64, joules, "a published value");
        assert_three_digits(
            result.uncertainty * SAMPLES as f64,
            expanded,
            "a published uncertainty",
        );
    }
    // For 19 J, the shunt's tolerance of 1% causes a standard uncertainty of 0.1097 J, and the
    // spread of the runs causes 0.06124 J. The combined standard uncertainty is 0.15974 J.
    let budget = cell.per_sensor[0].budget.as_ref().unwrap();
    assert_three_digits(
        budget[&ErrorSource::Shunt],
        (0.1097_f64 / 0.15974).powi(2),
        "the shunt's share",
    );
    assert_three_digits(
        budget[&ErrorSource::Repeats],
        (0.06124_f64 / 0.15974).powi(2),
        "the repeats' share",
    );
    assert!((budget.values().sum::<f64>() - 1.0).abs() < 1e-12);
}

#[test]
fn a_sum_of_sensors_treats_their_shunt_errors_as_correlated() {
    let [first, second] = ["a", "b"].map(|name| sensor(name, ina219(0.01, None)));
    let lighter = MeanReading { watts: 1.5, volts: 5.0, amps: 0.3 };
    let independent =
        SensorErrors::new(&first).power(READING) + SensorErrors::new(&second).power(lighter);
    assert_three_digits(independent.standard(), 0.01913, "independent");
    assert_three_digits(independent.margin_95(), 0.03749, "independent");

    // The analysis assumes that the shunts come from one production batch, so their errors add up.
    let on = |supply: &str| SensorSpec { supply: Some(supply.into()), ..ina219(0.01, None) };
    let sum =
        Estimate::of(&steady_run(&[(on("a"), 0.38), (on("b"), 0.3)]).cell(), MetricName::PowerAvgW);
    assert_three_digits(sum.value, 3.4, "the sum");
    assert_three_digits(sum.uncertainty, 0.04621, "with the tolerance shared");
    assert_three_digits(sum.uncertainty / 1.96, 0.02358, "with the tolerance shared");
}
