//! The running program. Each message is a line of JSON, and then the bytes of its tensors.

use std::io::{self, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use wattrig_types::Tensor;

use super::Program;
use super::message::{Reply, Request};
use super::replies::{NoReply, read_reply};
use crate::BackendError;

/// A program that has closed its pipes is given this long to end, so that its status can be told.
const END_POLLS: (u32, Duration) = (100, Duration::from_millis(10));

pub(super) struct Pipes {
    child: Child,
    replies: BufReader<ChildStdout>,
    /// There is no telling any more where a message begins.
    broken: bool,
}

impl Pipes {
    /// It shares our standard error, which the agent quotes in faults.
    pub fn start(Program { words, working_folder, .. }: &Program) -> Result<Self, BackendError> {
        // As in a shell: a bare name is looked for on the PATH.
        let is_path = words[0].contains('/');
        let program = if is_path { working_folder.join(&words[0]) } else { (&words[0]).into() };
        let mut child = Command::new(&program)
            .args(&words[1..])
            .current_dir(working_folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|source| BackendError::Start { program, source })?;
        let replies = BufReader::new(child.stdout.take().expect("it is piped"));
        Ok(Self { child, replies, broken: false })
    }

    pub fn is_broken(&self) -> bool {
        self.broken
    }

    pub fn breach(&mut self, reason: impl Into<String>) -> BackendError {
        self.broken = true;
        BackendError::Protocol(reason.into())
    }

    /// The program's own `error` is returned as one, and leaves it fit for further requests.
    pub fn ask(
        &mut self,
        request: &Request,
        tensors: &[Tensor],
    ) -> Result<(Reply, Vec<Tensor>), BackendError> {
        self.send(request, tensors).map_err(|_| self.ended())?;
        match read_reply(&mut self.replies) {
            Ok((Reply::Error { message }, _)) => Err(BackendError::Program(message)),
            Ok(answer) => Ok(answer),
            Err(NoReply::Breach(reason)) => Err(self.breach(reason)),
            Err(NoReply::Ended) => Err(self.ended()),
        }
    }

    fn send(&mut self, request: &Request, tensors: &[Tensor]) -> io::Result<()> {
        let pipe = self.child.stdin.as_mut().expect("it is open until we are dropped");
        let mut line = serde_json::to_vec(request)?;
        line.push(b'\n');
        pipe.write_all(&line)?;
        tensors.iter().try_for_each(|tensor| pipe.write_all(tensor.data()))
    }

    fn ended(&mut self) -> BackendError {
        self.broken = true;
        let (polls, pause) = END_POLLS;
        let status = (0..polls).find_map(|_| {
            std::thread::sleep(pause);
            self.child.try_wait().ok()?
        });
        BackendError::Ended(status.map_or("it closed its pipes".into(), |end| end.to_string()))
    }
}

/// The end of its input asks it to end. If it does not, the agent kills us both.
impl Drop for Pipes {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        if !self.broken {
            let _ = self.child.wait();
        }
    }
}
