//! `wattrig export`: writes a results folder's content as a table, a data set or a timeline.

use std::path::Path;

use wattrig_records::Folder;
use wattrig_report::export::Exporter;
use wattrig_types::Fault;

use crate::arguments::{Export, ExportFormat};
use crate::exit::Exit;
use crate::output_paths::save;
use crate::terminal;

pub fn run(Export { dir, format, output, run }: Export) -> Result<Exit, Fault> {
    if !run.is_empty() && format != ExportFormat::Perfetto {
        return Err(Fault::new("--run is only for --format perfetto", "remove --run"));
    }
    let folder = Folder::open(&dir)?;
    output.iter().try_for_each(|path| folder.refuse_path_in_raw_records(path))?;
    let exporter = Exporter::read(&folder)?;
    // An omission is a warning about what the export lacks, such as a damaged or missing run.
    exporter.omissions().iter().for_each(|omission| terminal::warn(omission));
    let output = output.as_deref();
    match format {
        ExportFormat::Csv => write_table(output, &exporter.csv()),
        ExportFormat::Markdown => write_table(output, &exporter.markdown()),
        ExportFormat::Latex => write_table(output, &exporter.latex()),
        // The input files for HADA, a tool that chooses hardware and settings for an algorithm.
        ExportFormat::Hada => write_files(output, &dir, "hada", |path| {
            exporter.hada(path)?.iter().for_each(|omission| terminal::warn(omission));
            Ok(())
        }),
        // A table with a row for each cell and each distinct sample, averaged over all the runs.
        ExportFormat::Instances => {
            write_files(output, &dir, "instances", |path| exporter.instances(path))
        }
        // Perfetto is a viewer of timelines. `run` selects the runs to export.
        ExportFormat::Perfetto => {
            write_files(output, &dir, "trace.json", |path| exporter.perfetto(&run, path))
        }
    }?;
    Ok(if exporter.has_a_damaged_run() { Exit::Incomplete } else { Exit::Success })
}

fn write_table(output: Option<&Path>, text: &str) -> Result<(), Fault> {
    match output {
        Some(path) => save(path, text)?,
        None => terminal::print(text),
    }
    Ok(())
}

/// Calls `write` with `output`, or else with `{results}/export/{name}`. Then prints that path.
fn write_files(
    output: Option<&Path>,
    results: &Path,
    name: &str,
    write: impl FnOnce(&Path) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let path = output.map_or_else(|| results.join("export").join(name), Into::into);
    write(&path).map(|()| terminal::print(&format!("{}\n", path.display())))
}
