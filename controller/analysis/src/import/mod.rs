//! Another tool's run as a results folder. Its files are kept as the raw records, and its figures
//! follow that tool's own method, so that they are the ones that it published.

mod eembc;
mod locate;
mod mlperf;
mod tiny;
mod windows;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::{fs, io};

use wattrig_records::files::{self, reading, writing};
use wattrig_records::{
    CellRecord, FORMAT_VERSION, Folder, FolderError, ImportRecord, ImportSource, Params,
    StudyRecord,
};
use wattrig_types::text::decode_lossy;
use wattrig_types::{Fault, Scope};

use crate::findings::{Finding, Severity};
use crate::metrics::{Metric, MetricName};
use crate::results::{Cell, Run};

const SOURCE: &str = "source";
/// The key of `params` that a cell has if its MLPerf score is in tokens a second.
pub const SCORE_UNIT: &str = "score_unit";
/// No run lasts this long, and spans of some centuries do not fit in our nanoseconds.
const YEAR_S: f64 = 366.0 * 24.0 * 3600.0;

/// The source's files, by their usual names.
#[derive(Default)]
struct Files(BTreeMap<&'static str, Vec<u8>>);

/// What a source's files say.
struct Imported {
    target: String,
    simulated: bool,
    params: Params,
    scope: Scope,
    /// Each has the same metrics. A figure is their median.
    runs: Vec<Run>,
    findings: Vec<Finding>,
    /// In seconds from the start of the first run, with watts.
    points: Vec<(f64, f64)>,
    timed: Vec<Range<f64>>,
}

/// The power readings of an imported run, for its figure in the report.
pub struct ImportedPower {
    /// Each reading's time in seconds from the start of the first run, and its watts.
    pub points: Vec<(f64, f64)>,
    /// The timed phases, in the same seconds.
    pub timed: Vec<Range<f64>>,
}

/// Makes a results folder at `output`. A source that cannot be read leaves nothing there.
pub fn import(from: &Path, output: &Path, inferences: Option<u64>) -> Result<Folder, Fault> {
    Folder::check_free(output)?;
    let (source, place, files) = locate::find(from)?;
    let record = ImportRecord { source, from: place.display().to_string(), inferences };
    let imported = read(&record, &files).map_err(|fault| fault.within(place.display()))?;
    let cell = imported.plan(locate::model_name(&place), record);
    let study =
        StudyRecord { format_version: FORMAT_VERSION, cells: vec![cell], ..StudyRecord::default() };
    let folder = Folder::create(output, &study)?;
    let kept = folder.run_path(0, 0).join(SOURCE);
    fs::create_dir_all(&kept).map_err(writing(&kept))?;
    files.0.iter().try_for_each(|(name, content)| files::write(&kept.join(name), content))?;
    Ok(folder)
}

pub fn cell(
    folder: &Folder,
    planned: &CellRecord,
    record: &ImportRecord,
) -> Result<(Cell, ImportedPower), FolderError> {
    let kept = folder.run_path(planned.index, 0).join(SOURCE);
    let names = [mlperf::FILES.as_slice(), &eembc::FILES, &tiny::FILES].concat();
    let imported = Files::read(names.into_iter().map(|name| (name, kept.join(name))))
        .and_then(|files| read(record, &files))
        .map_err(|fault| reading(&kept)(io::Error::other(fault.message)))?;
    Ok(analyse(planned, record, imported))
}

/// Analyses another tool's files, which are given by their usual names.
pub fn analyse_files(
    record: &ImportRecord,
    files: BTreeMap<&'static str, Vec<u8>>,
) -> Result<Cell, Fault> {
    let imported = read(record, &Files(files))?;
    let planned = imported.plan(locate::model_name(Path::new(&record.from)), record.clone());
    let (cell, _) = analyse(&planned, record, imported);
    Ok(cell)
}

impl Imported {
    fn plan(&self, model: String, record: ImportRecord) -> CellRecord {
        CellRecord {
            index: 0,
            model,
            target: self.target.clone(),
            simulated: self.simulated,
            repeats: 1,
            params: self.params.clone(),
            inputs: BTreeMap::new(),
            imported: Some(record),
        }
    }
}

fn analyse(
    planned: &CellRecord,
    record: &ImportRecord,
    imported: Imported,
) -> (Cell, ImportedPower) {
    let Imported { params, scope, mut runs, findings, points, timed, .. } = imported;

    let invalid = || findings.iter().filter(|finding| finding.severity == Severity::Invalid);
    let voided: Vec<MetricName> = invalid().flat_map(|finding| finding.affects.clone()).collect();
    runs.iter_mut().for_each(|run| run.void(&voided));
    let names = runs.iter().flat_map(|run| run.metrics.keys());
    let cell = Cell {
        valid: invalid().next().is_none(),
        metrics: names.map(|&name| (name, median(&runs, name))).collect(),
        params,
        power_scope: Some(scope),
        imported: Some(record.source),
        ..Cell::planned(planned)
    };
    (Cell { per_run: runs, findings, ..cell }, ImportedPower { points, timed })
}

fn read(record: &ImportRecord, files: &Files) -> Result<Imported, Fault> {
    match (record.source, record.inferences) {
        (ImportSource::Eembc, inferences) => eembc::read(files, inferences),
        (ImportSource::Mlperf, None) => mlperf::read(files),
        (ImportSource::Tiny, None) => tiny::read(files),
        (ImportSource::Mlperf | ImportSource::Tiny, Some(_)) => {
            Err(Fault::new("an MLPerf log has its own count of queries", "leave --inferences out"))
        }
    }
}

fn median(runs: &[Run], name: MetricName) -> Metric {
    let each: Vec<Metric> = runs.iter().filter_map(|run| run.metrics.get(&name)).copied().collect();
    let Some(mut values) = each.iter().map(|one| one.value).collect::<Option<Vec<f64>>>() else {
        return Metric::default();
    };
    values.sort_by(f64::total_cmp);
    let n = values.len();
    Metric { value: Some(values[(n - 1) / 2].midpoint(values[n / 2])), n, ..each[0] }
}

impl Files {
    /// Those that are there.
    fn read<P: AsRef<Path>>(paths: impl Iterator<Item = (&'static str, P)>) -> Result<Self, Fault> {
        let read = |(name, path): (_, P)| {
            let failed = |error: io::Error| {
                let message = format!("cannot read {}", path.as_ref().display());
                Fault::caused(message, &error, "check that this user may read it")
            };
            wattrig_types::files::read(&path).map(|content| (name, content)).map_err(failed)
        };
        paths
            .filter(|(_, path)| path.as_ref().is_file())
            .map(read)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    fn bytes(&self, name: &str) -> Result<&[u8], Fault> {
        let help = "give the folder with all the files of one run (docs/commands.md)";
        self.0
            .get(name)
            .map(Vec::as_slice)
            .ok_or_else(|| Fault::new(format!("there is no {name}"), help))
    }

    fn text(&self, name: &str) -> Result<String, Fault> {
        self.bytes(name).map(decode_lossy)
    }

    fn text_or_empty(&self, name: &str) -> String {
        self.text(name).unwrap_or_default()
    }
}

/// For a file that is not as its tool wrote it.
fn damaged(message: impl Into<String>) -> Fault {
    Fault::new(message, "use the file as its tool wrote it, whole and unedited")
}
