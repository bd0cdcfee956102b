//! A cell's study keys. `docs/configuration.md` describes each.

mod keys;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Serialize, Serializer};
use wattrig_loadgen::{Config, ConfigError, ScenarioName};
use wattrig_records::{self, Origin};
use wattrig_types::number::ungrouped;
use wattrig_types::text::one_of;
use wattrig_types::{CoralClock, DeviceKind, Fault, Setup, TimeSpan};
use wattrig_workload::keys::values::{choice, lossily, number};
use wattrig_workload::keys::{DataKeys, DataSettings, MAX_SAMPLES, STEP_KEYS};

pub(crate) use keys::{is_path_key, loadgen_key};

/// `None` is a key that was not given, and has no default that suits every cell.
#[derive(Clone, Debug, Serialize)]
pub struct Params {
    pub device: Vec<String>,
    pub(crate) scenario: ScenarioName,
    pub(crate) mode: Mode,
    pub(crate) duration: TimeSpan,
    pub(crate) repeats: usize,
    pub(crate) cooldown: TimeSpan,
    #[serde(serialize_with = "lossily")]
    pub(crate) data: Option<PathBuf>,
    pub(crate) samples: Option<usize>,
    pub(crate) performance_samples: usize,
    pub(crate) delivery: Delivery,
    pub(crate) polling: bool,
    #[serde(flatten)]
    pub(crate) setup: Setup,
    pub(crate) multiply_adds: Option<u64>,
    pub(crate) samples_per_query: Option<usize>,
    pub(crate) target_qps: Option<f64>,
    pub(crate) latency_bound: Option<TimeSpan>,
    #[serde(flatten)]
    pub(crate) data_keys: DataKeys,
    pub(crate) subsets: Option<usize>,
    pub(crate) answers_from: Option<String>,
    pub(crate) reference: Option<String>,
    #[serde(serialize_with = "as_text")]
    pub(crate) seed: u64,
    pub(crate) warmup: TimeSpan,
    pub(crate) idle: TimeSpan,
    pub(crate) timeout: TimeSpan,
    pub(crate) retries: usize,
    pub(crate) recovery: TimeSpan,
    pub(crate) preset: Option<&'static str>,
    pub(crate) mlperf_model: Option<String>,
    #[serde(serialize_with = "lossily")]
    pub(crate) user_conf: Option<PathBuf>,
    #[serde(serialize_with = "lossily")]
    pub(crate) audit_config: Option<PathBuf>,
    /// The `files.KIND` keys.
    #[serde(skip)]
    pub(crate) files: BTreeMap<String, PathBuf>,
    /// The `loadgen.NAME` keys.
    #[serde(skip)]
    pub(crate) loadgen: Config,
    /// The keys that were set. Only those beat a preset or a `user.conf`.
    #[serde(skip)]
    pub(super) given: BTreeSet<String>,
    /// Where the model's own values for the other keys came from.
    #[serde(skip)]
    pub(crate) defaults_origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    Performance,
    Accuracy,
    Both,
    Peak,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Delivery {
    Preloaded,
    Inline,
}

const MODES: [(&str, Mode); 4] = [
    ("performance", Mode::Performance),
    ("accuracy", Mode::Accuracy),
    ("both", Mode::Both),
    ("peak", Mode::Peak),
];
const DELIVERIES: [(&str, Delivery); 2] =
    [("preloaded", Delivery::Preloaded), ("inline", Delivery::Inline)];
const CLOCKS: [(&str, CoralClock); 2] = [("std", CoralClock::Std), ("max", CoralClock::Max)];
pub(crate) const FILES_PREFIX: &str = "files.";
const PRESET: &str = "mlperf-v6.1";
const LOADGEN_PREFIX: &str = "loadgen.";

const MAX_RETRIES: usize = 100;
const MAX_SUBSETS: usize = 1000;
/// JSON readers round whole numbers not far above this.
const MAX_MULTIPLY_ADDS: u64 = 1_000_000_000_000_000;
/// The least time for which the devices are kept busy on each side of the first idle phase.
pub(crate) const PULSE: Duration = Duration::from_millis(250);
pub(crate) const RATES: RangeInclusive<f64> = 0.001..=1e8;

impl Default for Params {
    fn default() -> Self {
        let seconds = |count| TimeSpan(Duration::from_secs(count));
        Self {
            device: Vec::new(),
            scenario: ScenarioName::SingleStream,
            mode: Mode::Performance,
            duration: seconds(10),
            repeats: 1,
            cooldown: seconds(0),
            data: None,
            samples: None,
            performance_samples: 1024,
            delivery: Delivery::Preloaded,
            polling: false,
            setup: Setup::default(),
            multiply_adds: None,
            samples_per_query: None,
            target_qps: None,
            latency_bound: None,
            data_keys: DataKeys::default(),
            subsets: None,
            answers_from: None,
            reference: None,
            seed: 0,
            warmup: seconds(1),
            idle: seconds(2),
            timeout: seconds(60),
            retries: 2,
            recovery: seconds(60),
            preset: None,
            mlperf_model: None,
            user_conf: None,
            audit_config: None,
            files: BTreeMap::new(),
            loadgen: Config::default(),
            given: BTreeSet::new(),
            defaults_origin: Origin::Model,
        }
    }
}

impl Params {
    /// The defaults, but for these keys.
    pub fn of(keys: &[(&str, &str)]) -> Result<Self, Fault> {
        let mut params = Self::default();
        keys.iter().try_for_each(|(key, value)| params.set(key, value)).map(|()| params)
    }

