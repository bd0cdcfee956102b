//! MLPerf LoadGen's four scenarios and its verdict, as a core that reads no clock and does no I/O.
//!
//! A [`Plan`] yields one [`Issuer`] for each set of samples to load. The issuer is told the time
//! and answers with an [`Action`]; the caller performs it. [`judge`] then gives the verdict.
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

mod early_stopping;
mod issuer;
mod picker;
mod plan;
mod random;
mod settings;
mod verdict;

pub use issuer::{Action, Issuer, Query};
pub use picker::Samples;
pub use plan::{Library, Mode, Plan};
pub use settings::{Scenario, Seeds, Settings, SettingsError};
pub use verdict::{Shortfall, Timing, Verdict, judge, percentile};
