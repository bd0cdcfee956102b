//! A simulated stick in another process, followed through its wire.

use std::io;
use std::path::Path;
use std::time::Duration;

use wattrig_sut::wire::{self, Step, WireClock, WireReader};
use wattrig_types::{Ohms, Stamp};

use super::Load;

/// The longest cycle of the chip takes 136 ms.
const KEPT_FOR: Duration = Duration::from_secs(2);

pub struct LiveWire {
    reader: WireReader,
    steps: Vec<Step>,
}

impl LiveWire {
    pub fn new(path: &Path) -> Self {
        Self { reader: WireReader::new(path), steps: Vec::new() }
    }
}

impl Load for LiveWire {
    fn now(&mut self) -> Stamp<WireClock> {
        wire::now()
    }

    fn steps(&mut self) -> io::Result<&[Step]> {
        let new_steps = match self.reader.new_steps() {
            // The stick's agent has not started yet: nothing is plugged in.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        for step in new_steps {
            // A stick that was stopped in mid-call never made the rest of that call's bursts.
            self.steps.truncate(self.steps.partition_point(|earlier| earlier.at <= step.at));
            self.steps.push(step);
        }
        let horizon = wire::now() - KEPT_FOR;
        self.steps.drain(..self.steps.partition_point(|step| step.at < horizon).saturating_sub(1));
        Ok(&self.steps)
    }

    fn cable(&self) -> Ohms {
        self.reader.cable()
    }
}
