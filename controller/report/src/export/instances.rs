//! Exports a table with a row for each sample of each cell: the sample's mean times over all the
//! cell's runs, and whether its answer was right. The export calls a sample an "input instance",
//! one model on one target an "asset", and a study key a "hyperparameter".

use serde_json::Value;
use wattrig_analysis::breakdown::InputMeans;
use wattrig_analysis::metrics::MetricName;
use wattrig_records::{Folder, FolderError};

use super::assets::Asset;
use super::table::{Role, Table};

const METRICS: [MetricName; 5] = [
    MetricName::LatencyMeanNs,
    MetricName::DeviceMeanNs,
    MetricName::PreprocessMeanNs,
    MetricName::Top1,
    MetricName::Top5,
];

pub(super) fn table(asset: &Asset, folder: &Folder) -> Result<Table, FolderError> {
    let mut rows = Vec::new();
    let mut instances = Vec::new();
    // A cell that was imported from another tool's files is left out.
    for cell in asset.cells.iter().map(|one| &one.cell).filter(|cell| cell.imported.is_none()) {
        instances.extend(InputMeans::of_cell(cell, folder)?);
        // Each new instance gets a row. Its hyperparameters come from the cell's first run.
        rows.resize(instances.len(), (cell, &cell.per_run[0]));
    }
    let mut table = Table::default();
    let names = instances.iter().map(|one| one.file.clone().map_or(one.index.into(), Value::from));
    table.add("input_instance", Role::Description, names); // A file, or an index in the data.
    asset.add_hyperparameters(&mut table, &rows);
    for name in METRICS {
        let means = rows.iter().zip(&instances).map(|((cell, _), input)| input.mean(cell, name));
        table.add(name, Role::Metric, means);
    }
    Ok(table)
}
