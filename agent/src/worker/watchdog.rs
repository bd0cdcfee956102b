//! A small process that leads the process group of a `command` device, and kills the group if the
//! agent dies. The kernel's parent-death signal would reach only the agent's direct children.

use std::io;

use rustix::process::{Signal, getpgrp, getpid, kill_current_process_group};

/// The agent starts its own executable with this argument, and `main` must then call [`run`].
pub const SUBCOMMAND: &str = "watchdog";

/// Waits until the agent closes our standard input or dies, and then kills this process group.
/// If this process is not the leader, the group is not a device's, and nothing is killed.
pub fn run() {
    // After a read error the agent cannot be watched, so the group is killed then too.
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    if getpgrp() == getpid() {
        let _ = kill_current_process_group(Signal::KILL);
    }
}
