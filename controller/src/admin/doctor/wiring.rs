//! Pulses each device with every sensor watching, and compares what answers with the lab file.

use std::time::Duration;

use wattrig_analysis::notation::time;
use wattrig_analysis::pass::Pass;
use wattrig_analysis::wiring::{Answer, answers};
use wattrig_records::{Event, Folder, RunRecord};
use wattrig_types::{Fault, Scope};

use super::pulses::Pulses;
use super::sensors::backwards;
use super::trial::model_for;
use super::{DeviceCheck, DoctorReport, SensorCheck};
use crate::lab::{Device, Lab};
use crate::plan::{Cell, ModelSource, PlanCache};
use crate::progress::Progress;
use crate::run::Load;
use crate::schedule::Schedule;
use crate::study::params::Params;

/// A stick's power follows its calls within a few milliseconds, and a reading is placed to within
/// a period. A lag beyond both is the sensor's own.
const MAX_LAG: Duration = Duration::from_millis(25);

impl DoctorReport {
    /// Each device runs the first of `models` that it can, or else a built-in one.
    pub async fn check_wiring(&mut self, lab: &Lab, models: &[ModelSource], progress: &Progress) {
        if self.sensors.iter().all(|sensor| !sensor.ready) {
            let help = "start a `wattrig power-agent`, and add its address to the lab's [hosts]";
            return self
                .faults
                .push(Fault::new("no sensor works, so there is no wiring to check", help));
        }
        for (seed, device) in (0..).zip(&mut self.devices).filter(|(_, device)| device.ready) {
            if device.held_by.is_some() {
                let message = format!("device `{}`: its wiring was not checked", device.name);
                self.warnings.push(Fault::new(message, "ask again when it is free"));
                continue;
            }
            let watched = working(&self.sensors);
            let Some(slowest) = watched.iter().map(|sensor| sensor.period_ns).max() else { break };
            let pulses = Pulses::new(seed, Duration::from_nanos(slowest as u64));
            let (pass, mut record) =
                match pulse(lab, &device.name, &watched, models, pulses, progress).await {
                    Ok(pulsed) => pulsed,
                    Err(fault) => {
                        self.faults.push(fault.within(format!("cannot pulse `{}`", device.name)));
                        continue;
                    }
                };
            for sensor in self.sensors.iter_mut().filter(|sensor| sensor.ready) {
                if let Some(fault) = failure(&pass, sensor) {
                    sensor.ready = false;
                    record.sensors.retain(|one| one.name != sensor.name);
                    self.faults.push(fault.within(format!("sensor `{}`", sensor.name)));
                }
            }
            let watched = working(&self.sensors);
            let answers = answers(&pass, &record.devices[0], &record.sensors);
            self.faults.extend(mismatch(device, &answers, &watched));
            let flaws = answers.iter().filter_map(|answer| flaw(answer, &watched));
            self.faults.extend(Vec::from_iter(flaws.filter(|flaw| !self.faults.contains(flaw))));
            device.answers = Some(answers);
        }
    }
}

fn working(sensors: &[SensorCheck]) -> Vec<&SensorCheck> {
    sensors.iter().filter(|sensor| sensor.ready).collect()
}

