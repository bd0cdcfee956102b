//! The sensor kind `serial`: a microcontroller board that prints one line on a serial port for each
//! reading. Each line has a timestamp from the board's own clock.

mod lines;
mod timeline;

use std::convert::Infallible;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

pub use lines::{LineParser, MAX_LINE_BYTES, ParsedInput};
use serde::Deserialize;
use wattrig_proto::Clock;
use wattrig_types::number::Whole;
use wattrig_types::{AgentClock, Fault, SensorSpec, TimeSpan};

use crate::power::accuracy::{Accuracy, join_assumptions};
use crate::power::columns::Columns;
use crate::power::config::{OpenContext, follow_symlinks, keys_of, require_above_zero};
use crate::power::feed::Feed;
use crate::power::sensor::{OpenResult, Sensor, SensorKind};
use crate::power::serial_port;

pub(super) const KIND: SensorKind = SensorKind { name: "serial", keys: &[keys_of::<Config>], open };

const DEFAULT_BAUD: u32 = 115_200;
/// The default of `latency`: a USB adapter delays bytes by up to 16 ms, and a line takes 3 ms.
const DEFAULT_LATENCY: Duration = Duration::from_millis(20);
/// The time between readings that the sensor reports until it has measured the true time.
const INITIAL_PERIOD: Duration = Duration::from_millis(10);
const READ_TIMEOUT: Duration = Duration::from_millis(250);
/// Opening the port restarts most boards, so this limit must be longer than a board takes to boot.
const MAX_TIME_WITHOUT_VALID_LINE: Duration = Duration::from_secs(3);
const MAX_INVALID_LINES_IN_A_ROW: u32 = 10;
const MAX_QUOTED_CHARS: usize = 60; // How much of an invalid line a message shows.

#[derive(Deserialize)]
struct Config {
    port: PathBuf,
    columns: Columns, // What each number on a line means.
    baud: Option<Whole<NonZeroU32>>,
    /// A limit on the delay from a line's timestamp to its arrival, for converting the board's
    /// times. At least one line in every second must keep this limit. The others may be later.
    latency: Option<TimeSpan>,
    /// The time that each value averages, up to its timestamp. Default: since the previous line.
    window: Option<TimeSpan>,
    accuracy_percent: Option<f64>, // The largest error of a reading, in percent of its value.
}

fn open(context: &mut OpenContext) -> OpenResult {
    let config: Config = context.config()?;
    Ok(Box::new(Serial {
        accuracy: Accuracy::from_percent(config.accuracy_percent)?,
        port: context.resolve(config.port),
        baud: config.baud.map_or(DEFAULT_BAUD, |Whole(baud)| baud.get()),
        columns: config.columns,
        latency: config.latency.map_or(DEFAULT_LATENCY, |span| span.0),
        window: config.window.map(|span| require_above_zero("window", span.0)).transpose()?,
    }))
}

struct Serial {
    port: PathBuf,
    baud: u32,
    columns: Columns,
    latency: Duration,
    window: Option<Duration>,
    accuracy: Accuracy,
}

impl Sensor for Serial {
    fn spec(&self) -> SensorSpec {
        self.spec_with_period(None)
    }

    /// Sends readings to `feed`. Invalid lines are reported, but do not end the loop: the caller
    /// would then reopen the port, which would restart the board.
    fn run(&mut self, clock: Clock<AgentClock>, feed: &Feed) -> Result<Infallible, Fault> {
        let mut port = BufReader::new(serial_port::open(&self.port, self.baud, READ_TIMEOUT)?);
        let mut parser = LineParser::new(self.columns.clone(), self.latency, self.window);
        let mut piece = Vec::new(); // A whole line, or a part of one.
        let mut invalid_in_a_row = 0;
        let mut first_invalid_line = None;
        let mut last_valid_at = clock.now();
        let mut period = None; // The measured time between readings.
        loop {
            self.read_piece(&mut port, &mut piece)?;
            let arrived = clock.now();
            match parser.push(&piece, arrived) {
                ParsedInput::Nothing => {}
                ParsedInput::Invalid(text) => {
                    invalid_in_a_row += 1;
                    first_invalid_line.get_or_insert(text);
                }
                ParsedInput::Valid(outcome) => {
                    last_valid_at = arrived;
                    invalid_in_a_row = 0;
                    first_invalid_line = None;
                    match outcome {
                        Ok(Some(reading)) => {
                            if period != parser.period() {
                                period = parser.period();
                                feed.set_spec(self.spec_with_period(period));
                            }
                            feed.push(reading);
                        }
                        // Some lines give no reading, such as those that align the board's clock.
                        Ok(None) => {}
                        Err(fault) => feed.report_fault(fault),
                    }
                }
            }
            // Invalid lines before the first reading are allowed: a board prints its boot messages.
            let is_garbled = period.is_some() && invalid_in_a_row >= MAX_INVALID_LINES_IN_A_ROW;
            if is_garbled || arrived.since(last_valid_at) > MAX_TIME_WITHOUT_VALID_LINE {
                feed.report_fault(self.no_valid_line_fault(first_invalid_line.as_deref()));
            }
        }
    }

    fn hardware_id(&self) -> Option<String> {
        Some(follow_symlinks(&self.port))
    }
}

impl Serial {
    fn spec_with_period(&self, period: Option<Duration>) -> SensorSpec {
        let description = format!("serial lines from {}", self.port.display());
        let assumption = "each value is the mean since the line before (set `window`)";
        let assumption = self.window.is_none().then_some(assumption);
        let spec = self.accuracy.spec(description, period.unwrap_or(INITIAL_PERIOD), assumption);
        let delay_limit = format!("some line each second arrives within {:?}", self.latency);
        SensorSpec { assumed: join_assumptions([Some(delay_limit), spec.assumed]), ..spec }
    }

    /// Fills `piece` with the next bytes, up to a line feed, the length limit or the timeout.
    fn read_piece(&self, port: impl BufRead, piece: &mut Vec<u8>) -> Result<(), Fault> {
        piece.clear();
        let error = match Read::take(port, MAX_LINE_BYTES as u64).read_until(b'\n', piece) {
            Ok(0) => ErrorKind::UnexpectedEof.into(),
            Err(error) if error.kind() != ErrorKind::TimedOut => error,
            _ => return Ok(()),
        };
        let port = self.port.display();
        Err(Fault::with_cause(format!("{port} is disconnected"), &error, "check its cable"))
    }

    fn no_valid_line_fault(&self, invalid_line: Option<&str>) -> Fault {
        let port = self.port.display();
        match invalid_line.map(|line| line.chars().take(MAX_QUOTED_CHARS).collect::<String>()) {
            Some(line) => Fault::new(
                format!("{port} sends lines that are not readings, such as {line:?}"),
                "check `baud`, and that `columns` names each number on a line",
            ),
            None => Fault::new(
                format!("{port} sends no line"),
                "check that the board runs and ends each line with a line feed, and check `baud`",
            ),
        }
    }
}
