//! A data set that is prepared and read as the evidence says, or as a choice on trial does.

use std::sync::Arc;

use wattrig_results::records::{Evidence, Scoring};
use wattrig_types::Fault;

use crate::data::images::Images;
use crate::data::{DataSet, answers, origins};
use crate::params::DataKeys;

impl DataSet {
    /// Whether its labelled images have yet to be asked how the model wants them.
    pub fn awaits_evidence(&self) -> bool {
        self.reader.is_some() && self.source.images().is_some() && self.evidence.is_none()
    }

    /// The same data, prepared and read as the evidence says.
    pub fn following(&self, evidence: &Evidence) -> Result<Self, Fault> {
        let mut this = self.with(&evidence.keys)?;
        this.check_offset(evidence)?;
        let is_reread = this.scoring() != self.scoring();
        this.origins = self.origins.clone().map(|was| origins::decided(was, evidence, is_reread));
        this.evidence = Some(evidence.clone());
        Ok(this)
    }

    /// The same images with these keys, each as `--set` takes it.
    pub(super) fn with(&self, settings: &[String]) -> Result<Self, Fault> {
        let keys = DataKeys::default().with(settings)?;
        Ok(Self {
            source: Arc::new(self.images().with(&keys)?),
            reader: self.reader.as_ref().map(|reader| reader.with(&keys)),
            ..self.clone()
        })
    }

    pub(super) fn images(&self) -> &Images {
        self.source.images().expect("only images await evidence")
    }

    /// Whether the keys allow this reading of the answers, and every label is a class under it.
    pub(super) fn may_read_as(&self, scoring: &Scoring) -> bool {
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
        let is_open = self.keys.label_offset.is_none();
        let is_forced = self.scoring().and_then(Scoring::label_offset) == Some(-1)
            && self.images().listing().classes.is_none();
        let likelier = match &evidence.rival {
            Some(rival) if is_open => rival.keys.clone(),
            _ if is_open && is_forced && !evidence.is_conclusive => vec!["label_offset=0".into()],
            _ => return Ok(()),
        };
        self.with(&likelier)?.scoring().map_or(Ok(()), |scoring| self.check_labels(scoring))
    }
}
