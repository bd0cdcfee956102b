//! Checks that the manual's generated tables match the declarations in the code.
//!
//! A page's generated part runs from [`MARKER`] to the end of the page. `cargo xtask manual` sets
//! [`UPDATE`], and these tests then write that part.

use std::fmt::Write;

use itertools::Itertools;
use strum::{EnumMessage, VariantArray};
use wattrig_analysis::findings::FindingCode;
use wattrig_analysis::metrics::{MetricName, Source};
use wattrig_analysis::notation::param_text;
use wattrig_controller::{KeySpec, Params};

use super::read;
use crate::support::python::in_repository;

const MARKER: &str = "<!-- `cargo xtask manual` writes the rest of this page from the code. -->\n";
const UPDATE: &str = "WATTRIG_UPDATE_MANUAL";

fn assert_generated(page: &str, generated: &str) {
    let text = read(page);
    let (prose, stored) = text.split_once(MARKER).unwrap_or_else(|| panic!("{page} has no marker"));
    if std::env::var_os(UPDATE).is_some() {
        std::fs::write(in_repository(page), [prose, MARKER, generated].concat()).unwrap();
    } else {
        assert!(stored == generated, "{page} is out of date: run `cargo xtask manual`");
    }
}

fn source_list(sources: &[Source]) -> String {
    sources.iter().map(|source| format!("`{source}`")).join(", ")
}

#[test]
fn the_metrics_page_is_up_to_date() {
    let mut text =
        String::from("\n## Metrics\n\n| metric | label | better | meaning |\n|---|---|---|---|\n");
    for name in MetricName::all() {
        let spec = name.spec();
        writeln!(text, "| `{name}` | {} | {} | {} |", spec.label, spec.better, spec.meaning)
            .unwrap();
    }
    assert_generated("docs/metrics.md", &text);
}

#[test]
fn the_findings_page_is_up_to_date() {
    let mut text = String::new();
    for (topic, codes) in &FindingCode::VARIANTS.iter().chunk_by(|code| code.spec().topic) {
        writeln!(
            text,
            "\n## {topic}\n\n| code | severity | affects | meaning |\n|---|---|---|---|"
        )
        .unwrap();
        for code in codes {
            let spec = code.spec();
            let affects = source_list(spec.affects);
            writeln!(text, "| `{code}` | {} | {affects} | {} |", spec.severity, spec.meaning)
                .unwrap();
        }
    }
    text += "\n## Sources\n\n| source | what the metrics rely on | metrics that need it |\n|---|---|---|\n";
    for &source in Source::VARIANTS {
        let needing = MetricName::all().filter(|name| name.needs(source));
        let needing = needing.map(|name| format!("`{name}`")).join(", ");
        writeln!(text, "| `{source}` | {} | {needing} |", source.get_documentation().unwrap())
            .unwrap();
    }
    assert_generated("docs/findings.md", &text);
}

#[test]
fn the_study_keys_page_is_up_to_date() {
    let defaults = Params::default().to_record();
    let mut text = String::new();
    for (topic, specs) in &KeySpec::all().iter().chunk_by(|spec| spec.topic) {
        writeln!(text, "\n## {topic}\n\n| key | default | applies to | meaning |").unwrap();
        text += "|---|---|---|---|\n";
        for KeySpec { name, if_unset, only_for, meaning, .. } in specs {
            let default = match defaults.get(*name).and_then(param_text) {
                Some(value) if !value.is_empty() => format!("`{value}`"),
                _ => if_unset.to_string(),
            };
            let scope = only_for.description();
            writeln!(text, "| `{name}` | {default} | {scope} | {meaning} |").unwrap();
        }
    }
    assert_generated("docs/study-keys.md", &text);
}
