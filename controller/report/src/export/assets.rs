//! The data set: a table and a descriptor for each model on each target.

use std::collections::{BTreeSet, HashMap, HashSet};

use itertools::Itertools;
use serde_json::{Value, json};
use wattrig_analysis::findings::{FindingCode, Severity};
use wattrig_analysis::metrics::{MetricName, Source};
use wattrig_analysis::results::{Cell, Run};
use wattrig_analysis::study::{AnalysedCell, Analysis};
use wattrig_records::RunRecord;
use wattrig_records::files::to_json;

use super::table::{Column, Kind, Role, Table};

/// These are hyperparameters even where a study does not vary them.
const USUAL_KEYS: [&str; 7] =
    ["scenario", "samples_per_query", "target_qps", "batch", "in_flight", "threads", "clock"];
/// In bytes, so that two of them and an extension fit in a file's name.
const LONGEST_NAME: usize = 100;
const MARKS: &str = "+.";

/// One model on one target.
pub(super) struct Asset<'a> {
    /// Both are safe in a file's name, and have no underscore.
    pub name: String,
    pub hardware: String,
    /// Those that have a run.
    pub cells: Vec<&'a AnalysedCell>,
    varied: &'a [String],
}

impl<'a> Asset<'a> {
    pub fn all(analysis: &'a Analysis) -> Vec<Self> {
        Self::named_with(analysis, MARKS)
    }

    /// Those that have a run. Beside letters and digits, their names keep these `marks`.
    pub fn named_with(analysis: &'a Analysis, marks: &str) -> Vec<Self> {
        Self::planned(analysis, marks).into_iter().filter(|one| !one.cells.is_empty()).collect()
    }

    /// Of the data set that the study would have with all its runs.
    pub fn file_names(analysis: &'a Analysis) -> Vec<String> {
        Self::planned(analysis, MARKS).iter().flat_map(Self::names).collect()
    }

    fn planned(analysis: &'a Analysis, marks: &str) -> Vec<Self> {
        let names = safe_names(analysis.cells.iter().map(|one| one.cell.model.as_str()), marks);
        let hardware = safe_names(analysis.cells.iter().map(|one| one.cell.target.as_str()), marks);
        let measured = || analysis.cells.iter().filter(|one| !one.cell.per_run.is_empty());
        let key = |one: &'a AnalysedCell| (one.cell.model.as_str(), one.cell.target.as_str());
        let asset = |(model, target)| Self {
            name: names[model].clone(),
            hardware: hardware[target].clone(),
            cells: measured().filter(|one| key(one) == (model, target)).collect(),
            varied: &analysis.study.varied,
        };
        analysis.cells.iter().map(key).unique().collect_vec().into_iter().map(asset).collect()
    }

    pub fn is_simulated(&self) -> bool {
        self.cells.iter().any(|one| one.cell.simulated)
    }

    /// A row for each run.
    pub fn runs(&self) -> Table {
        let runs =
            self.cells.iter().flat_map(|one| one.cell.per_run.iter().map(|run| (&one.cell, run)));
        let rows: Vec<(&Cell, &Run)> = runs.collect();
        let mut table = Table::default();
        self.add_hyperparameters(&mut table, &rows);
        let names: BTreeSet<MetricName> =
            rows.iter().flat_map(|(_, run)| run.metrics.keys()).copied().collect();
        for name in names {
            // Only the first run makes the accuracy pass, whose answers stand for them all.
            let value = |(cell, run): &(&Cell, &Run)| match name.is_accuracy() {
                true => cell.value(name),
                false => run.value(name),
            };
            table.add(name, Role::Metric, rows.iter().map(value));
        }
        let is_valid = |(cell, run): &(&Cell, &Run)| {
            let of_all = cell.findings.iter().filter(|one| {
                [FindingCode::RunsDiffer, FindingCode::ResultsWrong].contains(&one.code)
            });
            run.findings.iter().chain(of_all).all(|one| one.severity != Severity::Invalid)
        };
        table.add("valid", Role::Metric, rows.iter().map(is_valid).map(u8::from));
        table
    }

    /// The same, with a further column for each metric that has an uncertainty.
    pub fn runs_with_uncertainties(&self) -> Table {
        let mut table = self.runs();
        let runs = self.cells.iter().flat_map(|one| &one.cell.per_run);
        for name in MetricName::needing(Source::Power) {
            let each = runs.clone().map(|run| run.metrics.get(&name)?.uncertainty);
            table.add(format!("{name}_uncertainty"), Role::Metric, each);
        }
        table
    }

    /// The key that varies fastest comes last.
    pub fn add_hyperparameters(&self, table: &mut Table, rows: &[(&Cell, &Run)]) {
        table.add(
            "simulated",
            Role::Hyperparameter,
            rows.iter().map(|(cell, _)| u8::from(cell.simulated)),
        );
        let usual =
            USUAL_KEYS.into_iter().filter(|key| !self.varied.iter().any(|varied| varied == key));
        for key in usual.chain(self.varied.iter().map(String::as_str)) {
            let value = |(cell, run): &(&Cell, &Run)| {
                run.own_params.get(key).or(cell.params.get(key)).cloned()
            };
            table.add(key, Role::Hyperparameter, rows.iter().map(value));
        }
    }

