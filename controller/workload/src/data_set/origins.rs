//! The record of where each step of the preprocessing came from.

use wattrig_records::{Origin, Origins, Step};

use crate::answers::Reader;
use crate::declared::Declared;
use crate::images::Images;
use crate::keys::DataSettings;

/// A step that nothing gives is [`Origin::Assumed`], until the labelled images have been asked.
pub(super) fn planned(
    images: &Images,
    settings: &DataSettings,
    declared: &Declared,
    reader: Option<&Reader>,
) -> Origins {
    let mut steps = images.origins();
    if let Some(reader) = reader {
        steps.insert(Step::Labels, of_labels(images, settings, reader));
    }
    let steps = steps.into_iter().map(|(step, origin)| (step, origin.unwrap_or(Origin::Assumed)));
    let mut origins = Origins { steps: steps.collect(), model: None };
    if !origins.steps_from(Origin::Model).is_empty() {
        origins.model = Some(declared.sources());
    }
    origins
}

fn of_labels(images: &Images, settings: &DataSettings, reader: &Reader) -> Option<Origin> {
    let keys = settings.keys;
    let has_value = [
        ("label_offset", keys.label_offset.is_some()),
        ("box_order", keys.box_order.is_some()),
        ("class_numbering", keys.class_numbering.is_some()),
    ];
    let of_keys =
        has_value.into_iter().filter(|(_, has)| *has).map(|(key, _)| settings.origin_of(key));
    of_keys.min().or(images.listing().numbering_origin(&reader.scoring))
}

/// `is_reread` says that the evidence changed how the answers are held against the labels.
pub(super) fn decided(mut origins: Origins, is_reread: bool) -> Origins {
    for (step, origin) in &mut origins.steps {
        *origin = match (step, *origin) {
            (Step::Labels, _) if is_reread => Origin::Evidence,
            (Step::Labels, Origin::Assumed) => Origin::Usual,
            (Step::Scaling | Step::ChannelOrder, Origin::Assumed) => Origin::Evidence,
            (_, given) => given,
        };
    }
    origins
}
