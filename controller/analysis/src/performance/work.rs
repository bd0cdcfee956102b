//! Operations a second, and what of the model bears on them.

use wattrig_records::{ModelRecord, RunRecord, WorkRecord};

use super::usage::Usage;
use crate::findings::{Finding, FindingCode};
use crate::metrics::{MetricName, Source};
use crate::results::Run;

/// A published count is seldom given to more than three digits.
const COUNT_TOLERANCE: f64 = 0.01;
/// Batches that are emptier than this, on average, are reported.
const FULL_ENOUGH: f64 = 0.95;

/// `outstanding_ns` is the time in which any query was.
pub(crate) fn measure(run: &mut Run, record: &RunRecord, usage: &[Usage], outstanding_ns: i64) {
    run.findings.extend(padding(record, usage));
    // The earliest runs were recorded with no count.
    if record.model.work.is_none() {
        return;
    }
    let done = record.devices.iter().zip(usage).map(|(device, usage)| {
        let each = record.model_on(device).work.as_ref()?.multiply_adds()?;
        Some(2.0 * each as f64 * usage.samples as f64)
    });
    run.set(
        MetricName::Tops,
        done.sum::<Option<f64>>().map(|done| done / outstanding_ns as f64 / 1e3),
    );
    run.findings.extend(unlike(record));
    for model in record.models() {
        let Some(work) = &model.work else { continue };
        run.findings.extend(
            [uncounted(record, model, work), disputed(model, work), left_on_cpu(model, work)]
                .into_iter()
                .flatten(),
        );
    }
}

fn uncounted(record: &RunRecord, model: &ModelRecord, work: &WorkRecord) -> Option<Finding> {
    let why = work.uncounted.as_ref().filter(|_| work.given.is_none())?;
    let mut finding = Finding::new(
        FindingCode::NoOperationCount,
        format!("the operations of {} are not known: {why}", model.name),
        "give the count with --set multiply_adds=N, or put a compiled model's twin beside it",
    )
    .only_source(Source::OperationCount);
    if let Some(stand_in) = record.devices.iter().find_map(|device| device.runtime.get("timed_as"))
    {
        finding.message += &format!("; so the simulated stick took the time of {stand_in}");
        finding = finding.only_source(Source::PerformancePass);
    }
    Some(finding)
}

fn unlike(record: &RunRecord) -> Option<Finding> {
    let count = |model: &ModelRecord| Some((model.work.as_ref()?.counted?, model.name.clone()));
    let counts: Vec<(u64, String)> = record.models().into_iter().filter_map(count).collect();
    let ((least, small), (most, large)) = counts.iter().min().zip(counts.iter().max())?;
    differ(*most, *least).then(|| {
        Finding::new(FindingCode::ModelsDiffer, format!("the pool ran different networks: {small} has {least} multiply-adds, and {large} has {most}"), "its figures are those of neither; give `files.KIND` the same network in that device's format")
    })
}

fn differ(count: u64, from: u64) -> bool {
    count.abs_diff(from) as f64 > COUNT_TOLERANCE * from as f64
}

fn disputed(model: &ModelRecord, work: &WorkRecord) -> Option<Finding> {
    let (given, counted) = work.given.zip(work.counted)?;
    differ(given, counted).then(|| {
        Finding::new(FindingCode::OperationCountDiffers, format!("`tops` rests on the {given} multiply-adds given, but the graph of {} has {counted}", model.name), "leave `multiply_adds` out, unless the graph's count is wrong; one multiply-add is two operations")
    })
}

fn left_on_cpu(model: &ModelRecord, work: &WorkRecord) -> Option<Finding> {
    let listed: Vec<String> =
        work.left_on_cpu.iter().map(|(name, count)| format!("{count} {name}")).collect();
    (!listed.is_empty()).then(|| {
        Finding::new(
            FindingCode::OperatorsOnCpu,
            format!(
                "the Edge TPU compiler left operators of {} to the host's processor: {}",
                model.name,
                listed.join(", ")
            ),
            "their time counts as the device's, and a sensor on the stick misses their energy; \
             `wattrig inspect` gives their share, and `edgetpu_compiler -s` the reason for each",
        )
    })
}

fn padding(record: &RunRecord, usage: &[Usage]) -> Option<Finding> {
    let batch = record.params.get("batch")?.as_f64()?;
    let (samples, calls) = usage
        .iter()
        .fold((0, 0), |(samples, calls), one| (samples + one.samples, calls + one.calls));
    let mean = samples as f64 / calls as f64;
    (mean < FULL_ENOUGH * batch).then(|| {
        Finding::new(FindingCode::BatchPadded, format!("a `batch` of {batch} held {mean:.1} samples on average; the rest was padding, which costs as much"), match record.params.get("scenario").and_then(|name| name.as_str()) {
                Some("Offline") => "set `loadgen.min_query_count` to a multiple of `batch` that is above the samples timed",
                Some("MultiStream" | "PeriodicMultiStream") => "make `samples_per_query` a multiple of `batch`",
                _ => "lower `batch`, or fill it with --scenario Offline or MultiStream",
            })
    })
}
