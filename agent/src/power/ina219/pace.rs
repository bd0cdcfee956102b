//! How fast this chip's own oscillator runs, learned from the rises of its ready flag.

use std::ops::Range;
use std::time::Duration;

use super::Bracket;

/// The datasheet's longest conversion times are this much over the typical ones. It gives no
/// shortest, so we assume the same the other way.
pub(super) const TOLERANCE: f64 = 0.11;
/// How far we take one conversion's pace to stray from the mean of its series.
const WANDER: f64 = 0.0002;
/// How far we take the pace to move from one series to the next, as the chip warms or cools.
const DRIFT: f64 = 0.000_02;
/// Foretelling the next flag allows far more, so that a pace that has changed is seen and
/// followed, and costs no reading.
const MARGIN: f64 = 0.01;
/// A pace that is never checked against the flag could hide a faster chip.
const MAX_UNSEEN_RISES: u32 = 8;

pub(super) struct Pace {
    /// Holds the chip's conversion times over the typical ones.
    ratio: Range<f64>,
    unseen_rises: u32,
}

impl Default for Pace {
    fn default() -> Self {
        Self { ratio: 1.0 - TOLERANCE..1.0 + TOLERANCE, unseen_rises: 0 }
    }
}

impl Pace {
    pub fn likely(&self, typical: Duration) -> Duration {
        typical.mul_f64(self.ratio.start.midpoint(self.ratio.end))
    }

    /// How far the true time can be from [`Self::likely`].
    pub fn error(&self, typical: Duration) -> Duration {
        typical.mul_f64((self.ratio.end - self.ratio.start) / 2.0)
    }

    pub fn shortest(&self, typical: Duration) -> Duration {
        typical.mul_f64((self.ratio.start - MARGIN).max(1.0 - TOLERANCE))
    }

    pub fn longest(&self, typical: Duration) -> Duration {
        typical.mul_f64((self.ratio.end + MARGIN).min(1.0 + TOLERANCE))
    }

    /// When a conversion ends that starts in `start`, and typically takes `typical`.
    pub fn after(&self, start: &Bracket, typical: Duration) -> Bracket {
        start.start + self.shortest(typical)..start.end + self.longest(typical)
    }

    /// A new series of conversions starts.
    pub fn age(&mut self) {
        self.ratio = within_tolerance(self.ratio.start - DRIFT..self.ratio.end + DRIFT);
    }

    /// The flag was already up at the first poll.
    pub fn missed_rise(&mut self) {
        self.unseen_rises += 1;
        if self.unseen_rises == MAX_UNSEEN_RISES {
            *self = Self::default();
        }
    }

    /// Conversions that typically take `typical` in all began in `started`, and ended in `rose`.
    pub fn saw_rise(&mut self, started: &Bracket, rose: &Bracket, typical: Duration) {
        self.unseen_rises = 0;
        let fastest = rose.start.since(started.end).div_duration_f64(typical);
        let slowest = rose.end.since(started.start).div_duration_f64(typical);
        let found = within_tolerance(fastest - WANDER..slowest + WANDER);
        let agreed = found.start.max(self.ratio.start)..found.end.min(self.ratio.end);
        if !agreed.is_empty() {
            self.ratio = agreed;
        } else if !found.is_empty() {
            self.ratio = found;
        }
    }
}

fn within_tolerance(ratio: Range<f64>) -> Range<f64> {
    ratio.start.max(1.0 - TOLERANCE)..ratio.end.min(1.0 + TOLERANCE)
}
