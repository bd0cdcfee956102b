use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::de::value::{Error, StrDeserializer};
use serde::{Deserialize, Serialize, Serializer};
use wattrig_types::text::one_of;

use crate::Bounded;
use crate::statistics::{bootstrap_margin, mean, mean_interval, proportion_interval};
use crate::uncertainty::{Budgets, Uncertain};

/// The metrics, by their keys in `results.json`. `docs/results.md` defines each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Name {
    LatencyMeanNs,
    LatencyP50Ns,
    LatencyP90Ns,
    LatencyP99Ns,
    MlperfScore,
    ThroughputPerS,
    TokensPerS,
    TimePerSampleNs,
    Tops,
    DeviceMeanNs,
    DeviceP50Ns,
    FirstInferenceNs,
    DeviceBusyPercent,
    OverheadP50Ns,
    OverheadP99Ns,
    OverheadPercent,
    PreprocessMeanNs,
    PostprocessMeanNs,
    PowerIdleW,
    PowerAvgW,
    PowerPeakW,
    EnergyPerSampleJ,
    EnergyAboveIdlePerSampleJ,
    EnergyPerQueryJ,
    EnergyPerTokenJ,
    TopsPerW,
    AlignmentBoundNs,
    // The accuracies come last.
    Top1,
    Top5,
    Map,
    Bleu,
    WithinTolerance,
    Agreement,
    ReferenceAccuracy,
}

impl Name {
    /// Those of a whole query, however many samples it has and however long it waits.
    pub(crate) const OF_QUERY: [Self; 5] = [
        Self::LatencyMeanNs,
        Self::LatencyP50Ns,
        Self::LatencyP90Ns,
        Self::LatencyP99Ns,
        Self::EnergyPerQueryJ,
    ];
    /// What the timed queries give.
    pub(crate) const TIMING: [Self; 14] = [
        Self::LatencyMeanNs,
        Self::LatencyP50Ns,
        Self::LatencyP90Ns,
        Self::LatencyP99Ns,
        Self::MlperfScore,
        Self::ThroughputPerS,
        Self::TimePerSampleNs,
        Self::Tops,
        Self::DeviceMeanNs,
        Self::DeviceP50Ns,
        Self::DeviceBusyPercent,
        Self::OverheadP50Ns,
        Self::OverheadP99Ns,
        Self::OverheadPercent,
    ];
    /// What the sensors give.
    pub(crate) const POWER: [Self; 6] = [
        Self::PowerIdleW,
        Self::PowerAvgW,
        Self::PowerPeakW,
        Self::EnergyPerSampleJ,
        Self::EnergyAboveIdlePerSampleJ,
        Self::TopsPerW,
    ];
    pub(crate) const TOP: [Self; 2] = [Self::Top1, Self::Top5];
    /// One for each kind of workload.
    pub(crate) const SCORES: [Self; 4] = [Self::Top1, Self::Map, Self::Bleu, Self::WithinTolerance];
    pub(crate) const AGAINST_REFERENCE: [Self; 2] = [Self::Agreement, Self::ReferenceAccuracy];

    /// Whether it comes from an accuracy pass, and has its interval from the samples.
    pub(crate) fn is_accuracy(self) -> bool {
        self >= Self::Top1
    }

    /// Whether more of it is better. `None` if that depends on the scenario.
    pub(crate) fn more_is_better(self) -> Option<bool> {
        match self {
            Self::MlperfScore | Self::DeviceBusyPercent => None,
            Self::ThroughputPerS | Self::TokensPerS | Self::Tops | Self::TopsPerW => Some(true),
            _ => Some(self.is_accuracy()),
        }
    }

    /// What a performance pass gives.
    pub(crate) fn performance() -> Vec<Self> {
        [Self::TIMING.as_slice(), &Self::POWER].concat()
    }
}

/// Its key.
impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Name {
    type Err = String;
    fn from_str(key: &str) -> Result<Self, String> {
        // serde writes: unknown variant `a`, expected one of `b`, `c`
        let advice = |error: Error| one_of(key, error.to_string().split('`').skip(3).step_by(2));
        Self::deserialize(StrDeserializer::new(key)).map_err(advice)
    }
}

pub type Metrics = BTreeMap<Name, Metric>;

