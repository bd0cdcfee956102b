//! Writes all the files of a results folder that are derived from its raw records.

use std::path::Path;

use wattrig_analysis::accuracy::Predictions;
use wattrig_analysis::metrics::MetricName;
use wattrig_analysis::pass::Pass;
use wattrig_analysis::results::Results;
use wattrig_analysis::study::{Analysis, PassObserver, PerformancePass};
use wattrig_loadgen::Mode;
use wattrig_records::layout::DATASET_FOLDER;
use wattrig_records::{Folder, FolderError, RunRecord, files};

use crate::html::{self, CellCharts};
use crate::{export, mlperf_logs, predictions};

/// Writes `results.json`, `report.html`, the figures, the exported tables and the MLPerf logs.
pub fn derive(folder: &Folder) -> Result<Results, FolderError> {
    let _lock = folder.lock_derived_files();
    let study = folder.study()?;
    // The analysis below skips the trials of peak searches, so their logs are written here.
    for cell in study.cells.iter().filter(|cell| cell.imported.is_none()) {
        for repeat in 0..cell.repeats {
            mlperf_logs::write_for_trials(&folder.run_path(cell.index, repeat))?;
        }
    }
    let mut writer = PassWriter { charts: CellCharts::new(study.cells.len()) };
    let analysis =
        Analysis::with_observer(folder, study, &mut writer)?.with_paired_accuracy(folder)?;
    html::write(&analysis, writer.charts, folder)?;
    export::write_exported_results(&analysis, &folder.path().join(DATASET_FOLDER))?;
    let results = analysis.into_results();
    files::write(&folder.results_path(), results.to_json().as_bytes())?;
    Ok(results)
}

/// Writes the derived files of each pass, and collects the data for the report's charts.
struct PassWriter {
    charts: CellCharts,
}

impl PassObserver for PassWriter {
    fn predictions(&mut self, predictions: &Predictions, folder: &Path) -> Result<(), FolderError> {
        predictions::write(predictions, folder)
    }

    fn accuracy_pass(
        &mut self,
        record: &RunRecord,
        pass: &Pass,
        folder: &Path,
    ) -> Result<(), FolderError> {
        mlperf_logs::write(record, Mode::Accuracy, pass, folder)
    }

    fn performance_pass(&mut self, analysed: &PerformancePass) -> Result<(), FolderError> {
        let PerformancePass { record, pass, folder, run: run_results, power } = *analysed;
        mlperf_logs::write(record, Mode::Performance, pass, folder)?;
        let has_power = run_results.value(MetricName::PowerAvgW).is_some(); // Measured, not void.
        mlperf_logs::write_power(record, pass, has_power.then_some(power), folder)?;
        self.charts.add_run(analysed);
        Ok(())
    }
}
