//! Declares the study keys. `wattrig_workload` declares those that prepare and score the data.
//!
//! A key's comment is its meaning in `docs/study-keys.md`, so run `cargo xtask manual` after a
//! change. `if_unset` is that page's text for an unset key. The other attributes ([`KeySpec`]) say:
//! - `only_for`: which cells the key affects. `form`: whether its value is a list or a path.
//! - `model_default`: whether a model's manifest or catalogue entry may give the key a default.
//! - `on_resume`: whether the value may differ in a resumed study. By default it may not.
//! - `loadgen`: which LoadGen settings the key sets. `assign`: how a prefixed key is stored.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use wattrig_loadgen::ScenarioName::{MultiStream, Offline, PeriodicMultiStream, Server};
use wattrig_loadgen::{Config, Mode as Pass, ScenarioName};
use wattrig_records::Origin;
use wattrig_types::number::without_separators;
use wattrig_types::{CoralClock, Setup, TimeSpan};
use wattrig_workload::keys::values::{enum_value, file_path, named, number};
use wattrig_workload::keys::{DataKeys, MAX_SAMPLES, ModelDefault, ValueForm};

use super::spec::{KeySpec, OnResume, Scope};
use super::values::{self, Delivery, Mode, boolean, positive_time, seconds, single_device_name};

/// The rates that a cell may ask for, in queries or samples a second.
pub(crate) const ALLOWED_RATES: RangeInclusive<f64> = 0.001..=1e8;
/// This limit stays below 2^53 (about 9e15), above which JSON readers round whole numbers.
const MAX_MULTIPLY_ADDS: u64 = 1_000_000_000_000_000;
const NANOS_PER_MILLI: u128 = 1_000_000;

const DEVICES_WITH_SETTING: Scope = Scope::Devices { description: "devices that can change it" };
const ACCURACY_PASS: Scope = Scope::Cells {
    description: "`data` with a `mode` of accuracy or both",
    includes: |params, passes| params.data.is_some() && passes.contains(&Pass::Accuracy),
};

