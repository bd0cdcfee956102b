//! What EnergyRunner and MLPerf Tiny's runner share: each times some windows of inferences, and
//! prints the median of their energies in `results.txt`.

use wattrig_records::ImportSource;

use super::median;
use crate::findings::{Finding, FindingCode};
use crate::metrics::MetricName;
use crate::results::Run;

pub(super) const RESULTS: &str = "results.txt";
/// What comes before the score in [`RESULTS`].
pub(super) const MEDIAN: &str = "Median energy cost is";

/// The runners' rule for a valid score.
const MIN_SECONDS: f64 = 10.0;
const MIN_INFERENCES: u64 = 10;
/// The runners print their score to three or four decimals of a microjoule.
const AGREEMENT: f64 = 0.002;

/// The time between two of the device's marks.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub seconds: f64,
    pub joules: f64,
    /// `None` for a stream, whose inferences are not counted.
    pub inferences: Option<u64>,
}

impl Window {
    pub fn run(self, repeat: usize) -> Run {
        let samples = self.inferences.unwrap_or(0) as usize;
        let duration_ns = (self.seconds * 1e9).round() as i64;
        let count = self.inferences.map(|count| count as f64);
        let mut run = Run { repeat, queries: samples, samples, duration_ns, ..Run::default() };
        run.set(MetricName::ThroughputPerS, count.map(|count| count / self.seconds));
        run.set(MetricName::PowerAvgW, self.joules / self.seconds);
        run.set(MetricName::EnergyPerSampleJ, count.map(|count| self.joules / count));
        run
    }
}

/// `results` is the text of [`RESULTS`], which may be empty.
pub(super) fn findings(source: ImportSource, runs: &[Run], results: &str) -> Vec<Finding> {
    [too_short(source, runs), disputed(runs, results), no_power(runs)]
        .into_iter()
        .flatten()
        .collect()
}

fn too_short(source: ImportSource, runs: &[Run]) -> Option<Finding> {
    let run = runs.iter().find(|run| {
        seconds(run) < MIN_SECONDS || (1..MIN_INFERENCES).contains(&(run.samples as u64))
    })?;
    let content = format!("{} inferences in {:.2} s", run.samples, seconds(run));
    Some(Finding::new(FindingCode::WindowTooShort, format!("a window holds {content}, which is no valid {source} score"), format!(
            "run the session again, with {MIN_INFERENCES} inferences and {MIN_SECONDS} s or more in each window"
        )).only_metrics(&[MetricName::ThroughputPerS, MetricName::PowerAvgW, MetricName::EnergyPerSampleJ]))
}

fn seconds(run: &Run) -> f64 {
    run.duration_ns as f64 / 1e9
}

fn disputed(runs: &[Run], results: &str) -> Option<Finding> {
    let (_, rest) = results.rsplit_once(MEDIAN)?;
    let published: f64 = rest.split_whitespace().next()?.parse().ok()?;
    let ours = median(runs, MetricName::EnergyPerSampleJ).value? * 1e6;
    ((ours - published).abs() > AGREEMENT * published).then(|| {
        Finding::new(
            FindingCode::SourceDisagrees,
            format!("the trace gives {ours:.3} µJ an inference, but {RESULTS} says {published}"),
            "check that the files are of one session, and any --inferences",
        )
        .only_metrics(&[MetricName::EnergyPerSampleJ])
    })
}

fn no_power(runs: &[Run]) -> Option<Finding> {
    runs.iter().any(|run| run.metrics[&MetricName::PowerAvgW].value <= Some(0.0)).then(|| {
        let affects = [MetricName::PowerAvgW, MetricName::EnergyPerSampleJ];
        Finding::new(FindingCode::NoPower, "a window holds no energy", "check the monitor's wiring")
            .invalid()
            .only_metrics(&affects)
    })
}
