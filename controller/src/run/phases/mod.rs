//! Performs one run. A run has a performance pass, an accuracy pass, or both, and each pass has its
//! own records. A pass is a series of phases: the warm-up, the idle phases and the timed phase.

mod baseline; // The idle phases and the pulses.
mod processor_use;
mod query_log;
mod sensors;
mod warm_up;

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use processor_use::ProcessorTimes;
use query_log::QueryLog;
use sensors::BystanderSnapshot;
pub(crate) use warm_up::default_server_rate;
use wattrig_loadgen::{Issuer, Mode, Plan, Settings};
use wattrig_proto::Clock;
use wattrig_records::{Attempt, Event, HostRecord, Phase, RunRecord, SampleRow, TruthLine};
use wattrig_types::Fault;

use crate::lab::Sensor;
use crate::plan::Cell;
use crate::progress::Progress;
use crate::run::driver::{
    ActiveLoad, Driver, Inputs, LateQueryCounter, Load, ScenarioLoad, TimeSpan,
};
use crate::run::observer::Observer;
use crate::run::recorder::{RecordGroup, Recorder, WriterThread};
use crate::run::session::Session;
use crate::run::uploaded_samples::{UploadedSamples, prepare_inline_samples};
use crate::study::params::Delivery;

/// What one run of a cell passes on to the cell's next run.
#[derive(Default)]
pub(crate) struct CellState {
    /// The uploaded samples of each model variant (the model in a format that some device runs).
    pub uploaded_samples: Vec<UploadedSamples>,
    /// Whether a device has refused the cell's batch size. Further runs would be refused too.
    pub batch_size_refused: bool,
    /// The queries per second, or the samples per query, that wattrig has chosen for the timed
    /// phase. With `None`, the cell's settings decide.
    pub chosen_load: Option<f64>,
    /// The samples per second of all devices in the last warm-up, slowed by the network's delay.
    pub warm_up_rate: f64,
    /// Creates the [`Load`] that produces each timed phase's queries. `None` uses the scenario's.
    pub custom_load: Option<Rc<dyn Fn() -> Box<dyn Load>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RunPurpose {
    Measure,
    /// A run that only shows whether the devices keep up with a load. It has no idle phases, and it
    /// stops as soon as too many queries are late.
    Trial,
    /// A full measurement at a peak search's result. It stops as soon as too many queries are late.
    Confirm,
    /// An accuracy pass on a reference device. The target's answers are compared with its answers.
    Reference,
}

/// A run whose devices have loaded the model and the first samples.
pub(crate) struct Run<'a> {
    cell: &'a Cell,
    purpose: RunPurpose,
    cell_state: &'a mut CellState,
    progress: &'a Progress,
    driver: Driver, // Sends the queries, and times their answers.
    sensors: Vec<Sensor>,
    hosts: BTreeMap<String, HostRecord>,
    /// The samples that are ready for queries, as `samples.csv` rows of the first model variant.
    loaded_samples: Vec<SampleRow>,
    is_warmed_up: bool,
    /// Starts as [`CellState::chosen_load`]. In Offline, each run picks a rate to size its query.
    chosen_load: Option<f64>,
}

impl<'a> Run<'a> {
    pub async fn open(
        cell: &'a Cell,
        purpose: RunPurpose,
        cell_state: &'a mut CellState,
        progress: &'a Progress,
    ) -> Result<Self, Fault> {
        progress.step("loading the model", 0.0, Duration::ZERO); // Share done, and time so far.
        cell.target.check_device_kinds_unchanged().await?;
        let hosts = cell.target.current_hosts().await;
        let driver = Driver::new(Session::open(cell).await?, cell, progress.clone())?;
        cell_state.uploaded_samples.resize_with(cell.variants.all.len(), UploadedSamples::default);
        let mut run = Self {
            cell,
            purpose,
            chosen_load: cell_state.chosen_load,
            cell_state,
            progress,
            driver,
            sensors: cell.target.sensors.clone(),
            hosts,
            loaded_samples: Vec::new(),
            is_warmed_up: false,
        };
        let first_mode = *cell.passes.first().unwrap_or(&Mode::Accuracy);
        let mut loaded = run.load_first_samples(first_mode).await;
        if loaded.as_ref().is_err_and(|fault| fault.has_code(Fault::CACHE_DAMAGED)) {
            // The agent has deleted its damaged copies, so a second try uploads the files again.
            run.driver.session.close().await;
            run.driver = Driver::new(Session::open(cell).await?, cell, progress.clone())?;
            loaded = run.load_first_samples(first_mode).await;
        }
        if let Err(fault) = loaded {
            run.driver.session.close().await;
            return Err(fault);
        }
        Ok(run)
    }

