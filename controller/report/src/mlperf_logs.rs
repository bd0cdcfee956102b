//! A pass's `mlperf_log_*` files and `spl.txt`, from its raw records.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use wattrig_analysis::accuracy::{read_answers, scorer_for};
use wattrig_analysis::pass::{Pass, Query};
use wattrig_analysis::performance::settings_findings;
use wattrig_analysis::power::{Basis, scope};
use wattrig_loadgen::{Library, Log, Mode, Plan, Response};
use wattrig_records::files::{self, POWER_LOG, reading};
use wattrig_records::{
    AnswerLine, Event, FolderError, Phase, RunRecord, attempts, checksums, read_run,
};
use wattrig_types::escape::visible;

pub(crate) fn write(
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
    log.sut_name = visible(&sut_name(record)).into();
    log.sut_name_duration = Duration::from_nanos(loadgen.describe_ns);
    log.qsl_name = visible(record.data.folder.as_deref().unwrap_or("random inputs")).into();
    log.simulated = record.simulated;
    log.phases = dated_phases(&pass.events);
    log.responses = responses(record, &plan, pass, folder)?;
    log.cut_short = pass.cut_short();
    log.failed_samples = pass.query_log.failed_count() as u64;
    log.warnings =
        settings_findings(record).iter().map(|finding| visible(&finding.message).into()).collect();

    let of_samples = pass.query_log.rows().map(|row| Query::of_sample(&row).timing.latency());
    let text = log.files_streamed(&loadgen.config, &plan, pass.query_log.timings(), of_samples);
    files::write(&folder.join("mlperf_log_summary.txt"), text.summary.as_bytes())?;
    files::write(&folder.join("mlperf_log_detail.txt"), text.detail.as_bytes())?;
    files::write(&folder.join("mlperf_log_accuracy.json"), text.accuracy.as_bytes())
}

/// Writes the logs of each finished trial of a run's peak search, even if the search did not finish.
/// No metric needs a trial's files, so a damaged trial is only skipped.
pub(crate) fn write_for_trials(run_folder: &Path) -> Result<(), FolderError> {
    for (_, folder) in attempts(run_folder).unwrap_or_default() {
        match write_for_trial(&folder) {
            Ok(()) | Err(FolderError::Read { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn write_for_trial(folder: &Path) -> Result<(), FolderError> {
    let Some(trial) = read_run(folder)?.filter(|trial| trial.performance.is_some()) else {
        return Ok(());
    };
    checksums::verify(folder, &trial.files)?;
    write(&trial, Mode::Performance, &Pass::read(folder, &trial)?, folder)
}

/// `spl.txt`, as MLPerf's power analyzers log it: about a row a second. MLPerf takes the plain mean
/// of the rows, so each is the mean of an equal slice of the timed phase. With no `basis` there is
/// no such file.
pub(crate) fn write_power(
    record: &RunRecord,
    pass: &Pass,
    basis: Option<&Basis>,
    folder: &Path,
) -> Result<(), FolderError> {
    let (path, phases) = (folder.join(POWER_LOG), dated_phases(&pass.events));
    let Some((dated, Basis { counted, correction, .. })) = phases.first().zip(basis) else {
        return files::remove(&path);
    };
    let slices = (pass.duration().as_secs_f64().round() as u32).max(1);
    let mark = if record.simulated { "SIMULATED" } else { "wattrig" };
    let scope = scope(record).unwrap_or_default();
    let row = |number: u32| {
        let [from, to] = [number, number + 1].map(|edge| pass.duration() * edge / slices);
        let slice = pass.timed.start + from..pass.timed.start + to;
        let watts = counted.iter().map(|trace| trace.mean_watts(&slice)).sum::<f64>() - correction;
        let date = jiff::Timestamp::try_from(dated.start + (from + to) / 2).unwrap_or_default();
        let date = date.strftime("%m-%d-%Y %H:%M:%S%.3f");
        // An analyzer too writes -1 for what it does not give.
        format!("Time,{date},Watts,{watts:.6},Volts,-1,Amps,-1,PF,-1,Mark,{mark},Scope,{scope}\n")
    };
    files::write(&path, (0..slices).map(row).collect::<String>().as_bytes())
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

/// One that cannot be scored is empty.
fn responses(
    record: &RunRecord,
    plan: &Plan,
    pass: &Pass,
    folder: &Path,
) -> Result<Vec<Response>, FolderError> {
    let mut picked: Vec<_> = pass
        .query_log
        .rows()
        .zip(plan.sampling())
        .filter_map(|(row, picked)| picked.then_some(row))
        .collect();
    picked.sort_by_key(|row| row.completed_ns);
    let mut data = HashMap::new();
    if let Some(scoring) = record.data.scoring.as_ref().filter(|_| !picked.is_empty()) {
        let response = |line: AnswerLine| {
            (line.sample, scorer_for(scoring).mlperf_response(line.sample_index, &line.answer))
        };
        data.extend(read_answers(scoring, folder)?.into_iter().map(response));
    }
    Ok(picked
        .iter()
        .map(|row| {
            Response::new(
                row.sample,
                row.sample_index,
                data.remove(&row.sample).unwrap_or_default(),
            )
        })
        .collect())
}
