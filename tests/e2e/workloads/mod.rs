//! Tests each kind of data and model. Scores are checked against the standard tools that define
//! them, such as pycocotools and sacreBLEU.

mod combinations;
mod command;
mod detection;
mod diagnosis;
mod frameworks;
mod images;
mod install;
mod translation;

use std::process::Command;

use serde_json::Value;

use crate::support::Bench;
use crate::support::agents::{Agent, Clocks};
use crate::support::python::{
    PIP_INSTALL, REFERENCE_PACKAGES, in_repository, install_once, run_checked,
};

/// The flags for an accuracy pass only, with no warm-up.
const SCORED: &str = "--mode accuracy --set warmup=0s";

/// Calls a function of `oracles.py` in the bench's folder, and returns its result. `call` is the
/// function's name and its arguments, separated by spaces.
fn oracle(bench: &Bench, call: &str) -> Value {
    let mut python = Command::new("python3");
    python.arg(in_repository("tests/e2e/workloads/oracles.py")).args(call.split(' '));
    let printed = run_checked(
        python
            .current_dir(bench.path(""))
            .env("PYTHONPATH", install_once(REFERENCE_PACKAGES, PIP_INSTALL)),
    );
    printed.lines().last().unwrap().parse().unwrap()
}

/// Starts an agent with a `command` device for each of the named `classes` of `workers.py`, and
/// writes `lab.toml`. To get several devices of one class, add different digits to its name.
fn light_lab(bench: &Bench, classes: &[&str]) -> Agent {
    let folders = [install_once(REFERENCE_PACKAGES, PIP_INSTALL), in_repository("python")];
    bench.set_env("PYTHONPATH", std::env::join_paths(folders).unwrap());
    let script = in_repository("tests/e2e/workloads/workers.py");
    let command = |class: &str| {
        format!("['python3', {script:?}, '{}']", class.trim_end_matches(char::is_numeric))
    };
    lab_of(bench, &Vec::from_iter(classes.iter().map(|class| (*class, command(class)))))
}

/// Starts an agent with `command` devices, and writes `lab.toml`. Each item of `devices` is a
/// device's name, and the value of its key `command` in TOML.
fn lab_of(bench: &Bench, devices: &[(&str, String)]) -> Agent {
    let mut config = "cache_dir = 'cache'\n".to_owned();
    let mut lab = String::new();
    for (name, command) in devices {
        config += &format!("devices.{name} = {{ kind = 'command', command = {command} }}\n");
        lab += &format!("devices.{name}.at = 'here/{name}'\n");
    }
    let agent = Agent::start(bench, "agent", &config, Clocks::Injected, 0);
    bench.write("lab.toml", format!("hosts.here = '{}'\n{lab}", agent.address));
    agent
}

/// Returns the text of a model's manifest. Each tensor is given as a name, an element type and a
/// shape, such as `x float32 [1, 3]`. A text tensor has no shape.
fn manifest(inputs: &[&str], outputs: &[&str]) -> String {
    let entry = |tensor: &&str| match tensor.splitn(3, ' ').collect::<Vec<_>>()[..] {
        [name, element, shape] => {
            format!("{{ name = '{name}', element = '{element}', shape = {shape} }}")
        }
        [name, element] => format!("{{ name = '{name}', element = '{element}' }}"),
        _ => panic!("{tensor}"),
    };
    let [inputs, outputs] =
        [inputs, outputs].map(|list| Vec::from_iter(list.iter().map(entry)).join(", "));
    format!("inputs = [{inputs}]\noutputs = [{outputs}]\n")
}
