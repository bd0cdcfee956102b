//! The `wattrig` executable, used as people use it.

mod accuracy;
mod alignment;
mod bad_input;
mod demo;
mod exact_mode;
mod examples;
mod faults;
mod mlperf_logs;
mod needs_root;
mod peak;
mod protocol;
mod real_models;
mod scenarios;
mod support;
