//! `wattrig compare`.

use console::style;
use wattrig_results::Folder;
use wattrig_results::compare::{Comparison, Outcome, Rule, refusal_to_junit};
use wattrig_results::summary::SIMULATED;
use wattrig_types::Fault;

use crate::arguments::Compare;
use crate::folders::save;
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
    terminal::print(&if arguments.json { comparison.to_json() } else { text(&comparison) });
    Ok(match comparison.outcome {
        Outcome::Pass => Exit::Success,
        Outcome::Invalid => Exit::Invalid,
        Outcome::Regression => Exit::Regression,
        Outcome::Missing => Exit::Incomplete,
    })
}

fn text(comparison: &Comparison) -> String {
    let checks = || comparison.cells.iter().flat_map(|pair| &pair.checks);
    let width = checks().map(|check| check.name().len()).max().unwrap_or(0);
    let mut text = String::new();
    for pair in &comparison.cells {
        text += &format!("{}\n", style(pair.title()).bold());
        for check in &pair.checks {
            let outcome = match check.outcome {
                Outcome::Pass if check.rule.is_none() => style(String::new()),
                Outcome::Pass => style("pass".into()).green(),
                other => style(other.to_string()).red().bold(),
            };
            text += &format!("  {outcome:<10}  {:<width$}  {check}\n", check.name());
        }
        text.extend(pair.notes().map(|one| format!("  {}\n", style(format!("note: {one}")).dim())));
    }
    let simulated = comparison.cells.iter().any(|pair| pair.simulated).then_some(SIMULATED);
    let legend = ["A change is the candidate's from the baseline, with its 95% interval."]
        .into_iter()
        .chain(simulated);
    text += &format!("\n{}\n", style(legend.collect::<Vec<_>>().join("\n")).dim());
    let failed = checks().filter(|check| check.outcome != Outcome::Pass).count();
    text + &match (failed, checks().all(|check| check.rule.is_none())) {
        (0, true) => "No rule was given, so nothing was judged: see --fail-if.\n".into(),
        (0, false) => "Every check passes.\n".into(),
        _ => format!("Checks that do not pass: {failed} of {}.\n", checks().count()),
    }
}
