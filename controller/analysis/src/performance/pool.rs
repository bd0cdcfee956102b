//! Checks a pool, which is several devices used as one. Its speed may be limited by a host or a
//! USB bus instead of its devices, and its answers may come from different kinds of device.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use wattrig_loadgen::{Scenario, Settings};
use wattrig_records::{DeviceRecord, Event, RunRecord, is_polling};

use super::usage::DeviceUsage;
use crate::accuracy::accuracy_metrics;
use crate::findings::{Finding, FindingCode};
use crate::pass::Pass;

/// A processor, a thread or a device is saturated if it is busy at least this share of the time.
const SATURATED_SHARE: f64 = 0.9;
/// The kernel counts processor time in steps of 10 ms: too coarse for a phase shorter than this.
const MIN_PHASE_NS: f64 = 2e8;
/// The pool has slowed a device if `PoolDevice::slowdown` is at least this.
const MIN_SLOWDOWN: f64 = 1.2;
/// The Offline scenario always has work, so a device that is less busy than this got too little.
const MIN_OFFLINE_BUSY_PERCENT: f64 = 80.0;

/// What one device of the pool did in the timed phase.
struct PoolDevice<'a> {
    record: &'a DeviceRecord,
    usage: &'a DeviceUsage,
    /// A call's mean time in the pool, divided by its mean time alone in the warm-up. 0 if unknown.
    slowdown: f64,
}

impl<'a> PoolDevice<'a> {
    fn new(record: &'a DeviceRecord, usage: &'a DeviceUsage, pass: &Pass) -> Self {
        let alone_ns = pass.events.iter().find_map(|event| match event {
            Event::Alone { device, duration_ns } if *device == record.name => Some(*duration_ns),
            _ => None,
        });
        let slowdown =
            alone_ns.map(|alone_ns| usage.busy_ns as f64 / usage.calls as f64 / alone_ns as f64);
        Self { record, usage, slowdown: slowdown.filter(|ratio| ratio.is_finite()).unwrap_or(0.0) }
    }
}

/// Returns a finding for each thing, other than the devices, that limited the pool's speed.
pub(crate) fn bottlenecks(
    record: &RunRecord,
    settings: &Settings,
    pass: &Pass,
    usage: &[DeviceUsage],
) -> Vec<Finding> {
    let devices = record.devices.iter().zip(usage);
    let devices = devices.map(|(device, usage)| PoolDevice::new(device, usage, pass)).collect_vec();
    let is_offline = matches!(settings.scenario, Scenario::Offline { .. });
    let mut findings = Vec::new();
    // With the study key `polling`, threads are busy even if they are not a bottleneck.
    if !is_polling(&record.params) {
        let events = pass.events.iter();
        findings.extend(events.filter_map(|event| saturated_host(event, &devices, is_offline)));
    }
    if findings.is_empty() && devices.len() > 1 {
        findings.extend(crowded_buses(&devices));
        if is_offline {
            findings.extend(starved_device(&devices));
        }
    }
    findings
}

/// Returns a finding if the pool mixes kinds of device, because any kind may answer any sample.
pub(crate) fn mixed_kinds_finding(record: &RunRecord) -> Option<Finding> {
    // All `command` devices share a kind, so they are told apart by their command lines.
    let kinds = record.devices.iter().map(|one| one.runtime.get("command").unwrap_or(&one.kind));
    let kinds: BTreeSet<&String> = kinds.collect();
    if kinds.len() <= 1 || record.data.scoring.is_none() {
        return None; // Without `scoring`, the answers are not checked, so there is no accuracy.
    }
    let message =
        format!("the answers come from {}, which may disagree", kinds.iter().join(" and "));
    let help = "to measure the accuracy of one kind of device, run that kind alone";
    let finding = Finding::new(FindingCode::AccuracyBlended, message, help);
    Some(finding.affecting(&accuracy_metrics(record)))
}

