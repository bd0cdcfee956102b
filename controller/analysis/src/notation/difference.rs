//! Formats the difference between two accuracies, in percentage points.

use std::fmt;

use super::numbers::FLOAT_EPSILON;
use crate::statistics::Difference;

/// Converts a share (0 to 1) to hundredths of a percentage point, the last digit that is shown.
const SHARE_TO_HUNDREDTHS: f64 = 1e4;

impl Difference {
    /// Returns the difference in percentage points, such as `-0.60`.
    pub fn percentage_points(self) -> String {
        signed_points((self.value * SHARE_TO_HUNDREDTHS).round())
    }

    /// The 95% interval in percentage points, rounded outwards, such as `(-2.63 to +1.41)`.
    pub fn interval(self) -> String {
        // The epsilon keeps a floating-point error from widening the interval by one digit.
        let low = (self.low * SHARE_TO_HUNDREDTHS + FLOAT_EPSILON).floor();
        let high = (self.high * SHARE_TO_HUNDREDTHS - FLOAT_EPSILON).ceil();
        format!("({} to {})", signed_points(low), signed_points(high))
    }
}

fn signed_points(hundredths: f64) -> String {
    if hundredths == 0.0 { "0.00".into() } else { format!("{:+.2}", hundredths / 100.0) }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} points {}", self.percentage_points(), self.interval())
    }
}

#[test]
fn a_difference_is_in_points_and_its_interval_is_rounded_outwards() {
    let cases = [
        ([-0.006, -0.026_21, 0.014_01], "-0.60 points (-2.63 to +1.41)"),
        ([-0.000_01, -0.000_02, -0.000_001], "0.00 points (-0.01 to 0.00)"),
        ([0.0, 0.0, 0.0], "0.00 points (0.00 to 0.00)"),
    ];
    for ([value, low, high], want) in cases {
        assert_eq!(Difference { value, low, high }.to_string(), want);
    }
}
