//! An INA219 as one of the agent's sensors.

use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use wattrig_proto::Clock;
use wattrig_types::{AgentClock, Fault, SensorSpec, Stamp};

use super::model::{ChipModel, Flaw, LiveWire};
use super::{Averaging, BusPirate, ChipError, Ina219, Registers, Setup, Timer, linux, read_time};
use crate::power::{Feed, Sensor};

pub struct Ina219Sensor {
    pub link: Link,
    pub setup: Setup,
    pub shunt_tolerance: f64,
    /// How many chips share the bus, while the averaging is still to be chosen. It is chosen
    /// once, so that it cannot change under a run.
    pub choose_among: Option<u32>,
}

#[derive(Clone)]
pub enum Link {
    Linux { bus: PathBuf, address: u16, system_root: PathBuf },
    BusPirate { adapter: BusPirate, address: u8 },
    Modelled { wire: PathBuf, gain_error: f64, flaw: Option<Flaw> },
}

impl Sensor for Ina219Sensor {
    fn spec(&self) -> SensorSpec {
        let simulated = matches!(self.link, Link::Modelled { .. });
        SensorSpec { simulated, ..self.setup.spec(self.shunt_tolerance) }
    }

    fn sample(&mut self, clock: Clock<AgentClock>, feed: &Feed) -> Result<Infallible, Fault> {
        Ok(match self.link.clone() {
            Link::Linux { bus, address, system_root } => {
                self.read(linux::open(&bus, address, &system_root)?, clock, feed)?
            }
            Link::BusPirate { adapter, address } => {
                self.read(adapter.chip(address)?, clock, feed)?
            }
            Link::Modelled { wire, gain_error, flaw } => {
                let model = ChipModel::new(LiveWire::new(&wire), self.setup.shunt());
                self.read(model.with_gain_error(gain_error).with_flaw(flaw), clock, feed)?
            }
        })
    }
}

impl Ina219Sensor {
    fn read(
        &mut self,
        mut registers: impl Registers,
        clock: Clock<AgentClock>,
        feed: &Feed,
    ) -> Result<Infallible, ChipError> {
        if let Some(chips) = self.choose_among {
            let read = read_time(&mut registers, &clock)?;
            self.setup = self.setup.with_averaging(Averaging::fastest_for(read * chips));
            self.choose_among = None;
            feed.describe(self.spec());
        }
        let mut chip = Ina219::start(registers, clock, self.setup)?;
        loop {
            feed.push(chip.next_reading()?);
        }
    }
}

impl Timer for Clock<AgentClock> {
    fn now(&self) -> Stamp<AgentClock> {
        Clock::now(self)
    }

    fn sleep(&self, span: Duration) {
        std::thread::sleep(span);
    }
}
