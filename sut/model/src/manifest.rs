//! Parses a manifest: a TOML file that describes a model which wattrig cannot read itself. The
//! user's own program (a `command` device) runs such a model.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer};
use wattrig_types::number::Whole;
use wattrig_types::text::{decode, parse_toml};
use wattrig_types::{ElementType, Fault, TensorSpec};

use crate::interface::Interface;

/// `docs/command-devices.md` describes each key.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// The model file that the user's program loads, relative to the manifest's folder.
    pub file: Option<PathBuf>,
    inputs: Vec<DeclaredTensor>,
    outputs: Vec<DeclaredTensor>,
    /// Settings that are passed to the user's program unchanged.
    #[serde(default)]
    pub options: toml::Table,
    /// This model's default values for study keys, such as `channel_order` (RGB or BGR).
    #[serde(default, deserialize_with = "deserialize_defaults")]
    pub defaults: toml::Table,
}

/// A value in `defaults`. A boolean is refused while parsing, so that the error can name its line.
#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
struct DefaultValue(toml::Value);

impl TryFrom<toml::Value> for DefaultValue {
    type Error = &'static str;
    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let items = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        if items.iter().any(toml::Value::is_bool) {
            return Err("the keys in [defaults] take numbers and strings, not true or false");
        }
        Ok(Self(value))
    }
}

fn deserialize_defaults<'de, D: Deserializer<'de>>(input: D) -> Result<toml::Table, D::Error> {
    let keys = BTreeMap::<String, DefaultValue>::deserialize(input)?;
    Ok(keys.into_iter().map(|(key, DefaultValue(value))| (key, value)).collect())
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "TensorEntry")]
struct DeclaredTensor(TensorSpec);

/// An input or output as it is written in the manifest, before it is checked.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TensorEntry {
    name: String,
    element: String, // The type of the elements, such as `int8`, or `text`.
    shape: Option<Vec<Whole<i64>>>, // `Whole` also accepts a number such as `4.0`.
}

impl Manifest {
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self, Fault> {
        let text = decode(path, bytes)?;
        let manifest: Self = parse_toml(path, &text).map_err(|fault| Fault {
            // The help must name the manual's page about manifests.
            help: fault.help.replace("configuration.md", "command-devices.md"),
            ..fault
        })?;
        if manifest.inputs.is_empty() || manifest.outputs.is_empty() {
            let message = format!("{} lacks an input or an output", path.display());
            return Err(Fault::new(message, "list at least one input and one output"));
        }
        Ok(manifest)
    }

    pub fn interface(&self) -> Interface {
        let inputs = self.inputs.iter().map(|tensor| tensor.0.clone()).collect();
        Interface { inputs, outputs: self.outputs.iter().map(|tensor| tensor.0.clone()).collect() }
    }
}

impl TryFrom<TensorEntry> for DeclaredTensor {
    type Error = String;
    fn try_from(TensorEntry { name, element, shape }: TensorEntry) -> Result<Self, String> {
        let sizes = match (element.as_str(), shape) {
            ("text", None) => return Ok(Self(TensorSpec::text(name))),
            ("text", Some(_)) => return Err(format!("`{name}` is text, which takes no shape")),
            (_, None) => return Err(format!("`{name}` needs a shape")),
            (_, Some(sizes)) => sizes,
        };
        let element: ElementType = toml::Value::from(element)
            .try_into()
            .map_err(|error: toml::de::Error| format!("{}, or `text`", error.message()))?;
        let shape = sizes.into_iter().map(|Whole(size)| match size {
            -1 => Ok(None),
            1.. => Ok(Some(size as usize)),
            _ => Err(format!("`{name}` has a dimension of {size}: write -1 for an open one")),
        });
        let shape = shape.collect::<Result<_, _>>()?;
        Ok(Self(TensorSpec { name, element, shape, quantization: None }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_input(input: &str) -> Result<Manifest, Fault> {
        let text = format!("outputs = [{{ name = 'y', element = 'text' }}]\ninputs = [{input}]");
        Manifest::parse(Path::new("m.toml"), text.as_bytes())
    }

    #[test]
    fn a_manifest_declares_tensors_and_text() {
        let manifest = with_input("{ name = 'x', element = 'int8', shape = [-1, 4.0] }").unwrap();
        let Interface { inputs, outputs } = manifest.interface();
        assert_eq!(inputs[0].to_string(), "`x` (int8 [?, 4])");
        assert!(outputs[0].is_text() && !inputs[0].is_text());
    }

    #[test]
    fn a_fault_names_its_line() {
        let cases = [
            ("{ name = 'x', element = 'int8' }", "m.toml:2: `x` needs a shape"),
            ("{ name = 'x', element = 'int8', shape = [0] }", "write -1 for an open one"),
            ("{ name = 'x', element = 'float', shape = [1] }", "`float32`"),
            ("{ name = 'x', element = 'text', shape = [1] }", "takes no shape"),
            ("{ name = 'x', type = 'text' }", "m.toml:2: unknown key `type`"),
            ("{ name = 'x', element = 'int8', shape = [2.5] }", "expected a whole number"),
            ("{ name = 'x', element = 'int8', shape = [true] }", "m.toml:2: invalid type: boolean"),
            ("", "lacks an input"),
        ];
        for (input, want) in cases {
            let fault = with_input(input).unwrap_err();
            assert!(fault.message.contains(want), "{fault}");
        }
    }

    #[test]
    fn a_boolean_among_the_defaults_is_refused_with_its_line() {
        for line in ["label_offset = true", "mean = [1, true, 1]"] {
            let text = format!("inputs = []\noutputs = []\n[defaults]\nstd = 1\n{line}");
            let fault = Manifest::parse(Path::new("m.toml"), text.as_bytes()).unwrap_err();
            assert!(
                fault.message.starts_with("m.toml:5: the keys in [defaults] take numbers"),
                "{fault}"
            );
        }
    }
}
