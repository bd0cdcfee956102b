//! The electrical load that the simulated INA219 chip measures: a simulated device.

use std::io;
use std::path::Path;
use std::time::Duration;

use wattrig_sut::wire::{self, PowerStep, WireClock, WireReader};
use wattrig_types::{Ohms, Stamp};

/// How long old changes of power are kept. The chip's longest conversion takes 136 ms.
const HISTORY_TIME: Duration = Duration::from_secs(2);

/// A device whose power changes in steps.
pub trait SimulatedLoad {
    /// Returns the time. Each I2C transfer calls it once, so a test can advance its clock here.
    fn now(&mut self) -> Stamp<WireClock>;
    /// Returns the recent changes of power, and any planned ones. Before the first, the power is 0.
    fn steps(&mut self) -> io::Result<&[PowerStep]>;
    /// Returns the resistance of the cable between the supply and the chip's shunt resistor.
    fn cable_resistance(&self) -> Ohms {
        Ohms(0.0)
    }
}

/// A simulated device in another process. It logs its power to a file, which is called its wire.
pub struct WireLoad {
    reader: WireReader,
    steps: Vec<PowerStep>,
}

impl WireLoad {
    pub fn new(path: &Path) -> Self {
        Self { reader: WireReader::new(path), steps: Vec::new() }
    }
}

impl SimulatedLoad for WireLoad {
    fn now(&mut self) -> Stamp<WireClock> {
        wire::now()
    }

    fn steps(&mut self) -> io::Result<&[PowerStep]> {
        let new_steps = match self.reader.read_new_steps() {
            // The device's agent has not started yet, so nothing draws power.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        for step in new_steps {
            // A device logs the steps of an inference in advance. If some of those are later than
            // this new step, then the device was stopped, and those later steps never happened.
            self.steps.truncate(self.steps.partition_point(|earlier| earlier.at <= step.at));
            self.steps.push(step);
        }
        let oldest_needed = wire::now() - HISTORY_TIME;
        let old_steps = self.steps.partition_point(|step| step.at < oldest_needed);
        // The last of the old steps is kept, because its power lasts until the next step.
        self.steps.drain(..old_steps.saturating_sub(1));
        Ok(&self.steps)
    }

    fn cable_resistance(&self) -> Ohms {
        self.reader.cable_resistance
    }
}
