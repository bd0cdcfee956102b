//! The sensor kind `ina219`: an INA219 chip on an I2C bus that Linux shows as `/dev/i2c-N`.

use std::io;
use std::path::{Path, PathBuf};

use i2cdev::core::I2CDevice;
use i2cdev::linux::LinuxI2CDevice;
use serde::Deserialize;
use wattrig_types::Fault;
use wattrig_types::number::Whole;

use super::interface::Registers;
use super::sensor::{ChipConfig, open_chip};
use crate::power::config::{OpenContext, keys_of};
use crate::power::i2c::ChipLocation;
use crate::power::sensor::{OpenResult, SensorKind};

pub const KIND: SensorKind =
    SensorKind { name: "ina219", keys: &[keys_of::<Config>, keys_of::<ChipConfig>], open };

#[derive(Deserialize)]
struct Config {
    bus: PathBuf,
    address: Option<Whole<u16>>, // The chip's I2C address, by default 0x40.
}

fn open(context: &mut OpenContext) -> OpenResult {
    let config: Config = context.config()?;
    let location = ChipLocation::new(context, config.bus, config.address);
    let system_root = context.system_root.to_owned(); // Where the folder `sys` is: usually `/`.
    open_chip(context, Some(location.clone()), move |_| connect(&location, &system_root))
}

fn connect(chip: &ChipLocation, system_root: &Path) -> Result<LinuxI2CDevice, Fault> {
    LinuxI2CDevice::new(&chip.bus, chip.address).map_err(|error| {
        let error = io::Error::from(error);
        let help = match error.kind() {
            io::ErrorKind::ResourceBusy => return held_by_kernel(&chip.sysfs_folder(system_root)),
            io::ErrorKind::PermissionDenied => "add this user to the group that owns the bus",
            _ => "load the i2c-dev module, and check `bus` against `i2cdetect -l`",
        };
        Fault::with_cause(format!("cannot open the I2C bus {}", chip.bus.display()), &error, help)
    })
}

/// Returns the fault for a chip that a kernel driver is using. Linux could open the chip by force,
/// but the kernel driver would then change the chip's configuration during our readings.
fn held_by_kernel(chip_folder: &Path) -> Fault {
    let driver = chip_folder.join("driver").read_link().unwrap_or_default();
    // If the driver's name is unknown, the message says "the kernel's own driver".
    let driver = driver.file_name().map_or("own".into(), |name| name.to_string_lossy());
    let chip = chip_folder.file_name().unwrap_or_default().to_string_lossy();
    let help = format!(
        "free the chip with `echo {chip} | sudo tee {}/driver/unbind`, or read the chip through \
         that driver with kind = \"hwmon\"",
        chip_folder.display()
    );
    let message = format!("the kernel's {driver} driver holds the chip {chip}");
    Fault::new(message, help).with_code(Fault::CHIP_HELD_BY_KERNEL)
}

// The 16-bit transfers of SMBus, a subset of I2C, work on more I2C adapters than plain I2C does.
// They put the low byte first, but the chip sends the high byte first.
impl Registers for LinuxI2CDevice {
    fn read(&mut self, register: u8) -> io::Result<u16> {
        Ok(self.smbus_read_word_data(register)?.swap_bytes())
    }

    fn write(&mut self, register: u8, value: u16) -> io::Result<()> {
        Ok(self.smbus_write_word_data(register, value.swap_bytes())?)
    }
}
