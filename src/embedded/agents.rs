//! This executable's own agents, as child processes on loopback that admit only this process.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;
use toml::Table;
use wattrig_controller::Lab;
use wattrig_proto::tls::{Authority, Credentials, NEVER, Role};
use wattrig_types::Fault;

use super::child::{ChildAgent, LOOPBACK, Launch};

const FOLDER_PREFIX: &str = "wattrig-embedded-";

/// They stop when this is dropped, or when this process dies.
pub struct Agents {
    children: Vec<ChildAgent>,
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
        let launch = Launch {
            command: command.into(),
            folder: self.folder().into(),
            number: self.children.len(),
            config: config.clone(),
            certificate: self.authority.for_host(LOOPBACK, NEVER)?,
        };
        let child = ChildAgent::start(launch).map_err(failed)?;
        lab.hosts.insert(host.into(), child.address.clone());
        self.children.push(child);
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
}

pub fn failed(error: io::Error) -> Fault {
    let help = "see any message above; TMPDIR must be writable, and loopback must be up";
    Fault::caused("cannot start the embedded lab", &error, help)
}