    pub fn files(&self, table: &Table) -> [(String, String); 2] {
        let [csv, json] = self.names();
        [(csv, table.to_csv()), (json, to_json(&self.descriptor(table)))]
    }

    fn names(&self) -> [String; 2] {
        ["csv", "json"].map(|extension| format!("{}_{}.{extension}", self.name, self.hardware))
    }

    fn descriptor(&self, table: &Table) -> Value {
        let described = |role, prefix: &str| -> Vec<Value> {
            let entry = |(number, column): (usize, &Column)| {
                let kind = match column.kind() {
                    Kind::Integer => "integer",
                    Kind::Float => "float",
                    Kind::Text => "string",
                };
                let bounds =
                    column.range().map_or(json!({}), |(lb, ub)| json!({"lb": lb, "ub": ub}));
                json!({format!("{prefix}#{number}_ID"): column.name, "type": kind, "properties": bounds})
            };
            (1..).zip(table.with_role(role)).map(entry).collect()
        };
        let AnalysedCell { cell, record, .. } = self.cells[0];
        // A sweep may change any of these from one cell to the next.
        let all = |part: fn(&RunRecord) -> Value| -> Vec<Value> {
            let mut seen = HashSet::new();
            let lists = self.cells.iter().filter_map(|one| one.record.as_ref()).map(part);
            let items = lists.flat_map(|list| list.as_array().cloned().unwrap_or_default());
            items.filter(|item| seen.insert(item.to_string())).collect()
        };
        let findings =
            self.cells.iter().flat_map(|one| &one.cell.findings).map(|finding| finding.code);
        json!({
            "name": self.name,
            "HW_ID": self.hardware,
            "simulated": self.is_simulated(),
            "input": input(record.as_ref()),
            "hyperparams": described(Role::Hyperparameter, "hp"),
            "targets": described(Role::Metric, "metric"),
            "findings": findings.unique().collect_vec(),
            "asset": {
                "model": cell.model,
                "files": all(|run| json!(run.models())),
                "data": all(|run| json!([run.answering().data])),
                "answers_from": all(|run| run.answerer.iter().map(|one| json!(one.device)).collect()),
            },
            "hardware": {
                "target": cell.target,
                "power_scope": cell.power_scope,
                "devices": all(|run| json!(run.devices)),
                "hosts": record.as_ref().map(|run| &run.hosts),
                "sensors": all(|run| json!(run.sensors)),
            },
        })
    }
}

fn input(record: Option<&RunRecord>) -> Value {
    let Some((run, tensor)) = record.and_then(|run| Some((run, run.model.inputs.first()?))) else {
        return json!({"type": "unknown", "required": true, "properties": {}});
    };
    let shape = match &tensor.shape[..] {
        [None | Some(1), sample @ ..] if !sample.is_empty() => sample,
        whole => whole,
    };
    let is_image = run.data.folder.is_some() || matches!(shape, [Some(3), _, _] | [_, _, Some(3)]);
    let kind = if is_image { "image" } else { "tensor" };
    json!({"type": kind, "required": true, "properties": {"shape": shape, "element": tensor.element}})
}

/// For each name, one that no file system mistakes for a path or for another of them.
fn safe_names<'a>(names: impl Iterator<Item = &'a str>, marks: &str) -> HashMap<&'a str, String> {
    let mut taken = HashSet::new();
    let safe = |name: &'a str| {
        let plain = name
            .replace(',', "+")
            .replace(|c: char| !c.is_alphanumeric() && !marks.contains(c), "-");
        let plain = plain[..plain.floor_char_boundary(LONGEST_NAME)].trim_matches(['-', '.', '+']);
        let plain = if plain.is_empty() { "unnamed" } else { plain };
        let mut candidates =
            [plain.into()].into_iter().chain((2..).map(|n| format!("{plain}-{n}")));
        let free = candidates.find(|name: &String| taken.insert(name.to_lowercase()));
        (name, free.expect("the numbers never end"))
    };
    names.unique().collect_vec().into_iter().map(safe).collect()
}

#[test]
fn a_name_becomes_one_plain_word_of_its_own() {
    let long = "é".repeat(200);
    let cases = [
        ("builtin:mobilenet-v1", "builtin-mobilenet-v1"),
        ("a,sim:2.4ms", "a+sim-2.4ms"),
        ("../../etc/passwd", "etc-passwd"),
        ("net_v1", "net-v1"),
        ("Net v1", "Net-v1-2"),
        ("..", "unnamed"),
        (&long, &long[..100]),
    ];
    let names = safe_names(cases.iter().map(|(name, _)| *name), "+.");
    cases.into_iter().for_each(|(name, want)| assert_eq!(names[name], want));
}
