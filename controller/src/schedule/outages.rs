//! Waits, before a run, for a host or a device that has gone.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use wattrig_loadgen::Mode;
use wattrig_types::Fault;

use crate::lab::{Device, Host, Leases};
use crate::plan::Cell;
use crate::progress::{Progress, Update};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// What has been given up is looked for no more often than this, since each look may time out.
const STILL_GONE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct OutageTracker {
    pub leases: Leases,
    /// By [`LabPart::key`]: what has been waited for in vain, when to look for it again, and why.
    given_up: HashMap<(bool, String), (Instant, Fault)>,
}

pub(crate) enum MissingHardware {
    /// No run can be made.
    Device(Fault),
    /// A run would have no power figures.
    Power(Fault),
}

#[derive(Clone, Copy)]
enum LabPart<'a> {
    Host(&'a Host),
    Device(&'a Device),
}

impl OutageTracker {
    /// Each part is waited for once, for the cell's `recovery`, until it is next seen to work.
    pub async fn await_lab(
        &mut self,
        cell: &Cell,
        repeat: usize,
        progress: &Progress,
    ) -> Result<(), MissingHardware> {
        let patience = cell.params.recovery.0;
        // Only the first repeat has an accuracy pass.
        for Cell { target, .. } in
            cell.with_helpers().take(if repeat == 0 { usize::MAX } else { 1 })
        {
            let hosts = target.device_hosts().map(LabPart::Host);
            for part in hosts.chain(target.devices.iter().map(LabPart::Device)) {
                self.await_part(part, patience, progress).await.map_err(MissingHardware::Device)?;
            }
        }
        for sensor in
            cell.target.sensors.iter().filter(|_| cell.passes.contains(&Mode::Performance))
        {
            self.await_part(LabPart::Host(&sensor.host), patience, progress)
                .await
                .map_err(MissingHardware::Power)?;
        }
        Ok(())
    }

    /// What has been given up is waited for once more.
    pub fn renew_patience(&mut self) {
        self.given_up.clear();
    }

    async fn await_part(
        &mut self,
        part: LabPart<'_>,
        patience: Duration,
        progress: &Progress,
    ) -> Result<(), Fault> {
        let patience = match self.given_up.get(&part.key()) {
            Some((due, fault)) if Instant::now() < *due => return Err(fault.clone()),
            Some(_) => Duration::ZERO,
            None => patience,
        };
        let (start, mut has_told) = (Instant::now(), false);
        while let Err(fault) = self.look(part).await {
            if start.elapsed() >= patience {
                self.given_up.insert(part.key(), (Instant::now() + STILL_GONE, fault.clone()));
                return Err(fault);
            }
            if !std::mem::replace(&mut has_told, true) {
                let patience = humantime::format_duration(patience);
                progress.send(Update::Note(format!("waiting for up to {patience}: {fault}")));
            }
            progress.step("waiting", start.elapsed().div_duration_f64(patience), start.elapsed());
            tokio::time::sleep(LOOK_EVERY).await;
        }
        self.given_up.remove(&part.key());
        Ok(())
    }

    async fn look(&mut self, part: LabPart<'_>) -> Result<(), Fault> {
        match part {
            LabPart::Host(host) => host.describe().await.map(drop),
            LabPart::Device(Device { name, host, described, .. }) => {
                self.leases.renew(host, &described.name).await?;
                let now = host.describe_device(&described.name).await?.device;
                let busy = || Fault::new("an earlier run still has it", "look in its agent's log");
                let fault = now.unavailable.map(Fault::from).or_else(|| now.in_use.then(busy));
                fault.map_or(Ok(()), |fault| Err(fault.within(format!("device `{name}`"))))
            }
        }
    }
}

impl LabPart<'_> {
    fn key(self) -> (bool, String) {
        match self {
            Self::Host(host) => (true, host.name.clone()),
            Self::Device(device) => (false, device.name.clone()),
        }
    }
}
