//! The sensors on a serial port, over a pseudo-terminal.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};

use super::bus::Bus;
use crate::support::Bench;
use crate::support::agents::{Agent, Clocks};
use crate::support::meter::{Meter, assert_reads};

/// The device's end, and the port's path. The port is held open, as a real one outlives its users.
pub(super) fn terminal() -> (File, File, String) {
    let device = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&device).and(unlockpt(&device)).unwrap();
    let path = ptsname(&device, []).unwrap().into_string().unwrap();
    let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
    let port = File::from(rustix::fs::open(&path, flags, rustix::fs::Mode::empty()).unwrap());
    let mut settings = tcgetattr(&port).unwrap();
    settings.make_raw();
    tcsetattr(&port, OptionalActions::Now, &settings).unwrap();
    (device.into(), port, path)
}

/// The firmware of a Bus Pirate v3, from its terminal to the I2C mode of its binary protocol.
/// Its USB adapter holds each answer back for `latency`.
fn bus_pirate(mut line: File, bus: Bus, latency: Duration) -> io::Result<()> {
    let (mut zeros, mut binary, mut i2c, mut powered) = (0, false, false, false);
    loop {
        let mut command = [0];
        line.read_exact(&mut command)?;
        let answer = match (command[0], binary, i2c) {
            (0x00, ..) if binary || zeros == 19 => {
                (binary, i2c) = (true, false);
                b"BBIO1".to_vec()
            }
            (byte, false, _) => {
                zeros = if byte == 0 { zeros + 1 } else { 0 };
                Vec::new()
            }
            (0x02, true, false) => {
                i2c = true;
                b"I2C1".to_vec()
            }
            (byte @ 0x40..=0x4f, _, true) => {
                powered = byte & 0b1100 == 0b1100;
                vec![1]
            }
            (0x60..=0x63, _, true) => vec![1],
            (0x08, _, true) => {
                let mut lengths = [0; 4];
                line.read_exact(&mut lengths)?;
                let mut written = vec![0; u16::from_be_bytes([lengths[0], lengths[1]]).into()];
                line.read_exact(&mut written)?;
                let read = match (written[0] & 1, written.len(), lengths[3]) {
                    (0, _, 0) => bus.write(written[0] >> 1, &written[1..]).map(|()| Vec::new()),
                    (1, 1, 2) => bus.read(written[0] >> 1).map(Vec::from),
                    _ => None,
                };
                read.filter(|_| powered).map_or(vec![0], |data| [vec![1], data].concat())
            }
            _ => vec![0],
        };
        std::thread::sleep(if i2c { latency } else { Duration::ZERO });
        line.write_all(&answer)?;
    }
}

#[test]
fn a_bus_pirate_reads_several_chips_and_tells_of_a_reset_and_of_one_that_is_gone() {
    let (bench, bus) = (Bench::new(), Bus::new(&[(0x40, 0.4), (0x41, -0.2)]));
    let ((device, _port, path), chips) = (terminal(), bus.clone());
    std::thread::spawn(move || bus_pirate(device, chips, Duration::ZERO));
    let sensor = |address| {
        format!(
            "[sensors.at-{address}]
             kind = 'buspirate'
             port = '{path}'
             address = 0x{address}
             shunt = '0.1 ohm'
             averaging = '32x/32x'\n"
        )
    };
    let meter = Meter::start(&bench, &[40, 41, 42].map(sensor).concat());
    meter.readings("at-40", 5).iter().for_each(|reading| assert_reads(reading, 4.96, 0.4));
    meter.readings("at-41", 5).iter().for_each(|reading| assert_reads(reading, 5.02, -0.2));
    assert!(meter.fault("at-42", "no chip acknowledges").help.contains("`address`"));

    let mut reset = false;
    meter.watch("at-40", |batch| {
        batch.readings.iter().for_each(|reading| assert_reads(reading, 4.96, 0.4));
        if !std::mem::replace(&mut reset, true) || batch.fault.is_some() {
            bus.reset(0x40);
        }
        batch.readings.iter().any(|reading| reading.after_reset).then_some(())
    });
    bus.unplug(0x41);
    meter.fault("at-41", "does not answer");
    assert_reads(&meter.readings("at-40", 1)[0], 4.96, 0.4);
}

#[test]
fn a_bus_pirate_with_its_usual_latency_gives_readings_or_names_a_setting_that_does() {
    let bench = Bench::new();
    let ports = [(); 2].map(|()| {
        let (device, port, path) = terminal();
        let latency = Duration::from_millis(16);
        std::thread::spawn(move || bus_pirate(device, Bus::new(&[(0x40, 0.4)]), latency));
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

    // A run is refused before it starts.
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
fn a_port_with_no_bus_pirate_is_named() {
    let (bench, (_device, _port, path)) = (Bench::new(), terminal());
    let keys = "kind = 'buspirate'\nshunt = '0.1 ohm'";
    let config =
        format!("[sensors.mute]\n{keys}\nport = '{path}'\n[sensors.absent]\n{keys}\nport = 'x'");
    let meter = Meter::start(&bench, &config);
    meter.fault("mute", &format!("no Bus Pirate answers at {path}"));
    assert!(meter.fault("absent", "cannot open the serial port").help.contains("plug it in"));
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Board {
    Samples,
    Restarts,
    Babbles,
    Silent,
}

/// An ESP8266 that prints `micros(), volts, milliamps` every 10 ms, on a clock 0.3% fast.
pub(super) fn board(mut line: File, orders: mpsc::Receiver<Board>) -> io::Result<()> {
    line.write_all(b" ets Jan  8 2013,rst cause:2\r\n\xff\xfe\x00garbage\r\n# us V mA\r\n")?;
    let (mut state, mut boot, started) = (Board::Samples, 0, Instant::now());
    for number in 100.. {
        std::thread::sleep(
            (Duration::from_millis(10) * (number - 100)).saturating_sub(started.elapsed()),
        );
        match orders.try_recv() {
            Ok(Board::Restarts) => (state, boot) = (Board::Samples, number),
            Ok(order) => state = order,
            Err(mpsc::TryRecvError::Disconnected) => break,
            Err(mpsc::TryRecvError::Empty) => {}
        }
        match state {
            Board::Samples => write!(line, "{}, 5.05,\t320.5\r\n", (number - boot) * 10_030)?,
            Board::Babbles => line.write_all(b"Bus Voltage: 5.05 V\r\n")?,
            _ => {}
        }
    }
    Ok(())
}

#[test]
fn a_microcontrollers_lines_become_readings_and_its_troubles_are_named() {
    let (bench, (device, _port, path), (order, orders)) =
        (Bench::new(), terminal(), mpsc::channel());
    std::thread::spawn(move || board(device, orders));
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

    order.send(Board::Babbles).unwrap();
    assert!(meter.fault("esp", r#"such as "Bus Voltage: 5.05 V""#).help.contains("`columns`"));
    let mut restart = Some(Board::Restarts);
    meter.watch("esp", |batch| {
        restart.take().into_iter().for_each(|restart| order.send(restart).unwrap());
        batch.readings.iter().find(|reading| reading.after_reset).map(drop)
    });
    order.send(Board::Silent).unwrap();
    meter.fault("esp", "sends no line");
    drop(order);
    meter.fault("esp", "cannot open the serial port");
}
