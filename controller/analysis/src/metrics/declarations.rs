//! The declaration of every metric, in the order of the results.
//!
//! The comment above a declaration is the metric's definition in `docs/metrics.md`. After a change,
//! run `cargo xtask manual`. `label` is the name in tables, and `better` the direction of progress.
//! `summary` gives it a row in a group of the summary table. `is_per_query` marks the latency or
//! the energy of a whole query. Two such values can be compared only if the queries had the same
//! size and rate. `is_import_only` means that only imported runs have the metric.
//! A cell's value is its runs' mean, unless `statistic` says it is their highest, the share of
//! correct samples (`ShareOfSamples`), or another accuracy over the samples (`ScoreOfSamples`).
//!
//! `needs` lists each [`Source`] that must be correct, such as `Pace` (queries were sent on time),
//! `BusyPool` (no device waited for work), `SampleCount` (the count is known), `FullBatches` (at
//! most 5% padding), `OwnEnergy` (no other work used energy), `UnsharedSensors` (no bystanders) and
//! `MeasuredWork` (the sensors measure all the hardware that does the model's operations).

use std::str::FromStr;

use strum::{VariantArray, VariantNames};
use wattrig_types::text::suggest;

use super::Source;
use super::spec::Group::{Accuracy, Power, Speed};
use super::spec::Statistic::{HighestOfRuns, ScoreOfSamples, ShareOfSamples};
use super::spec::{Better, MetricSpec, Unit, declare_metrics};

