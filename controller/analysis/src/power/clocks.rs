//! Reports how exactly each host's clock is aligned with the controller's clock.

use wattrig_records::{Event, SensorRecord};
use wattrig_types::nanos;

use crate::findings::{Finding, FindingCode};
use crate::metrics::{MetricName, Source};
use crate::pass::Pass;
use crate::results::{ClockOffset, Run};

/// Adds how far each host's clock is ahead in the middle of the timed phase, and the findings. An
/// unaligned clock voids the power metrics only if one of the `counted` sensors is on its host.
pub(super) fn add_to_results(run: &mut Run, pass: &Pass, counted: &[&SensorRecord]) {
    for (host, alignment) in &pass.clocks {
        match alignment {
            Ok(alignment) => {
                let (offset_ns, worst_bound) = alignment.offset_and_bound_in(&pass.timed_span);
                let bound_ns = nanos(worst_bound);
                run.clocks.push(ClockOffset { host: host.clone(), offset_ns, bound_ns });
            }
            Err(error) => {
                let message = format!("the clock of the host `{host}` cannot be aligned: {error}");
                let help = "run again, and keep every host from restarting, sleeping or (if it is a virtual machine) migrating";
                let mut finding = Finding::new(FindingCode::ClockUnaligned, message, help);
                if counted.iter().all(|sensor| sensor.host != *host) {
                    finding = finding.affecting_only(Source::Clocks); // The power stays valid.
                }
                run.findings.push(finding.with_subject("host", host));
            }
        }
    }
    let all_aligned = pass.clocks.values().all(Result::is_ok);
    let worst_ns = run.clocks.iter().map(|clock| clock.bound_ns).max().map(|nanos| nanos as f64);
    run.set(MetricName::AlignmentBoundNs, if all_aligned { worst_ns } else { None });

    for event in &pass.events {
        if let Event::ProbesFailed { host, fault, .. } = event {
            let message = format!(
                "`{host}` missed clock probes, so its clock is aligned less exactly: {fault}"
            );
            let finding = Finding::new(FindingCode::ProbesLost, message, &fault.help);
            run.findings.push(finding.with_subject("host", host));
        }
    }
}
