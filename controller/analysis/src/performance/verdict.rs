//! Applies LoadGen's validity rules to a performance pass, and explains the verdict in words.

use std::path::Path;
use std::time::Duration;

use itertools::Itertools;
use wattrig_loadgen::{CutShort, Scenario, Settings, Shortfall, Verdict, judge_streamed};
use wattrig_records::{FolderError, RunRecord};

use super::remedy::remedy;
use super::slow_link::slow_links;
use crate::findings::{Finding, FindingCode};
use crate::metrics::MetricName;
use crate::pass::{Pass, QueryLog};
use crate::results::Run;

/// A Server run gets a finding if its backlog (the last query's latency minus the lowest latency)
/// is longer than this share of the run's duration.
const MAX_BACKLOG_SHARE: f64 = 0.05;

/// A performance pass, with LoadGen's verdict on it.
pub(crate) struct CheckedPass<'a> {
    pub record: &'a RunRecord,
    pub settings: &'a Settings,
    pub query_log: &'a QueryLog,
    pub cut_short: Option<CutShort>, // The limit that ended the pass early, if any did.
    pub verdict: Verdict,            // Its `shortfalls` are the rules that the pass broke.
}

pub(crate) fn add_results(run: &mut Run, record: &RunRecord, settings: &Settings, pass: &Pass) {
    let checked = CheckedPass::new(record, settings, pass);
    run.set(MetricName::MlperfScore, checked.verdict.score);
    if checked.verdict.shortfalls.is_empty() {
        run.findings.extend(checked.backlog_finding());
        run.findings.extend(checked.early_end_finding());
    } else {
        let message = format!("INVALID by MLPerf's rules: {}", checked.reasons());
        let help = remedy(&checked, slow_links(record, pass).first());
        run.findings.push(Finding::new(FindingCode::MlperfInvalid, message, help));
    }
}

/// Explains how the target was overloaded in the performance pass in `folder`, for a peak search.
/// Returns `None` if the target sustained the load, even if the run was too short to be valid.
pub fn explain_overload(folder: &Path, record: &RunRecord) -> Result<Option<String>, FolderError> {
    let Some(settings) = &record.performance else { return Ok(None) };
    let pass = Pass::read(folder, record)?;
    let checked = CheckedPass::new(record, settings, &pass);
    Ok(checked.is_overloaded().then(|| checked.reasons()))
}

impl<'a> CheckedPass<'a> {
    fn new(record: &'a RunRecord, settings: &'a Settings, pass: &'a Pass) -> Self {
        let verdict = judge_streamed(settings, pass.query_log.timings());
        Self { record, settings, verdict, query_log: &pass.query_log, cut_short: pass.cut_short() }
    }

    pub fn query_count(&self) -> u64 {
        self.query_log.queries().len() as u64
    }

    pub fn latencies(&self) -> impl Iterator<Item = Duration> {
        self.query_log.timings().map(|query| query.latency())
    }

    /// Whether too many queries were answered after their deadline, or were in flight at once.
    pub fn is_overloaded(&self) -> bool {
        self.verdict.late > self.settings.scenario.late_allowed(self.query_count())
            || self.cut_short == Some(CutShort::MaxAsyncQueries)
    }

    fn is_too_slow(&self) -> bool {
        self.verdict.shortfalls.iter().any(|one| matches!(one, Shortfall::TooSlow { .. }))
    }

    /// A short run can be valid at a rate that the target cannot sustain, if the growing backlog
    /// still fits within the latency bound. Returns a finding in that case.
    fn backlog_finding(&self) -> Option<Finding> {
        let Scenario::Server { target_qps, .. } = self.settings.scenario else { return None };
        let last = self.query_log.last_timing()?;
        let backlog = last.latency() - self.latencies().min()?;
        let message = format!(
            "the target may not sustain {target_qps} queries a second: after {:.2?} it had a \
             backlog of {backlog:.2?} of work",
            last.scheduled // The time from the start of the phase until the last query was due.
        );
        let help = "use -t to run for far longer than the latency bound; the MLPerf score is the \
                    rate at which the target completed queries";
        let is_behind = backlog > last.scheduled.mul_f64(MAX_BACKLOG_SHARE);
        is_behind.then(|| Finding::new(FindingCode::FallingBehind, message, help))
    }

    fn early_end_finding(&self) -> Option<Finding> {
        let end = self.describe_early_end()?;
        let message = format!("the run is valid, but {end}, which the MLPerf log calls an error");
        let help = "remove that limit: MLPerf's compliance test TEST01 fails if a log has an error";
        Some(Finding::new(FindingCode::LimitReached, message, help))
    }

    fn describe_early_end(&self) -> Option<String> {
        let end = match self.cut_short? {
            CutShort::MaxQueryCount => "at `max_query_count`",
            CutShort::MaxDuration => "at `max_duration_ms`",
            CutShort::MaxAsyncQueries => "with over `server_max_async_queries` queries in flight",
            _ => "when each sample had been issued once",
        };
        Some(format!("it ended {end}"))
    }

    /// Lists the rules that the pass broke, each with the measured value and the required value.
    fn reasons(&self) -> String {
        let reasons =
            self.verdict.shortfalls.iter().filter_map(|shortfall| self.explain(shortfall));
        reasons.chain(self.describe_early_end()).join("; ")
    }

    fn explain(&self, shortfall: &Shortfall) -> Option<String> {
        let scenario = self.settings.scenario;
        let late = self.verdict.late;
        let count = self.query_count();
        let deadline = scenario.deadline().unwrap_or_default();
        Some(match *shortfall {
            Shortfall::TooShort { seen, needed } => {
                format!("the run lasted {seen:.2?}, and needs {needed:.2?}")
            }
            Shortfall::TooFewQueries { seen, needed } => {
                format!("the run had {seen} queries, and needs {needed}")
            }
            Shortfall::TooSlow { seen, needed } => {
                let percent = (scenario.percentile() * 100.0) as f32;
                format!("the p{percent} latency was {seen:.2?}, over the bound of {needed:.2?}")
            }
            // Early stopping is LoadGen's statistical test of the latency percentile. If the
            // percentile exceeds its bound, more queries cannot help.
            Shortfall::EarlyStopping { .. } if self.is_too_slow() => return None,
            Shortfall::EarlyStopping { seen, needed } => match scenario {
                Scenario::Server { .. } if late > 0 => format!(
                    "with {late} of the queries over the bound of {deadline:.2?}, early stopping \
                     needs {needed} queries, not {seen}"
                ),
                _ => format!("early stopping needs {needed} queries, not {seen}"),
            },
            // In PeriodicMultiStream, a tick is skipped if the previous query is still running.
            Shortfall::Skipped { seen, allowed } => format!(
                "{seen} of {count} queries took longer than their interval of {deadline:.2?}, and at \
                 most {allowed} may take that long"
            ),
            ref other => format!("{other:?}"),
        })
    }
}
