//! Traces that a working device on a working sensor cannot give.

use std::time::Duration;

use itertools::Itertools;
use wattrig_records::Phase;
use wattrig_types::{DeviceKind, Scope, SimStick};

use super::checks::Checks;
use super::corrected::Discarded;
use super::rails::Place;
use crate::findings::{Finding, FindingCode};
use crate::metrics::Source;
use crate::trace::{Span, Trace, Window};

/// Wild readings are left out, unless there are more than both of these.
const MAX_WILD_READINGS: usize = 3;
const MAX_WILD_SHARE: f64 = 0.01;
/// A sensor of which this share of the readings differ from the one before cannot give so many
/// equal ones in a row.
const NOISY: f64 = 0.8;
const FROZEN_READINGS: usize = 50;
/// The most that a USB port of type A gives: 1.5 A at 5 V. The sticks are rated for 0.9 A.
const MAX_PORT_WATTS: f64 = 7.5;
/// A Coral or an NCS2 at work draws several times this.
const MIN_STICK_WATTS: f64 = 0.35;
/// A card's gauge may be a mean over the last second.
const GAUGE_AGE: Duration = Duration::from_secs(1);
const MIN_GAUGE_READINGS: usize = 5;
/// A counter and a gauge agree within this share, and this many standard errors of the gauge's mean.
const GAUGE_TOLERANCE: f64 = 0.15;
const GAUGE_STANDARD_ERRORS: f64 = 4.0;

const CHECK_THE_WIRES: &str = "check the sensor's wires, and for a serial one its `baud` and \
                               cable; if the load can draw that, say so in `power_range`";
/// For a sensor that is part of a host or a card.
const CHECK_THE_DRIVER: &str = "check that it is the right rail, zone or card, and that its driver \
                                is up to date; or measure the supply with a sensor of your own";
const THROUGH_THE_SENSOR: &str =
    "check that the device draws its supply through this sensor, and that they share a ground";

pub(super) fn check(checks: &mut Checks, trace: &Trace, discarded: &Discarded) {
    let timed = trace.summary(&checks.pass.timed);
    let timed_count = timed.all.watts.count();
    let idle_count: usize = checks.idle.iter().map(|span| trace.inside(span).len()).sum();
    let count = timed_count + idle_count + discarded.count;
    let max_wild = MAX_WILD_READINGS.max((MAX_WILD_SHARE * count as f64) as usize);
    let wild = discarded.first.as_ref().map(|first| {
        format!("{} of its {count} readings, of which the first is {first}", discarded.count)
    });
    // A board switches an idle rail off, and reads a working one in coarse steps.
    let is_always_on = !Place::of(&checks.sensor.spec).is_built_in();
    let is_wired = checks.is_wired();
    let advice = |for_wired| if is_wired { for_wired } else { CHECK_THE_DRIVER };

    if timed.negative > timed_count / 2 {
        let help = "swap the shunt's leads: the supply goes to IN+, and the device to IN-";
        checks.report(
            FindingCode::SensorReversed,
            "saw the current flow from the device to its supply",
            advice(help),
        );
    } else if let Some(wild) = wild.as_ref().filter(|_| discarded.count > max_wild) {
        checks.report(
            FindingCode::SensorImplausible,
            format!("cannot be right in {wild}"),
            advice(CHECK_THE_WIRES),
        );
    } else if is_always_on && timed.is_nothing() {
        checks.report(
            FindingCode::NoPower,
            "saw no power flow to the device",
            advice(THROUGH_THE_SENSOR),
        );
    } else if let Some(what) = frozen(checks, trace).filter(|_| is_always_on) {
        checks.report(
            FindingCode::SensorImplausible,
            what,
            advice("check the sensor's wires and its supply"),
        );
    } else if let Some(what) = beyond_a_stick(checks, trace) {
        let help =
            "check `shunt` against the resistor itself: R100 is 0.1 ohm, and R010 is 0.01 ohm";
        checks.report(FindingCode::PowerImpossible, what, help);
    } else if let Some(what) = against_gauge(checks, trace) {
        let help =
            "update the card's driver, stop other programs that poll it, or measure its supply";
        checks.report(FindingCode::SensorDisagrees, what, help);
    } else {
        if let Some(wild) = wild {
            checks.report(
                FindingCode::ReadingsDiscarded,
                format!("has gaps in place of {wild}"),
                advice(CHECK_THE_WIRES),
            );
        }
        let idle = checks.idle.iter().flat_map(|span| trace.inside(span));
        let highest_idle = idle.map(|window| window.watts.low).reduce(f64::max);
        if is_always_on && highest_idle.is_some_and(|watts| watts <= 0.0) {
            let message = format!("`{}` saw no power flow to the idle device", checks.sensor.name);
            checks.findings.push(
                Finding::new(FindingCode::NoPower, message, advice(THROUGH_THE_SENSOR))
                    .only_source(Source::IdlePower),
            );
        }
    }
}