fn saturated_host(event: &Event, devices: &[PoolDevice], is_offline: bool) -> Option<Finding> {
    // `host` is `None` for the controller, which serves every device. `total_ns` is the phase's
    // length times `cores`, and `busy_ns` is the part of it that was not idle. `thread_ns` is the
    // processor time of the agent's or controller's one thread that handles all queries.
    let Event::ProcessorUse { host, cores, busy_ns, total_ns, thread_ns } = event else {
        return None;
    };
    let mut served =
        devices.iter().filter(|one| host.as_ref().is_none_or(|host| *host == one.record.host));
    let was_slowed = served.clone().any(|device| device.slowdown >= MIN_SLOWDOWN);
    let had_to_wait = served.any(|device| device.usage.busy_percent() < SATURATED_SHARE * 100.0);
    let phase_ns = *total_ns as f64 / f64::from(*cores);
    if phase_ns < MIN_PHASE_NS || !(was_slowed || had_to_wait) {
        return None;
    }
    let processor_share = *busy_ns as f64 / *total_ns as f64;
    let thread_share = (*thread_ns as f64 / phase_ns).min(1.0);
    let observation = if thread_share >= SATURATED_SHARE {
        let agent = host.as_ref().map(|host| format!("the agent on `{host}`"));
        let program = agent.unwrap_or("the controller".into());
        format!("{program} runs on one core, and kept that core {:.0}% busy", thread_share * 100.0)
    } else if processor_share >= SATURATED_SHARE {
        let host = host.as_ref()?; // This check is only for the devices' hosts.
        format!("the processor of the host `{host}` was {:.0}% busy", processor_share * 100.0)
    } else {
        return None;
    };
    // In scenarios other than Offline, a device may wait because there is no work.
    let message = match was_slowed || is_offline {
        true => format!("{observation}, which limits the pool's speed"),
        false => format!("{observation}, which may have slowed the pool"),
    };
    let help =
        "stop other programs on that host, or use more hosts or faster hosts for the devices";
    let finding = Finding::new(FindingCode::HostLimited, message, help);
    let host_name = host.as_deref().unwrap_or("the controller's");
    Some(finding.with_subject("host", host_name))
}

/// Returns a finding for each USB bus whose devices slow each other down.
fn crowded_buses(devices: &[PoolDevice]) -> Vec<Finding> {
    let mut by_bus = BTreeMap::<_, Vec<&PoolDevice>>::new();
    for device in devices.iter().filter(|device| device.usage.calls > 0) {
        if let Some(bus) = device.record.link.as_ref().and_then(|link| link.bus.as_ref()) {
            by_bus.entry((&device.record.host, bus)).or_default().push(device);
        }
    }
    let mut findings = Vec::new();
    for ((host, bus), on_bus) in by_bus {
        let slowdown = on_bus.iter().map(|device| device.slowdown).fold(0.0, f64::max);
        if on_bus.len() > 1 && slowdown >= MIN_SLOWDOWN {
            let names = on_bus.iter().map(|one| format!("`{}`", one.record.name)).join(" and ");
            let message = format!(
                "{names} share the bus {bus} of `{host}`, and a call takes up to {slowdown:.1} \
                 times as long when they work together as when one works alone"
            );
            let help = "the bus limits the pool: spread the sticks over more USB controllers or \
                        hosts (`lsusb -t` shows the buses)";
            let finding = Finding::new(FindingCode::BusLimited, message, help);
            findings.push(finding.with_subject("bus", &format!("{host}/{bus}")));
        }
    }
    findings
}

/// Returns a finding if the least busy device often had no work. A slow device gets none near the
/// end of a run, if the others can finish sooner. That matters less in a longer run.
fn starved_device(devices: &[PoolDevice]) -> Option<Finding> {
    let busy = devices.iter().map(|device| (&device.record.name, device.usage.busy_percent()));
    let (name, percent) = busy.min_by(|(_, a), (_, b)| a.total_cmp(b))?;
    let message = format!(
        "`{name}` was busy for only {percent:.0}% of the run, so the pool was slower than \
         its devices allow"
    );
    let help = "run for longer if the device is slow; otherwise check the network link to its \
                host, especially if queries carry their tensors (`delivery=inline`)";
    (percent < MIN_OFFLINE_BUSY_PERCENT)
        .then(|| Finding::new(FindingCode::PoolStarved, message, help))
}
