//! Simulated sticks. One waits off the processor, as a host waits for a real one, and has no
//! answers to give.

mod mishap;
mod power;
mod profile;

use std::fs::File;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

pub use mishap::Mishap;
pub use power::{PowerDraw, PowerShape};
use profile::{MOBILENET_V1, NCS2_MOST_BATCH, Profile};
pub use profile::{Usb, busy_power, idle_power};
use wattrig_types::{Setup, SimStick, Stick, Tensor, Work};

use crate::{Backend, BackendError, Facts, facts};

/// What a simulated stick is plugged into.
#[derive(Default)]
pub struct Socket {
    pub usb: Usb,
    /// A file that sticks on one bus lock in turn, for as long as each transfer takes.
    pub bus: Option<PathBuf>,
    pub power: Option<PowerDraw>,
    pub mishap: Option<Mishap>,
}

/// One request.
pub struct Sim {
    chip: Arc<Chip>,
    number: usize,
    /// The size of the inputs last set.
    values: u64,
    requests_made: usize,
}

struct Chip {
    profile: Profile,
    work_is_known: bool,
    bus: Option<PathBuf>,
    engines: Vec<Mutex<()>>,
    mishap: Option<Mishap>,
    first_call: OnceLock<Instant>,
    power: Option<PowerDraw>,
    has_weights: AtomicBool,
}

impl Sim {
    /// Call it on the thread that will invoke it, or that starts those which will.
    pub fn new(
        stick: SimStick,
        work: Option<Work>,
        setup: Setup,
        socket: Socket,
    ) -> Result<Self, BackendError> {
        if stick == SimStick::Like(Stick::Ncs2) && setup.batch > NCS2_MOST_BATCH {
            return Err(BackendError::BatchRefused { batch: setup.batch });
        }
        sharpen_sleep();
        let Socket { usb, bus, power, mishap } = socket;
        let profile = Profile { stick, usb, setup, work: work.unwrap_or(MOBILENET_V1) };
        let chip = Chip {
            profile,
            work_is_known: work.is_some(),
            bus,
            engines: (0..profile.engines()).map(|_| Mutex::default()).collect(),
            mishap,
            first_call: OnceLock::new(),
            power,
            has_weights: AtomicBool::new(false),
        };
        Ok(Self { chip: Arc::new(chip), number: 0, values: 0, requests_made: 1 })
    }
}

/// Lets this thread's sleeps end on time. By default Linux adds up to 50 µs, to save power.
pub fn sharpen_sleep() {
    // If the kernel refuses, sleeps last a little longer, and are measured as they are.
    let _ = rustix::thread::set_current_timer_slack(NonZero::new(1));
}

impl Backend for Sim {
    fn describe(&self) -> Facts {
        let Chip { profile, work_is_known, .. } = &*self.chip;
        let mut known = facts([("runtime", "simulated")]);
        known.extend(match profile.stick {
            SimStick::Fixed(time) => facts([("inference_time", &format!("{time:?}"))]),
            SimStick::Like(_) if *work_is_known => Facts::new(),
            SimStick::Like(_) => facts([("timed_as", "MobileNet v1")]),
        });
        known.extend(profile.clock().map(|clock| ("clock".into(), clock.to_string())));
        known
    }

    fn set_inputs(&mut self, inputs: &[Tensor]) -> Result<(), BackendError> {
        self.values =
            inputs.iter().map(|input| (input.data().len() / input.element().size()) as u64).sum();
        Ok(())
    }

    fn invoke(&mut self) -> Result<(), BackendError> {
        let (chip, start) = (&*self.chip, Instant::now());
        let worked = || start - *chip.first_call.get_or_init(|| start);
        let slowdown = chip.mishap.map(|mishap| mishap.strike(worked())).transpose()?;
        let is_first = !chip.has_weights.swap(true, Ordering::Relaxed);
        let mut call = chip.profile.call(self.values, is_first);
        call.compute = slowdown.map_or(call.compute, |times| call.compute.mul_f64(times));
        if let Some(power) = &chip.power {
            power.begin_call(call.host + call.transfer + call.compute)?;
        }
        let mut done = start + call.host;
        // Where nothing is shared it sleeps only once, as every sleep ends a little late.
        if let Some(path) = &chip.bus {
            sleep_until(done);
            let bus = File::create(path).and_then(|bus| bus.lock().map(|()| bus));
            let _bus =
                bus.map_err(|source| BackendError::Simulation { path: path.clone(), source })?;
            std::thread::sleep(call.transfer);
            done = Instant::now();
        } else {
            done += call.transfer;
        }
        if chip.profile.setup.in_flight > 1 {
            sleep_until(done);
            let _engine = chip.engines[self.number % chip.engines.len()].lock();
            std::thread::sleep(call.compute);
        } else if done + call.compute > start {
            sleep_until(done + call.compute);
        }
        chip.power.as_ref().map_or(Ok(()), PowerDraw::end_call)
    }

    fn outputs(&mut self) -> Result<Vec<Tensor>, BackendError> {
        Ok(Vec::new())
    }

    fn another_request(&mut self) -> Result<Box<dyn Backend + Send>, BackendError> {
        let number = self.requests_made;
        self.requests_made += 1;
        Ok(Box::new(Self { chip: Arc::clone(&self.chip), number, values: 0, requests_made: 0 }))
    }

    fn is_lost(&self) -> bool {
        self.chip.mishap == Some(Mishap::Unplug)
    }
}

fn sleep_until(time: Instant) {
    std::thread::sleep(time.saturating_duration_since(Instant::now()));
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rustix::time::{ClockId, clock_gettime};
    use wattrig_types::Watts;

    use super::*;
    use crate::wire::WireReader;

    #[test]
    fn it_waits_off_the_processor_and_draws_power_meanwhile() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("wire");
        let power = PowerDraw::plug_in(&path, Watts(1.0), Watts(2.5), PowerShape::Flat).unwrap();
        let (fixed, socket) = (
            SimStick::Fixed(Duration::from_millis(200)),
            Socket { power: Some(power), ..Socket::default() },
        );
        let mut stick = Sim::new(fixed, None, Setup::default(), socket).unwrap();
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