async fn pulse(
    lab: &Lab,
    name: &str,
    sensors: &[&SensorCheck],
    models: &[ModelSource],
    pulses: Pulses,
    progress: &Progress,
) -> Result<(Pass, RunRecord), Fault> {
    let sensors = sensors.iter().map(|sensor| sensor.address.clone()).collect();
    let lab = lab.with_only_device(name, sensors);
    let model = model_for(&Device::find(&lab, name).await?, models)?;

    let duration = format!("{}ms", pulses.min_size().duration.as_millis());
    let params = Params::of(&[
        ("device", name),
        ("samples", "1"),
        ("idle", "1s"),
        ("warmup", "0s"),
        ("duration", &duration),
        ("retries", "0"),
        ("recovery", "0s"),
    ])?;
    let cell = Cell::prepare(&model, params, &lab, &mut PlanCache::default(), progress).await?;
    let scratch = tempfile::tempdir().map_err(|error| {
        Fault::caused("cannot make a temporary folder", &error, "set TMPDIR to a writable one")
    })?;
    let schedule =
        Schedule::new(vec![cell], &lab).with_timed_load(move || Box::new(pulses.clone()));
    schedule.perform(scratch.path(), progress).await?;

    let folder = Folder::open(scratch.path())?;
    let Some(record) = folder.run(0, 0)? else {
        let failure = folder.failed_run(0, 0).and_then(|record| record.failure);
        return Err(failure.unwrap_or_else(|| Fault::new("the run did not finish", "try again")));
    };
    let pass = Pass::read(&folder.run_path(0, 0), &record)?;
    let failed = pass.events.iter().find_map(|event| match event {
        Event::SampleFailed { fault, .. } => Some(fault.clone()),
        _ => None,
    });
    failed.or_else(|| unaligned(&pass, &record.devices[0].host)).map_or(Ok((pass, record)), Err)
}

/// Why the sensor's silence would prove nothing.
fn failure(pass: &Pass, checked: &SensorCheck) -> Option<Fault> {
    let failed = pass.events.iter().find_map(|event| match event {
        Event::SensorFailed { sensor, fault, .. } if *sensor == checked.name => Some(fault.clone()),
        _ => None,
    });
    failed.or_else(|| unaligned(pass, &checked.address.host))
}

fn unaligned(pass: &Pass, host: &str) -> Option<Fault> {
    let (_, clock) = pass.clocks.iter().find(|(name, _)| *name == host)?;
    let error = clock.as_ref().err()?;
    Some(Fault::caused(format!("the clock of `{host}` cannot be aligned"), error, "try again"))
}

/// A host's sensor answers to all its devices, and the file need not name it for each.
fn mismatch(device: &DeviceCheck, answers: &[Answer], watched: &[&SensorCheck]) -> Option<Fault> {
    let DeviceCheck { name, sensors: listed, .. } = device;
    let belongs =
        |answer: &&Answer| answer.scope == Scope::Device || listed.contains(&answer.sensor);
    let found: Vec<&String> = answers.iter().filter(belongs).map(|answer| &answer.sensor).collect();
    // One that does not work has its own fault.
    let listed: Vec<&String> =
        listed.iter().filter(|one| watched.iter().any(|w| w.name == **one)).collect();
    if found.iter().all(|one| listed.contains(one)) && listed.iter().all(|one| found.contains(one))
    {
        return None;
    }
    let [said, seen] = [&listed, &found].map(|names| match &names[..] {
        [] => "no sensor".to_owned(),
        names => names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(" and "),
    });
    let help = match &found[..] {
        [] => "check that the device draws its supply through that sensor, or pulse it with a heavier --model".into(),
        [one] => format!("under [devices.{name}], write sensor = {one:?}"),
        several => format!("under [devices.{name}], write sensor = {several:?}"),
    };
    Some(Fault::new(format!("the lab file wires `{name}` to {said}, but it shows on {seen}"), help))
}

fn flaw(Answer { sensor, rise_w, lag_ns, .. }: &Answer, watched: &[&SensorCheck]) -> Option<Fault> {
    let period_ns = watched.iter().find(|one| one.name == *sensor)?.period_ns;
    if *rise_w < 0.0 {
        return Some(backwards(sensor));
    }
    (lag_ns.abs() > period_ns + wattrig_types::nanos(MAX_LAG)).then(|| {
        let way = if *lag_ns < 0 { "early" } else { "late" };
        Fault::new(
            format!("`{sensor}` shows the power {} {way}", time(lag_ns.abs() as f64)),
            "for a serial sensor, correct `latency`; a run corrects a lag of up to half its `idle`, \
             at a cost in uncertainty",
        )
    })
}
