//! Writes a study's results for HADA, a tool that chooses hardware and settings for an algorithm.
//! HADA does not check for missing values, and all tables of one model must have the same columns.

use itertools::Itertools;
use serde_json::{Value, json};
use wattrig_analysis::metrics::MetricName;
use wattrig_analysis::notation::{count_of, param_text};
use wattrig_analysis::study::Analysis;
use wattrig_records::files::to_json;

use super::Files;
use super::assets::Asset;
use super::table::{Column, ColumnType, Role, Table};

/// The text that stands for a study key (a "hyperparameter") without a value.
const UNSET: &str = "default";

/// Returns HADA's input files, and a sentence for each thing that they leave out. Each model on
/// each target has a CSV table of its runs in `data/`, and a list of its columns in `configs/`.
pub(super) fn files(analysis: &Analysis) -> (Files, Vec<String>) {
    // An asset is one model (`name`) on one target (`hardware`). HADA cuts a hardware name at its
    // first dot, so both names keep only letters, digits, "-" and the "+" that is passed here.
    let assets = Asset::all_with_punctuation(analysis, "+");
    let mut files = Files::new();
    let mut omissions = Vec::new();
    for name in assets.iter().map(|asset| &asset.name).unique() {
        let model_assets = assets.iter().filter(|asset| asset.name == *name);
        let cells = model_assets.clone().flat_map(|asset| &asset.cells);
        let runs: usize = cells.map(|analysed| analysed.cell.per_run.len()).sum();
        let with_runs = model_assets.map(|asset| (asset, runs_with_throughput(asset.runs())));
        let (assets, tables): (Vec<_>, Vec<_>) =
            with_runs.filter(|(_, table)| !table.is_empty()).unzip();
        let joined = join_tables(&tables);
        omissions.extend(describe_omissions(name, runs, &tables, &joined));
        let mut first_row = 0;
        for (asset, own_table) in assets.iter().zip(&tables) {
            let rows = first_row..first_row + own_table.row_count();
            first_row = rows.end;
            let columns = joined.columns.iter().map(|column| Column {
                values: column.values[rows.clone()].into(),
                ..column.clone()
            });
            let table = Table { columns: columns.collect() };
            let suffix = if asset.is_simulated() { "-simulated" } else { "" };
            let hardware = format!("{}{suffix}", asset.hardware);
            let descriptor = json!({
                "name": name,
                "HW_ID": hardware,
                "HW_price": null, // wattrig does not know the hardware's price.
                "hyperparams": joined.columns_with_role(Role::Hyperparameter).map(describe_column).collect::<Vec<_>>(),
                // HADA calls a metric a "target".
                "targets": joined.columns_with_role(Role::Metric).map(describe_column).collect::<Vec<_>>(),
            });
            files.push((format!("configs/{name}_{hardware}.json"), to_json(&descriptor)));
            files.push((format!("data/{name}_{hardware}.csv"), table.to_csv()));
        }
    }
    (files, omissions)
}

fn describe_omissions(name: &str, runs: usize, tables: &[Table], kept: &Table) -> Vec<String> {
    let mut columns =
        tables.iter().flat_map(|table| &table.columns).map(|one| &*one.name).unique().collect_vec();
    columns.retain(|name| kept.columns.iter().all(|column| column.name != *name));
    let dropped = runs - kept.row_count();
    let omissions = [
        (dropped > 0).then(|| format!("{} with no valid throughput", count_of(dropped, "run"))),
        (!columns.is_empty()).then(|| format!("{}, which some runs lack", columns.join(", "))),
    ];
    let omissions = omissions.into_iter().flatten();
    omissions.map(|what| format!("HADA allows no missing value, so {name} omits {what}")).collect()
}

/// Drops the runs that have no valid throughput. One missing value would exclude a whole column.
fn runs_with_throughput(mut table: Table) -> Table {
    let name = MetricName::ThroughputPerS.to_string();
    let rates = table.columns.iter().find(|column| column.name == name);
    let kept = rates.iter().flat_map(|column| &column.values).map(Value::is_number).collect_vec();
    for column in &mut table.columns {
        let mut kept = kept.iter();
        column.values.retain(|_| kept.next() == Some(&true));
    }
    table
}

/// Joins the rows of all the tables. A metric with a missing value is left out, and a
/// hyperparameter with a missing value becomes text.
fn join_tables(tables: &[Table]) -> Table {
    let mut all = Table::default();
    for role in [Role::Hyperparameter, Role::Metric] {
        let columns = tables.iter().flat_map(|table| table.columns_with_role(role));
        for name in columns.map(|column| &column.name).unique() {
            let mut values = Vec::new();
            for table in tables {
                match table.columns.iter().find(|column| column.name == *name) {
                    Some(column) => values.extend_from_slice(&column.values),
                    None => values.extend(vec![Value::Null; table.row_count()]),
                }
            }
            if !values.contains(&Value::Null) {
                all.add(name, role, values);
            } else if role == Role::Hyperparameter {
                let texts = values.iter().map(|value| param_text(value).unwrap_or(UNSET.into()));
                all.add(name, role, texts);
            }
        }
    }
    all
}

fn describe_column(column: &Column) -> Value {
    let kind = match column.column_type() {
        ColumnType::Integer => "int",
        ColumnType::Float => "float",
        ColumnType::Text => "str",
    };
    let description = format!("wattrig's {}", column.name);
    let mut entry = json!({"ID": column.name, "description": description, "type": kind});
    // HADA refuses a text column that has a lower or upper bound (`LB`, `UB`), even a null one.
    if let Some((min, max)) = column.range() {
        entry["LB"] = min.clone();
        entry["UB"] = max.clone();
    }
    entry
}
