//! `wattrig compare`: checks a candidate's results against a baseline's, and prints the outcome.

use wattrig_records::{Folder, FolderError};
use wattrig_report::compare::{Comparison, Outcome, Rule, fault_to_junit};
use wattrig_report::summary::SIMULATED_NOTE;
use wattrig_types::Fault;

use crate::arguments::Compare;
use crate::exit::Exit;
use crate::output_paths::save;
use crate::terminal::{self, BOLD, DIM, ERROR, GOOD, print, print_styled};

pub fn run(arguments: &Compare) -> Result<Exit, Fault> {
    let folders = [&arguments.baseline, &arguments.candidate].map(|path| Folder::open(path));
    if let Some(path) = &arguments.junit {
        let mut opened_folders = folders.iter().flatten();
        opened_folders.try_for_each(|folder| folder.refuse_path_in_raw_records(path))?;
    }
    let comparison = compare(arguments, folders);
    if let Some(path) = &arguments.junit {
        save(path, &comparison.as_ref().map_or_else(fault_to_junit, Comparison::to_junit))?;
    }
    let comparison = comparison?;
    if arguments.json {
        print(&comparison.to_json());
    } else {
        print_checks(&comparison);
    }
    Ok(match comparison.outcome {
        Outcome::Pass => Exit::Success,
        Outcome::Invalid => Exit::Invalid,
        Outcome::Regression => Exit::Regression,
        Outcome::Missing => Exit::Incomplete, // One side lacks a cell, or one of a cell's runs.
    })
}

fn compare(
    arguments: &Compare,
    [baseline, candidate]: [Result<Folder, FolderError>; 2],
) -> Result<Comparison, Fault> {
    let rules = arguments.fail_if.iter().map(|rule| rule.parse());
    let rules: Vec<Rule> = rules.collect::<Result<_, _>>()?;
    // Warn if all of a metric's rules fail only on an improvement: `<` or `>` is probably reversed.
    let warnings = rules.iter().filter_map(|rule| rule.direction_warning(&rules));
    warnings.for_each(|warning| terminal::warn(&warning));
    let allowed_mismatches = &arguments.allow; // How the folders may differ and still be compared.
    Comparison::new(&baseline?, &candidate?, &rules, allowed_mismatches)
}

fn print_checks(comparison: &Comparison) {
    let checks = Vec::from_iter(comparison.cells.iter().flat_map(|pair| &pair.checks));
    let width = checks.iter().map(|check| check.name().len()).max().unwrap_or(0);
    // Each pair is a baseline cell and a candidate cell. A check with no rule only shows a change.
    for pair in &comparison.cells {
        print_styled(&format!("{}\n", pair.title()), BOLD);
        for check in &pair.checks {
            let (outcome, style) = match check.outcome {
                Outcome::Pass if check.rule.is_none() => (String::new(), GOOD),
                Outcome::Pass => ("pass".into(), GOOD),
                other => (other.to_string(), ERROR),
            };
            print_styled(&format!("  {outcome:<10}"), style);
            print(&format!("  {:<width$}  {check}\n", check.name()));
        }
        pair.notes().for_each(|note| print_styled(&format!("  note: {note}\n"), DIM));
    }
    print_styled("\nEach change is from baseline to candidate, with its 95% interval.\n", DIM);
    if comparison.cells.iter().any(|pair| pair.simulated) {
        print_styled(&format!("{SIMULATED_NOTE}\n"), DIM);
    }
    let failed = checks.iter().filter(|check| check.outcome != Outcome::Pass).count();
    print(&match (failed, checks.iter().all(|check| check.rule.is_none())) {
        (0, true) => "No rule was given, so nothing was checked. Add one with --fail-if.\n".into(),
        (0, false) => "Every check passes.\n".into(),
        _ => format!("Checks that do not pass: {failed} of {}.\n", checks.len()),
    });
}
