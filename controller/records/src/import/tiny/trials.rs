//! Reads `results.json`, in which MLPerf Tiny's runner stores the energy readings of each trial (a
//! timed series of inferences), and the timestamps that the device marked on a pin.

use std::num::NonZeroU64;
use std::ops::Range;

use serde::Deserialize;
use wattrig_types::Fault;
use wattrig_types::number::Whole;

use crate::import::imported_run::{ImportedPower, TimedSeries};
use crate::import::tool_files::{RESULTS_TXT, TIMESTAMP_PIN_HELP, TRIALS_JSON, damaged_file};

/// The runner sets this rate, and uses it for its score. `results.json` does not give it.
const READINGS_PER_SECOND: f64 = 1000.0;

#[derive(Deserialize)]
struct Trial {
    infer: Inferences,
    power: Power,
}

#[derive(Deserialize)]
struct Inferences {
    iterations: Whole<NonZeroU64>, // The number of inferences. `Whole` reads `2.0` as 2.
    /// The audio file that was played. Only the streaming benchmark (wake word detection) has one.
    wav_file: Option<String>,
}

#[derive(Deserialize)]
struct Power {
    /// The energy of each reading, in joules.
    samples: Vec<f64>,
    /// Each timestamp's id, which counts up by 1, and how many readings came before it.
    timestamps: Vec<(String, Whole<usize>)>,
}

/// Whether the runner wrote this `results.json`. Its file is a list, and wattrig's is an object.
pub fn is_from_runner(text: &str) -> bool {
    text.trim_start().starts_with('[') && text.contains("\"infer\"")
}

pub fn has_energy(text: &str) -> bool {
    is_from_runner(text) && text.contains("\"power\"")
}

pub fn parse(text: &str) -> Result<(Vec<TimedSeries>, ImportedPower), Fault> {
    let trials: Vec<Trial> = serde_json::from_str(text).map_err(|error| {
        Fault::new(
            format!("{TRIALS_JSON} is not a list of trials with their energy: {error}"),
            format!("use the file as the runner wrote it, or remove it to import {RESULTS_TXT}"),
        )
    })?;
    if trials.is_empty() {
        return Err(damaged_file(format!("{TRIALS_JSON} has no trial")));
    }
    let mut windows = Vec::new(); // Here a window is the timed phase of one trial.
    let mut trace = ImportedPower::default();
    // `trace.points` joins the trials with no pause, as (seconds, watts). Window 0 starts at 0 s.
    let mut origin = None;
    for (number, Trial { infer, power }) in trials.iter().enumerate() {
        let place = format!("trial {number} of {TRIALS_JSON}");
        let window = power.window().map_err(|fault| fault.prefixed(place))?;
        let origin = *origin.get_or_insert(seconds(window.start));
        let start = seconds(trace.points.len()) - origin;
        trace.timed_spans.push(start + seconds(window.start)..start + seconds(window.end));
        for (index, joules) in power.samples.iter().enumerate() {
            trace.points.push((start + seconds(index), joules * READINGS_PER_SECOND));
        }
        windows.push(TimedSeries {
            seconds: seconds(window.len()),
            energies: power.samples[window].to_vec(),
            units_per_joule: 1.0, // `energies` are in joules.
            inferences: infer.wav_file.is_none().then_some(infer.iterations.0.get()),
        });
    }
    Ok((windows, trace))
}

fn seconds(readings: usize) -> f64 {
    readings as f64 / READINGS_PER_SECOND
}

impl Power {
    /// Returns the indices of the readings between the last two timestamps. Earlier timestamps do
    /// not count, because the pin may also change while the device starts.
    fn window(&self) -> Result<Range<usize>, Fault> {
        let [.., (start_id, Whole(start)), (end_id, Whole(end))] = &self.timestamps[..] else {
            return Err(Fault::new("it has fewer than two timestamps", TIMESTAMP_PIN_HELP));
        };
        let next_id = start_id.parse::<u32>().ok().and_then(|id| id.checked_add(1));
        if next_id.is_none() || next_id != end_id.parse().ok() || start >= end {
            let message = "its last two timestamps do not follow each other";
            return Err(Fault::new(message, TIMESTAMP_PIN_HELP));
        }
        let count = self.samples.len();
        if *end > count {
            return Err(damaged_file(format!("a timestamp is at reading {end} of {count}")));
        }
        Ok(*start..*end)
    }
}
