//! The values of MLPerf Inference v6.1, which LoadGen 6.0.17 has built in.

use super::{Config, ScenarioName, Value};

const SEEDS: [(&str, u64); 3] = [
    ("qsl_rng_seed", 2_085_463_073_848_966_840),
    ("sample_index_rng_seed", 2_747_215_439_041_700_203),
    ("schedule_rng_seed", 16_159_082_839_903_944_936),
];

/// Each model's samples loaded, Server bound in milliseconds, and fewest samples in Offline. 0
/// leaves the general value. The models that are scored in tokens are left out.
const MODELS: [(&str, u64, u64, u64); 14] = [
    ("3d-unet", 0, 0, 43),
    ("bert", 10_833, 130, 10_833),
    ("dlrm", 204_800, 60, 0),
    ("dlrm-v2", 204_800, 60, 24_576),
    ("dlrm-v3", 0, 80, 0),
    ("pointpainting", 1024, 0, 0),
    ("resnet50", 1024, 15, 24_576),
    ("retinanet", 64, 100, 24_576),
    ("rgat", 788_379, 0, 788_379),
    ("rnnt", 2513, 1000, 2513),
    ("ssd-mobilenet", 256, 0, 0),
    ("stable-diffusion-xl", 5000, 20_000, 5000),
    ("wan-2.2-t2v-a14b", 248, 0, 248),
    ("yolo", 64, 0, 0),
];

impl Config {
    /// The models for which [`Self::apply_official`] has values of their own.
    pub fn official_models() -> impl Iterator<Item = &'static str> {
        MODELS.iter().map(|(name, ..)| *name)
    }

    /// Applies MLPerf v6.1's lengths and seeds for this scenario and `model`, as the original does
    /// before it reads a `user.conf`.
    pub fn apply_official(&mut self, model: &str) {
        let scenario = self.scenario();
        let (_, loaded, bound_ms, offline_samples) =
            MODELS.into_iter().find(|(name, ..)| *name == model).unwrap_or_default();
        self.0.extend(SEEDS.map(|(name, seed)| (name, Value::Seed(seed))));
        let mut set = |name, value| _ = self.0.insert(name, value);
        set("min_duration_ms", Value::Whole(600_000));
        if loaded > 0 {
            set("performance_sample_count_override", Value::Whole(loaded));
        }
        if matches!(model, "3d-unet" | "rgat") {
            set("sample_concatenate_permutation", Value::Flag(true));
        }
        match scenario {
            ScenarioName::SingleStream => {
                // In percent, and scaled as a conf file's is: the product is not quite 0.999.
                let percent = if model == "pointpainting" { 99.9 } else { 90.0 };
                set("single_stream_target_latency_percentile", Value::Real(percent * 0.01));
                set("single_stream_expected_latency_ns", Value::Real(10e6));
            }
            ScenarioName::MultiStream => {
                let expected_ms = if model == "retinanet" { 528.0 } else { 80.0 };
                set("multi_stream_expected_latency_ns", Value::Real(expected_ms * 1e6));
                set("min_query_count", Value::Whole(662));
            }
            ScenarioName::Server => {
                let bound_ms = if bound_ms > 0 { bound_ms } else { 10 };
                set("server_target_latency_ns", Value::Whole(bound_ms * 1_000_000));
            }
            ScenarioName::Offline if offline_samples > 0 => {
                set("min_query_count", Value::Whole(offline_samples));
            }
            ScenarioName::Offline | ScenarioName::PeriodicMultiStream => {}
        }
    }
}
