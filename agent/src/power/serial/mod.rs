//! A microcontroller that prints a line for each sample, with the time on its own clock.

mod lines;
mod timeline;

use std::convert::Infallible;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::path::PathBuf;
use std::time::Duration;

pub use lines::{Heard, LONGEST_LINE, Lines};
use wattrig_proto::Clock;
use wattrig_types::{AgentClock, Fault, SensorSpec, nanos};

use super::columns::Columns;
use super::polled::{accuracy, all_of};
use super::{Feed, Sensor, port};

const READ_WAIT: Duration = Duration::from_millis(250);
/// Opening the port restarts most boards, so this must outlast their boot.
const SILENCE_LIMIT: Duration = Duration::from_secs(3);
const MAX_BAD_IN_A_ROW: u32 = 10;
/// Until the lines have shown their own.
const LIKELY_PERIOD: Duration = Duration::from_millis(10);

pub(super) struct Serial {
    pub port: PathBuf,
    pub baud: u32,
    pub columns: Columns,
    /// The longest that the quickest line of each second takes from its stamp to this host.
    pub latency: Duration,
    /// How long each value is a mean over, up to its stamp.
    pub window: Option<Duration>,
    pub accuracy: Option<f64>,
}

impl Sensor for Serial {
    fn spec(&self) -> SensorSpec {
        self.spec_at(LIKELY_PERIOD)
    }

    /// Bad lines are reported with the port left open, since closing it would restart the board.
    fn sample(&mut self, clock: Clock<AgentClock>, feed: &Feed) -> Result<Infallible, Fault> {
        let mut port = BufReader::new(port::open(&self.port, self.baud, READ_WAIT)?);
        let mut lines = Lines::new(self.columns.clone(), self.latency, self.window);
        let (mut bytes, mut bad, mut first_bad) = (Vec::new(), 0, None);
        let (mut heard, mut period) = (clock.now(), None);
        loop {
            bytes.clear();
            match (&mut port).take(LONGEST_LINE as u64).read_until(b'\n', &mut bytes) {
                Ok(0) => return Err(self.unplugged(&ErrorKind::UnexpectedEof.into())),
                Err(error) if error.kind() != ErrorKind::TimedOut => {
                    return Err(self.unplugged(&error));
                }
                _ => {}
            }
            let arrived = clock.now();
            match lines.take(&bytes, arrived) {
                Heard::Nothing => {}
                Heard::Bad(text) => {
                    bad += 1;
                    first_bad.get_or_insert(text);
                }
                Heard::Sample(placed) => {
                    (heard, bad, first_bad) = (arrived, 0, None);
                    match placed {
                        Ok(Some(reading)) => {
                            if std::mem::replace(&mut period, lines.period()) != period {
                                feed.describe(self.spec_at(period.unwrap_or(LIKELY_PERIOD)));
                            }
                            feed.push(reading);
                        }
                        Ok(None) => {}
                        Err(fault) => feed.fail(fault),
                    }
                }
            }
            // A board's boot messages come before any reading, and are no fault.
            if arrived.since(heard) > SILENCE_LIMIT || (period.is_some() && bad >= MAX_BAD_IN_A_ROW)
            {
                feed.fail(self.unheard(first_bad.as_deref()));
            }
        }
    }
}

impl Serial {
    fn spec_at(&self, period: Duration) -> SensorSpec {
        let (gain_error, assumed) = accuracy(self.accuracy);
        let on_time = format!("some line each second arrives within {:?}", self.latency);
        let unbroken = "each value is the mean since the line before (set `window`)";
        SensorSpec {
            description: format!("serial lines from {}", self.port.display()),
            period_ns: nanos(period),
            gain_error,
            assumed: all_of([
                Some(on_time),
                assumed,
                self.window.is_none().then(|| unbroken.into()),
            ]),
            ..SensorSpec::default()
        }
    }

    fn unplugged(&self, error: &std::io::Error) -> Fault {
        Fault::caused(format!("{} has gone", self.port.display()), error, "check its cable")
    }

    fn unheard(&self, bad_line: Option<&str>) -> Fault {
        let port = self.port.display();
        match bad_line.map(|line| line.chars().take(60).collect::<String>()) {
            Some(line) => Fault::new(
                format!("{port} sends lines that are not samples, such as {line:?}"),
                "check `baud`, and that `columns` names each number on a line",
            ),
            None => Fault::new(
                format!("{port} sends no line"),
                "check that the board runs and ends each line with a line feed, and check `baud`",
            ),
        }
    }
}
