//! The runner's `results.json`: for each trial, the monitor's samples and the device's marks.

use std::num::NonZeroU64;
use std::ops::Range;

use serde::Deserialize;
use wattrig_types::Fault;
use wattrig_types::number::Whole;

use super::{SAMPLES, Session};
use crate::import::damaged;
use crate::import::windows::{RESULTS, Window};

/// The file does not give the rate. The runner sets this one, and scores by it.
const SAMPLES_PER_SECOND: f64 = 1000.0;

#[derive(Deserialize)]
struct Trial {
    infer: Inferences,
    power: Power,
}

#[derive(Deserialize)]
struct Inferences {
    iterations: Whole<NonZeroU64>,
    /// Only the streaming wake word benchmark plays a file.
    wav_file: Option<String>,
}

#[derive(Deserialize)]
struct Power {
    /// The energy of each sample, in joules.
    samples: Vec<f64>,
    /// Each of the device's marks: its serial number, and how many samples came before it.
    timestamps: Vec<(String, Whole<usize>)>,
}

/// wattrig's own `results.json` is an object, and the runner's is a list.
pub(super) fn is_session(text: &str) -> bool {
    text.trim_start().starts_with('[') && text.contains("\"infer\"")
}

pub(super) fn has_energy(text: &str) -> bool {
    is_session(text) && text.contains("\"power\"")
}

pub(super) fn parse(text: &str) -> Result<Session, Fault> {
    let trials: Vec<Trial> = serde_json::from_str(text).map_err(|error| {
        Fault::new(
            format!("{SAMPLES} is not a list of trials with their energy: {error}"),
            format!("use the file as the runner wrote it, or remove it: {RESULTS} alone will do"),
        )
    })?;
    if trials.is_empty() {
        return Err(damaged(format!("{SAMPLES} has no trial")));
    }
    let mut session = Session::default();
    // The trials' samples follow each other, and the first trial's window starts at 0 s.
    let mut origin = None;
    for (number, Trial { infer, power }) in trials.iter().enumerate() {
        let window =
            power.window().map_err(|fault| fault.within(format!("trial {number} of {SAMPLES}")))?;
        let origin = *origin.get_or_insert(seconds(window.start));
        let start = seconds(session.points.len()) - origin;
        session.timed.push(start + seconds(window.start)..start + seconds(window.end));
        for (index, joules) in power.samples.iter().enumerate() {
            session.points.push((start + seconds(index), joules * SAMPLES_PER_SECOND));
        }
        session.trials.push(Window {
            seconds: seconds(window.len()),
            joules: power.samples[window].iter().sum(),
            inferences: infer.wav_file.is_none().then_some(infer.iterations.0.get()),
        });
    }
    Ok(session)
}

fn seconds(samples: usize) -> f64 {
    samples as f64 / SAMPLES_PER_SECOND
}

impl Power {
    /// The samples between the last two marks. The pin may also move while the device starts.
    fn window(&self) -> Result<Range<usize>, Fault> {
        const WIRING: &str = "check the wire to the timestamp pin, and run the session again";
        let [.., (first_mark, Whole(start)), (last_mark, Whole(end))] = &self.timestamps[..] else {
            return Err(Fault::new("it has fewer than two timestamps", WIRING));
        };
        let following = first_mark.parse::<u32>().ok().and_then(|mark| mark.checked_add(1));
        if following.is_none() || following != last_mark.parse().ok() || start >= end {
            return Err(Fault::new("its last two timestamps do not follow each other", WIRING));
        }
        let count = self.samples.len();
        if *end > count {
            return Err(damaged(format!("it has {count} samples, but a timestamp at {end}")));
        }
        Ok(*start..*end)
    }
}
