//! Answers three questions about each model: which target is fastest, which uses the least energy,
//! and which is most accurate.

use itertools::Itertools;
use wattrig_analysis::metrics::MetricName::{self, EnergyPerSampleJ, TimePerSampleNs};
use wattrig_analysis::notation::{MetricText, cell_numbers, settings_text};
use wattrig_analysis::results::Cell;
use wattrig_types::Scope;

use super::DescribeCell;
use super::ranking::{Ranking, RivalKind, can_tell_apart};

const FASTEST: &str = "fastest";
const LEAST_ENERGY: &str = "least energy";
const MOST_ACCURATE: &str = "most accurate";
pub const QUESTIONS: [&str; 3] = [FASTEST, LEAST_ENERGY, MOST_ACCURATE];
/// Shown if no cell may be ranked. An overloaded cell got queries faster than it could answer.
pub const NO_WINNER_NOTE: &str =
    "no winner, since every cell with that metric is invalid or overloaded";

pub struct BestCell<'a> {
    /// One of [`QUESTIONS`].
    pub question: &'static str,
    /// Why the win means little: a tie, no other target, or no rival that can be ranked with it.
    pub caveat: Option<&'static str>,
    pub winner: &'a Cell,
    pub value: MetricText,
    /// The words that follow the value, such as `per sample`.
    pub value_suffix: String,
    /// Sentences that compare the winner with the other targets.
    pub notes: Vec<String>,
    /// A rival (a competing cell) that is not clearly worse than the winner. It may be unranked.
    pub tied_rival: Option<&'a Cell>,
}

/// The keys that can change a cell's inputs.
const INPUT_KEYS: [&str; 3] = ["data", "shape", "image_size"];

/// The cells of one model, all simulated or all real.
struct ModelCells<'a>(Vec<&'a Cell>);

/// Cells that did the same work, so that they can be ranked together.
struct ComparableCells<'a> {
    cells: Vec<&'a Cell>,
    /// How the group differs from any other groups, such as `, with scenario = Server`.
    label: String,
}

/// The best cells of one model, whose cells are all simulated or all real.
pub struct ModelBestCells<'a> {
    pub model: &'a str,
    pub simulated: bool,
    pub winners: Vec<BestCell<'a>>,
    /// The questions for which every cell with the metric is invalid or overloaded.
    pub unanswered_questions: Vec<&'static str>,
}

/// Simulated and real cells are never ranked together, nor a device's power with a host's, nor
/// cells with different inputs. A model with no metrics is left out.
pub fn best_cells<'a>(cells: &[&'a Cell]) -> Vec<ModelBestCells<'a>> {
    let mut all = Vec::new();
    for (model, simulated) in cells.iter().map(|cell| (&cell.model, cell.simulated)).unique() {
        let same_model =
            cells.iter().filter(|cell| cell.model == *model && cell.simulated == simulated);
        let model_cells = ModelCells(same_model.copied().collect());
        let mut answers = Vec::from_iter(model_cells.fastest());
        answers.extend(model_cells.least_energy(Scope::Device));
        answers.extend(model_cells.least_energy(Scope::Host));
        let data = model_cells.0.iter().map(|cell| data_id(cell)).unique().collect_vec();
        answers.extend(data.iter().filter_map(|data| model_cells.most_accurate(data)));

        let mut unanswered_questions = Vec::new();
        let ranked_by = [(FASTEST, TimePerSampleNs), (LEAST_ENERGY, EnergyPerSampleJ)];
        for (question, name) in ranked_by {
            let is_answered = answers.iter().any(|answer| answer.question == question);
            if !is_answered && !model_cells.with_metric(name).is_empty() {
                unanswered_questions.push(question);
            }
        }
        if !answers.is_empty() || !unanswered_questions.is_empty() {
            all.push(ModelBestCells { model, simulated, winners: answers, unanswered_questions });
        }
    }
    all
}

/// Identifies a cell's data by its hash, or by its folder if the record has no hash.
fn data_id(cell: &Cell) -> String {
    cell.data_digest.map_or_else(|| cell.text_param("data").into(), |digest| digest.to_string())
}

/// Groups the cells by their inputs, and by their values of `more_keys`.
fn group_comparable<'a>(cells: &[&'a Cell], more_keys: &[&str]) -> Vec<ComparableCells<'a>> {
    let mut groups: Vec<Vec<&Cell>> = Vec::new();
    for &cell in cells {
        match groups.iter_mut().find(|group| is_comparable(group[0], cell, more_keys)) {
            Some(group) => group.push(cell),
            None => groups.push(vec![cell]),
        }
    }
    let mut keys = more_keys.iter().chain(&INPUT_KEYS).map(ToString::to_string).collect_vec();
    keys.retain(|key| {
        groups.len() > 1 && !cells.iter().map(|cell| cell.params.get(key)).all_equal()
    });
    let groups = groups.into_iter().map(|cells| {
        let settings = settings_text(&keys, &cells[0].params);
        let label = if settings.is_empty() { settings } else { format!(", with {settings}") };
        ComparableCells { cells, label }
    });
    groups.collect()
}

