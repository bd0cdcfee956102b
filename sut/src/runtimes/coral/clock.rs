//! Sets a Coral's clock speed through libedgetpu, and checks which speed it really set. No function
//! of the library returns the speed, so it is read from the library's log.

use std::ffi::CStr;

use wattrig_types::CoralClock;

use super::edgetpu::Logging;
use crate::{BackendError, Facts, facts};

/// The verbosity at which libedgetpu's `edgetpu_context_direct.cc` logs the clock that it chose.
const CLOCK_VERBOSITY: i32 = 2;
/// The library logs to standard error. In a worker process that is a file, which can be read back.
const STANDARD_ERROR: &str = "/proc/self/fd/2";

/// The name and the value of the option that sets `clock`. Its value for `Std` is "High".
pub fn delegate_option(clock: CoralClock) -> (&'static CStr, &'static CStr) {
    (c"Performance", if clock == CoralClock::Max { c"Max" } else { c"High" })
}

/// Turns the library's log on while `open` runs. If left on, it would slow every inference down.
pub fn with_logging<T>(logging: Option<Logging>, open: impl FnOnce() -> T) -> T {
    let Some(logging) = logging else { return open() }; // Not every library can set the level.
    logging.set_verbosity(CLOCK_VERBOSITY);
    let opened = open();
    logging.set_verbosity(0);
    opened
}

/// Returns the clock speed that the log confirms. Fails if the library lowered `Max` to `Std`.
pub fn facts_from_log(wanted: Option<CoralClock>) -> Result<Facts, BackendError> {
    let is_max_wanted = wanted == Some(CoralClock::Max);
    match logged_clock(&read_log()) {
        Some((CoralClock::Std, _)) if is_max_wanted => Err(BackendError::ClockLowered),
        Some((clock, line)) if wanted.is_none_or(|wanted| wanted == clock) => {
            Ok(facts([("clock", &clock.to_string()), ("clock_evidence", line)]))
        }
        _ => Ok(facts([("clock", "unconfirmed")])),
    }
}

fn read_log() -> String {
    if !std::fs::metadata(STANDARD_ERROR).is_ok_and(|log| log.is_file()) {
        return String::new();
    }
    String::from_utf8_lossy(&std::fs::read(STANDARD_ERROR).unwrap_or_default()).into()
}

fn logged_clock(log: &str) -> Option<(CoralClock, &str)> {
    let line =
        log.lines().rev().find_map(|line| Some(&line[line.find("Performance expectation")?..]))?;
    let (_, level) = line.split_once("Drop to ").or_else(|| line.split_once(": "))?;
    match level.split([' ', '.']).next()? {
        "High" => Some((CoralClock::Std, line)),
        "Max" => Some((CoralClock::Max, line)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_of_the_librarys_messages_is_understood() {
        let cases = [
            (": Max", Some(CoralClock::Max)),
            (": Max (default)", Some(CoralClock::Max)),
            (": High", Some(CoralClock::Std)),
            (": High when USB connected EdgeTpu is throttled", Some(CoralClock::Std)),
            (
                " level Max is not supported when USB connected EdgeTpu is throttled. Drop to High.",
                Some(CoralClock::Std),
            ),
            (": Medium when USB connected EdgeTpu is throttled", None),
        ];
        for (ending, want) in cases {
            let line = format!("I b.cc:70] Performance expectation{ending}");
            let log = format!("I a.cc:1] one\n{line}\nI c.cc:2] Max\n");
            assert_eq!(logged_clock(&log).map(|(clock, _)| clock), want, "{ending}");
        }
        assert_eq!(logged_clock("I a.cc:1] USB always DFU: False (default)"), None);
    }
}
