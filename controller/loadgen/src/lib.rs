//! MLPerf LoadGen's scenarios, settings, verdict and logs, as a core that reads no clock and does
//! no I/O. With the same settings it issues the same queries as LoadGen 6.0.17.
//!
//! A [`Plan`] yields one [`Issuer`] for each set of samples to load. The issuer is told the time
//! and answers with an [`Action`]; the caller performs it. [`judge`] then gives the verdict.
//! A [`Config`] makes a plan from the original's setting names and conf files, and a [`Log`]
//! gives the text of its log files.
//!
//! ```
//! use std::time::Duration;
//! use wattrig_loadgen::{Action, Library, Mode, Plan, Scenario, Settings, Timing, judge};
//!
//! let settings = Settings::new(Scenario::single_stream());
//! let library = Library { total: 500, loaded: 100 };
//! let mut issuer = Plan::new(&settings, Mode::Performance, library)?.next().unwrap();
//!
//! // Ten seconds against a device that takes 2 ms, without ten seconds passing.
//! let (mut now, mut timings) = (Duration::ZERO, Vec::new());
//! while let Action::Issue(query) = issuer.poll(now) {
//!     now += Duration::from_millis(2);
//!     timings.push(Timing::new(query.scheduled, now, query.samples.len()));
//!     issuer.complete();
//! }
//! assert_eq!(judge(&settings, &timings).score, Some(2_000_000.0));
//! # Ok::<(), wattrig_loadgen::SettingsError>(())
//! ```

#![warn(missing_docs)]

mod check;
mod config;
mod digest;
mod early_stopping;
mod issuer;
mod log;
mod pacing;
mod picker;
mod plan;
mod random;
mod sampling;
mod scenario;
mod settings;
mod time;
mod verdict;

pub use check::SettingsError;
pub use config::{ConfError, ConfLine, Config, ConfigError, ScenarioName, TestMode, Value};
pub use issuer::{Action, CutShort, Issuer, Query};
pub use log::{Log, LogFiles, Response};
pub use picker::Samples;
pub use plan::{Library, Mode, Plan};
pub use sampling::Sampling;
pub use scenario::Scenario;
pub use settings::{AccuracyLog, Seeds, Settings};
pub use verdict::{Shortfall, Timing, Verdict, judge, judge_streamed, percentile};