fn is_comparable(one: &Cell, other: &Cell, more_keys: &[&str]) -> bool {
    let mut keys = more_keys.iter().chain(&["data"]);
    one.input_size == other.input_size // The number of values in a sample.
        && keys.all(|key| one.text_param(key) == other.text_param(key))
}

impl<'a> ModelCells<'a> {
    /// Ranks each target by its best cell. A cell must be valid for MLPerf, and not overloaded.
    fn fastest(&self) -> impl Iterator<Item = BestCell<'a>> {
        let name = TimePerSampleNs;
        group_comparable(&self.with_metric(name), &[]).into_iter().filter_map(move |group| {
            let (cells, excluded) =
                group.cells.into_iter().partition(|cell| cell.is_mlperf_valid_and_kept_up());
            let rival_kind = RivalKind::OtherTargets;
            let answer =
                self.answer_from(Ranking { question: FASTEST, name, cells, excluded, rival_kind })?;
            Some(BestCell { value_suffix: format!("per sample{}", group.label), ..answer })
        })
    }

    /// Ranks the cells that have no `invalid` finding and are not overloaded. The energy per sample
    /// (shown as "per inference") includes the pauses between queries, so it depends on the load.
    fn least_energy(&self, scope: Scope) -> impl Iterator<Item = BestCell<'a>> {
        let name = EnergyPerSampleJ;
        let mut with_energy = self.with_metric(name);
        with_energy.retain(|cell| cell.power_scope == Some(scope));
        group_comparable(&with_energy, &["scenario"]).into_iter().filter_map(move |group| {
            let (cells, excluded) = group
                .cells
                .into_iter()
                .partition(|cell| cell.valid && cell.is_mlperf_valid_and_kept_up());
            let rival_kind = RivalKind::OtherCells;
            let ranking = Ranking { question: LEAST_ENERGY, name, cells, excluded, rival_kind };
            let answer = self.answer_from(ranking)?;
            let measured = answer.winner.power_scope_text();
            let value_suffix = format!("per inference, for {measured}{}", group.label);
            Some(BestCell { value_suffix, ..answer })
        })
    }

    fn most_accurate(&self, data: &str) -> Option<BestCell<'a>> {
        let mut cells = self.0.clone();
        cells.retain(|cell| data_id(cell) == data);
        let name = cells.iter().find_map(|cell| cell.main_score())?;
        cells.retain(|cell| cell.value(name).is_some());
        let rival_kind = RivalKind::OtherTargets;
        let ranking =
            Ranking { question: MOST_ACCURATE, name, cells, excluded: vec![], rival_kind };
        let answer = self.answer_from(ranking)?;
        let label = name.spec().label;
        let value_suffix = match answer.winner.text_param("answers_from") {
            "" => label.into(),
            device => format!("{label}, with the answers of {device}"),
        };
        Some(BestCell { value_suffix, ..answer })
    }

    fn with_metric(&self, name: MetricName) -> Vec<&'a Cell> {
        self.0.iter().copied().filter(|cell| cell.value(name).is_some()).collect()
    }

    fn answer_from(&self, mut ranking: Ranking<'a>) -> Option<BestCell<'a>> {
        ranking.sort_best_first();
        let (winner, rival) = ranking.winner_and_rival()?;
        let tied_rival = rival.filter(|rival| !can_tell_apart(winner, rival, ranking.name));
        let mut notes = Vec::from_iter(rival.map(|rival| ranking.describe_lead(winner, rival)));
        let other_target = ranking.cells.iter().find(|cell| cell.target != winner.target);
        if rival.is_some_and(|rival| rival.target == winner.target) {
            notes.extend(other_target.map(|other| ranking.describe_lead(winner, other)));
        }
        let unbeaten = ranking.unbeaten_excluded(winner); // Not ranked, but not clearly worse.
        if let Some(cell) = unbeaten {
            let value = ranking.value_of(cell);
            notes.push(format!("{} has {value}, but cannot be ranked", ranking.name_of(cell)));
        }
        let tied_rival = tied_rival.or(unbeaten);
        if !ranking.excluded.is_empty() {
            let numbers = Vec::from_iter(ranking.excluded.iter().map(|cell| cell.index));
            notes.push(format!("left out as invalid or overloaded: {}", cell_numbers(&numbers)));
        }
        let mut unranked_targets =
            self.0.iter().map(|cell| cell.target.as_str()).unique().collect_vec();
        let mut considered = ranking.cells.iter().chain(&ranking.excluded);
        unranked_targets.retain(|target| considered.clone().all(|cell| cell.target != *target));
        if !unranked_targets.is_empty() {
            notes.push(format!("no comparable value for {}", unranked_targets.join("; ")));
        }
        let is_alone =
            unranked_targets.is_empty() && considered.all(|cell| !ranking.are_rivals(winner, cell));
        let caveat = match (tied_rival, rival) {
            (Some(_), _) => Some("no clear winner"),
            (None, Some(_)) => None,
            (None, None) if is_alone => Some("the only target"),
            (None, None) => Some("no ranked rival"),
        };
        let value = ranking.value_of(winner);
        let question = ranking.question;
        let value_suffix = String::new();
        Some(BestCell { question, caveat, winner, value, value_suffix, notes, tied_rival })
    }
}
