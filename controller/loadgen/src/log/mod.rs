//! Makes the text of the three log files of MLPerf's LoadGen. MLPerf's scripts parse these files,
//! so the labels, spacing and number formats are the same as LoadGen's, byte for byte.

mod detail;
mod formats;
mod logged_test;
mod outcome;
mod record;
mod summary;

use std::time::Duration;

use logged_test::LoggedTest;
use outcome::Outcome;
pub use record::{Log, Response};

use crate::config::Config;
use crate::plan::Plan;
use crate::test_spec::Mode;
use crate::timing::Timing;

/// The text of each file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogFiles {
    /// `mlperf_log_summary.txt`
    pub summary: String,
    /// `mlperf_log_detail.txt`
    pub detail: String,
    /// `mlperf_log_accuracy.json`
    pub accuracy: String,
}

impl Log {
    /// Makes a test's logs. `plan` must come from `config`, and must not have been iterated yet.
    pub fn files(&self, config: &Config, plan: &Plan) -> LogFiles {
        let queries = self.queries.iter().copied();
        self.files_streamed(config, plan, queries, self.sample_latencies.iter().copied())
    }

    /// Like [`Self::files`], but needs only four bytes of memory per query and per sample. The last
    /// two arguments replace the fields of the same names in `self`.
    pub fn files_streamed(
        &self,
        config: &Config,
        plan: &Plan,
        queries: impl IntoIterator<Item = Timing>,
        sample_latencies: impl IntoIterator<Item = Duration>,
    ) -> LogFiles {
        let outcome = match plan.spec.mode {
            Mode::Performance => {
                Outcome::new(plan.settings(), queries, sample_latencies, self.failed_samples)
            }
            Mode::Accuracy => None, // Only a performance test has a verdict and latencies.
        };
        let test = LoggedTest { log: self, config, plan, outcome };
        LogFiles {
            summary: summary::write(&test),
            detail: detail::write(&test),
            accuracy: accuracy_log(&self.responses),
        }
    }
}

/// `seq_id` is the sample's sequence number in the test, and `qsl_idx` its index in the data set.
fn accuracy_log(responses: &[Response]) -> String {
    let entries = responses.iter().map(|Response { sample, index, data }| {
        let data = hex::encode_upper(data);
        format!("\n{{ \"seq_id\" : {sample}, \"qsl_idx\" : {index}, \"data\" : \"{data}\" }}")
    });
    format!("[{}\n]\n", entries.collect::<Vec<_>>().join(","))
}
