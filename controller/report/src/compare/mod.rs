//! Two results folders side by side, as a gate against regressions.

mod check;
mod junit;
mod likeness;
mod pairing;
mod rule;

pub use check::{Change, Check, Interval, Outcome};
use itertools::Itertools;
pub use junit::refusal_to_junit;
pub use likeness::Unlike;
pub use rule::Rule;
use serde::Serialize;
use wattrig_analysis::accuracy::paired::ScoredPass;
use wattrig_analysis::metrics::MetricName;
use wattrig_analysis::notation::tag_simulated;
use wattrig_analysis::results::{AnswerChanges, Cell};
use wattrig_analysis::study::Analysis;
use wattrig_records::{CellRecord, Folder, FolderError, RunRecord};
use wattrig_types::Fault;

use crate::summary::DescribeCell;

/// With no rule, those of these that a cell has on both sides are shown, and its accuracy.
const HEADLINES: [MetricName; 3] =
    [MetricName::LatencyP90Ns, MetricName::ThroughputPerS, MetricName::EnergyPerSampleJ];

#[derive(Debug, Serialize)]
pub struct Comparison {
    /// The worst of any check.
    pub outcome: Outcome,
    pub cells: Vec<Pair>,
}

#[derive(Debug, Serialize)]
pub struct Pair {
    /// The candidate's model, target and varied keys; or the baseline's, if it has no candidate.
    pub name: String,
    /// Its number in each folder.
    pub baseline: Option<usize>,
    pub candidate: Option<usize>,
    pub simulated: bool,
    pub differences: Vec<String>,
    /// How many answers changed, if an accuracy is checked and both had the same samples.
    pub answers: Option<AnswerChanges>,
    pub checks: Vec<Check>,
}

struct Side<'a> {
    folder: &'a Folder,
    planned: &'a CellRecord,
    cell: &'a Cell,
    record: Option<&'a RunRecord>,
}

impl Comparison {
    /// Both are computed from their raw records, and neither is written to.
    pub fn new(
        baseline: &Folder,
        candidate: &Folder,
        rules: &[Rule],
        allowed: &[Unlike],
    ) -> Result<Self, Fault> {
        let analyses = [Analysis::read(baseline)?, Analysis::read(candidate)?];
        let keys = analyses.iter().flat_map(|one| one.study.varied.clone()).unique().collect_vec();
        let old = Side::all(baseline, &analyses[0]);
        let new = Side::all(candidate, &analyses[1]);
        old.iter().chain(&new).try_for_each(|side| side.require_repeats(rules))?;
        let pair = |sides: [Option<&Side>; 2]| Pair::new(sides, &keys, rules, allowed);
        let cells: Vec<Pair> =
            pairing::matched(&old, &new, &keys).into_iter().map(pair).collect::<Result<_, _>>()?;
        let outcomes = cells.iter().flat_map(|pair| &pair.checks).map(|check| check.outcome);
        Ok(Self { outcome: outcomes.max().unwrap_or(Outcome::Missing), cells })
    }

    pub fn to_json(&self) -> String {
        wattrig_records::files::to_json(self)
    }
}

impl Pair {
    fn new(
        sides: [Option<&Side>; 2],
        keys: &[String],
        rules: &[Rule],
        allowed: &[Unlike],
    ) -> Result<Self, Fault> {
        let cells = sides.map(|side| Some(side?.cell));
        let name = cells[1].or(cells[0]).expect("a pair has a cell").title(keys);
        let mut asked: Vec<_> = rules.iter().map(|rule| (rule.metric, Some(rule))).collect();
        if rules.is_empty() {
            let measured = |name: &MetricName| {
                cells.iter().flatten().all(|cell| {
                    cell.value(*name).is_some()
                        && !(cell.is_at_full_load() && name.spec().is_per_query)
                })
            };
            asked.extend(
                HEADLINES
                    .into_iter()
                    .chain(MetricName::main_scores())
                    .filter(measured)
                    .map(|name| (name, None)),
            );
            // A cell with no figure at all must still be seen not to pass.
            asked.extend(asked.is_empty().then_some((MetricName::ThroughputPerS, None)));
        }
        let metrics: Vec<MetricName> = asked.iter().map(|(name, _)| *name).collect();
        let differences = match sides {
            [Some(old), Some(new)] => likeness::differences([old, new], &metrics, allowed)
                .map_err(|fault| fault.within(&name))?,
            _ => Vec::new(),
        };
        let passes = match sides {
            [Some(old), Some(new)] if metrics.iter().any(|name| name.is_accuracy()) => {
                old.scored_pass()?.zip(new.scored_pass()?)
            }
            _ => None,
        };
        let paired =
            passes.as_ref().map(|(old, new)| new.differences_from(old)).unwrap_or_default();
        let checks =
            asked.into_iter().map(|(name, rule)| Check::new(cells, name, rule, paired.get(&name)));
        Ok(Self {
            name,
            baseline: cells[0].map(|cell| cell.index),
            candidate: cells[1].map(|cell| cell.index),
            simulated: cells.iter().flatten().any(|cell| cell.simulated),
            differences,
            answers: passes.and_then(|(old, new)| new.changes_from(&old)),
            checks: checks.collect(),
        })
    }

    /// What the reader should know beside the checks.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.answers.iter().map(AnswerChanges::to_string).chain(self.differences.iter().cloned())
    }

    pub fn title(&self) -> String {
        tag_simulated(&self.name, self.simulated)
    }
}

impl<'a> Side<'a> {
    fn all(folder: &'a Folder, analysis: &'a Analysis) -> Vec<Self> {
        let both = analysis.study.cells.iter().zip(&analysis.cells);
        both.map(|(planned, one)| Self {
            folder,
            planned,
            cell: &one.cell,
            record: one.record.as_ref(),
        })
        .collect()
    }

    fn scored_pass(&self) -> Result<Option<ScoredPass>, FolderError> {
        ScoredPass::of_cell(self.folder, self.cell)
    }

    /// An accuracy has its interval from its samples.
    fn require_repeats(&self, rules: &[Rule]) -> Result<(), Fault> {
        let needs_runs = match rules {
            [] => self.cell.text_param("mode") != "accuracy",
            rules => rules.iter().any(|rule| !rule.metric.is_accuracy()),
        };
        if !needs_runs || self.planned.repeats.max(self.cell.per_run.len()) > 1 {
            return Ok(());
        }
        Err(Fault::new(
            format!(
                "cell {} of {} has one repeat, which cannot tell a change from noise",
                self.cell.index,
                self.folder.path().display()
            ),
            "measure both sides with `repeats` of 2 or more; 8 can tell 5% from 10% through a noise of 2%",
        ))
    }
}
