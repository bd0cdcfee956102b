use std::collections::BTreeMap;
use std::num::NonZero;
use std::time::{Duration, Instant};

use wattrig_types::Tensor;

use crate::wire::WireWriter;
use crate::{Backend, BackendError, facts};

/// A simulated stick. It waits off the processor, as a host waits for a real one, and has no
/// answers to give.
pub struct Sim {
    inference_time: Duration,
    wire: Option<WireWriter>,
}

impl Sim {
    /// Call it on the thread that will invoke it.
    pub fn new(inference_time: Duration, wire: Option<WireWriter>) -> Self {
        sharpen_sleep();
        Self { inference_time, wire }
    }
}

/// Lets this thread's sleeps end on time. By default Linux adds up to 50 µs, to save power.
pub fn sharpen_sleep() {
    // If the kernel refuses, sleeps last a little longer, and are measured as they are.
    let _ = rustix::thread::set_current_timer_slack(NonZero::new(1));
}

impl Backend for Sim {
    fn describe(&self) -> BTreeMap<String, String> {
        let time = format!("{:?}", self.inference_time);
        facts([("runtime", "simulated"), ("inference_time", &time)])
    }

    fn set_inputs(&mut self, _: &[Tensor]) -> Result<(), BackendError> {
        Ok(())
    }

    fn invoke(&mut self) -> Result<(), BackendError> {
        let done = Instant::now() + self.inference_time;
        self.wire.as_mut().map_or(Ok(()), WireWriter::busy)?;
        std::thread::sleep(done.saturating_duration_since(Instant::now()));
        self.wire.as_mut().map_or(Ok(()), WireWriter::idle)
    }

    fn outputs(&mut self) -> Result<Vec<Tensor>, BackendError> {
        Ok(Vec::new())
    }
}

#[cfg(test)]
mod tests {
    use rustix::time::{ClockId, clock_gettime};
    use wattrig_types::Watts;

    use super::*;
    use crate::wire::WireReader;

    #[test]
    fn it_waits_off_the_processor_and_draws_power_meanwhile() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("wire");
        let wire = WireWriter::plug_in(&path, Watts(1.0), Watts(2.5)).unwrap();
        let mut stick = Sim::new(Duration::from_millis(200), Some(wire));
        assert_eq!(rustix::thread::current_timer_slack().unwrap(), 1);

        let processor_time = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
        let (start, used) = (Instant::now(), processor_time());
        stick.invoke().unwrap();
        assert!(start.elapsed() >= Duration::from_millis(200));
        assert!(processor_time() - used < Duration::from_millis(100));

        let steps = WireReader::new(&path).new_steps().unwrap();
        assert_eq!(steps.iter().map(|step| step.power.0).collect::<Vec<_>>(), [1.0, 2.5, 1.0]);
        assert!(steps.is_sorted_by_key(|step| step.at));
    }
}
