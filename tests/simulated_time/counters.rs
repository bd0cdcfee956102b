//! An energy counter whose steps are seen late, as those of an NVIDIA card are on a busy host.

use wattrig_analysis::metrics::MetricName;
use wattrig_analysis::results::Cell;
use wattrig_types::SensorSpec;

use crate::corrections::{is_withheld, with_tail};
use crate::meter::exact_readings;
use crate::path::{MS, Random};
use crate::run::{END, Figure, IDLES, Run, TIMED, power_codes};
use crate::stick::Stick;

/// The counter steps every 100 ms.
fn made(step: u32) -> f64 {
    f64::from(step) * 100.0 * MS
}

/// When a step was seen, and by how much that may be off.
struct Sighting {
    step: u32,
    at: f64,
    error: f64,
}

/// What a card's gauge shows at a time.
type Gauge = fn(&Stick, f64) -> Option<f64>;

/// As that of a recent card.
const MEAN_OF_A_SECOND: Gauge = |stick, at| Some(stick.watts(((at - 1e9).max(0.0), at)));
/// As that of an A100.
const MEAN_OF_25_MS: Gauge = |stick, at| Some(stick.watts((at - 25.0 * MS, at)));

fn counted(stick: &Stick, sightings: &[Sighting]) -> Cell {
    counted_beside(|_, _| None, stick, sightings)
}

fn counted_beside(gauge: Gauge, stick: &Stick, sightings: &[Sighting]) -> Cell {
    let run = Run::usual(&mut Random::new(0));
    let windows = sightings.windows(2).map(|pair| (pair[0].at, pair[1].at));
    let mut readings = exact_readings(stick, &run.meter_clock, windows);
    for (row, pair) in readings.iter_mut().zip(sightings.windows(2)) {
        let seconds = (pair[1].at - pair[0].at) / 1e9;
        row.power_w = Some(stick.joules(made(pair[0].step), made(pair[1].step)) / seconds);
        row.gauge_w = gauge(stick, made(pair[1].step));
        row.voltage_v = None;
        row.current_a = None;
        row.edge_error_ns = pair[0].error.max(pair[1].error) as i64;
        row.length_error_ns = (pair[0].error + pair[1].error) as i64;
    }
    let spec = SensorSpec { counter: true, period_ns: 100_000_000, ..SensorSpec::default() };
    run.with_sensor(spec, readings).cell()
}

/// The step with the number `late` is seen 25 ms after it was made.
fn one_late(late: u32) -> Vec<Sighting> {
    let sightings = (0..=(END / made(1)) as u32).map(|step| {
        let delay = if step == late { 25.0 * MS } else { 0.0 };
        Sighting { step, at: made(step) + delay, error: 25.0 * MS }
    });
    sightings.collect()
}

/// A busy host polls every 50 ms or a little more. A step is placed midway between two polls.
fn polled(random: &mut Random) -> Vec<Sighting> {
    let mut sightings = vec![Sighting { step: 0, at: 0.0, error: 25.0 * MS }];
    let mut before = random.between(0.0, 50.0 * MS);
    while before < END {
        let poll = before + 50.0 * MS + random.exponential(4.0 * MS);
        let step = (poll / made(1)) as u32;
        let at = before.midpoint(poll);
        // The agent joins a step that comes too soon to the next.
        if step > (before / made(1)) as u32 && at - sightings.last().unwrap().at >= 80.0 * MS {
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
fn a_counters_step_that_is_seen_late_is_no_tail_and_hides_none() {
    // These are the steps of the first idle phase.
    for late in 14..34 {
        let cell = counted(&with_tail(0.0, 1.0, 1.0), &one_late(late));
        assert!(Figure::of(&cell, MetricName::PowerIdleW).holds(1.0), "step {late}");

        let cell = counted(&with_tail(1.7e9, 1.0, 1.0), &one_late(late));
        assert!(is_unsettled(&cell), "step {late}");
    }
}

#[test]
fn uneven_polls_of_a_counter_make_no_lag_and_no_wrong_idle_power() {
    for seed in 0..100 {
        let sightings = polled(&mut Random::new(seed));
        let steady = counted(&Stick::new([(0.0, 1.0)]), &sightings);
        assert_eq!(steady.per_sensor[0].lag_ns, 0, "seed {seed}");

        let cell = counted(&with_tail(1.7e9, 1.0, 1.0), &sightings);
        let idle = MetricName::PowerIdleW;
        assert!(is_withheld(&cell, idle) || Figure::of(&cell, idle).holds(1.0), "seed {seed}");
    }
}

#[test]
fn a_cards_gauge_tells_uneven_polls_from_a_tail() {
    for gauge in [MEAN_OF_A_SECOND, MEAN_OF_25_MS] {
        for seed in 0..100 {
            let sightings = polled(&mut Random::new(seed));
            let cell = counted_beside(gauge, &with_tail(0.0, 1.0, 1.0), &sightings);
            assert!(
                !is_withheld(&cell, MetricName::PowerIdleW),
                "seed {seed}: {:?}",
                power_codes(&cell)
            );
            assert!(Figure::of(&cell, MetricName::PowerIdleW).holds(1.0), "seed {seed}");

            // The gauge clears no fall that is true, even one of a tenth.
            let tail = [1.3e9, 1.5e9, 1.7e9, 1.8e9][seed as usize % 4];
            let falling = with_tail(tail, 1.35, 1.35);
            let with_gauge = counted_beside(gauge, &falling, &sightings);
            let without = counted(&falling, &sightings);
            assert_eq!(is_unsettled(&with_gauge), is_unsettled(&without), "seed {seed}");
        }
    }
}

/// Each power in an idle phase, after the time from which it holds.
type Steps = [(f64, f64)];

/// At work it draws 2 W.
fn idling(steps: &Steps) -> Stick {
    let mut all = vec![(0.0, 2.0)];
    for (start, end) in IDLES {
        all.extend(steps.iter().map(|(after, watts)| (start + after, *watts)));
        all.extend((end < TIMED.0).then_some((end, 2.0)));
    }
    Stick::new(all)
}

/// The time since an idle phase began. `None` at any other time.
fn idle_for(at: f64) -> Option<f64> {
    IDLES.iter().find(|idle| (idle.0..=idle.1).contains(&at)).map(|idle| at - idle.0)
}

#[test]
fn a_gauge_that_misses_a_true_fall_does_not_clear_it() {
    // The small falls are within the timing of the polls, so that only the gauge can show them.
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
        let cell = counted_beside(gauge, &idling(steps), &one_late(0));
        assert!(is_unsettled(&cell) && is_withheld(&cell, MetricName::PowerIdleW), "{case}");
    }
}
