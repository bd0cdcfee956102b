//! Which target is fastest, most frugal and most accurate, as far as the figures can tell.

use wattrig_types::Scope;

use super::{Entry, Unit, written};
use crate::distinct;
use crate::metrics::Name;
use crate::results::Cell;
use crate::statistics::Ratio;

/// A single run has no interval, so a smaller lead may be noise.
const LEAST_SINGLE_LEAD: f64 = 1.2;

pub struct Answer<'a> {
    /// Such as `fastest`.
    pub question: &'static str,
    /// Why the winner has not won, such as `no clear winner`.
    pub caveat: Option<&'static str>,
    pub winner: &'a Cell,
    pub figure: Entry,
    /// What the figure is, such as `per sample`.
    pub of: String,
    /// How the other targets stand to it.
    pub notes: Vec<String>,
    /// The best cell of any other target, if it cannot be told from any of the winning target's.
    pub tied: Option<&'a Cell>,
}

/// The cells of one model, all simulated or all real.
struct Field<'a>(Vec<&'a Cell>);

/// For each model. Simulated and real figures are never ranked together, nor a device's power with
/// a host's, nor accuracies on unlike data.
pub fn answers<'a>(cells: &[&'a Cell]) -> Vec<Answer<'a>> {
    let mut answers = Vec::new();
    for group in distinct(cells.iter().map(|cell| (&cell.model, cell.simulated))) {
        let of_group = cells.iter().filter(|cell| (&cell.model, cell.simulated) == group);
        let field = Field(of_group.copied().collect());
        let fastest = field.best(|_| true, "fastest", Name::TimePerSampleNs, Unit::Nanoseconds);
        answers.extend(fastest.map(|answer| Answer { of: "per sample".into(), ..answer }));
        answers.extend(
            [Scope::Device, Scope::Host].map(|one| field.most_frugal(one)).into_iter().flatten(),
        );
        let data = distinct(field.0.iter().map(|cell| samples(cell)));
        answers.extend(data.iter().filter_map(|data| field.most_accurate(data)));
    }
    answers
}

/// Their hash, or their folder in a record that has none.
fn samples(cell: &Cell) -> String {
    cell.data_digest.map_or_else(|| cell.word("data").into(), |digest| digest.to_string())
}

impl<'a> Field<'a> {
    fn most_frugal(&self, scope: Scope) -> Option<Answer<'a>> {
        let is_powered = |cell: &Cell| {
            cell.power_scope == Some(scope) && cell.value(Name::EnergyPerSampleJ).is_some()
        };
        let mut powered = self.0.iter().filter(|cell| is_powered(cell));
        // Energy per sample charges a paced scenario's pauses to the device.
        let (name, unit, of) = match powered.all(|cell| cell.value(Name::TopsPerW).is_some()) {
            true => (Name::TopsPerW, Unit::TopsPerWatt, "for"),
            false => (Name::EnergyPerSampleJ, Unit::Joules, "per sample, for"),
        };
        let answer = self.best(is_powered, "most frugal", name, unit)?;
        Some(Answer { of: format!("{of} {}", answer.winner.enclosure()), ..answer })
    }

    fn most_accurate(&self, data: &str) -> Option<Answer<'a>> {
        let name =
            self.0.iter().filter(|cell| samples(cell) == data).find_map(|cell| cell.score())?;
        let (label, unit) = name.heading();
        let answer = self.best(|cell| samples(cell) == data, "most accurate", name, unit)?;
        let of = match answer.winner.word("answers_from") {
            "" => label.into(),
            device => format!("{label}, with the answers of {device}"),
        };
        Some(Answer { of, ..answer })
    }

    fn best(
        &self,
        competes: impl Fn(&Cell) -> bool,
        question: &'static str,
        name: Name,
        unit: Unit,
    ) -> Option<Answer<'a>> {
        let cells = self.0.iter().copied().filter(|cell| competes(cell));
        let mut ranked: Vec<_> =
            cells.filter_map(|cell| Some((cell, cell.value(name)?, cell.metric(name)?))).collect();
        let sign = if name.more_is_better() == Some(true) { -1.0 } else { 1.0 };
        ranked.sort_by(|a, b| (sign * a.1).total_cmp(&(sign * b.1)));
        let first = ranked.first()?;
        let rival = ranked.iter().find(|(cell, ..)| cell.target != first.0.target);
        // The question is which target, so any of its cells that is clearly ahead settles it.
        let mut ahead = ranked.iter().take_while(|(cell, ..)| cell.target == first.0.target);
        let settling = rival
            .and_then(|(rival, ..)| ahead.find(|(cell, ..)| can_tell_apart(cell, rival, name)));
        let is_tie = rival.is_some() && settling.is_none();
        let &(winner, value, metric) = settling.unwrap_or(first);
        let margin = rival.map(|&(cell, theirs, other)| {
            let figure = written(theirs, other, unit);
            let figure =
                if other.uncertainty.is_some() { figure.to_string() } else { figure.figure };
            let rival = format!("{} at its best, {figure}", cell.target);
            let times = lead(value, theirs);
            if let Some(difference) = winner.paired_difference(cell, name) {
                let verdict =
                    if is_tie { "the paired interval cannot tell it from" } else { "ahead of" };
                return format!("{verdict} {rival}: {}", difference.delta);
            }
            match (is_tie, metric.low.and(other.low)) {
                (true, None) => format!("a single run cannot tell it from {rival}"),
                (true, _) => format!("the intervals cannot tell it from {rival}"),
                _ if name.is_accuracy() => format!("ahead of {rival}"),
                (_, None) => format!("{times:.2} times ahead of {rival}, in a single run"),
                _ => format!("{times:.2} times ahead of {rival}"),
            }
        });
        let mut absent = distinct(self.0.iter().map(|cell| cell.target.as_str()));
        absent.retain(|target| ranked.iter().all(|(cell, ..)| cell.target != *target));
        let unranked = (!absent.is_empty())
            .then(|| format!("no like figure to rank for {}", absent.join("; ")));
        let caveat = match (rival, &unranked) {
            (Some(_), _) => is_tie.then_some("no clear winner"),
            (None, Some(_)) => Some("unopposed"),
            (None, None) => Some("the only target"),
        };
        Some(Answer {
            question,
            caveat,
            winner,
            figure: written(value, metric, unit),
            of: String::new(),
            notes: margin.into_iter().chain(unranked).collect(),
            tied: rival.filter(|_| is_tie).map(|(cell, ..)| *cell),
        })
    }
}

fn lead(one: f64, other: f64) -> f64 {
    (one / other).max(other / one)
}

/// By the interval that `compare` uses, where there is one, and by the uncertainties.
fn can_tell_apart(one: &Cell, other: &Cell, name: Name) -> bool {
    if let Some(difference) = one.paired_difference(other, name) {
        return !difference.delta.may_be_zero();
    }
    let is_noise = match one.ratio_to(other, name) {
        Some(ratio) => ratio.may_be_one(),
        None => one
            .value(name)
            .zip(other.value(name))
            .is_some_and(|(a, b)| lead(a, b) < LEAST_SINGLE_LEAD),
    };
    !is_noise && !one.ratio_by_uncertainty(other, name).is_some_and(Ratio::may_be_one)
}
