//! Runs the real INA219 driver on a simulated chip. The simulated host sleeps longer than the
//! driver asks, as a real host does. Times are in nanoseconds.

use std::cell::{Cell, RefCell};
use std::io;
use std::time::Duration;

use wattrig_agent::power::ina219::model::{ChipErrors, ChipModel, SimulatedLoad};
use wattrig_agent::power::ina219::{ChipSetup, Ina219, Schedule, Timer};
use wattrig_proto::v1;
use wattrig_records::PowerRow;
use wattrig_sut::wire::{PowerStep, WireClock};
use wattrig_types::{AgentClock, Calibration, Ohms, PowerRange, SensorSpec, Stamp};

use crate::path::{MS, Random, Remote};
use crate::stick::{BUSY_WATTS, IDLE_WATTS, Stick};

pub const SHUNT: Ohms = Ohms(0.1);
/// The time of one I2C transfer at 400 kHz. Reading a register takes two transfers.
pub const FAST_BUS: f64 = 60e3;
/// The time of one I2C transfer at 100 kHz.
pub const SLOW_BUS: f64 = 240e3;
/// The default of the key `shunt_tolerance_percent`, as a fraction.
const SHUNT_TOLERANCE: f64 = 0.01;

/// A simulated INA219, with its settings, its bus and the behaviour of its host.
#[derive(Clone)]
pub struct Meter {
    pub setup: ChipSetup,
    /// The ratio of the chip's conversion times to the typical ones in the datasheet.
    pub time_ratio: f64,
    /// The share of the host's sleeps that end late by 5 ms on average, instead of 20 µs.
    pub stalls: f64,
    pub errors: ChipErrors,
    pub calibration: Option<Calibration>,
    /// The time of one I2C transfer.
    transfer: f64,
}

/// The simulated host. It gives the driver its timer, and gives the chip its load.
struct Host<'a> {
    now: Cell<f64>,
    random: RefCell<Random>,
    meter: &'a Meter,
    remote: &'a Remote,
    stick: &'a Stick,
}

impl Meter {
    /// Returns a chip with no measurement errors, on a fast bus.
    pub fn ideal(averaging: &str, random: &mut Random) -> Self {
        Self::on_bus(Some(averaging), FAST_BUS, random)
    }

    /// Returns an uncalibrated chip with random errors within the datasheet's limits. Only the key
    /// `shunt` is set, so the driver chooses the averaging.
    pub fn with_errors(transfer: f64, random: &mut Random) -> Self {
        Self { errors: ChipErrors::random(random.seed()), ..Self::on_bus(None, transfer, random) }
    }

    pub fn on_bus(averaging: Option<&str>, transfer: f64, random: &mut Random) -> Self {
        let averaging = averaging.map(|text| text.to_owned().try_into().unwrap());
        let read_time = Duration::from_nanos(2 * transfer as u64);
        Self {
            setup: ChipSetup {
                shunt: SHUNT,
                schedule: Schedule::new(averaging, read_time).unwrap(),
            },
            time_ratio: random.between(0.9, 1.1),
            stalls: 0.0,
            errors: ChipErrors::default(),
            calibration: None,
            transfer,
        }
    }

    /// Returns the true length of a window, rounded as in the simulated chip.
    pub fn window(&self) -> f64 {
        self.setup.schedule.averaging.window_length().mul_f64(self.time_ratio).as_nanos() as f64
    }

    /// Returns the description that a power agent would give for this sensor.
    pub fn spec(&self) -> SensorSpec {
        let spec = self.setup.spec(SHUNT_TOLERANCE, self.calibration.as_ref());
        SensorSpec { kind: "sim:ina219".into(), simulated: true, ..spec }
    }

    /// Returns the description of a sensor whose only error is the rounding of its registers, and
    /// whose load has a known power range.
    pub fn ideal_spec(&self) -> SensorSpec {
        SensorSpec {
            gain_error: 0.0,
            gain_limits: Vec::new(),
            offset_error_a: 5e-6 / SHUNT.0,
            power_range: Some(PowerRange { lowest_w: IDLE_WATTS, highest_w: BUSY_WATTS }),
            ..self.spec()
        }
    }

    /// Returns the driver's readings of `stick` from time 0 to `until`. Their timestamps come from
    /// the clock of `remote`.
    pub fn read(
        &self,
        stick: &Stick,
        remote: &Remote,
        until: f64,
        random: &mut Random,
    ) -> Vec<PowerRow> {
        let schedule = fastrand::Rng::with_seed(random.seed());
        let random = RefCell::new(random.fork());
        let host = Host { now: Cell::new(0.0), random, meter: self, remote, stick };
        let mut model = ChipModel::new(&host, self.setup.shunt);
        model.time_ratio = self.time_ratio;
        model.errors = self.errors;
        let mut chip = Ina219::start(model, &host, self.setup, schedule).unwrap();
        let next = |sequence| {
            let reading = chip.next_reading().unwrap();
            row(sequence, self.calibration.as_ref().map_or(reading, |by| reading.calibrated(by)))
        };
        (0..).take_while(|_| host.now.get() < until).map(next).collect()
    }
}

/// Converts a reading to a row of `power.csv`.
pub fn row(sequence: u64, reading: v1::Reading) -> PowerRow {
    PowerRow {
        sensor: "meter/rail".into(),
        sequence,
        start_ns: Stamp::from_nanos(reading.start_ns),
        end_ns: Stamp::from_nanos(reading.end_ns),
        edge_error_ns: reading.edge_error_ns,
        length_error_ns: reading.length_error_ns,
        voltage_v: Some(reading.volts),
        current_a: Some(reading.amps),
        clipped: reading.clipped,
        simulated: true,
        power_w: reading.watts,
        missed: reading.missed,
        after_reset: reading.after_reset,
        probe: reading.probe,
        gauge_w: reading.gauge_watts,
    }
}

/// Returns the readings of `stick` in `windows`, from a sensor with no errors. The supply is a
/// constant 5 V.
pub fn exact_readings(
    stick: &Stick,
    remote: &Remote,
    windows: impl IntoIterator<Item = (f64, f64)>,
) -> Vec<PowerRow> {
    let reading = |window: (f64, f64)| v1::Reading {
        start_ns: remote.clock(window.0).nanos(),
        end_ns: remote.clock(window.1).nanos(),
        volts: 5.0,
        amps: stick.watts(window) / 5.0,
        ..v1::Reading::default()
    };
    (0..).zip(windows).map(|(sequence, window)| row(sequence, reading(window))).collect()
}

impl SimulatedLoad for &Host<'_> {
    fn now(&mut self) -> Stamp<WireClock> {
        self.now.update(|now| now + self.meter.transfer);
        Stamp::from_nanos(self.now.get() as i64)
    }

    fn steps(&mut self) -> io::Result<&[PowerStep]> {
        Ok(&self.stick.steps)
    }

    fn cable_resistance(&self) -> Ohms {
        self.stick.cable
    }
}

impl Timer for &Host<'_> {
    fn now(&self) -> Stamp<AgentClock> {
        self.remote.clock(self.now.get())
    }

    fn sleep(&self, span: Duration) {
        let mut random = self.random.borrow_mut();
        let mean = if random.between(0.0, 1.0) < self.meter.stalls { 5.0 * MS } else { 20e3 };
        self.now.update(|now| now + span.as_nanos() as f64 + random.exponential(mean).round());
    }
}
