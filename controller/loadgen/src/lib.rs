//! A Rust version of LoadGen, the program with which the MLPerf benchmark sends queries to a system
//! and judges the run. With the same settings this crate issues the same queries as LoadGen 6.0.17,
//! so "LoadGen" always means that version. The crate reads no clock and does no I/O.
//!
//! A sample is one input of a model, and a query is a request to run some samples. The sample
//! [`Library`] is the whole data set. A load set is the part of it that is in memory at one time.
//!
//! A [`Plan`] yields one [`Issuer`] for each load set. The caller gives the issuer the time, and
//! performs the [`Action`] that it returns. [`judge`] then gives the verdict. A [`Config`] makes a
//! plan from LoadGen's setting names and conf files, and a [`Log`] makes LoadGen's log files.
//!
//! ```
//! use std::time::Duration;
//! use wattrig_loadgen::{Action, Library, Mode, Plan, Scenario, Settings, Timing, judge};
//!
//! let settings = Settings::new(Scenario::single_stream());
//! let library = Library { total: 500, loaded: 100 }; // `loaded` is the size of a load set.
//! let mut issuer = Plan::new(&settings, Mode::Performance, library)?.next().unwrap();
//!
//! // Simulates the default ten seconds, on a device that takes 2 ms. No real time passes.
//! let (mut now, mut timings) = (Duration::ZERO, Vec::new());
//! while let Action::Issue(query) = issuer.poll(now) {
//!     now += Duration::from_millis(2); // The answer arrives at this time.
//!     timings.push(Timing::new(query.scheduled, now, query.samples.len()));
//!     issuer.complete(); // Reports that one query has been answered.
//! }
//! assert_eq!(judge(&settings, &timings).score, Some(2_000_000.0)); // The p90 latency, in ns.
//! # Ok::<(), wattrig_loadgen::SettingsError>(())
//! ```

#![warn(missing_docs)]

mod check;
mod config;
mod early_stopping;
mod issuer;
mod log;
mod percentiles;
mod plan;
mod random;
mod sampling;
mod scenario;
mod settings;
mod test_spec;
mod time;
mod timing;
mod verdict;

pub use check::SettingsError;
pub use config::{ConfError, ConfLine, Config, ConfigError, ScenarioName, TestMode, Value};
pub use issuer::{Action, CutShort, Issuer, Query, Samples};
pub use log::{Log, LogFiles, Response};
pub use percentiles::percentile;
pub use plan::Plan;
pub use sampling::Sampling;
pub use scenario::Scenario;
pub use settings::{AccuracyLog, Seeds, Settings};
pub use test_spec::{Library, Mode};
pub use timing::Timing;
pub use verdict::{Shortfall, Verdict, judge, judge_streamed};
