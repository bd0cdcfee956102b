//! `wattrig compare`.

use wattrig_records::Folder;
use wattrig_report::compare::{Comparison, Outcome, Rule, refusal_to_junit};
use wattrig_report::summary::SIMULATED;
use wattrig_types::Fault;

use crate::arguments::Compare;
use crate::folders::save;
use crate::terminal::{BOLD, DIM, ERROR, GOOD, print, print_styled};
use crate::{Exit, terminal};

pub fn run(arguments: &Compare) -> Result<Exit, Fault> {
    let folders = [&arguments.baseline, &arguments.candidate].map(|path| Folder::open(path));
    if let Some(path) = &arguments.junit {
        folders.iter().flatten().try_for_each(|folder| folder.protect(path))?;
    }
    let compare = || {
        let rules: Vec<Rule> =
            arguments.fail_if.iter().map(|rule| rule.parse()).collect::<Result<_, _>>()?;
        rules.iter().filter_map(|rule| rule.doubt(&rules)).for_each(|doubt| terminal::warn(&doubt));
        let [baseline, candidate] = folders;
        Comparison::new(&baseline?, &candidate?, &rules, &arguments.allow)
    };
    let comparison = compare();
    if let Some(path) = &arguments.junit {
        save(path, &comparison.as_ref().map_or_else(refusal_to_junit, Comparison::to_junit))?;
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
        Outcome::Missing => Exit::Incomplete,
    })
}

fn print_checks(comparison: &Comparison) {
    let checks = || comparison.cells.iter().flat_map(|pair| &pair.checks);
    let width = checks().map(|check| check.name().len()).max().unwrap_or(0);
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
    let simulated = comparison.cells.iter().any(|pair| pair.simulated).then_some(SIMULATED);
    let legend = ["A change is the candidate's from the baseline, with its 95% interval."]
        .into_iter()
        .chain(simulated);
    print_styled(&format!("\n{}\n", legend.collect::<Vec<_>>().join("\n")), DIM);
    let failed = checks().filter(|check| check.outcome != Outcome::Pass).count();
    print(&match (failed, checks().all(|check| check.rule.is_none())) {
        (0, true) => "No rule was given, so nothing was judged: see --fail-if.\n".into(),
        (0, false) => "Every check passes.\n".into(),
        _ => format!("Checks that do not pass: {failed} of {}.\n", checks().count()),
    });
}
