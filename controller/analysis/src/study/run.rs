//! Turns the raw records of one run into its metrics and findings.

use std::path::Path;

use itertools::Itertools;
use wattrig_loadgen::Settings;
use wattrig_records::layout::{ACCURACY_FOLDER, REFERENCE_FOLDER};
use wattrig_records::{Event, Folder, FolderError, RunRecord, StudyRecord};

use super::observer::{NoObserver, PassObserver, PerformancePass};
use crate::accuracy::{self, Predictions, accuracy_metrics};
use crate::findings::{Finding, FindingCode, is_voided};
use crate::health::HostHealth;
use crate::metrics::{MetricName, Source};
use crate::notation::count_of;
use crate::pass::Pass;
use crate::performance::usage::{self, DeviceUsage};
use crate::performance::{
    peak, polling, pool, slow_link, steadiness, sticks, timing, verdict, warnings,
};
use crate::power;
use crate::results::{Run, SensorResults};
use crate::statistics::mean;

pub(super) struct AnalysedRun {
    pub record: RunRecord,
    pub run: Run,
    /// What each device did in the performance pass, if the run has one.
    pub usage: Option<Vec<DeviceUsage>>,
}

/// A performance pass, and the intermediate results that are needed after its metrics are computed.
struct AnalysedPass {
    pass: Pass,
    usage: Vec<DeviceUsage>,
    power: power::PowerTraces,
}

/// Returns a finished run's record, or `None` if no attempt finished. Fails if it is damaged.
pub fn check_run(
    folder: &Folder,
    study: &StudyRecord,
    cell: usize,
    repeat: usize,
) -> Result<Option<RunRecord>, FolderError> {
    match folder.read_intact_run(study, cell, repeat)? {
        // A run from an early release has no checksums, so only a full analysis can find damage.
        Some(record) if record.files.is_empty() => {
            Ok(Some(analyse_run(folder, record, &mut NoObserver)?.record))
        }
        record => Ok(record),
    }
}

pub(super) fn analyse_run(
    folder: &Folder,
    record: RunRecord,
    observer: &mut dyn PassObserver,
) -> Result<AnalysedRun, FolderError> {
    let path = folder.run_path(record.cell, record.repeat);
    let mut run = Run { repeat: record.repeat, ..Run::default() };
    if let Some(settings) = &record.accuracy {
        let with_answerer_as_target = record.for_accuracy_pass();
        score_accuracy(&mut run, &with_answerer_as_target, settings, &path, observer)?;
    }
    let mut measured = None;
    if let Some(settings) = &record.performance {
        let pass = Pass::read(&path, &record)?;
        measured = Some(analyse_performance(&mut run, &record, settings, pass));
    }
    peak::check_peak_search(&mut run, &record);
    run.findings.extend(warnings::check_loadgen_settings(&record));
    run.findings.extend(retry_finding(&record));
    run.findings.extend(failed_pass_finding(&record));
    void_metrics(&mut run);

    if let Some(AnalysedPass { pass, power, .. }) = &measured {
        let analysed = PerformancePass { record: &record, pass, folder: &path, run: &run, power };
        observer.performance_pass(&analysed)?;
    }
    Ok(AnalysedRun { record, run, usage: measured.map(|measured| measured.usage) })
}

fn score_accuracy(
    run: &mut Run,
    record: &RunRecord,
    settings: &Settings,
    run_folder: &Path,
    observer: &mut dyn PassObserver,
) -> Result<(), FolderError> {
    let folder = run_folder.join(ACCURACY_FOLDER);
    let pass = Pass::read(&folder, record)?;
    add_common_results(run, &pass, &accuracy_metrics(record));
    // An answerer made this pass instead of the target, so the first inference is the answerer's.
    if record.answerer.is_some() {
        run.metrics.remove(&MetricName::FirstInferenceNs);
    }
    let scoring = record.data.scoring.as_ref();
    let predictions = scoring.map(|scoring| Predictions::read(scoring, &folder)).transpose()?;
    // The key `subsets` asks for a separate score for each of several random parts of the data.
    let predictions = predictions.map(|all| all.split_into_subsets(&record.params));
    accuracy::score(run, record, settings, predictions.as_ref(), &folder)?;
    if let Some(predictions) = &predictions {
        let reference_folder = run_folder.join(REFERENCE_FOLDER);
        accuracy::compare_with_reference(run, record, predictions, &reference_folder, |answers| {
            observer.predictions(answers, &reference_folder)
        })?;
        observer.predictions(predictions, &folder)?;
    }
    run.findings.extend(pool::mixed_kinds_finding(record));
    observer.accuracy_pass(record, &pass, &folder)
}

