//! Starts agents for tests. Each agent is a process with its own clock offset.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use super::Bench;

/// How far the device agent's clock is ahead of the controller's, in seconds.
pub const AGENT_AHEAD_S: i64 = 4000;
/// How far the power agent's clock is ahead of the controller's, in seconds.
pub const METER_AHEAD_S: i64 = 9000;

/// How an agent gets its clock offset.
#[derive(Clone, Copy, Debug)]
pub enum Clocks {
    /// The agent adds the offset itself, from `WATTRIG_SIMULATED_CLOCK_OFFSET`.
    Injected,
    /// The agent runs in a Linux time namespace. The values are extra arguments to `unshare`.
    Namespace(&'static [&'static str]),
}

/// A running agent process, which is killed when this value is dropped.
pub struct Agent {
    pub child: Child,
    pub address: String,
}

/// A lab of one device agent and one power agent.
pub struct TestLab {
    pub agent: Agent,
    pub meter: Agent,
}

impl Clocks {
    /// Chooses time namespaces if the system allows them without root, and `Injected` otherwise.
    pub fn best() -> Self {
        const AS_USER: &[&str] = &["--user", "--map-current-user"];
        let mut check = Command::new("unshare");
        check.args(AS_USER).args(["--time", "--monotonic", "1", "--fork", "true"]);
        let allowed = check.output().is_ok_and(|output| output.status.success());
        if allowed { Self::Namespace(AS_USER) } else { Self::Injected }
    }
}

impl Agent {
    /// Writes `config` to a file in `etc/`, and starts an agent on a free port. `kind` is `agent`
    /// or `power-agent`.
    pub fn start(bench: &Bench, kind: &str, config: &str, clocks: Clocks, ahead_s: i64) -> Self {
        bench.write(&format!("etc/{kind}.toml"), config);
        let arguments = format!("{kind} --listen 127.0.0.1:0 --config etc/{kind}.toml");
        let mut command = match clocks {
            Clocks::Injected => {
                let mut command = bench.command(&[], &arguments);
                command.env("WATTRIG_SIMULATED_CLOCK_OFFSET", format!("{ahead_s}s"));
                command
            }
            Clocks::Namespace(extra) => {
                let offset = format!("--monotonic={ahead_s}");
                bench.command(
                    &[&["unshare", "--time", &offset, "--kill-child"], extra].concat(),
                    &arguments,
                )
            }
        };
        Self::spawn(&mut command)
    }

    /// Starts `command`, and waits until the agent prints its address.
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next();
        let line = line.expect("the agent did not start").unwrap();
        Self { child, address: line.strip_prefix("listening on ").unwrap().into() }
    }

    /// Restarts the agent on the same port, with the configuration that [`Self::start`] wrote.
    pub fn restart(&mut self, bench: &Bench, kind: &str) {
        self.kill();
        *self =
            Self::spawn(&mut bench.command(
                &[],
                &format!("{kind} --listen {} --config etc/{kind}.toml", self.address),
            ));
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.kill();
    }
}

impl TestLab {
    /// Starts both agents, and writes `lab.toml`. Its only device, `stick`, draws 1 W when idle and
    /// 2 W when busy. The stick writes its power to `etc/wire`, which the sensor reads.
    pub fn start(bench: &Bench, kind: &str, clocks: Clocks) -> Self {
        let agent = format!(
            "cache_dir = 'cache'
             [devices.Stick-A]
             kind = '{kind}'
             wire = 'wire'
             idle_power = '1 W'
             busy_power = '2 W'"
        );
        let meter = "[sensors.'Rail.A']
             kind = 'sim:ina219'
             wire = 'wire'
             gain_error_percent = 0
             shunt = '0.1 ohm'
             averaging = '8x/1x'
             [sensors.unplugged]
             kind = 'ina219'
             bus = 'no-such-bus'
             shunt = '0.1 ohm'";
        let agent = Agent::start(bench, "agent", &agent, clocks, AGENT_AHEAD_S);
        let meter = Agent::start(bench, "power-agent", meter, clocks, METER_AHEAD_S);
        let lab = format!(
            "[hosts]
             pi = '{}'
             meter = '{}'
             [devices.stick]
             at = 'pi/Stick-A'
             sensor = 'meter/Rail.A'",
            agent.address, meter.address
        );
        bench.write("lab.toml", lab);
        Self { agent, meter }
    }
}

/// Starts two device agents, and writes `lab.toml`. The host `a` has the simulated stick `fast` (2
/// ms per call). The host `b` has `middle` (4 ms) and `slow` (12 ms).
pub fn mixed_speed_pool(bench: &Bench) -> [Agent; 2] {
    let [a, b] = [("a", 0), ("b", AGENT_AHEAD_S)].map(|(host, ahead_s)| {
        Agent::start(bench, "agent", &format!("cache_dir = '{host}'"), Clocks::Injected, ahead_s)
    });
    let lab = format!(
        "hosts = {{ a = '{}', b = '{}' }}
         [devices]
         fast.at = 'a/sim:2ms'
         middle.at = 'b/sim:4ms'
         slow.at = 'b/sim:12ms'",
        a.address, b.address
    );
    bench.write("lab.toml", lab);
    [a, b]
}
