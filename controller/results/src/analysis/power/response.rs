//! Whether a sensor answers to the work of the devices that the lab wires to it.

use itertools::Itertools;

use super::checks::Checks;
use super::corrected::is_replay;
use super::rails::Place;
use crate::metrics::Name;
use crate::records::{Event, Phase};
use crate::results::Finding;
use crate::statistics::{mean, mean_interval};
use crate::trace::{Span, Trace, overlap};

/// A rise is real if it is clear of the idle power's noise, and over this share of that power. A
/// whole host draws far more than its device, so this many watts are enough too.
const MIN_RISE_SHARE: f64 = 0.01;
const ENOUGH_RISE_WATTS: f64 = 0.1;
/// A sensor is on another device of its pool if it reads more in that device's turn than in its own,
/// by this share of its rise.
const MAX_FOREIGN_RISE: f64 = 0.25;

/// The mean power of a sensor while its devices worked, and while they were idle.
struct Rise {
    busy: f64,
    idle: f64,
    is_real: bool,
}

/// For a device on which none of its `sensors` seems to be. One that sees no rise may be on a minor
/// supply of the device, if another sees one.
pub(super) fn miswired(device: &str, sensors: &[(&Checks, &Trace)]) -> Option<Finding> {
    let objections = sensors.iter().map(|(checks, trace)| objection(device, checks, trace));
    let message = objections.collect::<Option<Vec<_>>>()?.into_iter().next()?;
    let help = "check with `wattrig doctor --wiring`, and that the device itself runs the model";
    Some(Finding::invalid(Finding::NO_POWER_RISE, &Name::POWER, message, help))
}

/// `None` if nothing speaks against the sensor's being on the device.
fn objection(device: &str, checks: &Checks, trace: &Trace) -> Option<String> {
    if is_replay(checks.sensor) || is_inside_its_host(checks) {
        return None;
    }
    let sensor = &checks.sensor.name;
    let Rise { busy, idle, is_real } = rise(checks, trace)?;
    if !is_real {
        return Some(format!(
            "`{sensor}` read {busy:.3} W while `{device}` worked, and {idle:.3} W idle: it seems \
             to be wired to something else"
        ));
    }
    let excess = foreign_excess(checks, trace).filter(|w| *w > MAX_FOREIGN_RISE * (busy - idle))?;
    Some(format!(
        "`{sensor}` read {excess:.3} W more while other devices worked than while `{device}` did: \
         it seems to be wired to one of them"
    ))
}

/// A rail or a counter of the very machine that has the devices cannot be on another.
fn is_inside_its_host(checks: &Checks) -> bool {
    let hostname = |host: &String| checks.record.hosts.get(host).map(|host| &host.hostname);
    let mut devices = checks.record.devices_on(checks.sensor);
    Place::of(&checks.sensor.spec).is_built_in()
        && devices.all(|device| hostname(&device.host) == hostname(&checks.sensor.host))
}

/// The pulses keep the devices busy, however light the timed load is. The warm-up and the timed
/// calls count too: they last longer, which quiets a noisy sensor, and a stored run has no pulses.
fn rise(checks: &Checks, trace: &Trace) -> Option<Rise> {
    let Checks { record, pass, sensor, .. } = checks;
    let in_calls = record.devices_on(sensor).map(|device| power_during(pass.calls(device), trace));
    let in_phases =
        [Phase::Pulse, Phase::WarmUp].map(|phase| power_during(pass.spans(phase), trace));
    let busy = in_calls.chain(in_phases).flatten().reduce(f64::max)?;

    // Another run may have begun or ended on the stick that the sensor is really on.
    let idle_phases = checks
        .idle
        .iter()
        .map(|span| trace.inside(span).iter().map(|window| window.watts.value).collect_vec());
    let levels =
        idle_phases.filter_map(|watts| mean(watts.iter().copied()).zip(mean_interval(&watts)));
    let (idle, (_, noisy)) = levels.max_by(|a, b| a.0.total_cmp(&b.0))?;
    let least = (MIN_RISE_SHARE * idle).min(ENOUGH_RISE_WATTS).max(2.0 * (noisy - idle));
    Some(Rise { busy, idle, is_real: busy - idle > least })
}

/// The most by which the sensor read higher in a turn of other devices than in that of its own.
fn foreign_excess(checks: &Checks, trace: &Trace) -> Option<f64> {
    let devices = &checks.record.devices;
    let own = devices.iter().positions(|device| device.sensors.contains(&checks.sensor.name));
    let turns = checks.pass.events.iter().filter_map(|event| match *event {
        Event::Turn { bit, set, start_ns, end_ns } => Some((bit, set, start_ns..end_ns)),
        _ => None,
    });
    let excesses = turns.tuples().filter_map(|((bit, set, first), (_, _, second))| {
        let sides = own.clone().map(|position| position.checked_shr(bit).unwrap_or(0) & 1 == 1);
        let is_in_first = sides.dedup().exactly_one().ok()? == set;
        let excess = trace.mean_watts(&second) - trace.mean_watts(&first);
        Some(if is_in_first { excess } else { -excess })
    });
    excesses.reduce(f64::max)
}

/// The mean of the readings, each counting for the time that it shares with one of the spans.
fn power_during(spans: impl Iterator<Item = Span>, trace: &Trace) -> Option<f64> {
    let mut joules = 0.0;
    let mut seconds = 0.0;
    for span in spans {
        for window in trace.around(&span) {
            let shared = overlap(&window.span, &span).as_secs_f64();
            joules += window.watts.value * shared;
            seconds += shared;
        }
    }
    (seconds > 0.0).then(|| joules / seconds)
}
