//! Finds one run's files, in a folder of its own or where a submission keeps them.

use std::path::{Path, PathBuf};

use wattrig_records::ImportSource;
use wattrig_records::files::POWER_LOG;
use wattrig_types::Fault;

use super::{Files, eembc, mlperf, tiny};

/// From a submission's system down to its run.
const DEEPEST: usize = 4;
/// Folders whose runs give no published figure.
const UNSCORED: [&str; 3] = ["ranging", "accuracy", "attempts"];
/// The names of folders that say nothing of the model.
const PLAIN_NAMES: [&str; 9] = [
    "run_1",
    "runs",
    "performance",
    "ranging",
    "energy",
    "offline",
    "server",
    "singlestream",
    "multistream",
];

/// `from` may also be one of the files.
pub(super) fn find(from: &Path) -> Result<(ImportSource, PathBuf, Files), Fault> {
    let from = from.canonicalize().map_err(|error| {
        Fault::caused(format!("cannot open {}", from.display()), &error, "give the folder of a run")
    })?;
    let folder = from.parent().filter(|_| from.is_file()).unwrap_or(&from);
    let mut places = vec![];
    search(folder, DEEPEST, &mut places);
    let place = match &places[..] {
        [] if tiny::is_session(&tiny_files(folder)?) => return Err(no_energy_in(folder)),
        [] => return Err(nothing_in(&from)),
        [only] => only.clone(),
        [first, ..] => {
            let message = format!("{} holds {} runs", from.display(), places.len());
            return Err(Fault::new(message, format!("give one, such as {}", first.display())));
        }
    };
    if let Some(trace) = trace_in(&place, &from)? {
        let path = |name: &str| place.join(name.replace("trace1", &trace));
        let files = Files::read(eembc::FILES.into_iter().map(|name| (name, path(name))))?;
        return Ok((ImportSource::Eembc, place, files));
    }
    if !place.join(POWER_LOG).exists() && !place.join(mlperf::DETAIL).exists() {
        let files = tiny_files(&place)?;
        return Ok((ImportSource::Tiny, place, files));
    }
    let path = |name: &str| match name.ends_with(".json") {
        true => place.join("../power").join(name),
        false => place.join(name),
    };
    let files = Files::read(mlperf::FILES.into_iter().map(|name| (name, path(name))))?;
    Ok((ImportSource::Mlperf, place, files))
}

/// A folder that has a run is not searched further.
fn search(folder: &Path, depth: usize, places: &mut Vec<PathBuf>) {
    let entries = entries(folder);
    let is_of_a_run = |path: &PathBuf| path.ends_with(POWER_LOG) || stem(path).is_some();
    // A log with no power beside it is taken only where it was asked for, to say what it lacks.
    if entries.iter().any(is_of_a_run)
        || (depth == DEEPEST && folder.join(mlperf::DETAIL).exists())
        || tiny_files(folder).is_ok_and(|files| tiny::has_energy(&files))
    {
        return places.push(folder.into());
    }
    let is_scored = |path: &&PathBuf| !UNSCORED.iter().any(|name| path.ends_with(name));
    for inner in entries.iter().filter(is_scored).filter(|path| depth > 0 && path.is_dir()) {
        search(inner, depth - 1, places);
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn tiny_files(folder: &Path) -> Result<Files, Fault> {
    Files::read(tiny::FILES.into_iter().map(|name| (name, folder.join(name))))
}

fn no_energy_in(folder: &Path) -> Fault {
    let message = format!(
        "{} holds an MLPerf Tiny session with no energy trials and no trace",
        folder.display()
    );
    let help = format!(
        "give the benchmark's `energy` folder, as performance and accuracy sessions are not \
         imported; a session of EnergyRunner needs its {}",
        eembc::ENERGY
    );
    Fault::new(message, help)
}

fn nothing_in(from: &Path) -> Fault {
    let help = format!(
        "give the folder of an MLPerf run, with {} and {POWER_LOG}; of an MLPerf Tiny energy \
         session, with {}; or of an EnergyRunner session, with {} and {}",
        mlperf::DETAIL,
        tiny::FILES.join(" or "),
        eembc::ENERGY,
        eembc::STAMPS
    );
    Fault::new(format!("{} holds no run that wattrig can import", from.display()), help)
}

/// What the names of a trace's files start with.
fn stem(path: &Path) -> Option<String> {
    Some(path.file_name()?.to_str()?.strip_suffix("-energy.bin")?.to_owned())
}

fn trace_in(place: &Path, given: &Path) -> Result<Option<String>, Fault> {
    let mut traces: Vec<String> = entries(place).iter().filter_map(|path| stem(path)).collect();
    match stem(given) {
        Some(chosen) => Ok(Some(chosen)),
        None if traces.len() > 1 => {
            let message = format!("{} holds {} traces", place.display(), traces.len());
            Err(Fault::new(message, "give the path of one trace's -energy.bin file"))
        }
        None => Ok(traces.pop()),
    }
}

/// No source records it, but a submission has it in the path.
pub(super) fn model_name(place: &Path) -> String {
    let mut names = place.iter().rev().map(|name| name.to_string_lossy());
    let telling = names.find(|name| {
        name.contains(char::is_alphabetic) && !PLAIN_NAMES.contains(&name.to_lowercase().as_str())
    });
    telling.unwrap_or_default().into()
}
