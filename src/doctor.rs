//! `wattrig doctor`.

use console::Style;
use wattrig_agent::device::at_hand;
use wattrig_analysis::HEALTH_COLUMNS;
use wattrig_analysis::findings::merge_similar_faults;
use wattrig_analysis::notation::{tag_simulated, time};
use wattrig_controller::ModelSource;
use wattrig_controller::doctor::{AgentKind, DeviceCheck, DoctorReport, HostCheck, SensorCheck};
use wattrig_types::Fault;

use crate::arguments::Doctor;
use crate::measure::open_lab;
use crate::progress::Display;
use crate::terminal::{self, ERROR, WARNING};
use crate::{Exit, embedded, install, signals};

pub async fn run(Doctor { lab: file, wiring, model, json }: Doctor) -> Result<Exit, Fault> {
    let mut lab = open_lab(file.as_deref()).await?;
    let models = model.iter().map(|path| ModelSource::open(path)).collect::<Result<Vec<_>, _>>()?;
    let mut local = if file.is_none() { at_hand(install::places()?)? } else { Vec::new() };
    let _agents = embedded::complete(&mut lab, local.chunks_mut(1))?;
    let (progress, display) = Display::start();
    let check = async {
        let mut checkup = DoctorReport::of(&lab, &models, &progress).await;
        if wiring {
            checkup.check_wiring(&lab, &models, &progress).await;
        }
        checkup
    };
    let outcome = tokio::select! {
        biased;
        exit = signals::stopped() => Err(exit),
        checkup = check => Ok(checkup),
    };
    display.finish();
    let checkup = match outcome {
        Ok(checkup) => checkup,
        Err(exit) => return Ok(exit),
    };
    if json {
        terminal::print_json(&checkup);
    } else {
        print(&checkup, file.is_some(), wiring);
    }
    Ok(if checkup.faults.is_empty() { Exit::Success } else { Exit::Incomplete })
}

fn print(checkup: &DoctorReport, has_lab: bool, wiring: bool) {
    let titles = ["host", "address", "agent", "certificate", "clock to within", "offers"];
    table(&titles, checkup.hosts.iter().filter(|_| has_lab).map(host_row));
    let health = checkup.hosts.iter().filter_map(|host| host.health.as_ref());
    table(&HEALTH_COLUMNS, health.map(|health| health.row().into()));
    let titles =
        ["device", "kind", "state", "runtime", "first inference", "sensor in the lab file"];
    table(&titles, checkup.devices.iter().map(device_row));
    table(
        &["sensor", "encloses", "state", "reads", "setup"],
        checkup.sensors.iter().map(sensor_row),
    );
    table(&["device", "answers", "rise", "lag"], checkup.devices.iter().flat_map(wiring_rows));
    list("warning:", WARNING, &checkup.warnings);
    list("fault:", ERROR, &checkup.faults);
    if checkup.faults.is_empty() && checkup.devices.iter().any(|device| device.held_by.is_some()) {
        terminal::print("\nNo fault was found, but the devices that are in use were not tried.\n");
    } else if checkup.faults.is_empty() {
        let rest = match wiring {
            true => " The wiring is as the lab file says.",
            false if !has_lab => " `wattrig install` adds runtimes, and --lab checks other hosts.",
            false if checkup.sensors.is_empty() => "",
            false => " Add --wiring to check the wiring.",
        };
        terminal::print(&format!("\nEvery device and sensor is ready.{rest}\n"));
    }
}

fn list(label: &str, style: Style, faults: &[Fault]) {
    for Fault { message, help, .. } in &merge_similar_faults(faults) {
        terminal::print_styled(&format!("\n{label}"), style.clone());
        terminal::print(&format!(" {message}\n{}\n", terminal::help(help)));
    }
}

/// Nothing, if there are no rows.
fn table(titles: &[&str], rows: impl Iterator<Item = Vec<String>>) {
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
    let until = host.certificate_expires.as_ref().map(|day| format!("until {day}"));
    let certificate = until.or(host.agent.map(|_| "no TLS".into()));
    let bound = host.alignment_bound_ns.map(|bound| time(bound as f64));
    vec![
        host.name.clone(),
        host.address.clone(),
        agent,
        or_dash(certificate),
        or_dash(bound),
        listed(&host.offers),
    ]
}

fn device_row(device: &DeviceCheck) -> Vec<String> {
    let runtime = device.inference.as_ref().map(|inference| {
        let facts =
            ["runtime", "version"].iter().filter_map(|key| inference.runtime.get(*key).cloned());
        Vec::from_iter(facts).join(" ")
    });
    vec![
        tag_simulated(&device.name, device.simulated),
        or_dash(device.kind.clone()),
        if device.held_by.is_some() { "in use".into() } else { state(device.ready) },
        or_dash(runtime),
        or_dash(device.inference.as_ref().map(|inference| time(inference.duration_ns as f64))),
        listed(&device.sensors),
    ]
}

/// One for each sensor that answers.
fn wiring_rows(device: &DeviceCheck) -> Vec<Vec<String>> {
    let mut name = tag_simulated(&device.name, device.simulated);
    match device.answers.as_deref() {
        None => Vec::new(),
        Some([]) => vec![vec![name, "none".into()]],
        Some(answers) => {
            let rows = answers.iter().map(|answer| {
                let (rise, lag) = (answer.rise_w, answer.lag_ns as f64 / 1e6);
                vec![
                    std::mem::take(&mut name),
                    answer.sensor.clone(),
                    format!("{rise:.2} W"),
                    format!("{lag:+.1} ms"),
                ]
            });
            rows.collect()
        }
    }
}

fn sensor_row(sensor: &SensorCheck) -> Vec<String> {
    let SensorCheck { name, simulated, scope, ready, power_w, description, .. } = sensor;
    let reads = or_dash(power_w.map(|watts| format!("{watts:.2} W")));
    vec![
        tag_simulated(name, *simulated),
        scope.to_string(),
        state(*ready),
        reads,
        description.clone(),
    ]
}

fn state(ready: bool) -> String {
    if ready { "ready" } else { "FAULT" }.into()
}

fn listed(names: &[String]) -> String {
    or_dash(Some(names.join(", ")))
}

fn or_dash(text: Option<String>) -> String {
    text.filter(|text| !text.is_empty()).unwrap_or("-".into())
}
