//! The untimed phases of a pass that every run has: the warm-up, and finding a rate.

use std::time::Duration;

use wattrig_loadgen::ScenarioName;
use wattrig_records::{Event, Phase};
use wattrig_types::text::to_digits;
use wattrig_types::{Fault, nanos};

use super::{Run, note_phase};
use crate::run::driver::{AnsweredTask, LoadRun, UntimedLoad, require_success};
use crate::run::recorder::Recorder;
use crate::study::params::{Delivery, Mode, RATES};

const PILOT: Duration = Duration::from_millis(500);
/// Offline is sized for this much over the pilot's rate, and LoadGen adds another tenth: a run
/// that ends early is INVALID, and one that ends late is not.
const OFFLINE_MARGIN: f64 = 1.15;
/// Without a `target_qps`, Server offers the target this share of what it can do.
const SERVER_LOAD: f64 = 0.5;

/// The samples a second that the devices manage between them, each while it is alone.
pub(super) struct Pace {
    pub end_to_end: f64,
    /// Each device's own, if it always has work waiting. That hides the link's round trip.
    pub when_busy: Vec<f64>,
}

/// What a device did in the warm-up, after its first query.
#[derive(Clone, Default)]
struct Steady {
    samples: u32,
    /// The time in which it had a query, in which its agent had, and in which a call was under way.
    outstanding: Coverage,
    at_agent: Coverage,
    busy: Coverage,
}

/// The length of the union of spans that come in about the order of their ends.
#[derive(Clone, Default)]
struct Coverage {
    length_ns: i64,
    end_ns: Option<i64>,
}

impl Steady {
    fn add(&mut self, AnsweredTask { task, answer, completed, .. }: &AnsweredTask) {
        self.samples += 1;
        self.outstanding.add(nanos(task.scheduled), nanos(*completed));
        self.at_agent.add(answer.arrived_ns, answer.departed_ns);
        self.busy.add(answer.invoke_start_ns, answer.invoke_end_ns);
    }

    /// Its samples for each second of that time.
    fn rate(&self, time: &Coverage) -> f64 {
        f64::from(self.samples) * 1e9 / time.length_ns as f64
    }
}

impl Coverage {
    fn add(&mut self, start_ns: i64, end_ns: i64) {
        let from = self.end_ns.map_or(start_ns, |covered| covered.max(start_ns));
        self.length_ns += (end_ns - from).max(0);
        self.end_ns = Some(from.max(end_ns));
    }
}

impl Run<'_> {
    pub(super) async fn warm_up(
        &mut self,
        set: &[u32],
        recorder: &Recorder,
    ) -> Result<Pace, Fault> {
        let (cell, cold) = (self.cell, !std::mem::replace(&mut self.warm, true));
        let (devices, batch) = (&cell.target.devices, cell.params.batch);
        let mut load = UntimedLoad::warm_up(set, cell.params.warmup.0, &cell.setups);
        let (mut steady, mut is_cold) =
            (vec![Steady::default(); devices.len()], vec![cold; devices.len()]);
        let take = |answered: AnsweredTask| {
            require_success(&answered, cell)?;
            let number = answered.task.device;
            if answered.task.query >= devices.len() as u64 {
                steady[number].add(&answered);
            } else if std::mem::take(&mut is_cold[number]) {
                let (device, duration_ns) =
                    (devices[number].name.clone(), nanos(answered.answer.device_time()));
                recorder.event(Event::FirstInference { device, duration_ns });
            }
            Ok(())
        };
        let span = self.driver.drive(LoadRun::new("warm-up", &mut load), take).await?;
        note_phase(recorder, Phase::WarmUp, span);
        for (device, steady) in devices.iter().zip(&steady).filter(|_| devices.len() > 1) {
            let duration_ns = steady.busy.length_ns / i64::from(steady.samples / batch as u32);
            recorder.event(Event::Alone { device: device.name.clone(), duration_ns });
        }
        let end_to_end: Vec<f64> = steady.iter().map(|one| one.rate(&one.outstanding)).collect();
        let at_agents: Vec<f64> = steady.iter().map(|one| one.rate(&one.at_agent)).collect();
        Ok(Pace {
            end_to_end: end_to_end.iter().sum(),
            // Inline, the link may be the limit.
            when_busy: if cell.params.delivery == Delivery::Inline {
                end_to_end
            } else {
                at_agents
            },
        })
    }

    /// Server's target rate, or the rate that Offline is sized for. `None` if the settings have one.
    pub(super) async fn choose_rate(
        &mut self,
        pace: &Pace,
        set: &[u32],
        recorder: &Recorder,
    ) -> Result<Option<f64>, Fault> {
        let params = &self.cell.params;
        Ok(match params.scenario {
            _ if params.target_qps.is_some() => None,
            // One at a time, the harness may be the limit; all at once, a processor that devices
            // share. Repeats are averaged, so they are all offered this same load.
            ScenarioName::Server => {
                let mut most = pace.end_to_end;
                if !self.cell.loadgen_settings.exact {
                    most = most.min(self.pilot(set, recorder).await?);
                }
                Some(*self.cell_state.load.insert(server_rate(most)))
            }
            ScenarioName::Offline if params.mode != Mode::Accuracy => {
                // The pilot is too short to hide a slow link.
                let least: f64 = pace.when_busy.iter().sum();
                Some(within_range(self.pilot(set, recorder).await?.max(least) * OFFLINE_MARGIN))
            }
            _ => None,
        })
    }

    /// The best samples a second of any of its queries: whatever else the hosts were doing can
    /// only have slowed one down.
    async fn pilot(&mut self, set: &[u32], recorder: &Recorder) -> Result<f64, Fault> {
        let (cell, mut load) = (self.cell, UntimedLoad::pilot(set, PILOT, &self.cell.setups));
        let mut queries = std::collections::BTreeMap::<u64, (f64, Duration)>::new();
        let take = |answered: AnsweredTask| {
            let (samples, latency) = queries.entry(answered.task.query).or_default();
            (*samples, *latency) = (*samples + 1.0, answered.completed - answered.task.scheduled);
            require_success(&answered, cell)
        };
        let span = self.driver.drive(LoadRun::new("pilot", &mut load), take).await?;
        note_phase(recorder, Phase::Pilot, span);
        Ok(queries
            .values()
            .map(|(samples, latency)| samples / latency.as_secs_f64())
            .fold(0.0, f64::max))
    }
}

/// What Server offers a target that can do `most` a second.
pub(crate) fn server_rate(most: f64) -> f64 {
    within_range(to_digits(most * SERVER_LOAD, 2))
}

fn within_range(rate: f64) -> f64 {
    rate.clamp(*RATES.start(), *RATES.end())
}
