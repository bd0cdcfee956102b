//! A lab of one device agent and one power agent, each a process with a clock of its own.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use super::Bench;

pub const AGENT_AHEAD_S: i64 = 4000;
pub const METER_AHEAD_S: i64 = 9000;

/// How an agent comes by its offset.
#[derive(Clone, Copy, Debug)]
pub enum Clocks {
    Injected,
    /// A real time namespace, made with these further arguments to `unshare`.
    Namespace(&'static [&'static str]),
}

pub struct Agent {
    pub child: Child,
    pub address: String,
}

pub struct TestLab {
    pub agent: Agent,
    pub meter: Agent,
}

impl Clocks {
    /// Time namespaces, where the system gives them without root.
    pub fn best() -> Self {
        const AS_USER: &[&str] = &["--user", "--map-current-user"];
        let mut trial = Command::new("unshare");
        trial.args(AS_USER).args(["--time", "--monotonic", "1", "--fork", "true"]);
        let allowed = trial.output().is_ok_and(|output| output.status.success());
        if allowed { Self::Namespace(AS_USER) } else { Self::Injected }
    }
}

impl Agent {
    pub fn start(bench: &Bench, kind: &str, config: &str, clocks: Clocks, ahead_s: i64) -> Self {
        bench.write(&format!("etc/{kind}.toml"), config);
        let arguments = format!("{kind} --listen 127.0.0.1:0 --config etc/{kind}.toml");
        let mut command = match clocks {
            Clocks::Injected => {
                let mut command = bench.command(&[], &arguments);
                command.env("WATTRIG_SIMULATED_CLOCK_OFFSET", format!("{ahead_s}s"));
                command
            }
            Clocks::Namespace(more) => {
                let offset = format!("--monotonic={ahead_s}");
                bench.command(
                    &[&["unshare", "--time", &offset, "--kill-child"], more].concat(),
                    &arguments,
                )
            }
        };
        Self::spawn(&mut command)
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next();
        let line = line.expect("the agent did not start").unwrap();
        Self { child, address: line.strip_prefix("listening on ").unwrap().into() }
    }

    /// On the same port, with the configuration that [`Self::start`] wrote.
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
    /// Writes `lab.toml`, whose one device, `stick`, draws 1 W idle and 2 W busy from `etc/wire`.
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

/// Writes `lab.toml`: the host `a` has `fast`, a 2 ms stick, and `b` has `middle` and `slow`, of 4
/// and 12 ms.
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
