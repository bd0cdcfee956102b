//! `wattrig doctor`.

use console::style;
use wattrig_controller::doctor::{Checkup, DeviceCheck, SensorCheck};
use wattrig_controller::{Lab, ModelSource};
use wattrig_results::summary::marked;
use wattrig_types::Fault;

use crate::Exit;
use crate::arguments::Doctor;
use crate::measure::stop_signal;
use crate::progress::Display;
use crate::terminal::{self, with_heading};

pub async fn run(Doctor { lab, wiring, model, json }: Doctor) -> Result<Exit, Fault> {
    let lab = Lab::read(&lab)?;
    let models = model.iter().map(|path| ModelSource::open(path)).collect::<Result<Vec<_>, _>>()?;
    let (progress, display) = Display::start();
    let check = async {
        let mut checkup = Checkup::of(&lab).await;
        if wiring {
            checkup.check_wiring(&lab, &models, &progress).await;
        }
        checkup
    };
    let outcome = tokio::select! {
        biased;
        exit = stop_signal() => Err(exit),
        checkup = check => Ok(checkup),
    };
    display.finish();
    let checkup = match outcome {
        Ok(checkup) => checkup,
        Err(exit) => return exit,
    };
    if json {
        terminal::print(
            &(serde_json::to_string_pretty(&checkup).expect("its keys are strings") + "\n"),
        );
    } else {
        print(&checkup, wiring);
    }
    Ok(if checkup.faults.is_empty() { Exit::Success } else { Exit::RunMissing })
}

fn print(checkup: &Checkup, wiring: bool) {
    let titles = ["device", "kind", "state", "sensor in the lab file", "answers", "rise", "lag"];
    let devices = checkup.devices.iter().flat_map(device_rows);
    table(&titles[..if wiring { 7 } else { 4 }], devices);
    if !checkup.sensors.is_empty() {
        table(&["sensor", "encloses", "state", "setup"], checkup.sensors.iter().map(sensor_row));
    }
    for Fault { message, help, .. } in &checkup.faults {
        terminal::print(&format!(
            "\n{} {message}\n{}\n",
            style("fault:").red().bold(),
            terminal::help(help)
        ));
    }
    if checkup.faults.is_empty() {
        let rest = if wiring {
            "The wiring is as the lab file says."
        } else {
            "Add --wiring to check the wiring."
        };
        terminal::print(&format!("\nEvery device and sensor is ready. {rest}\n"));
    }
}

fn table(titles: &[&str], rows: impl Iterator<Item = Vec<String>>) {
    let titles = titles.iter().map(|&title| title.into()).collect();
    terminal::print(&format!(
        "\n{}\n",
        with_heading(std::iter::once(titles).chain(rows).collect())
    ));
}

/// One for each sensor that answers.
fn device_rows(device: &DeviceCheck) -> Vec<Vec<String>> {
    let listed = if device.sensors.is_empty() { "-".into() } else { device.sensors.join(", ") };
    let kind = device.kind.clone().unwrap_or("-".into());
    let mut start = vec![marked(&device.name, device.simulated), kind, state(device.ready), listed];
    match device.answers.as_deref() {
        None => vec![start],
        Some([]) => vec![[start, vec!["none".into()]].concat()],
        Some(answers) => {
            let rows = answers.iter().map(|answer| {
                let (rise, lag) = (answer.rise_w, answer.lag_ns as f64 / 1e6);
                let found =
                    vec![answer.sensor.clone(), format!("{rise:.2} W"), format!("{lag:+.1} ms")];
                [std::mem::replace(&mut start, vec![String::new(); 4]), found].concat()
            });
            rows.collect()
        }
    }
}

fn sensor_row(sensor: &SensorCheck) -> Vec<String> {
    let SensorCheck { name, simulated, scope, ready, description, .. } = sensor;
    vec![marked(name, *simulated), scope.to_string(), state(*ready), description.clone()]
}

fn state(ready: bool) -> String {
    if ready { "ready" } else { "FAULT" }.into()
}
