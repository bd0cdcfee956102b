//! Readings that a working device on a working sensor cannot give.

use itertools::Itertools;

use super::checks::{Checks, IDLE};
use crate::results::Finding;
use crate::statistics::quantile;
use crate::trace::{Span, Trace, Window, overlap};

/// No supply strays from its usual voltage by this factor.
const VOLTAGE_FACTOR: f64 = 2.0;
/// No device draws less than this share of its idle power.
const LEAST_OF_IDLE: f64 = 0.1;
/// The most that one reading can be, in units of the power at work. A lost decimal point gives ten.
const SPIKE_FACTOR: f64 = 5.0;
/// A processor's counter also sees whatever else its host does.
const COUNTER_SPIKE_FACTOR: f64 = 50.0;
/// A sensor of which this share of the readings differ from the one before cannot give so many
/// equal ones in a row.
const NOISY: f64 = 0.8;
const FROZEN_READINGS: usize = 50;

const CHECK_THE_WIRES: &str = "check the sensor's wires, and for a serial one its `baud` and cable";
const THROUGH_THE_SENSOR: &str =
    "check that the device draws its supply through this sensor, and that they share a ground";

pub(super) fn check(checks: &mut Checks, trace: &Trace) {
    let timed = trace.inside(&checks.pass.timed);
    let idle = checks.idle.map_or(&[][..], |idle| trace.inside(idle));
    let all: Vec<&Window> = idle.iter().chain(timed).collect();
    let is_nothing = |windows: &[Window]| {
        !windows.is_empty() && windows.iter().all(|window| window.watts.low <= 0.0)
    };
    if timed.iter().filter(|window| window.watts.high < 0.0).count() > timed.len() / 2 {
        let help = "swap the shunt's leads: the supply goes to IN+, and the device to IN-";
        checks.void("sensor-reversed", "saw the current flow from the device to its supply", help);
    } else if is_nothing(timed) {
        checks.void("no-power", "saw no power flow to the device", THROUGH_THE_SENSOR);
    } else if let Some(what) = stray_voltage(&all)
        .or_else(|| dropout(idle, &all).filter(|_| !checks.sensor.spec.counter))
        .or_else(|| frozen(idle, timed))
    {
        checks.void("sensor-implausible", what, CHECK_THE_WIRES);
    } else if let Some(what) = spike(checks, trace, &all) {
        let help = format!("{CHECK_THE_WIRES}; if the load can draw that, say so in `power_range`");
        checks.void("sensor-implausible", what, help);
    } else if is_nothing(idle) {
        // A Jetson switches its GPU's rail off.
        let message = format!("`{}` saw no power flow to the idle device", checks.sensor.name);
        checks.findings.push(Finding::warning("no-power", &IDLE, message, THROUGH_THE_SENSOR));
    }
}

fn stray_voltage(all: &[&Window]) -> Option<String> {
    let mut volts = all.iter().filter_map(|window| window.volts);
    let usual = quantile(volts.clone(), 0.5)?;
    let possible = usual / VOLTAGE_FACTOR..=usual * VOLTAGE_FACTOR;
    let stray = volts.find(|volts| usual > 0.0 && !possible.contains(volts))?;
    Some(format!("read {stray:.2} V of a supply that is usually at {usual:.2} V"))
}

fn dropout(idle: &[Window], all: &[&Window]) -> Option<String> {
    let usual = |of: fn(&Window) -> f64| quantile(idle.iter().map(of), 0.5);
    let least = LEAST_OF_IDLE * usual(|window| window.watts.low).filter(|low| *low > 0.0)?;
    let mut dead = all.iter().filter(|window| window.watts.high < least);
    let (count, first) = (dead.clone().count(), dead.next()?.watts.value);
    Some(format!(
        "fell to {first:.3} W for {count} of {} readings, though the idle device draws {:.3} W",
        all.len(),
        usual(|window| window.watts.value)?
    ))
}

fn frozen(idle: &[Window], timed: &[Window]) -> Option<String> {
    let same = |a: &Window, b: &Window| (a.watts.value, a.volts) == (b.watts.value, b.volts);
    let changes = idle.windows(2).filter(|pair| !same(&pair[0], &pair[1])).count();
    let is_noisy = changes > 0 && changes as f64 >= NOISY * idle.len() as f64;
    let stretch = timed.chunk_by(same).find(|run| is_noisy && run.len() >= FROZEN_READINGS)?;
    Some(format!("stood at {:.3} W for {} readings", stretch[0].watts.value, stretch.len()))
}

/// A sensor that has a range is held to that.
fn spike(checks: &Checks, trace: &Trace, all: &[&Window]) -> Option<String> {
    let spec = Some(&checks.sensor.spec).filter(|spec| spec.full_scale_a <= 0.0)?;
    let usual = high_at_work(checks, trace)?;
    let factor = if spec.counter { COUNTER_SPIKE_FACTOR } else { SPIKE_FACTOR };
    let most = (factor * usual).max(spec.power_range.map_or(0.0, |range| range.highest_w));
    let spike = all.iter().find(|window| window.watts.low > most)?.watts.value;
    Some(format!("read {spike:.1} W, though the device at work draws {usual:.2} W"))
}

/// A high reading among those that saw a call: where calls are rare, the others are of an idle
/// device. With no aligned calls, it is among all the timed ones.
fn high_at_work(checks: &Checks, trace: &Trace) -> Option<f64> {
    let calls = checks.record.devices_on(checks.sensor).flat_map(|one| checks.pass.calls(one));
    let seeing =
        |call: Span| trace.around(&call).iter().filter(move |w| !overlap(&w.span, &call).is_zero());
    let mut busy: Vec<_> =
        calls.flat_map(seeing).dedup_by(|a, b| a.middle() == b.middle()).collect();
    if busy.is_empty() {
        busy.extend(trace.inside(&checks.pass.timed));
    }
    quantile(busy.iter().map(|window| window.watts.value), 0.9)
}
