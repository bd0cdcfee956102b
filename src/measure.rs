//! `wattrig run`, `bench` and `demo`, from their cells to their exit codes.

use std::path::{Path, PathBuf};

use tokio::signal::unix::{SignalKind, signal};
use wattrig_agent::device::is_plugged_in;
use wattrig_controller::{Agenda, Checked, Lab, Progress, Study};
use wattrig_results::Folder;
use wattrig_types::Fault;

use crate::arguments::Output;
use crate::dry_run::DryRun;
use crate::embedded::EmbeddedLab;
use crate::progress::Display;
use crate::{Exit, folders, terminal};

/// What the command line asks to be done with a study.
pub struct Task {
    pub lab: Option<PathBuf>,
    pub output: Output,
    pub dry_run: bool,
    pub resume: bool,
}

enum Ending {
    Measured,
    Listed(DryRun),
    /// Before anything was run.
    Refused(Vec<Fault>),
    Failed(Fault),
    Stopped(Exit),
}

impl Task {
    pub fn new(lab: Option<PathBuf>, output: Output) -> Self {
        Self { lab, output, dry_run: false, resume: false }
    }

    pub async fn run(self, study: Study) -> Result<Exit, Fault> {
        let newest = || folders::newest(study.name().filter(|_| self.resume)?);
        let output = self.output.output.clone().or_else(newest).unwrap_or_else(folders::fresh);
        let resumes = self.resume && Folder::open(&output).is_ok();
        let (is_file, shown) = (study.name().is_some(), output.display());
        if !resumes {
            Folder::check_free(&output).map_err(Fault::from).map_err(|fault| match is_file {
                true => Fault { help: format!("{}, or go on with --resume", fault.help), ..fault },
                false => fault,
            })?;
        }
        let lab = self.lab.as_deref().map(Lab::read).transpose()?.unwrap_or_default();

        let (progress, display) = Display::start();
        let ending = tokio::select! {
            biased;
            exit = stop_signal() => exit.map_or_else(Ending::Failed, Ending::Stopped),
            ending = self.measure(study, lab, &output, resumes, &progress) => ending,
        };
        display.finish();
        match (ending, Folder::open(&output)) {
            (Ending::Measured, folder) => conclude(&folder?, self.output.json),
            (Ending::Listed(dry_run), _) => Ok(dry_run.print(self.output.json)),
            (Ending::Refused(faults), _) => {
                faults.iter().for_each(terminal::print_fault);
                Ok(Exit::BadInput)
            }
            (Ending::Stopped(exit), folder) => {
                let kept = folder
                    .map(|_| format!("; `wattrig report {shown}` shows the runs that finished"));
                let go_on = kept
                    .as_ref()
                    .ok()
                    .filter(|_| is_file)
                    .map(|_| ", and the same command with --resume makes the rest");
                terminal::note(&format!(
                    "stopped{}{}",
                    kept.as_deref().unwrap_or_default(),
                    go_on.unwrap_or_default()
                ));
                Ok(exit)
            }
            (Ending::Failed(fault), Ok(_)) => {
                terminal::print_fault(&fault);
                Ok(Exit::RunMissing)
            }
            (Ending::Failed(fault), Err(_)) => Err(fault),
        }
    }

    async fn measure(
        &self,
        mut study: Study,
        mut lab: Lab,
        output: &Path,
        resumes: bool,
        progress: &Progress,
    ) -> Ending {
        study.choose_devices(&lab, is_plugged_in, |name| EmbeddedLab::can_supply(name, &lab)).await;
        let _agents = match EmbeddedLab::complete(&mut lab, study.targets()) {
            Ok(agents) => agents,
            Err(fault) => return Ending::Refused(vec![fault]),
        };
        let Checked { cells, varied, agenda } = study.check(&lab, progress).await;
        let (agenda, faults) = match agenda {
            Ok(mut agenda) => {
                let ready = self.make_ready(&mut agenda, resumes.then_some(output), progress).await;
                (Some(agenda), ready.err().unwrap_or_default())
            }
            Err(faults) => (None, faults),
        };
        match agenda {
            agenda if self.dry_run => Ending::Listed(DryRun::new(cells, varied, agenda, faults)),
            Some(agenda) if faults.is_empty() => agenda
                .perform(output, progress)
                .await
                .map_or_else(Ending::Failed, |()| Ending::Measured),
            _ => Ending::Refused(faults),
        }
    }

    /// A command line's few runs find their own faults soon enough.
    async fn make_ready(
        &self,
        agenda: &mut Agenda,
        resumed: Option<&Path>,
        progress: &Progress,
    ) -> Result<(), Vec<Fault>> {
        if let Some(folder) = resumed {
            agenda.resume(folder, progress).map_err(|fault| vec![fault])?;
        }
        if agenda.is_of_file() {
            agenda.check_lab().await?;
            if !self.dry_run {
                agenda.check_loading(progress).await?;
            }
        }
        Ok(())
    }
}

/// Derives a folder's results and prints them.
pub fn conclude(folder: &Folder, json: bool) -> Result<Exit, Fault> {
    let results = wattrig_results::derive(folder)?;
    if json {
        terminal::print(&results.to_json());
        terminal::print_findings_aside(&results);
    } else {
        terminal::print_summary(&results, folder);
    }
    Ok(match (results.lacks_a_run(), results.is_valid()) {
        (true, _) => Exit::RunMissing,
        (false, false) => Exit::Invalid,
        (false, true) => Exit::Success,
    })
}

/// Ends at Ctrl-C or SIGTERM.
pub async fn stop_signal() -> Result<Exit, Fault> {
    let listen = |kind| {
        let help = "raise this user's limit on open files";
        signal(kind).map_err(|error| Fault::caused("cannot listen for signals", &error, help))
    };
    let (mut interrupt, mut terminate) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    tokio::select! {
        _ = interrupt.recv() => Ok(Exit::Interrupted),
        _ = terminate.recv() => Ok(Exit::Terminated),
    }
}
