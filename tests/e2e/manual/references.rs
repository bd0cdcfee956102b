//! Checks that the manual describes every command, flag, configuration key, metric and field of the
//! records. The tests get these lists from wattrig itself.

use std::collections::BTreeSet;

use serde_json::Value;

use super::read;
use crate::support::Bench;

/// Returns the names in the first column of the tables under `heading` in `page`.
fn names_in_tables(page: &str, heading: &str) -> BTreeSet<String> {
    let text = read(page);
    let section = text.split_once(&format!("\n## {heading}\n")).unwrap().1.split("\n## ").next();
    let cells =
        section.unwrap().lines().filter_map(|line| line.strip_prefix("| `")?.split('|').next());
    cells
        .flat_map(|cell| cell.split('`').step_by(2))
        .filter(|name| !name.is_empty())
        .map(Into::into)
        .collect()
}

/// Runs wattrig with `arguments` that contain an unknown word. Returns the valid choices that the
/// error message lists.
fn choices(bench: &Bench, arguments: &str) -> BTreeSet<String> {
    let printed = bench.run(arguments).expect(2).stderr;
    let (_, list) = printed.split_once("choices are").unwrap_or_else(|| panic!("{printed}"));
    list.split('`').skip(1).step_by(2).map(Into::into).collect()
}

fn flags(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphabetic() && c != '-');
    words.filter(|word| word.len() > 1 && word.starts_with('-')).collect()
}

#[test]
fn the_synopsis_has_every_command_and_flag() {
    let bench = Bench::untimed();
    let page = read("docs/commands.md");
    let synopsis = Vec::from_iter(page.split("```").nth(1).unwrap().split("\nwattrig ").skip(1));
    let help = bench.run("--help").expect(0).stdout;
    let lines =
        help.split_once("Commands:\n").unwrap().1.lines().take_while(|line| !line.is_empty());
    let commands = lines.filter_map(|line| line[2..].split(' ').next());
    let commands = Vec::from_iter(commands.filter(|name| !["", "help"].contains(name)));
    // `agent` and `power-agent` share one entry of the synopsis.
    assert_eq!(commands.len(), synopsis.len() + 1, "{commands:?}");
    let script = bench.run("completions fish").expect(0).stdout;
    for command in commands {
        let entry =
            synopsis.iter().find(|entry| entry.split_whitespace().any(|word| word == command));
        let mut written = flags(entry.unwrap_or_else(|| panic!("{command}")));
        let help = bench.run(&format!("{command} -h")).expect(0).stdout;
        let options =
            help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"));
        for option in options.filter(|line| !line.contains("--help")) {
            let names = flags(option.trim().split("  ").next().unwrap());
            assert!(names.iter().any(|name| written.remove(name)), "{command}: {option}");
        }
        assert!(written.is_empty(), "{command} has no {written:?}");
        assert!(script.contains(&format!("-a \"{command}\"")), "{command}");
    }
    assert!(!["worker", "man-pages", "embedded"].iter().any(|hidden| script.contains(hidden)));
}

#[test]
fn every_key_of_a_lab_or_an_agent_is_described() {
    let bench = Bench::untimed();
    let cases = [
        ("doctor --lab", "", "configuration"),
        ("doctor --lab", "[devices.a]", "configuration"),
        ("agent --config", "", "configuration"),
        ("agent --config", "[devices.a]", "configuration"),
        ("power-agent --config", "", "configuration"),
        ("power-agent --config", "[sensors.a]", "sensors"),
    ];
    for (command, table, page) in cases {
        bench.write("file.toml", format!("{table}\nzzz = 1"));
        let text = read(&format!("docs/{page}.md"));
        for key in choices(&bench, &format!("{command} file.toml")) {
            let forms = [format!("`{key}`"), format!("[{key}"), format!("\n{key} = ")];
            assert!(forms.iter().any(|form| text.contains(form)), "{command}: {key}");
        }
    }
}

#[test]
fn every_metric_and_every_field_of_the_records_is_described() {
    let bench = Bench::untimed();
    let ended =
        bench.run("bench builtin:null -d sim:coral -t 0s --set warmup=0s --set idle=100ms -o out");
    // The sensor may lose readings while other tests run. That gives exit code 3, but the records
    // have the same fields.
    assert!(matches!(ended.code, Some(0 | 3)), "{ended:?}");
    assert_eq!(
        choices(&bench, "compare out out --fail-if zzz>+5%"),
        names_in_tables("docs/metrics.md", "Metrics")
    );

    let manual =
        ["results", "metrics", "records"].map(|page| read(&format!("docs/{page}.md"))).concat();
    let assert_described = |name: &str| assert!(manual.contains(&format!("`{name}`")), "`{name}`");
    let events = bench.read("out/runs/0-0/events.jsonl");
    let events = events.lines().map(|line| serde_json::from_str(line).unwrap());
    let documents = ["results.json", "study.json", "runs/0-0/run.json"];
    for document in
        documents.map(|file| bench.json(&format!("out/{file}"))).into_iter().chain(events)
    {
        fields(&document).into_iter().for_each(assert_described);
    }
    for table in ["queries", "power", "clock", "health", "samples"] {
        let text = bench.read(&format!("out/runs/0-0/{table}.csv"));
        text.lines().next().unwrap().split(',').for_each(assert_described);
    }
}

/// Returns the names of the fields in `value`, at every depth.
fn fields(value: &Value) -> Vec<&str> {
    // The contents of these fields are skipped: other pages describe them, or their keys are names
    // and not fields.
    const SKIPPED: &str =
        "params config sources runtime setup inputs outputs scenario seeds accuracy_log files";
    match value {
        Value::Array(items) => items.iter().flat_map(fields).collect(),
        Value::Object(object) => Vec::from_iter(object.iter().flat_map(|(key, value)| {
            let inner = match value.as_object() {
                _ if SKIPPED.split(' ').any(|other| other == key) => Vec::new(),
                Some(named) if key == "hosts" || key == "devices" => {
                    named.values().flat_map(fields).collect()
                }
                _ => fields(value),
            };
            inner.into_iter().chain([key.as_str()])
        })),
        _ => Vec::new(),
    }
}
