//! A study's findings, each kind once.

use crate::results::{Cell, Finding, Severity};

/// A list of cells names this many.
const MAX_NAMED: usize = 12;

/// The findings of one code and severity.
pub struct Alike<'a> {
    /// As the first of the cells has it.
    pub finding: &'a Finding,
    pub cells: Vec<usize>,
    /// Every cell has it in those same words, with the same advice and effect.
    pub verbatim: bool,
}

/// The invalid ones first.
pub fn grouped<'a>(cells: &[&'a Cell]) -> Vec<Alike<'a>> {
    let mut groups: Vec<Alike> = Vec::new();
    for (index, finding) in cells.iter().flat_map(|c| c.findings.iter().map(|f| (c.index, f))) {
        match groups.iter_mut().find(|group| is_alike(group.finding, finding)) {
            Some(group) => {
                group.verbatim &= group.finding == finding;
                group.cells.extend((group.cells.last() != Some(&index)).then_some(index));
            }
            None => groups.push(Alike { finding, cells: vec![index], verbatim: true }),
        }
    }
    groups.sort_by_key(|group| group.finding.severity != Severity::Invalid);
    groups
}

/// Each damaged file is named.
fn is_alike(one: &Finding, other: &Finding) -> bool {
    one.code == other.code && one.severity == other.severity && one.code != Finding::RUN_DAMAGED
}

impl Alike<'_> {
    /// Such as `cells 3 to 7. Cell 3`, to stand before the message.
    pub fn place(&self) -> String {
        let all = cell_numbers(&self.cells);
        if self.verbatim || self.cells.len() == 1 {
            all
        } else {
            format!("{all}. Cell {}", self.cells[0])
        }
    }
}

/// Such as `cells 0 to 3, 7`, of numbers in order.
pub fn cell_numbers(cells: &[usize]) -> String {
    let stretches: Vec<&[usize]> = cells.chunk_by(|a, b| a + 1 == *b).collect();
    let (named, rest) = stretches.split_at(stretches.len().min(MAX_NAMED));
    let name = |stretch: &&[usize]| match stretch {
        [first, _, .., last] => format!("{first} to {last}"),
        few => few.iter().map(usize::to_string).collect::<Vec<_>>().join(", "),
    };
    let more = match rest.concat().len() {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    let named: Vec<String> = named.iter().map(name).collect();
    format!("cell{} {}{more}", if cells.len() == 1 { "" } else { "s" }, named.join(", "))
}

#[test]
fn neighbouring_cells_are_named_as_a_range() {
    assert_eq!(cell_numbers(&[4]), "cell 4");
    assert_eq!(cell_numbers(&[0, 1, 2, 3, 5, 6, 9]), "cells 0 to 3, 5, 6, 9");
    assert!(cell_numbers(&Vec::from_iter((0..30).step_by(2))).ends_with("20, 22 and 3 more"));
}

#[test]
fn one_cells_advice_is_not_given_as_that_of_all() {
    let planned = r#"{"index":0,"model":"","target":"","simulated":true,"repeats":1,"params":{}}"#;
    let planned = serde_json::from_str(planned).unwrap();
    let place = |second: &str| {
        let cells = [(0, "lower it to 4"), (1, second)].map(|(index, help)| Cell {
            index,
            findings: vec![Finding::invalid("late", &[], "every query overran", help)],
            ..Cell::planned(&planned)
        });
        grouped(&cells.each_ref())[0].place()
    };
    assert_eq!(place("lower it to 4"), "cells 0, 1");
    assert_eq!(place("lower it to 2"), "cells 0, 1. Cell 0");
}
