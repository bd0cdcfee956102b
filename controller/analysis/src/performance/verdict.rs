//! LoadGen's verdict, in words.

use std::path::Path;
use std::time::Duration;

use wattrig_loadgen::{CutShort, Scenario, Settings, Shortfall, Verdict, judge_streamed};
use wattrig_records::{FolderError, RunRecord};

use super::link::slow_links;
use super::remedy::remedy;
use crate::findings::{Finding, FindingCode};
use crate::metrics::MetricName;
use crate::pass::{Pass, QueryLog};
use crate::results::Run;

/// A backlog of over this share of a Server run is reported.
const BACKLOG_SHARE: f64 = 0.05;

/// A performance pass and its verdict.
pub(crate) struct Judged<'a> {
    pub settings: &'a Settings,
    pub answers: &'a QueryLog,
    pub cut_short: Option<CutShort>,
    pub verdict: Verdict,
}

pub(crate) fn measure(run: &mut Run, record: &RunRecord, settings: &Settings, pass: &Pass) {
    let judged = Judged::new(settings, pass);
    run.set(MetricName::MlperfScore, judged.verdict.score);
    if judged.verdict.shortfalls.is_empty() {
        run.findings
            .extend([judged.falling_behind(), judged.reached_limit()].into_iter().flatten());
    } else {
        let message = format!("INVALID by MLPerf's rules: {}", judged.reasons());
        let help = remedy(record, &judged, slow_links(record, pass).first());
        run.findings.push(Finding::new(FindingCode::MlperfInvalid, message, help));
    }
}

/// How the target failed to keep up in the performance pass in `folder`. `None` if it did keep up,
/// though the run may still be too short to be valid. A peak search steers by this.
pub fn overload(folder: &Path, record: &RunRecord) -> Result<Option<String>, FolderError> {
    let Some(settings) = &record.performance else { return Ok(None) };
    let pass = Pass::read(folder, record)?;
    let judged = Judged::new(settings, &pass);
    Ok(judged.is_overloaded().then(|| judged.reasons()))
}

impl<'a> Judged<'a> {
    fn new(settings: &'a Settings, pass: &'a Pass) -> Self {
        let verdict = judge_streamed(settings, pass.query_log.timings());
        Self { settings, verdict, answers: &pass.query_log, cut_short: pass.cut_short() }
    }

    /// Of its queries.
    pub fn count(&self) -> u64 {
        self.answers.queries().len() as u64
    }

    pub fn latencies(&self) -> impl Iterator<Item = Duration> {
        self.answers.timings().map(|query| query.latency())
    }

    pub fn is_overloaded(&self) -> bool {
        self.verdict.late > self.settings.scenario.late_allowed(self.count())
            || self.cut_short == Some(CutShort::MaxAsyncQueries)
    }

    pub fn is_too_slow(&self) -> bool {
        self.verdict
            .shortfalls
            .iter()
            .any(|shortfall| matches!(shortfall, Shortfall::TooSlow { .. }))
    }

    /// A short run can be valid at a rate that the target cannot keep up: the backlog need only
    /// fit within the latency bound.
    fn falling_behind(&self) -> Option<Finding> {
        let Scenario::Server { target_qps, .. } = self.settings.scenario else { return None };
        let (last, fastest) = (self.answers.last_timing()?, self.latencies().min()?);
        let backlog = last.latency() - fastest;
        (backlog > last.scheduled.mul_f64(BACKLOG_SHARE)).then(|| {
            Finding::new(FindingCode::FallingBehind, format!(
                    "the target may not sustain {target_qps} queries a second: after {:.2?} it was {backlog:.2?} behind",
                    last.scheduled
                ), "run for far longer than the latency bound, with -t; the score is the rate that it completed")
        })
    }

    fn reached_limit(&self) -> Option<Finding> {
        let message = format!(
            "the run is valid, but {}, which the MLPerf log has as an error",
            self.ending()?
        );
        Some(Finding::new(
            FindingCode::LimitReached,
            message,
            "lift that limit: TEST01's script fails on a log with an error",
        ))
    }

    fn ending(&self) -> Option<String> {
        self.cut_short.map(|limit| match limit {
            CutShort::MaxQueryCount => "it ended at `max_query_count`".into(),
            CutShort::MaxDuration => "it ended at `max_duration_ms`".into(),
            CutShort::MaxAsyncQueries => {
                "it ended with over `server_max_async_queries` outstanding".into()
            }
            _ => "it ended when each sample had been issued once".into(),
        })
    }

    /// Each with the value seen and the value needed.
    fn reasons(&self) -> String {
        let reasons =
            self.verdict.shortfalls.iter().filter_map(|shortfall| self.explain(shortfall));
        reasons.chain(self.ending()).collect::<Vec<String>>().join("; ")
    }

    fn explain(&self, shortfall: &Shortfall) -> Option<String> {
        let (scenario, late, count) = (self.settings.scenario, self.verdict.late, self.count());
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
            // No number of queries would make up for that.
            Shortfall::EarlyStopping { .. } if self.is_too_slow() => return None,
            Shortfall::EarlyStopping { seen, needed } => match scenario {
                Scenario::Server { .. } if late > 0 => format!(
                    "with {late} over the bound of {deadline:.2?}, early stopping needs {needed} queries, not {seen}"
                ),
                _ => format!("early stopping needs {needed} queries, not {seen}"),
            },
            Shortfall::Skipped { seen, allowed } => format!(
                "{seen} of {count} queries overran their interval of {deadline:.2?}, and at most {allowed} may"
            ),
            ref other => format!("{other:?}"),
        })
    }
}
