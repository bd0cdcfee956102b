//! What the sensors on an I2C bus have in common. I2C is a two-wire bus that several chips share.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::config::{OpenContext, follow_links};

/// The address of an INA219, or of a similar chip, whose address pins are both grounded.
pub(super) const DEFAULT_ADDRESS: u16 = 0x40;

/// How many of the agent's sensors share one bus. The count is final before any sensor is read.
#[derive(Default)]
pub(super) struct ChipCount(AtomicU32);

impl ChipCount {
    /// Counts one more chip on the bus at `path`, and returns the count of that bus.
    pub fn add_chip(context: &mut OpenContext, path: &Path) -> Arc<Self> {
        let count = context.shared::<Self>(path);
        count.0.fetch_add(1, Ordering::Relaxed);
        count
    }

    pub fn get(&self) -> u32 {
        self.0.load(Ordering::Relaxed)
    }
}

/// Returns the folder under `/sys` in which Linux shows the chip at `address` on `bus`.
pub(super) fn sysfs_folder(system_root: &Path, bus: &Path, address: u16) -> PathBuf {
    let bus = follow_links(bus);
    let bus_name = bus.file_name().unwrap_or_default().to_string_lossy();
    let bus_number = bus_name.trim_start_matches("i2c-");
    system_root.join(format!("sys/bus/i2c/devices/{bus_number}-{address:04x}"))
}
