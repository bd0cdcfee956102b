//! A session of EEMBC's EnergyRunner, as MLPerf Tiny uses it: energy samples, and the times of the
//! device's marks on a GPIO pin. Its score is the median of the windows between marks.

use std::ops::Range;

use wattrig_records::{ImportSource, Params};
use wattrig_types::{Fault, Scope};

use super::windows::{RESULTS, Window, findings};
use super::{Files, Imported, damaged};

pub(super) const ENERGY: &str = "trace1-energy.bin";
pub(super) const STAMPS: &str = "trace1-timestamps.json";
const SCRIPT: &str = "script.async";
pub(super) const FILES: [&str; 4] = [ENERGY, STAMPS, RESULTS, SCRIPT];

const MAGIC: u8 = 0xf1;

pub(super) fn read(files: &Files, inferences: Option<u64>) -> Result<Imported, Fault> {
    let (rate, microjoules) = samples(files.bytes(ENERGY)?)?;
    // The runner adds up its clock in this way, and its rounding decides the sample at each edge.
    let times: Vec<f64> = std::iter::successors(Some(0.0), |time| Some(time + 1.0 / rate))
        .take(microjoules.len() + 1)
        .collect();
    let windows = windows(&files.text(STAMPS)?, times[microjoules.len()])?;
    let results = files.text_or_empty(RESULTS);
    let counts = counts(inferences, &results, &files.text_or_empty(SCRIPT), windows.len())?;

    let mut runs = Vec::new();
    for (window, count) in windows.iter().zip(counts) {
        let first = times.partition_point(|time| *time < window.start);
        let end = times.partition_point(|time| *time < window.end).min(microjoules.len());
        let joules = microjoules[first..end].iter().sum::<f64>() / 1e6;
        let seconds = window.end - window.start;
        runs.push(Window { seconds, joules, inferences: Some(count) }.run(runs.len()));
    }
    let origin = windows[0].start;
    Ok(Imported {
        target: "EnergyRunner device".into(),
        simulated: false,
        params: Params::from_iter([("scenario".into(), "SingleStream".into())]),
        scope: Scope::Device,
        findings: findings(ImportSource::Eembc, &runs, &results),
        runs,
        points: times
            .iter()
            .zip(&microjoules)
            .map(|(at, micro)| (at - origin, micro * rate / 1e6))
            .collect(),
        timed: windows.iter().map(|window| window.start - origin..window.end - origin).collect(),
    })
}

/// A magic byte, the rate, then each sample's energy, as little-endian `f32`s.
fn samples(bytes: &[u8]) -> Result<(f64, Vec<f64>), Fault> {
    let Some((&MAGIC, rest)) = bytes.split_first() else {
        return Err(damaged(format!("{ENERGY} does not start as an EnergyRunner trace does")));
    };
    let (words, left_over) = rest.as_chunks::<4>();
    let mut numbers = words.iter().map(|word| f64::from(f32::from_le_bytes(*word)));
    let rate = numbers.next().filter(|rate| (1.0..=1e9).contains(rate));
    let rate = rate.ok_or_else(|| damaged(format!("{ENERGY} has no sample rate")))?;
    let samples: Vec<f64> = numbers.collect();
    if !left_over.is_empty() || samples.iter().any(|sample| !sample.is_finite()) {
        return Err(damaged(format!("{ENERGY} has a sample that is cut short or no number")));
    }
    Ok((rate, samples))
}

/// The device marks its start, and then the start and end of each window.
fn windows(stamps: &str, trace_seconds: f64) -> Result<Vec<Range<f64>>, Fault> {
    let stamps: Vec<f64> = serde_json::from_str(stamps)
        .map_err(|error| damaged(format!("{STAMPS} is not a list of times: {error}")))?;
    let count = stamps.len();
    if count < 3 || count.is_multiple_of(2) || !stamps.is_sorted_by(|a, b| 0.0 <= *a && a < b) {
        return Err(Fault::new(
            format!("the {count} times in {STAMPS} are not one mark and then pairs, in order"),
            "check the wire to the timestamp pin, and run the session again",
        ));
    }
    if stamps[count - 1] > trace_seconds {
        let end = stamps[count - 1];
        return Err(damaged(format!(
            "{ENERGY} ends at {trace_seconds:.3} s, before the last mark at {end} s"
        )));
    }
    let windows: Vec<_> = stamps[1..].chunks(2).map(|pair| pair[0]..pair[1]).collect();
    if windows.iter().any(|window| window.end - window.start < 1e-9) {
        return Err(damaged(format!("{STAMPS} has a window of under a nanosecond")));
    }
    Ok(windows)
}

/// Each window's inferences.
fn counts(
    given: Option<u64>,
    results: &str,
    script: &str,
    windows: usize,
) -> Result<Vec<u64>, Fault> {
    let after = |text: &str, label: &str| -> Vec<u64> {
        let number = |rest: &str| {
            rest.split([' ', ':', '\'', '\r', '\n']).find(|w| !w.is_empty())?.parse().ok()
        };
        text.split(label).skip(1).filter_map(number).collect()
    };
    let sources =
        [given.into_iter().collect(), after(results, "# Inferences"), after(script, " infer ")];
    let fitting = sources.into_iter().find_map(|counts: Vec<u64>| match counts[..] {
        [first, ..] if counts.iter().all(|count| *count == first) => Some(vec![first; windows]),
        _ => (counts.len() == windows).then_some(counts),
    });
    fitting.filter(|counts| !counts.contains(&0)).ok_or_else(|| {
        let help = format!("put the session's {RESULTS} beside the trace, or give --inferences N");
        Fault::new("nothing says how many inferences a window holds", help)
    })
}
