//! Plans and runs a study, and prints its results. `wattrig run`, `bench` and `demo` all use it.

use std::path::Path;

use wattrig_agent::device::is_plugged_in;
use wattrig_controller::{CheckReport, Lab, LocalDeviceChecks, Planner, Progress, Schedule, Study};
use wattrig_records::Folder;
use wattrig_sut::Cpu;
use wattrig_types::Fault;

use crate::arguments::{LabChoice, Output};
use crate::dry_run::DryRun;
use crate::exit::Exit;
use crate::progress::ProgressThread;
use crate::terminal::Stream;
use crate::{embedded, output_paths, signals, summary, terminal};

/// The command line's options for running a study.
pub struct StudyCommand {
    pub lab: LabChoice,
    pub output: Output,
    pub dry_run: bool,
    pub resume: bool,
}

enum Outcome {
    Measured,
    DryRun(DryRun),
    /// The study was refused before any run began.
    Refused(Vec<Fault>),
    Failed(Fault),
    Stopped(Exit), // By Ctrl-C or SIGTERM.
}

impl StudyCommand {
    pub fn new(lab: LabChoice, output: Output) -> Self {
        Self { lab, output, dry_run: false, resume: false }
    }

    pub async fn run(self, study: Study) -> Result<Exit, Fault> {
        let lab = open_lab(self.lab.file.as_deref()).await?;
        self.run_in_lab(lab, study).await
    }

    pub async fn run_in_lab(self, lab: Lab, study: Study) -> Result<Exit, Fault> {
        let mut chosen_folder = self.output.output.clone();
        if self.resume && chosen_folder.is_none() {
            chosen_folder = study.name().and_then(output_paths::newest_of_study);
        }
        let (output, _remove_on_drop_if_empty) = output_paths::chosen_or_new(chosen_folder);
        let resumes = self.resume && Folder::open(&output).is_ok();
        let is_study_file = study.name().is_some(); // Only a study from a file has a name.
        if !resumes && let Err(mut fault) = Folder::check_no_results(&output).map_err(Fault::from) {
            if is_study_file {
                fault.help += ", or continue that study with --resume";
            }
            return Err(fault);
        }

        let report_command = format!("`wattrig report {}`", output.display());
        let mut stop_message = format!("stopped; {report_command} shows the runs that finished");
        if is_study_file {
            stop_message += ", and the same command with --resume makes the remaining runs";
        }
        signals::set_stop_message(output.clone(), stop_message.clone());

        let (progress, display) = ProgressThread::start();
        let measuring = self.measure(study, lab, &output, resumes, &progress);
        let outcome = signals::unless_stopped(measuring).await.unwrap_or_else(Outcome::Stopped);
        display.finish();
        match (outcome, Folder::open(&output)) {
            (Outcome::Measured, folder) => {
                report_results(&folder?, self.output.json).or_else(|mut fault| {
                    fault.help += &format!(". Then {report_command} gives the results");
                    terminal::print_fault(&fault);
                    Ok(Exit::Incomplete)
                })
            }
            (Outcome::DryRun(dry_run), _) => Ok(dry_run.print(self.output.json)),
            (Outcome::Refused(faults), _) => {
                faults.iter().for_each(terminal::print_fault);
                Ok(Exit::BadInput)
            }
            (Outcome::Stopped(exit), _) => {
                signals::print_stop_message();
                Ok(exit)
            }
            (Outcome::Failed(fault), Ok(_)) => {
                terminal::print_fault(&fault);
                terminal::note(&stop_message);
                Ok(Exit::Incomplete)
            }
            (Outcome::Failed(fault), Err(_)) => Err(fault),
        }
    }

    async fn measure(
        &self,
        study: Study,
        mut lab: Lab,
        output: &Path,
        resumes: bool,
        progress: &Progress,
    ) -> Outcome {
        let host = LocalDeviceChecks {
            has_stick: is_plugged_in,
            why_cpu_cannot_load: Cpu::why_cannot_load,
        };
        let mut planner = Planner::new(study);
        planner
            .choose_default_devices(
                &lab,
                host,
                |name| embedded::check_available(name, &lab),
                progress,
            )
            .await;
        let _agents = match embedded::add_devices_not_in_lab(&mut lab, planner.device_lists()) {
            Ok(agents) => agents,
            Err(fault) => return Outcome::Refused(vec![fault]),
        };
        let CheckReport { cells, varied: varied_keys, plan } = planner.check(&lab, progress).await;
        let (schedule, faults) = match plan {
            Ok(plan) => {
                let mut schedule = Schedule::of_study(plan, &lab);
                let ready = self.prepare(&mut schedule, resumes.then_some(output), progress).await;
                (Some(schedule), ready.err().unwrap_or_default())
            }
            Err(faults) => (None, faults),
        };
        match schedule {
            _ if self.dry_run => Outcome::DryRun(DryRun::new(cells, varied_keys, schedule, faults)),
            Some(schedule) if faults.is_empty() => {
                let performed = schedule.perform(output, progress).await;
                performed.map_or_else(Outcome::Failed, |()| Outcome::Measured)
            }
            _ => Outcome::Refused(faults),
        }
    }

    /// Leases the devices for `schedule`, the runs to make, except in a dry run. `--wait` waits for
    /// other controllers. For a study file it also checks that the sensors work and that each model
    /// loads. `bench` skips those checks, because its few runs reveal any fault just as quickly.
    async fn prepare(
        &self,
        schedule: &mut Schedule,
        folder_to_resume: Option<&Path>,
        progress: &Progress,
    ) -> Result<(), Vec<Fault>> {
        if let Some(folder) = folder_to_resume {
            schedule.resume(folder, progress).map_err(|fault| vec![fault])?;
        }
        if schedule.is_from_study_file() {
            schedule.check_lab().await?;
        }
        if !self.dry_run {
            schedule.lease(self.lab.wait, progress).await.map_err(|fault| vec![fault])?;
            if schedule.is_from_study_file() {
                schedule.check_loading(progress).await?;
            }
        }
        Ok(())
    }
}

/// Without a file the lab is empty, and wattrig starts agents on this machine for every device.
pub async fn open_lab(file: Option<&Path>) -> Result<Lab, Fault> {
    match file {
        Some(file) => Lab::open(file).await,
        None => Ok(Lab::default()),
    }
}

/// Writes a folder's results and report, prints the results, and returns the exit code.
pub fn report_results(folder: &Folder, json: bool) -> Result<Exit, Fault> {
    let results = wattrig_report::derive(folder)?;
    if json {
        terminal::print(&results.to_json());
        summary::print_findings(&results, Stream::Stderr);
    } else {
        summary::print_summary(&results, folder);
    }
    Ok(match (results.lacks_a_run(), results.is_valid()) {
        (true, _) => Exit::Incomplete,
        (false, false) => Exit::Invalid,
        (false, true) => Exit::Success,
    })
}
