//! Simulated USB sticks. A call sleeps for as long as a real stick would take, and has no outputs.

mod injected_fault;
mod power;
mod profile;

use std::fs::File;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

pub use injected_fault::InjectedFault;
pub use power::{PowerDraw, PowerShape};
use profile::{CallPosition, CallTimes, MOBILENET_V1, NCS2_MAX_BATCH, SimStickProfile};
pub use profile::{UsbVersion, busy_power, idle_power};
use wattrig_types::{Setup, SimStick, Stick, Tensor, Work};

use crate::{Backend, BackendError, Facts, facts};

/// A simulated stick's USB connection, its power supply and its injected fault.
#[derive(Default)]
pub struct SimEnvironment {
    pub usb: UsbVersion,
    /// A file that the sticks on one USB bus lock in turn, for as long as each transfer takes.
    pub bus_lock_file: Option<PathBuf>,
    /// Writes the stick's power to a file for a simulated sensor. `None` if it has no sensor.
    pub power: Option<PowerDraw>,
    pub fault: Option<InjectedFault>,
}

/// Makes one call at a time. With `in_flight` above 1, several backends share one chip.
pub struct SimBackend {
    chip: Arc<Chip>,
    /// The position among the chip's backends, from 0. It selects one of the chip's `engines`.
    index: usize,
    next_index: usize, // The `index` of the next new backend. Only backend 0 makes new ones.
    input_elements: u64, // The number of elements in the latest inputs.
}

struct Chip {
    profile: SimStickProfile,
    /// False if the model's operations could not be counted, so that it is timed as MobileNet v1.
    work_is_known: bool,
    environment: SimEnvironment,
    /// One lock for each part of the chip that can compute a call in parallel with the others.
    engines: Vec<Mutex<()>>,
    first_call_at: OnceLock<Instant>,
    has_received_weights: AtomicBool, // The first call also transfers the model's weights.
}

impl SimBackend {
    /// `work` has the model's numbers of multiply-adds and weights. Invoke the backend only on the
    /// calling thread or on threads that it starts later: `new` makes only their sleeps precise.
    pub fn new(
        stick: SimStick,
        work: Option<Work>,
        setup: Setup,
        environment: SimEnvironment,
    ) -> Result<Self, BackendError> {
        if stick == SimStick::Imitating(Stick::Ncs2) && setup.batch > NCS2_MAX_BATCH {
            return Err(BackendError::BatchRefused { batch: setup.batch });
        }
        make_sleep_precise();
        let work_is_known = work.is_some();
        let work = work.unwrap_or(MOBILENET_V1);
        let profile = SimStickProfile { stick, usb: environment.usb, setup, work };
        let chip = Chip {
            profile,
            work_is_known,
            environment,
            engines: (0..profile.calls_at_once()).map(|_| Mutex::default()).collect(),
            first_call_at: OnceLock::new(),
            has_received_weights: AtomicBool::new(false),
        };
        Ok(Self { chip: Arc::new(chip), index: 0, next_index: 1, input_elements: 0 })
    }

    /// Sleeps through a call from `start`: the host's work, the transfer, then the computation. Any
    /// sleep ends a little late, so a call that shares neither bus nor chip sleeps only once.
    fn sleep_for_call(&self, times: CallTimes, start: Instant) -> Result<(), BackendError> {
        let chip = &self.chip;
        let mut transfer_end = start + times.host_work + times.transfer;
        if let Some(lock_file) = &chip.environment.bus_lock_file {
            sleep_until(start + times.host_work);
            transfer_end = occupy_bus(lock_file, times.transfer)?;
        }
        if chip.profile.setup.in_flight > 1 {
            sleep_until(transfer_end);
            let _engine = chip.engines[self.index % chip.engines.len()].lock();
            std::thread::sleep(times.compute);
        } else if transfer_end + times.compute > start {
            sleep_until(transfer_end + times.compute); // Skipped for a call of zero duration.
        }
        Ok(())
    }
}

/// Makes this thread's sleeps end on time. By default Linux adds up to 50 µs, to save power.
pub fn make_sleep_precise() {
    // If the kernel refuses, sleeps last a little longer, and the measured times include that.
    let _ = rustix::thread::set_current_timer_slack(NonZero::new(1)); // In nanoseconds.
}