    /// Runs the passes, completes `record`, and frees the devices. A failure goes into the record.
    /// Returns whether the run failed because the devices could not keep up with the load.
    pub async fn perform(mut self, attempt: &Attempt, record: &mut RunRecord) -> bool {
        let opened_devices = self.driver.session.opened.drain(..);
        for (device, opened) in record.devices.iter_mut().zip(opened_devices) {
            device.runtime = opened.runtime;
            device.link_before = opened.link_before.map(Into::into); // Before it was opened.
            device.link = opened.link.map(Into::into);
        }
        record.failure = self.run_passes(attempt, record).await.err();
        record.hosts = self.hosts;
        record.sensors = self.sensors.into_iter().map(|sensor| sensor.record).collect();
        record.simulated |= record.sensors.iter().any(|sensor| sensor.spec.simulated);
        // `library` counts the samples in the data set, and those that fit in memory at once.
        let Cell { loadgen_settings, library, target, .. } = self.cell;
        record.loadgen =
            Some(loadgen_settings.record(self.chosen_load, *library, target.hosts_reply_time));
        self.driver.session.close().await;
        self.driver.overloaded
    }

    async fn run_passes(&mut self, attempt: &Attempt, record: &mut RunRecord) -> Result<(), Fault> {
        for &mode in &self.cell.passes {
            if mode == Mode::Performance {
                record.performance =
                    Some(self.run_pass(mode, &attempt.performance_folder()).await?);
            } else if record.repeat == 0 {
                // Only the first repeat has an accuracy pass, because the answers do not change.
                let folder = match self.purpose {
                    RunPurpose::Reference => attempt.reference_device_folder(),
                    _ => attempt.accuracy_folder(),
                };
                record.accuracy = Some(self.run_pass(mode, &folder).await?);
            }
        }
        Ok(())
    }

    /// Runs one pass, with its records in `folder`. Returns the LoadGen settings that it used.
    async fn run_pass(&mut self, mode: Mode, folder: &Path) -> Result<Settings, Fault> {
        let plan = self.loadgen_plan(mode)?;
        let with_answers = mode == Mode::Accuracy || plan.settings().accuracy_log.is_on();
        let scoring = self.cell.variants.first().data().scoring();
        let mut writer = WriterThread::start(folder, with_answers, scoring)?;
        let recorder = writer.recorder.clone();
        let simulated = self.cell.target.is_simulated();
        let first_sequence_number = plan.first_sample();
        recorder.event(Event::Begin { simulated, first_sample: first_sequence_number });
        let outcome = tokio::select! {
            biased;
            outcome = self.observe_phases(mode, &recorder) => Some(outcome),
            () = writer.wait_for_failure() => None,
        };
        writer.finish()?;
        outcome.expect("the writer ends early only by failing")
    }

    /// Runs the phases while an [`Observer`] records the clocks, the power and the hosts' health.
    async fn observe_phases(&mut self, mode: Mode, recorder: &Recorder) -> Result<Settings, Fault> {
        self.load_first_samples(mode).await?;
        let target = &self.cell.target;
        let mut working_sensors = Vec::new();
        let mut bystanders_before = None;
        if mode == Mode::Performance {
            working_sensors = sensors::update_descriptions(&mut self.sensors, recorder).await;
            bystanders_before = Some(BystanderSnapshot::take(target).await);
        }
        let observer = Observer::start(target, &working_sensors, mode, recorder).await?;
        let outcome = self.run_phases(mode, recorder).await;
        if let Some(snapshot) = bystanders_before {
            snapshot.record_use_since(target, recorder).await;
        }
        observer.stop().await;
        outcome
    }

    async fn run_phases(&mut self, mode: Mode, recorder: &Recorder) -> Result<Settings, Fault> {
        let measures_idle_power = mode == Mode::Performance
            && self.purpose != RunPurpose::Trial
            && !self.cell.target.sensors.is_empty();
        if mode == Mode::Performance || !self.is_warmed_up {
            let rates = self.warm_up(recorder).await?;
            self.cell_state.warm_up_rate = rates.end_to_end;
            if let Ok(per_sample) = Duration::try_from_secs_f64(rates.end_to_end.recip()) {
                self.progress.forecast().note_running_time(self.cell.model_target_id(), per_sample);
            }
            if self.chosen_load.is_none() {
                self.chosen_load = self.choose_rate(&rates, recorder).await?;
            }
            if measures_idle_power {
                self.run_pulses_and_idle(&rates, recorder).await?;
            }
        }
        let plan = self.loadgen_plan(mode)?;
        self.run_plan(mode, plan.clone(), recorder).await?;
        if measures_idle_power {
            self.run_idle_phase(recorder).await;
        }
        Ok(plan.settings().clone())
    }

