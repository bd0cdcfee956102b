//! One inference on one device, which only its runtime can tell will work.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use wattrig_proto::v1;
use wattrig_types::{DeviceKind, Fault, Link, ModelFormat, nanos};

use crate::lab::{Device, Lab};
use crate::plan::{Cell, ModelSource, PlanCache};
use crate::progress::Progress;
use crate::run::{Session, prepare_inline_samples};
use crate::study::params::Params;
use crate::study::published_models::PublishedModel;

const BUILT_IN_MODEL: &str = "builtin:mobilenet-v1";
/// It has a file that is compiled for a Coral.
const PUBLISHED_MODEL: &str = "mobilenet-v1";

#[derive(Debug, Serialize)]
pub struct Inference {
    pub model: String,
    /// Of the runtime's first call, which is far slower than the rest.
    pub duration_ns: i64,
    /// What the runtime says of itself.
    pub runtime: BTreeMap<String, String>,
}

/// With any warning, such as why it was not tried.
pub(super) async fn try_one(
    lab: &Lab,
    device: &Device,
    models: &[ModelSource],
) -> Result<(Option<Inference>, Option<Fault>), Fault> {
    let cell = match prepare(lab, device, models).await {
        Ok(cell) => cell,
        Err(Fault { message, help, .. }) => return Ok((None, Some(untried(message, help)))),
    };
    let mut session = Session::open(&cell).await?;
    let (answer, opened) = (infer(&mut session, &cell).await, session.opened.remove(0));
    session.close().await;
    let (model, duration_ns) = (cell.variants.name(), nanos(answer?.device_time()));
    let slow = opened.link.map(Link::from).filter(Link::is_below_usb3).and_then(|link| {
        let message = format!("it is linked at {} Mb/s, though it can do USB 3", link.speed_mbps?);
        Some(Fault::new(
            message,
            "use a USB 3 port, cable and hub, or it is far slower than it can be",
        ))
    });
    Ok((Some(Inference { model, duration_ns, runtime: opened.runtime }), slow))
}

pub(super) fn untried(why: String, help: impl Into<String>) -> Fault {
    Fault::new(format!("no inference was tried: {why}"), help)
}

/// The first of `models` that it can run, or else one of ours.
pub(super) fn model_for(device: &Device, models: &[ModelSource]) -> Result<ModelSource, Fault> {
    let published = PublishedModel::meant_by(Path::new(PUBLISHED_MODEL));
    let files = published.into_iter().flat_map(|model| model.files().map(|(_, file)| file));
    let ours = [BUILT_IN_MODEL.into()]
        .into_iter()
        .chain(files)
        .filter_map(|file| ModelSource::open(&file).ok());
    models
        .iter()
        .cloned()
        .chain(ours)
        .find(|model| device.formats_for(model, false).is_ok())
        .ok_or_else(|| {
            let for_coral = format!(
                "; a Coral needs a compiled one, as `wattrig install {PUBLISHED_MODEL}` brings"
            );
            let for_coral = if device.is(DeviceKind::CORAL) { for_coral.as_str() } else { "" };
            Fault::new(
                format!(
                    "a {} cannot run the built-in model, or any that was given",
                    device.described.kind
                ),
                format!("give one that it runs with --model{for_coral}"),
            )
        })
}

async fn prepare(lab: &Lab, device: &Device, models: &[ModelSource]) -> Result<Cell, Fault> {
    // A program is offered every format, and may take only one.
    let model = if device.is(DeviceKind::Command) {
        let manifest = models.iter().find(|model| model.formats() == [ModelFormat::Manifest]);
        let unknown = || {
            Fault::new(
                "there is no telling which models its program takes",
                "give a manifest with --model",
            )
        };
        manifest.cloned().ok_or_else(unknown)?
    } else {
        model_for(device, models)?
    };
    let params = Params::of(&[("device", &device.name), ("samples", "1"), ("delivery", "inline")])?;
    let lab = lab.with_only_device(&device.name, Vec::new());
    Cell::prepare(&model, params, &lab, &mut PlanCache::default(), &Progress::default()).await
}

async fn infer(session: &mut Session, cell: &Cell) -> Result<v1::Answer, Fault> {
    let (_, mut samples) =
        prepare_inline_samples(&[0], cell.variants.first().data(), &Progress::default()).await?;
    session.run(
        0,
        vec![v1::Task {
            id: 0,
            input: samples.remove(&0).map(v1::task::Input::Inline),
            return_outputs: false,
        }],
    );
    let patience = cell.params.timeout;
    let silent = || {
        Fault::new(
            format!("it gave no answer in {patience}"),
            if cell.target.devices[0].is_stick() {
                "look in its agent's log, and plug it in again"
            } else {
                "look in its agent's log, and take other load off its host"
            },
        )
    };
    let (_, mut answers) =
        tokio::time::timeout(patience.0, session.answers()).await.map_err(|_| silent())??;
    let mut answer = answers.pop().ok_or_else(silent)?;
    answer.failure.take().map_or(Ok(answer), |fault| Err(fault.into()))
}
