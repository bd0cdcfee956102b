//! What the sensors on an I2C bus have in common. I2C is a two-wire bus that several chips share.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use wattrig_types::number::Whole;

use super::config::{OpenContext, follow_symlinks};

/// The address of an INA219, or of a similar chip, whose address pins are both grounded.
const DEFAULT_ADDRESS: u16 = 0x40;

#[derive(Clone)]
pub(super) struct ChipLocation {
    /// The bus's device file, or the serial port of a USB-to-I2C adapter.
    pub bus: PathBuf,
    pub address: u16,
    /// How many of the agent's sensors share the bus. All are counted before any chip is read.
    pub chips_on_bus: Arc<AtomicU32>,
}

impl ChipLocation {
    /// `bus` and `address` come from a sensor's configuration. Adds 1 to the bus's `chips_on_bus`.
    pub fn new(context: &mut OpenContext, bus: PathBuf, address: Option<Whole<u16>>) -> Self {
        let bus = context.resolve(bus); // A relative path starts at the configuration's folder.
        let chips_on_bus = context.shared::<AtomicU32>(&bus); // One counter for each bus.
        chips_on_bus.fetch_add(1, Ordering::Relaxed);
        Self { bus, address: address.map_or(DEFAULT_ADDRESS, Whole::get), chips_on_bus }
    }

    /// Returns the chip's id. The agent refuses two sensors with the same id. The default address
    /// is omitted, so the id equals that of a `serial` sensor that wrongly uses the adapter's port.
    pub fn hardware_id(&self) -> String {
        let bus = follow_symlinks(&self.bus);
        if self.address == DEFAULT_ADDRESS { bus } else { format!("{bus} at {}", self.address) }
    }

    /// Returns the chip's folder under Linux's `/sys`. `system_root` is normally `/`.
    pub fn sysfs_folder(&self, system_root: &Path) -> PathBuf {
        let bus = follow_symlinks(&self.bus);
        let bus_number = bus.rsplit('/').next().unwrap_or_default().trim_start_matches("i2c-");
        system_root.join(format!("sys/bus/i2c/devices/{bus_number}-{:04x}", self.address))
    }
}
