//! Tests cases in which the plain mean of the readings is wrong, so the analysis must correct the
//! metric, widen its uncertainty or withhold it. Most tests use a chip with no errors, so they can
//! check each metric closely against the stick's true power. Times are in nanoseconds.

use wattrig_analysis::metrics::MetricName;
use wattrig_analysis::results::Cell;
use wattrig_analysis::uncertainty::ErrorSource;
use wattrig_records::PowerRow;
use wattrig_types::{Ohms, SensorSpec, Stamp};

use crate::meter::{Meter, exact_readings};
use crate::path::{MS, Random};
use crate::run::{
    END, Estimate, IDLES, PULSES, Run, SAMPLES, TIMED, WARM_UP, WORKING, power_codes,
};
use crate::stick::{Stick, periodic_bursts, random_bursts};

const TIMED_SECONDS: f64 = (TIMED.1 - TIMED.0) / 1e9;

/// Returns a stick that draws `low` watts, with regular bursts of `high` watts while it works.
fn periodic(low: f64, high: f64, burst: f64, period: f64) -> Stick {
    let bursts = WORKING.map(|(from, until)| periodic_bursts(from, until, burst, period));
    Stick::between(low, high, bursts.concat())
}

/// Returns the true energy above idle per sample, in joules.
fn above_idle(stick: &Stick, idle_watts: f64) -> f64 {
    (stick.joules(TIMED.0, TIMED.1) - idle_watts * TIMED_SECONDS) / SAMPLES as f64
}

pub fn is_withheld(cell: &Cell, name: MetricName) -> bool {
    cell.metrics[&name].value.is_none()
}

#[test]
fn short_peaks_in_long_windows_are_measured_correctly_or_reported_as_clipped() {
    let stick = periodic(1.0, 5.5, 3.0 * MS, 1e9 / 70.0);
    let mut squares = 0.0;
    for seed in 0..20 {
        let mut random = Random::new(seed);
        let mut meter = Meter::ideal("64x/1x", &mut random);
        let power =
            Estimate::of(&Run::measured(&meter, &stick, &mut random).cell(), MetricName::PowerAvgW);
        assert!(power.covers(stick.watts(TIMED)), "seed {seed}: {}", power.value);
        squares += power.percent_off(stick.watts(TIMED)).powi(2);

        // With this shunt, the range ends at 0.8 A. The peaks exceed it, but the mean of every
        // window is far below it.
        meter.setup.shunt = Ohms(0.4);
        let run = Run::measured(&meter, &stick, &mut random);
        let mut windows = run.sensors[0].readings.iter().filter(|row| !row.probe);
        assert!(windows.all(|row| row.current_a < Some(0.45)));
        let cell = run.cell();
        assert!(is_withheld(&cell, MetricName::PowerAvgW));
        assert_eq!(power_codes(&cell), ["sensor-clipped"], "seed {seed}");
    }
    // The root mean square of the errors must be below 0.3%. If the peaks were clipped at 0.8 A,
    // the power would be 17% too low.
    assert!((squares / 20.0_f64).sqrt() < 0.3);
}

#[test]
fn a_periodic_load_cannot_hide_in_the_gaps_between_windows() {
    let mut worst = 0_f64;
    for seed in 0..40 {
        let mut random = Random::new(seed);
        let meter = Meter::ideal("8x/1x", &mut random);
        // The load's period is one window (8 conversions), a window plus a conversion of the
        // voltage (9), a window plus a spot reading (10), or half a window (4).
        let period = meter.window() * [8.0, 9.0, 10.0, 4.0][seed as usize % 4] / 8.0;
        let stick = periodic(1.0, 4.0, 1.5 * MS, period);
        let power =
            Estimate::of(&Run::measured(&meter, &stick, &mut random).cell(), MetricName::PowerAvgW);
        worst = worst.max(power.percent_off(stick.watts(TIMED)).abs());
    }
    println!("at worst {worst:.2}% off");
    assert!(worst < 0.6);
}

