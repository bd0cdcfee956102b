use proptest::collection::vec;
use proptest::sample::select;
use wattrig_results::{Metric, Name};

use super::{CASES, assert_close};
use crate::for_all;
use crate::targets::imports::{eembc, mlperf};
use crate::writers::imports::{detail, energy, spl};

fn value(metric: Metric) -> f64 {
    metric.value.expect("it has no value")
}

#[test]
fn an_mlperf_run_gives_the_mean_of_its_timed_rows() {
    let scenario = select(&["SingleStream", "MultiStream", "Server", "Offline"]);
    let inputs = (vec(5.0..40.0, 2..90), 1..1_000_000_u32, scenario, "[2-5]\\.[01]");
    for_all(CASES, inputs, |(watts, queries, scenario, version)| {
        let (log, seconds) = (detail(&version, scenario, watts.len(), queries), watts.len() as f64);
        let rows = spl(&[&watts[..], &[1000.0]].concat());
        let cell = mlperf([log.as_bytes(), rows.as_bytes(), &[], &[]]).unwrap();
        let joules: f64 = watts.iter().sum();
        assert!(cell.valid && cell.params["scenario"] == scenario, "{cell:?}");
        assert_close(value(cell.metrics[&Name::PowerAvgW]), joules / seconds);
        assert_close(value(cell.metrics[&Name::ThroughputPerS]), f64::from(queries) / seconds);
        assert_close(value(cell.metrics[&Name::EnergyPerSampleJ]), joules / f64::from(queries));
    });
}

#[test]
fn an_eembc_session_gives_the_energy_of_each_window() {
    let windows = vec((vec(0.1..1e3_f32, 1..30), 1..5000_u32), 1..6);
    // At a power of two the marks fall exactly on samples.
    for_all(CASES, (windows, select(&[1.0, 8.0, 1024.0_f32])), |(windows, rate)| {
        let (mut samples, mut marks, mut results) = (Vec::new(), vec![0.0], String::new());
        for (inside, inferences) in &windows {
            samples.push(1e6);
            marks.push(samples.len() as f64 / f64::from(rate));
            samples.extend(inside);
            marks.push(samples.len() as f64 / f64::from(rate));
            results += &format!("  # Inferences : {inferences}\r\n");
        }
        let (trace, marks) = (energy(rate, &samples), format!("{marks:?}"));
        let cell = eembc([&trace, marks.as_bytes(), results.as_bytes(), &[]]).unwrap();
        assert_eq!(cell.per_run.len(), windows.len());
        for (run, (inside, inferences)) in cell.per_run.iter().zip(&windows) {
            let joules = inside.iter().copied().map(f64::from).sum::<f64>() / 1e6;
            assert_close(
                value(run.metrics[&Name::EnergyPerSampleJ]),
                joules / f64::from(*inferences),
            );
        }
    });
}
