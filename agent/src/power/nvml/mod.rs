//! An NVIDIA card's own sensor. NVML is a vendor's library, so a child process loads it, and a
//! crash there costs no other sensor its readings.

mod reader;

use std::convert::Infallible;
use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;

pub use reader::{COMMAND, run};
use wattrig_proto::{Clock, v1};
use wattrig_types::{AgentClock, Fault, Joules, SensorSpec, nanos};

use super::polled::{Counter, Gauge, Retries, accuracy, all_of, timed};
use super::{Feed, Sensor};

/// A card updates its figures every 20 to 100 ms.
const PERIOD: Duration = Duration::from_millis(100);
/// Polls that come sooner than this after each other are known to get errors and zeros.
const BETWEEN_POLLS: Duration = Duration::from_millis(50);
/// Steps of the counter that come sooner than this are joined into one reading.
const SHORTEST_WINDOW: Duration = Duration::from_millis(80);
/// A card that was asleep takes seconds to wake.
const ANSWER_WAIT: Duration = Duration::from_secs(20);
/// Recent cards give their power as a mean over the last second.
const GAUGE: Gauge = Gauge { period: PERIOD, age: Duration::from_secs(1) };
/// The gauge of an A100 or an H100 sees 25 ms of every 100, and that of other cards more.
const GAUGE_IN_VIEW: f64 = 0.25;

pub(super) struct Nvml {
    pub library: PathBuf,
    /// An index, a UUID or a PCI address. A host's only card needs none.
    pub card: Option<String>,
    pub accuracy: Option<f64>,
}

impl Sensor for Nvml {
    fn spec(&self) -> SensorSpec {
        self.spec_of("an NVIDIA card", true)
    }

    fn sample(&mut self, clock: Clock<AgentClock>, feed: &Feed) -> Result<Infallible, Fault> {
        let mut reader = Reader::start(self).map_err(lost)?;
        let greeting = reader.answer()?;
        let (offers, card) = greeting.split_once(' ').unwrap_or_default();
        let (id, name) = card.split_once(' ').unwrap_or_default();
        let _claim = feed.claim(id.into())?;
        let counts = offers == reader::ENERGY;
        feed.describe(self.spec_of(name, counts));
        if counts {
            return count(&mut reader, clock, feed);
        }
        GAUGE.sample(clock, feed, || {
            let watts = reader.ask(reader::POWER)? / 1e3;
            Ok(v1::Reading { watts: Some(watts), ..v1::Reading::default() })
        })
    }
}

/// Times the steps of the energy counter. The gauge is read with each, for the analysis to check
/// the counter against.
fn count(reader: &mut Reader, clock: Clock<AgentClock>, feed: &Feed) -> Result<Infallible, Fault> {
    let mut counter = Counter::new(PERIOD, SHORTEST_WINDOW, None);
    let mut retries = Retries::default();
    loop {
        if let Some((poll, milli)) = retries.take(timed(clock, || reader.ask(reader::ENERGY)))?
            && let Some(reading) = counter.take(poll, Joules(milli / 1e3))?
        {
            let gauge_watts = reader.ask(reader::POWER).ok().map(|milli| milli / 1e3);
            feed.push(v1::Reading { gauge_watts, ..reading });
        }
        std::thread::sleep(BETWEEN_POLLS);
    }
}

impl Nvml {
    fn spec_of(&self, card: &str, counter: bool) -> SensorSpec {
        let (gain_error, assumed) = accuracy(self.accuracy);
        let (source, timing) = match counter {
            true => ("energy counter", Some("its counter leaves no time out".into())),
            false => ("power gauge", GAUGE.assumption()),
        };
        SensorSpec {
            description: format!("NVML, the {source} of {card}"),
            period_ns: nanos(PERIOD),
            gain_error,
            counter,
            in_view: (!counter).then_some(GAUGE_IN_VIEW),
            assumed: all_of([assumed, timing]),
            ..SensorSpec::default()
        }
    }
}

/// The child, which ends when this is dropped.
struct Reader {
    child: Child,
    link: BufReader<UnixStream>,
}

impl Reader {
    fn start(nvml: &Nvml) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(ANSWER_WAIT))?;
        // The kernel keeps our file even after an upgrade has replaced it.
        let mut command = Command::new("/proc/self/exe");
        command.arg(COMMAND).arg("--").arg(&nvml.library).args(&nvml.card);
        let child = command.stdin(OwnedFd::from(theirs)).spawn()?;
        Ok(Self { child, link: BufReader::new(ours) })
    }

    fn ask(&mut self, question: &str) -> Result<f64, Fault> {
        self.link.get_mut().write_all(format!("{question}\n").as_bytes()).map_err(lost)?;
        let milli: f64 = self.answer()?.parse().map_err(|error| lost(io::Error::other(error)))?;
        if milli == 0.0 {
            let message = format!("NVML gives 0 for the card's {question}");
            return Err(Fault::new(message, reader::CHECK_THE_DRIVER));
        }
        Ok(milli)
    }

    fn answer(&mut self) -> Result<String, Fault> {
        let mut line = String::new();
        let read = self.link.read_line(&mut line).inspect_err(|_| {
            // An answer that came late would be taken for that of the next question.
            let _ = self.link.get_ref().shutdown(Shutdown::Both);
        });
        if read.map_err(lost)? == 0 {
            return Err(lost(io::Error::other("its process has ended")));
        }
        match line.trim_end().split_once('\t') {
            Some((message, help)) => Err(Fault::new(message, help)),
            None => Ok(line.trim_end().into()),
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn lost(error: io::Error) -> Fault {
    Fault::caused("NVML does not answer", &error, reader::CHECK_THE_DRIVER)
}
