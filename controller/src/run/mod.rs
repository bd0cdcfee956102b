//! One run of a cell: its passes, and the phases of each.

mod ledger;
mod rehearse;

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use ledger::Ledger;
use wattrig_loadgen::{Issuer, Mode, Plan, Settings};
use wattrig_proto::v1;
use wattrig_results::records::{DeviceRecord, Event, Phase, RunRecord, SampleRow};
use wattrig_results::{Attempt, FORMAT_VERSION};
use wattrig_types::{ControllerClock, Fault, Stamp};

use crate::drive::{Drive, Driver, Scenario};
use crate::host::host_record;
use crate::observer::Observer;
use crate::recorder::{Recorder, Recording, Records};
use crate::session::Session;
use crate::stock::Stock;
use crate::{Cell, Load, Progress, params};

/// What a cell's runs hand on to each other.
#[derive(Default)]
pub(crate) struct Memory {
    stock: Stock,
    server_rate: Option<f64>,
}

/// A run whose devices have loaded the model and the first samples.
pub(crate) struct Run<'a> {
    cell: &'a Cell,
    memory: &'a mut Memory,
    progress: &'a Progress,
    driver: Driver,
    /// What is in the workers' memory.
    loaded: Vec<SampleRow>,
    /// Known once the first pass has warmed up.
    settings: Option<Settings>,
}

impl<'a> Run<'a> {
    pub async fn open(
        cell: &'a Cell,
        memory: &'a mut Memory,
        progress: &'a Progress,
    ) -> Result<Self, Fault> {
        progress.step("loading the model", 0.0, Duration::ZERO);
        let session = Session::open(cell).await?;
        let driver = Driver::new(session, cell.params.timeout.0, progress.clone())?;
        let mut run = Self { cell, memory, progress, driver, loaded: Vec::new(), settings: None };
        let accuracy_only = cell.params.mode == params::Mode::Accuracy;
        match run.load_first(if accuracy_only { Mode::Accuracy } else { Mode::Performance }).await {
            Ok(_) => Ok(run),
            Err(fault) => {
                run.driver.session.close().await;
                Err(fault)
            }
        }
    }

    /// Makes the run, completes its record, and frees the devices.
    pub async fn perform(mut self, attempt: &Attempt, record: &mut RunRecord) {
        for (device, runtime) in record.devices.iter_mut().zip(&self.driver.session.runtimes) {
            device.runtime.clone_from(runtime);
        }
        record.failure = self.passes(attempt, record).await.err();
        self.driver.session.close().await;
    }

    async fn passes(&mut self, attempt: &Attempt, record: &mut RunRecord) -> Result<(), Fault> {
        let mode = self.cell.params.mode;
        if mode != params::Mode::Accuracy {
            record.performance =
                Some(self.pass(Mode::Performance, &attempt.performance_path()).await?);
        }
        // The answers do not change from one repeat to the next.
        if mode != params::Mode::Performance && record.repeat == 0 {
            record.accuracy = Some(self.pass(Mode::Accuracy, &attempt.accuracy_path()).await?);
        }
        Ok(())
    }

    async fn pass(&mut self, mode: Mode, folder: &Path) -> Result<Settings, Fault> {
        let recording = Recording::start(folder, mode == Mode::Accuracy)?;
        let recorder = recording.recorder();
        recorder.event(Event::Begin { simulated: self.cell.target.is_simulated() });
        let outcome = self.observed_pass(mode, &recorder).await;
        recording.finish()?;
        outcome
    }

    async fn observed_pass(&mut self, mode: Mode, recorder: &Recorder) -> Result<Settings, Fault> {
        let first_set = self.load_first(mode).await?;
        let observer =
            Observer::start(&self.cell.target, mode == Mode::Performance, recorder).await?;
        let outcome = self.phases(mode, &first_set, recorder).await;
        observer.stop().await;
        outcome
    }

