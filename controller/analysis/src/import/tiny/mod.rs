//! A session in energy mode of the runner that MLPerf Tiny has had since v1.3. Its score is the
//! median of five trials.

mod printout;
mod samples;

use std::ops::Range;

use wattrig_records::{ImportSource, Params};
use wattrig_types::{Fault, Scope};

use super::windows::{self, RESULTS, Window};
use super::{Files, Imported};
use crate::findings::{Finding, FindingCode};
use crate::metrics::MetricName;
use crate::results::Run;

pub(super) const SAMPLES: &str = "results.json";
pub(super) const FILES: [&str; 2] = [SAMPLES, RESULTS];

/// The runner's rule for a valid score. A stream is played only once.
const TRIALS: usize = 5;

/// What either of the runner's files says.
#[derive(Default)]
struct Session {
    /// Never empty.
    trials: Vec<Window>,
    /// In seconds from the start of the first trial, with watts. Only [`SAMPLES`] has these.
    points: Vec<(f64, f64)>,
    timed: Vec<Range<f64>>,
}

/// Whether the files are the runner's, and hold energy.
pub(super) fn has_energy(files: &Files) -> bool {
    samples::has_energy(&files.text_or_empty(SAMPLES))
        || printout::has_energy(&files.text_or_empty(RESULTS))
}

/// Whether the files are those of a session in any mode, of this runner or of EnergyRunner.
pub(super) fn is_session(files: &Files) -> bool {
    samples::is_session(&files.text_or_empty(SAMPLES))
        || printout::is_session(&files.text_or_empty(RESULTS))
}

pub(super) fn read(files: &Files) -> Result<Imported, Fault> {
    let results = files.text_or_empty(RESULTS);
    let session = match files.text(SAMPLES) {
        Ok(text) => samples::parse(&text)?,
        Err(_) => printout::parse(&results)?,
    };
    let trials = session.trials.iter().enumerate();
    let runs: Vec<Run> = trials.map(|(repeat, trial)| trial.run(repeat)).collect();
    let stream = session.trials.iter().find(|trial| trial.inferences.is_none());
    let mut findings = windows::findings(ImportSource::Tiny, &runs, &results);
    findings.extend(match stream {
        Some(stream) => Some(uncounted(stream)),
        None => wrong_number_of(&session.trials),
    });
    let scenario = if stream.is_some() { "Streaming" } else { "SingleStream" };
    Ok(Imported {
        target: "MLPerf Tiny device".into(),
        simulated: false,
        params: Params::from_iter([("scenario".into(), scenario.into())]),
        scope: Scope::Device,
        runs,
        findings,
        points: session.points,
        timed: session.timed,
    })
}

/// The runner prints a whole stream's energy as that of one inference.
fn uncounted(Window { joules, seconds, .. }: &Window) -> Finding {
    Finding::new(FindingCode::NoSampleCount, format!(
            "the runner does not count a stream's inferences; the whole stream took {:.3} mJ in {seconds:.1} s",
            joules * 1e3
        ), "compare streaming runs by their average power").only_metrics(&[MetricName::ThroughputPerS, MetricName::EnergyPerSampleJ])
}

fn wrong_number_of(trials: &[Window]) -> Option<Finding> {
    (trials.len() != TRIALS).then(|| {
        Finding::new(
            FindingCode::SourceDoubtful,
            format!("MLPerf Tiny scores {TRIALS} trials, and the session has {}", trials.len()),
            format!("run the session again, with a loop of {TRIALS} in its test script"),
        )
        .only_metrics(&[
            MetricName::ThroughputPerS,
            MetricName::PowerAvgW,
            MetricName::EnergyPerSampleJ,
        ])
    })
}
