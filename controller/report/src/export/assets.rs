//! Makes the exported data set: for each model on each target (an "asset"), a CSV table of results
//! and a JSON descriptor of its columns. The descriptor lists study keys under `hyperparams` (`hp`)
//! and metrics under `targets`. A column's lowest and highest value are `lb` and `ub`.

use std::collections::{BTreeSet, HashMap, HashSet};

use itertools::{Itertools, chain};
use serde_json::{Value, json};
use wattrig_analysis::findings::FindingCode;
use wattrig_analysis::metrics::{MetricName, Source};
use wattrig_analysis::results::{Cell, Run};
use wattrig_analysis::study::{AnalysedCell, Analysis};
use wattrig_records::files::to_json;
use wattrig_records::{PreprocessingStep, RunRecord};

use super::table::{ColumnType, Role, Table};

/// The study keys that get a column even if the study does not vary them.
const USUAL_KEYS: [&str; 7] =
    ["scenario", "samples_per_query", "target_qps", "batch", "in_flight", "threads", "clock"];
/// The limit for a model's name and for a target's name, so that both fit in one file name.
const MAX_NAME_BYTES: usize = 100;
/// The characters, other than letters and digits, that a name may keep.
const NAME_PUNCTUATION: &str = "+.";

/// One model on one target.
pub(super) struct Asset<'a> {
    /// The model's name. Like `hardware`, it is safe in a file name and has no underscore.
    pub name: String,
    pub hardware: String, // The target's name.
    /// The cells that have at least one run.
    pub cells: Vec<&'a AnalysedCell>,
    varied_keys: &'a [String],
}

impl<'a> Asset<'a> {
    pub fn all(analysis: &'a Analysis) -> Vec<Self> {
        Self::all_with_punctuation(analysis, NAME_PUNCTUATION)
    }

    /// Returns the assets that have a run. Their names have letters, digits, `-` and `punctuation`.
    pub fn all_with_punctuation(analysis: &'a Analysis, punctuation: &str) -> Vec<Self> {
        let planned = Self::all_planned(analysis, punctuation);
        planned.into_iter().filter(|asset| !asset.cells.is_empty()).collect()
    }

    /// Returns the names of the files that the data set has when all the study's runs are made.
    pub fn file_names_after_last_run(analysis: &'a Analysis) -> Vec<String> {
        let planned = Self::all_planned(analysis, NAME_PUNCTUATION);
        planned.iter().flat_map(Self::csv_and_json_names).collect()
    }

    fn all_planned(analysis: &'a Analysis, punctuation: &str) -> Vec<Self> {
        let all = analysis.results();
        let names = safe_names(all.iter().map(|cell| &*cell.model).collect(), punctuation);
        let hardware = safe_names(all.iter().map(|cell| &*cell.target).collect(), punctuation);
        let pairs = all.iter().map(|cell| (&*cell.model, &*cell.target)).unique();
        let assets = pairs.map(|(model, target)| {
            let measured = analysis.cells.iter().filter(|one| !one.cell.per_run.is_empty());
            let cells = measured.filter(|one| one.cell.model == model && one.cell.target == target);
            let name = names[model].clone();
            let varied_keys = &analysis.study.varied;
            Self { name, hardware: hardware[target].clone(), cells: cells.collect(), varied_keys }
        });
        assets.collect()
    }

    pub fn is_simulated(&self) -> bool {
        self.cells.iter().any(|analysed| analysed.cell.simulated)
    }

    pub fn runs(&self) -> Table {
        let runs =
            self.cells.iter().flat_map(|one| one.cell.per_run.iter().map(|run| (&one.cell, run)));
        let rows: Vec<(&Cell, &Run)> = runs.collect();
        let mut table = Table::default();
        self.add_hyperparameters(&mut table, &rows);
        let names: BTreeSet<MetricName> =
            rows.iter().flat_map(|(_, run)| run.metrics.keys()).copied().collect();
        for name in names {
            // Only a cell's first run makes the accuracy pass, and its result applies to every run.
            let values = rows.iter().map(|(cell, run)| {
                if name.is_accuracy() { cell.value(name) } else { run.value(name) }
            });
            table.add(name, Role::Metric, values);
        }
        let valid = rows.iter().map(|(cell, run)| u8::from(is_valid(cell, run)));
        table.add("valid", Role::Metric, valid);
        table
    }

    /// Returns the table of runs, with a column for the uncertainty of each power or energy metric.
    pub fn runs_with_uncertainties(&self) -> Table {
        let mut table = self.runs();
        let runs = self.cells.iter().flat_map(|analysed| &analysed.cell.per_run);
        for name in MetricName::needing(Source::Power) {
            let uncertainties = runs.clone().map(|run| run.metrics.get(&name)?.uncertainty);
            table.add(format!("{name}_uncertainty"), Role::Metric, uncertainties);
        }
        table
    }

    /// Adds a column for each usual key, then for each varied key, in the study's order.
    /// If a run's peak search has set a key, that value replaces the cell's value.
    pub fn add_hyperparameters(&self, table: &mut Table, rows: &[(&Cell, &Run)]) {
        let simulated = rows.iter().map(|(cell, _)| u8::from(cell.simulated));
        table.add("simulated", Role::Hyperparameter, simulated);
        let usual = USUAL_KEYS.into_iter().filter(|key| !self.varied_keys.iter().any(|k| k == key));
        for key in usual.chain(self.varied_keys.iter().map(String::as_str)) {
            let values =
                rows.iter().map(|(cell, run)| run.peak_params.get(key).or(cell.params.get(key)));
            table.add(key, Role::Hyperparameter, values.map(|value| value.cloned()));
        }
    }

