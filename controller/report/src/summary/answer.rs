//! Which target is fastest, most frugal and most accurate, as far as the figures can tell.

use itertools::Itertools;
use wattrig_analysis::metrics::{MetricName, MetricSpec, Unit};
use wattrig_analysis::notation::{MetricText, cell_numbers, settings};
use wattrig_analysis::results::Cell;
use wattrig_types::Scope;

use super::contest::{Contest, Rivals, can_tell_apart};
use crate::summary::DescribeCell;

const FASTEST: &str = "fastest";
const MOST_FRUGAL: &str = "most frugal";
const MOST_ACCURATE: &str = "most accurate";
pub const QUESTIONS: [&str; 3] = [FASTEST, MOST_FRUGAL, MOST_ACCURATE];
/// Why one of a model's `barred_questions` has no answer.
pub const ALL_BARRED: &str =
    "no winner, since every cell with that figure is invalid or overloaded";

pub struct Answer<'a> {
    /// Such as `fastest`.
    pub question: &'static str,
    /// Why the winner has not won, such as `no clear winner`.
    pub caveat: Option<&'static str>,
    pub winner: &'a Cell,
    pub figure: MetricText,
    /// What the figure is, such as `per sample`.
    pub of: String,
    /// How the other targets stand to it.
    pub notes: Vec<String>,
    /// The best rival, if it cannot be told from the winner.
    pub tied: Option<&'a Cell>,
}

/// The keys that may tell one job from another.
const JOB_KEYS: [&str; 3] = ["data", "shape", "image_size"];

/// The cells of one model, all simulated or all real.
struct Field<'a>(Vec<&'a Cell>);

/// Cells that did the same job.
struct Job<'a> {
    cells: Vec<&'a Cell>,
    /// Such as `, with scenario = Server`. It is empty if there is only one job.
    label: String,
}

/// The answers for one model, whose cells are all simulated or all real.
pub struct ModelAnswers<'a> {
    pub model: &'a str,
    pub simulated: bool,
    pub answers: Vec<Answer<'a>>,
    /// The questions for which every cell with a figure is invalid or overloaded.
    pub barred_questions: Vec<&'static str>,
}

/// Simulated and real figures are never ranked together, nor a device's power with a host's, nor
/// figures of unlike inputs. A model with no figure is left out.
pub fn answers<'a>(cells: &[&'a Cell]) -> Vec<ModelAnswers<'a>> {
    let mut all = Vec::new();
    for (model, simulated) in
        cells.iter().map(|cell| (&cell.model, cell.simulated)).unique().collect_vec()
    {
        let of_model =
            cells.iter().filter(|cell| cell.model == *model && cell.simulated == simulated);
        let field = Field(of_model.copied().collect());
        let mut answers = Vec::from_iter(field.fastest());
        answers.extend(field.most_frugal(Scope::Device));
        answers.extend(field.most_frugal(Scope::Host));
        let data = field.0.iter().map(|cell| samples(cell)).unique().collect_vec();
        answers.extend(data.iter().filter_map(|data| field.most_accurate(data)));

        let mut barred_questions = Vec::new();
        for (question, name) in
            [(FASTEST, MetricName::TimePerSampleNs), (MOST_FRUGAL, MetricName::EnergyPerSampleJ)]
        {
            let is_answered = answers.iter().any(|answer| answer.question == question);
            barred_questions
                .extend((!is_answered && !field.having(name).is_empty()).then_some(question));
        }
        if !answers.is_empty() || !barred_questions.is_empty() {
            all.push(ModelAnswers { model, simulated, answers, barred_questions });
        }
    }
    all
}

/// Their hash, or their folder in a record that has none.
fn samples(cell: &Cell) -> String {
    cell.data_digest.map_or_else(|| cell.text_param("data").into(), |digest| digest.to_string())
}

/// Groups the cells by their inputs, and by their values of `more_keys`.
fn jobs<'a>(cells: &[&'a Cell], more_keys: &[&str]) -> Vec<Job<'a>> {
    let job_of = |cell: &'a Cell| {
        let words = Vec::from_iter(more_keys.iter().map(|key| cell.text_param(key)));
        (cell.input_size, cell.text_param("data"), words)
    };
    let all = cells.iter().map(|cell| job_of(cell)).unique().collect_vec();
    let differs = |key: &&&str| {
        all.len() > 1
            && cells.iter().any(|cell| cell.params.get(**key) != cells[0].params.get(**key))
    };
    let keys: Vec<String> =
        more_keys.iter().chain(&JOB_KEYS).filter(differs).map(|&key| key.into()).collect();
    let jobs = all.iter().map(|job| {
        let cells: Vec<&Cell> = cells.iter().copied().filter(|cell| job_of(cell) == *job).collect();
        let settings = settings(&keys, &cells[0].params);
        let label = if settings.is_empty() { settings } else { format!(", with {settings}") };
        Job { cells, label }
    });
    jobs.collect()
}

