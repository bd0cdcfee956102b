//! Tests the analysis of an energy counter whose steps the agent sees late, as happens with an
//! NVIDIA card on a busy host. A *tail* is a time after the work in which the power stays above the
//! idle power. Times are in nanoseconds.

use wattrig_analysis::metrics::MetricName;
use wattrig_analysis::results::Cell;
use wattrig_types::SensorSpec;

use crate::corrections::{is_withheld, with_tail};
use crate::meter::exact_readings;
use crate::path::{MS, Random};
use crate::run::{END, Estimate, IDLES, Run, TIMED, power_codes};
use crate::stick::Stick;

/// Returns the true time of a step. The counter steps every 100 ms.
fn time_of(step: u32) -> f64 {
    f64::from(step) * 100.0 * MS
}

/// The time at which the agent saw a step, and the largest possible error of that time.
struct Sighting {
    step: u32,
    at: f64,
    error: f64,
}

/// Returns the value of a card's power gauge at a time, or `None` if the gauge gives no value.
type Gauge = fn(&Stick, f64) -> Option<f64>;

/// The gauge of a recent card shows the mean power of the last second.
const MEAN_OF_A_SECOND: Gauge = |stick, at| Some(stick.watts(((at - 1e9).max(0.0), at)));
/// The gauge of an A100 shows the mean power of the last 25 ms.
const MEAN_OF_25_MS: Gauge = |stick, at| Some(stick.watts((at - 25.0 * MS, at)));

/// Analyses a run that an energy counter measured, on a card with no gauge.
fn analyse(stick: &Stick, sightings: &[Sighting]) -> Cell {
    analyse_gauged(|_, _| None, stick, sightings)
}

/// Analyses a run that an energy counter measured, on a card that also has `gauge`.
fn analyse_gauged(gauge: Gauge, stick: &Stick, sightings: &[Sighting]) -> Cell {
    let run = Run::usual(&mut Random::new(0));
    let windows = sightings.windows(2).map(|pair| (pair[0].at, pair[1].at));
    let mut readings = exact_readings(stick, &run.meter_clock, windows);
    for (row, pair) in readings.iter_mut().zip(sightings.windows(2)) {
        let seconds = (pair[1].at - pair[0].at) / 1e9;
        row.power_w = Some(stick.joules(time_of(pair[0].step), time_of(pair[1].step)) / seconds);
        row.gauge_w = gauge(stick, time_of(pair[1].step));
        row.voltage_v = None;
        row.current_a = None;
        row.edge_error_ns = pair[0].error.max(pair[1].error) as i64;
        row.length_error_ns = (pair[0].error + pair[1].error) as i64;
    }
    let spec = SensorSpec { counter: true, period_ns: 100_000_000, ..SensorSpec::default() };
    run.with_sensor(spec, readings).cell()
}

/// Returns sightings that are on time, except that step number `late` is seen 25 ms late.
fn one_late(late: u32) -> Vec<Sighting> {
    let sightings = (0..=(END / time_of(1)) as u32).map(|step| {
        let delay = if step == late { 25.0 * MS } else { 0.0 };
        Sighting { step, at: time_of(step) + delay, error: 25.0 * MS }
    });
    sightings.collect()
}

/// Returns the sightings of a busy host, which polls every 50 ms or slightly less often. The time
/// of a sighting is midway between the polls before and after the step.
fn polled(random: &mut Random) -> Vec<Sighting> {
    let mut sightings = vec![Sighting { step: 0, at: 0.0, error: 25.0 * MS }];
    let mut before = random.between(0.0, 50.0 * MS);
    while before < END {
        let poll = before + 50.0 * MS + random.exponential(4.0 * MS);
        let step = (poll / time_of(1)) as u32;
        let at = before.midpoint(poll);
        // If a step comes too soon after the previous one, the agent joins it to the next step.
        if step > (before / time_of(1)) as u32 && at - sightings.last().unwrap().at >= 80.0 * MS {
            sightings.push(Sighting { step, at, error: poll - at });
        }
        before = poll;
    }
    sightings
}

fn is_unsettled(cell: &Cell) -> bool {
    power_codes(cell).contains(&"idle-unsettled")
}

