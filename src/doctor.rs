//! `wattrig doctor`: checks a lab's hosts, devices and sensors, and prints a table of each.

use console::Style;
use wattrig_agent::device::local_device_names;
use wattrig_analysis::HEALTH_HEADINGS;
use wattrig_analysis::findings::merge_similar_faults;
use wattrig_analysis::notation::{tag_simulated, time};
use wattrig_controller::ModelSource;
use wattrig_controller::doctor::{AgentKind, DeviceCheck, DoctorReport, HostCheck, SensorCheck};
use wattrig_types::Fault;

use crate::arguments::Doctor;
use crate::exit::Exit;
use crate::measure::open_lab;
use crate::progress::ProgressThread;
use crate::terminal::{self, ERROR, WARNING};
use crate::{embedded, install, signals};

pub async fn run(Doctor { lab: lab_file, wiring, model, json }: Doctor) -> Result<Exit, Fault> {
    let mut lab = open_lab(lab_file.as_deref()).await?;
    let models = model.iter().map(|path| ModelSource::open(path)).collect::<Result<Vec<_>, _>>()?;
    let mut local_devices = Vec::new();
    if lab_file.is_none() {
        local_devices = local_device_names(install::runtimes_folder_for_agent()?)?;
    }
    // The embedded lab's agents serve the local devices, and run until `_agents` is dropped.
    let one_target_per_device = local_devices.chunks_mut(1);
    let _agents = embedded::add_devices_not_in_lab(&mut lab, one_target_per_device)?;
    let (progress, display) = ProgressThread::start();
    let check = async {
        let mut report = DoctorReport::of(&lab, &models, &progress).await;
        if wiring {
            report.check_wiring(&lab, &models, &progress).await;
        }
        report
    };
    let outcome = signals::unless_stopped(check).await;
    display.finish();
    let report = match outcome {
        Ok(report) => report,
        Err(exit) => return Ok(exit),
    };
    if json {
        terminal::print_json(&report);
    } else {
        print_report(&report, lab_file.is_some(), wiring);
    }
    Ok(if report.faults.is_empty() { Exit::Success } else { Exit::Incomplete })
}

fn print_report(report: &DoctorReport, has_lab: bool, wiring_checked: bool) {
    if has_lab {
        let titles = ["host", "address", "agent", "certificate", "max clock error", "offers"];
        print_rows(&titles, report.hosts.iter().map(host_row));
    }
    let health = report.hosts.iter().filter_map(|host| host.health.as_ref());
    print_rows(&HEALTH_HEADINGS, health.map(|health| health.row().into()));
    let titles =
        ["device", "kind", "state", "runtime", "first inference", "sensor in the lab file"];
    print_rows(&titles, report.devices.iter().map(device_row));
    // `measures` is the scope, `reads` the present power, and `setup` the chip and its settings.
    let titles = ["sensor", "measures", "state", "reads", "setup"];
    print_rows(&titles, report.sensors.iter().map(sensor_row));
    // `answers` names each sensor whose power rose in the device's pulses, `lag` after their start.
    print_rows(&["device", "answers", "rise", "lag"], report.devices.iter().flat_map(wiring_rows));
    print_faults("warning:", WARNING, &report.warnings);
    print_faults("fault:", ERROR, &report.faults);
    if report.faults.is_empty() && report.devices.iter().any(|device| device.held_by.is_some()) {
        terminal::print("\nNo fault was found, but the devices that are in use were not tried.\n");
    } else if report.faults.is_empty() {
        let advice = match wiring_checked {
            true => " The wiring is as the lab file says.",
            false if !has_lab => " `wattrig install` adds runtimes, and --lab checks other hosts.",
            false if report.sensors.is_empty() => "",
            false => " Add --wiring to check the wiring.",
        };
        terminal::print(&format!("\nEvery device and sensor is ready.{advice}\n"));
    }
}

fn print_faults(label: &str, style: Style, faults: &[Fault]) {
    for Fault { message, help, .. } in &merge_similar_faults(faults) {
        terminal::print_styled(&format!("\n{label}"), style.clone());
        terminal::print(&format!(" {message}\n{}\n", terminal::format_help(help)));
    }
}

fn print_rows(titles: &[&str], rows: impl Iterator<Item = Vec<String>>) {
    let titles = titles.iter().map(|&title| title.into()).collect();
    let rows: Vec<_> = std::iter::once(titles).chain(rows).collect();
    if rows.len() > 1 {
        terminal::print("\n");
        terminal::print_table(rows);
    }
}

fn host_row(host: &HostCheck) -> Vec<String> {
    let agent = match host.agent.zip(host.version.as_ref()) {
        Some((AgentKind::Device, version)) => format!("device, {version}"),
        Some((AgentKind::Power, version)) => format!("power, {version}"),
        None => state(false),
    };
    let expiry = host.certificate_expires.as_ref().map(|day| format!("until {day}"));
    let certificate = or_dash(expiry.or(host.agent.map(|_| "no TLS".into())));
    let bound = or_dash(host.alignment_bound_ns.map(|bound| time(bound as f64)));
    let devices_or_sensors = list_or_dash(&host.offers);
    vec![host.name.clone(), host.address.clone(), agent, certificate, bound, devices_or_sensors]
}

fn device_row(device: &DeviceCheck) -> Vec<String> {
    let runtime = device.inference.as_ref().map(|inference| {
        let facts = ["runtime", "version"].iter().filter_map(|key| inference.runtime.get(*key));
        Vec::from_iter(facts.cloned()).join(" ")
    });
    vec![
        tag_simulated(&device.name, device.simulated),
        or_dash(device.kind.clone()),
        if device.held_by.is_some() { "in use".into() } else { state(device.ready) },
        or_dash(runtime),
        or_dash(device.inference.as_ref().map(|inference| time(inference.duration_ns as f64))),
        list_or_dash(&device.sensors),
    ]
}

/// Returns a row for each sensor that responded to the device. Only the first names the device.
fn wiring_rows(device: &DeviceCheck) -> Vec<Vec<String>> {
    let mut name = tag_simulated(&device.name, device.simulated);
    let sensor_responses = device.answers.as_deref();
    match sensor_responses {
        None => Vec::new(), // The device's wiring was not checked.
        Some([]) => vec![vec![name, "none".into()]],
        Some(responses) => {
            let rows = responses.iter().map(|response| {
                let rise = format!("{:.2} W", response.rise_w);
                let lag = format!("{:+.1} ms", response.lag_ns as f64 / 1e6);
                vec![std::mem::take(&mut name), response.sensor.clone(), rise, lag]
            });
            rows.collect()
        }
    }
}

fn sensor_row(sensor: &SensorCheck) -> Vec<String> {
    let SensorCheck { name, simulated, scope, ready, power_w, description, .. } = sensor;
    let reads = or_dash(power_w.map(|watts| format!("{watts:.2} W")));
    let name = tag_simulated(name, *simulated);
    vec![name, scope.to_string(), state(*ready), reads, description.clone()]
}

fn state(ready: bool) -> String {
    if ready { "ready" } else { "FAULT" }.into()
}

fn list_or_dash(names: &[String]) -> String {
    or_dash(Some(names.join(", ")))
}

fn or_dash(text: Option<String>) -> String {
    text.filter(|text| !text.is_empty()).unwrap_or("-".into())
}
