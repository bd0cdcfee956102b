//! An agent that runs as a child process. If it dies, it is restarted at once on the same port.

use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use toml::Table;
use wattrig_agent::device::own_executable;

use crate::terminal;

/// An agent prints only one line on standard output: this text, and then the agent's address.
pub const LISTENING_PREFIX: &str = "listening on ";
pub const LOOPBACK: &str = "127.0.0.1";
/// A start may fail because another program has the port for a moment, or because memory is short.
const MAX_FAILED_STARTS: usize = 20;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);

/// An agent's process. `None` once the agent has been told to stop.
type Process = Mutex<Option<Child>>;
/// A started agent prints nothing more, so the end of this stream shows that the agent has ended.
type Output = BufReader<ChildStdout>;

pub struct AgentLauncher {
    /// The subcommand of wattrig: `agent` or `power-agent`.
    pub command: String,
    pub folder: PathBuf, // The embedded lab's folder. The agent's files are written there.
    /// Makes the names of this agent's files unique in `folder`.
    pub agent_index: usize,
    /// The content of the TOML file for `--config`.
    pub config: Table,
    pub credentials: String, // The text of the PEM file for `--tls`.
}

/// The agent stops when this value is dropped. The flag `--embedded` also makes the agent stop when
/// its standard input closes, which happens if the controller dies.
pub struct ChildAgent {
    pub address: String,
    process: Arc<Process>,
}

struct StartedAgent {
    process: Child,
    address: String,
    output: Output,
}

impl ChildAgent {
    pub fn start(launcher: AgentLauncher) -> io::Result<Self> {
        let StartedAgent { process, address, output } = launcher.start(&format!("{LOOPBACK}:0"))?;
        let agent = Self { address: address.clone(), process: Arc::new(Mutex::new(Some(process))) };
        let process = Arc::clone(&agent.process);
        let thread = std::thread::Builder::new().name("restarter".into());
        thread.spawn(move || launcher.restart_whenever_dead(&address, &process, output))?;
        Ok(agent)
    }
}

impl Drop for ChildAgent {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.lock().expect("the lock is not poisoned").take() {
            kill_and_wait(&mut process);
        }
    }
}

impl AgentLauncher {
    fn restart_whenever_dead(&self, address: &str, process: &Process, mut output: Output) {
        let mut failed_starts = 0;
        loop {
            let _ = io::copy(&mut output, &mut io::sink()); // Waits until the agent ends.
            let mut process = process.lock().expect("the lock is not poisoned");
            let Some(dead) = process.as_mut() else { return };
            kill_and_wait(dead);
            match self.start(address) {
                Ok(started) => {
                    *process = Some(started.process);
                    output = started.output;
                    failed_starts = 0;
                }
                Err(error) if failed_starts == MAX_FAILED_STARTS => {
                    let warning = format!("the embedded lab cannot be started again: {error}");
                    return terminal::warn(&warning);
                }
                Err(_) => {
                    drop(process);
                    failed_starts += 1;
                    std::thread::sleep(PAUSE_AFTER_FAILURE);
                }
            }
        }
    }

    fn start(&self, address: &str) -> io::Result<StartedAgent> {
        let mut agent = Command::new(own_executable());
        agent.args([&self.command, "--listen", address, "--embedded"]).arg(&self.folder);
        agent.arg("--config").arg(self.write_file("toml", &self.config.to_string())?);
        agent.arg("--tls").arg(self.write_file("pem", &self.credentials)?);
        // The user's environment may override `cache_dir`, but no other key of `config`.
        for key in self.config.keys().filter(|key| *key != "cache_dir") {
            agent.env_remove(format!("WATTRIG_{}", key.to_uppercase()));
        }
        // In its own process group the agent gets no Ctrl-C, so it runs while the controller ends.
        let mut process =
            agent.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).spawn()?;
        let mut output = BufReader::new(process.stdout.take().expect("it is piped"));
        let line = (&mut output).lines().next().and_then(Result::ok).unwrap_or_default();
        let Some(address) = line.strip_prefix(LISTENING_PREFIX) else {
            kill_and_wait(&mut process);
            return Err(io::Error::other(format!("`wattrig {}` stopped", self.command)));
        };
        Ok(StartedAgent { process, address: address.into(), output })
    }

    fn write_file(&self, extension: &str, text: &str) -> io::Result<PathBuf> {
        let path = self.folder.join(format!("{}-{}.{extension}", self.command, self.agent_index));
        std::fs::write(&path, text).map(|()| path)
    }
}

fn kill_and_wait(process: &mut Child) {
    let _ = process.kill().and_then(|()| process.wait()); // It may have ended already.
}