impl Backend for SimBackend {
    fn describe(&self) -> Facts {
        let profile = &self.chip.profile;
        let mut facts = facts([("runtime", "simulated")]);
        if let SimStick::Fixed(time) = profile.stick {
            facts.insert("inference_time".into(), format!("{time:?}"));
        } else if !self.chip.work_is_known {
            facts.insert("timed_as".into(), "MobileNet v1".into());
        }
        if let Some(clock) = profile.clock_speed() {
            facts.insert("clock".into(), clock.to_string());
        }
        facts
    }

    fn set_inputs(&mut self, inputs: &[Tensor]) -> Result<(), BackendError> {
        self.input_elements =
            inputs.iter().map(|input| (input.data().len() / input.element().size()) as u64).sum();
        Ok(())
    }

    fn invoke(&mut self) -> Result<(), BackendError> {
        let start = Instant::now();
        let chip = &self.chip;
        let has_received_weights = chip.has_received_weights.swap(true, Ordering::Relaxed);
        let position = if has_received_weights { CallPosition::Later } else { CallPosition::First };
        let mut times = chip.profile.call_times(self.input_elements, position);
        if let Some(fault) = chip.environment.fault {
            let since_first_call = start - *chip.first_call_at.get_or_init(|| start);
            let slowdown = fault.apply(since_first_call)?;
            times.compute = times.compute.mul_f64(slowdown);
        }
        let Some(power) = &chip.environment.power else { return self.sleep_for_call(times, start) };
        power.begin_call(times.host_work + times.transfer + times.compute)?;
        self.sleep_for_call(times, start)?;
        power.end_call()
    }

    fn outputs(&mut self) -> Result<Vec<Tensor>, BackendError> {
        Ok(Vec::new())
    }

    fn another_request(&mut self) -> Result<Box<dyn Backend + Send>, BackendError> {
        let index = self.next_index;
        self.next_index += 1;
        Ok(Box::new(Self { chip: Arc::clone(&self.chip), index, next_index: 0, input_elements: 0 }))
    }

    /// This is asked only after a call has failed, so the unplugging has already happened.
    fn is_lost(&self) -> bool {
        self.chip.environment.fault == Some(InjectedFault::Unplug)
    }
}

/// Waits for the bus, and keeps it for the time of a transfer. Returns the time of its release.
fn occupy_bus(lock_file: &Path, transfer: Duration) -> Result<Instant, BackendError> {
    let _locked_file = File::create(lock_file)
        .and_then(|file| file.lock().map(|()| file))
        .map_err(|source| BackendError::Simulation { path: lock_file.into(), source })?;
    std::thread::sleep(transfer);
    Ok(Instant::now())
}

fn sleep_until(time: Instant) {
    std::thread::sleep(time.saturating_duration_since(Instant::now()));
}

#[cfg(test)]
mod tests {
    use rustix::time::{ClockId, clock_gettime};
    use wattrig_types::Watts;

    use super::*;
    use crate::wire::WireReader;

    fn processor_time() -> Duration {
        clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap()
    }

    #[test]
    fn a_call_sleeps_and_draws_power_meanwhile() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("wire");
        let (idle, busy) = (Watts(1.0), Watts(2.5));
        let power = PowerDraw::plug_in(&path, idle, busy, PowerShape::Flat).unwrap();
        let fixed = SimStick::Fixed(Duration::from_millis(200));
        let environment = SimEnvironment { power: Some(power), ..Default::default() };
        let mut stick = SimBackend::new(fixed, None, Setup::default(), environment).unwrap();
        assert_eq!(rustix::thread::current_timer_slack().unwrap(), 1);

        let start = Instant::now();
        let used_before = processor_time();
        stick.invoke().unwrap();
        assert!(start.elapsed() >= Duration::from_millis(200));
        assert!(processor_time() - used_before < Duration::from_millis(100));

        let steps = WireReader::new(&path).read_new_steps().unwrap();
        assert_eq!(steps.iter().map(|step| step.power.0).collect::<Vec<_>>(), [1.0, 2.5, 1.0]);
        assert!(steps.is_sorted_by_key(|step| step.at));
    }
}
