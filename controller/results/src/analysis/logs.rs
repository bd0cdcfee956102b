//! A pass's `mlperf_log_*` files, from its raw records.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use wattrig_loadgen::{Library, Log, Mode, Plan, Response};

use super::caveats::of_settings;
use super::pass::{Pass, timing};
use crate::FolderError;
use crate::files::{self, read_rows, reading};
use crate::records::{Event, OutputRow, Phase, RunRecord};

pub(super) fn write(
    record: &RunRecord,
    mode: Mode,
    pass: &Pass,
    folder: &Path,
) -> Result<(), FolderError> {
    let settings = if mode == Mode::Accuracy { &record.accuracy } else { &record.performance };
    let (Some(loadgen), Some(settings)) = (&record.loadgen, settings) else { return Ok(()) };
    let library = Library { total: record.data.samples, loaded: loadgen.performance_samples };
    let plan =
        Plan::new(settings, mode, library).map_err(io::Error::other).map_err(reading(folder))?;

    let mut log = Log::default();
    log.writer = format!("wattrig {}", record.controller.version);
    log.sut_name = sut_name(record);
    log.sut_name_duration = Duration::from_nanos(loadgen.describe_ns);
    log.qsl_name = record.data.folder.clone().unwrap_or_else(|| "random inputs".into());
    log.simulated = record.simulated;
    log.phases = dated_phases(&pass.events);
    log.queries = pass.timings();
    log.sample_latencies = pass.answers.chunks(1).map(|sample| timing(sample).latency()).collect();
    log.responses = responses(record, &plan, pass, folder)?;
    log.cut_short = pass.cut_short();
    log.failed_samples = pass.failed_samples() as u64;
    log.warnings = of_settings(record).into_iter().map(|finding| finding.message).collect();

    let text = log.files(&loadgen.config, &plan);
    files::write(&folder.join("mlperf_log_summary.txt"), text.summary.as_bytes())?;
    files::write(&folder.join("mlperf_log_detail.txt"), text.detail.as_bytes())?;
    files::write(&folder.join("mlperf_log_accuracy.json"), text.accuracy.as_bytes())
}

fn sut_name(record: &RunRecord) -> String {
    let devices: Vec<&str> = record.devices.iter().map(|device| device.name.as_str()).collect();
    // MLPerf's checker knows a system that got its inputs over the network by these words.
    let inline = record.params.get("delivery").is_some_and(|delivery| delivery == "inline");
    let network = if inline { "Network SUT, " } else { "" };
    format!("{network}{} on {}", record.model.name, devices.join(","))
}

fn dated_phases(events: &[Event]) -> Vec<Range<SystemTime>> {
    let (mut date, mut phases) = (None, Vec::new());
    for event in events {
        match (event, date) {
            (&Event::WallClock { at_ns, unix_ns }, _) => {
                date = Some((at_ns, SystemTime::UNIX_EPOCH + Duration::from_nanos(unix_ns)));
            }
            (&Event::Phase { phase: Phase::Timed, start_ns, end_ns }, Some((at, date))) => {
                phases.push(date + start_ns.since(at)..date + end_ns.since(at));
            }
            _ => {}
        }
    }
    phases
}

/// A classifier's response is its best class, in the labels' numbering, as a float32: what
/// `accuracy-imagenet.py` reads. Any other is empty.
fn responses(
    record: &RunRecord,
    plan: &Plan,
    pass: &Pass,
    folder: &Path,
) -> Result<Vec<Response>, FolderError> {
    let mut picked: Vec<_> = pass
        .answers
        .iter()
        .zip(plan.sampling())
        .filter_map(|(row, picked)| picked.then_some(row))
        .collect();
    picked.sort_by_key(|row| row.completed_ns);
    let mut classes = HashMap::new();
    if let Some(scoring) = record.data.scoring.filter(|_| !picked.is_empty()) {
        let best =
            |row: OutputRow| Some((row.sample, i64::from(row.class1?) - scoring.label_offset));
        classes.extend(read_rows(folder)?.into_iter().filter_map(best));
    }
    let data = |sample| classes.get(&sample).map(|&class| (class as f32).to_le_bytes().into());
    Ok(picked
        .iter()
        .map(|row| {
            Response::new(row.sample, row.sample_index, data(row.sample).unwrap_or_default())
        })
        .collect())
}