    /// Returns the name and the text of the CSV file and of its descriptor.
    pub fn files(&self, table: &Table) -> [(String, String); 2] {
        let [csv, json] = self.csv_and_json_names();
        [(csv, table.to_csv()), (json, to_json(&self.descriptor(table)))]
    }

    fn csv_and_json_names(&self) -> [String; 2] {
        ["csv", "json"].map(|extension| format!("{}_{}.{extension}", self.name, self.hardware))
    }

    fn descriptor(&self, table: &Table) -> Value {
        let AnalysedCell { cell, record, .. } = self.cells[0]; // `record` is of its first run.
        let findings = self.cells.iter().flat_map(|one| &one.cell.findings).map(|one| one.code);
        json!({
            "name": self.name,
            "HW_ID": self.hardware,
            "simulated": self.is_simulated(),
            "input": describe_input(record.as_ref()),
            "hyperparams": describe_columns(table, Role::Hyperparameter, "hp"),
            "targets": describe_columns(table, Role::Metric, "metric"),
            "findings": findings.unique().collect_vec(),
            "asset": {
                "model": cell.model,
                "files": self.distinct(|run| json!(run.models())), // One for each model file.
                "data": self.distinct(|run| json!([run.for_accuracy_pass().data])),
                "answers_from": self.distinct(|run| run.answerer.iter().map(|one| json!(one.device)).collect()),
            },
            "hardware": {
                "target": cell.target,
                "power_scope": cell.power_scope,
                "devices": self.distinct(|run| json!(run.devices)),
                "hosts": record.as_ref().map(|run| &run.hosts),
                "sensors": self.distinct(|run| json!(run.sensors)),
            },
        })
    }

    /// Joins the JSON lists that `list_of` takes from each cell's record, and removes duplicates.
    fn distinct(&self, list_of: fn(&RunRecord) -> Value) -> Vec<Value> {
        let lists = self.cells.iter().filter_map(|analysed| analysed.record.as_ref()).map(list_of);
        let items = lists.flat_map(|list| list.as_array().cloned().unwrap_or_default());
        items.unique_by(Value::to_string).collect()
    }
}

/// An `invalid` finding makes a run invalid if it is about that run, or about all runs of its cell.
fn is_valid(cell: &Cell, run: &Run) -> bool {
    const ABOUT_ALL_RUNS: [FindingCode; 2] = [FindingCode::RunsDiffer, FindingCode::ResultsWrong];
    let shared = cell.findings.iter().filter(|finding| ABOUT_ALL_RUNS.contains(&finding.code));
    run.findings.iter().chain(shared).all(|finding| !finding.is_invalid())
}

fn describe_columns(table: &Table, role: Role, prefix: &str) -> Vec<Value> {
    let entries = (1..).zip(table.columns_with_role(role)).map(|(number, column)| {
        let kind = match column.column_type() {
            ColumnType::Integer => "integer",
            ColumnType::Float => "float",
            ColumnType::Text => "string",
        };
        let bounds = column.range().map_or(json!({}), |(min, max)| json!({"lb": min, "ub": max}));
        json!({format!("{prefix}#{number}_ID"): column.name, "type": kind, "properties": bounds})
    });
    entries.collect()
}

/// Describes the model's first input. `required` is always true: no model runs without its input.
fn describe_input(record: Option<&RunRecord>) -> Value {
    let Some((run, tensor)) = record.and_then(|run| Some((run, run.model.inputs.first()?))) else {
        return json!({"type": "unknown", "required": true, "properties": {}});
    };
    // Leave out the batch dimension, if the tensor has one.
    let shape = match &tensor.shape[..] {
        [None | Some(1), sample @ ..] if !sample.is_empty() => sample,
        whole => whole,
    };
    // `origins` records what decided each preprocessing step. Only image files are resized.
    let mut steps = run.data.origins.iter().flat_map(|origins| origins.steps.keys());
    let has_image_files = steps.contains(&PreprocessingStep::Resizing);
    let is_rgb = matches!(shape, [Some(3), _, _] | [_, _, Some(3)]);
    let kind = if has_image_files || is_rgb { "image" } else { "tensor" };
    json!({"type": kind, "required": true, "properties": {"shape": shape, "element": tensor.element}})
}

/// Maps each name to one that is safe in a file name, and unique even where case is ignored.
fn safe_names<'a>(names: Vec<&'a str>, punctuation: &str) -> HashMap<&'a str, String> {
    let mut taken = HashSet::new();
    let mut safe = HashMap::new();
    for name in names.into_iter().unique() {
        let plain = name.replace(',', "+");
        let plain = plain.replace(|c: char| !c.is_alphanumeric() && !punctuation.contains(c), "-");
        let plain =
            plain[..plain.floor_char_boundary(MAX_NAME_BYTES)].trim_matches(['-', '.', '+']);
        let plain = if plain.is_empty() { "unnamed" } else { plain };
        let mut candidates = chain!([plain.into()], (2..).map(|n| format!("{plain}-{n}")));
        let free = candidates.find(|name: &String| taken.insert(name.to_lowercase()));
        safe.insert(name, free.expect("the numbers never end"));
    }
    safe
}

#[test]
fn each_name_becomes_a_safe_and_unique_word() {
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
    let names = safe_names(cases.iter().map(|(name, _)| *name).collect(), "+.");
    cases.into_iter().for_each(|(name, want)| assert_eq!(names[name], want));
}
