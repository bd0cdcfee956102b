//! The attributes of a data key (a study key about data), and the macro that declares keys.

/// All that wattrig knows about a data key, except for its type, its default and its parser.
#[derive(Clone, Copy)]
pub struct DataKeySpec {
    /// A name of the form `prefix.NAME` stands for every key that starts with `prefix.`.
    pub name: &'static str,
    /// The heading under which the manual (`docs/study-keys.md`) lists the key.
    pub topic: &'static str,
    pub meaning: &'static str, // The key's description in the manual.
    /// What the manual shows as the default, if the key has no default value.
    pub if_unset: &'static str,
    /// `None` means that the key has an effect on all data, and on random inputs too.
    pub only_for: Option<DataScope>,
    pub form: ValueForm,
    pub model_default: ModelDefault,
    /// The key sets a step in the preprocessing of an image.
    pub is_step: bool,
    /// Cells that differ only in this key all use the result of one preprocessing search.
    pub shares_search: bool,
}

impl DataKeySpec {
    /// The values of the fields that a declaration leaves out.
    pub(super) const DEFAULTS: Self = Self {
        name: "",
        topic: "",
        meaning: "",
        if_unset: "none",
        only_for: None,
        form: ValueForm::Single,
        model_default: ModelDefault::Refused,
        is_step: false,
        shares_search: false,
    };
}

/// The data on which a key has an effect. Each `to_string` completes "The key is only for …".
/// `inputs/` is the data folder's subfolder of ready-made tensors.
#[derive(Clone, Copy, strum::IntoStaticStr)]
pub enum DataScope {
    #[strum(to_string = "runs with --data")]
    AnyFolder,
    #[strum(to_string = "--data with images")]
    Images,
    #[strum(to_string = "the accuracy of --data with images")]
    ScoredImages,
    #[strum(to_string = "--data with a class for each image")]
    ClassifiedImages,
    #[strum(to_string = "the accuracy of --data with COCO's annotations")]
    ScoredBoxes,
    #[strum(to_string = "--data with inputs/")]
    Tensors,
    #[strum(to_string = "the accuracy of --data with inputs/")]
    ScoredTensors,
}

/// The form of a key's value. It matters when a study file is read. A list's text has commas.
#[derive(Clone, Copy, PartialEq)]
pub enum ValueForm {
    Single,
    Path,
    NumberList,
    NameList,
}

/// Whether a model's manifest or its entry in the catalogue may give a default for a key.
#[derive(Clone, Copy, PartialEq)]
pub enum ModelDefault {
    Refused, // Such a default is an error.
    Allowed,
    /// The default is allowed, but is ignored if the user sets the other key that is named here.
    IgnoredIfUserSets(&'static str),
}

/// Makes a struct with a field for each declared key, and gives the struct:
///
/// - `Default`, with each key's `default`;
/// - `SPECS`, with a spec for each key that holds the key's doc comment and its other attributes;
/// - `assign`, which sets a key from text with the key's `parse`.
///
/// `$spec` is a type such as [`DataKeySpec`]. The keys are grouped by topic. A `prefixed` entry,
/// such as `"files." + KIND`, stands for all keys with that prefix. Its `assign` function stores
/// the value in a `$field` (a field that is not a key), and returns false for an unknown name.
#[macro_export]
macro_rules! declare_keys {
    (
        $(#[$struct_attribute:meta])*
        pub struct $keys:ident with $spec:ident {
            $($(#[$field_attribute:meta])* $access:vis $field:ident: $field_type:ty = $init:expr,)*
        }
        $(topic $topic:literal {
            $(
                $(#[doc = $meaning:literal])+
                $(#[serde($($serde:tt)*)])?
                $key:ident: $type:ty {
                    default: $default:expr, parse: $parse:expr,
                    $($attribute:ident: $value:expr,)*
                }
            )*
        } $(prefixed {
            $(
                $(#[doc = $prefixed_meaning:literal])+
                $prefix:literal + $placeholder:ident {
                    assign: $assign:expr,
                    $($prefixed_attribute:ident: $prefixed_value:expr,)*
                }
            )*
        })?)*
    ) => {
        $(#[$struct_attribute])*
        #[derive(Clone, Debug, serde::Serialize)]
        pub struct $keys {
            $($($(#[doc = $meaning])+ $(#[serde($($serde)*)])? pub $key: $type,)*)*
            $($(#[$field_attribute])* $access $field: $field_type,)*
        }

        impl Default for $keys {
            fn default() -> Self {
                Self { $($($key: $default,)*)* $($field: $init,)* }
            }
        }

        impl $keys {
            /// The spec of each declared key, in the order of the declarations.
            pub const SPECS: &[$spec] = &[$(
                $($spec {
                    name: stringify!($key),
                    topic: $topic,
                    meaning: concat!($($meaning),+).trim_ascii(),
                    $($attribute: $value,)*
                    ..$spec::DEFAULTS
                },)*
                $($($spec {
                    name: concat!($prefix, stringify!($placeholder)),
                    topic: $topic,
                    meaning: concat!($($prefixed_meaning),+).trim_ascii(),
                    $($prefixed_attribute: $prefixed_value,)*
                    ..$spec::DEFAULTS
                },)*)?
            )*];

            /// Sets one key from its text. Returns false if there is no such key. An error is
            /// advice that tells the user which values the key accepts.
            pub fn assign(&mut self, key: &str, text: &str) -> Result<bool, String> {
                $($(if key == stringify!($key) {
                    let parse: fn(&str) -> Result<$type, String> = $parse;
                    self.$key = parse(text)?;
                    return Ok(true);
                })*)*
                $($($(if let Some(name) = key.strip_prefix($prefix) {
                    let assign: fn(&mut Self, &str, &str) -> Result<bool, String> = $assign;
                    return assign(self, name, text);
                })*)?)*
                Ok(false)
            }
        }
    };
}
