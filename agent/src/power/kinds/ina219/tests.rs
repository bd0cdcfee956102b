//! Tests the INA219 driver against the model of the chip, in simulated time. The driver reads the
//! current in averaged windows, and the voltage in short spot readings (`Reading::probe`).

use std::cell::Cell;
use std::io;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use wattrig_proto::v1::Reading;
use wattrig_sut::wire::{PowerStep, WireClock};
use wattrig_types::{AgentClock, ErrorWithHelp, Ohms, Stamp, Watts, nanos};

use super::driver::{CONFIG_REGISTER, READY_FLAG, measure_read_time};
use super::model::{ChipModel, SimulatedLoad, current_and_power};
use super::*;

const SHUNT_OHMS: Ohms = Ohms(0.1);
/// The error of a time that is read from [`Simulation::ramp`]: half of the chip's resolution of
/// 0.1 mA, which is 50 µs of the ramp, plus half of the ramp's step of 10 µs.
const RAMP_RESOLUTION_NS: i64 = 55_000;

/// A simulated clock, I2C bus and load. Clones share the clock.
#[derive(Clone, Default)]
struct Simulation {
    now_ns: Rc<Cell<i64>>,
    steps: Vec<PowerStep>,
    /// How long one transfer on the bus takes. A register read is two transfers.
    transfer_micros: i64,
    /// Each sleep lasts too long by the next of these amounts. The list repeats.
    oversleep_micros: Vec<i64>,
    sleep_count: Rc<Cell<usize>>,
}

impl SimulatedLoad for Simulation {
    fn now(&mut self) -> Stamp<WireClock> {
        self.now_ns.update(|now| now + self.transfer_micros * 1000);
        Stamp::from_nanos(self.now_ns.get())
    }

    fn steps(&mut self) -> io::Result<&[PowerStep]> {
        Ok(&self.steps)
    }
}

impl Timer for Simulation {
    fn now(&self) -> Stamp<AgentClock> {
        Stamp::from_nanos(self.now_ns.get())
    }

    fn sleep(&self, span: Duration) {
        let count = self.sleep_count.replace(self.sleep_count.get() + 1);
        let over = self.oversleep_micros.iter().cycle().nth(count).unwrap_or(&0);
        self.now_ns.update(|now| now + nanos(span) + over * 1000);
    }
}

impl Simulation {
    fn steady(watts: f64) -> Self {
        let steps = vec![PowerStep { at: Stamp::from_nanos(0), power: Watts(watts) }];
        Self { steps, transfer_micros: 60, ..Self::default() }
    }

    /// The current rises by 1 mA each millisecond, so a reading shows when it was really taken.
    fn ramp() -> Self {
        let steps = (0..3_000_000_i64).step_by(10).map(|micros| {
            let amps = (micros as f64 + 5.0) / 1e6;
            let power = Watts((5.0 - 0.1 * amps) * amps);
            PowerStep { at: Stamp::from_nanos(micros * 1000), power }
        });
        Self { steps: steps.collect(), ..Self::default() }
    }

    fn with_transfers_of(self, transfer_micros: i64) -> Self {
        Self { transfer_micros, ..self }
    }

    fn setup(&self, averaging: Option<&str>) -> Result<ChipSetup, ChipError> {
        let mut chip = ChipModel::new(self.clone(), SHUNT_OHMS);
        let read_time = measure_read_time(&mut chip, self).unwrap();
        let averaging = averaging.map(|text| text.to_owned().try_into().unwrap());
        Ok(ChipSetup { shunt: SHUNT_OHMS, schedule: Schedule::new(averaging, read_time)? })
    }

    /// `time_ratio` is the ratio of the chip's conversion times to the typical ones.
    fn driver(self, averaging: &str, time_ratio: f64) -> Ina219<ChipModel<Self>, Self> {
        let mut model = ChipModel::new(self.clone(), SHUNT_OHMS);
        model.time_ratio = time_ratio;
        let setup = self.setup(Some(averaging)).unwrap();
        Ina219::start(model, self, setup, Rng::with_seed(0)).unwrap()
    }
}

fn readings_of<R: Registers>(chip: &mut Ina219<R, Simulation>, count: usize) -> Vec<Reading> {
    (0..count).map(|_| chip.next_reading().unwrap()).collect()
}

/// A bus on which the transfers whose numbers are in `failing` are not acknowledged.
struct FlakyBus {
    chip: ChipModel<Simulation>,
    transfers: usize,
    failing: Range<usize>,
}

impl FlakyBus {
    fn driver(failing: Range<usize>) -> Ina219<Self, Simulation> {
        let simulation = Simulation::steady(1.984);
        let chip = ChipModel::new(simulation.clone(), SHUNT_OHMS);
        let setup = simulation.setup(None).unwrap();
        let bus = Self { chip, transfers: 0, failing };
        Ina219::start(bus, simulation, setup, Rng::with_seed(0)).unwrap()
    }

