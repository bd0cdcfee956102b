//! An INA219 as one of the agent's sensors.

use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use wattrig_proto::Clock;
use wattrig_types::{AgentClock, Calibration, Fault, SensorSpec, Stamp};

use super::model::{ChipErrors, ChipModel, Flaw, LiveWire};
use super::{
    Averaging, BusPirate, ChipError, Ina219, Registers, Schedule, Setup, Timer, linux, read_time,
};
use crate::power::{Feed, Sensor};

pub struct Ina219Sensor {
    pub link: Link,
    /// Its schedule is provisional until the bus has been timed.
    pub setup: Setup,
    pub shunt_tolerance: f64,
    pub calibration: Option<Calibration>,
    /// The lab's choice, or else the first that was made for it, so that it cannot change in a run.
    pub averaging: Option<Averaging>,
    pub chips_on_bus: u32,
}

#[derive(Clone)]
pub enum Link {
    Linux { bus: PathBuf, address: u16, system_root: PathBuf },
    BusPirate { adapter: BusPirate, address: u8 },
    Modelled { wire: PathBuf, errors: ChipErrors, flaw: Option<Flaw> },
}

impl Sensor for Ina219Sensor {
    fn spec(&self) -> SensorSpec {
        let simulated = matches!(self.link, Link::Modelled { .. });
        SensorSpec { simulated, ..self.setup.spec(self.shunt_tolerance, self.calibration.as_ref()) }
    }

    fn sample(&mut self, clock: Clock<AgentClock>, feed: &Feed) -> Result<Infallible, Fault> {
        let Err(error) = match self.link.clone() {
            Link::Linux { bus, address, system_root } => {
                self.read(linux::open(&bus, address, &system_root)?, clock, feed)
            }
            Link::BusPirate { adapter, address } => self.read(adapter.chip(address)?, clock, feed),
            Link::Modelled { wire, errors, flaw } => {
                let model = ChipModel::new(LiveWire::new(&wire), self.setup.shunt);
                self.read(model.with_errors(errors).with_flaw(flaw), clock, feed)
            }
        };
        Err(match error {
            ChipError::SlowBus { .. } => Fault::from(error).coded(Fault::BUS_TOO_SLOW),
            _ => error.into(),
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
        let read_time = read_time(&mut registers, &clock)? * self.chips_on_bus;
        self.setup.schedule = Schedule::new(self.averaging, read_time)?;
        self.averaging = Some(self.setup.schedule.averaging);
        feed.describe(self.spec());
        let mut chip = Ina219::start(registers, clock, self.setup, fastrand::Rng::new())?;
        loop {
            let reading = chip.next_reading()?;
            feed.push(self.calibration.as_ref().map_or(reading, |by| reading.calibrated(by)));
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
