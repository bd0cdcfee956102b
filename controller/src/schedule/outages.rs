//! Checks before each run that its hosts and devices can be reached, and waits for any that cannot.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use wattrig_loadgen::Mode;
use wattrig_types::Fault;

use crate::lab::{Device, Host, Leases};
use crate::plan::Cell;
use crate::progress::Progress;

const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// The time between checks of hardware that did not come back. It is long, as a check can be slow.
const RECHECK_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct OutageTracker {
    /// The study's leases. A lease that was lost in an outage is renewed when the device is back.
    pub leases: Leases,
    /// The hardware that was still missing when its wait timed out, by [`Hardware::id`].
    unreachable: HashMap<String, Outage>,
}

struct Outage {
    recheck_at: Instant,
    cause: Fault,
}

pub(crate) enum MissingHardware {
    /// A device or its host is missing, so the run cannot be made.
    Device(Fault),
    /// A power agent is missing. The run can be made, but would have no power metrics.
    Power(Fault),
}

#[derive(Clone, Copy)]
enum Hardware<'a> {
    Host(&'a Host),
    Device(&'a Device),
}

impl OutageTracker {
    /// Waits for each host and device that a run of `cell` needs, each for up to the study key
    /// `recovery`. If a wait fails, later runs skip that wait for as long as the hardware is away.
    pub async fn wait_for_hardware(
        &mut self,
        cell: &Cell,
        repeat: usize,
        progress: &Progress,
    ) -> Result<(), MissingHardware> {
        let time_limit = cell.params.recovery.0;
        // A cell's helpers are other devices that make accuracy passes for it, in its first repeat.
        let cells = if repeat == 0 { cell.self_and_helpers().collect() } else { vec![cell] };
        for Cell { target, .. } in cells {
            let hosts = target.device_hosts().map(Hardware::Host);
            for hardware in hosts.chain(target.devices.iter().map(Hardware::Device)) {
                let waited = self.wait_for(hardware, time_limit, progress).await;
                waited.map_err(MissingHardware::Device)?;
            }
        }
        if cell.passes.contains(&Mode::Performance) {
            for sensor in &cell.target.sensors {
                let host = Hardware::Host(&sensor.host);
                self.wait_for(host, time_limit, progress).await.map_err(MissingHardware::Power)?;
            }
        }
        Ok(())
    }

    /// Makes the next run wait for the whole time limit again, for any hardware that is missing.
    pub fn forget_outages(&mut self) {
        self.unreachable.clear();
    }

    async fn wait_for(
        &mut self,
        hardware: Hardware<'_>,
        time_limit: Duration,
        progress: &Progress,
    ) -> Result<(), Fault> {
        let max_wait = match self.unreachable.get(&hardware.id()) {
            Some(outage) if Instant::now() < outage.recheck_at => return Err(outage.cause.clone()),
            Some(_) => Duration::ZERO,
            None => time_limit,
        };
        let start = Instant::now();
        let mut has_told_user = false;
        while let Err(fault) = self.check(hardware).await {
            if start.elapsed() >= max_wait {
                let recheck_at = Instant::now() + RECHECK_INTERVAL;
                self.unreachable.insert(hardware.id(), Outage { recheck_at, cause: fault.clone() });
                return Err(fault);
            }
            if !has_told_user {
                has_told_user = true;
                let max_wait = humantime::format_duration(max_wait);
                progress.note(format!("waiting for up to {max_wait}: {fault}"));
            }
            progress.step("waiting", start.elapsed().div_duration_f64(max_wait), start.elapsed());
            tokio::time::sleep(CHECK_INTERVAL).await;
        }
        self.unreachable.remove(&hardware.id());
        Ok(())
    }

    /// Checks that a host replies, or that a device is leased to us, available and not in use.
    /// `name` is the device's name in the lab, and `agent_info.name` is its name in its agent.
    async fn check(&mut self, hardware: Hardware<'_>) -> Result<(), Fault> {
        let Device { name, host, agent_info, .. } = match hardware {
            Hardware::Host(host) => return host.describe().await.map(drop),
            Hardware::Device(device) => device,
        };
        self.leases.renew(host, &agent_info.name).await?;
        let current = host.describe_device(&agent_info.name).await?.device;
        let fault = match current.unavailable {
            Some(fault) => Fault::from(fault),
            None if !current.in_use => return Ok(()),
            None => Fault::new("an earlier run is still using it", "look in its agent's log"),
        };
        Err(fault.prefixed(format!("device `{name}`")))
    }
}

impl Hardware<'_> {
    fn id(self) -> String {
        match self {
            Self::Host(host) => format!("host {}", host.name),
            Self::Device(device) => format!("device {}", device.name),
        }
    }
}
