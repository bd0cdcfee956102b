//! Whether a run fits in memory, found out before it starts.

use wattrig_loadgen::{Mode, Plan, Scenario};
use wattrig_proto::limits::MESSAGE_BYTES;
use wattrig_proto::v1;
use wattrig_types::{ByteSize, Fault};

use crate::lab::{Device, Target};
use crate::plan::variant::Variants;
use crate::study::params::{Delivery, Params};
use crate::study::{LoadgenSettings, params, rate_setting};

/// What holding a sample takes beside its tensors.
const SAMPLE_OVERHEAD_BYTES: u64 = 256;
/// What the analysis takes for each timed sample, with its temporary files, which may be in memory.
const ROW_BYTES: f64 = 80.0;

pub(crate) struct MemoryCheck<'a> {
    pub params: &'a Params,
    pub loadgen_settings: &'a LoadgenSettings,
    pub target: &'a Target,
    pub variants: &'a Variants,
}

/// Somewhere that must hold the loaded samples.
struct Space {
    bytes: u64,
    name: String,
    /// A way out, other than loading fewer.
    or: &'static str,
}

impl MemoryCheck<'_> {
    pub fn check(&self, mode: Mode, plan: &Plan) -> Result<(), Fault> {
        let variants = || self.variants.all.iter();
        let sample_bytes: usize = variants().map(|variant| variant.data().sample_bytes).sum();
        let model_bytes: usize =
            variants().flat_map(|variant| &variant.files).map(|(_, file)| file.len()).sum();
        self.check_batch(sample_bytes as u64)?;
        let here = v1::HostInfo::memory_available_here();
        let (spaces, model_bytes) = match self.params.delivery {
            Delivery::Inline => (
                vec![Space { bytes: here, name: "the controller's free memory".into(), or: "" }],
                0,
            ),
            Delivery::Preloaded => (self.spaces_on_agents(), model_bytes as u64),
        };
        // A size of 0 is not known.
        if let Some(tightest) =
            spaces.iter().filter(|space| space.bytes > 0).min_by_key(|space| space.bytes)
        {
            self.check_samples(
                plan,
                sample_bytes as u64 + SAMPLE_OVERHEAD_BYTES,
                model_bytes,
                tightest,
            )?;
        }
        if mode == Mode::Performance && here > 0 { self.check_rows(plan, here) } else { Ok(()) }
    }

    /// A batch is one tensor in a worker, and inline it is one message.
    fn check_batch(&self, sample_bytes: u64) -> Result<(), Fault> {
        let batch = self.params.setup.batch as u64;
        let most = (MESSAGE_BYTES as u64 / (sample_bytes + SAMPLE_OVERHEAD_BYTES)).max(1);
        if batch <= most {
            return Ok(());
        }
        let (size, limit) = (ByteSize(batch * sample_bytes), ByteSize(MESSAGE_BYTES as u64));
        Err(Fault::new(
            format!("a `batch` of {batch} is {size}, and must be under {limit}"),
            format!("lower it to {most} or fewer"),
        ))
    }

    fn spaces_on_agents(&self) -> Vec<Space> {
        let spaces = |device: &Device| {
            let (host, or) = (&device.host.name, ", or raise that agent's `cache_size`");
            [
                Space {
                    bytes: self.target.memory[host],
                    name: format!("the free memory of the host `{host}`"),
                    or: "",
                },
                Space {
                    bytes: device.cache_bytes,
                    name: format!("the cache of the agent on `{host}`"),
                    or,
                },
            ]
        };
        self.target.devices.iter().flat_map(spaces).collect()
    }

    fn check_samples(
        &self,
        plan: &Plan,
        each: u64,
        beside: u64,
        space: &Space,
    ) -> Result<(), Fault> {
        let (count, most) =
            (plan.samples_loaded() as u64, space.bytes.saturating_sub(beside) / each);
        if count <= most {
            return Ok(());
        }
        let key = match plan.settings().performance_sample_count {
            Some(_) => self.loadgen_settings.source_of("performance_sample_count_override"),
            None => "`performance_samples`".into(),
        };
        let (needed, Space { bytes, name, or }) = (ByteSize(count * each + beside), space);
        let way_out = match most {
            0 => "use a smaller model".into(),
            _ => format!("lower {key} to {most} or fewer"),
        };
        Err(Fault::new(
            format!(
                "{count} samples loaded at once need {needed}, and {name} is {}",
                ByteSize(*bytes)
            ),
            format!("{way_out}{or}"),
        ))
    }

    /// Queries are made as they are needed, but the analysis keeps something of each.
    fn check_rows(&self, plan: &Plan, room: u64) -> Result<(), Fault> {
        let settings = plan.settings();
        let by_rate = match settings.scenario {
            // A peak search only starts at that rate, and gives it up.
            Scenario::Server { target_qps, .. } if self.params.mode != params::Mode::Peak => {
                target_qps * settings.min_duration.as_secs_f64()
            }
            _ => 0.0,
        };
        let limit = if settings.max_query_count > 0 { settings.max_query_count } else { u64::MAX };
        let queries = by_rate.max(settings.least_queries() as f64).min(limit as f64);
        let samples = queries * settings.samples_per_query() as f64;
        if settings.issue_unique || samples * ROW_BYTES <= room as f64 {
            return Ok(());
        }
        let name = match settings.scenario {
            _ if settings.min_query_count as f64 * ROW_BYTES > room as f64 => "min_query_count",
            Scenario::Server { .. } | Scenario::Offline { .. } => {
                rate_setting(self.params.scenario)
            }
            _ => "multi_stream_samples_per_query",
        };
        let (needed, room) = (ByteSize((samples * ROW_BYTES) as u64), ByteSize(room));
        Err(Fault::new(
            format!(
                "the run would time {samples:.0} samples, whose analysis needs about {needed}, and the controller's free memory is {room}"
            ),
            format!("lower {}", self.loadgen_settings.source_of(name)),
        ))
    }
}