#[test]
fn a_bursty_load_on_a_soft_supply_is_corrected() {
    for (cable, min_bias) in [(0.0, 0.3), (0.4, 2.0)] {
        let mut plain = 0.0;
        let mut corrected = 0.0;
        for seed in 0..20 {
            let mut random = Random::new(seed);
            let meter = Meter::ideal("8x/1x", &mut random);
            let bursts = WORKING.map(|(a, b)| random_bursts(a, b, 2.4 * MS, 3.0 * MS, &mut random));
            let stick = Stick { cable: Ohms(cable), ..Stick::between(1.0, 4.0, bursts.concat()) };
            let truth = stick.watts(TIMED);
            let run = Run::measured(&meter, &stick, &mut random);

            let timed = run.meter_clock.clock(TIMED.0)..run.meter_clock.clock(TIMED.1);
            let rows = run.sensors[0].readings.iter().filter(|row| timed.contains(&row.end_ns));
            let volts = mean(rows.clone().filter(|row| row.probe).filter_map(|row| row.voltage_v));
            let amps = mean(rows.filter(|row| !row.probe).filter_map(|row| row.current_a));
            plain += 100.0 * (volts * amps / truth - 1.0) / 20.0;
            corrected += Estimate::of(&run.cell(), MetricName::PowerAvgW).percent_off(truth) / 20.0;
        }
        println!("behind {cable} ohm, {plain:.2}% high became {corrected:.2}%");
        assert!(plain > min_bias && corrected.abs() < 0.25 * plain);
    }
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let values: Vec<f64> = values.collect();
    values.iter().sum::<f64>() / values.len() as f64
}

#[test]
fn the_uncertainty_of_a_gauge_includes_the_time_that_it_does_not_measure() {
    let mut held = 0;
    let mut held_if_all_were_seen = 0;
    for seed in 0..100 {
        let mut random = Random::new(seed);
        let bursts = WORKING.map(|(a, b)| random_bursts(a, b, 2.4 * MS, 3.0 * MS, &mut random));
        let stick = Stick::between(1.0, 4.0, bursts.concat());
        let run = Run::usual(&mut random);
        // This is how `hwmon` reads an INA219: one conversion of 532 µs represents the 10 ms since
        // the previous poll.
        let polls = std::iter::successors(Some(MS), |at| Some(at + random.between(7.5, 12.5) * MS));
        let polls: Vec<f64> = polls.take_while(|at| *at < END).collect();
        let seen =
            exact_readings(&stick, &run.meter_clock, polls.iter().map(|at| (at - 532e3, *at)));
        let readings =
            seen.windows(2).map(|pair| PowerRow { start_ns: pair[0].end_ns, ..pair[1].clone() });
        let spec = SensorSpec {
            kind: "hwmon".into(),
            period_ns: 10_000_000,
            full_scale_a: 3.2,
            gain_error: 0.001,
            ..SensorSpec::default()
        };
        let cell = run.with_sensor(spec, readings.collect()).cell();
        let power = Estimate::of(&cell, MetricName::PowerAvgW);
        held += u32::from(power.covers(stick.watts(TIMED)));
        // The sensor's gain error of 0.1% alone would give a 95% uncertainty of about 0.12%.
        held_if_all_were_seen += u32::from(power.percent_off(stick.watts(TIMED)).abs() < 0.12);
        assert!(cell.per_sensor[0].budget.as_ref().unwrap()[&ErrorSource::Sampling] > 0.95);
        assert!(power.percent() < 4.5, "seed {seed}");
    }
    println!("{held} in 100 held the truth; {held_if_all_were_seen} would have by the gain alone");
    assert!(held >= 90 && held_if_all_were_seen < 20);
}

/// Returns a stick that is busy in the warm-up, in the pulses, and for a tenth of the timed phase.
fn lightly_loaded() -> Stick {
    let timed = periodic_bursts(TIMED.0 + 20.0 * MS, TIMED.1, 10.0 * MS, 100.0 * MS);
    Stick::busy_in([vec![WORKING[0], PULSES[1]], timed].concat())
}

#[test]
fn a_sensors_lag_is_measured_and_corrected() {
    let stick = lightly_loaded();
    for (seed, lag_ms) in (0..).zip([0, 40, 300, 600, -150]) {
        let mut random = Random::new(seed);
        let meter = Meter::ideal("8x/1x", &mut random);
        let mut run = Run::measured(&meter, &stick, &mut random);
        for row in &mut run.sensors[0].readings {
            let late = |at: Stamp<_>| Stamp::from_nanos(at.nanos() + lag_ms * 1_000_000);
            (row.start_ns, row.end_ns) = (late(row.start_ns), late(row.end_ns));
        }
        let cell = run.cell();
        let found_ms = cell.per_sensor[0].lag_ns as f64 / MS;
        assert!((found_ms - lag_ms as f64).abs() < 3.0, "{lag_ms} ms was found as {found_ms}");
        // Without the correction, a lag of 300 ms would move the last pulse into the timed phase,
        // and add 22% to the energy above idle.
        let figure = Estimate::of(&cell, MetricName::EnergyAboveIdlePerSampleJ);
        let off = figure.percent_off(above_idle(&stick, 1.0));
        assert!(off.abs() < 1.5 && figure.covers(above_idle(&stick, 1.0)), "{lag_ms} ms: {off}%");
    }
}