    fn transfer(&mut self) -> io::Result<&mut ChipModel<Simulation>> {
        self.transfers += 1;
        if self.failing.contains(&self.transfers) {
            return Err(io::Error::other("no acknowledgement"));
        }
        Ok(&mut self.chip)
    }
}

impl Registers for FlakyBus {
    fn read(&mut self, register: u8) -> io::Result<u16> {
        self.transfer()?.read(register)
    }

    fn write(&mut self, register: u8, value: u16) -> io::Result<()> {
        self.transfer()?.write(register, value)
    }
}

/// Registers that only store the last value written to them.
struct PlainRegisters([u16; 6]);

impl Registers for PlainRegisters {
    fn read(&mut self, register: u8) -> io::Result<u16> {
        Ok(self.0[usize::from(register)])
    }

    fn write(&mut self, register: u8, value: u16) -> io::Result<()> {
        self.0[usize::from(register)] = value;
        Ok(())
    }
}

#[test]
fn the_configuration_values_follow_the_datasheet() {
    // The values differ from the power-on value 0x399f only in the averaging and the mode.
    let cases = [
        ("8x/1x", 60, 0x39dd),
        ("32x/32x", 60, 0x39ed),
        ("128x/1x", 60, 0x39fd),
        ("128x/1x", 16_000, 0x39f9),
    ];
    for (averaging, transfer_micros, want) in cases {
        let simulation = Simulation::steady(1.0).with_transfers_of(transfer_micros);
        assert_eq!(
            simulation.setup(Some(averaging)).unwrap().averaging_config(),
            want,
            "{averaging}"
        );
    }
    assert_eq!(setup::SPOT_READING_CONFIG, 0x399b);
    assert!(Averaging::try_from("3x/1x".to_owned()).is_err());
}

#[test]
fn the_datasheets_worked_example_reads_119_8_watts() {
    // In the example, 10 A flow from a supply of 12 V through a shunt of 2 mΩ.
    let [shunt, bus, calibration, current, power] = [0x07d0, 0x5d98, 0x5000, 0x2710, 0x1766];
    assert_eq!(current_and_power(shunt, bus, calibration), (current.into(), power.into()));

    let setup = ChipSetup { shunt: Ohms(0.002), ..Simulation::default().setup(None).unwrap() };
    let registers = PlainRegisters([0, shunt, bus | READY_FLAG, power, current, calibration]);
    let mut chip =
        Ina219::start(registers, Simulation::default(), setup, Rng::with_seed(0)).unwrap();
    let reading = chip.next_reading().unwrap();
    assert!((reading.amps - 10.0).abs() < 1e-9 && (reading.volts - 11.98).abs() < 1e-9);
    assert!((reading.volts * reading.amps - 119.8).abs() < 1e-9);
}

#[test]
fn the_model_sends_the_high_byte_first() {
    let mut chip = ChipModel::new(Simulation::steady(1.0), SHUNT_OHMS);
    assert_eq!(chip.handle_read().unwrap(), [0x39, 0x9f]);
}

#[test]
fn a_reading_is_the_power_at_the_loads_side_of_the_shunt() {
    // (watts, amps, volts, clipped). 0.4 A through 0.1 ohm lowers 5 V to 4.96 V, which gives 1.984
    // W.
    let cases = [(1.984, 0.4, 4.96, false), (-2.016, -0.4, 5.04, false), (18.4, 3.2, 4.6, true)];
    for (watts, amps, volts, clipped) in cases {
        for reading in readings_of(&mut Simulation::steady(watts).driver("8x/1x", 1.0), 50) {
            let is_right =
                (reading.amps - amps).abs() < 1e-9 && (reading.volts - volts).abs() < 1e-9;
            assert!(is_right && reading.clipped == clipped, "{reading:?}");
        }
    }
}

