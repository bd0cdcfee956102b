//! Starts the program of a `command` device, and exchanges messages with it through its standard
//! input and output. Each message is a line of JSON, followed by the bytes of its tensors.

use std::io::{self, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use wattrig_types::Tensor;

use super::message::{Reply, Request};
use super::replies::{NoReply, read_reply};
use crate::BackendError;

/// A program that has closed its pipes is polled for its exit status at most this many times.
const MAX_EXIT_POLLS: u32 = 100;
const EXIT_POLL_INTERVAL: Duration = Duration::from_millis(10);

pub struct ProgramSpec<'a> {
    pub command_line: &'a [String], // The program's name, then its arguments. It is never empty.
    pub working_folder: &'a Path,
    /// An empty folder to which wattrig writes the model. It exists until the program has ended.
    pub scratch_folder: &'a Path,
}

pub(super) struct RunningProgram {
    child: Child,
    replies: BufReader<ChildStdout>,
    /// The program has ended or broken the protocol, so no further message can be read.
    pub is_broken: bool,
}

impl RunningProgram {
    /// The program shares this process's standard error. The agent copies that text into faults.
    pub fn start(program: &ProgramSpec) -> Result<Self, BackendError> {
        let name = &program.command_line[0];
        // As in a shell, a name with no slash is searched for on the PATH.
        let path = if name.contains('/') { program.working_folder.join(name) } else { name.into() };
        let mut child = Command::new(&path)
            .args(&program.command_line[1..])
            .current_dir(program.working_folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|source| BackendError::ProgramStart { program: path, source })?;
        let replies = BufReader::new(child.stdout.take().expect("stdout is piped"));
        Ok(Self { child, replies, is_broken: false })
    }

    pub fn protocol_error(&mut self, reason: impl Into<String>) -> BackendError {
        self.is_broken = true;
        BackendError::Protocol(reason.into())
    }

    /// Sends a request, and returns the reply with its tensors. [`Reply::Error`] becomes an `Err`,
    /// after which the program can still take requests.
    pub fn ask(
        &mut self,
        request: &Request,
        tensors: &[Tensor],
    ) -> Result<(Reply, Vec<Tensor>), BackendError> {
        self.send(request, tensors).map_err(|_| self.exit_error())?;
        match read_reply(&mut self.replies) {
            Ok((Reply::Error { message }, _)) => Err(BackendError::ProgramFailed(message)),
            Ok(answer) => Ok(answer),
            Err(NoReply::ProtocolError(reason)) => Err(self.protocol_error(reason)),
            Err(NoReply::Ended) => Err(self.exit_error()),
        }
    }

    fn send(&mut self, request: &Request, tensors: &[Tensor]) -> io::Result<()> {
        let pipe = self.child.stdin.as_mut().expect("stdin is open until the drop");
        let mut line = serde_json::to_vec(request)?;
        line.push(b'\n');
        pipe.write_all(&line)?;
        tensors.iter().try_for_each(|tensor| pipe.write_all(tensor.data()))
    }

    /// Waits a short time for the program to exit, and returns an error that says how it ended.
    fn exit_error(&mut self) -> BackendError {
        self.is_broken = true;
        for _ in 0..MAX_EXIT_POLLS {
            std::thread::sleep(EXIT_POLL_INTERVAL);
            if let Ok(Some(status)) = self.child.try_wait() {
                return BackendError::ProgramEnded(status.to_string());
            }
        }
        BackendError::ProgramEnded("it closed its pipes".into())
    }
}

/// Closing its input tells the program to exit. If it does not, the agent kills it and this worker.
impl Drop for RunningProgram {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        if !self.is_broken {
            let _ = self.child.wait();
        }
    }
}
