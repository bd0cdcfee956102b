//! Tests the data set and the exported files, against values that can be calculated by hand.

use serde_json::{Value, json};
use wattrig_report::export::Exporter;

use crate::repeats::study;

/// A name with characters that are special in spreadsheets, paths, HTML, Markdown and LaTeX.
const UNSAFE_NAME: &str = "=HYPERLINK(\"x\"),../<b>&_$#%{\\}|\u{1}\n";

/// Returns the values of one column of a CSV table.
pub fn column(table: &str, name: &str) -> Vec<String> {
    let mut table = csv::Reader::from_reader(table.as_bytes());
    let at = table.headers().unwrap().iter().position(|title| title == name).expect(name);
    table.records().map(|row| row.unwrap()[at].into()).collect()
}

#[test]
fn the_data_set_has_a_row_for_each_run_in_the_order_of_the_cells() {
    let folder =
        study(&[("net", "a", 1, &[0, 100]), ("net", "b.2", 1, &[0]), ("net", "a", 4, &[200])])
            .replace("runs/0-1/power.csv", "0.6,false", "0.6,true");
    folder.derive().unwrap();
    let table = folder.read("dataset/net_a.csv");
    assert_eq!(column(&table, "batch"), ["1", "1", "4"]);
    assert_eq!(column(&table, "latency_p90_ns"), ["4900000.0", "5000000.0", "5100000.0"]);
    assert_eq!(column(&table, "power_peak_w"), ["3.0", "", "3.0"]);
    assert_eq!(column(&table, "simulated"), ["1"; 3]);
    assert_eq!(column(&table, "valid"), ["1", "0", "1"]);
    let descriptor: Value = folder.read("dataset/net_a.json").parse().unwrap();
    assert_eq!(
        descriptor["hyperparams"][2],
        json!({"hp#3_ID": "batch", "type": "integer", "properties": {"lb": 1, "ub": 4}})
    );
    assert_eq!((&descriptor["name"], &descriptor["HW_ID"]), (&json!("net"), &json!("a")));
    assert_eq!(descriptor["input"]["properties"]["shape"], json!([8, 8, 3]));

    // HADA's format allows no missing value. The clipped run has no power, so the power is left out
    // for both targets.
    let omissions =
        Exporter::read(&folder.open()).unwrap().hada(&folder.0.path().join("hada")).unwrap();
    assert!(matches!(&omissions[..], [only] if only.contains("power_avg_w, ")), "{omissions:?}");
    let [a, b] =
        ["a", "b-2"].map(|target| folder.read(&format!("hada/data/net_{target}-simulated.csv")));
    assert_eq!(a.lines().next(), b.lines().next());
    assert!(!a.contains("power_avg_w") && column(&a, "latency_p90_ns").len() == 3);
}

#[test]
fn a_descriptor_has_the_data_of_every_cell() {
    let folder = study(&[("net", "a", 1, &[0]), ("net", "a", 2, &[0]), ("net", "a", 4, &[0])])
        .edit_json("runs/1-0/run.json", |run| run["data"]["folder"] = json!("night"));
    folder.derive().unwrap();
    let descriptor: Value = folder.read("dataset/net_a.json").parse().unwrap();
    let data = descriptor["asset"]["data"].as_array().unwrap();
    assert_eq!((data.len(), &data[1]["folder"]), (2, &json!("night")));
}

#[test]
fn outdated_generated_files_are_removed_and_the_users_files_are_kept() {
    let folder = study(&[("net", "a", 1, &[0]), ("net", "b", 1, &[0])]);
    let path = |name: &str| folder.0.path().join(name);
    let names = |subfolder: &str| -> Vec<String> {
        let entries = path(subfolder).read_dir().unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    };
    folder.derive().unwrap();
    for user_file in ["dataset/net_c.csv", "figures/cell-1-edited.svg"] {
        std::fs::write(path(user_file), "").unwrap();
    }
    std::fs::remove_dir_all(path("runs/1-0")).unwrap();
    folder.derive().unwrap();
    let mut remaining = [names("dataset"), names("figures")].concat();
    remaining.retain(|name| name.starts_with("net_") || name.starts_with("cell-1"));
    remaining.sort();
    assert_eq!(remaining, ["cell-1-edited.svg", "net_a.csv", "net_a.json", "net_c.csv"]);
}

