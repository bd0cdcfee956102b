//! Means, variances, extremes and correlations.
//!
//! [`Moments`] takes one value at a time, so that no list is kept. It uses Welford's method, which
//! stays accurate when the spread is tiny compared with the mean.

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, n), x| (sum + x, n + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// The standard deviation, with the divisor n - 1. Returns `None` for fewer than two values.
pub fn std_dev(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    Moments::from_iter(values).deviation()
}

/// Pearson's correlation of the points `(x, y)`. Returns `None` if `x` or `y` does not vary.
pub fn correlation(points: &[(f64, f64)]) -> Option<f64> {
    let mean_x = mean(points.iter().map(|(x, _)| *x))?;
    let mean_y = mean(points.iter().map(|(_, y)| *y))?;
    let centred = points.iter().map(|(x, y)| (x - mean_x, y - mean_y));
    let sum_xy: f64 = centred.clone().map(|(x, y)| x * y).sum();
    let sum_xx: f64 = centred.clone().map(|(x, _)| x * x).sum();
    let sum_yy: f64 = centred.map(|(_, y)| y * y).sum();
    Some(sum_xy / (sum_xx * sum_yy).sqrt()).filter(|correlation| correlation.is_finite())
}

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

    /// The variance, with the divisor n - 1. Returns `None` for fewer than two values.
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
}

impl JointMoments {
    pub fn add(&mut self, x: f64, y: f64) {
        let distance = x - self.x.mean;
        self.x.add(x);
        self.y.add(y);
        self.products += distance * (y - self.y.mean);
    }

    /// The covariance, with the divisor n - 1. Returns `None` for fewer than two points.
    pub fn covariance(&self) -> Option<f64> {
        (self.x.count > 1).then(|| self.products / (self.x.count - 1) as f64)
    }

    /// The slope of `y` against `x`. Returns `None` for at most two points, or a constant `x`.
    pub fn slope(&self) -> Option<Slope> {
        let count = self.x.count;
        let x_variance = self.x.variance().filter(|variance| *variance > 0.0)?;
        if count < 3 {
            return None;
        }
        let value = self.covariance()? / x_variance;
        let residual_per_x_variance = (self.y.variance()? / x_variance - value.powi(2)).max(0.0);
        Some(Slope { value, standard_error: (residual_per_x_variance / (count - 2) as f64).sqrt() })
    }
}

impl Extend<f64> for Moments {
    fn extend<I: IntoIterator<Item = f64>>(&mut self, values: I) {
        values.into_iter().for_each(|value| self.add(value));
    }
}

impl FromIterator<f64> for Moments {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut moments = Self::default();
        moments.extend(values);
        moments
    }
}

#[test]
fn moments_match_pythons_statistics_module() {
    // The expected values are Python's variance(x), covariance(x, y) and linear_regression(x, y).
    // With the large offset, a plain sum of squares would lose all its digits.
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
