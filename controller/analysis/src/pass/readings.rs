//! Reads a pass's clock probes and power readings. Memory use is bounded, even for a long pass.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;

use itertools::{Itertools, process_results};
use wattrig_records::files::rows;
use wattrig_records::{ClockProbeRow, PowerRow, RunRecord};
use wattrig_types::escape::for_csv;

use crate::alignment::ClockProbe;
use crate::spool::Spool;
use crate::trace::{Trace, TraceBuilder};
use crate::{Alignment, AlignmentError};

/// The mapping from each host's clock to the controller's clock, by the host's name.
pub(super) type Clocks = BTreeMap<String, Result<Alignment, AlignmentError>>;

pub(super) fn read_clocks(folder: &Path, run: &RunRecord) -> io::Result<Clocks> {
    let hosts: Vec<&String> = run.hosts.keys().collect();
    let indices = indices_by_name(hosts.iter().copied());
    let arrays = rows::<ClockProbeRow>(folder)?.filter_map_ok(|row| {
        let ClockProbe { sent, received, answered, returned } = ClockProbe::from_row(&row);
        Some([*indices.get(&row.host)? as i64, received, answered, sent, returned])
    });
    // The times `sent` and `returned` are on the controller's clock, and the others on the agent's.
    // The spool, a list that may be kept on disk, sorts the probes by host, then by `received`.
    let probes = process_results(arrays, |all| Spool::sorted(all))?;

    let mut clocks: Clocks =
        hosts.iter().map(|&host| (host.clone(), Err(AlignmentError::NoProbes))).collect();
    for (index, host_probes) in &probes.iter().chunk_by(|[host, ..]| *host) {
        let host_probes = host_probes.map(unpack_probe);
        clocks.insert(hosts[index as usize].clone(), Alignment::fit_sorted(host_probes));
    }
    Ok(clocks)
}

fn unpack_probe([_host, received, answered, sent, returned]: [i64; 5]) -> ClockProbe {
    ClockProbe { sent, received, answered, returned }
}

/// Returns the traces by sensor name. Omits a sensor with no readings, or with an unaligned clock.
pub(super) fn read_traces(
    folder: &Path,
    run: &RunRecord,
    clocks: &Clocks,
) -> io::Result<BTreeMap<String, Trace>> {
    let indices = indices_by_name(run.sensors.iter().map(|sensor| &sensor.name));
    let mut builders = Vec::from_iter(run.sensors.iter().map(|sensor| {
        let alignment = clocks.get(&sensor.host)?.as_ref().ok()?;
        Some(TraceBuilder::new(&sensor.spec, alignment))
    }));
    let mut last_sequence_numbers = vec![None; builders.len()];
    for row in rows::<PowerRow>(folder)? {
        let row = row?;
        if !row.watts().is_finite() {
            return Err(io::Error::other("a reading is not a number"));
        }
        let Some(&index) = indices.get(&row.sensor) else { continue };
        // The bounds on the energy are right only if each reading appears once.
        if last_sequence_numbers[index].replace(row.sequence) >= Some(row.sequence) {
            return Err(io::Error::other("a reading is repeated or out of order"));
        }
        if let Some(builder) = &mut builders[index] {
            builder.add(&row);
        }
    }
    let built = run.sensors.iter().zip(builders);
    Ok(built.filter_map(|(sensor, trace)| Some((sensor.name.clone(), trace?.finish()?))).collect())
}

/// Maps each name to its index. A CSV file may have `=a` as it is, or as `'=a` for spreadsheets.
fn indices_by_name<'a>(names: impl Iterator<Item = &'a String>) -> HashMap<String, usize> {
    let mut indices = HashMap::new();
    for (index, name) in names.enumerate() {
        indices.entry(for_csv(name).into_owned()).or_insert(index);
        indices.insert(name.clone(), index);
    }
    indices
}
