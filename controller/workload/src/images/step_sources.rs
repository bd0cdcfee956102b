//! Merges the preprocessing steps from several places. The first place that sets a step wins: the
//! user's keys, the default keys in the model's manifest or catalogue entry, and then only the
//! first that exists of: a preset (the key `preprocess`), the catalogue's steps, model metadata.

use wattrig_records::Origin;

use crate::keys::DataSettings;
use crate::labels::ImageList;
use crate::model_metadata::ModelMetadata;
use crate::steps::{ChannelOrder, PreprocessingSteps};

/// Each place with the steps that it sets, the highest priority first.
#[derive(Clone)]
pub(super) struct StepSources(Vec<(Origin, PreprocessingSteps)>);

impl StepSources {
    pub fn new(settings: &DataSettings, metadata: &ModelMetadata, images: &ImageList) -> Self {
        let mut sources = vec![
            (Origin::Keys, steps_set_by_user(settings)),
            (settings.defaults_origin, settings.keys.steps()),
        ];
        if let Some(preset) = settings.keys.preprocess {
            sources.push((settings.origin_of("preprocess"), preset.steps()));
        } else if let Some(steps) = metadata.catalogue_steps {
            sources.push((Origin::Catalogue, steps)); // Also for a published file given by path.
        } else {
            for metadata_file in &metadata.declarations {
                let mut steps = metadata_file.steps;
                if images.has_boxes() {
                    // A detector must see the whole image, even if its metadata asks for a crop.
                    steps.resize = None;
                    steps.crop_share = None; // The share of each side that a crop keeps.
                }
                sources.push((Origin::Model, steps));
            }
        }
        Self(sources)
    }

    pub fn steps(&self) -> PreprocessingSteps {
        let mut merged =
            self.0.iter().fold(PreprocessingSteps::default(), |all, (_, steps)| all.or(*steps));
        // A `mean` and a `std` for red, green and blue imply RGB, unless another order is set.
        // Model metadata may give them for channels 1 to 3 instead, which implies no order.
        if merged.has_scaling() && !merged.scales_by_position {
            merged.channel_order.get_or_insert(ChannelOrder::Rgb);
        }
        merged
    }

    pub fn origin_of_resizing(&self) -> Option<Origin> {
        self.first_source_that(PreprocessingSteps::has_resizing)
    }

    /// Scaling is `(pixel - mean) / std`. Returns `None` unless both `mean` and `std` are set.
    pub fn origin_of_scaling(&self) -> Option<Origin> {
        if !self.steps().has_scaling() {
            return None;
        }
        self.first_source_that(|steps| steps.mean.is_some() || steps.std.is_some())
    }

    /// If the order is only implied by `mean` and `std` (see `steps`), it has their origin.
    pub fn origin_of_channel_order(&self) -> Option<Origin> {
        self.steps().channel_order?;
        self.first_source_that(|steps| steps.channel_order.is_some()).or(self.origin_of_scaling())
    }

    fn first_source_that(&self, sets_step: impl Fn(&PreprocessingSteps) -> bool) -> Option<Origin> {
        self.0.iter().find(|(_, steps)| sets_step(steps)).map(|(origin, _)| *origin)
    }
}

fn steps_set_by_user(settings: &DataSettings) -> PreprocessingSteps {
    let all = settings.keys.steps();
    PreprocessingSteps {
        resize: all.resize.filter(|_| settings.is_given("resize")),
        crop_share: all.crop_share.filter(|_| settings.is_given("crop_share")),
        interpolation: all.interpolation.filter(|_| settings.is_given("interpolation")),
        channel_order: all.channel_order.filter(|_| settings.is_given("channel_order")),
        mean: all.mean.filter(|_| settings.is_given("mean")),
        std: all.std.filter(|_| settings.is_given("std")),
        ..PreprocessingSteps::default()
    }
}
