//! Ranks cells by one metric, and says whether the best cell is clearly ahead of the others.

use wattrig_analysis::metrics::{Better, MetricName};
use wattrig_analysis::notation::{MetricText, format_metric};
use wattrig_analysis::results::Cell;
use wattrig_analysis::statistics::Ratio;

use crate::summary::DescribeCell;

/// A single run has no confidence interval, so two values with a ratio below this count as a tie.
const MIN_SINGLE_RUN_LEAD: f64 = 1.2;

/// One question of the summary, such as which target is fastest, and the cells that compete in it.
pub(super) struct Ranking<'a> {
    pub question: &'static str,
    pub name: MetricName,
    pub cells: Vec<&'a Cell>,
    /// Cells that cannot win: INVALID verdict, overload, or (for energy) any `invalid` finding.
    pub excluded: Vec<&'a Cell>,
    pub rival_kind: RivalKind,
}

/// What the winner must be clearly ahead of.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RivalKind {
    OtherTargets,
    OtherCells,
}

impl<'a> Ranking<'a> {
    pub fn sort_best_first(&mut self) {
        let name = self.name;
        let sign = if name.spec().better == Better::Higher { -1.0 } else { 1.0 };
        self.cells.sort_by(|a, b| {
            let [a, b] = [a, b].map(|cell| sign * cell.value(name).unwrap_or_default());
            a.total_cmp(&b)
        });
    }

    /// Returns the winner and its closest rival. The cells must be sorted.
    pub fn winner_and_rival(&self) -> Option<(&'a Cell, Option<&'a Cell>)> {
        let (&first, rest) = self.cells.split_first()?;
        if self.rival_kind == RivalKind::OtherCells {
            // A cell further behind may be so uncertain that it ties with the winner.
            let tied = rest.iter().find(|other| !can_tell_apart(first, other, self.name));
            return Some((first, tied.or(rest.first()).copied()));
        }
        let rival = rest.iter().copied().find(|cell| cell.target != first.target);
        // The best cell may be too uncertain. Any cell of its target that is clearly ahead will do.
        let mut ahead = self.cells.iter().copied().take_while(|cell| cell.target == first.target);
        let clear_winner =
            rival.and_then(|rival| ahead.find(|cell| can_tell_apart(cell, rival, self.name)));
        Some((clear_winner.unwrap_or(first), rival))
    }

    pub fn are_rivals(&self, one: &Cell, other: &Cell) -> bool {
        match self.rival_kind {
            RivalKind::OtherTargets => one.target != other.target,
            RivalKind::OtherCells => one.index != other.index,
        }
    }

    /// Returns an excluded rival whose value is not clearly worse than the winner's. The energy of
    /// an overloaded cell does not count: it is low only because it includes no idle time.
    pub fn unbeaten_excluded(&self, winner: &Cell) -> Option<&'a Cell> {
        let mut rivals = self.excluded.iter().copied().filter(|cell| self.are_rivals(winner, cell));
        rivals.find(|cell| {
            let is_relevant =
                self.name != MetricName::EnergyPerSampleJ || cell.is_mlperf_valid_and_kept_up();
            // Only rankings in which lower is better (time and energy) have excluded cells.
            let is_lower = cell.value(self.name) < winner.value(self.name);
            is_relevant && (is_lower || !can_tell_apart(winner, cell, self.name))
        })
    }

    /// Returns a name such as `coral in cell 2`, with the load in Server and PeriodicMultiStream.
    pub fn name_of(&self, cell: &Cell) -> String {
        let name = format!("{} in cell {}", cell.target, cell.index);
        if cell.scenario_sets_query_rate() {
            format!("{name} ({})", cell.load_text())
        } else {
            name
        }
    }

    pub fn value_of(&self, cell: &Cell) -> MetricText {
        let metric = cell.metric(self.name).unwrap_or_default();
        format_metric(metric.value.unwrap_or_default(), metric, self.name.spec().unit)
    }

    pub fn describe_lead(&self, winner: &Cell, rival: &Cell) -> String {
        let [best, other] = [winner, rival].map(|cell| cell.metric(self.name).unwrap_or_default());
        let text = self.value_of(rival); // `value`, then any ± or confidence interval.
        let is_from_sensor = other.uncertainty.is_some();
        let value = if is_from_sensor { text.to_string() } else { text.value };
        let rival_text = match self.rival_kind {
            RivalKind::OtherTargets => format!("{} at its best, {value}", rival.target),
            RivalKind::OtherCells => format!("{}, {value}", self.name_of(rival)),
        };
        let is_tie = !can_tell_apart(winner, rival, self.name);
        if let Some(difference) = winner.paired_difference(rival, self.name) {
            let verdict = if is_tie { "in a paired comparison, too close to" } else { "ahead of" };
            return format!("{verdict} {rival_text}: {}", difference.delta);
        }
        let factor = lead(best.value.unwrap_or_default(), other.value.unwrap_or_default());
        // `low` is the lower end of a value's confidence interval. A single run has none.
        match (is_tie, best.low.and(other.low)) {
            (true, None) => format!("a single run cannot distinguish it from {rival_text}"),
            (true, _) => format!("the intervals cannot distinguish it from {rival_text}"),
            _ if self.name.is_accuracy() => format!("ahead of {rival_text}"),
            (_, None) => format!("{factor:.2} times ahead of {rival_text}, in a single run"),
            _ => format!("{factor:.2} times ahead of {rival_text}"),
        }
    }
}

/// Returns the larger value divided by the smaller.
fn lead(one: f64, other: f64) -> f64 {
    (one / other).max(other / one)
}

/// Whether two values clearly differ. Unless they are paired, 1 must lie outside two intervals of
/// their ratio: its confidence interval (as in `wattrig compare`), and the sensors' uncertainty.
pub(super) fn can_tell_apart(one: &Cell, other: &Cell, name: MetricName) -> bool {
    if let Some(difference) = one.paired_difference(other, name) {
        return !difference.delta.may_be_zero();
    }
    let is_noise = match (one.ratio_to(other, name), one.value(name).zip(other.value(name))) {
        (Some(ratio), _) => ratio.interval_contains_one(),
        (None, values) => values.is_some_and(|(a, b)| lead(a, b) < MIN_SINGLE_RUN_LEAD),
    };
    !is_noise && !one.ratio_by_uncertainty(other, name).is_some_and(Ratio::interval_contains_one)
}
