//! One run of a cell: its passes, and the phases of each.

mod baseline;
mod processor_use;
mod query_log;
mod sensors;
mod warm_up;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use processor_use::Counters;
use query_log::QueryLog;
use sensors::Uses;
use wattrig_loadgen::{Issuer, Mode, Plan, Settings};
use wattrig_proto::Clock;
use wattrig_records::{Attempt, Event, HostRecord, Phase, RunRecord, SampleRow, TruthLine};
use wattrig_types::{ControllerClock, Fault, Stamp};

use crate::lab::Sensor;
use crate::plan::Cell;
use crate::progress::Progress;
use crate::run::driver::{Driver, Inputs, Load, LoadRun, ScenarioLoad};
use crate::run::late_queries::LateQueryCounter;
use crate::run::observer::Observer;
use crate::run::recorder::{Recorder, Recording, Records};
use crate::run::session::Session;
use crate::run::uploaded_samples::{UploadedSamples, prepare_inline_samples};
use crate::study::params::Delivery;

pub(crate) use warm_up::server_rate;

/// What a cell's runs hand on to each other.
#[derive(Default)]
pub(crate) struct CellState {
    /// Each variant's.
    uploaded_samples: Vec<UploadedSamples>,
    /// The rate, or the number of streams, that wattrig has chosen in place of the settings'.
    pub load: Option<f64>,
    /// The samples a second of the last warm-up.
    pub warm_up_rate: f64,
    /// Then there is no point in another run.
    pub batch_refused: bool,
    /// Makes the load of each timed phase, in place of the scenario. `None` uses the scenario.
    pub custom_load: Option<Rc<dyn Fn() -> Box<dyn Load>>>,
}

impl CellState {
    pub fn forget_samples(&mut self) {
        self.uploaded_samples = Vec::new();
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RunPurpose {
    Measure,
    /// To see whether a load passes. It has no idle phases, and is given up once it cannot pass.
    Try,
    /// To measure at a load, if it passes. It is given up likewise.
    Confirm,
    /// To give the answers that another target's are held against.
    Refer,
}

/// A run whose devices have loaded the model and the first samples.
pub(crate) struct Run<'a> {
    cell: &'a Cell,
    purpose: RunPurpose,
    cell_state: &'a mut CellState,
    progress: &'a Progress,
    driver: Driver,
    /// The target's, as last described.
    sensors: Vec<Sensor>,
    hosts: BTreeMap<String, HostRecord>,
    /// What is ready for queries, as the first variant has it.
    loaded: Vec<SampleRow>,
    warm: bool,
    /// As in [`CellState`], but Offline's is this run's alone.
    load: Option<f64>,
}

impl<'a> Run<'a> {
    pub async fn open(
        cell: &'a Cell,
        purpose: RunPurpose,
        cell_state: &'a mut CellState,
        progress: &'a Progress,
    ) -> Result<Self, Fault> {
        progress.step("loading the model", 0.0, Duration::ZERO);
        cell.target.check_devices_unchanged().await?;
        let hosts = cell.target.current_hosts().await;
        let driver = Driver::new(Session::open(cell).await?, cell, progress.clone())?;
        cell_state.uploaded_samples.resize_with(cell.variants.all.len(), UploadedSamples::default);
        let (sensors, loaded, load) = (cell.target.sensors.clone(), Vec::new(), cell_state.load);
        let mut run = Self {
            cell,
            purpose,
            cell_state,
            progress,
            driver,
            sensors,
            hosts,
            loaded,
            warm: false,
            load,
        };
        let mode = *cell.passes.first().unwrap_or(&Mode::Accuracy);
        let mut loaded = run.load_first(mode).await;
        if loaded.as_ref().is_err_and(|fault| fault.is(Fault::CACHE_DAMAGED)) {
            // The agent has removed the files, so they are sent this time.
            run.driver.session.close().await;
            run.driver = Driver::new(Session::open(cell).await?, cell, progress.clone())?;
            loaded = run.load_first(mode).await;
        }
        match loaded {
            Ok(_) => Ok(run),
            Err(fault) => {
                run.driver.session.close().await;
                Err(fault)
            }
        }
    }

