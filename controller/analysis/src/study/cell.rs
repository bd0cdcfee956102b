//! Combines the runs of one cell into the cell's metrics and findings.

use itertools::Itertools;
use wattrig_records::import::ImportedPower;
use wattrig_records::{CellRecord, Folder, FolderError, RunRecord, StudyRecord};

use super::absent_runs::AbsentRuns;
use super::conditions::void_if_runs_differ;
use super::observer::PassObserver;
use super::run::{AnalysedRun, analyse_run};
use crate::findings::{Finding, merge_findings_of_runs, merge_similar_findings};
use crate::metrics::{combine_budgets, combine_runs};
use crate::performance::usage::{self, DeviceUsage};
use crate::performance::{peak, steadiness, warnings};
use crate::power;
use crate::results::Cell;

/// A cell's results, with the records that describe how it was measured.
pub struct AnalysedCell {
    pub cell: Cell,
    /// The record of the cell's first finished run. An imported cell has none.
    pub record: Option<RunRecord>,
    pub imported_power: Option<ImportedPower>,
}

pub(super) struct StoredStudy<'a> {
    pub folder: &'a Folder,
    pub record: &'a StudyRecord,
    pub is_running: bool, // A controller is still measuring the study.
}

#[derive(Default)]
struct CellBuilder {
    cell: Cell,
    records: Vec<RunRecord>,
    /// Each device's samples, calls and busy time, for each run that has a performance pass.
    usages: Vec<Vec<DeviceUsage>>,
    /// The planned runs that give no results, because they are damaged, failed or not made yet.
    absent: AbsentRuns,
}

pub(super) fn analyse_cell(
    study: &StoredStudy,
    planned: &CellRecord,
    observer: &mut dyn PassObserver, // Receives the details of each pass, such as its answers.
) -> Result<AnalysedCell, FolderError> {
    let folder = study.folder;
    let mut builder = CellBuilder { cell: Cell::planned(planned), ..CellBuilder::default() };
    for repeat in 0..planned.repeats {
        let finished = folder.read_intact_run(study.record, planned.index, repeat).transpose();
        match finished.map(|record| analyse_run(folder, record?, observer)) {
            Some(Ok(run)) => builder.add_run(run),
            Some(Err(error)) => builder.absent.damaged.push(folder.fault_if_read_error(error)?),
            None => {
                let last_attempt = folder.failed_run(planned.index, repeat);
                builder.absent.add_unfinished(last_attempt, study.is_running);
                if builder.absent.was_batch_refused() {
                    break; // The device refused the batch size, so no later run was tried.
                }
            }
        }
    }
    Ok(builder.finish(planned.repeats))
}

impl CellBuilder {
    fn add_run(&mut self, AnalysedRun { record, mut run, usage }: AnalysedRun) {
        let cell = &mut self.cell;
        if let Some(rate) = warnings::automatic_query_rate(&record) {
            cell.params.insert("target_qps".into(), rate.into()); // wattrig chose this rate.
        }
        if self.records.is_empty() {
            // If an answerer made the accuracy pass, its data is described instead of the target's.
            cell.describe_data(record.for_accuracy_pass().data);
        }
        // A cell shows the lowest load that the peak searches of its runs found.
        if cell.per_run.is_empty() || peak::found_lower_load(&cell.params, &record) {
            peak::set_found_load(&mut cell.params, &record);
        }
        peak::set_found_load(&mut run.peak_params, &record); // The run keeps its own load too.
        cell.per_subset.append(&mut run.per_subset); // The scores on random parts of the data.
        cell.simulated |= record.simulated;
        cell.per_run.push(run);
        self.usages.extend(usage);
        self.records.push(record);
    }

    /// `repeats` is the number of runs that were planned.
    fn finish(self, repeats: usize) -> AnalysedCell {
        let Self { mut cell, records, usages, absent } = self;
        cell.budgets = combine_budgets(cell.per_run.iter().map(|run| &run.budgets));
        cell.metrics = combine_runs(cell.per_run.iter().map(|run| &run.metrics), &cell.budgets);
        if cell.main_score().is_none() {
            cell.per_subset.clear();
        }
        cell.per_sensor = power::sensors_over_runs(&cell.per_run);
        cell.power_scope = records.first().and_then(power::scope);
        let changed_conditions_finding = void_if_runs_differ(&records, &mut cell);
        if let Some(record) = records.first() {
            cell.per_device = usage::over_runs(&cell, record, &usages);
        }

        let per_finished_run =
            cell.per_run.iter().map(|run| merge_similar_findings(&run.findings)).collect_vec();
        let per_failed_run = absent.missing.chunks(1); // One finding per failed or unfinished run.
        let per_run = per_failed_run.chain(per_finished_run.iter().map(Vec::as_slice));
        cell.findings = absent.damage_findings().collect();
        cell.findings.extend(merge_findings_of_runs(per_run, repeats));
        cell.findings.extend(absent.pending_finding(repeats));
        cell.findings.extend(changed_conditions_finding);
        cell.findings.extend(peak::check_peak_loads_agree(&records));
        cell.findings.extend(steadiness::check_for_outlier(&cell));
        cell.findings.extend(steadiness::check_enough_queries_for_percentiles(&cell));
        cell.valid = !cell.findings.iter().any(Finding::is_invalid);
        AnalysedCell { cell, record: records.into_iter().next(), imported_power: None }
    }
}