/// Returns a stick with a tail: at the start of each idle phase, it draws 1.5 W for the time
/// `tail`. It then draws `before` watts in the first idle phase, and `after` watts in the second.
pub fn with_tail(tail: f64, before: f64, after: f64) -> Stick {
    let [first, second] = IDLES.map(|idle| idle.0);
    Stick::new([
        (0.0, 0.4),
        (WARM_UP.0, 2.0),
        (first, 1.5),
        (first + tail, before),
        (PULSES[1].0, 2.0),
        (second, 1.5),
        (second + tail, after),
    ])
}

#[test]
fn idle_power_is_measured_after_a_short_tail_and_withheld_after_a_long_one() {
    let mut random = Random::new(0);
    let meter = Meter::ideal("8x/1x", &mut random);
    let cell = Run::measured(&meter, &with_tail(0.7e9, 1.0, 1.0), &mut random).cell();
    assert!(Estimate::of(&cell, MetricName::PowerIdleW).percent_off(1.0).abs() < 0.1);
    // A tail delays only the fall of the power and not its rise, so it must not count as sensor
    // lag.
    assert_eq!(cell.per_sensor[0].lag_ns, 0);

    for tail in [1.4e9, 1.7e9, 1.82e9] {
        let cell = Run::measured(&meter, &with_tail(tail, 1.0, 1.0), &mut random).cell();
        assert_eq!(power_codes(&cell), ["idle-unsettled"], "{tail}");
        assert!(is_withheld(&cell, MetricName::PowerIdleW));
        assert!(is_withheld(&cell, MetricName::EnergyAboveIdlePerSampleJ));
        assert!(Estimate::of(&cell, MetricName::PowerAvgW).percent_off(2.0).abs() < 0.1);
    }
}

#[test]
fn idle_power_is_the_mean_of_before_and_after_and_their_difference_is_in_the_uncertainty() {
    let mut random = Random::new(0);
    let meter = Meter::ideal("8x/1x", &mut random);
    let stick = with_tail(MS, 0.9, 1.1);
    let cell = Run::measured(&meter, &stick, &mut random).cell();
    assert!(Estimate::of(&cell, MetricName::PowerIdleW).percent_off(1.0).abs() < 0.1);
    let figure = Estimate::of(&cell, MetricName::EnergyAboveIdlePerSampleJ);
    assert!(figure.covers(above_idle(&stick, 0.9)) && figure.covers(above_idle(&stick, 1.1)));
    // The limit of ±0.1 W on the 1 W above idle is uniformly distributed, which gives a 95%
    // uncertainty of ±11.3%. The sensor's ±1.4% is added as a root sum of squares.
    assert!((11.3..11.5).contains(&figure.percent()), "{}", figure.percent());
}

#[test]
fn a_light_load_is_not_mistaken_for_wrong_wiring() {
    let mut random = Random::new(0);
    let meter = Meter::with_errors(crate::meter::FAST_BUS, &mut random);
    // One call of 2 ms per second is far too little to show in the timed phase's mean power.
    let timed = periodic_bursts(TIMED.0 + 20.0 * MS, TIMED.1, 2.0 * MS, 1e9);
    let stick = Stick::busy_in([PULSES.to_vec(), timed].concat());
    let cell = Run::measured(&meter, &stick, &mut random).cell();
    assert!(Estimate::of(&cell, MetricName::PowerAvgW).covers(stick.watts(TIMED)));

    let another_stick = Stick::busy_in([]);
    let cell = Run::measured(&meter, &another_stick, &mut random).cell();
    assert_eq!(power_codes(&cell), ["no-power-rise"]);
    assert!(
        is_withheld(&cell, MetricName::PowerAvgW) && is_withheld(&cell, MetricName::PowerIdleW)
    );
}

#[test]
fn wrong_wiring_is_detected_even_if_another_run_uses_the_measured_stick() {
    for seed in 0..200 {
        let mut random = Random::new(seed);
        let meter = Meter::with_errors(crate::meter::FAST_BUS, &mut random);
        let call = [2.0, 10.0][seed as usize % 2] * MS;
        let stick = Stick::busy_in(random_bursts(0.0, END, call, 50.0 * MS, &mut random));
        let cell = Run::measured(&meter, &stick, &mut random).cell();
        assert!(is_withheld(&cell, MetricName::PowerAvgW), "seed {seed}");
    }
}

/// Analyses a run whose sensor states no range, has a gain error of at most 0.5%, and has windows
/// of 10 ms. `edit` can change the readings before they are stored.
fn analyse_rangeless(kind: &str, stick: &Stick, edit: impl Fn(&mut Vec<PowerRow>)) -> Cell {
    let run = Run::usual(&mut Random::new(0));
    let windows = periodic_bursts(0.0, END, 10.0 * MS, 10.0 * MS);
    let mut readings = exact_readings(stick, &run.meter_clock, windows);
    edit(&mut readings);
    let spec = SensorSpec {
        kind: kind.into(),
        period_ns: 10_000_000,
        gain_error: 0.005,
        ..SensorSpec::default()
    };
    run.with_sensor(spec, readings).cell()
}

