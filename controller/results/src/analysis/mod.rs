//! From a cell's raw records to its metrics and findings.

mod absent;
mod accuracy;
mod answers;
mod caveats;
mod clocks;
mod conditions;
mod health;
mod link;
mod logs;
mod pass;
mod peak;
mod polling;
mod pool;
mod power;
mod query;
mod readings;
mod remedy;
mod steadiness;
mod sticks;
mod timing;
mod usage;
mod verdict;
mod work;

use absent::AbsentRuns;
pub(crate) use accuracy::Predictions;
pub use accuracy::coco;
pub use accuracy::paired::{Baseline, Changes, Paired, PairedDifference};
pub(crate) use accuracy::paired::{Scorecard, ScoredPass, pair_cells};
pub use answers::Answers;
pub(crate) use conditions::{Difference, differences};
pub use health::{HEALTH_COLUMNS, HostHealth};
pub use link::SlowLink;
pub use pass::{Pass, passing_fault};
pub(crate) use power::{Corrected, gap_finding};
pub use query::Query;
use usage::Usage;
pub use verdict::overload;
use wattrig_loadgen::Mode;
use wattrig_types::Fault;

use crate::folder::{ACCURACY, REFERENCE};
use crate::metrics::{Name, over_runs};
use crate::records::{CellRecord, Event, RunRecord, StudyRecord};
use crate::report::{Latencies, MAX_DRAWN, Timeline};
use crate::results::{Cell, Finding, Run, SensorShare, Severity};
use crate::statistics::mean;
use crate::summary::{counted, findings_once};
use crate::{Folder, FolderError, uncertainty};

/// Where a cell's runs are read from.
pub(crate) struct Source<'a> {
    pub folder: &'a Folder,
    pub study: &'a StudyRecord,
    /// A controller is still making the study's runs.
    pub is_running: bool,
}

/// A cell's results, with what the report shows of its first finished run.
pub(crate) struct AnalysedCell {
    pub cell: Cell,
    pub record: Option<RunRecord>,
    pub timeline: Option<Timeline>,
    pub latency: Option<Latencies>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    /// It writes nothing.
    Figures,
    /// With the derived files of each run, and a timeline of about so many marks.
    Report { marks: usize },
}

pub(crate) fn cell(
    &Source { folder, study, is_running }: &Source,
    planned: &CellRecord,
    depth: Depth,
) -> Result<AnalysedCell, FolderError> {
    let mut cell = Cell::planned(planned);
    let mut timeline = None;
    let mut latency = None;
    let mut absent = AbsentRuns::default();
    let (mut records, mut usages) = (Vec::new(), Vec::new());
    for repeat in 0..planned.repeats {
        if depth != Depth::Figures {
            peak::log_trials(&folder.run_path(planned.index, repeat))?;
        }
        let read = folder.verified_run(study, planned.index, repeat).and_then(|record| {
            record.map(|record| analyse_run(folder, record, depth != Depth::Figures)).transpose()
        });
        let AnalysedRun { record, mut run, performance } = match read {
            Ok(Some(analysed)) => analysed,
            Ok(None) => {
                absent.add_unfinished(folder.failed_run(planned.index, repeat), is_running);
                if absent.ends_cell() {
                    break;
                }
                continue;
            }
            Err(error) => {
                absent.add_damaged(folder.as_damage(error)?);
                continue;
            }
        };
        if let Some(Performance { pass, usage, basis }) = performance {
            usages.push(usage);
            if let (Depth::Report { marks }, None, ..MAX_DRAWN) = (depth, &timeline, cell.index) {
                timeline = Some(Timeline::new(&run, &record, &pass, &basis.traces, marks));
                latency = run.value(Name::LatencyP50Ns).map(|_| Latencies::new(&pass));
            }
        }
        if let Some(rate) = caveats::chosen_rate(&record) {
            cell.params.insert("target_qps".into(), rate.into());
        }
        if records.is_empty() {
            cell.note_data(record.answering().data);
        }
        peak::note_load(&mut cell.params, &record, cell.per_run.is_empty());
        peak::note_load(&mut run.own_params, &record, true);
        cell.per_subset.append(&mut run.per_subset);
        cell.simulated |= record.simulated;
        cell.per_run.push(run);
        records.push(record);
    }

    cell.budgets = uncertainty::over_runs(cell.per_run.iter().map(|run| &run.budgets));
    cell.metrics = over_runs(cell.per_run.iter().map(|run| &run.metrics), &cell.budgets);
    if cell.score().is_none() {
        cell.per_subset.clear();
    }
    cell.per_sensor = power::shares(&cell.per_run);
    cell.power_scope = records.first().and_then(power::scope);
    let unlike = conditions::void_unlike_runs(&records, &mut cell);
    let timed = cell.value(Name::ThroughputPerS).is_some();
    cell.per_device =
        records.iter().take(1).flat_map(|record| usage::shares(record, &usages, timed)).collect();
    let of_runs = Vec::from_iter(cell.per_run.iter().map(|run| findings_once(&run.findings)));
    let of_runs = of_runs.iter().map(Vec::as_slice);
    cell.findings = absent.damage_findings().collect();
    cell.findings.extend(merge(absent.missing.chunks(1).chain(of_runs), planned.repeats));
    cell.findings.extend(absent.pending_finding(planned.repeats));
    cell.findings.extend(unlike.into_iter().chain(peak::scattered(&records)));
    cell.findings.extend(steadiness::over_runs(&cell));
    cell.valid = cell.findings.iter().all(|finding| finding.severity != Severity::Invalid);
    Ok(AnalysedCell { cell, record: records.into_iter().next(), timeline, latency })
}

