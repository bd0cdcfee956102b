//! A lab of four hosts, each a network namespace on one switch, with mutual TLS from `wattrig init`.

use std::fs;
use std::process::{Child, Command, Stdio};

use crate::support::agents::Agent;
use crate::support::python::run_checked;
use crate::support::{Bench, Running, await_that, processes};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Host {
    Controller,
    A,
    B,
    Meter,
}

/// It lasts while its one process waits for the end of its input, and so no longer than we do.
struct Namespace(Child);

pub struct Network<'a> {
    bench: &'a Bench,
    /// By host.
    agents: [Option<Agent>; 4],
    hosts: [Namespace; 4],
    switch: Namespace,
}

impl Host {
    pub const ALL: [Self; 4] = [Self::Controller, Self::A, Self::B, Self::Meter];

    /// A device host's stick, its wire and its sensor have this name too.
    pub fn name(self) -> &'static str {
        ["controller", "a", "b", "meter"][self as usize]
    }

    fn address(self) -> String {
        format!("10.77.0.{}", self as u8 + 1)
    }
}

impl Namespace {
    fn new() -> Self {
        let this = Self(
            Command::new("unshare").args(["--net", "cat"]).stdin(Stdio::piped()).spawn().unwrap(),
        );
        await_that("a namespace", || namespace_of(this.0.id()) != namespace_of(std::process::id()));
        this
    }

    fn entry(&self) -> String {
        format!("--net=/proc/{}/ns/net", self.0.id())
    }

    fn ip(&self, arguments: &str) {
        run_checked(Command::new("nsenter").args([&self.entry(), "ip"]).args(arguments.split(' ')));
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn namespace_of(process: u32) -> Option<std::path::PathBuf> {
    fs::read_link(format!("/proc/{process}/ns/net")).ok()
}

impl<'a> Network<'a> {
    /// Writes `lab.toml`. The sticks take 5 ms, and draw 1 W idle and 2 W busy.
    pub fn start(bench: &'a Bench) -> Self {
        let hosts = Host::ALL.map(|_| Namespace::new());
        let switch = Namespace::new();
        let mut this = Self { bench, agents: Default::default(), hosts, switch };
        this.switch.ip("link add name switch up type bridge");
        for (host, own) in Host::ALL.into_iter().zip(&this.hosts) {
            this.switch.ip(&format!(
                "link add name to-{} up type veth peer name eth0 netns {}",
                host.name(),
                own.0.id()
            ));
            own.ip(&format!("address add {}/24 dev eth0", host.address()));
            own.ip("link set eth0 up");
            this.mend(host);
        }
        let [_, a, b, meter] = Host::ALL.map(Host::address);
        bench.run(&format!("init a={a} b={b} --power meter={meter}")).expect(0);
        let mut lab = bench.read("lab.toml");
        let mut sensors = String::new();
        for name in ["a", "b"] {
            let stick = format!("devices.stick = {{ kind = 'sim:5ms', wire = '{name}.wire' }}");
            bench.write(&format!("{name}.toml"), format!("cache_dir = '{name}/cache'\n{stick}"));
            lab += &format!("[devices.{name}]\nat = '{name}/stick'\nsensor = 'meter/{name}'\n");
            sensors += &format!(
                "[sensors.{name}]
                 kind = 'sim:ina219'
                 wire = '{name}.wire'
                 shunt = '0.1 ohm'
                 averaging = '16x/1x'\n"
            );
        }
        bench.write("lab.toml", lab);
        bench.write("meter.toml", sensors);
        Host::ALL[1..].iter().for_each(|&host| this.start_agent(host));
        this
    }

    pub fn start_agent(&mut self, host: Host) {
        let (kind, port) =
            if host == Host::Meter { ("power-agent", 7448) } else { ("agent", 7447) };
        let arguments = format!(
            "{kind} --listen 0.0.0.0:{port} --tls tls/hosts/{0}.pem --config {0}.toml",
            host.name()
        );
        let mut command = self.command(host, &arguments);
        command.env("WATTRIG_SIMULATED_CLOCK_OFFSET", format!("{}s", 1000 * host as u32));
        self.agents[host as usize] = Some(Agent::spawn(&mut command));
    }

    pub fn kill_agent(&mut self, host: Host) {
        self.agents[host as usize] = None;
    }

    pub fn agent(&self, host: Host) -> u32 {
        self.agents[host as usize].as_ref().unwrap().child.id()
    }

    pub fn command(&self, host: Host, arguments: &str) -> Command {
        self.bench.command(&["nsenter", &self.hosts[host as usize].entry()], arguments)
    }

    pub fn controller(&self, arguments: &str) -> Running {
        Running::new(&mut self.command(Host::Controller, &format!("{arguments} --lab lab.toml")))
    }

    /// Its packets vanish, and neither end is told.
    pub fn cut(&self, host: Host) {
        self.switch.ip(&format!("link set to-{} nomaster", host.name()));
    }

    pub fn mend(&self, host: Host) {
        self.switch.ip(&format!("link set to-{} master switch", host.name()));
    }

    /// Every living process on that host but its agent, whoever its parent is by now.
    pub fn others_on(&self, host: Host) -> Vec<u32> {
        let own = [
            Some(self.hosts[host as usize].0.id()),
            self.agents[host as usize].as_ref().map(|agent| agent.child.id()),
        ];
        let there = namespace_of(self.hosts[host as usize].0.id());
        processes()
            .filter(|&process| !own.contains(&Some(process)) && namespace_of(process) == there)
            .collect()
    }
}
