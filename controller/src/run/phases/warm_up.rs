//! Measures the devices' speed before the timed phase, to choose a rate for the Server and Offline
//! scenarios. In the warm-up the devices work one at a time, and in the pilot all at once.

use std::collections::BTreeMap;
use std::time::Duration;

use wattrig_loadgen::ScenarioName;
use wattrig_records::{Event, Phase};
use wattrig_types::text::round_to_digits;
use wattrig_types::{Fault, nanos};

use super::{Run, record_phase};
use crate::run::driver::{ActiveLoad, AnsweredTask, UntimedLoad};
use crate::run::recorder::Recorder;
use crate::study::params::{ALLOWED_RATES, Delivery, Mode};

const PILOT_DURATION: Duration = Duration::from_millis(500);
/// Offline's expected rate, divided by the measured rate. LoadGen sends 1.1 × the expected rate ×
/// the minimum duration in samples. A run that ends before the minimum duration is INVALID.
const OFFLINE_RATE_FACTOR: f64 = 1.15;
/// Without a `target_qps`, a Server run sends queries at this share of the devices' highest rate.
const SERVER_RATE_SHARE: f64 = 0.5;

/// The rates that the warm-up measured, in samples per second.
pub(super) struct WarmUpRates {
    /// The sum of the devices' rates, as the controller sees them, with the network's delay.
    pub end_to_end: f64,
    /// Each device's rate if it always has work waiting, which hides the network's delay.
    pub per_busy_device: Vec<f64>,
}

/// What one device did in the warm-up, after its first query.
#[derive(Clone, Default)]
struct DeviceTotals {
    samples: u32,
    /// The time in which the controller waited for the device's answers.
    time_end_to_end: CoveredTime,
    /// The time in which the agent held a task for the device, from its arrival to its answer.
    time_at_agent: CoveredTime,
    /// The time in which a call of the runtime was under way.
    time_in_runtime: CoveredTime,
}

/// The length of the union of time spans. The spans are added roughly in the order of their ends.
#[derive(Clone, Default)]
struct CoveredTime {
    length_ns: i64,
    end_ns: Option<i64>, // The latest end of any span so far.
}

#[derive(Default)]
struct PilotQuery {
    samples: f64,
    latency: Duration,
}

impl DeviceTotals {
    fn add(&mut self, AnsweredTask { task, answer, completed, .. }: &AnsweredTask) {
        self.samples += 1;
        self.time_end_to_end.add(nanos(task.scheduled), nanos(*completed));
        self.time_at_agent.add(answer.arrived_ns, answer.departed_ns);
        self.time_in_runtime.add(answer.invoke_start_ns, answer.invoke_end_ns);
    }

    fn samples_per_second(&self, time: &CoveredTime) -> f64 {
        f64::from(self.samples) * 1e9 / time.length_ns as f64
    }
}

impl CoveredTime {
    fn add(&mut self, start_ns: i64, end_ns: i64) {
        let uncovered_start_ns = self.end_ns.map_or(start_ns, |covered| covered.max(start_ns));
        self.length_ns += (end_ns - uncovered_start_ns).max(0);
        self.end_ns = Some(uncovered_start_ns.max(end_ns));
    }
}

