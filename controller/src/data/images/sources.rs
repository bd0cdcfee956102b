//! Each step of the preprocessing comes from the first source that gives it.

use std::collections::BTreeMap;

use wattrig_results::records::{Origin, Step};

use super::steps::{ChannelOrder, Steps};
use crate::Params;
use crate::data::declared::Declared;

/// In the order in which they are asked.
#[derive(Clone)]
pub(super) struct Sources(Vec<(Origin, Steps)>);

impl Sources {
    /// A detector must see the whole image, however its makers framed it.
    pub fn new(params: &Params, declared: &Declared, is_detector: bool) -> Self {
        let of_keys = Steps::of_keys(&params.data_keys);
        let given = Steps {
            resize: of_keys.resize.filter(|_| params.is_given("resize")),
            crop_share: of_keys.crop_share.filter(|_| params.is_given("crop_share")),
            interpolation: of_keys.interpolation.filter(|_| params.is_given("interpolation")),
            channel_order: of_keys.channel_order.filter(|_| params.is_given("channel_order")),
            mean: of_keys.mean.filter(|_| params.is_given("mean")),
            std: of_keys.std.filter(|_| params.is_given("std")),
            ..Steps::default()
        };
        let mut sources = vec![(Origin::Keys, given), (params.defaults_origin, of_keys)];
        if let Some(preset) = params.data_keys.preprocess {
            sources.push((params.origin_of("preprocess"), preset.steps()));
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
