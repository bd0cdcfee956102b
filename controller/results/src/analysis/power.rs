//! Clock alignment, power and energy, and every reason not to trust them.

use wattrig_types::nanos;

use super::pass::Pass;
use crate::metrics::{Metric, Name};
use crate::records::{Event, Phase, RunRecord, SensorRecord};
use crate::results::{ClockOffset, Finding, Run};
use crate::trace::{Bounded, Span, Trace};

/// The share of a phase with no readings that earns a warning, and that voids the figures.
const GAP_WARNING: f64 = 0.02;
const GAP_LIMIT: f64 = 0.10;
/// A mean over this share of the range may hide peaks that the converter cut off.
const NEAR_TOP: f64 = 0.75;
/// A phase must be this many of the sensor's periods long, or its edges swamp it.
const FEWEST_PERIODS: u32 = 10;

pub(super) fn measure(run: &mut Run, record: &RunRecord, pass: &Pass) {
    align(run, record, pass);
    run.void(&Name::POWER);
    let unmeasured = record.devices.iter().filter(|device| device.sensors.is_empty());
    let unmeasured: Vec<&str> = unmeasured.map(|device| device.name.as_str()).collect();
    if !unmeasured.is_empty() {
        run.findings.push(Finding::warning(
            "no-sensor",
            &Name::POWER,
            format!("power is not measured: no sensor is wired to {}", unmeasured.join(" or ")),
            "to measure it, give the device a `sensor` in a lab file (docs/configuration.md)",
        ));
        return;
    }

    // The first and last tenth of the quiet stretch may hold the tail or the start of other work.
    let idle = pass.phases().find(|(phase, _)| *phase == Phase::Idle).map(|(_, span)| {
        let margin = span.end.since(span.start) / 10;
        span.start + margin..span.end - margin
    });
    let traces =
        record.sensors.iter().map(|sensor| checked_trace(run, pass, sensor, idle.as_ref()));
    let traces: Vec<Option<Trace>> = traces.collect();
    let Some(traces) = traces.into_iter().collect::<Option<Vec<Trace>>>() else { return };

    let energy_in = |span: &Span| traces.iter().map(|trace| trace.energy(span)).sum::<Bounded>();
    let (seconds, per_sample) = (pass.duration().as_secs_f64(), 1.0 / pass.answers.len() as f64);
    let energy = energy_in(&pass.timed);
    let mut set = |name, figure| run.metrics.insert(name, Metric::bounded(figure));
    set(Name::PowerAvgW, energy * seconds.recip());
    set(Name::EnergyPerSampleJ, energy * per_sample);
    if let Some(idle) = &idle {
        let idle_power = energy_in(idle) * idle.end.since(idle.start).as_secs_f64().recip();
        set(Name::PowerIdleW, idle_power);
        set(Name::EnergyAboveIdlePerSampleJ, (energy - idle_power * seconds) * per_sample);
    } else {
        let affects = [Name::PowerIdleW, Name::EnergyAboveIdlePerSampleJ];
        run.findings.push(Finding::warning(
            "no-idle",
            &affects,
            "the run has no idle phase",
            "run it again",
        ));
    }
    run.metrics.insert(Name::PowerPeakW, peak(&traces, &pass.timed));
}

fn align(run: &mut Run, record: &RunRecord, pass: &Pass) {
    let mut all_aligned = true;
    for (host, alignment) in &pass.clocks {
        match alignment {
            Ok(alignment) => {
                let (offset_ns, bound) = alignment.over(&pass.timed);
                run.clocks.push(ClockOffset {
                    host: host.clone(),
                    offset_ns,
                    bound_ns: nanos(bound),
                });
            }
            Err(error) => {
                all_aligned = false;
                let mut affects = vec![Name::AlignmentBoundNs];
                if record.sensors.iter().any(|sensor| sensor.host == *host) {
                    affects.extend(Name::POWER);
                }
                run.findings.push(Finding::invalid(
                    "clock-unaligned",
                    &affects,
                    format!("the clock of the host `{host}` cannot be aligned: {error}"),
                    "run again, and keep every host from restarting, sleeping or migrating",
                ));
            }
        }
    }
    let worst = run.clocks.iter().map(|clock| clock.bound_ns).max().filter(|_| all_aligned);
    run.set(Name::AlignmentBoundNs, worst.map(|nanos| nanos as f64));

    for event in &pass.events {
        if let Event::ProbesFailed { host, fault, .. } = event {
            let message =
                format!("`{host}` stopped answering clock probes, so the bound is wider: {fault}");
            let affects = [Name::AlignmentBoundNs];
            run.findings.push(Finding::warning("probes-lost", &affects, message, &fault.help));
        }
    }
}