/// Runs every formula and check of a performance pass. The findings keep this order.
fn analyse_performance(
    run: &mut Run,
    record: &RunRecord,
    settings: &Settings,
    pass: Pass,
) -> AnalysedPass {
    add_common_results(run, &pass, &MetricName::needing(Source::PerformancePass));
    let usage = usage::per_device(record, &pass);
    timing::measure(run, record, settings, &pass, &usage);
    verdict::add_results(run, record, settings, &pass);
    let power = power::measure(run, record, &pass);
    run.findings.extend(warnings::check(record, settings, &pass));
    run.findings.extend(slow_link::check(record, settings, &pass));
    run.findings.extend(sticks::check(record)); // Their USB links and their clock speeds.
    run.findings.extend(polling::check(record));
    check_hosts(run, record, &pass);
    power::attribution::check(run, record); // Whether the measured power is only the target's.
    run.findings.extend(pool::bottlenecks(record, settings, &pass, &usage));
    run.findings.extend(steadiness::speed_drifts(record, &pass));
    AnalysedPass { pass, usage, power }
}

/// Adds the health of each device's host in the timed phase.
fn check_hosts(run: &mut Run, record: &RunRecord, pass: &Pass) {
    for host in record.devices.iter().map(|device| &device.host).unique() {
        let health = HostHealth::during(host, &pass.health, &pass.timed_span);
        let findings = health.findings().into_iter();
        run.findings.extend(findings.map(|finding| finding.with_subject("host", host)));
        run.health.push(health);
    }
}

/// Adds what both kinds of pass measure: the preprocessing time, the first inference, and a
/// finding about failed samples, which voids the `affected` metrics.
fn add_common_results(run: &mut Run, pass: &Pass, affected: &[MetricName]) {
    let preprocessing = pass.samples.iter().filter_map(|sample| sample.preprocess_ns);
    if let Some(mean) = mean(preprocessing.map(|nanos| nanos as f64)) {
        run.set(MetricName::PreprocessMeanNs, mean.round());
    }
    let first_inferences = pass.events.iter().filter_map(|event| match event {
        Event::FirstInference { duration_ns, .. } => Some(*duration_ns as f64),
        _ => None,
    });
    if let Some(slowest) = first_inferences.reduce(f64::max) {
        run.set(MetricName::FirstInferenceNs, slowest);
    }
    let failed = pass.query_log.failed_count();
    if failed > 0 {
        let first = pass.events.iter().find_map(|event| match event {
            Event::SampleFailed { device, fault, .. } => Some(fault.clone().prefixed(device)),
            _ => None,
        });
        let (failure, help) = first.map(|fault| (fault.message, fault.help)).unwrap_or_default();
        let total = pass.query_log.sample_count();
        let message = format!("{failed} of {total} samples failed; the first failed on {failure}");
        let finding = Finding::new(FindingCode::SamplesFailed, message, help);
        run.findings.push(finding.affecting(affected));
    }
}

/// Reports the run's `setbacks`, which are the faults of its failed attempts.
fn retry_finding(record: &RunRecord) -> Option<Finding> {
    let first = record.setbacks.first()?;
    let count = count_of(record.setbacks.len(), "failed attempt");
    let message = format!("the run was made again, after {count}: {first}");
    Some(Finding::new(FindingCode::RunRetried, message, &first.help))
}

/// Returns the finding for a run that failed after it had finished one of its passes.
fn failed_pass_finding(record: &RunRecord) -> Option<Finding> {
    let fault = record.failure.as_ref()?;
    // `reference` is set even if its pass failed, but `performance` only if its pass finished.
    let (pass, lost_metrics) = if record.reference.is_some() {
        ("reference", MetricName::needing(Source::ReferenceAnswers))
    } else if record.performance.is_some() {
        ("accuracy", accuracy_metrics(record))
    } else {
        ("performance", MetricName::needing(Source::PerformancePass))
    };
    let message = format!("the {pass} pass failed: {fault}");
    Some(Finding::new(FindingCode::RunMissing, message, &fault.help).affecting(&lost_metrics))
}

/// Removes the value of every metric that an invalid finding affects.
fn void_metrics(run: &mut Run) {
    let voided = MetricName::all().filter(|&name| is_voided(&run.findings, name)).collect_vec();
    run.void(&voided);
    // A void throughput means that the whole pass is invalid, including each sensor's results.
    if voided.contains(&MetricName::ThroughputPerS) {
        run.per_sensor.iter_mut().for_each(SensorResults::void);
    }
}
