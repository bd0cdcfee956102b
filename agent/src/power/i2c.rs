//! What the sensors on an I2C bus have in common. I2C is a two-wire bus that several chips share.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use wattrig_types::number::Whole;

use super::config::{OpenContext, follow_links};

/// The address of an INA219, or of a similar chip, whose address pins are both grounded.
const DEFAULT_ADDRESS: u16 = 0x40;

#[derive(Clone)]
pub(super) struct ChipLocation {
    /// The bus's device file, or the serial port of its adapter.
    pub bus: PathBuf,
    pub address: u16,
    /// How many of the agent's sensors share the bus. It is final before any chip is read.
    pub chips_on_bus: Arc<AtomicU32>,
}

impl ChipLocation {
    /// Locates the chip that a sensor's keys name, and adds 1 to its bus's `chips_on_bus`.
    pub fn new(context: &mut OpenContext, bus: PathBuf, address: Option<Whole<u16>>) -> Self {
        let bus = context.resolve(bus);
        let chips_on_bus = context.shared::<AtomicU32>(&bus); // One counter for each bus.
        chips_on_bus.fetch_add(1, Ordering::Relaxed);
        Self { bus, address: address.map_or(DEFAULT_ADDRESS, Whole::get), chips_on_bus }
    }

    /// Returns a text that identifies the chip. With the default address, it is the bus's path
    /// alone, so that the agent notices if a `serial` sensor uses the same port.
    pub fn hardware_id(&self) -> String {
        let bus = follow_links(&self.bus);
        if self.address == DEFAULT_ADDRESS { bus } else { format!("{bus} at {}", self.address) }
    }

    /// Returns the chip's folder under Linux's `/sys`. `system_root` is normally `/`.
    pub fn sysfs_folder(&self, system_root: &Path) -> PathBuf {
        let bus = follow_links(&self.bus);
        let bus_number = bus.rsplit('/').next().unwrap_or_default().trim_start_matches("i2c-");
        system_root.join(format!("sys/bus/i2c/devices/{bus_number}-{:04x}", self.address))
    }
}
