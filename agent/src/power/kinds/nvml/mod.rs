//! The sensor kind `nvml`: the power sensor of an NVIDIA card, read through the NVIDIA Management
//! Library (NVML). A child process loads the library, so a crash in it stops no other sensor.
//!
//! A card has a power gauge, which gives its latest power. Cards since 2017 also have an energy
//! counter, which is preferred.

mod child;

use std::convert::Infallible;
use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;

pub use child::{COMMAND, run};
use child::{DRIVER_HELP, ENERGY_REQUEST, POWER_REQUEST};
use serde::Deserialize;
use wattrig_proto::{Clock, v1};
use wattrig_types::number::Whole;
use wattrig_types::{AgentClock, Fault, Joules, SensorSpec};

use crate::power::accuracy::Accuracy;
use crate::power::config::{OpenContext, keys_of};
use crate::power::feed::Feed;
use crate::power::polled::{EnergyCounter, Gauge, Retries, time_the_call};
use crate::power::sensor::{OpenResult, Sensor, SensorKind};

pub(super) const KIND: SensorKind = SensorKind { name: "nvml", keys: &[keys_of::<Config>], open };

const DEFAULT_LIBRARY: &str = "libnvidia-ml.so.1";
/// The expected time between readings. A card updates its values every 20 to 100 ms.
const PERIOD: Duration = Duration::from_millis(100);
/// The shortest pause between polls. Faster polls are known to get errors and zeros.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Changes of the counter that are closer together than this are joined into one reading.
const MIN_WINDOW: Duration = Duration::from_millis(80);
/// The longest wait for the child process. A card that was asleep takes seconds to wake.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
/// Recent cards give their power as a mean over the last second, so a value can be that old.
const GAUGE: Gauge =
    Gauge { period: PERIOD, max_age: Duration::from_secs(1), min_pause: MIN_POLL_INTERVAL };
/// The gauge of an A100 or H100 measures for 25 ms of every 100 ms. No known card measures less.
const GAUGE_MEASURED_FRACTION: f64 = 0.25;

#[derive(Deserialize)]
struct Config {
    card: Option<CardId>, // Which card to read. A host with one card does not need it.
    library: Option<PathBuf>, // The path of NVML, if the system does not find it.
    accuracy_percent: Option<f64>, // The largest error, as a percentage of the reading.
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a card's index, UUID or PCI address")]
enum CardId {
    Index(Whole<u32>),
    UuidOrPciAddress(String),
}

fn open(context: &mut OpenContext) -> OpenResult {
    let config: Config = context.config()?;
    // The path is made absolute, because `dlopen` looks for a bare name in the system's folders.
    let library = config.library.and_then(|path| std::path::absolute(context.resolve(path)).ok());
    Ok(Box::new(Nvml {
        library: library.unwrap_or(DEFAULT_LIBRARY.into()),
        card: config.card.map(|card| match card {
            CardId::Index(Whole(index)) => index.to_string(),
            CardId::UuidOrPciAddress(text) => text,
        }),
        accuracy: Accuracy::from_percent(config.accuracy_percent)?,
    }))
}

struct Nvml {
    library: PathBuf,
    card: Option<String>,
    accuracy: Accuracy,
}

impl Sensor for Nvml {
    fn spec(&self) -> SensorSpec {
        let description = "NVML, the energy counter of an NVIDIA card".into();
        let uncertainty_assumes = Some("its counter includes the energy of every moment");
        let spec = self.accuracy.spec(description, PERIOD, uncertainty_assumes);
        SensorSpec { counter: true, ..spec }
    }

