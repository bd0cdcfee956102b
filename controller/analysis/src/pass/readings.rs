//! A pass's clock probes and power readings. However many there are, they take little memory.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;

use itertools::{Itertools, process_results};
use wattrig_records::files::rows;
use wattrig_records::{PowerRow, ProbeRow, RunRecord};
use wattrig_types::escape::in_table;

use crate::alignment::Probe;
use crate::spool::Spool;
use crate::trace::{Trace, TraceBuilder};
use crate::{Alignment, AlignmentError};

/// By host.
pub(super) type Clocks = BTreeMap<String, Result<Alignment, AlignmentError>>;

pub(super) fn read_clocks(folder: &Path, run: &RunRecord) -> io::Result<Clocks> {
    let hosts: Vec<&String> = run.hosts.keys().collect();
    let numbers = numbers_by_name(hosts.iter().copied());
    let numbered = rows::<ProbeRow>(folder)?.filter_map_ok(|row| {
        let [received, answered, sent, returned] = Probe::of(&row).pack();
        Some([*numbers.get(&row.host)? as i64, received, answered, sent, returned])
    });
    let probes = process_results(numbered, |all| Spool::sorted(all))?;

    let mut clocks: Clocks =
        hosts.iter().map(|&host| (host.clone(), Err(AlignmentError::NoProbes))).collect();
    for (number, of_host) in &probes.iter().chunk_by(|[host, ..]| *host) {
        let of_host = of_host.map(|[_, stamps @ ..]| Probe::unpack(stamps));
        clocks.insert(hosts[number as usize].clone(), Alignment::fit_in_order(of_host));
    }
    Ok(clocks)
}

/// By sensor. It leaves out a sensor that gave no readings, or whose clock cannot be aligned.
pub(super) fn read_traces(
    folder: &Path,
    run: &RunRecord,
    clocks: &Clocks,
) -> io::Result<BTreeMap<String, Trace>> {
    let numbers = numbers_by_name(run.sensors.iter().map(|sensor| &sensor.name));
    let mut builders = Vec::from_iter(run.sensors.iter().map(|sensor| {
        let alignment = clocks.get(&sensor.host)?.as_ref().ok()?;
        Some(TraceBuilder::new(&sensor.spec, alignment))
    }));
    let mut last_sequences = vec![None; builders.len()];
    for row in rows::<PowerRow>(folder)? {
        let row = row?;
        if !row.watts().is_finite() {
            return Err(io::Error::other("a reading is not a number"));
        }
        let Some(&number) = numbers.get(&row.sensor) else { continue };
        // The bounds on energy count on each window being there once.
        if last_sequences[number].replace(row.sequence) >= Some(row.sequence) {
            return Err(io::Error::other("a reading is repeated or out of order"));
        }
        builders[number].iter_mut().for_each(|builder| builder.add(&row));
    }
    let built = run.sensors.iter().zip(builders);
    Ok(built.filter_map(|(sensor, trace)| Some((sensor.name.clone(), trace?.finish()?))).collect())
}

/// Each name's place in the list, under both spellings that a stored table may have for it.
fn numbers_by_name<'a>(names: impl Iterator<Item = &'a String>) -> HashMap<String, usize> {
    let mut numbers = HashMap::new();
    for (number, name) in names.enumerate() {
        numbers.entry(in_table(name).into_owned()).or_insert(number);
        numbers.insert(name.clone(), number);
    }
    numbers
}
