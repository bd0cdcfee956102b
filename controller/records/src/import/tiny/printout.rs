//! Reads `results.txt`, in which MLPerf Tiny's runner prints the time and energy of each trial.
//! Here a trial is one timed series of inferences, and not a step of a peak search.

use std::num::NonZeroU64;
use std::str::FromStr;

use wattrig_types::Fault;
use wattrig_types::text::numbered_lines;

use crate::import::imported_run::{MEDIAN_LABEL, TimedSeries};
use crate::import::tool_files::{RESULTS_TXT, SECONDS_PER_YEAR, damaged_file};

const TRIAL_HEADING: &str = "Energy data for trial"; // The trial's number follows these words.
/// Only the benchmark that listens for a wake word in an audio stream prints these words.
const AUDIO_STREAM_WORDS: &str = "True positives";
/// In a run that measures no energy, MLPerf Tiny's runner and EEMBC's EnergyRunner log this text.
const LOG_PREFIX: &str = " ulp-ml";

/// The lines from one trial's heading up to the next, with their line numbers.
struct TrialText<'a> {
    heading_line: usize,
    lines: Vec<(usize, &'a str)>,
}

pub fn has_energy(text: &str) -> bool {
    text.contains(TRIAL_HEADING)
}

/// Whether the text is the output of a benchmark runner, with or without energy measurements.
pub fn is_from_runner(text: &str) -> bool {
    [TRIAL_HEADING, AUDIO_STREAM_WORDS, LOG_PREFIX].iter().any(|words| text.contains(words))
}

pub fn parse(text: &str) -> Result<Vec<TimedSeries>, Fault> {
    let trials = split_into_trials(text)?;
    if trials.is_empty() || !text.contains(MEDIAN_LABEL) {
        let message = format!("{RESULTS_TXT} lacks its trials, or the median that follows them");
        return Err(damaged_file(message));
    }
    let is_audio_stream = text.contains(AUDIO_STREAM_WORDS);
    trials.iter().map(|trial| trial.parse(is_audio_stream)).collect()
}

fn split_into_trials(text: &str) -> Result<Vec<TrialText<'_>>, Fault> {
    let mut trials: Vec<TrialText> = Vec::new();
    for (line, content) in numbered_lines(text) {
        if let Some((_, number)) = content.split_once(TRIAL_HEADING) {
            let expected = trials.len();
            if number.trim().parse() != Ok(expected) {
                let message = format!("line {line} of {RESULTS_TXT} should start trial {expected}");
                return Err(damaged_file(message));
            }
            trials.push(TrialText { heading_line: line, lines: Vec::new() });
        } else if let Some(trial) = trials.last_mut() {
            trial.lines.push((line, content));
        }
    }
    Ok(trials)
}

impl TrialText<'_> {
    fn parse(&self, is_audio_stream: bool) -> Result<TimedSeries, Fault> {
        let seconds: f64 = self.number("Elapsed time", "")?;
        let inferences: NonZeroU64 = self.number("Inferences", "")?;
        let microjoules: f64 = self.number("Total Energy", "uJ")?;
        if !(1e-3..SECONDS_PER_YEAR).contains(&seconds) {
            return Err(self.fault(&format!("lasts {seconds} s, which is implausible")));
        }
        // For an audio stream, the runner counts no inferences, so ignore its line `Inferences`.
        let inferences = (!is_audio_stream).then_some(inferences.get());
        let energies = vec![microjoules]; // Only the total, as this file has no single readings.
        Ok(TimedSeries { seconds, energies, units_per_joule: 1e6, inferences })
    }

    /// Returns the number on the line `LABEL : NUMBER UNIT`.
    fn number<T: FromStr>(&self, label: &str, unit: &str) -> Result<T, Fault> {
        let found = self.lines.iter().find_map(|(line, content)| {
            let (name, value) = content.split_once(':')?;
            (name.trim() == label).then_some((line, value))
        });
        let (line, value) = found.ok_or_else(|| self.fault(&format!("has no `{label}`")))?;
        // The runner may add a remark, as in `9.5  <<<< below minimum duration`.
        let value = value.split('<').next().unwrap_or_default().trim();
        let number = value.strip_suffix(unit).and_then(|number| number.trim().parse().ok());
        number.ok_or_else(|| {
            let form = format!("{label} : NUMBER {unit}");
            damaged_file(format!("line {line} of {RESULTS_TXT} is not `{}`", form.trim_end()))
        })
    }

    fn fault(&self, problem: &str) -> Fault {
        damaged_file(format!("the trial at line {} of {RESULTS_TXT} {problem}", self.heading_line))
    }
}
