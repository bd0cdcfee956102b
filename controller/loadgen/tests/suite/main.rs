//! Tests the public API. Most tests compare this crate with MLPerf's own LoadGen 6.0.17.

mod config;
mod differential;
mod recorded;
mod replay;
mod simulated_time;
