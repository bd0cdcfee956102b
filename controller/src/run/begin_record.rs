//! Starts a run's record with the facts that are known before its devices are opened.

use std::time::SystemTime;

use wattrig_proto::v1;
use wattrig_records::{DeviceRecord, FORMAT_VERSION, RunRecord};

use crate::lab::host_record;
use crate::plan::Cell;

/// All that is known of a run before its devices are opened.
pub(crate) fn begin_record(cell: &Cell, index: usize, repeat: usize) -> RunRecord {
    let target = &cell.target;
    let devices = target.devices.iter().enumerate().map(|(number, device)| DeviceRecord {
        name: device.name.clone(),
        host: device.host.name.clone(),
        kind: device.described.kind.clone(),
        simulated: device.described.simulated,
        runtime: Default::default(),
        setup: Some(cell.setups[number]),
        link_before: None,
        link: None,
        model: (cell.variants.of_device[number] > 0)
            .then(|| cell.variants.on(number).record.clone()),
        data: (cell.variants.of_device[number] > 0)
            .then(|| cell.variants.on(number).data().record()),
        sensors: device.sensors.iter().map(ToString::to_string).collect(),
    });
    RunRecord {
        format_version: FORMAT_VERSION,
        study_id: None,
        cell: index,
        repeat,
        started_utc: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        simulated: target.is_simulated(),
        params: cell.params.record(),
        performance: None,
        accuracy: None,
        loadgen: None,
        peak: None,
        model: cell.variants.first().record.clone(),
        data: cell.variants.first().data().record(),
        controller: host_record(v1::HostInfo {
            cpu_policies: v1::CpuPolicy::read_all("/".as_ref()),
            ..v1::HostInfo::of_this_host()
        }),
        hosts: target.hosts.clone(),
        devices: devices.collect(),
        sensors: target.sensors.iter().map(|sensor| sensor.record.clone()).collect(),
        answerer: None,
        reference: None,
        failure: None,
        setbacks: Vec::new(),
        files: Default::default(),
    }
}
