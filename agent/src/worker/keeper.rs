//! The process that ends a `command` device's program, and all that this has started, if the agent
//! is killed. The kernel would do that only for the agent's own children.

use std::io;

use rustix::process::{Signal, getpgrp, getpid, kill_current_process_group};

/// The argument with which the agent starts one, to have it call [`run`].
pub const COMMAND: &str = "keeper";

/// It leads the group, and its standard input is a pipe that only the agent holds.
pub fn run() {
    // Whatever ends the reading, the agent can no longer be relied on.
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    if getpgrp() == getpid() {
        let _ = kill_current_process_group(Signal::KILL);
    }
}
