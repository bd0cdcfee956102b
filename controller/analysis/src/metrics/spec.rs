//! What the declaration of a metric holds, and the macro that reads the declarations.

use super::Source;

/// All that wattrig knows about a metric, except for its formula.
pub struct MetricSpec {
    /// The metric's name in tables and figures, such as `latency p90`.
    pub label: &'static str,
    pub unit: Unit,
    pub better: Better,
    /// What must be correct, such as the clocks. An `invalid` finding about one voids the metric.
    pub needs: &'static [Source],
    /// The section of the summary table that has the metric's row. `None` gives it no row.
    pub summary: Option<Group>,
    pub statistic: Statistic,
    /// The metric is the main accuracy of some kind of workload, as top-1 is for classifiers.
    pub is_main_score: bool,
    /// The value depends on the size and rate of the queries, so a comparison needs equal loads.
    pub is_per_query: bool,
    /// Only a run that was imported from another tool has the metric.
    pub is_import_only: bool,
    /// The definition for users, from the doc comment of the declaration.
    pub meaning: &'static str,
}

impl MetricSpec {
    /// A declaration's defaults. The macro always sets the first four fields, and `meaning`.
    pub(super) const DEFAULTS: Self = Self {
        label: "",
        unit: Unit::Percent,
        better: Better::Neither,
        needs: &[],
        summary: None,
        statistic: Statistic::MeanOfRuns,
        is_main_score: false,
        is_per_query: false,
        is_import_only: false,
        meaning: "",
    };
}

/// The unit in which a value is stored. The module `notation` may show another, such as ms for ns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Nanoseconds,
    Watts,
    Joules,
    PerSecond,
    TokensPerSecond,
    /// A number from 0 to 100.
    Percent,
    /// A number from 0 to 1, which is shown as a percentage.
    Share,
    /// A number from 0 to 1, which is shown multiplied by 100 and with no `%`, as BLEU is.
    Points,
    /// The number of samples in each query of PeriodicMultiStream.
    Streams,
    /// Trillions of operations a second.
    Tops,
    TopsPerWatt,
    /// MLPerf's speed result: a latency, a rate or a number of streams, depending on the scenario.
    Score,
}

/// The direction in which a metric improves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Better {
    Lower,
    Higher,
    /// Neither direction is always better. For example, it may depend on the scenario.
    #[strum(to_string = "depends")]
    Neither,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray)]
pub enum Group {
    Speed,
    Power,
    Accuracy,
}

/// How a cell gets its value of a metric, and the confidence interval of that value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    /// The mean of the runs' values. The interval comes from their spread.
    MeanOfRuns,
    /// The highest of the runs' values. It has no interval.
    HighestOfRuns,
    /// The share of correct samples, such as top-1. The interval comes from the number of samples.
    ShareOfSamples,
    /// Any other accuracy, such as mAP. The interval comes from a bootstrap of the samples.
    ScoreOfSamples,
}

/// Makes the enum `MetricName` and its method `spec` from a list of declarations.
macro_rules! declare_metrics {
    ($(
        $(#[doc = $meaning:literal])+
        $key:literal => $name:ident {
            label: $label:literal, unit: $unit:ident, better: $better:ident,
            needs: [$($source:ident),*],
            $($field:ident: $value:expr,)*
        }
    )*) => {
        /// The name of a metric. It is displayed and stored as its key in `results.json`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
        #[derive(strum::Display, strum::VariantArray, strum::VariantNames)]
        pub enum MetricName {
            $($(#[doc = $meaning])+ #[serde(rename = $key)] #[strum(to_string = $key)] $name,)*
        }

        impl MetricName {
            pub fn spec(self) -> MetricSpec {
                match self {
                    $(Self::$name => MetricSpec {
                        label: $label,
                        unit: Unit::$unit,
                        better: Better::$better,
                        needs: &[$(Source::$source),*],
                        meaning: concat!($($meaning),+).trim(),
                        $($field: $value,)*
                        ..MetricSpec::DEFAULTS
                    },)*
                }
            }
        }
    };
}
pub(super) use declare_metrics;
