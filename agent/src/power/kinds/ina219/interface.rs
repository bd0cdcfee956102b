//! The INA219 driver uses the chip and the clock through these traits, so tests can simulate both.

use std::io;
use std::ops::Range;
use std::time::Duration;

use wattrig_proto::Clock;
use wattrig_types::{AgentClock, Stamp};

/// The earliest and the latest time at which an event can have happened.
pub(super) type TimeBounds = Range<Stamp<AgentClock>>;

pub trait Registers {
    fn read(&mut self, register: u8) -> io::Result<u16>;
    fn write(&mut self, register: u8, value: u16) -> io::Result<()>;
}

pub trait Timer {
    fn now(&self) -> Stamp<AgentClock>;
    fn sleep(&self, span: Duration);
}

impl Timer for Clock<AgentClock> {
    fn now(&self) -> Stamp<AgentClock> {
        Clock::now(self)
    }

    fn sleep(&self, span: Duration) {
        std::thread::sleep(span);
    }
}