    /// Makes the run, completes its record, and frees the devices. True if the run failed because
    /// the target could not keep up.
    pub async fn perform(mut self, attempt: &Attempt, record: &mut RunRecord) -> bool {
        for (device, opened) in record.devices.iter_mut().zip(self.driver.session.opened.drain(..))
        {
            device.runtime = opened.runtime;
            device.link_before = opened.link_before.map(Into::into);
            device.link = opened.link.map(Into::into);
        }
        record.failure = self.passes(attempt, record).await.err();
        record.hosts = self.hosts;
        record.sensors = self.sensors.into_iter().map(|sensor| sensor.record).collect();
        record.simulated |= record.sensors.iter().any(|sensor| sensor.spec.simulated);
        record.loadgen = Some(self.cell.loadgen_settings.record(
            self.load,
            self.cell.library,
            self.cell.target.describe_time,
        ));
        self.driver.session.close().await;
        self.driver.overloaded
    }

    async fn passes(&mut self, attempt: &Attempt, record: &mut RunRecord) -> Result<(), Fault> {
        for &mode in &self.cell.passes {
            if mode == Mode::Performance {
                record.performance = Some(self.pass(mode, &attempt.performance_path()).await?);
            } else if record.repeat == 0 {
                // The answers do not change from one repeat to the next.
                let folder = match self.purpose {
                    RunPurpose::Refer => attempt.reference_path(),
                    _ => attempt.accuracy_path(),
                };
                record.accuracy = Some(self.pass(mode, &folder).await?);
            }
        }
        Ok(())
    }

    async fn pass(&mut self, mode: Mode, folder: &Path) -> Result<Settings, Fault> {
        let plan = self.plan(mode)?;
        let with_outputs = mode == Mode::Accuracy || plan.settings().accuracy_log.is_on();
        let scoring = self.cell.variants.first().scoring();
        let mut recording = Recording::start(folder, with_outputs, scoring)?;
        let (recorder, simulated) = (recording.recorder(), self.cell.target.is_simulated());
        recorder.event(Event::Begin { simulated, first_sample: plan.first_sample() });
        let outcome = tokio::select! {
            biased;
            outcome = self.observed_pass(mode, &recorder) => Some(outcome),
            () = recording.failure() => None,
        };
        recording.finish()?;
        outcome.expect("a recording ends early only by failing")
    }

    async fn observed_pass(&mut self, mode: Mode, recorder: &Recorder) -> Result<Settings, Fault> {
        let first_set = self.load_first(mode).await?;
        let target = &self.cell.target;
        let (followed, uses) = match mode {
            Mode::Performance => (
                sensors::refresh(&mut self.sensors, recorder).await,
                Some(Uses::read(target).await),
            ),
            _ => (Vec::new(), None),
        };
        let observer = Observer::start(target, &followed, mode, recorder).await?;
        let outcome = self.phases(mode, &first_set, recorder).await;
        if let Some(uses) = uses {
            uses.record_since(target, recorder).await;
        }
        observer.stop().await;
        outcome
    }

    async fn phases(
        &mut self,
        mode: Mode,
        first_set: &[u32],
        recorder: &Recorder,
    ) -> Result<Settings, Fault> {
        let performance = mode == Mode::Performance;
        let has_idle =
            performance && self.purpose != RunPurpose::Try && !self.cell.target.sensors.is_empty();
        if performance || !self.warm {
            let pace = self.warm_up(first_set, recorder).await?;
            self.cell_state.warm_up_rate = pace.end_to_end;
            if let Ok(each) = Duration::try_from_secs_f64(pace.end_to_end.recip()) {
                self.progress.forecast().note_running_time(self.cell.model_target_id(), each);
            }
            if self.load.is_none() {
                self.load = self.choose_rate(&pace, first_set, recorder).await?;
            }
            if has_idle {
                self.baseline(&pace, first_set, recorder).await?;
            }
        }
        let plan = self.plan(mode)?;
        self.timed(mode, plan.clone(), recorder).await?;
        if has_idle {
            self.idle(recorder).await;
        }
        Ok(plan.settings().clone())
    }

