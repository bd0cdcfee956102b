//! Chooses the steps of image preprocessing that the study keys and the model's metadata leave
//! open. Before the first run, a device runs the model on labelled images with each candidate. The
//! scores are the evidence. The devices are then closed, so the search does not act as a warm-up.

use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;
use wattrig_records::PreprocessingSearch;
use wattrig_types::{Fault, Tensor};
use wattrig_workload::DataSet;
use wattrig_workload::preprocessing_search::{self, InferenceOutputs, LoadedModel};

use crate::plan::Cell;
use crate::progress::Progress;
use crate::run::driver::{ActiveLoad, AnsweredTask, Driver, Inputs, UntimedLoad};
use crate::run::session::Session;
use crate::run::uploaded_samples::prepare_inline_samples;

pub(crate) enum PreprocessingFault {
    /// The devices could not be opened, or the labels do not fit the model's classes.
    CannotRun(Fault),
    DeviceFailed(Fault), // The search began, and then failed. This is recorded as a failed attempt.
}

struct SearchDevice<'a> {
    cell: &'a Cell,
    driver: Driver,
    index: usize, // The device's index among the cell's devices.
    progress: &'a Progress,
    search_start: Instant,
    has_any_success: bool,
}

/// Gives each variant (file) of the cell's model its final preprocessing. Cells with the same model
/// and data reuse the evidence, in `shared_evidence`, if its best candidate clearly beat chance.
pub(crate) async fn choose_preprocessing(
    cell: &Cell,
    progress: &Progress,
) -> Result<(), PreprocessingFault> {
    for (variant_index, variant) in cell.variants.all.iter().enumerate() {
        if !variant.data().needs_preprocessing_search() {
            continue;
        }
        if let Some(evidence) = variant.shared_evidence.get() {
            variant.adopt_search_result(evidence.clone()).map_err(PreprocessingFault::CannotRun)?;
        } else {
            let evidence = gather_evidence(cell, variant_index, progress).await?;
            variant.adopt_search_result(evidence).map_err(PreprocessingFault::CannotRun)?;
            progress.note(variant.data().summary());
        }
    }
    Ok(())
}

/// Runs the search on the first device that runs the variant.
async fn gather_evidence(
    cell: &Cell,
    variant_index: usize,
    progress: &Progress,
) -> Result<PreprocessingSearch, PreprocessingFault> {
    let index = cell.variants.index_by_device.iter().position(|&variant| variant == variant_index);
    progress.step("loading the model", 0.0, Default::default());
    let session = Session::open(cell).await.map_err(PreprocessingFault::CannotRun)?;
    let driver = Driver::new(session, cell, Progress::default()); // It shows no progress itself.
    let mut device = SearchDevice {
        cell,
        driver: driver.map_err(PreprocessingFault::CannotRun)?,
        index: index.expect("every variant has a device"),
        progress,
        search_start: Instant::now(),
        has_any_success: false,
    };
    let data = cell.variants.all[variant_index].data();
    let max_samples = cell.samples_used;
    let evidence = preprocessing_search::run_search(data, max_samples, &mut device).await;
    device.driver.session.close().await;
    evidence.map_err(PreprocessingFault::DeviceFailed)
}

impl LoadedModel for SearchDevice<'_> {
    fn device(&self) -> String {
        self.cell.target.devices[self.index].name.clone()
    }

    async fn run(
        &mut self,
        data: &Arc<DataSet>,
        sample_indices: &[u32],
        share_done: f64,
    ) -> Result<Vec<InferenceOutputs>, Fault> {
        self.progress.step("trying the preprocessing", share_done, self.search_start.elapsed());
        let mut outputs = Vec::new();
        for chunk in sample_indices.chunks(data.samples_prepared_at_once()) {
            let answers = self.run_query(data, chunk).await?;
            self.has_any_success |= answers.iter().any(|task| task.answer.failure.is_none());
            // A wrong pixel scaling may make a call fail, so give up only if every call has failed.
            if !self.has_any_success {
                answers.iter().try_for_each(|answered| answered.require_success(self.cell))?;
            }
            for AnsweredTask { answer, .. } in answers {
                let has_failed = answer.failure.is_some();
                let tensors = answer.outputs.into_iter().map(Tensor::try_from);
                outputs.push(if has_failed { None } else { Some(tensors.try_collect()?) });
            }
        }
        Ok(outputs)
    }
}

impl SearchDevice<'_> {
    /// Runs one query, whose tasks carry their samples ("inline"). Returns the answers in order.
    async fn run_query(
        &mut self,
        data: &Arc<DataSet>,
        sample_indices: &[u32],
    ) -> Result<Vec<AnsweredTask>, Fault> {
        let prepared = prepare_inline_samples(sample_indices, data, &Progress::default()).await?;
        let inputs = Inputs::Inline { samples: prepared.tensors, sample_bytes: data.sample_bytes };
        self.driver.inputs[self.cell.variants.index_by_device[self.index]] = inputs;
        let mut load = UntimedLoad::once(sample_indices, self.index);
        let mut true_for_every_sample = std::iter::repeat(true);
        let mut active = ActiveLoad::new(/* step_name */ "", &mut load);
        active.wants_outputs = Some(&mut true_for_every_sample);
        let mut answers = Vec::new();
        let all_answered = self.driver.drive(active, |answered| {
            answers.push(answered);
            Ok(())
        });
        all_answered.await?;
        answers.sort_by_key(|answered| answered.task.sample_id); // Numbered in order of sending.
        Ok(answers)
    }
}