declare_metrics! {
    /// The mean time from a query's scheduled start until its last answer reaches the controller.
    "latency_mean_ns" => LatencyMeanNs {
        label: "mean latency", unit: Nanoseconds, better: Lower,
        needs: [PerformancePass, Pace],
        is_per_query: true,
    }
    /// The median latency of the queries.
    "latency_p50_ns" => LatencyP50Ns {
        label: "latency p50", unit: Nanoseconds, better: Lower,
        needs: [PerformancePass, Pace],
        summary: Some(Speed), is_per_query: true,
    }
    /// The 90th percentile of the queries' latencies.
    "latency_p90_ns" => LatencyP90Ns {
        label: "latency p90", unit: Nanoseconds, better: Lower,
        needs: [PerformancePass, Pace],
        summary: Some(Speed), is_per_query: true,
    }
    /// The 99th percentile of the queries' latencies.
    "latency_p99_ns" => LatencyP99Ns {
        label: "latency p99", unit: Nanoseconds, better: Lower,
        needs: [PerformancePass, Pace],
        summary: Some(Speed), is_per_query: true,
    }
    /// The [scenario's score](mlperf.md): a latency in nanoseconds, samples per second, or a
    /// number of streams (samples per query). An imported run may have tokens per second
    /// instead. Its cell's `params.score_unit` is then `tokens/s`.
    "mlperf_score" => MlperfScore {
        label: "MLPerf score", unit: Score, better: Neither,
        needs: [PerformancePass, Verdict, Pace, BusyPool],
        summary: Some(Speed),
    }
    /// The number of samples, divided by the length of the timed phase.
    "throughput_per_s" => ThroughputPerS {
        label: "throughput", unit: PerSecond, better: Higher,
        needs: [PerformancePass, Pace, BusyPool, SampleCount, FullBatches],
        summary: Some(Speed),
    }
    /// A language model's tokens per second. Only a run imported from another tool has it.
    "tokens_per_s" => TokensPerS {
        label: "token throughput", unit: TokensPerSecond, better: Higher,
        needs: [PerformancePass, TokenCount],
        summary: Some(Speed), is_import_only: true,
    }
    /// The time in which at least one query was waiting for its answer, divided by the number of
    /// samples. The pauses between queries in the Server scenario do not count.
    "time_per_sample_ns" => TimePerSampleNs {
        label: "time per sample", unit: Nanoseconds, better: Lower,
        needs: [PerformancePass, Pace, BusyPool, SampleCount, FullBatches],
    }
    /// Trillions of operations per second: twice the model's multiply-adds, divided by the time per
    /// sample. `wattrig inspect` shows the multiply-adds.
    "tops" => Tops {
        label: "operations", unit: Tops, better: Higher,
        needs: [PerformancePass, Pace, BusyPool, FullBatches, OperationCount],
        summary: Some(Speed),
    }
    /// The mean duration of the runtime's invoke call. Each sample of a batch counts with the whole
    /// call's time. If several calls are in flight together, each includes its wait for the others.
    "device_mean_ns" => DeviceMeanNs {
        label: "mean device time", unit: Nanoseconds, better: Lower,
        needs: [PerformancePass, SteadyDevice],
    }
    /// The median device time.
    "device_p50_ns" => DeviceP50Ns {
        label: "device time p50", unit: Nanoseconds, better: Lower,
        needs: [PerformancePass, SteadyDevice],
        summary: Some(Speed),
    }
    /// The device time of the first sample after the model was loaded. For a pool, it is the
    /// longest of its devices' times.
    "first_inference_ns" => FirstInferenceNs {
        label: "first inference", unit: Nanoseconds, better: Lower,
        needs: [],
        summary: Some(Speed),
    }
    /// The share of the timed phase in which at least one invoke call was running. For a pool, it
    /// is the mean over its devices.
    "device_busy_percent" => DeviceBusyPercent {
        label: "device busy", unit: Percent, better: Neither,
        needs: [PerformancePass, Pace],
        summary: Some(Speed),
    }
    /// The median overhead. A query's overhead is its latency minus the time of its invoke calls,
    /// so it includes copying the inputs and outputs. The three overhead metrics have no value in
    /// Server, in Offline, or for a pool.
    "overhead_p50_ns" => OverheadP50Ns {
        label: "overhead p50", unit: Nanoseconds, better: Lower,
        needs: [PerformancePass],
        summary: Some(Speed),
    }
    /// The 99th percentile of the queries' overheads.
    "overhead_p99_ns" => OverheadP99Ns {
        label: "overhead p99", unit: Nanoseconds, better: Lower,
        needs: [PerformancePass],
    }
    /// The total overhead, as a percentage of the total device time.
    "overhead_percent" => OverheadPercent {
        label: "overhead", unit: Percent, better: Lower,
        needs: [PerformancePass],
    }
    /// The mean time to turn an image's file into a tensor. It is not part of the latency.
    "preprocess_mean_ns" => PreprocessMeanNs {
        label: "preprocessing", unit: Nanoseconds, better: Lower,
        needs: [],
    }
    /// The mean time to turn a sample's outputs into an answer. It is not part of the latency.
    "postprocess_mean_ns" => PostprocessMeanNs {
        label: "postprocessing", unit: Nanoseconds, better: Lower,
        needs: [],
    }
    /// The mean power in the idle phases before and after the timed phase. The start of each phase
    /// is left out, until the power has [stopped changing](method.md).
    "power_idle_w" => PowerIdleW {
        label: "idle power", unit: Watts, better: Lower,
        needs: [PerformancePass, Power, IdlePower, UnsharedSensors],
        summary: Some(Power),
    }
    /// The mean power in the timed phase.
    "power_avg_w" => PowerAvgW {
        label: "average power", unit: Watts, better: Lower,
        needs: [PerformancePass, Pace, Power, UnsharedSensors],
        summary: Some(Power),
    }
    /// The highest reading of the timed phase, or the highest sum of several sensors' readings at
    /// one time. The metric's field `averaging_ns` gives the time over which it was averaged. The
    /// uncertainty and the bounds are for that average, not for any shorter peak within it.
    "power_peak_w" => PowerPeakW {
        label: "peak power", unit: Watts, better: Lower,
        needs: [PerformancePass, Power, UnsharedSensors],
        summary: Some(Power),
    }
    /// The energy of the timed phase, divided by the number of samples. It includes the pauses
    /// between queries.
    "energy_per_sample_j" => EnergyPerSampleJ {
        label: "energy per inference", unit: Joules, better: Lower,
        needs: [PerformancePass, Pace, SampleCount, FullBatches, Power, UnsharedSensors, OwnEnergy],
        summary: Some(Power),
    }
    /// The timed phase's energy minus (idle power × that phase's length), per sample.
    "energy_above_idle_per_sample_j" => EnergyAboveIdlePerSampleJ {
        label: "energy above idle", unit: Joules, better: Lower,
        needs: [PerformancePass, Power, IdlePower, OwnEnergy],
        summary: Some(Power),
    }
    /// The energy for each query, by which MLPerf scores MultiStream. Only an imported run has it.
    "energy_per_query_j" => EnergyPerQueryJ {
        label: "energy per query", unit: Joules, better: Lower,
        needs: [PerformancePass, Power],
        summary: Some(Power), is_per_query: true, is_import_only: true,
    }
    /// A language model's power, divided by its tokens per second. Only an imported run has it.
    "energy_per_token_j" => EnergyPerTokenJ {
        label: "energy per token", unit: Joules, better: Lower,
        needs: [PerformancePass, TokenCount, Power],
        summary: Some(Power), is_import_only: true,
    }
    /// Trillions of operations per joule. The energy excludes the pauses between queries (their
    /// time × the idle power). If the remaining energy could be 0, the metric has no upper bound.
    "tops_per_w" => TopsPerW {
        label: "operations per watt", unit: TopsPerWatt, better: Higher,
        needs: [PerformancePass, SteadyDevice, FullBatches, OperationCount, Power, IdlePower,
                UnsharedSensors, OwnEnergy, MeasuredWork],
        summary: Some(Power),
    }
    /// The largest possible error in converting a time from any host's clock to the controller's
    /// clock. It covers every moment of every timed phase.
    "alignment_bound_ns" => AlignmentBoundNs {
        label: "clocks aligned to", unit: Nanoseconds, better: Lower,
        needs: [Clocks],
        summary: Some(Power), statistic: HighestOfRuns,
    }
    /// The share of the images whose best class is the right one, from 0 to 1. If two classes have
    /// the same score, the class with the lower number wins.
    "top1" => Top1 {
        label: "top-1", unit: Share, better: Higher,
        needs: [Answers],
        summary: Some(Accuracy), statistic: ShareOfSamples, is_main_score: true,
    }
    /// The share of the images whose five best classes include the right one, from 0 to 1.
    "top5" => Top5 {
        label: "top-5", unit: Share, better: Higher,
        needs: [Answers],
        summary: Some(Accuracy), statistic: ShareOfSamples,
    }
    /// A [detector's](data.md) mean average precision, as COCO defines it, from 0 to 1.
    "map" => Map {
        label: "mAP", unit: Share, better: Higher,
        needs: [Answers],
        summary: Some(Accuracy), statistic: ScoreOfSamples, is_main_score: true,
    }
    /// A [translator's](data.md) BLEU score, from 0 to 1. Tables show it from 0 to 100.
    "bleu" => Bleu {
        label: "BLEU", unit: Points, better: Higher,
        needs: [Answers],
        summary: Some(Accuracy), statistic: ScoreOfSamples, is_main_score: true,
    }
    /// The share (0 to 1) of samples with the expected outputs, [within the tolerance](data.md).
    "within_tolerance" => WithinTolerance {
        label: "within tolerance", unit: Share, better: Higher,
        needs: [Answers],
        summary: Some(Accuracy), statistic: ShareOfSamples, is_main_score: true,
    }
    /// The share (0 to 1) of samples on which the target [agrees](data.md) with the device that the
    /// key `reference` names. Classifiers, for example, agree if they give the same best class.
    "agreement" => Agreement {
        label: "agreement with reference", unit: Share, better: Higher,
        needs: [Answers, ReferenceAnswers],
        summary: Some(Accuracy), statistic: ShareOfSamples,
    }
    /// The main score (such as top-1) of the `reference` device, on the same samples.
    "reference_accuracy" => ReferenceAccuracy {
        label: "reference's score", unit: Share, better: Higher,
        needs: [Answers, ReferenceAnswers],
        summary: Some(Accuracy), statistic: ScoreOfSamples,
    }
}

impl MetricName {
    /// Returns every metric, in the order of the declarations.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        <Self as VariantArray>::VARIANTS.iter().copied()
    }

    /// Returns the metrics of wattrig's own runs that need `source`.
    pub fn needing(source: Source) -> Vec<Self> {
        Self::all().filter(|name| name.needs(source) && !name.spec().is_import_only).collect()
    }

    pub fn main_scores() -> impl Iterator<Item = Self> + Clone {
        Self::all().filter(|name| name.spec().is_main_score)
    }

    pub fn needs(self, source: Source) -> bool {
        self.spec().needs.contains(&source)
    }

    /// Whether the metric comes from an accuracy pass.
    pub fn is_accuracy(self) -> bool {
        self.needs(Source::Answers)
    }
}

impl FromStr for MetricName {
    /// The error is a help text that suggests valid metric names.
    type Err = String;
    fn from_str(key: &str) -> Result<Self, String> {
        let found = Self::all().find(|name| name.to_string() == key);
        found.ok_or_else(|| suggest(key, <Self as VariantNames>::VARIANTS.iter().copied()))
    }
}