    async fn phases(
        &mut self,
        mode: Mode,
        first_set: &[u32],
        recorder: &Recorder,
    ) -> Result<Settings, Fault> {
        let cell = self.cell;
        if mode == Mode::Performance && !cell.target.sensors.is_empty() {
            self.idle(recorder).await;
        }
        let settings = match self.settings.take() {
            Some(settings) => settings,
            None => {
                let rate = self.warm_up(first_set, recorder).await?;
                cell.params.loadgen(self.choose_rate(rate, first_set, recorder).await?)
            }
        };
        let classifier = cell.data.classifier.as_ref().filter(|_| mode == Mode::Accuracy);
        let mut ledger = Ledger::new(&cell.target, classifier, recorder);
        for issuer in self.plan(&settings, mode)? {
            self.load(issuer.load_set()).await?;
            recorder.record(Records::Samples(self.loaded.clone()));
            let (name, mut load) = self.timed_load(mode, issuer);
            let drive = Drive::new(name, &mut *load).returning_outputs(ledger.wants_outputs());
            let span = self.driver.drive(drive, |answered| ledger.enter(answered)).await?;
            note_phase(recorder, Phase::Timed, span);
        }
        Ok(self.settings.insert(settings).clone())
    }

    fn timed_load(&self, mode: Mode, issuer: Issuer) -> (&'static str, Box<dyn Load>) {
        match (mode, &self.cell.stand_in) {
            (Mode::Accuracy, _) => {
                ("accuracy", Box::new(Scenario { issuer, duration: Duration::ZERO }))
            }
            (_, Some(make)) => ("timed", make()),
            (_, None) => {
                ("timed", Box::new(Scenario { issuer, duration: self.cell.params.duration.0 }))
            }
        }
    }

    fn plan(&self, settings: &Settings, mode: Mode) -> Result<Plan, Fault> {
        let plan = Plan::new(settings, mode, self.cell.library());
        plan.map_err(|error| {
            Fault::caused("LoadGen refuses the settings", &error, "correct that key")
        })
    }

    async fn load_first(&mut self, mode: Mode) -> Result<Vec<u32>, Fault> {
        // Which samples come first does not depend on the rate, which may not be known yet.
        let first =
            self.plan(&self.cell.params.loadgen(1.0), mode)?.next().expect("there is a sample");
        self.load(first.load_set()).await?;
        Ok(first.load_set().into())
    }

    async fn load(&mut self, set: &[u32]) -> Result<(), Fault> {
        if self.loaded.iter().map(|row| &row.sample_index).ne(set) {
            let (session, stock) = (&mut self.driver.session, &mut self.memory.stock);
            self.loaded =
                stock.ensure(set, &self.cell.data, &session.stores(), self.progress).await?;
            session.load(&self.loaded).await?;
        }
        Ok(())
    }
}

/// All that is known of a run before its devices are opened.
pub(crate) fn begin_record(cell: &Cell, index: usize, repeat: usize) -> RunRecord {
    let target = &cell.target;
    let devices = target.devices.iter().map(|device| DeviceRecord {
        name: device.name.clone(),
        host: device.host.name.clone(),
        kind: device.described.kind.clone(),
        simulated: device.described.simulated,
        runtime: Default::default(),
        sensors: device.sensors.iter().map(ToString::to_string).collect(),
    });
    RunRecord {
        format_version: FORMAT_VERSION,
        cell: index,
        repeat,
        started_utc: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        simulated: target.is_simulated(),
        params: cell.params.record(),
        performance: None,
        accuracy: None,
        model: cell.model_record.clone(),
        data: cell.data.record(),
        controller: host_record(v1::HostInfo::of_this_host()),
        hosts: target.hosts.clone(),
        devices: devices.collect(),
        sensors: target.sensors.iter().map(|sensor| sensor.record.clone()).collect(),
        failure: None,
    }
}

fn note_phase(recorder: &Recorder, phase: Phase, span: Range<Stamp<ControllerClock>>) {
    recorder.event(Event::Phase { phase, start_ns: span.start, end_ns: span.end });
}
