//! A worker's process: how it starts and ends, and what it prints.

use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;
use tokio::process::{Child, Command};
use wattrig_proto::v1;
use wattrig_types::{DeviceKind, Fault};

use super::catalog::Ready;
use super::telemetry;
use crate::worker::keeper;
use crate::worker::pipe::{self, AgentEnd, Pipes};
use crate::worker::protocol::SCRATCH;

/// How much of what the runtime printed goes into a fault.
const QUOTED_BYTES: u64 = 1000;
const MAX_PRINTED_BYTES: u64 = 1 << 20;
/// How long a worker has to close its stick, or its program.
const GRACE: Duration = Duration::from_secs(3);
/// The `openvino` crate would look in these before `LD_LIBRARY_PATH`.
const OPENVINO_VARIABLES: [&str; 3] =
    ["OPENVINO_BUILD_DIR", "OPENVINO_INSTALL_DIR", "INTEL_OPENVINO_DIR"];

pub(super) struct Process {
    child: Child,
    kind: DeviceKind,
    /// Its standard output and error. Runtimes explain their failures only there.
    printed: File,
    _group: Option<Group>,
    /// Where its loader finds the library that it was linked to, or its program the model.
    _folder: Option<TempDir>,
}

/// A worker with its program and all that this has started, led by a [`keeper`]. They end when it
/// is dropped.
struct Group {
    id: Pid,
    _keeper: Child,
}

impl Group {
    fn start(program: &Path) -> io::Result<Self> {
        let mut command = Command::new(program);
        command
            .arg(keeper::COMMAND)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let keeper = command.process_group(0).spawn()?;
        let id = keeper.id().and_then(|id| Pid::from_raw(id as i32)).expect("it was just started");
        Ok(Self { id, _keeper: keeper })
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // They may all have ended already.
        let _ = kill_process_group(self.id, Signal::KILL);
    }
}

impl Process {
    /// Messages travel in pipes of their own, where no library's printing can mix in.
    pub fn start(ready: &Ready) -> io::Result<(Self, Pipes<AgentEnd>)> {
        let (pipes, entrance) = pipe::offer()?;
        let (printed, kind) = (tempfile::tempfile()?, ready.device.kind);
        let (mut command, mut group) = (Command::new(&ready.program), None);
        let folder = match (kind, ready.libraries.first()) {
            (DeviceKind::OpenVino | DeviceKind::NCS2, Some(library)) => {
                point_at_openvino(&mut command, library).map(|()| None)?
            }
            (DeviceKind::Tflitec, Some(library)) => Some(point_at_tflite(&mut command, library)?),
            (DeviceKind::Command, _) => {
                let scratch = tempfile::tempdir()?;
                let id = group.insert(Group::start(&ready.program)?).id;
                command.env(SCRATCH, scratch.path()).process_group(id.as_raw_pid());
                Some(scratch)
            }
            _ => None,
        };
        let child = command
            .arg(crate::worker::COMMAND)
            .envs(telemetry::OPT_OUTS)
            .stdin(entrance)
            .stdout(printed.try_clone()?)
            .stderr(printed.try_clone()?)
            .kill_on_drop(true)
            .spawn()?;
        Ok((Self { child, kind, printed, _group: group, _folder: folder }, pipes))
    }

    pub fn id(&self) -> Option<u32> {
        self.child.id()
    }

    /// Call it once its pipes are closed, which asks the worker to end. It may be stuck inside its
    /// runtime, so it is waited for only if it has hardware to close, which must soon open again.
    pub async fn end(mut self) {
        if matches!(self.kind, DeviceKind::Stick(_) | DeviceKind::Command) {
            let _ = tokio::time::timeout(GRACE, self.child.wait()).await;
        }
        // One that is stuck in the kernel does not even die, and must not keep the device for ever.
        let _ = tokio::time::timeout(GRACE, self.child.kill()).await;
    }

    pub async fn cause_of_death(&mut self) -> Fault {
        // A process that has closed its pipes by dying keeps the status that it died with.
        let _ = self.child.start_kill();
        let status = self.child.wait().await;
        let signal = status.as_ref().ok().and_then(ExitStatusExt::signal);
        let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
        let help = match self.kind {
            _ if signal == Some(rustix::process::Signal::ILL.as_raw()) => {
                "its runtime may be built for a newer processor than this host's: run `wattrig \
                 install` for it on that host, which gives the way to one that fits"
            }
            DeviceKind::CORAL => {
                "libedgetpu aborts when a USB transfer fails: try another cable, or a powered hub. \
                 If it dies at the start of every run, it was built for another TFLite: `wattrig \
                 install coral` gives the steps to a matching pair"
            }
            DeviceKind::Tflitec => {
                "check that the model is whole, and that the agent's `tflite_library` is the \
                 one that the worker was linked to"
            }
            _ => {
                "check that the model is whole and that the host has memory to spare, then run again"
            }
        };
        Fault::new(format!("its worker process died ({status})"), help)
    }

    /// Adds what it has printed since it was last asked.
    pub fn quote(&self, fault: &mut v1::Fault) {
        let printed = self.take_printed().unwrap_or_default();
        for line in printed.lines().filter(|line| !line.starts_with("INFO") && !line.is_empty()) {
            fault.message = format!("{}\n  | {line}", fault.message);
        }
    }

    /// A runtime that prints at every call would fill the disk in a night.
    pub fn limit_printed(&self) {
        if self.printed.metadata().is_ok_and(|file| file.len() > MAX_PRINTED_BYTES) {
            drop(self.take_printed());
        }
    }

    pub fn take_printed(&self) -> io::Result<String> {
        let length = self.printed.metadata()?.len();
        let mut tail = vec![0; length.min(QUOTED_BYTES) as usize];
        self.printed.read_exact_at(&mut tail, length.saturating_sub(QUOTED_BYTES))?;
        self.printed.set_len(0)?;
        (&self.printed).rewind()?;
        Ok(String::from_utf8_lossy(&tail).into())
    }
}

/// OpenVINO 2022 is found only through the environment. Intel's archives keep their TBB apart.
fn point_at_openvino(command: &mut Command, library: &Path) -> io::Result<()> {
    for name in OPENVINO_VARIABLES {
        command.env_remove(name);
    }
    let folder = library.parent().unwrap_or(library);
    search_first(command, &[folder, &folder.join("../../3rdparty/tbb/lib")])
}

/// The crate `tflitec` links to this name, whatever the library is called.
fn point_at_tflite(command: &mut Command, library: &Path) -> io::Result<TempDir> {
    let folder = tempfile::tempdir()?;
    std::os::unix::fs::symlink(library, folder.path().join("libtensorflowlite_c.so"))?;
    search_first(command, &[folder.path()]).map(|()| folder)
}

fn search_first(command: &mut Command, folders: &[&Path]) -> io::Result<()> {
    let inherited = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let inherited = std::env::split_paths(&inherited).filter(|path| !path.as_os_str().is_empty());
    let all = folders.iter().map(|folder| folder.to_path_buf()).chain(inherited);
    command.env("LD_LIBRARY_PATH", std::env::join_paths(all).map_err(io::Error::other)?);
    Ok(())
}
