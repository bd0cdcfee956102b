//! Checks that the measured power belongs to the inferences. A host's sensor may also measure other
//! programs, and a USB stick's sensor misses any part of the model that runs on the host.

use wattrig_records::{DeviceRecord, RunRecord, is_polling};
use wattrig_types::Scope;

use super::counted_sensors::scope;
use crate::findings::{Finding, FindingCode};
use crate::metrics::{MetricName, Source};
use crate::results::Run;

/// A model's operator does multiply-adds if its name contains one of these words.
const MULTIPLY_ADD_WORDS: [&str; 3] = ["CONV", "FULLY_CONNECTED", "MATMUL"];

/// This check reads the run's other findings, so it must come after the other checks.
pub fn check(run: &mut Run, record: &RunRecord) {
    if run.value(MetricName::PowerAvgW).is_none() {
        return;
    }
    let scope = scope(record); // The narrowest scope in which every device has a sensor, if any.
    let has_tops_per_w = run.value(MetricName::TopsPerW).is_some();
    if scope == Some(Scope::Host) {
        run.findings.extend(check_other_work_on_host(run, record));
    } else if scope.is_some() && has_tops_per_w && leaves_multiply_adds_to_host(record) {
        run.void(&MetricName::needing(Source::MeasuredWork)); // The operations per watt.
        let message = "the operations per watt are unknown: the host does some of the operations, \
                       but the sensor measures only the stick";
        let help = "compile the whole model for the stick, or measure the host's supply";
        run.findings.push(Finding::new(FindingCode::WorkNotEnclosed, message, help));
    }
}

fn check_other_work_on_host(run: &Run, record: &RunRecord) -> Option<Finding> {
    let (other_work, help) = if is_polling(&record.params) {
        ("the cores that `polling` keeps busy", "leave `polling` out when you measure energy")
    } else if run.findings.iter().any(|finding| finding.code == FindingCode::OtherLoad) {
        let help = match record.devices.iter().all(DeviceRecord::is_stick) {
            true => "stop those programs while you measure, or give the stick its own sensor",
            false => "stop those programs while you measure",
        };
        ("the work of other programs", help)
    } else {
        return None;
    };
    let message =
        format!("the host's power includes {other_work}, so it is not only the inferences' power");
    Some(Finding::new(FindingCode::HostPowerShared, message, help))
}

/// Whether the Edge TPU compiler left some of a model's multiply-adds to the host's processor.
fn leaves_multiply_adds_to_host(record: &RunRecord) -> bool {
    let operation_counts = record.models().into_iter().filter_map(|model| model.work.as_ref());
    let mut on_host = operation_counts.flat_map(|counts| counts.left_on_cpu.keys());
    on_host.any(|operator| MULTIPLY_ADD_WORDS.iter().any(|word| operator.contains(word)))
}
