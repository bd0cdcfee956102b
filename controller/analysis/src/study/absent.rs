//! The planned runs that a cell's figures are without, and why.

use wattrig_records::RunRecord;
use wattrig_types::Fault;

use crate::findings::{Finding, FindingCode};
use crate::notation::counted;

const RESUME: &str =
    "`wattrig run --resume` makes the runs that a study lacks; otherwise run it again";

#[derive(Default)]
pub(super) struct AbsentRuns {
    /// A finding for each run that failed or did not finish.
    pub missing: Vec<Finding>,
    damaged: Vec<Fault>,
    /// The runs that a controller has yet to make.
    pending: usize,
}

impl AbsentRuns {
    /// `attempt` is the run's last, if that left a record.
    pub fn add_unfinished(&mut self, attempt: Option<RunRecord>, is_running: bool) {
        match attempt.and_then(failed) {
            Some(finding) => self.missing.push(finding),
            None if is_running => self.pending += 1,
            None => {
                let message = "the run did not finish";
                self.missing
                    .push(Finding::new(FindingCode::RunMissing, message, RESUME).only_metrics(&[]));
            }
        }
    }

    pub fn add_damaged(&mut self, damage: Fault) {
        self.damaged.push(damage);
    }

    /// A batch that is refused ends the cell.
    pub fn ends_cell(&self) -> bool {
        self.missing.last().is_some_and(|finding| finding.code == FindingCode::BatchRefused)
    }

    /// Each damaged file has one of its own, so that all are named.
    pub fn damage_findings(&self) -> impl Iterator<Item = Finding> {
        self.damaged.iter().map(|damage| {
            let message = format!("a run is left out, since {damage}");
            Finding::new(FindingCode::RunDamaged, message, &damage.help)
        })
    }

    pub fn pending_finding(&self, repeats: usize) -> Option<Finding> {
        let made = repeats - self.pending;
        let message =
            format!("the study is still running, with {made} of {} made", counted(repeats, "run"));
        let help = "the figures are those so far: `wattrig report` gives them again later";
        (self.pending > 0).then(|| Finding::new(FindingCode::RunPending, message, help))
    }
}

fn failed(attempt: RunRecord) -> Option<Finding> {
    let fault = attempt.failure?;
    if fault.is_batch_refused() {
        return Some(Finding::new(FindingCode::BatchRefused, fault.message, fault.help));
    }
    let attempts = attempt.setbacks.len() + 1;
    let earlier = match attempt.setbacks.first() {
        None => String::new(),
        Some(first) if first.message == fault.message => format!(" ({attempts} attempts)"),
        Some(first) => format!("\n  The first of its {attempts} attempts: {first}"),
    };
    let message = format!("the run failed: {fault}{earlier}");
    Some(Finding::new(FindingCode::RunMissing, message, fault.help).only_metrics(&[]))
}