    /// Runs a timed phase for each set of loaded samples. A large accuracy pass has several sets.
    async fn run_plan(&mut self, mode: Mode, plan: Plan, recorder: &Recorder) -> Result<(), Fault> {
        let cell = self.cell;
        let settings = plan.settings().clone();
        let can_read_outputs = cell.variants.first().data().answer_reader.is_some();
        let mut wants_outputs = can_read_outputs.then(|| plan.sampling()); // Which answers to keep.
        let mut query_log = QueryLog::new(cell, recorder);
        let step_name = if mode == Mode::Accuracy { "accuracy" } else { "timed" };
        for issuer in plan {
            let sample_indices = issuer.load_set(); // `issuer` makes the queries of these samples.
            self.load_samples(sample_indices).await?;
            recorder.record(RecordGroup::Samples(self.loaded_samples.clone()));
            let sample_count = sample_indices.len();
            if mode == Mode::Accuracy {
                record_correct_answers(cell, sample_indices, recorder)?;
                self.progress.forecast().begin_samples(cell.model_target_id(), sample_count);
            }
            let mut load = self.timed_load(mode, &settings, issuer);
            let processors_before = ProcessorTimes::read(&cell.target).await;
            record_wall_clock(recorder);
            let mut active = ActiveLoad::new(step_name, &mut *load);
            active.wants_outputs = wants_outputs.as_mut().map(|sampling| sampling as _);
            let span = self.driver.drive(active, |answered| query_log.add(answered)).await?;
            if mode == Mode::Accuracy {
                let per_sample = span.end.since(span.start) / sample_count as u32;
                self.progress.forecast().note_running_time(cell.model_target_id(), per_sample);
            }
            record_phase(recorder, Phase::Timed, span);
            ProcessorTimes::read(&cell.target).await.record_use_since(&processors_before, recorder);
            if let Some(limit) = load.cut_short() {
                recorder.event(Event::CutShort { by: limit });
            }
        }
        Ok(())
    }

    fn timed_load(&self, mode: Mode, settings: &Settings, issuer: Issuer) -> Box<dyn Load> {
        if mode == Mode::Accuracy {
            let min_duration = Duration::ZERO;
            return Box::new(ScenarioLoad { issuer, min_duration, late_queries: None });
        }
        if let Some(make_load) = &self.cell_state.custom_load {
            return make_load();
        }
        let late_queries = (self.purpose != RunPurpose::Measure)
            .then(|| LateQueryCounter::new(settings.scenario, issuer.planned_queries()));
        Box::new(ScenarioLoad { issuer, min_duration: settings.min_duration, late_queries })
    }

    fn loadgen_plan(&self, mode: Mode) -> Result<Plan, Fault> {
        self.cell.loadgen_settings.plan(mode, self.cell.library, self.chosen_load)
    }

    /// Loads a pass's first set of samples, which is the same whatever rate is chosen later.
    async fn load_first_samples(&mut self, mode: Mode) -> Result<(), Fault> {
        let issuer = self.loadgen_plan(mode)?.next().expect("a plan has at least one sample");
        self.load_samples(issuer.load_set()).await
    }

    fn loaded_indices(&self) -> Vec<u32> {
        self.loaded_samples.iter().map(|row| row.sample_index).collect()
    }

    /// Makes the samples at `indices` ready for queries, in place of those loaded before.
    async fn load_samples(&mut self, indices: &[u32]) -> Result<(), Fault> {
        if self.loaded_indices() == indices {
            return Ok(());
        }
        let start = Instant::now();
        let mut rows_by_variant = Vec::new();
        for variant in 0..self.cell.variants.all.len() {
            rows_by_variant.push(self.prepare(variant, indices).await?);
        }
        if self.cell.params.delivery == Delivery::Preloaded {
            self.driver.session.load_samples(&rows_by_variant).await?;
        }
        self.loaded_samples = rows_by_variant.swap_remove(0);
        let per_sample = start.elapsed() / indices.len() as u32;
        self.progress.forecast().note_loading_time(self.cell.model_target_id(), per_sample);
        Ok(())
    }

    /// Preprocesses samples for one model variant. Uploads them, unless queries carry them inline.
    async fn prepare(&mut self, variant: usize, indices: &[u32]) -> Result<Vec<SampleRow>, Fault> {
        let data = self.cell.variants.all[variant].data();
        if let Inputs::Inline { samples, .. } = &mut self.driver.inputs[variant] {
            // There may be memory for only one set of samples.
            samples.clear();
            let prepared = prepare_inline_samples(indices, data, self.progress).await?;
            *samples = prepared.tensors;
            return Ok(prepared.rows);
        }
        let agent_caches = self.driver.session.agent_caches(variant);
        let uploaded = &mut self.cell_state.uploaded_samples[variant];
        uploaded.ensure_uploaded(indices, data, &agent_caches, self.progress).await
    }
}

fn record_correct_answers(cell: &Cell, indices: &[u32], recorder: &Recorder) -> Result<(), Fault> {
    for &sample_index in indices {
        if let Some(truth) = cell.variants.first().data().truth(sample_index)? {
            recorder.record(RecordGroup::GroundTruth(TruthLine { sample_index, truth }));
        }
    }
    Ok(())
}

/// Records the date and time of day beside the time on the controller's monotonic clock.
fn record_wall_clock(recorder: &Recorder) {
    let at_ns = Clock::system().now();
    let unix_ns = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
    recorder.event(Event::WallClock { at_ns, unix_ns });
}

fn record_phase(recorder: &Recorder, phase: Phase, span: TimeSpan) {
    recorder.event(Event::Phase { phase, start_ns: span.start, end_ns: span.end });
}
