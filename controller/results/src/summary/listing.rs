//! A study's headline figures with a row for each cell, for the terminal, the report and a paper.

use super::{BOUNDS, INTERVALS, SIMULATED, Unit, entry_of, marked, plain};
use crate::metrics::{Metric, Name};
use crate::results::{Cell, Severity};

const COLUMNS: [(Name, &str, Unit); 6] = [
    (Name::TimePerSampleNs, "time per sample", Unit::Nanoseconds),
    (Name::LatencyP90Ns, "latency p90", Unit::Nanoseconds),
    (Name::PowerAvgW, "power", Unit::Watts),
    (Name::EnergyPerSampleJ, "energy per sample", Unit::Joules),
    (Name::TopsPerW, "operations per watt", Unit::TopsPerWatt),
    (Name::Top1, "top-1", Unit::Share),
];

pub struct Listing {
    pub titles: Vec<String>,
    /// In the order of the cells. Each starts with the cell's number.
    pub rows: Vec<Vec<String>>,
    /// The columns that hold figures.
    pub figures: std::ops::Range<usize>,
    pub legend: Vec<String>,
}

impl Listing {
    /// `varied` are the keys that get a column. `bounds` adds the worst cases.
    pub fn new(cells: &[&Cell], varied: &[String], bounds: bool) -> Self {
        let any = |test: &dyn Fn(&Cell) -> bool| cells.iter().any(|cell| test(cell));
        let shown = |(name, ..): &(Name, _, _)| {
            any(&|cell| {
                cell.value(*name).is_some() || (cell.voids(*name) && !cell.per_run.is_empty())
            })
        };
        let columns: Vec<_> = COLUMNS.into_iter().filter(shown).collect();
        let has_invalid = any(&|cell| !cell.valid);
        let has_host = any(&|cell| cell.power_scope.is_some() && cell.enclosure() != "the device");

        let mut titles = Vec::from(["cell", "model", "target"].map(String::from));
        titles.extend_from_slice(varied);
        let figures = titles.len()..titles.len() + columns.len();
        titles.extend(columns.iter().map(|(_, title, _)| title.to_string()));
        titles.extend(has_host.then(|| "power of".into()));
        titles.extend(has_invalid.then(|| "invalid".into()));

        let row = |cell: &&Cell| {
            let mut row = vec![
                cell.index.to_string(),
                cell.model.clone(),
                marked(&cell.target, cell.simulated),
            ];
            row.extend(
                varied.iter().map(|key| cell.params.get(key).and_then(plain).unwrap_or("-".into())),
            );
            row.extend(columns.iter().map(|&(name, _, unit)| {
                let whole = cell.metric(name).unwrap_or_default();
                let metric = if bounds { whole } else { Metric { bound_low: None, ..whole } };
                entry_of(cell, name, metric, unit).to_string()
            }));
            row.extend(has_host.then(|| cell.enclosure()));
            let invalid = cell.findings.iter().filter(|one| one.severity == Severity::Invalid);
            row.extend(
                has_invalid.then(|| invalid.map(|one| one.code).collect::<Vec<_>>().join(", ")),
            );
            row
        };

        let has = |name, part: fn(Metric) -> Option<f64>| {
            any(&|cell| cell.metric(name).and_then(part).is_some())
        };
        let lender =
            |cell: &Cell| cell.value(Name::Top1).is_some() && !cell.word("answers_from").is_empty();
        let legend = [
            (any(&|cell| cell.simulated), SIMULATED),
            (has(Name::TimePerSampleNs, |metric| metric.low), INTERVALS),
            (bounds && has(Name::PowerAvgW, |metric| metric.bound_low), BOUNDS),
            (any(&lender), "A simulated stick's accuracy is that of a runtime on a processor."),
            (has_invalid, "An invalid finding voids only the figures that it affects."),
        ];
        let legend =
            legend.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.into());
        Self { titles, rows: cells.iter().map(row).collect(), figures, legend: legend.collect() }
    }
}