    async fn timed(&mut self, mode: Mode, plan: Plan, recorder: &Recorder) -> Result<(), Fault> {
        let (cell, settings) = (self.cell, plan.settings().clone());
        let data = cell.variants.first().data();
        let mut outputs = data.reader.as_ref().map(|_| plan.sampling());
        let mut query_log = QueryLog::new(cell, recorder);
        let name = if mode == Mode::Accuracy { "accuracy" } else { "timed" };
        for issuer in plan {
            self.load(issuer.load_set()).await?;
            recorder.record(Records::Samples(self.loaded.clone()));
            for &sample_index in issuer.load_set().iter().filter(|_| mode == Mode::Accuracy) {
                let truth =
                    data.truth(sample_index)?.map(|truth| TruthLine { sample_index, truth });
                truth.into_iter().for_each(|line| recorder.record(Records::Truth(line)));
            }
            let samples = issuer.load_set().len();
            if mode == Mode::Accuracy {
                self.progress.forecast().begin_samples(cell.model_target_id(), samples);
            }
            let mut load = self.timed_load(mode, &settings, issuer);
            let before = Counters::read(&cell.target).await;
            note_date(recorder);
            let drive = LoadRun::new(name, &mut *load)
                .returning_outputs(outputs.as_mut().map(|all| all as _));
            let span = self.driver.drive(drive, |answered| query_log.enter(answered)).await?;
            if mode == Mode::Accuracy {
                let each = span.end.since(span.start) / samples as u32;
                self.progress.forecast().note_running_time(cell.model_target_id(), each);
            }
            note_phase(recorder, Phase::Timed, span);
            Counters::read(&cell.target).await.record_since(&before, recorder);
            load.cut_short().into_iter().for_each(|by| recorder.event(Event::CutShort { by }));
        }
        Ok(())
    }

    fn timed_load(&self, mode: Mode, settings: &Settings, issuer: Issuer) -> Box<dyn Load> {
        match (mode, &self.cell_state.custom_load) {
            (Mode::Accuracy, _) => {
                Box::new(ScenarioLoad { issuer, duration: Duration::ZERO, late_queries: None })
            }
            (_, Some(make)) => make(),
            (_, None) => {
                let searching = self.purpose != RunPurpose::Measure;
                let late_queries = searching
                    .then(|| LateQueryCounter::new(settings.scenario, issuer.planned_queries()));
                Box::new(ScenarioLoad { issuer, duration: settings.min_duration, late_queries })
            }
        }
    }

    fn plan(&self, mode: Mode) -> Result<Plan, Fault> {
        self.cell.loadgen_settings.plan(mode, self.cell.library, self.load)
    }

    /// Which samples come first does not depend on the rate, which may not be known yet.
    async fn load_first(&mut self, mode: Mode) -> Result<Vec<u32>, Fault> {
        let first = self.plan(mode)?.next().expect("there is a sample");
        self.load(first.load_set()).await?;
        Ok(first.load_set().into())
    }

    async fn load(&mut self, set: &[u32]) -> Result<(), Fault> {
        if self.loaded.iter().map(|row| &row.sample_index).eq(set) {
            return Ok(());
        }
        let start = Instant::now();
        let (Driver { session, inputs, .. }, mut rows) = (&mut self.driver, Vec::new());
        for (number, (variant, inputs)) in self.cell.variants.all.iter().zip(inputs).enumerate() {
            if let Inputs::Inline { samples, .. } = inputs {
                // There may be memory for only one set.
                samples.clear();
                let (held, tensors) =
                    prepare_inline_samples(set, variant.data(), self.progress).await?;
                *samples = tensors;
                rows.push(held);
            } else {
                let (uploaded, agent_caches) =
                    (&mut self.cell_state.uploaded_samples[number], session.agent_caches(number));
                rows.push(
                    uploaded.ensure(set, variant.data(), &agent_caches, self.progress).await?,
                );
            }
        }
        if self.cell.params.delivery == Delivery::Preloaded {
            session.load(&rows).await?;
        }
        self.loaded = rows.swap_remove(0);
        self.progress
            .forecast()
            .note_loading_time(self.cell.model_target_id(), start.elapsed() / set.len() as u32);
        Ok(())
    }
}

fn note_date(recorder: &Recorder) {
    let (at_ns, date) = (Clock::system().now(), SystemTime::UNIX_EPOCH.elapsed());
    recorder.event(Event::WallClock { at_ns, unix_ns: date.unwrap_or_default().as_nanos() as u64 });
}

fn note_phase(recorder: &Recorder, phase: Phase, span: Range<Stamp<ControllerClock>>) {
    recorder.event(Event::Phase { phase, start_ns: span.start, end_ns: span.end });
}
