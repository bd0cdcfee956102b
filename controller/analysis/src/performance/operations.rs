//! Computes TOPS (trillions of operations a second), and checks the operation count behind it.

use itertools::Itertools;
use wattrig_records::{ModelRecord, RunRecord, WorkRecord};

use super::usage::DeviceUsage;
use crate::findings::{Finding, FindingCode};
use crate::metrics::{MetricName, Source};
use crate::results::Run;

/// The allowed relative difference of two counts. Published ones rarely have 4 significant digits.
const COUNT_TOLERANCE: f64 = 0.01;
/// Padding is reported if, on average, real samples fill less than this share of a batch.
const MIN_BATCH_FILL: f64 = 0.95;

/// `busy_ns` is the time in which at least one query was waiting for its answer.
pub(crate) fn measure_tops(run: &mut Run, record: &RunRecord, usage: &[DeviceUsage], busy_ns: i64) {
    run.findings.extend(padded_batches(record, usage));
    // `work` has the multiply-adds, `given` by the user or `counted` by wattrig. Old runs lack it.
    if record.model.work.is_none() {
        return;
    }
    let per_device = record.devices.iter().zip(usage).map(|(device, usage)| {
        let multiply_adds = record.model_of_device(device).work.as_ref()?.multiply_adds()?;
        Some(2.0 * multiply_adds as f64 * usage.samples as f64)
    });
    let operations: Option<f64> = per_device.sum();
    run.set(MetricName::Tops, operations.map(|total| total / busy_ns as f64 / 1e3));
    run.findings.extend(different_networks(record));
    for model in record.models() {
        let Some(work) = &model.work else { continue };
        run.findings.extend(unknown_count(record, model, work));
        run.findings.extend(conflicting_count(model, work));
        run.findings.extend(operators_on_cpu(model, work));
    }
}

fn unknown_count(record: &RunRecord, model: &ModelRecord, work: &WorkRecord) -> Option<Finding> {
    let (Some(why_uncounted), None) = (&work.uncounted, work.given) else { return None };
    let message = format!("the operations of {} are not known: {why_uncounted}", model.name);
    let help = "give the count with --set multiply_adds=N, or put a compiled model's uncompiled twin in \
         the same folder";
    let mut finding = Finding::new(FindingCode::NoOperationCount, message, help);
    // With no count, a simulated stick uses a default model's time. The fact `timed_as` names it.
    let timed_as = record.devices.iter().find_map(|device| device.runtime.get("timed_as"));
    let Some(other_model) = timed_as else {
        return Some(finding.affecting_only(Source::OperationCount));
    };
    finding.message += &format!("; so the simulated stick took as long as {other_model} takes");
    Some(finding.affecting_only(Source::PerformancePass))
}

/// Returns a finding if the model files of a pool have different operation counts.
fn different_networks(record: &RunRecord) -> Option<Finding> {
    let models = record.models().into_iter();
    let counts = models.filter_map(|model| Some((model.work.as_ref()?.counted?, &model.name)));
    let ((least, small_model), (most, large_model)) = counts.minmax().into_option()?;
    let message = format!(
        "the pool ran different networks: {small_model} has {least} multiply-adds, and \
         {large_model} has {most}"
    );
    let help = "the pool's metrics describe neither network; for each kind of device, set its key \
                (such as `files.coral`) to the same network, in that kind's format";
    counts_differ(most, least).then(|| Finding::new(FindingCode::ModelsDiffer, message, help))
}

fn counts_differ(count: u64, expected: u64) -> bool {
    count.abs_diff(expected) as f64 > COUNT_TOLERANCE * expected as f64
}

fn conflicting_count(model: &ModelRecord, work: &WorkRecord) -> Option<Finding> {
    let (given, counted) = work.given.zip(work.counted)?;
    let message = format!(
        "`tops` uses the {given} multiply-adds that you set, but the graph of {} has {counted}",
        model.name
    );
    let help = "leave `multiply_adds` out, unless the graph's count is wrong; one multiply-add is \
                two operations";
    counts_differ(given, counted)
        .then(|| Finding::new(FindingCode::OperationCountDiffers, message, help))
}

fn operators_on_cpu(model: &ModelRecord, work: &WorkRecord) -> Option<Finding> {
    let list = work.left_on_cpu.iter().map(|(name, count)| format!("{count} {name}")).join(", ");
    let name = &model.name;
    let message =
        format!("the Edge TPU compiler left operators of {name} to the host's processor: {list}");
    let help = "their time counts as the device's, and a sensor on the stick misses their energy; \
                `wattrig inspect` gives their share of the work, and `edgetpu_compiler -s` gives \
                the reasons";
    (!list.is_empty()).then(|| Finding::new(FindingCode::OperatorsOnCpu, message, help))
}

fn padded_batches(record: &RunRecord, usage: &[DeviceUsage]) -> Option<Finding> {
    let batch = record.params.get("batch")?.as_f64()?;
    let total = usage.iter().fold(DeviceUsage::default(), DeviceUsage::plus);
    let mean = total.samples as f64 / total.calls as f64;
    let message = format!(
        "a `batch` of {batch} held {mean:.1} samples on average; the rest was padding, which costs \
         as much as real samples"
    );
    let help = match record.params.get("scenario").and_then(|name| name.as_str()) {
        Some("Offline") => {
            "set `loadgen.min_query_count` to a multiple of `batch` above this run's sample count"
        }
        Some("MultiStream" | "PeriodicMultiStream") => {
            "make `samples_per_query` a multiple of `batch`"
        }
        _ => "lower `batch`, or fill the batches with --scenario Offline or MultiStream",
    };
    (mean < MIN_BATCH_FILL * batch).then(|| Finding::new(FindingCode::BatchPadded, message, help))
}
