//! Tests the sensors that use a serial port: `buspirate` (a USB-to-I2C adapter) and `serial` (a
//! microcontroller that prints readings). A pseudo-terminal stands in for the port.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};

use super::bus::Bus;
use crate::support::Bench;
use crate::support::agents::{Agent, Clocks};
use crate::support::meter::{Meter, assert_reads};

pub(super) struct PseudoTerminal {
    /// The end that the simulated hardware reads and writes.
    pub device: File,
    /// The agent's end. A test keeps it open, because a real port also stays when a user closes it.
    pub port: File,
    pub path: String,
}

impl PseudoTerminal {
    pub fn new() -> Self {
        let device =
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&device).and(unlockpt(&device)).unwrap();
        let path = ptsname(&device, []).unwrap().into_string().unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let port = File::from(rustix::fs::open(&path, flags, Mode::empty()).unwrap());
        let mut settings = tcgetattr(&port).unwrap();
        settings.make_raw();
        tcsetattr(&port, OptionalActions::Now, &settings).unwrap();
        Self { device: device.into(), port, path }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum PirateMode {
    Text,
    Binary,
    I2c,
}

/// Acts as the firmware of a Bus Pirate v3, whose USB chip delays each I2C answer by `latency`.
/// The answer 1 means success, and 0 means failure.
fn run_bus_pirate(mut line: File, bus: Bus, latency: Duration) -> io::Result<()> {
    let mut mode = PirateMode::Text;
    let mut zeros_in_a_row = 0;
    let mut powered = false;
    loop {
        let mut command = [0];
        line.read_exact(&mut command)?;
        let answer = match (command[0], mode) {
            (0x00, _) if mode != PirateMode::Text || zeros_in_a_row == 19 => {
                mode = PirateMode::Binary;
                b"BBIO1".to_vec()
            }
            (byte, PirateMode::Text) => {
                zeros_in_a_row = if byte == 0 { zeros_in_a_row + 1 } else { 0 };
                Vec::new()
            }
            (0x02, PirateMode::Binary) => {
                mode = PirateMode::I2c;
                b"I2C1".to_vec()
            }
            // Two bits of this command switch the power output and the pull-up resistors.
            (byte @ 0x40..=0x4f, PirateMode::I2c) => {
                powered = byte & 0b1100 == 0b1100;
                vec![1]
            }
            // These commands set the speed.
            (0x60..=0x63, PirateMode::I2c) => vec![1],
            // This command writes to a chip, and then reads from it.
            (0x08, PirateMode::I2c) => {
                let mut lengths = [0; 4];
                line.read_exact(&mut lengths)?;
                let mut written = vec![0; u16::from_be_bytes([lengths[0], lengths[1]]).into()];
                line.read_exact(&mut written)?;
                let address = written[0] >> 1;
                let is_read = written[0] & 1 == 1;
                let read = match lengths[3] {
                    0 if !is_read => bus.write(address, &written[1..]).map(|()| Vec::new()),
                    2 if is_read && written.len() == 1 => bus.read(address).map(Vec::from),
                    _ => None,
                };
                match read {
                    Some(data) if powered => [vec![1], data].concat(),
                    _ => vec![0],
                }
            }
            _ => vec![0],
        };
        std::thread::sleep(if mode == PirateMode::I2c { latency } else { Duration::ZERO });
        line.write_all(&answer)?;
    }
}

#[test]
fn timed_a_bus_pirate_reads_several_chips_and_reports_a_reset_and_a_missing_chip() {
    let bench = Bench::timed();
    let bus = Bus::new(&[(0x40, 0.4), (0x41, -0.2)]);
    let PseudoTerminal { device, port: _port, path } = PseudoTerminal::new();
    let chips = bus.clone();
    std::thread::spawn(move || run_bus_pirate(device, chips, Duration::ZERO));
    let tables = [40, 41, 42].map(|address| {
        format!(
            "[sensors.at-{address}]
             kind = 'buspirate'
             port = '{path}'
             address = 0x{address}
             shunt = '0.1 ohm'
             averaging = '32x/32x'\n"
        )
    });
    let meter = Meter::start(&bench, &tables.concat());
    meter.readings("at-40", 5).iter().for_each(|reading| assert_reads(reading, 4.96, 0.4));
    meter.readings("at-41", 5).iter().for_each(|reading| assert_reads(reading, 5.02, -0.2));
    assert!(meter.fault("at-42", "no chip acknowledges").help.contains("`address`"));

    bus.assert_reset_is_reported(&meter, "at-40");
    bus.unplug(0x41);
    meter.fault("at-41", "does not answer");
    assert_reads(&meter.readings("at-40", 1)[0], 4.96, 0.4);
}

#[test]
fn timed_a_slow_bus_pirate_gives_readings_or_suggests_an_averaging_that_works() {
    let bench = Bench::timed();
    let ports = [(); 2].map(|()| {
        let PseudoTerminal { device, port, path } = PseudoTerminal::new();
        let latency = Duration::from_millis(16);
        std::thread::spawn(move || run_bus_pirate(device, Bus::new(&[(0x40, 0.4)]), latency));
        (port, path)
    });
    let config = format!(
        "[sensors]
         chosen = {{ kind = 'buspirate', port = '{}', shunt = '0.1 ohm' }}
         given = {{ kind = 'buspirate', port = '{}', shunt = '0.1 ohm', averaging = '32x/32x' }}",
        ports[0].1, ports[1].1
    );
    let meter = Meter::start(&bench, &config);
    meter.readings("chosen", 8).iter().for_each(|reading| assert_reads(reading, 4.96, 0.4));
    assert!(meter.sensor("chosen").description.ends_with("128x/1x"));
    meter.fault("given", "too slow");

    // A run that uses the sensor `given` is refused before it starts.
    let agent = Agent::start(&bench, "agent", "cache_dir = 'cache'", Clocks::Injected, 0);
    let lab = format!(
        "hosts = {{ pi = '{}', meter = '{}' }}
         devices.a = {{ at = 'pi/sim:2ms', sensor = 'meter/given' }}",
        agent.address, meter.address
    );
    bench.write("lab.toml", lab);
    let refused = bench.run("bench builtin:null --lab lab.toml -o out").expect(2);
    refused.says(&[r#"too slow for averaging = "32x/1x""#, r#"set averaging = "128x/1x""#]);
    assert!(!bench.path("out").exists());
}

#[test]
fn timed_a_port_with_no_bus_pirate_is_named_in_the_fault() {
    let bench = Bench::timed();
    let terminal = PseudoTerminal::new();
    let path = &terminal.path;
    let keys = "kind = 'buspirate'\nshunt = '0.1 ohm'";
    let config =
        format!("[sensors.mute]\n{keys}\nport = '{path}'\n[sensors.absent]\n{keys}\nport = 'x'");
    let meter = Meter::start(&bench, &config);
    meter.fault("mute", &format!("no Bus Pirate answers at {path}"));
    assert!(
        meter.fault("absent", "cannot open the serial port").help.contains("plug in the USB cable")
    );
}

/// What a test tells the simulated board to do.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum BoardCommand {
    PrintReadings,
    Restart,
    PrintOtherText,
    PrintNothing,
}

/// Acts as an ESP8266 board that prints `microseconds, volts, milliamps` every 10 ms, with a clock
/// that is 0.3% fast. It ends when the sender of `commands` is dropped.
pub(super) fn run_board(mut line: File, commands: mpsc::Receiver<BoardCommand>) -> io::Result<()> {
    const FIRST_LINE: u32 = 100;
    line.write_all(b" ets Jan  8 2013,rst cause:2\r\n\xff\xfe\x00garbage\r\n# us V mA\r\n")?;
    let started = Instant::now();
    let mut state = BoardCommand::PrintReadings;
    let mut booted_at_line = 0;
    for number in FIRST_LINE.. {
        let due = Duration::from_millis(10) * (number - FIRST_LINE);
        std::thread::sleep(due.saturating_sub(started.elapsed()));
        match commands.try_recv() {
            Ok(BoardCommand::Restart) => {
                state = BoardCommand::PrintReadings;
                booted_at_line = number;
            }
            Ok(command) => state = command,
            Err(mpsc::TryRecvError::Disconnected) => break,
            Err(mpsc::TryRecvError::Empty) => {}
        }
        let micros = (number - booted_at_line) * 10_030;
        match state {
            BoardCommand::PrintReadings => write!(line, "{micros}, 5.05,\t320.5\r\n")?,
            BoardCommand::PrintOtherText => line.write_all(b"Bus Voltage: 5.05 V\r\n")?,
            _ => {}
        }
    }
    Ok(())
}

#[test]
fn timed_a_microcontrollers_lines_become_readings_and_its_faults_are_reported() {
    let bench = Bench::timed();
    let PseudoTerminal { device, port: _port, path } = PseudoTerminal::new();
    let (board, commands) = mpsc::channel();
    std::thread::spawn(move || run_board(device, commands));
    let config = format!(
        "[sensors.esp]\nkind = 'serial'\nport = '{path}'\ncolumns = ['time_us', 'voltage_v', 'current_ma']"
    );
    let meter = Meter::start(&bench, &config);
    let readings = meter.readings("esp", 100);
    readings.iter().for_each(|reading| assert_reads(reading, 5.05, 0.3205));
    assert!(readings.windows(2).all(|pair| pair[0].end_ns <= pair[1].start_ns));
    let sensor = meter.sensor("esp");
    assert_eq!((sensor.period_ns + 500) / 1000, 10_030);
    assert!(sensor.assumed.unwrap().contains("arrives within 20ms"));

    board.send(BoardCommand::PrintOtherText).unwrap();
    assert!(meter.fault("esp", r#"such as "Bus Voltage: 5.05 V""#).help.contains("`columns`"));
    let mut restart = Some(BoardCommand::Restart);
    meter.watch("esp", |batch| {
        if let Some(restart) = restart.take() {
            board.send(restart).unwrap();
        }
        batch.readings.iter().find(|reading| reading.after_reset).map(drop)
    });
    board.send(BoardCommand::PrintNothing).unwrap();
    meter.fault("esp", "sends no line");
    drop(board);
    meter.fault("esp", "cannot open the serial port");
}
