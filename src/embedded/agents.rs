//! Starts agents as child processes. They listen on loopback, and only this process may connect.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;
use toml::Table;
use wattrig_controller::Lab;
use wattrig_proto::tls::{Authority, Credentials, NEVER_EXPIRES, Role};
use wattrig_types::Fault;

use super::child::{AgentLauncher, ChildAgent, LOOPBACK};

const FOLDER_PREFIX: &str = "wattrig-embedded-";

/// The running agents. They stop when this value is dropped, or when this process dies.
pub struct Agents {
    children: Vec<ChildAgent>,
    /// Holds the agents' configurations, their caches, and the wire files of simulated sticks.
    folder: TempDir,
    /// The certificate authority. Its key and the controller's key are never written to disk.
    authority: Authority,
    controller_credentials: Credentials,
}

impl Agents {
    pub fn new() -> Result<Self, Fault> {
        let private = std::fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix(FOLDER_PREFIX).permissions(private).tempdir();
        let authority = Authority::new()?;
        let pem_text = authority.for_controller(NEVER_EXPIRES)?;
        let controller_credentials = Credentials::parse(pem_text.as_bytes(), Role::Controller)?;
        let folder = folder.map_err(start_fault)?;
        Ok(Self { children: Vec::new(), folder, authority, controller_credentials })
    }

    /// Relative paths in the agents' configurations are relative to this folder.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Starts `wattrig COMMAND` (`agent` or `power-agent`), and adds it to `lab` as `host`.
    pub fn start(
        &mut self,
        command: &str,
        config: &Table,
        host: &str,
        lab: &mut Lab,
    ) -> Result<(), Fault> {
        let launcher = AgentLauncher {
            command: command.into(),
            folder: self.folder().into(),
            agent_index: self.children.len(), // Makes the agent's file names unique.
            config: config.clone(),
            credentials: self.authority.for_host(LOOPBACK, NEVER_EXPIRES)?,
        };
        let child = ChildAgent::start(launcher).map_err(start_fault)?;
        lab.hosts.insert(host.into(), child.address.clone());
        self.children.push(child);
        lab.embedded.insert(host.into());
        lab.credentials.insert(host.into(), self.controller_credentials.clone());
        Ok(())
    }

    /// Removes an embedded lab's folder. An agent calls this too, if its controller has died.
    pub fn remove_folder(folder: &Path) {
        if folder.file_name().unwrap_or_default().to_string_lossy().starts_with(FOLDER_PREFIX) {
            let _ = std::fs::remove_dir_all(folder);
        }
    }
}

impl Drop for Agents {
    /// Removes the folder while the agents still run. After a signal, this process may exit before
    /// a large folder is gone, and the agents then remove the rest. Anything that they write in the
    /// meantime is removed with `folder`, which is dropped after `children`.
    fn drop(&mut self) {
        Self::remove_folder(self.folder());
    }
}

pub fn start_fault(error: io::Error) -> Fault {
    let help = "see any message above; TMPDIR must be writable, and the loopback network interface must be up";
    Fault::with_cause("cannot start the embedded lab", &error, help)
}
