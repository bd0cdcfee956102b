//! Checks which sensor is wired to which device. Each device in turn gets pulses of work while all
//! sensors are read. The sensors that respond are then compared with those in the lab file.

use std::collections::BTreeSet;
use std::time::Duration;

use itertools::Itertools;
use wattrig_analysis::notation::time;
use wattrig_analysis::pass::Pass;
use wattrig_analysis::wiring::{SensorResponse, responding_sensors};
use wattrig_records::{Event, Folder, RunRecord};
use wattrig_types::{Fault, Scope, nanos};

use super::devices::{DEVICE_BUSY_HELP, model_for};
use super::pulses::RandomPulses;
use super::sensors::wired_backwards_fault;
use super::{DeviceCheck, DoctorReport, SensorCheck};
use crate::lab::{Device, Lab};
use crate::plan::{CellPreparer, ModelSource};
use crate::progress::Progress;
use crate::run::Load;
use crate::schedule::Schedule;
use crate::study::params::Params;

/// A USB stick's power follows its work within a few milliseconds. So the sensor is to blame for a
/// lag that exceeds this limit plus the time between two of its readings.
const MAX_LAG: Duration = Duration::from_millis(25);

impl DoctorReport {
    /// Each device runs the first of `models` that it can, or else a built-in model.
    pub async fn check_wiring(&mut self, lab: &Lab, models: &[ModelSource], progress: &Progress) {
        if self.sensors.iter().all(|sensor| !sensor.ready) {
            let help = "start a `wattrig power-agent`, and add its address to the lab's [hosts]";
            self.faults.push(Fault::new("no sensor works, so there is no wiring to check", help));
            return;
        }
        for index in 0..self.devices.len() {
            let DeviceCheck { name, ready, held_by: other_controller, .. } = &self.devices[index];
            if !ready {
                continue;
            }
            if other_controller.is_some() {
                let message = format!("device `{name}`: its wiring was not checked");
                self.warnings.push(Fault::new(message, DEVICE_BUSY_HELP));
                continue;
            }
            let sensors = ready_sensors(&self.sensors);
            let longest_reading_period = sensors.iter().map(|sensor| sensor.period_ns).max();
            let Some(period_ns) = longest_reading_period else { break };
            let seed = index as u32;
            let pulses = RandomPulses::new(seed, Duration::from_nanos(period_ns as u64));
            match run_pulses(lab, name, &sensors, models, pulses, progress).await {
                Ok((pass, record)) => self.report_wiring_faults(index, &pass, record),
                Err(fault) => {
                    self.faults.push(fault.prefixed(format!("cannot run pulses on `{name}`")))
                }
            }
        }
    }

    fn report_wiring_faults(&mut self, device_index: usize, pass: &Pass, mut record: RunRecord) {
        for sensor in self.sensors.iter_mut().filter(|sensor| sensor.ready) {
            if let Some(fault) = sensor_failure(pass, sensor) {
                sensor.ready = false;
                record.sensors.retain(|recorded| recorded.name != sensor.name);
                self.faults.push(fault.prefixed(format!("sensor `{}`", sensor.name)));
            }
        }
        let sensors = ready_sensors(&self.sensors);
        let responses = responding_sensors(pass, &record.devices[0], &record.sensors);
        let device = &mut self.devices[device_index];
        self.faults.extend(lab_file_mismatch(device, &responses, &sensors));
        for fault in responses.iter().filter_map(|response| response_fault(response, &sensors)) {
            if !self.faults.contains(&fault) {
                self.faults.push(fault);
            }
        }
        device.answers = Some(responses); // The sensors that responded to the device's pulses.
    }
}

fn ready_sensors(sensors: &[SensorCheck]) -> Vec<&SensorCheck> {
    sensors.iter().filter(|sensor| sensor.ready).collect()
}

