//! The entry point of the `wattrig` command. It parses the arguments and runs one subcommand.

mod arguments;
mod calibrate;
mod compare;
mod demo;
mod doctor;
mod dry_run;
mod embedded;
mod exit;
mod export;
mod init;
mod inspect;
mod install;
mod log;
mod measure;
mod output_paths;
mod progress;
mod runtime_help;
mod serve;
mod shell;
mod signals;
mod summary;
mod terminal;

use std::process::ExitCode;

use arguments::{Arguments, Command, Run};
use clap::Parser;
use exit::Exit;
use measure::StudyCommand;
use terminal::Stream;
use wattrig_agent::worker;
use wattrig_controller::Study;
use wattrig_records::Folder;
use wattrig_types::Fault;

fn main() -> ExitCode {
    let mut exit = match Arguments::try_parse() {
        Ok(arguments) => run(arguments.command),
        Err(usage) => print_usage(&usage),
    };
    if let Err(failed_write) = terminal::check_output() {
        terminal::print_fault(&failed_write);
        exit = Exit::Incomplete;
    }
    ExitCode::from(exit as u8)
}

/// Prints the help, the version, or what is wrong with the arguments.
fn print_usage(usage: &clap::Error) -> Exit {
    if !usage.use_stderr() {
        terminal::finish_write(usage.print());
        return Exit::Success;
    }
    // The message quotes the arguments. If they hold control characters, print it without clap's
    // colours, so that those characters can be escaped.
    if std::env::args_os().any(|word| word.to_string_lossy().contains(char::is_control)) {
        Stream::Stderr.write(&usage.to_string());
    } else {
        let _ = usage.print();
    }
    Exit::BadInput
}

fn run(command: Command) -> Exit {
    use Command::{Compare, Export, Import, Report};
    // These commands read earlier results. If a write fails, that input was still good, so the exit
    // is `Incomplete`. For the other commands, a folder that cannot be written to is bad input.
    let reads_results = matches!(command, Report { .. } | Export(_) | Compare(_) | Import { .. });
    dispatch(command).unwrap_or_else(|fault| {
        terminal::print_fault(&fault);
        let is_incomplete = reads_results && fault.has_code(Fault::UNWRITABLE);
        if is_incomplete { Exit::Incomplete } else { Exit::BadInput }
    })
}

fn dispatch(command: Command) -> Result<Exit, Fault> {
    use Command::{Agent, NvmlReader, PowerAgent, Watchdog, Worker};
    let is_agent = matches!(command, Agent(_) | PowerAgent(_));
    // `Watchdog` kills a `command` device if its agent dies. `NvmlReader` reads a GPU's power.
    let is_child_of_agent = matches!(command, Worker | Watchdog | NvmlReader { .. });
    if !is_agent && !is_child_of_agent {
        signals::end_process_on_signal()?; // An agent handles signals, and ends its children.
    }
    match command {
        Command::Demo(arguments) => block_on(demo::run(arguments)),
        Command::Init(arguments) => init::run(arguments),
        Command::Bench(bench) => {
            let study = bench.study()?;
            block_on(StudyCommand::new(bench.lab, bench.output).run(study))
        }
        Command::Run(Run { study, dry_run, resume, lab, output }) => {
            block_on(StudyCommand { lab, output, dry_run, resume }.run(Study::read(&study)?))
        }
        Command::Export(arguments) => export::run(arguments),
        Command::Compare(arguments) => compare::run(&arguments),
        Command::Agent(agent) => block_on(serve::device_agent(agent)),
        Command::PowerAgent(agent) => block_on(serve::power_agent(agent)),
        Command::Inspect { model, json } => inspect::run(&model, json),
        Command::Install { names } => install::run(&names),
        Command::Report { dir, json } => measure::report_results(&Folder::open(&dir)?, json),
        Command::Import { dir, inferences, output } => {
            let (folder, _remove_on_drop_if_empty) = output_paths::chosen_or_new(output.output);
            let inferences_per_run = inferences.map(u64::from);
            let folder = wattrig_records::import::import(&dir, &folder, inferences_per_run)?;
            measure::report_results(&folder, output.json)
        }
        Command::Doctor(arguments) => block_on(doctor::run(arguments)),
        Command::Calibrate(arguments) => block_on(calibrate::run(arguments)),
        Command::Completions { shell } => Ok(shell::print_completions(shell)),
        Command::ManPages { folder } => shell::write_man_pages(&folder),
        // An `assignment` is the model and the device that the agent gives to this worker.
        Command::Worker => worker::run(|assignment| assignment.open()).map(|()| Exit::Success),
        Command::Watchdog => {
            worker::watchdog::run();
            Ok(Exit::Success)
        }
        Command::NvmlReader { library, card } => {
            wattrig_agent::power::nvml::run(&library, card.as_deref()).map(|()| Exit::Success)
        }
    }
}

/// Runs `command` on one thread. With more, each query would wait for another thread to wake up.
fn block_on(command: impl Future<Output = Result<Exit, Fault>>) -> Result<Exit, Fault> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let help = "raise this user's limit on open files";
    let runtime = runtime
        .map_err(|error| Fault::with_cause("cannot start the async runtime", &error, help))?;
    let outcome = runtime.block_on(command);
    // After Ctrl-C, do not wait for images that are still being decoded.
    runtime.shutdown_background();
    outcome
}
