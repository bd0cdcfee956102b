//! `wattrig export`.

use std::path::Path;

use wattrig_records::Folder;
use wattrig_report::export::Exporter;
use wattrig_types::Fault;

use crate::arguments::{Export, Format};
use crate::folders::save;
use crate::{Exit, terminal};

pub fn run(Export { dir, format, output, run }: Export) -> Result<Exit, Fault> {
    if !run.is_empty() && format != Format::Perfetto {
        return Err(Fault::new("--run is only for --format perfetto", "leave it out"));
    }
    let folder = Folder::open(&dir)?;
    output.iter().try_for_each(|path| folder.protect(path))?;
    let exporter = Exporter::read(&folder)?;
    exporter.omissions().iter().for_each(|omission| terminal::warn(omission));
    let table = |text: String| match &output {
        Some(path) => save(path, &text),
        None => {
            terminal::print(&text);
            Ok(())
        }
    };
    let files = |name: &str, write: &dyn Fn(&Path) -> Result<(), Fault>| {
        let path = output.clone().unwrap_or_else(|| dir.join("export").join(name));
        write(&path).map(|()| terminal::print(&format!("{}\n", path.display())))
    };
    match format {
        Format::Csv => table(exporter.csv()),
        Format::Markdown => table(exporter.markdown()),
        Format::Latex => table(exporter.latex()),
        Format::Hada => files("hada", &|to| {
            exporter.hada(to).map(|omissions| omissions.iter().for_each(|one| terminal::warn(one)))
        }),
        Format::Instances => files("instances", &|to| exporter.instances(to)),
        Format::Perfetto => files("trace.json", &|to| exporter.perfetto(&run, to)),
    }?;
    Ok(if exporter.has_a_damaged_run() { Exit::Incomplete } else { Exit::Success })
}
