//! Writes a pass's raw records in MLPerf's formats: the `mlperf_log_*` files, and the power log
//! `spl.txt`. MLPerf's terms are SUT (system under test) and QSL (query sample library).

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use wattrig_analysis::accuracy::{read_answers, scorer_for};
use wattrig_analysis::breakdown::watts_by_second;
use wattrig_analysis::pass::{Pass, Query};
use wattrig_analysis::performance::check_loadgen_settings;
use wattrig_analysis::power::{PowerTraces, scope};
use wattrig_loadgen::{Library, Log, Mode, Plan, Response};
use wattrig_records::files::{self, POWER_LOG, read_error};
use wattrig_records::layout::{ACCURACY_LOG, DETAIL_LOG, SUMMARY_LOG};
use wattrig_records::{Event, FolderError, Phase, RunRecord, attempts, checksums, read_run};
use wattrig_types::escape::for_terminal;

/// Writes the three `mlperf_log_*` files, if the record has LoadGen settings for `mode`.
pub(crate) fn write(
    record: &RunRecord,
    mode: Mode,
    pass: &Pass,
    folder: &Path,
) -> Result<(), FolderError> {
    let settings = if mode == Mode::Accuracy { &record.accuracy } else { &record.performance };
    let (Some(loadgen), Some(settings)) = (&record.loadgen, settings) else { return Ok(()) };
    let qsl = Library { total: record.data.samples, loaded: loadgen.performance_samples };
    let plan =
        Plan::new(settings, mode, qsl).map_err(io::Error::other).map_err(read_error(folder))?;

    let mut log = Log::default();
    log.writer = format!("wattrig {}", record.controller.version);
    log.sut_name = for_terminal(&sut_name(record)).into();
    // wattrig asks no SUT for its name, so it logs how long agents took to describe their hosts.
    log.sut_name_duration = Duration::from_nanos(loadgen.describe_ns);
    log.qsl_name = for_terminal(record.data.folder.as_deref().unwrap_or("random inputs")).into();
    log.simulated = record.simulated;
    log.phases = timed_phase_dates(&pass.events);
    log.responses = responses(record, &plan, pass, folder)?;
    log.cut_short = pass.cut_short();
    log.failed_samples = pass.query_log.failed_count() as u64;
    let findings = check_loadgen_settings(record);
    log.warnings = findings.iter().map(|finding| for_terminal(&finding.message).into()).collect();

    let by_sample = pass.query_log.rows().map(|row| Query::with_one_sample(&row).timing.latency());
    let text = log.files_streamed(&loadgen.config, &plan, pass.query_log.timings(), by_sample);
    files::write(&folder.join(SUMMARY_LOG), text.summary.as_bytes())?;
    files::write(&folder.join(DETAIL_LOG), text.detail.as_bytes())?;
    files::write(&folder.join(ACCURACY_LOG), text.accuracy.as_bytes())
}

/// Writes the logs of each finished trial of a peak search, even if the search did not finish.
/// Each trial is stored as one attempt. No metric needs its files, so a damaged trial is skipped.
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

/// Writes `spl.txt` like the log of MLPerf's power meters, with about one row a second. MLPerf
/// takes the unweighted mean of the rows, so each row is the mean of an equal slice of the timed
/// phase. If `power` is `None`, the file is removed.
pub(crate) fn write_power(
    record: &RunRecord,
    pass: &Pass,
    power: Option<&PowerTraces>,
    folder: &Path,
) -> Result<(), FolderError> {
    let path = folder.join(POWER_LOG);
    let phases = timed_phase_dates(&pass.events);
    let Some((first_phase, power)) = phases.first().zip(power) else {
        return files::remove(&path);
    };
    let mark = if record.simulated { "SIMULATED" } else { "wattrig" }; // A label for each row.
    let scope = scope(record).unwrap_or_default();
    let rows = watts_by_second(pass, power).map(|(mid_slice, watts)| {
        let date = jiff::Timestamp::try_from(first_phase.start + mid_slice).unwrap_or_default();
        let date = date.strftime("%m-%d-%Y %H:%M:%S%.3f");
        // A real meter also writes -1 for a quantity that it lacks. PF is the power factor.
        format!("Time,{date},Watts,{watts:.6},Volts,-1,Amps,-1,PF,-1,Mark,{mark},Scope,{scope}\n")
    });
    files::write(&path, rows.collect::<String>().as_bytes())
}

fn sut_name(record: &RunRecord) -> String {
    let devices: Vec<&str> = record.devices.iter().map(|device| device.name.as_str()).collect();
    // For MLPerf's checker, "Network SUT" in the name means that the inputs came over the network.
    // That is the case with `delivery = inline`, which sends each sample's data with its query.
    let inline = record.params.get("delivery").is_some_and(|delivery| delivery == "inline");
    let network = if inline { "Network SUT, " } else { "" };
    format!("{network}{} on {}", record.model.name, devices.join(","))
}

/// Returns the start and the end of each timed phase as calendar times.
fn timed_phase_dates(events: &[Event]) -> Vec<Range<SystemTime>> {
    let mut clock_pair = None; // One moment, on the controller's clock and as a calendar time.
    let mut phases = Vec::new();
    for event in events {
        match (event, clock_pair) {
            (&Event::WallClock { at_ns, unix_ns }, _) => {
                clock_pair = Some((at_ns, SystemTime::UNIX_EPOCH + Duration::from_nanos(unix_ns)));
            }
            (&Event::Phase { phase: Phase::Timed, start_ns, end_ns }, Some((at, date))) => {
                phases.push(date + start_ns.since(at)..date + end_ns.since(at));
            }
            _ => {}
        }
    }
    phases
}

/// Returns the answers for `mlperf_log_accuracy.json`. Each is empty if the data is not scored.
fn responses(
    record: &RunRecord,
    plan: &Plan,
    pass: &Pass,
    folder: &Path,
) -> Result<Vec<Response>, FolderError> {
    let rows = pass.query_log.rows().zip(plan.sampling()); // Whether each sample is logged.
    let mut logged_rows = Vec::from_iter(rows.filter_map(|(row, logged)| logged.then_some(row)));
    logged_rows.sort_by_key(|row| row.completed_ns);
    let mut data_by_sample = HashMap::new();
    if let Some(scoring) = &record.data.scoring
        && !logged_rows.is_empty()
    {
        for line in read_answers(scoring, folder)? {
            let data = scorer_for(scoring).mlperf_response(line.sample_index, &line.answer);
            data_by_sample.insert(line.sample, data); // `sample` is a sequence number in the pass.
        }
    }
    let responses = logged_rows.iter().map(|row| {
        let data = data_by_sample.remove(&row.sample).unwrap_or_default();
        Response::new(row.sample, row.sample_index, data)
    });
    Ok(responses.collect())
}
