//! The power agent. It reads each sensor on a thread of its own, keeps the latest readings, and
//! streams them to controllers. The folder `kinds` has the code for each kind of sensor.

mod accuracy; // The limits of a sensor's errors.
mod claims; // Stops two sensors from reading the same chip.
pub mod columns; // Reads a time and a power from a line of text.
mod config;
mod feed;
mod i2c;
mod kinds;
mod polled; // For sensors that do not say when they measured.
mod sensor;
mod serial_port;
mod service;
mod settings;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use feed::Feed;
pub use kinds::{KINDS, ina219, nvml, replay, serial};
use sensor::Sensor;
use service::Service;
use settings::{ConfiguredSensor, Settings};
use wattrig_proto::Clock;
use wattrig_proto::v1::power_agent_server::{PowerAgentServer, SERVICE_NAME};
use wattrig_types::{AgentClock, Fault};

use crate::layers::Flags;
use crate::listener::Listener;

/// How long the agent waits before it tries again to read a sensor that has failed.
const RETRY_DELAY: Duration = Duration::from_millis(250);
/// The longest wait for the first readings. Some sensors need them to report their true period.
const MAX_STARTUP_WAIT: Duration = Duration::from_secs(3);
const STARTUP_POLL_INTERVAL: Duration = Duration::from_millis(2);

/// Reads the configuration, binds the agent's TCP port, and starts to read the sensors.
pub fn bind(flags: &Flags) -> Result<Listener, Fault> {
    let file = flags.read_config_file()?;
    let settings = Settings::load(flags, &file)?;
    let sensors = settings.build_sensors(flags, &file)?;
    let clock = Clock::ahead_by(settings.simulated_clock_offset.0);
    // The port is bound first, so a second agent fails before it touches the first agent's chips.
    let tls = settings.tls.as_deref();
    let system_root = None; // Only a device agent reports the processor's settings.
    let listener = Listener::bind(settings.listen, tls, settings.insecure, clock, system_root)?;
    let capacity = settings.buffer_readings.get();
    let mut feeds = BTreeMap::new(); // A feed keeps one sensor's latest readings, and its fault.
    for ConfiguredSensor { sensor, properties } in sensors {
        let name = properties.name.clone();
        let feed = Arc::new(Feed::new(properties, sensor.spec(), capacity));
        feeds.insert(name, Arc::clone(&feed));
        let sampler = std::thread::Builder::new().name("sampler".into());
        sampler.spawn(move || read_forever(sensor, clock, &feed)).map_err(|error| {
            let help = "raise this user's limit on threads";
            Fault::with_cause("cannot start the thread that reads a sensor", &error, help)
        })?;
    }
    let started = Instant::now();
    while !feeds.values().all(|feed| feed.has_started()) && started.elapsed() < MAX_STARTUP_WAIT {
        std::thread::sleep(STARTUP_POLL_INTERVAL);
    }
    // `instance` is a random number, new at each start, so that a controller can detect a restart.
    let service = Service { feeds, instance: listener.instance };
    Ok(listener
        .with_service(SERVICE_NAME, |routes| routes.add_service(PowerAgentServer::new(service))))
}

/// The work of one sensor's thread. It does no other work, so that no reading is delayed.
fn read_forever(mut sensor: Box<dyn Sensor>, clock: Clock<AgentClock>, feed: &Feed) {
    wattrig_sut::sim::make_sleep_precise(); // For real and simulated sensors alike.
    loop {
        let Err(fault) = sensor.run(clock, feed);
        feed.report_fault(fault);
        std::thread::sleep(RETRY_DELAY);
    }
}
