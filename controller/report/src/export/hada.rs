//! The data set as the HADA optimiser takes it. HADA does not notice an empty cell, and needs the
//! same columns for all the hardware of one asset.

use itertools::Itertools;
use serde_json::{Value, json};
use wattrig_analysis::metrics::MetricName;
use wattrig_analysis::notation::{counted, param_text};
use wattrig_analysis::study::Analysis;
use wattrig_records::files::to_json;

use super::Files;
use super::assets::Asset;
use super::table::{Column, Kind, Role, Table};

/// Stands for a key that a cell has no value for.
const UNSET: &str = "default";

/// With what was left out of them.
pub(super) fn files(analysis: &Analysis) -> (Files, Vec<String>) {
    // HADA takes a hardware's name to end at its first dot.
    let (assets, mut files) = (Asset::named_with(analysis, "+"), Files::new());
    let mut omissions = Vec::new();
    for name in assets.iter().map(|asset| &asset.name).unique().collect_vec() {
        let of_model = assets.iter().filter(|asset| asset.name == *name);
        let runs: usize =
            of_model.clone().flat_map(|asset| &asset.cells).map(|one| one.cell.per_run.len()).sum();
        let (assets, tables): (Vec<_>, Vec<_>) = of_model
            .map(|asset| (asset, timed_runs(asset.runs())))
            .filter(|(_, t)| !t.is_empty())
            .unzip();
        let all = joined(&tables);
        omissions.extend(left_out(name, runs, &tables, &all));
        let mut first_row = 0;
        for (asset, own) in assets.iter().zip(&tables) {
            let rows = first_row..first_row + own.rows();
            first_row = rows.end;
            let part = |column: &Column| Column {
                values: column.values[rows.clone()].into(),
                ..column.clone()
            };
            let table = Table { columns: all.columns.iter().map(part).collect() };
            let hardware = format!(
                "{}{}",
                asset.hardware,
                if asset.is_simulated() { "-simulated" } else { "" }
            );
            let descriptor = json!({
                "name": name,
                "HW_ID": hardware,
                "HW_price": null,
                "hyperparams": all.with_role(Role::Hyperparameter).map(described).collect::<Vec<_>>(),
                "targets": all.with_role(Role::Metric).map(described).collect::<Vec<_>>(),
            });
            files.push((format!("configs/{name}_{hardware}.json"), to_json(&descriptor)));
            files.push((format!("data/{name}_{hardware}.csv"), table.to_csv()));
        }
    }
    (files, omissions)
}

fn left_out(name: &str, runs: usize, tables: &[Table], kept: &Table) -> Vec<String> {
    let mut columns =
        tables.iter().flat_map(|table| &table.columns).map(|one| &*one.name).unique().collect_vec();
    columns.retain(|name| kept.columns.iter().all(|column| column.name != *name));
    let untimed = runs - kept.rows();
    let omissions = [
        (untimed > 0).then(|| format!("{} with no times", counted(untimed, "run"))),
        (!columns.is_empty()).then(|| format!("{}, which some run lacks", columns.join(", "))),
    ];
    let sentence = |what| format!("HADA takes no gaps, so {name} is without {what}");
    omissions.into_iter().flatten().map(sentence).collect()
}

/// Without the runs whose times are void, which would take every such column with them.
fn timed_runs(mut table: Table) -> Table {
    let times =
        table.columns.iter().find(|column| column.name == MetricName::ThroughputPerS.to_string());
    let kept: Vec<bool> =
        times.iter().flat_map(|column| &column.values).map(Value::is_number).collect();
    for column in &mut table.columns {
        let mut kept = kept.iter();
        column.values.retain(|_| kept.next() == Some(&true));
    }
    table
}

/// All the rows. A metric with a gap is left out, and a hyperparameter with one becomes text.
fn joined(tables: &[Table]) -> Table {
    let mut all = Table::default();
    for role in [Role::Hyperparameter, Role::Metric] {
        for name in tables
            .iter()
            .flat_map(|table| table.with_role(role))
            .map(|c| &c.name)
            .unique()
            .collect_vec()
        {
            let of_table = |table: &Table| match table.columns.iter().find(|c| c.name == *name) {
                Some(column) => column.values.clone(),
                None => vec![Value::Null; table.rows()],
            };
            let values: Vec<Value> = tables.iter().flat_map(of_table).collect();
            if !values.contains(&Value::Null) {
                all.add(name, role, values);
            } else if role == Role::Hyperparameter {
                all.add(
                    name,
                    role,
                    values.iter().map(|value| param_text(value).unwrap_or(UNSET.into())),
                );
            }
        }
    }
    all
}

fn described(column: &Column) -> Value {
    let kind = match column.kind() {
        Kind::Integer => "int",
        Kind::Float => "float",
        Kind::Text => "str",
    };
    let description = format!("wattrig's {}", column.name);
    let mut entry = json!({"ID": column.name, "description": description, "type": kind});
    // HADA refuses a text that has these keys, even if they are null.
    if let Some((lb, ub)) = column.range() {
        (entry["LB"], entry["UB"]) = (lb.clone(), ub.clone());
    }
    entry
}
