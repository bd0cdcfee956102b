//! Checks, before a run starts, that its samples and its analysis will fit in memory.

use wattrig_loadgen::{Mode, Plan, Scenario};
use wattrig_proto::limits::MAX_MESSAGE_BYTES;
use wattrig_proto::v1;
use wattrig_types::{ByteSize, Fault};

use crate::lab::Target;
use crate::plan::variant::Variants;
use crate::study::params::{Delivery, Params};
use crate::study::{LoadgenSettings, loadgen_rate_key, params};

/// The memory that a loaded sample takes in addition to its tensors.
const SAMPLE_OVERHEAD_BYTES: u64 = 256;
/// The memory that the analysis takes for each timed sample. It includes the temporary files,
/// because they may be in memory too.
const ANALYSIS_BYTES_PER_SAMPLE: f64 = 80.0;

pub(crate) struct MemoryCheck<'a> {
    pub params: &'a Params,
    pub loadgen: &'a LoadgenSettings,
    pub target: &'a Target,
    /// The formats of the model that the devices run. Each format needs its own copy of a sample.
    pub variants: &'a Variants,
}

/// A memory or a cache that must hold all the loaded samples.
struct SampleStore {
    bytes: u64,       // The store's capacity. 0 means that it is not known.
    model_bytes: u64, // The space that the model's files take in the same store.
    description: String,
    /// Text to add to the help, if there is a remedy other than loading fewer samples.
    extra_help: &'static str,
}

impl MemoryCheck<'_> {
    pub fn check(&self, mode: Mode, plan: &Plan) -> Result<(), Fault> {
        let sizes = self.variants.all.iter().map(|variant| variant.data().sample_bytes as u64);
        let sample_bytes = sizes.sum();
        self.check_batch(sample_bytes)?;
        let controller_bytes = v1::HostInfo::memory_available_here();
        // With `Inline`, each query carries its samples. With `Preloaded`, the agents hold them.
        let stores = match self.params.delivery {
            Delivery::Inline => vec![SampleStore {
                bytes: controller_bytes,
                model_bytes: 0,
                description: "the controller's free memory".into(),
                extra_help: "",
            }],
            Delivery::Preloaded => self.stores_on_agents(),
        };
        let known_stores = stores.iter().filter(|store| store.bytes > 0);
        if let Some(smallest) = known_stores.min_by_key(|store| store.bytes) {
            self.check_store(plan, sample_bytes + SAMPLE_OVERHEAD_BYTES, smallest)?;
        }
        if mode == Mode::Performance && controller_bytes > 0 {
            self.check_analysis(plan, controller_bytes)?;
        }
        Ok(())
    }

    /// A batch is limited to the size of one network message. A worker gets the batch as one
    /// tensor, and with `delivery=inline` the batch also travels as one message.
    fn check_batch(&self, sample_bytes: u64) -> Result<(), Fault> {
        let batch = self.params.batch as u64;
        let limit = ByteSize(MAX_MESSAGE_BYTES as u64);
        let max_batch = (limit.0 / (sample_bytes + SAMPLE_OVERHEAD_BYTES)).max(1);
        if batch <= max_batch {
            return Ok(());
        }
        let size = ByteSize(batch * sample_bytes);
        let message = format!("a `batch` of {batch} needs {size}, but must be under {limit}");
        Err(Fault::new(message, format!("lower it to {max_batch} or fewer")))
    }

    fn stores_on_agents(&self) -> Vec<SampleStore> {
        let files = self.variants.all.iter().flat_map(|variant| &variant.files);
        let model_bytes = files.map(|(_, file)| file.len() as u64).sum();
        let mut stores = Vec::new();
        for device in &self.target.devices {
            let host = &device.host.name;
            stores.push(SampleStore {
                bytes: self.target.free_memory[host],
                model_bytes,
                description: format!("the free memory of the host `{host}`"),
                extra_help: "",
            });
            stores.push(SampleStore {
                bytes: device.cache_bytes,
                model_bytes,
                description: format!("the cache of the agent on `{host}`"),
                extra_help: ", or raise that agent's `cache_size`",
            });
        }
        stores
    }

    fn check_store(&self, plan: &Plan, bytes_each: u64, store: &SampleStore) -> Result<(), Fault> {
        let SampleStore { bytes, model_bytes, description, extra_help } = store;
        let count = plan.samples_loaded() as u64;
        let max_count = bytes.saturating_sub(*model_bytes) / bytes_each;
        if count <= max_count {
            return Ok(());
        }
        // LoadGen's setting for the number of loaded samples, if given, overrides the study key.
        let key = match plan.settings().performance_sample_count {
            Some(_) => self.loadgen.key_or_line_of("performance_sample_count_override"),
            None => "`performance_samples`".into(),
        };
        let help = match max_count {
            0 => format!("use a smaller model{extra_help}"),
            _ => format!("lower {key} to {max_count} or fewer{extra_help}"),
        };
        let needed = ByteSize(count * bytes_each + model_bytes);
        let available = ByteSize(*bytes);
        let message = format!(
            "{count} samples loaded at once need {needed}, and {description} is {available}"
        );
        Err(Fault::new(message, help))
    }

    /// A run keeps only its unanswered queries in memory, but the analysis keeps every query.
    fn check_analysis(&self, plan: &Plan, available_bytes: u64) -> Result<(), Fault> {
        let settings = plan.settings();
        let mut queries = settings.least_queries() as f64;
        // `target_qps` is only a peak search's first rate. If it is too high, it is soon lowered.
        if let Scenario::Server { target_qps, .. } = settings.scenario
            && self.params.mode != params::Mode::Peak
        {
            queries = queries.max(target_qps * settings.min_duration.as_secs_f64());
        }
        let limit = if settings.max_query_count > 0 { settings.max_query_count } else { u64::MAX };
        let samples = queries.min(limit as f64) * settings.samples_per_query() as f64;
        let needed_bytes = samples * ANALYSIS_BYTES_PER_SAMPLE;
        // This estimate does not apply with `issue_unique`, where the run sends no sample twice.
        if settings.issue_unique || needed_bytes <= available_bytes as f64 {
            return Ok(());
        }
        let bytes_for_min_count = settings.min_query_count as f64 * ANALYSIS_BYTES_PER_SAMPLE;
        let setting_to_lower = match settings.scenario {
            _ if bytes_for_min_count > available_bytes as f64 => "min_query_count",
            Scenario::Server { .. } | Scenario::Offline { .. } => {
                loadgen_rate_key(self.params.scenario)
            }
            _ => "multi_stream_samples_per_query",
        };
        let needed = ByteSize(needed_bytes as u64);
        let available = ByteSize(available_bytes);
        let message = format!(
            "the run would time {samples:.0} samples, whose analysis needs about {needed}, and the controller's free memory is {available}"
        );
        let help = format!("lower {}", self.loadgen.key_or_line_of(setting_to_lower));
        Err(Fault::new(message, help))
    }
}
