//! This executable's own agents, as child processes on loopback that admit only this process.

use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;
use toml::Table;
use wattrig_controller::Lab;
use wattrig_proto::tls::{Authority, Credentials, NEVER, Role};
use wattrig_types::Fault;

use crate::serve::LISTENING;

const FOLDER_PREFIX: &str = "wattrig-embedded-";
const LOOPBACK: &str = "127.0.0.1";

/// They stop when this is dropped, or when this process dies.
pub struct Agents {
    children: Vec<Child>,
    /// Their configurations, caches and wires.
    folder: TempDir,
    /// Its key and the controller's are never written anywhere.
    authority: Authority,
    controller: Credentials,
}

impl Agents {
    pub fn new() -> Result<Self, Fault> {
        let private = std::fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix(FOLDER_PREFIX).permissions(private).tempdir();
        let authority = Authority::new()?;
        let controller =
            Credentials::parse(authority.for_controller(NEVER)?.as_bytes(), Role::Controller)?;
        Ok(Self { children: Vec::new(), folder: folder.map_err(failed)?, authority, controller })
    }

    /// Relative paths in their configurations start here.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Starts `wattrig COMMAND`, and adds it to `lab` as `host`.
    pub fn start(
        &mut self,
        command: &str,
        config: &Table,
        host: &str,
        lab: &mut Lab,
    ) -> Result<(), Fault> {
        let certificate = self.authority.for_host(LOOPBACK, NEVER)?;
        let address = self.spawn(command, config, &certificate).map_err(failed)?;
        lab.hosts.insert(host.into(), address);
        lab.embedded.insert(host.into());
        lab.credentials.insert(host.into(), self.controller.clone());
        Ok(())
    }

    /// For an agent whose controller died before it could remove the folder.
    pub fn remove_abandoned(folder: &Path) {
        if folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(FOLDER_PREFIX))
        {
            let _ = std::fs::remove_dir_all(folder);
        }
    }

    /// Returns the address that it listens on.
    fn spawn(&mut self, command: &str, config: &Table, certificate: &str) -> io::Result<String> {
        let mut agent = Command::new(std::env::current_exe()?);
        agent
            .args([command, "--listen", &format!("{LOOPBACK}:0"), "--embedded"])
            .arg(self.folder());
        for (flag, extension, text) in
            [("--config", "toml", config.to_string().as_str()), ("--tls", "pem", certificate)]
        {
            let path = self.folder().join(format!("{command}-{}.{extension}", self.children.len()));
            std::fs::write(&path, text)?;
            agent.arg(flag).arg(path);
        }
        // The user's variables may move its cache, but must not undo what the demo has staged.
        for key in config.keys().filter(|key| *key != "cache_dir") {
            agent.env_remove(format!("WATTRIG_{}", key.to_uppercase()));
        }
        // Out of the terminal's reach: on Ctrl-C the controller stops first, and then they do.
        let mut child =
            agent.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).spawn()?;
        let mut lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        self.children.push(child);
        let line = lines.next().transpose()?;
        let address = line.as_deref().and_then(|line| line.strip_prefix(LISTENING));
        address
            .map(Into::into)
            .ok_or_else(|| io::Error::other(format!("`wattrig {command}` stopped")))
    }
}

impl Drop for Agents {
    fn drop(&mut self) {
        for agent in &mut self.children {
            let _ = agent.kill().and_then(|()| agent.wait());
        }
    }
}

pub fn failed(error: io::Error) -> Fault {
    let help = "see any message above; TMPDIR must be writable, and loopback must be up";
    Fault::caused("cannot start the embedded lab", &error, help)
}
