//! Lists the ways to scale pixel values and to order their channels. The preprocessing search tries
//! these choices on labelled images, to find which one the model was trained with.

use super::encode::Encoder;
use super::image_set::ImageSet;
use super::pipeline::Pipeline;
use crate::steps::{ChannelOrder, PreprocessingSteps, Scaling, format_colours};

#[derive(Clone)]
pub(crate) struct PreprocessingChoice {
    /// The name that the user sees, such as `0 to 1 in RGB`.
    pub name: String,
    /// The keys that select this choice, each in the form `key=value`.
    pub keys: Vec<String>,
    /// Whether the choice agrees with the user's keys, the catalogue and the model's metadata.
    pub is_allowed: bool,
}

impl ImageSet {
    /// Returns each common scaling of pixel values (such as to 0..1) in each channel order. Choices
    /// that give the same tensors are listed once. The current preprocessing comes first.
    pub(crate) fn preprocessing_choices(&self) -> Vec<PreprocessingChoice> {
        let Some(Pipeline { encoder: current, .. }) = &self.pipeline else {
            let name = "the tensors as they are".into();
            return vec![PreprocessingChoice { name, keys: Vec::new(), is_allowed: true }];
        };
        let given = self.given_steps.steps(); // From the keys, the catalogue and the metadata.
        let user_gave_mean_or_std = current.colours.keys_set_scaling;
        let scalings = scalings_to_try(current);
        // An allowed choice only sets the steps that `given` lacks. The others may contradict it.
        let allowed = Vec::from_iter(scalings.iter().map(|&scaling| given.or(scaling)));
        let not_allowed =
            [vec![PreprocessingSteps { channel_order: None, ..given }], scalings].concat();

        let mut encoders: Vec<Encoder> = Vec::new(); // Each turns resized pixels into a tensor.
        let mut choices: Vec<PreprocessingChoice> = Vec::new();
        for order in [ChannelOrder::Rgb, ChannelOrder::Bgr] {
            let fallback = PreprocessingSteps { channel_order: Some(order), ..self.default_steps };
            for (index, steps) in allowed.iter().chain(&not_allowed).enumerate() {
                let is_allowed = index < allowed.len();
                let colours = steps.or(fallback).colour_steps(user_gave_mean_or_std);
                let Ok(encoder) = Encoder::new(&self.input, colours) else { continue };
                match encoders.iter().position(|earlier| earlier.gives_same_tensors(&encoder)) {
                    Some(earlier) => choices[earlier].is_allowed |= is_allowed,
                    None => {
                        choices.push(PreprocessingChoice::from_encoder(&encoder, is_allowed));
                        encoders.push(encoder);
                    }
                }
            }
        }
        // A sample's `.bin` file has raw RGB pixels or a raw tensor. If both sizes fit, try both.
        if self.is_bin_size_ambiguous {
            choices.iter_mut().for_each(|choice| choice.keys.push("bin_content=pixels".into()));
            choices.push(PreprocessingChoice {
                name: "the bytes as they are".into(),
                keys: vec!["bin_content=tensor".into()],
                is_allowed: self.keys.bin_content.is_none(),
            });
        }
        choices
    }
}

/// The first entry sets no step, so that the default scaling for this kind of model comes first.
fn scalings_to_try(encoder: &Encoder) -> Vec<PreprocessingSteps> {
    let mut scalings = vec![PreprocessingSteps::default()];
    if encoder.scales_pixels() {
        scalings.extend(Scaling::COMMON.map(Scaling::steps));
        if encoder.layout.is_grey() {
            scalings.push(Scaling::MNIST.steps());
        }
    }
    scalings
}

impl PreprocessingChoice {
    fn from_encoder(encoder: &Encoder, is_allowed: bool) -> Self {
        let mut keys = Vec::new();
        let mut name = "whole pixels".to_owned(); // This means unscaled 8-bit values.
        if encoder.scales_pixels() {
            let mean = format_colours(encoder.colours.mean);
            let std = format_colours(encoder.colours.std);
            let mut named_scalings = Scaling::COMMON.into_iter().chain([Scaling::MNIST]);
            name = match named_scalings.find(|scaling| encoder.has_mean_and_std(*scaling)) {
                Some(scaling) => scaling.name.into(),
                None => format!("(pixel - {mean}) / {std}"),
            };
            keys = vec![format!("mean={mean}"), format!("std={std}")];
        }
        if !encoder.layout.is_grey() {
            let order = encoder.colours.channel_order.to_string();
            name += &format!(" in {}", order.to_uppercase());
            keys.push(format!("channel_order={order}"));
        }
        Self { name, keys, is_allowed }
    }
}
