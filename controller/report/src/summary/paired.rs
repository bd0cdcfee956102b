//! Describes paired comparisons, in which two accuracies are compared on the same samples.

use std::collections::HashMap;

use itertools::Itertools;
use wattrig_analysis::notation::cell_numbers;
use wattrig_analysis::results::{Baseline, Cell, PairedComparison};

use crate::summary::DescribeCell;

/// The cells of one model that have the same results against the same baseline.
pub struct PairedRow<'a> {
    pub cells: Vec<&'a Cell>,
    pub comparison: &'a PairedComparison,
    /// `None` if the baseline is not a cell, but the device in the key `reference`.
    pub baseline: Option<&'a Cell>,
}

/// Groups the cells' comparisons into rows. The rows follow the order of `cells`.
pub fn paired_rows<'a>(cells: &[&'a Cell]) -> Vec<PairedRow<'a>> {
    let mut rows = Vec::new();
    let mut row_indexes = HashMap::new();
    for &cell in cells {
        for paired in &cell.paired {
            let key = (&cell.model, wattrig_records::files::to_json(paired));
            let row_index = *row_indexes.entry(key).or_insert(rows.len());
            if row_index == rows.len() {
                let baseline = baseline_cell(paired, cells);
                rows.push(PairedRow { cells: Vec::new(), comparison: paired, baseline });
            }
            rows[row_index].cells.push(cell);
        }
    }
    rows
}

fn baseline_cell<'a>(paired: &PairedComparison, cells: &[&'a Cell]) -> Option<&'a Cell> {
    let Baseline::Cell(index) = paired.against else { return None };
    cells.iter().copied().find(|cell| cell.index == index)
}

impl PairedRow<'_> {
    /// Returns the cells' indexes, such as `cells 1 to 4`.
    pub fn cell_numbers(&self) -> String {
        cell_numbers(&self.cells.iter().map(|cell| cell.index).collect_vec())
    }

    /// Returns a title that is true of all the row's cells, such as `MODEL on cpu`. `varied` lists
    /// the study keys that differ between the study's cells.
    pub fn candidate_title(&self, varied: &[String]) -> String {
        match self.cells[..] {
            [only] => only.title(varied),
            _ if self.cells.iter().map(|cell| &cell.target).all_equal() => self.cells[0].title(&[]),
            _ => self.cells[0].model.clone(),
        }
    }

    pub fn baseline_title(&self, varied: &[String]) -> String {
        match &self.comparison.against {
            Baseline::Reference(device) => format!("the reference {device}"),
            Baseline::Cell(_) => self.baseline.map(|cell| cell.title(varied)).unwrap_or_default(),
        }
    }

    /// The candidate's main score minus the baseline's, and its 95% interval, in percentage points:
    /// `top-1 -0.60 points (-2.63 to +1.41)`.
    pub fn headline(&self) -> Option<String> {
        let (main_score, difference) = self.comparison.differences.first_key_value()?;
        Some(format!("{} {}", main_score.spec().label, difference.delta))
    }
}
