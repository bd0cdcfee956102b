//! The `wattrig` executable, used as people use it.

mod accuracy;
mod alignment;
mod bad_input;
mod demo;
mod examples;
mod faults;
mod needs_root;
mod protocol;
mod real_models;
mod scenarios;
mod support;
