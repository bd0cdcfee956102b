//! Power that is measured truly, but does not go with the work that it would be divided by.

use wattrig_records::{DeviceRecord, RunRecord, is_polling};
use wattrig_types::Scope;

use super::scope;
use crate::findings::{Finding, FindingCode};
use crate::metrics::{MetricName, Source};
use crate::results::Run;

/// Parts of the names of the operators that have multiply-adds.
const ARITHMETIC: [&str; 3] = ["CONV", "FULLY_CONNECTED", "MATMUL"];

/// Call it once the run has its other findings.
pub fn check(run: &mut Run, record: &RunRecord) {
    if run.value(MetricName::PowerAvgW).is_none() {
        return;
    }
    match scope(record) {
        Some(Scope::Host) => run.findings.extend(other_work(run, record)),
        Some(Scope::Device)
            if run.value(MetricName::TopsPerW).is_some() && host_computes(record) =>
        {
            run.void(&MetricName::needing(Source::MeasuredWork));
            run.findings.push(Finding::new(
                FindingCode::WorkNotEnclosed,
                "there are no operations per watt: the host does some of the operations, and the \
                 sensor sees only the stick",
                "compile the whole model for the stick, or measure the host's supply",
            ));
        }
        _ => {}
    }
}

fn other_work(run: &Run, record: &RunRecord) -> Option<Finding> {
    let (what, help) = if is_polling(&record.params) {
        ("the cores that `polling` keeps busy", "leave `polling` out for these figures")
    } else if run.findings.iter().any(|finding| finding.code == FindingCode::OtherLoad) {
        let help = match record.devices.iter().all(DeviceRecord::is_stick) {
            true => "stop them while you measure, or give the stick its own sensor",
            false => "stop them while you measure",
        };
        ("the work of other programs", help)
    } else {
        return None;
    };
    let message = format!("the host's power includes {what}, so it is not the inferences' energy");
    Some(Finding::new(FindingCode::HostPowerShared, message, help))
}

/// Whether a compiled model leaves some of its multiply-adds to the host's processor.
fn host_computes(record: &RunRecord) -> bool {
    let works = record.models().into_iter().filter_map(|model| model.work.as_ref());
    let mut left = works.flat_map(|work| work.left_on_cpu.keys());
    left.any(|operator| ARITHMETIC.iter().any(|part| operator.contains(part)))
}
