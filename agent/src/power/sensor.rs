//! What each sensor's module provides: a [`SensorKind`] to declare it, and a [`Sensor`] to read it.

use std::convert::Infallible;

use wattrig_proto::Clock;
use wattrig_types::{AgentClock, Fault, Scope, SensorSpec};

use super::config::{KeyNames, OpenContext};
use super::feed::Feed;

pub struct SensorKind {
    /// The value of `kind` in a `[sensors.NAME]` table.
    pub name: &'static str,
    /// For each struct that `open` reads from the table, a function that lists the struct's keys.
    pub(super) keys: &'static [fn() -> KeyNames],
    /// Checks the keys and builds the sensor. It must not touch the hardware: [`Sensor::run`] does.
    pub(super) open: fn(&mut OpenContext) -> OpenResult,
}

pub(super) type OpenResult = Result<Box<dyn Sensor>, Fault>;

impl SensorKind {
    /// Returns the keys that this kind takes in addition to the keys that all kinds share.
    pub(super) fn own_keys(&self) -> Vec<&'static str> {
        self.keys.iter().flat_map(|keys| keys()).copied().collect()
    }
}

/// A chip, meter or counter that gives power readings.
pub(super) trait Sensor: Send {
    /// Returns the readings' period and error limits, as known from the configuration alone.
    /// [`Self::run`] can correct them later with [`Feed::set_spec`].
    fn spec(&self) -> SensorSpec;

    /// Connects to the hardware and pushes readings to `feed`, the buffer that controllers read.
    /// It returns only on a failure, and the agent then calls it again.
    fn run(&mut self, clock: Clock<AgentClock>, feed: &Feed) -> Result<Infallible, Fault>;

    /// Names the hardware, such as `/dev/ttyUSB0` or an energy counter's name. The agent refuses
    /// two sensors that give the same text. `None` means that the sensor is simulated.
    fn hardware_id(&self) -> Option<String>;

    /// Returns what the sensor measures if its table has no `scope`: one device or a whole host.
    fn default_scope(&self) -> Scope {
        Scope::Device
    }
}