#[test]
fn every_true_window_lies_within_the_errors_of_its_reading() {
    // Some stalls of the host end just before the chip replaces its result, and some just after.
    let stalls = (3000..5000).step_by(50).chain([9000]);
    let stalls: Vec<i64> = stalls.flat_map(|micros| [vec![micros], vec![0; 22]].concat()).collect();
    // (averaging, typical window in µs, transfer time, oversleeps, whether no result is missed)
    let cases = [
        ("8x/1x", 4256.0, 240, vec![], true),
        ("32x/32x", 17024.0, 240, vec![], true),
        ("1x/1x", 532.0, 60, vec![], true),
        ("2x/1x", 1064.0, 240, vec![], true),
        ("128x/1x", 68096.0, 16_000, vec![], true),
        ("8x/1x", 4256.0, 60, vec![0, 0, 1500, 0, 40, 0, 0, 900], true),
        ("8x/1x", 4256.0, 60, stalls, false),
    ];
    let ramp = Simulation::ramp();
    for (averaging, window, transfer_micros, oversleep_micros, misses_none) in cases {
        for time_ratio in [0.9, 1.0, 1.1] {
            let case = format!("{averaging} at time_ratio {time_ratio} with {oversleep_micros:?}");
            let simulation = Simulation {
                steps: ramp.steps.clone(),
                transfer_micros,
                oversleep_micros: oversleep_micros.clone(),
                ..Simulation::default()
            };
            let mut chip = simulation.driver(averaging, time_ratio);
            let readings = std::iter::repeat_with(|| chip.next_reading().unwrap());
            let readings = Vec::from_iter(readings.take_while(|read| read.end_ns < 2_900_000_000));
            assert_eq!(readings.iter().all(|read| read.missed == 0), misses_none, "{case}");
            assert!(readings.windows(2).all(|pair| pair[0].amps < pair[1].amps), "{case}");

            for reading in readings {
                let length = if reading.probe { 532e3 } else { window * 1e3 } * time_ratio;
                let middle_ns = reading.amps * 1e9;
                let start_error = (reading.start_ns as f64 - (middle_ns - length / 2.0)).abs();
                let end_error = (reading.end_ns as f64 - (middle_ns + length / 2.0)).abs();
                let edge_error = start_error.max(end_error) as i64 - RAMP_RESOLUTION_NS;
                assert!(edge_error <= reading.edge_error_ns, "{case}: {reading:?}");
                let length_error = ((reading.end_ns - reading.start_ns) as f64 - length).abs();
                assert!(length_error as i64 <= reading.length_error_ns, "{case}: {reading:?}");
                let max_error_ns = 0.6 * window * 1e3 + 1e3 * transfer_micros as f64;
                assert!((reading.edge_error_ns as f64) < max_error_ns, "{case}: {reading:?}");
            }
        }
    }
}

#[test]
fn the_speed_of_the_chips_clock_is_found_to_within_0_2_percent() {
    for time_ratio in [0.9, 0.973, 1.1] {
        let readings = readings_of(&mut Simulation::steady(1.0).driver("8x/1x", time_ratio), 2000);
        let reading = readings.iter().rfind(|reading| !reading.probe).unwrap();
        let error = ((reading.end_ns - reading.start_ns) as f64 - 4_256_000.0 * time_ratio).abs();
        assert!(error <= reading.length_error_ns as f64, "{time_ratio}: {reading:?}");
        assert!(reading.length_error_ns < 4_256_000 / 500, "{time_ratio}: {reading:?}");
    }
}

#[test]
fn a_spot_reading_comes_after_1_to_39_windows() {
    let readings = readings_of(&mut Simulation::steady(1.0).driver("8x/1x", 1.0), 20_000);
    assert!(readings[0].probe);
    let series = Vec::from_iter(readings.split(|reading| reading.probe).skip(1).map(<[_]>::len));
    let lengths = std::collections::BTreeSet::from_iter(&series[..series.len() - 1]);
    assert!(lengths.into_iter().copied().eq(1..=39));
}

#[test]
fn spot_readings_cover_the_whole_cycle_of_a_periodic_load_even_on_a_host_with_no_jitter() {
    for averaging in ["8x/1x", "1x/1x"] {
        let readings = readings_of(&mut Simulation::steady(1.0).driver(averaging, 1.0), 20_000);
        let spot_readings = readings.iter().filter(|reading| reading.probe);
        let starts: Vec<i64> = spot_readings.map(|reading| reading.start_ns).collect();
        // A fixed schedule would always see the same part of a load with one of these periods.
        for period in starts.windows(2).take(5).map(|pair| pair[1] - pair[0]) {
            let mut quarters = [0; 4];
            starts.iter().for_each(|start| quarters[(start % period * 4 / period) as usize] += 1);
            let fewest = quarters.into_iter().min().unwrap();
            assert!(fewest > starts.len() / 5, "{averaging} at {period} ns: {quarters:?}");
        }
    }
}

#[test]
fn a_reset_is_flagged_and_the_chip_is_configured_again() {
    for averaging in ["8x/1x", "1x/1x"] {
        let mut chip = Simulation::steady(1.984).driver(averaging, 1.0);
        assert!(readings_of(&mut chip, 3).iter().all(|reading| !reading.after_reset));
        // The top bit of the configuration resets the chip.
        chip.registers.write(CONFIG_REGISTER, 0x8000).unwrap();
        let readings = readings_of(&mut chip, 200);
        assert_eq!(readings.iter().filter(|reading| reading.after_reset).count(), 1);
        assert!(readings.iter().all(|reading| (reading.amps - 0.4).abs() < 1e-9));
    }
}

