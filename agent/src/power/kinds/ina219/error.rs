//! The ways in which reading an INA219 chip can fail, each with advice for the user.

use std::io;
use std::time::Duration;

use wattrig_types::ErrorWithHelp;

use super::averaging::Averaging;

#[derive(Debug, thiserror::Error)]
pub enum ChipError {
    #[error("the INA219 does not answer")]
    I2cTransfer(#[from] io::Error),
    #[error(
        "the chip is not an INA219: its configuration reads {read:#06x} after {written:#06x} was written"
    )]
    WrongChip { written: u16, read: u16 },
    /// `bus` is the datasheet's "bus voltage" register. That "bus" is the supply line, not I2C.
    #[error("the INA219's voltage register reads {bus:#06x}, which is not a possible value")]
    ImpossibleVoltage { bus: u16 },
    #[error("the INA219's configuration has changed from {written:#06x} to {read:#06x}")]
    Reconfigured { written: u16, read: u16 },
    #[error("the INA219 keeps resetting itself")]
    KeepsResetting,
    #[error("the INA219 has stopped measuring")]
    Stalled,
    #[error(
        "the INA219 converts faster than it can be read: reading one register takes {read_time:.1?}"
    )]
    RegisterReadTooSlow { read_time: Duration },
    /// `alternative` is a setting for which the I2C bus is fast enough, if there is one.
    #[error("the I2C bus is too slow for averaging = \"{averaging}\"")]
    BusTooSlow { averaging: Averaging, alternative: Option<Averaging> },
}

impl ErrorWithHelp for ChipError {
    fn remedy(&self) -> String {
        let help = match self {
            Self::BusTooSlow { alternative: Some(usable), .. } => &format!(
                "set averaging = \"{usable}\", or remove that key; or speed up the bus (docs/sensors.md)"
            ),
            Self::BusTooSlow { alternative: None, .. } => {
                "the I2C bus is too slow for every value of `averaging`: put fewer chips on it, \
                 or speed it up (docs/sensors.md)"
            }
            Self::I2cTransfer(_) | Self::WrongChip { .. } => {
                "check the wires, and that `i2cdetect` shows the chip at `address`"
            }
            Self::ImpossibleVoltage { .. } => {
                "check the I2C bus's wires and pull-up resistors, and shorten its cable"
            }
            Self::KeepsResetting => "give the chip a supply whose voltage does not fall under load",
            Self::Stalled | Self::Reconfigured { .. } => {
                "check that no other program is using the chip"
            }
            Self::RegisterReadTooSlow { .. } => {
                "raise `averaging`, speed up the bus (docs/sensors.md), or stop other programs on \
                 the host"
            }
        };
        help.into()
    }
}