/// A run's performance pass, and what has been computed from it beside the run's figures.
struct Performance {
    pass: Pass,
    usage: Vec<Usage>,
    basis: power::Basis,
}

struct AnalysedRun {
    record: RunRecord,
    run: Run,
    performance: Option<Performance>,
}

/// The record of the attempt that counts, if one finished. It fails if that run is damaged.
pub fn check_run(
    folder: &Folder,
    study: &StudyRecord,
    cell: usize,
    repeat: usize,
) -> Result<Option<RunRecord>, FolderError> {
    match folder.verified_run(study, cell, repeat)? {
        // With no hashes to go by, only its analysis can tell.
        Some(record) if record.files.is_empty() => {
            Ok(Some(analyse_run(folder, record, false)?.record))
        }
        record => Ok(record),
    }
}

/// It writes the run's derived files if `derives`.
fn analyse_run(folder: &Folder, own: RunRecord, derives: bool) -> Result<AnalysedRun, FolderError> {
    let record = &own;
    let path = folder.run_path(record.cell, record.repeat);
    let mut run = Run { repeat: record.repeat, ..Run::default() };
    let mut performance = None;
    if let Some(settings) = &record.accuracy {
        let (reference, path, record) =
            (path.join(REFERENCE), path.join(ACCURACY), &record.answering());
        let pass = Pass::read(&path, record)?;
        preparation(&mut run, &pass, &record.accuracy_names());
        if record.answerer.is_some() {
            run.metrics.remove(&Name::FirstInferenceNs);
        }
        let read = record.data.scoring.as_ref().map(|scoring| Predictions::read(scoring, &path));
        let predictions = read.transpose()?.map(|all| all.dealt(&record.params));
        accuracy::score(&mut run, record, settings, predictions.as_ref(), &path)?;
        if let Some(ours) = &predictions {
            accuracy::hold_against(&mut run, record, ours, &reference, derives)?;
        }
        run.findings.extend(pool::blended_accuracy(record));
        if derives {
            predictions.iter().try_for_each(|predictions| predictions.write(&path))?;
            logs::write(record, Mode::Accuracy, &pass, &path)?;
        }
    }
    if let Some(settings) = &record.performance {
        let pass = Pass::read(&path, record)?;
        preparation(&mut run, &pass, &Name::performance());
        let usage = usage::of_devices(record, &pass);
        timing::measure(&mut run, record, settings, &pass, &usage);
        verdict::measure(&mut run, record, settings, &pass);
        let basis = power::measure(&mut run, record, &pass);
        run.findings.extend(caveats::find(record, settings, &pass));
        run.findings.extend(link::find(record, settings, &pass));
        run.findings.extend(sticks::find(record));
        run.findings.extend(polling::find(record));
        health::measure(&mut run, record, &pass);
        power::attribution::check(&mut run, record);
        run.findings.extend(pool::limits(record, settings, &pass, &usage));
        run.findings.extend(steadiness::drifts(record, &pass));
        performance = Some(Performance { pass, usage, basis });
    }
    peak::review(&mut run, record);
    run.findings.extend(caveats::of_settings(record));
    run.findings.extend(retried(record));
    if let Some(fault) = &record.failure {
        let (pass, lost) = match record.performance {
            _ if record.reference.is_some() => ("reference", Name::AGAINST_REFERENCE.into()),
            Some(_) => ("accuracy", record.accuracy_names()),
            None => ("performance", Name::performance()),
        };
        let message = format!("the {pass} pass failed: {fault}");
        run.findings.push(Finding::invalid(Finding::RUN_MISSING, &lost, message, &fault.help));
    }
    let invalid = run.findings.iter().filter(|finding| finding.severity == Severity::Invalid);
    let voided: Vec<Name> = invalid.flat_map(|finding| finding.affects.clone()).collect();
    run.void(&voided);
    // A sensor's own faults have been seen to. Those of the pass itself reach every sensor.
    if voided.contains(&Name::ThroughputPerS) {
        run.per_sensor.iter_mut().for_each(SensorShare::void);
    }
    if let Some(Performance { pass, basis, .. }) = performance.as_ref().filter(|_| derives) {
        logs::write(record, Mode::Performance, pass, &path)?;
        let stands = run.metrics[&Name::PowerAvgW].value.is_some();
        logs::write_power(record, pass, stands.then_some(basis), &path)?;
    }
    Ok(AnalysedRun { record: own, run, performance })
}

