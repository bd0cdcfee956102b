//! The metrics and findings of a *session*: one execution of the benchmark tool EEMBC EnergyRunner,
//! or of MLPerf Tiny's runner. Each *window* (a timed series of inferences) becomes a run. The
//! score is the median of the windows' energy per inference. In `SourceDisagrees` and
//! `SourceDoubtful`, "source" means the imported files.

use wattrig_records::ImportSource;
use wattrig_records::import::{RESULTS_TXT, RunnerRun, TimedSeries};

use crate::findings::{Finding, FindingCode};
use crate::metrics::{Metric, MetricName, Source};
use crate::results::Run;
use crate::statistics::midpoint_median;

/// For a valid score, both runners require this duration and this many inferences in each window.
const MIN_SECONDS: f64 = 10.0;
const MIN_INFERENCES: usize = 10;
/// MLPerf Tiny requires this many windows ("trials"), except in its test on an audio stream.
const TINY_TRIALS: usize = 5;
/// The computed score may differ by this share from the runner's own, which has 3 or 4 decimals.
const MAX_RELATIVE_DISAGREEMENT: f64 = 0.002;

pub fn analyse(session: &RunnerRun, tool: ImportSource) -> (Vec<Run>, Vec<Finding>) {
    let runs: Vec<Run> = session.windows.iter().enumerate().map(run_of_window).collect();
    let checks = [
        (too_short(tool, &runs), Source::PerformancePass),
        (differs_from_printout(session, &runs), Source::OwnEnergy), // Affects the energy metrics.
        (no_power(&runs), Source::Power),
        match session.windows.iter().find(|window| window.inferences.is_none()) {
            Some(audio) => (Some(uncounted_stream(audio)), Source::SampleCount),
            None => (wrong_trial_count(tool, runs.len()), Source::PerformancePass),
        },
    ];
    let mut findings = Vec::new();
    for (finding, source) in checks {
        findings.extend(finding.map(|one| one.affecting(&runs[0].metrics_needing(source))));
    }
    (runs, findings)
}

/// Returns the median over the runs, with their number as `n`. It has no value if a run has none.
pub fn median(runs: &[Run], name: MetricName) -> Metric {
    let values: Option<Vec<f64>> = runs.iter().map(|run| run.value(name)).collect();
    let Some(values) = values else { return Metric::default() };
    Metric { value: midpoint_median(&values), n: values.len(), ..runs[0].metrics[&name] }
}

fn joules(window: &TimedSeries) -> f64 {
    window.energies.iter().sum::<f64>() / window.units_per_joule // Sums the window's readings.
}

fn run_of_window((repeat, window): (usize, &TimedSeries)) -> Run {
    let samples = window.inferences.unwrap_or(0) as usize;
    let duration_ns = (window.seconds * 1e9).round() as i64;
    let count = window.inferences.map(|count| count as f64);
    let mut run = Run { repeat, queries: samples, samples, duration_ns, ..Run::default() };
    run.set(MetricName::ThroughputPerS, count.map(|count| count / window.seconds));
    run.set(MetricName::PowerAvgW, joules(window) / window.seconds);
    run.set(MetricName::EnergyPerSampleJ, count.map(|count| joules(window) / count));
    run
}

fn too_short(tool: ImportSource, runs: &[Run]) -> Option<Finding> {
    let mut windows = runs.iter().map(|run| (run.samples, run.duration_ns as f64 / 1e9));
    // A count of 0 belongs to an audio stream, whose inferences are not counted.
    let (count, seconds) = windows
        .find(|(count, seconds)| *seconds < MIN_SECONDS || (1..MIN_INFERENCES).contains(count))?;
    let message = format!(
        "a window holds {count} inferences in {seconds:.2} s, too little for a valid {tool} score"
    );
    let help = format!(
        "run the session again, with {MIN_INFERENCES} inferences and {MIN_SECONDS} s or more in each window"
    );
    Some(Finding::new(FindingCode::WindowTooShort, message, help))
}

fn differs_from_printout(session: &RunnerRun, runs: &[Run]) -> Option<Finding> {
    let printed = session.printed_microjoules?;
    let computed = median(runs, MetricName::EnergyPerSampleJ).value? * 1e6;
    let message = format!(
        "the readings give {computed:.3} µJ per inference, but {RESULTS_TXT} says {printed}"
    );
    let help = "check that the files come from one session, and that any --inferences is right";
    let disagrees = (computed - printed).abs() > MAX_RELATIVE_DISAGREEMENT * printed;
    disagrees.then(|| Finding::new(FindingCode::SourceDisagrees, message, help))
}

fn no_power(runs: &[Run]) -> Option<Finding> {
    let lacks_power = runs.iter().any(|run| run.value(MetricName::PowerAvgW) <= Some(0.0));
    let message = "the energy measured in a window is zero or less";
    let help = "check the wiring of the energy monitor";
    lacks_power.then(|| Finding::new(FindingCode::NoPower, message, help).invalid())
}

/// In the audio test, the runner prints the energy of the whole stream as that of one inference.
fn uncounted_stream(audio: &TimedSeries) -> Finding {
    let seconds = audio.seconds;
    let message = format!(
        "the runner does not count the inferences on an audio stream; the whole stream took {:.3} mJ in {seconds:.1} s",
        joules(audio) * 1e3
    );
    let help = "compare streaming runs by their average power";
    Finding::new(FindingCode::NoSampleCount, message, help)
}

fn wrong_trial_count(tool: ImportSource, count: usize) -> Option<Finding> {
    let message = format!("MLPerf Tiny scores {TINY_TRIALS} trials, and the session has {count}");
    let help = format!("set the loop count in the runner's script to {TINY_TRIALS}, and rerun it");
    let is_wrong = tool == ImportSource::Tiny && count != TINY_TRIALS;
    is_wrong.then(|| Finding::new(FindingCode::SourceDoubtful, message, help))
}
