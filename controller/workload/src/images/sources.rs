//! Each step of the preprocessing comes from the first source that gives it.

use std::collections::BTreeMap;

use wattrig_records::{Origin, Step};

use crate::declared::Declared;
use crate::keys::DataSettings;
use crate::steps::{ChannelOrder, Steps};

/// In the order in which they are asked.
#[derive(Clone)]
pub(super) struct Sources(Vec<(Origin, Steps)>);

impl Sources {
    /// A detector must see the whole image, however its makers framed it.
    pub fn new(settings: &DataSettings, declared: &Declared, is_detector: bool) -> Self {
        let of_keys = settings.keys.steps();
        let given = Steps {
            resize: of_keys.resize.filter(|_| settings.is_given("resize")),
            crop_share: of_keys.crop_share.filter(|_| settings.is_given("crop_share")),
            interpolation: of_keys.interpolation.filter(|_| settings.is_given("interpolation")),
            channel_order: of_keys.channel_order.filter(|_| settings.is_given("channel_order")),
            mean: of_keys.mean.filter(|_| settings.is_given("mean")),
            std: of_keys.std.filter(|_| settings.is_given("std")),
            ..Steps::default()
        };
        let mut sources = vec![(Origin::Keys, given), (settings.defaults_origin, of_keys)];
        if let Some(preset) = settings.keys.preprocess {
            sources.push((settings.origin_of("preprocess"), preset.steps()));
            return Self(sources);
        }
        sources.extend(declared.catalogue.map(|steps| (Origin::Catalogue, steps)));
        if declared.catalogue.is_none() {
            for declaration in &declared.declarations {
                let steps = match is_detector {
                    true => Steps { resize: None, crop_share: None, ..declaration.steps },
                    false => declaration.steps,
                };
                sources.push((Origin::Model, steps));
            }
        }
        Self(sources)
    }

    /// All that they say.
    pub fn steps(&self) -> Steps {
        let steps = self.0.iter().fold(Steps::default(), |all, (_, steps)| all.or(*steps));
        let implies_order = steps.has_scaling() && !steps.is_by_channel;
        let implied = implies_order.then_some(ChannelOrder::Rgb);
        Steps { channel_order: steps.channel_order.or(implied), ..steps }
    }

    /// Of the steps that they give.
    pub fn origins(&self) -> BTreeMap<Step, Origin> {
        let all = self.steps();
        let scaling = self.first(|steps| steps.mean.or(steps.std).is_some());
        let order = self.first(|steps| steps.channel_order.is_some()).or(scaling);
        let origins = [
            (Step::Resizing, self.first(Steps::has_resizing)),
            (Step::Scaling, scaling.filter(|_| all.has_scaling())),
            (Step::ChannelOrder, order.filter(|_| all.channel_order.is_some())),
        ];
        origins.into_iter().filter_map(|(step, origin)| Some((step, origin?))).collect()
    }

    fn first(&self, gives: impl Fn(&Steps) -> bool) -> Option<Origin> {
        self.0.iter().find(|(_, steps)| gives(steps)).map(|(origin, _)| *origin)
    }
}