/// What both kinds of pass have: preprocessing, first inferences, and samples that failed.
fn preparation(run: &mut Run, pass: &Pass, at_stake: &[Name]) {
    let preprocessing = pass.samples.iter().filter_map(|sample| sample.preprocess_ns);
    if let Some(mean) = mean(preprocessing.map(|nanos| nanos as f64)) {
        run.set(Name::PreprocessMeanNs, mean.round());
    }
    let first_inferences = pass.events.iter().filter_map(|event| match event {
        Event::FirstInference { duration_ns, .. } => Some(*duration_ns as f64),
        _ => None,
    });
    if let Some(slowest) = first_inferences.reduce(f64::max) {
        run.set(Name::FirstInferenceNs, slowest);
    }
    let failed = pass.answers.failed();
    if failed > 0 {
        let first = pass.events.iter().find_map(|event| match event {
            Event::SampleFailed { device, fault, .. } => Some(fault.clone().within(device)),
            _ => None,
        });
        let (why, help) = first.map(|fault| (fault.message, fault.help)).unwrap_or_default();
        let message =
            format!("{failed} of {} samples failed, the first on {why}", pass.answers.count());
        run.findings.push(Finding::invalid("samples-failed", at_stake, message, help));
    }
}

fn retried(record: &RunRecord) -> Option<Finding> {
    let first = record.setbacks.first()?;
    let count = counted(record.setbacks.len(), "failed attempt");
    let message = format!("the run was made again, after {count}: {first}");
    Some(Finding::warning("run-retried", &[], message, &first.help))
}

/// Each kind of finding as the first run to have it put it, with the number of runs that had it.
fn merge<'a>(runs: impl Iterator<Item = &'a [Finding]> + Clone, repeats: usize) -> Vec<Finding> {
    let alike = |a: &Finding, b: &Finding| (a.code, a.severity) == (b.code, b.severity);
    let mut merged: Vec<Finding> = Vec::new();
    for findings in runs.clone() {
        let earlier = merged.len();
        for finding in findings {
            if merged[..earlier].iter().any(|other| alike(finding, other)) {
                continue;
            }
            let mut finding = finding.clone();
            if repeats > 1
                && !caveats::is_of_settings(&finding)
                && finding.code != Fault::BATCH_REFUSED
            {
                let count =
                    runs.clone().filter(|run| run.iter().any(|f| alike(f, &finding))).count();
                finding.message = format!("in {count} of {repeats} runs: {}", finding.message);
            }
            merged.push(finding);
        }
    }
    merged
}
