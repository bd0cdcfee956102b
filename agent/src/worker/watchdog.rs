//! A small process that kills the program of a `command` device, and all that the program has
//! started, if the agent dies. The kernel can do that only for the agent's direct children.

use std::io;

use rustix::process::{Signal, getpgrp, getpid, kill_current_process_group};

/// The argument with which the agent starts a watchdog. The executable must then call [`run`].
pub const COMMAND: &str = "watchdog";

/// Waits until the agent closes our standard input or dies, and then kills this process group.
/// It kills nothing unless this process is the group's leader.
pub fn run() {
    // An error counts as the end too: the agent could not be watched after it.
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    if getpgrp() == getpid() {
        let _ = kill_current_process_group(Signal::KILL);
    }
}
