//! The value of the key `shape`: the sizes of a model's inputs, such as `1x3x224x224`.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use serde::{Serialize, Serializer};

pub(crate) const SHAPE_HELP: &str =
    "give sizes such as 1x3x224x224, or NAME:1x128,NAME:1x128 for several inputs";

/// The shapes that the key gives. There is at least one.
#[derive(Clone, Debug, PartialEq)]
pub struct InputShapes(pub Vec<InputShape>);

#[derive(Clone, Debug, PartialEq)]
pub struct InputShape {
    /// The input's name. It may be `None` only if the key gives just one shape. That shape then
    /// applies to every input that has an open dimension.
    pub name: Option<String>,
    pub sizes: Vec<usize>,
}

impl FromStr for InputShapes {
    type Err = String;

    /// Also accepts commas between the sizes, as other tools write them: `input_ids:[1,128]`.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut shapes: Vec<InputShape> = Vec::new();
        for part in text.split([',', ';']).map(str::trim).filter(|part| !part.is_empty()) {
            // A name may hold colons, as TensorFlow's `input:0` does.
            let (name, sizes) = match part.rsplit_once([':', '=']) {
                Some((name, sizes)) => (Some(name.trim().to_owned()), sizes),
                None => (None, part),
            };
            // A part with no name, such as `128]`, continues the previous shape.
            if name.is_some() || shapes.is_empty() {
                shapes.push(InputShape { name, sizes: Vec::new() });
            }
            let shape = shapes.last_mut().expect("the list is not empty");
            for size in sizes.trim_matches(['[', ']', '(', ')', ' ']).split(['x', 'X', '×', '*']) {
                let size = size.trim().parse().ok().filter(|&size| size > 0);
                shape.sizes.push(size.ok_or(SHAPE_HELP)?);
            }
        }
        let are_named =
            shapes.iter().all(|shape| shape.name.as_ref().is_some_and(|name| !name.is_empty()));
        let are_unique = shapes.iter().map(|shape| &shape.name).all_unique();
        match shapes.as_slice() {
            [InputShape { name: None, .. }] => Ok(Self(shapes)),
            [_, ..] if are_named && are_unique => Ok(Self(shapes)),
            _ => Err(SHAPE_HELP.into()),
        }
    }
}

impl fmt::Display for InputShapes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shapes = self.0.iter().map(|InputShape { name, sizes }| match name {
            Some(name) => format!("{name}:{}", sizes.iter().join("x")),
            None => sizes.iter().join("x"),
        });
        f.write_str(&shapes.join(","))
    }
}

impl Serialize for InputShapes {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}
