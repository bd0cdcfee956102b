//! Finds the files of one run of another tool, in a plain folder or in an MLPerf submission's tree.
//! MLPerf Tiny and EEMBC's EnergyRunner call a run a "session", and each timed phase a "trial".

use std::path::{Path, PathBuf};

use itertools::Itertools;
use wattrig_types::Fault;

use super::tiny;
use super::tool_files::{
    DETAIL_LOG, ENERGY_TRACE, RESULTS_TXT, TIMESTAMPS, TRIALS_JSON, ToolFiles,
};
use crate::ImportSource;
use crate::files::POWER_LOG;

/// In a submission, a run's folder is at most this many levels below the tested system's folder.
const MAX_DEPTH: usize = 4;
/// The runs in these folders give no published result. A `ranging` run finds the meter's range.
/// `attempts` is where wattrig keeps its own attempts at a run.
const SKIPPED_FOLDERS: [&str; 3] = ["ranging", "accuracy", "attempts"];
/// A folder with one of these names is not named after a model.
const GENERIC_FOLDERS: &str =
    "run_1 runs performance ranging energy offline server singlestream multistream";

pub struct FoundRun {
    pub tool: ImportSource,
    pub folder: PathBuf,
    pub files: ToolFiles,
}

/// `given` is the run's folder, a folder above it, or one of the run's files.
pub fn find_run(given: &Path) -> Result<FoundRun, Fault> {
    let given = given.canonicalize().map_err(|error| {
        let message = format!("cannot open {}", given.display());
        Fault::with_cause(message, &error, "give the folder of a run")
    })?;
    let top = if given.is_file() { given.parent().unwrap_or(&given) } else { &given };
    let run_folders = run_folders(top, 0);
    let folder = match &run_folders[..] {
        [] if tiny::is_session_of_any_kind(&tiny_files(top)?) => return Err(no_energy_in(top)),
        [] => return Err(no_run_in(&given)),
        [only] => only.clone(),
        [first, ..] => {
            let message = format!("{} holds {} runs", given.display(), run_folders.len());
            return Err(Fault::new(message, format!("give one run, such as {}", first.display())));
        }
    };
    if let Some(trace) = choose_trace(&folder, &given)? {
        let tool = ImportSource::Eembc; // `ToolFiles` stores any trace under the name `trace1`.
        let files = ToolFiles::read(tool, |name| folder.join(name.replace("trace1", &trace)))?;
        return Ok(FoundRun { tool, folder, files });
    }
    if !folder.join(POWER_LOG).exists() && !folder.join(DETAIL_LOG).exists() {
        return Ok(FoundRun { tool: ImportSource::Tiny, files: tiny_files(&folder)?, folder });
    }
    let files = ToolFiles::read(ImportSource::Mlperf, |name| match name.ends_with(".json") {
        true => folder.join("../power").join(name), // These describe the hosts of the run.
        false => folder.join(name),
    })?;
    Ok(FoundRun { tool: ImportSource::Mlperf, folder, files })
}

/// Returns `folder` if it holds a run, or else the folders below it that hold one. `depth` is the
/// number of levels between `folder` and the folder where the search started.
fn run_folders(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let entries = sorted_entries(folder);
    // At depth 0 LoadGen's log is enough, so that the import can report the missing power log.
    if entries.iter().any(|path| path.ends_with(POWER_LOG) || trace_name(path).is_some())
        || (depth == 0 && folder.join(DETAIL_LOG).exists())
        || tiny_files(folder).is_ok_and(|files| tiny::has_energy(&files))
    {
        return vec![folder.into()];
    }
    let mut found = Vec::new();
    for path in &entries {
        let is_published = !SKIPPED_FOLDERS.iter().any(|name| path.ends_with(name));
        if is_published && depth < MAX_DEPTH && path.is_dir() {
            found.extend(run_folders(path, depth + 1));
        }
    }
    found
}

fn sorted_entries(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).sorted().collect()
}

fn tiny_files(folder: &Path) -> Result<ToolFiles, Fault> {
    ToolFiles::read(ImportSource::Tiny, |name| folder.join(name))
}

fn no_energy_in(folder: &Path) -> Fault {
    let folder = folder.display();
    let message =
        format!("{folder} holds an MLPerf Tiny session with no energy trials and no trace");
    let help = format!(
        "give the benchmark's `energy` folder, as performance and accuracy sessions are not \
         imported; a session of EnergyRunner needs its {ENERGY_TRACE}"
    );
    Fault::new(message, help)
}

fn no_run_in(given: &Path) -> Fault {
    let help = format!(
        "give the folder of an MLPerf run, with {DETAIL_LOG} and {POWER_LOG}; of an MLPerf Tiny \
         energy session, with {TRIALS_JSON} or {RESULTS_TXT}; or of an EnergyRunner session, with \
         {ENERGY_TRACE} and {TIMESTAMPS}"
    );
    Fault::new(format!("{} holds no run that wattrig can import", given.display()), help)
}

/// Returns `trace2` for the path of `trace2-energy.bin`, which is a trace of EEMBC's EnergyRunner.
fn trace_name(path: &Path) -> Option<String> {
    Some(path.file_name()?.to_str()?.strip_suffix("-energy.bin")?.to_owned())
}

/// Returns the name of the trace whose path the user gave, or else of the folder's only trace.
fn choose_trace(folder: &Path, given: &Path) -> Result<Option<String>, Fault> {
    let mut traces =
        sorted_entries(folder).iter().filter_map(|path| trace_name(path)).collect_vec();
    match trace_name(given) {
        Some(chosen) => Ok(Some(chosen)),
        None if traces.len() > 1 => {
            let message = format!("{} holds {} traces", folder.display(), traces.len());
            Err(Fault::new(message, "give the path of one trace's -energy.bin file"))
        }
        None => Ok(traces.pop()),
    }
}

/// No tool records the model's name, but a submission has it in the path of the run's folder.
pub fn model_name(run_folder: &Path) -> String {
    let mut names = run_folder.iter().rev().map(|name| name.to_string_lossy());
    let model = names.find(|name| {
        name.contains(char::is_alphabetic)
            && !GENERIC_FOLDERS.split(' ').any(|generic| generic == name.to_lowercase())
    });
    model.unwrap_or_default().into()
}
