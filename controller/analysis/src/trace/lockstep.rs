//! Detects a sensor that is *locked* to the load: it keeps in step with the calls to the runtime.
//!
//! The pauses between its readings then always hide the same part of the work, which biases the
//! mean power. A *cycle* of the load lasts from the start of one call to the start of the next.

use itertools::Itertools;

use super::{Span, Trace, consecutive_spans};

/// Each cycle is cut into this many slices, to see whether the sensor measures all of them equally.
const SLICES: u32 = 16;
const MAX_CHOSEN_CYCLES: usize = 20_000;
/// Readings cover a share of each slice. *Unevenness* is these shares' mean absolute deviation.
/// Below this limit, the mean power is off by about 1% at most, if a call doubles the power.
const MIN_UNEVENNESS: f64 = 0.04;
/// Unevenness must also exceed this multiple of a share's standard deviation under random timing.
const MIN_RANDOM_STD_DEVS: f64 = 3.0;
const INVERSE_GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

impl Trace {
    /// Whether the sensor measures some slices of the cycle clearly less often than others.
    pub(crate) fn is_locked_to(&self, calls: impl Iterator<Item = Span> + Clone) -> bool {
        let mut chosen = chosen_cycles(calls.clone().count().saturating_sub(1)).peekable();
        let mut measured_seconds = [0.0; SLICES as usize];
        let mut total_seconds = 0.0; // The sum, over the cycles, of the length of one slice.
        let mut sum_of_squares = 0.0; // Of those lengths.
        for (number, (start, end)) in calls.map(|call| call.start).tuple_windows().enumerate() {
            while chosen.next_if_eq(&number).is_some() {
                let length = end.since(start) / SLICES;
                let slices = consecutive_spans(start, length, SLICES);
                for (slice, seconds) in slices.zip(&mut measured_seconds) {
                    *seconds += self.time_in_windows(&slice).as_secs_f64();
                }
                total_seconds += length.as_secs_f64();
                sum_of_squares += length.as_secs_f64().powi(2);
            }
        }
        let measured_shares = measured_seconds.map(|seconds| seconds / total_seconds);
        let duty_cycle = measured_shares.iter().sum::<f64>() / f64::from(SLICES);
        let distances = measured_shares.iter().map(|share| (share - duty_cycle).abs());
        let unevenness = distances.sum::<f64>() / f64::from(SLICES);
        // A share would have this standard deviation if each slice were measured at random.
        let std_dev = (duty_cycle * (1.0 - duty_cycle) * sum_of_squares).sqrt() / total_seconds;
        let threshold = MIN_UNEVENNESS.max(MIN_RANDOM_STD_DEVS * std_dev);
        total_seconds > 0.0 && duty_cycle < 1.0 && unevenness > threshold
    }
}

/// Chooses which of `count` cycles to examine, in rising order. A regular choice could itself keep
/// in step with the sensor, so it uses the fractional parts of an irrational number's multiples.
fn chosen_cycles(count: usize) -> impl Iterator<Item = usize> {
    let numbers = (0..count.min(MAX_CHOSEN_CYCLES)).map(|n| match count > MAX_CHOSEN_CYCLES {
        true => ((n as f64 * INVERSE_GOLDEN_RATIO).fract() * count as f64) as usize,
        false => n,
    });
    numbers.sorted()
}
