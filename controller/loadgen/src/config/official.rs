//! The official settings of MLPerf Inference v6.1, as in LoadGen 6.0.17 (versioned separately).

use super::{Config, ScenarioName, Value};

const SEEDS: [(&str, u64); 3] = [
    ("qsl_rng_seed", 2_085_463_073_848_966_840), // Orders the loaded samples.
    ("sample_index_rng_seed", 2_747_215_439_041_700_203), // Chooses the samples of each query.
    ("schedule_rng_seed", 16_159_082_839_903_944_936), // Chooses the times of Server's queries.
];

/// A model's own values. 0 means that MLPerf has no such value for this model.
#[derive(Clone, Copy, Default)]
struct Model {
    name: &'static str,
    loaded: u64,          // The number of samples that are in memory at one time.
    bound_ms: u64,        // The Server scenario's latency bound.
    offline_samples: u64, // The minimum number of samples in the Offline scenario.
}

const fn model(name: &'static str, loaded: u64, bound_ms: u64, offline_samples: u64) -> Model {
    Model { name, loaded, bound_ms, offline_samples }
}

/// The models that generate text, which are scored per token, are not listed.
const MODELS: [Model; 14] = [
    model("3d-unet", 0, 0, 43),
    model("bert", 10_833, 130, 10_833),
    model("dlrm", 204_800, 60, 0),
    model("dlrm-v2", 204_800, 60, 24_576),
    model("dlrm-v3", 0, 80, 0),
    model("pointpainting", 1024, 0, 0),
    model("resnet50", 1024, 15, 24_576),
    model("retinanet", 64, 100, 24_576),
    model("rgat", 788_379, 0, 788_379),
    model("rnnt", 2513, 1000, 2513),
    model("ssd-mobilenet", 256, 0, 0),
    model("stable-diffusion-xl", 5000, 20_000, 5000),
    model("wan-2.2-t2v-a14b", 248, 0, 248),
    model("yolo", 64, 0, 0),
];

impl Config {
    /// The names of the models for which [`Self::apply_official`] has specific values.
    pub fn official_models() -> impl Iterator<Item = &'static str> {
        MODELS.iter().map(|model| model.name)
    }

    /// Applies MLPerf v6.1's settings for `model` and for the scenario that is already set. LoadGen
    /// does the same before it reads a `user.conf`.
    pub fn apply_official(&mut self, model: &str) {
        let official = MODELS.into_iter().find(|known| known.name == model).unwrap_or_default();
        self.0.extend(SEEDS.map(|(name, seed)| (name, Value::Seed(seed))));
        self.0.insert("min_duration_ms", Value::Whole(600_000));
        if official.loaded > 0 {
            self.0.insert("performance_sample_count_override", Value::Whole(official.loaded));
        }
        if matches!(model, "3d-unet" | "rgat") {
            // This setting sends all samples equally often.
            self.0.insert("sample_concatenate_permutation", Value::Flag(true));
        }
        match self.scenario() {
            ScenarioName::SingleStream => {
                // Multiply by 0.01 as LoadGen does, because 99.9 * 0.01 is not exactly 0.999.
                let share = if model == "pointpainting" { 99.9 } else { 90.0 } * 0.01;
                self.0.insert("single_stream_target_latency_percentile", Value::Real(share));
                self.0.insert("single_stream_expected_latency_ns", Value::Real(10e6));
            }
            ScenarioName::MultiStream => {
                let expected_ms = if model == "retinanet" { 528.0 } else { 80.0 };
                self.0.insert("multi_stream_expected_latency_ns", Value::Real(expected_ms * 1e6));
                // With fewer queries, early stopping gives no estimate of the 99th percentile.
                self.0.insert("min_query_count", Value::Whole(662));
            }
            ScenarioName::Server => {
                let bound_ms = if official.bound_ms > 0 { official.bound_ms } else { 10 };
                self.0.insert("server_target_latency_ns", Value::Whole(bound_ms * 1_000_000));
            }
            ScenarioName::Offline if official.offline_samples > 0 => {
                self.0.insert("min_query_count", Value::Whole(official.offline_samples));
            }
            ScenarioName::Offline | ScenarioName::PeriodicMultiStream => {}
        }
    }
}
