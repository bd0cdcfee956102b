//! Opens a serial port, and explains failures. `serialport` reports a busy port as `NoDevice`.

use std::io;
use std::path::Path;
use std::time::Duration;

use serialport::{ErrorKind, SerialPort};
use wattrig_types::Fault;

/// Opens the port for this process alone, because two readers would each get some of the bytes.
pub fn open(path: &Path, baud: u32, timeout: Duration) -> Result<Box<dyn SerialPort>, Fault> {
    serialport::new(path.to_string_lossy(), baud).timeout(timeout).open().map_err(|error| {
        let help = match error.kind() {
            ErrorKind::Io(io::ErrorKind::PermissionDenied) => {
                "add this user to the group that owns the port; that group is often `dialout`"
            }
            ErrorKind::NoDevice => "close any other program that has the port open",
            _ => "plug in the USB cable, and check the power agent's key `port` against `ls /dev/serial/by-id`",
        };
        Fault::with_cause(format!("cannot open the serial port {}", path.display()), &error, help)
    })
}