#[test]
fn a_late_counter_step_is_not_mistaken_for_a_tail_and_does_not_hide_one() {
    // These are the steps of the first idle phase.
    for late in 14..34 {
        let cell = analyse(&with_tail(0.0, 1.0, 1.0), &one_late(late));
        assert!(Estimate::of(&cell, MetricName::PowerIdleW).covers(1.0), "step {late}");

        let cell = analyse(&with_tail(1.7e9, 1.0, 1.0), &one_late(late));
        assert!(is_unsettled(&cell), "step {late}");
    }
}

#[test]
fn uneven_polls_of_a_counter_cause_no_lag_and_no_wrong_idle_power() {
    for seed in 0..100 {
        let sightings = polled(&mut Random::new(seed));
        let steady = analyse(&Stick::new([(0.0, 1.0)]), &sightings);
        assert_eq!(steady.per_sensor[0].lag_ns, 0, "seed {seed}");

        let cell = analyse(&with_tail(1.7e9, 1.0, 1.0), &sightings);
        let idle = MetricName::PowerIdleW;
        assert!(is_withheld(&cell, idle) || Estimate::of(&cell, idle).covers(1.0), "seed {seed}");
    }
}

#[test]
fn a_power_gauge_distinguishes_uneven_polls_from_a_tail() {
    for gauge in [MEAN_OF_A_SECOND, MEAN_OF_25_MS] {
        for seed in 0..100 {
            let sightings = polled(&mut Random::new(seed));
            let cell = analyse_gauged(gauge, &with_tail(0.0, 1.0, 1.0), &sightings);
            assert!(
                !is_withheld(&cell, MetricName::PowerIdleW),
                "seed {seed}: {:?}",
                power_codes(&cell)
            );
            assert!(Estimate::of(&cell, MetricName::PowerIdleW).covers(1.0), "seed {seed}");

            // The gauge must not remove the finding for a true fall, even for a fall of only 10%
            // (from 1.5 W to 1.35 W).
            let tail = [1.3e9, 1.5e9, 1.7e9, 1.8e9][seed as usize % 4];
            let falling = with_tail(tail, 1.35, 1.35);
            let with_gauge = analyse_gauged(gauge, &falling, &sightings);
            let without = analyse(&falling, &sightings);
            assert_eq!(is_unsettled(&with_gauge), is_unsettled(&without), "seed {seed}");
        }
    }
}

/// The power steps of an idle phase. Each is a time since the phase began, and the watts from then
/// on.
type Steps = [(f64, f64)];

/// Returns a stick that follows `steps` in each idle phase, and draws 2 W while it works.
fn idling(steps: &Steps) -> Stick {
    let mut all = vec![(0.0, 2.0)];
    for (start, end) in IDLES {
        all.extend(steps.iter().map(|(after, watts)| (start + after, *watts)));
        all.extend((end < TIMED.0).then_some((end, 2.0)));
    }
    Stick::new(all)
}

/// Returns the time since the current idle phase began, or `None` outside the idle phases.
fn idle_for(at: f64) -> Option<f64> {
    IDLES.iter().find(|idle| (idle.0..=idle.1).contains(&at)).map(|idle| at - idle.0)
}

#[test]
fn a_true_fall_of_the_idle_power_is_reported_even_with_a_misleading_gauge() {
    // Late polls could explain the small falls, so only the gauge can show that they are true.
    let cases: [(&str, &Steps, Gauge); 4] = [
        (
            "an early dip leaves the mean as the fall enters it",
            &[(0.0, 1.0), (0.2e9, 0.9), (0.4e9, 1.0), (1.8e9, 0.9)],
            MEAN_OF_A_SECOND,
        ),
        ("other work", &[(0.0, 0.9), (0.5e9, 1.0), (1.8e9, 0.9)], MEAN_OF_A_SECOND),
        ("it fails from just before the fall", &[(0.0, 1.0), (1.8e9, 0.9)], |stick, at| {
            MEAN_OF_25_MS(stick, at).filter(|_| idle_for(at).is_none_or(|time| time < 1.7e9))
        }),
        ("it is frozen while idle", &[(0.0, 1.0), (1.8e9, 0.6)], |stick, at| {
            idle_for(at).map_or(MEAN_OF_25_MS(stick, at), |_| Some(1.0))
        }),
    ];
    for (case, steps, gauge) in cases {
        let cell = analyse_gauged(gauge, &idling(steps), &one_late(0));
        assert!(is_unsettled(&cell) && is_withheld(&cell, MetricName::PowerIdleW), "{case}");
    }
}
