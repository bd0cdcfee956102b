//! Means, spreads and extremes, gathered one value at a time so that no list is kept.
//!
//! The sums are Welford's, which lose no digits where the spread is small beside the mean.

use super::student;

#[derive(Clone, Copy, Debug, Default)]
pub struct Moments {
    count: usize,
    mean: f64,
    /// The sum of the squared distances from the mean.
    squares: f64,
    lowest: f64,
    highest: f64,
}

/// The moments of points `(x, y)`.
#[derive(Clone, Copy, Debug, Default)]
pub struct JointMoments {
    pub x: Moments,
    pub y: Moments,
    /// The sum of the products of the distances from the two means.
    products: f64,
}

/// The slope of a straight line, fitted by least squares.
pub struct Slope {
    pub value: f64,
    pub standard_error: f64,
}

impl Moments {
    pub fn add(&mut self, value: f64) {
        if self.count == 0 {
            self.lowest = value;
            self.highest = value;
        }
        self.count += 1;
        let distance = value - self.mean;
        self.mean += distance / self.count as f64;
        self.squares += distance * (value - self.mean);
        self.lowest = self.lowest.min(value);
        self.highest = self.highest.max(value);
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then_some(self.mean)
    }

    pub fn lowest(&self) -> Option<f64> {
        (self.count > 0).then_some(self.lowest)
    }

    pub fn highest(&self) -> Option<f64> {
        (self.count > 0).then_some(self.highest)
    }

    /// The variance of a sample. `None` for fewer than two values.
    pub fn variance(&self) -> Option<f64> {
        (self.count > 1).then(|| self.squares / (self.count - 1) as f64)
    }

    pub fn deviation(&self) -> Option<f64> {
        self.variance().map(f64::sqrt)
    }

    /// The standard deviation of the mean.
    pub fn standard_error(&self) -> Option<f64> {
        Some(self.deviation()? / (self.count as f64).sqrt())
    }

    /// Student's 95% interval for the mean.
    pub fn mean_interval(&self) -> Option<(f64, f64)> {
        let half = self.standard_error()? * student(self.count as f64 - 1.0);
        Some((self.mean - half, self.mean + half))
    }
}

impl JointMoments {
    pub fn add(&mut self, x: f64, y: f64) {
        let distance = x - self.x.mean;
        self.x.add(x);
        self.y.add(y);
        self.products += distance * (y - self.y.mean);
    }

    /// The covariance of a sample. `None` for fewer than two points.
    pub fn covariance(&self) -> Option<f64> {
        (self.x.count > 1).then(|| self.products / (self.x.count - 1) as f64)
    }

    /// `None` for fewer than three points, or if `x` does not vary.
    pub fn slope(&self) -> Option<Slope> {
        let count = self.x.count;
        let spread = self.x.variance().filter(|spread| *spread > 0.0 && count > 2)?;
        let value = self.covariance()? / spread;
        let unexplained = (self.y.variance()? / spread - value.powi(2)).max(0.0);
        Some(Slope { value, standard_error: (unexplained / (count - 2) as f64).sqrt() })
    }
}

impl FromIterator<f64> for Moments {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut moments = Self::default();
        values.into_iter().for_each(|value| moments.add(value));
        moments
    }
}

#[test]
fn moments_match_pythons_statistics_module() {
    // statistics.variance(x), covariance(x, y) and linear_regression(x, y). The large offset would
    // cost a plain sum of squares all its digits.
    let mut moments = JointMoments::default();
    for (x, y) in [(4.0, 1.0), (7.0, 3.0), (13.0, 2.0), (16.0, 6.0)] {
        moments.add(1e9 + x, y);
    }
    assert_eq!(moments.x.mean(), Some(1e9 + 10.0));
    assert_eq!(moments.x.variance(), Some(30.0));
    assert_eq!(moments.covariance(), Some(9.0));
    assert_eq!(moments.slope().map(|slope| slope.value), Some(0.3));
    assert_eq!([moments.y.lowest(), moments.y.highest()], [Some(1.0), Some(6.0)]);
    assert_eq!(Moments::from_iter([3.0]).variance(), None);
}