    pub fn set(&mut self, key: &str, value: &str) -> Result<(), Fault> {
        let (key, value) = (key.trim(), value.trim());
        match self.assign(key, value) {
            Ok(true) => {
                self.given.insert(key.into());
                Ok(())
            }
            Ok(false) => Err(Fault::new(format!("there is no key `{key}`"), Self::advice_on(key))),
            Err(help) => Err(Fault::new(format!("`{key}` cannot be `{value}`"), help)),
        }
    }

    pub(crate) fn is_given(&self, key: &str) -> bool {
        self.given.contains(key)
    }

    pub(crate) fn data_settings(&self) -> DataSettings<'_> {
        DataSettings {
            folder: self.data.as_deref(),
            random_samples: self.samples,
            seed: self.seed,
            keys: &self.data_keys,
            given: &self.given,
            defaults_origin: self.defaults_origin,
        }
    }

    /// Takes a model's own values for the keys that were not given. A preset that was given
    /// replaces all of the model's steps.
    pub(crate) fn default_to(&mut self, defaults: &[(String, String)]) -> Result<(), Fault> {
        let allowed = [Self::MODEL_KEYS.as_slice(), &STEP_KEYS].concat();
        for (key, value) in defaults {
            if !allowed.contains(&key.as_str()) {
                return Err(Fault::new(
                    format!("a model cannot set `{key}`"),
                    one_of(key, allowed),
                ));
            }
            Self::default().set(key, value)?;
            let is_replaced = match key.as_str() {
                "image_size" => self.is_given("shape"),
                "shape" => self.is_given("image_size"),
                key => STEP_KEYS.contains(&key) && self.is_given("preprocess"),
            };
            if !self.is_given(key) && !is_replaced {
                self.assign(key, value).expect("it was checked");
            }
        }
        Ok(())
    }

    /// Beside those of the target: the devices that answer for it, or that it is held against.
    pub(crate) fn helpers(&self) -> impl Iterator<Item = &String> {
        self.answers_from.iter().chain(&self.reference)
    }

