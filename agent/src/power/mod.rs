//! The power agent.

mod claims;
pub mod columns;
mod feed;
mod hwmon;
pub mod ina219;
pub mod nvml;
mod polled;
mod port;
mod rapl;
pub mod replay;
pub mod serial;
mod service;
mod settings;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use claims::Claims;
use feed::Feed;
use service::Service;
use settings::{Configured, Settings};
use wattrig_proto::Clock;
use wattrig_proto::v1::power_agent_server::{PowerAgentServer, SERVICE_NAME};
use wattrig_types::{AgentClock, Fault, SensorSpec};

use crate::{Flags, Listener};

const RETRY_AFTER: Duration = Duration::from_millis(250);
/// The agent waits this long to hear from its sensors before it serves, since some settle their
/// period only once they are read.
const SETTLING: Duration = Duration::from_secs(3);

/// A way to a reading.
trait Sensor: Send {
    /// What the settings alone tell. [`Self::sample`] tells the feed when it knows better.
    fn spec(&self) -> SensorSpec;

    /// Opens the sensor and fills `feed` until it fails. It is then called again.
    fn sample(&mut self, clock: Clock<AgentClock>, feed: &Feed) -> Result<Infallible, Fault>;
}

/// Reads the configuration, takes the port and starts sampling.
pub fn bind(flags: &Flags) -> Result<Listener, Fault> {
    let settings = Settings::load(flags)?;
    let configured = settings.sensors()?;
    let clock = Clock::ahead_by(settings.simulated_clock_offset.0);
    // The port comes first: a second agent must fail before it touches the first one's chips.
    let listener =
        Listener::bind(settings.listen, settings.tls.as_deref(), settings.insecure, clock, None)?;
    let (mut feeds, claims) = (BTreeMap::new(), Claims::default());
    for (name, Configured { sensor, label }) in configured {
        let capacity = settings.buffer_readings.get();
        let feed = Feed::new(&name, label, sensor.spec(), capacity, claims.clone());
        let feed = Arc::new(feed);
        start(sensor, clock, Arc::clone(&feed))?;
        feeds.insert(name, feed);
    }
    let started = Instant::now();
    while !feeds.values().all(|feed| feed.has_begun()) && started.elapsed() < SETTLING {
        std::thread::sleep(Duration::from_millis(2));
    }
    let service = Service { feeds, instance: listener.instance };
    Ok(listener.offering(SERVICE_NAME, |routes| routes.add_service(PowerAgentServer::new(service))))
}

/// Each sensor is read on a thread of its own, so that no other work delays a poll.
fn start(
    mut sensor: Box<dyn Sensor>,
    clock: Clock<AgentClock>,
    feed: Arc<Feed>,
) -> Result<(), Fault> {
    let thread = std::thread::Builder::new().name("sampler".into()).spawn(move || {
        wattrig_sut::sim::sharpen_sleep();
        loop {
            let Err(fault) = sensor.sample(clock, &feed);
            feed.fail(fault);
            std::thread::sleep(RETRY_AFTER);
        }
    });
    thread.map(drop).map_err(|error| {
        Fault::caused("cannot start a sampler", &error, "raise this user's limit on threads")
    })
}
