//! Reads one measurement (a "session") of EnergyRunner, the tool of the benchmark group EEMBC: a
//! trace of energy readings, and the timestamps that the device signalled on an output pin. Here a
//! window is the time between a pair of timestamps, in which the device ran inferences.

use std::ops::Range;

use wattrig_types::Fault;

use super::imported_run::{ImportedPower, ImportedRun, TimedSeries};
use super::tool_files::{
    ENERGY_TRACE, RESULTS_TXT, SCRIPT, TIMESTAMP_PIN_HELP, TIMESTAMPS, ToolFiles, damaged_file,
};

const MAGIC_BYTE: u8 = 0xf1; // The first byte of a trace file. The numbers follow it.

pub fn parse(files: &ToolFiles, inferences_flag: Option<u64>) -> Result<ImportedRun, Fault> {
    let (rate_hz, microjoules) = parse_trace(files.bytes(ENERGY_TRACE)?)?;
    // Summing step by step rounds as EnergyRunner does, so both put the same readings in a window.
    let times: Vec<f64> = std::iter::successors(Some(0.0), |time| Some(time + 1.0 / rate_hz))
        .take(microjoules.len() + 1)
        .collect();
    let spans = parse_spans(&files.text(TIMESTAMPS)?, times[microjoules.len()])?;
    let counts = inferences_per_window(inferences_flag, files, spans.len())?;

    let mut windows = Vec::new();
    for (span, count) in spans.iter().zip(counts) {
        let first = times.partition_point(|time| *time < span.start);
        let end = times.partition_point(|time| *time < span.end).min(microjoules.len());
        windows.push(TimedSeries {
            seconds: span.end - span.start,
            energies: microjoules[first..end].to_vec(),
            units_per_joule: 1e6,
            inferences: Some(count),
        });
    }
    let origin = spans[0].start;
    let readings = times.iter().zip(&microjoules);
    let power = ImportedPower {
        points: readings.map(|(time, energy)| (time - origin, energy * rate_hz / 1e6)).collect(),
        timed_spans: spans.iter().map(|span| span.start - origin..span.end - origin).collect(),
    };
    let printout = files.text_or_empty(RESULTS_TXT);
    Ok(ImportedRun::of_timed_series(
        /* target */ "EnergyRunner device",
        windows,
        power,
        &printout,
    ))
}

/// Returns the readings per second, and each reading's µJ. The file has little-endian `f32`s.
fn parse_trace(bytes: &[u8]) -> Result<(f64, Vec<f64>), Fault> {
    let Some((&MAGIC_BYTE, rest)) = bytes.split_first() else {
        let message = format!("{ENERGY_TRACE} does not start as an EnergyRunner trace does");
        return Err(damaged_file(message));
    };
    let (words, left_over) = rest.as_chunks::<4>();
    let mut numbers = words.iter().map(|word| f64::from(f32::from_le_bytes(*word)));
    let Some(rate_hz @ 1.0..=1e9) = numbers.next() else {
        return Err(damaged_file(format!("{ENERGY_TRACE} has no valid rate of readings")));
    };
    let microjoules: Vec<f64> = numbers.collect();
    if !left_over.is_empty() || microjoules.iter().any(|energy| !energy.is_finite()) {
        let message = format!("{ENERGY_TRACE} has a reading that is incomplete or is not a number");
        return Err(damaged_file(message));
    }
    Ok((rate_hz, microjoules))
}

/// Returns the windows, in seconds from the trace's start. The first timestamp is in no window.
fn parse_spans(json: &str, trace_seconds: f64) -> Result<Vec<Range<f64>>, Fault> {
    let times: Vec<f64> = serde_json::from_str(json)
        .map_err(|error| damaged_file(format!("{TIMESTAMPS} is not a list of times: {error}")))?;
    let count = times.len();
    if count < 3 || count.is_multiple_of(2) || !times.is_sorted_by(|a, b| 0.0 <= *a && a < b) {
        let message = format!(
            "the {count} times in {TIMESTAMPS} are not one mark and then pairs: expected one \
             time before all windows, then the start and end of each window, in rising order"
        );
        return Err(Fault::new(message, TIMESTAMP_PIN_HELP));
    }
    let end = times[count - 1];
    if end > trace_seconds {
        return Err(damaged_file(format!(
            "{ENERGY_TRACE} ends at {trace_seconds:.3} s, before the last timestamp at {end} s"
        )));
    }
    let spans: Vec<_> = times[1..].chunks(2).map(|pair| pair[0]..pair[1]).collect();
    if spans.iter().any(|span| span.end - span.start < 1e-9) {
        return Err(damaged_file(format!("{TIMESTAMPS} has a window of under a nanosecond")));
    }
    Ok(spans)
}

/// Tries `--inferences`, then what EnergyRunner printed, then the script of commands that it ran.
/// It uses the first that gives one count for all the windows, or a count for each window.
fn inferences_per_window(
    flag: Option<u64>,
    files: &ToolFiles,
    window_count: usize,
) -> Result<Vec<u64>, Fault> {
    let candidates = [
        Vec::from_iter(flag),
        numbers_after("# Inferences", &files.text_or_empty(RESULTS_TXT)),
        numbers_after(" infer ", &files.text_or_empty(SCRIPT)),
    ];
    let fitting = candidates.into_iter().find_map(|counts| match counts[..] {
        [first, ..] if counts.iter().all(|&count| count == first) => {
            Some(vec![first; window_count])
        }
        _ => (counts.len() == window_count).then_some(counts),
    });
    fitting.filter(|counts| !counts.contains(&0)).ok_or_else(|| {
        let help =
            format!("put the session's {RESULTS_TXT} beside the trace, or give --inferences N");
        Fault::new("no file says how many inferences each timed phase holds", help)
    })
}

fn numbers_after(label: &str, text: &str) -> Vec<u64> {
    let numbers = text.split(label).skip(1).filter_map(|rest| {
        rest.split([' ', ':', '\'', '\r', '\n']).find(|word| !word.is_empty())?.parse().ok()
    });
    numbers.collect()
}
