//! A simulated I2C bus for the tests. Each chip on it is a model of an INA219 that measures a
//! constant current.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};

use wattrig_agent::power::ina219::model::{ChipModel, SimulatedLoad};
use wattrig_sut::wire::{self, PowerStep, WireClock};
use wattrig_types::{Ohms, Stamp, Watts};

use crate::support::meter::{Meter, assert_reads};

/// The chips by their addresses. Clones share the chips.
#[derive(Clone)]
pub struct Bus(Arc<Mutex<BTreeMap<u8, ChipModel<SteadyLoad>>>>);

struct SteadyLoad([PowerStep; 1]);

impl Bus {
    /// Takes each chip's address, and the current through its 0.1 Ω shunt from a supply of 5 V.
    pub fn new(chips: &[(u8, f64)]) -> Self {
        let mut models = BTreeMap::new();
        for &(address, amps) in chips {
            let step =
                PowerStep { at: Stamp::from_nanos(0), power: Watts((5.0 - 0.1 * amps) * amps) };
            models.insert(address, ChipModel::new(SteadyLoad([step]), Ohms(0.1)));
        }
        Self(Arc::new(Mutex::new(models)))
    }

    /// Returns `None` if no chip acknowledges the write.
    pub fn write(&self, address: u8, data: &[u8]) -> Option<()> {
        let mut chips = self.0.lock().unwrap();
        let chip = chips.get_mut(&address)?;
        if data.is_empty() { Some(()) } else { chip.handle_write(data).ok() }
    }

    /// Returns `None` if no chip acknowledges the read.
    pub fn read(&self, address: u8) -> Option<[u8; 2]> {
        self.0.lock().unwrap().get_mut(&address)?.handle_read().ok()
    }

    /// Resets a chip as a dip in its supply would, by setting the top bit of its register 0.
    fn reset(&self, address: u8) {
        self.write(address, &[0, 0x80, 0]).unwrap();
    }

    /// Resets the chip at 0x40, and waits until `sensor` reports the reset. The chip must measure
    /// 0.4 A, and every reading must show that.
    pub fn assert_reset_is_reported(&self, meter: &Meter, sensor: &str) {
        let mut is_first_batch = true;
        meter.watch(sensor, |batch| {
            batch.readings.iter().for_each(|reading| assert_reads(reading, 4.96, 0.4));
            // After a fault the agent sets the chip up again, which hides an earlier reset.
            if is_first_batch || batch.fault.is_some() {
                self.reset(0x40);
            }
            is_first_batch = false;
            batch.readings.iter().any(|reading| reading.after_reset).then_some(())
        });
    }

    pub fn unplug(&self, address: u8) {
        self.0.lock().unwrap().remove(&address);
    }
}

impl SimulatedLoad for SteadyLoad {
    fn now(&mut self) -> Stamp<WireClock> {
        wire::now()
    }

    fn steps(&mut self) -> io::Result<&[PowerStep]> {
        Ok(&self.0)
    }
}
