//! Averages the times and the accuracy of each sample, over all the runs of a cell.
//! Here an *input* is a sample of the data set, and not one of a model's input tensors.

use std::collections::BTreeMap;

use wattrig_records::{ACCURACY_FOLDER, Folder, FolderError, SampleRow, Scoring};

use crate::accuracy::{Predictions, top_k_hits};
use crate::metrics::MetricName;
use crate::pass::Pass;
use crate::results::Cell;

pub struct InputMeans {
    pub index: u32, // The input's position in the data.
    pub file: Option<String>,
    /// For each metric, the sum of this input's values, and the number of those values.
    sums: BTreeMap<MetricName, (f64, f64)>,
}

/// A cell's inputs, by their position in the data.
type Inputs = BTreeMap<u32, InputMeans>;

impl InputMeans {
    pub fn of_cell(cell: &Cell, folder: &Folder) -> Result<Vec<Self>, FolderError> {
        let mut inputs = Inputs::new();
        for run in &cell.per_run {
            let Some(record) = folder.run(cell.index, run.repeat)? else { continue };
            let path = folder.run_path(cell.index, run.repeat);
            if record.performance.is_some() {
                let pass = Pass::read(&path, &record)?;
                add_samples(&mut inputs, &pass.samples);
                for row in pass.query_log.rows() {
                    let (from, to) = row.invoke_span(); // The whole call, even for a batch.
                    let latency = row.completed_ns - row.scheduled_ns;
                    add(&mut inputs, row.sample_index, MetricName::LatencyMeanNs, latency);
                    add(&mut inputs, row.sample_index, MetricName::DeviceMeanNs, to - from);
                }
            }
            if record.accuracy.is_some() {
                let path = path.join(ACCURACY_FOLDER);
                let record = record.for_accuracy_pass(); // Any answerer replaces the target.
                add_samples(&mut inputs, &Pass::read(&path, &record)?.samples);
                if let Some(scoring @ Scoring::Classification(spec)) = &record.data.scoring {
                    for prediction in Predictions::read(scoring, &path)?.all {
                        for (name, hit) in top_k_hits(spec, &prediction) {
                            add(&mut inputs, prediction.sample.sample_index, name, hit.into());
                        }
                    }
                }
            }
        }
        Ok(inputs.into_values().collect())
    }

    /// Returns this input's mean of the metric `name`, or `None` if that metric is void for `cell`.
    pub fn mean(&self, cell: &Cell, name: MetricName) -> Option<f64> {
        cell.value(name).and(self.sums.get(&name)).map(|(sum, count)| sum / count)
    }
}

fn add_samples(inputs: &mut Inputs, samples: &[SampleRow]) {
    for SampleRow { sample_index, file, preprocess_ns, .. } in samples {
        let input = InputMeans { index: *sample_index, file: file.clone(), sums: BTreeMap::new() };
        inputs.entry(*sample_index).or_insert(input);
        if let Some(time) = *preprocess_ns {
            add(inputs, *sample_index, MetricName::PreprocessMeanNs, time);
        }
    }
}

fn add(inputs: &mut Inputs, index: u32, name: MetricName, value: i64) {
    let input = inputs.get_mut(&index).expect("a pass lists each sample that it ran");
    let (sum, count) = input.sums.entry(name).or_default();
    *sum += value as f64;
    *count += 1.0;
}
