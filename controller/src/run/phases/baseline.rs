//! The phases that only the sensors need: the idle ones, and the pulses of work around the first.
//!
//! A pulse shows that a sensor is on its device, however light the timed load is. The two edges of
//! the idle phase between the pulses show how late its readings are.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use wattrig_proto::Clock;
use wattrig_records::{Event, Phase};
use wattrig_types::{ControllerClock, Fault, Stamp};

use super::warm_up::Pace;
use super::{Run, note_phase};
use crate::run::driver::{LoadRun, Pulse, PulsedDevice, require_success};
use crate::run::recorder::Recorder;
use crate::study::params::PULSE;

const IDLE_STEPS: u32 = 10;
/// The idle power needs ten readings, and leaves out the phase's ends.
const IDLE_PERIODS: u32 = 15;
/// A pulse, and a turn of half a pool, last at least this many of the slowest sensor's periods.
const PULSE_PERIODS: u32 = 6;
const TURN: Duration = Duration::from_millis(60);

impl Run<'_> {
    /// From the end of the warm-up to the start of the timed phase. The last pulse leaves the
    /// devices as warm as they were.
    pub(super) async fn baseline(
        &mut self,
        pace: &Pace,
        set: &[u32],
        recorder: &Recorder,
    ) -> Result<(), Fault> {
        let batches = self.cell.setups.iter().map(|setup| setup.batch);
        let devices = batches.zip(&pace.when_busy).enumerate();
        let devices: Vec<PulsedDevice> = devices
            .map(|(device, (batch, &samples_per_second))| PulsedDevice {
                device,
                batch,
                samples_per_second,
            })
            .collect();
        self.take_turns(&devices, set, recorder).await?;
        note_phase(recorder, Phase::Pulse, self.pulse(&devices, set, PULSE).await?);
        self.idle(recorder).await;
        note_phase(recorder, Phase::Pulse, self.pulse(&devices, set, PULSE).await?);
        Ok(())
    }

    pub(super) async fn idle(&self, recorder: &Recorder) {
        let clock = Clock::system();
        let start = clock.now();
        let length = self.cell.params.idle.0.max(self.slowest_period() * IDLE_PERIODS);
        for step in 0..IDLE_STEPS {
            let done = f64::from(step) / f64::from(IDLE_STEPS);
            self.progress.step("idle", done, clock.now().since(start));
            tokio::time::sleep(length / IDLE_STEPS).await;
        }
        note_phase(recorder, Phase::Idle, start..clock.now());
    }

    /// Halves of a pool work in turn, split by each bit of the devices' numbers. Any two devices are
    /// apart in some pair of turns, which shows a sensor that is on the wrong one.
    async fn take_turns(
        &mut self,
        devices: &[PulsedDevice],
        set: &[u32],
        recorder: &Recorder,
    ) -> Result<(), Fault> {
        let wirings: BTreeSet<_> =
            self.cell.target.devices.iter().map(|one| &one.sensors).collect();
        if wirings.len() < 2 {
            return Ok(());
        }
        for bit in 0..devices.len().next_power_of_two().ilog2() {
            for is_set in [false, true] {
                let half = devices.iter().filter(|one| (one.device >> bit & 1 == 1) == is_set);
                let span = self.pulse(&half.copied().collect::<Vec<_>>(), set, TURN).await?;
                recorder.event(Event::Turn {
                    bit,
                    set: is_set,
                    start_ns: span.start,
                    end_ns: span.end,
                });
            }
        }
        Ok(())
    }

    async fn pulse(
        &mut self,
        devices: &[PulsedDevice],
        set: &[u32],
        least: Duration,
    ) -> Result<Range<Stamp<ControllerClock>>, Fault> {
        let cell = self.cell;
        let mut load = Pulse::new(set, least.max(self.slowest_period() * PULSE_PERIODS), devices);
        let drive = LoadRun::new("pulse", &mut load);
        self.driver.drive(drive, |answered| require_success(&answered, cell)).await
    }

    fn slowest_period(&self) -> Duration {
        let periods = self.sensors.iter().map(|sensor| sensor.record.spec.period_ns);
        Duration::from_nanos(periods.fold(0, i64::max) as u64)
    }
}
