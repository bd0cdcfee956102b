//! Runs the choices on the same images, a few at a time, for as long as each is in the race.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use wattrig_analysis::accuracy::precision_on;
use wattrig_analysis::statistics::Shuffler;
use wattrig_records::{Answer, Merit, Scoring};
use wattrig_types::{Fault, Tensor};

use super::Ran;
use super::race::{CLEAR_LEAD, Runner, Standing, judge};
use crate::data_set::DataSet;
use crate::images::Preparation;
use crate::labels::Label;

/// The images between one judgement and the next.
const ROUND: usize = 16;
/// A sixth of a pass over 5,000 images. Most models need under 400.
const MAX_INFERENCES: usize = 800;
/// The same images on every run.
const SEED: u64 = 0;

/// What a model gave for one sample. `None` if it failed.
pub type Outputs = Option<Vec<Tensor>>;

/// A model that is loaded on a device.
#[expect(async_fn_in_trait, reason = "the controller runs these futures on one thread")]
pub trait Runtime {
    fn device(&self) -> String;
    /// The outputs for these samples of `data`, in their order. `done` is the share of the work so far.
    async fn run(
        &mut self,
        data: &Arc<DataSet>,
        samples: &[u32],
        done: f64,
    ) -> Result<Vec<Outputs>, Fault>;
}

/// One way to prepare the images, with one way to read the answers.
#[derive(Clone)]
pub(super) struct Choice {
    pub preparation: Preparation,
    pub scoring: Scoring,
    /// The keys in which `scoring` is not the usual one.
    pub changed_reading: Vec<String>,
    /// Neither the keys nor the model rule it out.
    pub is_open: bool,
}

pub(super) struct Trial<'a, R> {
    data: &'a Arc<DataSet>,
    runtime: &'a mut R,
    /// The samples in the order in which they are tried. The data may be sorted by class.
    order: Vec<u32>,
    /// By a preparation's keys: what the model made of the first so many samples.
    observed: HashMap<Vec<String>, Vec<Observation>>,
    pub inferences: usize,
}

struct Observation {
    answer: Answer,
    /// A classifier's, for each class.
    probabilities: Vec<f32>,
}

impl Choice {
    pub fn keys(&self) -> Vec<String> {
        [self.preparation.keys.clone(), self.scoring.keys()].concat()
    }

    /// For people: what tells it from the `winner`, or all that is chosen if it is that.
    pub fn name_beside(&self, winner: &Self) -> String {
        let rereading = self.scoring.changes_from(&winner.scoring);
        if !rereading.is_empty() {
            rereading.join(" and ")
        } else if self.preparation.keys != winner.preparation.keys
            || self.changed_reading.is_empty()
        {
            self.preparation.name.clone()
        } else {
            format!("{} with {}", self.preparation.name, self.changed_reading.join(" and "))
        }
    }
}

impl<'a, R: Runtime> Trial<'a, R> {
    pub fn new(data: &'a Arc<DataSet>, count: usize, runtime: &'a mut R) -> Self {
        let mut order: Vec<u32> = (0..count as u32).collect();
        Shuffler::new(SEED).shuffle(&mut order);
        Self { data, runtime, order, observed: HashMap::new(), inferences: 0 }
    }

    /// Goes on until one choice is left, or the images or the time run out. Then `final_lead` is
    /// enough to win.
    pub async fn race(&mut self, choices: Vec<Choice>, final_lead: f64) -> Result<Vec<Ran>, Fault> {
        let mut runners = vec![Runner::default(); choices.len()];
        let images = self.order.len();
        for start in (0..images).step_by(ROUND) {
            let end = images.min(start + ROUND);
            let running: Vec<usize> = (0..runners.len())
                .filter(|&at| runners[at].standing == Standing::Running)
                .collect();
            let is_won = matches!(running[..], [only] if runners[only].beats_chance());
            let cost = self.cost(running.iter().map(|&at| &choices[at]), end);
            if is_won || (start > 0 && cost > 0 && self.inferences + cost > MAX_INFERENCES) {
                break;
            }
            for at in running {
                self.observe(&choices[at].preparation, end).await?;
                self.extend(&mut runners[at], &choices[at], end);
            }
            judge(&mut runners, CLEAR_LEAD);
        }
        judge(&mut runners, final_lead);
        Ok(choices.into_iter().zip(runners).collect())
    }

    /// The inferences that it would take to have each choice's answers up to `end`.
    fn cost<'c>(&self, choices: impl Iterator<Item = &'c Choice>, end: usize) -> usize {
        let preparations: HashSet<_> = choices.map(|choice| &choice.preparation.keys).collect();
        let known =
            preparations.into_iter().map(|keys| self.observed.get(keys).map_or(0, Vec::len));
        known.map(|known| end.saturating_sub(known)).sum()
    }

    async fn observe(&mut self, preparation: &Preparation, end: usize) -> Result<(), Fault> {
        let observed = self.observed.entry(preparation.keys.clone()).or_default();
        let Some(samples @ [_, ..]) = self.order.get(observed.len()..end) else { return Ok(()) };
        let prepared = Arc::new(self.data.with(&preparation.keys)?);
        let reader = self.data.reader.as_ref().expect("it is scored");
        let done = (self.inferences as f64 / MAX_INFERENCES as f64).min(1.0);
        for outputs in self.runtime.run(&prepared, samples, done).await? {
            let outputs = outputs.unwrap_or_default();
            let probabilities = reader.probabilities(&outputs);
            observed.push(Observation { answer: reader.read(&outputs), probabilities });
        }
        self.inferences += samples.len();
        Ok(())
    }

    fn extend(&self, runner: &mut Runner, choice: &Choice, end: usize) {
        let observed = &self.observed[&choice.preparation.keys];
        for (at, observation) in observed.iter().enumerate().take(end).skip(runner.merits.len()) {
            runner.merits.push(observation.merit(&choice.scoring, self.label(at)));
            runner.chance_merits.push(observation.merit(&choice.scoring, self.label(at + 1)));
        }
    }

    fn label(&self, at: usize) -> &Label {
        self.data.images().label(self.order[at % self.order.len()] as usize)
    }
}

impl Observation {
    fn merit(&self, scoring: &Scoring, truth: &Label) -> Merit {
        match (scoring, truth, &self.answer) {
            (Scoring::Classification(task), Label::Class(label), Answer::Classes([best, ..])) => {
                let class = label + task.label_offset;
                let probability =
                    usize::try_from(class).ok().and_then(|at| self.probabilities.get(at));
                Merit {
                    score: f64::from(best.map(i64::from) == Some(class)),
                    confidence: probability.copied().unwrap_or(0.0).into(),
                }
            }
            (Scoring::Detection(task), Label::Objects(image), answer) => {
                let precision = precision_on(task, image, answer);
                Merit { score: precision, confidence: precision }
            }
            _ => Merit::default(),
        }
    }
}
