//! What the module of a sensor provides: a [`SensorKind`] that declares it, and a [`Sensor`] that
//! reads it.

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use wattrig_proto::Clock;
use wattrig_types::{AgentClock, Fault, Scope, SensorSpec};

use super::config::{KeyNames, OpenContext, follow_links};
use super::feed::Feed;
use super::i2c;

/// The declaration of one kind of sensor.
pub struct SensorKind {
    /// The value of `kind` in a `[sensors.NAME]` table.
    pub name: &'static str,
    /// Lists the keys: one `keys_of::<Config>` for each struct that `open` reads from the table.
    pub(super) configs: &'static [fn() -> KeyNames],
    /// Checks the keys and builds the sensor. It must not touch the hardware: [`Sensor::run`] does.
    pub(super) open: fn(&mut OpenContext) -> OpenResult,
}

pub(super) type OpenResult = Result<Box<dyn Sensor>, Fault>;

impl SensorKind {
    /// Returns the keys that this kind takes in addition to the keys that all kinds share.
    pub fn own_keys(&self) -> Vec<&'static str> {
        self.configs.iter().flat_map(|keys| keys()).copied().collect()
    }
}

/// A source of power readings.
pub(super) trait Sensor: Send {
    /// Returns the period and the errors of the readings, as far as the configuration shows them.
    /// [`Self::run`] can correct them later with [`Feed::set_spec`].
    fn spec(&self) -> SensorSpec;

    /// Connects to the hardware and pushes readings to `feed`. It returns only on a failure, and
    /// the agent then calls it again.
    fn run(&mut self, clock: Clock<AgentClock>, feed: &Feed) -> Result<Infallible, Fault>;

    /// Identifies the hardware, so that the agent can refuse two sensors that read the same
    /// hardware. `None` means that the sensor reads nothing real.
    fn hardware_id(&self) -> Option<HardwareId>;

    /// Returns what the sensor measures if its table has no `scope`: one device or a whole host.
    fn default_scope(&self) -> Scope {
        Scope::Device
    }
}

/// The hardware that a sensor's keys name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct HardwareId {
    /// The bus, serial port or folder through which the hardware is reached.
    path: Option<PathBuf>,
    /// Hardware that is not on an I2C bus has the default address.
    i2c_address: u16,
    /// One of several things that the hardware measures, such as "RAPL zone psys".
    channel: Option<String>,
}

impl HardwareId {
    pub fn at(path: &Path) -> Self {
        Self { path: Some(follow_links(path)), i2c_address: i2c::DEFAULT_ADDRESS, channel: None }
    }

    /// Identifies hardware that has no path, by a name that is unique on the host.
    pub fn named(name: String) -> Self {
        Self { path: None, i2c_address: i2c::DEFAULT_ADDRESS, channel: Some(name) }
    }

    pub fn with_address(self, i2c_address: u16) -> Self {
        Self { i2c_address, ..self }
    }

    pub fn with_channel(self, channel: Option<String>) -> Self {
        Self { channel, ..self }
    }
}
