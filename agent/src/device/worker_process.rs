//! Starts and ends the worker process that runs one device, and collects what the worker prints.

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
use wattrig_sut::runtimes;
use wattrig_types::{DeviceKind, Fault};

use super::registry::StartableDevice;
use crate::worker::pipe::{self, AgentEnd, Pipes};
use crate::worker::protocol::TEMP_FOLDER_VARIABLE;
use crate::worker::watchdog;

const MAX_QUOTED_BYTES: u64 = 1000; // A fault quotes only the end of the worker's output.
const MAX_OUTPUT_BYTES: u64 = 1 << 20; // Above this size, the worker's output is discarded.
/// A worker gets this long to exit by itself, and then this long again to die after a kill.
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);

/// These variables stop vendors' libraries from sending usage data. Every worker gets them, even if
/// the agent has other values, and the program of a `command` device inherits them.
const TELEMETRY_OPT_OUTS: [(&str, &str); 4] = [
    // Since version 1.29, ONNX Runtime on Linux stores a device id and uploads events.
    // It starts to do so before its API can turn telemetry off.
    ("ORT_DISABLE_TELEMETRY", "1"),
    // OpenVINO's Python package stores a client id and reports each `import openvino`.
    ("OPENVINO_TELEMETRY_OPTOUT", "1"),
    // Hugging Face's libraries report their use to its servers.
    ("HF_HUB_DISABLE_TELEMETRY", "1"),
    // This variable is a convention among tools, and belongs to no vendor.
    ("DO_NOT_TRACK", "1"),
];

pub(super) struct WorkerProcess {
    child: Child,
    kind: DeviceKind,
    /// The worker's standard output and error. Runtimes explain their failures only there.
    output: File,
    _group: Option<ProcessGroup>,
    /// A temporary folder, for a `command` device's model, or for a symlink to a runtime's library.
    _folder: Option<TempDir>,
}

/// The worker of a `command` device, its program, and every process that the program starts. All
/// are killed when this value is dropped. If the agent dies, the group's [`watchdog`] kills them.
struct ProcessGroup {
    id: Pid,
    _watchdog: Child,
}

impl ProcessGroup {
    fn start(wattrig_program: &Path) -> io::Result<Self> {
        let watchdog = Command::new(wattrig_program)
            .arg(watchdog::SUBCOMMAND)
            .stdin(Stdio::piped()) // The watchdog waits until this pipe closes.
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let id = watchdog.id().and_then(|id| Pid::from_raw(id as i32));
        Ok(Self { id: id.expect("the watchdog was just started"), _watchdog: watchdog })
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let _ = kill_process_group(self.id, Signal::KILL);
    }
}

impl WorkerProcess {
    /// Returns the process and its pipes. Replies do not use stdout, because libraries print there.
    pub fn start(ready: &StartableDevice) -> io::Result<(Self, Pipes<AgentEnd>)> {
        let (pipes, worker_socket) = pipe::create()?;
        let output = tempfile::tempfile()?;
        let kind = ready.device.kind;
        let mut command = Command::new(&ready.worker_program);
        let mut group = None;
        let mut folder = None;
        if kind == DeviceKind::Command {
            let scratch = folder.insert(tempfile::tempdir()?);
            let group = group.insert(ProcessGroup::start(&ready.worker_program)?);
            command.env(TEMP_FOLDER_VARIABLE, scratch.path()).process_group(group.id.as_raw_pid());
        } else if let Some(runtime) = runtimes::of_kind(kind)
            && let Some(library) = ready.library_paths.first()
        {
            folder = (runtime.prepare_worker)(command.as_std_mut(), library)?;
        }
        let child = command
            .arg(crate::worker::COMMAND)
            .envs(TELEMETRY_OPT_OUTS)
            .stdin(worker_socket)
            .stdout(output.try_clone()?)
            .stderr(output.try_clone()?)
            .kill_on_drop(true)
            .spawn()?;
        Ok((Self { child, kind, output, _group: group, _folder: folder }, pipes))
    }

    pub fn id(&self) -> Option<u32> {
        self.child.id()
    }

    /// Kills the worker, which may be stuck. The worker of a stick or a `command` first gets time
    /// to close its device and exit. The caller must have asked for that, by closing the pipes.
    pub async fn end(mut self) {
        if matches!(self.kind, DeviceKind::Stick(_) | DeviceKind::Command) {
            let _ = tokio::time::timeout(EXIT_TIMEOUT, self.child.wait()).await;
        }
        // A process that is stuck in the kernel does not die. Stop waiting, to release the device.
        let _ = tokio::time::timeout(EXIT_TIMEOUT, self.child.kill()).await;
    }

    /// Returns the fault for a worker whose pipes have closed without a reason being given.
    pub async fn death_fault(&mut self) -> Fault {
        // Killing a process that is already dying does not change its exit status.
        let _ = self.child.start_kill();
        let status = self.child.wait().await;
        let signal = status.as_ref().ok().and_then(ExitStatusExt::signal);
        let help = if signal == Some(Signal::ILL.as_raw()) {
            "its runtime may be built for a newer processor than this host's: on that host, run \
             `wattrig install` for the runtime, to get a suitable build or the steps to make one"
        } else {
            runtimes::of_kind(self.kind).and_then(|runtime| runtime.crash_help).unwrap_or(
                "check that the model is intact and the host has enough memory, then run again",
            )
        };
        let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
        Fault::new(format!("its worker process died ({status})"), help)
    }

    pub fn append_printed_text(&self, fault: &mut v1::Fault) {
        let output = self.take_output_tail().unwrap_or_default();
        for line in output.lines().filter(|line| !line.starts_with("INFO") && !line.is_empty()) {
            fault.message = format!("{}\n  | {line}", fault.message);
        }
    }

    /// Discards the output if it is large. A runtime that prints at every call could fill the disk.
    pub fn limit_output(&self) {
        if self.output.metadata().is_ok_and(|file| file.len() > MAX_OUTPUT_BYTES) {
            drop(self.take_output_tail());
        }
    }

    /// Returns the end of the output, and discards all of the output.
    pub fn take_output_tail(&self) -> io::Result<String> {
        let length = self.output.metadata()?.len();
        let mut tail = vec![0; length.min(MAX_QUOTED_BYTES) as usize];
        self.output.read_exact_at(&mut tail, length.saturating_sub(MAX_QUOTED_BYTES))?;
        self.output.set_len(0)?;
        (&self.output).rewind()?;
        Ok(String::from_utf8_lossy(&tail).into())
    }
}