#[test]
fn the_uncertainty_includes_discarded_spikes_that_may_be_real() {
    let spikes = periodic_bursts(TIMED.0 + 0.5e9, TIMED.1, 10.0 * MS, 1e9);
    let spikes = spikes.into_iter().flat_map(|(from, to)| [(from, 12.0), (to, 2.0)]);
    let before = [(0.0, 2.0), (IDLES[0].0, 1.0), (IDLES[0].1, 2.0)];
    let stick = Stick::new(before.into_iter().chain(spikes).chain([(TIMED.1, 1.0)]));
    let cell = analyse_rangeless("serial", &stick, |_| ());
    // Ten spikes of 10 ms, each 10 W above the usual 2 W, make a true mean of 2.1 W over 10 s.
    assert_eq!(cell.per_sensor[0].discarded, 10);
    assert!(
        Estimate::of(&cell, MetricName::PowerAvgW).covers(2.1)
            && is_withheld(&cell, MetricName::PowerPeakW)
    );
}

#[test]
fn repeated_values_of_a_gauge_count_as_one_measurement() {
    let mut held = 0;
    for seed in 0..60 {
        let mut random = Random::new(seed);
        let mut bursts = vec![WORKING[0], PULSES[1]];
        bursts.extend(random_bursts(TIMED.0, TIMED.1, 20.0 * MS, 20.0 * MS, &mut random));
        let stick = Stick::between(1.0, 3.0, bursts);
        // The gauge measures 5 times per second, and is polled 100 times per second.
        let cell = analyse_rangeless("hwmon", &stick, |readings| {
            for stale in readings.chunks_mut(20) {
                let amps = stale[0].current_a;
                stale.iter_mut().for_each(|row| row.current_a = amps);
            }
        });
        held += u32::from(Estimate::of(&cell, MetricName::PowerAvgW).covers(stick.watts(TIMED)));
    }
    assert!(held >= 54, "{held} of 60");
}

#[test]
fn a_few_implausible_readings_are_discarded_and_many_void_the_power() {
    let stick = periodic(1.0, 2.0, 2.4 * MS, 5.0 * MS);
    for (count, want) in
        [(1, "readings-discarded"), (20, "readings-discarded"), (60, "sensor-implausible")]
    {
        let mut random = Random::new(count as u64);
        let meter = Meter::ideal("8x/1x", &mut random);
        let mut run = Run::measured(&meter, &stick, &mut random);
        let timed = run.sensors[0].readings.iter_mut().skip(1000);
        for (number, row) in timed.filter(|row| row.probe).take(count).enumerate() {
            match number % 2 {
                0 => row.voltage_v = Some(31.0),
                _ => row.current_a = Some(0.0),
            }
        }
        let cell = run.cell();
        assert_eq!((power_codes(&cell), cell.per_sensor[0].discarded), (vec![want], count as u64));
        match want {
            "sensor-implausible" => assert!(is_withheld(&cell, MetricName::PowerAvgW)),
            _ => assert!(
                Estimate::of(&cell, MetricName::PowerAvgW).percent_off(stick.watts(TIMED)).abs()
                    < 0.3
            ),
        }
    }
}

#[test]
fn the_uncertainty_covers_the_worst_case_of_a_long_gap() {
    // The readings stop exactly while the stick works hardest, as if its work had stalled the
    // sensor's host.
    let stall = (8.05e9, 8.45e9);
    let timed = periodic_bursts(TIMED.0, TIMED.1, 10.0 * MS, 100.0 * MS);
    let mut bursts =
        Vec::from_iter(timed.into_iter().filter(|burst| !(stall.0..stall.1).contains(&burst.0)));
    bursts.extend([WORKING[0], PULSES[1], (stall.0 + 10.0 * MS, stall.1 - 10.0 * MS)]);
    bursts.sort_by(|a, b| a.0.total_cmp(&b.0));
    let stick = Stick::between(1.0, 4.0, bursts);

    let mut random = Random::new(0);
    let mut run = Run::measured(&Meter::ideal("8x/1x", &mut random), &stick, &mut random);
    let stalled = run.meter_clock.clock(stall.0)..run.meter_clock.clock(stall.1);
    run.sensors[0].readings.retain(|row| !stalled.contains(&row.end_ns));
    let cell = run.cell();
    let power = Estimate::of(&cell, MetricName::PowerAvgW);
    assert!(power.percent_off(stick.watts(TIMED)) < -7.0 && power.covers(stick.watts(TIMED)));
    assert!(cell.per_sensor[0].budget.as_ref().unwrap()[&ErrorSource::Gaps] > 0.9);
}
