//! Ranks cells by one figure, and says whether the best can be told from the rest.

use wattrig_analysis::metrics::{Better, MetricName, Unit};
use wattrig_analysis::notation::{MetricText, format_metric};
use wattrig_analysis::results::Cell;
use wattrig_analysis::statistics::Ratio;

use crate::summary::DescribeCell;

/// A single run has no interval, so a smaller lead may be noise.
const MIN_SINGLE_LEAD: f64 = 1.2;

/// One question, and the cells that may answer it.
pub(super) struct Contest<'a> {
    pub question: &'static str,
    pub name: MetricName,
    pub unit: Unit,
    pub cells: Vec<&'a Cell>,
    /// The cells that have the figure, but are invalid or overloaded.
    pub barred: Vec<&'a Cell>,
    pub rivals: Rivals,
}

/// What the winner must be clearly ahead of.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rivals {
    OtherTargets,
    OtherCells,
}

impl<'a> Contest<'a> {
    /// Puts the best cell first.
    pub fn rank(&mut self) {
        let name = self.name;
        let sign = if name.spec().better == Better::Higher { -1.0 } else { 1.0 };
        let cost = |cell: &Cell| sign * cell.value(name).unwrap_or_default();
        self.cells.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
    }

    pub fn winner_and_rival(&self) -> Option<(&'a Cell, Option<&'a Cell>)> {
        let (&first, rest) = self.cells.split_first()?;
        if self.rivals == Rivals::OtherCells {
            // A cell further down may be too uncertain to rule out.
            let tied = rest.iter().find(|other| !can_tell_apart(first, other, self.name));
            return Some((first, tied.or(rest.first()).copied()));
        }
        let rival = rest.iter().copied().find(|cell| cell.target != first.target);
        // The question is which target, so any of its cells that is clearly ahead settles it.
        let mut ahead = self.cells.iter().copied().take_while(|cell| cell.target == first.target);
        let settling =
            rival.and_then(|rival| ahead.find(|cell| can_tell_apart(cell, rival, self.name)));
        Some((settling.unwrap_or(first), rival))
    }

    pub fn are_rivals(&self, one: &Cell, other: &Cell) -> bool {
        match self.rivals {
            Rivals::OtherTargets => one.target != other.target,
            Rivals::OtherCells => one.index != other.index,
        }
    }

    /// A barred rival whose figure is true, and as good as the winner's or better. It cannot win, but
    /// the winner has not beaten it. An overloaded cell's energy is low only because it never paused.
    pub fn challenger(&self, winner: &Cell) -> Option<&'a Cell> {
        let mut rivals = self.barred.iter().copied().filter(|cell| self.are_rivals(winner, cell));
        rivals.find(|cell| {
            let is_true = self.name != MetricName::EnergyPerSampleJ || cell.kept_up();
            let is_lower = cell.value(self.name) < winner.value(self.name);
            is_true && (is_lower || !can_tell_apart(winner, cell, self.name))
        })
    }

    /// Such as `coral in cell 2`, or with its load if the scenario has a rate.
    pub fn name_of(&self, cell: &Cell) -> String {
        let load = if cell.is_paced() { format!(" ({})", cell.load()) } else { String::new() };
        format!("{} in cell {}{load}", cell.target, cell.index)
    }

    pub fn figure_of(&self, cell: &Cell) -> MetricText {
        let metric = cell.metric(self.name).unwrap_or_default();
        format_metric(metric.value.unwrap_or_default(), metric, self.unit)
    }

    /// How the winner stands to a rival, in words.
    pub fn margin(&self, winner: &Cell, rival: &Cell) -> String {
        let [ours, theirs] = [winner, rival].map(|cell| cell.metric(self.name).unwrap_or_default());
        let figure = self.figure_of(rival);
        let figure = if theirs.uncertainty.is_some() { figure.to_string() } else { figure.value };
        let named = match self.rivals {
            Rivals::OtherTargets => format!("{} at its best, {figure}", rival.target),
            Rivals::OtherCells => format!("{}, {figure}", self.name_of(rival)),
        };
        let is_tie = !can_tell_apart(winner, rival, self.name);
        if let Some(difference) = winner.paired_difference(rival, self.name) {
            let verdict =
                if is_tie { "the paired interval cannot tell it from" } else { "ahead of" };
            return format!("{verdict} {named}: {}", difference.delta);
        }
        let times = lead(ours.value.unwrap_or_default(), theirs.value.unwrap_or_default());
        match (is_tie, ours.low.and(theirs.low)) {
            (true, None) => format!("a single run cannot tell it from {named}"),
            (true, _) => format!("the intervals cannot tell it from {named}"),
            _ if self.name.is_accuracy() => format!("ahead of {named}"),
            (_, None) => format!("{times:.2} times ahead of {named}, in a single run"),
            _ => format!("{times:.2} times ahead of {named}"),
        }
    }
}

fn lead(one: f64, other: f64) -> f64 {
    (one / other).max(other / one)
}

/// By the interval that `compare` uses, where there is one, and by the uncertainties.
pub(super) fn can_tell_apart(one: &Cell, other: &Cell, name: MetricName) -> bool {
    if let Some(difference) = one.paired_difference(other, name) {
        return !difference.delta.may_be_zero();
    }
    let is_noise = match one.ratio_to(other, name) {
        Some(ratio) => ratio.may_be_one(),
        None => one
            .value(name)
            .zip(other.value(name))
            .is_some_and(|(a, b)| lead(a, b) < MIN_SINGLE_LEAD),
    };
    !is_noise && !one.ratio_by_uncertainty(other, name).is_some_and(Ratio::may_be_one)
}
