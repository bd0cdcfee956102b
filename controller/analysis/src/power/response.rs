//! Whether a sensor answers to the work of the devices that the lab wires to it.

use std::time::Duration;

use itertools::Itertools;
use wattrig_records::{Event, Phase};
use wattrig_types::Scope;

use super::checks::Checks;
use super::corrected::is_replay;
use super::rails::Place;
use crate::findings::{Finding, FindingCode};
use crate::statistics::mean;
use crate::trace::{Span, Trace, length, overlap};

/// A rise is real if it is over this share of the idle power. A whole host draws far more than its
/// device, so this many watts are enough too.
const MIN_RISE_SHARE: f64 = 0.01;
const ENOUGH_RISE_WATTS: f64 = 0.1;
/// It must also be this many times the scatter of the idle power: in each pulse, or over all the work.
const PULSE_OVER_SCATTER: f64 = 3.0;
const WORK_OVER_SCATTER: f64 = 5.0;
/// The scatter is that of means over blocks as long as a pulse, and at least this many to a phase.
const MIN_BLOCKS: u32 = 4;
/// A sensor is on another device of its pool if it reads more in that device's turn than in its own,
/// by this share of its rise.
const MAX_FOREIGN_RISE: f64 = 0.25;
/// A supply that draws under this share of its device's power need not rise with the work.
const MINOR_SUPPLY: f64 = 0.1;

/// The mean power of a sensor while its devices worked, and while they were idle.
struct Rise {
    busy: f64,
    idle: f64,
    is_real: bool,
}

/// For a device that one of its `sensors` does not seem to be on.
pub(super) fn miswired(device: &str, sensors: &[(&Checks, &Trace)]) -> Option<Finding> {
    let each = sensors.iter().map(|(checks, trace)| trace.mean_watts(&checks.pass.timed));
    let minor_watts = MINOR_SUPPLY * each.sum::<f64>();
    let mut judged =
        sensors.iter().filter(|(one, _)| !is_replay(one.sensor) && !is_inside_its_host(one));
    let message =
        judged.find_map(|(checks, trace)| objection(device, checks, trace, minor_watts))?;
    let help = "check with `wattrig doctor --wiring`, and that the device itself runs the model";
    Some(Finding::new(FindingCode::NoPowerRise, message, help))
}

/// `None` if nothing speaks against the sensor's being on the device.
fn objection(device: &str, checks: &Checks, trace: &Trace, minor_watts: f64) -> Option<String> {
    let sensor = &checks.sensor.name;
    let Rise { busy, idle, is_real } = rise(checks, trace)?;
    if !is_real {
        return (trace.mean_watts(&checks.pass.timed) >= minor_watts).then(|| {
            format!(
                "`{sensor}` read {busy:.3} W while `{device}` worked, and {idle:.3} W idle, which is \
                 no clear rise: it seems to be wired to something else"
            )
        });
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

/// The pulses keep the devices busy, however light the timed load is. A stick that another run uses
/// may happen to be busy in one of them, so each must show the rise.
///
/// A host's sensor may be too noisy for that, and a stored run may have no pulses. For those, the
/// warm-up or the timed calls are enough.
fn rise(checks: &Checks, trace: &Trace) -> Option<Rise> {
    let Checks { record, pass, sensor, .. } = checks;
    let idle = checks.idle.iter().map(|span| trace.mean_watts(span)).reduce(f64::max)?;
    let least = (MIN_RISE_SHARE * idle).min(ENOUGH_RISE_WATTS);
    let pulse = pass.spans(Phase::Pulse).map(|span| length(&span)).min();
    let steps = idle_steps(checks, trace, pulse);
    let scatter = (mean(steps.iter().map(|step| step.powi(2)))? / 2.0).sqrt();

    let in_pulses = pass.spans(Phase::Pulse).map(|span| trace.mean_watts(&span)).reduce(f64::min);
    if let Some(busy) = in_pulses {
        let is_real = busy - idle > least.max(PULSE_OVER_SCATTER * scatter);
        if is_real || sensor.spec.scope == Scope::Device {
            return Some(Rise { busy, idle, is_real });
        }
    }
    let in_calls = record.devices_on(sensor).map(|device| power_during(pass.calls(device), trace));
    let in_warm_up = power_during(pass.spans(Phase::WarmUp), trace);
    let busy = in_calls.chain([in_warm_up]).flatten().reduce(f64::max)?;
    let noise = WORK_OVER_SCATTER * scatter / (steps.len() as f64).sqrt();
    Some(Rise { busy, idle, is_real: busy - idle > least.max(noise) })
}

/// The change in power from each block of an idle phase to the next.
fn idle_steps(checks: &Checks, trace: &Trace, pulse: Option<Duration>) -> Vec<f64> {
    let mut steps = Vec::new();
    for span in &checks.idle {
        let pulses = pulse.map_or(0.0, |pulse| length(span).div_duration_f64(pulse));
        let count = MIN_BLOCKS.max(pulses as u32);
        let block = length(span) / count;
        let starts = (0..count).map(|number| span.start + block * number);
        let means = starts.map(|start| trace.mean_watts(&(start..start + block)));
        steps.extend(means.tuple_windows().map(|(earlier, later)| later - earlier));
    }
    steps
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
