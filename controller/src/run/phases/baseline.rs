//! Runs the phases that only power sensors need: an idle phase before the timed phase and one after
//! it, and a pulse (a short period of work) before and after the first idle phase.
//!
//! A pulse shows that a sensor is wired to its device, even if the timed load is light. The fall
//! and the rise of the power between the two pulses show how late the sensor's readings are.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use wattrig_proto::Clock;
use wattrig_records::{Event, Phase};
use wattrig_types::Fault;

use super::warm_up::WarmUpRates;
use super::{Run, record_phase};
use crate::run::driver::{ActiveLoad, Pulse, PulsedDevice, TimeSpan};
use crate::run::recorder::Recorder;
use crate::study::params::MIN_PULSE;

const PROGRESS_UPDATES_WHILE_IDLE: u32 = 10;
/// The idle power needs 10 readings. 5 more make up for the phase's two ends, which are skipped.
const MIN_READINGS_PER_IDLE_PHASE: u32 = 15;
const MIN_READINGS_PER_PULSE: u32 = 6;
const MIN_HALF_POOL_PULSE: Duration = Duration::from_millis(60); // A pulse on half of a pool.

impl Run<'_> {
    /// Runs all phases between the warm-up and the timed phase. The last pulse makes the devices as
    /// warm again as they were before the idle phase.
    pub(super) async fn run_pulses_and_idle(
        &mut self,
        rates: &WarmUpRates,
        recorder: &Recorder,
    ) -> Result<(), Fault> {
        let mut devices = Vec::new();
        for (device, &samples_per_second) in rates.per_busy_device.iter().enumerate() {
            let batch = self.cell.setups[device].batch;
            devices.push(PulsedDevice { device, batch, samples_per_second });
        }
        self.pulse_halves_in_turn(&devices, recorder).await?;
        record_phase(recorder, Phase::Pulse, self.pulse(&devices, MIN_PULSE).await?);
        self.run_idle_phase(recorder).await;
        record_phase(recorder, Phase::Pulse, self.pulse(&devices, MIN_PULSE).await?);
        Ok(())
    }

    pub(super) async fn run_idle_phase(&self, recorder: &Recorder) {
        let clock = Clock::system();
        let start = clock.now();
        let min_duration = self.longest_reading_period() * MIN_READINGS_PER_IDLE_PHASE;
        let duration = self.cell.params.idle.0.max(min_duration); // `.0` is the `Duration`.
        for update in 0..PROGRESS_UPDATES_WHILE_IDLE {
            let done = f64::from(update) / f64::from(PROGRESS_UPDATES_WHILE_IDLE);
            self.progress.step("idle", done, clock.now().since(start));
            tokio::time::sleep(duration / PROGRESS_UPDATES_WHILE_IDLE).await;
        }
        record_phase(recorder, Phase::Idle, start..clock.now());
    }

    /// Reveals a sensor that is wired to the wrong device of a pool. For each bit of the device
    /// index, it pulses the devices with a 0 there, then the rest, and records two `Turn` events.
    /// Any two devices are in different halves at least once. Skipped if all have the same sensors.
    async fn pulse_halves_in_turn(
        &mut self,
        devices: &[PulsedDevice],
        recorder: &Recorder,
    ) -> Result<(), Fault> {
        let sensor_lists = self.cell.target.devices.iter().map(|device| &device.sensors);
        if BTreeSet::from_iter(sensor_lists).len() < 2 {
            return Ok(());
        }
        let index_bits = devices.len().next_power_of_two().ilog2();
        for bit in 0..index_bits {
            for is_set in [false, true] {
                let mut half = devices.to_vec();
                half.retain(|pulsed| (pulsed.device >> bit & 1 == 1) == is_set);
                let Range { start, end } = self.pulse(&half, MIN_HALF_POOL_PULSE).await?;
                recorder.event(Event::Turn { bit, set: is_set, start_ns: start, end_ns: end });
            }
        }
        Ok(())
    }

    /// Keeps `devices` busy for `min`, or longer for a slow sensor. Returns the start and the end.
    async fn pulse(&mut self, devices: &[PulsedDevice], min: Duration) -> Result<TimeSpan, Fault> {
        let cell = self.cell;
        let duration = min.max(self.longest_reading_period() * MIN_READINGS_PER_PULSE);
        let mut load = Pulse::new(&self.loaded_indices(), duration, devices);
        let active = ActiveLoad::new("pulse", &mut load);
        self.driver.drive(active, |answered| answered.require_success(cell)).await
    }

    fn longest_reading_period(&self) -> Duration {
        let periods = self.sensors.iter().map(|sensor| sensor.record.spec.period_ns);
        Duration::from_nanos(periods.fold(0, i64::max) as u64)
    }
}
