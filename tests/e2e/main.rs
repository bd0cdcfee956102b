//! The `wattrig` executable, used as people use it.

mod accuracy;
mod alignment;
mod as_found;
mod bad_input;
mod coral;
mod demo;
mod doctor;
mod exact_mode;
mod faults;
mod health;
mod import;
mod inspect;
mod leases;
mod manual;
mod mlperf_logs;
mod ncs2;
mod needs_root;
mod outage;
mod peak;
mod polling;
mod pools;
mod power;
mod protocol;
mod real_models;
mod recovery;
mod scenarios;
mod security;
mod sensors;
mod setups;
mod studies;
mod support;
#[cfg(feature = "tflitec")]
mod tflitec;
mod versions;
mod wiring;
mod workloads;