impl Run<'_> {
    pub(super) async fn warm_up(&mut self, recorder: &Recorder) -> Result<WarmUpRates, Fault> {
        let cell = self.cell;
        let devices = &cell.target.devices;
        let mut never_ran = vec![!self.is_warmed_up; devices.len()];
        self.is_warmed_up = true;
        let mut totals = vec![DeviceTotals::default(); devices.len()];
        let mut load =
            UntimedLoad::warm_up(&self.loaded_indices(), cell.params.warmup.0, &cell.setups);
        let phase = self.driver.drive(ActiveLoad::new("warm-up", &mut load), |answered| {
            answered.require_success(cell)?;
            let device = answered.task.device;
            // The queries go to the devices in turn, starting with query 0.
            let is_first_query_of_device = answered.task.query < devices.len() as u64;
            if !is_first_query_of_device {
                totals[device].add(&answered);
            } else if never_ran[device] {
                never_ran[device] = false;
                let duration_ns = nanos(answered.answer.device_time());
                let device = devices[device].name.clone();
                recorder.event(Event::FirstInference { device, duration_ns });
            }
            Ok(())
        });
        record_phase(recorder, Phase::WarmUp, phase.await?);

        let mut rates = WarmUpRates { end_to_end: 0.0, per_busy_device: Vec::new() };
        for (device, totals) in devices.iter().zip(&totals) {
            if devices.len() > 1 {
                // The analysis compares this mean call time with the mean when all devices work.
                let calls = totals.samples / cell.params.batch as u32;
                let duration_ns = totals.time_in_runtime.length_ns / i64::from(calls);
                recorder.event(Event::Alone { device: device.name.clone(), duration_ns });
            }
            let end_to_end = totals.samples_per_second(&totals.time_end_to_end);
            rates.end_to_end += end_to_end;
            rates.per_busy_device.push(match cell.params.delivery {
                // When each task carries its sample, the network may be what limits the rate.
                Delivery::Inline => end_to_end,
                Delivery::Preloaded => totals.samples_per_second(&totals.time_at_agent),
            });
        }
        Ok(rates)
    }

    /// Returns the target rate of a Server run, or the rate that sets an Offline query's size.
    /// Returns `None` if the settings or exact mode's defaults give a rate, or if none is needed.
    pub(super) async fn choose_rate(
        &mut self,
        rates: &WarmUpRates,
        recorder: &Recorder,
    ) -> Result<Option<f64>, Fault> {
        let params = &self.cell.params;
        if params.target_qps.is_some() {
            return Ok(None);
        }
        match params.scenario {
            ScenarioName::Server => {
                // Use the lower of the two phases' rates. The warm-up's small queries show the cost
                // of wattrig's overhead, and the pilot that of a processor that the devices share.
                let mut max_rate = rates.end_to_end;
                // Exact mode runs no pilot, like LoadGen. It gets here only in a peak search.
                if !self.cell.loadgen_settings.exact {
                    max_rate = max_rate.min(self.run_pilot(recorder).await?);
                }
                // The cell's later repeats reuse this rate, because their results are averaged.
                self.cell_state.chosen_load = Some(default_server_rate(max_rate));
                Ok(self.cell_state.chosen_load)
            }
            ScenarioName::Offline if params.mode != Mode::Accuracy => {
                // Use the higher rate, because the pilot's latencies include the network's delay.
                let busy_rate: f64 = rates.per_busy_device.iter().sum();
                let pilot_rate = self.run_pilot(recorder).await?;
                Ok(Some(clamp_rate(pilot_rate.max(busy_rate) * OFFLINE_RATE_FACTOR)))
            }
            _ => Ok(None),
        }
    }

    /// Returns the samples per second of the fastest query, which other programs disturbed least.
    async fn run_pilot(&mut self, recorder: &Recorder) -> Result<f64, Fault> {
        let cell = self.cell;
        let mut load = UntimedLoad::pilot(&self.loaded_indices(), PILOT_DURATION, &cell.setups);
        let mut queries = BTreeMap::<u64, PilotQuery>::new();
        let phase = self.driver.drive(ActiveLoad::new("pilot", &mut load), |answered| {
            let query = queries.entry(answered.task.query).or_default();
            query.samples += 1.0;
            query.latency = answered.completed - answered.task.scheduled;
            answered.require_success(cell)
        });
        record_phase(recorder, Phase::Pilot, phase.await?);
        let rates = queries.values().map(|query| query.samples / query.latency.as_secs_f64());
        Ok(rates.fold(0.0, f64::max))
    }
}

/// Returns the queries per second, to two significant digits, if the devices can reach `max_rate`.
pub(crate) fn default_server_rate(max_rate: f64) -> f64 {
    clamp_rate(round_to_digits(max_rate * SERVER_RATE_SHARE, 2))
}

fn clamp_rate(rate: f64) -> f64 {
    rate.clamp(*ALLOWED_RATES.start(), *ALLOWED_RATES.end())
}
