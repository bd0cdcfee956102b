//! Generates the shell completion scripts and the man pages from the command line's definition.

use std::path::Path;

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use wattrig_types::{Fault, VERSION};

use crate::arguments::Arguments;
use crate::exit::Exit;
use crate::terminal;

pub fn print_completions(shell: Shell) -> Exit {
    let mut script = Vec::new();
    let mut command = without_hidden(&Arguments::command()).version(VERSION);
    clap_complete::generate(shell, &mut command, "wattrig", &mut script);
    terminal::print(&String::from_utf8_lossy(&script));
    Exit::Success
}

pub fn write_man_pages(folder: &Path) -> Result<Exit, Fault> {
    clap_mangen::generate_to(Arguments::command(), folder).map_err(|error| {
        let message = format!("cannot write the man pages in {}", folder.display());
        Fault::with_cause(message, &error, "give a folder that exists, and that you can write to")
    })?;
    Ok(Exit::Success)
}

/// Returns `command` without its hidden subcommands and flags, which `clap_complete` would offer.
fn without_hidden(command: &Command) -> Command {
    let shown = command.get_subcommands().filter(|command| !command.is_hide_set());
    Command::new(command.get_name().to_owned())
        .about(command.get_about().cloned().unwrap_or_default())
        .args(command.get_arguments().filter(|argument| !argument.is_hide_set()))
        .subcommands(shown.map(without_hidden))
}
