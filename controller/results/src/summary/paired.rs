//! Paired differences of accuracy, in words.

use std::collections::HashMap;
use std::fmt;

use itertools::Itertools;

use super::cell_numbers;
use crate::analysis::{Baseline, Changes, Paired};
use crate::results::Cell;
use crate::statistics::Delta;

/// The cells of one model that have the same figures against the same baseline.
pub struct PairedRow<'a> {
    pub cells: Vec<&'a Cell>,
    pub paired: &'a Paired,
    /// `None` if the baseline is a `reference`.
    pub baseline: Option<&'a Cell>,
}

/// In the order of their first cells.
pub fn paired_rows<'a>(cells: &[&'a Cell]) -> Vec<PairedRow<'a>> {
    let mut rows = Vec::new();
    let mut places = HashMap::new();
    for &cell in cells {
        for paired in &cell.paired {
            let key = (&cell.model, crate::files::to_json(paired));
            let place = *places.entry(key).or_insert(rows.len());
            if place == rows.len() {
                let baseline = baseline_cell(paired, cells);
                rows.push(PairedRow { cells: Vec::new(), paired, baseline });
            }
            rows[place].cells.push(cell);
        }
    }
    rows
}

fn baseline_cell<'a>(paired: &Paired, cells: &[&'a Cell]) -> Option<&'a Cell> {
    let Baseline::Cell(index) = paired.against else { return None };
    cells.iter().copied().find(|cell| cell.index == index)
}

impl PairedRow<'_> {
    /// Such as `cells 1 to 4`.
    pub fn numbers(&self) -> String {
        cell_numbers(&self.cells.iter().map(|cell| cell.index).collect_vec())
    }

    /// What the cells have in common, such as `net on cpu`.
    pub fn candidate_title(&self, varied: &[String]) -> String {
        match self.cells[..] {
            [only] => only.title(varied),
            _ if self.cells.iter().map(|cell| &cell.target).all_equal() => self.cells[0].title(&[]),
            _ => self.cells[0].model.clone(),
        }
    }

    pub fn baseline_title(&self, varied: &[String]) -> String {
        match &self.paired.against {
            Baseline::Reference(device) => format!("the reference {device}"),
            Baseline::Cell(_) => self.baseline.map(|cell| cell.title(varied)).unwrap_or_default(),
        }
    }

    /// Such as `top-1 -0.60 points (-2.63 to +1.41)`.
    pub fn headline(&self) -> Option<String> {
        let (name, difference) = self.paired.differences.first_key_value()?;
        Some(format!("{} {}", name.heading().0, difference.delta))
    }
}

impl Delta {
    /// In hundredths, such as `-0.60`.
    pub(crate) fn points(self) -> String {
        signed((self.value * 1e4).round())
    }

    /// In hundredths and rounded outwards, such as `(-2.63 to +1.41)`.
    pub(crate) fn interval(self) -> String {
        let low = (self.low * 1e4 + 1e-9).floor();
        let high = (self.high * 1e4 - 1e-9).ceil();
        format!("({} to {})", signed(low), signed(high))
    }
}

/// Zero has no sign.
fn signed(hundredths: f64) -> String {
    if hundredths == 0.0 { "0.00".into() } else { format!("{:+.2}", hundredths / 100.0) }
}

impl fmt::Display for Delta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} points {}", self.points(), self.interval())
    }
}

impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} answers changed", self.changed, self.samples)?;
        match [self.right_to_wrong, self.wrong_to_right, self.wrong_to_other_wrong] {
            [Some(lost), Some(gained), Some(other)] if self.changed > 0 => write!(
                f,
                ": {lost} right to wrong, {gained} wrong to right, {other} wrong to another wrong"
            ),
            _ => Ok(()),
        }
    }
}

#[test]
fn a_difference_is_in_points_and_its_interval_is_rounded_outwards() {
    let cases = [
        ([-0.006, -0.026_21, 0.014_01], "-0.60 points (-2.63 to +1.41)"),
        ([-0.000_01, -0.000_02, -0.000_001], "0.00 points (-0.01 to 0.00)"),
        ([0.0, 0.0, 0.0], "0.00 points (0.00 to 0.00)"),
    ];
    for ([value, low, high], want) in cases {
        assert_eq!(Delta { value, low, high }.to_string(), want);
    }
}
