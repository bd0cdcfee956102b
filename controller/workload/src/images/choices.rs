//! The other ways in which the same images could be prepared.

use super::Images;
use super::encode::{Channels, Encoder};
use super::pipeline::Pipeline;
use crate::steps::{ChannelOrder, Scaling, Steps, listed};

/// One way to prepare the images.
#[derive(Clone)]
pub(crate) struct Preparation {
    /// For people.
    pub name: String,
    /// Each as `--set` takes it.
    pub keys: Vec<String>,
    /// Neither the keys nor the model rule it out.
    pub is_open: bool,
}

impl Images {
    /// Each order of channels with each usual scaling, where that makes another tensor. The way that
    /// they are prepared now comes first.
    pub(crate) fn colour_choices(&self) -> Vec<Preparation> {
        let Some(Pipeline { encoder: own, .. }) = &self.pipeline else {
            return vec![Preparation::new("the tensors as they are", &[], true)];
        };
        let given = self.sources.steps();
        let open = self.scalings(own).into_iter().map(|usual| (given.or(usual), true));
        let unordered = Steps { channel_order: None, ..given };
        let others = [unordered].into_iter().chain(self.scalings(own));
        let candidates = open.chain(others.map(|steps| (steps, false)));

        let mut found: Vec<(Encoder, Preparation)> = Vec::new();
        for (_, order) in ChannelOrder::ALL {
            for (steps, is_open) in candidates.clone() {
                let steps = steps.or(Steps { channel_order: Some(order), ..self.usual });
                let colours = steps.colours(own.colours.is_given);
                let Ok(encoder) = Encoder::new(&self.input, colours) else { continue };
                match found.iter_mut().find(|(other, _)| other.is_like(&encoder)) {
                    Some((_, known)) => known.is_open |= is_open,
                    None => found.push((encoder.clone(), Preparation::of(&encoder, is_open))),
                }
            }
        }
        let mut choices: Vec<Preparation> = found.into_iter().map(|(_, choice)| choice).collect();
        if self.bins_may_be_tensors {
            choices.iter_mut().for_each(|choice| choice.keys.push("bin_content=pixels".into()));
            let is_open = self.keys.bin_content.is_none();
            choices.push(Preparation::new(
                "the bytes as they are",
                &["bin_content=tensor"],
                is_open,
            ));
        }
        choices
    }

    /// The usual one for this kind of model first. An input that takes whole pixels has no other.
    fn scalings(&self, encoder: &Encoder) -> Vec<Steps> {
        let mut scalings = vec![Steps::default()];
        if !encoder.takes_pixels() {
            scalings.extend(Scaling::USUAL.map(Scaling::steps));
        }
        if !encoder.takes_pixels() && encoder.geometry.channels == Channels::Grey {
            scalings.push(Scaling::MNIST.steps());
        }
        scalings
    }
}

impl Preparation {
    fn new(name: &str, keys: &[&str], is_open: bool) -> Self {
        Self { name: name.into(), keys: keys.iter().map(|&key| key.into()).collect(), is_open }
    }

    fn of(encoder: &Encoder, is_open: bool) -> Self {
        let mut keys = Vec::new();
        let mut name = "whole pixels".to_owned();
        if !encoder.takes_pixels() {
            let [mean, std] = [encoder.colours.mean, encoder.colours.std].map(listed);
            let mut usual = Scaling::USUAL.into_iter().chain([Scaling::MNIST]);
            name = match usual.find(|scaling| encoder.has_scaling(*scaling)) {
                Some(scaling) => scaling.name.into(),
                None => format!("(pixel - {mean}) / {std}"),
            };
            keys = vec![format!("mean={mean}"), format!("std={std}")];
        }
        if encoder.geometry.channels != Channels::Grey {
            let order = encoder.colours.channel_order.name();
            name += &format!(" in {}", order.to_uppercase());
            keys.push(format!("channel_order={order}"));
        }
        Self { name, keys, is_open }
    }
}