#[test]
fn a_table_names_the_scenario_and_says_which_metrics_include_its_pauses() {
    let cells = || study(&[("net", "a", 1, &[0]), ("net", "b", 1, &[0])]);
    let table = Exporter::read(&cells().open()).unwrap().markdown();
    assert!(table.contains("In every cell, scenario = SingleStream.") && !table.contains("pauses"));
    let with_server = cells().with_key(1, "scenario", json!("Server"));
    let table = Exporter::read(&with_server.open()).unwrap().markdown();
    assert!(table.contains("| b SIMULATED | 1 | Server |") && table.contains("pauses"), "{table}");
}

#[test]
fn the_instances_table_has_the_latency_and_the_accuracy_of_each_image() {
    let folder = study(&[("net", "a", 1, &[0, 100])]);
    Exporter::read(&folder.open()).unwrap().instances(&folder.0.path().join("each")).unwrap();
    let table = folder.read("each/net_a.csv");
    assert_eq!(column(&table, "input_instance"), ["a.jpg", "b.jpg", "c.jpg", "d.jpg"]);
    // Image i is in the queries i, i + 4, … i + 96, and the two runs add 50 µs on average. So its
    // mean latency is 4 ms + (i + 48) x 10 µs + 50 µs.
    assert_eq!(
        column(&table, "latency_mean_ns"),
        ["4530000.0", "4540000.0", "4550000.0", "4560000.0"]
    );
    assert_eq!(column(&table, "top1"), ["1.0", "1.0", "0.0", "0.0"]);
    assert!(!folder.0.path().join("results.json").exists());
}

#[test]
fn a_trace_has_each_hosts_spans_and_the_power_on_one_clock() {
    let folder = study(&[("net", "a", 1, &[0, 100])]);
    Exporter::read(&folder.open())
        .unwrap()
        .perfetto(&["0-0".into()], &folder.0.path().join("trace.json"))
        .unwrap();
    let trace: Value = folder.read("trace.json").parse().unwrap();
    let events_named = |name: &str| -> Vec<&Value> {
        trace["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|event| event["name"] == name)
            .collect()
    };
    // The idle phase starts 1 s before the first query. The call starts 0.5 ms after the query. The
    // times are in microseconds.
    for (name, start, length) in [
        ("query", 1_000_000.0, 4000.0),
        ("at the agent", 1_000_400.0, 3200.0),
        ("invoke", 1_000_500.0, 3000.0),
    ] {
        let spans = events_named(name);
        assert_eq!(
            (spans.len(), &spans[0]["ts"], &spans[0]["dur"]),
            (100, &json!(start), &json!(length))
        );
    }
    let power = events_named("power of meter/rail SIMULATED");
    let first_busy = power.iter().find(|reading| reading["args"]["watts"] == 2.0).unwrap();
    assert!(power[0]["ts"] == 0.0 && first_busy["ts"].as_f64() <= Some(1e6), "{first_busy}");
    assert!(
        Exporter::read(&folder.open())
            .unwrap()
            .perfetto(&["0-2".into()], &folder.0.path().join("none.json"))
            .is_err()
    );
}

#[test]
fn special_characters_in_names_are_escaped_in_every_output() {
    let folder = study(&[(UNSAFE_NAME, "@a/b", 1, &[0]), (UNSAFE_NAME, "@a/b", 2, &[0])]);
    folder.derive().unwrap();
    assert!(!folder.read("report.html").contains("<b>"));
    for file in folder.0.path().join("figures").read_dir().unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        let image = roxmltree::Document::parse(&text).unwrap();
        assert!(
            image.descendants().all(|node| !node.has_tag_name("b")) && text.contains(">SIMULATED<")
        );
    }
    assert!(folder.read("dataset/HYPERLINK--x--+..--b_a-b.json").contains("../<b>&_$#%"));
    let table = Exporter::read(&folder.open()).unwrap().csv();
    assert_eq!(
        (&*column(&table, "model")[0], &*column(&table, "target")[0]),
        (&*format!("'{}", UNSAFE_NAME.replace('\u{1}', r"\u{1}")), "'@a/b")
    );
    let markdown = Exporter::read(&folder.open()).unwrap().markdown();
    assert!(
        markdown.contains(
            r#"| 0 | =HYPERLINK("x"),../\<b\>\&\_\$#%{\\}\|\\u{1}  | @a/b SIMULATED | 1 | 4.50 ms |"#
        ),
        "{markdown}"
    );
    let latex = Exporter::read(&folder.open()).unwrap().latex();
    assert!(latex.contains(r#"0 & =HYPERLINK("x"),../$<$b$>$\&\_\$\#\%\{\textbackslash{}\}$|$\textbackslash{}u\{1\}  & @a/b SIMULATED & 1 & 4.50 ms &"#), "{latex}");
}