/// Makes a run of `pulses` on one device, in a temporary folder, and returns what it recorded.
async fn run_pulses(
    lab: &Lab,
    device_name: &str,
    sensors: &[&SensorCheck],
    models: &[ModelSource],
    pulses: RandomPulses,
    progress: &Progress,
) -> Result<(Pass, RunRecord), Fault> {
    let wired_sensors = sensors.iter().map(|sensor| sensor.address.clone()).collect();
    let lab = lab.with_only_device(device_name, wired_sensors);
    let model = model_for(&Device::find(&lab, device_name).await?, models)?;

    let time_for_all_pulses = format!("{}ms", pulses.min_size().duration.as_millis());
    let params = Params::of(&[
        ("device", device_name),
        ("samples", "1"),
        ("idle", "1s"),
        ("warmup", "0s"),
        ("duration", &time_for_all_pulses),
        ("retries", "0"),
        ("recovery", "0s"), // Do not wait for a lost device or host to return.
    ])?;
    let cell = CellPreparer::new(&lab, progress).prepare(&model, params).await?;
    let temporary = tempfile::tempdir().map_err(|error| {
        let help = "set TMPDIR to a writable folder";
        Fault::with_cause("cannot make a temporary folder", &error, help)
    })?;
    let schedule =
        Schedule::new(vec![cell], &lab).with_timed_phase_load(move || Box::new(pulses.clone()));
    schedule.perform(temporary.path(), progress).await?;

    // The folder has one run: repeat 0 of cell 0.
    let folder = Folder::open(temporary.path())?;
    let Some(record) = folder.run(0, 0)? else {
        let failure = folder.failed_run(0, 0).and_then(|record| record.failure);
        return Err(failure.unwrap_or_else(|| Fault::new("the run did not finish", "try again")));
    };
    let pass = Pass::read(&folder.run_path(0, 0), &record)?;
    let sample_failure = pass.events.iter().find_map(|event| match event {
        Event::SampleFailed { fault, .. } => Some(fault.clone()),
        _ => None,
    });
    match sample_failure.or_else(|| clock_failure(&pass, &record.devices[0].host)) {
        Some(fault) => Err(fault),
        None => Ok((pass, record)),
    }
}

/// Returns a fault of the sensor or of its host's clock. After such a fault, a missing response
/// says nothing about the wiring.
fn sensor_failure(pass: &Pass, check: &SensorCheck) -> Option<Fault> {
    let failure = pass.events.iter().find_map(|event| match event {
        Event::SensorFailed { sensor, fault, .. } if *sensor == check.name => Some(fault.clone()),
        _ => None,
    });
    failure.or_else(|| clock_failure(pass, &check.address.host))
}

fn clock_failure(pass: &Pass, host: &str) -> Option<Fault> {
    let (_, alignment) = pass.clocks.iter().find(|(name, _)| *name == host)?;
    let error = alignment.as_ref().err()?;
    Some(Fault::with_cause(format!("the clock of `{host}` cannot be aligned"), error, "try again"))
}

fn lab_file_mismatch(
    device: &DeviceCheck,
    responses: &[SensorResponse],
    ready: &[&SensorCheck],
) -> Option<Fault> {
    let DeviceCheck { name, sensors: in_file, .. } = device; // The sensors in the lab file.
    // A sensor of a whole host responds to all its devices, and the file need not name it for each.
    let responding: Vec<&String> = (responses.iter())
        .filter(|response| response.scope == Scope::Device || in_file.contains(&response.sensor))
        .map(|response| &response.sensor)
        .collect();
    // A sensor that does not work has been reported already.
    let expected: Vec<&String> =
        in_file.iter().filter(|name| ready.iter().any(|sensor| sensor.name == **name)).collect();
    if BTreeSet::from_iter(&responding) == BTreeSet::from_iter(&expected) {
        return None;
    }
    let help = match &responding[..] {
        [] => "check that the device's current flows through that sensor, or give --model a \
               model that makes the device draw more power"
            .into(),
        [sensor] => format!("under [devices.{name}], write sensor = {sensor:?}"),
        sensors => format!("under [devices.{name}], write sensor = {sensors:?}"),
    };
    let expected = sensor_list(&expected);
    let responding = sensor_list(&responding);
    let message =
        format!("the lab file wires `{name}` to {expected}, but its power shows on {responding}");
    Some(Fault::new(message, help))
}

fn sensor_list(names: &[&String]) -> String {
    if names.is_empty() {
        return "no sensor".into();
    }
    names.iter().map(|name| format!("`{name}`")).join(" and ")
}

/// Returns a fault if the sensor's power fell during the pulses, or followed them early or late.
fn response_fault(response: &SensorResponse, ready: &[&SensorCheck]) -> Option<Fault> {
    let SensorResponse { sensor, rise_w, lag_ns, .. } = response;
    let period_ns = ready.iter().find(|check| check.name == *sensor)?.period_ns;
    if *rise_w < 0.0 {
        return Some(wired_backwards_fault(sensor));
    }
    if lag_ns.abs() <= period_ns + nanos(MAX_LAG) {
        return None;
    }
    let direction = if *lag_ns < 0 { "early" } else { "late" };
    Some(Fault::new(
        format!("`{sensor}` shows the power {} {direction}", time(lag_ns.abs() as f64)),
        "for a serial sensor, correct its key `latency` (the delay until a line arrives); a run \
         compensates for a lag of up to half of its `idle` time, but with a larger uncertainty",
    ))
}
