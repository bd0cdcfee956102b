//! Before a scored cell's first run, its devices try the model on some labelled images. They are
//! opened for that alone, so that the run still finds them cold.

use std::sync::Arc;
use std::time::Instant;

use wattrig_proto::v1;
use wattrig_records::Evidence;
use wattrig_types::{Fault, Tensor};
use wattrig_workload::DataSet;
use wattrig_workload::evidence::{self, Outputs, Runtime};

use crate::plan::{Cell, Variant};
use crate::progress::{Progress, Update};
use crate::run::driver::{AnsweredTask, Driver, Inputs, LoadRun, UntimedLoad, require_success};
use crate::run::session::Session;
use crate::run::uploaded_samples::prepare_inline_samples;

/// Why a cell's preprocessing could not be settled.
pub(crate) enum PreprocessingFault {
    /// Its devices could not be opened, or the evidence shows a fault in its data.
    Refused(Fault),
    /// A device failed while it ran the model.
    Failed(Fault),
}

struct OpenDevice<'a> {
    cell: &'a Cell,
    driver: &'a mut Driver,
    /// Its place in the target.
    number: usize,
    progress: &'a Progress,
    start: Instant,
    has_answered: bool,
}

/// Gives each of the cell's variants its final preprocessing. What another cell has found for the
/// same model and data is used as it is.
pub(crate) async fn settle_preprocessing(
    cell: &Cell,
    progress: &Progress,
) -> Result<(), PreprocessingFault> {
    for (place, variant) in cell.variants.all.iter().enumerate() {
        if !variant.data().awaits_evidence() {
            continue;
        }
        let (evidence, is_new) = match variant.shared_evidence.get() {
            Some(known) => (known.clone(), false),
            None => (gather(cell, place, variant, progress).await?, true),
        };
        variant.follow(evidence).map_err(PreprocessingFault::Refused)?;
        if is_new {
            progress.send(Update::Note(variant.data().summary()));
        }
    }
    Ok(())
}

async fn gather(
    cell: &Cell,
    place: usize,
    variant: &Variant,
    progress: &Progress,
) -> Result<Evidence, PreprocessingFault> {
    let number = cell.variants.of_device.iter().position(|&of_device| of_device == place);
    let number = number.expect("a variant has a device");
    progress.step("loading the model", 0.0, Default::default());
    let session = Session::open(cell).await.map_err(PreprocessingFault::Refused)?;
    let mut driver =
        Driver::new(session, cell, Progress::default()).map_err(PreprocessingFault::Refused)?;
    let start = Instant::now();
    let mut device =
        OpenDevice { cell, driver: &mut driver, number, progress, start, has_answered: false };
    let evidence = evidence::gather(variant.data(), cell.samples_used, &mut device).await;
    driver.session.close().await;
    evidence.map_err(PreprocessingFault::Failed)
}

impl Runtime for OpenDevice<'_> {
    fn device(&self) -> String {
        self.cell.target.devices[self.number].name.clone()
    }

    async fn run(
        &mut self,
        data: &Arc<DataSet>,
        samples: &[u32],
        done: f64,
    ) -> Result<Vec<Outputs>, Fault> {
        self.progress.step("trying the preprocessing", done, self.start.elapsed());
        let mut outputs = Vec::new();
        for part in samples.chunks(data.batch()) {
            let answers = self.answers(data, part).await?;
            self.has_answered |= answers.iter().any(|one| one.answer.failure.is_none());
            // A wrong scaling may make a model fail. One that fails with the first has no use.
            if !self.has_answered {
                answers.iter().try_for_each(|answered| require_success(answered, self.cell))?;
            }
            for AnsweredTask { answer, .. } in answers {
                outputs.push(tensors(answer)?);
            }
        }
        Ok(outputs)
    }
}

impl OpenDevice<'_> {
    /// In the order of `samples`.
    async fn answers(
        &mut self,
        data: &Arc<DataSet>,
        samples: &[u32],
    ) -> Result<Vec<AnsweredTask>, Fault> {
        let (_, held) = prepare_inline_samples(samples, data, &Progress::default()).await?;
        let inputs = Inputs::Inline { samples: held, bytes_each: data.sample_bytes };
        self.driver.inputs[self.cell.variants.of_device[self.number]] = inputs;
        let mut load = UntimedLoad::once(samples, self.number);
        let mut every = std::iter::repeat(true);
        let drive = LoadRun::new("", &mut load).returning_outputs(Some(&mut every));
        let mut answers = Vec::new();
        self.driver
            .drive(drive, |answered| {
                answers.push(answered);
                Ok(())
            })
            .await?;
        answers.sort_by_key(|answered| answered.task.sample);
        Ok(answers)
    }
}

fn tensors(answer: v1::Answer) -> Result<Outputs, Fault> {
    if answer.failure.is_some() {
        return Ok(None);
    }
    Ok(Some(answer.outputs.into_iter().map(Tensor::try_from).collect::<Result<_, _>>()?))
}
