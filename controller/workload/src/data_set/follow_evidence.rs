//! A data set that is prepared and read as the evidence says, or as a choice on trial does.

use std::sync::Arc;

use wattrig_records::{Evidence, Scoring, Step};
use wattrig_types::Fault;

use super::{DataSet, origins};
use crate::answers;
use crate::images::Images;
use crate::keys::DataKeys;

impl DataSet {
    /// Whether its labelled images have yet to be asked how the model wants them.
    pub fn awaits_evidence(&self) -> bool {
        self.reader.is_some() && self.images.is_some() && self.evidence.is_none()
    }

    /// The same data, prepared and read as the evidence says.
    pub fn following(&self, evidence: &Evidence) -> Result<Self, Fault> {
        let mut this = self.with(&evidence.keys)?;
        this.check_offset(evidence)?;
        let is_reread = this.scoring() != self.scoring();
        this.origins = self.origins.clone().map(|was| origins::decided(was, is_reread));
        this.evidence = Some(evidence.clone());
        Ok(this)
    }

    /// The same images with these keys, each as `--set` takes it.
    pub(crate) fn with(&self, settings: &[String]) -> Result<Self, Fault> {
        let keys = DataKeys::default().with(settings)?;
        let images = Arc::new(self.images().with(&keys)?);
        Ok(Self {
            source: images.clone(),
            images: Some(images),
            reader: self.reader.as_ref().map(|reader| reader.with(&keys)),
            ..self.clone()
        })
    }

    pub(crate) fn images(&self) -> &Images {
        self.images.as_ref().expect("only images await evidence")
    }

    /// Whether the keys and the names of the classes allow this reading of the answers, and every
    /// label is a class under it.
    pub(crate) fn may_read_as(&self, scoring: &Scoring) -> bool {
        if self.images().listing().numbering_origin(scoring).is_some() {
            return self.scoring() == Some(scoring);
        }
        let mut reader = self.reader.clone().expect("it is scored");
        reader.scoring = scoring.clone();
        reader.with(&self.keys).scoring == *scoring && self.check_labels(scoring).is_ok()
    }

    fn check_labels(&self, scoring: &Scoring) -> Result<(), Fault> {
        let Scoring::Classification(task) = scoring else { return Ok(()) };
        answers::check_labels(self.images().listing(), task.classes, task.label_offset)
    }

    /// Labels that all fit only if they count from 1 may as well hold a mistake. They are refused
    /// unless the evidence bears that offset out.
    fn check_offset(&self, evidence: &Evidence) -> Result<(), Fault> {
        let Some(&Scoring::Classification(task)) = self.scoring() else { return Ok(()) };
        let is_given =
            self.keys.label_offset.is_some() || self.images().listing().classes.is_some();
        let is_rival_reread = evidence
            .rival
            .iter()
            .flat_map(|rival| &rival.keys)
            .any(|key| Step::of_key(key) == Step::Labels);
        if is_given || task.label_offset != -1 || (evidence.is_conclusive && !is_rival_reread) {
            return Ok(());
        }
        answers::check_labels(self.images().listing(), task.classes, 0)
    }
}
