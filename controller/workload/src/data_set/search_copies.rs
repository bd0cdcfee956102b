//! Makes copies of a set of images with other preprocessing or scoring. The preprocessing search
//! tries such copies on labelled images, to find the steps that the model was trained with.

use std::sync::Arc;

use wattrig_records::{Origin, PreprocessingSearch, PreprocessingStep, Scoring};
use wattrig_types::Fault;

use super::DataSet;
use crate::answers::check_labels;
use crate::images::ImageSet;
use crate::keys::DataKeys;

impl DataSet {
    /// Returns whether the samples are images, their answers are scored, and no search has run.
    pub fn needs_preprocessing_search(&self) -> bool {
        self.answer_reader.is_some() && self.images.is_some() && self.evidence.is_none()
    }

    /// Returns the same data with the preprocessing and scoring that the search chose.
    pub fn with_search_result(&self, evidence: &PreprocessingSearch) -> Result<Self, Fault> {
        let mut data = self.with_keys(&evidence.keys)?;
        data.check_guessed_offset(evidence)?;
        let has_new_scoring = data.scoring() != self.scoring();
        // A step's origin says what decided it. `Assumed` is an untested default, and `Usual` is a
        // default that the search kept. `Evidence` is the search, and causes a warning. It marks
        // pixel scaling and channel order even if the default won, but `Labels` only on a change.
        for (step, origin) in data.origins.iter_mut().flat_map(|origins| &mut origins.steps) {
            *origin = match (step, *origin) {
                (PreprocessingStep::Labels, _) if has_new_scoring => Origin::Evidence,
                (PreprocessingStep::Labels, Origin::Assumed) => Origin::Usual,
                (PreprocessingStep::Scaling | PreprocessingStep::ChannelOrder, Origin::Assumed) => {
                    Origin::Evidence
                }
                (_, unchanged) => unchanged,
            };
        }
        data.evidence = Some(evidence.clone());
        Ok(data)
    }

    /// Returns the same images with more keys set. Each assignment has the form `key=value`.
    pub(crate) fn with_keys(&self, assignments: &[String]) -> Result<Self, Fault> {
        let keys = DataKeys::default().with_settings(assignments)?;
        let images = Arc::new(self.images().with_keys(&keys)?);
        Ok(Self {
            samples: images.clone(),
            images: Some(images),
            answer_reader: self.answer_reader.as_ref().map(|reader| reader.with_keys(&keys)),
            ..self.clone()
        })
    }

    pub(crate) fn images(&self) -> &ImageSet {
        self.images.as_ref().expect("the search runs only on images")
    }

    /// Returns whether the search may choose `scoring`. It must agree with the user's keys, and map
    /// each label to a class. It may not change if the data has as many classes as the model.
    pub(crate) fn allows_scoring(&self, scoring: &Scoring) -> bool {
        let list = &self.images().list;
        let class_counts_are_equal = list.origin_if_class_counts_match(scoring).is_some();
        if class_counts_are_equal {
            return self.scoring() == Some(scoring);
        }
        let mut reader = self.answer_reader.clone().expect("the search runs only on scored data");
        reader.scoring = scoring.clone();
        if reader.with_keys(&self.keys).scoring != *scoring {
            return false; // The user's keys would override it.
        }
        let Scoring::Classification(spec) = scoring else { return true };
        check_labels(list, spec.classes, spec.label_offset).is_ok()
    }

    /// Refuses labels that fit the model's classes only with a guessed label offset of -1, unless
    /// the search confirms it. Such labels may count from 1, or may just contain a mistake.
    fn check_guessed_offset(&self, evidence: &PreprocessingSearch) -> Result<(), Fault> {
        let Some(&Scoring::Classification(spec)) = self.scoring() else { return Ok(()) };
        let list = &self.images().list;
        let is_guessed = self.keys.label_offset.is_none() && list.class_count.is_none();
        // The rival is a choice that scored clearly better, but that the keys or metadata forbid.
        let mut rival_keys = evidence.rival.iter().flat_map(|rival| &rival.keys);
        let rival_has_other_offset =
            rival_keys.any(|key| PreprocessingStep::of_setting(key) == PreprocessingStep::Labels);
        let winner_beats_guessing = evidence.is_conclusive;
        let is_confirmed = winner_beats_guessing && !rival_has_other_offset;
        if is_guessed && spec.label_offset == -1 && !is_confirmed {
            return check_labels(list, spec.classes, 0);
        }
        Ok(())
    }
}