wattrig_workload::declare_keys! {
    /// The values of a cell's study keys. `None` means that the user did not set the key, and that
    /// no single default suits every cell.
    pub struct Params with KeySpec {
        #[serde(flatten)]
        pub(crate) data_keys: DataKeys = DataKeys::default(),
        /// The values of the `files.KIND` keys, by the kind of device.
        #[serde(skip)]
        pub(crate) files: BTreeMap<String, PathBuf> = BTreeMap::new(),
        /// The values of the `loadgen.NAME` keys.
        #[serde(skip)]
        pub(crate) loadgen: Config = Config::default(),
        /// The keys that the user set. Unlike defaults, they override a `preset` or a `user_conf`.
        #[serde(skip)]
        pub(crate) given: BTreeSet<String> = BTreeSet::new(),
        /// Where the model's defaults for keys came from: its manifest (`Model`), or the catalogue.
        #[serde(skip)]
        pub(crate) defaults_origin: Origin = Origin::Model,
    }

    topic "The device and the model" {
        /// The [device](devices.md) that runs the model. Several names with commas between them
        /// make a pool. The flag is `-d`.
        device: Vec<String> {
            default: Vec::new(),
            parse: |text| Ok(text.split(',').map(|name| name.trim().into()).collect()),
            if_unset: "the best one available", form: ValueForm::NameList,
        }
        /// The number of samples in one call of the runtime. Their tensor must be smaller than 256
        /// MiB. Unlike other settings, it is refused unless every device of a pool supports it.
        batch: usize {
            default: Setup::default().batch, parse: |text| number(text, 1..=Setup::MAX_BATCH),
            only_for: DEVICES_WITH_SETTING,
        }
        /// The number of batches that each device works on at the same time, up to 64.
        in_flight: usize {
            default: Setup::default().in_flight,
            parse: |text| number(text, 1..=Setup::MAX_IN_FLIGHT),
            only_for: DEVICES_WITH_SETTING,
        }
        /// The number of threads of a runtime that computes on the host's processor.
        threads: usize {
            default: Setup::default().threads, parse: |text| number(text, 1..=Setup::MAX_THREADS),
            only_for: DEVICES_WITH_SETTING,
        }
        /// The clock to request for a [Coral](devices.md): `std` (250 MHz) or `max` (500 MHz).
        clock: Option<CoralClock> {
            default: None, parse: |text| named(text, [CoralClock::Std, CoralClock::Max]).map(Some),
            if_unset: "the library's choice", only_for: DEVICES_WITH_SETTING,
        }
        /// The number of multiply-adds for one sample, from which the metric `tops` is computed.
        /// [`wattrig inspect`](commands.md) shows the number that wattrig counts.
        multiply_adds: Option<u64> {
            default: None, parse: |text| number(&without_separators(text), 1..=MAX_MULTIPLY_ADDS).map(Some),
            if_unset: "counted", model_default: ModelDefault::Allowed,
        }
    }
    prefixed { // Each declaration here stands for all keys that start with one prefix.
        /// The model's file for the devices of the kind `KIND`, such as `files.coral`. Use it for a
        /// [pool](devices.md) whose devices share no model format. If `[models.NAME]` in the study
        /// file has no key `file`, `sim:coral` uses `files.coral`, and `sim:ncs2` uses
        /// `files.ncs2`.
        "files." + KIND {
            assign: Params::set_model_file,
            only_for: Scope::Devices { description: "devices of that kind" },
            form: ValueForm::Path, on_resume: OnResume::ContentMustMatch,
        }
    }

    topic "The queries" {
        /// The [pattern of the queries](mlperf.md): `SingleStream`, `MultiStream`, `Server`,
        /// `Offline` or `PeriodicMultiStream`.
        scenario: ScenarioName {
            default: ScenarioName::SingleStream, parse: |text| named(text, ScenarioName::all()),
        }
        /// What is measured: `performance`, `accuracy` or `both`. The mode `peak` searches for
        /// [the highest load](mlperf.md) at which the verdict is VALID.
        mode: Mode {
            default: Mode::Performance, parse: enum_value,
            loadgen: |params, _| vec![("mode", params.loadgen_mode().into())],
        }
        /// The timed phase's minimum length. The phase goes on until it also has [enough
        /// queries](mlperf.md). The flag is `-t`.
        duration: TimeSpan {
            default: seconds(10), parse: str::parse,
            loadgen: |params, _| {
                let millis = params.duration.0.as_nanos().div_ceil(NANOS_PER_MILLI);
                vec![("min_duration_ms", millis.to_string())]
            },
        }
        /// The number of samples in each query.
        samples_per_query: Option<usize> {
            default: None, parse: |text| number(text, 1..=MAX_SAMPLES).map(Some),
            if_unset: "8",
            only_for: Scope::Cells {
                description: "MultiStream and PeriodicMultiStream",
                includes: |params, _| matches!(params.scenario, MultiStream | PeriodicMultiStream),
            },
            loadgen: |params, _| {
                let count = params.samples_per_query.unwrap_or_default();
                vec![("multi_stream_samples_per_query", count.to_string())]
            },
        }
        /// For Server, the queries per second. For Offline, the expected samples per second, which
        /// decide the number of samples in its one query. For PeriodicMultiStream, the tick rate.
        target_qps: Option<f64> {
            default: None, parse: |text| number(text, ALLOWED_RATES).map(Some),
            if_unset: "measured, or 20 for PeriodicMultiStream",
            only_for: Scope::Cells {
                description: "Server, Offline and PeriodicMultiStream",
                includes: |params, _| {
                    matches!(params.scenario, Server | Offline | PeriodicMultiStream)
                },
            },
            loadgen: |params, scenario| {
                vec![(loadgen_rate_key(scenario), params.target_qps.unwrap_or_default().to_string())]
            },
        }
        /// For the verdict VALID, at least 99% of the queries must have at most this latency.
        latency_bound: Option<TimeSpan> {
            default: None, parse: |text| positive_time(text).map(Some),
            if_unset: "100ms",
            only_for: Scope::Cells {
                description: "Server",
                includes: |params, _| params.scenario == Server,
            },
            loadgen: |params, _| {
                let bound = params.latency_bound.unwrap_or_default();
                vec![("server_target_latency_ns", bound.0.as_nanos().to_string())]
            },
        }
        /// With `preloaded`, the samples are sent to the device's host before the run. With
        /// `inline`, every query carries its tensors, and its latency includes their transfer.
        delivery: Delivery {
            default: Delivery::Preloaded, parse: enum_value,
        }
        /// With `true`, the controller, the agents and the workers [do not sleep](performance.md)
        /// while queries run. The overhead is lower, but each of these processes keeps a core busy.
        polling: bool {
            default: false, parse: boolean,
        }
    }

    topic "The accuracy pass" {
        /// Splits the data into this many [random parts](studies.md) (2 to 1000), and scores each.
        subsets: Option<usize> {
            default: None, parse: |text| number(text, 2..=1000).map(Some),
            only_for: ACCURACY_PASS,
        }
        /// A real device that runs the accuracy pass for simulated sticks, which compute nothing.
        answers_from: Option<String> {
            default: None, parse: |text| single_device_name(text).map(Some),
            only_for: ACCURACY_PASS,
        }
        /// A second, real device. The target's answers are [checked against its answers](data.md).
        reference: Option<String> {
            default: None, parse: |text| single_device_name(text).map(Some),
            only_for: ACCURACY_PASS,
        }
    }

    topic "The samples" {
        /// A [folder of samples](data.md). Without one, the inputs are random.
        data: Option<PathBuf> {
            default: None, parse: |text| Ok(Some(text.into())),
            form: ValueForm::Path, on_resume: OnResume::ContentMustMatch,
        }
        /// The number of random inputs.
        samples: Option<usize> {
            default: None, parse: |text| number(text, 1..=MAX_SAMPLES).map(Some),
            if_unset: "32",
            only_for: Scope::Cells {
                description: "runs without --data",
                includes: |params, _| params.data.is_none(),
            },
        }
        /// The number of samples in the workers' memory at once. The performance pass uses this
        /// many, from the start of the data. A number that does not fit in memory is refused.
        performance_samples: usize {
            default: 1024, parse: |text| number(text, 1..=MAX_SAMPLES),
            model_default: ModelDefault::Allowed,
        }
        /// The seed of LoadGen's random choices (of samples and of query times), of random inputs,
        /// of `subsets`, and of the order of a study's runs.
        #[serde(serialize_with = "values::serialize_as_text")]
        seed: u64 {
            default: 0, parse: |text| number(text, 0..=u64::MAX),
            loadgen: |params, _| {
                let names = ["qsl_rng_seed", "sample_index_rng_seed", "schedule_rng_seed"];
                names.map(|name| (name, params.seed.to_string())).into()
            },
        }
    }

    topic "The runs" {
        /// The number of runs of the cell. Only the first run has an accuracy pass.
        repeats: usize {
            default: 1, parse: |text| number(text, 1..=10_000),
            only_for: Scope::Cells {
                description: "performance", // Cells with a performance pass. Any cell accepts 1.
                includes: |params, _| params.repeats == 1 || params.mode != Mode::Accuracy,
            },
        }
        /// A pause with the devices closed. It comes before each run and each trial of a peak
        /// search, but not at the start of the study.
        cooldown: TimeSpan {
            default: seconds(0), parse: str::parse,
        }
        /// The minimum length of the warm-up. Each device also makes at least two calls in it.
        warmup: TimeSpan {
            default: seconds(1), parse: str::parse,
        }
        /// The length of each of the two idle phases, which give the idle power. One is before the
        /// timed phase, and one is after it. wattrig extends each to at least 15 readings of the
        /// slowest sensor. A target with no sensor has no idle phases.
        idle: TimeSpan {
            default: seconds(2), parse: positive_time,
        }
        /// The run fails if a device takes longer than this to answer. For loading a model, the
        /// limit is this time or 2 minutes, whichever is longer.
        timeout: TimeSpan {
            default: seconds(60), parse: positive_time,
        }
        /// How many times a run that fails is [retried](faults.md), up to 100.
        retries: usize {
            default: 2, parse: |text| number(text, 0..=100),
            on_resume: OnResume::MayChange,
        }
        /// How long wattrig waits for a disconnected host or device to return, before each attempt.
        recovery: TimeSpan {
            default: seconds(60), parse: str::parse,
            on_resume: OnResume::MayChange,
        }
    }

    topic "MLPerf" {
        /// `mlperf-v6.1` selects [MLPerf's official run lengths and seeds](mlperf.md).
        preset: Option<&'static str> {
            default: None, parse: |text| values::mlperf_preset(text).map(Some),
        }
        /// A LoadGen conf file. The cell gets MLPerf's official values, even without a `preset`,
        /// and the file overrides them. The flag is `--user-conf`.
        user_conf: Option<PathBuf> {
            default: None, parse: |text| file_path(text).map(Some),
            form: ValueForm::Path, on_resume: OnResume::ContentMustMatch,
        }
        /// A LoadGen conf file that overrides all other settings. An empty value means no file.
        audit_config: Option<PathBuf> {
            default: None, parse: |text| Ok(file_path(text).ok()),
            if_unset: "`wattrig bench` uses `./audit.config`, if it exists",
            form: ValueForm::Path, on_resume: OnResume::ContentMustMatch,
        }
        /// The name under which MLPerf's official values and `user_conf` list the model.
        mlperf_model: Option<String> {
            default: None, parse: |text| values::mlperf_model_name(text).map(Some),
            if_unset: "the model's name",
            only_for: Scope::Cells {
                description: "a `preset` or --user-conf",
                includes: |params, _| params.uses_official_values(),
            },
        }
    }
    prefixed {
        /// Sets one of [LoadGen's own settings](mlperf.md), such as `loadgen.min_query_count`. Any
        /// such key selects exact mode.
        "loadgen." + NAME {
            assign: Params::set_loadgen_setting,
            if_unset: "LoadGen's default",
        }
    }
}

/// Returns the name of the LoadGen setting that the key `target_qps` stands for.
pub(crate) fn loadgen_rate_key(scenario: ScenarioName) -> &'static str {
    match scenario {
        Offline => "offline_expected_qps",
        PeriodicMultiStream => "multi_stream_target_qps",
        _ => "server_target_qps",
    }
}
