//! A difference of two accuracies, as people read it.

use std::fmt;

use crate::statistics::Delta;

impl Delta {
    /// In hundredths, such as `-0.60`.
    pub fn points(self) -> String {
        signed((self.value * 1e4).round())
    }

    /// In hundredths and rounded outwards, such as `(-2.63 to +1.41)`.
    pub fn interval(self) -> String {
        let low = (self.low * 1e4 + 1e-9).floor();
        let high = (self.high * 1e4 - 1e-9).ceil();
        format!("({} to {})", signed(low), signed(high))
    }
}

/// Zero has no sign.
fn signed(hundredths: f64) -> String {
    if hundredths == 0.0 { "0.00".into() } else { format!("{:+.2}", hundredths / 100.0) }
}

impl fmt::Display for Delta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} points {}", self.points(), self.interval())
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
        assert_eq!(Delta { value, low, high }.to_string(), want);
    }
}
