//! The declaration of every finding: its code, its severity, and the sources that it affects.
//!
//! The comment above a declaration is the finding's meaning in `docs/findings.md`. To update that
//! page, run `cargo xtask manual`. The mark `in every run` says that all runs of a cell share the
//! cause, so the message omits words such as "in 2 of 3 runs". With the severity `Either`, the
//! check chooses `Warning` or `Invalid`. `affects` lists what the finding puts in doubt, such as
//! `Pace` (queries were sent on time) or `OwnEnergy` (only the inferences used the energy). Each
//! is a [`Source`]. An `Invalid` finding voids the metrics that need one of them.

use super::spec::{DeclaredSeverity, FindingSpec, declare_findings};
use crate::metrics::Source;

declare_findings! {
    topic "Runs" {
        /// A run failed or did not finish. The cell is invalid, and its metrics use the other runs.
        /// If only one pass of a run failed, that pass's metrics are void in that run. They are
        /// then also void in the cell, even if its other runs completed the pass.
        "run-missing" => RunMissing: Invalid, affects [PerformancePass, Answers];
        /// A run's file is [damaged, or copied from another run](faults.md). The run is left out.
        "run-damaged" => RunDamaged: Invalid, affects [];
        /// The study is still running, and some runs of the cell have not been made yet.
        "run-pending" => RunPending: Warning, affects [];
        /// An attempt at the run failed, and the run was [retried](faults.md).
        "run-retried" => RunRetried: Warning, affects [];
        /// The stick accepts the model, but not this batch size. The cell's other runs are skipped.
        "batch-refused" => BatchRefused: Invalid, affects [PerformancePass], in every run;
        /// The runtime failed on some samples in a timed phase. The metrics of that pass are void.
        "samples-failed" => SamplesFailed: Invalid, affects [PerformancePass, Answers];
        /// The runs of a cell had different conditions. It is a warning for different versions of
        /// wattrig or a runtime, Coral clock rates, link speeds, CPU governors or frequency limits.
        /// A different kind of device voids the means over the runs. A different counted sensor or
        /// `scope` voids the cell's power. Each run keeps its own results.
        "runs-differ" => RunsDiffer: Either, affects [PerformancePass];
        /// Among four runs or more, one run is far from the median in time per sample, p90 latency
        /// or energy. Far means over 5% of the median, with a modified z-score (the distance in
        /// standard deviations, as estimated from medians) over 3.5. The run is not left out.
        "outlying-repeat" => OutlyingRepeat: Warning, affects [PerformancePass];
        /// A latency percentile is unreliable: the cell's runs together have too few queries.
        /// The p99 needs 299 queries, the p90 needs 29, and the p50 needs 5. With that many, there
        /// is a 95% chance that the slowest query is at or above the true percentile.
        "too-few-samples" => TooFewSamples: Warning, affects [Pace];
        /// A device changed speed during a run of 100 calls or more. The median device times of
        /// the first 20% and the last 20% of the calls differ by over 50 µs and over 5% of the
        /// first, and the interquartile ranges of the two parts do not overlap.
        "drift" => Drift: Warning, affects [Pace, SteadyDevice];
    }
    topic "Scenarios" {
        /// The run broke one of LoadGen's rules. The message gives the values that were seen and
        /// needed. The `help:` line names one setting to change.
        "mlperf-invalid" => MlperfInvalid: Invalid, affects [Verdict];
        /// A peak search found no load at which a full-length run was valid.
        "no-peak" => NoPeak: Invalid, affects [Verdict];
        /// A peak search's final load is over 10% below its best valid trial or another run's peak.
        "peak-unsteady" => PeakUnsteady: Warning, affects [PerformancePass];
        /// A Server run was valid, but its queue grew: the last query's latency exceeded the lowest
        /// latency by over 5% of the time from the phase's start until the last query was due.
        "falling-behind" => FallingBehind: Warning, affects [Verdict];
        /// A valid run ended at a LoadGen limit such as `max_query_count`. Its log shows an error.
        "limit-reached" => LimitReached: Warning, affects [];
        /// An `audit.config` file overrode the settings.
        "audit-config" => AuditConfig: Warning, affects [Pace], in every run;
        /// A study key or a conf file's line has no effect or was overridden, or LoadGen's parser
        /// may read a line differently than you meant. The message says which.
        "setting-ignored" => SettingIgnored: Warning, affects [], in every run;
        /// The Server scenario ran at a query rate that wattrig chose. The rate is in `params`.
        "rate-chosen" => RateChosen: Warning, affects [Pace];
        /// The round trip to a device's host takes [5 ms or more](faults.md).
        "slow-link" => SlowLink: Warning, affects [Pace];
        /// The controller or the network delayed a query by over 100 ms and over 1% of the run's
        /// duration. The round trip of a slow link does not count as a delay.
        "harness-stalled" => HarnessStalled: Warning, affects [Pace];
        /// [`polling`](performance.md) kept cores busy. A device may have needed those cores, a
        /// host's sensor measured them, or they hide whether a host limited a pool's speed.
        "polling-interferes" => PollingInterferes: Warning, affects [PerformancePass], in every run;
    }
    topic "Models" {
        /// All inputs of the model have the same first dimension, above 1. It may be a batch size,
        /// but the whole batch counts as one sample.
        "fixed-batch" => FixedBatch: Warning, affects [SampleCount];
        /// Over 5% of the inputs in the batches were padding instead of samples.
        "batch-padded" => BatchPadded: Warning, affects [FullBatches];
        /// The model's multiply-adds are not known, so there is no `tops`. A simulated stick then
        /// takes as long as for MobileNet v1, which affects all of its performance metrics.
        "no-operation-count" => NoOperationCount: Warning, affects [PerformancePass], in every run;
        /// The study key `multiply_adds` is over 1% above or below the count in the model's graph.
        "operation-count-differs" => OperationCountDiffers: Warning, affects [OperationCount],
            in every run;
        /// One model file of a pool has over 1% more multiply-adds than another.
        "models-differ" => ModelsDiffer: Warning, affects [PerformancePass], in every run;
        /// Some operators were not compiled for the Edge TPU, so they run on the host's processor.
        "operators-on-cpu" => OperatorsOnCpu: Warning, affects [PerformancePass], in every run;
    }
    topic "Sticks and hosts" {
        /// The Coral's library, libedgetpu, did not report which clock speed it set.
        "clock-unconfirmed" => ClockUnconfirmed: Warning, affects [PerformancePass];
        /// After it had booted, a stick had a USB link that was slower than 5 Gb/s.
        "usb2-link" => Usb2Link: Warning, affects [PerformancePass];
        /// A stick's USB port was not found after it booted, so its link's speed is not known.
        "link-unknown" => LinkUnknown: Warning, affects [PerformancePass];
        /// Several sticks of the target are on the same USB hub.
        "shared-hub" => SharedHub: Warning, affects [PerformancePass];
        /// In the timed phase, the kernel logged a reset or a disconnection of a stick or its hub.
        "usb-reset" => UsbReset: Warning, affects [PerformancePass];
        /// The supply voltage of a device's [host](faults.md) fell too low.
        "under-voltage" => UnderVoltage: Invalid, affects [PerformancePass];
        /// A device's host throttled its processor (lowered its speed).
        "host-throttled" => HostThrottled: Warning, affects [PerformancePass];
        /// The processor of a device's host reached 80 °C, but was not slowed down.
        "host-hot" => HostHot: Warning, affects [PerformancePass];
        /// On a device's host, other programs used at least half a core, and at least 10% of all cores.
        "other-load" => OtherLoad: Warning, affects [PerformancePass];
        /// A device of a pool waited for work or slowed down while a host's cores, an agent's
        /// single thread or the controller's single thread were at least 90% busy. Waiting counts
        /// in every scenario, although outside Offline it may only mean that no query was due. This
        /// check ignores CPU quotas, such as a container's, and is off with `polling`.
        "host-limited" => HostLimited: Warning, affects [PerformancePass];
        /// Sticks of a pool share a USB bus, and one's calls took at least 20% longer in the timed
        /// phase than alone in the warm-up. It is given only if there is no `host-limited`.
        "bus-limited" => BusLimited: Warning, affects [PerformancePass];
        /// In Offline, a device of a pool was busy for under 80% of the run. It is given only if
        /// there is no `host-limited`.
        "pool-starved" => PoolStarved: Warning, affects [BusyPool];
    }
    topic "What the sensors measure" {
        /// A device has no sensor, so the power is not known.
        "no-sensor" => NoSensor: Warning, affects [Power];
        /// Some devices of a pool have only their own sensor, and others only their host's sensor.
        /// Such readings cannot be added, so the power is not known.
        "scopes-differ" => ScopesDiffer: Warning, affects [Power];
        /// Two sensors of one device or host [may measure the same current](sensors.md), so their
        /// readings cannot be added.
        "sensors-overlap" => SensorsOverlap: Invalid, affects [Power];
        /// A stick has only sensors that may miss USB power: a processor's counters (RAPL), a
        /// graphics card's sensor (NVML), or a rail of the host's board.
        "device-not-enclosed" => DeviceNotEnclosed: Invalid, affects [Power];
        /// A sensor with the scope `host` measures only a part of the host. It is one of the
        /// processor's energy counters (RAPL), but not `psys`, which covers the whole platform. Or
        /// it measures a rail, and the rails of the counted sensors do not supply the whole board.
        /// The results then say "part of the host".
        "part-measured" => PartMeasured: Warning, affects [Power];
        /// The sensor also measures a device outside the target. The energy above idle stays valid,
        /// unless another run used that device at the same time.
        "sensor-shared" => SensorShared: Invalid, affects [Power, UnsharedSensors];
        /// The sensor measures a whole host, which had the finding `other-load` or used `polling`.
        /// The power metrics stay valid, but the energy cannot be assigned to the inferences.
        "host-power-shared" => HostPowerShared: Invalid, affects [OwnEnergy];
        /// The sensor measures only a stick, but the host does some of the multiply-adds. So there
        /// is no `tops_per_w`.
        "work-not-enclosed" => WorkNotEnclosed: Warning, affects [MeasuredWork];
        /// The sensor's readings [did not rise](method.md) when its device worked, or they rose
        /// when another device of the pool worked.
        "no-power-rise" => NoPowerRise: Invalid, affects [Power];
        /// No reading showed power that flows to the device. It is invalid if that is true of the
        /// timed phase, and a warning if it is true only of the idle phases.
        "no-power" => NoPower: Either, affects [Power];
    }
    topic "Readings" {
        /// During the pass, a sensor was missing, failed, or gave unreadable data. Or its agent
        /// restarted, or was still unreachable 10 s after the pass.
        "sensor-failed" => SensorFailed: Invalid, affects [Power];
        /// wattrig cannot read the sensor's chip, because a kernel driver is using it.
        "bus-held" => BusHeld: Invalid, affects [Power];
        /// The sensor reset itself, which left a gap in the readings.
        "sensor-reset" => SensorReset: Warning, affects [Power];
        /// The current flowed from the device to its supply.
        "sensor-reversed" => SensorReversed: Invalid, affects [Power];
        /// Up to 1% of the readings (or up to 3) were [implausible](method.md). They count as gaps.
        "readings-discarded" => ReadingsDiscarded: Warning, affects [Power];
        /// Over 3 readings, and over 1% of all, were implausible. Or the readings stopped changing.
        "sensor-implausible" => SensorImplausible: Invalid, affects [Power];
        /// A stick seemed to draw more than a USB port gives, or far less than it needs. The
        /// sensor's key `shunt` is probably wrong.
        "power-impossible" => PowerImpossible: Invalid, affects [Power];
        /// In some phase, a graphics card's energy counter and its power gauge differed by more
        /// than 15% of the higher value, plus a margin for the gauge's noise.
        "sensor-disagrees" => SensorDisagrees: Invalid, affects [Power];
        /// The current reached the top of the sensor's range.
        "sensor-clipped" => SensorClipped: Invalid, affects [Power];
        /// Short peaks of the current may have been cut off. A peak exceeded 90% of the sensor's
        /// range. Or the sensor gives only averages, and one exceeded 75% of the range (20% for an
        /// INA219 with a range under 1.5 A, if its `averaging` also averaged the voltage, which
        /// only earlier releases did).
        "sensor-near-top" => SensorNearTop: Invalid, affects [Power];
        /// The power had not stopped falling by the middle of an idle phase.
        "idle-unsettled" => IdleUnsettled: Invalid, affects [IdlePower];
        /// The run's records have no idle phase.
        "no-idle" => NoIdle: Warning, affects [IdlePower];
        /// Under load, the supply fell below 95% of its idle voltage, or a 5 V supply below 4.65 V.
        "supply-sag" => SupplySag: Warning, affects [PerformancePass];
        /// The sensor's measurements are synchronised with the device's calls, so they always miss
        /// the same part of each call. The uncertainty is widened for that missed part.
        "load-locked" => LoadLocked: Warning, affects [Power];
        /// Over 1% of the sensor's readings were lost, as the power agent fetched them too late.
        "conversions-missed" => ConversionsMissed: Warning, affects [Power];
        /// The power agent was unreachable, and its buffer (`buffer_readings`) overflowed.
        "readings-lost" => ReadingsLost: Warning, affects [Power];
        /// Readings are missing for over 2% of a phase. Over 10% is invalid. A gap in an idle phase
        /// affects only the metrics that need the idle power.
        "power-gap" => PowerGap: Either, affects [Power];
        /// The timed phase or an idle phase was shorter than 10 readings. A short idle phase
        /// affects only the metrics that need the idle power.
        "phase-too-short" => PhaseTooShort: Invalid, affects [Power];
        /// A reading was outside the sensor key `power_range`, in which you declare what the
        /// hardware can draw. So uncertainty and bounds ignore that key.
        "power-range-wrong" => PowerRangeWrong: Warning, affects [Power];
        /// The uncertainty and the bounds rely on an assumption that no datasheet or measurement
        /// confirms. The message states the assumption.
        "bound-assumed" => BoundAssumed: Warning, affects [Power];
    }
    topic "Clocks" {
        /// A host answered no clock probe, or its clock jumped. The power is void only if that host
        /// has one of the counted sensors.
        "clock-unaligned" => ClockUnaligned: Invalid, affects [Clocks, Power];
        /// A host stopped answering clock probes, so the bound on its alignment is wider.
        "probes-lost" => ProbesLost: Warning, affects [Clocks];
    }
    topic "Accuracy" {
        /// wattrig cannot report an accuracy, or cannot fill MLPerf's accuracy log. This is a
        /// warning for random weights, random inputs or a simulated stick. It is invalid if a
        /// detector's data has no annotated object in any image.
        "no-accuracy" => NoAccuracy: Either, affects [Answers];
        /// A simulated stick gives no answers. Its accuracy comes from the device in `answers_from`.
        "answers-borrowed" => AnswersBorrowed: Warning, affects [Answers], in every run;
        /// The answers came from devices of several kinds, or different `command` programs.
        "accuracy-blended" => AccuracyBlended: Warning, affects [Answers];
        /// Some samples got no answer, or an answer that cannot be read. For example, a classifier's
        /// scores were not numbers.
        "answers-missing" => AnswersMissing: Invalid, affects [Answers];
        /// The score may be no better than guessing. The low end of its 95% interval is at most 5%
        /// for mAP, 2 for BLEU, or for top-1 the larger of 5% and the top-1 of random guesses. The
        /// message [names a likely cause](data.md).
        "accuracy-near-chance" => AccuracyNearChance: Warning, affects [Answers], in every run;
        /// No key or file specified some step of the preprocessing, or the default label offset was
        /// wrong. So wattrig [made a preprocessing search](data.md). The finding lists what was
        /// tried, and the keys that set the chosen preprocessing without a search.
        "preprocess-chosen" => PreprocessChosen: Warning, affects [Answers];
        /// The keys, the catalogue or the model specified the preprocessing, and wattrig used it.
        /// But another preprocessing did clearly better.
        "preprocess-disputed" => PreprocessDisputed: Warning, affects [Answers];
        /// The target and the reference device agree on under 90% of the samples, even at the top
        /// of the 95% interval of the metric `agreement`.
        "answers-disagree" => AnswersDisagree: Warning, affects [Answers], in every run;
        /// Some outputs of the model differ from the data's expected values by more than the keys
        /// `absolute_tolerance` and `relative_tolerance` allow. The cell is invalid, but no metric
        /// is void.
        "results-wrong" => ResultsWrong: Invalid, affects [], in every run;
        /// An object in the ground truth has the id 0. pycocotools, the usual tool for mAP, never
        /// counts such an object as detected. wattrig does the same, so that the two agree.
        "annotation-zero" => AnnotationZero: Warning, affects [Answers];
    }
    topic "Imported runs" {
        /// An MLPerf log, or an MLPerf Tiny run on an audio stream, gives no number of samples.
        "no-sample-count" => NoSampleCount: Warning, affects [SampleCount];
        /// An MLPerf run of a language model is scored in tokens, but its log gives no token rate.
        "no-token-count" => NoTokenCount: Warning, affects [TokenCount, Verdict];
        /// LoadGen assumed a fixed number of tokens for each sample, as it does for GPT-J.
        "tokens-inferred" => TokensInferred: Warning, affects [TokenCount, Verdict];
        /// In a run of EEMBC's EnergyRunner or of MLPerf Tiny (benchmarks for microcontrollers), a
        /// timed phase has under 10 s or under 10 inferences. Their rules reject such a score.
        "window-too-short" => WindowTooShort: Warning, affects [PerformancePass];
        /// The imported files may be unreliable. An import of MLPerf Tiny lacks the five runs
        /// that its rules require. Or MLPerf's power log `spl.txt` is from a run made only to find
        /// the meter's range, has rows over 2.5 s apart, has negative or zero powers that were
        /// left out, or repeats a timestamp in over 2% of its rows.
        "source-doubtful" => SourceDoubtful: Warning, affects [PerformancePass];
        /// The energy that wattrig computes for an EnergyRunner or MLPerf Tiny run differs by over
        /// 0.2% from the value in that run's `results.txt`.
        "source-disagrees" => SourceDisagrees: Warning, affects [OwnEnergy];
    }
}
