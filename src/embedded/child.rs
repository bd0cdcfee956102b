//! One agent of the embedded lab. If it dies, it is started again at once, on the same port.

use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use toml::Table;
use wattrig_agent::device::own_program;

use crate::serve::LISTENING;
use crate::terminal;

pub const LOOPBACK: &str = "127.0.0.1";
/// Something else may have its port for a moment, or the memory may be short.
const MAX_FAILED_STARTS: usize = 20;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);

/// All that it takes to start an agent.
pub struct Launch {
    /// `agent` or `power-agent`.
    pub command: String,
    pub folder: PathBuf,
    /// Tells its files from those of the folder's other agents.
    pub number: usize,
    pub config: Table,
    pub certificate: String,
}

/// It stops when this is dropped, or when this process dies.
pub struct ChildAgent {
    pub address: String,
    /// `None` once it is to stop.
    process: Arc<Mutex<Option<Child>>>,
}

struct Started {
    process: Child,
    address: String,
    /// It has nothing more to print, so this ends when it does.
    output: BufReader<ChildStdout>,
}

impl ChildAgent {
    pub fn start(launch: Launch) -> io::Result<Self> {
        let Started { process, address, output } = launch.start(&format!("{LOOPBACK}:0"))?;
        let agent = Self { address: address.clone(), process: Arc::new(Mutex::new(Some(process))) };
        let process = Arc::clone(&agent.process);
        let thread = std::thread::Builder::new().name("restarter".into());
        thread.spawn(move || launch.keep_alive(&address, &process, output))?;
        Ok(agent)
    }
}

impl Drop for ChildAgent {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.lock().expect("no holder panics").take() {
            end(&mut process);
        }
    }
}

impl Launch {
    fn keep_alive(
        &self,
        address: &str,
        process: &Mutex<Option<Child>>,
        mut output: BufReader<ChildStdout>,
    ) {
        let mut failed_starts = 0;
        loop {
            let _ = io::copy(&mut output, &mut io::sink());
            let mut process = process.lock().expect("no holder panics");
            let Some(dead) = process.as_mut() else { return };
            end(dead);
            match self.start(address) {
                Ok(started) => {
                    *process = Some(started.process);
                    output = started.output;
                    failed_starts = 0;
                }
                Err(error) if failed_starts == MAX_FAILED_STARTS => {
                    return terminal::warn(&format!(
                        "the embedded lab cannot be started again: {error}"
                    ));
                }
                Err(_) => {
                    drop(process);
                    failed_starts += 1;
                    std::thread::sleep(PAUSE_AFTER_FAILURE);
                }
            }
        }
    }

    fn start(&self, address: &str) -> io::Result<Started> {
        let mut agent = Command::new(own_program());
        agent.args([&self.command, "--listen", address, "--embedded"]).arg(&self.folder);
        agent.arg("--config").arg(self.write("toml", &self.config.to_string())?);
        agent.arg("--tls").arg(self.write("pem", &self.certificate)?);
        // The user's variables may move its cache, but must not undo what the demo has staged.
        for key in self.config.keys().filter(|key| *key != "cache_dir") {
            agent.env_remove(format!("WATTRIG_{}", key.to_uppercase()));
        }
        // Out of the terminal's reach: on Ctrl-C the controller stops first, and then they do.
        let mut process =
            agent.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).spawn()?;
        let mut output = BufReader::new(process.stdout.take().expect("it is piped"));
        let line = (&mut output).lines().next().and_then(Result::ok).unwrap_or_default();
        let Some(address) = line.strip_prefix(LISTENING) else {
            end(&mut process);
            return Err(io::Error::other(format!("`wattrig {}` stopped", self.command)));
        };
        Ok(Started { process, address: address.into(), output })
    }

    /// Returns the file's path.
    fn write(&self, extension: &str, text: &str) -> io::Result<PathBuf> {
        let path = self.folder.join(format!("{}-{}.{extension}", self.command, self.number));
        std::fs::write(&path, text).map(|()| path)
    }
}

fn end(process: &mut Child) {
    // It may have ended already.
    let _ = process.kill().and_then(|()| process.wait());
}
