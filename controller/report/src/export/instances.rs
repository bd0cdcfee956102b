//! Makes the data set with a row for each input ("instance") of each cell: the input's mean times
//! over all the cell's runs, and whether its answer was right. In the data set, an "asset" is one
//! model on one target, and a "hyperparameter" is a study key.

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
    for cell in asset.cells.iter().map(|one| &one.cell).filter(|cell| cell.imported.is_none()) {
        instances.extend(InputMeans::of_cell(cell, folder)?);
        rows.resize(instances.len(), (cell, &cell.per_run[0])); // One entry for each new instance.
    }
    let mut table = Table::default();
    let names = instances.iter().map(|one| one.file.clone().map_or(one.index.into(), Value::from));
    table.add("input_instance", Role::Label, names);
    asset.add_hyperparameters(&mut table, &rows);
    for name in METRICS {
        let means = rows.iter().zip(&instances).map(|((cell, _), input)| input.mean(cell, name));
        table.add(name, Role::Metric, means);
    }
    Ok(table)
}
