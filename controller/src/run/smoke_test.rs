//! Tries a model on its devices without measuring or recording anything. Only a device's runtime
//! can tell whether it accepts a model.

use std::time::Duration;

use wattrig_proto::v1;
use wattrig_types::Fault;

use crate::plan::Cell;
use crate::progress::Progress;
use crate::run::session::Session;
use crate::run::uploaded_samples::prepare_inline_samples;

pub(crate) struct OneInference {
    /// How long the runtime's call took.
    pub duration: Duration,
    /// What the agent said about the device's runtime and USB link when it opened the device.
    pub opened: v1::Opened,
}

/// Loads the cell's model on each of its devices, and frees the devices again.
pub(crate) async fn check_model_can_load(cell: &Cell) -> Result<(), Fault> {
    Session::open(cell).await?.close().await;
    Ok(())
}

/// Runs the cell's first sample on its first device. The sample is sent inline: inside the task.
pub(crate) async fn run_one_inference(cell: &Cell) -> Result<OneInference, Fault> {
    let mut session = Session::open(cell).await?;
    let answer = run_first_sample(&mut session, cell).await;
    let opened = session.opened.remove(0);
    session.close().await;
    Ok(OneInference { duration: answer?.device_time(), opened })
}

async fn run_first_sample(session: &mut Session, cell: &Cell) -> Result<v1::Answer, Fault> {
    let data = cell.variants.first().data();
    let sample_index = 0;
    let mut samples = prepare_inline_samples(&[sample_index], data, &Progress::default()).await?;
    let input = samples.tensors.remove(&sample_index).map(v1::task::Input::Inline);
    session.send_tasks(/* slot */ 0, vec![v1::Task { id: 0, input, return_outputs: false }]);
    let reply = tokio::time::timeout(cell.params.timeout.0, session.next_answers()).await;
    let (_device, mut answers) = reply.map_err(|_| no_answer_fault(cell))??;
    let mut answer = answers.pop().ok_or_else(|| no_answer_fault(cell))?;
    answer.failure.take().map_or(Ok(answer), |fault| Err(fault.into()))
}

fn no_answer_fault(cell: &Cell) -> Fault {
    let is_stick = cell.target.devices[0].is_stick();
    let remedy = if is_stick { "reconnect it" } else { "stop other work on its host" };
    let help = format!("look in the log of the device's agent, and {remedy}");
    Fault::new(format!("the device gave no answer in {}", cell.params.timeout), help)
}
