//! The attributes of a study key, which `declarations.rs` gives for each key.

use wattrig_loadgen::{Mode as Pass, ScenarioName}; // A pass is for performance or for accuracy.
use wattrig_workload::keys::{DataKeySpec, DataScope, ModelDefault, ValueForm};

use super::Params;

/// All that wattrig knows about a study key, except for its type, its default and its parser.
#[derive(Clone, Copy)]
pub struct KeySpec {
    /// A name with a dot stands for many keys: `files.KIND` for `files.coral`, `files.ncs2`, etc.
    pub name: &'static str,
    /// The heading under which `docs/study-keys.md` lists the key.
    pub topic: &'static str,
    pub meaning: &'static str, // The key's description on that page.
    /// That page's words for what applies when the key has no value.
    pub if_unset: &'static str,
    pub only_for: Scope,
    /// Whether a value is a list or a path, which a study file treats specially.
    pub form: ValueForm,
    /// Whether a model's manifest or catalogue entry may give a default for the key.
    pub model_default: ModelDefault,
    pub on_resume: OnResume,
    /// Returns the name and value of each LoadGen setting that changes if the user sets the key.
    pub loadgen: fn(&Params, ScenarioName) -> Vec<LoadgenSetting>,
}

pub type LoadgenSetting = (&'static str, String);

impl KeySpec {
    /// The values of the fields that a declaration leaves out.
    pub(super) const DEFAULTS: Self = Self {
        name: "",
        topic: "",
        meaning: "",
        if_unset: "none",
        only_for: Scope::AllCells,
        form: ValueForm::Single,
        model_default: ModelDefault::Refused,
        on_resume: OnResume::MustMatch,
        loadgen: |_, _| Vec::new(),
    };

    /// Returns the text before the dot, if the spec stands for all keys with one prefix.
    pub(crate) fn prefix(&self) -> Option<&'static str> {
        self.name.split_once('.').map(|(prefix, _)| prefix)
    }

    pub(crate) fn matches(&self, key: &str) -> bool {
        match key.split_once('.') {
            Some((prefix, _)) => self.prefix() == Some(prefix),
            None => self.name == key,
        }
    }
}

impl From<&DataKeySpec> for KeySpec {
    fn from(spec: &DataKeySpec) -> Self {
        let is_path = spec.form == ValueForm::Path;
        Self {
            name: spec.name,
            topic: spec.topic,
            meaning: spec.meaning,
            if_unset: spec.if_unset,
            only_for: spec.only_for.map_or(Scope::AllCells, Scope::Data),
            form: spec.form,
            model_default: spec.model_default,
            // Such a path names samples or labels, and `study.json` has their hash for each cell.
            on_resume: if is_path { OnResume::ContentMustMatch } else { OnResume::MustMatch },
            ..Self::DEFAULTS
        }
    }
}

/// The cells on which a key has an effect. A key that the user sets must apply to some cell.
#[derive(Clone, Copy)]
pub enum Scope {
    AllCells,
    /// The cells for which `includes` is true, given a cell's keys and the passes of its runs.
    Cells {
        description: &'static str,
        includes: fn(&Params, &[Pass]) -> bool,
    },
    Data(DataScope), // The cells with a certain kind of data.
    /// Some kinds of device. The `plan` module checks this, once the hosts have listed devices.
    Devices {
        description: &'static str,
    },
}

impl Scope {
    /// Returns the words that complete the sentence "The key is only for …".
    pub fn description(self) -> &'static str {
        match self {
            Self::AllCells => "all cells",
            Self::Cells { description, .. } | Self::Devices { description } => description,
            Self::Data(scope) => scope.into(),
        }
    }
}

/// Whether a key may have another value when a stopped study is resumed.
#[derive(Clone, Copy, PartialEq)]
pub enum OnResume {
    MustMatch,
    /// The key affects no metric, so the user may change it before the study is resumed.
    MayChange,
    /// The key names a file, which may move. Its hash in `CellRecord::inputs` must stay the same.
    ContentMustMatch,
}
