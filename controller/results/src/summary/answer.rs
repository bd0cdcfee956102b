//! Which target is fastest, most frugal and most accurate, as far as the figures can tell.

use wattrig_types::Scope;

use super::{Entry, Unit, written};
use crate::distinct;
use crate::metrics::{Metric, Name};
use crate::results::Cell;

pub struct Answer<'a> {
    /// Such as `fastest`.
    pub question: &'static str,
    pub winner: &'a Cell,
    pub figure: Entry,
    /// What the figure is, such as `per sample`.
    pub of: String,
    /// How the best cell of any other target stands to it.
    pub margin: Option<String>,
    /// That cell, if it cannot be told from any of the winning target's.
    pub tied: Option<&'a Cell>,
}

/// For each model. Simulated and real figures are never ranked together, nor a device's power with
/// a host's.
pub fn answers<'a>(cells: &[&'a Cell]) -> Vec<Answer<'a>> {
    let mut answers = Vec::new();
    for group in distinct(cells.iter().map(|cell| (&cell.model, cell.simulated))) {
        let rivals = || cells.iter().copied().filter(|cell| (&cell.model, cell.simulated) == group);
        let fastest = best(rivals(), "fastest", Name::TimePerSampleNs, Unit::Nanoseconds);
        answers.extend(fastest.map(|answer| Answer { of: "per sample".into(), ..answer }));
        for scope in [Scope::Device, Scope::Host] {
            let powered = || {
                rivals().filter(|c| {
                    c.power_scope == Some(scope) && c.value(Name::EnergyPerSampleJ).is_some()
                })
            };
            // Energy per sample charges a paced scenario's pauses to the device.
            let (name, unit, of) = match powered().all(|cell| cell.value(Name::TopsPerW).is_some())
            {
                true => (Name::TopsPerW, Unit::TopsPerWatt, "for"),
                false => (Name::EnergyPerSampleJ, Unit::Joules, "per sample, for"),
            };
            let frugal = best(powered(), "most frugal", name, unit);
            answers.extend(
                frugal.map(|one| Answer { of: format!("{of} {}", one.winner.enclosure()), ..one }),
            );
        }
        answers.extend(best(rivals(), "most accurate", Name::Top1, Unit::Share).map(|answer| {
            let of = match answer.winner.word("answers_from") {
                "" => "top-1".into(),
                device => format!("top-1, with the answers of {device}"),
            };
            Answer { of, ..answer }
        }));
    }
    answers
}

fn best<'a>(
    cells: impl Iterator<Item = &'a Cell>,
    question: &'static str,
    name: Name,
    unit: Unit,
) -> Option<Answer<'a>> {
    let mut ranked: Vec<_> =
        cells.filter_map(|cell| Some((cell, cell.value(name)?, cell.metric(name)?))).collect();
    let sign = if matches!(name, Name::TopsPerW | Name::Top1) { -1.0 } else { 1.0 };
    ranked.sort_by(|a, b| (sign * a.1).total_cmp(&(sign * b.1)));
    let &(winner, value, metric) = ranked.first()?;
    let rival = ranked.iter().find(|(cell, ..)| cell.target != winner.target);
    // The question is which target, so any of its cells that is clearly ahead settles it.
    let mut ahead = ranked.iter().take_while(|(cell, ..)| cell.target == winner.target);
    let is_tie =
        rival.is_some_and(|(rival, ..)| !ahead.any(|(cell, ..)| can_tell_apart(cell, rival, name)));
    let margin = rival.map(|&(cell, theirs, other)| {
        let rival = format!("{} at its best, {}", cell.target, written(theirs, other, unit).figure);
        let once = if metric.low.and(other.low).is_none() { ", in a single run" } else { "" };
        match name {
            _ if is_tie => format!("the intervals or bounds cannot tell it from {rival}"),
            Name::Top1 => format!("ahead of {rival}"),
            _ => {
                format!("{:.2} times ahead of {rival}{once}", (value / theirs).max(theirs / value))
            }
        }
    });
    Some(Answer {
        question,
        winner,
        figure: written(value, metric, unit),
        of: String::new(),
        margin,
        tied: rival.filter(|_| is_tie).map(|(cell, ..)| *cell),
    })
}

/// By the interval that `compare` uses, where there is one, and by the worst cases.
fn can_tell_apart(one: &Cell, other: &Cell, name: Name) -> bool {
    let bounds = |cell: &Cell| {
        let Metric { value, bound_low, bound_high, .. } = cell.metric(name).unwrap_or_default();
        bound_low.map_or((value, value), |low| (Some(low), bound_high.or(Some(f64::INFINITY))))
    };
    let (ours, theirs) = (bounds(one), bounds(other));
    let is_noise =
        one.ratio_to(other, name).is_some_and(|ratio| ratio.low <= 1.0 && 1.0 <= ratio.high);
    !is_noise && (ours.1 < theirs.0 || theirs.1 < ours.0)
}
