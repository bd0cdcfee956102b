//! What held a pool back, if its devices did not; and what a pool does to an accuracy.

use std::collections::{BTreeMap, BTreeSet};

use wattrig_loadgen::{Scenario, Settings};
use wattrig_records::{DeviceRecord, Event, RunRecord, is_polling};

use super::usage::Usage;
use crate::accuracy::accuracy_names;
use crate::findings::{Finding, FindingCode};
use crate::pass::Pass;

/// A processor or a thread that is busy for this share of the time is the limit.
const SATURATED: f64 = 0.9;
/// The kernel counts in ticks of 10 ms, which say little about a shorter phase than this.
const SHORTEST_PHASE_NS: f64 = 2e8;
/// A device is being held up if its calls take this much longer in the pool than alone.
const SLOWED: f64 = 1.2;
/// In Offline there is always work, so a device that is busy for less than this was not fed.
const FED_PERCENT: f64 = 80.0;

/// One device's part in a timed phase.
struct Member<'a> {
    device: &'a DeviceRecord,
    usage: &'a Usage,
    /// Its time for a call, over its time alone. 0 if either is not known.
    slowdown: f64,
}

pub(crate) fn limits(
    record: &RunRecord,
    settings: &Settings,
    pass: &Pass,
    usage: &[Usage],
) -> Vec<Finding> {
    let members: Vec<Member> = record
        .devices
        .iter()
        .zip(usage)
        .map(|(device, usage)| Member::new(device, usage, pass))
        .collect();
    let offline = matches!(settings.scenario, Scenario::Offline { .. });
    // A thread that polls is always busy. The pool then has a finding on that instead.
    let events = pass.events.iter().filter(|_| !is_polling(&record.params));
    let mut findings: Vec<Finding> =
        events.filter_map(|event| saturation(event, &members, offline)).collect();
    if findings.is_empty() && members.len() > 1 {
        findings.extend(crowded_buses(&members));
        findings.extend(starved(&members).filter(|_| offline));
    }
    findings
}

impl<'a> Member<'a> {
    fn new(device: &'a DeviceRecord, usage: &'a Usage, pass: &Pass) -> Self {
        let alone_ns = pass.events.iter().find_map(|event| match event {
            Event::Alone { device: name, duration_ns } if *name == device.name => {
                Some(*duration_ns)
            }
            _ => None,
        });
        let slowdown =
            alone_ns.map(|alone_ns| usage.busy_ns as f64 / usage.calls as f64 / alone_ns as f64);
        Self { device, usage, slowdown: slowdown.filter(|ratio| ratio.is_finite()).unwrap_or(0.0) }
    }
}

/// Which device answers a sample depends on the timing.
pub(crate) fn blended_accuracy(record: &RunRecord) -> Option<Finding> {
    // Programs are of one kind only in name.
    let kinds = record.devices.iter().map(|one| one.runtime.get("command").unwrap_or(&one.kind));
    let kinds: BTreeSet<&str> = kinds.map(String::as_str).collect();
    (kinds.len() > 1 && record.data.scoring.is_some()).then(|| {
        Finding::new(
            FindingCode::AccuracyBlended,
            format!(
                "the answers come from {}, which need not agree",
                Vec::from_iter(kinds).join(" and ")
            ),
            "for the accuracy of a kind of device, run it alone",
        )
        .only_metrics(&accuracy_names(record))
    })
}

fn saturation(event: &Event, members: &[Member], offline: bool) -> Option<Finding> {
    let Event::ProcessorUse { host, cores, busy_ns, total_ns, thread_ns } = event else {
        return None;
    };
    let phase_ns = *total_ns as f64 / f64::from(*cores);
    let (whole, thread) =
        (*busy_ns as f64 / *total_ns as f64, (*thread_ns as f64 / phase_ns).min(1.0));
    let (place, program) = match host {
        Some(host) => (format!("the host `{host}`"), format!("the agent on `{host}`")),
        None => ("the controller's host".into(), "the controller".into()),
    };
    let served = || {
        members.iter().filter(|member| host.as_ref().is_none_or(|host| *host == member.device.host))
    };
    let slowed = served().any(|member| member.slowdown >= SLOWED);
    let waited = served().any(|member| member.usage.busy_percent() < SATURATED * 100.0);
    // Outside Offline a device may wait because there is no work.
    let so = if slowed || offline {
        "so that is the pool's limit"
    } else {
        "which may have held the pool back"
    };
    let seen = match host {
        _ if phase_ns < SHORTEST_PHASE_NS || !(slowed || waited) => return None,
        _ if thread >= SATURATED => {
            format!("{program} kept its one core {:.0}% busy", thread * 100.0)
        }
        Some(_) if whole >= SATURATED => {
            format!("the processor of {place} was {:.0}% busy", whole * 100.0)
        }
        _ => return None,
    };
    Some(
        Finding::new(
            FindingCode::HostLimited,
            format!("{seen}, {so}"),
            "take other load off that host, or spread the devices over more hosts, or faster ones",
        )
        .about("host", host.as_deref().unwrap_or("the controller's")),
    )
}

fn crowded_buses(members: &[Member]) -> Vec<Finding> {
    let mut buses = BTreeMap::<(&str, &str), (Vec<String>, f64)>::new();
    for Member { device, slowdown, .. } in members.iter().filter(|member| member.usage.calls > 0) {
        let Some(bus) = device.link.as_ref().and_then(|link| link.bus.as_deref()) else { continue };
        let (names, worst) = buses.entry((&device.host, bus)).or_default();
        names.push(format!("`{}`", device.name));
        *worst = worst.max(*slowdown);
    }
    let finding = |((host, bus), (names, worst)): ((&str, &str), (Vec<String>, f64))| {
        let names = names.join(" and ");
        Finding::new(FindingCode::BusLimited, format!(
                "{names} share the bus {bus} of `{host}`, and take up to {worst:.1} times as long together as alone"
            ), "the bus is the pool's limit: spread the sticks over USB controllers or hosts (`lsusb -t` shows the buses)")
        .about("bus", &format!("{host}/{bus}"))
    };
    buses
        .into_iter()
        .filter(|(_, (names, worst))| names.len() > 1 && *worst >= SLOWED)
        .map(finding)
        .collect()
}

fn starved(members: &[Member]) -> Option<Finding> {
    let busy = members.iter().map(|member| (member.device, member.usage.busy_percent()));
    let (device, percent) = busy.min_by(|a, b| a.1.total_cmp(&b.1))?;
    (percent < FED_PERCENT).then(|| {
        Finding::new(FindingCode::PoolStarved, format!("`{}` was busy for only {percent:.0}% of the run, so the pool did less than its devices can", device.name), "run for longer if the device is slow; otherwise suspect the link to its host, above all with inline delivery")
    })
}
