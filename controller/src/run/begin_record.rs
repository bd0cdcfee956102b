//! Starts a run's record with the facts that are known before its devices are opened.

use std::time::SystemTime;

use wattrig_proto::v1;
use wattrig_records::{DeviceRecord, FORMAT_VERSION, RunRecord};

use crate::lab::host_record;
use crate::plan::Cell;

/// `cell_index` is the cell's position in its study, and `repeat` counts the cell's runs from 0.
pub(crate) fn begin_record(cell: &Cell, cell_index: usize, repeat: usize) -> RunRecord {
    let target = &cell.target;
    RunRecord {
        format_version: FORMAT_VERSION,
        study_id: None, // The caller sets it.
        cell: cell_index,
        repeat,
        started_utc: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        simulated: target.is_simulated(),
        params: cell.params.to_record(),
        performance: None, // This and `accuracy` will hold LoadGen's settings for each pass.
        accuracy: None,
        loadgen: None, // Where those settings came from.
        peak: None,    // The record of the peak search.
        model: cell.variants.first().record.clone(),
        data: cell.variants.first().data().record(),
        controller: host_record(v1::HostInfo {
            cpu_policies: v1::CpuPolicy::read_all("/".as_ref()), // Reads cpufreq in `/sys`.
            ..v1::HostInfo::of_this_host()
        }),
        hosts: target.hosts.clone(),
        devices: (0..target.devices.len()).map(|index| device_record(cell, index)).collect(),
        sensors: target.sensors.iter().map(|sensor| sensor.record.clone()).collect(),
        answerer: None,
        reference: None,
        failure: None,
        setbacks: Vec::new(),
        files: Default::default(), // The checksums of the run's files.
    }
}

fn device_record(cell: &Cell, index: usize) -> DeviceRecord {
    let device = &cell.target.devices[index];
    // The devices of a pool may run different files (variants) of the model. The run's record
    // describes the first variant. A device's record describes its variant only if that differs.
    let variant_index = cell.variants.index_by_device[index];
    let other_variant = (variant_index > 0).then(|| cell.variants.on_device(index));
    DeviceRecord {
        name: device.name.clone(),
        host: device.host.name.clone(),
        kind: device.agent_info.kind.clone(), // `agent_info` is how its agent lists the device.
        simulated: device.agent_info.simulated,
        runtime: Default::default(), // The runtime's facts, known once the device is open.
        setup: Some(cell.setups[index]),
        link_before: None, // This and `link` will hold a stick's link before and after opening.
        link: None,
        model: other_variant.map(|variant| variant.record.clone()),
        data: other_variant.map(|variant| variant.data().record()),
        sensors: device.sensors.iter().map(ToString::to_string).collect(),
    }
}
