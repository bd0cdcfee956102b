//! Compares two results folders, a baseline and a candidate, to catch regressions. A *rule* limits
//! a metric's change. A *mismatch* is a difference, such as in data, that spoils a comparison.

mod check;
mod differences;
mod junit;
mod pairing;
mod rule;

pub use check::{Change, Check, IntervalKind, Outcome};
pub use differences::Mismatch;
use differences::describe_or_refuse_differences;
use itertools::Itertools;
pub use junit::fault_to_junit;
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

/// The metrics that are compared, in addition to the accuracy, if the user gives no rule.
const DEFAULT_METRICS: [MetricName; 3] =
    [MetricName::LatencyP90Ns, MetricName::ThroughputPerS, MetricName::EnergyPerSampleJ];

#[derive(Debug, Serialize)]
pub struct Comparison {
    /// The worst outcome of all the checks.
    pub outcome: Outcome,
    pub cells: Vec<Pair>,
}

/// A cell of the baseline and the matching cell of the candidate. Either may be missing.
#[derive(Debug, Serialize)]
pub struct Pair {
    /// Names the model, target and varying study keys of the candidate, or else of the baseline.
    pub name: String,
    /// The baseline cell's index in its folder. `candidate` is the candidate cell's index.
    pub baseline: Option<usize>,
    pub candidate: Option<usize>,
    pub simulated: bool,
    /// A sentence for each allowed mismatch, and each other difference in how the cells were run.
    pub differences: Vec<String>,
    /// How many answers changed, if accuracy is checked and both cells had the same samples.
    pub answers: Option<AnswerChanges>,
    pub checks: Vec<Check>,
}

/// One cell of either folder. Every array of two in this module is `[baseline, candidate]`.
struct ComparedCell<'a> {
    folder: &'a Folder,
    planned: &'a CellRecord,          // The cell's entry in `study.json`.
    cell: &'a Cell,                   // The cell's results.
    first_run: Option<&'a RunRecord>, // The first that finished.
}

impl Comparison {
    /// Analyses both folders, and writes to neither. Fails on a mismatch that is not `allowed`.
    pub fn new(
        baseline: &Folder,
        candidate: &Folder,
        rules: &[Rule],
        allowed: &[Mismatch],
    ) -> Result<Self, Fault> {
        let analyses = [Analysis::read(baseline)?, Analysis::read(candidate)?];
        let keys = analyses.iter().flat_map(|one| one.study.varied.clone()).unique().collect_vec();
        let old = ComparedCell::all(baseline, &analyses[0]);
        let new = ComparedCell::all(candidate, &analyses[1]);
        old.iter().chain(&new).try_for_each(|compared| compared.require_repeats(rules))?;
        let mut cells = Vec::new();
        for both in pairing::match_cells(&old, &new, &keys) {
            cells.push(Pair::new(both, &keys, rules, allowed)?);
        }
        let outcomes = cells.iter().flat_map(|pair| &pair.checks).map(|check| check.outcome);
        Ok(Self { outcome: outcomes.max().unwrap_or(Outcome::Missing), cells })
    }

    pub fn to_json(&self) -> String {
        wattrig_records::files::to_json(self)
    }
}

impl Pair {
    fn new(
        both: [Option<&ComparedCell>; 2],
        keys: &[String],
        rules: &[Rule],
        allowed: &[Mismatch],
    ) -> Result<Self, Fault> {
        let cells = both.map(|compared| Some(compared?.cell));
        let name = cells[1].or(cells[0]).expect("a pair has a cell").title(keys);
        let mut to_check: Vec<_> = rules.iter().map(|rule| (rule.metric, Some(rule))).collect();
        if rules.is_empty() {
            to_check.extend(default_metrics(cells).into_iter().map(|name| (name, None)));
        }
        let metrics: Vec<MetricName> = to_check.iter().map(|(name, _)| *name).collect();
        let mut differences = Vec::new();
        let mut passes = None;
        if let [Some(old), Some(new)] = both {
            let described = describe_or_refuse_differences([old, new], &metrics, allowed);
            differences = described.map_err(|fault| fault.prefixed(&name))?;
            if metrics.iter().any(|name| name.is_accuracy()) {
                passes = old.scored_pass()?.zip(new.scored_pass()?);
            }
        }
        // The change of each accuracy metric, computed sample by sample.
        let paired =
            passes.as_ref().map(|(old, new)| new.differences_from(old)).unwrap_or_default();
        let checks = to_check.into_iter();
        let checks = checks.map(|(name, rule)| Check::new(cells, name, rule, paired.get(&name)));
        Ok(Self {
            name,
            baseline: cells[0].map(|cell| cell.index),
            candidate: cells[1].map(|cell| cell.index),
            simulated: cells.iter().flatten().any(|cell| cell.simulated),
            differences,
            answers: passes.and_then(|(old, new)| new.changed_answers(&old)),
            checks: checks.collect(),
        })
    }

    /// Returns the sentences that are shown beside the checks.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.answers.iter().map(AnswerChanges::to_string).chain(self.differences.iter().cloned())
    }

    pub fn title(&self) -> String {
        tag_simulated(&self.name, self.simulated)
    }
}

fn default_metrics(cells: [Option<&Cell>; 2]) -> Vec<MetricName> {
    let mut names = DEFAULT_METRICS.into_iter().chain(MetricName::main_scores()).collect_vec();
    for cell in cells.into_iter().flatten() {
        names.retain(|name| cell.value(*name).is_some());
        // Per-query metrics need equal loads. In Offline or a peak search, the loads may differ.
        names.retain(|name| !(cell.is_at_full_load() && name.spec().is_per_query));
    }
    // A pair with no common metric still gets one check, so that it is not ignored silently.
    if names.is_empty() { vec![MetricName::ThroughputPerS] } else { names }
}

impl<'a> ComparedCell<'a> {
    fn all(folder: &'a Folder, analysis: &'a Analysis) -> Vec<Self> {
        let cells = analysis.study.cells.iter().zip(&analysis.cells).map(|(planned, analysed)| {
            Self { folder, planned, cell: &analysed.cell, first_run: analysed.record.as_ref() }
        });
        cells.collect()
    }

    fn scored_pass(&self) -> Result<Option<ScoredPass>, FolderError> {
        ScoredPass::of_cell(self.folder, self.cell)
    }

    /// Fails if a check needs repeats and the cell has only one run. An accuracy metric needs no
    /// repeats, because its confidence interval comes from its samples.
    fn require_repeats(&self, rules: &[Rule]) -> Result<(), Fault> {
        let needs_runs = match rules {
            [] => self.cell.text_param("mode") != "accuracy",
            rules => rules.iter().any(|rule| !rule.metric.is_accuracy()),
        };
        if !needs_runs || self.planned.repeats.max(self.cell.per_run.len()) > 1 {
            return Ok(());
        }
        let index = self.cell.index;
        let path = self.folder.path().display();
        let message = format!(
            "cell {index} of {path} has one repeat, so a real change cannot be separated from noise"
        );
        let help = "measure the baseline and the candidate with `repeats` of 2 or more; for example, with 8 repeats that vary by 2%, a rule with a limit of 5% almost always detects a change of 10%";
        Err(Fault::new(message, help))
    }
}
