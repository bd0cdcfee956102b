//! Which keys there are.

use wattrig_loadgen::Config;
use wattrig_types::text::one_of;
use wattrig_workload::keys::{BATCH_SIZE, VALUE_INDEX};

use super::{FILES_PREFIX, LOADGEN_PREFIX, Params};

impl Params {
    /// Those that describe a model, beside its preprocessing.
    pub(super) const MODEL_KEYS: [&str; 11] = [
        "multiply_adds",
        "performance_samples",
        "image_size",
        "shape",
        "combine",
        "label_offset",
        "box_order",
        "class_numbering",
        "score_threshold",
        "absolute_tolerance",
        "relative_tolerance",
    ];

    /// Those without a dot.
    pub(crate) fn keys() -> Vec<String> {
        Self::default().record().into_iter().map(|(key, _)| key).collect()
    }

    pub(crate) fn is_key(key: &str) -> bool {
        Self::default().assign(key, "") != Ok(false)
    }

    pub(crate) fn is_loadgen_name(word: &str) -> bool {
        Config::names().any(|name| name == word)
    }

    pub(crate) fn advice_on(unknown_key: &str) -> String {
        match unknown_key.strip_prefix(LOADGEN_PREFIX) {
            Some(name) => one_of(name, Config::names()),
            None if [VALUE_INDEX, BATCH_SIZE].contains(&format!("{unknown_key}.").as_str()) => {
                format!(
                    "an input's window is `{unknown_key}.INPUT`; the samples in one tensor are `batch`"
                )
            }
            None if Self::is_loadgen_name(unknown_key) => {
                format!("did you mean `{}`? It selects exact mode", loadgen_key(unknown_key))
            }
            None => one_of(unknown_key, Self::keys().iter().map(String::as_str)),
        }
    }
}

pub(crate) fn loadgen_key(name: &str) -> String {
    format!("{LOADGEN_PREFIX}{name}")
}

pub(crate) fn is_path_key(key: &str) -> bool {
    matches!(key, "data" | "labels" | "class_names" | "user_conf" | "audit_config")
        || key.starts_with(FILES_PREFIX)
}
