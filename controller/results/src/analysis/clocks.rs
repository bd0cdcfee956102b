//! How well each host's clock is known.

use wattrig_types::nanos;

use super::pass::Pass;
use crate::metrics::Name;
use crate::records::{Event, SensorRecord};
use crate::results::{ClockOffset, Finding, Run};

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
                let mut affects = vec![Name::AlignmentBoundNs];
                if counted.iter().any(|sensor| sensor.host == *host) {
                    affects.extend(Name::POWER);
                }
                run.findings.push(
                    Finding::invalid(
                        "clock-unaligned",
                        &affects,
                        format!("the clock of the host `{host}` cannot be aligned: {error}"),
                        "run again, and keep every host from restarting, sleeping or migrating",
                    )
                    .about("host", host),
                );
            }
        }
    }
    let worst = run.clocks.iter().map(|clock| clock.bound_ns).max().filter(|_| all_aligned);
    run.set(Name::AlignmentBoundNs, worst.map(|nanos| nanos as f64));

    for event in &pass.events {
        if let Event::ProbesFailed { host, fault, .. } = event {
            let message = format!("`{host}` missed clock probes, so the bound is wider: {fault}");
            let affects = [Name::AlignmentBoundNs];
            run.findings.push(
                Finding::warning("probes-lost", &affects, message, &fault.help).about("host", host),
            );
        }
    }
}