impl<'a> Field<'a> {
    /// Each target is at its best, in whatever scenario.
    fn fastest(&self) -> impl Iterator<Item = Answer<'a>> {
        let name = MetricName::TimePerSampleNs;
        jobs(&self.having(name), &[]).into_iter().filter_map(move |job| {
            let (cells, barred) = job.cells.into_iter().partition(|cell| cell.kept_up());
            let unit = Unit::Nanoseconds;
            let rivals = Rivals::OtherTargets;
            let answer =
                self.best(Contest { question: FASTEST, name, unit, cells, barred, rivals })?;
            Some(Answer { of: format!("per sample{}", job.label), ..answer })
        })
    }

    /// By the energy that a user pays for, which includes the pauses between queries.
    fn most_frugal(&self, scope: Scope) -> impl Iterator<Item = Answer<'a>> {
        let name = MetricName::EnergyPerSampleJ;
        let mut powered = self.having(name);
        powered.retain(|cell| cell.power_scope == Some(scope));
        jobs(&powered, &["scenario"]).into_iter().filter_map(move |job| {
            let (cells, barred) =
                job.cells.into_iter().partition(|cell| cell.valid && cell.kept_up());
            let unit = Unit::Joules;
            let rivals = Rivals::OtherCells;
            let answer =
                self.best(Contest { question: MOST_FRUGAL, name, unit, cells, barred, rivals })?;
            let of = format!("per inference, for {}{}", answer.winner.enclosure(), job.label);
            Some(Answer { of, ..answer })
        })
    }

    fn most_accurate(&self, data: &str) -> Option<Answer<'a>> {
        let name = self
            .0
            .iter()
            .filter(|cell| samples(cell) == data)
            .find_map(|cell| cell.main_score())?;
        let MetricSpec { label, unit, .. } = name.spec();
        let mut cells = self.having(name);
        cells.retain(|cell| samples(cell) == data);
        let answer = self.best(Contest {
            question: MOST_ACCURATE,
            name,
            unit,
            cells,
            barred: Vec::new(),
            rivals: Rivals::OtherTargets,
        })?;
        let of = match answer.winner.text_param("answers_from") {
            "" => label.into(),
            device => format!("{label}, with the answers of {device}"),
        };
        Some(Answer { of, ..answer })
    }

    fn having(&self, name: MetricName) -> Vec<&'a Cell> {
        self.0.iter().copied().filter(|cell| cell.value(name).is_some()).collect()
    }

    fn best(&self, mut contest: Contest<'a>) -> Option<Answer<'a>> {
        contest.rank();
        let (winner, rival) = contest.winner_and_rival()?;
        let tied = rival.filter(|rival| !can_tell_apart(winner, rival, contest.name));
        let mut notes = Vec::from_iter(rival.map(|rival| contest.margin(winner, rival)));
        let other_target = contest.cells.iter().find(|cell| cell.target != winner.target);
        if rival.is_some_and(|rival| rival.target == winner.target) {
            notes.extend(other_target.map(|other| contest.margin(winner, other)));
        }
        let challenger = contest.challenger(winner);
        notes.extend(challenger.map(|cell| {
            format!(
                "{} has {}, but is invalid in part",
                contest.name_of(cell),
                contest.figure_of(cell)
            )
        }));
        let tied = tied.or(challenger);
        if !contest.barred.is_empty() {
            let numbers = Vec::from_iter(contest.barred.iter().map(|cell| cell.index));
            notes.push(format!("left out as invalid or overloaded: {}", cell_numbers(&numbers)));
        }
        let mut absent = self.0.iter().map(|cell| cell.target.as_str()).unique().collect_vec();
        let mut entered = contest.cells.iter().chain(&contest.barred);
        absent.retain(|target| entered.clone().all(|cell| cell.target != *target));
        if !absent.is_empty() {
            notes.push(format!("no like figure to rank for {}", absent.join("; ")));
        }
        let is_alone = absent.is_empty() && entered.all(|cell| !contest.are_rivals(winner, cell));
        let caveat = match (tied, rival) {
            (Some(_), _) => Some("no clear winner"),
            (None, Some(_)) => None,
            (None, None) if is_alone => Some("the only target"),
            (None, None) => Some("unopposed"),
        };
        let figure = contest.figure_of(winner);
        Some(Answer {
            question: contest.question,
            caveat,
            winner,
            figure,
            of: String::new(),
            notes,
            tied,
        })
    }
}
