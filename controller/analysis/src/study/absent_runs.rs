//! Reports a cell's planned runs that have no results. Each is missing, damaged or pending.

use wattrig_records::RunRecord;
use wattrig_types::Fault;

use crate::findings::{Finding, FindingCode};
use crate::notation::count_of;

const RESUME_HELP: &str =
    "`wattrig run --resume` measures a study's missing runs; without a study file, measure again";

#[derive(Default)]
pub(super) struct AbsentRuns {
    pub missing: Vec<Finding>, // A finding for each run that failed or did not finish.
    pub damaged: Vec<Fault>,   // What is wrong with each run whose files are damaged.
    pending: usize,            // The number of runs that a running study has not finished yet.
}

impl AbsentRuns {
    /// `attempt` is the record of the last attempt at the run, if there is such a record.
    pub fn add_unfinished(&mut self, attempt: Option<RunRecord>, is_study_running: bool) {
        match attempt.and_then(failure_finding) {
            Some(finding) => self.missing.push(finding),
            None if is_study_running => self.pending += 1,
            None => {
                let message = "the run did not finish";
                let finding = Finding::new(FindingCode::RunMissing, message, RESUME_HELP);
                self.missing.push(finding.affecting(&[])); // Here, `RunMissing` voids no metric.
            }
        }
    }

    /// Whether the device refused the cell's batch size. No later run of the cell is then tried.
    pub fn was_batch_refused(&self) -> bool {
        self.missing.last().is_some_and(|finding| finding.code == FindingCode::BatchRefused)
    }

    /// Returns one finding for each damaged run, so that every damaged file is named.
    pub fn damage_findings(&self) -> impl Iterator<Item = Finding> {
        self.damaged.iter().map(|damage| {
            let message = format!("a run is left out, since {damage}");
            Finding::new(FindingCode::RunDamaged, message, &damage.help)
        })
    }

    pub fn pending_finding(&self, repeats: usize) -> Option<Finding> {
        let ended = repeats - self.pending; // It includes the failed and the damaged runs.
        let message =
            format!("the study is still running: {ended} of {} ended", count_of(repeats, "run"));
        let help = "the metrics cover the runs so far: run `wattrig report` again later";
        (self.pending > 0).then(|| Finding::new(FindingCode::RunPending, message, help))
    }
}

fn failure_finding(attempt: RunRecord) -> Option<Finding> {
    let fault = attempt.failure?;
    if fault.is_batch_refused() {
        return Some(Finding::new(FindingCode::BatchRefused, fault.message, fault.help));
    }
    // The setbacks are the faults of the earlier attempts.
    let attempts = attempt.setbacks.len() + 1;
    let earlier = match attempt.setbacks.first() {
        None => String::new(),
        Some(first) if first.message == fault.message => format!(" ({attempts} attempts)"),
        Some(first) => format!("\n  The first of its {attempts} attempts: {first}"),
    };
    let message = format!("the run failed: {fault}{earlier}");
    Some(Finding::new(FindingCode::RunMissing, message, fault.help).affecting(&[]))
}
