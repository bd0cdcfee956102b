//! Makes the data set with a row for each input ("instance") of each cell: the input's mean times
//! over all the cell's runs, and whether its answer was right.

use std::collections::BTreeMap;

use serde_json::Value;
use wattrig_analysis::accuracy::{Predictions, top_k_hits};
use wattrig_analysis::metrics::MetricName;
use wattrig_analysis::pass::Pass;
use wattrig_analysis::results::Cell;
use wattrig_records::{ACCURACY, Folder, FolderError, SampleRow, Scoring};

use super::assets::Asset;
use super::table::{Role, Table};

const METRICS: [MetricName; 5] = [
    MetricName::LatencyMeanNs,
    MetricName::DeviceMeanNs,
    MetricName::PreprocessMeanNs,
    MetricName::Top1,
    MetricName::Top5,
];

struct Instance {
    /// The input's file name, or else its index.
    name: Value,
    /// Each metric's sum and count.
    sums: BTreeMap<MetricName, (f64, f64)>,
}

/// A cell's inputs, keyed by their index in the data.
#[derive(Default)]
struct Instances(BTreeMap<u32, Instance>);

pub(super) fn table(asset: &Asset, folder: &Folder) -> Result<Table, FolderError> {
    let mut rows = Vec::new();
    let mut instances = Vec::new();
    for cell in asset.cells.iter().map(|one| &one.cell).filter(|cell| cell.imported.is_none()) {
        instances.extend(Instances::read(cell, folder)?.0.into_values());
        rows.resize(instances.len(), (cell, &cell.per_run[0]));
    }
    let mut table = Table::default();
    table.add("input_instance", Role::Label, instances.iter().map(|one| one.name.clone()));
    asset.add_hyperparameters(&mut table, &rows);
    for name in METRICS {
        // A metric that is void for a cell is void for each of the cell's inputs.
        let means = rows.iter().zip(&instances).map(|((cell, _), instance)| {
            cell.value(name).and(instance.sums.get(&name)).map(|(sum, count)| sum / count)
        });
        table.add(name, Role::Metric, means);
    }
    Ok(table)
}

impl Instances {
    fn read(cell: &Cell, folder: &Folder) -> Result<Self, FolderError> {
        let mut inputs = Self::default();
        for run in &cell.per_run {
            let Some(record) = folder.run(cell.index, run.repeat)? else { continue };
            let path = folder.run_path(cell.index, run.repeat);
            if record.performance.is_some() {
                let pass = Pass::read(&path, &record)?;
                inputs.add_samples(&pass.samples);
                for answer in pass.query_log.rows() {
                    let (from, to) = answer.invoke_span();
                    let latency = answer.completed_ns - answer.scheduled_ns;
                    inputs.add(answer.sample_index, MetricName::LatencyMeanNs, latency);
                    inputs.add(answer.sample_index, MetricName::DeviceMeanNs, to - from);
                }
            }
            if record.accuracy.is_some() {
                let path = path.join(ACCURACY);
                let record = record.for_accuracy_pass();
                let pass = Pass::read(&path, &record)?;
                inputs.add_samples(&pass.samples);
                if let Some(scoring @ Scoring::Classification(task)) = &record.data.scoring {
                    for one in Predictions::read(scoring, &path)?.all {
                        for (name, hit) in top_k_hits(task, &one) {
                            inputs.add(one.sample.sample_index, name, hit.into());
                        }
                    }
                }
            }
        }
        Ok(inputs)
    }

    fn add_samples(&mut self, samples: &[SampleRow]) {
        for SampleRow { sample_index, file, preprocess_ns, .. } in samples {
            let name = file.clone().map_or((*sample_index).into(), Value::from);
            self.0.entry(*sample_index).or_insert(Instance { name, sums: BTreeMap::new() });
            if let Some(time) = *preprocess_ns {
                self.add(*sample_index, MetricName::PreprocessMeanNs, time);
            }
        }
    }

    fn add(&mut self, index: u32, name: MetricName, value: i64) {
        let instance = self.0.get_mut(&index).expect("a pass lists each sample that it ran");
        let (sum, count) = instance.sums.entry(name).or_default();
        *sum += value as f64;
        *count += 1.0;
    }
}
