//! Records what chose each preprocessing step's value, so that the results show which were guessed.

use wattrig_records::{Origin, PreprocessingStep, Scoring, StepOrigins};

use crate::images::ImageSet;
use crate::keys::DataSettings;
use crate::model_metadata::ModelMetadata;

/// Returns the origins as they are before the preprocessing search tries other steps on labelled
/// images. A step whose value nothing gives is [`Origin::Assumed`].
pub(super) fn before_search(
    images: &ImageSet,
    settings: &DataSettings,
    metadata: &ModelMetadata,
    scoring: Option<&Scoring>, // How answers are compared with labels. `None` if they are not.
) -> StepOrigins {
    let mut steps = images.step_origins();
    if let Some(scoring) = scoring {
        steps.insert(PreprocessingStep::Labels, scoring_origin(images, settings, scoring));
    }
    let steps = steps.into_iter().map(|(step, origin)| (step, origin.unwrap_or(Origin::Assumed)));
    let mut origins = StepOrigins { steps: steps.collect(), model: None };
    if !origins.steps_from(Origin::Model).is_empty() {
        origins.model = Some(metadata.describe_sources()); // Where the metadata was found.
    }
    origins
}

/// Returns one origin for the label offset, the order of a box's coordinates and the numbering of
/// the classes together. `Origin` sorts the highest priority first. `None` if nothing decided them.
fn scoring_origin(images: &ImageSet, settings: &DataSettings, scoring: &Scoring) -> Option<Origin> {
    let keys = settings.keys;
    let scoring_keys = [
        ("label_offset", keys.label_offset.is_some()),
        ("box_order", keys.box_order.is_some()),
        ("class_numbering", keys.class_numbering.is_some()),
    ];
    let set_keys = scoring_keys.into_iter().filter(|(_, is_set)| *is_set);
    let origin_of_keys = set_keys.map(|(key, _)| settings.origin_of(key)).min();
    // Without these keys, the data's list of classes decides, if the model has as many classes.
    origin_of_keys.or(images.list.origin_if_class_counts_match(scoring))
}
