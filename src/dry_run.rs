//! `wattrig run --dry-run`.

use std::time::Duration;

use serde_json::json;
use wattrig_analysis::notation::{counted, param_text, tag_simulated};
use wattrig_controller::{CellSummary, Schedule};
use wattrig_types::{Fault, nanos};

use crate::progress::in_seconds;
use crate::{Exit, terminal};

pub struct DryRun {
    /// Each with the number of its runs that are left.
    cells: Vec<(CellSummary, usize)>,
    varied: Vec<String>,
    faults: Vec<Fault>,
}

impl DryRun {
    pub fn new(
        cells: Vec<CellSummary>,
        varied: Vec<String>,
        schedule: Option<Schedule>,
        faults: Vec<Fault>,
    ) -> Self {
        let left: Vec<usize> = match &schedule {
            Some(schedule) => schedule.runs_left().collect(),
            None => cells.iter().map(|cell| cell.repeats).collect(),
        };
        Self { cells: cells.into_iter().zip(left).collect(), varied, faults }
    }

    pub fn print(&self, as_json: bool) -> Exit {
        if as_json {
            terminal::print_json(&self.to_json());
        } else {
            self.print_table();
        }
        self.faults.iter().for_each(terminal::print_fault);
        if self.faults.is_empty() { Exit::Success } else { Exit::BadInput }
    }

    fn print_table(&self) {
        let titles =
            ["cell", "model", "target"].into_iter().chain(self.varied.iter().map(String::as_str));
        let mut rows = vec![titles.chain(["runs", "at least", ""]).map(String::from).collect()];
        for (index, entry @ (cell, runs)) in self.cells.iter().enumerate() {
            let mut row = vec![
                index.to_string(),
                cell.model.clone(),
                tag_simulated(&cell.target, cell.simulated == Some(true)),
            ];
            row.extend(
                self.varied
                    .iter()
                    .map(|key| cell.params.get(key).and_then(param_text).unwrap_or("-".into())),
            );
            let state = if cell.simulated.is_some() { "" } else { "cannot run" };
            row.extend([runs.to_string(), in_seconds(time(entry)), state.into()]);
            rows.push(row);
        }
        let runs = counted(self.cells.iter().map(|(_, runs)| runs).sum(), "run");
        let (cells, time) =
            (counted(self.cells.len(), "cell"), in_seconds(self.cells.iter().map(time).sum()));
        terminal::print_table(rows);
        terminal::print(&format!(
            "\n{cells}, {runs} to make: at least {time}.\n\
             Loading, accuracy passes, peak searches and slow devices take more.\n"
        ));
    }

    fn to_json(&self) -> serde_json::Value {
        let cell = |(index, entry @ (cell, runs)): (usize, &(CellSummary, usize))| {
            json!({
                "index": index,
                "model": cell.model,
                "target": cell.target,
                "ready": cell.simulated.is_some(),
                "simulated": cell.simulated,
                "params": cell.params,
                "runs": runs,
                "least_time_ns": nanos(time(entry)),
            })
        };
        let cells: Vec<_> = self.cells.iter().enumerate().map(cell).collect();
        let least_time_ns = nanos(self.cells.iter().map(time).sum());
        json!({"cells": cells, "varied": self.varied, "least_time_ns": least_time_ns, "faults": self.faults})
    }
}

fn time((cell, runs): &(CellSummary, usize)) -> Duration {
    cell.run_time * *runs as u32
}
