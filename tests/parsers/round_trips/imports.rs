//! Writes random runs in the formats of other tools, imports them, and checks the metrics.

use proptest::collection::vec;
use proptest::sample::select;
use proptest::strategy::Strategy;
use wattrig_analysis::metrics::{MetricName, Metrics};

use super::{CASES, assert_close};
use crate::for_all;
use crate::targets::imports::{eembc, mlperf, tiny};
use crate::writers::imports::{Trial, detail, energy, entry, spl, tiny_printout, tiny_samples};

fn value(metrics: &Metrics, name: MetricName) -> f64 {
    metrics[&name].value.expect("the metric has no value")
}

#[test]
fn an_mlperf_run_gives_the_mean_of_its_timed_rows() {
    let scenario = select(&["SingleStream", "MultiStream", "Server", "Offline"]);
    let inputs = (vec(5.0..40.0, 2..90), 1..1_000_000_u32, scenario, "[2-5]\\.[01]");
    for_all(CASES, inputs, |(watts, queries, scenario, version)| {
        let log = detail(&version, scenario, watts.len(), queries);
        let seconds = watts.len() as f64;
        // Each row covers one second. The row of 1000 W is after the timed phase, so it is ignored.
        let rows = spl(&[&watts[..], &[1000.0]].concat());
        let cell = mlperf([log.as_bytes(), rows.as_bytes(), &[], &[]]).unwrap();
        let joules: f64 = watts.iter().sum();
        assert!(cell.valid && cell.params["scenario"] == scenario, "{cell:?}");
        assert_close(value(&cell.metrics, MetricName::PowerAvgW), joules / seconds);
        assert_close(
            value(&cell.metrics, MetricName::ThroughputPerS),
            f64::from(queries) / seconds,
        );
        assert_close(
            value(&cell.metrics, MetricName::EnergyPerSampleJ),
            joules / f64::from(queries),
        );
    });
}

#[test]
fn an_eembc_session_gives_the_energy_of_each_window() {
    let windows = vec((vec(0.1..1e3_f32, 1..30), 1..5000_u32), 1..6);
    // If the rate is a power of two, the timestamps fall exactly on readings.
    for_all(CASES, (windows, select(&[1.0, 8.0, 1024.0_f32])), |(windows, rate)| {
        let mut readings = Vec::new();
        let mut timestamps = vec![0.0];
        let mut results = String::new();
        for (microjoules, inferences) in &windows {
            // This large reading is before the window, so it must not be counted.
            readings.push(1e6);
            timestamps.push(readings.len() as f64 / f64::from(rate));
            readings.extend(microjoules);
            timestamps.push(readings.len() as f64 / f64::from(rate));
            results += &format!("  # Inferences : {inferences}\r\n");
        }
        let trace = energy(rate, &readings);
        let timestamps = format!("{timestamps:?}");
        let cell = eembc([&trace, timestamps.as_bytes(), results.as_bytes(), &[]]).unwrap();
        assert_eq!(cell.per_run.len(), windows.len());
        for (run, (microjoules, inferences)) in cell.per_run.iter().zip(&windows) {
            let joules = microjoules.iter().copied().map(f64::from).sum::<f64>() / 1e6;
            assert_close(
                value(&run.metrics, MetricName::EnergyPerSampleJ),
                joules / f64::from(*inferences),
            );
        }
    });
}

#[test]
fn a_run_that_counts_tokens_gives_the_energy_per_token() {
    for_all(CASES, (vec(5.0..40.0, 2..90), 1..1_000_000_u32), |(watts, tokens)| {
        let rate = f64::from(tokens) / watts.len() as f64;
        let log =
            detail("5.0", "Offline", watts.len(), 7) + &entry("result_tokens_per_second", rate);
        let cell = mlperf([log.as_bytes(), spl(&watts).as_bytes(), &[], &[]]).unwrap();
        let joules: f64 = watts.iter().sum();
        assert_close(value(&cell.metrics, MetricName::MlperfScore), rate);
        assert_close(value(&cell.metrics, MetricName::EnergyPerTokenJ), joules / f64::from(tokens));
    });
}

#[test]
fn either_file_of_a_tiny_session_gives_the_energy_of_each_trial() {
    let trial = (vec(1e-7..1e-3, 1..30), 1..5000_u32)
        .prop_map(|(joules, inferences)| Trial { joules, inferences });
    for_all(CASES, (vec(trial, 1..7), "\n|\r\n|\r"), |(trials, line_end)| {
        let readings = tiny_samples(&trials);
        let printout = tiny_printout(&trials).replace('\n', &line_end);
        for files in [[readings.as_bytes(), &[]], [&[], printout.as_bytes()]] {
            let cell = tiny(files).unwrap();
            assert_eq!(cell.per_run.len(), trials.len());
            for (run, trial) in cell.per_run.iter().zip(&trials) {
                let joules: f64 = trial.joules.iter().sum();
                let joules_per_sample = joules / f64::from(trial.inferences);
                assert_close(value(&run.metrics, MetricName::EnergyPerSampleJ), joules_per_sample);
                // Each reading covers one millisecond.
                let watts = joules * 1e3 / trial.joules.len() as f64;
                assert_close(value(&run.metrics, MetricName::PowerAvgW), watts);
            }
        }
    });
}
