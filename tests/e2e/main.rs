//! The `wattrig` executable, used as people use it.

mod accuracy;
mod alignment;
mod bad_input;
mod coral;
mod demo;
mod exact_mode;
mod examples;
mod faults;
mod import;
mod inspect;
mod mlperf_logs;
mod ncs2;
mod needs_root;
mod outage;
mod peak;
mod pools;
mod protocol;
mod real_models;
mod scenarios;
mod sensors;
mod setups;
mod studies;
mod support;
#[cfg(feature = "tflitec")]
mod tflitec;
mod wiring;
mod workloads;