    fn run(&mut self, clock: Clock<AgentClock>, feed: &Feed) -> Result<Infallible, Fault> {
        let mut process = NvmlProcess::start(self).map_err(no_answer)?;
        // The child first sends `QUANTITY UUID NAME`. QUANTITY is energy if the card has a counter.
        let greeting = process.read_line()?;
        let (quantity, card) = greeting.split_once(' ').unwrap_or_default();
        let (uuid, card_name) = card.split_once(' ').unwrap_or_default();
        let _claim = feed.claim(uuid.into())?; // No other sensor may read this card meanwhile.
        if quantity == ENERGY_REQUEST {
            let description = format!("NVML, the energy counter of {card_name}");
            feed.set_spec(SensorSpec { description, ..self.spec() });
            return process.run_counter(clock, feed);
        }
        let description = format!("NVML, the power gauge of {card_name}");
        let uncertainty_assumes = Some(Gauge::ASSUMPTION);
        let spec = self.accuracy.spec(description, PERIOD, uncertainty_assumes);
        // `in_view` is the fraction of the time for which the gauge measures.
        feed.set_spec(SensorSpec { in_view: Some(GAUGE_MEASURED_FRACTION), ..spec });
        GAUGE.run(clock, feed, || {
            Ok(v1::Reading { watts: Some(process.ask(POWER_REQUEST)?), ..v1::Reading::default() })
        })
    }

    fn hardware_id(&self) -> Option<String> {
        Some(format!("NVIDIA card {}", self.card.as_deref().unwrap_or("0")))
    }
}

/// The child process that has loaded NVML. Dropping this value ends the process.
struct NvmlProcess {
    child: Child,
    socket: BufReader<UnixStream>,
}

impl NvmlProcess {
    fn start(nvml: &Nvml) -> io::Result<Self> {
        let (agent_end, child_end) = UnixStream::pair()?;
        agent_end.set_read_timeout(Some(ANSWER_TIMEOUT))?;
        // This path names the running executable even after an upgrade has replaced its file.
        let mut command = Command::new("/proc/self/exe");
        command.arg(COMMAND).arg("--").arg(&nvml.library).args(&nvml.card);
        let child = command.stdin(OwnedFd::from(child_end)).spawn()?;
        Ok(Self { child, socket: BufReader::new(agent_end) })
    }

    /// Makes a reading from each change of the energy counter. Each reading also carries the
    /// gauge's value, so that the analysis can check the counter against the gauge.
    fn run_counter(&mut self, clock: Clock<AgentClock>, feed: &Feed) -> Result<Infallible, Fault> {
        let max_age = None; // It is not known how old a value of the counter can be.
        let mut counter = EnergyCounter::new(PERIOD, MIN_WINDOW, max_age);
        let mut retries = Retries::default(); // Allows a few failed polls in a row.
        loop {
            let answer = time_the_call(clock, || self.ask(ENERGY_REQUEST));
            if let Some((poll_span, joules)) = retries.tolerate_failure(answer)?
                && let Some(reading) = counter.record(poll_span, Joules(joules))?
            {
                feed.push(v1::Reading { gauge_watts: self.ask(POWER_REQUEST).ok(), ..reading });
            }
            std::thread::sleep(MIN_POLL_INTERVAL);
        }
    }

    /// Returns the card's energy in joules, or its power in watts. The child sends mJ or mW.
    fn ask(&mut self, request: &str) -> Result<f64, Fault> {
        self.socket.get_mut().write_all(format!("{request}\n").as_bytes()).map_err(no_answer)?;
        let answer = self.read_line()?;
        let value: f64 = answer.parse().map_err(|error| no_answer(io::Error::other(error)))?;
        if value == 0.0 {
            let message = format!("NVML gives 0 for the card's {request}");
            return Err(Fault::new(message, DRIVER_HELP));
        }
        Ok(value / 1e3)
    }

    /// Returns the child's next line. A line with a tab is a fault: its message, then its help.
    fn read_line(&mut self) -> Result<String, Fault> {
        let mut line = String::new();
        let length = self.socket.read_line(&mut line).map_err(|error| {
            // An answer that came late would be mistaken for the answer to the next request.
            let _ = self.socket.get_ref().shutdown(Shutdown::Both);
            no_answer(error)
        })?;
        if length == 0 {
            return Err(no_answer(io::Error::other("its process has ended")));
        }
        match line.trim_end().split_once('\t') {
            Some((message, help)) => Err(Fault::new(message, help)),
            None => Ok(line.trim_end().into()),
        }
    }
}

impl Drop for NvmlProcess {
    fn drop(&mut self) {
        // An error means that the process has already ended.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn no_answer(error: io::Error) -> Fault {
    Fault::with_cause("NVML does not answer", &error, DRIVER_HELP)
}