    /// False if there is no such key.
    fn assign(&mut self, key: &str, value: &str) -> Result<bool, String> {
        let count = |most| number(value, 1..=most);
        let span = || value.parse::<TimeSpan>();
        let some_time = || match span()? {
            TimeSpan(Duration::ZERO) => Err("give a time of more than 0".to_owned()),
            span => Ok(span),
        };
        let file = || (!value.is_empty()).then(|| value.into());
        match key {
            "device" => self.device = value.split(',').map(|name| name.trim().into()).collect(),
            "scenario" => {
                let names: Vec<_> =
                    ScenarioName::all().map(|name| (name.to_string(), name)).collect();
                self.scenario = choice(value, &names)?;
            }
            "mode" => self.mode = choice(value, &MODES)?,
            "duration" => self.duration = span()?,
            "repeats" => self.repeats = count(10_000)?,
            "cooldown" => self.cooldown = span()?,
            "data" => self.data = Some(value.into()),
            "samples" => self.samples = Some(count(MAX_SAMPLES)?),
            "performance_samples" => self.performance_samples = count(MAX_SAMPLES)?,
            "delivery" => self.delivery = choice(value, &DELIVERIES)?,
            // LoadGen's own booleans take these too.
            "polling" if matches!(value, "0" | "1") => self.polling = value == "1",
            "polling" => self.polling = choice(value, &[("true", true), ("false", false)])?,
            "batch" => self.setup.batch = count(Setup::MAX_BATCH)?,
            "in_flight" => self.setup.in_flight = count(Setup::MAX_IN_FLIGHT)?,
            "threads" => self.setup.threads = count(Setup::MAX_THREADS)?,
            "clock" => self.setup.clock = Some(choice(value, &CLOCKS)?),
            "multiply_adds" => {
                self.multiply_adds = Some(number(&ungrouped(value), 1..=MAX_MULTIPLY_ADDS)?)
            }
            "samples_per_query" => self.samples_per_query = Some(count(MAX_SAMPLES)?),
            "target_qps" => self.target_qps = Some(number(value, RATES)?),
            "latency_bound" => self.latency_bound = Some(some_time()?),
            "subsets" => self.subsets = Some(number(value, 2..=MAX_SUBSETS)?),
            "answers_from" | "reference" if value.is_empty() || value.contains(',') => {
                return Err("name one device, such as tflite".into());
            }
            "answers_from" => self.answers_from = Some(value.into()),
            "reference" => self.reference = Some(value.into()),
            "seed" => self.seed = number(value, 0..=u64::MAX)?,
            "warmup" => self.warmup = span()?,
            "idle" => self.idle = some_time()?,
            "timeout" => self.timeout = some_time()?,
            "retries" => self.retries = number(value, 0..=MAX_RETRIES)?,
            "recovery" => self.recovery = span()?,
            "preset" if value == PRESET => self.preset = Some(PRESET),
            "preset" => return Err(one_of(value, [PRESET])),
            "mlperf_model" if value.is_empty() || value == "*" => {
                return Err("give a name, such as resnet50".into());
            }
            "mlperf_model" => self.mlperf_model = Some(value.into()),
            "user_conf" => self.user_conf = Some(file().ok_or("give the name of a file")?),
            "audit_config" => self.audit_config = file(),
            _ if key.starts_with(FILES_PREFIX) => {
                let kind: DeviceKind = key[FILES_PREFIX.len()..].parse()?;
                self.files.insert(kind.to_string(), file().ok_or("give the name of a file")?);
            }
            _ => match key.strip_prefix(LOADGEN_PREFIX).map(|name| self.loadgen.set(name, value)) {
                None => return self.data_keys.assign(key, value),
                Some(Err(ConfigError::UnknownName)) => return Ok(false),
                Some(set) => set.map_err(|error| error.to_string())?,
            },
        }
        Ok(true)
    }

    pub(crate) fn record(&self) -> wattrig_records::Params {
        let Ok(serde_json::Value::Object(mut keys)) = serde_json::to_value(self) else {
            unreachable!("a struct of plain values becomes an object")
        };
        keys.extend(
            self.loadgen.given().map(|(name, value)| (loadgen_key(name), serde_json::json!(value))),
        );
        let file = |(kind, path): (&String, &PathBuf)| {
            (format!("{FILES_PREFIX}{kind}"), path.to_string_lossy().into())
        };
        keys.extend(self.files.iter().map(file));
        keys
    }
}

fn as_text<S: Serializer>(seed: &u64, output: S) -> Result<S::Ok, S::Error> {
    output.collect_str(seed)
}
