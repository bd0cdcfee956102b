//! Runs a model on labelled images with several choices of preprocessing. All choices get the same
//! images, a few in each round. A choice that is clearly worse than another gets no more images.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use wattrig_analysis::accuracy::map_score_of_image;
use wattrig_analysis::statistics::Shuffler;
use wattrig_records::{Answer, ChoiceScore, Scoring};
use wattrig_types::{Fault, Tensor};

use super::choice::Choice;
use super::comparison::{ChoiceResults, DECISIVE_LEAD, active_choices, eliminate};
use crate::data_set::DataSet;
use crate::labels::Label;

const IMAGES_PER_ROUND: usize = 16;
/// For a whole search: 16% of an accuracy pass over 5,000 images. Most searches need under 400.
const MAX_INFERENCES: usize = 800;
/// The seed is fixed, so that every run uses the same images.
const SHUFFLE_SEED: u64 = 0;

/// A model's output tensors for one sample, or `None` if the inference failed.
pub type InferenceOutputs = Option<Vec<Tensor>>;

#[expect(async_fn_in_trait, reason = "the controller runs these futures on one thread")]
pub trait LoadedModel {
    fn device(&self) -> String;
    /// Returns the outputs for `samples`, in order. `progress` is the share of the search done.
    async fn run(
        &mut self,
        data: &Arc<DataSet>,
        samples: &[u32],
        progress: f64,
    ) -> Result<Vec<InferenceOutputs>, Fault>;
}

pub(super) struct Search<'a, M> {
    data: &'a Arc<DataSet>,
    model: &'a mut M,
    /// The samples in the order of use. They are shuffled, because the data may be sorted by class.
    sample_order: Vec<u32>,
    /// Maps a preprocessing's `key=value` settings to its predictions, in `sample_order`.
    /// Choices that differ only in their scoring share the predictions.
    predictions: HashMap<Vec<String>, Vec<Prediction>>,
    pub inferences: usize, // How many have run so far.
}

struct Prediction {
    answer: Answer,
    /// The probability of each class. The list is empty unless the model is a classifier.
    probabilities: Vec<f32>,
}

impl<'a, M: LoadedModel> Search<'a, M> {
    pub fn new(data: &'a Arc<DataSet>, sample_count: usize, model: &'a mut M) -> Self {
        let mut sample_order: Vec<u32> = (0..sample_count as u32).collect();
        Shuffler::new(SHUFFLE_SEED).shuffle(&mut sample_order);
        Self { data, model, sample_order, predictions: HashMap::new(), inferences: 0 }
    }

    /// Runs rounds until one choice has won, or until no images or inferences are left. At the end,
    /// a choice is dropped if another leads it by `final_lead` standard errors.
    pub async fn compare(
        &mut self,
        choices: &[Choice],
        final_lead: f64,
    ) -> Result<Vec<ChoiceResults>, Fault> {
        let mut results = vec![ChoiceResults::default(); choices.len()];
        let image_count = self.sample_order.len();
        for start in (0..image_count).step_by(IMAGES_PER_ROUND) {
            let end = image_count.min(start + IMAGES_PER_ROUND);
            let active = active_choices(&results);
            let has_winner = matches!(active[..], [only] if results[only].beats_guessing());
            let remaining: Vec<_> = active.iter().map(|&index| &choices[index]).collect();
            let needed = self.inferences_needed(&remaining, end);
            let exceeds_limit = needed > 0 && self.inferences + needed > MAX_INFERENCES;
            if has_winner || (start > 0 && exceeds_limit) {
                break;
            }
            for index in active {
                self.predict_up_to(&choices[index], end).await?;
                self.score_up_to(&choices[index], end, &mut results[index]);
            }
            eliminate(&mut results, DECISIVE_LEAD); // The lead is in standard errors.
        }
        eliminate(&mut results, final_lead);
        Ok(results)
    }

    /// Returns how many more inferences give each choice a prediction for the first `end` images.
    fn inferences_needed(&self, choices: &[&Choice], end: usize) -> usize {
        let preprocessings = choices.iter().map(|choice| &choice.preprocessing.keys).unique();
        let counts = preprocessings.map(|keys| self.predictions.get(keys).map_or(0, Vec::len));
        counts.map(|predicted| end.saturating_sub(predicted)).sum()
    }

    /// Runs the model on those of the first `end` images that have no prediction yet.
    async fn predict_up_to(&mut self, choice: &Choice, end: usize) -> Result<(), Fault> {
        let predictions = self.predictions.entry(choice.preprocessing.keys.clone()).or_default();
        if predictions.len() >= end {
            return Ok(());
        }
        let samples = &self.sample_order[predictions.len()..end];
        let data = Arc::new(self.data.with_keys(&choice.preprocessing.keys)?);
        let reader = self.data.answer_reader.as_ref().expect("the search runs only on scored data");
        let progress = (self.inferences as f64 / MAX_INFERENCES as f64).min(1.0);
        for outputs in self.model.run(&data, samples, progress).await? {
            let outputs = outputs.unwrap_or_default();
            let probabilities = reader.probabilities(&outputs);
            predictions.push(Prediction { answer: reader.read(&outputs), probabilities });
        }
        self.inferences += samples.len();
        Ok(())
    }

    /// Scores those of the first `end` images that `results` lacks. Each answer is also scored
    /// against the next image's label, which shows what a random guess would score.
    fn score_up_to(&self, choice: &Choice, end: usize, results: &mut ChoiceResults) {
        let predictions = &self.predictions[&choice.preprocessing.keys];
        let unscored = &predictions[results.image_scores.len()..end.min(predictions.len())];
        for (index, prediction) in (results.image_scores.len()..).zip(unscored) {
            results.image_scores.push(prediction.score(&choice.scoring, self.label(index)));
            results.guess_scores.push(prediction.score(&choice.scoring, self.label(index + 1)));
        }
    }

    /// Returns the label of the image at `index` in `sample_order`. The index wraps around.
    fn label(&self, index: usize) -> &Label {
        self.data.images().label(self.sample_order[index % self.sample_order.len()] as usize)
    }
}

impl Prediction {
    /// A choice beats another by a clear lead in `score`, or in `confidence` if `score` is higher.
    fn score(&self, scoring: &Scoring, label: &Label) -> ChoiceScore {
        match (scoring, label, &self.answer) {
            (Scoring::Classification(spec), Label::Class(label), Answer::Classes([best, ..])) => {
                let class = label + spec.label_offset;
                let probability =
                    usize::try_from(class).ok().and_then(|class| self.probabilities.get(class));
                ChoiceScore {
                    score: f64::from(best.map(i64::from) == Some(class)),
                    confidence: probability.copied().unwrap_or(0.0).into(),
                }
            }
            (Scoring::Detection(spec), Label::Objects(image), answer) => {
                let average_precision = map_score_of_image(spec, image, answer);
                ChoiceScore { score: average_precision, confidence: average_precision }
            }
            _ => ChoiceScore::default(),
        }
    }
}
