//! Tests the measurement of a target's power in typical labs, some of which are set up wrongly.
//! Each metric must be correct, or be withheld with a finding that gives the cause.

mod calibrate;
mod figures;
mod rails;
mod wiring;

use serde_json::Value;

use crate::support::agents::{AGENT_AHEAD_S, Agent, Clocks};
use crate::support::meter::Meter;
use crate::support::{Bench, Ended, codes};

/// The keys of a simulated INA219 that measures the wire `a`, with the shunt from the tutorial. A
/// wire is the file to which a simulated stick writes its power.
const ON_A: &str = "kind = 'sim:ina219', wire = 'a', shunt = '0.1 ohm'";
/// The keys of the same chip on the wire `b`.
const ON_B: &str = "kind = 'sim:ina219', wire = 'b', shunt = '0.1 ohm'";

/// A lab with a device agent on the host `pi`, and a power agent on the host `meter`.
struct Rig {
    agent: Agent,
    meter: Meter,
    bench: Bench,
}

impl Rig {
    /// Starts both agents. `devices` is the body of the device agent's table `[devices]`, and
    /// `sensors` is the body of the power agent's table `[sensors]`.
    fn start(bench: Bench, devices: &str, sensors: &str) -> Self {
        let devices = format!("cache_dir = 'cache'\n[devices]\n{devices}");
        let agent = Agent::start(&bench, "agent", &devices, Clocks::Injected, AGENT_AHEAD_S);
        let meter = Meter::start(&bench, &format!("[sensors]\n{sensors}"));
        Self { agent, meter, bench }
    }

    /// Writes `lab.toml`. Each entry of `wiring` has the name of a device and the names of its
    /// sensors.
    fn wire(&self, wiring: &[(&str, &[&str])]) -> &Self {
        let mut lab = format!(
            "hosts = {{ pi = '{}', meter = '{}' }}\n",
            self.agent.address, self.meter.address
        );
        for (device, sensors) in wiring {
            let sensors = Vec::from_iter(sensors.iter().map(|name| format!("meter/{name}")));
            lab += &format!("devices.{device} = {{ at = 'pi/{device}', sensor = {sensors:?} }}\n");
        }
        self.bench.write("lab.toml", lab);
        self
    }

    /// Makes a short run, whose results replace the folder `out`. Also returns its cell.
    fn run(&self, arguments: &str) -> (Ended, Value) {
        let _ = std::fs::remove_dir_all(self.bench.path("out"));
        let ended = self.bench.run(&format!(
            "bench builtin:null --lab lab.toml -o out --set idle=1s --set warmup=300ms {arguments}"
        ));
        (ended, self.bench.cell("out"))
    }
}

/// Checks that `cell` has the finding `cause` and no power metrics, but still has a latency.
#[track_caller]
fn assert_withheld(cell: &Value, cause: &str) {
    assert!(codes(cell).contains(&cause), "{}", cell["findings"]);
    for name in ["power_idle_w", "power_avg_w", "power_peak_w", "energy_per_sample_j"] {
        assert_eq!(cell["metrics"][name].get("value"), Some(&Value::Null), "{name}");
    }
    assert!(cell["metrics"]["latency_p50_ns"]["value"].is_number());
}