/// The sensor's trace, with a finding for everything that is wrong with it.
fn checked_trace(
    run: &mut Run,
    pass: &Pass,
    sensor: &SensorRecord,
    idle: Option<&Span>,
) -> Option<Trace> {
    let name = &sensor.name;
    let mut invalid = |code, what: String, help: &str| {
        run.findings.push(Finding::invalid(code, &Name::POWER, format!("`{name}` {what}"), help));
    };
    let failure = pass.events.iter().find_map(|event| match event {
        Event::SensorFailed { sensor, fault, .. } if sensor == name => Some(fault),
        _ => None,
    });
    if let Some(fault) = failure {
        invalid("sensor-failed", format!("failed: {fault}"), &fault.help);
        return None;
    }
    // A clock that cannot be aligned has its own finding.
    pass.alignment(&sensor.host)?;
    let Some(trace) = pass.trace(sensor) else {
        invalid("sensor-failed", "gave no readings".into(), "look at the power agent's log");
        return None;
    };

    let phases: Vec<&Span> = idle.into_iter().chain([&pass.timed]).collect();
    let needed = trace.period() * FEWEST_PERIODS;
    if phases.iter().any(|span| span.end.since(span.start) < needed) {
        let what = format!("needs phases of {needed:.0?} or more");
        invalid("phase-too-short", what, "raise -t or `idle`, or lower the sensor's `averaging`");
        return None;
    }
    let clipped = phases.iter().flat_map(|span| trace.inside(span)).filter(|w| w.clipped).count();
    if clipped > 0 {
        let what = format!(
            "read the top of its range, {:.2} A, {clipped} times",
            sensor.spec.full_scale_a
        );
        invalid("sensor-clipped", what, "raise the sensor's `max_current`, and run again");
    }
    if trace.inside(&pass.timed).iter().all(|window| window.watts.low <= 0.0) {
        let help = "check that the device draws its supply through this shunt, from IN+ to IN-";
        invalid("no-power", "saw no power flow to the device".into(), help);
    }

    let highest = trace.inside(&pass.timed).iter().map(|window| window.amps).fold(0.0, f64::max);
    if clipped == 0 && highest > NEAR_TOP * sensor.spec.full_scale_a {
        let top = sensor.spec.full_scale_a;
        run.findings.push(Finding::warning(
            "sensor-near-top",
            &Name::POWER,
            format!(
                "`{name}` read {highest:.2} A of {top:.2} A, so shorter peaks may have been cut off"
            ),
            "raise the sensor's `max_current`, and run again",
        ));
    }

    let missing = phases.iter().map(|span| trace.missing_share(span)).fold(0.0, f64::max);
    if missing > GAP_WARNING {
        let finding = if missing > GAP_LIMIT { Finding::invalid } else { Finding::warning };
        let message = format!("`{name}` has no readings for {:.1}% of a phase", missing * 100.0);
        let help = "take other load off the power agent's host, or raise the sensor's `averaging`";
        run.findings.push(finding("power-gap", &Name::POWER, message, help));
    }
    if trace.contradicts_stated_range() {
        run.findings.push(Finding::warning(
            "power-range-wrong",
            &Name::POWER,
            format!("`{name}` read outside its `power_range`, so the bounds use its whole scale"),
            "widen the sensor's `power_range`",
        ));
    }
    Some(trace)
}

/// The highest sum over the sensors at any reading's time.
fn peak(traces: &[Trace], span: &Span) -> Metric {
    let windows = || traces.iter().flat_map(|trace| trace.inside(span));
    let total_at = |at| traces.iter().map(|trace| trace.at(at).watts).sum::<Bounded>();
    let totals = windows().map(|window| total_at(window.middle()));
    let highest = totals.max_by(|a, b| a.value.total_cmp(&b.value));
    highest.map_or_else(Metric::default, |highest| Metric {
        // To the microsecond: the clocks' drift stretches each window by a few nanoseconds.
        averaging_ns: windows().map(|window| (window.length_ns() + 500) / 1000 * 1000).max(),
        ..Metric::bounded(highest)
    })
}
