//! The sensor kind `buspirate`: an INA219 chip behind a Bus Pirate, which is an adapter from a USB
//! serial port to an I2C bus. The agent uses the adapter's binary protocol, which is named BBIO1.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Deserialize;
use serialport::{ClearBuffer, SerialPort};
use wattrig_types::Fault;
use wattrig_types::number::Whole;

use super::driver::CONFIG_REGISTER;
use super::interface::Registers;
use super::sensor::{ChipConfig, open_chip};
use crate::power::config::{OpenContext, keys_of};
use crate::power::i2c::ChipLocation;
use crate::power::sensor::{OpenResult, SensorKind};
use crate::power::serial_port;

pub const KIND: SensorKind =
    SensorKind { name: "buspirate", keys: &[keys_of::<Config>, keys_of::<ChipConfig>], open };

const BAUD: u32 = 115_200;
/// To enter binary mode, send this 20 times from the text mode, or once from a mode such as I2C.
const ENTER_BINARY_MODE: u8 = 0x00;
const MAX_BINARY_MODE_ATTEMPTS: u32 = 30;
const ENTER_I2C_MODE: u8 = 0x02;
/// Turns on the bus's pull-up resistors, and the adapter's power output, which may supply the chip.
const ENABLE_POWER_AND_PULL_UPS: u8 = 0x4c;
const SET_SPEED_100_KHZ: u8 = 0x62;
const WRITE_THEN_READ: u8 = 0x08; // One I2C transaction: the address byte, then data in or out.
/// The adapter's two answers to a command.
const SUCCESS: u8 = 0x01;
const NOT_ACKNOWLEDGED: u8 = 0x00;
/// How long to wait for the greeting `BBIO1`. The adapter's USB chip delays bytes by up to 16 ms.
const GREETING_TIMEOUT: Duration = Duration::from_millis(30);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a chip gets to start after the adapter has powered it.
const POWER_UP_TIME: Duration = Duration::from_millis(30);
/// Limits the read of the greeting, because a serial device of another type may never stop sending.
const MAX_GREETING_BYTES: u64 = 256;
/// What the chip's configuration register holds after a reset.
const CONFIG_AFTER_RESET: u16 = 0x399f;

#[derive(Deserialize)]
struct Config {
    port: PathBuf,
    address: Option<Whole<u16>>,
}

fn open(context: &mut OpenContext) -> OpenResult {
    let config: Config = context.config()?;
    let location = ChipLocation::new(context, config.port, config.address);
    let adapter: Arc<Adapter> = context.shared(&location.bus); // `bus` is the serial port's path.
    // The sensor calls this closure at its start, and again after each failure.
    open_chip(context, Some(location.clone()), move |_shunt_ohms| {
        adapter.connect(&location.bus)?;
        Ok(Chip { adapter: Arc::clone(&adapter), address: location.address as u8, selected: None })
    })
}

/// One Bus Pirate, which all the chips on its bus share.
#[derive(Default)]
struct Adapter {
    /// `None` while the port is closed. It is closed after any error of the port or the protocol,
    /// because the two ends may then disagree on where a command starts.
    port: Mutex<Option<Box<dyn SerialPort>>>,
}

impl Adapter {
    fn connect(&self, path: &Path) -> Result<(), Fault> {
        let mut shared_port = self.port.lock().expect("no thread panics while it holds the lock");
        if shared_port.is_none() {
            let mut port = serial_port::open(path, BAUD, GREETING_TIMEOUT)?;
            enter_i2c_mode(port.as_mut()).map_err(|error| {
                let help = "check `port`, and plug the Bus Pirate in again; a Bus Pirate 5 or \
                            later must be in its legacy binary mode";
                let message = format!("no Bus Pirate answers at {}", path.display());
                Fault::with_cause(message, &error, help)
            })?;
            *shared_port = Some(port);
        }
        Ok(())
    }

