//! Provides a lab of four hosts. Each host is a network namespace, and one switch connects them.
//! They use mutual TLS, with certificates from `wattrig init`.

use std::fs;
use std::process::{Child, Command, Stdio};

use crate::support::agents::Agent;
use crate::support::python::run_checked;
use crate::support::{Bench, Running, processes, wait_until};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Host {
    Controller,
    A,
    B,
    Meter,
}

/// A network namespace. Its one process, `cat`, keeps it alive. That process ends when its input
/// closes, so it cannot outlive the test.
struct Namespace(Child);

pub struct Network<'a> {
    bench: &'a Bench,
    /// The agents, indexed by `Host`.
    agents: [Option<Agent>; 4],
    hosts: [Namespace; 4],
    switch: Namespace,
}

impl Host {
    pub const ALL: [Self; 4] = [Self::Controller, Self::A, Self::B, Self::Meter];

    /// Returns the host's name. A device host's stick, wire and sensor have the same name.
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
        wait_until("a namespace", || namespace_of(this.0.id()) != namespace_of(std::process::id()));
        this
    }

    fn nsenter_flag(&self) -> String {
        format!("--net=/proc/{}/ns/net", self.0.id())
    }

    fn ip(&self, arguments: &str) {
        run_checked(
            Command::new("nsenter").args([&self.nsenter_flag(), "ip"]).args(arguments.split(' ')),
        );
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
    /// Creates the hosts, writes `lab.toml` and starts the agents. The simulated sticks take 5 ms
    /// per sample. They draw 1 W when idle and 2 W when busy.
    pub fn start(bench: &'a Bench) -> Self {
        let hosts = Host::ALL.map(|_| Namespace::new());
        let switch = Namespace::new();
        let mut this = Self { bench, agents: Default::default(), hosts, switch };
        this.switch.ip("link add name switch up type bridge");
        for (host, namespace) in Host::ALL.into_iter().zip(&this.hosts) {
            this.switch.ip(&format!(
                "link add name to-{} up type veth peer name eth0 netns {}",
                host.name(),
                namespace.0.id()
            ));
            namespace.ip(&format!("address add {}/24 dev eth0", host.address()));
            namespace.ip("link set eth0 up");
            this.restore(host);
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

    /// Returns the process id of the agent on `host`.
    pub fn agent(&self, host: Host) -> u32 {
        self.agents[host as usize].as_ref().unwrap().child.id()
    }

    pub fn command(&self, host: Host, arguments: &str) -> Command {
        self.bench.command(&["nsenter", &self.hosts[host as usize].nsenter_flag()], arguments)
    }

    pub fn controller(&self, arguments: &str) -> Running {
        Running::new(&mut self.command(Host::Controller, &format!("{arguments} --lab lab.toml")))
    }

    /// Disconnects `host` from the switch. Its packets are dropped, and neither end gets an error.
    pub fn cut(&self, host: Host) {
        self.switch.ip(&format!("link set to-{} nomaster", host.name()));
    }

    pub fn restore(&self, host: Host) {
        self.switch.ip(&format!("link set to-{} master switch", host.name()));
    }

    /// Returns the ids of the running processes on `host`, including those whose parent has died.
    /// The agent and the process that keeps the namespace alive are left out.
    pub fn others_on(&self, host: Host) -> Vec<u32> {
        let excluded = [
            Some(self.hosts[host as usize].0.id()),
            self.agents[host as usize].as_ref().map(|agent| agent.child.id()),
        ];
        let host_namespace = namespace_of(self.hosts[host as usize].0.id());
        processes()
            .filter(|&process| {
                !excluded.contains(&Some(process)) && namespace_of(process) == host_namespace
            })
            .collect()
    }
}