/// For a target whose rails are all off. One of several may well be.
pub(super) fn all_off(sensors: &[(&Checks, &Trace)]) -> Option<Finding> {
    let (first, _) = sensors.first()?;
    sensors.iter().all(|(_, trace)| trace.summary(&first.pass.timed).is_nothing()).then(|| {
        let message = format!("`{}` saw no power flow to the device", first.sensor.name);
        Finding::new(FindingCode::NoPower, message, "list the rails that feed the device").invalid()
    })
}

fn frozen(checks: &Checks, trace: &Trace) -> Option<String> {
    // Where only probes read the voltage, a window's watts move with the probes around it.
    let same = |a: &Window, b: &Window| match trace.has_probes() {
        true => (a.amps, a.volts) == (b.amps, b.volts),
        false => (a.watts.value, a.volts) == (b.watts.value, b.volts),
    };
    let idle = checks.idle.iter().flat_map(|span| trace.inside(span));
    let changes = idle.clone().tuple_windows().filter(|(one, next)| !same(one, next)).count();
    if changes == 0 || (changes as f64) < NOISY * idle.count() as f64 {
        return None;
    }
    let mut runs = trace.inside(&checks.pass.timed).dedup_by_with_count(same);
    let (count, first) = runs.find(|(count, _)| *count >= FROZEN_READINGS)?;
    Some(format!("stood at {:.3} W for {count} readings", first.watts.value))
}

/// A power that the sticks on the sensor cannot draw, as a wrong `shunt` gives.
fn beyond_a_stick(checks: &Checks, trace: &Trace) -> Option<String> {
    let devices: Vec<_> = checks.record.devices_on(checks.sensor).collect();
    let is_in_their_supply = Place::of(&checks.sensor.spec) == Place::Wired(Scope::Device);
    if !is_in_their_supply || !devices.iter().all(|device| device.is_stick()) {
        return None;
    }
    let working = checks.pass.spans(Phase::Pulse).chain(checks.pass.spans(Phase::WarmUp));
    let working = working.chain([checks.pass.timed.clone()]);
    let watts = working.map(|span| trace.mean_watts(&span)).fold(0.0, f64::max);
    let most = MAX_PORT_WATTS * (devices.len() + checks.sensor.bystanders.len()) as f64;
    if watts > most {
        return Some(format!("read {watts:.1} W, where USB can supply no more than {most} W"));
    }
    // A stick of fixed time stands for no real one, and a second sensor may see most of the power.
    let has_known_power = devices.iter().all(|device| {
        let is_fixed = matches!(device.kind.parse(), Ok(DeviceKind::Sim(SimStick::Fixed(_))));
        !is_fixed && checks.sensor.spec.supply.is_none()
    });
    let highest = trace.whole_summary().all.watts.highest()?.max(0.0);
    (has_known_power && highest < MIN_STICK_WATTS).then(|| {
        format!("read at most {highest:.2} W, which is far less than a stick at work draws")
    })
}

/// An energy counter that the same card's power gauge contradicts.
fn against_gauge(checks: &Checks, trace: &Trace) -> Option<String> {
    checks.phases().into_iter().find_map(|phase| {
        let span: Span = phase.span.start + GAUGE_AGE..phase.span.end;
        let shown = trace.summary(&span).gauge_watts;
        let gauge = shown.mean().filter(|_| shown.count() >= MIN_GAUGE_READINGS)?;
        let counter = trace.mean_watts(&span);
        // A gauge that averages is one second behind, so it is no better known than one reading.
        let readings = shown.count() as f64 * trace.period().div_duration_f64(GAUGE_AGE);
        let noise = shown.deviation()? / readings.max(1.0).sqrt();
        let allowed = GAUGE_TOLERANCE * gauge.max(counter) + GAUGE_STANDARD_ERRORS * noise;
        ((gauge - counter).abs() > allowed).then(|| {
            format!(
                "counted {counter:.1} W in the {} phase, while its gauge showed {gauge:.1} W",
                phase.name
            )
        })
    })
}