/// Each metric that any of `runs` has, over them all. `budgets` are over them all too.
pub(crate) fn over_runs<'a>(
    runs: impl Iterator<Item = &'a Metrics> + Clone,
    budgets: &Budgets,
) -> Metrics {
    let over = |&name: &Name| {
        let each: Vec<Metric> = runs.clone().flat_map(|run| run.get(&name)).copied().collect();
        let metric = Metric::over_runs(name, &each);
        let uncertainty = metric.value.and(budgets.get(&name)).map(Uncertain::expanded);
        (name, Metric { uncertainty, ..metric })
    };
    runs.clone().flat_map(Metrics::keys).map(over).collect()
}

/// A figure. The default is a missing one: null, and never 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Metric {
    #[serde(serialize_with = "plainly")]
    pub value: Option<f64>,
    /// For a power or an energy, half the width of its 95% interval from all causes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncertainty: Option<f64>,
    /// The 95% interval: over repeats, or over samples for an accuracy.
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// The number of those repeats or samples.
    pub n: usize,
    /// The worst case from clocks, windows, gaps and the datasheet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bound_low: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bound_high: Option<f64>,
    /// The time over which a peak was averaged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub averaging_ns: Option<i64>,
}

impl Metric {
    /// What one run measured.
    pub(crate) fn single(value: impl Into<Option<f64>>) -> Self {
        let value = value.into().filter(|value| value.is_finite());
        Self { value, n: value.iter().count(), ..Self::default() }
    }

    /// The share of `n` samples that were right.
    pub(crate) fn proportion(hits: usize, n: usize) -> Self {
        let (low, high) = proportion_interval(hits, n);
        Self { low: Some(low), high: Some(high), n, ..Self::single(hits as f64 / n as f64) }
    }

    /// A figure from 0 to 1 that is no mean over its `n` samples. `of` gives it with each sample
    /// counted so many times.
    pub(crate) fn resampled(n: usize, of: impl Fn(&[u32]) -> Option<f64>) -> Self {
        let Some(value) = of(&vec![1; n]) else { return Self::default() };
        let half = bootstrap_margin(n, of);
        let [low, high] = [-1.0, 1.0].map(|side| Some((value + side * half?).clamp(0.0, 1.0)));
        Self { low, high, n, ..Self::single(value) }
    }

    pub(crate) fn bounded(Bounded { value, low, high }: Bounded) -> Self {
        Self { bound_low: Some(low), bound_high: Some(high), ..Self::single(value) }
    }

    /// The mean over a cell's runs. It is missing if any run's is: leaving out the runs that went
    /// badly would flatter the rest.
    fn over_runs(name: Name, runs: &[Self]) -> Self {
        let all =
            |part: fn(&Self) -> Option<f64>| runs.iter().map(part).collect::<Option<Vec<_>>>();
        let (Some(values), [first, _, ..]) = (all(|run| run.value), runs) else {
            return if let [only] = runs { *only } else { Self::default() };
        };
        // The same samples again are no further evidence.
        if name.is_accuracy() {
            return *first;
        }
        if name == Name::AlignmentBoundNs {
            return Self { n: runs.len(), ..Self::single(values.into_iter().reduce(f64::max)) };
        }
        Self {
            // These errors are systematic, so repeats do not shrink them.
            bound_low: all(|run| run.bound_low).and_then(mean),
            bound_high: all(|run| run.bound_high).and_then(mean),
            averaging_ns: first.averaging_ns,
            ..Self::of_runs(&values)
        }
    }

    /// The 95% interval that people see: the uncertainty's, if it has one.
    pub(crate) fn interval(self) -> Option<(f64, f64)> {
        match self.value.zip(self.uncertainty) {
            Some((value, half)) => Some((value - half, value + half)),
            None => self.low.zip(self.high),
        }
    }

    pub(crate) fn of_runs(values: &[f64]) -> Self {
        let (low, high) = mean_interval(values).unzip();
        Self { value: mean(values.iter().copied()), low, high, n: values.len(), ..Self::default() }
    }
}

/// Writes 4310000, not 4310000.0.
fn plainly<S: Serializer>(value: &Option<f64>, output: S) -> Result<S::Ok, S::Error> {
    match *value {
        Some(value) if value == (value as i64) as f64 => output.serialize_i64(value as i64),
        value => value.serialize(output),
    }
}
