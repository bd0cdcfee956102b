//! `wattrig run`, `bench` and `demo`, from their cells to their exit codes.

use std::path::Path;

use wattrig_agent::device::is_plugged_in;
use wattrig_controller::{CheckReport, Lab, Planner, Progress, Schedule, Study, ThisHost};
use wattrig_records::Folder;
use wattrig_sut::Cpu;
use wattrig_types::Fault;

use crate::arguments::{LabChoice, Output};
use crate::dry_run::DryRun;
use crate::progress::Display;
use crate::terminal::Stream;
use crate::{Exit, embedded, folders, signals, summary, terminal};

/// What the command line asks to be done with a study.
pub struct Task {
    pub lab: LabChoice,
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
    pub fn new(lab: LabChoice, output: Output) -> Self {
        Self { lab, output, dry_run: false, resume: false }
    }

    pub async fn run(self, study: Study) -> Result<Exit, Fault> {
        let lab = open_lab(self.lab.file.as_deref()).await?;
        self.run_in(lab, study).await
    }

    pub async fn run_in(self, lab: Lab, study: Study) -> Result<Exit, Fault> {
        let newest = || folders::newest(study.name().filter(|_| self.resume)?);
        let (output, _reserved) = folders::or_fresh(self.output.output.clone().or_else(newest));
        let resumes = self.resume && Folder::open(&output).is_ok();
        let (is_file, shown) = (study.name().is_some(), output.display());
        if !resumes {
            Folder::check_free(&output).map_err(Fault::from).map_err(|fault| match is_file {
                true => Fault { help: format!("{}, or go on with --resume", fault.help), ..fault },
                false => fault,
            })?;
        }

        let go_on =
            if is_file { ", and the same command with --resume makes the rest" } else { "" };
        let way_on =
            format!("stopped; `wattrig report {shown}` shows the runs that finished{go_on}");
        signals::set_farewell({
            let output = output.clone();
            let way_on = way_on.clone();
            move || Folder::open(&output).is_ok().then(|| way_on.clone())
        });

        let (progress, display) = Display::start();
        let ending = tokio::select! {
            biased;
            exit = signals::stopped() => Ending::Stopped(exit),
            ending = self.measure(study, lab, &output, resumes, &progress) => ending,
        };
        display.finish();
        match (ending, Folder::open(&output)) {
            (Ending::Measured, folder) => {
                Ok(conclude(&folder?, self.output.json).unwrap_or_else(|mut fault| {
                    fault.help += &format!(". Then `wattrig report {shown}` gives the figures");
                    terminal::print_fault(&fault);
                    Exit::Incomplete
                }))
            }
            (Ending::Listed(dry_run), _) => Ok(dry_run.print(self.output.json)),
            (Ending::Refused(faults), _) => {
                faults.iter().for_each(terminal::print_fault);
                Ok(Exit::BadInput)
            }
            (Ending::Stopped(exit), _) => {
                signals::say_farewell();
                Ok(exit)
            }
            (Ending::Failed(fault), Ok(_)) => {
                terminal::print_fault(&fault);
                terminal::note(&way_on);
                Ok(Exit::Incomplete)
            }
            (Ending::Failed(fault), Err(_)) => Err(fault),
        }
    }

    async fn measure(
        &self,
        study: Study,
        mut lab: Lab,
        output: &Path,
        resumes: bool,
        progress: &Progress,
    ) -> Ending {
        let host = ThisHost { has_stick: is_plugged_in, cpu_refusal: Cpu::refusal };
        let mut planner = Planner::new(study);
        planner.choose_devices(&lab, host, |name| embedded::can_supply(name, &lab), progress).await;
        let _agents = match embedded::complete(&mut lab, planner.targets()) {
            Ok(agents) => agents,
            Err(fault) => return Ending::Refused(vec![fault]),
        };
        let CheckReport { cells, varied, plan } = planner.check(&lab, progress).await;
        let (schedule, faults) = match plan {
            Ok(plan) => {
                let mut schedule = Schedule::of_study(plan, &lab);
                let ready =
                    self.make_ready(&mut schedule, resumes.then_some(output), progress).await;
                (Some(schedule), ready.err().unwrap_or_default())
            }
            Err(faults) => (None, faults),
        };
        match schedule {
            schedule if self.dry_run => {
                Ending::Listed(DryRun::new(cells, varied, schedule, faults))
            }
            Some(schedule) if faults.is_empty() => schedule
                .perform(output, progress)
                .await
                .map_or_else(Ending::Failed, |()| Ending::Measured),
            _ => Ending::Refused(faults),
        }
    }

    /// A command line's few runs find their own faults soon enough.
    async fn make_ready(
        &self,
        schedule: &mut Schedule,
        resumed: Option<&Path>,
        progress: &Progress,
    ) -> Result<(), Vec<Fault>> {
        if let Some(folder) = resumed {
            schedule.resume(folder, progress).map_err(|fault| vec![fault])?;
        }
        if schedule.is_of_file() {
            schedule.check_lab().await?;
        }
        if !self.dry_run {
            schedule.lease(self.lab.wait, progress).await.map_err(|fault| vec![fault])?;
            if schedule.is_of_file() {
                schedule.check_loading(progress).await?;
            }
        }
        Ok(())
    }
}

/// With no file it is empty, and the embedded lab supplies every device.
pub async fn open_lab(file: Option<&Path>) -> Result<Lab, Fault> {
    match file {
        Some(file) => Lab::open(file).await,
        None => Ok(Lab::default()),
    }
}

/// Derives a folder's results and prints them.
pub fn conclude(folder: &Folder, json: bool) -> Result<Exit, Fault> {
    let results = wattrig_report::derive(folder)?;
    if json {
        terminal::print(&results.to_json());
        summary::print_findings(&results, Stream::Error);
    } else {
        summary::print_summary(&results, folder);
    }
    Ok(match (results.lacks_a_run(), results.is_valid()) {
        (true, _) => Exit::Incomplete,
        (false, false) => Exit::Invalid,
        (false, true) => Exit::Success,
    })
}
