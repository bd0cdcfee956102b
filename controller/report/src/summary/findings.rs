//! Groups a study's findings, so that a finding that many cells have is shown once.

use wattrig_analysis::findings::{Finding, FindingCode, Severity};
use wattrig_analysis::notation::cell_numbers;
use wattrig_analysis::results::Cell;

/// The findings of one code and severity.
pub struct FindingGroup<'a> {
    /// The finding of the first of the cells.
    pub finding: &'a Finding,
    /// The indexes of the cells that have such a finding.
    pub cells: Vec<usize>,
    /// Whether the findings of all these cells are equal in every field.
    pub all_identical: bool,
}

/// Returns the groups, with those that make results invalid first.
pub fn group_findings<'a>(cells: &[&'a Cell]) -> Vec<FindingGroup<'a>> {
    let mut groups: Vec<FindingGroup> = Vec::new();
    for (index, finding) in cells.iter().flat_map(|c| c.findings.iter().map(|f| (c.index, f))) {
        match groups.iter_mut().find(|group| belong_together(group.finding, finding)) {
            Some(group) => {
                group.all_identical &= group.finding == finding;
                group.cells.extend((group.cells.last() != Some(&index)).then_some(index));
            }
            None => groups.push(FindingGroup { finding, cells: vec![index], all_identical: true }),
        }
    }
    groups.sort_by_key(|group| group.finding.severity != Severity::Invalid);
    groups
}

/// Findings of damaged runs are never grouped, because each one names a different file.
fn belong_together(one: &Finding, other: &Finding) -> bool {
    one.code == other.code && one.severity == other.severity && one.code != FindingCode::RunDamaged
}

impl FindingGroup<'_> {
    /// Names the group's cells, to be shown before `finding`: `cells 3 to 7`. If their findings
    /// differ, it also names the cell whose finding is shown: `cells 3 to 7. Cell 3`.
    pub fn cells_label(&self) -> String {
        let all = cell_numbers(&self.cells);
        let is_one_message = self.all_identical || self.cells.len() == 1;
        if is_one_message { all } else { format!("{all}. Cell {}", self.cells[0]) }
    }
}

#[test]
fn advice_for_one_cell_is_not_shown_as_advice_for_all() {
    let planned = r#"{"index":0,"model":"","target":"","simulated":true,"repeats":1,"params":{}}"#;
    let planned = serde_json::from_str(planned).unwrap();
    let label = |cell_1_help: &str| {
        let cells = [(0, "lower it to 4"), (1, cell_1_help)].map(|(index, help)| {
            let mut cell = Cell::planned(&planned);
            cell.index = index;
            let finding = Finding::new(FindingCode::MlperfInvalid, "every query was late", help);
            cell.findings.push(finding);
            cell
        });
        group_findings(&cells.each_ref())[0].cells_label()
    };
    assert_eq!(label("lower it to 4"), "cells 0, 1");
    assert_eq!(label("lower it to 2"), "cells 0, 1. Cell 0");
}
