//! How well each host's clock is known.

use wattrig_records::{Event, SensorRecord};
use wattrig_types::nanos;

use crate::findings::{Finding, FindingCode};
use crate::metrics::{MetricName, Source};
use crate::pass::Pass;
use crate::results::{ClockOffset, Run};

/// The power figures rest on the clocks of the `counted` sensors' hosts.
pub(super) fn align(run: &mut Run, pass: &Pass, counted: &[&SensorRecord]) {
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
                let mut finding = Finding::new(
                    FindingCode::ClockUnaligned,
                    format!("the clock of the host `{host}` cannot be aligned: {error}"),
                    "run again, and keep every host from restarting, sleeping or migrating",
                );
                if counted.iter().all(|sensor| sensor.host != *host) {
                    finding = finding.only_source(Source::Clocks);
                }
                run.findings.push(finding.about("host", host));
            }
        }
    }
    let worst = run.clocks.iter().map(|clock| clock.bound_ns).max().filter(|_| all_aligned);
    run.set(MetricName::AlignmentBoundNs, worst.map(|nanos| nanos as f64));

    for event in &pass.events {
        if let Event::ProbesFailed { host, fault, .. } = event {
            let message = format!("`{host}` missed clock probes, so the bound is wider: {fault}");
            run.findings.push(
                Finding::new(FindingCode::ProbesLost, message, &fault.help).about("host", host),
            );
        }
    }
}