#[test]
fn a_failed_transfer_is_a_counted_gap_and_only_many_in_a_row_are_a_fault() {
    // Transfers 1 to 3 set the chip up. The rest cover each step of a spot reading and a window.
    for first in 4..200 {
        let readings = readings_of(&mut FlakyBus::driver(first..first + 1 + first % 4), 100);
        assert_eq!(readings.iter().filter(|reading| reading.missed > 0).count(), 1, "{first}");
        assert!(readings.iter().all(|reading| (reading.power_w() - 1.984).abs() < 1e-9), "{first}");
    }
    assert!(first_fault(FlakyBus::driver(50..usize::MAX)).contains("does not answer"));
}

fn first_fault<R: Registers>(mut chip: Ina219<R, Simulation>) -> String {
    (0..1000).find_map(|_| chip.next_reading().err()).unwrap().to_string()
}

#[test]
fn each_fault_has_its_own_message() {
    // Another program turns the chip off, or changes its averaging.
    for (config, want) in [(0x0000, "stopped measuring"), (0x39ed, "from 0x39dd to 0x39ed")] {
        let mut chip = Simulation::steady(1.0).driver("8x/1x", 1.0);
        readings_of(&mut chip, 2);
        chip.registers.write(CONFIG_REGISTER, config).unwrap();
        assert!(first_fault(chip).contains(want), "{want}");
    }

    let busy_host = Simulation { oversleep_micros: vec![6000], ..Simulation::steady(1.0) };
    assert!(first_fault(busy_host.driver("8x/1x", 1.0)).contains("faster than it can be read"));

    let setup = Simulation::default().setup(None).unwrap();
    let stuck_high =
        Ina219::start(PlainRegisters([0xffff; 6]), Simulation::default(), setup, Rng::with_seed(0));
    assert!(first_fault(stuck_high.unwrap()).contains("0xffff"));
}

#[test]
fn the_default_averaging_keeps_up_with_the_bus() {
    // (µs for one transfer, averaging). The buses are: 400 kHz, 100 kHz, 100 kHz on a Raspberry
    // Pi 3, and the two USB adapters i2c-tiny-usb and Bus Pirate.
    let cases =
        [(60, "8x/1x"), (240, "8x/1x"), (400, "16x/1x"), (3000, "64x/1x"), (16_000, "128x/1x")];
    for (transfer_micros, want) in cases {
        for time_ratio in [0.9, 1.1] {
            let mut simulation = Simulation::steady(1.0).with_transfers_of(transfer_micros);
            simulation.oversleep_micros = vec![80];
            assert_eq!(simulation.setup(None).unwrap().schedule.averaging.to_string(), want);
            let readings = readings_of(&mut simulation.driver(want, time_ratio), 500);
            assert!(readings.iter().all(|reading| reading.missed == 0), "{want} at {time_ratio}");
        }
    }
}

#[test]
fn each_setting_on_each_bus_works_or_is_refused_with_a_setting_that_works() {
    let mut refused = Vec::new();
    for transfer_micros in [60, 240, 1000, 3000, 16_000] {
        for averaging in ["1x/1x", "2x/1x", "8x/1x", "32x/32x", "128x/128x"] {
            let simulation = Simulation::steady(1.984).with_transfers_of(transfer_micros);
            let usable = match simulation.setup(Some(averaging)) {
                Ok(_) => averaging.to_owned(),
                Err(error) => {
                    refused.push((transfer_micros, averaging));
                    // The advice has a setting that works, in quotes.
                    error.remedy().split('"').nth(1).unwrap().to_owned()
                }
            };
            for reading in readings_of(&mut simulation.driver(&usable, 0.9), 300) {
                assert!((reading.power_w() - 1.984).abs() < 1e-9, "{usable}");
                assert_eq!(reading.missed, 0, "{usable}");
            }
        }
    }
    assert!(refused.contains(&(240, "1x/1x")) && refused.contains(&(16_000, "32x/32x")));
    assert!(!refused.iter().any(|(transfer_micros, _)| *transfer_micros == 60));

    let error = Simulation::steady(1.0).with_transfers_of(64_000).setup(None).unwrap_err();
    assert!(error.remedy().contains("fewer chips"));
}

#[test]
fn the_worst_case_of_a_breakout_board_is_2_9_percent() {
    // The errors are 1% for the shunt, 0.5% for the current, 0.5% for the bus voltage, and 0.1% of
    // drift on each of the three. The offset adds 200 µV to the 32.5 mV that 325 mA give.
    let spec = Simulation::default().setup(None).unwrap().spec(0.01, None);
    let worst = spec.gain_error + spec.offset_error_a / 0.325;
    assert!((0.029..0.030).contains(&worst), "{worst}");
}