    /// Makes one I2C transaction: sends `written`, which starts with the address, and fills `read`.
    fn transfer(&self, written: &[u8], read: &mut [u8]) -> io::Result<()> {
        let mut shared_port = self.port.lock().expect("no thread panics while it holds the lock");
        // An early return drops the port, and so closes it.
        let mut port = shared_port.take().ok_or(io::ErrorKind::NotConnected)?;
        // Each length has two bytes, with the high byte first.
        let lengths = [0, written.len() as u8, 0, read.len() as u8];
        port.write_all(&[&[WRITE_THEN_READ], &lengths[..], written].concat())?;
        let mut status = [0];
        port.read_exact(&mut status)?;
        let outcome = match status {
            [SUCCESS] => Ok(port.read_exact(read)?),
            [NOT_ACKNOWLEDGED] => Err(io::Error::other("no chip acknowledges its address")),
            [other] => return Err(io::Error::other(format!("the Bus Pirate sent {other:#04x}"))),
        };
        *shared_port = Some(port);
        outcome
    }
}

fn enter_i2c_mode(port: &mut dyn SerialPort) -> io::Result<()> {
    enter_binary_mode(port)?;
    port.clear(ClearBuffer::Input)?;
    port.set_timeout(ANSWER_TIMEOUT)?;
    send_command(port, ENTER_I2C_MODE, b"I2C1")?;
    send_command(port, ENABLE_POWER_AND_PULL_UPS, &[SUCCESS])?;
    send_command(port, SET_SPEED_100_KHZ, &[SUCCESS])?;
    std::thread::sleep(POWER_UP_TIME);
    Ok(())
}

fn enter_binary_mode(port: &mut dyn SerialPort) -> io::Result<()> {
    let mut received = Vec::new();
    for _ in 0..MAX_BINARY_MODE_ATTEMPTS {
        if port.write_all(&[ENTER_BINARY_MODE]).is_ok() {
            // Read until the timeout, so that no second greeting stays in the port's buffer.
            let mut greeting = io::Read::take(&mut *port, MAX_GREETING_BYTES);
            let _ = io::Read::read_to_end(&mut greeting, &mut received);
        }
        if received.ends_with(b"BBIO1") {
            return Ok(());
        }
    }
    Err(io::Error::other("the device does not send the greeting `BBIO1`"))
}

fn send_command(port: &mut dyn SerialPort, command: u8, expected_answer: &[u8]) -> io::Result<()> {
    let mut answer = vec![0; expected_answer.len()];
    port.write_all(&[command])?;
    port.read_exact(&mut answer)?;
    if answer != expected_answer {
        let message = format!("its answer to the command {command:#04x} is {answer:02x?}");
        return Err(io::Error::other(message));
    }
    Ok(())
}

/// One INA219 on the adapter's bus. On I2C, the first byte of a transaction is the chip's address,
/// followed by one bit: 0 to write, or 1 to read.
struct Chip {
    adapter: Arc<Adapter>,
    address: u8,
    /// The register that the chip will send next, if that is known.
    selected: Option<u8>,
}

impl Chip {
    /// Selects the register if necessary, and reads it. These are two transactions, as the adapter
    /// sends no I2C repeated start. Clears `selected`, so that a retry selects the register again.
    fn select_and_read(&mut self, register: u8) -> io::Result<u16> {
        if self.selected.take() != Some(register) {
            self.adapter.transfer(&[self.address << 1, register], &mut [])?;
        }
        let mut bytes = [0; 2];
        self.adapter.transfer(&[self.address << 1 | 1], &mut bytes)?;
        Ok(u16::from_be_bytes(bytes))
    }
}

impl Registers for Chip {
    fn read(&mut self, register: u8) -> io::Result<u16> {
        let mut value = self.select_and_read(register)?;
        // A reset makes the chip send its configuration register. If so, select `register` again.
        if value == CONFIG_AFTER_RESET && register != CONFIG_REGISTER {
            value = self.select_and_read(register)?;
        }
        self.selected = Some(register);
        Ok(value)
    }

    fn write(&mut self, register: u8, value: u16) -> io::Result<()> {
        self.selected = None;
        let [high, low] = value.to_be_bytes();
        self.adapter.transfer(&[self.address << 1, register, high, low], &mut [])
    }
}
