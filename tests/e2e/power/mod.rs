//! A target's power in ordinary labs, some of them set up wrongly. Each figure is right, or withheld
//! with its cause.

mod calibrate;
mod figures;
mod rails;
mod wiring;

use serde_json::Value;

use crate::support::agents::{AGENT_AHEAD_S, Agent, Clocks};
use crate::support::meter::Meter;
use crate::support::{Bench, Ended, codes};

/// The keys of a chip on the wire `a`, and on the wire `b`, as the tutorial gives them.
const ON_A: &str = "kind = 'sim:ina219', wire = 'a', shunt = '0.1 ohm'";
const ON_B: &str = "kind = 'sim:ina219', wire = 'b', shunt = '0.1 ohm'";

/// A device agent on the host `pi`, and a power agent on `meter`.
struct Rig {
    agent: Agent,
    meter: Meter,
    bench: Bench,
}

impl Rig {
    /// Each text is the body of a table: `[devices]` in one agent's file, `[sensors]` in the other's.
    fn start(bench: Bench, devices: &str, sensors: &str) -> Self {
        let devices = format!("cache_dir = 'cache'\n[devices]\n{devices}");
        let agent = Agent::start(&bench, "agent", &devices, Clocks::Injected, AGENT_AHEAD_S);
        let meter = Meter::start(&bench, &format!("[sensors]\n{sensors}"));
        Self { agent, meter, bench }
    }

    /// Writes `lab.toml`, which wires each of these devices to the sensors named.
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

    /// A short run, whose results replace those in `out`.
    fn run(&self, arguments: &str) -> (Ended, Value) {
        let _ = std::fs::remove_dir_all(self.bench.path("out"));
        let ended = self.bench.run(&format!(
            "bench builtin:null --lab lab.toml -o out --set idle=1s --set warmup=300ms {arguments}"
        ));
        (ended, self.bench.cell("out"))
    }
}

#[track_caller]
fn assert_withheld(cell: &Value, cause: &str) {
    assert!(codes(cell).contains(&cause), "{}", cell["findings"]);
    for name in ["power_idle_w", "power_avg_w", "power_peak_w", "energy_per_sample_j"] {
        assert_eq!(cell["metrics"][name].get("value"), Some(&Value::Null), "{name}");
    }
    assert!(cell["metrics"]["latency_p50_ns"]["value"].is_number());
}
