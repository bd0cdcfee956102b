//! `wattrig run --dry-run`: lists a study's cells and the time that they need, and runs nothing.

use std::iter::zip;
use std::time::Duration;

use serde_json::json;
use wattrig_analysis::notation::{count_of, param_text, tag_simulated};
use wattrig_controller::{CellSummary, Schedule};
use wattrig_types::{Fault, nanos};

use crate::exit::Exit;
use crate::progress::time_text;
use crate::terminal;

pub struct DryRun {
    cells: Vec<ListedCell>,
    varied: Vec<String>, // The study keys whose values differ between the cells.
    faults: Vec<Fault>,  // The errors that were found when the cells were checked.
}

struct ListedCell {
    cell: CellSummary,
    runs_left: usize, // The repeats, without those that a resumed study has already made.
}

impl DryRun {
    pub fn new(
        cells: Vec<CellSummary>,
        varied: Vec<String>,
        schedule: Option<Schedule>, // Tracks the study's runs. `None` if the cells' check failed.
        faults: Vec<Fault>,
    ) -> Self {
        let runs_left: Vec<usize> = match &schedule {
            Some(schedule) => schedule.runs_left().collect(),
            None => cells.iter().map(|cell| cell.repeats).collect(),
        };
        let cells = zip(cells, runs_left).map(|(cell, runs_left)| ListedCell { cell, runs_left });
        Self { cells: cells.collect(), varied, faults }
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
        for (index, listed @ ListedCell { cell, runs_left }) in self.cells.iter().enumerate() {
            let target = tag_simulated(&cell.target, cell.simulated == Some(true));
            let mut row = vec![index.to_string(), cell.model.clone(), target];
            for key in &self.varied {
                row.push(cell.params.get(key).and_then(param_text).unwrap_or("-".into()));
            }
            let state = if listed.can_run() { "" } else { "cannot run" };
            row.extend([runs_left.to_string(), time_text(listed.min_time()), state.into()]);
            rows.push(row);
        }
        let runs = count_of(self.cells.iter().map(|listed| listed.runs_left).sum(), "run");
        let cells = count_of(self.cells.len(), "cell");
        let time = time_text(self.cells.iter().map(ListedCell::min_time).sum());
        terminal::print_table(rows);
        terminal::print(&format!("\n{cells}, {runs} to do: at least {time}.\n"));
        terminal::print("Loading, accuracy passes, peak searches and slow devices add time.\n");
    }

    fn to_json(&self) -> serde_json::Value {
        let mut cells = Vec::new();
        for (index, listed @ ListedCell { cell, .. }) in self.cells.iter().enumerate() {
            cells.push(json!({
                "index": index,
                "model": cell.model,
                "target": cell.target,
                "ready": listed.can_run(),
                "simulated": cell.simulated,
                "params": cell.params,
                "runs": listed.runs_left,
                "least_time_ns": nanos(listed.min_time()),
            }));
        }
        let least_time_ns = nanos(self.cells.iter().map(ListedCell::min_time).sum());
        json!({"cells": cells, "varied": self.varied, "least_time_ns": least_time_ns, "faults": self.faults})
    }
}

impl ListedCell {
    /// `CellSummary::simulated` is `None` exactly if the cell cannot run.
    fn can_run(&self) -> bool {
        self.cell.simulated.is_some()
    }

    fn min_time(&self) -> Duration {
        self.cell.min_run_time * self.runs_left as u32
    }
}
